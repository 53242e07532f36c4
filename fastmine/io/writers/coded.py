"""A result's rows in the form that is quickest to write."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fastmine.data.arrow import from_numpy

Span = tuple[int, int]
BatchOf = Callable[[Span], pa.RecordBatch]


@dataclass(frozen=True)
class CodedBatches:
    """Record batches, which a writer may also make on its threads, with codes for their labels."""

    labels: pa.Array
    spans: list[Span]  # The rows of each batch
    with_labels: Callable[[pa.Array], BatchOf]

    @property
    def n_rows(self) -> int:
        return self.spans[-1][1] if self.spans else 0

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return map(self.with_labels(self.labels), self.spans)

    def coded(self) -> BatchOf:
        """Makes batches whose lists hold positions in `labels`."""
        return self.with_labels(from_numpy(np.arange(len(self.labels), dtype=np.int32)))

    def cut(self, most_rows: int) -> Iterator[Span]:
        for start, stop in self.spans:
            yield from ((at, min(at + most_rows, stop)) for at in range(start, stop, most_rows))
