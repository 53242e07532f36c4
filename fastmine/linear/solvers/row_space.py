"""Data with more columns than rows, handled through the products of its rows.

Hastie and Tibshirani, "Efficient quadratic regularization for expression arrays" (2004).
"""

from typing import NamedTuple

import numpy as np

from fastmine._kernels.linear.losses import SQUARED
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import DenseDesign, Floats
from fastmine.linear.design.products import combine_rows, scores, with_intercepts
from fastmine.linear.objective import LocalDatafit, LocalObjective, Point, inner, objectives
from fastmine.linear.solution import Solution, Stopping, Task, joined
from fastmine.linear.solvers import newton
from fastmine.linear.solvers.certificate import least_gap, tolerance
from fastmine.linear.solvers.factors import EPSILON, Cholesky, Spectrum

_MAX_REFINEMENTS = 4
_TRUSTED = 1e7  # Products of rows that are worse conditioned may have lost some detail.


def follow_path(datafit: LocalDatafit, task: Task, plain: Floats) -> list[Solution]:
    """Under an L2 penalty the optimum is a mix of the rows, so n coordinates can stand for all."""
    design, products = datafit.data.design, np.ascontiguousarray(datafit.data.row_products())
    factor = Cholesky(products, products.diagonal().copy())

    def rotated(coef: Floats) -> Floats:
        images = scores(design, with_intercepts(coef[:, :-1], 0.0))
        return with_intercepts(factor.solve(images, backward=False), coef[:, -1])

    data = datafit.data.with_design(DenseDesign.from_matrix(factor.lower(), design.pool))
    start = with_intercepts(np.zeros((len(plain), design.n_rows)), plain[:, -1])
    rotated_task = task._replace(guesses=list(map(rotated, task.guesses)))
    solutions = newton.follow_path(LocalDatafit(data, datafit.loss), rotated_task, start)
    for solution in solutions:
        multiples = factor.solve(solution.coef[:, :-1], forward=False)
        weights = combine_rows(design, multiples)[:, :-1]
        solution.coef = with_intercepts(weights, solution.coef[:, -1])
    if factor.rank == factor.size and factor.condition() <= _TRUSTED:
        return solutions
    guesses = [solution.coef for solution in solutions]
    return newton.follow_path(datafit, task._replace(guesses=guesses), plain)


def solve_squared(data: Dataset, task: Task) -> list[Solution]:
    """The optimum of minimum norm, for every target, as a mix of the rows."""
    data, solutions = data.roughly_centred(task.fit_intercept), []
    kernel = RowKernel.of(data, task.fit_intercept)
    for penalty in task.penalties:
        system = _KernelRidge(kernel, data.shares(), penalty.l2, task.fit_intercept)
        parts = objectives(data, SQUARED, penalty, task.fit_intercept)
        solution = joined([system.solve(objective, task.stopping) for objective in parts])
        solution.rank = None if penalty.l2 else system.factor.rank - task.fit_intercept
        solutions.append(solution.uncentred(data.design.centre))
    return solutions


class RowKernel(NamedTuple):
    """The products of the rows about their mean, each row scaled by the root of its share."""

    matrix: Floats
    with_mean_row: Floats  # Each row's product with the mean.

    @classmethod
    def of(cls, data: Dataset, fit_intercept: bool) -> "RowKernel":
        products, shares = data.row_products(), data.shares()
        with_mean_row = np.einsum("ab,b->a", products, shares)
        if fit_intercept:
            # Centring makes the matrix singular. Adding a constant mends that, and changes nothing
            # for centred targets.
            middle = inner(with_mean_row, shares)
            constant = max(inner(products.diagonal(), shares) - middle, 0.0) / len(shares) or 1.0
            products -= with_mean_row
            products -= (with_mean_row - middle - constant)[:, None]
        matrix = products * np.sqrt(shares)
        matrix *= np.sqrt(shares)[:, None]
        return cls(matrix, with_mean_row)


class _KernelRidge:
    def __init__(self, kernel: RowKernel, shares: Floats, l2: float, fit_intercept: bool) -> None:
        (matrix, self.with_mean_row), size = kernel, len(shares)
        self.shares, self.roots, self.l2 = shares, np.sqrt(shares), l2
        self.fit_intercept = fit_intercept
        self.factor: Cholesky | Spectrum
        self.factor = factor = Cholesky(matrix, matrix.diagonal() + l2)
        self.condition = factor.condition()
        if factor.rank < size or self.condition > 1e10:
            self.factor = Spectrum.of_matrix(
                matrix + l2 * np.eye(size), np.ones(size), 64 * EPSILON
            )
            self.condition = np.inf

    def solve(self, objective: LocalObjective, stopping: Stopping) -> Solution:
        """For one target."""
        data, design = objective.datafit.data, objective.datafit.data.design
        coef, multiples = np.zeros((1, design.n_columns + 1)), np.zeros(design.n_rows)
        slopes = -data.targets * self.shares
        for _ in range(1 if self.condition < 1e4 else _MAX_REFINEMENTS):
            level = -slopes.sum() * self.fit_intercept
            shortfall = -(slopes + level * self.shares + self.l2 * multiples) / self.roots
            step = self.factor.solve(shortfall)[0] * self.roots
            step -= step.sum() * self.shares * self.fit_intercept
            multiples += step
            coef[0, :-1] += combine_rows(design, step[None])[0, :-1]
            coef[0, -1] += level - inner(self.with_mean_row, step) * self.fit_intercept
            point = objective.at(coef, with_slopes=True)
            slopes = point.slopes * self.shares
        tol = tolerance(objective.penalty, stopping)
        if self._gap(point) <= max(tol * point.value, least_gap(objective, tol)):
            return Solution(coef, [point.value])
        return newton.minimise(objective, coef, stopping)

    def _gap(self, point: Point) -> float:
        """From the penalty's curvature. With none, only a perfect fit is known to be optimal."""
        if not self.l2:
            return point.value
        gradient, drift = point.gradient[0, :-1], abs(point.gradient[0, -1])
        mean_length = abs(inner(self.with_mean_row, self.shares)) ** 0.5
        length = inner(gradient, gradient) ** 0.5 + mean_length * drift
        return (length**2 / self.l2 + drift**2) / 2
