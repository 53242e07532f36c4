"""Rows of item codes as an Arrow column of label lists."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.gather import (
    CHUNK,
    gather_4_bytes,
    gather_8_bytes,
    gather_text,
    pad_texts,
    text_size,
)
from fastmine.data.arrow import (
    allocate,
    from_bytes,
    from_numpy,
    lists_of,
    to_bytes,
    to_numpy,
)

Codes = NDArray[np.int32]

# By the id of the labels' type, what they are in a list, and that list's type.
_TEXT_TYPES = {
    given.id: (large, pa.large_list(large))
    for small, large in [(pa.string(), pa.large_string()), (pa.binary(), pa.large_binary())]
    for given in (small, large)
}
_INTEGER_TYPES = {
    kind.id: pa.large_list(kind) for kind in (pa.int32(), pa.uint32(), pa.int64(), pa.uint64())
}
_GATHER = {4: (gather_4_bytes, np.int32), 8: (gather_8_bytes, np.int64)}


class LabelLists:
    """Prepared once for a set of labels, and then used for any number of batches."""

    type: pa.DataType
    most_bytes: int  # That one item takes in a list.

    def __init__(self, labels: pa.Array) -> None:
        self._labels, kind = labels, labels.type.id
        if kind in _TEXT_TYPES:
            self._text_type, self.type = _TEXT_TYPES[kind]
            self._starts, text = to_bytes(labels)
            self._text = np.empty(self._starts[-1] + CHUNK, np.uint8)
            shortest, longest = pad_texts(self._starts, text, self._text)
            # With labels of like sizes, some spare room costs less than measuring.
            self._even_size = longest if longest <= 2 * shortest else 0
            self.most_bytes, self._look_up = 8 + longest, LabelLists._texts
        elif kind in _INTEGER_TYPES:
            self.type, self._numbers = _INTEGER_TYPES[kind], to_numpy(labels)
            self.most_bytes, self._look_up = self._numbers.itemsize, LabelLists._integers
        else:
            self.type, self._look_up = pa.large_list(labels.type), LabelLists._anything
            self.most_bytes = -(-labels.nbytes // max(len(labels), 1))

    def build(self, offsets: NDArray[np.int64], codes: Codes) -> pa.Array:
        """The lists `labels[codes[offsets[i]:offsets[i + 1]]]`. Offsets start at 0."""
        return lists_of(offsets, self._look_up(self, codes), self.type)

    def _anything(self, codes: Codes) -> pa.Array:
        return self._labels.take(from_numpy(codes))

    def _integers(self, codes: Codes) -> pa.Array:
        numbers, n = self._numbers, len(self._numbers)
        # Labels rise strictly, so the ends show whether each is its own code.
        if numbers.dtype == codes.dtype and n and numbers.item(0) == 0 == numbers.item(-1) + 1 - n:
            return from_numpy(codes)
        gather, signed = _GATHER[numbers.itemsize]
        gathered = allocate(len(codes), signed)
        gather(numbers.view(signed), codes, gathered)
        return from_numpy(gathered.view(numbers.dtype))

    def _texts(self, codes: Codes) -> pa.Array:
        room = self._even_size * len(codes) or text_size(self._starts, codes)
        offsets, gathered = allocate(len(codes) + 1, np.int64), allocate(room + CHUNK, np.uint8)
        gather_text(self._starts, self._text, codes, offsets, gathered)
        return from_bytes(offsets, gathered[: offsets[-1]], self._text_type)
