"""Collecting order lines into baskets, by a counting sort.

Lines come in runs that share a basket. Empty `lengths` mean that every run is one line. Arrays
by basket are indexed by its code plus one, because lines with no basket have the code -1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.intrinsics import fetch_add, prefetch
from fastmine._kernels.jit import kernel
from fastmine._kernels.signatures import Float64s, Int32s, Int64s, Out

_AHEAD = 24  # Runs between asking for a cache line and needing it.


class Runs(NamedTuple):
    baskets: Int32s
    lengths: Int32s
    items: Int32s | NDArray[np.uint16]


@kernel
def measure_baskets(
    baskets: Int32s, lengths: Int32s, sizes: Out[Int64s], order: Out[Int32s], n_seen: int
) -> int:
    """Add up the lines of each basket, and append new baskets to the `n_seen` in `order`.

    A size is -1 until its basket is seen. Gives the number of baskets seen.
    """
    for r in range(len(baskets)):
        if r + _AHEAD < len(baskets):
            prefetch(sizes, baskets[r + _AHEAD] + 1)
        basket = baskets[r] + 1
        if sizes[basket] < 0:
            sizes[basket], order[n_seen] = 0, baskets[r]
            n_seen += 1
        sizes[basket] += lengths[r] if len(lengths) else 1
    return n_seen


@kernel
def place_lines(runs: Runs, cursors: Out[Int64s], codes: Out[Int32s]) -> None:
    """Append each run's items to its basket, at that basket's cursor in `codes`.

    Threads may share both, which leaves the order within a basket to chance.
    """
    baskets, lengths, line = runs.baskets, runs.lengths, 0
    for r in range(len(baskets)):
        if r + 2 * _AHEAD < len(baskets):
            prefetch(cursors, baskets[r + 2 * _AHEAD] + 1)
            prefetch(codes, cursors[baskets[r + _AHEAD] + 1])
        if len(lengths):
            cursor = fetch_add(cursors, baskets[r] + 1, lengths[r])
            for i in range(lengths[r]):
                codes[cursor + i] = runs.items[line + i]
            line += lengths[r]
        else:
            codes[fetch_add(cursors, baskets[r] + 1, 1)] = runs.items[r]


@kernel
def add_values(
    line_offsets: Int64s,
    line_codes: Int32s,
    line_values: Float64s,
    offsets: Int64s,
    codes: Int32s,
    values: Out[Float64s],
) -> None:
    """Add each line's value to its item's entry in the tidy basket. The code -1 has none."""
    for basket in range(len(offsets) - 1):
        for line in range(line_offsets[basket], line_offsets[basket + 1]):
            if line_codes[line] < 0:
                continue
            low, size = offsets[basket], offsets[basket + 1] - offsets[basket]
            while size > 1:
                low += (size >> 1) * (codes[low + (size >> 1)] <= line_codes[line])
                size -= size >> 1
            values[low] += line_values[line]
