"""The tokenizer: a block of delimited text becomes rows of trimmed, unquoted cells."""

from typing import NamedTuple

import numpy as np

from fastmine._kernels.intrinsics import load_word, lowest_bit, popcount
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bytes, Int32s, Out
from fastmine._kernels.vectors import lanes_equal, load, splat, store

TAB, LF, CR, SPACE, QUOTE, BACKSLASH = b'\t\n\r "\\'
MAX_SEP_BYTES = 7
WINDOW = 64  # The widest load, and so the padding that a text buffer needs after its last byte.


class Cells(NamedTuple):
    """Cell `c` is `text[starts[c]:ends[c]]`. Row `r` has cells `rows[r]` up to `rows[r + 1]`."""

    text: Out[Bytes]
    starts: Out[Int32s]
    ends: Out[Int32s]
    rows: Out[Int32s]
    lines: Out[Int32s]  # How many line breaks come before each row.


class Dialect(NamedTuple):
    sep: int  # Its bytes, with the first in the lowest place. A lone space stands for tabs too.
    sep_bytes: int
    n_fixed: int  # An empty cell is kept only among the first so many of its row.
    keeps_bare_rows: bool  # Those that hold nothing but separators.
    has_escapes: bool  # Inside quotes, a backslash may stand before a quote or a backslash.


@kernel
def split_cells(cells: Cells, size: int, dialect: Dialect) -> tuple[int, int, int, int, bool]:
    """Split the whole rows in `text[:size]`, leaving out those with nothing in them.

    Quoted cells are copied to the space from `size + WINDOW` on, so the input is intact.
    Gives the rows, blank rows, line breaks and bytes passed, and whether a stray quote ended it.
    """
    text, starts, ends, rows, lines = cells
    sep, sep_bytes, n_fixed = dialect.sep & 255, dialect.sep_bytes, dialect.n_fixed
    other_sep = TAB if dialect.sep == SPACE else sep
    n_rows = n_blank = n_lines = n_bytes = n_cells = row = quoted_lines = filled = start = 0
    spare = size + WINDOW
    rows[0] = following = 0
    while following < size:
        window = following
        following += WINDOW
        marks = _marks(text, window, sep, other_sep)
        while marks:
            at = window + lowest_bit(marks)
            marks &= marks - np.uint64(1)
            if at >= size:
                break
            if sep_bytes > 1 and text[at] == sep and (at < start or not _is_sep(text, at, dialect)):
                continue
            first, last = _trimmed(text, start, at)
            if text[at] == QUOTE:
                if first < last:  # Inside a cell, a quote is an ordinary character.
                    start = first
                    continue
                at, closed, breaks = _copy_quoted(text, at + 1, size, spare, dialect.has_escapes)
                at, last = _copy_rest(text, at, size, dialect, closed)
                first, last = _trimmed(text, spare, last)
                stray = breaks > 0 and last > max(first, closed)
                if at >= size or stray:
                    return n_rows, n_blank, n_lines, n_bytes, at < size
                quoted_lines += breaks
                spare, following, marks = last, at + 1, np.uint64(0)
            starts[n_cells], ends[n_cells] = first, last
            filled |= last - first
            n_cells += (first < last) | (n_cells - row < n_fixed)
            start = at + sep_bytes
            if (text[at] == LF) | (text[at] == CR):
                start = at + 1
                if filled or (dialect.keeps_bare_rows and n_cells - row > 1):
                    lines[n_rows] = n_lines
                    n_rows += 1
                    rows[n_rows] = row = n_cells
                else:
                    n_blank += 1
                n_lines += 1 + quoted_lines
                n_bytes, n_cells, quoted_lines, filled = start, row, 0, 0
    return n_rows, n_blank, n_lines, n_bytes, False


@kernel
def count_marks(text: Bytes, size: int, dialect: Dialect) -> tuple[int, int]:
    """No fewer than there are cells in `text[:size]`, and than there are rows."""
    n_marks, n_breaks, sep = 0, 0, dialect.sep & 255
    for window in range(0, size, WINDOW):
        n_marks += popcount(_marks(text, window, sep, TAB if dialect.sep == SPACE else sep))
        n_breaks += popcount(_line_ends(text, window))
    return n_marks, n_breaks


@step
def _find(text: Bytes, window: int, byte: int) -> np.uint64:
    return lanes_equal(load(text, window, WINDOW), splat(np.uint8(byte), WINDOW))


@step
def _line_ends(text: Bytes, window: int) -> np.uint64:
    """CR before LF is left to be trimmed."""
    return _find(text, window, LF) | _find(text, window, CR) & ~_find(text, window + 1, LF)


@step
def _marks(text: Bytes, window: int, sep: int, other_sep: int) -> np.uint64:
    """A bit for each quote, separator and line end."""
    seps = _find(text, window, sep) | _find(text, window, other_sep)
    return seps | _line_ends(text, window) | _find(text, window, QUOTE)


@step
def _is_sep(text: Bytes, at: int, dialect: Dialect) -> bool:
    if dialect.sep_bytes == 1:
        return (text[at] == dialect.sep) | ((text[at] == TAB) & (dialect.sep == SPACE))
    return load_word(text, at) & ((1 << 8 * dialect.sep_bytes) - 1) == dialect.sep


@step
def _is_space(byte: int) -> bool:
    """Other control characters are part of a label. Ctrl-Z is not: it ends a file from DOS."""
    return byte <= SPACE and (byte == SPACE or 9 <= byte <= CR or byte == 26)


@step
def _trimmed(text: Bytes, first: int, last: int) -> tuple[int, int]:
    while first < last and _is_space(text[first]):
        first += 1
    while first < last and _is_space(text[last - 1]):
        last -= 1
    return first, last


@step
def _ends_line(text: Bytes, at: int) -> bool:
    return (text[at] == LF) | ((text[at] == CR) & (text[at + 1] != LF))


@step
def _copy_quoted(
    text: Bytes, at: int, size: int, to: int, has_escapes: bool
) -> tuple[int, int, int]:
    """Copy up to the closing quote. Gives both new positions, and the line breaks passed."""
    breaks = 0
    while at < size:
        stops = _find(text, at, QUOTE) | _find(text, at, BACKSLASH)
        n_plain = min(lowest_bit(stops | _find(text, at, LF) | _find(text, at, CR)), size - at)
        store(text, to, load(text, at, WINDOW))
        at, to = at + n_plain, to + n_plain
        if at == size:
            break
        byte = text[at]
        if byte == QUOTE:
            at += 1
            if text[at] != QUOTE:
                break
        elif byte <= CR:
            breaks += _ends_line(text, at)
        elif has_escapes and byte == BACKSLASH:
            at += (text[at + 1] == QUOTE) | (text[at + 1] == BACKSLASH)
            byte = text[at]
        text[to] = byte
        at += 1
        to += 1
    return at, to, breaks


@step
def _copy_rest(text: Bytes, at: int, size: int, dialect: Dialect, to: int) -> tuple[int, int]:
    """Copy what stands between a closing quote and the end of its cell."""
    while at < size and not (_is_sep(text, at, dialect) | _ends_line(text, at)):
        text[to] = text[at]
        at += 1
        to += 1
    return at, to
