"""Newton's method, for every objective: model it, step towards the model's optimum, and search
along the step, until the duality gap shows that the point is optimal.

Dembo, Eisenstat and Steihaug, "Inexact Newton methods" (1982).
Lee, Sun and Saunders, "Proximal Newton-type methods for minimizing composite functions" (2014).
"""

from collections.abc import Callable, Iterator, Sequence
from math import log

import numpy as np

from fastmine._kernels.linear.losses import SQUARED
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import Datafit, LocalDatafit, Objective, Point, inner
from fastmine.linear.solution import (
    SEPARABLE,
    Solution,
    Stopping,
    Task,
    joined_paths,
    out_of_iterations,
)
from fastmine.linear.solvers.certificate import SMOOTH_TOL, duality_gap, least_gap, tolerance
from fastmine.linear.solvers.conjugate_gradients import ConjugateSteps
from fastmine.linear.solvers.proximal import ProximalSteps
from fastmine.linear.solvers.quadratic import Aim, Quadratic, relative_noise
from fastmine.linear.solvers.separation import has_run_off

STUCK = (
    "The solver cannot show that the fit is optimal. "
    "Look for extreme values in X, and for columns that are nearly equal."
)

_MOST_STEPS, _MOST_INNER_ITERATIONS = 500, 20_000
_ARMIJO = 1e-4  # The share of the promised decrease that a step must bring.
_ROUNDED = 1e-6  # Of the objective: so small a rise may come from scores that cancel.
_STEEP = 0.25  # A step that leaves this share of the slope is too short.
_MOST_HALVINGS, _WALL = 50, 0.5
_LONGEST = 100  # Multiple of a step.
_MOST_DAMPING, _LEAST_DAMPING = 0.3, 1e-9
_SMALL_GAIN = 1e-3  # Of the objective.
_PATIENCE = 5  # Steps in a row that bring nothing to a new low.


def minimise(objective: Objective, start: Floats, stopping: Stopping) -> Solution:
    task = Task([objective.penalty], objective.fit_intercept, stopping)
    return follow_path(objective.datafit, task, start)[0]


def follow_path(datafit: Datafit, task: Task, start: Floats) -> list[Solution]:
    return [solution for solution, _ in each_optimum(datafit, task, start)]


def solve_squared(
    data: Dataset, task: Task, follow: Callable[..., list[Solution]] = follow_path
) -> list[Solution]:
    """For every target."""
    data, paths = data.roughly_centred(task.fit_intercept), []
    if not any(task.penalties[0]):  # Only steps from zero lead to the minimum norm.
        task = task._replace(guesses=())
    for at, one in enumerate(data.each_target()):
        own_task = task.centred_at(data.design.centre, slice(at, at + 1))
        plain = one.intercept_only(task.fit_intercept)
        paths.append(follow(LocalDatafit(one, SQUARED), own_task, plain))
    return [solution.uncentred(data.design.centre) for solution in joined_paths(paths)]


def each_optimum(datafit: Datafit, task: Task, start: Floats) -> Iterator[tuple[Solution, Floats]]:
    """With its rows' slopes. Each starts from a guess, or from the one before if that is better."""
    objectives = [Objective(datafit, penalty, task.fit_intercept) for penalty in task.penalties]
    is_smooth, optima = task.penalties[0].is_smooth, [start]
    # What these learn under one penalty speeds up the next.
    steps = ConjugateSteps(objectives[0], len(start)) if is_smooth else ProximalSteps()
    loss = None if objectives[0].is_squared else log(max(len(start), 2))  # Of even odds.
    for objective in objectives:
        starts = [*next_guess(optima, task.guesses, is_smooth), optima[-1]]
        first = _first_point(objective, starts, loss)
        solution, point = _run(objective, first, steps, task.stopping)
        optima.append(point.coef.copy())
        loss = point.loss
        yield solution, point.slopes


