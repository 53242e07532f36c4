"""The order of `sort` and `top_k`: by score, then count, then group, then labels.

Everything here is a radix sort whose passes are NumPy's vectorised sort of plain integers, each
a digit of the key above the row's position. That is several times faster than an argsort.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.rules.keys import Alphabet, pack_codes
from fastmine._memory import needing
from fastmine.data import compute as pc
from fastmine.data.arrow import allocate, from_bytes, to_mask, to_numpy
from fastmine.data.labels import is_blank, ranked
from fastmine.data.matrix import ItemMatrix, occurrences
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock, Tallies, whole

Rows = NDArray[np.int64]
Block = ItemsetBlock | RuleBlock

KEEP_FEWER = (
    "Keep fewer rows with sort and head, top_k or a higher threshold, or write them to a file "
    "as they are."
)

_LOWEST_IS_BEST = ("p_value", "fisher", "p_adjusted")
_FEW_ROWS = 512  # Below this, an argsort is quicker than packing the keys.
_LONG_ROW = 128  # Past this, comparing whole rows is quicker than a pass for every few items.
_RANKED_AT_ONCE = 1 << 19
_SORTING_BYTES = 56  # For each row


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
            return block, best_first(block, self.merit(block))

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
            return tallies.take(_by_numbers(np.arange(len(self)), tallies, self.merit(tallies)))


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
    order = _lexicographic(items)
    ordered = items.take(order)
    rows = from_bytes(4 * ordered.offsets, ordered.codes, pa.large_binary())
    ranks = np.zeros(len(items), np.int64)
    ranks[order[1:]] = np.cumsum(to_mask(pc.not_equal(rows[1:], rows[:-1])))
    return ranks


def by_several(block: Block, scores: list[NDArray[Any]]) -> Rows:
    """The rows, highest first by each of `scores` in turn."""
    order = best_first(block, scores[-1])
    for earlier in reversed(scores[:-1]):
        order = reorder(order, _falling(earlier))
    return order


def best_first(block: Block, scores: NDArray[Any], n: int | None = None) -> Rows:
    """The `n` best rows (or all), highest score first and NaN last."""
    if n is not None and n < len(block):
        rows = _contenders(_falling(scores), block.counts, n)
        return rows[best_first(block.take(rows), scores[rows])[:n]]
    return _by_numbers(_label_order(block), block, scores)


def _by_numbers(order: Rows, block: Block | Tallies, scores: NDArray[Any]) -> Rows:
    if (group_of := block.group_of) is not None:
        order = reorder(order, group_of)
    order = reorder(order, _falling(block.counts))
    return order if scores is block.counts else reorder(order, _falling(scores))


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


def stable_order(keys: NDArray[np.integer]) -> Rows:
    """The positions of these non-negative keys, in stably sorted order."""
    if len(keys) < _FEW_ROWS:
        return np.argsort(keys, kind="stable")
    position_bits = len(keys).bit_length()
    packed = np.left_shift(
        keys, position_bits, out=allocate(len(keys), np.uint64), dtype=np.uint64, casting="unsafe"
    )
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= (1 << position_bits) - 1
    order = packed.view(np.int64)
    if int(keys.max()) >> (64 - position_bits):
        return reorder(order, keys >> (64 - position_bits))
    return order


def reorder(order: Rows, keys: NDArray[np.integer]) -> Rows:
    """`order`, stably sorted by the non-negative `keys[order]`."""
    return order.take(stable_order(keys.take(order)))


def _falling(scores: NDArray[Any]) -> NDArray[np.uint64]:
    """Keys that rise as the scores fall."""
    if scores.dtype.kind != "f":
        return (scores.max(initial=0) - scores).view(np.uint64)
    bits = (scores + 0.0).view(np.int64)  # Adding zero makes -0.0 equal to 0.0.
    keys = (bits ^ (~(bits >> 63) & np.iinfo(np.int64).max)).view(np.uint64)
    keys[np.isnan(scores)] = np.iinfo(np.uint64).max
    return keys


def _contenders(keys: NDArray[np.uint64], counts: NDArray[np.int64], n: int) -> Rows:
    """The rows that can be among the first `n`, before labels are compared."""
    if n == 0:
        return np.empty(0, np.int64)
    last_key = np.partition(keys, n - 1)[n - 1]
    certain, tied = np.flatnonzero(keys < last_key), np.flatnonzero(keys == last_key)
    n_losers = len(certain) + len(tied) - n
    least_count = np.partition(counts[tied], n_losers)[n_losers]
    return np.concatenate([certain, tied[counts[tied] >= least_count]])


def _label_order(block: Block) -> Rows:
    if isinstance(block, ItemsetBlock):
        return _lexicographic(block.items)
    block = block.compacted()
    n_sides = len(block.sides)
    rank = np.empty(n_sides, np.int64)
    rank[_lexicographic(block.sides.items)] = np.arange(n_sides)
    pairs = rank.take(block.antecedents) * n_sides + rank.take(block.consequents)
    return stable_order(pairs)


def _lexicographic(items: ItemMatrix) -> Rows:
    """Sort by the last few positions first. A row joins once the positions reach its items."""
    lengths = items.lengths
    if (longest := lengths.max(initial=0)) > _LONG_ROW:
        rows = from_bytes(4 * items.offsets, items.codes.astype(">i4"), pa.large_binary())
        return to_numpy(pc.array_sort_indices(rows)).astype(np.int64)
    is_used = occurrences(items.codes, len(items.labels)) > 0
    digit_of = np.cumsum(is_used, dtype=np.int64)  # From 1, so that a prefix sorts first.
    bits = int(digit_of.max(initial=1)).bit_length()
    per_key = max(1, (63 - len(items).bit_length()) // bits)
    keys = allocate(len(items), np.int64)
    order = np.empty(0, np.int64)
    for first in reversed(range(0, longest, per_key)):
        rows = np.flatnonzero(lengths > first)
        pack_codes(items.offsets, items.codes, Alphabet(digit_of, bits, per_key), rows, first, keys)
        joining = rows.compress(lengths.take(rows) <= first + per_key)
        order = reorder(np.concatenate([joining, order]), keys)
    return order
