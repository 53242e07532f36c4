"""Weighted sums of products of columns: the moments of least squares, and Hessians.

The columns are those of X, then any extra ones, then a column of ones.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import LANES, absolute, every, lanes_at
from fastmine._kernels.linear.tiles import (
    LINE_GAP,
    Dense,
    Span,
    Sparse,
    add_multiple,
    add_scaled,
    add_to,
    fill_line,
    first_aligned,
    four_at,
    four_zeros,
    pack,
    parts_per_turn,
    prefetch_parts,
    round_up,
)
from fastmine._kernels.signatures import Float64s, Matrix, Out
from fastmine._kernels.vectors import four_sums, multiply_add, store

BAND = 96  # This many lines of a tile stay in the second-level cache.


TRIANGLE, SQUARES, MAGNITUDES = range(3)  # The last two come after each column's plain sum.


class Products(NamedTuple):
    size: int  # The number of columns, the ones included.
    task: int
    weights: Matrix[Float64s]  # A row for each result. An empty one: ones.
    extras: Matrix[Float64s] = np.empty((0, 0))  # Columns by rows.
    extra_centre: Float64s = np.empty(0)
    shifts: Float64s = np.empty(0)  # What to take from the cells of each dense row, if anything.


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
        if len(job.shifts):
            fill_line(job.shifts, 0.0, span, start, weights)
            for column in range(width):
                add_multiple(tile[column * line :], -1.0, weights, span.height)
        for extra in range(len(job.extras)):
            place = tile[(width + extra) * line :]
            fill_line(job.extras[extra], job.extra_centre[extra], span, start, place)
        for result in range(len(out)):
            fill_line(job.weights[result], 0.0, span, start, weights)
            if job.task == TRIANGLE:
                upcoming = span.stop if result else start + span.height
                _add_triangle(X, span, upcoming, (tile, panel, weights), job.size, out[result])
            else:
                _add_diagonal(tile, weights, span.height, job.task, out[result])


@step
def _add_diagonal(tile: Any, weights: Any, height: int, task: int, out: Any) -> None:
    side, line = len(out) // 2, height + LINE_GAP
    for column in range(0, side, 4):
        sums = powers = four_zeros()
        for at in range(0, height, LANES):
            a, b, c, d = values = four_at(tile, column * line + at, line)
            weight = lanes_at(weights, at)
            sums = add_scaled(sums, weight, values)
            if task == SQUARES:
                powers = add_scaled(powers, weight, (a * a, b * b, c * c, d * d))
            else:
                sizes = absolute(a), absolute(b), absolute(c), absolute(d)
                powers = add_scaled(powers, absolute(weight), sizes)
        add_to(out, column, four_sums(*sums))
        add_to(out, side + column, four_sums(*powers))


@step
def _add_triangle(X: Dense, span: Span, upcoming: int, lines: Any, size: int, out: Any) -> None:
    tile, panel, weights = lines
    height, line = span.height, span.height + LINE_GAP
    side, fetched = round_up(size, 4), 0
    ahead = parts_per_turn(X, span, size * (size + 4) // 24 + 1)
    for band in range(0, size, BAND):
        for row in range(band, size, 3):
            count = min(size - row, 3)
            for lane in range(count):
                for at in range(0, height, LANES):
                    values = lanes_at(tile, (row + lane) * line + at)
                    store(panel, lane * line + at, values * lanes_at(weights, at))
            for column in range(band, min(band + BAND, row + count), 4):
                if upcoming < span.stop:
                    prefetch_parts(X, span, upcoming, fetched, ahead)
                    fetched += ahead
                products = _dot_three_by_four(panel, tile[column * line :], line, height)
                for lane in range(3):
                    if lane < count:
                        add_to(out, (row + lane) * side + column, products[lane])


@step
def _dot_three_by_four(left: Any, right: Any, line: int, length: int) -> Any:
    """Twelve sums, three factors and one more just fit in sixteen registers."""
    a = b = c = d = every(0.0), every(0.0), every(0.0)
    for at in range(0, length, LANES):
        three = lanes_at(left, at), lanes_at(left, at + line), lanes_at(left, at + 2 * line)
        a = _add_three(a, lanes_at(right, at), three)
        b = _add_three(b, lanes_at(right, at + line), three)
        c = _add_three(c, lanes_at(right, at + 2 * line), three)
        d = _add_three(d, lanes_at(right, at + 3 * line), three)
    first, second = four_sums(a[0], b[0], c[0], d[0]), four_sums(a[1], b[1], c[1], d[1])
    return first, second, four_sums(a[2], b[2], c[2], d[2])


@step
def _add_three(sums: Any, factor: Any, vectors: Any) -> Any:
    a, b = multiply_add(factor, vectors[0], sums[0]), multiply_add(factor, vectors[1], sums[1])
    return a, b, multiply_add(factor, vectors[2], sums[2])


@kernel
def sparse_products(X: Sparse, span: Span, job: Products, out: Out[Matrix[Float64s]]) -> None:
    """As `dense_products`."""
    for result in range(len(out)):
        weights = job.weights[result]
        for row in range(span.start, span.stop):
            weight = weights[row] if len(weights) else 1.0
            if job.task == TRIANGLE:
                _add_sparse_triangle(X, row, weight, job, out[result])
            else:
                _add_sparse_diagonal(X, row, weight, job, out[result])


@step
def _add_sparse_diagonal(X: Sparse, row: int, weight: float, job: Products, out: Any) -> None:
    side, is_squared = len(out) // 2, job.task == SQUARES
    entry, stop = X.starts[row], X.stops[row]
    while entry < stop:
        column, weighted = X.columns[entry], weight * X.values[entry]
        out[side + column] += weighted * X.values[entry] if is_squared else abs(weighted)
        out[column] += weighted
        entry += 1
    out[job.size - 1] += weight
    out[side + job.size - 1] += weight if is_squared else abs(weight)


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
