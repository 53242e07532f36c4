"""Moving between NumPy and Arrow, with every PyArrow quirk in one place.

`pa.array`, `pa.scalar` and `to_numpy` import pandas when it is installed, which costs more than
mining a typical file. Going through buffers does not.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from fastmine._memory import LARGE_BYTES, check_memory
from fastmine.data import compute as pc
from fastmine.data.extension_types import declared_type, meaning_of

Mask = NDArray[np.bool_]

# A row of sparse features is a list of these.
SPARSE_ENTRY = pa.struct({"index": pa.int32(), "value": pa.float64()})

_WIDER = {
    pa.string_view().id: pa.large_string(),
    pa.binary_view().id: pa.large_binary(),
    pa.float16().id: pa.float32(),
}

_OFFSETS = {
    pa.string().id: np.int32,
    pa.binary().id: np.int32,
    pa.large_string().id: np.int64,
    pa.large_binary().id: np.int64,
}
_TEXTS = {pa.string().id, pa.large_string().id, pa.string_view().id}
_NUMBERS = {
    pa.from_numpy_dtype(dtype).id: dtype
    for dtype in map(np.dtype, ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"))
}
_PLAIN_CLASSES = {pa.StringArray, pa.LargeStringArray, pa.Int32Array, pa.Int64Array}
_arrow_type = cache(pa.from_numpy_dtype)

# Below this, NumPy's allocator is quicker to call and reuses its memory too.
_POOLED_BYTES, _POOLED_SIZE = 1 << 16, 1 << 13


def allocate(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """An uninitialised array. A large one comes from Arrow's pool, which recycles its pages."""
    if size <= _POOLED_SIZE or (n_bytes := size * np.dtype(dtype).itemsize) < _POOLED_BYTES:
        return np.empty(size, dtype)
    if n_bytes >= LARGE_BYTES:  # For the steps that make no estimate of their own.
        check_memory(n_bytes, "One array of this job", "Take less data, or a higher threshold.")
    return np.frombuffer(pa.allocate_buffer(n_bytes), dtype)


def from_numpy(values: NDArray[Any], valid: Mask | None = None) -> pa.Array:
    """A numeric array as an Arrow array, sharing its memory. It is null where not `valid`."""
    buffers = [_bits(valid), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(_arrow_type(values.dtype), len(values), buffers)


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """A read-only view of an Arrow array of numbers. What lies under a null is arbitrary."""
    dtype = _NUMBERS.get(array.type.id) or np.dtype(f"i{array.type.byte_width}")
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
    return kind.id in _TEXTS


def is_bytes(kind: pa.DataType) -> bool:
    """Whether it is text or binary, with offsets."""
    return kind.id in _OFFSETS


def is_number(kind: pa.DataType) -> bool:
    """Whether `to_numpy` gives the values of this type."""
    return kind.id in _NUMBERS


def is_list(kind: pa.DataType) -> bool:
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(kind, lists | pa.ListViewType | pa.LargeListViewType)


def from_bytes(
    offsets: NDArray[np.integer], data: Any, kind: pa.DataType, valid: Mask | None = None
) -> pa.Array:
    """The texts `data[offsets[i]:offsets[i + 1]]`, in a type with offsets or of a fixed width."""
    buffers = [_bits(valid), pa.py_buffer(data)]
    if width := _OFFSETS.get(kind.id):
        buffers.insert(1, pa.py_buffer(offsets.astype(width, copy=False)))
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers)


def to_bytes(array: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets and data of strings, of binaries or of values of a fixed width."""
    if not len(array):
        return np.zeros(1, np.int64), np.empty(0, np.uint8)
    start, stop = array.offset, array.offset + len(array)
    if not (width := _OFFSETS.get(array.type.id)):
        offsets = np.arange(start, stop + 1) * array.type.byte_width
        return offsets, np.frombuffer(array.buffers()[1], np.uint8)
    _, offsets, data = array.buffers()
    offsets = np.frombuffer(offsets, width, stop + 1)[start:]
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
    array = pa.array(values, from_pandas=True)
    # Left alone, PyArrow would round pandas' times to microseconds.
    if pa.types.is_timestamp(array.type) and any(getattr(one, "nanosecond", 0) for one in values):
        return pa.array(values, pa.timestamp("ns", array.type.tz), from_pandas=True)
    if pa.types.is_duration(array.type) and any(getattr(one, "nanoseconds", 0) for one in values):
        return pa.array(values, pa.duration("ns"), from_pandas=True)
    return array


def take(array: Any, rows: NDArray[np.integer]) -> Any:
    """The rows of an array or table at these positions, with null for a negative one."""
    return pc.take(array, from_numpy(rows, rows >= 0 if len(rows) and rows.min() < 0 else None))


def lists_of(
    offsets: NDArray[np.integer], values: pa.Array, kind: pa.DataType | None = None
) -> pa.Array:
    """The lists `values[offsets[i]:offsets[i + 1]]`, made without a pass to check them."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False))]
    kind = pa.large_list(values.type) if kind is None else kind
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers, children=[values])


