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
    parts_per_turn,
    prefetch_parts,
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
    ahead = parts_per_turn(X, span, span.height // (2 * LANES))
    for at in range(0, span.height, LANES):
        store(tile, (size - 1) * line + at, every(1.0))
    for start in range(span.start, span.stop, span.height):
        pack(X, span, start, tile)
        fill_line(job.targets, 0.0, span, start, targets)
        fill_line(job.weights, 0.0, span, start, weights)
        for at in range(0, span.height, 2 * LANES):  # Two chains hide each other's latency.
            prefetch_parts(X, span, start + span.height, at // (2 * LANES) * ahead, ahead)
            one, other = (lanes_at(targets, at), zero), (lanes_at(targets, at + LANES), zero)
            for column in range(size):
                place, factor = column * line + at, every(-job.coef[column])
                one = _add_product(one, lanes_at(tile, place), factor)
                other = _add_product(other, lanes_at(tile, place + LANES), factor)
            one, other = _normalised(one), _normalised(other)
            first = _times((zero, zero), one, lanes_at(weights, at))
            second = _times((zero, zero), other, lanes_at(weights, at + LANES))
            squares += first[0] * one[0] + second[0] * other[0]
            for column in range(size):
                place, parts = column * line + at, 2 * LANES * column
                total = lanes_at(sums, parts), lanes_at(sums, parts + LANES)
                total = _times(total, first, lanes_at(tile, place))
                high, low = _times(total, second, lanes_at(tile, place + LANES))
                store(sums, parts, high)
                store(sums, parts + LANES, low)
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
