"""A stable sort of rows by their keys, and the order of texts."""

from typing import NamedTuple

import numpy as np

from fastmine._kernels.data.encoding import Texts
from fastmine._kernels.intrinsics import bit_length
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bools, Int32s, Int64s, Out

_DIGIT_BITS = 10
DIGITS = 1 << _DIGIT_BITS
_FEW_ROWS = 24  # These are inserted sooner than their digits are tallied.
_KEY_BYTES = 7  # Of a text in one key. Its last four bits say how much of the text is left.
_SETTLED = -1


class Keyed(NamedTuple):
    """Rows with keys, which count as unsigned, and as much room again."""

    keys: Int64s
    rows: Int64s
    spare_keys: Int64s
    spare_rows: Int64s
    starts: Int64s  # One for each of the DIGITS


@step
def keyed_in(space: Int64s, n_rows: int) -> Keyed:
    """Takes `4 * n_rows + DIGITS` of the space."""
    n = n_rows
    return Keyed(space, space[n:], space[2 * n :], space[3 * n :], space[4 * n :])


@step
def sort_by_key(keyed: Keyed, start: int, stop: int) -> None:
    """A radix sort from the highest digit. A range that waits has its end in `spare_rows`."""
    end = stop
    while start < stop:
        if end - start <= _FEW_ROWS:
            _insert(keyed, start, end)
        elif not _distribute(keyed, start, end):
            end = keyed.spare_rows[start]
            continue
        start, end = end, keyed.spare_rows[min(end, stop - 1)]


@step
def _insert(keyed: Keyed, start: int, stop: int) -> None:
    keys, rows = keyed.keys, keyed.rows
    for at in range(start + 1, stop):
        key, row, place = keys[at], rows[at], at
        while place > start and np.uint64(keys[place - 1]) > np.uint64(key):
            keys[place], rows[place] = keys[place - 1], rows[place - 1]
            place -= 1
        keys[place], rows[place] = key, row


@step
def _distribute(keyed: Keyed, start: int, stop: int) -> bool:
    """Sort by the highest digit of each key's distance from the least. True if that is all."""
    keys, rows, spare_keys, spare_rows, starts = keyed
    least = greatest = np.uint64(keys[start])
    for at in range(start, stop):
        least, greatest = min(least, np.uint64(keys[at])), max(greatest, np.uint64(keys[at]))
    if least == greatest:
        return True
    width = min(bit_length(np.uint64(stop - start)), _DIGIT_BITS)
    shift = np.uint64(max(bit_length(greatest - least) - width, 0))
    n_digits = np.int64((greatest - least) >> shift) + 1
    for digit in range(n_digits):
        starts[digit] = 0
    for at in range(start, stop):
        spare_keys[at], spare_rows[at] = keys[at], rows[at]
        starts[np.int64((np.uint64(keys[at]) - least) >> shift)] += 1
    place = start
    for digit in range(n_digits):
        starts[digit], place = place, place + starts[digit]
    for at in range(start, stop):
        bucket = np.int64((np.uint64(spare_keys[at]) - least) >> shift)
        keys[starts[bucket]], rows[starts[bucket]] = spare_keys[at], spare_rows[at]
        starts[bucket] += 1
    for digit in range(n_digits):  # The last is never empty, and the next overwrites any that is.
        spare_rows[start] = start = starts[digit]
    return not shift


@step
def _text_key(texts: Texts, row: int, depth: int) -> int:
    start = texts.offsets[row] + depth
    n_left, key = texts.offsets[row + 1] - start, 0
    for at in range(min(n_left, _KEY_BYTES)):
        key |= (texts.data[start + at] + 0) << (8 * (_KEY_BYTES - 1 - at) + 4)
    return key | min(n_left, _KEY_BYTES + 1)


@kernel
def rank_texts(
    texts: Texts, wanted: Bools, space: Out[Int64s], codes: Out[Int32s]
) -> tuple[int, int]:
    """Number the distinct texts among the `wanted` in the order of their bytes. Others get -1.

    `space` has six places for each wanted text, and DIGITS more. A row of each code is left at its
    start. Gives the number of codes, and the size of their texts.
    """
    n_rows = (len(space) - DIGITS) // 6
    # Rows that agree so far are a run, whose first place has its end and the bytes compared.
    stops, depths, keyed = space, space[n_rows:], keyed_in(space[2 * n_rows :], n_rows)
    keys, rows, start = keyed.keys, keyed.rows, 0
    for row in range(len(codes)):
        codes[row], rows[start] = -1, row
        start += wanted[row]
    stops[0], depths[0] = n_rows, 0
    start = n_codes = n_bytes = 0
    while start < n_rows:
        stop, depth = stops[start], depths[start]
        if depth == _SETTLED or stop - start == 1:
            for at in range(start, stop):
                codes[rows[at]] = n_codes
            space[n_codes] = row = rows[start]
            n_bytes += texts.offsets[row + 1] - texts.offsets[row]
            start, n_codes = stop, n_codes + 1
            continue
        for at in range(start, stop):
            keys[at] = _text_key(texts, rows[at], depth)
        sort_by_key(keyed, start, stop)
        for at in range(stop - 1, start - 1, -1):
            if at == start or keys[at] != keys[at - 1]:
                goes_on = keys[at] & 15 > _KEY_BYTES
                stops[at], depths[at] = stop, depth + _KEY_BYTES if goes_on else _SETTLED
                stop = at
    return n_codes, n_bytes
