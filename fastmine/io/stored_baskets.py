"""`Transactions` in an Arrow file, which reopens memory-mapped.

It is one record batch with a row for each basket. `items` is a large list of dictionary
codes, whose dictionary is the labels. `weight`, `id`, `group` (a dictionary of key structs),
`values` (lists like `items`) and `customer` (a dictionary) are there only if the baskets have
them. See `stored_format` for the description and the checksum.
"""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine._files import PathOrFile
from fastmine._kernels.data.rows import RISING, inspect_rows
from fastmine._log import Step
from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.data.labels import check_label_type, is_blank, ranked
from fastmine.data.matrix import ItemMatrix, row_spans
from fastmine.ingest.assemble import basket_weights
from fastmine.ingest.key_columns import sort_groups, with_groups
from fastmine.io.sources import File, reading, require
from fastmine.io.stored_format import check_seal, description_in, table_writer
from fastmine.io.targets import extension_of, format_of, name_of, writing
from fastmine.results.schemas import FORMAT_VERSION, METADATA_KEY

_EXTENSIONS = ("", "arrow", "feather", "ipc")


def write_baskets(
    baskets: Baskets, target: PathOrFile, filesystem: Any, format: str | None
) -> None:
    if format is not None or extension_of(target) not in _EXTENSIONS:
        format_of(target, ["arrow"], format)
    step = Step("write")
    columns = {"items": baskets.matrix.to_coded_arrow()}
    if baskets.weights is not None:
        columns["weight"] = arrow.from_numpy(baskets.weights)
    if baskets.values is not None:
        columns["values"] = arrow.lists_of(baskets.matrix.offsets, arrow.from_numpy(baskets.values))
    if baskets.customers is not None:
        columns["customer"] = baskets.customers
    if baskets.ids is not None:
        columns["id"] = baskets.ids
    if baskets.groups is not None and baskets.group_of is not None:
        keys = baskets.groups.keys
        structs = pa.StructArray.from_arrays([*map(arrow.plain, keys.columns)], keys.column_names)
        columns["group"] = arrow.from_codes(baskets.group_of, structs)
    about = {"format": FORMAT_VERSION, "holds": "transactions", "cleaned": baskets.cleaned}
    batch = pa.RecordBatch.from_arrays(
        list(columns.values()), list(columns), metadata={METADATA_KEY: json.dumps(about)}
    )
    with writing(target, filesystem) as file, table_writer(file, batch.schema, "arrow") as writer:
        writer.write_batch(batch)
    step.done("%s: %d baskets written", name_of(target), len(baskets))


def reopen(file: File) -> Baskets | None:
    """The saved baskets, or None for another file. Kernels will trust them, so all is checked."""
    if file.format != "arrow" or not file.stream.head.startswith(b"ARROW1"):
        return None
    with reading(file.name):
        check_seal(source := file.random_access())
        reader = pa.ipc.open_file(source)
        about = description_in(file.name, reader.schema)
        if about is None:
            return None
        require(reader.num_record_batches == 1, "it does not have one record batch")
        batch = reader.get_batch(0)
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        batch.validate(full=True)
        weights, matrix = columns.get("weight"), _matrix(columns["items"])
        baskets = Baskets(
            matrix,
            None if weights is None else basket_weights(weights, len(batch)),
            columns.get("id"),
            cleaned={str(phrase): int(count) for phrase, count in about["cleaned"].items()},
            values=_values(columns["values"], matrix) if "values" in columns else None,
            customers=_customers(columns["customer"]) if "customer" in columns else None,
        )
        return _grouped(baskets, columns["group"]) if "group" in columns else baskets


def _matrix(items: pa.Array) -> ItemMatrix:
    require(pa.types.is_large_list(items.type) and not items.null_count, "its baskets are no lists")
    codes, labels = _decoded(items.values)
    require(np.array_equal(_ranks(labels), np.arange(len(labels))), "its labels are out of order")
    offsets = _aligned(items.offsets) if len(items) else np.zeros(1, np.int64)
    require(offsets[0] == 0 and offsets[-1] == len(codes), "its baskets do not cover its items")
    for start, stop in row_spans(offsets, 1 << 24):
        state = inspect_rows(offsets[start : stop + 1], codes, len(labels))
        require(state == RISING, "a basket's items are out of order")
    return ItemMatrix(offsets, codes, ranked(labels, np.ones(len(labels), bool))[0])


def _values(lists: pa.Array, matrix: ItemMatrix) -> Any:
    require(pa.types.is_large_list(lists.type), "its values are no lists")
    values = lists.values
    is_whole = len(values) == len(matrix.codes) and not values.null_count
    require(is_whole and values.type == pa.float64(), "an item has no value")
    return _aligned(values)


def _customers(column: pa.Array) -> pa.DictionaryArray:
    require(_is_coded(column), "its customers have no codes")
    return column


def _grouped(baskets: Baskets, column: pa.Array) -> Baskets:
    group_of, structs = _decoded(column)
    keys = pa.Table.from_struct_array(structs)
    values = {name: arrow.plain(keys[name]) for name in keys.column_names}
    _, order = sort_groups({name: (key, _ranks(key)) for name, key in values.items()})
    require(np.array_equal(order, np.arange(len(keys))), "its groups are out of order")
    return with_groups(baskets, keys, group_of)


def _decoded(column: pa.Array) -> tuple[Any, pa.Array]:
    require(_is_coded(column) and not column.null_count, "its codes are missing")
    return _aligned(column.indices), column.dictionary


def _is_coded(column: pa.Array) -> bool:
    return pa.types.is_dictionary(column.type) and column.type.index_type == pa.int32()


def _ranks(values: pa.Array) -> Any:
    check_label_type(values.type, "A saved label")
    require(not is_blank(values).any(), "a label is empty")
    return ranked(values, np.ones(len(values), bool))[1]


def _aligned(numbers: pa.Array) -> Any:
    return np.require(arrow.to_numpy(numbers), requirements="A")
