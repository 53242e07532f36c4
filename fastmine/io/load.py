"""What the files of one call to `read_transactions` share, and how they become baskets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, takewhile
from typing import Any
from unicodedata import normalize

import pyarrow as pa

from fastmine._memory import release_unused
from fastmine._threads import Pool, thread_count
from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.errors import InputError, warn
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.ingest.order_lines import BasketBuilder, Part
from fastmine.io.account import Account
from fastmine.io.detect.outcome import Given, Reading
from fastmine.io.detect.telling import review
from fastmine.io.item_cells import split_items
from fastmine.io.read_options import BasketOptions, TextOptions, position_of
from fastmine.io.sources import File
from fastmine.io.tables import constant_column

Columns = dict[str, pa.Array]

ITEMS = "(items)"  # The column that holds each row's items, where no column of the file does.

_MOST_THREADS = 12  # One thread takes the bytes in, so more would only wait.
_MANY_ENTRIES = 1 << 22


@dataclass(frozen=True)
class Piece:
    """Some rows of a file. Pieces are cut one at a time, and `columns` is used in parallel."""

    file: File
    columns: Callable[[], Columns] | Iterator[Columns]  # Of one batch, or of several
    item_sep: str | None = None  # What was found between the items in a cell.


@dataclass
class Load:
    text: TextOptions
    baskets: BasketOptions
    cleaning: Cleaning
    currencies: set[str] = field(default_factory=set)  # Of `value=`, in any of the files
    # What the readers have found. Only the thread that is cutting a piece touches these.
    account: Account = field(default_factory=Account)
    reading: Reading | None = None  # Of the last file that needed one, and had rows.
    ids: list[pa.Array] = field(default_factory=list)  # Of lines that `basket=` does not name.
    known_labels: list[pa.Array] = field(default_factory=list)  # Items even if no row has them.
    _columns: ColumnRoles | None = None
    _spelling: dict[Any, str] = field(default_factory=dict)  # Of each wanted column
    _first: tuple[Given, Reading] | None = None

    @cached_property
    def pool(self) -> Pool:
        """The threads, while `build` lasts."""
        return Pool(min(thread_count(self.cleaning.n_threads), _MOST_THREADS))

    @property
    def wanted(self) -> list[Any]:
        """The columns that the caller named."""
        return self.baskets.columns.names

    @property
    def columns(self) -> ColumnRoles:
        """The part that each column plays, by the names in the first file."""
        assert self._columns is not None
        return self._columns

    def note(self, given: Given, reading: Reading) -> None:
        self._first = self._first or (given, reading)
        if reading.body.rows or not self.reading:
            self.reading = reading

    def locate(self, file: File, names: Sequence[str]) -> dict[str, int]:
        """The position among `names` of each wanted column, other than those that folders give."""
        known = [*names, *(name for name in file.partitions if name not in names)]
        found = {wanted: position_of(wanted, known, file.name) for wanted in self.wanted}
        if self._columns is None:
            self._spelling = {wanted: known[at] for wanted, at in found.items()}
            self._columns = self._respelt(self.baskets.columns)
        return {self._spelling[wanted]: at for wanted, at in found.items() if at < len(names)}

    def _respelt(self, given: ColumnRoles) -> ColumnRoles:
        name = self._spelling.get
        basket, by = (tuple(map(name, key)) for key in (given.basket, given.by))
        columns = ColumnRoles(name(given.item, ITEMS), basket, by, *map(name, given.optional))
        return columns.among(columns.names)

    def build(self, pieces: Iterator[Piece]) -> Baskets | None:
        """The baskets of all pieces, or None if no file had so much as a header."""
        with self.pool:
            first = next(pieces, None)
            if self._columns is None:
                return None
            builder = BasketBuilder(self.columns, self.cleaning)
            pieces = chain([first] if first else [], pieces)
            del first
            for part in chain.from_iterable(self.pool.imap(partial(self._parts, builder), pieces)):
                builder.append(part)
        for phrase, n in self.account.counts.items():
            self.cleaning.note(phrase, n)
        baskets = builder.finish()
        if baskets.n_entries > _MANY_ENTRIES:  # Or mining would add its memory to that of reading.
            release_unused()
        baskets = self._completed(baskets)
        if self.cleaning.text and arrow.is_text(baskets.labels.type):
            _warn_of_lookalikes(baskets.labels)
        if self._first:
            review(*self._first, baskets, self.account)
        return baskets

    def _parts(self, builder: BasketBuilder, piece: Piece) -> list[Part]:
        parts, batches = [], [piece.columns()] if callable(piece.columns) else piece.columns
        for columns in takewhile(lambda _: not self.pool.cancelled, batches):
            batch = self._as_batch(piece, columns)
            try:
                parts.append(builder.encode(batch))
            except InputError as error:
                raise InputError(f"{piece.file.name}: {error}") from error
        return parts

    def _as_batch(self, piece: Piece, columns: Columns) -> pa.RecordBatch:
        file = piece.file
        n_rows = len(next(iter(columns.values())))
        for name in self.columns.names:
            if name not in columns:
                folders = list(file.partitions)
                value = file.partitions[folders[position_of(name, folders, file.name)]]
                columns[name] = constant_column(value, n_rows)
        if isinstance(item_sep := piece.item_sep or self.baskets.item_sep, str):
            self.cleaning.text = True
            columns[self.columns.item] = split_items(columns[self.columns.item], item_sep)
        return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))

    def _completed(self, baskets: Baskets) -> Baskets:
        """`baskets` with what the builder could not know."""
        if self.known_labels and not self.cleaning.merge_case:
            found = baskets.labels.cast(pa.large_string())  # Not every file need list its items.
            labels, _ = self.cleaning.order(pa.concat_arrays([*self.known_labels, found]))
            if len(labels) > baskets.n_items:
                baskets = replace(baskets, matrix=baskets.matrix.over(labels))
        if self.ids and sum(map(len, self.ids)) == len(baskets) and not self.wanted:
            return replace(baskets, ids=_joined_ids(self.ids))
        return baskets


def _joined_ids(parts: list[pa.Array]) -> pa.Array:
    if len({part.type for part in parts}) > 1:
        parts = [part.cast(pa.large_string()) for part in parts]
    return pa.concat_arrays(parts)


def _warn_of_lookalikes(labels: pa.Array) -> None:
    """Text that was pasted or typed elsewhere may have no-break spaces or full-width letters."""
    if arrow.to_bytes(labels)[1].max(initial=0) < 128:
        return
    known = set(labels.to_pylist())
    plain = ((label, normalize("NFKC", label)) for label in known)
    if twins := sorted(pair for pair in plain if pair[0] != pair[1] and pair[1] in known):
        warn(
            f"Some labels differ only in the form of a character ({len(twins):,} in all), such as "
            f"{twins[0][0]!r} and {twins[0][1]!r}. They stay apart."
        )
