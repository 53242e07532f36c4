"""The pieces of a text file: order lines, basket lines or one-hot rows."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.matrix import offsets_of
from fastmine.data.names import some_of
from fastmine.errors import InputError
from fastmine.ingest.cells import TRUE_WORDS, as_flag, is_flag, kind_of
from fastmine.io.basket_headers import find_basket_heading
from fastmine.io.dialect import Row, TextSample, take_sample
from fastmine.io.headers import Heading, are_flags, find_heading
from fastmine.io.item_cells import BRACKETS, separator_in, split_items
from fastmine.io.layout import Lines, count_leading, has_id_column, id_column, is_onehot
from fastmine.io.load import ITEMS, Load, Piece
from fastmine.io.numbers import NumberReader
from fastmine.io.sources import File, Stream
from fastmine.io.tables import as_table, names_among, open_text
from fastmine.io.text import Picks, Text, TextBlock
from fastmine.io.text_table import TextTable, column_names, position_of, skipped_rows, start_at_data

_NO_SEPARATOR = "\x1f"
_CONCLUSIVE_ROWS = 8
_SPMF_START = re.compile(rb"(?m)^(\xef\xbb\xbf)?@(CONVERTED_FROM_|ITEM=)")


def text_pieces(file: File, load: Load) -> Iterator[Piece]:
    if _SPMF_START.search(file.stream.head) and not load.wanted:
        yield from _spmf_pieces(file, load)
        return
    wanted = [name for name in load.wanted if name not in file.partitions]
    text, sample = open_text(file, load.text, wanted, load.sep)
    if not sample.rows and sample.is_whole:
        load.account.counts["empty files skipped"] += 1
        return
    load.sep = sample.sep
    named = _NamedColumns(file, load, NumberReader.for_file(load.text.decimal, sample))
    if load.baskets.columns.item is not None:
        table = as_table(text, sample, load.text, wanted, load.account.counts)
        positions = load.locate(file, table.names)
        load.account.found(file.name, f"a table with sep={sample.sep!r}")
        for block, rows in table.blocks():
            yield Piece(file, partial(named.read, block, rows, positions))
    elif heading := _onehot_heading(text.name, sample, load, names_among(wanted)):
        yield from _onehot_pieces(TextTable(text, sample, heading, load.account.counts), named)
    else:
        yield from _line_pieces(text, sample, named, names_among(wanted))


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
        if name in columns.basket or pa.types.is_integer(cells.type):
            return cells

        def place(row: int) -> str:
            return f"{self.file.name}, line {block.lines_of(rows[row])}: column {name!r}"

        # Whether a quantity is above zero does not depend on what 1,250 means.
        numbers = self.numbers if name == columns.weight else replace(self.numbers, usual=".")
        return numbers.read(cells, place, must=True)


def _integers_or_strings(block: TextBlock, rows: Picks, at: int) -> pa.Array:
    integers = block.integers(rows, at)
    return block.strings(rows, at) if integers is None else integers


def _line_pieces(
    text: Text, sample: TextSample, named: _NamedColumns, names: list[str]
) -> Iterator[Piece]:
    file, load = named.file, named.load
    options, has_titles = load.text, load.text.skip_rows is None
    if options.sep is None and _are_lists(sample):
        sample = take_sample(text, _NO_SEPARATOR)
    heading = find_basket_heading(text.name, sample, options.header, has_titles, names)
    lines = Lines(text.name, heading.header, sample.after(heading.n_rows).rows)
    width = max(map(len, sample.rows), default=0)
    positions = load.locate(file, column_names(heading.header, width))
    n_leading = _leading_columns(lines, load, max(positions.values(), default=-1) + 1)
    item_sep = load.baskets.item_sep
    item_sep = lines.item_sep(n_leading) if item_sep is None else item_sep
    ids = id_column(lines, n_leading)
    if options.header is None and has_titles and not heading.n_rows and not n_leading:
        _note_first_row(sample, load, text.name)
    load.account.counts["leading columns skipped"] = n_leading - len(positions)

    found = sample.sep, item_sep, heading.header is not None, n_leading
    form = "baskets, sep={!r}, item_sep={!r}, header={}, skip_columns={}".format(*found)
    load.account.found(file.name, form)

    def columns(block: TextBlock, unwanted: NDArray[np.intp]) -> dict[str, pa.Array]:
        items = _item_lists(block, unwanted, n_leading)
        items = split_items(items, item_sep) if isinstance(item_sep, str) else items
        return named.read(block, np.delete(block.rows, unwanted), positions) | {ITEMS: items}

    start_at_data(text, sample, heading, load.account.counts)
    for block in text.blocks(sample.sep, n_leading):
        unwanted = skipped_rows(text, block, heading.header, load.account.counts)
        if len(block) > len(unwanted):
            _check_leading(text.name, block, n_leading)
            if ids is not None:
                load.ids.append(_integers_or_strings(block, np.delete(block.rows, unwanted), ids))
            yield Piece(file, partial(columns, block, unwanted))


def _are_lists(sample: TextSample) -> bool:
    """Whether each line is written as `[a, b]` or `{a,b}`, perhaps below a header."""
    lines = [sample.sep.join(row) for row in sample.rows[1:] or sample.rows]
    are_cells = all(re.fullmatch(r"\W[^][(){}]*\W", line) for line in lines)
    is_split = any(len(row) > 1 for row in sample.rows)
    return is_split and are_cells and separator_in(lines) == BRACKETS


def _leading_columns(lines: Lines, load: Load, least: int) -> int:
    """How many columns come before the items. A short file follows the one before it."""
    if (given := load.baskets.skip_columns) is not None:
        return max(int(given), least)
    if load.n_leading is not None and lines.header is None and len(lines.rows) < _CONCLUSIVE_ROWS:
        return load.n_leading
    n_leading = count_leading(lines, least, insists=load.baskets.layout == "baskets")
    if load.n_leading not in (None, n_leading) and lines.header is None:
        raise InputError(
            f"{lines.name} seems to have {n_leading} columns before its items, and the file before "
            f"it {load.n_leading}. Give their number with skip_columns=."
        )
    load.n_leading = n_leading
    return n_leading


def _note_first_row(sample: TextSample, load: Load, name: str) -> None:
    cells = list(filter(None, sample.rows[0])) if sample.rows else []
    is_lone = all(sample.cells[cell] == 1 and kind_of(cell) == "word" for cell in cells)
    if cells and is_lone and not load.n_pieces:
        load.doubtful_first_row = name


def _check_leading(name: str, block: TextBlock, n_leading: int) -> None:
    if n_leading > 1 and block.widths.min() < n_leading:
        raise InputError(
            f"{name}, line {block.lines_of(block.rows[block.widths.argmin()])}: the row ends "
            f"within the {n_leading} columns before the items. Is the file cut short?"
        )


def _item_lists(block: TextBlock, unwanted: NDArray[np.intp], n_leading: int) -> pa.Array:
    bounds = block.cells.rows
    if not n_leading and not len(unwanted):
        return arrow.lists_of(bounds, block.strings(np.arange(bounds[-1], dtype=np.int32)))
    is_item = np.ones(bounds[-1], bool)
    for column in range(n_leading):
        is_item[block.rows + column] = False
    for row in unwanted:
        is_item[bounds[row] : bounds[row + 1]] = False
    offsets = offsets_of(np.delete(block.widths, unwanted) - n_leading)
    return arrow.lists_of(offsets, block.strings(np.flatnonzero(is_item).astype(np.int32)))


def _spmf_pieces(file: File, load: Load) -> Iterator[Piece]:
    """SPMF's numbered items. The `@ITEM=1=apple` lines that name them may stand anywhere."""
    content = re.sub(rb"\r\n?", b"\n", Text(file.stream, load.text.encoding).read())
    found = dict(re.findall(rb"(?m)^@ITEM=\s*(\d+)\s*=(.*)", content))
    numbers = arrow.from_strings([number.decode() for number in found])
    names = arrow.from_strings([name.decode() for name in found.values()])

    def columns(block: TextBlock) -> dict[str, pa.Array]:
        items = block.strings(np.arange(block.cells.rows[-1], dtype=np.int32))
        labels = pc.coalesce(names.take(pc.index_in(items, numbers)), items)
        return {ITEMS: arrow.lists_of(block.cells.rows, labels)}

    load.locate(file, [])
    text = Text(Stream(file.name, io.BytesIO(re.sub(rb"(?m)^[@#%].*\n", b"", content))), "utf-8")
    for block in text.blocks(load.text.sep or " ", 0):
        load.account.counts["blank rows skipped"] += block.n_blank
        yield Piece(file, partial(columns, block))


