"""Data with more columns than rows, handled through the products of its rows.

Hastie and Tibshirani, "Efficient quadratic regularization for expression arrays" (2004).
"""

import numpy as np

from fastmine._kernels.linear.losses import SQUARED
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import NO_FLOATS, DenseDesign, Design, Floats
from fastmine.linear.design.products import curved_products, loss_and_gradient
from fastmine.linear.objective import LocalDatafit, LocalObjective, Objective, Penalty, inner
from fastmine.linear.solution import Solution, Stopping
from fastmine.linear.solvers.factors import EPSILON, Cholesky, Spectrum
from fastmine.linear.solvers.newton import minimise_smooth
from fastmine.linear.solvers.preconditioners import Diagonal

_MAX_REFINEMENTS = 4
_TOO_UNEVEN = (
    "The columns differ too much in scale to solve accurately with so few rows. Rescale them."
)


def row_products(data: Dataset, column_weights: Floats = NO_FLOATS) -> Floats:
    """The products of all pairs of rows."""
    products = curved_products(data.design.transposed(), column_weights)[0, :-1, :-1]
    if not np.isfinite(products.trace()):
        raise data.overflow_error()
    return products


def combine_rows(design: Design, multiples: Floats) -> Floats:
    """For each row of `multiples`, the sum of the design's rows, each times its multiple."""
    zero = np.zeros((1, design.n_columns + 1))
    passes = (loss_and_gradient(design, SQUARED, zero, (-row, NO_FLOATS)) for row in multiples)
    return np.vstack([gradient[:, :-1] for _, gradient in passes])


def minimise_in_row_space(objective: LocalObjective, start: Floats, stopping: Stopping) -> Solution:
    """Under an L2 penalty the optimum is a mix of the rows, so n coordinates can stand for all."""
    data = objective.datafit.data
    design, products = data.design, np.ascontiguousarray(row_products(data))
    factor = Cholesky(products, products.diagonal().copy())
    rotated = objective.on(DenseDesign.from_matrix(factor.lower(), design.pool))
    rotated_start = np.column_stack([np.zeros((len(start), design.n_rows)), start[:, -1]])
    solution = minimise_smooth(rotated, rotated_start, stopping)
    multiples = factor.solve(solution.coef[:, :-1], forward=False)
    solution.coef = np.column_stack([combine_rows(design, multiples), solution.coef[:, -1]])
    if solution.converged and (factor.rank < factor.size or factor.condition() > 1e7):
        return minimise_smooth(objective, solution.coef, stopping)  # The products lost some detail.
    return solution


def solve_in_row_space(data: Dataset, l2: float, fit_intercept: bool) -> Solution:
    """The squared loss's optimum of minimum norm, for every target, as a mix of the rows."""
    centred = data.roughly_centred(fit_intercept)
    system = _KernelRidge(centred, l2, fit_intercept)
    coef, values, accurate = zip(*map(system.solve, centred.each_target()), strict=True)
    solution = Solution(np.vstack(coef), [sum(values)], all(accurate))
    solution.warning = None if solution.converged else _TOO_UNEVEN
    solution.rank = None if l2 else system.factor.rank - fit_intercept
    return solution.uncentred(centred.design.centre)


class _KernelRidge:
    def __init__(self, data: Dataset, l2: float, fit_intercept: bool) -> None:
        size, self.l2, self.fit_intercept = data.design.n_rows, l2, fit_intercept
        self.shares = data.shares()
        self.roots = np.sqrt(self.shares)
        products = row_products(data)
        self.with_mean_row = np.einsum("ab,b->a", products, self.shares)
        if fit_intercept:
            # Centring makes the matrix singular. Adding a constant mends that, and changes nothing
            # for centred targets.
            middle = inner(self.with_mean_row, self.shares)
            constant = max(inner(products.diagonal(), self.shares) - middle, 0.0) / size or 1.0
            products -= self.with_mean_row
            products -= (self.with_mean_row - middle - constant)[:, None]
        matrix = products * self.roots
        matrix *= self.roots[:, None]
        self.factor: Cholesky | Spectrum
        self.factor = factor = Cholesky(matrix, matrix.diagonal() + l2)
        self.condition = factor.condition()
        if factor.rank < size or self.condition > 1e10:
            matrix += l2 * np.eye(size)
            self.factor = Spectrum.of_matrix(matrix, np.ones(size), 64 * EPSILON)
            self.condition = np.inf

    def solve(self, data: Dataset) -> tuple[Floats, float, bool]:
        """One target's coefficients and objective, and whether they are optimal."""
        design, datafit = data.design, LocalDatafit(data, SQUARED)
        coef, multiples = np.zeros((1, design.n_columns + 1)), np.zeros(design.n_rows)
        slopes = -data.targets * self.shares
        for _ in range(1 if self.condition < 1e4 else _MAX_REFINEMENTS):
            level = -slopes.sum() * self.fit_intercept
            shortfall = -(slopes + level * self.shares + self.l2 * multiples) / self.roots
            step = self.factor.solve(shortfall)[0] * self.roots
            step -= step.sum() * self.shares * self.fit_intercept
            multiples += step
            coef[0, :-1] += combine_rows(design, step[None])[0]
            coef[0, -1] += level - inner(self.with_mean_row, step) * self.fit_intercept
            total, _gradient = datafit.evaluate(coef, slopes)
            slopes /= datafit.weight
        value = total / datafit.weight + self.l2 * inner(coef[0, :-1], coef[0, :-1]) / 2
        return coef, value, self.condition < 1e10 or self._is_optimal(datafit, coef)

    def _is_optimal(self, datafit: LocalDatafit, coef: Floats) -> bool:
        objective = Objective(datafit, Penalty(0.0, self.l2), self.fit_intercept)
        inverse = Diagonal(objective.curvature(coef, "diagonal"), self.l2)
        now, at_first = (objective.at(point).gradient for point in (coef, 0 * coef))
        return inner(now, inverse.solve(now)) <= 1e-14 * inner(at_first, inverse.solve(at_first))
