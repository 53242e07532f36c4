"""The order of `sort` and `top_k`: by score, then count, then group, then labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.sorting import DIGITS
from fastmine._kernels.rules.keys import (
    Lists,
    Ranking,
    break_ties,
    break_ties_by_lists,
    bucket_rows,
    falling_keys,
)
from fastmine._memory import needing
from fastmine._threads import Pool
from fastmine.data.arrow import allocate
from fastmine.data.labels import is_blank, ranked
from fastmine.data.matrix import ItemMatrix
from fastmine.data.sorting import reorder
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock, Tallies, whole

Rows = NDArray[np.int64]
Block = ItemsetBlock | RuleBlock
Key = Any  # Unsigned numbers, or `Lists`

KEEP_FEWER = (
    "Keep fewer rows with sort and head, top_k or a higher threshold, or write them to a file "
    "as they are."
)

_LOWEST_IS_BEST = ("p_value", "fisher", "p_adjusted")
_SPAN_ROWS = 1 << 14  # These are sorted within the cache.
_N_BUCKETS = 1 << 14
_RANKED_AT_ONCE = 1 << 19
_EACH_ITS_OWN = np.empty(0, np.int32)
_SORTING_BYTES = 64  # For each row


@dataclass(frozen=True, eq=False)
class Merit:
    """A column to sort by. Called with some rows, it gives their scores: higher is better."""

    name: str
    numbers_of: Callable[[Any, Origin, str], NDArray[Any]]
    origin: Origin

    def __call__(self, rows: Block | Tallies) -> NDArray[Any]:
        return merits(self.name, self.numbers_of(rows, self.origin, self.name))


@dataclass(frozen=True, eq=False)
class LazySort:
    """A sort that has not been carried out, so that `head` can do just its part of it."""

    unsorted: Any  # A block, or packed itemsets
    merit: Merit

    def __len__(self) -> int:
        return len(self.unsorted)

    @property
    def n_entries(self) -> float:
        return self.unsorted.n_entries

    @cached_property
    def ordered(self) -> tuple[Block, Rows]:
        """All the rows as they were, and their order."""
        n_bytes = expanded_bytes(self.unsorted) + _SORTING_BYTES * len(self)
        with needing(n_bytes, f"Sorting all {len(self):,} rows", KEEP_FEWER):
            block = whole(self.unsorted)
            return block, self._order(block)

    def block(self, start: int, stop: int) -> Block:
        block, order = self.ordered
        return block.take(order[start:stop])

    def take(self, rows: Rows) -> Block:
        block, order = self.ordered
        return block.take(order.take(rows))

    def tallies(self) -> Tallies:
        """Itemsets that only their labels would put in order have the same numbers."""
        tallies = self.unsorted.tallies()
        if tallies.group_of is None and not tallies.extras:  # Every number rises with the count.
            return Tallies(np.sort(tallies.counts)[::-1])
        with needing(_SORTING_BYTES * len(self), f"Sorting all {len(self):,} rows", KEEP_FEWER):
            return tallies.take(self._order(tallies))

    def _order(self, rows: Block | Tallies) -> Rows:
        return by_several(rows, [self.merit(rows)], self.merit.origin.n_threads)


def best_rows(block: Block, merit: Merit, n: int, *, per_group: bool) -> Block:
    """The first `n` rows by `merit`, or the first of each group. A part is ranked at a time."""
    cut, at_once = best_of_groups if per_group else best_first, max(_RANKED_AT_ONCE, 8 * n)

    def best_from(start: int) -> Rows:
        part = block.block(start, start + at_once)
        return start + cut(part, merit(part), n)

    parts = [best_from(start) for start in range(0, max(len(block), 1), at_once)]
    best = block.take(np.concatenate(parts))
    return best if len(parts) == 1 else best.take(cut(best, merit(best), n))


def unsorted(rows: Any) -> Any:
    """The same rows, in whatever order costs nothing."""
    return rows.unsorted if isinstance(rows, LazySort) else rows


def block_bytes(rows: Any) -> float:
    """The size of `whole(rows)`. Rules share their sides, which are left out."""
    if isinstance(rows := unsorted(rows), RuleBlock):
        return (16 + 8 * len(rows.extras)) * len(rows)
    return 20 * len(rows) + 4 * rows.n_entries


def expanded_bytes(rows: Any) -> float:
    """What `whole(rows)` adds to the memory in use."""
    return 0 if isinstance(rows, Block) else block_bytes(rows)


def merits(name: str, values: Any) -> NDArray[Any]:
    """The values of a column, turned so that higher is better."""
    if isinstance(values, pa.Array):
        return merits_of_labels(values) * (-1 if values.type == pa.bool_() else 1)
    return -values if name in _LOWEST_IS_BEST else values


def merits_of_labels(values: pa.Array) -> NDArray[np.float64]:
    """Scores that put text or dates in rising order, and empty cells last."""
    is_known = ~is_blank(values)
    return np.where(is_known, -ranked(values, is_known)[1], np.nan)


def is_best_highest(name: str, values: Any) -> bool:
    """Whether `merits` rise with the values."""
    return (
        values.type == pa.bool_() if isinstance(values, pa.Array) else name not in _LOWEST_IS_BEST
    )


def label_ranks(items: ItemMatrix) -> NDArray[np.int64]:
    """The place of each row in label order. Equal rows share one."""
    order, ranks = np.arange(len(items)), np.empty(len(items), np.int64)
    ranks[order] = _sort_in_place(order, [_lists(items)]).cumsum() - 1
    return ranks


def by_several(
    block: Block | Tallies, scores: list[NDArray[Any]], n_threads: int | None = 1
) -> Rows:
    """The rows, highest first by each of `scores` in turn, and NaN last."""
    return _sorted(_keys(block, scores), len(block), n_threads)


def best_first(block: Block, scores: NDArray[Any], n: int | None = None) -> Rows:
    """The `n` best rows (or all), highest score first and NaN last."""
    if n is not None and n < len(block):
        rows = _contenders(_falling(scores), block.counts, n)
        return rows[best_first(block.take(rows), scores[rows])[:n]]
    return by_several(block, [scores])


def best_of_groups(block: Block, scores: NDArray[Any], n: int) -> Rows:
    """The `n` best rows of each group, group by group."""
    if (group_of := block.group_of) is None:
        return best_first(block, scores, n)
    order = reorder(best_first(block, scores), group_of)
    return order[places_in_runs(group_of[order]) < n]


def places_in_runs(values: NDArray[np.integer]) -> Rows:
    """How many equal values come before each of these ascending, non-negative values."""
    sizes = np.bincount(values)
    return np.arange(len(values)) - (np.cumsum(sizes) - sizes)[values]


def _falling(scores: NDArray[Any]) -> NDArray[np.uint64]:
    """Keys that rise as the scores fall."""
    keys = allocate(len(scores), np.int64)
    if scores.dtype.kind == "f":
        falling_keys(np.ascontiguousarray(scores, np.float64).view(np.int64), keys)
    else:
        np.subtract(scores.max(initial=0), scores, out=keys, casting="unsafe")
    return keys.view(np.uint64)


def _contenders(keys: NDArray[np.uint64], counts: NDArray[np.int64], n: int) -> Rows:
    """The rows that can be among the first `n`, before labels are compared."""
    if n == 0:
        return np.empty(0, np.int64)
    last_key = np.partition(keys, n - 1)[n - 1]
    certain, tied = np.flatnonzero(keys < last_key), np.flatnonzero(keys == last_key)
    n_losers = len(certain) + len(tied) - n
    least_count = np.partition(counts[tied], n_losers)[n_losers]
    return np.concatenate([certain, tied[counts[tied] >= least_count]])


def _keys(block: Block | Tallies, scores: list[NDArray[Any]]) -> list[Key]:
    """Those that give the order, the first one first. `Tallies` have no labels."""
    numbers = scores if scores[-1] is block.counts else [*scores, block.counts]
    keys: list[Key] = [_falling(one).view(np.int64) for one in numbers]
    if (group_of := block.group_of) is not None:
        keys.append(group_of.astype(np.int64))
    if isinstance(block, RuleBlock):
        keys += [_lists(block.sides.items, one) for one in (block.antecedents, block.consequents)]
    return [*keys, _lists(block.items)] if isinstance(block, ItemsetBlock) else keys


def _lists(items: ItemMatrix, list_of: NDArray[np.int32] = _EACH_ITS_OWN) -> Lists:
    bits = max(len(items.labels), 1).bit_length()
    return Lists(np.ascontiguousarray(list_of), items.offsets, items.codes, bits)


def _sorted(keys: list[Key], n_rows: int, n_threads: int | None = 1) -> Rows:
    """Many rows are first cut into spans by the leading bits of the first key, a number."""

    def sort_span(span: tuple[int, int]) -> None:
        _sort_in_place(rows[slice(*span)], keys)

    if n_rows <= 2 * _SPAN_ROWS:
        _sort_in_place(rows := np.arange(n_rows), keys)
        return rows
    rows, ends = allocate(n_rows, np.int64), np.zeros(_N_BUCKETS, np.int64)
    bucket_rows(keys[0], ends, rows)
    cuts = np.unique([0, *ends[ends.searchsorted(np.arange(0, n_rows, _SPAN_ROWS))], n_rows])
    with Pool(n_threads) as pool:
        pool.map(sort_span, sorted(pairwise(cuts), key=lambda span: span[0] - span[1]))
    return rows


def _sort_in_place(rows: Rows, keys: list[Key]) -> NDArray[np.bool_]:
    """Gives where each run of rows with equal keys starts."""
    is_first = np.zeros(len(rows) + 1, np.bool_)
    is_first[0] = is_first[-1] = True
    ranking = Ranking(rows, is_first, allocate(4 * len(rows) + DIGITS, np.int64))
    for key in keys:
        (break_ties_by_lists if isinstance(key, Lists) else break_ties)(ranking, key)
    return is_first[:-1]
