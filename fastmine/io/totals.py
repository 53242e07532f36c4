"""The rows of a table that add up others, wherever they stand."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastmine.data import arrow, compute as pc
from fastmine.data.matrix import offsets_of
from fastmine.ingest.cells import kind_of
from fastmine.io.account import Account
from fastmine.io.detect.outcome import Reading
from fastmine.io.sample import Row
from fastmine.io.text import Picks, TextBlock

_WORDS = ("total", "totals", "totale", "totales", "sum", "summe", "gesamt", "合计", "总计")
_LABELS = (*_WORDS, *(f"{word}:" for word in _WORDS))
_TOTAL = rf"(?i)^(grand |sub-?|\S*\d )?({'|'.join(_LABELS)})$"  # Excel writes `1001 Total`.


@dataclass(frozen=True)
class Totals:
    """Finds the rows that have such a label and then only numbers.

    Among ids, dates or numbers, the label is enough. Among words or items it could be data, so
    its row must also have a gap.
    """

    reading: Reading
    item: int | None = None  # The columns of order lines, where only a gap in these counts.
    basket: Collection[int] = ()

    def rows_in(self, block: TextBlock, account: Account) -> NDArray[np.intp]:
        rows, labels = block.first_cells_ending_like(_LABELS)
        if not len(rows):
            return rows
        starts, stops = block.cells.rows[rows], block.cells.rows[rows + 1]
        is_sure = np.isin(labels - starts, self._keys)
        is_total, lengths = is_sure.copy(), block.lengths
        for at in self._filled:
            is_total |= (starts + at >= stops) | (lengths.take(starts + at, mode="clip") == 0)
        is_total[is_total] = _match(block, labels[is_total], _TOTAL)
        is_total[is_total] = _are_sums(block, labels[is_total] + 1, stops[is_total])
        account.dropped("rows of totals skipped", is_total.sum())
        for label in labels[is_total & ~is_sure][:1]:
            place = f"{self.reading.sample.name}, line {block.lines_of(label)}"
            line = self.reading.sample.sep.join(block.row_at(label))
            account.warn(f"{place}: skipped {line[:60]!r} as a row of totals.", "totals")
        return rows[is_total]

    @cached_property
    def _first(self) -> Row:
        """The first row of data stands for all, so that appending others changes nothing."""
        data = (row for row in self.reading.body.rows if not any(map(_is_label, row)))
        return next(data, [])

    @cached_property
    def _keys(self) -> list[int]:
        others = (at for at, cell in enumerate(self._first) if kind_of(cell) != "word")
        return [at for at in (*range(self.reading.n_leading), *others) if at != self.item]

    @cached_property
    def _filled(self) -> list[int]:
        if self.item is not None:
            return [self.item, *self.basket]
        return [at for at, cell in enumerate(self._first) if cell]


def _is_label(cell: str) -> bool:
    return bool(re.match(_TOTAL, cell))


def _are_sums(block: TextBlock, starts: Picks, stops: Picks) -> NDArray[np.bool_]:
    """Whether each range of cells has no letter, other than that of an exponent."""
    offsets = offsets_of(stops - starts)
    picks = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts)
    n_words = np.append(0, _match(block, picks.astype(np.int32), r"[^\PLeE]").cumsum())
    return np.diff(n_words[offsets]) == 0


def _match(block: TextBlock, picks: Picks, pattern: str) -> NDArray[np.bool_]:
    return arrow.to_mask(pc.match_substring_regex(block.strings(picks), pattern))
