"""The pieces of a text file: order lines, basket lines, or a column for each item."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow, compute as pc
from fastmine.data.matrix import offsets_of
from fastmine.data.names import some_of
from fastmine.errors import InputError
from fastmine.ingest.assemble import as_numbers
from fastmine.ingest.cells import FALSE_WORDS, TRUE_WORDS, as_flag, flags_in
from fastmine.ingest.numbers import NumberReader
from fastmine.io import spmf
from fastmine.io.detect import detect
from fastmine.io.detect.columns import Column
from fastmine.io.detect.outcome import Given, Reading
from fastmine.io.detect.telling import tell, tell_difference
from fastmine.io.load import ITEMS, Load, Piece
from fastmine.io.opening import open_text
from fastmine.io.sample import SAMPLE_BYTES, are_distinct
from fastmine.io.sources import File, Stream
from fastmine.io.text import Picks, Text, TextBlock
from fastmine.io.text_table import TextTable, skipped_rows, start_at_data
from fastmine.io.totals import Totals

_SPMF_COPIES = 12  # Replacing a part of every line makes an object for each.


def text_pieces(file: File, load: Load) -> Iterator[Piece]:
    wanted = [name for name in load.wanted if name not in file.partitions]
    text, options = open_text(file, load.text, wanted, load.account)
    text.pool = load.pool
    has_dialects = options.sep in (None, " ") and load.baskets.item_sep is None
    may_be_spmf = not wanted and load.baskets.layout in ("auto", "baskets")
    if may_be_spmf and spmf.is_spmf(text.peek(SAMPLE_BYTES), has_dialects):
        yield from _spmf_pieces(text, file, load)
        return
    before = load.reading if load.reading and load.reading.sample.sep else None  # If it was text
    given = Given(options, wanted, load.baskets, before)
    reading = detect(text, file.suffix, given)
    tell(reading, load.account)
    if reading.sample.is_empty:
        return
    if before:
        tell_difference(before, reading, load.account)
    load.note(given, reading)
    numbers = NumberReader.for_file(options.decimal, reading.sample.cells, reading.sample.sep)
    named = _NamedColumns(file, load, numbers)
    pieces = {"table": _table_pieces, "baskets": _line_pieces}.get(reading.layout, _matrix_pieces)
    yield from pieces(text, reading, named)


@dataclass(frozen=True)
class _NamedColumns:
    """Reads the columns that the caller named, each in the form that its part needs."""

    file: File
    load: Load
    numbers: NumberReader

    def read(self, block: TextBlock, rows: Picks, positions: dict[str, int]) -> dict[str, pa.Array]:
        return {name: self._column(block, rows, name, at) for name, at in positions.items()}

    def _column(self, block: TextBlock, rows: Picks, name: str, at: int) -> pa.Array:
        columns = self.load.columns
        if name == columns.item or name in columns.by:
            return block.strings(rows, at)
        cells = _integers_or_strings(block, rows, at)
        if name in (*columns.basket, columns.customer) or pa.types.is_integer(cells.type):
            return cells

        def place(row: int) -> str:
            return f"{self.file.name}, line {block.lines_of(rows[row])}: column {name!r}"

        # Whether a quantity is above zero does not depend on what 1,250 means.
        is_amount = name in (columns.weight, columns.value)
        numbers = self.numbers if is_amount else replace(self.numbers, usual=".")
        if name == columns.value:
            numbers = replace(numbers, currencies=self.load.currencies)
        return numbers.read(cells, place, must=True)


def _integers_or_strings(block: TextBlock, rows: Picks, at: int) -> pa.Array:
    integers = block.integers(rows, at)
    return block.strings(rows, at) if integers is None else integers


def _table_pieces(text: Text, reading: Reading, named: _NamedColumns) -> Iterator[Piece]:
    table = TextTable(text, reading, named.load.account)
    positions = named.load.locate(named.file, table.names)
    roles = named.load.columns
    basket = [positions[name] for name in roles.basket if name in positions]
    for block, rows in table.blocks(Totals(reading, positions.get(roles.item), basket)):
        yield Piece(named.file, partial(named.read, block, rows, positions), reading.item_sep)


def _line_pieces(text: Text, reading: Reading, named: _NamedColumns) -> Iterator[Piece]:
    file, load, body, n_leading = named.file, named.load, reading.body, reading.n_leading
    positions = load.locate(file, body.names)
    ids = [at for at in range(n_leading) if (c := Column(body, at)).is_distinct and not c.is_count]
    if body.rows:
        load.account.counts["leading columns skipped"] = n_leading - len(positions)

    def columns(block: TextBlock, unwanted: NDArray[np.intp]) -> dict[str, pa.Array]:
        items = _item_lists(block, unwanted, n_leading)
        return named.read(block, np.delete(block.rows, unwanted), positions) | {ITEMS: items}

    start_at_data(text, reading)
    for block in text.blocks(body.sep, n_leading):
        unwanted = skipped_rows(text, block, body.header, load.account)
        unwanted = np.append(unwanted, _later_comments(block, reading, load))
        if len(rows := np.delete(block.rows, unwanted)):
            _check_leading(text.name, block, unwanted, n_leading)
            if ids:
                load.ids.append(_integers_or_strings(block, rows, ids[0]))
            yield Piece(file, partial(columns, block, unwanted), reading.item_sep)


def _later_comments(block: TextBlock, reading: Reading, load: Load) -> NDArray[np.intp]:
    """The rows to skip in a file that starts with comments, as joined files have them again."""
    rows, sample = block.comments(), reading.sample
    if any(row[0].startswith("#") for row in sample.rows[: reading.n_titles]):
        load.account.dropped("title rows skipped", len(rows))
        return rows
    for first in block.rows[rows[:1]] if load.text.skip_rows != 0 else ():
        line = sample.sep.join(block.row_at(first))
        seen = f"{sample.name}, line {block.lines_of(first)}: {line!r:.60} may be a comment"
        load.account.warn(f"{seen}, and was read as data. Delete it if so.", "comments")
    return rows[:0]


def _check_leading(name: str, block: TextBlock, unwanted: NDArray[np.intp], n_leading: int) -> None:
    if n_leading > 1 and (widths := np.delete(block.widths, unwanted)).min() < n_leading:
        shortest = np.delete(block.rows, unwanted)[widths.argmin()]
        raise InputError(
            f"{name}, line {block.lines_of(shortest)}: the row ends "
            f"within the {n_leading} columns before the items. Is the file cut short?"
        )


def _item_lists(block: TextBlock, unwanted: NDArray[np.intp], n_leading: int) -> pa.Array:
    bounds = block.cells.rows
    if not n_leading and not len(unwanted):
        return arrow.lists_of(bounds, block.strings(np.arange(bounds[-1], dtype=np.int32)))
    is_item, rows = np.ones(bounds[-1], bool), np.delete(block.rows, unwanted)
    for column in range(n_leading):
        is_item[rows + column] = False
    for row in unwanted:
        is_item[bounds[row] : bounds[row + 1]] = False
    offsets = offsets_of(np.delete(block.widths, unwanted) - n_leading)
    return arrow.lists_of(offsets, block.strings(np.flatnonzero(is_item).astype(np.int32)))


def _spmf_pieces(text: Text, file: File, load: Load) -> Iterator[Piece]:
    content, names = spmf.plain_lines(file.name, text.read(_SPMF_COPIES), load.account)
    numbers, labels = arrow.from_strings([*names]), arrow.from_strings([*names.values()])
    n_leading, no_rows = int(load.baskets.skip_columns or 0), np.empty(0, np.intp)

    def columns(block: TextBlock) -> dict[str, pa.Array]:
        lengths, items = arrow.unnested(_item_lists(block, no_rows, n_leading))
        named = pc.coalesce(labels.take(pc.index_in(items, numbers)), items)
        return {ITEMS: arrow.lists_of(offsets_of(lengths), named)}

    load.locate(file, [])
    plain = Text(Stream(file.name, io.BytesIO(content)), "utf-8")
    for block in plain.blocks(load.text.sep or " ", 0):
        load.account.skipped("blank rows skipped", block.n_blank)
        if len(block):
            _check_leading(file.name, block, no_rows, n_leading)
            yield Piece(file, partial(columns, block))


def _matrix_pieces(text: Text, reading: Reading, named: _NamedColumns) -> Iterator[Piece]:
    file, load, body = named.file, named.load, reading.body
    table = TextTable(text, reading, load.account)
    positions = load.locate(file, table.names)
    picked = [
        at for at in range(reading.n_leading, len(table.names)) if at not in positions.values()
    ]
    labels = [table.names[at] if body.header else str(at) for at in picked]
    if not are_distinct(labels):
        repeated = sorted({label for label in labels if labels.count(label) > 1})
        raise InputError(f"{table.name} has several columns called {some_of(repeated)}.")
    dictionary = arrow.from_strings(labels)
    load.known_labels.append(dictionary)

    def columns(block: TextBlock, rows: Picks) -> dict[str, pa.Array]:
        picks = np.add.outer(rows, np.array(picked, np.int32)).ravel()

        def place(cell: int) -> str:
            row, column = divmod(cell, len(picked))
            return f"{table.name}, line {block.lines_of(rows[row])}: column {labels[column]!r}"

        numbers = replace(named.numbers, usual=".") if reading.layout == "counts" else None
        held = _are_held(block, picks, numbers, place).reshape(len(rows), len(picked))
        codes = (np.flatnonzero(held) % max(len(picked), 1)).astype(np.int32)
        items = arrow.from_codes(codes, dictionary)
        lists = arrow.lists_of(offsets_of(np.count_nonzero(held, 1)), items)
        return named.read(block, rows, positions) | {ITEMS: lists}

    # Where a blank cell says no, a row of bare separators is a basket with nothing in it.
    cells = (cell for row in body.rows for cell in row[reading.n_leading :])
    first_no = next((cell for cell in cells if as_flag(cell) in ("", *FALSE_WORDS)), None)
    if load.baskets.bare_rows or first_no or reading.n_leading or positions:
        blocks = table.blocks(keeps_bare_rows=load.baskets.bare_rows == "keep")
    else:
        blocks = table.blocks_with_bare_rows(has_blank_cells=first_no is not None)
    for block, rows in blocks:
        if reading.n_leading:
            load.ids.append(_integers_or_strings(block, rows, 0))
        yield Piece(file, partial(columns, block, rows))


def _are_held(
    block: TextBlock, picks: Picks, counts: NumberReader | None, place: Callable[[int], str]
) -> NDArray[np.bool_]:
    """Whether each cell is true or, given a reader of `counts`, above zero."""
    integers = block.integers(picks, 0)
    if integers is not None:
        values = arrow.to_numpy(integers)
        if counts or values.max(initial=0) <= 1:
            return values > 0
    if counts:
        return as_numbers(counts.read(block.strings(picks), place, must=True), "A count") > 0
    coded = block.strings(picks).dictionary_encode(null_encoding="encode")
    words = [(word or "").strip() for word in coded.dictionary.to_pylist()]
    codes = arrow.to_numpy(coded.indices)
    for code, word in enumerate(words):
        if flags_in([[word]]) is None:
            raise InputError(
                f"{place(int((codes == code).argmax()))} holds {word!r:.60}, but a one-hot cell is "
                "0, 1, true or false. For counts, give layout='counts'. For order lines, name the "
                "columns with basket= and item=. For leading columns of ids, give skip_columns=."
            )
    return np.array([as_flag(word) in TRUE_WORDS for word in words], bool)[codes]
