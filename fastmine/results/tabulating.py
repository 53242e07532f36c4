"""Rows as Arrow batches of a bounded size, and the memory that they take."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine.data.label_lists import LabelLists
from fastmine.results.blocks import BATCH_ROWS
from fastmine.results.ordering import unsorted

BATCH_BYTES = 1 << 25
_SAMPLED_ROWS = 64


@dataclass
class Tabulator:
    """Prepared once for a schema. `rows` are itemsets or rules in any form."""

    schema: pa.Schema
    lists: LabelLists
    batch_of: Callable[[Any], pa.RecordBatch]  # From a block. Several threads may call it.

    def most_bytes(self, rows: Any) -> float:
        """The size of the table if every label were the longest. It takes no time to find."""
        return 8 * len(self.schema) * len(rows) + self.lists.most_bytes * rows.n_entries

    def likely_bytes(self, rows: Any) -> float:
        """The size of the table, from a sample of its rows."""
        if not len(rows):
            return 0
        chosen = np.unique(np.random.default_rng(0).integers(len(rows), size=_SAMPLED_ROWS))
        return self.batch_of(unsorted(rows).take(chosen)).nbytes * len(rows) / len(chosen)

    def spans(self, rows: Any) -> tuple[Iterator[tuple[int, int]], float]:
        """Where to cut the rows into batches, and about how many bytes each of those takes."""
        n_rows = max(len(rows), 1)
        size = min(n_rows, BATCH_ROWS)
        if (row_bytes := self.most_bytes(rows) / n_rows) * size > BATCH_BYTES:
            row_bytes = self.likely_bytes(rows) / n_rows
            size = min(size, int(BATCH_BYTES / row_bytes) + 1)
        starts = range(0, len(rows) + size, size)
        return pairwise(min(start, len(rows)) for start in starts), size * row_bytes
