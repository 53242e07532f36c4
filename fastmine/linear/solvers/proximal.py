"""Newton's step under an L1 penalty or a sign constraint, on a working set of coordinates.

Bertrand and others, "Beyond L1: faster and better sparse models with skglm" (2022).
"""

from dataclasses import replace
from itertools import islice
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.linear.active_set import eliminate_last
from fastmine._kernels.linear.coordinate import Coordinates
from fastmine.errors import InputError
from fastmine.linear.design.costs import DesignShape, cholesky_cost
from fastmine.linear.design.matrices import Floats, Indices, padded, round_up
from fastmine.linear.objective import LocalDatafit, Penalty, Point, full_hessian
from fastmine.linear.solvers.conjugate_gradients import iterations
from fastmine.linear.solvers.coordinate_descent import ColumnModel, Goal, Outcome, settle
from fastmine.linear.solvers.preconditioners import MAX_HESSIAN_SIDE, Preconditioner
from fastmine.linear.solvers.quadratic import Aim, Quadratic, Step

Mask: TypeAlias = NDArray[np.bool_]

_FIRST_COORDINATES = 100
_ROWS_PER_SPARSE_COLUMN = 8  # Rare columns cost little, so tall sparse data starts with more.
_NEARLY = 0.95  # A zero whose slope may swing to this share of the penalty may soon be wanted.
_COLD_SWEEPS, _WARM_SWEEPS, _MANY_SWEEPS = 12, 60, 120  # Early steps can be rough.
_GROWTH = 3  # Near the end, a step takes about so many times the sweeps of the one before.
_MOST_POLISHING = 100
_NARROW = 500  # Sparse columns. Copying out some of so few costs more than it saves.
_NEAR_NOISE = 1e-10
_REACH = 100  # Times the gap allowed. Newton's method ends far nearer than that after such a gain.
_QUICK_PASS = 50_000  # Cycles. Under this, one more step adds digits to the weights for little.
# Cycles, as in `design.costs`: to set up a descent, for an entry in a sweep, for a Hessian's cell.
_DESCENT_CYCLES, _ENTRY_CYCLES, _CELL_CYCLES = 1_000_000, 5, 20


def _sufficient_violation(model: Quadratic, aim: Aim) -> float:
    """A violation of optimality small enough to leave the duality gap that is allowed."""
    (l1, l2, _), weights = model.objective.penalty, model.point.coef[:, :-1]
    for_columns = aim.allowed / (4 * max(float(np.abs(weights).sum()), 1e-300))
    tol = aim.allowed / max(model.point.value, 1e-300)
    # The rows' part goes with the square of the violation, unless some are badly misfitted.
    under_l1 = l1 * (tol if aim.has_failed else tol**0.5 / 10)
    under_l2 = (aim.allowed * l2 / weights.size) ** 0.5
    return min(max(under_l1, under_l2), for_columns) / (10 if aim.has_failed else 1)


