"""Collecting order lines into baskets, by a counting sort.

Lines come in runs that share a basket. Empty `lengths` mean that every run is one line. Arrays
by basket are indexed by its code plus one, because lines with no basket have the code -1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.intrinsics import fetch_add, prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Float64s, Int32s, Int64s, Out

_AHEAD = 24  # Runs between asking for a cache line and needing it.
_WIDE = 0xFFFF  # Stands for a code that does not fit.

Shorts = NDArray[np.uint16]


class Runs(NamedTuple):
    baskets: Int32s
    lengths: Int32s
    items: Int32s


@kernel
def narrow_codes(codes: Int32s, narrow: Out[Shorts], wide: Out[Int32s]) -> int:
    """Put the codes in 16 bits. Those that do not fit go in `wide`, and it gives their number."""
    highest = np.uint32(0)
    for i in range(len(codes)):
        narrow[i] = min(np.uint32(codes[i]), np.uint32(_WIDE))
        highest = max(highest, np.uint32(codes[i]))
    n_wide = 0
    for i in range(len(codes) if highest >= _WIDE else 0):
        if narrow[i] == _WIDE:
            wide[n_wide] = codes[i]
            n_wide += 1
    return n_wide


@kernel
def widen_codes(narrow: Shorts, wide: Int32s, codes: Out[Int32s]) -> None:
    for i in range(len(codes)):
        codes[i] = narrow[i]
    i = 0
    for at in range(len(wide)):
        while narrow[i] != _WIDE:
            i += 1
        codes[i] = wide[at]
        i += 1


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
def line_up_baskets(order: Int32s, sizes: Out[Int64s], offsets: Out[Int64s]) -> None:
    """Fill the offsets of the baskets in `order`, and turn `sizes` into where each one starts."""
    offsets[0] = end = 0
    for i in range(len(order)):
        sizes[order[i] + 1], end = end, end + sizes[order[i] + 1]
        offsets[i + 1] = end
    sizes[0] = end


@kernel
def place_lines(runs: Runs, cursors: Out[Int64s], codes: Out[Int32s]) -> None:
    """Append each run's items to its basket, at that basket's cursor in `codes`.

    Threads may share both, which leaves the order within a basket to chance.
    """
    baskets, lengths, items = runs
    first = line = shift = 0  # The lines from `first` on go this much further on in `codes`.
    for r in range(len(baskets)):
        if r + 2 * _AHEAD < len(baskets):
            prefetch(cursors, baskets[r + 2 * _AHEAD] + 1)
            prefetch(codes, cursors[baskets[r + _AHEAD] + 1])
        if not len(lengths):
            codes[fetch_add(cursors, baskets[r] + 1, 1)] = items[r]
            continue
        cursor = fetch_add(cursors, baskets[r] + 1, lengths[r])
        if cursor != line + shift:
            _copy(items[first:line], codes[first + shift :])
            first, shift = line, cursor - line
        line += lengths[r]
    _copy(items[first:line], codes[first + shift :])


@step
def _copy(source: Int32s, target: Int32s) -> None:
    for i in range(len(source)):
        target[i] = source[i]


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
