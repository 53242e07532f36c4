"""A path of L1 penalties, a few at a time, on just the columns that they are likely to use.

One pass for each batch shows that no other column objects, and which of them soon may.

Tibshirani and others, "Strong rules for discarding predictors in lasso-type problems" (2012).
Ndiaye and others, "Gap safe screening rules for sparsity enforcing penalties" (2017).
"""

from collections.abc import Iterable

import numpy as np

from fastmine.linear.design.matrices import DenseDesign, Floats, Indices, spread
from fastmine.linear.design.products import combine_rows
from fastmine.linear.objective import LocalDatafit, Objective, Penalty
from fastmine.linear.solution import Solution, Task
from fastmine.linear.solvers.certificate import L1_TOL, least_gap, tolerance
from fastmine.linear.solvers.gram_lasso import Batches
from fastmine.linear.solvers.newton import each_optimum, next_guess

_BATCH = 8  # Penalties that one pass checks, for little more than it takes to check one.
_FEWEST_ENTRIES = 10_000
_COARSE = 0.7  # After a fall to this share of a penalty, the last optimum foretells little.
_SOON = 0.92  # A column is kept if its pull is expected to reach this share of the penalty.
_AHEAD = 1.2  # The next batch's rise in that share, as a multiple of the last one's.
_FEWEST_NEW = 64


def is_worthwhile(n_entries: int, penalties: list[Penalty]) -> bool:
    is_fine = penalties[-1].l1 > penalties[0].l1 * _COARSE ** (len(penalties) - 1)
    return is_fine and len(penalties) > 1 and n_entries >= _FEWEST_ENTRIES


def follow_path(datafit: LocalDatafit, task: Task, plain: Floats) -> list[Solution]:
    objective = Objective(datafit, task.penalties[0], task.fit_intercept)
    tol = min(tolerance(objective.penalty, task.stopping), L1_TOL)  # Or more columns are in doubt.
    task, size = task._replace(stopping=task.stopping._replace(tol=tol)), plain.shape[1]
    screen, length = _Screen(objective, tol), max(min(_BATCH, 2 * _BATCH // len(plain)), 2)
    gram = Batches(datafit.data, screen.mean, task.fit_intercept) if objective.is_squared else None
    pulls = screen.pulls(objective.start_at(plain).gradient[None], np.zeros(1))[0]
    last, expected = pulls / objective.penalty.l1, pulls / task.penalties[:length][-1].l1
    kept, optima, solutions = np.array([size - 1]), [plain], list[Solution]()
    while penalties := task.penalties[len(solutions) :][:length]:
        kept = _widened(kept, expected)
        guesses = [guess[:, kept] for guess in next_guess(optima[-2:], (), False)]
        part, start = screen.on(kept), optima[-1][:, kept]
        batch = task._replace(penalties=penalties, guesses=guesses)
        pairs = gram(part, batch, start, kept[:-1]) if gram else each_optimum(part, batch, start)
        found, slopes = zip(*pairs, strict=True)
        shares = screen.shares(found, slopes, penalties)
        shares[:, kept] = 0.0
        objections = (shares.max(axis=1) > 1) & [solution.converged for solution in found]
        count = int(np.append(objections, True).argmax())
        for solution in found[:count]:
            solution.coef = spread(solution.coef, kept, size)
            solutions.append(solution)
            optima.append(solution.coef)
        rise = np.maximum(shares[-1] - last, 0.0) * _AHEAD * count / length
        expected = np.maximum(shares[-1] + rise, shares[count:].max(axis=0, initial=0.0))
        last = shares[count - 1] if count else last
    return solutions


def _widened(kept: Indices, expected: Floats) -> Indices:
    """With the likeliest other columns. There is at least one besides the intercept."""
    expected[kept] = -np.inf
    new = np.flatnonzero(expected >= (_SOON if len(kept) > 1 else min(_SOON, expected.max())))
    return np.union1d(kept, new[np.argsort(-expected[new])[: max(_FEWEST_NEW, len(kept))]])


class _Screen:
    """Bounds each column's pull at the optimum on some others, from a point that is near it."""

    def __init__(self, objective: Objective[LocalDatafit], tol: float) -> None:
        self._objective, self._data, self._tol = objective, objective.datafit.data, tol
        mean, variance = self._data.mean_and_variance
        self.mean = np.append(mean, 1.0) * objective.fit_intercept
        self._lengths = np.sqrt(np.append(variance + mean**2 * (not objective.fit_intercept), 0.0))
        self._least_gap = least_gap(objective, tol)

    def on(self, kept: Indices) -> LocalDatafit:
        design = self._data.design.take_columns(kept[:-1])
        if isinstance(design, DenseDesign) and self._data.design.is_row_wise:
            design = design.row_wise()
        return self._objective.on(design).datafit

    def pulls(self, gradients: Floats, gaps: Floats) -> Floats:
        """The rows' slopes are within the root of twice the gap of those at the optimum."""
        gradients = gradients - gradients[..., -1:] * self.mean
        pulls = -gradients if self._objective.penalty.positive else np.abs(gradients)
        return pulls.max(axis=1) + np.outer(np.sqrt(2 * gaps), self._lengths)

    def shares(
        self, found: Iterable[Solution], slopes: tuple[Floats, ...], penalties: list[Penalty]
    ) -> Floats:
        """Each solution's pulls, over its L1 penalty."""
        gradients = combine_rows(self._data.design, np.vstack(slopes), self._data.shares())
        gaps = np.maximum([self._tol * one.losses[-1] for one in found], self._least_gap)
        pulls = self.pulls(gradients.reshape(len(gaps), -1, gradients.shape[1]), gaps)
        return pulls / np.array([[penalty.l1] for penalty in penalties])
