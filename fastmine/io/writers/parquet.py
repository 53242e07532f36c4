"""Results of the usual types as Parquet, with a row group for each batch.

PyArrow's writer has one thread, and would hash every label to find the codes that we already have.
Here a column chunk is a dictionary page, unless most values differ, and one data page. Codes take
whole bytes, which needs no packing and lets Snappy find the repeats. Fields are numbered as in the
format's parquet.thrift.
"""

from base64 import b64encode
from collections.abc import Iterator
from typing import IO, Any, NamedTuple
from zlib import crc32

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine import __version__
from fastmine._kernels.data.encoding import Texts
from fastmine._kernels.text.lines import put_counted
from fastmine._threads import Pool
from fastmine.data import arrow
from fastmine.ingest.encoder import few_distinct
from fastmine.io.stored_format import Sealer
from fastmine.io.writers.coded import CodedBatches, Span
from fastmine.io.writers.thrift import Long, Struct, encode, varint
from fastmine.results.blocks import used_labels

_SIGNATURE = b"PAR1"
_INT32, _INT64, _DOUBLE, _BYTE_ARRAY = 1, 2, 5, 6
_PLAIN, _RLE, _RLE_DICTIONARY = 0, 3, 8
_DATA_PAGE, _DICTIONARY_PAGE = 0, 2
_OPTIONAL, _REPEATED = 1, 2
_SNAPPY = 1
_AS_TEXT: Struct = {6: 0, 10: {1: {}}}  # The converted type, and the logical type
_AS_LIST: Struct = {6: 3, 10: {3: {}}}
_IN_A_LIST = [b"list", b"element"]
_TYPES = {
    pa.int32(): _INT32,
    pa.int64(): _INT64,
    pa.float64(): _DOUBLE,
    pa.string(): _BYTE_ARRAY,
    pa.large_string(): _BYTE_ARRAY,
}


class _Page(NamedTuple):
    header: bytes
    body: bytes
    n_unpacked: int  # Bytes, with the header


class _Chunk(NamedTuple):
    pages: list[_Page]
    n_values: int
    statistics: Struct


def takes(schema: pa.Schema) -> bool:
    return all(_leaf(kind) in _TYPES for kind in schema.types)


def write_coded(
    schema: pa.Schema, batches: CodedBatches, file: IO[bytes], n_threads: int | None
) -> int:
    """Write a sealed file, and give the number of rows."""
    batch_of, sink, groups, end = batches.coded(), Sealer(file), [], len(_SIGNATURE)

    def chunks_of(span: Span) -> tuple[int, list[_Chunk]]:
        batch = batch_of(span)
        return len(batch), [_chunk(column, batches.labels) for column in batch.columns]

    sink.write(_SIGNATURE)
    with Pool(n_threads) as pool:
        for n_rows, chunks in pool.imap(chunks_of, batches.spans):
            described = []
            for field, chunk in zip(schema, chunks, strict=True):
                described.append({2: Long(0), 3: _described(field, chunk, end)})
                end += sum(sink.write(page.header) + sink.write(page.body) for page in chunk.pages)
            n_bytes = sum(page.n_unpacked for chunk in chunks for page in chunk.pages)
            groups.append({1: described, 2: Long(n_bytes), 3: Long(n_rows)})
    footer = encode(_footer(schema, batches.n_rows, groups))
    sink.hold_back()
    sink.write(footer + len(footer).to_bytes(4, "little") + _SIGNATURE)
    sink.seal()
    return batches.n_rows


