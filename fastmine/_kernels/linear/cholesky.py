"""Cholesky factors that pass over dependent columns.

LAPACK would stop at such a column, and its threads would go on spinning against ours afterwards.
"""

from math import sqrt
from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import LANES, every, flattened, lanes_at
from fastmine._kernels.linear.tiles import dot, dot_block, four_at, round_up
from fastmine._kernels.signatures import Float64s, Int64s, Matrix, Out
from fastmine._kernels.vectors import lane_sum, load, multiply_add, store

BAND = 32  # Rows finished together, so that the rows above are read once for all of them.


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
def fill_rows(
    matrix: Matrix[Float64s], factor: Triangle, start: int, stop: int, left: int, right: int
) -> None:
    """Fill some rows, which are zero from the column `left`, as far as the column `right`.

    Both runs begin at multiples of 4. Bands of rows below finished columns may be filled at once.
    """
    line, flat = factor.below.shape[1], flattened(factor.below)
    for band in range(start, stop, BAND):
        block = factor.below[len(factor.below) - 1][band - band % BAND :]  # This band's own.
        for column in range(left, min(band + BAND, right), 4):
            for row in range(max(band, column), min(band + BAND, stop), 4):
                position = 0
                for products in dot_block(flat[row * line :], flat[column * line :], line, column):
                    store(block, position, products)
                    position += 4
                _finish_block(matrix, factor, block, stop, row, column)


@step
def _finish_block(
    matrix: Any, factor: Triangle, block: Any, size: int, top: int, left: int
) -> None:
    below, columns = factor.below, factor.columns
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
    for top in range(round_up(size, 4) - 4, -1, -4):
        _four_backward(factor, top, min(top + 4, size) - 1, vector)


@step
def _four_backward(factor: Triangle, top: int, last: int, vector: Any) -> None:
    """Solve for up to four rows, and take them all off the earlier ones in one sweep."""
    below = factor.below
    for row in range(last, top - 1, -1):
        vector[row] *= factor.reciprocals[row]
        earlier = top
        while earlier < row:
            vector[earlier] -= vector[row] * below[row, earlier]
            earlier += 1
    solved = load(vector, top, 4)
    a = -vector[top]
    b = -vector[top + 1] if top + 1 <= last else 0.0
    c = -vector[top + 2] if top + 2 <= last else 0.0
    d = -vector[top + 3] if top + 3 <= last else 0.0
    if a != 0.0 or b != 0.0 or c != 0.0 or d != 0.0:  # A null direction ends in zeros.
        rows, line = flattened(below)[top * below.shape[1] :], below.shape[1]
        for at in range(0, top, LANES):
            e, f, g, h = four_at(rows, at, line)
            rest = multiply_add(every(c), g, multiply_add(every(d), h, lanes_at(vector, at)))
            store(vector, at, multiply_add(every(a), e, multiply_add(every(b), f, rest)))
        store(vector, top, solved)  # The sweep may have run over them.


@kernel
def substitute(
    factor: Triangle, vectors: Out[Matrix[Float64s]], forward: bool, backward: bool
) -> None:
    """Divide each padded row of `vectors` by the factor, by its transpose, or by both."""
    size = len(factor.diagonal)
    for at in range(len(vectors) if forward else 0):
        divide_forward(factor, size, vectors[at])
    for top in range(round_up(size, 4) - 4 if backward else -1, -1, -4):
        for at in range(len(vectors)):  # These share each read of the factor.
            _four_backward(factor, top, min(top + 4, size) - 1, vectors[at])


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
