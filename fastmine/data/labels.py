"""Labels: cleaning them, putting them in order, and finding them among others."""

from collections.abc import Sequence
from datetime import datetime
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.encoding import Texts, copy_texts
from fastmine._kernels.data.rows import number_flagged
from fastmine._kernels.data.sorting import DIGITS, rank_texts
from fastmine.data import arrow, compute as pc
from fastmine.data.names import as_names, some_of
from fastmine.data.spelling import as_text
from fastmine.errors import InputError

MAX_ITEMS = 50_000_000
MAX_LABEL_BYTES = 2**31 - 2

_STRING, _BINARY = pa.string(), pa.binary()

_Ranked = tuple[pa.Array, NDArray[np.int32]]


def check_item_count(n_items: int) -> None:
    if n_items > MAX_ITEMS:
        raise InputError(f"There are more than {MAX_ITEMS:,} distinct items, which is the limit.")


def check_label_type(kind: pa.DataType, what: str) -> None:
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        raise InputError(f"{what} must hold single values such as text or numbers, not {kind}.")


def as_labels(values: Any, what: str) -> pa.Array:
    """A column or a collection of Python values, all of one kind, as an Arrow array."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        labels = arrow.plain(values)
    elif isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iuf":
        labels = arrow.plain(arrow.from_numpy(values.astype(values.dtype.newbyteorder("="))))
    else:
        labels = _from_python(as_names(values), what)
    check_label_type(labels.type, what)
    return labels


def _from_python(values: Sequence[Any], what: str) -> pa.Array:
    if set(map(type, values)) == {str} and all(map(str.isascii, values)):
        return arrow.from_strings(values)
    examples = {type(value): value for value in values if not is_missing(value)}
    if len({_family(kind) for kind in examples}) > 1:
        raise InputError(
            f"{what} mix types, as in {some_of(list(examples.values()))}. Make them all text or "
            "all numbers. If these are rows of an order table, use Transactions.from_table with "
            "basket= and item=."
        )
    try:
        return arrow.plain(arrow.from_values(list(map(_builtin, values))))
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise InputError(
            f"{what} must be text, numbers of at most 64 bits, or dates: {error!s:.200}"
        ) from error


def _builtin(value: Any) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64) and value.dtype.name.endswith("[ns]"):
        return None if np.isnat(value) else value  # Python's times stop at microseconds.
    if isinstance(value, np.datetime64 | np.number | np.str_):
        value = value.item()
    if type(value).__name__ in ("UUID", "Period", "Interval"):  # As in a column of them.
        return str(value)
    return None if is_missing(value) else value


def _family(kind: type) -> type:
    if issubclass(kind, bool | np.bool_):
        return bool
    return next(
        (family for family in (str, bytes, Real, datetime) if issubclass(kind, family)), kind
    )


def is_missing(value: Any) -> bool:
    """Whether a Python value is None, NaN or one of pandas' nulls."""
    if isinstance(value, (float, np.floating)):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def normalised(labels: pa.Array) -> pa.Array:
    """Labels read from text: trimmed and in Unicode form NFC."""
    if not arrow.is_text(labels.type):
        return labels
    trimmed = pc.utf8_trim_whitespace(labels)
    foreign = arrow.to_mask(pc.invert(pc.string_is_ascii(trimmed)))
    if not foreign.any():
        return trimmed
    mask = arrow.from_mask(foreign)
    composed = [normalize("NFC", label) for label in trimmed.filter(mask).to_pylist()]
    return pc.replace_with_mask(trimmed, mask, arrow.from_strings(composed).cast(labels.type))


def is_blank(labels: pa.Array) -> NDArray[np.bool_]:
    """Where a label is null, NaN or empty."""
    if arrow.is_bytes(labels.type):
        offsets, _ = arrow.to_bytes(labels)
        blank = offsets[1:] == offsets[:-1]
    elif pa.types.is_floating(labels.type):
        blank = np.isnan(arrow.to_numpy(labels))
    else:
        blank = np.zeros(len(labels), bool)
    return blank | arrow.to_mask(labels.is_null()) if labels.null_count else blank


