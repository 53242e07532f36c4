"""The annotations that kernels are written with, and the Numba types that they stand for.

An array is one-dimensional, contiguous and read-only unless it is wrapped in `Matrix` (two
dimensions, C order) or `Out` (writable). A named tuple of these is a structure. A union gives
one compiled variant per member. For arrays of records, see `search/records.py`.
"""

from itertools import product
from types import UnionType
from typing import Annotated, Any, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from numba import from_dtype, types
from numpy.typing import NDArray

Array = TypeVar("Array")
Out: TypeAlias = Annotated[Array, "writable"]
Matrix: TypeAlias = Annotated[Array, "matrix"]

Bools: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Int32s: TypeAlias = NDArray[np.int32]
Int64s: TypeAlias = NDArray[np.int64]
Words: TypeAlias = NDArray[np.uint64]
Float64s: TypeAlias = NDArray[np.float64]

_SCALARS = {bool: types.boolean, int: types.int64, np.uint64: types.uint64, float: types.float64}


def signatures_of(annotated: Any) -> list[tuple[types.Type, ...]]:
    """Every tuple of types that a function's parameters, or a structure's fields, allow."""
    hints = get_type_hints(annotated, include_extras=True)
    hints.pop("return", None)
    return list(product(*map(_variants, hints.values())))


def _variants(hint: Any, marks: tuple[Any, ...] = ()) -> list[types.Type]:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _variants(arguments[0], marks + arguments[1:])
    if origin in (Union, UnionType):
        return [variant for member in arguments for variant in _variants(member, marks)]
    if origin is not None:
        dtype = get_args(arguments[1])[0] if origin is np.ndarray else arguments[0].dtype
        ndim = 2 if "matrix" in marks else 1
        return [types.Array(from_dtype(dtype), ndim, "C", readonly="writable" not in marks)]
    if hint in _SCALARS:
        return [_SCALARS[hint]]
    return [types.BaseTuple.from_types(fields, hint) for fields in signatures_of(hint)]


def accepts(declared: types.Type, given: types.Type) -> bool:
    """Whether a value of type `given` can be passed as `declared` without loss."""
    if isinstance(declared, types.Array):
        return given in (declared, declared.copy(readonly=False))
    if isinstance(declared, types.BaseNamedTuple):
        same_structure = getattr(given, "instance_class", None) is declared.instance_class
        return same_structure and all(map(accepts, declared, given))
    if declared == types.float64:
        return isinstance(given, types.Float | types.Integer)
    if declared == types.int64:
        return isinstance(given, types.Integer | types.Boolean)
    return bool(declared == given)
