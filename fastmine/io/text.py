"""A text file as blocks of rows, through the tokenizer."""

import codecs
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.text.convert import (
    copy_cells,
    parse_integers,
    pick_equal,
    pick_first_ending_in,
)
from fastmine._kernels.text.split import (
    CR,
    SPARE_CELLS,
    WINDOW,
    Cells,
    Dialect,
    count_marks,
    split_cells,
)
from fastmine._memory import Growth
from fastmine._threads import Pool
from fastmine.data.arrow import allocate, from_bytes, from_numpy, to_bytes
from fastmine.errors import InputError
from fastmine.io.decoding import Decoder, Examined
from fastmine.io.quoting import Quoting
from fastmine.io.sources import Stream

BLOCK_BYTES = 1 << 20
_N_SHORT_CHUNKS = 4
MAX_LINE_BYTES = 1 << 24
EVERY_CELL = MAX_LINE_BYTES * 4  # As `n_fixed`: keep empty cells wherever they stand.

Picks = NDArray[np.int32]

_LINE = re.compile(rb"[^\r\n]*(\r\n?|\n)")


@dataclass(frozen=True, eq=False)
class TextBlock:
    """Whole rows of a file. Methods work on the cells numbered `picks + column`."""

    cells: Cells
    first_line: int
    n_blank: int
    n_lines: int
    n_bytes: int
    has_stray_quote: bool  # In the row after these.
    is_plain: bool = False  # As the caller of `Text.blocks` has defined it

    @classmethod
    def split(
        cls,
        parts: Sequence[bytes],
        sep: str,
        n_fixed: int,
        first_line: int,
        keeps_bare_rows: bool = False,
        has_escapes: bool = False,
    ) -> "TextBlock":
        """The whole rows at the start of the joined `parts`. The options are those of `Dialect`."""
        mark = sep.encode()
        packed = int.from_bytes(mark, "little")
        dialect = Dialect(packed, len(mark), n_fixed, keeps_bare_rows, has_escapes)
        size, has_quotes = sum(map(len, parts)), any(b'"' in part for part in parts)
        padded = allocate((1 + has_quotes) * (size + 2 * WINDOW), np.uint8)
        np.concatenate([np.frombuffer(part, np.uint8) for part in parts], out=padded[:size])
        padded[size : size + WINDOW] = 0
        size -= int(padded[max(size - 1, 0)] == CR)  # Its LF may be yet to come.
        n_marks, n_breaks = count_marks(padded, size, dialect)
        starts, ends = allocate(2 * (n_marks + SPARE_CELLS), np.int32).reshape(2, -1)
        rows, lines = allocate(2 * (n_breaks + 1), np.int32).reshape(2, -1)
        cells = Cells(padded, starts, ends, rows, lines)
        n_rows, *counts = split_cells(cells, size, dialect)
        return cls(cells._replace(rows=rows[: n_rows + 1]), first_line, *counts)

    def __len__(self) -> int:
        return len(self.cells.rows) - 1

    @property
    def rows(self) -> Picks:
        """The first cell of each row."""
        return self.cells.rows[:-1]

    @cached_property
    def widths(self) -> NDArray[np.int32]:
        return np.diff(self.cells.rows)

    @property
    def lengths(self) -> NDArray[np.int32]:
        """The bytes in each cell."""
        n_cells = self.cells.rows[-1]
        return self.cells.ends[:n_cells] - self.cells.starts[:n_cells]

    def lines_of(self, cells: Any) -> Any:
        """The line on which the row of a cell starts, for one cell or an array of them."""
        return np.int64(self.first_line) + self.cells.lines[self._rows_of(cells)]

    def row_at(self, cell: int) -> list[str]:
        row = int(self._rows_of(cell))
        return self.to_lists(row, row + 1)[0]

    def to_lists(self, start: int, stop: int) -> list[list[str]]:
        bounds = self.cells.rows[start : stop + 1]
        strings = self.strings(np.arange(bounds[0], bounds[-1], dtype=np.int32))
        cells = from_bytes(*to_bytes(strings), strings.type).to_pylist()  # With "" for null.
        cells = cells if "".join(cells).isascii() else list(map(cleaned, cells))
        return [cells[first:last] for first, last in pairwise((bounds - bounds[0]).tolist())]

    def strings(self, picks: Picks, column: int = 0) -> pa.Array:
        """The cells as they stand, with null for an empty one. None may be picked twice."""
        offsets, data = allocate(len(picks) + 1, np.int64), allocate(self.n_bytes + 16, np.uint8)
        any_empty = copy_cells(self.cells, picks, column, offsets, data)
        valid = offsets[1:] > offsets[:-1] if any_empty else None
        return from_bytes(offsets, data[: offsets[-1]], pa.large_string(), valid)

    def integers(self, picks: Picks, column: int) -> pa.Array | None:
        """The cells as int64, if they are plain digits that printing would give back."""
        values = allocate(len(picks), np.int64)
        if not parse_integers(self.cells, picks, column, values):
            return None
        return from_numpy(values, values >= 0 if values.min(initial=0) < 0 else None)

    def copies_of(self, unwanted: list[str]) -> NDArray[np.intp]:
        """The numbers of the rows that equal `unwanted`."""
        filled = [(column, cell) for column, cell in enumerate(unwanted) if cell]
        is_long_enough = self.widths > filled[-1][0]
        rows = self.rows if is_long_enough.all() else self.rows[is_long_enough]
        for column, cell in filled[1:] or filled:  # The first may carry a byte-order mark.
            wanted, kept = np.frombuffer(cell.encode(), np.uint8), allocate(len(rows), np.int32)
            rows = kept[: pick_equal(self.cells, rows, column, wanted, kept)]
            if not len(rows):
                break
        cells = [*filter(None, map(cleaned, unwanted))]
        return self._rows_of([row for row in rows if [*filter(None, self.row_at(row))] == cells])

    def comments(self) -> NDArray[np.intp]:
        """The numbers of the rows that start with `# `, and then no digit."""
        data, starts = self.cells.text, self.cells.starts[self.rows]
        rows = np.flatnonzero(data[starts] == ord("#"))
        second, third = data[starts[rows] + 1], data[starts[rows] + 2]
        return rows[(second == ord(" ")) & ((third < ord("0")) | (third > ord("9")))]

    def first_cells_ending_like(self, words: Sequence[str]) -> tuple[NDArray[np.intp], Picks]:
        """A quick sieve: the rows whose first filled cell may end in one of `words`, and it."""
        endings = {int.from_bytes(word.encode()[-3:], "little") | 0x202020 for word in words}
        kept = allocate(len(self), np.int32)
        kept = kept[: pick_first_ending_in(self.cells, np.array([*endings], np.int32), kept)]
        return self._rows_of(kept), kept

    def _rows_of(self, cells: Any) -> Any:
        return self.cells.rows.searchsorted(np.asarray(cells, np.int32), "right") - 1


