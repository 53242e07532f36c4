"""Coordinate descent on a quadratic with an L1 penalty, whose Hessian is never formed.

The Hessian is `A.T @ A - B.T @ B`, for two sparse matrices with a column for each coordinate.
"""

from math import inf
from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import copy_sign, soft_threshold
from fastmine._kernels.linear.passes import add_sparse, sparse_dot
from fastmine._kernels.linear.tiles import Sparse
from fastmine._kernels.signatures import Float64s, Int32s, Int64s, Matrix, Out

RUN = 8  # Coordinates are visited in runs, which share cache lines.
_RIDGE = 1e-11  # Of the curvatures. A search goes no further than rounding lets it see.
_MOST_MOMENTUM, _MOST_SWEEP = 2, 20  # Greater multiples would magnify their images' errors.


class Coordinates(NamedTuple):
    values: Out[Float64s]
    l1: Float64s
    l2: Float64s
    positive: bool
    curvatures: Float64s  # The Hessian's diagonal, without `l2`.
    noise: Float64s  # How far rounding may have moved each slope.


class Columns(NamedTuple):
    """Each coordinate's entries in A, and from its split on, those in B, whose rows follow A's."""

    offsets: Int64s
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
    shared: Matrix[Float64s]  # With one output, just the intercept of unit curvature.


class Moves(NamedTuple):
    """An image is A and B times some moves of the coordinates."""

    first_slopes: Float64s
    n_added: int  # The rows of A.
    image: Out[Float64s]  # Of all moves so far.
    swept: Out[Float64s]  # The last sweep's moves.
    old_image: Out[Float64s]  # Without those.
    momentum: Out[Float64s]  # All moves of the round before.
    momentum_image: Out[Float64s]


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
def scale_columns(X: Sparse, scales: Scales, out: Columns, coordinates: Int64s) -> None:
    """Fill some of `out` from the columns of the data."""
    n_outputs, n_rows = scales.own.shape
    for at in coordinates:
        column, output, first = scales.columns[at], scales.outputs[at], out.offsets[at]
        own, shared = scales.own[output], scales.shared[output]
        rows, values = X.columns[X.starts[column] : X.stops[column]], X.values[X.starts[column] :]
        split, squares, overlap, coupling = first + len(rows), 0.0, 0.0, 0.0
        for entry in range(len(rows)):
            row, value = rows[entry], values[entry] * own[rows[entry]]
            out.rows[first + entry], out.values[first + entry] = output * n_rows + row, value
            squares += value * value
            overlap += value * own[row]
        if n_outputs == 1:
            out.rows[split], out.values[split] = n_rows, overlap * shared[0]
            coupling = (overlap * shared[0]) ** 2
        for entry in range(len(rows) if n_outputs > 1 else 0):
            row, value = rows[entry], values[entry] * shared[rows[entry]]
            out.rows[split + entry], out.values[split + entry] = n_outputs * n_rows + row, value
            coupling += value * value
        out.splits[at], out.curvatures[at] = split, max(squares - coupling, 1e-14 * squares)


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
def _slope(X: Columns, moves: Moves, at: int) -> float:
    (added, taken, _), image = _parts(X), moves.image
    return moves.first_slopes[at] + sparse_dot(added, at, image) - sparse_dot(taken, at, image)


@step
def _add_column(image: Any, factor: float, X: Columns, at: int) -> None:
    add_sparse(image, factor, _parts(X)[2], at)


@kernel
def sweep(
    X: Columns,
    moves: Moves,
    point: Coordinates,
    runs: Int64s,
    relaxation: float,
    may_shrink: bool,
    found: Out[Float64s],
) -> None:
    """Move each coordinate of the runs that share of the way to its optimum, or else to zero.

    It finds about the gain, the worst violation other than by a value that ought to shrink, and
    the sum of all violations times their values.
    """
    gain = worst = slack = 0.0
    for run in runs:
        for at in range(RUN * run, min(RUN * run + RUN, len(point.values))):
            slope, value, moves.swept[at] = _slope(X, moves, at), point.values[at], 0.0
            excess = violation(point, at, slope)
            if excess > 0.0:
                best = best_value(point, at, slope)
                shrinks = point.l1[at] > 0.0 and 0.0 <= best * value < value * value
                worst, slack = max(worst, 0.0 if shrinks else excess), slack + excess * abs(value)
                if may_shrink or not shrinks:
                    move = (best - value) * (relaxation if best != 0.0 else 1.0)
                    _add_column(moves.image, move, X, at)
                    point.values[at], moves.swept[at] = value + move, move
                    gain += abs(move) * excess / 2
    found[0], found[1], found[2] = gain, worst, slack


@step(reassociate=True)
def _products(image: Any, old_image: Any, momentum_image: Any) -> Any:
    """Of the images of the sweep and the momentum: with that of all moves, and with each other."""
    a = b = aa = ab = bb = 0.0
    for row in range(len(image)):
        first, second = image[row] - old_image[row], momentum_image[row]
        a, b = a + image[row] * first, b + image[row] * second
        aa, ab, bb = aa + first * first, ab + first * second, bb + second * second
    return a, b, aa, ab, bb


