"""Whatever a user passes as X, turned into a design matrix without a needless copy.

Some messages hold phrases that scikit-learn's estimator checks look for.
"""

import sys
from dataclasses import replace
from itertools import compress, starmap
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastmine._threads import Pool, even_spans
from fastmine.errors import InputError
from fastmine.linear.design.labels import (
    column_names,
    column_positions,
    is_baskets,
    is_instance,
    item_names,
)
from fastmine.linear.design.matrices import DenseDesign, Design, SparseDesign

if TYPE_CHECKING:
    import pyarrow as pa

    from fastmine.data.baskets import Baskets

MAX_COLUMNS = 2**31 - 1
# Copying a frame with fewer of either is quicker than visiting its columns.
_SMALL_CELLS, _FEW_ROWS = 1 << 18, 4096


class NotNumbers(InputError, TypeError):
    """A value that should be a number is of another type."""


def as_design(X: Any, pool: Pool, wanted: list[str] | None = None) -> Design:
    """Read X. If it has named columns, `wanted` picks and orders them.

    Cells are not yet checked for NaN: any pass over them shows whether there is one to look for.
    """
    if isinstance(X, np.ndarray):
        return _from_array(X, pool)
    if isinstance(X, Design):
        return replace(X, pool=pool)
    if is_baskets(X):
        return _from_baskets(X, pool, wanted)
    if is_sparse(X):
        return _from_sparse(X, pool)
    if not is_table(X := collected(X)):
        return _from_array(X, pool)
    names, is_pandas = column_names(X, wanted), is_instance(X, "pandas", "DataFrame")
    if positions := column_positions(names, wanted):
        X, names = X.iloc[:, positions] if is_pandas else X.select(wanted), wanted
    _check_shape(X.shape)
    design = _from_pandas(X, pool) if is_pandas else _from_arrow(X, pool)
    design.names = names
    return design


def is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def is_table(X: Any) -> bool:
    is_frame = is_instance(X, "pandas", "DataFrame") or is_instance(X, "polars", "DataFrame")
    return is_frame or is_instance(X, "pyarrow", "Table")


def collected(X: Any) -> Any:
    """X, or the table that it stands for if it is a query or an Arrow stream."""
    X = X.collect() if is_instance(X, "polars", "LazyFrame") else X
    if is_instance(X, "polars", "DataFrame"):
        indices = [name for name in X.columns if name.startswith("__index_level_")]
        return X.drop(indices) if indices else X
    is_stream = hasattr(X, "__arrow_c_stream__") and len(getattr(X, "shape", (0, 0))) == 2
    return arrow_table(X) if is_stream and not is_instance(X, "pandas", "DataFrame") else X


def arrow_table(X: Any) -> "pa.Table":
    import pyarrow as pa

    from fastmine.data.arrow import data_positions
    from fastmine.ingest.dataframes import streamable

    try:
        X = streamable(X)
        table = X if isinstance(X, pa.Table) else pa.RecordBatchReader.from_stream(X).read_all()
    except pa.ArrowInvalid as error:
        raise InputError(f"X must be a table with a column for each feature: {error}.") from error
    positions = data_positions(table.schema)
    return table.select(positions) if len(positions) < table.num_columns else table


def has_only_numbers(table: Any) -> bool:
    if is_instance(table, "pandas", "DataFrame"):
        return all(dtype.kind in "biufc" for dtype in set(table.dtypes.tolist()))
    if is_instance(table, "polars", "DataFrame"):
        kinds = {dtype.base_type() for dtype in table.dtypes}  # Instances are slow to compare.
        return all(kind.is_numeric() or kind.__name__ == "Boolean" for kind in kinds)
    return all(map(is_numeric, set(table.schema.types)))


def float32_columns(X: Any, design: Design) -> NDArray[np.bool_]:
    """Which columns of the design were float32 in X, which it was read from."""
    if isinstance(X, Design):
        return X.was_float32
    X = X.clear().collect() if is_instance(X, "polars", "LazyFrame") else X
    if not is_table(X):
        return np.full(design.n_columns, getattr(X, "dtype", None) == np.float32)
    kinds = X.schema.types if is_instance(X, "pyarrow", "Table") else X.dtypes
    marks = [str(kind).lower() in ("float32", "float") for kind in kinds]  # Arrow says "float".
    if not design.names:
        return np.array(marks)
    marked = set(compress(column_names(X, design.names) or [], marks))
    return np.array([name in marked for name in design.names])


