"""Files that carry their own types. Each format gives an `Opened`, for `io/typed.py`."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import pyarrow as pa

from fastmine.ingest.dataframes import BATCH_ROWS

_BATCH_CELLS = 1 << 20
_FEWEST_ROWS = 1 << 10


class Opened(NamedTuple):
    schema: pa.Schema
    read: Callable[[list[str]], Iterable[pa.RecordBatch]]  # At least the columns of these names.
    # The same batches, in sections that different threads may read. The columns of the second list
    # may come as dictionaries.
    sections: Callable[[list[str], list[str]], list[Iterable[pa.RecordBatch]]] | None = None


def batch_rows(n_columns: int) -> int:
    """Each column of a batch has a fixed cost, so even the widest batch has many rows."""
    return min(max(_BATCH_CELLS // max(n_columns, 1), _FEWEST_ROWS), BATCH_ROWS)