def from_codes(codes: NDArray[np.int32], values: pa.Array) -> pa.Array:
    """`values[codes]` as a dictionary array, made without a pass to check it."""
    return pa.DictionaryArray.from_arrays(from_numpy(codes), values, safe=False)


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column as one array that every compute function and every format takes.

    It has no chunks, views, encodings or extension type, and no narrow floats or decimals.
    """
    if type(column) in _PLAIN_CLASSES:
        return column
    if isinstance(column, pa.ChunkedArray):
        chunks = [plain(chunk) for chunk in column.chunks or [pa.nulls(0, column.type)]]
        return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    if isinstance(column, pa.DictionaryArray):
        return plain(column.dictionary).take(column.indices)
    if isinstance(column, pa.RunEndEncodedArray):
        runs = np.arange(column.offset, column.offset + len(column))
        return take(plain(column.values), to_numpy(column.run_ends).searchsorted(runs, "right"))
    if isinstance(column, pa.ExtensionArray):
        return plain(meaning_of(column))
    kind = _plain_type(column.type)
    try:
        return column if kind == column.type else column.cast(kind)
    except pa.ArrowNotImplementedError:  # Views, before PyArrow 18
        return pa.array(column.to_pylist(), kind)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_decimal(kind) and (
        kind.bit_width < 128 or not 0 <= kind.scale <= kind.precision
    ):
        scale = max(kind.scale, 0)
        return decimal_type(max(kind.precision - kind.scale, 0) + scale, scale)
    return _WIDER.get(kind.id, kind)


def decimal_type(precision: int, scale: int = 0) -> pa.DataType:
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)


def as_declared(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """The batches, with the extension types that only the metadata of `schema` names."""
    fields = enumerate(zip(schema.types, map(declared_type, schema), strict=True))
    declared = {at: kind for at, (stored, kind) in fields if kind != stored}
    for batch in batches:
        if declared:
            columns = [one.view(declared.get(at, one.type)) for at, one in enumerate(batch)]
            batch = pa.RecordBatch.from_arrays(columns, schema.names)
        yield batch


def filtered(batch: pa.RecordBatch, kept: Mask) -> pa.RecordBatch:
    return rows_at(batch, kept.nonzero()[0])


def rows_at(batch: pa.RecordBatch, rows: NDArray[np.intp]) -> pa.RecordBatch:
    """The rows at these rising positions, also of the columns that `take` does not take."""
    columns = [_kept(column, rows) for column in batch.columns]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)


def _kept(column: pa.Array, rows: NDArray[np.intp]) -> pa.Array:
    if isinstance(column, pa.DictionaryArray):
        indices = _kept(column.indices, rows)
        return pa.DictionaryArray.from_arrays(indices, column.dictionary, safe=False)
    if isinstance(column, pa.ExtensionArray):
        return column.type.wrap_array(_kept(column.storage, rows))
    if is_list(column.type):
        (lengths, values), kept = unnested(column), np.zeros(len(column), bool)
        kept[rows] = True
        entries = kept.repeat(lengths).nonzero()[0]
        return lists_of(np.append(0, lengths[rows].cumsum()), _kept(values, entries))
    if isinstance(column, pa.StructArray):
        fields = [_kept(field, rows) for field in column.flatten()]
        nulls = _kept(column.is_null(), rows)
        return pa.StructArray.from_arrays(fields, [one.name for one in column.type], mask=nulls)
    return pc.take(plain(column), from_numpy(rows))


def unnested(lists: pa.Array) -> tuple[NDArray[np.int64], pa.Array]:
    """The length of each list, with 0 for a null, and the values of all of them."""
    is_view = isinstance(lists.type, pa.ListViewType | pa.LargeListViewType)
    lengths = to_numpy(lists.sizes if is_view else pc.list_value_length(lists)).astype(np.int64)
    if lists.null_count:
        lengths[to_mask(lists.is_null())] = 0
    if not is_view:
        return lengths, pc.list_flatten(lists)
    # PyArrow's own flattening and casting of list views can give the values of other rows.
    rows = (to_numpy(lists.offsets) - lengths.cumsum() + lengths).repeat(lengths)
    rows += np.arange(len(rows))
    first, last = (rows.min(), rows.max()) if len(rows) else (0, -1)
    return lengths, take(plain(lists.values[first : last + 1]), rows - first)


def leaves(column: pa.Array) -> pa.Array:
    """The values inside lists, however deep, or the column itself."""
    return leaves(unnested(column)[1]) if is_list(column.type) else column


def with_nulls(array: pa.Array, null: Mask) -> pa.Array:
    """The array with a null wherever `null` is true."""
    return take(array, np.where(null, -1, np.arange(len(array)))) if null.any() else array


def data_positions(schema: pa.Schema) -> list[int]:
    """The columns, without the unnamed index that a reordered pandas frame leaves behind."""
    return [at for at, name in enumerate(schema.names) if not name.startswith("__index_level_")]
