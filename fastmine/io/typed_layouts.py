"""The pieces of a table whose columns have types."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine.data import arrow
from fastmine.errors import InputError
from fastmine.ingest.assemble import as_numbers
from fastmine.ingest.attributes import from_attributes
from fastmine.ingest.cells import FALSE_WORDS, KEYS, TRUE_WORDS, as_flag, role_of
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.ingest.onehot import from_onehot
from fastmine.io.detect import detect_columns
from fastmine.io.detect.outcome import Given, Reading
from fastmine.io.load import ITEMS, Load, Piece
from fastmine.io.read_options import MATRICES
from fastmine.io.sample import SAMPLE_ROWS, Sample
from fastmine.io.sources import File
from fastmine.io.stored_format import description_in
from fastmine.io.tables import TableReader
from fastmine.io.typed import TypedTable, open_typed

ItemsOf = Callable[[pa.RecordBatch], pa.Array]


def typed_pieces(file: File, load: Load) -> Iterator[Piece]:
    if file.format == "libsvm":
        raise InputError(
            f"{file.name} is in LIBSVM's format, which is read for fitting models, and not as "
            "baskets. If each of its words is an item all the same, give sep=' '."
        )
    table = open_typed(file, load.text.encoding)
    if not table.names:
        load.account.skipped("empty files skipped", 1)
        return
    is_saved = load.baskets.columns.item is None and description_in(file.name, table.schema)
    if is_saved and {"weight", "group", "values", "customer"} & set(table.names):
        raise InputError(
            f"{file.name} holds saved baskets with more than their items. Read it alone, with "
            "no options, so that they are kept."
        )
    named = {name: table.names[at] for name, at in load.locate(file, table.names).items()}
    others = [] if load.baskets.columns.item is not None else _item_columns(table, named, load)
    items_of: ItemsOf | None = None
    item_sep: str | None = None

    def columns(batch: pa.RecordBatch, items_of: ItemsOf | None) -> dict[str, pa.Array]:
        found = {name: batch.column(column) for name, column in named.items()}
        batch = _with_flags(batch) if load.baskets.layout == "onehot" else batch
        return found | {ITEMS: items_of(batch)} if items_of else found

    needed = list(dict.fromkeys([*named.values(), *others]))
    load.account.found(file.name, file.format)
    keys = [*named.values()] if load.columns.basket and not others else []
    first, *later = table.sections(needed, keys)
    for number, batch in enumerate(first):
        if others and not number:
            items_of, item_sep = _item_reader(table, batch.select(others), load)
        elif not number and (item := named.get(load.columns.item)):
            item_sep = _item_sep(file.name, batch.select([item]), load)
        yield Piece(file, partial(columns, batch, items_of), item_sep)
    for section in later:
        yield Piece(file, map(partial(columns, items_of=items_of), section), item_sep)


def _with_flags(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Categories such as ARFF's `{f,t}`, as booleans."""

    def converted(column: pa.Array) -> pa.Array:
        if not isinstance(column, pa.DictionaryArray):
            return column
        words = [as_flag(str(word)) for word in column.dictionary.to_pylist()]
        flags = arrow.from_mask(np.isin(words, TRUE_WORDS))
        return flags.take(column.indices) if {*words} <= {*TRUE_WORDS, *FALSE_WORDS} else column

    if not any(map(pa.types.is_dictionary, batch.schema.types)):
        return batch
    return pa.record_batch(list(map(converted, batch.columns)), batch.schema.names)


def _item_columns(table: TypedTable, named: dict[str, str], load: Load) -> list[str]:
    """The columns that may hold items, when the caller has named none."""
    nested = {field.name for field in table.schema if arrow.is_list(field.type)}
    names = table.names[int(load.baskets.skip_columns or 0) :]
    names = [name for name in names if name not in named.values()]
    lists = [name for name in names if name in nested]
    if len(lists) > 1 or not names:
        raise InputError(f"Name the column of {table.name} that holds the items, with item=.")
    return lists or names