class ProximalSteps:
    def __init__(self) -> None:
        self._columns: ColumnModel | None = None
        self._n_sweeps = 0  # That coordinate descent is expected to take for a step.
        self._last: tuple[Penalty, Point] | None = None

    def step(self, model: Quadratic, aim: Aim) -> Step:
        objective, point = model.objective, model.point
        if self._last is None:
            self._n_sweeps = _WARM_SWEEPS if point.coef[:, :-1].any() else _COLD_SWEEPS
        # A point under another penalty says nothing of how this one's slopes will swing.
        last = self._last[1] if self._last and self._last[0] == objective.penalty else None
        gain = abs(last.value - point.value) if last else np.inf
        chosen, worst, is_complete = _working_set(model, (last or point).gradient)
        self._last = objective.penalty, point
        is_dear = objective.datafit.shape.pass_cost() > _QUICK_PASS
        reach = is_complete * aim.allowed * (_REACH if is_dear else 1)
        is_last = (objective.is_squared and is_complete) or gain <= aim.allowed / 100
        reach = np.inf if is_last or aim.has_failed else reach
        goal = Goal(_sufficient_violation(model, aim), aim.allowed / 4, reach)
        is_near_noise = goal.violation <= _NEAR_NOISE * max(worst, objective.penalty.l1)
        noise = model.noise / 4 if is_near_noise or aim.has_failed else np.zeros_like(point.coef)
        direction, columns = np.zeros_like(point.coef), np.flatnonzero(chosen.any(axis=0))
        n_sweeps = max(self._n_sweeps, _WARM_SWEEPS * (reach == np.inf))
        if _prefers_hessian(model, chosen, columns, n_sweeps):
            outcome = _by_hessian(model, columns, noise, goal.violation, direction)
        else:
            outcome = self._by_columns(model, chosen, noise, goal, direction)
        if len(direction) > 1 and not objective.penalty.l2:
            _shift_to_medians(point.coef, direction)
        if aim.has_failed or outcome == "missed":
            return Step(_polished(model, direction, goal.violation), True)
        return Step(direction, outcome == "met", reach=reach if is_dear else 0.0)

    def _by_columns(
        self, model: Quadratic, chosen: Mask, noise: Floats, goal: Goal, direction: Floats
    ) -> Outcome:
        design, is_coupled = model.rows.datafit.data.design, len(chosen) > 1
        self._columns = part = self._columns or ColumnModel(design, len(chosen))
        chosen[:, -1] = is_coupled and model.objective.fit_intercept
        columns, outputs = np.divmod(np.flatnonzero(chosen.T), len(chosen))
        places = outputs, columns
        point = _coordinates(model, places, part.load(model, *places), noise)
        if (outcome := part.descend(point, goal)) == "missed":
            self._n_sweeps = _MANY_SWEEPS
        self._n_sweeps = max(self._n_sweeps, _GROWTH * part.n_sweeps)
        direction[places] = point.values - model.point.coef[places]
        if not is_coupled:
            direction[0, -1] = part.intercept_step()
        return outcome


def _by_hessian(
    model: Quadratic, columns: Indices, noise: Floats, goal: float, direction: Floats
) -> Outcome:
    coef, objective = model.point.coef[:, columns], model.objective
    gradient, n_outputs = model.loss_gradient[:, columns], len(coef)
    is_narrow = direction.shape[1] <= min(
        3 * len(columns), _NARROW * objective.datafit.shape.is_sparse
    )
    if len(columns) == direction.shape[1]:
        blocks = model.hessian("full")
    elif is_narrow:
        blocks = model.hessian("full")[:, columns][:, :, columns]
    else:
        design = objective.datafit.data.design.take_columns(columns[:-1])
        blocks = replace(model, objective=objective.on(design)).hessian("full")
    hessian, slopes = full_hessian(blocks, n_outputs), gradient.ravel()
    outputs, at = np.divmod(np.arange(coef.size - 1), len(columns))
    # The last intercept follows the rest, as if they were centred. Softmax has it to spare.
    weight = (hessian[-1, -1] if n_outputs == 1 else 0.0) or np.inf
    means, drift = hessian[-1, :-1] / weight, slopes[-1] / weight
    slopes = slopes[:-1] - drift * hessian[-1, :-1]
    eliminate_last(hessian, means, centred := np.empty((len(means), round_up(len(means), 8))))
    places = outputs, columns[at]
    point = _coordinates(model, places, np.maximum(centred.diagonal(), 0.0), noise)
    is_done = settle(centred, padded(slopes), point, goal)
    direction[places] = point.values - model.point.coef[places]
    direction[-1, -1] = -drift - (means * direction[places]).sum()
    return "met" if is_done else "missed"


