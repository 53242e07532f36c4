"""A table's column that holds many features: a list of (index, value) in each row, as in LIBSVM."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._memory import check_memory
from fastmine.data import arrow
from fastmine.errors import InputError, warn
from fastmine.linear.design.matrices import Floats

_FEATURE_BYTES = 400  # Its name, its coefficient and a solver's vectors.


class Entries(NamedTuple):
    rows: NDArray[np.intp]
    columns: NDArray[np.integer]
    values: Floats


def is_sparse(column: pa.Array | pa.ChunkedArray) -> bool:
    return arrow.is_list(column.type) and column.type.value_type == arrow.SPARSE_ENTRY


def entries_of(column: pa.Array | pa.ChunkedArray) -> Entries:
    """With the indices as they are written, and NaN for a value that is null."""
    lengths, pairs = arrow.unnested(arrow.plain(column))
    indices, values = pairs.flatten()
    numbers = np.where(arrow.to_mask(values.is_valid()), arrow.to_numpy(values), np.nan)
    return Entries(np.arange(len(lengths)).repeat(lengths), arrow.to_numpy(indices), numbers)


def index_range(name: str, tables: Iterable[pa.Table]) -> list[int]:
    """The first index, which is 1 unless a row has a 0, and the one after the last."""
    first = stop = 1
    for table in tables:
        indices = entries_of(table[name]).columns
        first, stop = int(indices.min(initial=first)), max(stop, int(indices.max(initial=0)) + 1)
    step = f"A model of {stop - first:,} features"
    check_memory(_FEATURE_BYTES * (stop - first), step, "Number the features without gaps.")
    return [first, stop]


def known_entries(name: str, column: pa.ChunkedArray, first: int, stop: int) -> Entries:
    """The entries in that range of indices, numbered from 0."""
    if not is_sparse(column):
        raise InputError(
            f"The model was fitted to LIBSVM's rows, but {name!r} holds {column.type}."
        )
    rows, indices, values = entries_of(column)
    if not (is_known := (indices >= first) & (indices < stop)).all():
        warn(
            "Some rows have features that the model never saw, which have no effect, such as "
            f"{indices[is_known.argmin()]}. It knows {first} to {stop - 1}."
        )
    return Entries(rows[is_known], indices[is_known] - first, values[is_known])
