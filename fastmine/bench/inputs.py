"""Baskets as bare arrays, and the input forms that libraries take."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class CodedBaskets:
    """Rows of distinct, ascending item numbers in CSR form.

    Unlike `Transactions` this loads no kernels, so it adds nothing to a peer's memory.
    """

    offsets: NDArray[np.int64]
    items: NDArray[np.int32]
    n_items: int

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def names(self) -> list[str]:
        """A string label for each item number."""
        return [f"sku{item:06}" for item in range(self.n_items)]

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_matrix

        ones = np.ones(len(self.items), np.bool_)
        return csr_matrix((ones, self.items, self.offsets), shape=(len(self), self.n_items))

    def to_lists(self, *, strings: bool = False) -> list[list[Any]]:
        labels = np.array(self.names if strings else range(self.n_items), object)
        flat = labels[self.items].tolist()
        return [flat[start:stop] for start, stop in pairwise(self.offsets.tolist())]
