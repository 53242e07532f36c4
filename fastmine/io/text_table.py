"""The rows of a text table, checked against its header."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmine.errors import InputError
from fastmine.ingest.cells import kind_of
from fastmine.io.account import Account
from fastmine.io.detect.outcome import Reading
from fastmine.io.sample import Row, Sample, extent, n_fixed_in_table, take_sample
from fastmine.io.text import Picks, Text, TextBlock

_TOTAL = re.compile(r"(?i)((grand )?totale?s?|sum|summe|gesamt|合计|总计):?")


class TextTable:
    """A text file whose rows all have the same columns."""

    def __init__(self, text: Text, reading: Reading, account: Account) -> None:
        self.name, self.body = text.name, reading.body
        self.names = self.body.names[: _width(self.body)]
        self._text, self._reading, self._account = text, reading, account

    def blocks(self, keeps_bare_rows: bool = False) -> Iterator[tuple[TextBlock, Picks]]:
        """Each block that has data, with the first cell of each of its data rows."""
        text, sep = self._text, self.body.sep
        start_at_data(text, self._reading, keeps_bare_rows)
        for block in text.blocks(sep, n_fixed_in_table(sep), keeps_bare_rows):
            unwanted = skipped_rows(text, block, self.body.header, self._account)
            if len(block) and self._is_total(block.row_at(block.rows[-1])):
                self._account.dropped("rows of totals skipped", 1)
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
        are_sums = all(kind_of(cell) == "number" for cell in row[column + 1 :] if cell)
        return stands_out and is_last and are_sums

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


def start_at_data(text: Text, reading: Reading, keeps_bare_rows: bool = False) -> None:
    if n_rows := reading.heading.n_rows:
        sample = reading.sample
        keeps_bare_rows &= not reading.heading.has_units  # Orange leaves one below its types.
        lines = take_sample(text, sample.sep, True).lines if keeps_bare_rows else sample.lines
        text.skip_to(next(line for line in lines if line > sample.lines[n_rows - 1]))


def skipped_rows(text: Text, block: TextBlock, header: Row, account: Account) -> Any:
    """The rows that repeat the header, as joined files do, or hold only a space outside ASCII."""
    copies = block.copies_of(header) if any(header) else np.empty(0, np.intp)
    blanks = [] if text.is_ascii else [block.copies_of([space]) for space in "\u00a0\u3000"]
    account.skipped("blank rows skipped", block.n_blank + sum(map(len, blanks)))
    account.dropped("repeated headers skipped", len(copies))
    if len(copies) and extent(header) == 1:
        account.warn(
            f"{text.name}: skipped {header[0]!r} as a header, more than once. Give header=False "
            "if it is data."
        )
    return np.concatenate([copies, *blanks])


def _width(body: Sample) -> int:
    """The number of columns, without those that a separator at the end of each line makes."""
    filled = max(map(extent, body.rows), default=0)
    if body.header:
        return max(extent(body.header), min(filled, len(body.header)))
    return min(filled, Counter(map(len, body.rows)).most_common(1)[0][0]) if body.rows else 0
