"""Counting and ranking the single items, which every search starts with."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.data.sorting import DIGITS
from fastmine._kernels.search.constants import NO_SLOT
from fastmine._kernels.search.item_order import Items, list_frequent, rank_items
from fastmine._kernels.search.ranking import baskets_with, count_items, separate_groups
from fastmine._kernels.search.state import ItemRows
from fastmine._threads import Pool
from fastmine.data.arrow import allocate
from fastmine.data.baskets import Baskets
from fastmine.data.matrix import ItemMatrix
from fastmine.errors import InputError
from fastmine.results.matching import group_bounds

MAX_BASKET_ITEMS = 65_535  # The work for one basket grows with the square of its frequent items.
_SHARD_ENTRIES = (1 << 15, 1 << 27)  # Worth a thread; fits 32-bit positions.
_CACHED_ENTRIES = 1 << 21
_TALLIED_ENTRIES = 1 << 24  # Counting needs no cache for the entries, and each tally takes memory.
_FEW_BASKETS = 0.25  # When required items are this rare, the other baskets are dropped first.
_UNWEIGHTED, _ANY_ITEM = np.empty(0, np.int64), np.empty(0, np.bool_)


@dataclass
class Choice:
    """The items that a search may use, as flags by code."""

    required: NDArray[np.bool_] | None = None  # Only these may own an itemset.
    excluded: NDArray[np.bool_] | None = None
    codes_are_ranks: bool = False  # For a shard of a larger search, which has set the order.


@dataclass
class Ranking:
    """The frequent items, by rank. Each group's are together, and its required ones come last."""

    baskets: ItemRows
    rank_of: NDArray[np.int32]  # By the baskets' own item numbers.
    counts: NDArray[np.int64]
    code_of: NDArray[np.int32]
    group_of: NDArray[np.int32]
    is_owner: NDArray[np.bool_]
    min_counts: NDArray[np.int64]
    longest: int  # No basket has more frequent items.
    row_length: float  # Their mean number.

    def __len__(self) -> int:
        return len(self.counts)


