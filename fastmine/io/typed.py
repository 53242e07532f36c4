"""Files that carry their own types: Parquet, Arrow and JSON Lines."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from fastmine.data import arrow
from fastmine.errors import InputError
from fastmine.ingest.dataframes import BATCH_ROWS
from fastmine.io.sources import File, reading
from fastmine.io.stored_format import check_seal
from fastmine.io.text import MAX_LINE_BYTES, Text

FORMATS = ("parquet", "arrow", "json")

_RECORDS_SAMPLED = 1000
_READ_BYTES = 1 << 16  # Without a buffer, a row group's whole column is read at once.
_BATCH_CELLS = 1 << 20


@dataclass(frozen=True)
class TypedTable:
    name: str
    schema: pa.Schema
    _read: Callable[[list[str]], Iterable[pa.RecordBatch]]

    @property
    def names(self) -> list[str]:
        """The columns, without the index that pandas stores when it has no name."""
        return [self.schema.field(at).name for at in arrow.data_positions(self.schema)]

    def batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        """These columns of every row, in one batch or more."""
        if repeated := [name for name in names if self.schema.names.count(name) > 1]:
            raise InputError(f"{self.name} has several columns called {repeated[0]!r}.")
        is_empty = True
        with reading(self.name):
            for whole in self._read(names):
                batch = whole.select(names)
                batch.validate(full=True)
                for start in range(0, len(batch), BATCH_ROWS):
                    is_empty = False
                    yield batch.slice(start, BATCH_ROWS)
        if is_empty:
            yield pa.record_batch([pa.nulls(0, self.schema.field(n).type) for n in names], names)


def open_typed(file: File, encoding: str) -> TypedTable:
    with reading(file.name):
        if file.format == "json":
            return _open_json(Text(file.stream, encoding))
        return _open_parquet(file) if file.format == "parquet" else _open_arrow(file)


def _open_parquet(file: File) -> TypedTable:
    from pyarrow.parquet import ParquetFile

    options = {"page_checksum_verification": True, "pre_buffer": False, "buffer_size": _READ_BYTES}
    parquet = ParquetFile(file.random_access(), **options)

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        n_rows = min(BATCH_ROWS, _BATCH_CELLS // max(len(names), 1) + 1)
        for group in range(parquet.num_row_groups):  # Nested columns cannot span two of them.
            yield from parquet.iter_batches(n_rows, [group], names, use_threads=False)

    return TypedTable(file.name, parquet.schema_arrow, read)


def _open_arrow(file: File) -> TypedTable:
    source = file.random_access()
    if not file.stream.head.startswith(b"ARROW1"):
        stream = pa.ipc.open_stream(source)
        return TypedTable(file.name, stream.schema, lambda _: stream)
    check_seal(source)
    schema = pa.ipc.open_file(source).schema

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        wanted = pa.ipc.IpcReadOptions(included_fields=list(map(schema.get_field_index, names)))
        reader = pa.ipc.open_file(source, options=wanted)
        return map(reader.get_batch, range(reader.num_record_batches))

    return TypedTable(file.name, schema, read)


def _open_json(text: Text) -> TypedTable:
    content = text.read()
    if content.lstrip()[:1] == b"{":
        with suppress(pa.ArrowInvalid):  # The slow way names the line, or needs no such column.
            table = _read_json_lines(text.name, content)
            return TypedTable(text.name, table.schema, lambda _: table.to_batches())
    records = _records(text.name, content)
    names = list({name: None for record in records for name in record})

    def column(name: str) -> pa.Array:
        try:
            return arrow.from_values([record.get(name) for record in records])
        except (pa.ArrowException, OverflowError) as error:
            raise InputError(f"{text.name}: the values of {name!r} mix types ({error}).") from error

    def kind(name: str) -> pa.DataType:
        with suppress(InputError):
            return column(name).type
        return pa.null()

    schema = pa.schema([(name, kind(name)) for name in names])
    return TypedTable(text.name, schema, lambda some: [pa.record_batch([*map(column, some)], some)])


def _read_json_lines(name: str, content: bytes) -> pa.Table:
    from pyarrow import json as arrow_json

    # Left alone, PyArrow would read a label such as 2024-01-31 as a time.
    head = content[:MAX_LINE_BYTES].split(b"\n", _RECORDS_SAMPLED)
    texts: dict[str, pa.DataType] = {}
    with suppress(InputError):
        for record in _records(name, b"\n".join(head[:-1] or head)):
            for key, value in record.items():
                is_list = isinstance(value, list)
                if isinstance(value[0] if is_list and value else value, str):
                    texts[key] = pa.list_(pa.string()) if is_list else pa.string()
    parsing = arrow_json.ParseOptions(explicit_schema=pa.schema(texts))
    table = arrow_json.read_json(pa.BufferReader(content), parse_options=parsing)
    in_order = dict.fromkeys(re.findall(r'"([^"]*)"\s*:', head[0].decode(errors="ignore")))
    first = [key for key in in_order if key in table.column_names]
    return table.select([*first, *(key for key in table.column_names if key not in in_order)])


def _records(name: str, content: bytes) -> list[dict[str, Any]]:
    """The objects of JSON Lines or of one JSON array. A list stands for `{"items": list}`."""
    text, decoder, values = content.decode(), json.JSONDecoder(), []
    at, space = 0, re.compile(r"\s*")
    try:
        while (gap := space.match(text, at)) and (at := gap.end()) < len(text):
            value, at = decoder.raw_decode(text, at)
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}: this is not JSON ({error.msg}). "
            "Is the file cut short or damaged?"
        ) from error
    is_one_array = len(values) == 1 and isinstance(values[0], list)
    if is_one_array and all(isinstance(value, dict | list) for value in values[0]):
        values = values[0]
    if not all(isinstance(value, dict | list) for value in values):
        raise InputError(f"{name} must hold one JSON object or list for each row.")
    return [value if isinstance(value, dict) else {"items": value} for value in values]
