"""Least squares and ridge by preconditioned conjugate gradients, for very many columns.

Hestenes and Stiefel, "Methods of conjugate gradients for solving linear systems" (1952).
"""

from dataclasses import replace

import numpy as np

from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import LocalObjective, inner
from fastmine.linear.solution import Solution, Stopping, out_of_iterations
from fastmine.linear.solvers.factors import EPSILON
from fastmine.linear.solvers.newton import DEFAULT_TOL
from fastmine.linear.solvers.preconditioners import Diagonal

_LOOK_BACK = 5
_SHALLOWEST = 1e-12  # The relative curvature between two columns that agree to six digits.


def solve_conjugate(objective: LocalObjective, start: Floats, stopping: Stopping) -> Solution:
    tol, max_iter = stopping.or_else(DEFAULT_TOL, 10_000)
    l2 = objective.penalty.l2
    quadratic = replace(objective, datafit=objective.datafit.squared_scores)
    coef, value, _, gradient = objective.start_at(start)
    curvature = objective.curvature(coef, "diagonal")
    scaled = Diagonal(curvature, l2)
    # Without a penalty, scaling the columns would change which optimum is found.
    inverse = scaled if l2 else Diagonal(curvature, l2, curvature[0, 1, :-1].max())
    solution, floor = Solution(coef, [], False, out_of_iterations(max_iter)), 1e-8 * value
    direction, previous, gains = np.zeros_like(coef), 1.0, [np.inf]
    for _ in range(max_iter):
        descent = inverse.solve(gradient)
        size, allowed = inner(gradient, descent), tol * max(value, floor)
        has_stalled = sum(gains[-_LOOK_BACK:]) <= allowed or size <= 1e-6 * allowed
        # With no penalty nothing bounds how shallow a valley is, so the slope must all but vanish.
        steepest = allowed if l2 else max(_SHALLOWEST * allowed, EPSILON * floor)
        is_flat = has_stalled and inner(gradient, scaled.solve(gradient)) <= steepest
        if is_flat and (not l2 or _most_gain(gradient[0], curvature[0], l2) <= allowed):
            solution.converged, solution.warning = True, None
            break
        direction *= size / previous
        direction -= descent
        along = quadratic.at(direction)
        if not along.value > 0:
            break
        length, previous = size / (2 * along.value), size
        coef += length * direction
        gradient += length * along.gradient
        gains.append(length * size / 2)
        value = max(value - gains[-1], 0.0)
        solution.losses.append(value)
    solution.losses = solution.losses or [value]
    return solution


def _most_gain(gradient: Floats, curvature: Floats, l2: float) -> float:
    """A bound on the distance to the optimum, as no valley is shallower than the penalty.

    Nearly collinear columns make valleys that a run of small gains says nothing about.
    """
    means, squares = curvature[:, :-1]
    centred = gradient[:-1] - means * gradient[-1]
    return (inner(centred, centred) / max(l2, EPSILON * squares.mean()) + gradient[-1] ** 2) / 2
