"""Rows of item codes as an Arrow column of label lists."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data.arrow import from_numpy


class LabelLists:
    """Prepared once for a set of labels, and then used for any number of batches."""

    def __init__(self, labels: pa.Array) -> None:
        self._labels = labels
        self.type = pa.large_list(labels.type)

    def build(self, offsets: NDArray[np.int64], codes: NDArray[np.int32]) -> pa.Array:
        """The lists `labels[codes[offsets[i]:offsets[i + 1]]]`. Offsets start at 0."""
        values = self._labels.take(from_numpy(codes))
        buffers = [None, pa.py_buffer(offsets)]
        return pa.Array.from_buffers(self.type, len(offsets) - 1, buffers, children=[values])