def next_guess(optima: list[Floats], guesses: Sequence[Floats], is_smooth: bool) -> list[Floats]:
    """A path moves much as another fit's did, or else much as it last moved itself."""
    if len(optima) == 1:
        return list(guesses[:1])
    before, after = guesses[len(optima) - 2 :][:2] if len(guesses) > 1 else optima[-2:]
    guess = optima[-1] + (after - before) * before[:, :-1].any()
    if is_smooth and len(guesses) > 1 and len(optima) > 2:  # The two paths go on drawing apart.
        guess += (optima[-1] - optima[-2]) - (before - guesses[len(optima) - 3])
    return [guess if is_smooth else np.where(guess * optima[-1] > 0, guess, 0.0)]


def _first_point(objective: Objective, starts: list[Floats], last_loss: float | None) -> Point:
    """The best of the starts. The last needs no pass to be ruled out, given a loss to beat."""
    point = _feasible_point(objective, starts[0])
    if len(starts) == 1:
        return point
    if last_loss is not None and point.value <= last_loss + objective.penalty.at(starts[1]):
        return point
    return min(point, _feasible_point(objective, starts[1]), key=lambda one: one.value)


def _feasible_point(objective: Objective, coef: Floats) -> Point:
    coef = coef.copy()
    coef[:, -1] *= objective.fit_intercept
    if objective.penalty.positive:
        coef[:, :-1] = np.maximum(coef[:, :-1], 0.0)
    if len(coef) > 1 and not objective.penalty.l1:  # Softmax is blind to what all classes share.
        coef -= coef.mean(axis=0)
    return objective.start_at(coef, with_slopes=not objective.sample)


def _run(
    objective: Objective, point: Point, steps: ConjugateSteps | ProximalSteps, stopping: Stopping
) -> tuple[Solution, Point]:
    is_linear = objective.is_squared and objective.penalty.is_smooth  # One step does all the work.
    max_iter = stopping.max_iter or (_MOST_INNER_ITERATIONS if is_linear else _MOST_STEPS)
    tol = min(tolerance(objective.penalty, stopping), SMOOTH_TOL if objective.can_run_off else 1)
    floor, progress = least_gap(objective, tol), _Progress()
    damping = 0.0 if point.coef[:, :-1].any() else _MOST_DAMPING
    losses: list[float] = []
    warning, sample = None, objective.sample
    while warning is None:
        allowed = max(tol * point.value, floor)
        model = Quadratic(objective, point, max(damping, _LEAST_DAMPING), sample)
        aimed = allowed * model.share  # A sample's slopes have further to move.
        step = steps.step(model, Aim(aimed, max_iter - len(losses), progress.has_failed))
        slope = _slope_along(objective, point, step.direction)
        is_flat, gap = -slope <= 2 * aimed, point.value  # No objective is below zero.
        if is_flat and objective.can_run_off and has_run_off(model, allowed):
            losses, warning = [*losses, point.value], SEPARABLE
            break
        before, (point, length) = point, _line_search(model, step.direction, slope)
        is_near = length == 1 and -slope < 2 * step.reach
        if step.is_final and (is_flat or is_near):
            fall = _sure_fall(objective, before, point, slope) if is_near else 0.0
            gap = duality_gap(model, step.direction, allowed + fall) - fall
            progress.has_failed |= is_flat and fall < allowed / 10
        if len(losses) >= max_iter and gap > allowed:
            point, warning = before, out_of_iterations(max_iter)
            break
        losses += [before.value - gain for gain in step.gains]
        losses[max_iter - 1 :] = []
        losses.append(point.value)
        if gap <= allowed:
            break
        if objective.is_separated(point):
            warning = SEPARABLE
        elif progress.has_stalled(point, gap, allowed):
            warning = STUCK
        gain = max(before.value - point.value, 0.0) / max(point.value, 1e-300)
        progress.note_gain(gain)
        sample = None if length < 1 or progress.is_slow else sample
        damping = min(
            4 * damping + 1e-3 if length < 1 else 3 * gain * min(100 * gain, 1), _MOST_DAMPING
        )
    return Solution(point.coef, losses, warning is None, warning), point


