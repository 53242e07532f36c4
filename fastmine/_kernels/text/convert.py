"""Cells as integers or as Arrow strings. A kernel works on the cells `picks[i] + column`."""

import numpy as np

from fastmine._kernels.intrinsics import load_word, store_word
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bytes, Int32s, Int64s, Out
from fastmine._kernels.text.split import Cells

_ZERO, _NINE = ord("0"), ord("9")
_EACH_BYTE = 0x0101010101010101
_ZEROS = _ZERO * _EACH_BYTE
_MOST_DIGITS = 18


@kernel
def parse_integers(cells: Cells, picks: Int32s, column: int, values: Out[Int64s]) -> bool:
    """Read plain digits with no leading zero; an empty cell is -1. False if any cell is neither."""
    text, starts, ends = cells.text, cells.starts[column:], cells.ends[column:]
    for i in range(len(picks)):
        at = np.int64(starts[picks[i]])
        length = ends[picks[i]] - at
        if not length:
            values[i] = -1
            continue
        n_odd = ((length - 1) & 7) + 1  # These digits come first, then groups of eight.
        value, flaws = _eight_digits((load_word(text, at) ^ _ZEROS) << 8 * (8 - n_odd))
        if length > 8:
            middle, more_flaws = _eight_digits(load_word(text, at + n_odd) ^ _ZEROS)
            value, flaws = value * 10**8 + middle, flaws | more_flaws
            if length > 16:
                last, more_flaws = _eight_digits(load_word(text, at + n_odd + 8) ^ _ZEROS)
                value, flaws = value * 10**8 + last, flaws | more_flaws | (length > _MOST_DIGITS)
        if flaws or (text[at] == _ZERO and length > 1):
            return False
        values[i] = value
    return True


@step
def _eight_digits(digits: int) -> tuple[int, int]:
    """The number with a digit in each byte, its first in the lowest, and 0 if all are digits."""
    pairs = (digits * (1 + (10 << 8)) >> 8) & 0x00FF00FF00FF00FF
    fours = (pairs * (1 + (100 << 16)) >> 16) & 0x0000FFFF0000FFFF
    flaws = (digits | digits + 6 * _EACH_BYTE) & ~(15 * _EACH_BYTE)
    return fours * (1 + (10_000 << 32)) >> 32, flaws


@kernel
def copy_cells(
    cells: Cells, picks: Int32s, column: int, offsets: Out[Int64s], target: Out[Bytes]
) -> bool:
    """Lay the cells end to end in `target`, which needs 16 spare bytes. True if any is empty."""
    text, any_empty = cells.text, False
    offsets[0] = to = 0
    for i in range(len(picks)):
        start = np.int64(cells.starts[picks[i] + column])
        length = cells.ends[picks[i] + column] - start
        # Most cells fit in two words, and copying both costs less than asking.
        store_word(target, to, load_word(text, start))
        store_word(target, to + 8, load_word(text, start + 8))
        at = 16
        while at < length:
            store_word(target, to + at, load_word(text, start + at))
            at += 8
        offsets[i + 1] = to = to + length
        any_empty |= length == 0
    return any_empty


@kernel
def pick_equal(cells: Cells, picks: Int32s, column: int, wanted: Bytes, kept: Out[Int32s]) -> int:
    """List in `kept` the picks whose cell holds exactly `wanted`. Gives their number."""
    n_kept = 0
    for i in range(len(picks)):
        start = cells.starts[picks[i] + column]
        at = 0
        while at < len(wanted) and cells.text[start + at] == wanted[at]:
            at += 1
        if at == len(wanted) and cells.ends[picks[i] + column] - start == at:
            kept[n_kept] = picks[i]
            n_kept += 1
    return n_kept


@kernel
def pick_first_ending_in(cells: Cells, endings: Int32s, kept: Out[Int32s]) -> int:
    """List in `kept` each row's first filled cell if it has one of `endings`. Gives their number.

    An ending is three bytes, each with the bit of lower case set. The last is above the digits.
    """
    n_kept = 0
    for row in range(len(cells.rows) - 1):
        cell = np.int64(cells.rows[row])
        while cells.starts[cell] == cells.ends[cell] and cell + 1 < cells.rows[row + 1]:
            cell += 1
        end = np.int64(cells.ends[cell])
        if end - cells.starts[cell] >= 3 and cells.text[end - 1] > _NINE:
            ending = load_word(cells.text, end - 3) & 0xFFFFFF | 0x202020
            is_found = False
            for at in range(len(endings)):
                is_found |= endings[at] == ending
            kept[n_kept] = cell
            n_kept += is_found
    return n_kept
