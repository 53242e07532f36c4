"""Which exact method each problem gets.

| Loss    | Penalty | Data                               | Method                              |
|---------|---------|------------------------------------|-------------------------------------|
| squared | none    | tall and sparse, with many columns | iterations, with probes of the rank |
| squared | smooth  | affordable Gram matrix             | the closed form, on columns or rows |
| squared | L1      | affordable Gram matrix             | active sets on that matrix          |
| any     | L1      | a path in small steps              | the others, on a few columns        |
| any     | L2      | far more columns than rows         | one unknown for each row            |
| any     | any     | any                                | Newton's method                     |

Newton's method also finishes whatever one of the others cannot show to be optimal. Each function
here gives a solution for each of its task's penalties.
"""

from functools import partial

import numpy as np

from fastmine._threads import Pool
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.costs import CALL_CYCLES, DesignShape, cholesky_cost
from fastmine.linear.design.matrices import Floats
from fastmine.linear.moments import MAX_SCATTER_COLUMNS, Moments
from fastmine.linear.objective import Datafit, LocalDatafit, Objective, Penalty
from fastmine.linear.solution import Solution, Stopping, Task, joined_paths
from fastmine.linear.solvers import dual, gram_lasso, newton, probing, row_space, screening
from fastmine.linear.solvers.direct import solve_direct

ALWAYS_MOMENTS = 128  # Up to this many columns, no other route is worth a thought.
_CHEAP_SIDE = 3_000  # A matrix of this side is worth factorising for the surer answer.
_RIDGE_PASSES, _LASSO_PASSES, _PATH_PASSES = 10, 30, 500  # Below these, moments pay.
_TRIAL_PASSES = 60
_FEWEST_PROBING, _MOST_PROBING = 15, 5_000  # Iterations.
_PROBING_PATIENCE = 1.75  # The closed form's large arrays make it dearer than its arithmetic.
_MOST_ROW_SPACE_ROWS = 2_000  # Past this, factorising costs more than the passes that it saves.
_FEWEST_WIDE_COLUMNS = 500
_PILOT_STOPPING = Stopping(1e-4, 20)  # For a fit to a sample of the rows, which gives a start.
_MOST_DUAL_ENTRIES = 20_000_000  # Past this, passes that threads can share are the better buy.


def solve_squared(data: Dataset, task: Task, *, is_direct: bool = False) -> list[Solution]:
    """The squared loss, for every target. `is_direct` insists on a closed form."""
    shape, penalty = data.design.shape, task.penalties[0]
    if not penalty.is_smooth:
        if prefers_moments(shape, len(task.penalties)):
            return solve_moments(Moments.of(data), task, data)
        if screening.is_worthwhile(shape.n_entries, task.penalties):
            return newton.solve_squared(data, task, screening.follow_path)
        return _iterate(data, task)

    by_columns, by_rows = _moments_cost(shape), _moments_cost(shape.transposed())
    if not is_direct and (probed := _probed(data, task, by_columns)):
        return [probed]
    if min(by_columns, by_rows) == np.inf and not is_direct:
        return _iterate(data, task)
    if _prefers_iterating(data, penalty.l2, by_columns) and not is_direct:
        # Iterations go on until they have cost about as much as the closed form.
        n_targets = len(data.targets)
        budget = (
            int(min(by_columns / n_targets, by_rows / n_targets + _PATH_PASSES)) + _TRIAL_PASSES
        )
        trial = task.stopping._replace(max_iter=task.stopping.max_iter or budget)
        solutions = _iterate(data, task._replace(stopping=trial))
        if task.stopping.max_iter or all(each.converged for each in solutions):
            return solutions
    if shape.n_columns > max(shape.n_rows, ALWAYS_MOMENTS) and by_rows < np.inf:
        solutions = row_space.solve_squared(data, task)
        if shape.n_columns > _CHEAP_SIDE or all(each.converged for each in solutions):
            return solutions
    return solve_moments(Moments.of(data), task, data)


def solve_moments(moments: Moments, task: Task, data: Dataset | None = None) -> list[Solution]:
    """The same from the moments of some rows, which are `data` if they are still at hand."""
    if task.penalties[0].is_smooth:
        return [solve_direct(moments, one.l2, task.fit_intercept, data) for one in task.penalties]
    targets = range(len(moments.origin) - moments.n_features)
    solutions = joined_paths([gram_lasso.from_moments(moments, at, task, data) for at in targets])
    for solution in solutions:
        solution.moments = moments
    return solutions


