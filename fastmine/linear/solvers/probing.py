"""Least squares on tall sparse data with few dependences among its columns, such as indicators.

Scaling the columns makes conjugate gradients quick, but leads to an optimum of the wrong norm. So
they run from several random starts, whose ends differ by null directions. Those reveal the null
space, which gives the minimum norm and the rank, and any columns that are only nearly dependent.

Halko, Martinsson and Tropp, "Finding structure with randomness" (2011).
"""

from functools import partial

import numpy as np

from fastmine._kernels.linear.lockstep import N_RUNS, Runs, Scored, add_gradients, advance
from fastmine._kernels.linear.losses import SQUARED
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import (
    ENTRIES_PER_CALL,
    NO_FLOATS,
    Floats,
    Indices,
    SparseDesign,
    aligned,
)
from fastmine.linear.design.products import gram_matrices, scores, with_intercepts
from fastmine.linear.objective import LocalObjective, inner, objectives
from fastmine.linear.solution import Solution, Stopping, Task, joined
from fastmine.linear.solvers import newton
from fastmine.linear.solvers.certificate import least_gap, tolerance
from fastmine.linear.solvers.factors import Cholesky, orthonormal
from fastmine.linear.solvers.quadratic import relative_noise

# Shares of a gradient's first square. Halfway, it is measured afresh, to shed its early rounding.
_HALFWAY, _SOLVED = 1e-16, 1e-28
_SPENT = 1e-8  # What is left of a direction that adds nothing.
_LEAST_CURVATURE = 1e-6  # Below this, an answer needs refining in doubled precision.
_FIRST_LOOK = 10  # Iterations, after which the runs' distances count the flat directions.
_MOST_GROUPS, _MOST_NULL_CELLS = 600, 1 << 25
_TINY = 1e-100  # Other methods deal with values that are nearly too small, or large, to square.
_ENTRIES_PER_THREAD, _ENTRIES_PER_COLUMN = 100_000, 50  # With fewer, merging costs too much.


class _UnsuitedError(Exception):
    """The data is better left to another method."""


def solve(data: Dataset, task: Task, most_iterations: int) -> Solution | None:
    """For every target, or None if that would be slow or unsure."""
    data = data.by_row_length().roughly_centred(task.fit_intercept)
    levels = data.intercept_only(task.fit_intercept)[:, -1]
    targets = data.targets - levels[:, None]
    try:
        prober = _Prober(data, task.fit_intercept, most_iterations)
        found = list(map(prober.fit, targets))
        null = prober.null_space()
    except _UnsuitedError:
        return None
    data = Dataset(data.design, targets, data.weights)
    parts, solutions = objectives(data, SQUARED, task.penalties[0], task.fit_intercept), []
    rests = data.intercept_only(task.fit_intercept)[:, -1]  # What rounding left of the levels.
    for objective, rest, (weights, gains) in zip(parts, rests, found, strict=True):
        shortest = _without(null, weights[None])
        coef = with_intercepts(shortest, rest - inner(shortest, prober.mean))
        solutions.append(solution := _certified(objective, coef, prober, task.stopping))
        solution.losses[:0] = (solution.losses[0] + gains[:0:-1].cumsum()[::-1]).tolist()
    solution = joined(solutions)
    solution.coef[:, -1] += levels
    solution.rank = int(np.count_nonzero(prober.squares)) - len(null)
    return solution.uncentred(data.design.centre) if solution.converged else None


def _without(basis: Floats, vectors: Floats) -> Floats:
    """Each vector less its part along some orthonormal directions. BLAS would spin."""
    return vectors - np.einsum("kn,nj->kj", np.einsum("kj,nj->kn", vectors, basis), basis)


def _certified(
    objective: LocalObjective, coef: Floats, prober: "_Prober", stopping: Stopping
) -> Solution:
    """As in `certificate`, no column's slope may be more than its rounding noise."""
    point, tol = objective.at(coef), tolerance(objective.penalty, stopping)
    slopes, drift = point.gradient[0, :-1], point.gradient[0, -1]
    squares = prober.squares / objective.datafit.weight + prober.mean**2
    noise = relative_noise(objective.datafit.shape.n_rows) * np.sqrt(2 * point.value * squares)
    is_level = (np.abs(slopes - drift * prober.mean) <= noise).all()
    if (is_level and drift**2 / 2 <= tol * point.value) or point.value <= least_gap(objective, tol):
        return Solution(coef, [point.value])
    return newton.minimise(objective, coef, stopping)


