"""Objectives with an L1 penalty, by proximal Newton steps on a growing working set of columns.

Lee, Sun and Saunders, "Proximal Newton-type methods for minimizing composite functions" (2014).
Bertrand and others, "Beyond L1: faster and better sparse models with skglm" (2022).
"""

import numpy as np

from fastmine._kernels.linear.coordinate import Coordinates, Quadratic, move
from fastmine.errors import InputError
from fastmine.linear.design.matrices import NO_INDICES, Floats, Indices
from fastmine.linear.objective import LocalDatafit, Objective, Point, full_hessian, inner
from fastmine.linear.solution import Solution, Stopping, out_of_iterations
from fastmine.linear.solvers.column_model import ColumnModel
from fastmine.linear.solvers.coordinate_descent import (
    DEFAULT_TOL,
    NOISE,
    duality_gap,
    hessian_model,
    improve,
)
from fastmine.linear.solvers.newton import STUCK, line_search, minimise_smooth
from fastmine.linear.solvers.preconditioners import MAX_HESSIAN_SIDE

_FIRST_COLUMNS = 100
_ROWS_PER_SPARSE_COLUMN = 16  # Rare columns cost little, so tall sparse data starts with more.
_INEXACTNESS = 0.05  # The share of the worst violation that sweeps may leave to the next model.
_NARROW = 200  # With no more columns than this, all are worked on at once.
_FEWEST_ROUNDS, _MAX_ROUNDS = 6, 100
_FEWEST_SPARSE_ROUNDS = 3  # Sparse columns seldom overlap much, so sweeps settle them sooner.
# Cycles, as in `design.costs`: for a round of sweeps, and for solving with a Hessian.
_ROUND_CYCLES, _ENTRY_CYCLES = 200_000, 25
_CELL_CYCLES, _CUBE_CYCLES = 20, 1 / 30


def minimise(objective: Objective, start: Floats, stopping: Stopping) -> Solution:
    """The optimum of any objective, by the solver that suits its penalty."""
    return (minimise_l1 if objective.penalty.l1 else minimise_smooth)(objective, start, stopping)


