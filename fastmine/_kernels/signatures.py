"""The annotations that kernels are written with, and the values that they allow.

An array is one-dimensional, contiguous and read-only unless it is wrapped in `Matrix` (two
dimensions, C order) or `Out` (writable). A named tuple of these is a structure. A union gives
one compiled variant per member. For arrays of records, see `search/records.py`.
"""

from functools import cache
from itertools import product
from types import UnionType
from typing import (
    Annotated,
    Any,
    NamedTuple,
    TypeAlias,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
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


# The first field of each of these is what compiled code checks an argument against.
class ScalarType(NamedTuple):
    classes: tuple[type, ...]
    name: str  # Numba's


class ArrayType(NamedTuple):
    dtype: np.dtype[Any]
    ndim: int
    writable: bool


class StructureType(NamedTuple):
    tuple_class: type
    fields: "Signature"


ArgumentType: TypeAlias = ScalarType | ArrayType | StructureType
Signature: TypeAlias = tuple[ArgumentType, ...]

_SCALARS = {
    bool: ScalarType((bool, np.bool_), "boolean"),
    int: ScalarType((int, np.integer, np.bool_), "int64"),
    np.uint64: ScalarType((np.uint64,), "uint64"),
    float: ScalarType((float, int, np.floating, np.integer), "float64"),
}


@cache
def signatures_of(annotated: Any) -> list[Signature]:
    """Every tuple of types that a function's parameters, or a structure's fields, allow."""
    hints = get_type_hints(annotated, include_extras=True)
    hints.pop("return", None)
    return list(product(*map(_variants, hints.values())))


def _variants(hint: Any, marks: tuple[Any, ...] = ()) -> list[ArgumentType]:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _variants(arguments[0], marks + arguments[1:])
    if origin in (Union, UnionType):
        return [variant for member in arguments for variant in _variants(member, marks)]
    if origin is not None:
        element = get_args(arguments[1])[0] if origin is np.ndarray else arguments[0]
        return [ArrayType(np.dtype(element), 2 if "matrix" in marks else 1, "writable" in marks)]
    if hint in _SCALARS:
        return [_SCALARS[hint]]
    return [StructureType(hint, fields) for fields in signatures_of(hint)]
