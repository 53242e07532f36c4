"""Newton's step for a smooth objective, by preconditioned conjugate gradients.

A factorised Hessian is only ever a preconditioner. The products come from the rows, so they see
what it rounds away, such as the gap between two timestamps.

Hestenes and Stiefel, "Methods of conjugate gradients for solving linear systems" (1952).
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from fastmine._kernels.linear.tiles import axpy
from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import Objective, inner
from fastmine.linear.solvers.preconditioners import Preconditioner
from fastmine.linear.solvers.quadratic import Aim, Quadratic, Step

_LOOSEST = 0.1  # The most of a step's gain that is left to the next model.
_MOST_ITERATIONS = 2_000  # For one model of the log loss.
_FEW_ENTRIES = 5_000  # With fewer, four more digits in the coefficients cost next to nothing.
_NEAR_NOISE = 1e-18  # Of the objective: a gain above this cannot be from rounding alone.
_ONLY_NOISE = 1e-29
_FLAT = 1e3  # A direction may be null if it curves so many times less than was estimated.
_LONG = 1e-3  # A move of this share of the coefficients does more than polish them.


def iterations(
    model: Quadratic, preconditioner: Preconditioner, step: Floats, gradient: Floats
) -> Iterator[tuple[float, float]]:
    """Improve a step in place, with the model's gradient at its end.

    Before each iteration, gives the gain so far and the gradient's preconditioned square.
    """
    direction, previous, gain = np.zeros_like(step), np.inf, 0.0
    expected = 0.0  # The direction's curvature, by the preconditioner.
    while True:
        descent = preconditioner.solve(gradient)
        size = inner(gradient, descent)
        yield gain, size
        direction *= size / previous
        direction -= descent
        expected = size + expected * (size / previous) * (size / previous)
        image = model.times(direction)
        if not (size > 0 and (curvature := inner(direction, image)) > 0):
            return
        length = size / curvature
        is_flat = expected > _FLAT * curvature
        if is_flat and _follows_rounding(model, step, length * direction, length * size):
            return
        axpy(length, direction.ravel(), step.ravel())
        axpy(length, image.ravel(), gradient.ravel())
        gain += size * length / 2
        previous = np.inf if preconditioner.note_iteration(model, gain) else size


def _follows_rounding(model: Quadratic, step: Floats, move: Floats, fall: float) -> bool:
    """Whether a long move rests on a slope that may be noise, as along collinear columns."""
    doubt = inner(model.noise, np.abs(move))
    return doubt > max(8 * fall, _LONG * inner(model.noise, np.abs(model.point.coef + step)))


class ConjugateSteps:
    def __init__(self, objective: Objective, n_outputs: int) -> None:
        self._preconditioner = Preconditioner(objective, n_outputs)

    def step(self, model: Quadratic, aim: Aim) -> Step:
        preconditioner, is_squared = self._preconditioner, model.objective.is_squared
        preconditioner.refresh(model, aim.has_failed)
        step = -preconditioner.solve(gradient := model.point.gradient.copy())
        gain = -inner(step, gradient) / 2
        if preconditioner.is_near_hessian and not aim.has_failed:
            is_final = preconditioner.is_hessian
            if is_final or gain > aim.allowed:  # Only the last step needs better than an estimate.
                return Step(step, is_final)
        if gain <= 100 * aim.allowed:
            preconditioner.beware_of_nulls(model)
        step = np.zeros_like(step)
        target, gains, first_size = aim.allowed / (400 if aim.has_failed else 4), [], 0.0
        if model.objective.datafit.shape.n_entries < _FEW_ENTRIES:
            target /= 1e8
        most = aim.iterations_left if is_squared else _MOST_ITERATIONS
        for gain, size in islice(iterations(model, preconditioner, step, gradient), most + 1):
            first_size = first_size or size
            gains.append(gain)
            if _is_solved(model, gradient, size, target):
                break
            forcing = min(_LOOSEST, (gain / (model.point.value or 1.0)) ** 0.5)
            if not is_squared and gain > aim.allowed and size <= forcing * first_size:
                return Step(step, False)
        step = model.with_best_intercepts(step, gradient)
        return Step(step, True, gains[1:-1] if is_squared else [])


def _is_solved(model: Quadratic, gradient: Floats, size: float, target: float) -> bool:
    """Whether the gradient's part in the duality gap is under `target`."""
    most = 2 * model.objective.penalty.l2 * target
    if inner(gradient, gradient) <= most:
        return True
    if size > _NEAR_NOISE * model.point.value:
        return False
    # Once nothing but rounding is left, more iterations would run off along null directions.
    noise = model.noise * (8 if size <= _ONLY_NOISE * model.point.value else 1 / 2)
    excess = np.maximum(np.abs(gradient) - noise, 0.0)
    return inner(excess, excess) <= most and not excess[:, -1].any()
