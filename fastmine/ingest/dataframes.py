"""Tables in memory: anything with an Arrow stream."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import pyarrow as pa

from fastmine._threads import Pool
from fastmine.data.arrow import as_declared, data_positions, plain
from fastmine.data.baskets import Baskets
from fastmine.errors import InputError
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.ingest.order_lines import BasketBuilder

BATCH_ROWS = 1 << 17  # A batch's temporaries stay in the cache.


def library_of(value: Any) -> str:
    """The name of the package that a value's type, or a base of it, comes from."""
    return _library_of(type(value))  # type: ignore[arg-type]


@lru_cache(maxsize=64)
def _library_of(kind: type) -> str:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "scipy")), "")


def streamable(value: Any) -> Any:
    """Polars has no Arrow stream before 1.3, and PyArrow is slow with its views before 18."""
    if library_of(value) != "polars" or not hasattr(value, "to_arrow"):
        return value
    is_direct = hasattr(value, "__arrow_c_stream__") and int(pa.__version__.split(".")[0]) >= 18
    return value if is_direct else value.to_arrow()


def index_ids(baskets: Any) -> pa.Array | None:
    """The ids in a pandas index that has names, as `groupby` and `crosstab` leave it."""
    index = getattr(baskets, "index", None) if library_of(baskets) == "pandas" else None
    if index is None or None in index.names:
        return None
    try:
        levels = whole_table(index.to_frame(index=False))
    except ValueError:  # Such as ids of mixed types, which mining does not need.
        return None
    columns = list(map(plain, levels.columns))
    if len(columns) == 1:
        return columns[0]
    return pa.StructArray.from_arrays(columns, levels.column_names)


def open_table(table: Any, names: Sequence[Any] | None = None) -> pa.RecordBatchReader:
    """The batches of a table. Of a data frame, only the columns in `names` are converted."""
    try:
        if isinstance(table, Mapping) or (library_of(table) == "pandas" and table.ndim == 2):
            named = table.items() if names is None else [(name, table[name]) for name in names]
            columns = [(str(name), _as_column(name, values)) for name, values in named]
            table = pa.table([column for _, column in columns], [name for name, _ in columns])
        elif library_of(table) == "polars" and hasattr(table, "collect_schema"):
            table = streamable(table.lazy().select(names or "*").collect())
        return _without_index(pa.RecordBatchReader.from_stream(table))
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise InputError(
            f"Cannot read a {type(table).__name__} as a table ({error!s:.200}). Give a PyArrow, "
            "pandas, Polars or DuckDB table, or open a file with read_transactions."
        ) from error


def _without_index(reader: pa.RecordBatchReader) -> pa.RecordBatchReader:
    kept = data_positions(reader.schema)
    if len(kept) == len(reader.schema):
        return reader
    schema = pa.schema([reader.schema.field(at) for at in kept])
    return pa.RecordBatchReader.from_batches(schema, (batch.select(kept) for batch in reader))


def _as_column(name: Any, values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray) or library_of(values) == "polars":
        return streamable(values)
    if isinstance(values, str):
        raise InputError(f"Column {name!r} must be a sequence of values, not one text.")
    if library_of(values) == "pandas" and hasattr(values, "iloc"):
        values = values.sparse.to_dense() if hasattr(values, "sparse") else values
        kind = getattr(getattr(values.dtype, "categories", None), "dtype", values.dtype)
        if str(kind).startswith(("interval", "period")):  # Old PyArrow fails on their categories.
            values = values.astype("category").cat.rename_categories(str)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError) as error:
        raise InputError(f"Column {name!r} must hold values of one type: {error!s:.200}") from error


def column_names(table: Any) -> list[Any] | None:
    """The names of a table's columns, found without reading it. None if it is not a table."""
    if library_of(table) == "polars":
        return table.collect_schema().names() if hasattr(table, "collect_schema") else None
    if library_of(table) == "pandas":
        return table.columns.tolist() if table.ndim == 2 else None
    if isinstance(table, pa.Table | pa.RecordBatch | pa.RecordBatchReader):
        return table.schema.names
    is_relation = hasattr(table, "__arrow_c_stream__") and hasattr(table, "columns")
    return list(table.columns) if is_relation else None


def small_batches(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """The reader's rows, in batches of at most BATCH_ROWS."""
    try:
        for batch in as_declared(reader, reader.schema):
            for start in range(0, len(batch), BATCH_ROWS):
                yield batch.slice(start, BATCH_ROWS)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Reading the table failed part of the way: {error}") from error


def whole_table(table: Any) -> pa.Table:
    """All rows of a table."""
    reader = open_table(table)
    batches = list(small_batches(reader))
    whole = pa.Table.from_batches(batches, None if batches else reader.schema)
    check_was_read(table, len(whole))
    return whole


def check_was_read(table: Any, n_rows: int) -> None:
    """A stream gives its rows once, and after that none, with no error of its own."""
    if not n_rows and not hasattr(table, "__len__") and not library_of(table):
        raise InputError("The stream gave no rows. It is empty, or it has been read already.")


def from_table(table: Any, columns: ColumnRoles, cleaning: Cleaning) -> Baskets:
    if library_of(table) == "pandas" and table.ndim == 2:
        levels = [name for name in table.index.names if name is not None and name not in table]
        table = table.reset_index(levels) if levels else table
    names = list(table) if isinstance(table, Mapping) else column_names(table)
    reader = open_table(table, None if names is None else columns.among(names).names)
    columns = columns.among(reader.schema.names)
    builder, n_rows = BasketBuilder(columns, cleaning), 0
    batches = (batch.select(columns.names) for batch in small_batches(reader))
    for batch in batches:
        builder.add(batch)
        if (n_rows := n_rows + len(batch)) >= BATCH_ROWS:  # A small table starts no thread.
            with Pool(cleaning.n_threads) as pool:
                for part in pool.imap(builder.encode, batches):
                    builder.append(part)
    check_was_read(table, n_rows)
    if not n_rows:  # An empty result still has the columns' types.
        builder.add(pa.RecordBatch.from_pylist([], reader.schema))
    return builder.finish()