def solve_logistic(datafit: Datafit, task: Task, plain: Floats) -> list[Solution]:
    """The rows are roughly centred already, and `plain` has the best intercepts alone."""
    shape, (l1, l2, _) = datafit.shape, task.penalties[-1]
    if isinstance(datafit, LocalDatafit) and l2 and not l1:
        most_rows = min((shape.n_columns - ALWAYS_MOMENTS) / 2, _MOST_ROW_SPACE_ROWS)
        if not shape.is_sparse and shape.n_rows < most_rows:
            return row_space.follow_path(datafit, task, plain)
        if _prefers_dual(shape, task) and len(plain) == 1:
            objective = Objective(datafit, task.penalties[0], task.fit_intercept)
            return [dual.logistic_by_rows(objective, plain, task.stopping)]
    if isinstance(datafit, LocalDatafit) and shape.is_sparse and not l1:
        datafit = LocalDatafit(datafit.data.by_row_length(), datafit.loss)
    if _is_cold(task) and datafit.pilot:
        (pilot,) = solve_logistic(datafit.pilot, task._replace(stopping=_PILOT_STOPPING), plain)
        task = task._replace(guesses=[pilot.coef] if pilot.converged else [])
    if isinstance(datafit, LocalDatafit) and screening.is_worthwhile(
        shape.n_entries, task.penalties
    ):
        return screening.follow_path(datafit, task, plain)
    return newton.follow_path(datafit, task, plain)


def _probed(data: Dataset, task: Task, moments_cost: float) -> Solution | None:
    """Least squares by iterations, unless they would cost more than the closed form."""
    shape, max_iter = data.design.shape, task.stopping.max_iter
    # Too many columns for the closed form leave plain iterations, which suit squarer data.
    rows_per_column = 1 if shape.n_columns <= _CHEAP_SIDE else 2
    is_tall = shape.is_sparse and shape.n_rows > rows_per_column * shape.n_columns
    worth = _PROBING_PATIENCE * moments_cost / len(data.targets)
    worth /= 1 + CALL_CYCLES / 3 / shape.pass_cost()
    if not (is_tall and task.penalties == [Penalty()] and worth > _FEWEST_PROBING):
        return None
    solution = probing.solve(data, task, int(min(worth, max_iter or _MOST_PROBING)))
    if solution and shape.n_columns <= _CHEAP_SIDE:
        solution.closed_form = partial(_closed_form, data.copy(), task._replace(guesses=()))
    return solution


def _closed_form(data: Dataset, task: Task, pool: Pool) -> Solution:
    data.design.pool = pool
    return solve_moments(Moments.of(data), task, data)[0]


def _iterate(data: Dataset, task: Task) -> list[Solution]:
    if _prefers_dual(data.design.shape, task):
        return [dual.solve_ridge(data, task)]
    return newton.solve_squared(data.by_row_length() if task.penalties[0].is_smooth else data, task)


def prefers_moments(shape: DesignShape, n_penalties: int) -> bool:
    """Whether a Gram matrix of all columns repays its cost, with so many solves to share it."""
    is_wide = not shape.is_sparse and shape.n_columns > max(shape.n_rows, _FEWEST_WIDE_COLUMNS)
    return not is_wide and _moments_cost(shape) < min(_LASSO_PASSES * n_penalties, _PATH_PASSES)


def _moments_cost(shape: DesignShape) -> float:
    """In passes."""
    if shape.n_columns > MAX_SCATTER_COLUMNS:
        return np.inf
    if shape.n_columns <= ALWAYS_MOMENTS:
        return 0.0
    return (shape.gram_cost() + cholesky_cost(shape.n_columns)) / shape.pass_cost()


def _prefers_iterating(data: Dataset, l2: float, moments_cost: float) -> bool:
    """Only the closed form gives least squares its tests, so that gets longer."""
    shape = data.design.shape
    if not (shape.is_sparse and l2):
        return shape.is_sparse and min(shape[:2]) > _CHEAP_SIDE
    return moments_cost > _RIDGE_PASSES * len(data.targets) * (1 + CALL_CYCLES / shape.pass_cost())


def _is_cold(task: Task) -> bool:
    """Whether there is neither a path nor a guess to start from."""
    return len(task.penalties) == 1 and not task.guesses


def _prefers_dual(shape: DesignShape, task: Task) -> bool:
    is_wide = shape.is_sparse and shape.n_columns > max(2 * shape.n_rows, _FEWEST_WIDE_COLUMNS)
    is_ridge = task.penalties[0].is_smooth and task.penalties[0].l2 > 0
    return is_wide and is_ridge and _is_cold(task) and shape.n_entries <= _MOST_DUAL_ENTRIES
