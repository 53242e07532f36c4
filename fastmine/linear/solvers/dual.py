"""An L2 penalty on sparse data with far more columns than rows, by one unknown for each row.

The weights are then a sum of multiples of the rows. These solvers are quick where rows differ,
as texts do, and may stall elsewhere. An answer counts as converged only on its duality gap,
worked out afresh, and otherwise a solver that works on the columns takes over.

Saunders, Gammerman and Vovk, "Ridge regression learning algorithm in dual variables" (1998).
Yu, Huang and Lin, "Dual coordinate descent methods for logistic regression and maximum entropy
models" (2011).
"""

import numpy as np

from fastmine._kernels.linear.dual_steps import LogisticDual, add_gram_product, ascend
from fastmine._kernels.linear.losses import SQUARED
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import DenseDesign, Floats, SparseDesign, sparse_cells
from fastmine.linear.design.products import combine_rows, gram_matrices
from fastmine.linear.objective import LocalObjective, Point, inner, objectives
from fastmine.linear.solution import Solution, Stopping, Task, joined
from fastmine.linear.solvers.certificate import SMOOTH_TOL
from fastmine.linear.solvers.factors import Cholesky
from fastmine.linear.solvers.newton import minimise

_MOST_FREQUENT = 96
_MOST_STEPS, _MOST_EPOCHS = 500, 200
_PATIENCE = 8  # Epochs in which the gap must shrink tenfold.
_SURE_MARGIN = 40.0  # Its probability of the wrong class rounds to nothing.
_NEGLIGIBLE = 0.1  # Of the mean row's part in the last epoch's gap.
_ROUNDING = 1e-14  # Of a duality gap, relative to the objective.


def _is_optimal(objective: LocalObjective, point: Point, conjugates: float, tol: float) -> bool:
    """`conjugates` is the rows' part of the dual objective, at the multiples that gave `point`."""
    weights = point.coef[0, :-1]
    bound = conjugates - objective.penalty.l2 * inner(weights, weights) / 2
    return abs(point.value - bound) <= max(tol, _ROUNDING) * bound


def solve_ridge(data: Dataset, task: Task) -> Solution:
    """For every target, under one penalty."""
    data = data.roughly_centred(task.fit_intercept)
    parts = objectives(data, SQUARED, task.penalties[0], task.fit_intercept)
    runs = zip(parts, data.intercept_only(task.fit_intercept)[:, None], strict=True)
    solution = joined([_ridge_by_rows(*run, task.stopping) for run in runs])
    return solution.uncentred(data.design.centre)


@np.errstate(all="ignore")  # Whatever goes wrong shows in the gap.
def _ridge_by_rows(objective: LocalObjective, start: Floats, stopping: Stopping) -> Solution:
    """By conjugate gradients on the rows, from the best intercept alone."""
    tol, max_iter = stopping.or_else(SMOOTH_TOL, _MOST_STEPS)
    data, l2 = objective.datafit.data, objective.penalty.l2
    shares, coef = data.shares(), start.copy()
    targets = data.targets[0] - coef[0, -1]
    system = _RowSystem(data, l2 / shares, objective.fit_intercept)
    multiples, direction, easy_image = np.zeros((3, len(shares)))
    residuals, size, losses = targets.copy(), np.float64(1), []
    for _ in range(min(max_iter, _MOST_STEPS)):
        descent, shift = system.precondition(residuals)
        coef[0, -1] += shift
        residuals -= shift
        previous, size = size, np.float64(inner(residuals, descent))
        direction = descent + size / previous * direction
        easy_image = residuals + size / previous * easy_image
        image = system.completed(easy_image, direction)
        length = size / inner(direction, image) if size > 0 else 0.0
        multiples += length * direction
        residuals -= length * image
        gap, bound = inner(residuals * shares, residuals) / 2, l2 * inner(multiples, targets) / 2
        losses.append(bound + gap)
        if not (size > 0 and gap > 0.9 * tol * bound):
            break
    multiples -= multiples.sum() * shares * objective.fit_intercept
    coef[:, :-1] = combine_rows(data.design, multiples[None])[:, :-1]
    point = objective.at(coef)
    conjugates = l2 * inner(multiples, targets - l2 * multiples / shares / 2)
    if _is_optimal(objective, point, conjugates, tol):
        return Solution(coef, [*losses[:-1], point.value])
    return minimise(objective, start, stopping)


