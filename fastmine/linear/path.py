"""The lasso and elastic net over a range of penalties."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import number_between, whole_number
from fastmine._kernels.linear.losses import SQUARED
from fastmine._threads import Pool
from fastmine.errors import ConvergenceWarning, InputError
from fastmine.linear.design.inputs import as_design, as_floats
from fastmine.linear.design.matrices import Floats
from fastmine.linear.design.products import Shape
from fastmine.linear.moments import Moments
from fastmine.linear.objective import Limits, LocalLoss, Objective, Penalty, Solution
from fastmine.linear.regression import ElasticNet, prefers_moments
from fastmine.linear.sample import Sample, as_targets, as_weights, by_target
from fastmine.linear.solvers.coordinate import MomentLasso
from fastmine.linear.solvers.proximal import minimise_l1


class RegularizationPath(NamedTuple):
    """A row for each penalty, the strongest first."""

    alphas: Floats
    coefs: Floats
    intercepts: Floats
    converged: NDArray[np.bool_]


def regularization_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 1.0,
    alphas: Any = 100,
    min_ratio: float = 1e-3,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    tol: float | None = None,
    max_iter: int | None = None,
    n_threads: int | None = None,
) -> RegularizationPath:
    """`ElasticNet`'s optimum at each of `alphas`, each solve starting from the one before.

    A count in place of `alphas` spaces that many evenly on a log scale, from the weakest penalty
    that keeps every coefficient at zero down to `min_ratio` of it.
    """
    limits = ElasticNet(fit_intercept=fit_intercept, tol=tol, max_iter=max_iter)._limits(("auto",))
    l1_ratio = number_between("l1_ratio", l1_ratio, 1e-6, 1)
    with Pool(n_threads) as pool:
        design = as_design(X, pool)
        targets = by_target(as_targets(y, design.n_rows))
        if len(targets) > 1:
            raise InputError(f"A path is for one target, but y has {len(targets)} columns.")
        sample = Sample.of(design, targets, as_weights(sample_weight, X, design.n_rows))
        slopes, solve = _warm_solver(sample, fit_intercept)
        grid = _grid(alphas, float(np.abs(slopes).max()) / l1_ratio, min_ratio)
        solutions = [solve(Penalty.mixed(alpha, l1_ratio), limits) for alpha in grid.tolist()]
    if complaint := next((each.complaint for each in solutions if each.complaint), None):
        warnings.warn(complaint, ConvergenceWarning, stacklevel=2)
    coef = np.vstack([each.coef for each in solutions])
    converged = np.array([each.converged for each in solutions])
    return RegularizationPath(grid, coef[:, :-1], coef[:, -1], converged)


def _grid(alphas: Any, strongest: float, min_ratio: float) -> Floats:
    if isinstance(alphas, Integral):
        least = number_between("min_ratio", min_ratio, 1e-15, 1)
        top = strongest * (1 + 1e-12) or 1.0
        return top * np.geomspace(1, least, whole_number("alphas", alphas))
    grid = as_floats(alphas, "alphas").astype(np.float64)
    if grid.ndim != 1 or not len(grid) or not ((grid > 0) & (grid < np.inf)).all():
        raise InputError(f"alphas must be a count, or a list of positive numbers, not {alphas!r}.")
    return np.sort(grid)[::-1].copy()


def _warm_solver(
    sample: Sample, fit_intercept: bool
) -> tuple[Floats, Callable[[Penalty, Limits], Solution]]:
    """The slopes at zero, and a solver that starts from its last answer."""
    if prefers_moments(Shape.of(sample.design), 500):
        lasso = MomentLasso(Moments.of(sample), 0, fit_intercept)
        return lasso.correlations, lasso.solve
    sample = sample.roughly_centred() if fit_intercept else sample
    loss, start = LocalLoss(sample, SQUARED), sample.mean_only(fit_intercept)

    def solve(penalty: Penalty, limits: Limits) -> Solution:
        solution = minimise_l1(Objective(loss, penalty, fit_intercept), start.copy(), limits)
        start[:] = solution.coef
        return solution.uncentred(sample.design.centre)

    return Objective(loss, Penalty(), fit_intercept).start_at(start).gradient[0, :-1], solve
