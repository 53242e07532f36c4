"""The segments that `by=` makes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Groups:
    """Group `g` has the key `keys[g]` and `totals[g]` baskets, counting weights.

    Keys are distinct and ascending, with one column for each name in `by=`.
    """

    keys: pa.Table
    totals: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.totals)
