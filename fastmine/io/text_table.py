"""The rows of a text table, checked against its header."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastmine.data.names import find_column
from fastmine.errors import InputError
from fastmine.ingest.cells import is_number, kind_of
from fastmine.io.dialect import Row, TextSample, n_fixed_in_table
from fastmine.io.headers import Heading, extent
from fastmine.io.text import Picks, Text, TextBlock

_TOTAL = re.compile(r"(?i)((grand )?totale?s?|sum|summe|gesamt|合计|总计):?")


class TextTable:
    """A text file whose rows all have the same columns."""

    def __init__(
        self, text: Text, sample: TextSample, heading: Heading, counts: Counter[str]
    ) -> None:
        self.name = text.name
        self.body = sample.after(heading.n_rows)
        self.header = heading.header
        self._text, self._counts = text, counts
        self.names = column_names(heading.header, _width(heading.header, self.body.rows))
        start_at_data(text, sample, heading, counts)

    def blocks(self) -> Iterator[tuple[TextBlock, Picks]]:
        """Each block that has data, with the first cell of each of its data rows."""
        for block in self._text.blocks(self.body.sep, n_fixed_in_table(self.body.sep)):
            unwanted = skipped_rows(self._text, block, self.header, self._counts)
            if len(block) and self._is_total(block.row_at(block.rows[-1])):
                self._counts["rows of totals skipped"] += 1
                unwanted = np.append(unwanted, len(block) - 1)
            rows, widths = block.rows, block.widths
            if len(unwanted):
                rows, widths = np.delete(rows, unwanted), np.delete(widths, unwanted)
            if len(rows):
                self._check_widths(block, rows, widths)
                yield block, rows

    def _is_total(self, row: Row) -> bool:
        """Whether `row` ends the file, and adds up the others."""
        column = next((column for column, cell in enumerate(row) if cell), None)
        if column is None or not _TOTAL.fullmatch(row[column]):
            return False
        above = [other[column] for other in self.body.rows[:1] if column < len(other)]
        stands_out = "" in row[: len(self.names)] or any(kind_of(cell) != "word" for cell in above)
        is_last = not self._text.peek(1 << 12).strip(b" \t\r\n" + self.body.sep.encode())
        return stands_out and is_last and all(map(is_number, filter(None, row[column + 1 :])))

    def _check_widths(self, block: TextBlock, rows: Picks, widths: Picks) -> None:
        """Only empty cells may follow the last column."""
        width = len(self.names)
        if widths.min() == width == widths.max():
            return
        filled = np.append(0, np.cumsum(block.lengths > 0))
        wrong = (widths < width) | (filled[rows + widths] > filled[rows + widths.clip(max=width)])
        if not wrong.any():
            return
        first = rows[wrong.argmax()]
        row = block.row_at(first)
        cause = (
            "The file is cut short, or the line is not part of the table."
            if len(row) < width
            else "Put quotes around a cell that holds the separator, or give another with sep=."
        )
        raise InputError(
            f"{self.name}, line {block.lines_of(first)}: the row has {len(row)} cells where the "
            f"table has {width}, in {self.body.sep.join(row)!r:.80}. {cause}"
        )


def start_at_data(text: Text, sample: TextSample, heading: Heading, counts: Counter[str]) -> None:
    if heading.n_rows:
        counts["title rows skipped"] += heading.n_rows - (heading.header is not None)
        text.skip_to(sample.lines[heading.n_rows])


def skipped_rows(text: Text, block: TextBlock, header: Row | None, counts: Counter[str]) -> Any:
    """The rows that repeat the header, as joined files do, or hold only a space outside ASCII."""
    copies = block.copies_of(header) if header and any(header) else np.empty(0, np.intp)
    blanks = [] if text.is_ascii else [block.copies_of([space]) for space in "\u00a0\u3000"]
    counts["blank rows skipped"] += block.n_blank + sum(map(len, blanks))
    counts["repeated headers skipped"] += len(copies)
    return np.concatenate([copies, *blanks])


def column_names(header: Row | None, width: int) -> list[str]:
    names = [*(header or ()), *[""] * width][:width]
    return [name or f"column_{position}" for position, name in enumerate(names)]


def is_position(wanted: Any) -> bool:
    return type(wanted) is int or (isinstance(wanted, str) and wanted.isdecimal())


def position_of(wanted: Any, names: Sequence[str], place: str) -> int:
    """Where a column stands, given by its name or by its position from 0."""
    if is_position(wanted) and wanted not in names and 0 <= int(wanted) < len(names):
        return int(wanted)
    return find_column(wanted, names, place=place)


def _width(header: Row | None, body: list[Row]) -> int:
    """The number of columns, without those that a separator at the end of each line makes."""
    filled = max(map(extent, body), default=0)
    if header is not None:
        return max(extent(header), min(filled, len(header)))
    return min(filled, Counter(map(len, body)).most_common(1)[0][0]) if body else 0
