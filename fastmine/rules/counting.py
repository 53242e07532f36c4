"""Counting given itemsets in any baskets, for recounts, `evaluate` and `cover`."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.rules.counting import (
    TILE,
    TILE_WORDS,
    CountingSpace,
    IndexedBaskets,
    PivotRuns,
    count_runs,
    find_pivots,
    list_holders,
    skip_holders,
)
from fastmine._memory import check_memory
from fastmine._threads import Pool
from fastmine.data.arrow import allocate
from fastmine.data.baskets import Baskets
from fastmine.data.matrix import ItemMatrix, occurrences, offsets_of
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock
from fastmine.results.matching import group_bounds, groups_in_data, labels_for, positions_in
from fastmine.results.ordering import stable_order

Codes = NDArray[np.int32]

_BASKETS_AT_ONCE = 1 << 20
_COVER_BYTES = 24  # For each 1, by columns, by rows and as a float.
# Costs are in about a nanosecond. A task is long enough to repay a thread, and short for Ctrl-C.
_LEAST_TASK_COST, _MOST_TASK_COST = 500_000, 100_000_000


class SupportCounter:
    """Counts itemsets that have the labels and groups of `origin`, in `data`."""

    def __init__(self, origin: Origin, data: Baskets) -> None:
        self._data, self._positions = data.in_group_order()
        self._n_threads = origin.n_threads
        labels = labels_for(origin, data)
        self._code_in_data = positions_in(labels, data.labels)  # An extra code for unseen items
        self._group_in_data = None if origin.groups is None else groups_in_data(origin.groups, data)
        self._frequencies = occurrences(data.matrix.codes, data.n_items + 1)

    def totals(self) -> NDArray[np.int64]:
        """The number of baskets that `data` has in each group of `origin`."""
        assert self._data.groups is not None
        return np.append(self._data.groups.totals, 0)[self._group_in_data]

    def count(self, items: ItemMatrix, group_of: Codes | None) -> NDArray[np.int64]:
        """Each itemset's count in its group, with weights."""
        plan = self._plan(items, group_of, self._data.weights)
        counts = np.empty(len(items), np.int64)
        counts[plan.order] = plan.run(np.zeros(len(items), np.int64), np.empty(0, np.int32))
        return counts

    def cover(self, items: ItemMatrix, group_of: Codes | None) -> Any:
        """A SciPy CSR matrix of baskets by itemsets, with a 1 where the basket has the itemset."""
        from scipy.sparse import csc_matrix

        plan = self._plan(items, group_of, None)
        sizes = np.empty(len(items), np.int64)
        sizes[plan.order] = plan.run(np.zeros(len(items), np.int64), np.empty(0, np.int32))
        offsets = offsets_of(sizes)
        step = f"A cover with {offsets[-1]:,} ones"
        check_memory(_COVER_BYTES * offsets[-1], step, "Keep fewer itemsets, or fewer baskets.")
        members = np.empty(offsets[-1], np.int32)
        if len(members):
            plan.run(offsets[plan.order], members)
        members = members if self._positions is None else self._positions.astype(np.int32)[members]
        ones = np.ones(len(members), np.bool_)
        columns = csc_matrix((ones, members, offsets), shape=(len(self._data), len(items)))
        return columns.tocsr().astype(np.float64)

    def _plan(
        self, items: ItemMatrix, group_of: Codes | None, weights: NDArray[np.int64] | None
    ) -> "_CountingPlan":
        items = ItemMatrix(items.offsets, self._code_in_data.take(items.codes), items.labels)
        pivots = np.empty(len(items), np.int32)
        find_pivots(items.offsets, items.codes, self._frequencies, pivots)
        keys = pivots if group_of is None else group_of * np.int64(len(self._frequencies)) + pivots
        order = stable_order(keys)
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        pivots = pivots[order[starts]]
        holders, firsts, lasts = self._holders(pivots)
        if group_of is not None and self._group_in_data is not None:
            bounds, groups = group_bounds(self._data), self._group_in_data[group_of[order[starts]]]
            ends, lasts = lasts, firsts.copy()
            skip_holders(holders, bounds[groups], ends, firsts)
            skip_holders(holders, bounds[groups + 1], ends, lasts)
        weights = np.empty(0, np.int64) if weights is None else weights
        weight_bits = int(weights.max(initial=0)).bit_length()
        matrix = self._data.matrix
        baskets = IndexedBaskets(matrix.offsets, matrix.codes, weights, weight_bits, holders)
        runs = PivotRuns(np.append(starts, len(items)), pivots, firsts, lasts)
        return _CountingPlan(
            baskets, items.take(order), order, runs, len(self._frequencies), self._n_threads
        )

    def _holders(self, pivots: Codes) -> tuple[Codes, NDArray[np.int64], NDArray[np.int64]]:
        """The baskets that hold each pivot, and where each one's list starts and stops."""
        is_pivot = np.zeros(len(self._frequencies), np.bool_)
        is_pivot[pivots] = True
        sizes = self._frequencies * is_pivot
        stops = np.cumsum(sizes)
        ends = np.where(is_pivot, stops - sizes, stops[-1])
        holders = allocate(int(stops[-1]) + 1, np.int32)
        matrix = self._data.matrix
        for first in range(0, len(matrix), _BASKETS_AT_ONCE):
            offsets = matrix.offsets[first : first + _BASKETS_AT_ONCE + 1]
            list_holders(offsets, matrix.codes, first, is_pivot, ends, holders)
        return holders, (stops - sizes)[pivots], stops[pivots]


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


