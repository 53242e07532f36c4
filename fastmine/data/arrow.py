"""Moving between NumPy and Arrow, with every PyArrow quirk in one place.

`pa.array`, `pa.scalar` and `to_numpy` import pandas when it is installed, which costs more than
mining a typical file. Going through buffers does not.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from fastmine._memory import LARGE_BYTES, check_memory

Mask = NDArray[np.bool_]

BYTE_STRINGS = (pa.large_string(), pa.string(), pa.large_binary(), pa.binary())

# Below this, NumPy's allocator is quicker to call and reuses its memory too.
_POOLED_BYTES = 1 << 16


def allocate(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """An uninitialised array. A large one comes from Arrow's pool, which recycles its pages."""
    n_bytes = size * np.dtype(dtype).itemsize
    if n_bytes < _POOLED_BYTES:
        return np.empty(size, dtype)
    if n_bytes >= LARGE_BYTES:  # For the steps that make no estimate of their own.
        check_memory(n_bytes, "One array of this job", "Take less data, or a higher threshold.")
    return np.frombuffer(pa.allocate_buffer(n_bytes), dtype)


def from_numpy(values: NDArray[Any], valid: Mask | None = None) -> pa.Array:
    """A numeric array as an Arrow array, sharing its memory. It is null where not `valid`."""
    buffers = [_bits(valid), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """A read-only view of an Arrow array of numbers. What lies under a null is arbitrary."""
    kind = "f" if pa.types.is_floating(array.type) else "i"
    kind = "u" if pa.types.is_unsigned_integer(array.type) else kind
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def from_mask(mask: Mask) -> pa.Array:
    """A boolean array as an Arrow array."""
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, _bits(mask)])


def _bits(mask: Mask | None) -> pa.Buffer | None:
    return None if mask is None else pa.py_buffer(np.packbits(mask, bitorder="little"))


def to_mask(array: pa.Array) -> Mask:
    """Where an Arrow array of booleans is true, which a null is not."""
    if not len(array):
        return np.empty(0, bool)
    validity, values = array.buffers()
    mask = _unpack_bits(values, array)
    return mask & _unpack_bits(validity, array) if array.null_count else mask


def _unpack_bits(buffer: pa.Buffer, array: pa.Array) -> Mask:
    first_byte, skipped = divmod(array.offset, 8)
    bits = np.frombuffer(buffer, np.uint8)[first_byte:]
    return np.unpackbits(bits, count=skipped + len(array), bitorder="little")[skipped:].view(bool)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    """Whether `to_numpy` gives the values of this type."""
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def is_list(kind: pa.DataType) -> bool:
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(kind, lists | pa.ListViewType | pa.LargeListViewType)


def from_bytes(
    offsets: NDArray[np.int64], data: Any, kind: pa.DataType, valid: Mask | None = None
) -> pa.Array:
    """The texts `data[offsets[i]:offsets[i + 1]]`, in a large type or one of a fixed width."""
    parts = [offsets, data] if kind in BYTE_STRINGS else [data]
    return pa.Array.from_buffers(kind, len(offsets) - 1, [_bits(valid), *map(pa.py_buffer, parts)])


def to_bytes(array: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets and data of strings, of binaries or of values of a fixed width."""
    if not len(array):
        return np.zeros(1, np.int64), np.empty(0, np.uint8)
    if array.type not in BYTE_STRINGS:
        offsets = (array.offset + np.arange(len(array) + 1)) * array.type.byte_width
        return offsets, np.frombuffer(array.buffers()[1], np.uint8)
    _, offsets, data = array.buffers()
    width = 8 if array.type in (pa.large_string(), pa.large_binary()) else 4
    offsets = np.frombuffer(offsets, f"i{width}", len(array) + 1, array.offset * width)
    return offsets.astype(np.int64, copy=False), np.frombuffer(data or b"", np.uint8)


def from_strings(strings: Sequence[str]) -> pa.Array:
    """Python strings as an Arrow array."""
    encoded = [string.encode() for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return from_bytes(offsets, b"".join(encoded), pa.large_string())


def from_values(values: Sequence[Any]) -> pa.Array:
    """Python values as an Arrow array. Only those other than strings and ints import pandas."""
    kinds = set(map(type, values))
    if type(None) in kinds and kinds <= {str, int, type(None)}:
        present = np.array([value is not None for value in values])
        others = from_values([value for value in values if value is not None])
        return take(others, np.where(present, present.cumsum() - 1, -1))
    if kinds <= {str}:
        return from_strings(values)
    if kinds == {int} and (min(values) >= 0 or max(values) < 2**63):
        return from_numpy(np.array(values, np.int64 if max(values) < 2**63 else np.uint64))
    return pa.array(values, from_pandas=True)


def take(array: Any, rows: NDArray[np.integer]) -> Any:
    """The rows of an array or table at these positions, with null for a negative one."""
    return array.take(from_numpy(rows, rows >= 0 if len(rows) and rows.min() < 0 else None))


def lists_of(offsets: NDArray[np.integer], values: pa.Array) -> pa.Array:
    """The lists `values[offsets[i]:offsets[i + 1]]`, made without a pass to check them."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False))]
    kind = pa.large_list(values.type)
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers, children=[values])


def from_codes(codes: NDArray[np.int32], values: pa.Array) -> pa.Array:
    """`values[codes]` as a dictionary array, made without a pass to check it."""
    return pa.DictionaryArray.from_arrays(from_numpy(codes), values, safe=False)


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column as one array that every compute function takes: no chunks, views or encodings."""
    if isinstance(column, pa.ChunkedArray):
        chunks = [plain(chunk) for chunk in column.chunks or [pa.nulls(0, column.type)]]
        return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    if isinstance(column, pa.DictionaryArray):
        return plain(column.dictionary).take(column.indices)
    if isinstance(column, pa.RunEndEncodedArray):
        return plain(pc.run_end_decode(column))
    if isinstance(column, pa.ExtensionArray):
        return plain(column.storage)
    if column.type == pa.string_view():
        return column.cast(pa.large_string())
    return column.cast(pa.large_binary()) if column.type == pa.binary_view() else column


def filtered(batch: pa.RecordBatch, kept: Mask) -> pa.RecordBatch:
    """The rows that are `kept`, also of the columns that `filter` does not take."""
    mask = from_mask(kept)

    def rows_of(column: pa.Array) -> pa.Array:
        if isinstance(column, pa.DictionaryArray):
            return pa.DictionaryArray.from_arrays(column.indices.filter(mask), column.dictionary)
        if is_list(column.type) and column.type.value_type == pa.string_view():
            column = column.cast(pa.large_list(pa.large_string()))
        return plain(column).filter(mask)

    return pa.RecordBatch.from_arrays(list(map(rows_of, batch.columns)), batch.schema.names)


def unnested(lists: pa.Array) -> tuple[NDArray[np.int64], pa.Array]:
    """The length of each list, with 0 for a null, and the values of all of them."""
    lengths = to_numpy(pc.list_value_length(lists)).astype(np.int64)
    if lists.null_count:
        lengths[to_mask(lists.is_null())] = 0
    return lengths, lists.flatten()


def with_nulls(array: pa.Array, null: Mask) -> pa.Array:
    """The array with a null wherever `null` is true."""
    return take(array, np.where(null, -1, np.arange(len(array)))) if null.any() else array


def data_positions(schema: pa.Schema) -> list[int]:
    """The columns, without the unnamed index that a reordered pandas frame leaves behind."""
    return [at for at, name in enumerate(schema.names) if not name.startswith("__index_level_")]
