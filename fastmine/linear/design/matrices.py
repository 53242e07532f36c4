"""Design matrices: the rows and columns that a linear model is fitted to, dense or sparse.

Choosing rows or columns of a dense one, or centring it, copies no cell.
"""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.linear import tiles
from fastmine._kernels.linear.column_subset import Kept, keep_columns
from fastmine._kernels.linear.floats import LANES
from fastmine._threads import Pool, even_spans
from fastmine.errors import InputError
from fastmine.linear.design.costs import DesignShape

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]

NO_FLOATS: Floats = np.empty(0)
NO_MATRIX: Floats = np.empty((0, 0))
NO_INDICES: Indices = np.empty(0, np.int64)

_BLOCK_CELLS = 1 << 18
_ENTRIES_LIKE_A_ROW = 4  # In the time that they take a pass.
ENTRIES_PER_CALL = 1 << 26  # A kernel returns within moments, for Ctrl-C.


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def aligned(shape: tuple[int, ...], fill: float = 0.0) -> Floats:
    """A new array that starts on a cache line."""
    room = np.full(prod(shape) + 8, fill) if fill else np.zeros(prod(shape) + 8)
    first = -(room.ctypes.data // 8) % 8
    return room[first : first + prod(shape)].reshape(shape)


def padded(values: Floats, fill: float = 0.0) -> Floats:
    """The values with their last axis lengthened to whole cache lines, and starting on one."""
    result = aligned((*values.shape[:-1], round_up(values.shape[-1], 8)), fill)
    result[..., : values.shape[-1]] = values
    return result


def nonfinite_error(value: float, place: str) -> InputError:
    """The refusal of a value that is missing or infinite."""
    what = "a missing value (NaN)" if np.isnan(value) else "infinity"
    return InputError(f"Found {what} in {place}. Drop that row or fill in the value.")


@dataclass(eq=False)
class _Matrix:
    """Kernels see each cell less its column's `centre`."""

    n_rows: int
    n_columns: int
    cells: Any
    source: Any  # Owns the memory that `cells` points to.
    centre: Floats
    names: list[str] | None = None
    pool: Pool = field(default_factory=lambda: Pool(1))
    was_float32: Any = False  # For each column, where a design is passed on in place of its X.

    @property
    def n_entries(self) -> int:
        return self.n_rows * self.n_columns

    @property
    def is_row_wise(self) -> bool:
        """Whether it is dense, with each row's cells side by side."""
        return isinstance(self, DenseDesign) and self.cells.layout == tiles.BY_ROW

    @cached_property
    def shape(self) -> DesignShape:
        is_sparse = isinstance(self, SparseDesign)
        return DesignShape(self.n_rows, self.n_columns, self.n_entries, is_sparse)

    def even_spans(self, count: int, lead: float = 0.0) -> list[tuple[int, int]]:
        """So many runs of rows, with equal work but for a share, `lead`, that the first adds."""
        shares = (lead + (1 - lead) * at / count for at in range(1, count))
        return list(pairwise([0, *map(self._rows_with, shares), self.n_rows]))

    def _rows_with(self, share: float) -> int:
        """How many rows hold this share of the work."""
        return int(share * self.n_rows)

    def block_spans(self) -> list[tuple[int, int]]:
        """Runs of rows that are small enough to copy."""
        height = max(_BLOCK_CELLS // self.n_columns, 1)
        return [(at, min(at + height, self.n_rows)) for at in range(0, self.n_rows, height)]

    def _compressed(self, offsets: Any, rows: Any, values: Floats, with_ones: bool) -> tiles.Sparse:
        if with_ones:
            count, all_rows = int(offsets[-1]), np.arange(self.n_rows, dtype=np.int32)
            offsets, rows = (
                np.append(offsets.astype(np.int64), count + self.n_rows),
                np.append(rows[:count], all_rows),
            )
            values = np.append(values[:count], np.ones(self.n_rows))
        offsets = offsets.astype(np.int64)
        return tiles.Sparse(offsets[:-1], offsets[1:], np.asarray(rows, np.int32), values)

    def _cell_error(self, value: float, row: int, column: int) -> InputError:
        name = repr(self.names[column]) if self.names else column
        return nonfinite_error(value, f"X at row {row}, column {name}")


class DenseDesign(_Matrix):
    cells: tiles.Dense

    @classmethod
    def from_matrix(cls, matrix: NDArray[np.floating], pool: Pool) -> Self:
        """A view of a float32 or float64 matrix with any strides."""
        (n_rows, n_columns), (row_bytes, column_bytes) = matrix.shape, matrix.strides
        layout = tiles.STRIDED
        if column_bytes == matrix.itemsize and n_columns >= LANES:
            layout = tiles.BY_ROW
        elif row_bytes == matrix.itemsize:
            layout = tiles.BY_COLUMN
        addresses = np.arange(n_columns) * column_bytes + matrix.ctypes.data
        single = np.full(n_columns, matrix.itemsize == 4)
        cells = tiles.Dense(addresses, single, row_bytes, layout, NO_INDICES, np.zeros(n_columns))
        return cls(n_rows, n_columns, cells, matrix, cells.centre, None, pool)

    @classmethod
    def from_columns(cls, columns: list[NDArray[np.floating]], pool: Pool) -> Self:
        """A view of contiguous float32 or float64 columns of one length."""
        addresses = np.array([column.ctypes.data for column in columns], np.int64)
        single = np.array([column.itemsize == 4 for column in columns])
        centre = np.zeros(len(columns))
        cells = tiles.Dense(addresses, single, 0, tiles.BY_COLUMN, NO_INDICES, centre)
        return cls(len(columns[0]), len(columns), cells, columns, centre, None, pool)

    def _viewing(self, n_rows: int, cells: tiles.Dense, names: list[str] | None) -> Self:
        return type(self)(
            n_rows, len(cells.centre), cells, self.source, cells.centre, names, self.pool
        )

    def take_rows(self, rows: Indices) -> Self:
        """Some of the rows, at least one."""
        chosen = self.cells.rows[rows] if len(self.cells.rows) else rows
        cells = tiles.Dense(*self.cells[:-2], chosen, self.centre)
        return self._viewing(len(rows), cells, self.names)

    def take_columns(self, columns: Indices) -> Self:
        """Some of the columns, given in rising order."""
        old, centre = self.cells, self.centre[columns]
        is_run = len(columns) >= LANES and columns[-1] - columns[0] == len(columns) - 1
        layout = tiles.STRIDED if old.layout == tiles.BY_ROW and not is_run else old.layout
        addresses, single = old.addresses[columns], old.single[columns]
        cells = tiles.Dense(addresses, single, old.row_bytes, layout, old.rows, centre)
        return self._viewing(self.n_rows, cells, None)

    def centred_at(self, centre: Floats) -> Self:
        return self._viewing(self.n_rows, tiles.Dense(*self.cells[:-1], centre), self.names)

    def transposed(self) -> tuple[Self, Floats]:
        """With rows and columns swapped, and what is still to be taken from each new row."""
        if not self.is_row_wise:
            return self.from_matrix(self.block(0, self.n_rows), self.pool), NO_FLOATS
        old, centre = self.cells, np.zeros(self.n_rows)
        rows = old.rows if len(old.rows) else np.arange(self.n_rows)
        columns = old.addresses[0] + rows * old.row_bytes, np.full(self.n_rows, old.single[0])
        cells = tiles.Dense(*columns, 0, tiles.BY_COLUMN, NO_INDICES, centre)
        return self._viewing(self.n_columns, cells, None), self.centre

    def row_wise(self) -> Self:
        """The same design with each row's cells together, copied if they are far apart."""
        if self.is_row_wise or np.ptp(self.cells.addresses) < 8 * LANES:
            return self
        raw = self.centred_at(np.zeros(self.n_columns))
        matrix = np.empty((self.n_rows, self.n_columns), "f4" if self.cells.single.all() else "f8")

        def copy(span: tuple[int, int]) -> None:
            matrix[slice(*span)] = raw.block(*span).T

        self.pool.map(copy, self.block_spans())
        return self.from_matrix(matrix, self.pool).centred_at(self.centre)

    def block(self, start: int, stop: int) -> Floats:
        """A dense copy of a run of centred rows, as columns by rows."""
        height = round_up(stop - start, LANES)
        tile = np.empty((self.n_columns, height + tiles.LINE_GAP))
        span = tiles.Span(start, stop, height, tile.ravel(), np.empty(height, np.int64))
        tiles.copy_tile(self.cells, span)
        return tile[:, : stop - start]

    @property
    def column_counts(self) -> Indices:
        return np.full(self.n_columns, self.n_rows)

    def compressed_columns(self, with_ones: bool) -> tiles.Sparse:
        """A copy of each centred column's cells other than zero, and perhaps a column of ones."""
        block = self.block(0, self.n_rows)
        is_entry = block != 0
        offsets = np.append(0, np.count_nonzero(is_entry, axis=1).cumsum())
        rows = np.broadcast_to(np.arange(self.n_rows, dtype=np.int32), block.shape)
        return self._compressed(offsets, rows[is_entry], block[is_entry], with_ones)

    def check_finite(self) -> None:
        """Refuse the first cell that is NaN or infinite."""
        raw = self.centred_at(np.zeros(self.n_columns))
        for start, stop in self.block_spans():
            block = raw.block(start, stop).T
            if not (finite := np.isfinite(block)).all():
                row, column = np.argwhere(~finite)[0]
                number = self.cells.rows[start + row] if len(self.cells.rows) else start + row
                raise self._cell_error(block[row, column], number, column)


class SparseDesign(_Matrix):
    """`source` is the centred SciPy matrix. Only nearly full columns should be given a centre."""

    cells: tiles.Sparse

    @classmethod
    def from_csr(cls, matrix: Any, pool: Pool) -> Self:
        """A view of a valid float64 CSR matrix with sorted, distinct columns in each row."""
        n_rows, n_columns = matrix.shape
        return cls(n_rows, n_columns, sparse_cells(matrix), matrix, np.zeros(n_columns), None, pool)

    @cached_property
    def by_column(self) -> Any:
        return self.source.tocsc()

    @cached_property
    def is_binary(self) -> bool:
        """Whether every entry is one. A few mostly show that it is not so."""
        return all((self.cells.values[:count] == 1).all() for count in (1_000, self.n_entries))

    @property
    def n_entries(self) -> int:
        return int(self.source.indptr[-1])

    @property
    def column_counts(self) -> Indices:
        return np.diff(self.by_column.indptr)

    def compressed_columns(self, with_ones: bool) -> tiles.Sparse:
        matrix = self.by_column
        return self._compressed(matrix.indptr, matrix.indices, matrix.data, with_ones)

    def _rows_with(self, share: float) -> int:
        def work_before(row: int) -> int:
            return self.cells.starts.item(row) + _ENTRIES_LIKE_A_ROW * row

        total = self.n_entries + _ENTRIES_LIKE_A_ROW * self.n_rows
        return bisect_left(range(self.n_rows), share * total, key=work_before)

    def _holding(self, matrix: Any, centre: Floats, names: list[str] | None) -> Self:
        return replace(self.from_csr(matrix, self.pool), centre=centre, names=names)

    def take_rows(self, rows: Indices) -> Self:
        return self._holding(self.source[rows], self.centre, self.names)

    def take_columns(self, columns: Indices) -> Self:
        places, room = np.full(self.n_columns, -1, np.int32), self.n_entries + 1
        places[columns] = np.arange(len(columns))
        kept = Kept(np.empty(room), np.empty(room, np.int32), np.zeros(self.n_rows + 1, np.int64))
        for start, stop in even_spans(self.n_rows, room // ENTRIES_PER_CALL + 1):
            keep_columns(self.cells, places, kept, start, stop)
        count = kept.offsets[-1]
        offsets = kept.offsets.astype(np.int32) if count < 2**31 else kept.offsets
        parts = kept.values[:count], kept.columns[:count], offsets
        matrix = type(self.source)(parts, shape=(self.n_rows, len(columns)))
        return self._holding(matrix, self.centre[columns], None)

    def centred_at(self, centre: Floats) -> Self:
        shift = centre - self.centre
        moved = np.flatnonzero(shift)
        if not len(moved):
            return self
        offsets = np.arange(self.n_rows + 1) * len(moved)
        entries = np.tile(shift[moved], self.n_rows), np.tile(moved, self.n_rows), offsets
        shifts = type(self.source)(entries, shape=self.source.shape)
        return self._holding(self.source - shifts, centre, self.names)

    def transposed(self) -> tuple[Self, Floats]:
        return self.from_csr(self.by_column.T, self.pool), NO_FLOATS

    def block(self, start: int, stop: int) -> Floats:
        return self.source[start:stop].toarray().T

    def check_finite(self) -> None:
        values = self.cells.values[: self.n_entries]
        if not (finite := np.isfinite(values)).all():
            entry = int(finite.argmin())
            row = int(np.searchsorted(self.cells.stops, entry, side="right"))
            raise self._cell_error(values[entry], row, self.cells.columns[entry])


Design: TypeAlias = DenseDesign | SparseDesign


def sparse_cells(matrix: Any) -> tiles.Sparse:
    """The rows of a CSR matrix, or the columns of a CSC one."""
    offsets = np.ascontiguousarray(matrix.indptr, np.int64)
    columns = np.ascontiguousarray(matrix.indices, np.int32)
    return tiles.Sparse(offsets[:-1], offsets[1:], columns, np.ascontiguousarray(matrix.data))


def spread(values: Floats, places: Indices, size: int) -> Floats:
    """The values at these places along a longer last axis, with zeros between them."""
    result = np.zeros((*values.shape[:-1], size))
    result[..., places] = values
    return result
