"""Dates as numbers: the days since 1970-01-01, in UTC where there is a time zone."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data import arrow
from fastmine.data.labels import is_blank
from fastmine.errors import InputError
from fastmine.ingest.cells import MISSING_WORDS
from fastmine.linear.design.matrices import Floats

ISO = "ISO"  # Also stands for a column that has a type of its own.

_TICKS_PER_DAY = {unit: 86_400 * 1000**at for at, unit in enumerate(("s", "ms", "us", "ns"))}
_DATE = re.compile(r"(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4})([ T]\d\d?:\d\d.*)?")
_ORDERS = ("%Y/%m/%d", "%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", "T%H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_PROBE = 100


def holds_dates(column: pa.Array) -> bool:
    """Whether it has a type for dates, times or durations, or is text that mostly spells dates."""
    if not arrow.is_text(column.type):
        return pa.types.is_temporal(column.type)
    cells = set(column.drop_null()[:_PROBE].to_pylist()) - {"", *MISSING_WORDS}
    return 2 * sum(bool(_DATE.fullmatch(cell)) for cell in cells) > len(cells)


def as_days(name: str, column: pa.Array, usual: str = ISO) -> tuple[Floats, str]:
    """The days, with NaN for null, and the spelling that they had. `usual` settles a doubt."""
    if arrow.is_text(column.type):
        encoded = arrow.with_nulls(column, is_blank(column)).dictionary_encode()
        times, usual = _parsed(name, encoded.dictionary, usual)
        column = times.take(encoded.indices)
    elif not pa.types.is_temporal(column.type) or pa.types.is_interval(column.type):
        raise InputError(f"Column {name!r} holds {column.type}, where the model has dates.")
    kind = column.type
    per_day = 1 if kind == pa.date32() else _TICKS_PER_DAY[getattr(kind, "unit", "ms")]
    ticks = arrow.to_numpy(column.view(pa.int32() if kind.bit_width == 32 else pa.int64()))
    return np.where(arrow.to_mask(column.is_null()), np.nan, ticks / per_day), usual


def _parsed(name: str, cells: pa.Array, usual: str) -> tuple[pa.Array, str]:
    for unit, zone in (("us", None), ("us", "UTC"), ("ns", None), ("ns", "UTC")):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.timestamp(unit, zone)), usual
    readings = {order: _read(cells, order) for order in _ORDERS if usual in (ISO, order)}
    best = min(readings, key=lambda order: readings[order].null_count)
    if readings[best].null_count:
        stray = cells[int(arrow.to_mask(readings[best].is_null()).argmax())].as_py()
        raise InputError(
            f"Column {name!r} holds {stray!r:.40}, which is not spelt as its dates are. "
            "Correct or empty that cell."
        )
    fitting = [times for times in readings.values() if not times.null_count]
    if any(times != readings[best] for times in fitting):
        raise InputError(
            f"Column {name!r} has dates such as {cells[0].as_py()!r}, which could start with the "
            "day or with the month. Write them as in 2024-01-31."
        )
    return readings[best], best if len(fitting) == 1 else usual


def _read(cells: pa.Array, order: str) -> Any:
    """The times, with null for a cell that has another spelling."""
    tries = (pc.strptime(cells, order + time, "s", error_is_null=True) for time in _TIMES)
    return pc.coalesce(*tries)