def minimise_l1(objective: Objective, start: Floats, stopping: Stopping) -> Solution:
    """Stops when the duality gap is under `tol` of the objective."""
    tol, max_iter = stopping.or_else(DEFAULT_TOL, 200)
    point = objective.start_at(start)
    noise = NOISE * np.sqrt(objective.curvature(start, "diagonal")[:, 1] * point.value)
    if not isinstance(objective.datafit, LocalDatafit) or start.shape[1] <= _NARROW:
        return _newton_steps(objective, point, noise, tol, max_iter)
    losses: list[float] = []
    columns, part, shape = NO_INDICES, objective, objective.datafit.shape
    least = max(_FIRST_COLUMNS, shape.n_rows // _ROWS_PER_SPARSE_COLUMN * shape.is_sparse)
    while (gap := _relative_gap(objective, point, noise)) > tol:
        if len(losses) == max_iter:
            return Solution(point.coef, losses, False, out_of_iterations(max_iter))
        wanted, n_left_out = _working_set(point, objective.penalty.l1, columns, least)
        if wanted is not columns:
            columns = wanted
            part = objective.on(objective.datafit.data.design.take_columns(columns[:-1]))
        inside = point._replace(coef=point.coef[:, columns], gradient=point.gradient[:, columns])
        # A set that is going to change is not worth settling.
        goal = max(gap * (0.3 if n_left_out or gap > 0.5 else 1e-4), tol / 2)
        found = _newton_steps(part, inside, noise[:, columns], goal, 4 if n_left_out else 20)
        coef = np.zeros_like(start)
        coef[:, columns] = found.coef
        point = objective.at(coef)
        losses.append(point.value)
        if found.warning == STUCK:
            return Solution(coef, losses, False, STUCK)
    return Solution(point.coef, losses or [point.value])


def _relative_gap(objective: Objective, point: Point, noise: Floats) -> float:
    l1, coef, gradient = objective.penalty.l1, point.coef, point.gradient
    smooth = point.value - l1 * float(np.abs(coef[:, :-1]).sum())
    gap = duality_gap(coef[:, :-1], gradient[:, :-1], smooth, l1, noise[:, :-1])
    # The bound assumes the best intercept, so what is still wrong with that is added.
    scale = point.value**0.5 if objective.is_squared else 1.0
    gap += scale * float(np.maximum(np.abs(gradient[:, -1]) - noise[:, -1], 0.0).sum())
    return gap / max(point.value, 1e-300)


def _working_set(point: Point, l1: float, last: Indices, least: int) -> tuple[Indices, int]:
    """The support, the intercept and the worst violators; and how many violators are left out.

    The `last` set serves again if it leaves none out.
    """
    slopes, in_use = np.abs(point.gradient).max(axis=0), point.coef.any(axis=0)
    slopes[in_use] = slopes[-1] = np.inf
    n_violating = int(np.count_nonzero(slopes > l1))
    if np.count_nonzero(slopes[last] > l1) == n_violating:
        return last, 0
    size = max(2 * int(np.count_nonzero(in_use)), least)
    candidates = np.flatnonzero(slopes >= min(0.9 * l1, slopes[:-1].max()))
    if len(candidates) > size:
        candidates = np.sort(candidates[np.argpartition(slopes[candidates], -size)[-size:]])
    return candidates, max(n_violating - size, 0)


def _newton_steps(
    objective: Objective, point: Point, noise: Floats, tol: float, max_iter: int
) -> Solution:
    l1 = objective.penalty.l1
    losses: list[float] = []
    while (gap := _relative_gap(objective, point, noise)) > tol:
        if len(losses) == max_iter:
            return Solution(point.coef, losses, False, out_of_iterations(max_iter))
        # A quadratic is its own model. Other losses are not worth solving past the model's error.
        accuracy = tol if objective.is_squared else max(tol, min(gap, 0.1) ** 2)
        destination = _model_optimum(objective, point, noise, accuracy * l1 / 4)
        direction = destination - point.coef
        growth = np.abs(destination[:, :-1]).sum() - np.abs(point.coef[:, :-1]).sum()
        slope = min(inner(point.gradient, direction) + l1 * growth, 0.0)
        if (found := line_search(objective, point, direction, slope)) is None:
            return Solution(point.coef, [*losses, point.value], False, STUCK)
        point = found[0]
        losses.append(point.value)
    return Solution(point.coef, losses or [point.value])


def _model_optimum(objective: Objective, point: Point, noise: Floats, goal: float) -> Floats:
    """Sweep over the columns until that has cost as much as the Hessian, which is surer."""
    coef, datafit = point.coef, objective.datafit
    l1, l2 = (np.full(coef.shape, strength) for strength in objective.penalty)
    l1[:, -1] = l2[:, -1] = 0.0
    has_room, reached = coef.size <= MAX_HESSIAN_SIDE, coef.ravel()

    def solve(model: Quadratic, curvatures: Floats, n_rounds: int, goal: float) -> bool:
        nonlocal reached
        state = Coordinates(coef.flatten(), l1.ravel(), l2.ravel(), curvatures, noise.flatten())
        move(model, state, reached)
        reached = state.values
        return any(improve(model, state, goal, len(coef)) for _ in range(n_rounds))

    if isinstance(datafit, LocalDatafit):
        n_rounds = _rounds_for_a_hessian(datafit, coef) if has_room else _MAX_ROUNDS
        if n_rounds >= (_FEWEST_SPARSE_ROUNDS if datafit.shape.is_sparse else _FEWEST_ROUNDS):
            columns = ColumnModel.of(datafit, coef, objective.fit_intercept)
            rough_goal = max(goal, _rough_goal(objective, point, noise))
            is_done = solve(columns.quadratic, columns.curvatures, n_rounds, rough_goal)
            reached[-1] += columns.intercept_step()
            if is_done or not has_room:
                return reached.reshape(coef.shape)
    if not has_room:
        raise InputError(f"An L1 penalty over shards takes at most {MAX_HESSIAN_SIDE:,} weights.")
    hessian = full_hessian(objective.curvature(coef, "full"), len(coef))
    model = hessian_model(hessian, (point.gradient - l2 * coef).ravel())
    solve(model, hessian.diagonal().copy(), _MAX_ROUNDS, goal)
    return reached.reshape(coef.shape)


def _rough_goal(objective: Objective, point: Point, noise: Floats) -> float:
    """The violation at which sweeping on gains less than a fresh model would."""
    if objective.is_squared:
        return 0.0
    l1, coef, gradient = objective.penalty.l1, point.coef[:, :-1], point.gradient[:, :-1]
    violations = np.abs(gradient + l1 * np.sign(coef)) - l1 * (coef == 0)
    return _INEXACTNESS * float((violations - noise[:, :-1]).max())


def _rounds_for_a_hessian(datafit: LocalDatafit, coef: Floats) -> int:
    n_outputs, side = len(coef), coef.size
    building = datafit.shape.gram_cost(n_outputs) + _CELL_CYCLES * side**2 + _CUBE_CYCLES * side**3
    return int(building / (_ENTRY_CYCLES * n_outputs * datafit.shape.n_entries + _ROUND_CYCLES))
