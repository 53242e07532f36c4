"""The tokenizer: a block of delimited text becomes rows of trimmed, unquoted cells."""

from typing import NamedTuple

import numpy as np

from fastmine._kernels.intrinsics import load_word, lowest_bit, popcount
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bytes, Int32s, Out
from fastmine._kernels.vectors import lanes_below, lanes_equal, load, splat, store

TAB, LF, CR, SPACE, QUOTE, BACKSLASH = b'\t\n\r "\\'
MAX_SEP_BYTES = 7
WINDOW = 64  # The widest load, and so the padding that a text buffer needs after its last byte.
SPARE_CELLS = 4  # So many more than there are may be written.

_LAST = np.uint64(WINDOW - 1)
_STRETCH = 1 << 13  # Bytes that are tried as regular rows at once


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
    may_be_regular = sep_bytes == 1 and sep != SPACE and n_fixed > size and not dialect.has_escapes
    next_try = 0 if may_be_regular else size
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
                if next_try < start:
                    stop = min(start + _STRETCH, size)
                    n_rows, n_lines, n_bytes = _split_regular(
                        cells, start, stop, sep, n_rows, n_lines
                    )
                    if n_bytes - start < _STRETCH // 2:  # Trying costs time too.
                        next_try = n_bytes + 2 * _STRETCH
                    start = following = n_bytes
                    row = n_cells = rows[n_rows]
                    break
    return n_rows, n_blank, n_lines, n_bytes, False


@step
def _split_regular(
    cells: Cells, start: int, stop: int, sep: int, n_rows: int, n_lines: int
) -> tuple[int, int, int]:
    """Go on from the start of a row, for as long as rows are as programs write them.

    Such a row has something in it and nothing to trim, and its only quotes enclose whole cells on
    one line. Each step has its own loop, so that a text pays only for what it has. Gives the rows,
    line breaks and bytes passed so far.
    """
    text, starts, ends, rows, lines = cells
    n_found, has_quotes, has_crs, has_gaps = _find_regular(cells, start, stop, sep, n_rows)
    if n_found == n_rows:
        return n_rows, n_lines, start
    firsts, lasts = starts[rows[n_rows] : rows[n_found]], ends[rows[n_rows] : rows[n_found]]
    firsts[0], following = start, lasts[len(lasts) - 1] + 1
    later, numbers = firsts[1:], lines[n_rows:n_found]
    for cell in range(len(later)):
        later[cell] = lasts[cell] + 1
    for row in range(len(numbers)):
        numbers[row] = n_lines + row
    for row in range(n_rows, n_found if has_crs else 0):
        last = np.int64(rows[row + 1]) - 1
        ends[last] -= text[ends[last] - 1] == CR
    for cell in range(len(firsts) if has_quotes else 0):
        is_quoted = text[firsts[cell]] == QUOTE
        firsts[cell], lasts[cell] = firsts[cell] + is_quoted, lasts[cell] - is_quoted
    for row in range(n_rows, n_found if has_quotes or has_gaps else 0):
        first = np.int64(rows[row])
        while starts[first] == ends[first]:
            first += 1
            if first == rows[row + 1]:  # A blank row is left to the caller.
                start = starts[rows[row]]
                return row, n_lines + row - n_rows, start - (text[start - 1] == QUOTE)
    return n_found, n_lines + n_found - n_rows, following


@step
def _find_regular(
    cells: Cells, start: int, stop: int, sep: int, n_rows: int
) -> tuple[int, bool, bool, bool]:
    """Fill `rows`, and `ends` with the mark after each cell, up to a window that is not regular.

    Masks have a bit for each byte of a window. Gives the rows so far, and whether it saw a quote,
    a CR and an empty cell.
    """
    text, ends, rows = cells.text, cells.ends, cells.rows
    n_cells, one = np.int64(rows[n_rows]), np.uint64(1)
    inside = opening = closing = blanks = any_quotes = any_crs = any_gaps = np.uint64(0)
    marks = one << _LAST
    for window in range(start, stop - WINDOW, WINDOW):
        quotes, lfs = _find(text, window, QUOTE), _find(text, window, LF)
        inside, crs = _odd_so_far(quotes ^ inside >> _LAST), _find(text, window, CR)
        marks, after_mark = _with_next((_find(text, window, sep) | lfs) & ~inside, marks)
        opening, after_opening = _with_next(quotes & inside, opening)
        closing, after_closing = _with_next(quotes & ~inside, closing)
        blanks, after_blank = _with_next(_up_to_space(text, window) & ~(marks | crs), blanks)
        odd_quotes = opening & ~after_mark | after_closing & ~(marks | crs)
        untrimmed = blanks & (after_mark | after_opening) | after_blank & (marks | crs | closing)
        if odd_quotes | untrimmed | _line_ends(text, window) & (inside | crs):
            break
        cell, left = n_cells, marks
        while left:
            for _ in range(SPARE_CELLS):  # With fewer turns, the loop's end is easier to foresee.
                ends[cell] = window + lowest_bit(left)
                cell, left = cell + 1, left & left - one
        while lfs:
            n_rows += 1
            rows[n_rows] = n_cells + popcount(marks & (lfs ^ lfs - one))
            lfs &= lfs - one
        n_cells, any_quotes = n_cells + popcount(marks), any_quotes | quotes
        any_crs, any_gaps = any_crs | crs, any_gaps | after_mark & (marks | crs)
    return n_rows, bool(any_quotes), bool(any_crs), bool(any_gaps)


@step
def _with_next(mask: np.uint64, previous: np.uint64) -> tuple[np.uint64, np.uint64]:
    """A mask, and the bytes that follow its own or those of the window before."""
    return mask, mask << np.uint64(1) | previous >> _LAST


@step
def _odd_so_far(mask: np.uint64) -> np.uint64:
    """Where the bits up to and including that place are odd in number."""
    for power in range(6):
        mask ^= mask << np.uint64(1 << power)
    return mask


@step
def _up_to_space(text: Bytes, window: int) -> np.uint64:
    flipped = load(text, window, WINDOW) ^ splat(np.uint8(128), WINDOW)  # Lanes compare as signed.
    return lanes_below(flipped, splat(np.uint8(128 + SPACE + 1), WINDOW))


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
