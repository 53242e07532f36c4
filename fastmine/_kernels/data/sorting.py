"""A stable sort of rows by their keys, and the order of texts."""

from typing import NamedTuple

from fastmine._kernels.data.encoding import Texts
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bools, Int32s, Int64s, Out

DIGITS = 256
_FEW_ROWS = 40  # These are inserted sooner than their digits are tallied.
_KEY_BYTES = 7  # Of a text in one key. Its last four bits say how much of the text is left.
_SETTLED = -1


class Keyed(NamedTuple):
    """Rows with non-negative keys, and as much room again."""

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
    """A radix sort, which skips the bytes in which all the keys agree."""
    keys, rows, spare_keys, spare_rows, starts = keyed
    if stop - start <= _FEW_ROWS:
        for at in range(start + 1, stop):
            key, row, place = keys[at], rows[at], at
            while place > start and keys[place - 1] > key:
                keys[place], rows[place] = keys[place - 1], rows[place - 1]
                place -= 1
            keys[place], rows[place] = key, row
        return
    differing = 0
    for at in range(start, stop):
        differing |= keys[at] ^ keys[start]
    for shift in range(0, 64, 8):
        if not (differing >> shift) & (DIGITS - 1):
            continue
        for digit in range(DIGITS):
            starts[digit] = 0
        for at in range(start, stop):
            spare_keys[at], spare_rows[at] = keys[at], rows[at]
            starts[(keys[at] >> shift) & (DIGITS - 1)] += 1
        place = start
        for digit in range(DIGITS):
            starts[digit], place = place, place + starts[digit]
        for at in range(start, stop):
            digit = (spare_keys[at] >> shift) & (DIGITS - 1)
            keys[starts[digit]], rows[starts[digit]] = spare_keys[at], spare_rows[at]
            starts[digit] += 1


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
