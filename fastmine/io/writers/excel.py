"""Workbooks, through XlsxWriter."""

import json
import math
from collections.abc import Iterable
from datetime import date
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa

from fastmine import __version__
from fastmine._extras import import_extra
from fastmine.data.spelling import as_python
from fastmine.errors import InputError
from fastmine.results.display import brief
from fastmine.results.schemas import METADATA_KEY

MAX_ROWS = 1_048_575  # Below the header
_MAX_TEXT = 32_767
_MAX_EXACT = 10**15  # Excel keeps 15 digits.
_FIRST_YEAR = 1900  # Excel has no earlier date, and a day too many in this year.
_NARROWEST, _WIDEST = 10, 60


def check_fits(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(
            f"An Excel sheet holds {MAX_ROWS:,} rows, and this result has more. Keep the best with "
            "top_k, or with sort and head, or write .parquet or .csv."
        )


def write_workbook(schema: pa.Schema, batches: Iterable[pa.RecordBatch], file: IO[bytes]) -> int:
    """A sheet of the rows, and for itemsets or rules a sheet of their settings."""
    xlsxwriter = import_extra("xlsxwriter", extra="excel")
    gathered, n_rows = [], 0
    for batch in batches:  # Writing cells is slow, so find out first whether they fit.
        gathered.append(batch)
        n_rows += len(batch)
        check_fits(n_rows)
    description = json.loads((schema.metadata or {}).get(METADATA_KEY, "{}"))
    rows = (row for batch in gathered for row in zip(*map(as_python, batch.columns), strict=True))
    with TemporaryDirectory() as scratch:
        book = xlsxwriter.Workbook(
            file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        _fill_sheet(book, description.get("holds", "rows").capitalize(), schema.names, rows)
        if description:
            _fill_sheet(book, "Settings", ["setting", "value"], _settings(description))
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from error  # The OSError inside
    return n_rows


def _settings(description: dict[str, Any]) -> list[tuple[str, Any]]:
    known = {"n_transactions": description["n_transactions"], **description["settings"]}
    known = {name: brief(one) if isinstance(one, list) else one for name, one in known.items()}
    return [*((k, v) for k, v in known.items() if v is not None), ("fastmine", __version__)]


def _fill_sheet(book: Any, title: str, names: list[str], rows: Iterable[tuple[Any, ...]]) -> None:
    sheet = book.add_worksheet(title)
    bold, plain = book.add_format({"bold": True, "bottom": 1}), book.add_format()
    decimals = book.add_format({"num_format": "[=0]0;[<0.001]0.00E+00;0.0000"})
    signed = book.add_format({"num_format": "0.0000"})
    days = book.add_format({"num_format": "yyyy-mm-dd"})
    widths = [len(name) + 3 for name in names]  # With room for the filter's button
    for column, name in enumerate(names):
        _write_text(sheet, 0, column, name, bold)
    row = 0
    for row, values in enumerate(rows, 1):
        for column, value in enumerate(values):
            if type(value) is float and math.isfinite(value):
                sheet.write_number(row, column, value, signed if value < 0 else decimals)
            elif type(value) is int and abs(value) < _MAX_EXACT:
                sheet.write_number(row, column, value)
            elif type(value) is bool:
                sheet.write_boolean(row, column, value)
            elif type(value) is date and value.year > _FIRST_YEAR:
                sheet.write_datetime(row, column, value, days)
                widths[column] = max(widths[column], len("2000-01-01") + 1)
            elif value is not None and value == value:
                text = _readable(value)
                widths[column] = max(widths[column], len(text) + 1)
                _write_text(sheet, row, column, text, plain)
    for column, width in enumerate(widths):
        sheet.set_column(column, column, min(max(width, _NARROWEST), _WIDEST))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, row, len(names) - 1)


def _readable(value: Any) -> str:
    if isinstance(value, dict):
        value = list(value.values())
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    """A cell of text, which is never a formula, a link or a number."""
    # Excel counts UTF-16 units, of which an emoji is two.
    if 2 * len(text) > _MAX_TEXT and (length := len(text.encode("utf-16-le")) // 2) > _MAX_TEXT:
        raise InputError(
            f"An Excel cell holds {_MAX_TEXT:,} characters, and row {row:,} needs {length:,}. "
            "Write .parquet or .csv."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)
