"""Itemsets sorted into the runs that the counting kernels take, and shared among threads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.rules.counting import (
    FIXED_PLACES,
    TILE,
    TILE_WORDS,
    CountingSpace,
    IndexedBaskets,
    PivotRuns,
    find_pivots,
    list_holders,
    skip_holders,
)
from fastmine._threads import Pool, even_spans
from fastmine.data.arrow import allocate
from fastmine.data.matrix import ItemMatrix, occurrences, offsets_of
from fastmine.data.sorting import stable_order
from fastmine.results.ordering import Rows

Codes = NDArray[np.int32]

_BASKETS_AT_ONCE = 1 << 20
_LEAST_LISTED = 1 << 16  # Entries that repay a thread
# Costs are in about a nanosecond. A task is long enough to repay a thread, and short for Ctrl-C.
_LEAST_TASK_COST, _MOST_TASK_COST = 600_000, 50_000_000
_SHARE_HOLDING = 0.25  # A guess at how many of a pivot's baskets hold the rest of an itemset.


@dataclass(frozen=True)
class CountingPlan:
    """`items` is the caller's rows in `order`. `groups` has the group of each run."""

    baskets: IndexedBaskets
    items: ItemMatrix
    order: Rows
    runs: PivotRuns
    groups: Rows
    n_codes: int
    n_threads: int | None

    @classmethod
    def of(
        cls,
        baskets: ItemMatrix,
        weights: NDArray[np.int64] | None,
        basket_order: Rows | None,
        frequencies: NDArray[np.int64],
        items: ItemMatrix,
        pivots_among: ItemMatrix,
        groups: Rows,
        n_threads: int | None,
    ) -> "CountingPlan":
        """Each run has all the baskets that hold its pivot, in `basket_order`."""
        pivots = np.empty(len(items), np.int32)
        find_pivots(pivots_among.offsets, pivots_among.codes, frequencies, pivots)
        keys = groups * len(frequencies) + pivots
        order = stable_order(keys)
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        pivots, sizes = pivots[order[starts]], np.zeros_like(frequencies)
        sizes[pivots] = frequencies[pivots]
        with Pool(n_threads) as pool:
            holders, bounds = holders_of(baskets, sizes, pool, basket_order)
        weights = np.empty(0, np.int64) if weights is None else weights
        weight_bits = int(weights.max(initial=0)).bit_length()
        indexed = IndexedBaskets(baskets.offsets, baskets.codes, weights, weight_bits, holders)
        runs = PivotRuns(np.append(starts, len(items)), pivots, bounds[pivots], bounds[pivots + 1])
        groups = groups[order[starts]]
        return cls(indexed, items.take(order), order, runs, groups, len(frequencies), n_threads)

    def within(self, key_of: Codes, keys: Rows) -> "CountingPlan":
        """Each run over only the baskets with its key. Keys must not fall among its baskets."""
        _, _, starts, ends = self.runs
        firsts, lasts = starts.copy(), starts.copy()
        skip_holders(self.baskets.holders, key_of, keys, ends, firsts)
        skip_holders(self.baskets.holders, key_of, keys + 1, ends, lasts)
        return replace(self, runs=self.runs._replace(firsts=firsts, lasts=lasts))

    @cached_property
    def n_places(self) -> int:
        """The most bitsets that a run can need."""
        n_entries = np.diff(self.items.offsets[self.runs.bounds]).max(initial=0)
        return FIXED_PLACES + self.baskets.weight_bits + min(self.n_codes, int(n_entries))

    def unsorted(self, values: Any) -> NDArray[Any]:
        """Values by row of `items`, in the caller's order."""
        result = np.empty(values.shape, values.dtype)
        result[self.order] = values
        return result

    def run(self, work: Callable[..., None], walks_members: bool = False) -> None:
        """Call `work` on part after part, with the first five arguments of a counting kernel."""

        def on_span(span: tuple[int, int]) -> None:
            bitsets = allocate(self.n_places * TILE_WORDS, np.uint64)
            space = CountingSpace(np.zeros(self.n_codes, np.int32), bitsets)
            work(self.baskets, self.items.offsets, self.items.codes, self._clipped(*span), space)

        with Pool(self.n_threads) as pool:
            pool.map(on_span, self._spans(pool.n_threads, walks_members))

    def _spans(self, n_threads: int, walks_members: bool) -> list[tuple[int, int]]:
        """Ranges of itemsets of about equal cost."""
        if not len(self.items):
            return []
        bounds, _, firsts, lasts = self.runs
        mean_length = len(self.baskets.codes) / max(len(self.baskets.offsets) - 1, 1)
        per_entry = 2 + (lasts - firsts) * (_SHARE_HOLDING if walks_members else 1 / TILE)
        costs = (lasts - firsts) * (mean_length + 5)
        costs += np.diff(self.items.offsets[bounds]) * per_entry
        reached = np.concatenate([[0], np.cumsum(costs)])
        return spans_by_cost(bounds, reached, n_threads)

    def _clipped(self, start: int, stop: int) -> PivotRuns:
        """The runs, cut down to the itemsets from `start` to `stop`."""
        bounds, pivots, firsts, lasts = self.runs
        met = slice(np.searchsorted(bounds, start, side="right") - 1, np.searchsorted(bounds, stop))
        bounds = bounds[met.start : met.stop + 1].clip(start, stop)
        return PivotRuns(bounds, pivots[met], firsts[met], lasts[met])


def spans_by_cost(rows: Rows, reached: NDArray[Any], n_threads: int) -> list[tuple[int, int]]:
    """Tasks for the rows up to `rows[-1]`, given the cost that is `reached` at each of `rows`."""
    total = float(reached[-1])
    n_tasks = max(min(total // _LEAST_TASK_COST, 4 * n_threads), total // _MOST_TASK_COST, 1)
    cuts = np.interp(np.arange(1, n_tasks) * (total / n_tasks), reached, rows).astype(np.int64)
    return list(pairwise(dict.fromkeys([0, *cuts.tolist(), int(rows[-1])])))


def holders_of(
    baskets: ItemMatrix,
    sizes: NDArray[np.int64],
    pool: Pool,
    order: Rows | None = None,
    n_spare: int = 1,
) -> tuple[Codes, Rows]:
    """The baskets that hold each item, and the offsets of those lists.

    `sizes` has the number of each item's baskets, or 0 if they are not wanted. The lists are
    followed by `n_spare` valid numbers.
    """
    offsets, codes, bounds, is_wanted = baskets.offsets, baskets.codes, offsets_of(sizes), sizes > 0
    holders = allocate(int(bounds[-1]) + n_spare, np.int32)
    n_parts = len(codes) // max(_LEAST_LISTED, 8 * len(sizes)) if order is None else 1
    spans = even_spans(len(baskets), max(min(n_parts, pool.n_threads), 1))
    # Each thread fills its own stretch of every list.
    stretches = pool.map(
        lambda span: occurrences(codes[offsets[span[0]] : offsets[span[1]]], len(sizes)), spans[:-1]
    )

    def fill(part: tuple[tuple[int, int], Rows]) -> None:
        (start, stop), ends = part[0], np.positive(part[1], out=allocate(len(sizes), np.int64))
        for first in range(start, stop, _BASKETS_AT_ONCE):
            last = min(first + _BASKETS_AT_ONCE, stop)
            some = np.arange(first, last) if order is None else order[first:last]
            list_holders(offsets, codes, some, is_wanted, ends, holders)

    pool.map(fill, zip(spans, accumulate(stretches, initial=bounds[:-1]), strict=True))
    holders[bounds[-1] :] = 0
    return holders, bounds