def _shift_to_medians(coef: Floats, step: Floats) -> None:
    """Softmax is blind to what all classes share, and the L1 penalty is least at a median."""
    full = np.flatnonzero((coef + step).all(axis=0))
    ends = (coef + step)[:, full]
    lower, upper = np.sort(ends, axis=0)[[(len(coef) - 1) // 2, len(coef) // 2]]
    step[:, full] = ends - np.where(-lower < upper, lower, upper) - coef[:, full]


def _polished(model: Quadratic, step: Floats, goal: float) -> Floats:
    """The step, made exact on its support by conjugate gradients, or cut where a sign would flip.

    That follows valleys which a Hessian rounds away, and keeps digits which the weights cannot.
    """
    objective, coef = model.objective, model.point.coef
    signs = np.sign(coef + step)
    is_free, signs[:, -1] = signs != 0, 0.0
    is_free[:, -1] = objective.fit_intercept
    is_free[1:2, -1] = False  # Softmax has an intercept to spare.
    gradient = model.point.gradient + model.times(step) + objective.penalty.l1 * signs
    preconditioner, more = Preconditioner(objective, len(coef), is_free), np.zeros_like(step)
    preconditioner.refresh(model, is_careful=True)
    for _ in islice(iterations(model, preconditioner, more, gradient), _MOST_POLISHING):
        flips = (coef + step + more) * signs < 0
        if flips.any():
            lengths = np.where(flips, -(coef + step) / np.where(flips, more, 1.0), np.inf)
            return np.where(lengths > lengths.min(), step + lengths.min() * more, -coef)
        if (np.abs(gradient) <= goal + model.noise / 4)[is_free].all():
            break
    return step + more


def _coordinates(
    model: Quadratic, places: tuple[Indices, Indices], curvatures: Floats, noise: Floats
) -> Coordinates:
    coef, (l1, l2, positive) = model.point.coef, model.objective.penalty
    is_weight = 1.0 * (places[1] < coef.shape[1] - 1)
    penalties = l1 * is_weight, l2 * is_weight, positive
    return Coordinates(coef[places], *penalties, curvatures, noise[places])


def _working_set(model: Quadratic, last_gradient: Floats) -> tuple[Mask, float, bool]:
    """The support, the intercepts and the steepest zeros; the worst violation of optimality; and
    whether every violator is in the set.
    """
    (coef, _, _, gradient, _), (l1, _, positive) = model.point, model.objective.penalty
    shape, chosen = model.objective.datafit.shape, coef != 0
    chosen[:, -1] = False
    used = np.flatnonzero(chosen)
    pulls = -gradient if positive else np.abs(gradient)
    pulls.flat[used] = pulls[:, -1] = -np.inf
    steepest = float(pulls.max())
    in_support = np.abs(gradient.flat[used] + l1 * np.sign(coef.flat[used])).max(initial=0.0)
    room = max(
        len(used), _FIRST_COORDINATES, shape.n_rows // _ROWS_PER_SPARSE_COLUMN * shape.is_sparse
    )
    swings = np.abs(gradient - last_gradient)
    wanted, is_complete = np.flatnonzero(pulls + swings >= min(_NEARLY * l1, steepest)), True
    if len(wanted) > room:
        wanted = wanted[np.argpartition(pulls.flat[wanted], -room)[-room:]]
        is_complete = pulls.flat[wanted[0]] <= l1
    chosen.flat[wanted] = chosen[:, -1] = True
    is_narrow = coef.shape[1] <= _FIRST_COORDINATES and not shape.is_sparse
    if is_narrow or not isinstance(model.objective.datafit, LocalDatafit):
        chosen[:] = is_complete = True
    return chosen, max(float(in_support), steepest - l1), is_complete


def _prefers_hessian(model: Quadratic, chosen: Mask, columns: Indices, n_sweeps: int) -> bool:
    datafit, n_outputs = model.objective.datafit, len(chosen)
    side, shape = n_outputs * len(columns), datafit.shape
    if not isinstance(datafit, LocalDatafit):
        if side > MAX_HESSIAN_SIDE:
            raise InputError(
                f"An L1 penalty over shards takes at most {MAX_HESSIAN_SIDE:,} weights."
            )
        return True
    counts = datafit.data.design.column_counts[columns[:-1]]
    part = DesignShape(shape.n_rows, len(columns), int(counts.sum()), shape.is_sparse)
    n_entries = int(chosen[:, columns[:-1]].sum(axis=0) @ counts) * min(n_outputs, 2)
    cost = part.gram_cost(n_outputs) + _CELL_CYCLES * side**2 + 2 * cholesky_cost(int(chosen.sum()))
    cost += shape.pass_cost() * shape.is_sparse
    n_copied = 0 if shape.is_sparse else shape.n_entries
    descent_cost = _DESCENT_CYCLES + _ENTRY_CYCLES * (n_sweeps * n_entries + n_copied)
    return side <= MAX_HESSIAN_SIDE and cost < descent_cost
