"""Cholesky factors that pass over dependent columns.

LAPACK would stop at such a column, and its threads would go on spinning against ours afterwards.
"""

from math import sqrt
from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import LANES, flattened, lanes_at
from fastmine._kernels.linear.tiles import add_multiple, dot, dot_block, round_up
from fastmine._kernels.signatures import Float64s, Int64s, Matrix, Out
from fastmine._kernels.vectors import lane_sum, store

_BAND = 32  # Rows finished together, so that the rows above are read once for all of them.


class Triangle(NamedTuple):
    """A lower factor of some of a matrix's columns, with rows padded to a multiple of 8.

    A column is dependent when those before it leave at most `threshold` of its diagonal. It is
    left out, unless `is_floored`: then it counts as having that much left. If rounding has left it
    further below zero, that error is the floor, since a smaller pivot would magnify it without end.
    """

    below: Out[Matrix[Float64s]]  # The part below the diagonal, zeros, and a spare row.
    reciprocals: Out[Float64s]  # Of the diagonal. Zero marks a column that is left out.
    columns: Out[Int64s]
    diagonal: Out[Float64s]  # Of those columns, in place of the one stored in the matrix.
    threshold: float
    is_floored: bool


@kernel
def factorise(matrix: Matrix[Float64s], factor: Triangle, start: int, stop: int) -> None:
    fill_rows(matrix, factor, start, stop)


@step
def fill_rows(matrix: Any, factor: Triangle, start: int, stop: int) -> None:
    """Fill rows `start` (a multiple of 4) to `stop`, which are zero."""
    below, line = factor.below, factor.below.shape[1]
    block, flat = below[len(below) - 1], flattened(below)
    for band in range(start, stop, _BAND):
        for column in range(0, min(band + _BAND, stop), 4):
            for row in range(max(band, column), min(band + _BAND, stop), 4):
                position = 0
                for products in dot_block(flat[row * line :], flat[column * line :], line, column):
                    store(block, position, products)
                    position += 4
                _finish_block(matrix, factor, stop, row, column)


@step
def _finish_block(matrix: Any, factor: Triangle, size: int, top: int, left: int) -> None:
    below, columns = factor.below, factor.columns
    block = below[len(below) - 1]
    for column in range(left, min(left + 4, size)):
        for row in range(max(top, column), min(top + 4, size)):
            rest = factor.diagonal[row] if row == column else matrix[columns[row], columns[column]]
            rest -= block[4 * (row - top) + column - left]
            earlier = left
            while earlier < column:
                rest -= below[row, earlier] * below[column, earlier]
                earlier += 1
            if row > column:
                below[row, column] = rest * factor.reciprocals[column]
            else:
                least = factor.threshold * factor.diagonal[row]
                pivot = rest if rest > least else max(least, -rest) * factor.is_floored
                factor.reciprocals[row] = 1.0 / sqrt(pivot) if pivot > 0.0 else 0.0


@step
def delete_column(factor: Triangle, size: int, place: int, rotations: Any) -> None:
    """Close the gap, and make the factor a triangle again by Givens rotations."""
    below, cosines, sines = factor.below, rotations[0], rotations[1]
    for row in range(place, size - 1):
        old, new = below[row + 1], below[row]
        for at in range(0, place, LANES):
            store(new, at, lanes_at(old, at))
        carried = old[place]
        for column in range(place, row):
            value = old[column + 1]
            new[column] = cosines[column] * carried + sines[column] * value
            carried = cosines[column] * value - sines[column] * carried
        for column in range(row, round_up(place, LANES)):
            new[column] = 0.0
        pivot = 1.0 / factor.reciprocals[row + 1]
        factor.reciprocals[row] = reciprocal = 1.0 / sqrt(carried * carried + pivot * pivot)
        cosines[row], sines[row] = carried * reciprocal, pivot * reciprocal
        factor.columns[row] = factor.columns[row + 1]
        factor.diagonal[row] = factor.diagonal[row + 1]


@step
def divide_forward(factor: Triangle, size: int, vector: Any) -> None:
    for row in range(size):
        whole = row - row % LANES
        rest = vector[row] - lane_sum(dot(factor.below[row], vector, whole))
        while whole < row:
            rest -= factor.below[row, whole] * vector[whole]
            whole += 1
        vector[row] = rest * factor.reciprocals[row]


@step
def divide_backward(factor: Triangle, size: int, vector: Any) -> None:
    for row in range(size - 1, -1, -1):
        vector[row] *= factor.reciprocals[row]
        add_multiple(vector, -vector[row], factor.below[row], round_up(row, LANES))


@kernel
def substitute(
    factor: Triangle, vectors: Out[Matrix[Float64s]], forward: bool, backward: bool
) -> None:
    """Divide each padded row of `vectors` by the factor, by its transpose, or by both."""
    for at in range(len(vectors)):
        if forward:
            divide_forward(factor, len(factor.diagonal), vectors[at])
        if backward:
            divide_backward(factor, len(factor.diagonal), vectors[at])


@kernel
def inverse_norm(factor: Triangle, vector: Out[Float64s]) -> float:
    """Estimate the norm of the inverse of the matrix scaled to a unit diagonal, by powers."""
    size, norm = len(factor.diagonal), 1.0
    for at in range(size):
        vector[at] = (at + 1) ** 2 * 0.6180339887 % 1.0 - 0.5
    for _ in range(3):
        for at in range(size):
            vector[at] *= sqrt(factor.diagonal[at]) / norm
        divide_forward(factor, size, vector)
        divide_backward(factor, size, vector)
        for at in range(size):
            vector[at] *= sqrt(factor.diagonal[at])
        norm = max(sqrt(lane_sum(dot(vector, vector, size))), 1e-300)
    return norm
