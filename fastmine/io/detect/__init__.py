"""Deciding how a file is read, from its first rows. Four rules hold throughout.

1. An option that was given is obeyed, and nothing is guessed on top of it.
2. A file's signature and extension outrank statistics about its words.
3. Where two readings are plausible, the file is refused with the options for each.
4. Whatever a reading leaves out is told. That is the job of `telling`.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from fastmine.data.names import some_of
from fastmine.errors import InputError
from fastmine.ingest.cells import flags_in, kind_of
from fastmine.io.detect import columns, headings
from fastmine.io.detect.outcome import Reading
from fastmine.io.detect.separators import SEPARATORS, find_item_sep, find_sep
from fastmine.io.detect.table_hints import item_column_doubt, table_doubt
from fastmine.io.hints import doubt
from fastmine.io.item_cells import are_lists
from fastmine.io.read_options import (
    MATRICES,
    BasketOptions,
    TextOptions,
    names_among,
    position_of,
)
from fastmine.io.sample import SAMPLE_BYTES, Sample, extent, row_naming, take_sample
from fastmine.io.text import MAX_LINE_BYTES, Text

_IMPLIED_BY = {".csv": ",", ".xls": ",", ".tsv": "\t"}
_CONCLUSIVE_ROWS = 8


@dataclass(frozen=True)
class Detector:
    """What is given for one file. Without `baskets`, the file is a table."""

    options: TextOptions
    wanted: Sequence[Any]  # The columns that were named, or given by position.
    baskets: BasketOptions | None = None
    previous: Reading | None = None  # Of the file before.

    @property
    def known_items(self) -> frozenset[str]:
        return self.baskets.known_items if self.baskets else frozenset()

    def read(self, text: Text, suffix: str) -> Reading:
        if reading := self._as_before(text):
            return reading
        split, implied = cache(partial(take_sample, text)), _IMPLIED_BY.get(suffix)
        splits = {sep: split(sep) for sep in self._possible_seps(text, split, implied)}
        reading = self._read(splits, implied)
        if self.baskets and reading.sample.is_whole and len(reading.sample.rows) > 1:
            # Refusing what hangs on the last row means that appending one changes no other.
            shorter = {sep: replace(one, rows=one.rows[:-1]) for sep, one in splits.items()}
            other = reading
            with suppress(InputError):
                other = self._read(shorter, implied)
            if other.baskets != reading.baskets[: len(other.baskets)]:
                raise doubt(
                    f"{text.name} has too few rows to show how it is to be read.",
                    (reading.options_unlike(other), f"it is {reading}"),
                    (other.options_unlike(reading), f"it is {other}"),
                )
        return reading

    def read_columns(self, sample: Sample) -> Reading:
        """The reading of a format with columns of its own, whose names are the first row."""
        assert self.baskets
        reading = Reading(sample, header=sample.rows[0])
        if self.baskets.columns.item is None:
            return self._as_lines(reading, self.baskets)
        return self._as_table(reading)

    def _as_before(self, text: Text) -> Reading | None:
        """Order lines that start with the header of the file before need no other evidence."""
        before = self.previous
        if before and before.layout == "table" and self.baskets and self.baskets.columns.basket:
            sample = take_sample(text, before.sample.sep, most_rows=_CONCLUSIVE_ROWS)
            if sample.rows[:1] == [before.header]:
                return self._as_table(self._table(sample))
        return None

    def _possible_seps(
        self, text: Text, split: Callable[[str], Sample], implied: str | None
    ) -> list[str]:
        if self.options.sep:
            return [self.options.sep]
        head = text.peek(SAMPLE_BYTES)
        head = head if b"\n" in head.strip() else text.peek(MAX_LINE_BYTES)
        before = [self.previous.sample.sep] if self.previous else []
        seps = [*before, *(sep for sep in SEPARATORS if sep.encode() in head), implied or ","]
        if names := names_among(self.wanted):
            for sep in [*seps, " "] if names[1:] else seps:
                rows = split(sep).rows
                if (at := row_naming(names, rows)) is not None and len(rows[at]) > 1:
                    return [sep]
        if self.baskets and "\t" not in seps and any(mark in head for mark in b"[{("):
            lines = split("\t").column(0)
            if are_lists(lines[1:] or lines):
                return ["\t"]  # The text has none, so each line is one cell.
        if before and not any(split(sep).share_split for sep in seps if sep != " "):
            return before
        return seps if implied and split(implied).share_split else [*seps, " "]

    def _read(self, splits: dict[str, Sample], implied: str | None) -> Reading:
        names, baskets, known = names_among(self.wanted), self.baskets, self.known_items
        sample = splits[find_sep(splits, implied, known) if len(splits) > 1 else min(splits)]
        if not sample.rows:
            return Reading(sample)
        if baskets is None or baskets.columns.item is not None:
            return self._as_table(self._table(sample))
        if matrix := self._as_matrix(sample, baskets):
            return matrix
        lines = headings.basket_heading(sample, self.options, names, known)
        is_open = self.options.header is None and not lines.n_above
        if is_open and headings.has_lone_first_row(sample, known):
            self._as_lines(Reading(sample, header=sample.rows[0]), baskets)  # Is it a table?
            raise headings.header_doubt(sample.name, sample.rows[0])
        return self._as_lines(lines, baskets)

    def _table(self, sample: Sample) -> Reading:
        if not sample.sep:  # It is not text.
            return Reading(sample, header=sample.rows[0])
        return headings.table_heading(sample, self.options, names_among(self.wanted))

    def positions(self, body: Sample) -> list[int]:
        return [position_of(wanted, body.names, body.name) for wanted in self.wanted]

    def _as_table(self, reading: Reading) -> Reading:
        body, baskets = reading.body, self.baskets
        is_doubtful = reading.is_guess and not names_among(self.wanted)
        if is_doubtful and (self.wanted or "number" in map(kind_of, body.header)):
            raise headings.header_doubt(body.name, body.header)
        if baskets is None or not body.rows:
            return reading
        if baskets.item_sep is not None or baskets.columns.basket:
            return replace(reading, item_sep=baskets.item_sep or None)
        at = position_of(baskets.columns.item, body.names, body.name)
        item_sep = find_item_sep([*filter(None, body.column(at))], body.names[at], is_given=True)
        item_sep = item_sep or (self.previous.item_sep if self.previous else None)
        if not item_sep:
            raise item_column_doubt(body, at)
        return replace(reading, item_sep=item_sep)

    def _as_matrix(self, sample: Sample, baskets: BasketOptions) -> Reading | None:
        layout, given = baskets.layout, baskets.skip_columns
        may_be_flags = self.wanted or flags_in([sample.rows[-1][-2:]]) is not None
        if layout not in MATRICES and not (layout == "auto" and given != 0 and may_be_flags):
            return None
        table = self._table(sample)
        body = table.body
        named = self.positions(body) if body.header else []
        may_have_ids = bool(body.rows) and 0 not in named
        n_leading = int(may_have_ids and columns.has_row_names(body) if given is None else given)
        if layout == "auto":
            others = {*range(n_leading), *named}
            rows = [[c for at, c in enumerate(row) if at not in others] for row in body.rows]
            is_as_wide = bool(rows) and len(body.rows[0]) >= extent(body.header)
            if not (is_as_wide and columns.are_flags(body.header, rows)):
                return None
        return replace(table, layout="onehot" if layout == "auto" else layout, n_leading=n_leading)

    def _as_lines(self, reading: Reading, baskets: BasketOptions) -> Reading:
        body, given, known = reading.body, baskets.skip_columns, baskets.known_items
        if not body.rows:
            return replace(reading, layout="baskets")
        if given is None and len(body.rows) < _CONCLUSIVE_ROWS and not body.header:
            is_known = known.issuperset(body.column(0))
            given = self.previous.n_leading if self.previous else 0 if is_known else None
        least = max(self.positions(body), default=-1) + 1
        n_leading = columns.count_leading(body, least) if given is None else max(int(given), least)
        item_sep, rows = baskets.item_sep, body.items(n_leading)
        is_one_cell = max(map(len, rows)) == 1 and extent(body.header) <= n_leading + 1
        if item_sep is None and is_one_cell and (body.header or n_leading or not self.options.sep):
            cells = [cell for row in rows for cell in row if cell not in known]
            item_sep = find_item_sep(cells, body.names[n_leading])
        reading = replace(reading, layout="baskets", n_leading=n_leading, item_sep=item_sep or None)
        if given is None and not (item_sep and is_one_cell):
            self._check_are_items(reading, insists=baskets.layout == "baskets")
        return reading

    def _check_are_items(self, reading: Reading, insists: bool) -> None:
        body, n_leading = reading.body, reading.n_leading
        if not (n_leading or self.options.sep) and (mark := columns.mark_after_ids(body)):
            apart = {"sep": mark, "skip_columns": 1, "item_sep": body.sep}
            raise doubt(
                f"{body.name} has rows that start with {some_of(body.column(0)[:3])}.",
                (apart, f"each is an id and an item, and no label has {mark!r}"),
                ({"skip_columns": 0}, "each is one item"),
            )
        if columns.is_table(body, n_leading, insists):
            raise table_doubt(self._table(reading.sample), reading)
        if columns.may_be_id(body, n_leading):
            raise doubt(
                f"{body.name} has a column with {some_of(body.column(n_leading)[:3])}, which does "
                "not look like the items after it.",
                ({"skip_columns": n_leading + 1}, "it holds ids"),
                ({"skip_columns": n_leading}, "it holds items"),
            )
