"""Least squares, ridge, lasso and elastic net."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from fastmine._checks import number_between
from fastmine._kernels.linear.losses import SQUARED
from fastmine._threads import Pool
from fastmine.errors import InputError
from fastmine.linear.design.inputs import as_design
from fastmine.linear.design.matrices import Design, Floats
from fastmine.linear.design.products import Shape
from fastmine.linear.estimator import Minimiser
from fastmine.linear.moments import MAX_SCATTER_COLUMNS, Moments
from fastmine.linear.objective import Limits, LocalLoss, Objective, Penalty, Solution
from fastmine.linear.sample import Sample, as_targets, as_weights, by_target, or_none
from fastmine.linear.solvers.coordinate import MomentLasso
from fastmine.linear.solvers.descent import DESCENTS, Descent, Progress
from fastmine.linear.solvers.direct import solve_direct
from fastmine.linear.solvers.proximal import minimise_l1
from fastmine.linear.solvers.wide import solve_conjugate, solve_dual
from fastmine.linear.summary import Summary, least_squares_errors, summarise

_ALWAYS_MOMENTS = 128  # Up to this many columns, no other route is worth a thought.
_TRIAL_PASSES = 60  # Conjugate gradients get this many before a closed form that costs more.


def prefers_moments(shape: Shape, passes_otherwise: float) -> bool:
    """Whether moments cost less than another solver's passes."""
    if shape.n_columns <= _ALWAYS_MOMENTS:
        return True
    cost = shape.products_cost() + shape.n_columns**3 / 40
    return shape.n_columns <= MAX_SCATTER_COLUMNS and cost < passes_otherwise * shape.pass_cost()


def _joined(solutions: list[Solution]) -> Solution:
    """The solutions for each target as one, whose objective is the sum of theirs."""
    if len(solutions) == 1:
        return solutions[0]
    length = max(len(each.losses) for each in solutions)
    losses = sum(np.pad(each.losses, (0, length - len(each.losses)), "edge") for each in solutions)
    complaint = next((each.complaint for each in solutions if each.complaint), None)
    coef, converged = np.vstack([s.coef for s in solutions]), all(s.converged for s in solutions)
    return Solution(coef, np.asarray(losses).tolist(), converged, complaint)


