"""The duality gap: a bound on the distance to the optimum, which holds however far away that is.

Any slopes for the rows that the loss could have, and that sum to zero if there is an intercept,
give a lower bound on the objective. We take those that the quadratic model expects after a step.
A poor step, or a poor model, only makes the bound loose.

A column's slope gets the benefit of its rounding noise. So the bound is exact for data whose cells
differ from the given ones by rounding, which is all that a fit without a penalty can show.
"""

from typing import Any

import numpy as np

from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import Objective, Penalty, inner
from fastmine.linear.solution import Stopping
from fastmine.linear.solvers.factors import EPSILON
from fastmine.linear.solvers.quadratic import Quadratic

SMOOTH_TOL, L1_TOL = 1e-10, 1e-7

_LEAST_TOL = 1e-22
_INTERCEPT_ROUNDS = 4
_WEAK = 1e-6  # An L2 penalty this small beside the L1 penalty gives the looser bound.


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

    def gap_with(noise: Any) -> float:
        flat = point.coef[:, :-1].ravel(), dual.gradient[:, :-1].ravel(), noise
        return float(gap_of(objective.penalty, *flat, point.loss, dual.pearson, dual.divergence))

    gap = gap_with(0.0)
    if dual.divergence <= allowed < gap:
        gap = gap_with(model.noise_after(step)[:, :-1].ravel())
    return gap


def gap_of(
    penalty: Penalty,
    weights: Floats,
    gradient: Floats,
    noise: Any,
    loss: Any,
    pearson: Any,
    divergence: float = 0.0,
    doubt: Any = 0.0,
) -> Any:
    """From the loss's gradient at a dual point. Its `doubt` is an error that counts against us.

    With rows of weights, and a column of strengths in the penalty, there is a gap for each row.
    """
    l1, l2, positive = penalty
    targets = l1 * np.sign(weights) + l2 * weights  # The pulls that would make the weights optimal.
    pulls = -gradient - np.clip(-gradient - targets, -noise, noise)
    strongest = (pulls if positive else np.abs(pulls)) + doubt

    def for_columns(pulls: Floats, doubt: Any) -> Any:
        """The penalty, plus its conjugate at the pulls, less their product with the weights."""
        answered = np.clip(pulls, -np.inf if positive else -l1, l1)
        gaps = (l1 + doubt) * np.abs(weights) - answered * weights
        if np.all(l2):
            gaps += (np.abs(pulls - answered - l2 * weights) + doubt) ** 2 / (2 * l2)
        return gaps.sum(axis=-1)

    if np.all(l2) and np.all(l2 > _WEAK * l1):
        return divergence + for_columns(pulls, doubt)
    # With no L2 penalty to answer for them, pulls beyond the L1 penalty have to be scaled down.
    limits = np.maximum(np.abs(targets), l1)
    ratios = np.divide(limits, strongest, out=np.ones_like(pulls), where=strongest > limits)
    scale = ratios.min(axis=-1)
    # The rows' part is convex in the scale, and its root obeys a triangle inequality.
    by_roots = (divergence**0.5 + (1 - scale) * np.abs(pearson) ** 0.5) ** 2
    for_rows = np.minimum(divergence + (1 - scale) * loss, by_roots)
    return for_rows + for_columns(scale[..., None] * pulls, doubt)
