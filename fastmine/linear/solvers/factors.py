"""Factorised symmetric matrices, for solving with."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.linear import cholesky
from fastmine.linear.design.matrices import Floats, round_up

EPSILON = float(np.finfo(np.float64).eps)
_PRODUCTS_PER_CALL = 1 << 30


class Cholesky:
    """The factor of the leading square of `matrix`, with `diagonal` in place of its own.

    A column is dependent if those before it leave at most `threshold` of its diagonal. It is
    then left out: solutions are zero there.
    """

    def __init__(self, matrix: Floats, diagonal: Floats, threshold: float = 1e-10) -> None:
        self.size = size = len(diagonal)
        below = np.zeros((round_up(size, 4) + 1, round_up(size, 16) + 8))
        self.triangle = cholesky.Triangle(below, np.zeros(size), diagonal)
        self.rank = size
        height = round_up(_PRODUCTS_PER_CALL // size**2 + 1, 32)
        for start in range(0, size, height):
            stop = min(start + height, size)
            self.rank -= cholesky.factorise(matrix, self.triangle, threshold, start, stop)

    @property
    def is_dependent(self) -> NDArray[np.bool_]:
        return self.triangle.reciprocals == 0

    def lower(self) -> Floats:
        """The factor itself."""
        lower = self.triangle.below[: self.size, : self.size].copy()
        np.fill_diagonal(lower, 1 / np.where(self.is_dependent, np.inf, self.triangle.reciprocals))
        return lower

    def condition(self) -> float:
        """About the factor by which errors grow, once the columns are scaled alike."""
        return cholesky.inverse_norm(self.triangle, np.zeros(self.triangle.below.shape[1]))

    def solve(self, vectors: Floats, *, forward: bool = True, backward: bool = True) -> Floats:
        """Divide each row by the matrix, or by only one of its two factors."""
        padded = np.zeros((len(vectors), self.triangle.below.shape[1]))
        padded[:, : self.size] = vectors
        height = _PRODUCTS_PER_CALL // (4 * self.size**2) + 1
        for start in range(0, len(padded), height):
            cholesky.substitute(self.triangle, padded[start : start + height], forward, backward)
        return padded[:, : self.size]


@dataclass(eq=False)
class Spectrum:
    """A generalised inverse, `root.T @ root`, and the directions that it leaves out."""

    root: Floats
    null: Floats

    @property
    def rank(self) -> int:
        return len(self.root)

    @classmethod
    def of_directions(
        cls, directions: Floats, lengths: Floats, kept: NDArray[np.bool_], scales: Floats
    ) -> Self:
        """From the singular vectors (rows) and values of data that was divided by `scales`."""
        return cls(directions[kept] / lengths[kept, None] / scales, directions[~kept] / scales)

    @classmethod
    def of_matrix(cls, matrix: Floats, scales: Floats, threshold: float) -> Self:
        """Leaves out eigenvalues of the scaled matrix below `threshold` of the largest."""
        values, vectors = np.linalg.eigh(matrix / np.outer(scales, scales))
        kept = values > threshold * max(values[-1], 0.0)
        return cls.of_directions(vectors.T, np.sqrt(np.abs(values)), kept, scales)

    def solve(self, vectors: Floats, *, forward: bool = True, backward: bool = True) -> Floats:
        """As `Cholesky.solve`."""
        vectors = vectors @ self.root.T if forward else vectors
        return vectors @ self.root if backward else vectors


def scales_of(squares: Floats) -> Floats:
    """Square roots, with one in place of zero."""
    return np.sqrt(np.where(squares > 0, squares, 1.0))
