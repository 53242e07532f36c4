"""Conjugate gradients for least squares on sparse rows, from several starts at once.

A column's values in all the runs fill one cache line, so they cost little more than one would.
"""

from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import if_less
from fastmine._kernels.linear.tiles import Sparse, add_to
from fastmine._kernels.signatures import Float64s, Matrix, Out
from fastmine._kernels.vectors import load, multiply_add, splat, store

N_RUNS = 8


class Runs(NamedTuple):
    mean: Float64s
    squares: Float64s  # The centred Gram matrix's diagonal.
    reciprocals: Float64s  # Of about the same, to precondition it.
    goal: float  # A run stands still once its gradient's preconditioned square is this small.
    # Columns by runs. A last row has the intercepts, which centre the scores.
    coef: Out[Matrix[Float64s]]
    gradients: Out[Matrix[Float64s]]
    directions: Out[Matrix[Float64s]]
    # By runs: that square; the last step's gain and scaled curvature; and the scaled square of the
    # distance from the first run.
    gauges: Out[Matrix[Float64s]]


class Scored(NamedTuple):
    coef: Matrix[Float64s]
    targets: Float64s  # Empty: zeros.
    weights: Float64s  # Empty: ones.


@step
def _row(matrix: Any, row: int) -> Any:
    return load(matrix, row * N_RUNS, N_RUNS)


@step
def _each(value: float) -> Any:
    return splat(value, N_RUNS)


@kernel
def add_gradients(
    X: Sparse, start: int, stop: int, job: Scored, sums: Out[Matrix[Float64s]]
) -> None:
    """Those of these rows' squared loss. With no targets, they are the Gram matrix's products."""
    last, total = len(sums) - 1, _each(0.0)
    intercepts = _row(job.coef, last)
    for row in range(start, stop):
        errors = intercepts - _each(job.targets[row]) if len(job.targets) else intercepts
        entry, end = X.starts[row], X.stops[row]
        while entry < end:
            errors = multiply_add(_each(X.values[entry]), _row(job.coef, X.columns[entry]), errors)
            entry += 1
        errors = errors * _each(job.weights[row]) if len(job.weights) else errors
        total, entry = total + errors, X.starts[row]
        while entry < end:
            at, value = X.columns[entry], _each(X.values[entry])
            store(sums, at * N_RUNS, multiply_add(value, errors, _row(sums, at)))
            entry += 1
    add_to(sums, last * N_RUNS, total)


@kernel
def advance(runs: Runs, images: Out[Matrix[Float64s]]) -> None:
    """Step along the directions, find the next ones, and clear their images."""
    mean, squares, reciprocals, _, coef, gradients, directions, gauges = runs
    last, zero, goal, before = len(mean), _each(0.0), _each(runs.goal), _row(gauges, 0)
    total, curvature, square = _row(images, last), zero, zero
    for at in range(last):
        image, direction = _row(images, at) - _each(mean[at]) * total, _row(directions, at)
        store(images, at * N_RUNS, image)
        curvature += direction * image
        square += direction * direction * _each(squares[at])
    length, size, distance = if_less(goal, before, before / curvature, zero), zero, zero
    for at in range(last):
        gradient = multiply_add(length, _row(images, at), _row(gradients, at))
        store(gradients, at * N_RUNS, gradient)
        store(images, at * N_RUNS, zero)
        size += gradient * gradient * _each(reciprocals[at])
    momentum, intercepts = if_less(goal, before, size / before, zero), zero
    for at in range(last):
        direction = _row(directions, at)
        add_to(coef, at * N_RUNS, length * direction)
        apart = _row(coef, at) - _each(coef[at, 0])
        distance += apart * apart * _each(squares[at])
        direction = momentum * direction - _row(gradients, at) * _each(reciprocals[at])
        store(directions, at * N_RUNS, direction)
        intercepts -= direction * _each(mean[at])
    add_to(coef, last * N_RUNS, length * _row(directions, last))
    store(directions, last * N_RUNS, intercepts)
    store(images, last * N_RUNS, zero)
    store(gauges, 0, size)
    store(gauges, N_RUNS, length * before * _each(0.5))
    store(gauges, 2 * N_RUNS, if_less(goal, before, curvature / square, _each(1.0)))
    store(gauges, 3 * N_RUNS, distance)
