"""`Transactions` in an Arrow file, which reopens memory-mapped.

Format 1 is one record batch with a row for each basket. `items` is a large list of dictionary
codes, whose dictionary is the labels. `weight`, `id` and `group` (a dictionary of key structs)
are there only if the baskets have them. The schema's metadata holds a JSON description.
"""

import json
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine._files import FilePath, replacing
from fastmine._kernels.data.rows import RISING, inspect_rows
from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.data.labels import check_label_type, is_blank, ranked
from fastmine.data.matrix import ItemMatrix, row_spans
from fastmine.errors import InputError
from fastmine.ingest.assemble import basket_weights
from fastmine.ingest.key_columns import sort_groups, with_groups
from fastmine.io.sources import File, reading, require
from fastmine.results.schemas import METADATA_KEY

FORMAT_VERSION = 1

_SUFFIXES = ("", ".arrow", ".feather", ".ipc")


def write_baskets(baskets: Baskets, path: FilePath) -> None:
    if PurePath(path).suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot write {path}: baskets are saved as Arrow. End it in .arrow.")
    items = arrow.from_codes(baskets.matrix.codes, baskets.labels)
    columns = {"items": arrow.lists_of(baskets.matrix.offsets, items)}
    if baskets.weights is not None:
        columns["weight"] = arrow.from_numpy(baskets.weights)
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
    with (
        replacing(path) as draft,
        pa.OSFile(str(draft), "wb") as sink,
        pa.ipc.new_file(sink, batch.schema) as writer,
    ):
        writer.write_batch(batch)


def description_in(
    name: str, schema: pa.Schema, holds: str = "transactions", version: int = FORMAT_VERSION
) -> dict[str, Any] | None:
    """What fastmine said of a file when it stored `holds` there, or None for another table."""
    if METADATA_KEY not in (schema.metadata or {}):
        return None
    with reading(name):
        about = json.loads(schema.metadata[METADATA_KEY])
        found, found_version = about["holds"], about["format"]
    if found != holds:
        raise InputError(f"{name} holds saved {found}, not {holds}. Use read_{found}.")
    if found_version != version:
        raise InputError(
            f"{name} has format version {found_version}, and this release reads version "
            f"{version}. Upgrade fastmine."
        )
    return about


def reopen(file: File) -> Baskets | None:
    """The saved baskets, or None for another file. Kernels will trust them, so all is checked."""
    if file.format != "arrow" or not file.stream.head.startswith(b"ARROW1"):
        return None
    with reading(file.name):
        reader = pa.ipc.open_file(file.random_access())
        about = description_in(file.name, reader.schema)
        if about is None:
            return None
        require(reader.num_record_batches == 1, "it does not have one record batch")
        batch = reader.get_batch(0)
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        batch.validate(full=True)
        weights = columns.get("weight")
        baskets = Baskets(
            _matrix(columns["items"]),
            None if weights is None else basket_weights(weights, len(batch)),
            columns.get("id"),
            cleaned={str(phrase): int(count) for phrase, count in about["cleaned"].items()},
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


def _grouped(baskets: Baskets, column: pa.Array) -> Baskets:
    group_of, structs = _decoded(column)
    keys = pa.Table.from_struct_array(structs)
    values = {name: arrow.plain(keys[name]) for name in keys.column_names}
    _, order = sort_groups({name: (key, _ranks(key)) for name, key in values.items()})
    require(np.array_equal(order, np.arange(len(keys))), "its groups are out of order")
    return with_groups(baskets, keys, group_of)


def _decoded(column: pa.Array) -> tuple[Any, pa.Array]:
    is_coded = pa.types.is_dictionary(column.type) and column.type.index_type == pa.int32()
    require(is_coded and not column.null_count, "its codes are missing")
    return _aligned(column.indices), column.dictionary


def _ranks(values: pa.Array) -> Any:
    check_label_type(values.type, "A saved label")
    require(not is_blank(values).any(), "a label is empty")
    return ranked(values, np.ones(len(values), bool))[1]


def _aligned(numbers: pa.Array) -> Any:
    return np.require(arrow.to_numpy(numbers), requirements="A")
