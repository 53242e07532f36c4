"""Which exact solver each problem gets."""

from collections.abc import Callable

from fastmine._kernels.linear.losses import SQUARED
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.costs import DesignShape, cholesky_cost
from fastmine.linear.design.matrices import Floats
from fastmine.linear.moments import MAX_SCATTER_COLUMNS, Moments
from fastmine.linear.objective import LocalDatafit, Objective, Penalty, objectives
from fastmine.linear.solution import Solution, Stopping, joined
from fastmine.linear.solvers.conjugate_gradients import solve_conjugate
from fastmine.linear.solvers.coordinate_descent import MomentLasso
from fastmine.linear.solvers.direct import solve_direct
from fastmine.linear.solvers.dual import logistic_by_rows, ridge_by_rows
from fastmine.linear.solvers.proximal import minimise, minimise_l1
from fastmine.linear.solvers.row_space import minimise_in_row_space, solve_in_row_space

ALWAYS_MOMENTS = 128  # Up to this many columns, no other route is worth a thought.
_LASSO_PASSES, _RIDGE_PASSES = 30, 200  # About what the iterative solvers take.
_TRIAL_PASSES = 60  # Conjugate gradients get this many before a closed form that costs more.
_CHEAP_SIDE = 3_000  # A matrix of this side is worth factorising for the surer answer.
_MOST_ROW_SPACE_ROWS = 2_000  # Past this, factorising costs more than the passes that it saves.
_FEWEST_DUAL_COLUMNS = 500
_MOST_DUAL_ENTRIES = 20_000_000  # Past this, passes that threads can share are the better buy.


def prefers_moments(shape: DesignShape, passes_otherwise: float) -> bool:
    """Whether moments cost less than another solver's passes."""
    if shape.n_columns <= ALWAYS_MOMENTS:
        return True
    cost = shape.gram_cost() + cholesky_cost(shape.n_columns)
    return shape.n_columns <= MAX_SCATTER_COLUMNS and cost < passes_otherwise * shape.pass_cost()


def _prefers_dual(shape: DesignShape) -> bool:
    is_wide = shape.n_columns > max(2 * shape.n_rows, _FEWEST_DUAL_COLUMNS)
    return shape.is_sparse and is_wide and shape.n_entries <= _MOST_DUAL_ENTRIES


def _prefers_row_space(shape: DesignShape) -> bool:
    most_rows = min((shape.n_columns - ALWAYS_MOMENTS) / 2, _MOST_ROW_SPACE_ROWS)
    return not shape.is_sparse and shape.n_rows < most_rows


def solve_logistic(objective: Objective, start: Floats, stopping: Stopping) -> Solution:
    shape, (l1, l2) = objective.datafit.shape, objective.penalty
    if isinstance(objective.datafit, LocalDatafit) and l2 and not l1:
        if _prefers_row_space(shape):
            return minimise_in_row_space(objective, start, stopping)
        if _prefers_dual(shape) and len(start) == 1:
            return logistic_by_rows(objective, start, stopping)
    return minimise(objective, start, stopping)


def solve_moments(
    moments: Moments, penalty: Penalty, fit_intercept: bool, stopping: Stopping
) -> Solution:
    """The squared loss, for every target, from moments alone."""
    if not penalty.l1:
        return solve_direct(moments, penalty.l2, fit_intercept)
    targets = range(len(moments.origin) - moments.n_features)
    lassos = (MomentLasso(moments, target, fit_intercept) for target in targets)
    solution = joined([lasso.solve(penalty, stopping) for lasso in lassos])
    solution.moments = moments
    return solution


def solve_squared(
    data: Dataset, penalty: Penalty, fit_intercept: bool, stopping: Stopping, is_direct: bool
) -> Solution:
    """The squared loss, for every target. `is_direct` insists on a closed form."""
    shape, (l1, l2) = data.design.shape, penalty
    side = min(shape.n_rows, shape.n_columns)

    def iterate(solve: Callable[..., Solution], stopping: Stopping) -> Solution:
        centred = data.roughly_centred(fit_intercept)
        parts = objectives(centred, SQUARED, penalty, fit_intercept)
        starts = data.intercept_only(fit_intercept)[:, None]
        solutions = [solve(*run, stopping) for run in zip(parts, starts, strict=True)]
        return joined(solutions).uncentred(centred.design.centre)

    if l1:
        if prefers_moments(shape, _LASSO_PASSES):
            return solve_moments(Moments.of(data), penalty, fit_intercept, stopping)
        return iterate(minimise_l1, stopping)

    if not is_direct and (shape.is_sparse or side > MAX_SCATTER_COLUMNS):
        is_affordable = prefers_moments(shape, _RIDGE_PASSES) if l2 else side <= _CHEAP_SIDE
        conjugate = ridge_by_rows if l2 and _prefers_dual(shape) else solve_conjugate
        if not (shape.is_sparse and is_affordable):
            return iterate(conjugate, stopping)
        if l2 and not prefers_moments(shape, _TRIAL_PASSES * len(data.targets)):
            brief = Stopping(stopping.tol, min(stopping.max_iter or _TRIAL_PASSES, _TRIAL_PASSES))
            if (trial := iterate(conjugate, brief)).converged:
                return trial

    if shape.n_columns > max(shape.n_rows, ALWAYS_MOMENTS) and side <= MAX_SCATTER_COLUMNS:
        solution = solve_in_row_space(data, l2, fit_intercept)
        if solution.converged or shape.n_columns > _CHEAP_SIDE:
            return solution
    return solve_direct(Moments.of(data), l2, fit_intercept, data)
