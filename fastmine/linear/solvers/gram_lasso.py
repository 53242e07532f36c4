"""The lasso over a range of penalties, from the Gram matrix of the columns that come into use.

Each answer is checked by its duality gap. Where that is too large, Newton's method finishes it.

Tibshirani and others, "Strong rules for discarding predictors in lasso-type problems" (2012).
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastmine._kernels.linear.coordinate import Coordinates
from fastmine._threads import Pool
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import NO_FLOATS, NO_INDICES, DenseDesign, Floats, round_up
from fastmine.linear.design.products import combine_rows, scores, with_intercepts
from fastmine.linear.moments import Moments
from fastmine.linear.objective import Penalty, inner
from fastmine.linear.solution import Solution, Task
from fastmine.linear.solvers import newton
from fastmine.linear.solvers.active_set import MOST_ROUNDS, empty_support, settle
from fastmine.linear.solvers.certificate import gap_of, tolerance
from fastmine.linear.solvers.factors import EPSILON
from fastmine.linear.solvers.quadratic import relative_noise

_MOST_COLUMNS = 4_000
_FEWEST_NEW_COLUMNS = 64
_NEARLY = 0.75  # A column whose slope is this share of the penalty may soon be wanted.
_BATCH = 8  # Penalties that one pass checks, for little more than it takes to check one.


class _GrowingQuadratic:
    """Half the mean squared error, on the columns so far. Each solve starts from the last."""

    def __init__(self, capacity: int, variance: float, task: Task) -> None:
        self.tol = tolerance(task.penalties[0], task.stopping)
        self._most_rounds = task.stopping.max_iter or MOST_ROUNDS
        length = round_up(capacity, 8)
        self._hessian, self._support = np.zeros((capacity, length)), empty_support(capacity)
        self._slopes, self._values, self._curvatures = np.zeros((3, length))
        self._variance, self._l2, self.size = variance, 0.0, 0

    def extend(self, products: Floats, correlations: Floats, values: Any = 0.0) -> None:
        """Add columns, given their products with all columns, theirs last, and with the target."""
        old, size = self.size, products.shape[1]
        self._hessian[old:size, :size] = products
        self._hessian[:old, old:size] = products[:, :old].T
        self._curvatures[old:size] = products.diagonal(old)
        self._values[old:size] = values
        self._slopes[old:size] = np.einsum("ab,b->a", products, self._values[:size]) - correlations
        self.size = size

    def solve(self, penalties: list[Penalty]) -> Floats:
        """The weights under each penalty."""
        size, support = self.size, self._support
        slopes, curvatures = self._slopes[: round_up(size, 8)], self._curvatures[:size]
        noise = 8 * EPSILON * np.sqrt(curvatures * self._variance)
        l1s, l2s = np.zeros((2, size))
        values, weights = self._values[:size], np.empty((len(penalties), size))
        point = Coordinates(values, l1s, l2s, penalties[0].positive, curvatures, noise)
        for at, (l1, l2, _) in enumerate(penalties):
            l1s[:], l2s[:] = l1, l2
            if l2 != self._l2:  # The factor has it in its diagonal.
                self._l2, support.size[0], support.is_member[:] = l2, 0, False
            settle(self._hessian, slopes, point, self.tol * l1 / 8, support, self._most_rounds)
            weights[at] = values
        return weights


def _together(penalties: list[Penalty]) -> Penalty:
    """One whose strengths are columns."""
    l1, l2, _ = np.array(penalties).T[:, :, None]
    return Penalty(l1, l2, penalties[0].positive)


def _values(penalty: Penalty, weights: Floats, losses: Floats) -> Floats:
    return losses + (penalty.l1 * np.abs(weights) + penalty.l2 / 2 * weights**2).sum(axis=1)


def from_moments(moments: Moments, target: int, task: Task, data: Dataset | None) -> list[Solution]:
    """For one target. The rounding in the moments counts against each gap."""
    size, at, penalty = moments.n_features, moments.n_features + target, _together(task.penalties)
    products = moments.products(task.fit_intercept) / moments.weight
    gram, correlations, variance = products[:size, :size], products[at, :size], products[at, at]
    quadratic = _GrowingQuadratic(size, variance, task)
    start = task.guesses[0][target, :-1] if task.guesses else 0.0
    quadratic.extend(gram, correlations, np.maximum(start, 0.0) if penalty.positive else start)
    weights = quadratic.solve(task.penalties)

    gradients = weights @ gram - correlations
    losses = (variance + (weights * (gradients - correlations)).sum(axis=1)) / 2
    lengths = np.sqrt(gram.diagonal())
    terms = variance**0.5 + (np.abs(weights) * lengths).sum(axis=1)
    # A loss that is lost in the rounding of its terms is not known, so nor is its optimum.
    is_known = losses >= 1e3 * EPSILON * terms**2
    margins = relative_noise(moments.n_rows) * np.sqrt(np.abs(losses)) - 4 * EPSILON * terms
    noise, doubt = (np.outer(np.maximum(sign * margins, 0.0), lengths) for sign in (1, -1))
    values = _values(penalty, weights, losses)
    gaps = gap_of(penalty, weights, gradients, noise, losses, losses, doubt=doubt)
    mean = moments.mean[[*range(size), at]] * task.fit_intercept
    solutions = _solutions(weights, mean, values, is_known & (gaps <= quadratic.tol * values))

    def on_rows(rest: Task) -> list[Solution]:
        if data:
            return newton.solve_squared(data.each_target()[target], rest)
        # A root's rows are centred already, and have the same mean loss once they are scaled.
        rows = moments.rows(task.fit_intercept)
        rows = rows * (len(rows) / moments.weight) ** 0.5
        design = DenseDesign.from_matrix(rows[:, :size], Pool(1))
        stand_in = Dataset(design, rows[:, at][None].copy(), NO_FLOATS)
        found = newton.solve_squared(stand_in, rest._replace(fit_intercept=False))
        for solution in found:
            solution.coef[:, -1] = mean[-1]
        return [solution.uncentred(mean[:-1]) for solution in found]

    return _finished(solutions, task, on_rows)


def from_dense_rows(data: Dataset, task: Task) -> list[Solution]:
    """For one target, and far more columns than the path will use."""
    data, n_penalties = data.roughly_centred(task.fit_intercept), len(task.penalties)
    path = _ScreenedPath(data, task)
    weights = np.zeros((n_penalties, data.design.n_columns))
    values, is_optimal, done = np.zeros(n_penalties), np.zeros(n_penalties, bool), 0
    while done < n_penalties and path.add_columns():
        found, found_values, gaps = path.solve(task.penalties[done : done + _BATCH])
        part, done = slice(done, done + len(found)), done + len(found)
        weights[part, path.columns], values[part] = found, found_values
        is_optimal[part] = gaps <= path.quadratic.tol * found_values
    weights[done:] = weights[done - 1]
    solutions = _solutions(weights, path.mean, values, is_optimal)
    return _finished(solutions, task, partial(newton.solve_squared, data))


class _ScreenedPath:
    """Copies of the columns that have come near to being used, and their Gram matrix."""

    def __init__(self, data: Dataset, task: Task) -> None:
        mean = (data.design.centre + data.mean_and_variance()[0]) * task.fit_intercept
        self.mean = np.append(mean, data.intercept_only(task.fit_intercept)[0, -1])
        self._design, self._targets = data.design.centred_at(mean), data.targets - self.mean[-1]
        self._shares, capacity = data.shares(), min(len(mean), _MOST_COLUMNS)
        variance = inner(self._targets * self._shares, self._targets)
        self.quadratic = _GrowingQuadratic(capacity, variance, task)
        self._correlations = combine_rows(self._design, self._targets, self._shares)[0, :-1]
        self._lines, self.columns = np.empty((capacity, data.design.n_rows)), NO_INDICES
        self._pulls = np.abs(self._correlations) / task.penalties[0].l1  # Zero for those in use.

    @property
    def _in_use(self) -> DenseDesign:
        return DenseDesign.from_matrix(self._lines[: len(self.columns)].T, self._design.pool)

    def add_columns(self) -> bool:
        """Those that pull hardest. False if there is no room for them."""
        old, pulls = len(self.columns), self._pulls
        new = np.flatnonzero(pulls >= (_NEARLY if old else min(_NEARLY, pulls.max())))
        new = np.sort(new[np.argsort(-pulls[new])[: max(_FEWEST_NEW_COLUMNS, old // 2)]])
        if old + len(new) > len(self._lines):
            return False
        if len(new):
            self.columns, lines = np.append(self.columns, new), self._lines[old : old + len(new)]
            lines[:] = self._design.take_columns(new).block(0, self._design.n_rows)
            products = combine_rows(self._in_use, lines, self._shares)[:, :-1]
            self.quadratic.extend(products, self._correlations[new])
        return True

    def solve(self, penalties: list[Penalty]) -> tuple[Floats, Floats, Floats]:
        """The weights, objectives and gaps, up to the first penalty that needs other columns."""
        weights, penalty = self.quadratic.solve(penalties), _together(penalties)
        errors = scores(self._in_use, with_intercepts(weights, 0.0)) - self._targets
        gradients = combine_rows(self._design, errors, self._shares)[:, :-1]
        losses = np.einsum("ki,ki,i->k", errors, errors, self._shares) / 2
        gaps = gap_of(penalty, weights, gradients[:, self.columns], 0.0, losses, losses)
        pulls = (-gradients if penalty.positive else np.abs(gradients)) / penalty.l1
        pulls[:, self.columns] = 0.0
        count = int(np.append(pulls.max(axis=1) <= 1, False).argmin())
        self._pulls = pulls[min(count, len(pulls) - 1) :].max(axis=0)
        return weights[:count], _values(penalty, weights, losses)[:count], gaps[:count]


def _solutions(weights: Floats, mean: Floats, values: Floats, is_optimal: Any) -> list[Solution]:
    """`mean` is that of the columns, and then of the target."""
    coefs = with_intercepts(weights, mean[-1] - np.einsum("kj,j->k", weights, mean[:-1]))
    parts = zip(coefs[:, None], values.tolist(), is_optimal.tolist(), strict=True)
    return [Solution(coef, [value], converged) for coef, value, converged in parts]


def _finished(
    solutions: list[Solution], task: Task, solve: Callable[[Task], list[Solution]]
) -> list[Solution]:
    """With those that are not known to be optimal replaced by what `solve` makes of them."""
    if left := [at for at, solution in enumerate(solutions) if not solution.converged]:
        penalties, guesses = (
            [task.penalties[at] for at in left],
            [solutions[at].coef for at in left],
        )
        found = solve(task._replace(penalties=penalties, guesses=guesses))
        for at, solution in zip(left, found, strict=True):
            solutions[at] = solution
    return solutions
