"""Least squares and ridge in closed form, from moments.

The normal equations take one pass, and are trusted as far as their condition allows. Beyond
that, and if the rows are at hand, the answer is refined against them in doubled precision.

Björck, "Stability analysis of the method of seminormal equations for linear least squares
problems" (1987).
"""

from functools import partial

import numpy as np

from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import Floats
from fastmine.linear.design.products import precise_residuals, with_intercepts
from fastmine.linear.information import of_least_squares
from fastmine.linear.moments import Moments
from fastmine.linear.objective import inner
from fastmine.linear.roots import WORST_CONDITION, RootRows, precise_factor, without_rounding
from fastmine.linear.solution import Solution
from fastmine.linear.solvers.factors import EPSILON, Cholesky, PseudoInverse

_WELL_CONDITIONED = 1e3
_FLOAT32_ROUNDING = 2.0**-24
_MAX_REFINEMENTS = 12


def solve_direct(
    moments: Moments, l2: float, fit_intercept: bool, data: Dataset | None = None
) -> Solution:
    """The minimum-norm optimum for every target. `data` holds the same rows, uncentred."""
    equations = _NormalEquations(moments, l2, fit_intercept, data)
    coef, minima = equations.first_answer()
    for at, target in enumerate(data.each_target() if data else []):
        if equations.is_doubtful(coef[at], minima[at], at):
            minima[at] = equations.refine(coef[at], target)
    value = sum(minima.tolist()) / (2 * moments.weight)
    solution = Solution(coef, [value], moments=moments)
    if not l2:
        solution.rank = equations.inverse.rank
        known = equations.inverse.factor, equations.inverse.null, moments, fit_intercept, minima
        solution.information = partial(of_least_squares, *known)
    return solution


class _NormalEquations:
    """The features and targets are factorised together, which leaves each target's residual."""

    def __init__(self, moments: Moments, l2: float, fit_intercept: bool, data: Dataset | None):
        self.moments, self._fit_intercept = moments, fit_intercept
        self._size = size = moments.n_features
        self._mean = moments.mean * fit_intercept
        self._ridge = l2 * moments.weight  # Added to the features' diagonal.
        self._joint = self._factorised(data)
        if not l2 and np.count_nonzero(moments.is_float32):
            squares = moments.scatter.diagonal() + moments.weight * moments.mean**2
            lengths = _FLOAT32_ROUNDING * np.sqrt(squares[:size]) * moments.is_float32
            self._joint = without_rounding(self._joint, lengths, moments.n_rows)
        features = self._joint.leading(size)
        self.inverse, condition = PseudoInverse(features), features.condition()
        # About the relative error of a solution.
        self._contraction = EPSILON * (min(condition, WORST_CONDITION) + condition**0.5)

    def _factorised(self, data: Dataset | None) -> Cholesky:
        if data and self._fit_intercept and not self._ridge:  # The factor is then a root.
            factor = self.moments.factor(data)
            self.moments.root = factor.lower().T
            return factor
        gram = self.moments.products(self._fit_intercept)
        ridges = self._ridge * (np.arange(len(gram)) < self._size)

        def rows() -> RootRows | None:
            if data and self.moments.root is None:
                self.moments.root = self.moments.with_root(data).root
            if self.moments.root is None:
                return None
            return RootRows(self.moments.rows(self._fit_intercept), np.sqrt(ridges))

        gram = gram + np.diag(ridges) if self._ridge else gram
        pool = data.design.pool if data else None
        return precise_factor(gram, self.moments.weight * self._mean**2, rows, self._size, pool)

    def first_answer(self) -> tuple[Floats, Floats]:
        """The coefficients, and each target's sum of squared residuals with its penalty."""
        size, lower = self._size, self._joint.below(slice(self._size, None))
        weights = self.inverse.solve(lower[:, :size], forward=False)
        minima = (lower[:, size:] ** 2).sum(axis=1) + self._joint.pivots()[size:] ** 2
        intercepts = self._mean[size:] - (weights * self._mean[:size]).sum(axis=1)
        return with_intercepts(weights, intercepts), minima

    def is_doubtful(self, coef: Floats, minimum: float, target: int) -> bool:
        """Also if the intercept or the residuals are the small difference of large numbers."""
        if self._contraction > _WELL_CONDITIONED * EPSILON:
            return True
        if minimum < 1e-6 * self._joint.diagonal[self._size + target]:
            return True
        terms = inner(np.abs(coef[:-1]), np.abs(self._mean[: self._size]))
        return bool(terms > 100 * (abs(coef[-1]) + (minimum / self.moments.weight) ** 0.5))

    def refine(self, coef: Floats, data: Dataset) -> float:
        """Correct one target's `coef` in place, and give its minimum."""
        scales, previous = np.sqrt(self._joint.diagonal[: self._size]), np.inf
        mean, weight = self._mean[: self._size], self.moments.weight
        for _ in range(_MAX_REFINEMENTS):
            squares, products = precise_residuals(data.design, coef, data.targets[0], data.weights)
            minimum = squares + self._ridge * float((coef[:-1] ** 2).sum())
            pulls = products[:-1] - mean * products[-1] - self._ridge * coef[:-1]
            step = self.inverse.solve(pulls[None])[0]
            shift = products[-1] / weight * self._fit_intercept
            coef[:-1] += step
            coef[-1] += shift - (step * mean).sum()
            length, sizes = np.abs(step * scales).max(), np.abs(coef[:-1] * scales)
            needed = 10 * EPSILON * max(sizes.min(), 1e-6 * sizes.max())
            if self._ridge:  # As accurate as an answer that is not doubted at all.
                needed = _WELL_CONDITIONED * EPSILON * sizes.max()
            # The step is also a measure of the error that such solves leave.
            contraction = min(self._contraction, 100 * length / (sizes.max() or 1.0))
            if length * contraction <= needed or length > previous / 2:
                break
            previous = length
        gain = float((step * pulls).sum()) + weight * shift**2
        if gain < minimum / 2:
            return minimum - gain
        # Those residuals were mostly the coefficients' own error, as in a perfect fit.
        squares = precise_residuals(data.design, coef, data.targets[0], data.weights)[0]
        return squares + self._ridge * float((coef[:-1] ** 2).sum())
