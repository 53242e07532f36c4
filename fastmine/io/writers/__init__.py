"""Writing results, and other tables, a batch at a time."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow as pa

from fastmine._files import PathOrFile
from fastmine._log import Step
from fastmine._threads import Pool
from fastmine.errors import InputError
from fastmine.io.stored_format import table_writer
from fastmine.io.targets import format_of, name_of, writing
from fastmine.io.writers import parquet
from fastmine.io.writers.coded import CodedBatches
from fastmine.io.writers.excel import check_fits, write_workbook
from fastmine.io.writers.text_formats import CsvLines, FimiLines, JsonLines, csv_header

Batches = Iterable[pa.RecordBatch]

FORMATS = ("parquet", "arrow", "csv", "jsonl", "dat", "xlsx")

_LINES = {"csv": CsvLines, "jsonl": JsonLines, "dat": FimiLines}
_FIMI_COLUMNS = (["items", "count"], ["antecedent", "consequent"])
_LINES_AT_ONCE = 1 << 14
_TEXT_BYTES = 1 << 21  # For each thread. Spelling them out takes several times as much.
_ROW_GROUP_BYTES = 1 << 24


def write_batches(
    schema: pa.Schema,
    batches: Batches,
    path: PathOrFile,
    *,
    filesystem: Any = None,
    format: str | None = None,
    n_threads: int | None = None,
    n_rows: int = 0,
) -> int:
    """Write record batches as `Itemsets.write` writes its own, and give the number of rows.

    `n_rows`, where it is known, lets a table that is too long for a workbook be refused at once.

    Raises:
        InputError: The format is unknown, or the file cannot be written.

    Example:
        >>> import fastmine as fm
        >>> from fastmine.io.writers import write_batches
        >>> reader = fm.stream_itemsets([range(3)], min_count=1)
        >>> write_batches(reader.schema, reader, "itemsets.csv")
        7
    """
    step, format = Step("write"), format_of(path, FORMATS, format)
    if format == "xlsx":
        check_fits(n_rows)
    with writing(path, filesystem) as file:
        if format in _LINES:
            n_rows = write_text(schema, batches, file, format, n_threads=n_threads)
        elif format == "xlsx":
            n_rows = write_workbook(schema, batches, file)
        elif format == "parquet" and isinstance(batches, CodedBatches) and parquet.takes(schema):
            n_rows = parquet.write_coded(schema, batches, file, n_threads)
        else:
            n_rows = _write_columns(schema, batches, file, format)
    step.done("%s: %d rows written", name_of(path), n_rows)
    return n_rows


def write_text(
    schema: pa.Schema,
    batches: Batches,
    stream: IO[bytes],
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
    format = format_of(stream, _LINES, extension)
    if format == "dat" and schema.names[:2] not in _FIMI_COLUMNS:
        raise InputError(
            f"A .dat file has no place for the column {schema.names[0]!r}. Write .csv or .parquet."
        )
    if format == "csv":
        stream.write(csv_header(schema))
    with Pool(n_threads) as pool:
        if isinstance(batches, CodedBatches):
            lines, batch_of = _LINES[format](batches.labels, batches.n_rows), batches.coded()
            texts = pool.imap(lambda span: lines(batch_of(span)), batches.cut(_LINES_AT_ONCE))
        else:
            texts = pool.imap(_LINES[format](), _pieces(batches))
        n_rows = 0
        for n_lines, text in texts:
            stream.write(text.data)
            n_rows += n_lines
    return n_rows


def _write_columns(schema: pa.Schema, batches: Batches, file: IO[bytes], format: str) -> int:
    """Small batches wait for others, since each table is a row group of a Parquet file."""
    n_rows = 0
    with table_writer(file, schema, format) as writer:
        for some in _gathered(batches, _ROW_GROUP_BYTES):
            writer.write_table(pa.Table.from_batches(some))
            n_rows += sum(map(len, some))
    return n_rows


def _pieces(batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        n_lines = min(_LINES_AT_ONCE, 1 + len(batch) * _TEXT_BYTES // (1 + batch.nbytes))
        yield from (batch.slice(start, n_lines) for start in range(0, len(batch), n_lines))


def _gathered(batches: Batches, least_bytes: int) -> Iterator[list[pa.RecordBatch]]:
    waiting, n_bytes = [], 0
    for batch in batches:
        waiting.append(batch)
        if (n_bytes := n_bytes + batch.nbytes) >= least_bytes:
            yield waiting
            waiting, n_bytes = [], 0
    if waiting:
        yield waiting
