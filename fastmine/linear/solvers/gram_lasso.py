"""The lasso over a range of penalties, from the Gram matrix of the columns that come into use.

Each answer is checked by its duality gap. Where that is too large, Newton's method finishes it.
"""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from fastmine._kernels.linear.coordinate import Coordinates
from fastmine._kernels.linear.gaps import Products, check_lasso
from fastmine._threads import Pool
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import (
    NO_FLOATS,
    NO_INDICES,
    DenseDesign,
    Floats,
    Indices,
    round_up,
)
from fastmine.linear.design.products import combine_rows, scores, with_intercepts
from fastmine.linear.moments import Moments
from fastmine.linear.objective import LocalDatafit, inner
from fastmine.linear.roots import with_exact_dependences
from fastmine.linear.solution import Solution, Task
from fastmine.linear.solvers import newton
from fastmine.linear.solvers.certificate import tolerance
from fastmine.linear.solvers.coordinate_descent import MOST_ROUNDS, empty_support, settle
from fastmine.linear.solvers.quadratic import relative_noise

_MOST_COLUMNS, _CHECKED_TOGETHER = 4_000, 16
_CELLS_PER_ENTRY = 60  # With a Gram matrix larger than this, coordinate descent is quicker.


class _GrowingQuadratic:
    """Half the mean squared error, on the columns so far. Each solve starts from the last."""

    def __init__(self, capacity: int, n_rows: int, variance: float) -> None:
        length = round_up(capacity, 8)
        self._hessian, self._support = np.zeros((capacity, length)), empty_support(capacity)
        self._slopes, self._values, self._curvatures, self._correlations = np.zeros((4, length))
        self._n_rows, self._variance, self._l2, self._size = n_rows, variance, 0.0, 0

    def extend(self, products: Floats, correlations: Floats, values: Floats | float = 0.0) -> None:
        """Add columns, given their products with all columns, theirs last, and with the target."""
        old, size = self._size, products.shape[1]
        self._hessian[old:size, :size] = products
        self._hessian[:old, old:size] = products[:, :old].T
        self._curvatures[old:size] = products.diagonal(old)
        self._values[old:size], self._correlations[old:size] = values, correlations
        self._slopes[old:size] = np.einsum("ab,b->a", products, self._values[:size]) - correlations
        self._size = size

    def solve(self, task: Task) -> tuple[Floats, Floats, Floats]:
        """The weights, objective and duality gap under each penalty."""
        size, support, positive = self._size, self._support, task.penalties[0].positive
        slopes, curvatures = self._slopes[: round_up(size, 8)], self._curvatures[:size]
        noise = relative_noise(self._n_rows) * np.sqrt(curvatures * self._variance)
        l1s, l2s = np.zeros((2, size))
        point = Coordinates(self._values[:size], l1s, l2s, positive, curvatures, noise)
        tol, most_rounds = tolerance(task.penalties[0], task.stopping), task.stopping.max_iter
        weights = np.empty((len(task.penalties), size))
        for at, (l1, l2, _) in enumerate(task.penalties):
            l1s[:], l2s[:] = l1, l2
            if l2 != self._l2:  # The factor has it in its diagonal.
                self._l2, support.size[0], support.is_member[:] = l2, 0, False
            settle(self._hessian, slopes, point, tol * l1 / 8, support, most_rounds or MOST_ROUNDS)
            weights[at] = point.values
        found = self._checked(np.array(task.penalties, float), weights)
        return weights, found[:, 0], found[:, 1]

    def _checked(self, penalties: Floats, weights: Floats) -> Floats:
        """The objective and the gap for each row of weights."""
        lengths, noise = np.sqrt(self._curvatures[: self._size]), relative_noise(self._n_rows)
        products = Products(self._hessian, self._correlations, lengths, self._variance, noise)
        found = np.empty((len(weights), 2))
        for start in range(0, len(weights), _CHECKED_TOGETHER):
            rows = slice(start, start + _CHECKED_TOGETHER)
            gradients = np.zeros((len(found[rows]), round_up(self._size, 8)))
            check_lasso(products, penalties[rows], weights[rows], gradients, found[rows])
        return found


