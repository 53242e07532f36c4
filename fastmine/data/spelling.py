"""Labels and keys of any type, as text and as Python's values."""

from contextlib import suppress
from typing import Any

import pyarrow as pa

from fastmine.data import arrow, compute as pc


def as_text(values: pa.Array) -> pa.Array:
    """Single values as text. Floats keep every digit, and never look like integers."""
    values = arrow.plain(values)
    if pa.types.is_floating(values.type):
        distinct = values.dictionary_encode()  # Spelling a float is slow, and measures repeat.
        texts = distinct.dictionary.cast(pa.large_string())
        return pc.replace_substring_regex(texts, r"^-?\d+$", r"\0.0").take(distinct.indices)
    if pa.types.is_duration(values.type):  # Arrow would give the bare number.
        unit, nothing = arrow.from_strings([values.type.unit, ""])
        return pc.binary_join_element_wise(values.cast(pa.large_string()), unit, nothing)
    if pa.types.is_fixed_size_binary(values.type):
        values = values.cast(pa.large_binary())
    try:
        return pc.cast(values, pa.large_string())
    except pa.ArrowInvalid:
        if pa.types.is_timestamp(values.type):  # In a zone that PyArrow does not know
            return values.cast(pa.timestamp(values.type.unit, "UTC")).cast(pa.large_string())
        return arrow.from_values(list(map(_decoded, values.to_pylist())))


def _decoded(value: bytes | None) -> str | None:
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return repr(value)


def as_python(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """`to_pylist` for showing values. Times that Python would round or cannot hold become text."""
    column = arrow.plain(column)
    if arrow.is_list(column.type):
        lengths, items = arrow.unnested(column)
        values, ends = as_python(items), lengths.cumsum().tolist()
        return [values[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    if pa.types.is_struct(column.type):
        return rows_of(pa.Table.from_struct_array(column))
    if column.type != pa.time64("ns") or not (arrow.to_numpy(column) % 1000).any():
        with suppress(OverflowError, ValueError):  # The year 10000, or nanoseconds without pandas
            return column.to_pylist()
    return as_text(column).to_pylist()


def as_series(column: pa.Array) -> Any:
    """`to_pandas`, but with text for the times that Python cannot hold."""
    try:
        return column.to_pandas()
    except ValueError:
        return as_text(column).to_pandas()


def columns_of(table: pa.Table | pa.RecordBatch) -> dict[str, list[Any]]:
    """`to_pydict`, by `as_python`."""
    return dict(zip(table.schema.names, map(as_python, table.columns), strict=True))


def rows_of(table: pa.Table) -> list[dict[str, Any]]:
    """`to_pylist`, by `as_python`."""
    columns = columns_of(table)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
