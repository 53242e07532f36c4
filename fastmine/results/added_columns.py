"""Columns that users add to a result."""

from typing import Any

import numpy as np
import pyarrow as pa

from fastmine.data import arrow
from fastmine.data.labels import check_label_type
from fastmine.data.names import check_is_ordered
from fastmine.errors import InputError


def as_added(name: str, values: Any, n_rows: int) -> Any:
    """A checked copy: NumPy's int64 or float64 (NaN for a gap) if they hold it, or else Arrow's."""
    what = f"Column {name!r}"
    check_is_ordered(values, what)
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        raise InputError(
            f"{what} must have a value for each row, not be one {type(values).__name__}."
        )
    if len(values) != n_rows:
        raise InputError(f"{what} has {len(values):,} values for {n_rows:,} rows.")
    if _is_reordered(getattr(values, "index", None)):
        raise InputError(
            f"{what} is a Series whose rows have been reordered. To match it by its index, give "
            "its sort_index(). To match it by position, give its to_numpy()."
        )
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype in (np.int64, np.float64):
        return values.copy()  # Arrow's conversion would import pandas.
    try:
        is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
        column = arrow.plain(values if is_arrow else pa.array(values, from_pandas=True))
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise InputError(f"{what} must hold values of one type: {error!s:.200}") from error
    check_label_type(column.type, what)
    is_whole = pa.types.is_integer(column.type) and column.type != pa.uint64()
    if is_whole and not column.null_count:
        return arrow.to_numpy(column).astype(np.int64)
    is_real = pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)
    # Past 2**53 a float would change a number, such as an id.
    is_whole = (
        is_whole and np.abs(arrow.to_numpy(column.drop_null()).astype(float)).max(initial=0) < 2**53
    )
    if is_whole or is_real or pa.types.is_null(column.type):
        numbers = column.cast(pa.float64(), safe=False)
        return np.where(arrow.to_mask(numbers.is_valid()), arrow.to_numpy(numbers), np.nan)
    return column.cast(pa.large_string()) if arrow.is_text(column.type) else column


def _is_reordered(index: Any) -> bool:
    """Whether it is a pandas index of the row numbers that `to_pandas` gave, in another order."""
    if getattr(index, "is_monotonic_increasing", True):
        return False
    return index.dtype.kind == "i" and np.array_equal(np.sort(index), np.arange(len(index)))
