"""Smooth objectives, by L-BFGS on top of a preconditioner that is rebuilt when that pays.

Where the Hessian is cheap, it is rebuilt at every step, which is Newton's method.

Liu and Nocedal, "On the limited memory BFGS method for large scale optimization" (1989).
"""

from collections import deque

import numpy as np

from fastmine._kernels.linear.tiles import axpy
from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import Objective, Point, inner
from fastmine.linear.solution import SEPARABLE, Solution, Stopping, out_of_iterations
from fastmine.linear.solvers.preconditioners import HessianEstimate, hessian_estimates

DEFAULT_TOL = 1e-10

_MEMORY = 10
_ARMIJO = 1e-4  # The share of the promised decrease that a step must bring.
_AFFORDABLE = 40  # The dearest preconditioner to start with, in iterations.
_GRACE_STEPS = 12  # Beyond a better preconditioner's cost, before it is bought.
_NEWTON_PATIENCE = 1.0  # A Hessian this cheap costs less than learning from the steps.
_GOOD_PROGRESS = 0.01  # While each step leaves at most this much of the gap, nothing is rebuilt.

STUCK = "The solver cannot improve the fit, yet it is not optimal. Look for extreme values in X."


def minimise_smooth(objective: Objective, start: Floats, stopping: Stopping) -> Solution:
    """Stops when the gain still to be had is under `tol` of the objective."""
    tol, max_iter = stopping.or_else(DEFAULT_TOL, 5_000)
    point = objective.start_at(start)
    lbfgs = _Lbfgs(objective, start)
    # Rounding hides any smaller gain.
    floor = 1e-24 * point.value if objective.is_squared else 1e-17
    direction, gap = lbfgs.descent(point.gradient)
    losses: list[float] = []
    for _ in range(max_iter):
        # A rough Hessian can hide a long shallow valley, so the last gains must then be small too.
        recent = losses[-5:][0] - point.value if losses else np.inf
        is_sure = lbfgs.estimate.form == "full" or recent <= 100 * tol * point.value or gap <= 0
        if is_sure and gap <= max(tol * point.value, floor):
            solution = Solution(point.coef + direction, [*losses, point.value - gap])
            is_bounded = any(objective.penalty) or objective.is_squared
            return solution if is_bounded else _unless_running_off(objective, solution)
        if (found := line_search(objective, point, direction, -2 * gap)) is None:
            return Solution(point.coef, [*losses, point.value], False, STUCK)
        (point, length), old = found, point
        losses.append(point.value)
        if objective.is_separated(point):
            return Solution(point.coef, losses, False, SEPARABLE)
        hoped = max(_GOOD_PROGRESS * gap, tol * point.value)
        direction, gap = lbfgs.after(old, point, length, hoped)
    return Solution(point.coef, losses, False, out_of_iterations(max_iter))


def line_search(
    objective: Objective, point: Point, direction: Floats, slope: float
) -> tuple[Point, float] | None:
    """The first of ever shorter steps that lowers the objective enough, and its length."""
    length, rounding = 1.0, 1e-14 * point.value + (0.0 if objective.is_squared else 1e-16)
    for _ in range(60):
        trial = objective.at(point.coef + (direction if length == 1 else length * direction))
        rise = trial.value - point.value
        if rise <= _ARMIJO * length * slope + rounding:
            return trial, length
        best = -slope * length / (2 * (rise - slope * length))  # The lowest point of a parabola.
        length *= min(best, 0.5) if best > 0.1 else 0.1
    return None


