"""The result of a search for itemsets."""

from typing import Any, Self

import pyarrow as pa
from numpy.typing import NDArray

from fastmine._checks import one_of
from fastmine.mining.columns import ITEMSET_NUMBERS, itemset_batch, itemset_schema, supports
from fastmine.mining.result import Result
from fastmine.mining.rows import ItemsetBlock, ItemsetRows, Origin


class Itemsets(Result):
    """Itemsets, with the columns `items`, `count` and `support`."""

    def __init__(self, rows: ItemsetRows, origin: Origin, *, downward_closed: bool = False) -> None:
        """`downward_closed` promises that every non-empty subset of a row is a row too."""
        super().__init__(rows, origin)
        self._downward_closed = downward_closed

    def _with_order(self, rows: Any) -> Self:
        return type(self)(rows, self._origin, downward_closed=self._downward_closed)

    def _make_schema(self) -> pa.Schema:
        return itemset_schema(self._origin, self._lists)

    def _batch(self, block: ItemsetBlock) -> pa.RecordBatch:
        return itemset_batch(block, self._origin, self._lists, self.schema)

    def _numbers(self, block: ItemsetBlock, name: str) -> NDArray[Any]:
        one_of("The column", name, ITEMSET_NUMBERS)
        return block.counts if name == "count" else supports(block, self._origin)