class _CountingPlan:
    """Itemsets sorted into runs: `items` is the caller's rows in `order`."""

    def __init__(
        self,
        baskets: IndexedBaskets,
        items: ItemMatrix,
        order: NDArray[np.int64],
        runs: PivotRuns,
        n_codes: int,
        n_threads: int | None,
    ) -> None:
        self.order = order
        self._baskets, self._items, self._runs = baskets, items, runs
        self._n_codes, self._n_threads = n_codes, n_threads

    def run(self, counts: NDArray[np.int64], members: Codes) -> NDArray[np.int64]:
        """Apply `count_runs` to every itemset, and give `counts`."""
        offsets, codes = self._items.offsets, self._items.codes

        def count_span(span: tuple[int, int]) -> None:
            n_entries = int(offsets[span[1]] - offsets[span[0]])
            n_places = 2 + self._baskets.weight_bits + min(self._n_codes, n_entries)
            bitsets = allocate(n_places * TILE_WORDS, np.uint64)
            space = CountingSpace(np.zeros(self._n_codes, np.int32), bitsets)
            count_runs(self._baskets, offsets, codes, self._clipped(*span), space, counts, members)

        with Pool(self._n_threads) as pool:
            pool.map(count_span, self._spans(pool.n_threads))
        return counts

    def _spans(self, n_threads: int) -> list[tuple[int, int]]:
        """Ranges of itemsets of about equal cost."""
        if not len(self._items):
            return []
        bounds, _, firsts, lasts = self._runs
        mean_length = len(self._baskets.codes) / max(len(self._baskets.offsets) - 1, 1)
        n_entries = np.diff(self._items.offsets[bounds])
        costs = (lasts - firsts) * (mean_length + 5) + n_entries * (2 + (lasts - firsts) / TILE)
        reached = np.concatenate([[0], np.cumsum(costs)])
        task_cost = np.clip(reached[-1] / (4 * n_threads), _LEAST_TASK_COST, _MOST_TASK_COST)
        cuts = np.interp(np.arange(0, reached[-1], task_cost), reached, bounds).astype(np.int64)
        return list(pairwise(dict.fromkeys([*cuts.tolist(), len(self._items)])))

    def _clipped(self, start: int, stop: int) -> PivotRuns:
        """The runs, cut down to the itemsets from `start` to `stop`."""
        bounds, pivots, firsts, lasts = self._runs
        met = slice(np.searchsorted(bounds, start, side="right") - 1, np.searchsorted(bounds, stop))
        bounds = bounds[met.start : met.stop + 1].clip(start, stop)
        return PivotRuns(bounds, pivots[met], firsts[met], lasts[met])
