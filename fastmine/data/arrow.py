"""Moving between NumPy and Arrow, with every PyArrow quirk in one place.

`pa.array`, `pa.scalar` and `to_numpy` import pandas when it is installed, which costs more than
mining a typical file. Going through buffers does not.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

# Below this, NumPy's allocator is quicker to call and reuses its memory too.
_POOLED_BYTES = 1 << 16


def allocate(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """An uninitialised array. A large one comes from Arrow's pool, which recycles its pages."""
    n_bytes = size * np.dtype(dtype).itemsize
    if n_bytes < _POOLED_BYTES:
        return np.empty(size, dtype)
    return np.frombuffer(pa.allocate_buffer(n_bytes), dtype)


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """A numeric array as an Arrow array, sharing its memory."""
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """A read-only view of an Arrow array of numbers. What lies under a null is arbitrary."""
    kind = "f" if pa.types.is_floating(array.type) else "i"
    kind = "u" if pa.types.is_unsigned_integer(array.type) else kind
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def from_strings(texts: list[str]) -> pa.Array:
    """Python strings as an Arrow array."""
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)
