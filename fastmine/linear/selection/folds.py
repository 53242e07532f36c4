"""The rows that each fold trains on and holds out."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastmine._checks import whole_number
from fastmine.errors import InputError
from fastmine.linear.design.labels import in_order_of
from fastmine.linear.design.matrices import Design, Floats, Indices
from fastmine.linear.design.targets import or_none

DEFAULT_FOLDS = 5


class Sample(NamedTuple):
    """The arguments of a search's `fit`, checked and in the order of the rows."""

    X: Any  # As given, for splitters and scorers.
    design: Design
    y: Any
    weights: Floats  # Empty: ones.
    groups: Any

    def fitted(self, model: Any) -> Any:
        return model.fit(self.design, self.y, or_none(self.weights))


class Folds:
    """Over the rows that have any weight."""

    def __init__(self, cv: Any, sample: Sample, weights: Floats, codes: Any = None) -> None:
        """A number of folds keeps the shares of the classes, if there are `codes` for them."""
        n_rows, self._weights = sample.design.n_rows, weights
        self._is_used = weights > 0 if len(weights) else np.ones(n_rows, bool)
        self._trains: list[Indices] = []  # Unless each is all the other rows.
        if cv is None or isinstance(cv, Integral):
            if sample.groups is not None:
                raise InputError("groups needs a cv that takes them, such as GroupKFold().")
            self.tests = list(map(self._checked, _plain_tests(cv, n_rows, codes)))
            self.is_partition = True
            return
        if hasattr(cv, "get_n_splits"):
            groups = (
                () if sample.groups is None else [in_order_of(sample.X, sample.groups, "groups")]
            )
            cv = cv.split(sample.X, sample.y, *groups)
        pairs = list(cv) if isinstance(cv, Iterable) else []
        if not pairs or not all(
            isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs
        ):
            raise InputError("cv must be a number of folds, a splitter, or (train, test) pairs.")
        self._trains = [self._checked(train) for train, _ in pairs]
        self.tests = [self._checked(test) for _, test in pairs]
        splits = zip(self._trains, self.tests, strict=True)
        self.is_partition = all(map(self._cover_once, [self.tests, *splits]))

    def __len__(self) -> int:
        return len(self.tests)

    def train(self, fold: int) -> Indices:
        if self._trains:
            return self._trains[fold]
        is_kept = self._is_used.copy()
        is_kept[self.tests[fold]] = False
        return np.flatnonzero(is_kept)

    def train_weight(self, fold: int) -> float:
        rows = self.train(fold)
        return float(self._weights[rows].sum() if len(self._weights) else len(rows))

    def _checked(self, rows: Any) -> Indices:
        try:
            rows = np.arange(len(self._is_used))[np.ravel(rows)]
        except IndexError as error:
            raise InputError(f"cv must give row numbers of X: {error}.") from error
        if not len(rows := rows[self._is_used[rows]]):
            raise InputError("Every row of a fold has a weight of zero. Use other folds.")
        return rows

    def _cover_once(self, parts: Any) -> bool:
        counts = np.bincount(np.concatenate(parts), minlength=len(self._is_used))
        return np.array_equal(counts, self._is_used)


def _plain_tests(cv: Any, n_rows: int, codes: Any) -> list[Indices]:
    """Those of scikit-learn's `KFold` or `StratifiedKFold`: runs of rows, or of each class's."""
    n_folds = DEFAULT_FOLDS if cv is None else whole_number("cv", cv, least=2)
    if n_folds > n_rows:
        raise InputError(f"cv={n_folds} needs as many rows, but X has n_samples={n_rows}.")
    if codes is None:
        return np.array_split(np.arange(n_rows), n_folds)
    classes = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    fold_of, n_dealt = np.empty(n_rows, np.intp), 0
    for rows in sorted(classes, key=lambda rows: rows[0]):
        fold_of[rows] = np.sort(np.arange(n_dealt, n_dealt + len(rows)) % n_folds)
        n_dealt += len(rows)
    return [np.flatnonzero(fold_of == fold) for fold in range(n_folds)]
