"""Baskets from a matrix of zeros and ones, with a column for each item."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, islice
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.bits import TILE_WORDS, count_bits, list_bits, transpose_bits
from fastmine._kernels.data.rows import OUT_OF_RANGE, RISING, inspect_rows
from fastmine._threads import Pool
from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.data.labels import as_labels, check_item_count, is_blank, is_missing, ranked
from fastmine.data.matrix import ItemMatrix, offsets_of, row_spans
from fastmine.data.names import check_is_ordered, some_of
from fastmine.errors import InputError
from fastmine.ingest.assemble import assemble, basket_weights
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.dataframes import (
    check_was_read,
    column_names,
    index_ids,
    library_of,
    open_table,
    small_batches,
)
from fastmine.ingest.table_rows import USE_FROM_TABLE

_BLOCK_CELLS = 1 << 19
_SLAB_CELLS = 1 << 17
_SPAN_ENTRIES = 1 << 19
_FEW_CELLS = 1 << 21  # pandas fills these in sooner than it lists the entries of sparse columns.

Bits = NDArray[np.uint64]  # A row of words for each basket.
_Ones = tuple[NDArray[np.int64], NDArray[np.int32], bool]  # Offsets, codes, and whether they rise.


class NotZeroOrOne(InputError):
    """A cell of a one-hot matrix holds something else."""

    column: int
    value: Any


def is_matrix(data: Any) -> bool:
    """Whether `data` is for `from_onehot` rather than `from_lists`."""
    if isinstance(data, np.ndarray):
        return data.ndim == 2 and data.dtype.kind in "biuf"
    if library_of(data) == "scipy":
        return True
    names = column_names(data)
    if names is None or len(names) != 1:
        return names is not None
    if library_of(data) == "pandas":
        return all(map(np.isscalar, data.iloc[:, 0].dropna().iloc[:1]))
    schema = data.schema if isinstance(data, pa.RecordBatchReader) else open_table(data).schema
    return not arrow.is_list(schema.types[0])


def from_onehot(matrix: Any, labels: Any, weights: Any, cleaning: Cleaning) -> Baskets:
    reader = _OneHotReader(cleaning)
    with reader.pool:
        offsets, codes, rising = reader.read(matrix)
    if labels is None and isinstance(reader.names, range):
        labels, in_order = arrow.from_numpy(np.arange(len(reader.names), dtype=np.int32)), True
    else:
        labels, in_order = _column_labels(reader.names if labels is None else labels, reader.names)
    ids = index_ids(matrix)
    if not (rising and in_order) or cleaning.text or cleaning.merge_case:
        return assemble(
            offsets, codes, labels, cleaning, weights=weights, ids=ids, keep_unused=True
        )
    weights = None if weights is None else basket_weights(weights, len(offsets) - 1)
    return Baskets(ItemMatrix(offsets, codes, labels), weights, ids, cleaned=dict(cleaning.counts))


def uniform_matrix(frame: Any, kinds: set[Any]) -> Any:
    """A pandas frame as one NumPy or SciPy matrix, if the `kinds` of its columns allow it."""
    if len(kinds) != 1:
        return None
    (kind,) = kinds
    if isinstance(kind, np.dtype):
        return frame.to_numpy()
    if is_missing(fill := getattr(kind, "fill_value", None)) or fill != 0:
        return None
    return frame.to_numpy() if frame.size <= _FEW_CELLS else frame.sparse.to_coo()


def _column_labels(given: Any, columns: Sequence[Any]) -> tuple[pa.Array, bool]:
    """A checked copy of the labels, and whether they are in order."""
    check_is_ordered(given, "labels")
    labels = as_labels(given, "The labels")
    if len(labels) != len(columns):
        raise InputError(f"There are {len(labels):,} labels for {len(columns):,} columns.")
    if (blank := is_blank(labels)).any():
        raise InputError(f"The column at position {blank.argmax()} has no label.")
    distinct, codes = ranked(labels, ~blank)
    if len(distinct) < len(labels):
        repeated = arrow.take(distinct, np.flatnonzero(np.bincount(codes) > 1)).to_pylist()
        raise InputError(f"Several columns have the same label: {some_of(repeated)}.")
    in_order = bool((codes[1:] > codes[:-1]).all())
    return distinct if in_order else labels, in_order


class _OneHotReader:
    """Finds the ones of a matrix in any form, and refuses a value other than 0, 1 or missing."""

    def __init__(self, cleaning: Cleaning) -> None:
        self.pool = Pool(cleaning.n_threads)
        self.names: Sequence[Any] = ()
        self._cleaning = cleaning

    def read(self, matrix: Any) -> _Ones:
        library = library_of(matrix)
        if library == "pandas" and matrix.ndim == 2:
            self.names = matrix.columns.tolist()
            return self._read_pandas(matrix)
        if library == "polars" or (
            not library and (hasattr(matrix, "__arrow_c_stream__") or isinstance(matrix, Mapping))
        ):
            return self._read_table(matrix)
        if library != "scipy":
            matrix = _as_array(matrix)
        if matrix.ndim != 2:
            raise InputError(f"A one-hot matrix has two dimensions, not {matrix.ndim}.")
        check_item_count(matrix.shape[1])
        self.names = range(matrix.shape[1])
        return self._read_sparse(matrix) if library == "scipy" else self._read_dense(matrix)

    def _refusal(self, column: int, value: Any) -> InputError:
        value = value.item() if isinstance(value, np.generic) else value
        error = NotZeroOrOne(
            f"Column {self.names[column]!r} holds {value!r:.60}, but a one-hot cell is 0, 1, True "
            f"or False. For counts, pass `matrix > 0`. {USE_FROM_TABLE}"
        )
        error.column, error.value = column, value
        return error

    def _ones(self, cells: NDArray[Any], column_of: Callable[[int], int]) -> NDArray[np.bool_]:
        """Where `cells` are 1. `column_of` turns a flat position into a column, for the error."""
        if cells.dtype.kind == "b":
            return cells
        if cells.dtype.kind == "O":
            with suppress(TypeError, ValueError):  # pandas' NA, or an array, has no truth value.
                if ((ones := cells == 1) | (cells == 0)).all():
                    return ones
            cells = np.where(np.frompyfunc(is_missing, 1, 1)(cells).astype(bool), 0, cells)
        elif cells.dtype.kind not in "iuf" and cells.size:
            raise self._refusal(column_of(0), cells.flat[0])
        try:
            ones, zeros = cells == 1, cells == 0
        except ValueError:  # A cell holds an array.
            raise self._refusal(column_of(0), cells.flat[0]) from None
        if np.count_nonzero(ones) + np.count_nonzero(zeros) < cells.size:
            wrong = ~(ones | zeros) & (cells == cells)
            if wrong.any():
                raise self._refusal(column_of(int(wrong.argmax())), cells.flat[wrong.argmax()])
        return ones

    def _read_sparse(self, matrix: Any) -> _Ones:
        if matrix.format != "csr":
            matrix = self._as_csr(matrix)
        offsets, indices, cells = matrix.indptr.astype(np.int64), matrix.indices, matrix.data
        if (
            len(offsets) != matrix.shape[0] + 1
            or offsets[0] != 0
            or offsets[-1] > min(len(indices), len(cells))
            or np.count_nonzero(offsets[1:] < offsets[:-1])
        ):
            raise InputError("The sparse matrix is damaged: its indptr does not fit its entries.")
        codes = arrow.allocate(int(offsets[-1]), np.int32)

        def copy_span(span: tuple[int, int]) -> bool:
            rows = offsets[span[0] : span[1] + 1]
            entries = slice(rows[0], rows[-1])
            given = indices[entries]
            codes[entries] = given if given.itemsize <= 4 else given.clip(-1, len(self.names))
            state = inspect_rows(rows, codes, len(self.names))
            if state == OUT_OF_RANGE:
                raise InputError("The sparse matrix is damaged: an index is not among its columns.")
            are_ones = cells[entries] if cells.dtype.kind == "b" else cells[entries] == 1
            if np.count_nonzero(are_ones) == len(given):
                return state == RISING
            codes[entries][~self._ones(cells[entries], given.__getitem__)] = -1
            return False

        return offsets, codes, all(self.pool.map(copy_span, row_spans(offsets, _SPAN_ENTRIES)))

    def _as_csr(self, matrix: Any) -> Any:
        """SciPy's conversion would add repeated entries up, and trusts the indices."""
        from scipy.sparse import coo_array, csc_array

        try:
            if matrix.format == "csc":
                checked = csc_array((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
                checked.check_format()
                return checked.tocsr()
            entries = matrix.tocoo()
            entries = coo_array((entries.data, (entries.row, entries.col)), matrix.shape)
        except ValueError as error:
            raise InputError(f"The sparse matrix is damaged: {error}.") from error
        entries.data = self._ones(entries.data, entries.col.__getitem__)
        return entries.tocsr()

    def _read_dense(self, matrix: NDArray[Any]) -> _Ones:
        n_rows = len(matrix)
        if abs(matrix.strides[0]) < abs(matrix.strides[1]):
            return self._list(self._transposed(self._pack(matrix.T, lambda row, _: row), n_rows))
        return self._list(self._pack(matrix, lambda _, column: column)[:n_rows])

    def _pack(self, matrix: NDArray[Any], column_of: Callable[[int, int], int]) -> Bits:
        """The rows of a matrix as bits, padded to whole tiles."""
        height, width = matrix.shape
        bits = _blank_bits(height, width)
        n_rows, n_cells = max(1, _BLOCK_CELLS // max(width, 1)), min(width, _BLOCK_CELLS)

        def pack_block(corner: tuple[int, int]) -> None:
            top, left = corner
            block = matrix[top : top + n_rows, left : left + n_cells]
            across = block.shape[1]
            ones = self._ones(block, lambda i: column_of(top + i // across, left + i % across))
            packed = np.packbits(ones, axis=1, bitorder="little")
            bits.view(np.uint8)[top : top + len(block), left // 8 :][:, : packed.shape[1]] = packed

        lefts = range(0, width, _BLOCK_CELLS)
        self.pool.map(pack_block, ((i, j) for i in range(0, height, n_rows) for j in lefts))
        return bits

    def _read_pandas(self, frame: Any) -> _Ones:
        if (matrix := uniform_matrix(frame, set(frame.dtypes.to_numpy()))) is not None:
            is_dense = isinstance(matrix, np.ndarray)
            return self._read_dense(matrix) if is_dense else self._read_sparse(matrix)
        bits = _blank_bits(frame.shape[1], len(frame))
        for position, (_, column) in enumerate(frame.items()):
            is_nullable = column.dtype.kind in "biuf" and not isinstance(column.dtype, np.dtype)
            cells = column.to_numpy(float, na_value=np.nan) if is_nullable else column.to_numpy()
            self._pack_columns(cells[np.newaxis], position, bits)
        return self._list(self._transposed(bits, len(frame)))

    def _read_table(self, table: Any) -> _Ones:
        reader = open_table(table)
        self.names = reader.schema.names
        parts = [_blank_bits(0, len(self.names))]
        for batch in small_batches(reader):
            bits = _blank_bits(len(self.names), len(batch))
            for first, columns in _slabs(batch):
                joined = columns[0] if len(columns) == 1 else pa.concat_arrays(columns)
                cells = self._arrow_cells(arrow.plain(joined), first)
                self._pack_columns(cells.reshape(len(columns), -1), first, bits)
            parts.append(self._transposed(bits, len(batch)))
        check_was_read(table, sum(map(len, parts)))
        return self._list(np.concatenate(parts))

    def _arrow_cells(self, column: pa.Array, position: int) -> NDArray[Any]:
        if pa.types.is_boolean(column.type):
            return arrow.to_mask(column)
        if column.null_count == len(column):
            return np.zeros(len(column), bool)
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.float64())
        if not arrow.is_number(column.type):
            raise self._refusal(position, column.drop_null()[0].as_py())
        cells = arrow.to_numpy(column)
        return np.where(arrow.to_mask(column.is_null()), 0, cells) if column.null_count else cells

    def _pack_columns(self, cells: NDArray[Any], first: int, bits: Bits) -> None:
        """`cells` has a row for each column from `first` on."""
        ones = self._ones(cells, lambda at: first + at // max(cells.shape[1], 1))
        packed = np.packbits(ones, axis=1, bitorder="little")
        bits[first : first + len(cells)].view(np.uint8)[:, : packed.shape[1]] = packed

    def _transposed(self, columns: Bits, n_rows: int) -> Bits:
        rows = np.empty((64 * columns.shape[1], len(columns) // 64), np.uint64)
        transpose_bits(columns, rows, np.empty(TILE_WORDS, np.uint64))
        return rows[:n_rows]

    def _list(self, bits: Bits) -> _Ones:
        lengths = np.empty(len(bits), np.int64)
        count_bits(bits, lengths)
        offsets = offsets_of(lengths)
        codes = arrow.allocate(int(offsets[-1]), np.int32)
        self.pool.map(
            lambda span: list_bits(bits[span[0] : span[1]], codes[offsets[span[0]] :]),
            row_spans(offsets),
        )
        return offsets, codes, True


def _slabs(batch: pa.RecordBatch) -> Iterator[tuple[int, list[pa.Array]]]:
    """Runs of short columns of one type, which are quicker to check as one, by position."""
    width, first = max(_SLAB_CELLS // len(batch), 1), 0
    for kind, run in groupby(batch.columns, lambda column: column.type):
        step = width if pa.types.is_boolean(kind) or arrow.is_number(kind) else 1
        while columns := list(islice(run, step)):
            yield first, columns
            first += len(columns)


def _blank_bits(height: int, width: int) -> Bits:
    return np.zeros((-(-height // 64) * 64, -(-width // 64)), np.uint64)


def _as_array(matrix: Any) -> NDArray[Any]:
    try:
        return np.asarray(np.ma.filled(matrix, 0) if hasattr(matrix, "mask") else matrix)
    except ValueError as error:
        raise InputError(
            "The rows of a one-hot matrix must have equal lengths. For lists of items, use "
            "Transactions.from_lists."
        ) from error
