"""Ridge, lasso and elastic net with their penalties chosen by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np

from fastmine._kernels.linear.losses import SQUARED
from fastmine.errors import InputError
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import Floats, spread
from fastmine.linear.estimator import FitState, Regressor
from fastmine.linear.minimiser import Minimiser
from fastmine.linear.moments import Moments
from fastmine.linear.objective import Penalty
from fastmine.linear.path import as_numbers, require_one_target, strengths
from fastmine.linear.regression import ElasticNet, LinearRegression, Ridge
from fastmine.linear.selection import leave_one_out, scoring
from fastmine.linear.selection.folds import Folds, Sample
from fastmine.linear.selection.search import CrossValidated, Trials, best_of
from fastmine.linear.solution import Solution, Task
from fastmine.linear.solvers.choice import (
    ALWAYS_MOMENTS,
    prefers_moments,
    solve_moments,
    solve_squared,
)

_MOST_SHARED_CELLS = 1 << 25  # In the scatter matrices of all the folds.
_LONG_PATH = 100  # Ridge has no cheaper route for a short one.
_SQUARED_ERROR = "neg_mean_squared_error"


def _targets(sample: Sample) -> Floats:
    return np.ascontiguousarray(sample.y.reshape(len(sample.y), -1).T)


def _fitted(model: Minimiser, sample: Sample, moments: Moments | None) -> Minimiser:
    """To all the rows, which need no further pass if these are their moments."""
    if moments is None:
        return sample.fitted(model)
    data = Dataset.of(sample.design, _targets(sample), sample.weights)
    (solution,) = solve_moments(moments, model._task(moments.weight, model._stopping()), data)
    return model._adopt(solution, FitState(), is_flat=sample.y.ndim == 1)


class _SquaredTrials(Trials):
    """Where moments will do, one pass gives those of each fold, and all else is sums of them."""

    def __init__(self, sample: Sample, cv: Any, model: Minimiser, name: Any, n_penalties: int):
        super().__init__(sample, Folds(cv, sample, sample.weights), model, name)
        self._data = Dataset(sample.design, _targets(sample), sample.weights)
        shape = sample.design.shape
        self._held: list[Moments] = []
        self.total: Moments | None = None
        fits = len(self.folds) * shape.n_columns**2 <= _MOST_SHARED_CELLS
        if shape.is_sparse and not isinstance(model, Ridge):  # Its own moments cost a fold less.
            fits = shape.n_columns <= ALWAYS_MOMENTS
        if self.folds.is_partition and fits and prefers_moments(shape, n_penalties):
            parts = map(self._data.take_rows, self.folds.tests)
            self._held = [Moments.of(part).with_root(part) for part in parts]
            before, after = [*accumulate(self._held[:-1])], [*accumulate(self._held[:0:-1])][::-1]
            self._kept = [after[0], *map(Moments.__add__, before, after[1:]), before[-1]]
            self.total = before[0] + after[0]

    def solve(self, fold: int, task: Task) -> list[Solution]:
        if self._held:
            return solve_moments(self._kept[fold], task)
        return solve_squared(self._data.take_rows(self.folds.train(fold)), task)

    def quick_scores(self, fold: int, coefs: list[Floats]) -> Floats | None:
        if self.scoring not in list(scoring.OF_SQUARES):
            return None
        if self._held:
            return scoring.of_moments(self.scoring, coefs, self._held[fold])
        return scoring.of_rows(self.scoring, coefs, self._data.take_rows(self.folds.tests[fold]))


class _Chosen(Regressor):
    """Fitted attributes, declared apart from the options."""

    alpha_: float
    alphas_: Floats
    l1_ratio_: float
    best_score_: float
    scores_: Floats
    mse_path_: Floats
    cv_results_: Floats


@dataclass(eq=False, repr=False, kw_only=True)
class RidgeCV(_Chosen, CrossValidated):
    """`Ridge`, with its other options, at the best of `alphas`.

    `fit` also sets `alpha_`, `best_score_`, and `scores_` as folds by alphas.

    Args:
        alphas: The penalties to try.
        cv: A number of folds, a splitter, or (train, test) pairs of rows. By default each row is
            left out in turn, which takes one decomposition.
        scoring: A scikit-learn scorer, or its name. The default is "neg_mean_squared_error" when
            single rows are left out, and else "r2".
        store_cv_results: Whether to keep each left-out row's weighted squared error, or with
            `scoring` its prediction, in `cv_results_`.

    Example:
        >>> import fastmine as fm
        >>> fm.RidgeCV([0.1, 10]).fit([[0], [1], [2], [3]], [1, 3, 4, 7]).alpha_
        0.1
    """

    alphas: Sequence[float] | Floats = field(default=(0.1, 1.0, 10.0), kw_only=False)
    store_cv_results: bool = False

    def _plain_model(self) -> Minimiser:
        return self._with_options(Ridge())

    def _search(self, sample: Sample, model: Any) -> tuple[Minimiser, dict[str, Any]]:
        alphas = as_numbers("alphas", self.alphas, allows_zero=self.cv is not None)
        if self.cv is None and sample.groups is None:
            findings, moments = self._leave_one_out(sample, alphas)
        elif self.store_cv_results:
            raise InputError("store_cv_results needs cv=None.")
        else:
            trials = _SquaredTrials(sample, self.cv, model, self.scoring or "r2", _LONG_PATH)
            scores = trials.table([Penalty(l2=one) for one in alphas.tolist()], are_for_sums=True)
            findings, moments = {"scores_": scores}, trials.total
        means = findings["scores_"].mean(axis=0)
        (at,) = best_of(means)
        chosen = {"alphas_": alphas, "alpha_": float(alphas[at]), "best_score_": float(means[at])}
        return _fitted(replace(model, alpha=float(alphas[at])), sample, moments), findings | chosen

    def _leave_one_out(self, sample: Sample, alphas: Floats) -> tuple[dict[str, Any], Any]:
        data, name = Dataset.of(sample.design, _targets(sample), sample.weights), self.scoring
        is_quick, shares = name in [None, *scoring.OF_SQUARES], data.shares()
        squares, is_kept = (
            np.zeros((len(alphas), len(data.targets))),
            self.store_cv_results or not is_quick,
        )
        kept = np.empty((*squares.shape, len(shares) * is_kept))
        moments, runs = leave_one_out.errors(data, alphas / data.total_weight, self.fit_intercept)
        for rows, errors in runs:
            squares += scoring.mean_squares(errors, shares[rows])
            if is_kept:
                kept[:, :, rows] = errors
        findings: dict[str, Any] = {}
        if is_kept:
            used = np.flatnonzero(sample.weights) if len(sample.weights) else np.arange(len(shares))
            errors = spread(kept, used, len(sample.y))
            weights = sample.weights if len(sample.weights) else 1.0
            results = errors + _targets(sample) if name else weights * errors**2
        if self.store_cv_results:
            findings["cv_results_"] = results.T.reshape(*sample.y.shape, -1)
        if is_quick:
            score = scoring.OF_SQUARES[str(name or _SQUARED_ERROR)]
            scores = score(squares, scoring.target_variances(data)).mean(axis=1)
        else:
            scores = np.array([_score_of_predictions(name, sample, one) for one in results])
        return findings | {"scores_": scores[None]}, moments


def _score_of_predictions(scorer: Any, sample: Sample, predictions: Floats) -> float:
    """A scorer needs a model and its X, so it gets one that repeats X."""
    identity = Solution(np.eye(len(predictions), len(predictions) + 1))
    model = LinearRegression()._adopt(identity, FitState(), is_flat=sample.y.ndim == 1)
    return scoring.scorer_on(scorer, sample._replace(X=predictions.T), slice(None))(model)


@dataclass(eq=False, repr=False, kw_only=True)
class _PathSearch(_Chosen, CrossValidated):
    alphas: int | Sequence[float] | Floats = 100
    eps: float = 1e-3
    positive: bool = False

    _has_one_target = True

    def _plain_model(self) -> Minimiser:
        return self._with_options(ElasticNet())

    def _search(self, sample: Sample, model: Any) -> tuple[Minimiser, dict[str, Any]]:
        ratios = as_numbers("l1_ratio", getattr(self, "l1_ratio", 1.0), allows_zero=True).tolist()
        data = require_one_target(Dataset.of(sample.design, _targets(sample), sample.weights))
        options = [replace(model, l1_ratio=ratio) for ratio in ratios]
        plain = data.intercept_only(self.fit_intercept)
        grids = strengths(data, SQUARED, plain, options, self.alphas, ("eps", self.eps))
        trials = _SquaredTrials(sample, self.cv, model, self.scoring or _SQUARED_ERROR, grids.size)
        paths = [
            [Penalty.mixed(alpha, ratio, self.positive) for alpha in grid]
            for ratio, grid in zip(ratios, grids.tolist(), strict=True)
        ]
        scores = np.stack([trials.table(path, are_for_sums=False) for path in paths], axis=1)
        ratio, at = best_of(scores.mean(axis=0))
        is_shared = len(ratios) == 1 or not np.isscalar(self.alphas)
        findings = {
            "alpha_": float(grids[ratio, at]),
            "l1_ratio_": ratios[ratio],
            "alphas_": grids[0] if is_shared else grids,
            "scores_": scores if len(ratios) > 1 else scores[:, 0],
            "best_score_": float(scores[:, ratio, at].mean()),
        }
        if trials.scoring == _SQUARED_ERROR:
            findings["mse_path_"] = -np.moveaxis(findings["scores_"], 0, -1)
        best = replace(options[ratio], alpha=findings["alpha_"])
        return _fitted(best, sample, trials.total), findings


@dataclass(eq=False, repr=False, kw_only=True)
class LassoCV(_PathSearch):
    """`Lasso`, with its other options, at the best of `alphas`, for one target.

    `fit` also sets `alpha_`, `best_score_`, `alphas_` (strongest first), `scores_` as folds by
    alphas and, with the default scoring, `mse_path_` as alphas by folds.

    Args:
        alphas: The penalties, or how many, as for `regularization_path`.
        eps: For a count, the last penalty as a share of the first.
        cv: A number of folds (by default 5), a splitter, or (train, test) pairs of rows.
        scoring: A scikit-learn scorer, or its name. The default is "neg_mean_squared_error".

    Example:
        >>> import fastmine as fm
        >>> fm.LassoCV(alphas=[1, 0.1], cv=2).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).alpha_
        0.1
    """


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(_PathSearch):
    """`LassoCV`, with its options and attributes, for `ElasticNet`. It also sets `l1_ratio_`.

    Args:
        l1_ratio: One, or several to try. Those add an axis before that of the alphas.

    Example:
        >>> import fastmine as fm
        >>> model = fm.ElasticNetCV(l1_ratio=[0.2, 0.9], cv=2)
        >>> model.fit([[0], [1], [2], [3]], [1, 3, 5, 7]).l1_ratio_
        0.9
    """

    l1_ratio: float | Sequence[float] | Floats = 0.5