class ItemCounts:
    """The count of every item. The same label in two groups is two items."""

    def __init__(self, data: Baskets, choice: Choice, pool: Pool) -> None:
        self.data, self.choice = data, choice
        weights = _UNWEIGHTED if data.weights is None else data.weights
        if data.groups is None:
            self.totals, n_items = np.array([data.total_weight]), data.n_items
            items, self.code_of = data.matrix.codes, np.arange(n_items, dtype=np.int32)
            self.group_of = np.zeros(n_items, np.int32)
        else:
            self.totals = data.groups.totals
            items, self.code_of, self.group_of = _separate_groups(data, len(data.groups))
        self.baskets = ItemRows(data.matrix.offsets, items, weights)
        self._rows: NDArray[np.int64] | None = None  # Those of the data that are in `baskets`.
        self._count(pool)
        if choice.required is not None:
            is_required = choice.required[self.code_of]
            if self.counts[is_required].sum(dtype=float) < _FEW_BASKETS * data.total_weight:
                self._keep_baskets_with(is_required)
                self._count(pool)
        if choice.excluded is not None:
            self.counts[choice.excluded[self.code_of]] = 0

    def _keep_baskets_with(self, is_required: NDArray[np.bool_]) -> None:
        """No other basket holds a result, or a superset of one."""
        offsets, items, weights = self.baskets
        rows = np.empty(len(offsets), np.int64)
        self._rows = rows = rows[: baskets_with(self.baskets, is_required, rows)]
        kept = ItemMatrix(offsets, items, self.data.labels).take(rows)
        self.baskets = ItemRows(
            kept.offsets, kept.codes, weights[rows] if len(weights) else weights
        )

    def _count(self, pool: Pool) -> None:
        shards = shards_of(self.baskets, len(self.code_of), pool.n_threads, _TALLIED_ENTRIES)
        tallies = pool.map(self._tally, shards)
        self.counts, self.longest = tallies[0]
        for counts, longest in tallies[1:]:
            self.counts += counts
            self.longest = max(self.longest, longest)

    def _tally(self, shard: ItemRows) -> tuple[NDArray[np.int64], int]:
        counts = allocate(len(self.code_of), np.int64)
        return counts, count_items(shard, counts)

    def rank(self, min_counts: NDArray[np.int64], left_out: NDArray[np.intp]) -> Ranking:
        counts, choice = self.counts, self.choice
        if len(left_out):
            counts = counts.copy()
            counts[left_out] = -1
        items, rank_of = Items(counts, self.code_of, self.group_of), allocate(len(counts), np.int32)
        n = list_frequent(items, min_counts, rank_of)
        ranked = Items(np.empty(n, np.int64), np.empty(n, np.int32), np.empty(n, np.int32))
        required = _ANY_ITEM if choice.required is None else choice.required
        space, is_owner = allocate(4 * n + DIGITS, np.int64), np.empty(n, np.bool_)
        n_entries = rank_items(
            items, required, choice.codes_are_ranks, space, ranked, is_owner, rank_of
        )
        offsets, _, weights = self.baskets
        row_length = n_entries / ((weights.sum() if len(weights) else len(offsets) - 1) or 1)
        longest = self._longest(rank_of, n)
        return Ranking(self.baskets, rank_of, *ranked, is_owner, min_counts, longest, row_length)

    def frequent_lengths(self, is_frequent: NDArray[np.bool_]) -> NDArray[np.int64]:
        """The number of frequent items in each basket."""
        lengths = []
        for shard in shards_of(self.baskets, 0, 1):
            first, last = shard.offsets[0], shard.offsets[-1]
            running = np.concatenate([[0], np.cumsum(is_frequent[shard.items[first:last]])])
            lengths.append(np.diff(running[shard.offsets - first]))
        return np.concatenate(lengths)

    def basket_name(self, row: int) -> str:
        ids, row = self.data.ids, row if self._rows is None else int(self._rows[row])
        return f"number {row + 1:,}" if ids is None else repr(ids[row].as_py())

    def _longest(self, rank_of: NDArray[np.int32], n_items: int) -> int:
        if (longest := min(self.longest, n_items)) <= MAX_BASKET_ITEMS:
            return longest
        lengths = self.frequent_lengths(rank_of != NO_SLOT)
        if (longest := int(lengths.max())) > MAX_BASKET_ITEMS:
            raise InputError(
                f"Basket {self.basket_name(int(lengths.argmax()))} has {longest:,} frequent items, "
                f"and the limit is {MAX_BASKET_ITEMS:,}. Raise the threshold, or leave it out."
            )
        return longest


def shards_of(
    baskets: ItemRows, n_items: int, n_threads: int, snug: int = _CACHED_ENTRIES
) -> list[ItemRows]:
    """Runs of baskets of about equal size. Each will need a table of all `n_items`."""
    offsets, items, weights = baskets
    n_entries, (least, most) = len(items), _SHARD_ENTRIES
    if n_entries < 2 * least:
        return [baskets]
    n_shards = n_threads * (n_entries // (snug * n_threads) + 1)
    n_shards = min(n_shards, n_entries // max(least, 4 * n_items))
    if (n_shards := max(n_shards, n_entries // most + 1)) == 1:
        return [baskets]
    cuts = offsets.searchsorted([n_entries * i // n_shards for i in range(1, n_shards)])
    spans = pairwise([0, *cuts.tolist(), len(offsets) - 1])
    return [
        ItemRows(offsets[start : stop + 1], items, weights[start:stop]) for start, stop in spans
    ]


def _separate_groups(data: Baskets, n_groups: int) -> tuple[NDArray[np.int32], ...]:
    """Each entry's item, and each item's code and group."""
    if data.n_entries >= NO_SLOT:
        raise InputError(f"Mining by group takes fewer than {NO_SLOT:,} entries at a time.")
    codes = data.matrix.codes
    group_offsets = data.matrix.offsets[group_bounds(data)[:-1]]
    items, firsts = allocate(len(codes), np.int32), np.empty(len(codes) + 1, np.int32)
    latest = np.full(data.n_items, -1, np.int32)
    firsts = firsts[: separate_groups(group_offsets, codes, latest, items, firsts)]
    sizes = np.diff(firsts.searchsorted(group_offsets))
    return items, codes[firsts], np.repeat(np.arange(n_groups, dtype=np.int32), sizes)
