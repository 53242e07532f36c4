"""The pieces of a table whose columns have types."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from fastmine.data import arrow
from fastmine.data.matrix import ItemMatrix
from fastmine.errors import InputError
from fastmine.ingest.attributes import from_attributes
from fastmine.ingest.cells import names_key
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.onehot import from_onehot
from fastmine.io.headers import first_slot
from fastmine.io.item_cells import separator_in, split_items
from fastmine.io.layout import Lines, count_leading
from fastmine.io.load import ITEMS, Load, Piece
from fastmine.io.sources import File
from fastmine.io.stored_format import description_in
from fastmine.io.tables import TableReader
from fastmine.io.typed import TypedTable, open_typed

_ROWS_SAMPLED = 300

ItemsOf = Callable[[pa.RecordBatch], pa.Array]


def typed_pieces(file: File, load: Load) -> Iterator[Piece]:
    table = open_typed(file, load.text.encoding)
    if not table.names:
        load.account.skipped("empty files skipped", 1)
        return
    is_saved = load.baskets.columns.item is None and description_in(file.name, table.schema)
    if is_saved and {"weight", "group"} & set(table.names):
        raise InputError(
            f"{file.name} holds saved baskets with weights or groups. Read it alone, with no "
            "options, so that they are kept."
        )
    named = {name: table.names[at] for name, at in load.locate(file, table.names).items()}
    others = [] if load.baskets.columns.item is not None else _item_columns(table, named, load)
    items_of: ItemsOf | None = None

    def columns(batch: pa.RecordBatch, items_of: ItemsOf | None) -> dict[str, pa.Array]:
        found = {name: batch.column(column) for name, column in named.items()}
        return found | {ITEMS: items_of(batch)} if items_of else found

    needed = list(dict.fromkeys([*named.values(), *others]))
    load.account.found(file.name, file.format)
    for batch in table.batches(needed):
        if others and not items_of:
            items_of = _item_reader(file.name, batch.select(others), load)
        yield Piece(file, partial(columns, batch, items_of))


def _item_columns(table: TypedTable, named: dict[str, str], load: Load) -> list[str]:
    """The columns that may hold items, when the caller has named none."""
    names = table.names[int(load.baskets.skip_columns or 0) :]
    names = [name for name in names if name not in named.values()]
    lists = [f.name for f in table.schema if f.name in names and arrow.is_list(f.type)]
    if len(lists) > 1 or not names:
        raise InputError(f"Name the column of {table.name} that holds the items, with item=.")
    return lists or names


def _item_reader(name: str, first: pa.RecordBatch, load: Load) -> ItemsOf:
    """How to get each row's items, judged from the first rows."""
    names, layout = first.schema.names, load.baskets.layout
    if arrow.is_list(first.schema.types[0]) and layout != "onehot":
        return lambda batch: batch.column(names[0])
    flags = names[_has_id_column(first) :]
    if layout == "onehot" or (layout == "auto" and all(_are_flags(first[n]) for n in flags)):
        load.known_labels.append(arrow.from_strings(flags))
        return lambda batch: _as_lists(
            from_onehot(batch.select(flags), None, None, Cleaning()).matrix
        )
    records = zip(*(column.to_pylist() for column in first[:_ROWS_SAMPLED]), strict=True)
    rows = [["" if cell is None else str(cell) for cell in record] for record in records]
    lines = Lines(name, names, rows)
    is_settled = load.baskets.skip_columns is not None
    slots = names[0 if is_settled else count_leading(lines, 0, insists=layout == "baskets") :]
    sep = load.baskets.item_sep
    if len(slots) == 1 and sep is None and first_slot(names) is None:
        sep = separator_in([row[-1] for row in rows if row[-1]])
    if isinstance(sep, str):
        load.cleaning.text = True
        return lambda batch: split_items(_across(batch.select(slots)), sep)
    return lambda batch: _across(batch.select(slots))


def _are_flags(column: pa.Array) -> bool:
    if pa.types.is_boolean(column.type) or pa.types.is_null(column.type):
        return True
    if not arrow.is_number(column.type):
        return False
    return all(value in (0, 1, None) or value != value for value in column.unique()[:5].to_pylist())


def _has_id_column(batch: pa.RecordBatch) -> bool:
    if batch.num_columns < 3 or _are_flags(batch.column(0)):
        return False
    cells = arrow.plain(batch.column(0))
    is_id = names_key(batch.schema.names[0]) or arrow.is_text(cells.type) or len(cells) > 3
    return is_id and not pa.types.is_nested(cells.type) and len(cells.unique()) == len(cells)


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


def _as_lists(matrix: ItemMatrix) -> pa.Array:
    return arrow.lists_of(matrix.offsets, arrow.from_codes(matrix.codes, matrix.labels))


def attribute_pieces(first: File, files: Iterable[File], load: Load) -> Iterator[Piece]:
    """All files as one piece, because the edges of a bin depend on every row."""
    keys = [*load.baskets.columns.basket, *load.baskets.columns.by]
    table = TableReader(load.text, load.cleaning, [], keys, True, load.account).read(files)
    positions = load.locate(first, table.column_names)
    skipped = {*positions.values(), *range(int(load.baskets.skip_columns or 0))}
    attributes = table.select([at for at in range(table.num_columns) if at not in skipped])
    items = _as_lists(from_attributes(attributes, load.baskets.bins, load.cleaning).matrix)
    columns = {name: arrow.plain(table.column(at)) for name, at in positions.items()}
    yield Piece(first, lambda: columns | {ITEMS: items})
