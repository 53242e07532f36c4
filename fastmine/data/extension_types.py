"""Arrow's extension types, whose storage alone would mislead: a month is 648, a UUID raw bytes."""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fastmine._extras import import_extra
from fastmine.errors import InputError

NAME_KEY, _PARAMETERS_KEY = b"ARROW:extension:name", b"ARROW:extension:metadata"
UUID = "arrow.uuid"

_HEX_PAIRS = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)
_UUID_DIGITS = [at for at in range(36) if at not in (8, 13, 18, 23)]
# Files keep the names that their pandas had, and pandas 3 knows these no more.
_OLD_FREQUENCIES = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}


@cache
def _stand_in(name: str) -> type:
    """For a type that this PyArrow, or a process without pandas, does not know."""

    class StandIn(pa.ExtensionType):
        def __init__(self, storage: pa.DataType, parameters: bytes) -> None:
            self._parameters = parameters
            super().__init__(storage, name)

        def __arrow_ext_serialize__(self) -> bytes:
            return self._parameters

        @classmethod
        def __arrow_ext_deserialize__(cls, storage: pa.DataType, parameters: bytes) -> Self:
            return cls(storage, parameters)

    return StandIn


def declared_type(field: pa.Field) -> pa.DataType:
    """The field's type, with the extension types that PyArrow has left in its metadata."""
    kind, metadata = field.type, field.metadata or {}
    if not metadata and not kind.num_fields:
        return kind
    name = metadata.get(NAME_KEY, b"").decode(errors="replace")
    if name in _MEANINGS and pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, declared_type(field.with_type(kind.value_type)))
    if name in _MEANINGS and not isinstance(kind, pa.BaseExtensionType):
        return _stand_in(name)(kind, metadata.get(_PARAMETERS_KEY, b""))
    if (
        not hasattr(kind, "value_field")
        or (inner := declared_type(kind.value_field)) == kind.value_type
    ):
        return kind
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(inner, kind.list_size)
    lists = (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)
    return next(list_of(inner) for list_of in lists if list_of(inner).id == kind.id)


def meaning_of(column: pa.ExtensionArray) -> pa.Array:
    """The values in a plain type, which is text for periods, intervals and UUIDs."""
    kind = column.type
    if kind.extension_name not in _MEANINGS:
        return column.storage
    try:
        parameters = getattr(kind, "__arrow_ext_serialize__", bytes)() or b"{}"
        return _MEANINGS[kind.extension_name](column.storage, json.loads(parameters))
    except (
        pa.ArrowException,
        AttributeError,
        LookupError,
        OverflowError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(
            f"Cannot read values of the type {kind.extension_name}: {error}"
        ) from error


def uuid_texts(storage: pa.Array) -> pa.Array:
    storage = pa.concat_arrays([storage.cast(pa.binary(16))])  # Without an offset
    validity, data = storage.buffers()
    digits = _HEX_PAIRS[np.frombuffer(data or b"", np.uint8, 16 * len(storage))].view(np.uint8)
    texts = np.full((len(storage), 36), ord("-"), np.uint8)
    texts[:, _UUID_DIGITS] = digits.reshape(-1, 32)
    buffers = [
        validity,
        *map(pa.py_buffer, (36 * np.arange(len(texts) + 1, dtype=np.int64), texts)),
    ]
    return pa.Array.from_buffers(pa.large_string(), len(storage), buffers)


def _periods(storage: pa.Array, parameters: dict[str, str]) -> pa.Array:
    pandas = import_extra("pandas", extra="pandas")
    names = {"Y": "A"} if pandas.__version__.startswith("2.1.") else _OLD_FREQUENCIES
    frequency = re.sub(
        r"(?<![A-Za-z-])[A-Z]\b", lambda old: names.get(old[0], old[0]), parameters["freq"]
    )
    distinct, kind = storage.dictionary_encode(), pandas.PeriodDtype(frequency)
    periods = pandas.PeriodIndex(pandas.arrays.PeriodArray(distinct.dictionary.to_numpy(), kind))
    return pa.array(periods.astype(str).tolist(), pa.large_string()).take(distinct.indices)


def _intervals(storage: pa.Array, parameters: dict[str, str]) -> pa.Array:
    pandas = import_extra("pandas", extra="pandas")
    ends = [end.to_pandas() for end in storage.drop_null().flatten()]  # A NaN would make floats.
    distinct = pandas.Categorical(pandas.IntervalIndex.from_arrays(*ends, parameters["closed"]))
    codes = np.full(len(storage), -1)
    codes[np.asarray(storage.is_valid())] = distinct.codes
    texts = pa.array(map(str, distinct.categories), pa.large_string())
    return texts.take(pa.array(codes, mask=codes < 0))


_MEANINGS: dict[str, Callable[[pa.Array, Any], pa.Array]] = {
    "arrow.bool8": lambda storage, _: storage.cast(pa.bool_()),
    UUID: lambda storage, _: uuid_texts(storage),
    "pandas.interval": _intervals,
    "pandas.period": _periods,
}
