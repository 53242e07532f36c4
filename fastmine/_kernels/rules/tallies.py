"""What itemsets are worth, and who buys them. The runs and tiles are those of `counting`."""

from typing import NamedTuple

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit, popcount
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.rules.counting import (
    SCRATCH,
    SECOND_SCRATCH,
    TILE,
    TILE_WORDS,
    CountingSpace,
    IndexedBaskets,
    PivotRuns,
    fill_tile,
    holding,
    place_items,
    unplace_items,
)
from fastmine._kernels.signatures import Float64s, Int32s, Int64s, Out, Words
from fastmine._kernels.vectors import kept_lanes, lane_sum, load, splat, store

_LANES = 32
_FEW_BITS = 3  # Of a word, which are quicker to visit than to mask


class Purchases(NamedTuple):
    """For each itemset, sums over customers, of whom each has x baskets with a given part of it
    and y with all of it. The last three fields are of the customer who is being counted.
    """

    xx: Out[Float64s]
    xy: Out[Float64s]
    yy: Out[Float64s]
    highest: Out[Float64s]  # Of y
    second_highest: Out[Float64s]
    customer: Out[Int32s]
    x: Out[Float64s]
    y: Out[Float64s]


@step
def _fill_values(
    baskets: IndexedBaskets, values: Float64s, holders: Int32s, place_of: Int32s, cells: Float64s
) -> None:
    for i in range(len(holders)):
        basket = holders[i]
        weight = baskets.weights[basket] if len(baskets.weights) else 1
        for position in range(baskets.offsets[basket], baskets.offsets[basket + 1]):
            cells[place_of[baskets.codes[position]] * TILE + i] = weight * values[position]


@step
def _sum_cells(held: Words, items: Int32s, place_of: Int32s, cells: Float64s) -> float:
    total, totals = 0.0, splat(0.0, _LANES)
    for word in range(len(held)):
        bits = held[word]
        if popcount(bits) > _FEW_BITS:
            for at in range(0, 64, _LANES):
                values = splat(0.0, _LANES)
                for item in items:
                    values += load(cells, place_of[item] * TILE + 64 * word + at, _LANES)
                totals += kept_lanes(values, bits >> np.uint64(at))
            continue
        while bits:
            for item in items:
                total += cells[place_of[item] * TILE + 64 * word + lowest_bit(bits)]
            bits &= bits - np.uint64(1)
    return total + lane_sum(totals)


@kernel
def sum_values(
    baskets: IndexedBaskets,
    offsets: Int64s,
    codes: Int32s,
    runs: PivotRuns,
    space: CountingSpace,
    values: Float64s,
    cells: Out[Float64s],
    sums: Out[Float64s],
) -> None:
    """Add up the values of each itemset's own items, in the baskets that hold all of them.

    `cells` has a value for each bit of the tile's bitsets.
    """
    place_of, bitsets = space
    for r in range(len(runs.pivots)):
        n_places = place_items(baskets, offsets, codes, runs, r, place_of)
        for first in range(runs.firsts[r], runs.lasts[r], TILE):
            last = min(first + TILE, runs.lasts[r])
            fill_tile(baskets, first, last, space, n_places)
            _fill_values(baskets, values, baskets.holders[first:last], place_of, cells)
            for row in range(runs.bounds[r], runs.bounds[r + 1]):
                items = codes[offsets[row] : offsets[row + 1]]
                store(bitsets, SCRATCH, holding(items, space))
                held = bitsets[SCRATCH : SCRATCH + ((last - first + 63) >> 6)]
                sums[row] += _sum_cells(held, items, place_of, cells)
        unplace_items(offsets, codes, runs, r, place_of)


