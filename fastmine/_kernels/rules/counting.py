"""Counting given itemsets in baskets.

An itemset can only be in the baskets that hold its rarest item, its pivot. Itemsets with one
pivot form a run, and share bitsets over just those baskets, built a tile at a time.
"""

from typing import NamedTuple

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit, prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bools, Int32s, Int64s, Out, Words
from fastmine._kernels.vectors import lane_popcount, lane_sum, load, splat, store

TILE_WORDS = 16
TILE = 64 * TILE_WORDS

# The bitsets of a tile: a scratch one, its baskets, a bit of their weights each, then the items.
_SCRATCH, _EVERY_BASKET, _WEIGHTS = 0, TILE_WORDS, 2 * TILE_WORDS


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
    offsets: Int64s, codes: Int32s, first: int, is_pivot: Bools, ends: Out[Int64s], out: Out[Int32s]
) -> None:
    """Append each basket, numbered from `first`, to the lists of the pivots that it holds."""
    for basket in range(len(offsets) - 1):
        for position in range(offsets[basket], offsets[basket + 1]):
            item = codes[position]
            out[ends[item]] = first + basket  # Other items all write to one spare cell.
            ends[item] += is_pivot[item]


@kernel
def skip_holders(holders: Int32s, below: Int64s, lasts: Int64s, firsts: Out[Int64s]) -> None:
    """Advance each of `firsts`, by bisection, past the baskets numbered less than `below`."""
    for r in range(len(firsts)):
        low, high = firsts[r], lasts[r]
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if holders[middle] < below[r] else (low, middle)
        firsts[r] = low


@step
def _fill_tile(
    baskets: IndexedBaskets, first: int, last: int, space: CountingSpace, has_items: bool
) -> None:
    offsets, codes, weights, weight_bits, holders = baskets
    place_of, bitsets = space
    for i in range(last - first):
        basket, word, shift = holders[first + i], i >> 6, np.uint64(i & 63)
        bit = np.uint64(1) << shift
        bitsets[_EVERY_BASKET + word] |= bit
        for plane in range(weight_bits):
            digit = np.uint64((weights[basket] >> plane) & 1)
            bitsets[_WEIGHTS + plane * TILE_WORDS + word] |= digit << shift
        if has_items:
            prefetch(offsets, holders[min(first + i + 16, last - 1)])
            prefetch(codes, offsets[holders[min(first + i + 8, last - 1)]])
            for position in range(offsets[basket], offsets[basket + 1]):
                bitsets[place_of[codes[position]] * TILE_WORDS + word] |= bit


@step
def _append_members(bitsets: Words, holders: Int32s, end: int, members: Int32s) -> int:
    for word in range(TILE_WORDS):
        bits = bitsets[_SCRATCH + word]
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
    first_place = 2 + baskets.weight_bits
    for r in range(len(runs.pivots)):
        entries = range(offsets[runs.bounds[r]], offsets[runs.bounds[r + 1]])
        place_of[runs.pivots[r]], n_places = 1, first_place
        for position in entries:
            if place_of[codes[position]] == 0:
                place_of[codes[position]] = n_places
                n_places += 1
        for first in range(runs.firsts[r], runs.lasts[r], TILE):
            for word in range(n_places * TILE_WORDS):
                bitsets[word] = 0
            _fill_tile(
                baskets, first, min(first + TILE, runs.lasts[r]), space, n_places > first_place
            )
            for row in range(runs.bounds[r], runs.bounds[r + 1]):
                held = load(bitsets, _EVERY_BASKET, TILE_WORDS)
                for position in range(offsets[row], offsets[row + 1]):
                    held &= load(bitsets, place_of[codes[position]] * TILE_WORDS, TILE_WORDS)
                if len(members):
                    store(bitsets, _SCRATCH, held)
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
        for position in entries:
            place_of[codes[position]] = 0
