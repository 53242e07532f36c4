"""What the cross-validated models share: score each penalty on each fold, and refit the best."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from fastmine._threads import Pool
from fastmine.errors import InputError
from fastmine.linear.design.conversion import collected
from fastmine.linear.design.labels import column_names
from fastmine.linear.design.matrices import Floats, Indices
from fastmine.linear.design.targets import as_labels, as_targets, as_weights, flattened
from fastmine.linear.estimator import Estimator, FitState
from fastmine.linear.minimiser import Minimiser
from fastmine.linear.objective import Penalty
from fastmine.linear.path import warn_of_failures
from fastmine.linear.selection.folds import Folds, Sample
from fastmine.linear.selection.scoring import scorer_on
from fastmine.linear.solution import Solution, Task

_MOST_TIED = 1e-14  # Of a score. The same fits can differ by this in the rounding of their mean.


class Trials:
    """One sample's folds, and how to fit and score a path on each."""

    def __init__(self, sample: Sample, folds: Folds, model: Minimiser, scoring: Any) -> None:
        """`model` has the search's options, and the names that it has learnt."""
        self.sample, self.folds, self.model, self.scoring = sample, folds, model, scoring

    def solve(self, fold: int, task: Task) -> list[Solution]:
        raise NotImplementedError

    def quick_scores(self, fold: int, coefs: list[Floats]) -> Floats | None:
        """None if the scoring is not one of those that `scoring.py` has."""
        raise NotImplementedError

    def table(self, penalties: list[Penalty], *, are_for_sums: bool) -> Floats:
        """The scores, as folds by penalties. These stand beside the summed loss, or the mean."""
        if self.scoring == "r2" and max(map(len, self.folds.tests)) < 2:
            raise InputError(
                "Folds of one row have no R squared. "
                "Use fewer, or scoring='neg_mean_squared_error'."
            )
        table = np.empty((len(self.folds), len(penalties)))
        order = sorted(range(len(penalties)), key=penalties.__getitem__, reverse=True)
        task = Task([], self.model.fit_intercept, self.model._stopping())
        for fold, held in enumerate(self.folds.tests):
            weight = self.folds.train_weight(fold) if are_for_sums else 1.0
            path = map(penalties.__getitem__, order)
            task = task._replace(penalties=[one.divided(weight) for one in path])
            solutions = self.solve(fold, task)
            warn_of_failures(solutions)
            coefs = [solution.coef for solution in solutions]
            scores, task = self.quick_scores(fold, coefs), task._replace(guesses=coefs)
            table[fold, order] = self._slow_scores(held, coefs) if scores is None else scores
        return table

    def _slow_scores(self, held: Indices, coefs: list[Floats]) -> list[float]:
        score, state = scorer_on(self.scoring, self.sample, held), self.model._state
        is_flat = self.sample.y.ndim == 1 and self.model._role == "regressor"
        return [score(self.model._adopt(Solution(coef), state, is_flat=is_flat)) for coef in coefs]


def best_of(scores: Floats) -> tuple[int, ...]:
    """The place of the first of the highest."""
    if np.isnan(scores).all():
        raise InputError("The scoring gave NaN for every penalty.")
    top = np.nanmax(scores)
    is_best = scores >= top - _MOST_TIED * abs(top)
    return tuple(map(int, np.unravel_index(is_best.argmax(), scores.shape)))


@dataclass(eq=False, repr=False, kw_only=True)
class CrossValidated(Estimator):
    cv: Any = None
    scoring: str | Callable[..., float] | None = None
    fit_intercept: bool = True
    tol: float | None = None
    max_iter: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose the penalty with the best mean score, and fit it to all rows.

        Ties go to the first. A number of folds takes runs of rows, so shuffle sorted data first.
        Every fold must have all classes to train on.

        The scorers "r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "accuracy",
        "neg_log_loss" and "roc_auc" are built in. Any other, or a function of the model, X and y,
        needs scikit-learn and is slower.

        Args:
            X, y, sample_weight: As for the model without cross-validation. Scores are weighted too.
            groups: An id for each row, if `cv` is a splitter that takes them.

        Returns:
            The model.

        Raises:
            InputError: The data or an option is wrong.

        Example:
            >>> import fastmine as fm
            >>> fm.RidgeCV([0.1, 10], cv=2).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).scores_.round(2)
            array([[  0.53, -14.42],
                   [  0.53, -14.42]])
        """
        X, model = collected(X), self._plain_model()
        model._stopping()
        with Pool(self.n_threads) as pool:
            design, state = self._first_features(X, pool)
            if design.shape.is_sparse:  # A fold's rows would not know their places.
                design.check_finite()
            targets = (as_targets if self._role == "regressor" else as_labels)(y, X, design.n_rows)
            targets = flattened(targets) if self._has_one_target else targets
            model._state = state._replace(
                target_names=column_names(y) if targets.ndim > 1 else None
            )
            sample = Sample(X, design, targets, as_weights(sample_weight, X, design.n_rows), groups)
            best, findings = self._search(sample, model)
        self._forget()
        vars(self).update({key: value for key, value in vars(best).items() if key.endswith("_")})
        vars(self).update(findings, _state=FitState(*model._state[:3]))
        return self

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _plain_model(self) -> Minimiser:
        raise NotImplementedError

    def _with_options(self, model: Minimiser) -> Any:
        """The model, with those of the search's options that it has too, other than `l1_ratio`."""
        shared = self.get_params().keys() & {option.name for option in fields(model)} - {"l1_ratio"}
        return replace(model, **{name: getattr(self, name) for name in shared})

    def _search(self, sample: Sample, model: Any) -> tuple[Any, dict[str, Any]]:
        """The best model, fitted to all rows, and the attributes that tell of the search."""
        raise NotImplementedError
