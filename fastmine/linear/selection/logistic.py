"""Logistic regression with its penalty chosen by cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np

from fastmine._checks import whole_number
from fastmine.errors import InputError
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import DenseDesign, Floats
from fastmine.linear.design.targets import as_classes, or_none
from fastmine.linear.estimator import Classifier
from fastmine.linear.logistic import LogisticRegression, class_totals, solve_path
from fastmine.linear.minimiser import Minimiser
from fastmine.linear.objective import Penalty
from fastmine.linear.path import as_numbers
from fastmine.linear.selection import scoring
from fastmine.linear.selection.folds import Folds, Sample
from fastmine.linear.selection.search import CrossValidated, Trials, best_of
from fastmine.linear.solution import Solution, Task


class _LogisticTrials(Trials):
    """Class weights are those of all the rows. They count in a fit, but not in its score."""

    def __init__(self, sample: Sample, cv: Any, model: LogisticRegression, name: Any) -> None:
        classes, codes = as_classes(sample.y, None, len(sample.y))
        factors, totals = class_totals(model.class_weight, classes, codes, sample.weights)
        self._classes = model.classes_ = classes[totals > 0]
        weights = factors[codes] * (sample.weights if len(sample.weights) else 1.0)
        super().__init__(sample, Folds(cv, sample, weights, codes), model, name)
        design = sample.design  # Choosing rows is quick only if each one's cells lie together.
        design = design.row_wise() if isinstance(design, DenseDesign) else design
        targets = ((totals > 0).cumsum() - 1.0)[codes][None]
        self._scored = Dataset(design, targets, sample.weights)
        self._fitted = (
            replace(self._scored, weights=weights) if (factors != 1).any() else self._scored
        )

    def solve(self, fold: int, task: Task) -> list[Solution]:
        data = self._fitted.take_rows(self.folds.train(fold))
        codes = data.targets[0].astype(np.intp)
        totals = np.bincount(codes, or_none(data.weights), len(self._classes)).astype(np.float64)
        if not totals.all():
            raise InputError(
                f"A fold has no row of the class {self._classes.tolist()[totals.argmin()]!r} to "
                "train on. Leave that class out, or merge it with another."
            )
        return solve_path(data, totals, task)

    def quick_scores(self, fold: int, coefs: list[Floats]) -> Floats | None:
        if self.scoring not in list(scoring.OF_CLASSES):
            return None
        held = self._scored.take_rows(self.folds.tests[fold])
        return scoring.of_classes(self.scoring, coefs, held)


class _Chosen(Classifier):
    """Fitted attributes, declared apart from the options."""

    C_: float
    Cs_: Floats
    l1_ratio_: float
    l1_ratios_: Floats
    best_score_: float
    scores_: Floats


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegressionCV(_Chosen, CrossValidated):
    """`LogisticRegression`, with its other options, at the best of `Cs` and `l1_ratios`.

    `fit` also sets `C_`, `l1_ratio_`, `Cs_`, `l1_ratios_`, `best_score_`, and `scores_` as folds
    by ratios by Cs, as scikit-learn does with `use_legacy_attributes=False`.

    Class weights count in each fit but not in its score, as in `GridSearchCV`. To count them in
    both, as scikit-learn's class does from 1.10, give them as `sample_weight`.

    Args:
        Cs: The values of `C`, or how many to space on a log scale from 1e-4 to 1e4.
        l1_ratios: The values of `l1_ratio`.
        cv: A number of stratified folds (by default 5), a splitter, or (train, test) pairs of rows.
        scoring: A scikit-learn scorer, or its name. The default is "accuracy".

    Example:
        >>> import fastmine as fm
        >>> model = fm.LogisticRegressionCV(Cs=[0.1, 10], cv=2, scoring="neg_log_loss")
        >>> model.fit([[0], [1], [2], [7], [8], [9]], [0, 0, 0, 1, 1, 1]).C_
        10.0
    """

    Cs: int | Sequence[float] | Floats = 10
    l1_ratios: Sequence[float] | Floats = (0.0,)
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None

    def _plain_model(self) -> Minimiser:
        return self._with_options(LogisticRegression())

    def _search(self, sample: Sample, model: Any) -> tuple[Minimiser, dict[str, Any]]:
        is_count = isinstance(self.Cs, Integral)
        Cs = (
            np.logspace(-4, 4, whole_number("Cs", self.Cs))
            if is_count
            else as_numbers("Cs", self.Cs)
        )
        ratios = as_numbers("l1_ratios", self.l1_ratios, allows_zero=True)
        trials = _LogisticTrials(sample, self.cv, model, self.scoring or "accuracy")
        paths = [[Penalty.mixed(1 / C, ratio) for C in Cs.tolist()] for ratio in ratios.tolist()]
        scores = np.stack([trials.table(path, are_for_sums=True) for path in paths], axis=1)
        at, ratio = best_of(scores.mean(axis=0).T)
        best = sample.fitted(replace(model, C=float(Cs[at]), l1_ratio=float(ratios[ratio])))
        score = float(scores[:, ratio, at].mean())
        findings = {"C_": best.C, "l1_ratio_": best.l1_ratio, "Cs_": Cs, "l1_ratios_": ratios}
        return best, findings | {"scores_": scores, "best_score_": score}
