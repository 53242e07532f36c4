"""Parquet, in batches of bounded size and with its logical types."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, pairwise, starmap
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from fastmine.data import arrow
from fastmine.data.extension_types import NAME_KEY, UUID
from fastmine.errors import InputError
from fastmine.io.formats import Opened, batch_rows
from fastmine.io.sources import File

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

_READ_BYTES = 1 << 16  # Without a buffer, a row group's whole column is read at once.
_BATCH_BYTES = 1 << 26
_SECTION_ROWS = 1 << 18
_CODED_ROWS = 1 << 20  # PyArrow makes the dictionary again for each batch.
_SPARK_KEY = b"org.apache.spark.version"


def open_parquet(file: File) -> Opened:
    open_in = partial(_open, source := file.random_access())
    parquet = open_in("us")
    leaves = list(zip(parquet.reader.column_paths, parquet.schema, strict=True))
    uuids = {path[0] for path, leaf in leaves if leaf.logical_type.type == "UUID"}
    int96s = {path[0] for path, leaf in leaves if leaf.physical_type == "INT96"}
    is_from_spark = _SPARK_KEY in (parquet.metadata.metadata or {})  # Which has no nanoseconds.

    def sections(names: list[str], keys: list[str]) -> list[Iterable[pa.RecordBatch]]:
        times = [] if is_from_spark else [name for name in names if name in int96s]
        is_finer = times and _has_nanoseconds(file.name, parquet, open_in("ns"), times)
        texts = [name for name in keys if _is_plain_text(schema.field(name))]

        def section(groups: range) -> Iterator[pa.RecordBatch]:
            own, coded = parquet, _coded_columns(parquet.metadata, groups, texts)
            if is_finer or coded or groups.start:
                own = open_in("ns" if is_finer else "us", parquet.metadata, coded)
            most_rows = _CODED_ROWS if coded else batch_rows(len(names))
            yield from _batches(own, names, groups, most_rows)

        # A file that goes through Python has one position, which readers would fight over.
        if not isinstance(source, pa.OSFile | pa.BufferReader):
            return [section(range(parquet.num_row_groups))]
        return list(map(section, _bundles(parquet.metadata)))

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        return chain.from_iterable(sections(names, []))

    schema = parquet.schema_arrow
    fields = [_as_uuids(field) if field.name in uuids else field for field in schema]
    return Opened(pa.schema(fields, schema.metadata), read, sections)


def _open(
    source: pa.NativeFile, int96_unit: str, metadata: Any = None, coded: list[str] | None = None
) -> "ParquetFile":
    from pyarrow.parquet import ParquetFile

    return ParquetFile(
        source,
        metadata=metadata,
        read_dictionary=coded,
        buffer_size=_READ_BYTES,
        pre_buffer=False,
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
    )


def _bundles(metadata: Any) -> list[range]:
    """The row groups, in runs that are worth a reader of their own. Only a lone run has no rows."""
    starts, n_rows = [0], 0
    for number in range(metadata.num_row_groups):
        size = metadata.row_group(number).num_rows
        if size and n_rows >= _SECTION_ROWS:
            starts.append(number)
            n_rows = 0
        n_rows += size
    return list(starmap(range, pairwise([*starts, metadata.num_row_groups])))


def _is_plain_text(field: pa.Field) -> bool:
    return field.type in (pa.string(), pa.large_string()) and not field.metadata


def _coded_columns(metadata: Any, groups: range, texts: list[str]) -> list[str]:
    """Those that are mostly stored as codes: a text that is written out takes over four bytes."""
    if not texts or not groups:
        return []
    group = metadata.row_group(groups.start)
    chunks = map(group.column, range(group.num_columns))
    sizes = {one.path_in_schema: one.total_uncompressed_size for one in chunks}
    return [name for name in texts if sizes[name] < 4 * group.num_rows]


def _batches(
    parquet: "ParquetFile", names: list[str], groups: range, most_rows: int
) -> Iterator[pa.RecordBatch]:
    for number in groups:  # Nested columns cannot span two of them.
        group = parquet.metadata.row_group(number)
        n_fitting = 1 + _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
        n_rows = min(most_rows, n_fitting)
        yield from parquet.iter_batches(n_rows, [number], names, use_threads=False)


def _has_nanoseconds(
    name: str, coarse: "ParquetFile", fine: "ParquetFile", times: list[str]
) -> bool:
    """Whether INT96 times need nanoseconds, in which all but the years 1678 to 2261 wrap around."""
    is_fine = is_far = False
    choice = times, range(fine.num_row_groups), batch_rows(len(times))
    for batches in zip(_batches(coarse, *choice), _batches(fine, *choice), strict=True):
        for pair in zip(*batches, strict=True):
            columns = [arrow.leaves(column).drop_null() for column in pair]
            if pa.types.is_timestamp(columns[0].type):
                micros, nanos = map(arrow.to_numpy, columns)
                is_fine |= bool((1000 * micros != nanos).any())
                is_far |= bool((abs(micros) >= 2**63 // 1000).any())
    if is_fine and is_far:
        raise InputError(
            f"{name} has INT96 times with nanoseconds, and others outside the years 1678 to 2261. "
            "No Arrow type holds both. Write them as text, or in microseconds."
        )
    return is_fine


def _as_uuids(field: pa.Field) -> pa.Field:
    """Older PyArrow reads Parquet's UUID as bare bytes."""
    if pa.types.is_list(field.type):
        return field.with_type(pa.list_(_as_uuids(field.type.value_field)))
    return field.with_metadata({NAME_KEY: UUID}) if field.type == pa.binary(16) else field
