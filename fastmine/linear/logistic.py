"""Logistic regression: binary, and softmax for more classes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import number_between
from fastmine._threads import Pool
from fastmine.errors import InputError
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import Design, Floats
from fastmine.linear.design.room import check_classes
from fastmine.linear.design.targets import as_classes, as_weights, class_factors, or_none
from fastmine.linear.estimator import Classifier, FitState
from fastmine.linear.information import of_log_loss
from fastmine.linear.minimiser import Callback, Minimiser
from fastmine.linear.objective import Datafit, LocalDatafit, Objective, Penalty, log_loss
from fastmine.linear.solution import Solution, Task
from fastmine.linear.solvers.choice import solve_logistic
from fastmine.linear.solvers.gradient_descent import DESCENTS
from fastmine.linear.solvers.preconditioners import MAX_HESSIAN_SIDE
from fastmine.linear.solvers.quadratic import Quadratic


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(Classifier, Minimiser):
    """Minimises `C * log loss + r |w|_1 + (1 - r) |w|^2 / 2`, by softmax for over two classes.

    It has the options and errors of `LinearRegression`, except for `positive` and "direct".

    `coef_` has one row for two classes, and else one for each of `classes_`. A class without any
    weight is left out. Without a penalty, classes that can be separated, wholly or in part, give a
    `ConvergenceWarning`.

    Args:
        C: The inverse of the penalty's strength. Infinity means no penalty.
        l1_ratio: The r above.
        class_weight: Each class's weight, or "balanced" for an equal total in each.

    Example:
        >>> import fastmine as fm
        >>> model = fm.LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
        >>> model.predict([[3]]).tolist(), model.predict_proba([[3]]).round(2).tolist()
        (['yes'], [[0.19, 0.81]])
    """

    C: float = field(default=1.0, kw_only=False)
    l1_ratio: float = 0.0
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        coef_init: Any = None,
        intercept_init: Any = None,
        callback: Callback | None = None,
    ) -> Self:
        """Fit the model, and give it back.

        Args:
            X: Rows by features: an array, a sparse matrix, a data frame or `Transactions`.
            y: A label for each row: text, or a whole number.
            sample_weight: A number for each row, which acts as that many repeats.
            coef_init, intercept_init, callback: They steer a descent, as in `Ridge.fit`.

        Raises:
            InputError: The data or an option is wrong.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> fm.LogisticRegression().fit(X, y).classes_.tolist()
            ['no', 'yes']
        """
        stopping, steering = self._stopping(), self._steering(coef_init, intercept_init, callback)
        with Pool(self.n_threads) as pool:
            design, state = self._first_features(X, pool)
            data, classes, totals = classified(design, X, y, sample_weight, self.class_weight)
            loss = log_loss(len(classes))
            start = prior_odds(totals, design.n_columns, self.fit_intercept)
            state = state._replace(weight=data.total_weight)
            adopt = partial(self._adopt_classes, state=state, classes=classes)
            if self.solver in DESCENTS:
                solution = self._descend(data, loss, start, stopping, steering, adopt)
            else:
                data = data.roughly_centred(self.fit_intercept)
                datafit = LocalDatafit(data, loss)
                guesses = self._warm_starts(design, len(start))
                task = self._task(state.weight, stopping)._replace(guesses=guesses)
                solution = self._solve(datafit, start, data.design.centre, task)
        return adopt(solution)

    def fit_loss(
        self,
        loss: Datafit,
        totals: dict[Any, float],
        centre: Floats,
        names: list[str] | None = None,
    ) -> Self:
        """Fit to rows that are seen only through sums, such as those of several shards.

        `totals` has each class's weight in the order of its code, class weights included.
        `centre` has been subtracted from the rows: any point near their mean, or zero if there
        is no intercept.
        """
        task = self._task(loss.weight, self._stopping(has_rows=False))
        start = prior_odds(np.array(list(totals.values()), float), len(centre), self.fit_intercept)
        solution = self._solve(loss, start, centre, task)
        return self._adopt_classes(solution, FitState.of(names, loss.weight), np.array([*totals]))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Run one epoch of descent on these rows, and give the model back.

        "auto" means "minibatch" here. The penalty is scaled to all the weight seen so far, and the
        automatic rate takes the columns' scales from all chunks, so a chunk may be one row.

        Args:
            X, y, sample_weight: As for `fit`.
            classes: Every label that will occur. The first call needs it, if y lacks any.

        Raises:
            InputError: The data or an option is wrong, or the features are not those so far.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> model = fm.LogisticRegression(solver="sgd").partial_fit(X[:2], y[:2], ["no", "yes"])
            >>> model.partial_fit(X[2:], y[2:]).predict([[5]]).tolist()
            ['yes']
        """
        self._stopping()
        if isinstance(self.class_weight, str):
            raise InputError("partial_fit cannot balance classes. Give class_weight as a dict.")
        with Pool(self.n_threads) as pool:
            design, state = self._more_features(X, pool)
            classes, codes = self._same_classes(y, X, design.n_rows, classes)
            weights, even = as_weights(sample_weight, X, design.n_rows), np.ones(len(classes))
            factors = class_factors(self.class_weight, classes, even)
            data = Dataset.of_classes(design, codes, weights, factors)
            start = prior_odds(even, design.n_columns, self.fit_intercept)
            solution, state = self._resume(data, state, log_loss(len(classes)), start)
        return self._adopt_classes(solution, state, classes)

    def _penalty(self, total_weight: float) -> Penalty:
        strength = 1 / (number_between("C", self.C, 1e-300) * total_weight)
        return Penalty.mixed(strength, self.l1_ratio)

    def _solve(self, datafit: Datafit, start: Floats, centre: Floats, task: Task) -> Solution:
        (solution,) = solve_logistic(datafit, task.centred_at(centre), start)
        objective = Objective(datafit, task.penalties[0], self.fit_intercept)
        if solution.converged and objective.can_run_off and start.size <= MAX_HESSIAN_SIDE:
            point = objective.at(solution.coef, with_slopes=True)
            curvature = Quadratic(objective, point, 0.0).hessian("full")
            known = curvature, centre, point.value, datafit.shape.n_rows, datafit.weight
            solution.information = partial(of_log_loss, *known, self.class_weight is not None)
        return solution.uncentred(centre)

    def _adopt_classes(self, solution: Solution, state: FitState, classes: Any) -> Self:
        self.classes_ = classes
        return self._adopt(_levelled(solution), state)


