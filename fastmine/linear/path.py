"""The lasso, elastic net and logistic regression over a range of penalties.

Friedman, Hastie and Tibshirani, "Regularization paths for generalized linear models via
coordinate descent" (2010).
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import number_between, one_of, whole_number
from fastmine._kernels.linear.losses import SQUARED
from fastmine._threads import Pool
from fastmine.errors import ConvergenceWarning, InputError, warn
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.conversion import as_design, as_floats
from fastmine.linear.design.matrices import Floats
from fastmine.linear.logistic import classified, prior_odds, solve_path
from fastmine.linear.objective import LocalDatafit, Objective, Penalty, log_loss
from fastmine.linear.regression import ElasticNet
from fastmine.linear.solution import Solution, Task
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
    loss: Literal["squared", "log"] = "squared",
    l1_ratio: float = 1.0,
    alphas: int | Sequence[float] | NDArray[Any] = 100,
    min_ratio: float = 1e-3,
    fit_intercept: bool = True,
    positive: bool = False,
    sample_weight: Any = None,
    tol: float | None = None,
    max_iter: int | None = None,
    n_threads: int | None = None,
) -> RegularizationPath:
    """The optimum of the mean loss plus `ElasticNet`'s penalty, at each of `alphas`.

    Args:
        X, y, sample_weight: As for `ElasticNet.fit`, with one target, or for a classifier's.
        loss: "log" gives `LogisticRegression` with `C = 1 / (alpha * n)`, for a total weight of n.
        alphas: The penalties, or how many. A count spaces them evenly on a log scale, from the
            weakest that keeps every coefficient at zero.
        min_ratio: For a count, the last penalty as a share of the first.
        l1_ratio, fit_intercept, positive, tol, max_iter, n_threads: As for `ElasticNet`.
            `positive` needs the squared loss.

    Returns:
        A named tuple of `alphas`, strongest first, and their `coefs`, `intercepts` and `converged`.
        With over two classes, `coefs` and `intercepts` have a second axis for them, in order.

    Raises:
        InputError: The data or an option is wrong, or `l1_ratio` is zero and `alphas` a count.

    Example:
        >>> import fastmine as fm
        >>> fm.regularization_path([[0], [1], [2]], [1, 3, 5], alphas=[2, 1, 0.5]).coefs.ravel()
        array([0.  , 0.5 , 1.25])
    """
    model = ElasticNet(l1_ratio=l1_ratio, fit_intercept=fit_intercept, positive=positive)
    stopping = model.set_params(tol=tol, max_iter=max_iter)._stopping()
    if (is_log := one_of("loss", loss, ("squared", "log")) == "log") and positive:
        raise InputError("positive=True needs loss='squared'.")
    with Pool(n_threads) as pool:
        design = as_design(X, pool)
        if is_log:
            data, _, totals = classified(design, X, y, sample_weight)
            kind, plain = log_loss(len(totals)), prior_odds(totals, design.n_columns, fit_intercept)
        else:
            data = require_one_target(Dataset.of_targets(design, X, y, sample_weight))
            kind, plain = SQUARED, data.intercept_only(fit_intercept)
        (grid,) = strengths(data, kind, plain, [model], alphas, ("min_ratio", min_ratio))
        penalties = [Penalty.mixed(alpha, l1_ratio, positive) for alpha in grid.tolist()]
        task = Task(penalties, fit_intercept, stopping)
        solutions = solve_path(data, totals, task) if is_log else solve_squared(data, task)
    warn_of_failures(solutions)
    coef = np.array([each.coef if len(plain) > 1 else each.coef[0] for each in solutions])
    converged = np.array([each.converged for each in solutions])
    return RegularizationPath(grid, coef[..., :-1], coef[..., -1], converged)


def require_one_target(data: Dataset) -> Dataset:
    if len(data.targets) > 1:
        raise InputError(f"A path is for one target, but y has {len(data.targets)} columns.")
    return data


def warn_of_failures(solutions: list[Solution]) -> None:
    if warning := next((each.warning for each in solutions if each.warning), None):
        warn(warning, ConvergenceWarning)


def as_numbers(name: str, values: Any, *, allows_zero: bool = False) -> Floats:
    """An option's values, of which there may be one."""
    numbers = np.atleast_1d(as_floats(values, name).astype(np.float64))
    is_valid = (numbers >= 0 if allows_zero else numbers > 0) & (numbers < np.inf)
    if numbers.ndim != 1 or not len(numbers) or not is_valid.all():
        raise InputError(f"{name} must be a list of positive numbers, not {values!r:.80}.")
    return numbers


def strengths(
    data: Dataset,
    loss: int,
    plain: Floats,
    models: list[ElasticNet],
    alphas: Any,
    least: tuple[str, float],
) -> Floats:
    """A falling row of alphas for each model's `l1_ratio`. `plain` has the best intercepts alone.

    `least` is the name and value of the option that gives the last as a share of the first.
    """
    ratios = np.array([model._checked(1, model.l1_ratio).l1 for model in models])
    if not isinstance(alphas, Integral):
        return np.tile(np.sort(as_numbers("alphas", alphas))[::-1], (len(models), 1))
    shares = np.geomspace(1, number_between(*least, 1e-15, 1), whole_number("alphas", alphas))
    if ratios.min() < 1e-6:
        raise InputError(
            "No penalty zeroes the coefficients if l1_ratio is 0. Give a list of alphas."
        )
    fit_intercept, positive = models[0].fit_intercept, models[0].positive
    datafit = LocalDatafit(data.roughly_centred(fit_intercept), loss)
    slopes = Objective(datafit, Penalty(), fit_intercept).start_at(plain).gradient[:, :-1]
    strongest = float((-slopes if positive else np.abs(slopes)).max(initial=0.0))
    return np.outer((strongest * (1 + 1e-12) or 1.0) / ratios, shares)
