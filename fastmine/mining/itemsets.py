"""The result of a search for itemsets."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._checks import MAX_RESULTS, number_between, one_of, whole_number
from fastmine.data.transactions import Transactions, as_transactions
from fastmine.errors import InputError
from fastmine.mining.columns import ITEMSET_NUMBERS, itemset_batch, itemset_schema, supports
from fastmine.mining.counting import Counter
from fastmine.mining.generation import RuleMaker, RuleOptions
from fastmine.mining.matching import warn_if_unrelated
from fastmine.mining.relabelling import relabelled
from fastmine.mining.result import Result
from fastmine.mining.rows import ItemsetBlock, ItemsetRows, Origin
from fastmine.mining.rules import Rules

_CHECKED_ITEMSETS = 1000


class Itemsets(Result):
    """Itemsets, with the columns `items`, `count` and `support`."""

    def __init__(self, rows: ItemsetRows, origin: Origin, *, downward_closed: bool = False) -> None:
        """`downward_closed` promises that every non-empty subset of a row is a row too."""
        super().__init__(rows, origin)
        self._downward_closed = downward_closed

    def rules(
        self,
        *,
        min_support: float | None = None,
        min_count: int | None = None,
        min_confidence: float = 0.0,
        min_lift: float | None = None,
        max_consequent: int | None = 1,
        antecedent: Any = None,
        consequent: Any = None,
        top_k: int | None = None,
        rank_by: str = "confidence",
        max_length: int | None = None,
        max_results: int | None = MAX_RESULTS,
        n_threads: int | None = None,
        data: Any = None,
    ) -> Rules:
        """The rules whose two sides together are one of these itemsets.

        The options are those of `association_rules`. A side that is not among the itemsets is
        counted in the baskets that were mined, which a reopened result must be given as `data`.
        """
        options = RuleOptions(
            min_confidence=min_confidence,
            min_lift=min_lift,
            max_consequent=max_consequent,
            antecedent=antecedent,
            consequent=consequent,
            top_k=top_k,
            rank_by=rank_by,
            max_results=max_results,
        )
        origin = self._origin if n_threads is None else replace(self._origin, n_threads=n_threads)
        if data is not None:
            origin = replace(origin, data=self._checked_source(as_transactions(data)))
        within = Itemsets(self._rows, origin, downward_closed=self._downward_closed)
        within = within._narrowed(min_support, min_count, max_length)
        maker = RuleMaker(options, within._origin)
        return maker.result(maker.make(within._rows, downward_closed=self._downward_closed))

    def cover(self, data: Any) -> Any:
        """A SciPy CSR matrix of baskets by itemsets, with a 1 where the basket has the itemset."""
        data, sets = as_transactions(data, self.n_threads), self._whole()
        warn_if_unrelated(self._origin, data)
        return Counter(self._origin, data).cover(sets.items, sets.group_of)

    def relabel(self, mapping: Any) -> Self:
        """Rename items by a dict, or by a table of two columns: old labels, then new ones."""
        sets, origin = relabelled(self._whole(), self._origin, mapping)
        return type(self)(sets, origin, downward_closed=self._downward_closed)

    def _narrowed(self, min_support: Any, min_count: Any, max_length: Any) -> Self:
        """The itemsets within these limits. Each subset of one is within them too."""
        if min_support is None and min_count is None and max_length is None:
            return self
        sets, origin = self._whole(), self._origin
        kept = np.ones(len(sets), np.bool_)
        if min_support is not None:
            origin = origin.noting(min_support=number_between("min_support", min_support, 0, 1))
            kept &= supports(sets, origin) >= min_support
        if min_count is not None:
            origin = origin.noting(min_count=whole_number("min_count", min_count))
            kept &= sets.counts >= min_count
        if max_length is not None:
            origin = origin.noting(max_length=whole_number("max_length", max_length))
            kept &= sets.items.lengths <= max_length
        return type(self)(
            sets.take(np.flatnonzero(kept)), origin, downward_closed=self._downward_closed
        )

    def _checked_source(self, data: Transactions) -> Transactions:
        """`data`, if a sample of the itemsets has the same counts in it as here."""
        sample = self._rows.block(0, min(len(self), _CHECKED_ITEMSETS))
        counts = Counter(replace(self._origin, data=data), data).count(
            sample.items, sample.group_of
        )
        if data.total_weight != self.n_transactions or (counts != sample.counts).any():
            raise InputError(
                "data must be the baskets that these itemsets were mined from, but its counts "
                "differ. To count rules on other baskets, use Rules.evaluate."
            )
        return data

    def _with_order(self, rows: Any) -> Self:
        return type(self)(rows, self._origin, downward_closed=self._downward_closed)

    def _make_schema(self) -> pa.Schema:
        return itemset_schema(self._origin, self._lists)

    def _batch(self, block: ItemsetBlock) -> pa.RecordBatch:
        return itemset_batch(block, self._origin, self._lists, self.schema)

    def _numbers(self, block: ItemsetBlock, name: str) -> NDArray[Any]:
        one_of("The column", name, ITEMSET_NUMBERS)
        return block.counts if name == "count" else supports(block, self._origin)