def from_moments(moments: Moments, target: int, task: Task, data: Dataset | None) -> list[Solution]:
    """For one target."""
    size, at = moments.n_features, moments.n_features + target
    products = moments.products(task.fit_intercept) / moments.weight
    quadratic = _GrowingQuadratic(size, moments.n_rows, products[at, at])
    start = task.guesses[0][target, :-1] if task.guesses else 0.0
    start = np.maximum(start, 0.0) if task.penalties[0].positive else start
    quadratic.extend(products[:size, :size], products[at, :size], start)
    mean = moments.mean[: size + 1] * task.fit_intercept
    mean[size] = moments.mean[at] * task.fit_intercept

    def on_rows(rest: Task) -> list[Solution]:
        if data:
            return newton.solve_squared(data.each_target()[target], rest)
        # A root's rows are centred already, and have the same mean loss once they are scaled.
        rows = moments.rows(task.fit_intercept)
        rows = rows * (len(rows) / moments.weight) ** 0.5
        columns = with_exact_dependences(rows[:, :size], len(rows) * mean[:-1] ** 2)
        design = DenseDesign.from_matrix(columns, Pool(1))
        stand_in = Dataset(design, rows[:, at][None].copy(), NO_FLOATS)
        found = newton.solve_squared(stand_in, rest._replace(fit_intercept=False))
        for solution in found:
            solution.coef[:, -1] = mean[-1]
        return [solution.uncentred(mean[:-1]) for solution in found]

    return _finished(*quadratic.solve(task), mean, task, on_rows)


class Batches:
    """For `screening.follow_path`. The products and their factor last from batch to batch."""

    def __init__(self, data: Dataset, mean: Floats, fit_intercept: bool) -> None:
        """The columns' `mean` is from the design's centre, and zero if there is no intercept."""
        self._mean, self._target_mean = mean, data.intercept_only(fit_intercept)[0, -1]
        self._targets, self._shares = data.targets - self._target_mean, data.shares()
        side = int((_CELLS_PER_ENTRY * data.design.n_entries) ** 0.5)
        self._capacity = min(data.design.n_columns, side, _MOST_COLUMNS)
        variance = inner(self._targets * self._shares, self._targets)
        self._quadratic = _GrowingQuadratic(self._capacity, data.design.n_rows, variance)
        self._columns = NO_INDICES  # In the order of their arrival.

    def __call__(
        self, datafit: LocalDatafit, task: Task, start: Floats, kept: Indices
    ) -> Iterable[tuple[Solution, Floats]]:
        data, n_old = datafit.data, len(self._columns)
        if len(kept) > self._capacity:
            return newton.each_optimum(datafit, task, start)
        self._columns = np.append(self._columns, np.setdiff1d(kept, self._columns))
        places = kept.searchsorted(self._columns)
        mean, new = self._mean[kept], places[n_old:]
        if len(new):
            products = self._products(data, new, mean, task.fit_intercept)
            self._quadratic.extend(products[:, places], products[:, -1])
        weights, values, gaps = self._quadratic.solve(task)
        finish = partial(newton.follow_path, datafit, start=start)
        mean = np.append(mean, self._target_mean)
        found = _finished(weights[:, places.argsort()], values, gaps, mean, task, finish)
        coefs = np.vstack([solution.coef for solution in found])
        return zip(found, (scores(data.design, coefs) - data.targets)[:, None], strict=True)

    def _products(self, data: Dataset, new: Indices, mean: Floats, is_centred: bool) -> Floats:
        """Of some columns with all, and then with the target."""
        if data.design.shape.is_sparse:
            return Moments.of(data).products(is_centred)[new] / data.total_weight
        design = data.design.centred_at(data.design.centre + mean)
        lines = design.take_columns(new).block(0, design.n_rows)
        products = combine_rows(design, lines, self._shares)
        products[:, -1] = np.einsum("ai,i->a", lines, self._targets[0] * self._shares)
        return products


def _finished(
    weights: Floats,
    values: Floats,
    gaps: Floats,
    mean: Floats,
    task: Task,
    solve: Callable[[Task], list[Solution]],
) -> list[Solution]:
    """Those that are not known to be optimal are replaced by what `solve` makes of them.

    `mean` is that of the columns, and then of the target.
    """
    coefs = with_intercepts(weights, mean[-1] - np.einsum("kj,j->k", weights, mean[:-1]))[:, None]
    solutions = [
        Solution(coef, [value]) for coef, value in zip(coefs, values.tolist(), strict=True)
    ]
    is_optimal = gaps <= tolerance(task.penalties[0], task.stopping) * values
    if left := (~is_optimal).nonzero()[0].tolist():
        penalties = [task.penalties[at] for at in left]
        found = solve(task._replace(penalties=penalties, guesses=list(coefs[left])))
        for at, solution in zip(left, found, strict=True):
            solutions[at] = solution
    return solutions
