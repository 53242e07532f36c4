"""Baskets, ready to mine."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data.groups import Groups
from fastmine.data.matrix import ItemMatrix

MAX_BASKETS = 2**31 - 2
MAX_TOTAL_WEIGHT = 2**53  # Counts up to here are exact as floats, so supports round correctly.


@dataclass(frozen=True, eq=False)
class Transactions:
    """An immutable set of baskets."""

    matrix: ItemMatrix
    weights: NDArray[np.int64] | None = None
    ids: pa.Array | None = None
    groups: Groups | None = None
    group_of: NDArray[np.int32] | None = None  # Each basket's group. It never falls.

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def labels(self) -> pa.Array:
        return self.matrix.labels

    @property
    def n_items(self) -> int:
        return len(self.labels)

    @property
    def n_entries(self) -> int:
        return len(self.matrix.codes)

    @cached_property
    def total_weight(self) -> int:
        """The number of baskets, counting weights as repeats: the denominator of support."""
        return len(self) if self.weights is None else int(self.weights.sum())

    @classmethod
    def from_lists(cls, baskets: Any, weights: Any = None) -> Self:
        rows = [sorted(set(basket)) for basket in baskets]
        labels = sorted({item for row in rows for item in row})
        code_of = {label: code for code, label in enumerate(labels)}
        offsets = np.cumsum([0, *map(len, rows)], dtype=np.int64)
        codes = np.array([code_of[item] for row in rows for item in row], np.int32)
        matrix = ItemMatrix(offsets, codes, pa.array(labels, None if labels else pa.string()))
        return cls(matrix, None if weights is None else np.array(weights, np.int64))


def as_transactions(data: Any) -> Transactions:
    """`data`, read as `from_lists` or `from_onehot` would without options."""
    return data if isinstance(data, Transactions) else Transactions.from_lists(data)
