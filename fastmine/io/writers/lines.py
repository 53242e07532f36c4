"""Lines of text from constant parts and fields, for every text format."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.encoding import Texts
from fastmine._kernels.data.gather import text_size
from fastmine._kernels.text.lines import (
    CHUNK,
    INTEGERS,
    RECENT_FLOATS_BYTES,
    TEXTS,
    Fields,
    put_lines,
)
from fastmine._kernels.text.numerals import MOST_BYTES, powers_of_ten
from fastmine.data.arrow import (
    allocate,
    from_bytes,
    from_strings,
    take,
    to_bytes,
    to_mask,
    to_numpy,
    unnested,
)
from fastmine.data.matrix import offsets_of


class Field(NamedTuple):
    """One entry of `Fields`."""

    kind: int
    arrays: tuple[NDArray[Any], ...]
    most_bytes: int  # On all lines


Parts = list[Field | str]


class Lines(ABC):
    """Gives a batch's number of lines, and their UTF-8. Several threads may call one.

    With `labels`, the lists of a batch hold codes into them, and each label is spelled only once.
    """

    separator = ","  # Between the values of a list

    def __init__(self, labels: pa.Array | None = None, n_lines: int = 0) -> None:
        self._labels, self._n_lines = labels, n_lines

    @abstractmethod
    def parts(self, batch: pa.RecordBatch) -> Parts:
        """What each line is made of."""

    @abstractmethod
    def spell_listed(self, values: pa.Array) -> pa.Array:
        """The text of each of these values when it is in a list."""

    def __call__(self, batch: pa.RecordBatch) -> tuple[int, NDArray[np.uint8]]:
        return len(batch), _put(self.parts(batch), len(batch), self.separator)

    def list_field(self, lists: pa.Array) -> Field:
        if self._labels is None:
            lengths, values = unnested(lists)
            return _in_order(offsets_of(lengths), self.spell_listed(values))
        offsets, codes = to_numpy(lists.offsets), to_numpy(lists.values)
        if len(self._labels) > 4 * self._n_lines:  # A few rows should not pay for a catalogue.
            return _in_order(offsets, self.spell_listed(take(self._labels, codes)))
        return _text_field(offsets, codes, self._spelled_labels)

    @cached_property
    def _spelled_labels(self) -> Texts:
        return _padded(self.spell_listed(self._labels))


def _put(parts: Parts, n_lines: int, separator: str) -> NDArray[np.uint8]:
    fields, constants = [], [""]
    for part in parts:
        if isinstance(part, str):
            constants[-1] += part
        else:
            fields.append(part)
            constants.append("")
    table = np.zeros((len(Fields._fields), len(fields)), np.int64)
    for at, (kind, arrays, _) in enumerate(fields):
        table[: 1 + len(arrays), at] = kind, *(array.ctypes.data for array in arrays)
    around, recent = _constant_texts(*constants), np.zeros(RECENT_FLOATS_BYTES, np.uint8)
    room = sum(field.most_bytes for field in fields) + n_lines * int(around.offsets[-1])
    text, powers = allocate(room + CHUNK, np.uint8), powers_of_ten()
    return text[: put_lines(Fields(*table), around, ord(separator), n_lines, powers, recent, text)]


def enclosed(texts: pa.Array, mark: str) -> pa.Array:
    """Each text between two of a mark in ASCII. A null stays null."""
    rows = np.arange(len(texts) + 1, dtype=np.int64)
    field, valid = _in_order(rows, texts), to_mask(texts.is_valid()) if texts.null_count else None
    offsets = field.arrays[2] - field.arrays[2][0] + 2 * len(mark) * rows
    return from_bytes(offsets, _put([mark, field, mark], len(texts), ","), texts.type, valid)


def single_field(values: pa.Array, floats: int, spell: Callable[[pa.Array], pa.Array]) -> Field:
    """The kernel spells the usual numbers, with `floats` as their kind, and `spell` all else."""
    if not values.null_count and values.type in (pa.int64(), pa.float64()):
        numbers, is_float = to_numpy(values), values.type == pa.float64()
        if is_float or numbers.min() > -(2**63):
            return Field(floats if is_float else INTEGERS, (numbers,), MOST_BYTES * len(values))
    return _in_order(np.arange(len(values) + 1, dtype=np.int64), spell(values))


def _in_order(offsets: NDArray[np.int64], texts: pa.Array) -> Field:
    return _text_field(offsets, np.arange(len(texts), dtype=np.int32), _padded(texts))


def _text_field(offsets: NDArray[np.int64], codes: NDArray[np.int32], texts: Texts) -> Field:
    return Field(TEXTS, (offsets, codes, *texts), text_size(texts.offsets, codes) + len(codes))


@lru_cache(maxsize=4)
def _constant_texts(*constants: str) -> Texts:
    return _padded(from_strings(constants))


def _padded(texts: pa.Array) -> Texts:
    """A null is empty."""
    offsets, data = to_bytes(texts.fill_null(from_strings([""])[0]) if texts.null_count else texts)
    return Texts(offsets, np.concatenate([data[: offsets[-1]], np.zeros(CHUNK, np.uint8)]))
