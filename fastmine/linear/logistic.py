"""Logistic regression: binary, and softmax for more classes."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import number_between
from fastmine._threads import Pool
from fastmine.errors import InputError
from fastmine.linear.design.inputs import as_design
from fastmine.linear.design.matrices import Design, Floats
from fastmine.linear.estimator import Classifier, Minimiser
from fastmine.linear.objective import Limits, LocalLoss, Loss, Objective, Penalty, Solution
from fastmine.linear.sample import Sample, as_weights, class_factors, or_none
from fastmine.linear.solvers.descent import DESCENTS, Descent, Progress
from fastmine.linear.solvers.dual import logistic_by_rows, prefers_dual
from fastmine.linear.solvers.proximal import minimise
from fastmine.linear.solvers.row_space import minimise_in_row_space, prefers_row_space
from fastmine.linear.summary import Summary, logistic_errors, summarise


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(Classifier, Minimiser):
    """Minimises `C * log loss + r * |w|_1 + (1 - r) * |w|^2 / 2`, with r = l1_ratio."""

    C: float = field(default=1.0, kw_only=False)
    l1_ratio: float = 0.0
    class_weight: dict[Any, float] | str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to two classes, or by softmax to more."""
        limits = self._limits(("auto",))
        with Pool(self.n_threads) as pool:
            design = as_design(X, pool)
            classes, codes = self._encode(y, design.n_rows)
            sample = self._sample(design, classes, codes, as_weights(sample_weight, X, len(codes)))
            sample, totals = _without_empty_classes(sample, classes)
            self._forget()
            start = self._prior_odds(totals[totals > 0], design.n_columns)
            if self.solver in DESCENTS:
                solution = self._descent(sample, start, sample.total_weight, limits).run(start)
            else:
                sample = sample.roughly_centred() if self.fit_intercept else sample
                loss = LocalLoss.for_outputs(sample, len(start))
                solution = self._solve(loss, start, sample.design.centre, limits)
        self._seen = sample.total_weight
        self._note_features(design)
        return self._adopt(solution, classes[totals > 0])

    def fit_loss(
        self, loss: Loss, totals: dict[Any, float], centre: Floats, names: list[str] | None = None
    ) -> Self:
        """Fit to rows that are seen only through sums, such as those of several shards.

        `totals` has each class's weight in the order of its code, class weights included.
        `centre` has been subtracted from the rows: any point near their mean, or zero if there
        is no intercept.
        """
        limits = self._limits(("auto",))
        if self.solver in DESCENTS:
            raise InputError(f"solver={self.solver!r} needs the rows. Use solver='auto'.")
        self._forget()
        start = self._prior_odds(np.array(list(totals.values()), float), len(centre))
        solution, self._seen = self._solve(loss, start, centre, limits), loss.weight
        self._name_features(len(centre), names)
        return self._adopt(solution, np.array(list(totals)))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One epoch of descent on these rows. The first call needs `classes`, if y lacks any."""
        limits = self._limits(("auto",))
        if isinstance(self.class_weight, str):
            raise InputError("partial_fit cannot balance classes. Give class_weight as a dict.")
        with Pool(self.n_threads) as pool:
            design = self._same_features(X, pool)
            classes, codes = self._encode(y, design.n_rows, self._promised_classes(classes))
            sample = self._sample(design, classes, codes, as_weights(sample_weight, X, len(codes)))
            start = self._prior_odds(np.ones(len(classes)), design.n_columns)
            start = self._coefficients() if self.__sklearn_is_fitted__() else start
            seen = vars(self).get("_seen", 0.0) + sample.total_weight
            progress = vars(self).get("_progress") or [Progress()]
            solution = self._descent(sample, start, seen, limits).resume(start, progress[0])
        self._note_features(design)
        return self._adopt(self._resumed(solution, progress, seen), classes)

    def summary(self, confidence: float = 0.95) -> Summary:
        """Standard errors, Wald tests and intervals. Only a fit with `C=inf` has them."""
        self._require_fitted()
        return summarise(self, confidence)

    def _penalty(self, total_weight: float) -> Penalty:
        strength = 1 / (number_between("C", self.C, 1e-300) * total_weight)
        return Penalty.mixed(strength, self.l1_ratio)

    def _sample(self, design: Design, classes: NDArray[Any], codes: Any, weights: Floats) -> Sample:
        if self.class_weight is not None:
            totals = np.bincount(codes, or_none(weights), len(classes))
            factors = class_factors(self.class_weight, classes, totals.astype(float))[codes]
            weights = factors * weights if len(weights) else factors
        return Sample.of(design, codes.astype(np.float64)[None], weights)

    def _prior_odds(self, totals: Floats, n_features: int) -> Floats:
        """The best coefficients that use no column."""
        logs = np.log(totals) * self.fit_intercept
        coef = np.zeros((1 if len(logs) == 2 else len(logs), n_features + 1))
        coef[:, -1] = logs[1] - logs[0] if len(logs) == 2 else logs - logs.mean()
        return coef

    def _descent(self, sample: Sample, start: Floats, seen: float, limits: Limits) -> Descent:
        settings = self._descent_settings(limits, vars(self).get("n_iter_", 0))
        loss = LocalLoss.for_outputs(sample, len(start))
        return Descent(loss, self._penalty(seen), self.fit_intercept, settings)

    def _solve(self, loss: Loss, start: Floats, centre: Floats, limits: Limits) -> Solution:
        objective = Objective(loss, self._penalty(loss.weight), self.fit_intercept)
        solve = minimise
        if isinstance(loss, LocalLoss) and objective.penalty.l2 and not objective.penalty.l1:
            if prefers_row_space(loss.shape):
                solve = minimise_in_row_space
            elif prefers_dual(loss.shape) and len(start) == 1:
                solve = logistic_by_rows
        solution = solve(objective, start, limits)
        if solution.converged and solution.curvature is not None:
            sums = solution.curvature * loss.weight
            self._errors = partial(logistic_errors, sums, len(start), centre)
        return solution.uncentred(centre)

    def _adopt(self, solution: Solution, classes: NDArray[Any]) -> Self:
        self.classes_ = classes
        self.coef_, self.intercept_ = solution.coef[:, :-1] + 0.0, solution.coef[:, -1].copy()
        if len(self.coef_) > 1:
            self.intercept_ -= self.intercept_.mean()
        self._note_outcome(solution)
        return self


def _without_empty_classes(sample: Sample, classes: NDArray[Any]) -> tuple[Sample, Floats]:
    """Give each class's weight, and recode the sample as if those with none were not in y."""
    codes = sample.targets[0].astype(np.intp)
    totals = np.bincount(codes, or_none(sample.weights), len(classes)).astype(np.float64)
    if totals.all():
        return sample, totals
    if np.count_nonzero(totals) < 2:
        raise InputError("Only one class has any sample_weight; at least two are needed.")
    recoded = (np.cumsum(totals > 0) - 1.0)[codes]
    return Sample(sample.design, recoded[None], sample.weights), totals
