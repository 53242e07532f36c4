"""Counting given itemsets in any baskets: how many hold each, which, for how much and whose."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.rules.counting import TILE, count_runs
from fastmine._kernels.rules.tallies import Purchases, count_buyers, sum_values, tally_customers
from fastmine._memory import check_memory
from fastmine.data.arrow import allocate
from fastmine.data.baskets import Baskets
from fastmine.data.matrix import ItemMatrix, dense_ranks, occurrences, offsets_of
from fastmine.data.sorting import reorder, stable_order
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock, stacked
from fastmine.results.matching import groups_in_data, labels_for, positions_in
from fastmine.results.ordering import Block
from fastmine.rules.counting_plan import Codes, CountingPlan

_COVER_BYTES = 24  # For each 1, by columns, by rows and as a float.
_NO_MEMBERS = np.empty(0, np.int32)


class SupportCounter:
    """Counts itemsets that have the labels and groups of `origin`, in `data`."""

    def __init__(self, origin: Origin, data: Baskets) -> None:
        self.data = data
        self.group_of = None if origin.groups is None else data.group_of  # Of each basket
        self._n_threads = origin.n_threads
        labels = labels_for(origin, data)
        self._code_in_data = positions_in(labels, data.labels)  # An extra code for unseen items
        self._group_in_data = None if origin.groups is None else groups_in_data(origin.groups, data)
        self._frequencies = occurrences(data.matrix.codes, data.n_items + 1)

    def totals(self, stratum_of: Codes | None = None, n_strata: int = 1) -> NDArray[np.int64]:
        """The number of baskets in each group of `origin` (a row) and each stratum (a column)."""
        n_cells = (1 + len(self.data.groups or [0])) * n_strata
        cells = np.bincount(self._cells(stratum_of, n_strata), self.data.weights, n_cells)
        groups = [0] if self._group_in_data is None else self._group_in_data
        return cells.astype(np.int64).reshape(-1, n_strata)[groups]

    def count(self, items: ItemMatrix, group_of: Codes | None) -> NDArray[np.int64]:
        """Each itemset's count in its group, with weights."""
        plan = self._plan(items, group_of, self.data.weights)
        return plan.unsorted(_counts(plan))

    def recounted(self, rows: Block) -> Any:
        """The same itemsets or rules with their counts here, and no added column."""
        if isinstance(rows, ItemsetBlock):
            return ItemsetBlock(rows.items, self.count(rows.items, rows.group_of), rows.group_of)
        rules = rows.compacted()
        counted = self.recounted(stacked([rules.sides, rules.wholes()]))
        of_sides, counts = np.split(counted.counts, [len(rules.sides)])
        sides = replace(rules.sides, counts=of_sides)
        return RuleBlock(sides, rules.antecedents, rules.consequents, counts)

    def count_in_strata(
        self, sets: ItemsetBlock, stratum_of: Codes, n_strata: int
    ) -> NDArray[np.float64]:
        """As `count`, with a column for each stratum, given that of each basket."""
        cells = self._cells(stratum_of, n_strata)
        plan = self._plan(sets.items, sets.group_of, self.data.weights, stable_order(cells))
        counts = np.empty((n_strata, len(sets)))
        for stratum in range(n_strata):
            counts[stratum] = _counts(plan.within(cells, plan.groups * n_strata + stratum))
        return plan.unsorted(counts.T)

    def cover(self, items: ItemMatrix, group_of: Codes | None) -> Any:
        """A SciPy CSR matrix of baskets by itemsets, with a 1 where the basket has the itemset."""
        from scipy.sparse import csc_matrix

        plan = self._plan(items, group_of, None)
        offsets = offsets_of(plan.unsorted(_counts(plan)))
        step = f"A cover with {offsets[-1]:,} ones"
        check_memory(_COVER_BYTES * offsets[-1], step, "Keep fewer itemsets, or fewer baskets.")
        members = np.empty(offsets[-1], np.int32)
        if len(members):
            starts = offsets[plan.order]
            plan.run(lambda *part: count_runs(*part, starts, members))
        ones = np.ones(len(members), np.bool_)
        columns = csc_matrix((ones, members, offsets), shape=(len(self.data), len(items)))
        return columns.tocsr().astype(np.float64)

    def values(self, sets: ItemsetBlock) -> NDArray[np.float64]:
        """The value of each itemset's own items, in the baskets that hold them all."""
        plan, sums = self._plan(sets.items, sets.group_of, self.data.weights), np.zeros(len(sets))

        def add(*part: Any) -> None:
            sum_values(*part, self.data.values, allocate(plan.n_places * TILE, np.float64), sums)

        plan.run(add, walks_members=True)
        return plan.unsorted(sums)

    def buyers(self, sets: ItemsetBlock) -> NDArray[np.int64]:
        """The customers with a basket that holds each itemset."""
        plan = self._plan(sets.items, sets.group_of, None, self._by_customer())
        carries, buyers = np.zeros(len(sets), np.uint64), np.zeros(len(sets), np.int64)
        plan.run(lambda *part: count_buyers(*part, self.data.customer_of, carries, buyers))
        return plan.unsorted(buyers)

    def purchases(self, sets: ItemsetBlock, given: ItemMatrix | None = None) -> Purchases:
        """Sums over the customers. Each itemset starts with its `given` part, by default all."""
        given = sets.items if given is None else given
        plan = self._plan(sets.items, sets.group_of, self.data.weights, self._by_customer(), given)
        kinds = dict.fromkeys(Purchases._fields, "f8") | {"customer": "i4"}
        tally = Purchases(*(np.zeros(len(sets), kind) for kind in kinds.values()))
        n_given, customer_of = given.lengths.take(plan.order), self.data.customer_of
        plan.run(lambda *part: tally_customers(*part, n_given, customer_of, tally), True)
        return Purchases(*map(plan.unsorted, tally))

    def _by_customer(self) -> NDArray[np.int64]:
        order = stable_order(self.data.customer_of)
        return order if self.group_of is None else reorder(order, self.group_of)

    def _cells(self, stratum_of: Codes | None, n_strata: int) -> Codes:
        """A number for each basket's group and stratum together."""
        cells = np.zeros(len(self.data), np.int32) if stratum_of is None else stratum_of
        return cells if self.group_of is None else cells + self.group_of * n_strata

    def _plan(
        self,
        items: ItemMatrix,
        group_of: Codes | None,
        weights: NDArray[np.int64] | None,
        basket_order: NDArray[np.int64] | None = None,
        pivots_among: ItemMatrix | None = None,
    ) -> CountingPlan:
        def in_data(some: ItemMatrix) -> ItemMatrix:
            return ItemMatrix(some.offsets, self._code_in_data.take(some.codes), some.labels)

        recoded = in_data(items)
        pivots_among = recoded if pivots_among in (None, items) else in_data(pivots_among)
        groups = np.zeros(len(items), np.int64)
        if group_of is not None and self._group_in_data is not None:
            groups = self._group_in_data.take(group_of)
        if basket_order is None and self.group_of is not None:
            basket_order = stable_order(self.group_of)
        plan = CountingPlan.of(
            self.data.matrix,
            weights,
            basket_order,
            self._frequencies,
            recoded,
            pivots_among,
            groups,
            self._n_threads,
        )
        return plan if self.group_of is None else plan.within(self.group_of, plan.groups)