class _Progress:
    """Near the optimum the objective hardly shows progress, but the gap or the gradient does."""

    def __init__(self) -> None:
        self.has_failed = False  # As in `Aim`.
        self._lowest: tuple[float, ...] = (np.inf,) * 3
        self._gains, self._idle_steps = [np.inf] * 2, 0

    def note_gain(self, gain: float) -> None:
        """Small gains that do not shrink show steps that creep along a valley."""
        self._gains.append(gain)
        self.has_failed |= self._gains[-3] / 2 < gain < _SMALL_GAIN

    @property
    def is_slow(self) -> bool:
        """Slower than a sample of the rows should make it."""
        return self.has_failed or self._gains[-2] / 10 < self._gains[-1] < _SMALL_GAIN

    def has_stalled(self, point: Point, gap: float, allowed: float) -> bool:
        now = point.value, gap, inner(point.gradient, point.gradient)
        value, gap, steepness = self._lowest
        is_lower = now[0] < value - allowed / 100 or now[1] < 0.7 * gap or now[2] < 0.5 * steepness
        self._lowest = tuple(map(min, now, self._lowest))
        self._idle_steps = 0 if is_lower else self._idle_steps + 1
        return self._idle_steps >= _PATIENCE


def _sure_fall(objective: Objective, before: Point, after: Point, slope: float) -> float:
    """How much of the duality gap a whole step has closed. The slopes must bear the values out."""
    by_slopes = -slope - inner(after.gradient - before.gradient, after.coef - before.coef) / 2
    noise = relative_noise(objective.datafit.shape.n_rows) * before.value
    return max(min(before.value - after.value, by_slopes) - noise, 0.0)


def _slope_along(objective: Objective, point: Point, direction: Floats) -> float:
    """With the L1 penalty's mean slope over the whole step."""
    slope = inner(point.gradient, direction)
    if l1 := objective.penalty.l1:
        slope += l1 * float((np.abs(point.coef + direction) - np.abs(point.coef))[:, :-1].sum())
    return slope


@np.errstate(over="ignore", invalid="ignore")
def _line_search(model: Quadratic, direction: Floats, slope: float) -> tuple[Point, float]:
    """A lower point along the step, and the share of the step that leads there.

    Where rounding hides the change in the objective, its slope decides (Hager and Zhang, 2005).
    """
    objective, point = model.objective, model.point

    def at(length: float) -> Point:
        return objective.at(point.coef + length * direction, with_slopes=not model.sample)

    def end_slope(trial: Point) -> float:
        if not objective.penalty.l1:
            return inner(trial.gradient, direction)
        signs, moves = np.sign(trial.coef[:, :-1]), direction[:, :-1]
        growth = np.where(signs, signs * moves, -np.abs(moves)).sum()
        return inner(trial.gradient, direction) + objective.penalty.l1 * float(growth)

    def is_lower(trial: Point, length: float) -> bool:
        rise = trial.value - point.value
        if rise <= _ARMIJO * length * slope:
            return True
        return rise <= _ROUNDED * point.value and end_slope(trial) <= -0.8 * slope

    length = too_long = 1.0
    for _ in range(100 if slope < 0 else 0):
        trial = at(length)
        if is_lower(trial, length):
            break
        rise = trial.value - point.value
        best = -slope * length / (2 * (rise - slope * length))  # The lowest point of a parabola.
        length, too_long = length * (min(best, 0.5) if best > 0.1 else 0.1), length
    else:
        return point, 0.0
    # A row that is all but certain can be a wall, which the next model sees only from its foot.
    for _ in range(_MOST_HALVINGS * (length < 1)):
        if end_slope(trial) > _WALL * slope:
            break
        middle = (length + too_long) / 2
        further = at(middle)
        if is_lower(further, middle):
            trial, length = further, middle
        else:
            too_long = middle
    # In the tail of the log loss, Newton's method moves a score by only one at a time.
    if length == 1 and objective.penalty.is_smooth and end_slope(trial) < _STEEP * slope:
        while length <= _LONGEST:
            further = at(2 * length)
            is_falling = end_slope(further) < 0 and further.value <= trial.value * (1 + _ROUNDED)
            if is_falling or further.value < trial.value:
                trial, length = further, 2 * length
            if not is_falling or objective.is_separated(trial):
                break
    return trial, length