class Text:
    """A stream's text in UTF-8, ending in a line break. It can be looked at before it is read."""

    def __init__(self, stream: Stream, encoding: str, escape: str | None = None) -> None:
        self.name = stream.name
        self.quoting = Quoting(escape)
        self.line = 1  # The number of the first unread line.
        self.is_ascii = True  # So far.
        self.pool = Pool(1)  # For `blocks`. A caller with more threads puts them here.
        self._unread: deque[bytes] = deque()
        self._ahead: deque[bytes] = deque()  # An unfinished row, then the chunks being split
        self._chunks = self._decoded(stream, encoding)

    def peek(self, size: int) -> bytes:
        """The next `size` bytes, or as many as are left."""
        held = sum(map(len, self._unread))
        while held < size and (chunk := next(self._chunks, None)) is not None:
            self._unread.append(chunk)
            held += len(chunk)
        starts = accumulate(map(len, self._unread), initial=0)
        return b"".join(
            one[: max(size - at, 0)] for one, at in zip(self._unread, starts, strict=False)
        )

    def read(self, copies: int = 2) -> bytes:
        """All that is left, if there is room for the caller to hold so many `copies`."""
        growth, held = Growth(f"Reading {self.name}", "Split it into several files."), 0
        for chunk in self._chunks:
            self._unread.append(chunk)
            held += len(chunk)
            growth.check(held, (copies - 1) * held)
        return b"".join(self._unread.popleft() for _ in range(len(self._unread)))

    def skip(self, size: int) -> None:
        """Pass over bytes that `peek` has given."""
        while size:
            chunk = self._unread.popleft()
            if len(chunk) > size:
                self.unread(chunk[size:])
            passed = np.frombuffer(chunk, np.uint8)[:size]
            self.line += int(np.count_nonzero(passed == ord("\n")))
            size -= len(passed)

    def whole_lines(self) -> Iterator[tuple[int, bytes]]:
        """The rest in blocks of lines that end in LF, each with the number of its first line."""
        rest = b""
        while (chunk := self._next_chunk()) is not None:
            text = rest + chunk
            end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1  # An LF may be yet to come.
            lines = text[:end].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield self.line, lines
            self.line += lines.count(b"\n")
            rest = self._within_limit(text[end:])

    def unread(self, text: bytes) -> None:
        self._unread.appendleft(text)

    def skip_to(self, line: int) -> None:
        rest = b""
        while self.line < line and (chunk := self._next_chunk()) is not None:
            rest, at = rest + chunk, 0
            size = len(rest) - rest.endswith(b"\r")
            while self.line < line and (match := _LINE.match(rest, at)) and match.end() <= size:
                self.line, at = self.line + 1, match.end()
            rest = self._within_limit(rest[at:]) if self.line < line else rest[at:]
        self.unread(rest)

    def blocks(
        self,
        sep: str,
        n_fixed: int = EVERY_CELL,
        keeps_bare_rows: bool = False,
        is_plain: Callable[[TextBlock], bool] = lambda _: False,
    ) -> Iterator[TextBlock]:
        """Threads split ahead, guessing that no quote spans a chunk's last line break.

        They also ask `is_plain` of a block, which does not yet know its line.
        """

        def split(parts: tuple[bytes, bytes]) -> tuple[bytes, bool, bool, TextBlock]:
            has_escapes = self.quoting.escape == "\\"
            block = TextBlock.split(parts, sep, n_fixed, 0, keeps_bare_rows, has_escapes)
            block = replace(block, is_plain=is_plain(block))
            return parts[0], has_escapes, any(b"\\" in part for part in parts), block

        self._ahead = deque([rest := b""])
        guesses = self.pool.imap(split, self._after_their_starts())
        for guess, has_escapes, has_backslash, block in guesses:
            rest, chunk = self._ahead.popleft(), self._ahead.popleft()
            if has_backslash or guess != rest:
                self.quoting.settle(rest + chunk, sep, self.name, self.line)
            if guess != rest or has_escapes != (self.quoting.escape == "\\"):
                *_, block = split((rest, chunk))
            block = replace(block, first_line=self.line)
            self.line += block.n_lines
            if block.has_stray_quote:
                raise self._unclosed_quote()
            rest = block.cells.text[block.n_bytes : len(rest) + len(chunk)].tobytes()
            self._ahead.appendleft(self._within_limit(rest))
            yield block
        if rest:
            raise self._unclosed_quote()

    def _after_their_starts(self) -> Iterator[tuple[bytes, bytes]]:
        """Each chunk, after the part of its first line that the one before it has."""
        start = b""
        for chunk in filter(None, iter(self._next_chunk, None)):
            self._ahead.append(chunk)
            yield start, chunk
            start = chunk[chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1 :]

    def _next_chunk(self) -> bytes | None:
        return self._unread.popleft() if self._unread else next(self._chunks, None)

    def _within_limit(self, row: bytes) -> bytes:
        if len(row) > MAX_LINE_BYTES:
            raise InputError(
                f"{self.name}, line {self.line}: the row is longer than the limit of "
                f"{MAX_LINE_BYTES >> 20} MiB. Look for missing line breaks or an unclosed quote."
            )
        return row

    def _unclosed_quote(self) -> InputError:
        return InputError(
            f"{self.name}, line {self.line}: a cell opens a quote that it does not close. The "
            'file is cut short, or a quote that belongs to the text is not doubled ("").'
        )

    def _decoded(self, stream: Stream, encoding: str) -> Iterator[bytes]:
        decoder, last = Decoder(encoding), b""
        try:
            for examined in self._examined(stream, decoder):
                chunk = decoder.decode(examined)
                self.is_ascii = decoder.is_ascii
                chunk = chunk if last else chunk.removeprefix(codecs.BOM_UTF8)
                last = chunk[-1:] or last
                yield chunk
            ending = decoder.finish()
        except UnicodeError as error:
            raise self._misfit(error, encoding) from error
        yield ending + b"\n" * ((ending[-1:] or last) not in b"\n")

    def _examined(self, stream: Stream, decoder: Decoder) -> Iterator[Examined]:
        """Threads take turns at the GIL for each chunk, so a long text has longer ones."""
        for _ in range(_N_SHORT_CHUNKS):
            yield decoder.examine(chunk := stream.read(BLOCK_BYTES))
            if len(chunk) < BLOCK_BYTES:
                return
        readers = stream.readers(2 * BLOCK_BYTES)
        yield from self.pool.imap(lambda read: decoder.examine(read()), readers)

    def _misfit(self, error: UnicodeError, encoding: str) -> InputError:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = self.line + sum(text.count(b"\n") for text in (*self._ahead, *self._unread, before))
        return InputError(
            f"{self.name}, line {line}: the text is not {encoding}. Name the file's encoding with "
            "encoding=, such as cp1252, gbk or utf-16."
        )


def cleaned(cell: str) -> str:
    """The form in which texts are compared: trimmed, and in Unicode's NFC."""
    return cell if cell.isascii() else normalize("NFC", cell.strip().strip("\ufeff"))
