"""A sheet of a workbook as CSV text, because people lay both out in the same ways."""

import csv
import io
from datetime import datetime, time
from functools import partial
from typing import Any

from fastmine._extras import import_extra
from fastmine.data.cleaning import warn
from fastmine.data.names import some_of, suggestion
from fastmine.errors import InputError
from fastmine.io.sources import File, Stream, reading


def sheet_as_csv(file: File, wanted: str | None) -> Stream:
    """The sheet `wanted`, or else the first that has cells. Lines keep the rows' numbers."""
    calamine = import_extra("python_calamine", extra="excel")
    with reading(file.name):
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.stream.read()))
        sheet = _chosen_sheet(file.name, book, wanted)
        rows = sheet.to_python() if sheet else []
    text = io.StringIO()
    text.write("\n" * (sheet.start[0] if rows else 0))
    csv.writer(text).writerows([*map(_cell_text, row)] for row in rows)
    return Stream(file.name, io.BytesIO(text.getvalue().encode()))


def _chosen_sheet(name: str, book: Any, wanted: str | None) -> Any:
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
    filled = (sheet for sheet in map(load, names) if sheet.start is not None)
    first: Any = next(filled, None)
    if others := [sheet.name for sheet in filled]:
        warn(
            f"Read only the sheet {first.name!r} of {name}, and not {some_of(others)}. "
            "Choose one with sheet=."
        )
    return first


def _cell_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # A workbook stores the code 71053 as 71053.0.
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