def ranked(labels: pa.Array, wanted: NDArray[np.bool_]) -> _Ranked:
    """The distinct labels among the `wanted` in order, and each label's code there, or -1.

    They are in the one Arrow type that stands for their kind, whatever library they came from.
    """
    kind, wanted = labels.type, np.ascontiguousarray(wanted)
    if arrow.is_bytes(kind):
        return _ranked_texts(labels, wanted)
    number_flagged(wanted, codes := np.empty(len(labels), np.int32))
    if arrow.is_number(kind):
        numbers = arrow.to_numpy(labels)[wanted]
        if np.count_nonzero(numbers[1:] > numbers[:-1]) < len(numbers) - 1:
            numbers, codes[wanted] = np.unique(numbers, return_inverse=True)
        return arrow.from_numpy(numbers), codes
    if not len(rows := wanted.nonzero()[0]):
        return pa.nulls(0, _STRING if pa.types.is_null(kind) else kind), codes
    positions = pc.array_sort_indices(labels := arrow.take(labels, rows))
    labels = labels.take(positions)
    is_first = np.append(True, arrow.to_mask(pc.not_equal(labels[1:], labels[:-1])))
    codes[rows[arrow.to_numpy(positions)]] = is_first.cumsum(dtype=np.int32) - 1
    return labels.filter(arrow.from_mask(is_first)), codes


def _ranked_texts(labels: pa.Array, wanted: NDArray[np.bool_]) -> _Ranked:
    texts, codes = Texts(*arrow.to_bytes(labels)), np.empty(len(labels), np.int32)
    space = arrow.allocate(6 * int(np.count_nonzero(wanted)) + DIGITS, np.int64)
    n_codes, n_bytes = rank_texts(texts, wanted, space, codes)
    if n_bytes > MAX_LABEL_BYTES:
        raise InputError("The distinct labels take more than 2 GiB, which is the limit.")
    offsets, data = np.zeros(n_codes + 1, np.int64), np.empty(n_bytes, np.uint8)
    copy_texts(texts, space[:n_codes], offsets, data)
    kind = _STRING if arrow.is_text(labels.type) else _BINARY
    return arrow.from_bytes(offsets, data, kind), codes


def codes_in(labels: pa.Array, names: Any, *, what: str = "The items") -> NDArray[np.int32]:
    """The position of each name in `labels`, or -1. A name of another kind is an error.

    `names` is one value, a collection or an Arrow array. `what` starts the message.
    """
    names = as_labels(names, what)
    codes = np.full(len(names), -1, np.int32)
    if not len(labels) or names.null_count == len(names):
        return codes
    if arrow.is_text(names.type) and pa.types.is_temporal(labels.type):
        # Which is how `as_python` gives the times that Python cannot hold.
        spelt = codes_in(as_text(labels), names)
        if (spelt >= 0).any():
            return spelt
    if _kind_name(names.type) != _kind_name(labels.type):
        raise InputError(
            f"{what} are {_kind_name(names.type)}, such as {names.drop_null()[0].as_py()!r}, but "
            f"the labels are {_kind_name(labels.type)}, such as {labels[0].as_py()!r}. "
            "Convert one of the two."
        )
    if pa.types.is_fixed_size_binary(labels.type):  # A name may have another length.
        labels, names = labels.cast(pa.large_binary()), names.cast(pa.large_binary())
    converted = names.cast(labels.type, safe=False)
    positions = pc.index_in(converted, value_set=labels)
    found = arrow.to_mask(positions.is_valid())
    # 2.5 is not the label 2, nor is -1 the label 255. But 0.1 is 0.1 at any precision.
    if names.type != labels.type and not pa.types.is_floating(labels.type):
        found &= arrow.to_mask(pc.equal(converted.cast(names.type, safe=False), names))
        if _kind_name(names.type) == "numbers":
            found &= _is_negative(converted) == _is_negative(names)
    codes[found] = arrow.to_numpy(positions)[found]
    return codes


def _is_negative(numbers: pa.Array) -> NDArray[np.bool_]:
    return arrow.to_numpy(numbers.cast(pa.float64(), safe=False)) < 0


def _kind_name(kind: pa.DataType) -> str:
    if arrow.is_text(kind):
        return "text"
    if arrow.is_number(kind) or pa.types.is_decimal(kind):
        return "numbers"
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return "dates"
    if pa.types.is_temporal(kind):  # In any unit, since Parquet has none for seconds.
        return "times of day" if pa.types.is_time(kind) else "durations"
    is_bytes = arrow.is_bytes(kind) or pa.types.is_fixed_size_binary(kind)
    return "bytes" if is_bytes else f"of type {kind}"
