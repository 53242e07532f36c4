"""Least squares and ridge where a matrix of all pairs of columns would be too dear."""

import numpy as np

from fastmine._kernels.linear.losses import SQUARED
from fastmine.linear.design.matrices import Floats
from fastmine.linear.design.products import Shape
from fastmine.linear.objective import (
    Limits,
    LocalLoss,
    Objective,
    Penalty,
    Solution,
    inner,
    out_of_iterations,
)
from fastmine.linear.sample import Sample
from fastmine.linear.solvers.dual import prefers_dual, ridge_by_rows
from fastmine.linear.solvers.factors import EPSILON, Cholesky, Spectrum
from fastmine.linear.solvers.newton import DEFAULT_TOL
from fastmine.linear.solvers.preconditioners import Diagonal, usual_curvature
from fastmine.linear.solvers.row_space import combine_rows, row_products

_MAX_REFINEMENTS = 4
_LOOK_BACK = 5
_SHALLOWEST = 1e-12  # The relative curvature between two columns that agree to six digits.

_TOO_UNEVEN = (
    "The columns differ too much in scale to solve accurately with so few rows. Rescale them."
)


def solve_dual(sample: Sample, l2: float, fit_intercept: bool) -> tuple[Solution, int]:
    """The minimum-norm optimum as a combination of the rows, and the rank."""
    centred = sample.roughly_centred() if fit_intercept else sample
    system = _DualSystem(centred, l2, fit_intercept)
    coef, values, accurate = zip(*map(system.solve, centred.each_target()), strict=True)
    solution = Solution(np.vstack(coef), [sum(values)], all(accurate))
    solution.complaint = None if solution.converged else _TOO_UNEVEN
    return solution.uncentred(centred.design.centre), system.rank


class _DualSystem:
    def __init__(self, sample: Sample, l2: float, fit_intercept: bool) -> None:
        size, self.l2, self.fit_intercept = sample.design.n_rows, l2, fit_intercept
        self.shares = sample.shares()
        self.roots = np.sqrt(self.shares)
        products = row_products(sample)
        self.pull = np.einsum("ab,b->a", products, self.shares)  # Products with the mean row.
        if fit_intercept:
            # Centring makes the matrix singular. Adding a constant mends that, and changes nothing
            # for centred targets.
            middle = inner(self.pull, self.shares)
            lift = max(inner(products.diagonal(), self.shares) - middle, 0.0) / size or 1.0
            products -= self.pull
            products -= (self.pull - middle - lift)[:, None]
        matrix = products * self.roots
        matrix *= self.roots[:, None]
        self.factor: Cholesky | Spectrum
        self.factor = factor = Cholesky(matrix, matrix.diagonal() + l2)
        self.condition, self.rank = factor.condition(), size - fit_intercept
        if factor.n_dependent or self.condition > 1e10:
            matrix += l2 * np.eye(size)
            self.factor = Spectrum.of_matrix(matrix, np.ones(size), 64 * EPSILON)
            self.condition, self.rank = np.inf, len(self.factor.root) - fit_intercept

    def solve(self, sample: Sample) -> tuple[Floats, float, bool]:
        """One target's coefficients and objective, and whether they are optimal."""
        design, loss = sample.design, LocalLoss(sample, SQUARED)
        coef, multiples = np.zeros((1, design.n_columns + 1)), np.zeros(design.n_rows)
        slopes = -sample.targets * self.shares
        for _ in range(1 if self.condition < 1e4 else _MAX_REFINEMENTS):
            level = -slopes.sum() * self.fit_intercept
            shortfall = -(slopes + level * self.shares + self.l2 * multiples) / self.roots
            step = self.factor.solve(shortfall)[0] * self.roots
            step -= step.sum() * self.shares * self.fit_intercept
            multiples += step
            coef[0, :-1] += combine_rows(design, step[None])[0]
            coef[0, -1] += level - inner(self.pull, step) * self.fit_intercept
            total, _gradient = loss.evaluate(coef, slopes)
            slopes /= loss.weight
        value = total / loss.weight + self.l2 * inner(coef[0, :-1], coef[0, :-1]) / 2
        return coef, value, self.condition < 1e10 or self._is_optimal(loss, coef)

    def _is_optimal(self, loss: LocalLoss, coef: Floats) -> bool:
        objective = Objective(loss, Penalty(0.0, self.l2), self.fit_intercept)
        inverse = Diagonal(objective.curvature(coef, "diagonal"), self.l2)
        now, at_first = (objective.at(point).gradient for point in (coef, 0 * coef))
        return inner(now, inverse.solve(now)) <= 1e-14 * inner(at_first, inverse.solve(at_first))


def solve_conjugate(sample: Sample, l2: float, fit_intercept: bool, limits: Limits) -> Solution:
    """One target by conjugate gradients."""
    if l2 and prefers_dual(Shape.of(sample.design)):
        objective = Objective(LocalLoss(sample, SQUARED), Penalty(0.0, l2), fit_intercept)
        if found := ridge_by_rows(objective, limits):
            return found
    tol, max_iter = limits.or_else(DEFAULT_TOL, 10_000)
    sample = sample.roughly_centred() if fit_intercept else sample
    loss, penalty = LocalLoss(sample, SQUARED), Penalty(0.0, l2)
    objective = Objective(loss, penalty, fit_intercept)
    hessian = Objective(loss.without_targets, penalty, fit_intercept)
    coef, value, _, gradient = objective.start_at(sample.mean_only(fit_intercept))
    curvature = objective.curvature(coef, "diagonal")
    scaled = Diagonal(curvature, l2)
    n_rows, n_columns = loss.shape[:2]
    least = usual_curvature(curvature, l2, n_rows) * n_columns / n_rows
    # Without a penalty, scaling the columns would change which optimum is found.
    inverse = Diagonal(curvature, l2, least if l2 else curvature[0, 1, :-1].max())
    solution, floor = Solution(coef, [], False, out_of_iterations(max_iter)), 1e-8 * value
    direction, previous, gains = np.zeros_like(coef), 1.0, [np.inf]
    for _ in range(max_iter):
        descent = inverse.solve(gradient)
        size, allowed = inner(gradient, descent), tol * max(value, floor)
        has_stalled = sum(gains[-_LOOK_BACK:]) <= allowed or size <= 1e-6 * allowed
        # With no penalty nothing bounds how shallow a valley is, so the slope must all but vanish.
        steepest = allowed if l2 else max(_SHALLOWEST * allowed, EPSILON * floor)
        is_flat = has_stalled and inner(gradient, scaled.solve(gradient)) <= steepest
        if is_flat and (not l2 or _most_gain(gradient[0], curvature[0], l2) <= allowed):
            solution.converged, solution.complaint = True, None
            break
        direction *= size / previous
        direction -= descent
        bend = hessian.at(direction)
        if not bend.value > 0:
            break
        length, previous = size / (2 * bend.value), size
        coef += length * direction
        gradient += length * bend.gradient
        gains.append(length * size / 2)
        value = max(value - gains[-1], 0.0)
        solution.losses.append(value)
    solution.losses = solution.losses or [value]
    return solution.uncentred(sample.design.centre)


def _most_gain(gradient: Floats, curvature: Floats, l2: float) -> float:
    """A bound on the distance to the optimum, as no valley is shallower than the penalty.

    Nearly collinear columns make valleys that a run of small gains says nothing about.
    """
    means, squares = curvature[:, :-1]
    centred = gradient[:-1] - means * gradient[-1]
    return (inner(centred, centred) / max(l2, EPSILON * squares.mean()) + gradient[-1] ** 2) / 2
