"""Scores of a model, on rows that come a part at a time and that its fit may not have seen."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmine.linear.design.matrices import Floats

_MOST_RANKS = 1 << 19  # Among all classes. Beyond that, neighbouring scores count as ties.
_FEWEST_RANKS = 1 << 10  # For each.


class Score(NamedTuple):
    name: str
    value: float
    baseline: float | None = None  # What a model without features would score,
    guess: str = ""  # and what that model is.


def held_out(codes: NDArray[np.integer], share: float, random: "np.random.Generator") -> Any:
    """A mask of that share of each class, which leaves a row of each to train on."""
    is_held = np.zeros(len(codes), bool)
    for rows in np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1]):
        count = min(round(share * len(rows)), max(len(rows) - 1, 0))
        is_held[random.choice(rows, count, replace=False)] = True
    return is_held


class RegressionScores:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._weight = self._mean = self._squares = self._residual_squares = 0.0

    def add(self, X: Any, y: Floats, weights: Floats) -> None:
        weight, mean = weights.sum(), np.average(y, weights=weights)
        share, gap = weight / (self._weight + weight), mean - self._mean
        self._squares += (weights * (y - mean) ** 2).sum() + self._weight * share * gap**2
        self._residual_squares += (weights * (y - self._model.predict(X)) ** 2).sum()
        self._weight, self._mean = self._weight + weight, self._mean + share * gap

    def scores(self) -> list[Score]:
        unexplained = (
            self._residual_squares / self._squares if self._squares else self._residual_squares > 0
        )
        return [Score("R squared", 1 - float(unexplained))]


class ClassScores:
    """With more than two classes, the AUC is the mean of each one's against the rest."""

    def __init__(self, model: Any, classes: NDArray[Any]) -> None:
        """A row's y is its place among `classes`, which the model's are some or all of."""
        self._code_of = model.classes_.searchsorted(classes)
        n_classes = len(model.classes_)
        self._model, self._totals, self._right, self._loss = model, np.zeros(n_classes), 0.0, 0.0
        ranked = range(n_classes == 2, n_classes)
        self._rankings = {
            code: Ranking(max(_MOST_RANKS // len(ranked), _FEWEST_RANKS)) for code in ranked
        }

    def add(self, X: Any, y: NDArray[Any], weights: Floats) -> None:
        logs, codes = self._model.predict_log_proba(X), self._code_of[y]
        self._totals += np.bincount(codes, weights, len(self._totals))
        self._right += weights[logs.argmax(axis=1) == codes].sum()
        self._loss -= (weights * logs[np.arange(len(y)), codes]).sum()
        for code, ranking in self._rankings.items():
            # Near a probability of one, only the log-odds still tell rows apart.
            ranks = logs[:, 1] - logs[:, 0] if len(self._rankings) == 1 else logs[:, code]
            ranking.add(ranks, weights * (codes == code), weights * (codes != code))

    def scores(self) -> list[Score]:
        weight = self._totals.sum()
        shares = self._totals[self._totals > 0] / weight
        entropy = float(shares @ np.log(1 / shares))
        commonest = self._model.classes_.tolist()[self._totals.argmax()]
        areas = [
            one.area() for code, one in self._rankings.items() if 0 < self._totals[code] < weight
        ]
        return [
            Score("Accuracy", self._right / weight, shares.max(), f"always saying {commonest!r}"),
            *([Score("AUC", float(np.mean(areas)))] if areas else []),
            Score("Log loss", self._loss / weight, entropy, "the classes' shares"),
        ]


class Ranking:
    """Rows' scores, with their weights as positives and as negatives, in bounded memory."""

    def __init__(self, size: int) -> None:
        self._size, self._n_held = size, 0
        self._parts: list[Floats] = []

    def add(self, scores: Floats, positives: Floats, negatives: Floats) -> None:
        if self._n_held > self._size:
            lines = self._distinct()
            running = lines[1:].sum(axis=0).cumsum()
            self._parts = [_merged(lines, np.floor(running * (self._size / 4 / running[-1])))]
            self._n_held = self._parts[0].shape[1]
        self._parts.append(np.array([scores, positives, negatives]))
        self._n_held += len(scores)

    def _distinct(self) -> Floats:
        lines = np.hstack(self._parts)
        lines = lines.take(lines[0].argsort(), axis=1)
        return _merged(lines, lines[0])

    def area(self) -> float:
        """The chance that a positive row outranks a negative one, where a tie counts half."""
        _, positives, negatives = self._distinct()
        below = negatives.cumsum() - negatives / 2
        return float((positives * below).sum() / (positives.sum() * negatives.sum()))


def _merged(lines: Floats, keys: Floats) -> Floats:
    """Join the neighbours that have one key, at the score of the middle one."""
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    middles = (starts + np.append(starts[1:], len(keys)) - 1) // 2
    return np.vstack([lines[0, middles], np.add.reduceat(lines[1:], starts, axis=1)])
