"""Coordinate descent on a quadratic with an L1 penalty, and the lasso from moments.

Friedman, Hastie and Tibshirani, "Regularization paths for generalized linear models via
coordinate descent" (2010).
Bertrand and Massias, "Anderson acceleration of coordinate descent" (2021).
"""

import numpy as np

from fastmine._kernels.linear.coordinate import Coordinates, Quadratic, move, sweep
from fastmine._kernels.linear.tiles import Sparse
from fastmine.linear.design.matrices import NO_FLOATS, NO_INDICES, NO_MATRIX, Floats, round_up
from fastmine.linear.moments import Moments
from fastmine.linear.objective import Penalty, inner
from fastmine.linear.solution import Solution, Stopping, out_of_iterations
from fastmine.linear.solvers.factors import EPSILON, Cholesky

DEFAULT_TOL = 1e-7
NOISE = 64 * EPSILON  # Of a slope, relative to the lengths of its column and of the targets.

_NO_COLUMNS = Sparse(NO_INDICES, NO_INDICES, np.empty(0, np.int32), NO_FLOATS)
_EXTRAPOLATED_SWEEPS = 7
_SOLVE_PASSES, _SIDE_PER_SWEEP, _SOLVE_CELLS = 10, 16, 100_000
_PRODUCTS_PER_CALL = 300_000_000
_SUPPORT_PRODUCTS = 2_000_000_000  # Bounds the factorisations in one solve on the support.


def hessian_model(hessian: Floats, gradient: Floats) -> Quadratic:
    size = len(gradient)
    padded, slopes = np.zeros((size, round_up(size, 8))), np.zeros((1, round_up(size, 8)))
    padded[:, :size], slopes[0, :size] = hessian, gradient
    unused = _NO_COLUMNS, NO_INDICES, NO_MATRIX, NO_MATRIX, NO_FLOATS, NO_FLOATS
    return Quadratic(slopes, padded, *unused)


