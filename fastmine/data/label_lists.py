"""Rows of item codes as an Arrow column of label lists."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.gather import (
    CHUNK,
    gather_4_bytes,
    gather_8_bytes,
    gather_text,
    text_size,
)
from fastmine.data.arrow import (
    BYTE_STRINGS,
    allocate,
    from_bytes,
    from_numpy,
    lists_of,
    to_bytes,
    to_numpy,
)

Codes = NDArray[np.int32]

_LARGE = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}
_GATHER = {32: (gather_4_bytes, np.int32), 64: (gather_8_bytes, np.int64)}


class LabelLists:
    """Prepared once for a set of labels, and then used for any number of batches."""

    def __init__(self, labels: pa.Array) -> None:
        label_type = _LARGE.get(labels.type, labels.type)
        self.type = pa.large_list(label_type)
        self.most_bytes = _most_bytes(labels)  # That one item takes in a list.
        self._look_up = _look_up(labels, label_type)

    def build(self, offsets: NDArray[np.int64], codes: Codes) -> pa.Array:
        """The lists `labels[codes[offsets[i]:offsets[i + 1]]]`. Offsets start at 0."""
        return lists_of(offsets, self._look_up(codes))


def _most_bytes(labels: pa.Array) -> int:
    if labels.type not in BYTE_STRINGS:
        return -(-labels.nbytes // max(len(labels), 1))
    starts, _ = to_bytes(labels)
    return 8 + int((starts[1:] - starts[:-1]).max(initial=0))


def _look_up(labels: pa.Array, label_type: pa.DataType) -> Callable[[Codes], pa.Array]:
    if label_type in _LARGE.values():
        starts, text = to_bytes(labels)
        padded = np.concatenate([text[: starts[-1]], np.zeros(CHUNK, np.uint8)])
        sizes = np.diff(starts)
        longest = int(sizes.max(initial=0))
        # With labels of like sizes, some spare room costs less than measuring.
        is_even = longest <= 2 * sizes.min(initial=longest)
        return partial(_texts, starts, padded, longest if is_even else None, label_type)
    if not pa.types.is_integer(label_type) or label_type.bit_width not in _GATHER:
        return partial(_anything, labels)
    numbers = to_numpy(labels)
    # Labels rise strictly, so the ends show whether each is its own code.
    if (
        label_type == pa.int32()
        and len(labels)
        and numbers[0] == 0 == numbers[-1] + 1 - len(labels)
    ):
        return from_numpy
    return partial(_integers, numbers)


def _anything(labels: pa.Array, codes: Codes) -> pa.Array:
    return labels.take(from_numpy(codes))


def _integers(numbers: NDArray[Any], codes: Codes) -> pa.Array:
    gather, signed = _GATHER[8 * numbers.itemsize]
    gathered = allocate(len(codes), signed)
    gather(numbers.view(signed), codes, gathered)
    return from_numpy(gathered.view(numbers.dtype))


def _texts(
    starts: NDArray[np.int64],
    text: NDArray[np.uint8],
    longest: int | None,
    label_type: pa.DataType,
    codes: Codes,
) -> pa.Array:
    room = text_size(starts, codes) if longest is None else longest * len(codes)
    offsets, gathered = allocate(len(codes) + 1, np.int64), allocate(room + CHUNK, np.uint8)
    gather_text(starts, text, codes, offsets, gathered)
    return from_bytes(offsets, gathered[: offsets[-1]], label_type)