def _onehot_heading(name: str, sample: TextSample, load: Load, names: list[str]) -> Heading | None:
    """The heading of the file, if it is a one-hot table."""
    layout, skipped = load.baskets.layout, load.baskets.skip_columns
    if layout == "baskets" or (layout == "auto" and skipped == 0):
        return None
    last_cells = [row[-2:] for row in sample.rows[-3:][len(sample.rows) <= 3 :]]
    if layout == "auto" and not names and not are_flags(last_cells):
        return None
    heading = find_heading(sample, load.text.header, load.text.skip_rows is None, names)
    if layout == "onehot":
        return heading
    header = heading.header or []
    others = {position_of(n, header, name) for n in names if header} | set(range(skipped or 0))

    def flags(row: Row) -> Row:
        return [cell for at, cell in enumerate(row) if at not in others]

    rows = list(map(flags, sample.rows[heading.n_rows :]))
    return heading if is_onehot(Lines(name, flags(header) or None, rows)) else None


def _onehot_pieces(table: TextTable, named: _NamedColumns) -> Iterator[Piece]:
    file, load = named.file, named.load
    positions = load.locate(file, table.names)
    n_leading = load.baskets.skip_columns
    if n_leading is None:
        n_leading = int(has_id_column(Lines(table.name, table.header, table.body.rows)))
    picked = [at for at in range(int(n_leading), len(table.names)) if at not in positions.values()]
    labels = [table.names[at] if table.header else str(at) for at in picked]
    if len(set(labels)) < len(labels):
        repeated = sorted({label for label in labels if labels.count(label) > 1})
        raise InputError(f"{table.name} has several columns called {some_of(repeated)}.")
    dictionary = arrow.from_strings(labels)
    load.known_labels.append(dictionary)
    load.account.found(file.name, f"a one-hot table with sep={table.body.sep!r}")

    def columns(block: TextBlock, rows: Picks) -> dict[str, pa.Array]:
        ones = _ones(table, block, rows, np.array(picked, np.int32))
        codes = (np.flatnonzero(ones) % max(len(picked), 1)).astype(np.int32)
        lists = arrow.lists_of(
            offsets_of(np.count_nonzero(ones, 1)), arrow.from_codes(codes, dictionary)
        )
        return named.read(block, rows, positions) | {ITEMS: lists}

    for block, rows in table.blocks():
        if n_leading:
            load.ids.append(_integers_or_strings(block, rows, 0))
        yield Piece(file, partial(columns, block, rows))


def _ones(table: TextTable, block: TextBlock, rows: Picks, columns: Picks) -> NDArray[np.bool_]:
    picks = np.add.outer(rows, columns)
    integers = block.integers(picks.ravel(), 0)
    if integers is not None and (values := arrow.to_numpy(integers)).max(initial=0) <= 1:
        return (values == 1).reshape(picks.shape)
    coded = block.strings(picks.ravel()).dictionary_encode(null_encoding="encode")
    words = [(word or "").strip() for word in coded.dictionary.to_pylist()]
    codes = arrow.to_numpy(coded.indices)
    for code, word in enumerate(words):
        if not is_flag(word) and kind_of(word) != "missing":
            row, column = divmod(int((codes == code).argmax()), len(columns))
            raise InputError(
                f"{table.name}, line {block.lines_of(rows[row])}: column "
                f"{table.names[columns[column]]!r} holds {word!r:.60}, but a one-hot cell is 0, 1, "
                "true or false. For order lines, name the columns with basket= and item=. For "
                "leading columns of ids, give skip_columns=."
            )
    return np.array([as_flag(word) in TRUE_WORDS for word in words])[codes].reshape(picks.shape)
