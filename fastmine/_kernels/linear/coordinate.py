"""Coordinate descent on a quadratic with an L1 penalty."""

from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import soft_threshold
from fastmine._kernels.linear.passes import sparse_dot
from fastmine._kernels.linear.tiles import Sparse, add_multiple
from fastmine._kernels.signatures import Float64s, Int64s, Matrix, Out


class Coordinates(NamedTuple):
    values: Out[Float64s]
    l1: Float64s
    l2: Float64s
    curvatures: Float64s  # The Hessian's diagonal, without `l2`.
    noise: Float64s  # How far rounding may have moved each slope.


class Quadratic(NamedTuple):
    """The smooth part, as a Hessian or, if that is empty, as a data column per coordinate.

    With a Hessian, `slopes` is the gradient. Otherwise it has each output's slope in each row.
    Softmax couples the outputs through each row's mean change of score, kept as one more output.

    A lone output's intercept is no coordinate of the columns: it follows each move to its own
    optimum, as if they were centred. That takes `overlaps` times its transpose off the Hessian.
    """

    slopes: Out[Matrix[Float64s]]
    hessian: Matrix[Float64s]  # Rows padded to a multiple of 8.
    columns: Sparse
    outputs: Int64s  # Each coordinate's output.
    row_curvatures: Matrix[Float64s]  # Outputs by rows.
    probabilities: Matrix[Float64s]  # Empty unless the outputs are coupled.
    overlaps: Float64s  # Each column's product with the intercept's, scaled to unit length.
    drift: Out[Float64s]  # One number: the slope along that unit column, had it stayed put.


@step
def _slope(model: Quadratic, at: int) -> float:
    if len(model.hessian):
        return model.slopes[0, at]
    X, output = model.columns, model.outputs[at]
    slope = sparse_dot(X, at, model.slopes[output]) - model.overlaps[at] * model.drift[0]
    if len(model.probabilities):
        means, curvatures = model.slopes[len(model.probabilities)], model.row_curvatures[output]
        for entry in range(X.starts[at], X.stops[at]):
            slope -= X.values[entry] * curvatures[X.columns[entry]] * means[X.columns[entry]]
    return slope


@step
def _update_slopes(model: Quadratic, at: int, change: float) -> None:
    if len(model.hessian):
        add_multiple(model.slopes[0], change, model.hessian[at], model.hessian.shape[1])
        return
    output, n_coupled = model.outputs[at], len(model.probabilities)
    _add_weighted(model.slopes[output], change, model.row_curvatures[output], model.columns, at)
    model.drift[0] += change * model.overlaps[at]
    if n_coupled:
        _add_weighted(
            model.slopes[n_coupled], change, model.probabilities[output], model.columns, at
        )


@step
def _add_weighted(target: Any, factor: float, weights: Any, X: Sparse, at: int) -> None:
    for entry in range(X.starts[at], X.stops[at]):
        row = X.columns[entry]
        target[row] += factor * X.values[entry] * weights[row]


@kernel
def sweep(
    model: Quadratic, point: Coordinates, goal: float, iterates: Out[Matrix[Float64s]]
) -> bool:
    """Minimise along each coordinate in turn, once for each row of `iterates`, which is filled.

    Stops, giving true, after a sweep in which no coordinate violated optimality by over `goal`.
    Sweeps after the first pass over zeros, unless the rest have settled.
    """
    everything = True
    for turn in range(len(iterates)):
        worst = 0.0
        for at in range(len(point.values)):
            value, curvature = point.values[at], point.curvatures[at]
            if (everything or value != 0.0) and curvature + point.l2[at] > 0.0:
                shrunk = soft_threshold(curvature * value - _slope(model, at), point.l1[at])
                best = shrunk / (curvature + point.l2[at])
                if best != value:
                    _update_slopes(model, at, best - value)
                    point.values[at] = best
                    violation = abs(best - value) * (curvature + point.l2[at])
                    worst = max(worst, violation - point.noise[at])
            iterates[turn, at] = point.values[at]
        if worst <= goal and everything:
            return True
        everything = worst <= goal
    return False


@kernel
def move(model: Quadratic, point: Coordinates, destination: Float64s) -> float:
    """Go to `destination`, and give the change in the objective."""
    rise = 0.0
    for at in range(len(destination)):
        old, new = point.values[at], destination[at]
        if new != old:
            change = new - old
            rise += change * (_slope(model, at) + 0.5 * change * point.curvatures[at])
            rise += 0.5 * point.l2[at] * change * (new + old) + point.l1[at] * (abs(new) - abs(old))
            _update_slopes(model, at, change)
            point.values[at] = new
    return rise
