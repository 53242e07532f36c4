"""Coordinate descent on a quadratic with an L1 penalty, whose Hessian is never formed.

The Hessian is `A.T @ A - B.T @ B`, for two sparse matrices with a column for each coordinate.
"""

from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import soft_threshold
from fastmine._kernels.linear.passes import add_sparse, sparse_dot
from fastmine._kernels.linear.tiles import Sparse
from fastmine._kernels.signatures import Float64s, Int32s, Int64s, Matrix, Out


class Coordinates(NamedTuple):
    values: Out[Float64s]
    l1: Float64s
    l2: Float64s
    positive: bool
    curvatures: Float64s  # The Hessian's diagonal, without `l2`.
    noise: Float64s  # How far rounding may have moved each slope.


class Columns(NamedTuple):
    """Each coordinate's entries in A, and from its split on, those in B, whose rows follow A's."""

    offsets: Out[Int64s]
    splits: Out[Int64s]
    rows: Out[Int32s]
    values: Out[Float64s]
    curvatures: Out[Float64s]


class Scales(NamedTuple):
    """How a coordinate's column of data becomes its columns of A and B.

    A has rows for each output. Softmax couples them through B, which has one for each row of data.
    With one output, B has a single row, which makes the columns act as if they were centred.
    """

    columns: Int64s
    outputs: Int64s
    own: Matrix[Float64s]  # Outputs by rows.
    shared: Matrix[Float64s]


@step
def best_value(point: Coordinates, at: int, slope: float) -> float:
    """The optimum along one coordinate. With no curvature, it can only be zero or where it is."""
    curvature = point.curvatures[at] + point.l2[at]
    shrunk = soft_threshold(point.curvatures[at] * point.values[at] - slope, point.l1[at])
    if point.positive and shrunk < 0.0:
        return 0.0
    if curvature > 0.0:
        return shrunk / curvature
    return 0.0 if abs(slope) < point.l1[at] else point.values[at]


@step
def violation(point: Coordinates, at: int, slope: float) -> float:
    """How far the slope is from one that would make the value optimal, beyond its noise."""
    value, slope = point.values[at], slope + point.l2[at] * point.values[at]
    if value != 0.0:
        return abs(slope + (point.l1[at] if value > 0.0 else -point.l1[at])) - point.noise[at]
    return (-slope if point.positive else abs(slope)) - point.l1[at] - point.noise[at]


@kernel
def scale_columns(X: Sparse, scales: Scales, out: Columns) -> None:
    """Fill `out` from the columns of the data."""
    (n_outputs, n_rows), count = scales.own.shape, 0
    for at in range(len(scales.columns)):
        column, output = scales.columns[at], scales.outputs[at]
        own, shared = scales.own[output], scales.shared[output]
        length, squares, overlap, coupling = X.stops[column] - X.starts[column], 0.0, 0.0, 0.0
        for entry in range(X.starts[column], X.stops[column]):
            row, value = X.columns[entry], X.values[entry]
            out.rows[count], out.values[count] = output * n_rows + row, value * own[row]
            squares += (value * own[row]) ** 2
            overlap += value * shared[row]
            if n_outputs > 1:
                out.rows[count + length] = n_outputs * n_rows + row
                out.values[count + length] = value * shared[row]
                coupling += (value * shared[row]) ** 2
            count += 1
        out.splits[at] = count
        if n_outputs == 1:
            out.rows[count], out.values[count], coupling = n_rows, overlap, overlap**2
        count += 1 if n_outputs == 1 else length
        out.offsets[at + 1], out.curvatures[at] = count, max(squares - coupling, 1e-14 * squares)


@step
def _parts(X: Columns) -> tuple[Sparse, Sparse, Sparse]:
    """The columns of A, of B, and of both."""
    starts, stops = X.offsets[: len(X.splits)], X.offsets[1:]
    return (
        Sparse(starts, X.splits, X.rows, X.values),
        Sparse(X.splits, stops, X.rows, X.values),
        Sparse(starts, stops, X.rows, X.values),
    )


@step
def _slope(X: Columns, first_slopes: Any, image: Any, at: int) -> float:
    added, taken, _ = _parts(X)
    return first_slopes[at] + sparse_dot(added, at, image) - sparse_dot(taken, at, image)


@kernel
def sweep(
    X: Columns,
    first_slopes: Float64s,
    image: Out[Float64s],
    point: Coordinates,
    goal: float,
    iterates: Out[Matrix[Float64s]],
) -> float:
    """Minimise along each coordinate in turn, once for each row of `iterates`, which is filled.

    `image` is A and B times the moves since the slopes were `first_slopes`. Gives the last sweep's
    worst violation, and stops early if that meets `goal`. Sweeps after the first pass over zeros,
    unless the rest have settled.
    """
    everything, worst = True, 0.0
    for turn in range(len(iterates)):
        worst = 0.0
        for at in range(len(point.values)):
            if everything or point.values[at] != 0.0:
                slope = _slope(X, first_slopes, image, at)
                excess = violation(point, at, slope)
                worst = max(worst, excess)
                if excess > 0.0:
                    best = best_value(point, at, slope)
                    add_sparse(image, best - point.values[at], _parts(X)[2], at)
                    point.values[at] = best
            iterates[turn, at] = point.values[at]
        if worst <= goal and everything:
            return worst
        everything = worst <= goal
    return max(worst, 2 * goal)


@kernel
def add_image(X: Columns, moves: Float64s, image: Out[Float64s]) -> None:
    """Add A and B times the moves."""
    for at in range(len(moves)):
        if moves[at] != 0.0:
            add_sparse(image, moves[at], _parts(X)[2], at)


class Block(NamedTuple):
    """Some coordinates, with room for their entries row by row, and for their own quadratic."""

    coordinates: Int64s
    starts: Out[Int64s]  # Zero at first, with one to spare.
    stops: Out[Int64s]
    members: Out[Int32s]
    values: Out[Float64s]


@kernel
def count_pairs(X: Columns, block: Block) -> int:
    """Find each row's room, and give the number of products that the block's Hessian takes."""
    pairs = 0
    for at in block.coordinates:
        for entry in range(X.offsets[at], X.offsets[at + 1]):
            block.starts[X.rows[entry] + 1] += 1
            pairs += block.starts[X.rows[entry] + 1]
    for row in range(len(block.stops)):
        block.stops[row] = block.starts[row]
        block.starts[row + 1] += block.starts[row]
    return pairs


@kernel
def block_quadratic(
    X: Columns,
    first_slopes: Float64s,
    image: Float64s,
    block: Block,
    hessian: Out[Matrix[Float64s]],
    slopes: Out[Float64s],
) -> None:
    """Fill the block's Hessian, which is zero at first, and its slopes."""
    for member in range(len(block.coordinates)):
        at, products = block.coordinates[member], hessian[member]
        slopes[member] = _slope(X, first_slopes, image, at)
        for entry in range(X.offsets[at], X.offsets[at + 1]):
            row, value = X.rows[entry], X.values[entry]
            block.members[block.stops[row]], block.values[block.stops[row]] = member, value
            block.stops[row] += 1
            so_far = Sparse(block.starts, block.stops, block.members, block.values)
            add_sparse(products, value if entry < X.splits[at] else -value, so_far, row)
        products[member] = X.curvatures[at]
        for other in range(member):
            hessian[other, member] = products[other]