def _levelled(solution: Solution) -> Solution:
    """With softmax's intercepts summing to zero."""
    if len(solution.coef) > 1:
        solution.coef[:, -1] -= solution.coef[:, -1].mean()
    return solution


def class_totals(
    class_weight: Any, classes: Any, codes: Any, weights: Floats
) -> tuple[Floats, Floats]:
    """Each class's factor, and its total weight with that factor."""
    totals = np.bincount(codes, or_none(weights), len(classes)).astype(np.float64)
    factors = class_factors(class_weight, classes, totals)
    return factors, totals * factors


def classified(
    design: Design, X: Any, y: Any, sample_weight: Any, class_weight: Any = None
) -> tuple[Dataset, NDArray[Any], Floats]:
    """The rows and the classes that have any weight, and how much each class has."""
    classes, codes = as_classes(y, X, design.n_rows)
    weights = as_weights(sample_weight, X, design.n_rows)
    factors, totals = class_totals(class_weight, classes, codes, weights)
    check_classes(len(classes), design.n_rows, 7)
    data = Dataset.of_classes(design, codes, weights, factors, is_kept=totals > 0)
    return data, classes[totals > 0], totals[totals > 0]


def prior_odds(totals: Floats, n_features: int, fit_intercept: bool) -> Floats:
    """The best coefficients that use no column."""
    if len(totals) < 2:
        raise InputError("Only one class has any sample_weight; at least two are needed.")
    check_classes(len(totals), n_features, 18)
    logs = np.log(totals) * fit_intercept
    coef = np.zeros((1 if len(logs) == 2 else len(logs), n_features + 1))
    coef[:, -1] = logs[1] - logs[0] if len(logs) == 2 else logs - logs.mean()
    return coef


def solve_path(data: Dataset, totals: Floats, task: Task) -> list[Solution]:
    """The optimum under each penalty, for classes of these weights."""
    data = data.roughly_centred(task.fit_intercept)
    datafit, centre = LocalDatafit(data, log_loss(len(totals))), data.design.centre
    plain = prior_odds(totals, len(centre), task.fit_intercept)
    solutions = solve_logistic(datafit, task.centred_at(centre), plain)
    return [_levelled(solution.uncentred(centre)) for solution in solutions]