def _leaf(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if arrow.is_list(kind) else kind


def _chunk(column: pa.Array, labels: pa.Array) -> _Chunk:
    statistics: Struct = {3: Long(column.null_count)}
    if arrow.is_list(column.type):  # Of codes, so never empty and without nulls.
        codes = arrow.to_numpy(column.values)
        distinct, recode = used_labels(labels, codes)
        is_continued = np.ones(len(codes), np.bool_)
        is_continued[arrow.to_numpy(column.offsets)[:-1]] = False
        levels = _bit_levels(is_continued) + _equal_levels(3, len(codes))
        pages = _coded_pages(distinct, recode.astype(_code_type(distinct)).take(codes), levels)
        return _Chunk([*pages], len(codes), statistics)
    levels, values = _equal_levels(1, len(column)), column
    if column.null_count:
        levels, values = _bit_levels(arrow.to_mask(column.is_valid())), column.drop_null()
    distinct, codes = _as_codes(values)
    if arrow.is_number(values.type):
        statistics |= _bounds(arrow.to_numpy(distinct))
    return _Chunk([*_coded_pages(distinct, codes, levels, len(column))], len(column), statistics)


def _as_codes(values: pa.Array) -> tuple[pa.Array, Any]:
    """A dictionary and codes, or else the values and None."""
    if len(values) and arrow.is_text(values.type):
        coded = values.dictionary_encode()
        return coded.dictionary, arrow.to_numpy(coded.indices)
    if len(values) > 1 and values.type.bit_width == 64:
        numbers = arrow.to_numpy(values)
        if found := few_distinct(numbers.view(np.int64), len(values) // 2):
            return arrow.from_numpy(found[0].view(numbers.dtype)), found[1]
    return values, None


def _bounds(numbers: NDArray[Any]) -> Struct:
    """The greatest and the least, by which readers skip row groups. A NaN would mislead them."""
    if not len(numbers) or np.isnan(greatest := numbers.max()):
        return {}
    zero = numbers.dtype.type(0)  # Either zero must lie within the bounds.
    return {5: (greatest + zero).tobytes(), 6: (numbers.min() or -zero).tobytes()}


def _code_type(dictionary: pa.Array) -> np.dtype[Any]:
    return np.min_scalar_type(len(dictionary) - 1)


def _coded_pages(
    values: pa.Array, codes: NDArray[Any] | None, levels: bytes, n_values: int = 0
) -> Iterator[_Page]:
    if codes is None:
        encoding, content = _PLAIN, [_plain(values)]
    else:
        yield _page(_DICTIONARY_PAGE, _plain(values), {7: {1: len(values), 2: _PLAIN}})
        codes, n_values = codes.astype(_code_type(values), copy=False), n_values or len(codes)
        head = bytes([8 * codes.itemsize]) + _packed_run(len(codes))
        encoding, content = _RLE_DICTIONARY, [head, codes, bytes(-len(codes) % 8 * codes.itemsize)]
    about = {5: {1: n_values, 2: encoding, 3: _RLE, 4: _RLE}}
    yield _page(_DATA_PAGE, b"".join([levels, *content]), about)


def _plain(values: pa.Array) -> Any:
    """Numbers as they lie in memory. Each text comes after its length."""
    if arrow.is_number(values.type):
        return arrow.to_numpy(values).view(np.uint8)
    offsets, data = arrow.to_bytes(values)
    plain = np.empty(offsets[-1] - offsets[0] + 4 * len(values), np.uint8)
    put_counted(Texts(offsets, data), plain)
    return plain


def _packed_run(n_values: int) -> bytes:
    """The header of a run of values that are written out, in whole groups of eight."""
    return varint((n_values + 7) // 8 << 1 | 1)


def _bit_levels(bits: NDArray[np.bool_]) -> bytes:
    return _counted(_packed_run(len(bits)) + np.packbits(bits, bitorder="little").tobytes())


def _equal_levels(level: int, n_values: int) -> bytes:
    return _counted(varint(n_values << 1) + bytes([level]))


def _counted(data: bytes) -> bytes:
    return len(data).to_bytes(4, "little") + data


def _page(kind: int, content: Any, about: Struct) -> _Page:
    body = pa.compress(content, "snappy", asbytes=True)
    checksum = (crc32(body) ^ 1 << 31) - (1 << 31)  # As an i32
    header = encode({1: kind, 2: len(content), 3: len(body), 4: checksum} | about)
    return _Page(header, body, len(header) + len(content))


def _described(field: pa.Field, chunk: _Chunk, start: int) -> Struct:
    """The ColumnMetaData of a chunk that starts at this byte."""
    *dictionary, data = sizes = [len(page.header) + len(page.body) for page in chunk.pages]
    return {
        1: _TYPES[_leaf(field.type)],
        2: [_PLAIN, _RLE, _RLE_DICTIONARY] if dictionary else [_PLAIN, _RLE],
        3: [field.name.encode(), *(_IN_A_LIST if arrow.is_list(field.type) else [])],
        4: _SNAPPY,
        5: Long(chunk.n_values),
        6: Long(sum(page.n_unpacked for page in chunk.pages)),
        7: Long(sum(sizes)),
        9: Long(start + sum(sizes) - data),
        11: Long(start) if dictionary else None,
        12: chunk.statistics,
    }


def _footer(schema: pa.Schema, n_rows: int, groups: list[Struct]) -> Struct:
    elements: list[Struct] = [{4: b"schema", 5: len(schema)}]
    for field in schema:
        name, leaf = field.name.encode(), _leaf(field.type)
        if arrow.is_list(field.type):
            middle, element = _IN_A_LIST
            elements += [{3: _OPTIONAL, 4: name, 5: 1} | _AS_LIST, {3: _REPEATED, 4: middle, 5: 1}]
            name = element
        meaning = _AS_TEXT if arrow.is_text(leaf) else {}
        elements.append({1: _TYPES[leaf], 3: _OPTIONAL, 4: name} | meaning)
    metadata = schema.metadata | {b"ARROW:schema": b64encode(schema.serialize())}
    return {
        1: 1,
        2: elements,
        3: Long(n_rows),
        4: groups,
        5: [{1: key, 2: value} for key, value in metadata.items()],
        6: f"fastmine version {__version__}".encode(),
        7: [{1: {}}] * len(schema),  # Bounds are in the order of the column's type.
    }
