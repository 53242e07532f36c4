"""Dates as numbers: the days since 1970-01-01, in UTC where there is a time zone."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine.data import arrow, compute as pc
from fastmine.data.labels import is_blank
from fastmine.errors import InputError
from fastmine.ingest.cells import MISSING_WORDS
from fastmine.linear.design.matrices import Floats

# The spellings of a column, besides `_ORDERS`.
_ISO = "ISO"  # Also for dates that have a type of their own, or whose order is not known.
_DURATION = "duration"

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


def spelling_of(name: str, parts: Iterable[pa.Array]) -> str:
    """Sorted dates may take many rows to tell the day from the month, so it reads on until then."""
    for part in parts:
        if not arrow.is_text(part.type):
            return _DURATION if _is_duration(part.type) else _ISO
        if _as_iso(cells := _distinct(part).dictionary) is not None:
            return _ISO
        if len(readings := _readings(name, cells, _ISO)) == 1:
            return next(iter(readings))
    return _ISO


def spelling_for(name: str, fitted: str, parts: Iterable[pa.Array]) -> str:
    """That of other rows, which must tell the day from the month if the fitted ones did not."""
    found = spelling_of(name, parts) if fitted == _ISO else fitted
    return fitted if found == _DURATION else found


def as_days(name: str, column: pa.Array, spelling: str) -> Floats:
    """With NaN for null. ISO dates are understood whatever the spelling was."""
    kind, wants_durations = column.type, spelling == _DURATION
    is_date = arrow.is_text(kind) or pa.types.is_date(kind) or pa.types.is_timestamp(kind)
    if not (_is_duration(kind) if wants_durations else is_date):
        wanted = "durations" if wants_durations else "dates"
        raise InputError(f"Column {name!r} holds {kind}, where the model has {wanted}.")
    if arrow.is_text(kind):
        encoded = _distinct(column)
        column = _parsed(name, encoded.dictionary, spelling).take(encoded.indices)
        kind = column.type
    per_day = 1 if kind == pa.date32() else _TICKS_PER_DAY[getattr(kind, "unit", "ms")]
    ticks = arrow.to_numpy(column.view(pa.int32() if kind.bit_width == 32 else pa.int64()))
    return np.where(arrow.to_mask(column.is_null()), np.nan, ticks / per_day)


def _is_duration(kind: pa.DataType) -> bool:
    """A time of day is the duration since midnight."""
    return bool(pa.types.is_duration(kind) or pa.types.is_time(kind))


def _distinct(column: pa.Array) -> pa.DictionaryArray:
    return arrow.with_nulls(column, is_blank(column)).dictionary_encode()


def _parsed(name: str, cells: pa.Array, spelling: str) -> pa.Array:
    if (times := _as_iso(cells)) is not None:
        return times
    times, *others = _readings(name, cells, spelling).values()
    if any(other != times for other in others):
        raise InputError(
            f"Column {name!r} has dates such as {cells[0].as_py()!r}, which could start with the "
            "day or with the month. Write them as in 2024-01-31."
        )
    return times


def _as_iso(cells: pa.Array) -> pa.Array | None:
    for unit, zone in (("us", None), ("us", "UTC"), ("ns", None), ("ns", "UTC")):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.timestamp(unit, zone))
    return None


def _readings(name: str, cells: pa.Array, spelling: str) -> dict[str, pa.Array]:
    """The times, in each order that suits all the cells."""
    readings = {order: _read(cells, order) for order in _ORDERS if spelling in (_ISO, order)}
    best = min(readings.values(), key=lambda times: times.null_count)
    if best.null_count:
        stray = cells[int(arrow.to_mask(best.is_null()).argmax())].as_py()
        raise InputError(
            f"Column {name!r} holds {stray!r:.40}, which is no date in the column's spelling. "
            "Correct or empty that cell."
        )
    return {order: times for order, times in readings.items() if not times.null_count}


def _read(cells: pa.Array, order: str) -> Any:
    """The times, with null for a cell that has another spelling or names no real day."""
    tries = (pc.strptime(cells, order + time, "s", error_is_null=True) for time in _TIMES)
    times = pc.coalesce(*tries)
    # Some releases of Arrow take 31 February for a day in March.
    pattern = re.sub("%[Ym]", " *[0-9]+", order).replace("%d", " *(?P<day>[0-9]{1,2})")
    days = pc.struct_field(pc.extract_regex(cells, pattern), 0).cast(pa.int64())
    return arrow.with_nulls(times, ~arrow.to_mask(pc.equal(days, pc.day(times))))