class _Lbfgs:
    """L-BFGS's picture of the inverse Hessian."""

    def __init__(self, objective: Objective, coef: Floats) -> None:
        self._objective, self._estimates = objective, hessian_estimates(objective, len(coef))
        while self.estimate.form != "full" and self._next_cost <= _AFFORDABLE:
            del self._estimates[0]
        # Steps, the changes in the gradient that they brought, and the products of the two.
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
        self._steps_taken = 0
        self._rebuild(coef)

    @property
    def estimate(self) -> HessianEstimate:
        return self._estimates[0]

    @property
    def _next_cost(self) -> float:
        return self._estimates[1].cost if len(self._estimates) > 1 else np.inf

    @property
    def _patience(self) -> float:
        """The steps before a rebuild. A rough preconditioner gains less and less from one."""
        is_rough = self.estimate.form != "full"
        return self.estimate.cost / 3 + is_rough * self._steps_taken / 2

    def _rebuild(self, coef: Floats) -> None:
        objective, estimate = self._objective, self.estimate
        curvature = objective.curvature(coef, estimate.form, estimate.share)
        self._inverse, self._age = estimate.invert(curvature, objective.penalty.l2, coef), 0
        if estimate.form == "full":  # It knows more than the steps before it do.
            self._pairs.clear()

    def after(self, old: Point, new: Point, length: float, hoped: float) -> tuple[Floats, float]:
        """The descent that follows a step, which it was hoped would leave only so much to gain."""
        if self.estimate.share == 1 and self._patience < _NEWTON_PATIENCE:
            self._rebuild(new.coef)
            return self.descent(new.gradient)
        step, change = new.coef - old.coef, new.gradient - old.gradient
        if (product := inner(step, change)) > 0:
            self._pairs.append((step, change, product))
        direction, gap = self.descent(new.gradient)
        is_fresh = self._refresh(new.coef, length, is_slow=gap > hoped)
        return self.descent(new.gradient) if is_fresh else (direction, gap)

    def _refresh(self, coef: Floats, length: float, is_slow: bool) -> bool:
        """After a step, start afresh if a new Hessian is now worth its cost."""
        self._steps_taken += 1
        self._age += 1
        was_misled = self.estimate.share < 1 and length < 0.2 and len(self._estimates) > 1
        if was_misled or (is_slow and self._steps_taken > self._next_cost + _GRACE_STEPS):
            del self._estimates[0]
        elif not is_slow or self._age < self._patience:
            return False
        self._rebuild(coef)
        return True

    def descent(self, gradient: Floats) -> tuple[Floats, float]:
        """A direction, by the two-loop recursion, and the gain that it promises."""
        direction, shares = -gradient, []
        for step, change, product in reversed(self._pairs):
            shares.append(inner(step, direction) / product)
            axpy(-shares[-1], change.ravel(), direction.ravel())
        direction = np.ascontiguousarray(self._inverse.solve(direction))
        if self._pairs:
            _, change, product = self._pairs[-1]
            norm = inner(change, self._inverse.solve(change))
            direction *= product / norm if norm > 0 else 1.0
        for step, change, product in self._pairs:
            axpy(shares.pop() - inner(change, direction) / product, step.ravel(), direction.ravel())
        direction = _without_shared(direction)
        return direction, -inner(direction, gradient) / 2


def _without_shared(direction: Floats) -> Floats:
    """Softmax is blind to what all classes share."""
    return direction - direction.sum(axis=0) / len(direction) if len(direction) > 1 else direction


def _unless_running_off(objective: Objective, solution: Solution) -> Solution:
    """Catch a separation that takes in only some rows, and so leaves the loss above zero.

    Newton's steps then keep moving those rows' scores, though there is nothing left to gain.
    """
    estimate = hessian_estimates(objective, len(solution.coef))[-1]
    gradient = objective.at(solution.coef).gradient
    curvature = objective.curvature(solution.coef, estimate.form)
    solution.curvature = curvature if estimate.form == "full" else None
    step = _without_shared(estimate.invert(curvature, 0.0, solution.coef).solve(gradient))
    movement = objective.datafit.movement(step) / objective.datafit.weight
    if movement > 1e4 * inner(step, gradient) and movement * objective.datafit.shape.n_rows > 1e-3:
        solution.converged, solution.warning = False, SEPARABLE
    return solution
