"""Baskets, ready to mine."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data.groups import Groups
from fastmine.data.matrix import ItemMatrix
from fastmine.errors import InputError

MAX_BASKETS = 2**31 - 2
MAX_TOTAL_WEIGHT = 2**53  # Counts up to here are exact as floats, so supports round correctly.


@dataclass(frozen=True, eq=False, repr=False)
class Baskets:
    """The plain value under `Transactions`, which every layer below the API takes."""

    matrix: ItemMatrix
    weights: NDArray[np.int64] | None = None
    ids: pa.Array | None = None
    groups: Groups | None = None
    group_of: NDArray[np.int32] | None = None  # Each basket's group. It never falls.
    cleaned: dict[str, int] = field(default_factory=dict)  # What loading dropped or merged.

    def __post_init__(self) -> None:
        if len(self) > MAX_BASKETS:
            raise InputError(f"There are more than {MAX_BASKETS:,} baskets, which is the limit.")
        totals = None if self.groups is None else self.groups.totals
        for array in (self.matrix.offsets, self.matrix.codes, self.weights, self.group_of, totals):
            if array is not None:
                array.setflags(write=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Baskets, tuple(getattr(self, part.name) for part in fields(self))

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def labels(self) -> pa.Array:
        """The distinct items, ascending."""
        return self.matrix.labels

    @property
    def n_items(self) -> int:
        """The number of labels."""
        return len(self.labels)

    @property
    def n_entries(self) -> int:
        """The number of (basket, item) pairs."""
        return len(self.matrix.codes)

    @cached_property
    def total_weight(self) -> int:
        """The number of baskets, counting weights as repeats: the denominator of support."""
        return len(self) if self.weights is None else int(self.weights.sum())
