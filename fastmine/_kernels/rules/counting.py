"""Counting given itemsets in baskets.

An itemset can only be in the baskets that hold its rarest item, its pivot. Itemsets with one
pivot form a run, and share bitsets over just those baskets, built a tile at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit, prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bools, Int32s, Int64s, Out, Words
from fastmine._kernels.vectors import lane_popcount, lane_sum, load, splat, store

TILE_WORDS = 16
TILE = 64 * TILE_WORDS

# The bitsets of a tile: two to spare, its baskets, a bit of their weights each, then the items.
FIXED_PLACES = 3
SCRATCH, SECOND_SCRATCH, _EVERY_BASKET, _WEIGHTS = range(0, 4 * TILE_WORDS, TILE_WORDS)


class IndexedBaskets(NamedTuple):
    offsets: Int64s
    codes: Int32s
    weights: Int64s  # Empty when every basket counts once.
    weight_bits: int
    holders: Int32s  # For each pivot in turn, the baskets that hold it.


class PivotRuns(NamedTuple):
    """Run `r` is the itemsets `bounds[r]:bounds[r + 1]`, and `holders[firsts[r]:lasts[r]]`."""

    bounds: Int64s
    pivots: Int32s
    firsts: Int64s
    lasts: Int64s


class CountingSpace(NamedTuple):
    place_of: Out[Int32s]  # Each item's bitset, in units of TILE_WORDS. Zero between runs.
    bitsets: Out[Words]


@kernel
def find_pivots(offsets: Int64s, codes: Int32s, frequencies: Int64s, pivots: Out[Int32s]) -> None:
    for row in range(len(pivots)):
        least = 1 << 62
        for position in range(offsets[row], offsets[row + 1]):
            least = min(least, frequencies[codes[position]] << 31 | codes[position])
        pivots[row] = least & 0x7FFFFFFF


@kernel
def list_holders(
    offsets: Int64s,
    codes: Int32s,
    baskets: Int64s,
    is_pivot: Bools,
    ends: Out[Int64s],
    out: Out[Int32s],
) -> None:
    """Append each of `baskets` to the lists of the pivots that it holds."""
    for basket in baskets:
        for position in range(offsets[basket], offsets[basket + 1]):
            item = codes[position]
            # Other items all write to the last cell, which is spare.
            out[len(out) - 1 + is_pivot[item] * (ends[item] - len(out) + 1)] = basket
            ends[item] += 1


@kernel
def skip_holders(
    holders: Int32s, key_of: Int32s, below: Int64s, lasts: Int64s, firsts: Out[Int64s]
) -> None:
    """Advance each of `firsts`, by bisection, past the baskets whose key is less than `below`."""
    for r in range(len(firsts)):
        low, high = firsts[r], lasts[r]
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if key_of[holders[middle]] < below[r] else (low, middle)
        firsts[r] = low


@step
def place_items(
    baskets: IndexedBaskets, offsets: Int64s, codes: Int32s, runs: PivotRuns, r: int, place_of: Any
) -> int:
    """Give each item of run `r` a bitset. Gives the number of bitsets."""
    place_of[runs.pivots[r]] = _EVERY_BASKET // TILE_WORDS
    n_places = FIXED_PLACES + baskets.weight_bits
    for position in range(offsets[runs.bounds[r]], offsets[runs.bounds[r + 1]]):
        if place_of[codes[position]] == 0:
            place_of[codes[position]] = n_places
            n_places += 1
    return n_places


@step
def unplace_items(offsets: Int64s, codes: Int32s, runs: PivotRuns, r: int, place_of: Any) -> None:
    for position in range(offsets[runs.bounds[r]], offsets[runs.bounds[r + 1]]):
        place_of[codes[position]] = 0


@step
def holding(items: Int32s, space: CountingSpace) -> Any:
    """The baskets of the tile that hold all the items, as a vector of bits."""
    held = load(space.bitsets, _EVERY_BASKET, TILE_WORDS)
    for item in items:
        held &= load(space.bitsets, space.place_of[item] * TILE_WORDS, TILE_WORDS)
    return held


@step
def fill_tile(
    baskets: IndexedBaskets, first: int, last: int, space: CountingSpace, n_places: int
) -> None:
    offsets, codes, weights, weight_bits, holders = baskets
    place_of, bitsets = space
    for word in range(n_places * TILE_WORDS):
        bitsets[word] = 0
    for i in range(last - first):
        basket, word, shift = holders[first + i], i >> 6, np.uint64(i & 63)
        bit = np.uint64(1) << shift
        bitsets[_EVERY_BASKET + word] |= bit
        for plane in range(weight_bits):
            digit = np.uint64((weights[basket] >> plane) & 1)
            bitsets[_WEIGHTS + plane * TILE_WORDS + word] |= digit << shift
        if n_places > FIXED_PLACES + weight_bits:
            prefetch(offsets, holders[min(first + i + 16, last - 1)])
            prefetch(codes, offsets[holders[min(first + i + 8, last - 1)]])
            for position in range(offsets[basket], offsets[basket + 1]):
                bitsets[place_of[codes[position]] * TILE_WORDS + word] |= bit


@step
def _append_members(bitsets: Words, holders: Int32s, end: int, members: Int32s) -> int:
    for word in range(TILE_WORDS):
        bits = bitsets[SCRATCH + word]
        while bits:
            members[end] = holders[64 * word + lowest_bit(bits)]
            bits &= bits - np.uint64(1)
            end += 1
    return end


@kernel
def count_runs(
    baskets: IndexedBaskets,
    offsets: Int64s,
    codes: Int32s,
    runs: PivotRuns,
    space: CountingSpace,
    counts: Out[Int64s],
    members: Out[Int32s],
) -> None:
    """Add to each itemset's count. Given `members`, list its baskets from `counts[row]` on."""
    place_of, bitsets = space
    for r in range(len(runs.pivots)):
        if runs.firsts[r] == runs.lasts[r]:
            continue
        n_places = place_items(baskets, offsets, codes, runs, r, place_of)
        for first in range(runs.firsts[r], runs.lasts[r], TILE):
            fill_tile(baskets, first, min(first + TILE, runs.lasts[r]), space, n_places)
            for row in range(runs.bounds[r], runs.bounds[r + 1]):
                held = holding(codes[offsets[row] : offsets[row + 1]], space)
                if len(members):
                    store(bitsets, SCRATCH, held)
                    counts[row] = _append_members(
                        bitsets, baskets.holders[first:], counts[row], members
                    )
                    continue
                total = (
                    splat(np.uint64(0), TILE_WORDS) if baskets.weight_bits else lane_popcount(held)
                )
                for plane in range(baskets.weight_bits):
                    digits = held & load(bitsets, _WEIGHTS + plane * TILE_WORDS, TILE_WORDS)
                    total += lane_popcount(digits) << splat(np.uint64(plane), TILE_WORDS)
                counts[row] += np.int64(lane_sum(total))
        unplace_items(offsets, codes, runs, r, place_of)
