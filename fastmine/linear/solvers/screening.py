"""The few columns that a path of L1 penalties needs, so that its solves can ignore the others.

One pass for each penalty shows that none of those objects, and which of them soon may.

Tibshirani and others, "Strong rules for discarding predictors in lasso-type problems" (2012).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastmine.linear.design.matrices import DenseDesign, Floats, Indices, spread
from fastmine.linear.design.products import combine_rows
from fastmine.linear.objective import LocalDatafit, Objective

_SHORTEST_PATH, _FEWEST_ENTRIES = 5, 100_000
_MOST_KEPT = 0.5  # Of the columns. With more, the rest are not worth leaving out.
_SOON, _LATER = (
    0.95,
    0.8,
)  # Pulls, as shares of the penalty, that call for a column or bring it along.
_FEWEST_NEW = 64


class Screen:
    """It keeps all the columns, unless the path is long and its penalties are L1."""

    def __init__(self, objectives: list[Objective], start: Floats) -> None:
        first, self._size = objectives[0], start.shape[1]
        is_worthy = len(objectives) >= _SHORTEST_PATH and objectives[-1].penalty.l1 > 0
        is_worthy &= first.datafit.shape.n_entries >= _FEWEST_ENTRIES
        self._kept: Indices | None = None  # The intercept is last.
        if is_worthy and isinstance(first.datafit, LocalDatafit):
            self._kept, self._datafit = np.array([self._size - 1]), first.datafit
            self._note_pulls(first, first.start_at(start).gradient)

    def restricted(self, objective: Objective, starts: list[Floats]) -> Objective:
        """On the columns that the starts use, and those that pull hardest."""
        if self._kept is None:
            return objective
        l1, pulls = objective.penalty.l1, self._pulls
        for start in starts:
            pulls[start.any(axis=0)] = np.inf
        pulls[self._kept] = -np.inf
        if pulls.max() >= _SOON * l1 or len(self._kept) == 1:
            new = np.flatnonzero(pulls >= min(_LATER * l1, pulls.max()))
            room = max(_FEWEST_NEW, len(self._kept) // 2, int(np.isposinf(pulls).sum()))
            self._kept = np.union1d(self._kept, new[np.argsort(-pulls[new])[:room]])
            if len(self._kept) > _MOST_KEPT * self._size:
                self._kept = None
                return objective
            design = objective.datafit.data.design.take_columns(self._kept[:-1])
            design = design.row_wise() if isinstance(design, DenseDesign) else design
            self._datafit = objective.on(design).datafit
        return replace(objective, datafit=self._datafit)

    def narrowed(self, coef: Floats) -> Floats:
        return coef if self._kept is None else coef.take(self._kept, axis=1)

    def widened(self, coef: Floats) -> Floats:
        return coef if self._kept is None else spread(coef, self._kept, self._size)

    def holds(self, objective: Objective, dual_slopes: Callable[[], Floats]) -> bool:
        """Whether the dual point of a restricted solve is one for all the columns too."""
        if self._kept is None:
            return True
        data = objective.datafit.data
        self._note_pulls(objective, combine_rows(data.design, dual_slopes(), data.shares()))
        self._pulls[self._kept] = -np.inf
        return bool(self._pulls.max() <= objective.penalty.l1)

    def _note_pulls(self, objective: Objective, gradient: Floats) -> None:
        self._pulls = (-gradient if objective.penalty.positive else np.abs(gradient)).max(axis=0)
