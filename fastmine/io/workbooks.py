"""A sheet of a workbook as CSV text, because people lay both out in the same ways."""

import csv
import io
from collections.abc import Sequence
from datetime import datetime, time
from functools import partial
from typing import Any

from fastmine._extras import import_extra
from fastmine._memory import check_memory
from fastmine.data.names import some_of, suggestion
from fastmine.errors import InputError
from fastmine.ingest.numbers import marks_in
from fastmine.io.account import Account
from fastmine.io.read_options import TextOptions
from fastmine.io.sample import MAX_TITLE_ROWS, SAMPLE_ROWS, row_naming
from fastmine.io.sources import File, Stream, reading

_CELL_BYTES = 100  # As an object, and as text.


def sheet_as_csv(
    file: File, options: TextOptions, columns: Sequence[str], account: Account
) -> Stream:
    """The named sheet, or else the first with these `columns`. Lines keep the rows' numbers."""
    calamine = import_extra("python_calamine", extra="excel")
    with reading(file.name):
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.stream.read()))
        sheet = _chosen_sheet(file.name, book, options.sheet, columns, account)
        rows = _rows_of(file.name, sheet) if sheet else []
    first_row = sheet.start[0] if rows else 0
    for number, row in enumerate(rows, first_row + 1):
        for at in (at for at, cell in enumerate(row) if isinstance(cell, calamine.CellError)):
            warning = f"{file.name}, row {number}: read the error {row[at].value} as an empty cell."
            account.skipped("cells with an error", 1, warning)
            row[at] = ""
    text, mark = io.StringIO(), options.decimal or _decimal_mark(rows)
    text.write("\n" * first_row)
    csv.writer(text).writerows([_cell_text(cell, mark) for cell in row] for row in rows)
    return Stream(file.name, io.BytesIO(text.getvalue().encode()))


def _chosen_sheet(
    name: str, book: Any, wanted: str | None, columns: Sequence[str], account: Account
) -> Any:
    names = book.sheet_names
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if wanted is not None:
        found = [sheet for sheet in names if sheet.casefold() == str(wanted).casefold()]
        if not found:
            raise InputError(
                f"{name} has no sheet {wanted!r}.{suggestion(wanted, names)} "
                f"Its sheets are {some_of(names, 20)}."
            )
        return load(found[0])
    filled = [sheet for sheet in map(load, names) if sheet.start is not None]
    fitting = [sheet for sheet in filled if row_naming(columns, _top_rows(sheet)) is not None]
    first, *others = fitting or filled or [None]
    if first and others:
        account.warn(
            f"Read only the sheet {first.name!r} of {name}, and not "
            f"{some_of([sheet.name for sheet in others])}. Choose one with sheet=."
        )
    return first


def _rows_of(name: str, sheet: Any) -> list[list[Any]]:
    """One stray cell far from the table makes a cell of every place between them."""
    step = f"Reading {sheet.height:,} rows by {sheet.width:,} columns from {name}"
    way_out = "Delete any stray cells beyond the table, or save it as CSV."
    check_memory(_CELL_BYTES * sheet.height * sheet.width, step, way_out)
    return sheet.to_python(preserve_errors=True)


def _top_rows(sheet: Any) -> list[list[str]]:
    return [[str(cell).strip() for cell in row] for row in sheet.to_python(nrows=MAX_TITLE_ROWS)]


def _decimal_mark(rows: list[list[Any]]) -> str:
    """Where texts such as 0,5 show a decimal comma, a number spelt 1.234 would be read as 1234."""
    cells = {_cell_text(cell, ".") for row in rows[:SAMPLE_ROWS] for cell in row}
    return "," if marks_in(cells) == {","} else "."


def _cell_text(value: Any, mark: str) -> str:
    if isinstance(value, float):  # A workbook stores the code 71053 as 71053.0.
        return str(int(value)) if value.is_integer() else str(value).replace(".", mark)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