@kernel
def count_buyers(
    baskets: IndexedBaskets,
    offsets: Int64s,
    codes: Int32s,
    runs: PivotRuns,
    space: CountingSpace,
    customer_of: Int32s,
    carries: Out[Words],
    buyers: Out[Int64s],
) -> None:
    """Count each itemset's customers. Holders are in order of customer.

    With ones under all but a customer's last basket, adding any of them carries into that last.
    """
    (place_of, bitsets), holders = space, baskets.holders
    for r in range(len(runs.pivots)):
        n_places = place_items(baskets, offsets, codes, runs, r, place_of)
        for first in range(runs.firsts[r], runs.lasts[r], TILE):
            last = min(first + TILE, runs.lasts[r])
            fill_tile(baskets, first, last, space, n_places)
            store(bitsets, SECOND_SCRATCH, splat(np.uint64(0), TILE_WORDS))
            for i in range(min(last, runs.lasts[r] - 1) - first):
                goes_on = customer_of[holders[first + i]] == customer_of[holders[first + i + 1]]
                bitsets[SECOND_SCRATCH + (i >> 6)] |= np.uint64(goes_on) << np.uint64(i & 63)
            for row in range(runs.bounds[r], runs.bounds[r + 1]):
                store(bitsets, SCRATCH, holding(codes[offsets[row] : offsets[row + 1]], space))
                carry, count = carries[row], 0
                for word in range((last - first + 63) >> 6):
                    held, ones = bitsets[SCRATCH + word], bitsets[SECOND_SCRATCH + word]
                    added = (held & ones) + ones + carry
                    count += popcount((added | held) & ~ones)
                    carry = ((held | ~added) & ones) >> np.uint64(63)
                carries[row] = carry
                buyers[row] += count
        unplace_items(offsets, codes, runs, r, place_of)


@step
def _close(tally: Purchases, row: int) -> None:
    """Add the customer who was being counted to the sums."""
    x, y = tally.x[row], tally.y[row]
    tally.xx[row] += x * x
    tally.xy[row] += x * y
    tally.yy[row] += y * y
    tally.second_highest[row] = max(tally.second_highest[row], min(y, tally.highest[row]))
    tally.highest[row] = max(tally.highest[row], y)
    tally.x[row] = tally.y[row] = 0


@kernel
def tally_customers(
    baskets: IndexedBaskets,
    offsets: Int64s,
    codes: Int32s,
    runs: PivotRuns,
    space: CountingSpace,
    n_given: Int64s,
    customer_of: Int32s,
    tally: Purchases,
) -> None:
    """A row's first `n_given` items are its given part. Holders are in order of customer."""
    place_of, bitsets = space
    for r in range(len(runs.pivots)):
        n_places = place_items(baskets, offsets, codes, runs, r, place_of)
        for first in range(runs.firsts[r], runs.lasts[r], TILE):
            last = min(first + TILE, runs.lasts[r])
            fill_tile(baskets, first, last, space, n_places)
            for row in range(runs.bounds[r], runs.bounds[r + 1]):
                items = codes[offsets[row] : offsets[row + 1]]
                store(bitsets, SECOND_SCRATCH, holding(items[n_given[row] :], space))
                store(bitsets, SCRATCH, holding(items[: n_given[row]], space))
                for word in range((last - first + 63) >> 6):
                    bits = bitsets[SCRATCH + word]
                    with_the_rest = np.int64(bitsets[SECOND_SCRATCH + word])
                    while bits:
                        bit = lowest_bit(bits)
                        basket = baskets.holders[first + 64 * word + bit]
                        if customer_of[basket] != tally.customer[row]:
                            _close(tally, row)
                            tally.customer[row] = customer_of[basket]
                        weight = baskets.weights[basket] if len(baskets.weights) else 1
                        tally.x[row] += weight
                        tally.y[row] += weight * (with_the_rest >> bit & 1)
                        bits &= bits - np.uint64(1)
        for row in range(runs.bounds[r], runs.bounds[r + 1]):
            _close(tally, row)
        unplace_items(offsets, codes, runs, r, place_of)
