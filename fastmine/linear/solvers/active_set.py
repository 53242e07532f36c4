"""A quadratic with an L1 penalty and a known Hessian, solved exactly on its support."""

import numpy as np

from fastmine._kernels.linear.active_set import Support, improve
from fastmine._kernels.linear.coordinate import Coordinates
from fastmine.linear.design.matrices import Floats, round_up
from fastmine.linear.solvers.factors import empty_triangle

_RIDGE = 1e-13  # Keeps a support with dependent columns solvable.
MOST_ROUNDS = 100


def padded(values: Floats) -> Floats:
    """With the last axis as long as the kernel needs it."""
    result = np.zeros((*values.shape[:-1], round_up(values.shape[-1], 8)))
    result[..., : values.shape[-1]] = values
    return result


def empty_support(size: int) -> Support:
    factor = empty_triangle(size, _RIDGE, is_floored=True)
    scratch = np.zeros((5, factor.below.shape[1]))
    return Support(factor, np.zeros(1, np.int64), np.zeros(size, bool), scratch[:2], *scratch[2:])


def settle(
    hessian: Floats,
    slopes: Floats,
    point: Coordinates,
    goal: float,
    support: Support | None = None,
    most_rounds: int = MOST_ROUNDS,
) -> bool:
    """Move the point and its slopes, which like the Hessian are `padded`, until no violation of
    optimality is above `goal`. Gives whether that was reached.
    """
    support = support or empty_support(len(point.values))
    return any(improve(hessian, slopes, point, support, goal) <= goal for _ in range(most_rounds))
