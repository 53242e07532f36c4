"""Cholesky factors that pass over dependent columns.

LAPACK would stop at such a column, and its threads would go on spinning against ours afterwards.
"""

from math import sqrt
from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import LANES, flattened
from fastmine._kernels.linear.tiles import add_multiple, dot, dot_block, round_up
from fastmine._kernels.signatures import Float64s, Matrix, Out
from fastmine._kernels.vectors import lane_sum, store

_BAND = 32  # Rows finished together, so that the rows above are read once for all of them.


class Triangle(NamedTuple):
    """A lower factor, zero at first, with rows padded to a multiple of 8."""

    below: Out[Matrix[Float64s]]  # The part below the diagonal, and a spare row.
    reciprocals: Out[Float64s]  # Of the diagonal. Zero marks a dependent column.
    diagonal: Float64s  # Of the matrix, which may differ from the one stored in it.


@kernel
def factorise(
    matrix: Matrix[Float64s], factor: Triangle, threshold: float, start: int, stop: int
) -> int:
    """Fill rows `start` (a multiple of 4) to `stop`, and count the dependent ones.

    A column is dependent when those before it leave at most `threshold` of its diagonal.
    """
    below, line = factor.below, factor.below.shape[1]
    block, flat = below[len(below) - 1], flattened(below)
    for band in range(start, stop, _BAND):
        for column in range(0, min(band + _BAND, stop), 4):
            for row in range(max(band, column), min(band + _BAND, stop), 4):
                position = 0
                for products in dot_block(flat[row * line :], flat[column * line :], line, column):
                    store(block, position, products)
                    position += 4
                _finish_block(matrix, factor, threshold, row, column)
    dependent = 0
    for row in range(start, stop):
        dependent += factor.reciprocals[row] == 0.0
    return dependent


@step
def _finish_block(matrix: Any, factor: Triangle, threshold: float, top: int, left: int) -> None:
    below, size = factor.below, len(factor.diagonal)
    block = below[len(below) - 1]
    for column in range(left, min(left + 4, size)):
        for row in range(max(top, column), min(top + 4, size)):
            rest = factor.diagonal[row] if row == column else matrix[row, column]
            rest -= block[4 * (row - top) + column - left]
            earlier = left
            while earlier < column:
                rest -= below[row, earlier] * below[column, earlier]
                earlier += 1
            if row > column:
                below[row, column] = rest * factor.reciprocals[column]
            elif rest > threshold * factor.diagonal[row]:
                factor.reciprocals[row] = 1.0 / sqrt(rest)


@step
def _divide_forward(factor: Triangle, vector: Any) -> None:
    for row in range(len(factor.diagonal)):
        whole = row - row % LANES
        rest = vector[row] - lane_sum(dot(factor.below[row], vector, whole))
        while whole < row:
            rest -= factor.below[row, whole] * vector[whole]
            whole += 1
        vector[row] = rest * factor.reciprocals[row]


@step
def _divide_backward(factor: Triangle, vector: Any) -> None:
    for row in range(len(factor.diagonal) - 1, -1, -1):
        vector[row] *= factor.reciprocals[row]
        add_multiple(vector, -vector[row], factor.below[row], round_up(row, LANES))


@kernel
def substitute(
    factor: Triangle, vectors: Out[Matrix[Float64s]], forward: bool, backward: bool
) -> None:
    """Divide each padded row of `vectors` by the factor, by its transpose, or by both."""
    for at in range(len(vectors)):
        if forward:
            _divide_forward(factor, vectors[at])
        if backward:
            _divide_backward(factor, vectors[at])


@kernel
def inverse_norm(factor: Triangle, vector: Out[Float64s]) -> float:
    """Estimate the norm of the inverse of the matrix scaled to a unit diagonal, by powers."""
    size, norm = len(factor.diagonal), 1.0
    for at in range(size):
        vector[at] = (at + 1) ** 2 * 0.6180339887 % 1.0 - 0.5
    for _ in range(3):
        for at in range(size):
            vector[at] *= sqrt(factor.diagonal[at]) / norm
        _divide_forward(factor, vector)
        _divide_backward(factor, vector)
        for at in range(size):
            vector[at] *= sqrt(factor.diagonal[at])
        norm = max(sqrt(lane_sum(dot(vector, vector, size))), 1e-300)
    return norm
