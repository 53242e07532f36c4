"""Factorised symmetric matrices, for solving with."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.linear import cholesky
from fastmine._kernels.linear.cholesky import BAND
from fastmine._threads import Pool, even_spans
from fastmine.linear.design.costs import pool_for
from fastmine.linear.design.matrices import Floats, Indices, aligned, round_up
from fastmine.linear.design.room import check_pairs

EPSILON = float(np.finfo(np.float64).eps)
_FIRST_ROWS, _MOST_BANDS = 512, 8  # The first rows are too short to repay a thread.
_PRODUCTS_PER_TASK = 1 << 26
_SHORT_ROW = 100  # Longer rows repay starting on a cache line.
_CACHED_CELLS = 1 << 15  # Of vectors that are solved together.


def _zeros(shape: tuple[int, int]) -> Floats:
    return aligned(shape) if shape[1] > _SHORT_ROW else np.zeros(shape)


def empty_triangle(size: int, threshold: float, is_floored: bool) -> cholesky.Triangle:
    below = _zeros((round_up(size, 4) + 1, round_up(size, 16) + 8))
    parts = below, np.zeros(size), np.arange(size), np.zeros(size)
    return cholesky.Triangle(*parts, threshold, is_floored)


class Cholesky:
    """The factor of the leading square of `matrix`, with `diagonal` in place of its own.

    A column is dependent if those before it leave at most `threshold` of its diagonal. Solutions
    are zero there, unless `is_floored`: then it counts as having that much left.
    """

    # The columns in the order of `triangle`, and the place of each there. Methods hide both.
    _order: Indices | slice = slice(None)
    _places: Indices | slice = slice(None)
    _null: Floats | None = None

    def __init__(
        self,
        matrix: Floats,
        diagonal: Floats,
        threshold: float = 1e-10,
        is_floored: bool = False,
        pool: Pool | None = None,
    ) -> None:
        self.size = size = len(diagonal)
        self.triangle = empty_triangle(size, threshold, is_floored)
        self.triangle.diagonal[:] = diagonal
        fill, done = partial(cholesky.fill_rows, matrix, self.triangle), min(size, _FIRST_ROWS)
        fill(0, done, 0, done)
        while done < size:  # Threads share the columns that are finished, and one does the corner.
            pool = pool or Pool(1)
            stop = min(done + BAND * min(2 * pool.n_threads, _MOST_BANDS), size)
            bands = [(at, min(at + BAND, stop), 0, done) for at in range(done, stop, BAND)]
            pool.map(lambda band: fill(*band), bands)
            fill(done, stop, done, stop)
            done = stop

    @classmethod
    def of_lower(cls, lower: Floats, order: Indices | None = None) -> Self:
        """With this as the factor. A zero on its diagonal marks a dependent column.

        It need be triangular only once its rows and columns are in `order`.
        """
        factor = cls.__new__(cls)
        if order is not None:
            factor._order, factor._places, lower = order, order.argsort(), lower[order][:, order]
        factor.size = size = len(lower)
        factor.triangle = triangle = empty_triangle(size, 0.0, False)
        pivots = lower.diagonal()
        triangle.below[:size, :size] = lower
        np.fill_diagonal(triangle.below[:size], 0.0)
        triangle.reciprocals[:] = 1 / np.where(pivots, pivots, np.inf)
        triangle.diagonal[:] = np.einsum("ij,ij->i", lower, lower)
        return factor

    def leading(self, size: int) -> Self:
        """The factor of the first columns, which shares this one's memory."""
        part, whole = self.__new__(type(self)), self.triangle
        fields = whole.reciprocals[:size], whole.columns[:size], whole.diagonal[:size]
        part.size = size
        part.triangle = cholesky.Triangle(whole.below, *fields, whole.threshold, whole.is_floored)
        if not isinstance(self._order, slice):
            part._order, part._places = self._order[:size], self._order[:size].argsort()
        if self._null is not None:
            part._null = self._null[~self._null[:, size:].any(axis=1), :size]
        return part

    @property
    def diagonal(self) -> Floats:
        """The matrix's."""
        return self.triangle.diagonal[self._places]

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.triangle.reciprocals))

    @property
    def is_dependent(self) -> NDArray[np.bool_]:
        return self.triangle.reciprocals[self._places] == 0

    def pivots(self) -> Floats:
        """The factor's diagonal."""
        reciprocals = self.triangle.reciprocals[self._places]
        return 1 / (
            reciprocals if reciprocals.all() else np.where(reciprocals, reciprocals, np.inf)
        )

    def below(self, rows: Indices | slice) -> Floats:
        """These rows of the factor, without its diagonal."""
        rows = rows if isinstance(self._places, slice) else self._places[rows]
        return self.triangle.below[: self.size][rows, : self.size][:, self._places]

    def lower(self) -> Floats:
        """The factor itself."""
        lower = self.below(slice(None)).copy()
        lower.flat[:: self.size + 1] = self.pivots()
        return lower

    def residual_directions(self, columns: Indices, pool: Pool | None = None) -> Floats:
        """Each of these columns less its regression on those before it."""
        directions = np.empty((len(columns), self.size))

        def fill(span: tuple[int, int]) -> None:
            directions[slice(*span)] = -self.solve(self.below(columns[slice(*span)]), forward=False)

        n_spans = min(len(columns) * self.size**2 // _PRODUCTS_PER_TASK + 1, len(columns) // 8 + 1)
        (pool or Pool(1)).map(fill, even_spans(len(columns), n_spans))
        directions[np.arange(len(columns)), columns] = 1.0
        return directions

    def null_directions(self, pool: Pool | None = None) -> Floats:
        """One for each dependent column that is not zero."""
        (wanted,) = (self.is_dependent & (self.diagonal > 0)).nonzero()
        if len(wanted) and self._null is None:
            self._null = self.residual_directions(wanted, pool)
        return np.empty((0, self.size)) if self._null is None else self._null

    def condition(self) -> float:
        """About the factor by which errors grow, once the columns are scaled alike."""
        return cholesky.inverse_norm(self.triangle, np.zeros(self.triangle.below.shape[1]))

    def solve(self, vectors: Floats, *, forward: bool = True, backward: bool = True) -> Floats:
        """Divide each row by the matrix, or by only one of its two factors."""
        padded = _zeros((len(vectors), self.triangle.below.shape[1]))
        padded[:, : self.size] = vectors[..., self._order]
        height = _CACHED_CELLS // padded.shape[1] + 1
        for start in range(0, len(padded), height):
            cholesky.substitute(self.triangle, padded[start : start + height], forward, backward)
        return padded[:, : self.size][:, self._places]


def solve_each(factors: list[Cholesky], vectors: Floats, pool: Pool) -> Floats:
    """Each row by a factor of its own."""
    size, padded = vectors.shape[1], np.zeros((len(vectors), 1, factors[0].triangle.below.shape[1]))
    padded[:, 0, :size] = vectors

    def solve(at: int) -> None:
        cholesky.substitute(factors[at].triangle, padded[at], True, True)

    pool_for(pool, len(factors) * size**2).map(solve, range(len(factors)))
    return padded[:, 0, :size]


def orthonormal(null: Floats, lengths: Floats) -> Floats:
    """A basis for some null directions of columns that have these lengths."""
    # Rounding noise in a small column would pass for a large part of the direction.
    parts = np.abs(null) * lengths
    null = np.where(parts > 1e-11 * parts.max(axis=1, keepdims=True), null, 0.0)
    if (used := null.any(axis=0)).any():
        null[:, used] = np.linalg.qr(null[:, used].T)[0].T
    return null


class PseudoInverse:
    """Of a factorised matrix: its solutions have the least norm once multiplied by `scales`."""

    def __init__(self, factor: Cholesky, scales: Any = 1.0) -> None:
        self.factor, self._scales, self.rank = factor, scales, factor.rank
        check_pairs(factor.size, 10 * (1 - factor.rank / factor.size))
        self.null = null = factor.null_directions()
        if len(null):
            lengths = np.sqrt(factor.diagonal)
            self.null = orthonormal(null * scales, lengths / scales) / scales

    def solve(self, vectors: Floats, *, forward: bool = True, backward: bool = True) -> Floats:
        """As `Cholesky.solve`."""
        if forward and len(self.null):
            vectors = vectors - vectors @ self.null.T @ self.null * self._scales**2
        if not (backward and len(self.null)):
            return self.factor.solve(vectors, forward=forward, backward=backward)
        halfway = self.factor.solve(vectors, forward=forward, backward=False)
        shortest = self.factor.solve(halfway, forward=False)
        shortest = shortest - shortest * self._scales**2 @ self.null.T @ self.null
        # That leaves long columns the rounding of short ones' large weights, which would spoil the
        # fit. So only the dependent columns keep their weights, and the others are solved again.
        (dependent,) = self.factor.is_dependent.nonzero()
        rest = halfway - shortest[:, dependent] @ self.factor.below(dependent)
        return np.where(self.factor.is_dependent, shortest, self.factor.solve(rest, forward=False))


@dataclass(eq=False)
class Spectrum:
    """A generalised inverse, `root.T @ root`, and the directions that it leaves out."""

    root: Floats
    null: Floats

    @property
    def rank(self) -> int:
        return len(self.root)

    @classmethod
    def of_matrix(cls, matrix: Floats, scales: Floats, threshold: float) -> Self:
        """Leaves out eigenvalues of the scaled matrix below `threshold` of the largest."""
        values, vectors = eigen(matrix / np.outer(scales, scales))
        kept = values > threshold * max(values[-1], 0.0)
        directions = vectors.T / scales
        return cls(directions[kept] / np.sqrt(values[kept, None]), directions[~kept])

    def solve(self, vectors: Floats, *, forward: bool = True, backward: bool = True) -> Floats:
        """As `Cholesky.solve`."""
        vectors = vectors @ self.root.T if forward else vectors
        return vectors @ self.root if backward else vectors


def eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """The values of a symmetric matrix, and its vectors as columns."""
    check_pairs(len(matrix), 6)
    return np.linalg.eigh(matrix)


def scales_of(squares: Floats) -> Floats:
    """Square roots, with one in place of zero."""
    return np.sqrt(np.where(squares > 0, squares, 1.0))
