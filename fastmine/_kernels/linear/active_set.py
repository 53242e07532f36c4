"""A quadratic with an L1 penalty and a known Hessian, by exact solves on the support.

Sweeps of coordinate descent choose the support. Its Cholesky factor is kept up as coordinates come
and go, so correlated columns cost no more than others, and a nearby problem costs little.

Osborne, Presnell and Turlach, "A new approach to variable selection in least squares problems"
(2000).
"""

from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.cholesky import (
    Triangle,
    delete_column,
    divide_backward,
    divide_forward,
    fill_rows,
)
from fastmine._kernels.linear.coordinate import Coordinates, best_value, violation
from fastmine._kernels.linear.tiles import add_multiple
from fastmine._kernels.signatures import Bools, Float64s, Int64s, Matrix, Out

_PRODUCTS_PER_CALL = 1_000_000_000
_SWEEP_SLOWNESS = 4  # A product costs this much more in a sweep than in a factorisation.


class Support(NamedTuple):
    factor: Triangle
    size: Out[Int64s]  # One number: the columns that the factor has.
    is_member: Out[Bools]
    rotations: Out[Matrix[Float64s]]  # Two rows. These and the rest are padded working memory.
    moves: Out[Float64s]
    pulls: Out[Float64s]  # The slopes with their penalties.
    origins: Out[Float64s]  # The values before a solve. Zero at other times.


@kernel
def eliminate_last(hessian: Matrix[Float64s], means: Float64s, out: Out[Matrix[Float64s]]) -> None:
    """Fill and pad the other coordinates' Hessian, if the last falls by `means` as they rise."""
    size = len(means)
    for row in range(size):
        for column in range(size):
            out[row, column] = hessian[row, column] - means[row] * hessian[size, column]
        for column in range(size, out.shape[1]):
            out[row, column] = 0.0


@kernel
def improve(
    hessian: Matrix[Float64s],
    slopes: Out[Float64s],
    point: Coordinates,
    support: Support,
    goal: float,
) -> float:
    """One round of sweeps and a solve, unless `goal` is met first. Gives the worst violation.

    The Hessian's rows and the slopes are padded to a multiple of 8.
    """
    work, is_solved, last_worst, last_used = 0, False, 0.0, -1
    while True:
        worst, in_use, n_used = 0.0, 0.0, 0
        for at in range(len(point.values)):
            excess = violation(point, at, slopes[at])
            worst, in_use = max(worst, excess), max(in_use, excess * (point.values[at] != 0.0))
            n_used += point.values[at] != 0.0
        if worst <= goal or is_solved:
            return worst
        # Sweeps go on until they have cost as much as bringing the factor up to date, or have
        # settled on a support and would not reach the goal by then at their present rate.
        cost = _SWEEP_SLOWNESS * len(slopes) * (n_used + 1)
        left = min((n_used**3 - support.size[0] ** 3) // 6, _PRODUCTS_PER_CALL) - work
        is_slow = n_used == last_used and worst * (worst / last_worst) ** (left / cost) > goal
        last_worst, last_used = worst, n_used
        if work == 0 or (left > 0 and not is_slow):
            work += cost
            if in_use <= goal or n_used != support.size[0]:
                _sweep(hessian, slopes, point, support.is_member)
        else:
            _solve(hessian, slopes, point, support)
            is_solved = True


@step
def _sweep(hessian: Any, slopes: Any, point: Coordinates, is_member: Any) -> None:
    for at in range(len(point.values)):
        if not is_member[at] and violation(point, at, slopes[at]) > 0.0:
            best = best_value(point, at, slopes[at])
            add_multiple(slopes, best - point.values[at], hessian[at], len(slopes))
            point.values[at] = best


@step
def _solve(hessian: Any, slopes: Any, point: Coordinates, support: Support) -> None:
    """Go to the optimum for the present signs, dropping coordinates that reach zero on the way."""
    factor, values, moves, pulls = support.factor, point.values, support.moves, support.pulls
    _drop_zeros(point, support)
    if not _add_nonzeros(hessian, point, support):
        return
    for at in factor.columns[: support.size[0]]:
        pulls[at] = slopes[at] + point.l2[at] * values[at]
        pulls[at] += point.l1[at] if values[at] > 0.0 else -point.l1[at]
        support.origins[at] = values[at]
    for _ in range(_PRODUCTS_PER_CALL // (4 * support.size[0] ** 2 + 1) + 1):
        columns = factor.columns[: support.size[0]]
        for place in range(len(columns)):
            moves[place] = -pulls[columns[place]]
        divide_forward(factor, len(columns), moves)
        divide_backward(factor, len(columns), moves)
        length, first = 1.0, -1
        for place in range(len(columns)):
            at = columns[place]
            is_kinked = point.positive or point.l1[at] > 0.0
            if is_kinked and (values[at] + length * moves[place]) * values[at] < 0.0:
                length, first = -values[at] / moves[place], at
        for place in range(len(columns)):
            values[columns[place]] += length * moves[place]
            pulls[columns[place]] *= 1.0 - length
        if first < 0:
            break
        values[first] = 0.0
        _drop_zeros(point, support)
    for at in range(len(values)):
        if support.origins[at] != 0.0:
            add_multiple(slopes, values[at] - support.origins[at], hessian[at], len(slopes))
            support.origins[at] = 0.0


@step
def _drop_zeros(point: Coordinates, support: Support) -> None:
    for place in range(support.size[0] - 1, -1, -1):
        at = support.factor.columns[place]
        if point.values[at] == 0.0:
            delete_column(support.factor, support.size[0], place, support.rotations)
            support.is_member[at] = False
            support.size[0] -= 1


@step
def _add_nonzeros(hessian: Any, point: Coordinates, support: Support) -> bool:
    """Whether there was time for them all."""
    factor, old = support.factor, support.size[0]
    size, is_complete = old, True
    for at in range(len(point.values)):
        diagonal = point.curvatures[at] * (1 + factor.threshold) + point.l2[at]
        if point.values[at] != 0.0 and diagonal > 0.0 and not support.is_member[at]:
            is_complete = size**3 - old**3 < 6 * _PRODUCTS_PER_CALL
            if is_complete:
                factor.columns[size], factor.diagonal[size] = at, diagonal
                support.is_member[at] = True
                size += 1
    if size > old:
        for row in range(old - old % 4, size):
            for column in range(row):
                factor.below[row, column] = 0.0
        fill_rows(hessian, factor, old - old % 4, size, 0, size)
        support.size[0] = size
    return is_complete
