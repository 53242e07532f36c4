"""The order of `sort` and `top_k`: by score, then count, then group, then labels.

Everything here is a radix sort whose passes are NumPy's vectorised sort of plain integers, each
a digit of the key above the row's position. That is several times faster than an argsort.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.rules.keys import Alphabet, pack_codes
from fastmine.data.arrow import allocate
from fastmine.data.matrix import ItemMatrix, occurrences
from fastmine.results.blocks import ItemsetBlock, RuleBlock

Rows = NDArray[np.int64]
Block = ItemsetBlock | RuleBlock

_LOWEST_IS_BEST = ("p_value", "fisher", "p_adjusted")
_FEW_ROWS = 512  # Below this, an argsort is quicker than packing the keys.


@dataclass(frozen=True, eq=False)
class LazySort:
    """A sort that has not been carried out, so that `head` can do just its part of it."""

    unsorted: Block
    scores: NDArray[Any]

    def __len__(self) -> int:
        return len(self.unsorted)

    @cached_property
    def order(self) -> Rows:
        return best_first(self.unsorted, self.scores)

    def block(self, start: int, stop: int) -> Block:
        return self.unsorted.take(self.order[start:stop])

    def best(self, n: int) -> Block:
        return self.unsorted.take(best_first(self.unsorted, self.scores, n))


def merits(name: str, values: NDArray[Any]) -> NDArray[Any]:
    """The values of a column, turned so that higher is better."""
    return -values if name in _LOWEST_IS_BEST else values


def best_first(block: Block, scores: NDArray[Any], n: int | None = None) -> Rows:
    """The `n` best rows (or all), highest score first and NaN last."""
    if n is not None and n < len(block):
        rows = _contenders(_falling(scores), block.counts, n)
        return rows[best_first(block.take(rows), scores[rows])[:n]]
    order = _label_order(block)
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
    is_used = occurrences(items.codes, len(items.labels)) > 0
    digit_of = np.cumsum(is_used, dtype=np.int64)  # From 1, so that a prefix sorts first.
    bits = int(digit_of.max(initial=1)).bit_length()
    per_key = max(1, (63 - len(items).bit_length()) // bits)
    lengths = items.lengths
    keys = allocate(len(items), np.int64)
    order = np.empty(0, np.int64)
    for first in reversed(range(0, lengths.max(initial=0), per_key)):
        rows = np.flatnonzero(lengths > first)
        pack_codes(items.offsets, items.codes, Alphabet(digit_of, bits, per_key), rows, first, keys)
        joining = rows.compress(lengths.take(rows) <= first + per_key)
        order = reorder(np.concatenate([joining, order]), keys)
    return order
