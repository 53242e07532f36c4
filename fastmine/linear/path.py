"""The lasso and elastic net over a range of penalties.

Friedman, Hastie and Tibshirani, "Regularization paths for generalized linear models via
coordinate descent" (2010).
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import number_between, whole_number
from fastmine._kernels.linear.losses import SQUARED
from fastmine._threads import Pool
from fastmine.errors import ConvergenceWarning, InputError, warn
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.conversion import as_design, as_floats
from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import LocalDatafit, Objective, Penalty
from fastmine.linear.regression import ElasticNet
from fastmine.linear.solution import Task
from fastmine.linear.solvers.choice import solve_squared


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
    alphas: int | Sequence[float] | NDArray[Any] = 100,
    min_ratio: float = 1e-3,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    tol: float | None = None,
    max_iter: int | None = None,
    n_threads: int | None = None,
) -> RegularizationPath:
    """`ElasticNet`'s optimum at each of `alphas`, each solve starting from the one before.

    Args:
        X, y, sample_weight: As for `ElasticNet.fit`, with one target.
        alphas: The penalties, or how many. A count spaces them evenly on a log scale, from the
            weakest that keeps every coefficient at zero.
        min_ratio: For a count, the last penalty as a share of the first.
        l1_ratio, fit_intercept, tol, max_iter, n_threads: As for `ElasticNet`.

    Returns:
        A named tuple of `alphas`, strongest first, and their `coefs`, `intercepts` and `converged`.

    Raises:
        InputError: The data or an option is wrong, or `l1_ratio` is zero.

    Example:
        >>> import fastmine as fm
        >>> fm.regularization_path([[0], [1], [2]], [1, 3, 5], alphas=[2, 1, 0.5]).coefs.ravel()
        array([0.  , 0.5 , 1.25])
    """
    stopping = ElasticNet(fit_intercept=fit_intercept, tol=tol, max_iter=max_iter)._stopping()
    l1_ratio = number_between("l1_ratio", l1_ratio, 1e-6, 1)
    with Pool(n_threads) as pool:
        data = Dataset.of_targets(as_design(X, pool), X, y, sample_weight)
        if len(data.targets) > 1:
            raise InputError(f"A path is for one target, but y has {len(data.targets)} columns.")
        centred = LocalDatafit(data.roughly_centred(fit_intercept), SQUARED)
        start = data.intercept_only(fit_intercept)
        slopes = Objective(centred, Penalty(), fit_intercept).start_at(start).gradient[0, :-1]
        grid = _grid(alphas, float(np.abs(slopes).max()) / l1_ratio, min_ratio)
        penalties = [Penalty(a * l1_ratio, a * (1 - l1_ratio)) for a in grid.tolist()]
        solutions = solve_squared(data, Task(penalties, fit_intercept, stopping))
    if warning := next((each.warning for each in solutions if each.warning), None):
        warn(warning, ConvergenceWarning)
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
