"""Writing results, and other tables, a batch at a time."""

import os
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from fastmine._files import FilePath, replacing
from fastmine._threads import Pool
from fastmine.errors import InputError
from fastmine.io.writers.excel import check_fits, write_workbook
from fastmine.io.writers.text_formats import csv_header, csv_lines, fimi_lines, json_lines

Batches = Iterable[pa.RecordBatch]

EXTENSIONS = (".parquet", ".arrow", ".csv", ".jsonl", ".dat", ".xlsx")

_LINES = {".csv": csv_lines, ".jsonl": json_lines, ".dat": fimi_lines}
_FIMI_COLUMNS = (["items", "count"], ["antecedent", "consequent"])
_LINES_AT_ONCE = 1 << 14
_ROW_GROUP_BYTES = 1 << 24


def write_batches(
    schema: pa.Schema,
    batches: Batches,
    path: FilePath,
    *,
    n_threads: int | None = None,
    n_rows: int = 0,
) -> int:
    """Write record batches in the format of `path`'s extension, and give the number of rows.

    The file is left whole or as it was. `n_rows`, where it is known, lets a table that is too long
    for a workbook be refused at once.

    Raises:
        InputError: The extension is unknown, or the file cannot be written.

    Example:
        >>> import fastmine as fm
        >>> from fastmine.io.writers import write_batches
        >>> reader = fm.stream_itemsets([range(3)], min_count=1)
        >>> write_batches(reader.schema, reader, "itemsets.csv")
        7
    """
    extension = format_of(path)
    if extension == ".xlsx":
        check_fits(n_rows)
    with replacing(path) as draft, draft.open("wb") as file:
        if extension in _LINES:
            return write_text(schema, batches, file, extension, n_threads=n_threads)
        if extension == ".xlsx":
            return write_workbook(schema, batches, file)
        return _write_columns(schema, batches, file, extension)


def write_text(
    schema: pa.Schema,
    batches: Batches,
    stream: BinaryIO,
    extension: str = ".csv",
    *,
    n_threads: int | None = None,
) -> int:
    """Write batches to a binary `stream` as .csv, .jsonl or .dat, and give the number of rows.

    Example:
        >>> import fastmine as fm
        >>> import io
        >>> from fastmine.io.writers import write_text
        >>> reader, stream = fm.stream_itemsets([["tea"]], min_count=1), io.BytesIO()
        >>> write_text(reader.schema, reader, stream, ".dat"), stream.getvalue()
        (1, b'tea (1)\\n')
    """
    if extension == ".dat" and schema.names[:2] not in _FIMI_COLUMNS:
        raise InputError(
            f"A .dat file has no place for the column {schema.names[0]!r}. Write .csv or .parquet."
        )
    if extension == ".csv":
        stream.write(csv_header(schema))
    pieces = (
        batch.slice(start, _LINES_AT_ONCE)
        for batch in batches
        for start in range(0, len(batch), _LINES_AT_ONCE)
    )
    n_rows = 0
    with Pool(n_threads) as pool:
        while some := list(islice(pieces, 4 * min(pool.n_threads, 16))):
            for text in pool.map(_LINES[extension], some):
                stream.write(text.data)
            n_rows += sum(map(len, some))
    return n_rows


def format_of(path: FilePath, extensions: tuple[str, ...] = EXTENSIONS) -> str:
    """The extension of `path` in lower case, which must be among `extensions`."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the path of a file to write, not a {type(path).__name__}.")
    extension = Path(path).suffix.lower()
    if extension not in extensions:
        raise InputError(
            f"Cannot write {path}: its name must end in one of {', '.join(extensions)}."
        )
    return extension


def _write_columns(schema: pa.Schema, batches: Batches, file: BinaryIO, extension: str) -> int:
    """Small batches wait for others, since each table is a row group of a Parquet file."""
    open_writer = pa.ipc.new_file
    if extension == ".parquet":
        from pyarrow.parquet import ParquetWriter

        open_writer = partial(ParquetWriter, write_page_checksum=True)
    waiting, n_bytes, n_rows = [], 0, 0
    with open_writer(file, schema) as writer:
        for batch in batches:
            waiting.append(batch)
            n_bytes, n_rows = n_bytes + batch.nbytes, n_rows + len(batch)
            if n_bytes >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(waiting))
                waiting, n_bytes = [], 0
        if waiting:
            writer.write_table(pa.Table.from_batches(waiting))
    return n_rows
