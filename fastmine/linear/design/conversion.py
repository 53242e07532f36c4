"""Whatever a user passes as X, turned into a design matrix without a needless copy.

Some messages hold phrases that scikit-learn's estimator checks look for.
"""

import sys
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from fastmine._threads import Pool
from fastmine.errors import InputError
from fastmine.linear.design.matrices import DenseDesign, Design, SparseDesign

if TYPE_CHECKING:
    from fastmine.data.baskets import Baskets

MAX_COLUMNS = 2**31 - 1
# Copying a frame with fewer of either is quicker than visiting its columns.
_SMALL_FRAME_CELLS, _SMALL_FRAME_ROWS = 1 << 18, 4096


class NotNumbers(InputError, TypeError):
    """A value that should be a number is of another type."""


def as_design(X: Any, pool: Pool, names: NDArray[Any] | None = None) -> Design:
    """Read X. If it has named columns, `names` picks and orders them.

    Cells are not yet checked for NaN: any pass over them shows whether there is one to look for.
    """
    if isinstance(X, np.ndarray):
        return _from_array(X, pool)
    wanted = None if names is None else names.tolist()
    if _is_instance(X, "pandas", "DataFrame"):
        return _from_pandas(X, pool, wanted)
    if is_baskets(X):
        return _from_baskets(X, pool, wanted)
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X):
        return _from_sparse(X, pool)
    if _is_instance(X, "polars", "LazyFrame"):
        return _from_arrow(X.collect(), pool, wanted)
    if hasattr(X, "__arrow_c_stream__") and len(getattr(X, "shape", (0, 0))) == 2:
        return _from_arrow(X, pool, wanted)
    return _from_array(X, pool)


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


def is_baskets(X: Any) -> TypeGuard["Baskets"]:
    if "pyarrow" not in sys.modules:  # Baskets need it, and a fit to arrays should not load it.
        return False
    from fastmine.data.baskets import Baskets

    return isinstance(X, Baskets)


def _is_instance(value: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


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


def _positions(names: list[str], wanted: list[str] | None) -> list[int] | None:
    """Where the wanted columns are, unless they are exactly those given."""
    if wanted is None or names == wanted:
        return None
    position_of = {name: at for at, name in enumerate(names)}
    if missing := [name for name in wanted if name not in position_of]:
        raise InputError(f"X lacks columns that the model was fitted on: {missing[:10]}.")
    if len(position_of) < len(names) or len(set(wanted)) < len(wanted):
        raise InputError("Column names repeat, so X must have the fitted columns in their order.")
    return [position_of[name] for name in wanted]


def _from_array(X: Any, pool: Pool) -> Design:
    matrix = as_floats(X, "X")
    _check_shape(matrix.shape)
    return DenseDesign.from_matrix(matrix, pool)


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
        raise InputError("The sparse matrix X is damaged: its indices do not fit its shape.")


def _from_baskets(baskets: "Baskets", pool: Pool, wanted: list[str] | None) -> Design:
    from scipy.sparse import csr_matrix

    names = [str(label) for label in baskets.labels.to_pylist()]
    parts = np.ones(baskets.n_entries), baskets.matrix.codes, baskets.matrix.offsets
    matrix = csr_matrix(parts, shape=(len(baskets), len(names)))
    if wanted is not None and names != wanted:  # Items that the model never saw have no effect.
        position_of = {name: at for at, name in enumerate(names)}
        matrix.resize(len(baskets), len(names) + 1)
        matrix, names = matrix[:, [position_of.get(name, len(names)) for name in wanted]], wanted
    design = _from_sparse(matrix, pool)
    design.names = names
    return design


def _from_pandas(frame: Any, pool: Pool, wanted: list[str] | None) -> Design:
    labels = frame.columns.tolist()
    names = labels if all(isinstance(label, str) for label in labels) else None
    if names and (positions := _positions(names, wanted)):
        frame, names = frame.iloc[:, positions], wanted
    _check_shape(frame.shape)
    dtypes = frame.dtypes.tolist()
    is_plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(dtypes))
    is_small = frame.size < _SMALL_FRAME_CELLS or len(frame) < _SMALL_FRAME_ROWS
    if is_plain and (is_small or _is_strided(frame)):
        design = _from_array(frame.to_numpy(np.result_type(*set(dtypes))), pool)
    elif all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
        design = _from_sparse(frame.sparse.to_coo(), pool)
    else:
        design = DenseDesign.from_columns([_pandas_column(*item) for item in frame.items()], pool)
    design.names = names
    return design


def _is_strided(frame: Any) -> bool:
    """Whether the frame seems to wrap a row-wise array, which `to_numpy` gives back uncopied."""
    return not frame.iloc[:, 0].to_numpy().flags.contiguous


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


def _from_arrow(X: Any, pool: Pool, wanted: list[str] | None) -> Design:
    import pyarrow as pa

    from fastmine.data.arrow import data_positions

    try:
        table = X if isinstance(X, pa.Table) else pa.RecordBatchReader.from_stream(X).read_all()
    except pa.ArrowInvalid as error:
        raise InputError(f"X must be a table with a column for each feature: {error}.") from error
    table = table.select(data_positions(table.schema))
    if positions := _positions(table.column_names, wanted):
        table = table.select(positions)
    _check_shape(table.shape)
    columns = list(map(arrow_floats, table.column_names, table.columns))
    design = DenseDesign.from_columns(columns, pool)
    design.names = table.column_names
    return design


def arrow_floats(name: str, column: Any) -> NDArray[Any]:
    """An Arrow column of numbers as floats, with NaN for null."""
    import pyarrow as pa

    from fastmine.data.arrow import plain, to_mask, to_numpy

    array = plain(column)
    kind, is_type = array.type, pa.types
    if kind not in (pa.float32(), pa.float64()):
        tests = is_type.is_integer, is_type.is_floating, is_type.is_boolean, is_type.is_decimal
        if not any(test(kind) for test in (*tests, is_type.is_null)):
            raise _not_numeric(name, kind)
        array = array.cast(pa.float64(), safe=False)
    if not array.null_count:
        return to_numpy(array)
    return np.where(to_mask(array.is_null()), np.nan, to_numpy(array))
