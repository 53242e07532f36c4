"""The duality gap: a bound on the distance to the optimum, which holds however far away that is.

Any slopes for the rows that the loss could have, and that sum to zero if there is an intercept,
give a lower bound on the objective. We take those that the quadratic model expects after a step.
A poor step, or a poor model, only makes the bound loose.

A column's slope gets the benefit of its rounding noise. So the bound is exact for data whose cells
differ from the given ones by rounding, which is all that a fit without a penalty can show.
"""

import numpy as np

from fastmine._kernels.linear.gaps import Slopes, gap_of
from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import Objective, Penalty, inner
from fastmine.linear.solution import Stopping
from fastmine.linear.solvers.factors import EPSILON
from fastmine.linear.solvers.quadratic import Quadratic

SMOOTH_TOL, L1_TOL = 1e-10, 1e-7

_LEAST_TOL = 1e-22
_INTERCEPT_ROUNDS = 4


def tolerance(penalty: Penalty, stopping: Stopping) -> float:
    default = L1_TOL if penalty.l1 else SMOOTH_TOL
    return default if stopping.tol is None else max(stopping.tol, _LEAST_TOL)


def least_gap(objective: Objective, tol: float) -> float:
    """What is allowed to a perfect fit, whose objective is itself no more than rounding."""
    if not objective.is_squared:
        return 0.0
    data = objective.datafit.data
    mean = float(data.intercept_only(True)[0, -1])
    variance = inner(data.shares(), (data.targets[0] - mean) ** 2)
    return 1e-8 * tol * variance + (8 * EPSILON) ** 2 * (variance + mean**2)


def duality_gap(model: Quadratic, step: Floats, allowed: float) -> float:
    """At the model's point. No work goes into tightening a bound that is already `allowed`."""
    objective, point = model.objective, model.point
    for _ in range(_INTERCEPT_ROUNDS):
        dual = model.dual_point(step)
        is_balanced = (np.abs(dual.gradient[:, -1]) <= dual.intercept_noise).all()
        if is_balanced or not objective.fit_intercept:
            break
        step = model.with_best_intercepts(step, dual.gradient)
    else:
        return point.value  # No objective is below zero.

    weights, gradient = point.coef[:, :-1].ravel(), dual.gradient[:, :-1].ravel()
    (l1, l2, positive), rows = objective.penalty, (point.loss, dual.pearson, dual.divergence)
    slopes = Slopes(weights, gradient, weights, 0.0, l1, l2, positive)
    gap = gap_of(slopes, *rows)
    if dual.divergence <= allowed < gap:
        noise = model.noise_after(step)[:, :-1].ravel()
        gap = gap_of(slopes._replace(lengths=noise, margin=1.0), *rows)
    return gap
