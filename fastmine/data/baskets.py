"""Baskets, ready to mine."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.groups import Groups
from fastmine.data.matrix import ItemMatrix, occurrences
from fastmine.data.sorting import stable_order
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
    group_of: NDArray[np.int32] | None = None  # Each basket's group.
    cleaned: dict[str, int] = field(default_factory=dict)  # What loading dropped or merged.
    values: NDArray[np.float64] | None = None  # By entry of the matrix.
    customers: pa.DictionaryArray | None = None  # By basket. Null where it is not known.

    def __post_init__(self) -> None:
        if len(self) > MAX_BASKETS:
            raise InputError(f"There are more than {MAX_BASKETS:,} baskets, which is the limit.")
        totals = None if self.groups is None else self.groups.totals
        matrix = self.matrix
        for array in (
            matrix.offsets,
            matrix.codes,
            self.weights,
            self.group_of,
            totals,
            self.values,
        ):
            if array is not None:
                array.setflags(write=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Baskets, tuple(getattr(self, part.name) for part in fields(self))

    def __len__(self) -> int:
        return len(self.matrix.offsets) - 1

    @property
    def labels(self) -> pa.Array:
        """The distinct items, ascending, as an Arrow array."""
        return self.matrix.labels

    @property
    def n_items(self) -> int:
        """The number of labels."""
        return len(self.matrix.labels)

    @property
    def n_entries(self) -> int:
        """The number of (basket, item) pairs."""
        return len(self.matrix.codes)

    @cached_property
    def total_weight(self) -> int:
        """The denominator of support, which is the number of baskets with weights as repeats."""
        return len(self) if self.weights is None else int(self.weights.sum())

    @cached_property
    def customer_of(self) -> NDArray[np.int32]:
        """A number for each basket's customer. A basket with none is its own."""
        if self.customers is None:
            return np.arange(len(self), dtype=np.int32)
        is_known = arrow.to_mask(self.customers.is_valid())
        own = np.cumsum(~is_known, dtype=np.int32) + np.int32(len(self.customers.dictionary) - 1)
        return np.where(is_known, arrow.to_numpy(self.customers.indices), own)

    def sum_by_item(self, values: NDArray[np.float64] | None = None) -> NDArray[Any]:
        """Each item's count, or the sum of its entries' `values`, with the baskets' weights."""
        return self.sum_by(self.matrix.codes, self.n_items, values)

    def sum_by(
        self, keys: NDArray[np.int32], n_keys: int, values: NDArray[np.float64] | None = None
    ) -> NDArray[Any]:
        """The same for any key that each entry has."""
        if self.weights is None and values is None:
            return occurrences(keys, n_keys)
        repeats = 1 if self.weights is None else self.weights.repeat(self.matrix.lengths)
        return np.bincount(keys, repeats * (1 if values is None else values), n_keys)

    def take(self, rows: NDArray[np.integer] | slice) -> "Baskets":
        """The baskets at these positions, in that order. A group with none of them is dropped."""
        positions = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        if isinstance(rows, slice) and rows.step is None:
            matrix = self.matrix.slice(*rows.indices(len(self))[:2])
        else:
            matrix = self.matrix.take(positions)
        weights = None if self.weights is None else self.weights[positions]
        if weights is not None:
            check_total_weight(weights)
        ids, customers = (
            None if column is None else arrow.take(column, positions)
            for column in (self.ids, self.customers)
        )
        values = None if self.values is None else self.values[self.matrix.entries_of(positions)]
        taken = Baskets(matrix, weights, ids, values=values, customers=customers)
        if self.groups is None or self.group_of is None:
            return taken
        group_of = self.group_of[positions]
        totals = np.bincount(group_of, weights).astype(np.int64)
        groups = Groups(arrow.take(self.groups.keys, np.flatnonzero(totals)), totals[totals > 0])
        group_of = (np.cumsum(totals > 0, dtype=np.int32) - 1)[group_of]
        return replace(taken, groups=groups, group_of=group_of)

    def in_group_order(self) -> tuple["Baskets", NDArray[np.int64] | None]:
        """The baskets sorted by group, and their positions here unless they were sorted already."""
        if self.group_of is None or (self.group_of[:-1] <= self.group_of[1:]).all():
            return self, None
        order = stable_order(self.group_of)
        return self.take(order), order


def check_total_weight(weights: NDArray[np.int64]) -> None:
    # The float sum rules out an overflow of the exact one.
    if weights.sum(dtype=float) > 2 * MAX_TOTAL_WEIGHT or weights.sum() > MAX_TOTAL_WEIGHT:
        raise InputError("The weights add up to more than 2**53, which is the limit.")


def positions_of(rows: Any, size: int) -> NDArray[np.integer] | slice:
    """A slice, a mask or positions among `size` rows, checked. Negative ones count from the end."""
    if isinstance(rows, slice):
        return rows
    chosen = np.asarray(rows)
    if chosen.ndim != 1 or (len(chosen) and chosen.dtype.kind not in "biu"):
        raise InputError("Choose rows by a slice, a mask or a list of positions, as in [[0]].")
    if chosen.dtype == bool:
        if len(chosen) != size:
            raise InputError(f"The mask has {len(chosen):,} values for {size:,} rows.")
        return np.flatnonzero(chosen)
    if len(chosen) and not -size <= chosen.min() <= chosen.max() < size:
        raise InputError(f"A position is outside the {size:,} rows that there are.")
    return chosen.astype(np.int64) % max(size, 1)