def _counts(plan: CountingPlan) -> NDArray[np.int64]:
    counts = np.zeros(len(plan.items), np.int64)
    plan.run(lambda *part: count_runs(*part, counts, _NO_MEMBERS))
    return counts


def item_totals(data: Baskets, by_group: bool) -> tuple[ItemsetBlock, Codes]:
    """Each item with its count, in each group if `by_group`, and the row of each entry."""
    rows, label_of, group_of = data.matrix.codes, np.arange(data.n_items, dtype=np.int32), None
    if by_group and data.groups is not None and data.group_of is not None:
        groups = data.group_of.repeat(data.matrix.lengths)
        rows = dense_ranks(groups * np.int64(data.n_items) + rows, len(data.groups) * data.n_items)
        label_of, group_of = np.empty((2, rows.max(initial=-1) + 1), np.int32)
        label_of[rows], group_of[rows] = data.matrix.codes, groups
    counts = data.sum_by(rows, len(label_of)).astype(np.int64, copy=False)
    items = ItemMatrix(np.arange(len(label_of) + 1), label_of, data.labels)
    return ItemsetBlock(items, counts, group_of), rows


def single_items(rows: ItemsetBlock | RuleBlock, origin: Origin) -> ItemsetBlock:
    """Each item whose own count a result holds, or can get from its baskets."""
    if isinstance(rows, RuleBlock) or origin.data is None:
        sets = rows.compacted().sides if isinstance(rows, RuleBlock) else rows
        return sets.take(np.flatnonzero(sets.items.lengths == 1))
    n_labels, group_of = len(origin.labels), None
    if rows.group_of is None:
        codes = np.flatnonzero(occurrences(rows.items.codes, n_labels)).astype(np.int32)
    else:
        pairs = rows.group_of.repeat(rows.items.lengths) * np.int64(n_labels) + rows.items.codes
        group_of, codes = (part.astype(np.int32) for part in np.divmod(np.unique(pairs), n_labels))
    items = ItemMatrix(np.arange(len(codes) + 1), codes, origin.labels)
    return ItemsetBlock(items, SupportCounter(origin, origin.data).count(items, group_of), group_of)
