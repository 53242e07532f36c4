"""The result of a search for itemsets."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from fastmine._checks import MAX_RESULTS, number_between, whole_number
from fastmine._log import Step
from fastmine.api.result import Result
from fastmine.api.rules import Rules
from fastmine.results.blocks import ItemsetBlock, ItemsetRows, Origin, Tallies, whole
from fastmine.results.relabelling import relabelled
from fastmine.results.schemas import (
    itemset_batch,
    itemset_schema,
    supports,
)
from fastmine.rules.basket_measures import ITEMSET_MEASURES
from fastmine.rules.batches import itemset_numbers
from fastmine.rules.counting import SupportCounter
from fastmine.rules.generation import RuleMaker, RuleOptions

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


class Itemsets(Result):
    """What a search gives: a table with the columns `items`, `count` and `support`.

    It is immutable, and its methods chain. `result[name]` is a column, and `result[rows]` the rows
    at a slice, a mask or positions. DuckDB and others read it as an Arrow stream.

    Example:
        >>> import fastmine as fm
        >>> fm.frequent_itemsets([["tea", "jam"], ["tea"]], min_count=2)
        1 itemset from 2 baskets
        items  count  support
        {tea}      2        1
    """

    _numbers_of = staticmethod(itemset_numbers)
    _MEASURES = ("support", *ITEMSET_MEASURES)

    def __init__(self, rows: ItemsetRows, origin: Origin, *, downward_closed: bool = False) -> None:
        """`downward_closed` promises that every non-empty subset of a row is a row too."""
        super().__init__(rows, origin)
        self.downward_closed = downward_closed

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
        across: Any = None,
        min_customers: int | None = None,
        top_k: int | None = None,
        rank_by: str = "confidence",
        max_length: int | None = None,
        max_results: int | None = MAX_RESULTS,
        n_threads: int | None = None,
        data: Any = None,
    ) -> Rules:
        """The rules whose two sides together are one of these itemsets.

        The options and errors are those of `association_rules`. A side that is not among the
        itemsets is counted in the mined baskets, which a reopened result must be given as `data`.

        `top_k` always goes by `rank_by`.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea", "jam"], ["tea"]], min_count=1)
            >>> len(itemsets.rules(min_confidence=0.9))
            1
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
            min_customers=min_customers,
            across=across,
        )
        origin = replace(
            self._origin_with(data), n_threads=self.n_threads if n_threads is None else n_threads
        )
        within = self._with_all(self.rows, origin)
        if any(limit is not None for limit in (min_support, min_count, max_length)):
            with self._needing_whole("Narrowing", 40, 4):
                within = within._narrowed(min_support, min_count, max_length)
        step, maker = Step("mine"), RuleMaker(options, within.origin)
        rules = maker.make(within.rows, downward_closed=self.downward_closed)
        step.done("%d rules found", len(rules))
        return Rules(rules, maker.origin_of_rules)

    def cover(self, data: Any) -> "csr_matrix":
        """A CSR matrix of `data`'s baskets by itemsets, with a 1 where the basket has the itemset.

        It is float64 and ignores weights. An itemset covers only baskets of its own group.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea", "jam"], ["tea"]], min_count=1)
            >>> itemsets.sort().cover([["tea", "rye"]]).toarray().tolist()
            [[1.0, 0.0, 0.0]]
        """
        data = self._other_baskets(data)
        with self._needing_whole("The cover of", 64, 12):
            sets = whole(self.rows)
            return SupportCounter(self.origin, data).cover(sets.items, sets.group_of)

    def relabel(self, mapping: Any) -> Self:
        """The same itemsets, renamed by a dict or a table of two columns: old labels, then new.

        The mapping is as for `Rules.relabel`.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([[7]], min_count=1).relabel({7: "tea"})
            >>> itemsets.to_arrow()["items"].to_pylist()
            [['tea']]
        """
        with self._needing_whole("Relabelling", 16, 4):
            sets, origin = relabelled(whole(self.rows), self.origin, mapping)
        return self._with_all(sets, origin)

    def _narrowed(self, min_support: Any, min_count: Any, max_length: Any) -> Self:
        """The itemsets within these limits. Each subset of one is within them too."""
        sets, origin = whole(self.rows), self.origin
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
            sets.take(np.flatnonzero(kept)), origin, downward_closed=self.downward_closed
        )

    def _with_all(self, rows: Any, origin: Origin) -> Self:
        return type(self)(rows, origin, downward_closed=self.downward_closed)

    def _make_schema(self) -> pa.Schema:
        return itemset_schema(self.origin, self._lists, self._extras)

    def _batch(self, block: ItemsetBlock) -> pa.RecordBatch:
        return itemset_batch(block, self.origin, self._lists, self.schema)

    def _tallies(self) -> Tallies:
        return self.rows.tallies()
