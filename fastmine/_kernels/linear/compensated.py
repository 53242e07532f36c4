"""Residuals and their products with the columns, carried in two floats each.

Iterative refinement gains only as many digits as these have beyond the solution's own.

Ogita, Rump and Oishi, "Accurate sum and dot product" (2005).
"""

from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import LANES, every, fused, lanes_at
from fastmine._kernels.linear.tiles import (
    LINE_GAP,
    Dense,
    Span,
    Sparse,
    fill_line,
    first_aligned,
    pack,
)
from fastmine._kernels.signatures import Float64s, Matrix, Out
from fastmine._kernels.vectors import lane_sum, store


class Residuals(NamedTuple):
    coef: Float64s  # The intercept is last.
    targets: Float64s
    weights: Float64s  # Empty: ones.


@step
def _add_product(total: Any, left: Any, right: Any) -> Any:
    """`total + left * right`, where the total is a (high, low) pair."""
    high, low = total
    rounded = high + left * right
    minus_taken = high - rounded
    lost = (high - (rounded + minus_taken)) + fused(left, right, minus_taken)
    return rounded, low + lost


@step
def _times(total: Any, pair: Any, factor: Any) -> Any:
    """`total + pair * factor`."""
    high, low = _add_product(total, pair[0], factor)
    return high, low + pair[1] * factor


@step
def _normalised(pair: Any) -> Any:
    high = pair[0] + pair[1]
    taken = high - pair[0]
    return high, (pair[0] - (high - taken)) + (pair[1] - taken)


@kernel
def dense_residuals(X: Dense, span: Span, job: Residuals, sums: Out[Matrix[Float64s]]) -> float:
    """Give the weighted sum of squared residuals. Row j of `sums` gains 2 * LANES parts of
    the weighted product of column j and the residuals."""
    size, line = len(job.coef), span.height + LINE_GAP
    tile = span.scratch[first_aligned(span.scratch) :]
    targets, weights = tile[size * line :], tile[(size + 1) * line :]
    zero = squares = every(0.0)
    for at in range(0, span.height, LANES):
        store(tile, (size - 1) * line + at, every(1.0))
    for start in range(span.start, span.stop, span.height):
        pack(X, span, start, tile)
        fill_line(job.targets, 0.0, span, start, targets)
        fill_line(job.weights, 0.0, span, start, weights)
        for at in range(0, span.height, LANES):
            residual = lanes_at(targets, at), zero
            for column in range(size):
                values = lanes_at(tile, column * line + at)
                residual = _add_product(residual, values, every(-job.coef[column]))
            residual = _normalised(residual)
            weighted = _times((zero, zero), residual, lanes_at(weights, at))
            squares += weighted[0] * residual[0]
            for column in range(size):
                place = 2 * LANES * column
                total = lanes_at(sums, place), lanes_at(sums, place + LANES)
                high, low = _times(total, weighted, lanes_at(tile, column * line + at))
                store(sums, place, high)
                store(sums, place + LANES, low)
    return lane_sum(squares)


@kernel
def sparse_residuals(X: Sparse, span: Span, job: Residuals, sums: Out[Matrix[Float64s]]) -> float:
    """As `dense_residuals`, in the first two parts."""
    last, squares = len(job.coef) - 1, 0.0
    for row in range(span.start, span.stop):
        residual = _add_product((job.targets[row], 0.0), -1.0, job.coef[last])
        for entry in range(X.starts[row], X.stops[row]):
            residual = _add_product(residual, -X.values[entry], job.coef[X.columns[entry]])
        residual = _normalised(residual)
        weighted = _times((0.0, 0.0), residual, job.weights[row] if len(job.weights) else 1.0)
        squares += weighted[0] * residual[0]
        for entry in range(X.starts[row], X.stops[row]):
            _accumulate(sums[X.columns[entry]], weighted, X.values[entry])
        _accumulate(sums[last], weighted, 1.0)
    return squares


@step
def _accumulate(parts: Any, pair: Any, factor: float) -> None:
    parts[0], parts[1] = _times((parts[0], parts[1]), pair, factor)
