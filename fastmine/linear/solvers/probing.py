"""Least squares on tall sparse data with few dependences among its columns, such as indicators.

Scaling the columns makes conjugate gradients quick, but leads to an optimum of the wrong norm. So
they run from several random starts. The ends differ by null directions, and once one of those adds
nothing to the others, they span the null space. That gives the minimum norm and the rank, and
shows up any columns that are only nearly dependent.

Halko, Martinsson and Tropp, "Finding structure with randomness" (2011).
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastmine._kernels.linear.lockstep import N_RUNS, Runs, Scored, add_gradients, advance
from fastmine._kernels.linear.losses import SQUARED
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import ENTRIES_PER_CALL, NO_FLOATS, Floats, aligned
from fastmine.linear.design.products import scores, with_intercepts
from fastmine.linear.objective import LocalObjective, inner, objectives
from fastmine.linear.solution import Solution, Stopping, Task, joined
from fastmine.linear.solvers import newton
from fastmine.linear.solvers.certificate import tolerance
from fastmine.linear.solvers.factors import orthonormal
from fastmine.linear.solvers.quadratic import relative_noise

# Shares of a gradient's first square. Halfway, it is measured afresh, to shed its early rounding.
_HALFWAY, _SOLVED = 1e-16, 1e-28
_SPENT = 1e-8  # What is left of a direction that adds nothing.
_LEAST_CURVATURE = 1e-6  # Below this, an answer needs refining in doubled precision.
_FIRST_LOOK = 10  # Iterations, after which the runs' distances count the flat directions.
_ENTRIES_PER_THREAD, _ENTRIES_PER_COLUMN = 100_000, 50  # With fewer, merging costs too much.


class Budget(NamedTuple):
    """When another method would be quicker. A round finds seven null directions."""

    iterations: int
    rounds: int


class _UnsuitedError(Exception):
    """The columns have too many dependences, or near ones."""


def solve(data: Dataset, task: Task, budget: Budget) -> Solution | None:
    """For every target, or None if that would be slow or unsure."""
    data = data.roughly_centred(task.fit_intercept)
    levels = data.intercept_only(task.fit_intercept)[:, -1:]
    prober = _Prober(data, task.fit_intercept, budget)
    try:
        found = [prober.fit(targets) for targets in data.targets - levels]
        null = prober.null_space()
    except _UnsuitedError:
        return None
    parts, solutions = objectives(data, SQUARED, task.penalties[0], task.fit_intercept), []
    for objective, level, (weights, gains) in zip(parts, levels, found, strict=True):
        weights -= np.einsum("n,nj->j", np.einsum("nj,j->n", null, weights), null)
        coef = with_intercepts(weights, level - inner(weights, prober.mean))
        solutions.append(solution := _certified(objective, coef, task.stopping))
        solution.losses[:0] = (solution.losses[0] + gains[:0:-1].cumsum()[::-1]).tolist()
    solution = joined(solutions)
    solution.rank = int(np.count_nonzero(prober.squares)) - len(null)
    return solution.uncentred(data.design.centre) if solution.converged else None


def _certified(objective: LocalObjective, coef: Floats, stopping: Stopping) -> Solution:
    """As in `certificate`, no column's slope may be more than its rounding noise."""
    point, (mean, variance) = objective.at(coef), objective.datafit.data.mean_and_variance
    slopes, drift = point.gradient[0, :-1], point.gradient[0, -1]
    lengths = np.sqrt((variance + mean**2) * 2 * point.value)
    noise = relative_noise(objective.datafit.shape.n_rows) * lengths
    allowed = tolerance(objective.penalty, stopping) * point.value
    if (np.abs(slopes - drift * mean) <= noise).all() and drift**2 / 2 <= allowed:
        return Solution(coef, [point.value])
    return newton.minimise(objective, coef, stopping)