def as_floats(values: Any, name: str) -> NDArray[Any]:
    """An array of float32 where that holds the values exactly, else of float64."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "cmM":
            is_narrow = array.dtype.itemsize <= 2 or array.dtype == np.float32
            return array.astype(np.float32 if is_narrow else np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise NotNumbers(f"{name} must hold only numbers: {error}.") from error
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {name} must hold real numbers.")
    raise NotNumbers(f"{name} holds dates or durations. Convert them to numbers.")


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(
            f"X must have rows and columns, but its shape is {shape}. Reshape your data: "
            "x.reshape(-1, 1) for one feature, or x.reshape(1, -1) for one row."
        )
    if not shape[0]:
        raise InputError(f"X has no rows (shape={shape}).")
    if not shape[1]:
        raise InputError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if shape[1] > MAX_COLUMNS:
        raise InputError(f"X has {shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}.")


def _from_array(X: Any, pool: Pool) -> Design:
    if type(X) is np.ndarray and X.dtype.kind in "biu" and X.size > _SMALL_CELLS and X.ndim == 2:
        X = _converted(X, pool)
    matrix = as_floats(X, "X")
    _check_shape(matrix.shape)
    return DenseDesign.from_matrix(matrix, pool)


def _converted(whole: NDArray[Any], pool: Pool) -> NDArray[Any]:
    """`as_floats` on all threads."""
    floats = np.empty_like(whole, as_floats(whole[:0], "X").dtype)
    spans = starmap(slice, even_spans(len(whole), pool.n_threads))
    pool.map(lambda rows: np.copyto(floats[rows], whole[rows]), spans)
    return floats


def _from_sparse(X: Any, pool: Pool) -> Design:
    _check_shape(X.shape)
    if X.format in ("csr", "csc"):
        _check_indices(X)
    if X.dtype.kind == "c":
        as_floats(np.empty(0, X.dtype), "X")
    matrix = X.tocsr()
    if matrix.dtype != np.float64:
        parts = matrix.data.astype(np.float64), matrix.indices, matrix.indptr
        matrix = type(matrix)(parts, shape=matrix.shape)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    design = SparseDesign.from_csr(matrix, pool)
    if X.format == "csc" and X.dtype == np.float64 and X.has_canonical_format:
        design.by_column = X
    return design


def _check_indices(X: Any) -> None:
    """SciPy builds a matrix from any arrays, and both it and the kernels then trust them."""
    n_major, n_minor = X.shape if X.format == "csr" else X.shape[::-1]
    offsets, indices = X.indptr, X.indices
    is_valid = (
        len(offsets) == n_major + 1
        and offsets[0] == 0
        and offsets[-1] <= min(len(indices), len(X.data))
        and (offsets[:-1] <= offsets[1:]).all()
        and indices.view(f"u{indices.itemsize}").max(initial=0) < n_minor
    )
    if not is_valid:
        raise damaged_error()


def damaged_error() -> InputError:
    return InputError("The sparse matrix X is damaged: its indices do not fit its shape.")


def _from_baskets(baskets: "Baskets", pool: Pool, wanted: list[str] | None) -> Design:
    from scipy.sparse import csr_matrix

    names = item_names(baskets)
    parts = np.ones(baskets.n_entries), baskets.matrix.codes, baskets.matrix.offsets
    matrix = csr_matrix(parts, shape=(len(baskets), len(names)))
    if wanted is not None and names != wanted:  # Items that the model never saw have no effect.
        position_of = {name: at for at, name in enumerate(names)}
        matrix.resize(len(baskets), len(names) + 1)
        matrix, names = matrix[:, [position_of.get(name, len(names)) for name in wanted]], wanted
    design = _from_sparse(matrix, pool)
    design.names = names
    return design


def _is_small(frame: Any) -> bool:
    n_rows, n_columns = frame.shape
    return n_rows * n_columns < _SMALL_CELLS or n_rows < _FEW_ROWS


def _from_pandas(frame: Any, pool: Pool) -> Design:
    dtypes = set(frame.dtypes.tolist())
    is_plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
    if is_plain and (_is_small(frame) or (len(dtypes) == 1 and _wraps_one_array(frame))):
        return _from_array(frame.to_numpy(np.result_type(*dtypes)), pool)
    if all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
        return _from_sparse(frame.sparse.to_coo(), pool)
    return DenseDesign.from_columns([_pandas_column(*item) for item in frame.items()], pool)


def _wraps_one_array(frame: Any) -> bool:
    """Whether `to_numpy` will copy nothing, as two rows of the frame show."""
    return np.may_share_memory(frame.iloc[:2].to_numpy(), frame.iloc[:2].to_numpy())


def _pandas_column(name: Any, column: Any) -> NDArray[Any]:
    if isinstance(column.dtype, np.dtype):
        values = column.to_numpy()
    elif column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        raise _not_numeric(name, column.dtype)
    return np.ascontiguousarray(as_floats(values, f"The column {name!r}"))


def _not_numeric(name: Any, kind: Any) -> InputError:
    return NotNumbers(f"The column {name!r} holds {kind}, not numbers. Encode it or leave it out.")


def _from_arrow(table: Any, pool: Pool) -> Design:
    if is_instance(table, "polars", "DataFrame") and _is_small(table) and has_only_numbers(table):
        return _from_array(table.to_numpy(), pool)
    table = arrow_table(table)
    return DenseDesign.from_columns(
        list(map(arrow_floats, table.column_names, table.columns)), pool
    )


def is_numeric(kind: "pa.DataType") -> bool:
    from pyarrow import types

    tests = types.is_integer, types.is_floating, types.is_boolean, types.is_decimal, types.is_null
    return any(test(kind) for test in tests)


def arrow_floats(name: str, column: Any) -> NDArray[Any]:
    """An Arrow column of numbers as floats, with NaN for null."""
    import pyarrow as pa

    from fastmine.data.arrow import plain, to_mask, to_numpy

    array = plain(column)
    if array.type not in (pa.float32(), pa.float64()):
        if not is_numeric(array.type):
            raise _not_numeric(name, array.type)
        array = array.cast(pa.float64(), safe=False)
    if not array.null_count:
        return to_numpy(array)
    return np.where(to_mask(array.is_null()), np.nan, to_numpy(array))