def improve(model: Quadratic, point: Coordinates, goal: float, n_outputs: int = 1) -> bool:
    """Some sweeps and then, unless they have met the goal (which gives true), one longer step."""
    size, n_sweeps = len(point.values), _EXTRAPOLATED_SWEEPS
    if len(model.hessian):
        n_sweeps = min(_sweeps_for_a_solve(size), _PRODUCTS_PER_CALL // size**2 + 2)
    iterates = np.empty((n_sweeps, size))
    if sweep(model, point, goal, iterates):
        return True
    if len(model.hessian):
        if n_outputs > 1:
            _try_move(model, point, _without_medians(point.values.reshape(n_outputs, -1)))
        _solve_on_support(model, point)
    else:
        _try_move(model, point, _extrapolated(iterates))
    return False


def _sweeps_for_a_solve(size: int) -> int:
    """About as dear as solving on the support: its passes, its factorisation, and its Python."""
    return _SOLVE_PASSES + size // _SIDE_PER_SWEEP + _SOLVE_CELLS // (size + _SIDE_PER_SWEEP) ** 2


def _try_move(model: Quadratic, point: Coordinates, destination: Floats) -> bool:
    before = model.slopes.copy(), model.drift.copy(), point.values.copy()
    if move(model, point, destination) < 0:
        return True
    model.slopes[:], model.drift[:], point.values[:] = before
    return False


def _without_medians(coef: Floats) -> Floats:
    """Softmax is blind to what all classes share, and a median of zero costs the least L1."""
    ordered = np.sort(coef, axis=0)
    return (coef - np.clip(0.0, ordered[(len(coef) - 1) // 2], ordered[len(coef) // 2])).ravel()


def _extrapolated(iterates: Floats) -> Floats:
    """Where the sweeps are heading, by Anderson's method. Zeros stay, and no sign flips."""
    steps = iterates[2:] - iterates[1:-1]
    products = np.einsum("aj,bj->ab", steps, steps)
    factor = Cholesky(products, products.diagonal() * (1 + 1e-12), 0.0)
    shares = factor.solve(np.ones((1, len(steps))))[0]
    destination = np.einsum("a,aj->j", shares / (shares.sum() or 1.0), iterates[2:])
    return np.where(destination * iterates[-1] > 0, destination, 0.0)


def _solve_on_support(model: Quadratic, point: Coordinates) -> None:
    """Go to the optimum for the present signs, dropping coordinates that reach zero on the way."""
    size = int(np.count_nonzero(point.values))
    for _ in range(3 + min(size, _SUPPORT_PRODUCTS // (size**3 + 1))):
        support = np.flatnonzero(point.values)
        if not len(support):
            return
        values, l1, l2 = point.values[support], point.l1[support], point.l2[support]
        hessian = model.hessian.take(support, axis=0).take(support, axis=1)
        factor = Cholesky(hessian, point.curvatures[support] * (1 + 1e-13) + l2, 1e-15)
        step = -factor.solve(model.slopes[:, support] + l2 * values + l1 * np.sign(values))[0]
        crosses = (values * (values + step) < 0) & (l1 > 0)
        destination = np.zeros_like(point.values)
        destination[support] = np.where(crosses, 0.0, values + step)
        has_moved = _try_move(model, point, destination)
        if not crosses.any():
            return
        if not has_moved:
            lengths = np.where(crosses, -values / np.where(crosses, step, 1.0), np.inf)
            shortest = lengths.min()
            destination[support] = np.where(lengths > shortest, values + shortest * step, 0.0)
            _try_move(model, point, destination)


def duality_gap(coef: Floats, gradient: Floats, smooth: float, l1: float, noise: Floats) -> float:
    """A bound on the distance to the optimum, from the dual point that scales the residuals.

    It is exact for the squared loss, and right to first order for the others. `smooth` is the
    objective without its L1 part. Slopes get the benefit of their rounding `noise`.
    """
    scale = l1 / max(float((np.abs(gradient) - noise).max()), l1)
    used = np.nonzero(coef != 0)
    violations = np.maximum(l1 + scale * gradient[used] * np.sign(coef[used]) - noise[used], 0.0)
    return smooth * (1 - scale) ** 2 + inner(np.abs(coef[used]), violations)


class MomentLasso:
    """The lasso and elastic net for one target. Each solve starts from the one before."""

    def __init__(self, moments: Moments, target: int, fit_intercept: bool) -> None:
        size, at = moments.n_features, moments.n_features + target
        products = moments.products(fit_intercept) / moments.weight
        self.correlations, self._variance = products[at, :size], products[at, at]
        self._model = hessian_model(products[:size, :size], -self.correlations)
        curvatures = products.diagonal()[:size].copy()
        noise = NOISE * np.sqrt(curvatures * self._variance)
        values, l1, l2 = np.zeros((3, size))
        self._point = Coordinates(values, l1, l2, curvatures, noise)
        mean = moments.mean * fit_intercept
        self._feature_mean, self._target_mean = mean[:size], mean[at]

    def solve(self, penalty: Penalty, stopping: Stopping) -> Solution:
        tol, max_iter = stopping.or_else(DEFAULT_TOL, 2_000)
        point, (l1, l2) = self._point, penalty
        values, size = point.values, len(point.values)
        point.l1[:], point.l2[:] = penalty
        solution, goal = Solution(np.empty((1, size + 1))), tol * l1 / 4
        for _ in range(max_iter):
            if improve(self._model, point, goal):
                goal /= 10
            # Worked out afresh, so that the gap does not rest on many rounded updates.
            slopes = np.einsum("ab,b->a", self._model.hessian[:, :size], values) - self.correlations
            self._model.slopes[0, :size] = slopes
            gradient = slopes + l2 * values
            smooth = max(self._variance + inner(values, gradient - self.correlations), 0.0) / 2
            solution.losses.append(smooth + l1 * float(np.abs(values).sum()))
            if duality_gap(values, gradient, smooth, l1, point.noise) <= tol * solution.losses[-1]:
                break
        else:
            solution.converged, solution.warning = False, out_of_iterations(max_iter)
        solution.coef[0, :-1] = values
        solution.coef[0, -1] = self._target_mean - inner(values, self._feature_mean)
        return solution
