"""Least squares and ridge in closed form, from moments.

The normal equations take one pass, and are trusted as far as their condition allows. Beyond
that, and if the rows are at hand, the answer is refined against them in doubled precision, and
a nearly singular system is factorised again from the rows themselves.

Björck, "Stability analysis of the method of seminormal equations for linear least squares
problems" (1987).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import NO_MATRIX, Floats
from fastmine.linear.design.products import precise_residuals, scores
from fastmine.linear.information import of_least_squares
from fastmine.linear.moments import Moments
from fastmine.linear.solution import Solution
from fastmine.linear.solvers.factors import EPSILON, Cholesky, Spectrum, scales_of

_WELL_CONDITIONED = 1e3
_ILL_CONDITIONED = 1e11
_MAX_REFINEMENTS = 12

_TOO_COLLINEAR = (
    "The columns are too nearly collinear to solve accurately from moments alone. "
    "Fit all the rows at once, or add a penalty."
)


@dataclass(eq=False)
class NormalEquations:
    """The pseudo-inverse of the (centred, penalised) Gram matrix."""

    factor: Cholesky | Spectrum
    null: Floats  # Orthonormal rows. Constant columns, which solve to zero, may be left out.
    contraction: float  # About the relative error of a solution.
    mean: Floats | None  # Of the features, if there is an intercept.
    weight: float

    def solve(self, products: Floats) -> Floats:
        """Coefficients from rows of products with the centred columns, and then with ones."""
        coef = np.zeros(products.shape)
        coef[:, :-1] = self._off_null(self.factor.solve(self._off_null(products[:, :-1])))
        if self.mean is not None:
            coef[:, -1] = products[:, -1] / self.weight - (coef[:, :-1] * self.mean).sum(axis=1)
        return coef

    def _off_null(self, vectors: Floats) -> Floats:
        return vectors - (vectors @ self.null.T) @ self.null if len(self.null) else vectors


def solve_direct(
    moments: Moments, l2: float, fit_intercept: bool, data: Dataset | None = None
) -> Solution:
    """The minimum-norm optimum for every target. `data` holds the same rows, uncentred."""
    problem = _LeastSquares(moments, l2, fit_intercept, data)
    equations = problem.equations()
    coef, squares = problem.first_answer(equations)
    is_doubtful = equations.contraction > _WELL_CONDITIONED * EPSILON
    for at, target in enumerate(data.each_target() if data else []):
        if is_doubtful or problem.has_cancelled(coef[at], squares[at], at):
            squares[at] = problem.refine(equations, coef[at], target)
    value = sum(squares.tolist()) / moments.weight + (l2 * (coef[:, :-1] ** 2).sum() if l2 else 0.0)
    solution = Solution(coef, [float(value) / 2], moments=moments)
    if data is None and equations.contraction > 1e-4:
        solution.converged, solution.warning = False, _TOO_COLLINEAR
    if not l2:
        solution.rank = equations.factor.rank
        known = equations.factor, equations.null, moments, fit_intercept, squares
        solution.information = partial(of_least_squares, *known) if solution.converged else None
    return solution


class _LeastSquares:
    def __init__(self, moments: Moments, l2: float, fit_intercept: bool, data: Dataset | None):
        self.moments, self.fit_intercept, self.data = moments, fit_intercept, data
        self.ridge = l2 * moments.weight  # Added to the Gram matrix's diagonal.
        self.size = size = moments.n_features
        self.products = self.moments.products(self.fit_intercept)
        self.diagonal = self.products.diagonal()[:size] + self.ridge
        self.mean = self.moments.mean if self.fit_intercept else np.zeros(len(self.products))

    def equations(self) -> NormalEquations:
        factor = Cholesky(self.products, self.diagonal)
        if (condition := factor.condition()) < _ILL_CONDITIONED:
            null = self._null_directions(factor) if factor.rank < self.size else NO_MATRIX
            if not len(null) or self._are_null(null):
                return self._equations(factor, null, condition * EPSILON)
        scales = scales_of(self.diagonal)
        if self.data is None:
            gram = self.products[: self.size, : self.size] + self.ridge * np.eye(self.size)
            spectrum = Spectrum.of_matrix(gram, scales, 64 * EPSILON)
        else:
            spectrum = self._spectrum_of_rows(self.data, scales)
        condition = float(np.sum((spectrum.root * scales) ** 2))
        contraction = EPSILON * (condition if self.data is None else max(condition, 1e8))
        return self._equations(spectrum, spectrum.null, contraction)

    def _equations(
        self, factor: Cholesky | Spectrum, null: Floats, contraction: float
    ) -> NormalEquations:
        if len(null):
            null = _orthonormal(null, scales_of(self.diagonal))
        mean = self.mean[: self.size] if self.fit_intercept else None
        return NormalEquations(factor, null, contraction, mean, self.moments.weight)

    def _null_directions(self, factor: Cholesky) -> Floats:
        """Each dependent column less its regression on the others."""
        dependent = np.flatnonzero(factor.is_dependent & (self.diagonal > 0))
        null = -factor.solve(self.products[dependent, : self.size])
        null[np.arange(len(dependent)), dependent] = 1.0
        return null

    def _are_null(self, directions: Floats) -> bool:
        """Whether the rows vary along these directions only as far as rounding explains."""
        if self.ridge:
            return False
        if self.data is None:
            left = ((directions @ self.products[: self.size, : self.size]) * directions).sum(axis=1)
            return bool((left < 64 * EPSILON * (directions**2 @ self.diagonal)).all())
        if len(directions) > 4:  # A few mixtures stand for all: any that is not null spoils each.
            mixing = np.cos(np.outer([1.0, 2.3, 3.7, 5.1], np.arange(1, len(directions) + 1) ** 2))
            directions = (mixing / self._rounding(directions)) @ directions
        coef = np.column_stack([directions, -directions @ self.mean[: self.size]])
        squares, weights = scores(self.data.design, coef) ** 2, self.data.weights
        lengths = np.sqrt((squares * weights if len(weights) else squares).sum(axis=1))
        return bool((lengths <= 1e3 * self._rounding(directions)).all())

    def _rounding(self, directions: Floats) -> Floats:
        """The length that rounding may give to the data's image along each direction.

        Callers allow hundreds of times this for sums, but the cells are rounded only once.
        """
        squares = self.diagonal + self.moments.weight * self.mean[: self.size] ** 2 / 1e4
        return EPSILON * np.sqrt((directions**2 * squares).sum(axis=1))

    def _spectrum_of_rows(self, data: Dataset, scales: Floats) -> Spectrum:
        """By QR on blocks of rows, which does not square the condition number."""
        triangle = np.diag(self.ridge**0.5 / scales)
        origin, offset = self.moments.origin[: self.size], self.moments.offset[: self.size]
        for start, stop in data.design.block_spans(2 * self.size):
            block = data.design.block(start, stop).T
            block = ((block - origin) - offset if self.fit_intercept else block) / scales
            if len(data.weights):
                block *= np.sqrt(data.weights[start:stop, None])
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
        _, lengths, directions = np.linalg.svd(triangle)
        kept = lengths > 200 * self._rounding(directions / scales) + 8 * EPSILON * lengths[0]
        return Spectrum.of_directions(directions, lengths, kept, scales)

    def first_answer(self, equations: NormalEquations) -> tuple[Floats, Floats]:
        size = self.size
        products = self.products[size:, : size + 1].copy()
        products[:, -1] = self.moments.weight * self.mean[size:]
        coef = equations.solve(products)
        explained = (coef * (products + self.ridge * coef))[:, :-1].sum(axis=1)
        return coef, np.maximum(self.products.diagonal()[size:] - explained, 0.0)

    def has_cancelled(self, coef: Floats, squares: float, target: int) -> bool:
        """Whether the intercept or the residuals are the small difference of large numbers."""
        if squares < 1e-6 * self.products[self.size + target, self.size + target]:
            return True
        terms = np.abs(coef[:-1] * self.mean[: self.size]).sum()
        return bool(terms > 100 * (abs(coef[-1]) + (squares / self.moments.weight) ** 0.5))

    def refine(self, equations: NormalEquations, coef: Floats, data: Dataset) -> float:
        """Correct one target's `coef` in place, and give its residual sum of squares."""
        scales, previous = np.sqrt(self.diagonal), np.inf
        for _ in range(_MAX_REFINEMENTS):
            squares, raw = precise_residuals(data.design, coef, data.targets[0], data.weights)
            products = raw.copy()
            products[:-1] -= self.mean[: self.size] * raw[-1] + self.ridge * coef[:-1]
            step = equations.solve(products[None])[0]
            coef += step
            length, sizes = np.abs(step[:-1] * scales).max(), np.abs(coef[:-1] * scales)
            needed = 10 * EPSILON * max(sizes.min(), 1e-6 * sizes.max())
            if length * equations.contraction <= needed or length > previous / 2:
                break
            previous = length
        return max(squares - float(step @ raw), 0.0)


def _orthonormal(directions: Floats, scales: Floats) -> Floats:
    """Rounding noise in a small column would pass for a large part of the direction, so it goes."""
    scaled = np.abs(directions * scales)
    cleaned = np.where(scaled > 1e-11 * scaled.max(axis=1, keepdims=True), directions, 0.0)
    used = cleaned.any(axis=0)
    cleaned[:, used] = np.linalg.qr(cleaned[:, used].T)[0].T
    return cleaned