class _Prober:
    """Works on the columns less their means, if there is an intercept."""

    def __init__(self, data: Dataset, fit_intercept: bool, budget: Budget) -> None:
        self._data, self._budget, self._n_flat = data, budget, np.inf
        design, (mean, variance) = data.design, data.mean_and_variance
        self.mean = mean * fit_intercept
        self.squares = (variance + (mean - self.mean) ** 2) * data.total_weight
        self._reciprocals = 1 / np.where(self.squares > 0, self.squares, np.inf)
        self._lengths, self._units = np.sqrt(self.squares), np.sqrt(self._reciprocals)
        self._random, self._differences = np.random.default_rng(0), list[Floats]()
        repaid = design.n_entries // (_ENTRIES_PER_THREAD + _ENTRIES_PER_COLUMN * len(mean))
        n_threads = min(design.pool.n_threads, repaid) or 1
        n_calls = design.n_entries // (n_threads * ENTRIES_PER_CALL) + 1
        self._spans = design.even_spans(n_threads * n_calls)
        self._sums = list(aligned((n_threads, len(mean) + 1, N_RUNS)))

    def fit(self, targets: Floats) -> tuple[Floats, Floats]:
        """Some optimum's weights, and what each iteration took off the mean loss."""
        weight, size = self._data.total_weight, len(self.mean)
        # The targets are brought to the size of the starts' scores.
        scale = (inner(targets * self._data.shares(), targets) * weight / size) ** 0.5 or 1.0
        if not 1e-140 < scale < 1e140:
            raise _UnsuitedError
        ends, gains = self._run(targets / scale)
        return scale * ends, scale**2 / weight * gains

    def null_space(self) -> Floats:
        """An orthonormal basis, without the columns that are zero."""
        while True:
            _, spreads, axes = np.linalg.svd(np.vstack(self._differences), full_matrices=False)
            if spreads[-1] < _SPENT:
                break
            self._run(NO_FLOATS)
        null = orthonormal(axes[spreads >= _SPENT] * self._units, self._lengths)
        # One mixture stands for all the directions, as any that varies spoils it.
        mixture = (null / np.linalg.norm(null * self._lengths, axis=1, keepdims=True)).sum(axis=0)
        design, weight = self._data.design, self._data.total_weight
        image = scores(design, with_intercepts(mixture, -inner(mixture, self.mean)))[0]
        rounding = relative_noise(design.n_rows) ** 2 * design.n_columns
        if not inner(image * self._data.shares(), image) * weight <= rounding:
            raise _UnsuitedError
        return null

    def _run(self, targets: Floats) -> tuple[Floats, Floats]:
        """The end and the gains of a run from zero. Notes how the other runs' ends differ."""
        size, history = len(self.mean), []
        coef, gradients, directions = aligned((3, size + 1, N_RUNS))
        starts = self._random.uniform(-(3**0.5), 3**0.5, (N_RUNS - 1, size)) * self._units
        coef[:, 1:] = with_intercepts(starts, -(starts * self.mean).sum(axis=1)).T
        columns, gauges = (self.mean, self.squares, self._reciprocals), np.zeros((4, N_RUNS))
        runs = Runs(*columns, _SOLVED * size, coef, gradients, directions, gauges)
        self._measure(runs, targets)
        advance(runs, self._sums[0])
        for goal in (_HALFWAY * size, runs.goal):
            while not gauges[0].max() <= goal:
                advance(runs, self._gradients(directions, NO_FLOATS))
                history.append(gauges[1, 0])
                self._check(runs, len(history), len(history) >= _FIRST_LOOK)
            if goal > runs.goal:
                self._measure(runs, targets)
        self._check(runs, len(history), True)
        self._differences.append((coef[:-1, 1:] - coef[:-1, :1]).T * self._lengths)
        return coef[:-1, 0], np.array(history)

    def _check(self, runs: Runs, n_iterations: int, is_telling: bool) -> None:
        """Give up if the further rounds that the null space needs would be too slow."""
        *_, curvatures, distances = runs.gauges.tolist()
        self._n_flat = min(self._n_flat, sum(distances) / (N_RUNS - 1))
        n_more = self._n_flat // (N_RUNS - 1) if is_telling else 0
        is_slow = max(n_more, 1) * n_iterations > self._budget.iterations
        if is_slow or not n_more < self._budget.rounds or min(curvatures) < _LEAST_CURVATURE:
            raise _UnsuitedError

    def _measure(self, runs: Runs, targets: Floats) -> None:
        sums = self._gradients(runs.coef, targets)
        runs.gradients[:-1] = sums[:-1] - np.outer(self.mean, sums[-1])
        sums[:] = 0.0

    def _gradients(self, coef: Floats, targets: Floats) -> Floats:
        """In sums that have to be cleared before the next call."""
        total, *others = self._sums
        add = partial(self._add_gradients, Scored(coef, targets, self._data.weights))
        self._data.design.pool.map(add, range(len(self._sums)))
        for more in others:
            total += more
            more[:] = 0.0
        return total

    def _add_gradients(self, job: Scored, thread: int) -> None:
        design = self._data.design
        for span in self._spans[thread :: len(self._sums)]:
            if not design.pool.cancelled:
                add_gradients(design.cells, *span, job, self._sums[thread])
