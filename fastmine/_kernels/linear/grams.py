"""Weighted sums of products of columns: the moments of least squares, and Hessians.

The columns are those of X, then any extra ones, then a column of ones.
"""

from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import LANES, every, lanes_at
from fastmine._kernels.linear.tiles import (
    LINE_GAP,
    Dense,
    Span,
    Sparse,
    dot_block,
    fill_line,
    first_aligned,
    pack,
    parts_per_turn,
    prefetch_parts,
    round_up,
)
from fastmine._kernels.signatures import Float64s, Matrix, Out
from fastmine._kernels.vectors import lane_sum, load, multiply_add, store

_BAND = 192  # This many lines of a tile stay in the second-level cache.


class Products(NamedTuple):
    """What to sum. With probabilities, there is a result for each pair of classes k >= l,
    in which a row's weight is multiplied by its curvature, p_k * ((k == l) - p_l)."""

    size: int  # The number of columns, the ones included.
    diagonal: bool  # Only each column's sum and sum of squares, and only pairs with k == l.
    weights: Float64s  # Empty: ones.
    extras: Matrix[Float64s]  # Columns by rows.
    extra_centre: Float64s
    probabilities: Matrix[Float64s]  # Classes by rows, or empty.


@kernel
def dense_products(X: Dense, span: Span, job: Products, out: Out[Matrix[Float64s]]) -> None:
    """Add to each row of `out` a lower triangle, its side padded to a multiple of four."""
    width, side, line = len(X.addresses), round_up(job.size, 4), span.height + LINE_GAP
    tile = span.scratch[first_aligned(span.scratch) :]
    panel = tile[side * line :]
    weights = panel[4 * line :]
    for at in range(0, span.height, LANES):
        store(tile, (job.size - 1) * line + at, every(1.0))
    for start in range(span.start, span.stop, span.height):
        pack(X, span, start, tile)
        for extra in range(len(job.extras)):
            place = tile[(width + extra) * line :]
            fill_line(job.extras[extra], job.extra_centre[extra], span, start, place)
        _fill_weights(job, span, start, weights)
        first = second = 0
        for result in range(len(out)):
            curved = weights[_curve_weights(job, span.height, weights, first, second) :]
            if job.diagonal:
                _add_diagonal(tile, curved, span.height, out[result])
            else:
                upcoming = span.stop if result else start + span.height
                _add_triangle(X, span, upcoming, (tile, panel, curved), side, out[result])
            first, second = _next_pair(job, first, second)


@step
def _next_pair(job: Products, first: int, second: int) -> tuple[int, int]:
    if job.diagonal:
        return first + 1, first + 1
    return (first + 1, 0) if first == second else (first, second + 1)


@step
def _fill_weights(job: Products, span: Span, start: int, lines: Any) -> None:
    """The weights, a free line, then each class's probabilities."""
    line = span.height + LINE_GAP
    fill_line(job.weights, 0.0, span, start, lines)
    for code in range(len(job.probabilities)):
        fill_line(job.probabilities[code], 0.0, span, start, lines[(2 + code) * line :])


@step
def _curve_weights(job: Products, height: int, lines: Any, first: int, second: int) -> int:
    """Give the position of the weights for a pair of classes."""
    if len(job.probabilities) == 0:
        return 0
    line, same = height + LINE_GAP, every(1.0 if first == second else 0.0)
    for at in range(0, height, LANES):
        weight = lanes_at(lines, at) * lanes_at(lines, (2 + first) * line + at)
        store(lines, line + at, weight * (same - lanes_at(lines, (2 + second) * line + at)))
    return line


@step
def _add_diagonal(tile: Any, weights: Any, height: int, out: Any) -> None:
    size = len(out) // 2
    for column in range(size):
        sums = squares = every(0.0)
        for at in range(0, height, LANES):
            values = lanes_at(tile, column * (height + LINE_GAP) + at)
            weighted = values * lanes_at(weights, at)
            sums, squares = sums + weighted, multiply_add(weighted, values, squares)
        out[column] += lane_sum(sums)
        out[size + column] += lane_sum(squares)


