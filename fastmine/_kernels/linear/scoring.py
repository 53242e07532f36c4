"""A fitted model's scores, read straight from the caller's matrix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import (
    LANES,
    every,
    flattened,
    if_less,
    lanes_at,
    read_lanes,
    read_one,
)
from fastmine._kernels.linear.passes import sparse_dot
from fastmine._kernels.linear.tiles import (
    BY_COLUMN,
    BY_ROW,
    Dense,
    Sparse,
    add_scaled,
    four_zeros,
    row_step,
)
from fastmine._kernels.signatures import Float64s, Int32s, Int64s, Matrix, Out
from fastmine._kernels.vectors import four_sums, load, multiply_add, splat, store

_LANE_NUMBERS = np.arange(float(LANES))
_BAND_ROWS = 1024  # Going column by column, their scores stay in the cache.


@kernel
def add_dense_scores(
    X: Dense, start: int, weights: Matrix[Float64s], scores: Out[Matrix[Float64s]]
) -> None:
    """Add those of the rows from `start`. Both matrices have a row for each output.

    X has no centre, and no choice of rows.
    """
    n_outputs, n_rows = scores.shape
    whole = n_rows - n_rows % 4 if X.layout == BY_ROW else 0
    for at in range(0, whole, 4):
        first = X.addresses[0] + (start + at) * X.row_bytes
        for output in range(0, n_outputs - 1, 2):
            one, other = _four_rows(X, first, weights[output], weights[output + 1])
            _add_four(scores[output], at, one)
            _add_four(scores[output + 1], at, other)
        if n_outputs % 2:  # The compiler drops the sums that are not used.
            last = n_outputs - 1
            _add_four(scores[last], at, _four_rows(X, first, weights[last], weights[last])[0])
    height = _BAND_ROWS if n_outputs < 3 else _BAND_ROWS // 4
    for at in range(whole, n_rows, height):
        for column in range(0, len(X.addresses), 4):
            for output in range(n_outputs):
                band = scores[output, at : at + height]
                _add_four_columns(X, start + at, column, weights[output], band)


@step
def _add_four(scores: Any, at: int, terms: Any) -> None:
    store(scores, at, load(scores, at, 4) + terms)


@step
def _four_rows(X: Dense, first: int, one: Any, other: Any) -> Any:
    """The dot products of two outputs' weights with four rows, from the one at this address."""
    single, size, last = X.single[0], 4 if X.single[0] else 8, len(one) - LANES
    a = b = four_zeros()
    done = 0
    for at in range(0, last, LANES):
        cells = _four_at(first + at * size, X.row_bytes, single)
        a, b = add_scaled(a, lanes_at(one, at), cells), add_scaled(b, lanes_at(other, at), cells)
        done += LANES
    # The last vector overlaps the one before.
    is_new = if_less(lanes_at(_LANE_NUMBERS, 0), every(float(done - last)), every(0.0), every(1.0))
    cells = _four_at(first + last * size, X.row_bytes, single)
    a = add_scaled(a, is_new * lanes_at(one, last), cells)
    b = add_scaled(b, is_new * lanes_at(other, last), cells)
    return four_sums(*a), four_sums(*b)


@step
def _four_at(address: int, stride: int, single: bool) -> Any:
    a, b = read_lanes(address, single), read_lanes(address + stride, single)
    c, d = read_lanes(address + 2 * stride, single), read_lanes(address + 3 * stride, single)
    return a, b, c, d


@step
def _add_four_columns(X: Dense, start: int, column: int, weights: Any, scores: Any) -> None:
    a, b = _term(X, start, column, weights), _term(X, start, column + 1, weights)
    c, d = _term(X, start, column + 2, weights), _term(X, start, column + 3, weights)
    whole = len(scores) - len(scores) % LANES if X.layout == BY_COLUMN else 0
    for at in range(0, whole, LANES):
        terms = (_lanes(a, at) + _lanes(b, at)) + (_lanes(c, at) + _lanes(d, at))
        store(scores, at, lanes_at(scores, at) + terms)
    for at in range(whole, len(scores)):
        scores[at] += (_one(a, at) + _one(b, at)) + (_one(c, at) + _one(d, at))


@step
def _term(X: Dense, start: int, column: int, weights: Any) -> Any:
    """A column's weight, address, step and precision. Past the last column, the weight is zero."""
    at = min(column, len(weights) - 1)
    size = row_step(X, at)
    return weights[at] * (at == column), X.addresses[at] + start * size, size, X.single[at]


@step
def _lanes(term: Any, row: int) -> Any:
    weight, first, size, single = term
    return every(weight) * read_lanes(first + row * size, single)


@step
def _one(term: Any, row: int) -> float:
    weight, first, size, single = term
    return weight * read_one(first + row * size, single)


@kernel
def sparse_scores(
    offsets: Int64s,
    indices: Int32s | Int64s,
    values: Float64s | NDArray[np.float32],
    is_csc: bool,
    weights: Matrix[Float64s],
    scores: Out[Matrix[Float64s]],
) -> bool:
    """Fill zeroed scores, unless the matrix is damaged. Both have a column for each output."""
    n_entries, n_outputs = min(len(indices), len(values)), weights.shape[1]
    if not _is_sound(offsets, indices[:n_entries], len(scores) if is_csc else len(weights)):
        return False
    X = Sparse(offsets, offsets[1:], indices, values)  # type: ignore[arg-type]
    for line in range(len(offsets) - 1):
        if is_csc or 1 < n_outputs < 4:
            for entry in range(offsets[line], offsets[line + 1]):
                row, column = (indices[entry], line) if is_csc else (line, indices[entry])
                for output in range(n_outputs):
                    scores[row, output] += weights[column, output] * values[entry]
        elif n_outputs == 1:
            scores[line, 0] = sparse_dot(X, line, flattened(weights))
        else:
            for first in range(0, n_outputs, 4):
                output, sums = min(first, n_outputs - 4), splat(0.0, 4)  # The last four overlap.
                for entry in range(offsets[line], offsets[line + 1]):
                    four = load(weights, indices[entry] * n_outputs + output, 4)
                    sums = multiply_add(splat(np.float64(values[entry]), 4), four, sums)
                store(scores, line * n_outputs + output, sums)
    return True


@step
def _is_sound(offsets: Any, indices: Any, limit: int) -> bool:
    is_sound = offsets[0] >= 0 and offsets[len(offsets) - 1] <= len(indices)
    for line in range(len(offsets) - 1):
        is_sound &= offsets[line] <= offsets[line + 1]
    for entry in range(offsets[0], offsets[len(offsets) - 1] if is_sound else offsets[0]):
        is_sound &= np.uint64(indices[entry]) < np.uint64(limit)
    return is_sound


@kernel
def find_highest(scores: Matrix[Float64s], outputs: Out[Int64s]) -> None:
    """Each row's first output of the highest score. `scores` is outputs by rows."""
    for row in range(len(outputs)):
        best, top = 0, scores[0, row]
        for output in range(1, len(scores)):
            score = scores[output, row]
            best += (output - best) * (score > top)  # A branch would often be mispredicted.
            top = if_less(top, score, score, top)
        outputs[row] = best
