"""The one structure under transactions, itemsets and both sides of rules."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data.label_lists import LabelLists


@dataclass(frozen=True, eq=False)
class ItemMatrix:
    """Rows of items in CSR form. Kernels trust all of the following.

    `offsets` starts at 0 and never falls. Each row's codes rise strictly and index `labels`.
    Labels are distinct, never null and ascending, so code order is label order.
    """

    offsets: NDArray[np.int64]
    codes: NDArray[np.int32]
    labels: pa.Array

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def to_arrow(self) -> pa.Array:
        """One list of labels per row."""
        return LabelLists(self.labels).build(self.offsets, self.codes)