class _RowSystem:
    """XX' plus a diagonal, split into a part that is easy to invert and a small remainder.

    The easy part is the frequent columns' products, and the diagonal of all else.
    """

    def __init__(self, data: Dataset, diagonal: Floats, fit_intercept: bool) -> None:
        assert isinstance(data.design, SparseDesign)
        matrix, n_rows = data.design.by_column, data.design.n_rows
        counts, cells = np.diff(matrix.indptr), sparse_cells(matrix)
        shared, places = np.flatnonzero(counts > 1), cells.starts[counts == 1]
        # In order of length, the loops over the columns' cells have ends that the CPU can foresee.
        shared = shared[np.argsort(np.minimum(counts[shared], 65_535).astype("u2"), kind="stable")]
        n_frequent = min(int(np.count_nonzero(counts[shared] > n_rows // 8)), _MOST_FREQUENT)
        rare, frequent = np.split(shared, [len(shared) - n_frequent])
        self._rare = sparse_cells(matrix[:, rare])
        self._rare_squares = np.bincount(self._rare.columns, self._rare.values**2, n_rows)
        own_squares = np.bincount(cells.columns[places], cells.values[places] ** 2, n_rows)
        self._reciprocals = 1 / (diagonal + self._rare_squares + own_squares)

        self._frequent = np.full((n_frequent + 1, n_rows), float(fit_intercept))  # Columns by rows.
        matrix[:, frequent].T.toarray(out=self._frequent[:-1])
        design = DenseDesign.from_matrix(self._frequent.T, data.design.pool)
        products = gram_matrices(design, self._reciprocals)[0]
        penalised = products.diagonal()[:-1] + (np.arange(n_frequent + 1) < n_frequent)
        self._factor = Cholesky(np.ascontiguousarray(products), penalised, 1e-14)

    def precondition(self, residuals: Floats) -> tuple[Floats, float]:
        """The residuals over the easy part, by Woodbury's identity, and the intercept's share."""
        products = self._frequent @ (residuals * self._reciprocals)
        weights = self._factor.solve(products[None])[0]
        return (residuals - weights @ self._frequent) * self._reciprocals, weights[-1]

    def completed(self, easy_image: Floats, vector: Floats) -> Floats:
        """The whole matrix times a vector, given the easy part's."""
        image = easy_image - self._rare_squares * vector
        add_gram_product(self._rare, vector, image)
        return image


def logistic_by_rows(objective: LocalObjective, start: Floats, stopping: Stopping) -> Solution:
    """Two classes by dual coordinate ascent, handing over to Newton's method if that stalls."""
    tol, max_iter = stopping.or_else(SMOOTH_TOL, _MOST_EPOCHS)
    ascent, losses = _DualAscent(objective, start), []
    while ascent.run(tol, min(max_iter, _MOST_EPOCHS)):
        point, conjugates = ascent.feasible_point()
        losses.append(point.value)
        if _is_optimal(objective, point, conjugates, tol):
            return Solution(point.coef, losses)
    first, point = objective.start_at(start), ascent.feasible_point()[0]
    return minimise(objective, point.coef if point.value < first.value else start, stopping)


class _DualAscent:
    """The intercept asks that the multiples sum to zero, and is that sum's Lagrange multiplier."""

    @np.errstate(all="ignore")
    def __init__(self, objective: LocalObjective, start: Floats) -> None:
        self._objective, self._data = objective, objective.datafit.data
        self._shares, codes = self._data.shares(), self._data.targets[0]
        self._signs, costs = 2 * codes - 1, self._shares / objective.penalty.l2
        starts, stops, _, values = sparse_cells(self._data.design.source)
        squares = np.add.reduceat(np.append(values[: stops[-1]], 0) ** 2, starts) * (starts < stops)
        # Enough to move the intercept against the rows' overlap and against the loss's curvature.
        smaller_class = min(inner(costs, codes), inner(costs, 1 - codes))
        stiffness = (squares.mean() / 4 + 4 / np.float64(smaller_class)) * objective.fit_intercept
        unknowns = np.zeros(len(codes)), np.full(len(codes), _SURE_MARGIN)
        self._rows = LogisticDual(codes, costs, squares + stiffness, stiffness, *unknowns)
        self._coef, self._random = start[0].copy(), np.random.default_rng(0)
        self._gaps = [np.inf] * _PATIENCE

    @np.errstate(all="ignore")
    def run(self, tol: float, most_epochs: int) -> bool:
        """Run epochs until the gap seems to be under `tol`. False if they gain too little."""
        rows, gaps, coef = self._rows, self._gaps, self._coef
        while len(gaps) < most_epochs + _PATIENCE:
            order = self._random.permutation(len(rows.codes))
            least = _NEGLIGIBLE * gaps[-1] / len(order) if gaps[-1] < np.inf else 0.0
            gaps.append(ascend(self._data.design.cells, rows, order, coef, least))
            multiples = rows.costs * rows.probabilities
            coef[-1] += rows.stiffness * inner(self._signs, multiples)
            if not gaps[-1] < gaps[-1 - _PATIENCE] / 10:
                break
            # At the optimum, this is a little under the objective.
            if gaps[-1] <= tol * inner(multiples, 1 + rows.margins / 2):
                return True
        return False

    @np.errstate(all="ignore")
    def feasible_point(self) -> tuple[Point, float]:
        """The point once the classes' multiples are made to balance, and their entropy."""
        rows, probabilities = self._rows, self._rows.probabilities
        if self._objective.fit_intercept:
            classes = rows.codes.astype(np.intp)
            totals = np.bincount(classes, rows.costs * probabilities)
            probabilities = probabilities * (totals.min() / totals)[classes]
        weights = combine_rows(self._data.design, (self._signs * rows.costs * probabilities)[None])
        point = self._objective.at(np.append(weights[0, :-1], self._coef[-1])[None])
        p = np.clip(probabilities, 1e-300, 1 - 1e-16)
        return point, -inner(self._shares, p * np.log(p) + (1 - p) * np.log1p(-p))