@step
def _add_triangle(X: Dense, span: Span, upcoming: int, lines: Any, side: int, out: Any) -> None:
    tile, panel, weights = lines
    height, line = span.height, span.height + LINE_GAP
    ahead, fetched = parts_per_turn(X, span, side * (side + 4) // 32), 0
    for band in range(0, side, _BAND):
        for row in range(band, side, 4):
            for at in range(0, height, LANES):
                weight = lanes_at(weights, at)
                for lane in range(4):
                    store(
                        panel, lane * line + at, weight * lanes_at(tile, (row + lane) * line + at)
                    )
            for column in range(band, min(band + _BAND, row + 4), 4):
                if upcoming < span.stop:
                    prefetch_parts(X, span, upcoming, fetched, ahead)
                    fetched += ahead
                position = row * side + column
                for products in dot_block(panel, tile[column * line :], line, height):
                    store(out, position, load(out, position, 4) + products)
                    position += side


@kernel
def sparse_products(X: Sparse, span: Span, job: Products, out: Out[Matrix[Float64s]]) -> None:
    """As `dense_products`."""
    weights = span.scratch[first_aligned(span.scratch) :]
    for start in range(span.start, span.stop, span.height):
        _fill_weights(job, span, start, weights)
        first = second = 0
        for result in range(len(out)):
            curved = weights[_curve_weights(job, span.height, weights, first, second) :]
            for at in range(min(span.height, span.stop - start)):
                if job.diagonal:
                    _add_sparse_diagonal(X, start + at, curved[at], out[result])
                else:
                    _add_sparse_triangle(X, start + at, curved[at], job, out[result])
            first, second = _next_pair(job, first, second)


@step
def _add_sparse_diagonal(X: Sparse, row: int, weight: float, out: Any) -> None:
    size = len(out) // 2
    for entry in range(X.starts[row], X.stops[row]):
        column, value = X.columns[entry], X.values[entry]
        out[column] += weight * value
        out[size + column] += weight * value * value
    out[size - 1] += weight
    out[2 * size - 1] += weight


@step
def _add_sparse_triangle(X: Sparse, row: int, weight: float, job: Products, out: Any) -> None:
    side, n_extras = round_up(job.size, 4), len(job.extras)
    width, start, stop = job.size - 1 - n_extras, X.starts[row], X.stops[row]
    for entry in range(start, stop):
        _add_entries(X, start, entry + 1, weight * X.values[entry], out[X.columns[entry] * side :])
    for extra in range(n_extras + 1):
        factor, sums = weight * _extra(job, extra, row), out[(width + extra) * side :]
        _add_entries(X, start, stop, factor, sums)
        for other in range(extra + 1):
            sums[width + other] += factor * _extra(job, other, row)


@step
def _add_entries(X: Sparse, start: int, stop: int, factor: float, sums: Any) -> None:
    for entry in range(start, stop):
        sums[X.columns[entry]] += factor * X.values[entry]


@step
def _extra(job: Products, extra: int, row: int) -> float:
    return job.extras[extra, row] - job.extra_centre[extra] if extra < len(job.extras) else 1.0


@kernel
def centre_products(
    products: Matrix[Float64s], mean: Out[Float64s], scatter: Out[Matrix[Float64s]]
) -> float:
    """Turn a triangle of products into means and a full scatter matrix.

    Gives the largest factor by which centring shrank a sum of squares, or NaN if one is not
    finite, or -1 if one has underflowed.
    """
    size = len(mean)
    weight, loss = products[size, size], 1.0
    for row in range(size):
        total = products[size, row]
        mean[row] = total / weight
        for column in range(row + 1):
            centred = products[row, column] - total * mean[column]
            scatter[row, column] = scatter[column, row] = centred
        squares = products[row, row]
        if squares - squares != 0.0:
            return squares - squares
        if squares < 1e-280 * weight and (squares > 0.0 or total != 0.0):
            return -1.0
        if squares > 0.0:
            scatter[row, row] = max(scatter[row, row], 0.0)
            loss = max(loss, squares / scatter[row, row])
    return loss


@kernel
def mirror(triangles: Out[Matrix[Float64s]], size: int) -> None:
    """Make each padded lower triangle symmetric."""
    side = round_up(size, 4)
    for result in range(len(triangles)):
        for row in range(size):
            for column in range(row):
                triangles[result, column * side + row] = triangles[result, row * side + column]
