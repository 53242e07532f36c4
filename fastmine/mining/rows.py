"""What a search hands to its result."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data.groups import Groups
from fastmine.data.matrix import ItemMatrix
from fastmine.data.transactions import Transactions


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a result came from."""

    labels: pa.Array
    n_transactions: int
    groups: Groups | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # JSON values: the options, and what ran
    data: Transactions | None = None  # For recounting. A reopened result has none.
    n_threads: int | None = None


@dataclass(frozen=True, eq=False)
class ItemsetBlock:
    """Itemsets written out in full."""

    items: ItemMatrix
    counts: NDArray[np.int64]
    group_of: NDArray[np.int32] | None = None

    def __len__(self) -> int:
        return len(self.counts)

    def block(self, start: int, stop: int) -> "ItemsetBlock":
        offsets = self.items.offsets[start : stop + 1]
        codes = self.items.codes[offsets[0] : offsets[-1]]
        items = ItemMatrix(offsets - offsets[0], codes, self.items.labels)
        group_of = None if self.group_of is None else self.group_of[start:stop]
        return ItemsetBlock(items, self.counts[start:stop], group_of)


class ItemsetRows(Protocol):
    """Itemsets in a fixed order. A search keeps them packed, and writes a range out on demand."""

    def __len__(self) -> int: ...

    def block(self, start: int, stop: int) -> ItemsetBlock:
        """Rows `start` to `stop`, within bounds. Several threads may ask at once."""
        ...