def _item_reader(
    table: TypedTable, first: pa.RecordBatch, load: Load
) -> tuple[ItemsOf, str | None]:
    """How to get each row's items, and what separates those in a cell."""
    layout, index = load.baskets.layout, {*table.index_names} & {*first.schema.names}
    # An index that repeats may be the key of order lines, which the refusal must name.
    ids = [name for name in index if layout in MATRICES or _are_distinct(first.column(name))]
    names = [name for name in first.schema.names if name not in ids] or first.schema.names
    first = first.select(names) if ids else first
    if arrow.is_list(first.schema.types[0]) and layout not in MATRICES:
        return lambda batch: batch.column(names[0]), None
    flags = names[load.baskets.skip_columns is None and _has_id_column(first, layout) :]
    if layout in MATRICES or (layout == "auto" and all(_are_flags(first[n]) for n in flags)):
        load.known_labels.append(arrow.from_strings(flags))
        return lambda batch: _held_items(batch.select(flags), layout), None
    is_skipped = load.baskets.skip_columns is not None  # They are not among `names`.
    reading = _reading(table.name, first, load, skip_columns=0 if is_skipped else None)
    return lambda batch: _across(batch.select(names[reading.n_leading :])), reading.item_sep


def _item_sep(name: str, first: pa.RecordBatch, load: Load) -> str | None:
    """What separates the items in the cells of the column that the caller named."""
    if load.columns.basket or not arrow.is_text(arrow.plain(first.column(0)[:1]).type):
        return None
    return _reading(name, first, load, columns=ColumnRoles(0)).item_sep


def _reading(name: str, first: pa.RecordBatch, load: Load, **changes: Any) -> Reading:
    records = zip(*(column.to_pylist() for column in first[:SAMPLE_ROWS]), strict=True)
    rows = [["" if cell is None else str(cell) for cell in record] for record in records]
    given = Given(load.text, [], replace(load.baskets, **changes), load.reading)
    load.reading = detect_columns(Sample(name, [first.schema.names, *rows]), given)
    return load.reading


def _held_items(batch: pa.RecordBatch, layout: str) -> pa.Array:
    if layout == "counts":
        counts = (as_numbers(batch[name], f"Column {name!r}") for name in batch.schema.names)
        batch = pa.record_batch([arrow.from_mask(c > 0) for c in counts], batch.schema.names)
    return from_onehot(batch, None, None, Cleaning()).matrix.to_coded_arrow()


def _are_flags(column: pa.Array) -> bool:
    if pa.types.is_boolean(column.type) or pa.types.is_null(column.type):
        return True
    if not arrow.is_number(column.type):
        return False
    return all(value in (0, 1, None) or value != value for value in column.unique()[:5].to_pylist())


def _has_id_column(batch: pa.RecordBatch, layout: str) -> bool:
    if batch.num_columns < 3 or _are_flags(batch.column(0)):
        return False
    cells = arrow.plain(batch.column(0))
    is_id = role_of(batch.schema.names[0]) in KEYS or arrow.is_text(cells.type)
    is_id |= len(cells) > 3 and layout != "counts"
    return is_id and _are_distinct(cells)


def _are_distinct(cells: pa.Array) -> bool:
    return not pa.types.is_nested(cells.type) and len(arrow.plain(cells).unique()) == len(cells)


def _across(batch: pa.RecordBatch) -> pa.Array:
    """The cells of each row as a list."""
    columns = [arrow.plain(column) for column in batch.columns if column.null_count < len(batch)]
    columns = [c.cast(pa.large_string()) if arrow.is_text(c.type) else c for c in columns]
    kinds = {column.type for column in columns}
    if len(kinds) > 1:  # As when pandas makes floats of the columns with gaps.
        if not all(map(arrow.is_number, kinds)):
            raise InputError(f"The columns of items differ in type: {sorted(map(str, kinds))}.")
        columns = [column.cast(pa.float64()) for column in columns]
    cells = pa.concat_arrays(columns) if columns else pa.nulls(0)
    by_row = np.arange(len(cells)).reshape(len(columns), len(batch)).T.ravel()
    return arrow.lists_of(np.arange(len(batch) + 1) * len(columns), arrow.take(cells, by_row))


def attribute_pieces(first: File, files: Iterable[File], load: Load) -> Iterator[Piece]:
    """All files as one piece, because the edges of a bin depend on every row."""
    keys = [*load.baskets.columns.basket, *load.baskets.columns.by]
    table = TableReader(load.text, load.cleaning, [], keys, True, load.account).read(files)
    positions = load.locate(first, table.column_names)
    skipped = {*positions.values(), *range(int(load.baskets.skip_columns or 0))}
    attributes = table.select([at for at in range(table.num_columns) if at not in skipped])
    items = from_attributes(attributes, load.baskets.bins, load.cleaning).matrix.to_coded_arrow()
    columns = {name: arrow.plain(table.column(at)) for name, at in positions.items()}
    yield Piece(first, lambda: columns | {ITEMS: items})
