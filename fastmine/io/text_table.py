"""The rows of a text table, checked against its header."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from fastmine.errors import InputError
from fastmine.io.account import Account
from fastmine.io.detect.outcome import Reading
from fastmine.io.hints import doubt
from fastmine.io.sample import Row, Sample, extent, n_fixed_in_table, take_sample
from fastmine.io.text import Picks, Text, TextBlock
from fastmine.io.totals import Totals

_Blocks = Iterator[tuple[TextBlock, Picks]]


class TextTable:
    """A text file whose rows all have the same columns."""

    def __init__(self, text: Text, reading: Reading, account: Account) -> None:
        self.name, self.body = text.name, reading.body
        self.names = self.body.names[: _width(self.body)]
        self._text, self._reading, self._account = text, reading, account

    def blocks(self, totals: Totals | None = None, keeps_bare_rows: bool = False) -> _Blocks:
        """Each block that has data, with the first cell of each of its data rows."""
        text, sep, totals = self._text, self.body.sep, totals or Totals(self._reading)
        start_at_data(text, self._reading, keeps_bare_rows)
        is_plain = partial(self._is_plain, totals)
        for block in text.blocks(sep, n_fixed_in_table(sep), keeps_bare_rows, is_plain):
            self._account.skipped("blank rows skipped", block.n_blank * block.is_plain)
            rows = block.rows if block.is_plain else self._data_rows(totals, block, self._account)
            if len(rows):
                self._check_widths(block, rows)
                yield block, rows

    def blocks_with_bare_rows(self, has_blank_cells: bool) -> _Blocks:
        """They are in doubt if no other row shows that a blank cell says no, and at the end, where
        spreadsheets write them for cells once in use."""
        seen = ""
        for block, rows in self.blocks(keeps_bare_rows=True):
            if has_blank_cells:
                seen = "" if any(block.row_at(rows[-1])) else "ends in"
            elif not np.add.reduceat(block.lengths, block.rows).all():
                seen = "has rows of"
            yield block, rows
        if seen:
            raise doubt(
                f"{self.name} {seen} bare separators. Delete them if a spreadsheet left them.",
                ({"bare_rows": "keep"}, "every such row is an empty basket"),
                ({"bare_rows": "skip"}, "none is, not even between other rows"),
            )

    def _data_rows(self, totals: Totals, block: TextBlock, account: Account) -> Picks:
        skipped = skipped_rows(self._text, block, self.body.header, account)
        unwanted = np.append(skipped, totals.rows_in(block, account))
        return np.delete(block.rows, unwanted) if len(unwanted) else block.rows

    def _is_plain(self, totals: Totals, block: TextBlock) -> bool:
        """Whether all its rows are data of the right width, as any thread can find."""
        is_even = bool((block.widths == len(self.names)).all())
        return is_even and len(self._data_rows(totals, block, Account())) == len(block)

    def _check_widths(self, block: TextBlock, rows: Picks) -> None:
        """Only empty cells may follow the last column."""
        if block.is_plain:
            return
        width, widths = len(self.names), block.widths[block.rows.searchsorted(rows)]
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
    if n_rows := reading.n_above:
        sample = reading.sample
        keeps_bare_rows &= not reading.has_units  # Orange leaves one below its types.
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