class Regressor(Minimiser):
    """A squared loss. Subclasses differ only in their penalty."""

    _role = "regressor"

    def _penalty(self, total_weight: float) -> Penalty:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one target, or to each column of y."""
        limits = self._limits(("auto", "direct"))
        with Pool(self.n_threads) as pool:
            design = as_design(X, pool)
            sample, is_flat = self._sample(design, X, y, sample_weight)
            self._forget()
            solution = self._solve(sample, self._checked_penalty(sample.total_weight), limits)
        self._seen = sample.total_weight
        self._note_features(design)
        return self._adopt(solution, is_flat)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of `fit` on all rows so far; a descent runs one epoch."""
        limits = self._limits(("auto", "direct"))
        with Pool(self.n_threads) as pool:
            design = self._same_features(X, pool)
            sample, is_flat = self._sample(design, X, y, sample_weight)
            if self.solver in DESCENTS:
                solution = self._resume(sample, limits)
            else:
                solution = self._solve_moments(self._with_earlier(Moments.of(sample)), limits)
        self._note_features(design)
        return self._adopt(solution, is_flat)

    def moments(self, X: Any, y: Any, sample_weight: Any = None) -> Moments:
        """All that `fit_moments` needs from these rows. Those of other rows are added with `+`."""
        with Pool(self.n_threads) as pool:
            return Moments.of(self._sample(as_design(X, pool), X, y, sample_weight)[0])

    def fit_moments(self, moments: Moments, feature_names: list[str] | None = None) -> Self:
        """Fit to the rows that gave `moments`."""
        limits = self._limits(("auto", "direct"))
        if self.solver in DESCENTS:
            raise InputError(f"solver={self.solver!r} needs the rows. Use solver='auto'.")
        self._forget()
        solution = self._solve_moments(moments, limits)
        self._name_features(moments.n_features, feature_names)
        return self._adopt(solution, len(solution.coef) == 1)

    def predict(self, X: Any) -> Floats:
        """The predicted target of each row, or a column for each target."""
        values = self._scores(X)
        return values[0] if self.coef_.ndim == 1 else values.T

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared, averaged over the targets."""
        predicted = self._scores(X)
        actual = by_target(as_targets(y, predicted.shape[1]))
        if len(actual) != len(predicted):
            raise InputError(f"y has {len(actual)} columns, but the model has {len(predicted)}.")
        weights = as_weights(sample_weight, X, predicted.shape[1])
        mean = partial(np.average, axis=1, weights=or_none(weights), keepdims=True)
        errors, spreads = mean((actual - predicted) ** 2), mean((actual - mean(actual)) ** 2)
        ratios = np.divide(errors, spreads, out=1.0 * (errors > 0), where=spreads > 0)
        return float(1 - ratios.mean())

    def summary(self, confidence: float = 0.95) -> Summary:
        """Standard errors, t tests and intervals. Only an unpenalised closed-form fit has them."""
        self._require_fitted()
        return summarise(self, confidence)

    def _sample(self, design: Design, X: Any, y: Any, sample_weight: Any) -> tuple[Sample, bool]:
        targets = as_targets(y, design.n_rows)
        weights = as_weights(sample_weight, X, design.n_rows)
        return Sample.of(design, by_target(targets), weights), targets.ndim == 1

    def _checked_penalty(self, total_weight: float) -> Penalty:
        penalty = self._penalty(total_weight)
        if penalty.l1 and self.solver == "direct":
            raise InputError("An L1 penalty has no closed form. Use solver='auto'.")
        return penalty

    def _solve(self, sample: Sample, penalty: Penalty, limits: Limits) -> Solution:
        if self.solver in DESCENTS:
            runs = zip(self._descents(sample, penalty, limits), sample.each_target(), strict=True)
            return _joined([run.run(part.mean_only(self.fit_intercept)) for run, part in runs])
        if not penalty.l1:
            return self._solve_smooth(sample, penalty.l2, limits)
        if prefers_moments(Shape.of(sample.design), 30):
            return self._solve_moments(Moments.of(sample), limits)
        solutions = []
        for part in (sample.roughly_centred() if self.fit_intercept else sample).each_target():
            objective = Objective(LocalLoss(part, SQUARED), penalty, self.fit_intercept)
            solution = minimise_l1(objective, part.mean_only(self.fit_intercept), limits)
            solutions.append(solution.uncentred(part.design.centre))
        return _joined(solutions)

    def _solve_smooth(self, sample: Sample, l2: float, limits: Limits) -> Solution:
        shape = Shape.of(sample.design)
        side = min(shape.n_rows, shape.n_columns)
        if self.solver == "direct" or not shape.is_sparse:
            is_direct = self.solver == "direct" or side <= MAX_SCATTER_COLUMNS
        else:
            is_direct = prefers_moments(shape, 200) if l2 else side <= 3_000
            if is_direct and l2 and not prefers_moments(shape, _TRIAL_PASSES * len(sample.targets)):
                brief = Limits(limits.tol, min(limits.max_iter or _TRIAL_PASSES, _TRIAL_PASSES))
                if (trial := self._solve_conjugate(sample, l2, brief)).converged:
                    return trial
        if not is_direct:
            return self._solve_conjugate(sample, l2, limits)
        if shape.n_columns > max(shape.n_rows, _ALWAYS_MOMENTS) and side <= MAX_SCATTER_COLUMNS:
            solution, rank = solve_dual(sample, l2, self.fit_intercept)
            if solution.converged or shape.n_columns > 3_000:
                vars(self).update({} if l2 else {"rank_": rank})
                return solution
        return self._solve_moments(Moments.of(sample), limits, sample)

    def _solve_conjugate(self, sample: Sample, l2: float, limits: Limits) -> Solution:
        parts = sample.each_target()
        return _joined([solve_conjugate(part, l2, self.fit_intercept, limits) for part in parts])

    def _solve_moments(
        self, moments: Moments, limits: Limits, sample: Sample | None = None
    ) -> Solution:
        penalty = self._checked_penalty(moments.weight)
        self._moments, self._seen = moments, moments.weight
        vars(self).pop("_errors", None)
        if penalty.l1:
            targets = range(len(moments.origin) - moments.n_features)
            lassos = (MomentLasso(moments, target, self.fit_intercept) for target in targets)
            return _joined([lasso.solve(penalty, limits) for lasso in lassos])
        fit = solve_direct(moments, penalty.l2, self.fit_intercept, sample)
        if not penalty.l2:
            self.rank_ = fit.equations.rank
            self._errors = partial(least_squares_errors, fit)
        return fit.solution

    def _descents(self, sample: Sample, penalty: Penalty, limits: Limits) -> Iterator[Descent]:
        """One at a time, since each may hold a copy of the data."""
        settings = self._descent_settings(limits, vars(self).get("n_iter_", 0))
        losses = (LocalLoss(part, SQUARED) for part in sample.each_target())
        return (Descent(loss, penalty, self.fit_intercept, settings) for loss in losses)

    def _resume(self, sample: Sample, limits: Limits) -> Solution:
        at_mean = self.fit_intercept and self.learning_rate == "auto"
        starts = [part.mean_only(at_mean) for part in sample.each_target()]
        if self.__sklearn_is_fitted__():
            if len(starts) != len(self._coefficients()):
                raise InputError("These rows have another number of targets than before.")
            starts = list(self._coefficients()[:, None])
        seen = vars(self).get("_seen", 0.0) + sample.total_weight
        progress = vars(self).get("_progress") or [Progress() for _ in starts]
        runs = self._descents(sample, self._penalty(seen), limits)
        solution = _joined(list(map(Descent.resume, runs, starts, progress)))
        return self._resumed(solution, progress, seen)

    def _adopt(self, solution: Solution, is_flat: bool) -> Self:
        weights, intercepts = solution.coef[:, :-1].copy(), solution.coef[:, -1].copy()
        self.coef_ = weights[0] if is_flat else weights
        self.intercept_ = intercepts[0] if is_flat else intercepts
        self._note_outcome(solution)
        return self


def _strength(alpha: Any) -> float:
    return number_between("alpha", alpha, 0, 1e300)


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegression(Regressor):
    """Least squares. With collinear columns, the answer of minimum norm."""

    def _penalty(self, total_weight: float) -> Penalty:
        return Penalty()


@dataclass(eq=False, repr=False, kw_only=True)
class Ridge(Regressor):
    """Minimises `|y - Xw|^2 + alpha * |w|^2`."""

    alpha: float = field(default=1.0, kw_only=False)

    def _penalty(self, total_weight: float) -> Penalty:
        return Penalty(l2=_strength(self.alpha) / total_weight)


@dataclass(eq=False, repr=False, kw_only=True)
class Lasso(Regressor):
    """Minimises `|y - Xw|^2 / (2 * n) + alpha * |w|_1`."""

    alpha: float = field(default=1.0, kw_only=False)

    def _penalty(self, total_weight: float) -> Penalty:
        return Penalty(l1=_strength(self.alpha))


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNet(Regressor):
    """Minimises `|y - Xw|^2 / (2 * n) + alpha * (r * |w|_1 + (1 - r) * |w|^2 / 2)`.

    r is `l1_ratio`.
    """

    alpha: float = field(default=1.0, kw_only=False)
    l1_ratio: float = 0.5

    def _penalty(self, total_weight: float) -> Penalty:
        return Penalty.mixed(_strength(self.alpha), self.l1_ratio)