@step(reassociate=True)
def _plane(moves: Moves, point: Coordinates) -> Any:
    """The slopes along the sweep and the momentum, and their Hessian, while no sign changes."""
    _, split, image, swept, old_image, momentum, momentum_image = moves
    added = _products(image[:split], old_image, momentum_image)
    taken = _products(image[split:], old_image[split:], momentum_image[split:])
    a, b = added[0] - taken[0], added[1] - taken[1]
    aa, ab, bb = added[2] - taken[2], added[3] - taken[3], added[4] - taken[4]
    for at in range(len(swept)):
        value, first, second = point.values[at], swept[at], momentum[at]
        slope = moves.first_slopes[at] + copy_sign(point.l1[at], value) + point.l2[at] * value
        own = point.l2[at] + _RIDGE * point.curvatures[at]
        a, b = a + slope * first, b + slope * second
        aa, ab, bb = aa + own * first * first, ab + own * first * second, bb + own * second * second
    return a, b, aa, ab, bb


@kernel(reassociate=True)
def accelerate(X: Columns, moves: Moves, point: Coordinates) -> float:
    """Go on to the best point in the plane of the sweep and the momentum, and give the gain.

    Zeros stay, and no sign flips.
    """
    values, (_, _, image, swept, old_image, momentum, momentum_image) = point.values, moves
    for at in range(len(values)):
        if values[at] == 0.0 and (swept[at] != 0.0 or momentum[at] != 0.0):
            _add_column(old_image, swept[at], X, at)
            _add_column(momentum_image, -momentum[at], X, at)
            swept[at] = momentum[at] = 0.0
    a, b, aa, ab, bb = _plane(moves, point)
    inverse = 1 / (bb * (1 + 1e-9)) if bb > 0.0 else 0.0
    rest = aa - ab * ab * inverse
    first = (ab * b * inverse - a) / rest if rest > 0.0 else 0.0
    second = -(b + ab * first) * inverse
    length, gain = 1.0, -(a * first + b * second) / 2
    is_changed = is_far = abs(first) > _MOST_SWEEP or abs(second) > _MOST_MOMENTUM
    for row in range(len(image)):
        combined = first * (image[row] - old_image[row]) + second * momentum_image[row]
        momentum_image[row] = 0.0 if is_far else combined
    for at in range(len(values)):
        move = momentum[at] = first * swept[at] + second * momentum[at]
        if (values[at] + move) * values[at] < 0.0 and (point.positive or point.l1[at] > 0.0):
            momentum[at], is_changed = -values[at], True
        if is_far or momentum[at] != move:
            _add_column(momentum_image, momentum[at] - (0.0 if is_far else move), X, at)
    if is_changed:
        _, b, _, _, bb = _plane(moves, point)
        length = min(-b / bb, 1.0) if b < 0.0 < bb else 0.0
        gain = -length * (b + length * bb / 2)
    for at in range(len(values)):
        values[at] += length * momentum[at]
        momentum[at] = swept[at] + length * momentum[at]
    for row in range(len(image)):
        reached = image[row] + length * momentum_image[row]
        momentum_image[row] = reached - old_image[row]
        image[row] = old_image[row] = reached
    return gain


@kernel(reassociate=True)
def log_loss_error(image: Float64s, roots: Float64s, goal: float) -> float:
    """About what another model would gain after these moves, given the curvatures' roots.

    It is infinite if a score has moved so far that the model expects a negative probability.
    """
    total, n_far = 0.0, 0
    for row in range(len(roots)):
        square = image[row] * image[row]
        total += square * square / (roots[row] * roots[row] + 1e-300)
        n_far += (abs(image[row]) - roots[row]) * roots[row] > goal
    return inf if n_far else total / 4


class Block(NamedTuple):
    """Some coordinates, with room to chain their entries row by row. Links count from one."""

    coordinates: Int64s
    heads: Out[Int32s]  # Zero at first.
    links: Out[Int32s]
    members: Out[Int32s]
    values: Out[Float64s]
    most_pairs: int


@kernel
def block_quadratic(
    X: Columns, moves: Moves, block: Block, hessian: Out[Matrix[Float64s]], slopes: Out[Float64s]
) -> int:
    """Fill the Hessian, which is zero at first, and the slopes. Give the number that fit."""
    count = n_pairs = 0
    for member in range(len(block.coordinates)):
        at, products = block.coordinates[member], hessian[member]
        if n_pairs > block.most_pairs or count + X.offsets[at + 1] - X.offsets[at] >= len(
            block.links
        ):
            return member
        slopes[member] = _slope(X, moves, at)
        for entry in range(X.offsets[at], X.offsets[at + 1]):
            row, value, count = X.rows[entry], X.values[entry], count + 1
            link, block.heads[row] = block.heads[row], count
            block.links[count], block.members[count], block.values[count] = link, member, value
            value = value if entry < X.splits[at] else -value
            while link:
                products[block.members[link]] += value * block.values[link]
                link, n_pairs = block.links[link], n_pairs + 1
        products[member] = X.curvatures[at]
        for other in range(member):
            hessian[other, member] = products[other]
    return len(block.coordinates)


@kernel
def add_image(X: Columns, coordinates: Int64s, moves: Float64s, image: Out[Float64s]) -> None:
    for member in range(len(moves)):
        _add_column(image, moves[member], X, coordinates[member])