class _Prober:
    """Works on the columns less their means, if there is an intercept."""

    def __init__(self, data: Dataset, fit_intercept: bool, most_iterations: int) -> None:
        self._data, self._fit_intercept = data, fit_intercept
        self._most_iterations = most_iterations
        self._most_groups = min(_MOST_GROUPS, _MOST_NULL_CELLS // data.design.n_columns)
        design, (mean, variance) = data.design, data.mean_and_variance
        self.mean = mean * fit_intercept
        self.squares = (variance + (mean - self.mean) ** 2) * data.total_weight
        if (self.squares[(variance > 0) | (mean != 0)] < _TINY**2).any():
            raise _UnsuitedError
        divisors = np.where(self.squares > 0, self.squares, np.inf)
        self._lengths, self._units = np.sqrt(self.squares), divisors**-0.5
        # Uncentred squares invert a set of indicators exactly, but swamp a nearly full column.
        self._reciprocals = 1 / (divisors + np.minimum(self.mean**2 * data.total_weight, divisors))
        self._random = np.random.default_rng(0)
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
        if not _TINY < scale < 1 / _TINY:
            raise _UnsuitedError
        coef, gradients, directions = aligned((3, size + 1, N_RUNS))
        starts = self._random.uniform(-(3**0.5), 3**0.5, (N_RUNS - 1, size)) * self._units
        coef[:, 1:] = with_intercepts(starts, -(starts * self.mean).sum(axis=1)).T
        columns, gauges = (self.mean, self.squares, self._reciprocals), np.zeros((4, N_RUNS))
        runs = Runs(*columns, _SOLVED * size, coef, gradients, directions, gauges)
        gains = self._iterate(runs, targets / scale)
        self._differences = (coef[:-1, 1:] - coef[:-1, :1]).T
        return scale * coef[:-1, 0], scale**2 / weight * np.array(gains)

    def _iterate(self, runs: Runs, targets: Floats) -> list[float]:
        """Gives the first run's gains."""
        (sizes, gains, curvatures, distances), history = runs.gauges, list[float]()
        self._measure(runs, targets)
        advance(runs, self._sums[0])
        for goal in (_HALFWAY * len(self.mean), runs.goal):
            while not sizes.max() <= goal:
                advance(runs, self._gradients(runs.directions, NO_FLOATS))
                history.append(gains[0])
                is_flat = len(history) == _FIRST_LOOK and 2 * distances.mean() > self._most_groups
                is_slow = is_flat or len(history) > self._most_iterations
                if is_slow or not curvatures.min() > _LEAST_CURVATURE:
                    raise _UnsuitedError
            if goal > runs.goal:
                self._measure(runs, targets)
        return history

    def null_space(self) -> Floats:
        """An orthonormal basis, without the columns that are zero."""
        differences, design = self._differences, self._data.design
        scaled = differences * self._lengths
        used = np.flatnonzero(np.abs(scaled).max(axis=0) > _SPENT / 10)
        # Mixed directions would lose the digits of columns far longer than indicators can be.
        spread = self._lengths[used].max(initial=0.0) * self._units[used].max(initial=0.0)
        if spread > 3 * design.n_rows**0.5:
            raise _UnsuitedError
        _, sizes, axes = np.linalg.svd(scaled, full_matrices=False)
        if sizes[-1] < _SPENT:  # A random direction has added nothing, so the others span it.
            null = orthonormal(axes[sizes >= _SPENT] * self._units, self._lengths)
            if self._is_null(null):  # Directions that nearly agree can leave too few digits.
                return null
        null = self._null_space_of_groups(used)
        spans_all = np.abs(_without(null, differences) * self._lengths).max() < _SPENT
        if not (spans_all and self._is_null(null)):
            raise _UnsuitedError
        return null

    def _is_null(self, basis: Floats) -> bool:
        """One mixture stands for all the directions, as any that varies spoils it."""
        design = self._data.design
        mixture = (basis / np.linalg.norm(basis * self._lengths, axis=1, keepdims=True)).sum(axis=0)
        image = scores(design, with_intercepts(mixture, -inner(mixture, self.mean)))[0]
        square = inner(image * self._data.shares(), image) * self._data.total_weight
        return square <= relative_noise(design.n_rows) ** 2 * design.n_columns

    def _null_space_of_groups(self, used: Indices) -> Floats:
        """Columns that have one value in several random null directions have one in all, as the
        towns of a county do. So it is enough to factorise each such group's sum.
        """
        design, differences = self._data.design, self._differences
        used = used[np.argsort(differences[0, used])]
        steps, units = np.abs(np.diff(differences[:, used])).max(axis=0), self._units[used]
        is_step = steps > _SPENT / 10 * np.maximum(units[1:], units[:-1])
        firsts = np.flatnonzero(np.append(True, is_step))
        if (count := len(firsts)) > self._most_groups:
            raise _UnsuitedError
        offsets = np.append(firsts, len(used))
        members = np.ones(len(used)), used, offsets
        groups = type(design.source)(members, shape=(count, design.n_columns))
        (sums := design.source @ groups.T).sort_indices()
        gram = gram_matrices(SparseDesign.from_csr(sums, design.pool), self._data.weights)[0]
        diagonal = gram.diagonal()[: count + self._fit_intercept]
        factor = Cholesky(np.ascontiguousarray(gram), diagonal)
        null = factor.residual_directions(np.flatnonzero(factor.is_dependent))[:, :count]
        roots = np.sqrt(np.diff(offsets))
        return orthonormal(null * roots, np.sqrt(groups @ self.squares) / roots) / roots @ groups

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
