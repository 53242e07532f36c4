"""Reading any table as Arrow columns."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import inf
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa

from fastmine._memory import check_memory
from fastmine._threads import Pool, thread_count
from fastmine.data import arrow, compute as pc
from fastmine.data.labels import normalised
from fastmine.data.names import as_names, some_of
from fastmine.errors import InputError
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.numbers import NumberReader
from fastmine.io import typed
from fastmine.io.account import Account
from fastmine.io.detect import detect
from fastmine.io.detect.columns import is_index
from fastmine.io.detect.outcome import Given
from fastmine.io.detect.telling import tell
from fastmine.io.opening import open_text
from fastmine.io.read_options import TextOptions, position_of
from fastmine.io.sample import are_distinct
from fastmine.io.sources import File, open_files
from fastmine.io.text_table import TextTable

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

_SPLITTING_THREADS = 2  # More would hold more blocks, only to wait for the one that takes them.
_RUN_CELLS = 1 << 16

_Place = tuple[str, Any]  # A part's file, and the line of each of its rows.


def read_table(
    source: Any,
    *,
    columns: Sequence[str | int] | None = None,
    text: bool | Collection[str | int] = False,
    sep: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    skip_rows: int | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    escape: Literal['"', "\\"] | None = None,
    filesystem: "FileSystem | None" = None,
    n_threads: int | None = None,
) -> pa.Table:
    """The table in any source that `read_transactions` takes, with the options that it shares.

    In a text file, a column of numbers becomes int64 or float64. Any other stays text, even dates
    and amounts such as $5. An empty cell is null, and among numbers so are NA, NaN, ? and the like.
    Without a header, the columns are `column_0`, `column_1` and so on. The whole table is held in
    memory.

    Args:
        columns: The names or positions to read. By default all, less a nameless first column of row
            numbers.
        text: True, or some columns, to keep as text.

    Raises:
        InputError: A file cannot be read, or a column of numbers holds a stray text.

    Example:
        >>> import io
        >>> from fastmine.io.tables import read_table
        >>> read_table(io.StringIO("sku,price\\n007,2.5\\n"), text=["sku"]).to_pylist()
        [{'sku': '007', 'price': 2.5}]
    """
    options = TextOptions(sep, encoding, header, skip_rows, decimal, sheet, escape)
    reader = TableReader(options, Cleaning(n_threads=n_threads), as_names(columns), text)
    table = reader.read(open_files(source, filesystem))
    reader.account.close(len(table), "row", reader.account.counts)
    return table


def read_batches(
    source: Any,
    n_bytes: float,
    *,
    columns: Sequence[str] = (),
    text: Collection[str] = (),
    is_repeat: bool = False,
    n_threads: int | None = None,
    **options: Any,
) -> Iterator[pa.Table]:
    """`read_table` in batches of about `n_bytes`. A repeat does not tell again what it read."""
    reader = TableReader(TextOptions(**options), Cleaning(n_threads=n_threads), list(columns), text)
    n_rows = 0
    for batch in reader.batches(open_files(source), n_bytes):
        n_rows += len(batch)
        yield batch
    if not is_repeat:
        reader.account.close(n_rows, "row", reader.account.counts)


def column_names(source: Any, **options: Any) -> list[str]:
    """Those that `read_table` would give, from the first rows alone."""
    return TableReader(TextOptions(**options), Cleaning()).names_in(open_files(source))


def constant_column(value: str | None, n_rows: int) -> pa.Array:
    """The column that a `store=a/` folder stands for."""
    values = arrow.from_strings([value or ""])
    return arrow.take(values, np.full(n_rows, -1 if value is None else 0, np.int32))


@dataclass
class TableReader:
    """Joins files by their columns' names. Text is converted last, so each column has one type."""

    options: TextOptions
    cleaning: Cleaning
    wanted: list[Any] = field(default_factory=list)
    text: bool | Collection[str | int] = False
    keeps_zeros: bool = False  # A column with a cell such as 007 stays text.
    account: Account = field(default_factory=Account)

    def __post_init__(self) -> None:
        self._names: list[str] = []
        self._parts: list[list[pa.Array]] = []
        self._places: list[_Place] = []
        self._kinds: dict[int, pa.DataType] = {}  # By column, as earlier batches have shown.
        self._numbers: NumberReader | None = None

    def read(self, files: Iterable[File]) -> pa.Table:
        return next(self.batches(files, inf))

    def names_in(self, files: Iterable[File]) -> list[str]:
        name = ""
        for file in files:
            name = file.name
            next(self._read(file, Pool(1)), None)
            if self._names:
                return self._names
        raise InputError(f"{name} is empty.")

    def batches(self, files: Iterable[File], n_bytes: float) -> Iterator[pa.Table]:
        """The table in one batch or more, each made from about `n_bytes` of cells.

        The first batch with a value in a text file's column decides whether that holds numbers.
        """
        name, held, way_out = "", 0, "Take fewer rows or columns."
        with Pool(min(thread_count(self.cleaning.n_threads), _SPLITTING_THREADS)) as pool:
            for file in files:
                name = file.name
                for place, part in self._read(file, pool):
                    if held >= n_bytes:
                        yield self._converted(name)
                        held = 0
                    self._places.append(place)
                    self._parts.append(part)
                    held += sum(column.nbytes for column in part)
                    check_memory(held / 2, f"Holding {name}", way_out, held=held)
        if not self._names:
            raise InputError(f"{name} is empty.")
        yield self._converted(name)

    def _converted(self, name: str) -> pa.Table:
        """The parts that are held, as a table."""
        is_text = [self.text is True] * len(self._names)
        for wanted in () if isinstance(self.text, bool) else as_names(self.text):
            is_text[position_of(wanted, self._names, name)] = True
        with Pool(self.cleaning.n_threads) as pool:
            known = dict(chain.from_iterable(pool.map(self._as_before, self._runs())))
            others = [at for at in range(len(self._names)) if at not in known]
            known.update(pool.map(lambda at: (at, self._column(at, is_text[at])), others))
        columns = [known[at] for at in range(len(self._names))]
        self._parts, self._places = [], []
        self._numbers = self._numbers and self._numbers.settled()
        return pa.Table.from_arrays(columns, self._names)

    def _runs(self) -> Iterator[list[int]]:
        """Columns that have had one type of number. A wide table's are too short to take alone."""
        width = _RUN_CELLS // (sum(len(lines) for _, lines in self._places) + 1) + 1
        for kind in (pa.int64(), pa.float64()):
            alike = [at for at, known in self._kinds.items() if known == kind]
            yield from (alike[start : start + width] for start in range(0, len(alike), width))

    def _as_before(self, run: list[int]) -> list[tuple[int, pa.Array]]:
        """Each of these columns as numbers, or none of them unless all are plainly of that type."""
        assert self._numbers
        cells = pa.concat_arrays([_as_strings(part[at]) for at in run for part in self._parts])
        if (numbers := self._numbers.plain(cells, self._kinds[run[0]] == pa.int64())) is None:
            return []
        n_rows = len(numbers) // len(run)
        return [(at, numbers.slice(place * n_rows, n_rows)) for place, at in enumerate(run)]

    def _read(self, file: File, pool: Pool) -> Iterator[tuple[_Place, list[pa.Array]]]:
        if typed.is_typed(file, self.options):
            table = typed.open_typed(file, self.options.encoding)
            self.account.found(file.name, file.format)
            names = self._choose(file, table.names)
            inside = set(table.names)
            for batch in table.batches([name for name in dict.fromkeys(names) if name in inside]):
                columns = dict(zip(batch.schema.names, batch, strict=True))
                yield (file.name, np.zeros(len(batch), np.int32)), _completed(names, columns, file)
            return
        wanted = [name for name in self.wanted or self._names if name not in file.partitions]
        text, options = open_text(file, self.options, wanted, self.account)
        text.pool = pool
        reading = detect(text, file.suffix, Given(options, wanted))
        tell(reading, self.account)
        if not reading.sample.is_empty:
            yield from self._read_text(file, TextTable(text, reading, self.account))

    def _read_text(self, file: File, table: TextTable) -> Iterator[tuple[_Place, list[pa.Array]]]:
        self._numbers = self._numbers or NumberReader.for_file(
            self.options.decimal, table.body.cells, table.body.sep
        )
        is_indexed = not self.wanted and _has_row_numbers(table)
        names = self._choose(file, table.names[is_indexed:])
        position = {name: at for at, name in enumerate(table.names)}
        inside = [name for name in dict.fromkeys(names) if name in position]  # Each cell once
        positions = np.array([position[name] for name in inside], np.int32)
        for block, rows in table.blocks():
            cells, n = block.strings(np.add.outer(positions, rows).ravel()), len(rows)
            if 2 * len(inside) < len(table.names):  # Let go of the room made for a whole block.
                cells = pa.concat_arrays([cells])
            columns = {name: cells.slice(at * n, n) for at, name in enumerate(inside)}
            yield (file.name, block.lines_of(rows)), _completed(names, columns, file)

    def _choose(self, file: File, names: list[str]) -> list[str]:
        """This file's spelling of the table's columns."""
        names = [*names, *(name for name in file.partitions if name not in names)]
        if self._names == names or not names:
            return names
        wanted = self.wanted or self._names
        counts = Counter(names)
        chosen = [
            name if counts[name] == 1 else names[position_of(name, names, file.name)]
            for name in wanted
        ] or names
        if repeated := [name for name in chosen if counts[name] > 1]:
            raise InputError(f"{file.name} has several columns called {repeated[0]!r}.")
        if not self.wanted and (extra := sorted(counts.keys() - chosen, key=names.index)):
            raise InputError(f"{file.name} has columns that earlier files lack: {some_of(extra)}.")
        self._names = self._names or chosen
        return chosen

    def _column(self, at: int, is_text: bool) -> pa.Array | pa.ChunkedArray:
        chunks = [part[at] for part in self._parts] or [pa.nulls(0, pa.large_string())]
        for part in self._parts:
            part[at] = None  # Its text is freed once every column is done with it.
        if self._numbers is None:
            column = self._joined(at, chunks)
            return _as_strings(column) if is_text else column
        cells = pa.concat_arrays(list(map(_as_strings, chunks)))
        if arrow.to_bytes(cells)[1].max(initial=0) > 127:
            cells = normalised(cells)
        must = self._kinds[at] != cells.type if at in self._kinds else None
        if is_text or must is False or (self.keeps_zeros and _has_leading_zero(cells)):
            return cells
        numbers = self._numbers.read(cells, lambda row: self._place(row, at), must=bool(must))
        if numbers is None or numbers.null_count < len(numbers):
            self._kinds[at] = (cells if numbers is None else numbers).type
        return cells if numbers is None else numbers

    def _joined(self, at: int, chunks: list[pa.Array]) -> pa.ChunkedArray:
        tables = [pa.table([chunk], [self._names[at]]) for chunk in chunks]
        try:
            return pa.concat_tables(tables, promote_options="permissive").column(0)
        except pa.ArrowException as error:
            raise InputError(f"The files differ in the type of a column: {error}") from error

    def _place(self, row: int, at: int) -> str:
        for name, lines in self._places:
            if row < len(lines):
                return f"{name}, line {lines[row]}: column {self._names[at]!r}"
            row -= len(lines)
        raise IndexError(row)


def _as_strings(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    cells = arrow.plain(column)
    return cells if cells.type == pa.large_string() else pc.cast(cells, pa.large_string())


def _completed(names: list[str], columns: dict[str, pa.Array], file: File) -> list[pa.Array]:
    if not columns:
        raise InputError(f"Choose at least one column that is inside {file.name}.")
    n_rows = len(next(iter(columns.values())))
    return [
        columns[name] if name in columns else constant_column(file.partitions[name], n_rows)
        for name in names
    ]


def _has_row_numbers(table: TextTable) -> bool:
    """Whether the first column is the nameless index that pandas and R write."""
    cells = table.body.column(0)
    return is_index(table.body) and all(map(str.isdecimal, cells)) and are_distinct(cells)


def _has_leading_zero(cells: pa.Array) -> bool:
    return bool(arrow.to_mask(pc.match_substring_regex(cells.unique(), r"^0\d")).any())
