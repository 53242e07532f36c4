"""One read of the data for a model's scores, and for the columns' products with its slopes.

Coefficients have a row for each column, then one for the intercept, then padding to a multiple
of four rows. Several outputs are padded to a multiple of four as well.
"""

from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import LANES, every, flattened, lanes_at
from fastmine._kernels.linear.losses import apply_loss, curve_softmax, extrapolate
from fastmine._kernels.linear.tiles import (
    HEIGHT_STEP,
    LINE_GAP,
    Dense,
    Span,
    Sparse,
    add_scaled,
    dot_block,
    fill_line,
    first_aligned,
    four_at,
    four_zeros,
    pack,
    parts_per_turn,
    prefetch_parts,
)
from fastmine._kernels.signatures import Float64s, Matrix, Out
from fastmine._kernels.vectors import four_sums, lane_sum, load, multiply_add, splat, store

# What a pass multiplies the columns with: nothing; the scores; the loss's slopes; slopes that are
# given; the scores times softmax's Hessian; or the slopes that the scores, as moves, lead to.
SCORES, UNCHANGED, SLOPES, GIVEN, CURVED, EXTRAPOLATED = range(6)


class Pass(NamedTuple):
    task: int
    loss: int
    n_outputs: int
    coef: Matrix[Float64s]
    targets: Float64s
    weights: Float64s  # Empty: ones.
    slopes: Matrix[Float64s]  # Outputs by rows, for the last three tasks.
    damping: float  # The Hessian is that of slopes smaller by this share.
    per_row: Out[Matrix[Float64s]]  # Outputs by rows, before their weights. May be empty.


@kernel
def dense_pass(X: Dense, span: Span, job: Pass, gradient: Out[Matrix[Float64s]]) -> float:
    """Give the span's loss, and add to the gradient."""
    width, line = len(X.addresses), span.height + LINE_GAP
    tile = span.scratch[first_aligned(span.scratch) :]
    scores = tile[len(job.coef) * line :]
    for at in range(0, span.height, LANES):
        store(tile, width * line + at, every(1.0))
    total = 0.0
    for start in range(span.start, span.stop, span.height):
        pack(X, span, start, tile)
        if job.task != GIVEN and job.n_outputs == 1:
            _score_one(tile, job.coef, span.height, scores)
        elif job.task != GIVEN:
            _score_many(tile, job.coef, span.height, scores)
        total += _score_to_slope(job, span, start, scores)
        if job.task != SCORES:
            ahead = parts_per_turn(X, span, len(gradient) // 4)
            for column in range(0, width + 1, 4):
                prefetch_parts(X, span, start + span.height, column // 4 * ahead, ahead)
                _add_gradient(tile[column * line :], scores, span.height, gradient, column)
    return total


@step
def _score_one(tile: Any, coef: Any, height: int, scores: Any) -> None:
    for at in range(0, height, HEIGHT_STEP):
        sums = four_zeros()
        for column in range(len(coef)):
            values = four_at(tile, column * (height + LINE_GAP) + at, LANES)
            sums = add_scaled(sums, every(coef[column, 0]), values)
        _store_four(scores, at, sums)


@step
def _score_many(tile: Any, coef: Any, height: int, scores: Any) -> None:
    line = height + LINE_GAP
    for at in range(0, height, HEIGHT_STEP):
        for output in range(0, coef.shape[1], 2):  # Eight sums fit any CPU's registers.
            a = b = four_zeros()
            for column in range(len(coef)):
                values = four_at(tile, column * line + at, LANES)
                a = add_scaled(a, every(coef[column, output]), values)
                b = add_scaled(b, every(coef[column, output + 1]), values)
            _store_four(scores, output * line + at, a)
            _store_four(scores, (output + 1) * line + at, b)


@step
def _store_four(array: Any, index: int, vectors: Any) -> None:
    for vector in vectors:
        store(array, index, vector)
        index += LANES


@step
def _add_gradient(lines: Any, slopes: Any, height: int, gradient: Any, column: int) -> None:
    line, n_outputs = height + LINE_GAP, gradient.shape[1]
    if n_outputs == 1:
        sums = four_zeros()
        for at in range(0, height, LANES):
            sums = add_scaled(sums, lanes_at(slopes, at), four_at(lines, at, line))
        store(gradient, column, load(gradient, column, 4) + four_sums(*sums))
        return
    for output in range(0, n_outputs, 4):
        position = column * n_outputs + output
        for products in dot_block(lines, slopes[output * line :], line, height):
            store(gradient, position, load(gradient, position, 4) + products)
            position += n_outputs


@step
def _score_to_slope(job: Pass, span: Span, start: int, scores: Any) -> float:
    """Do the task on a tile's scores, and weigh the results."""
    line = span.height + LINE_GAP
    shape, kept = (job.n_outputs, line), every(1.0 - job.damping)
    targets = scores[job.coef.shape[1] * line :]
    weights, slopes = targets[line:], scores if job.task == GIVEN else targets[2 * line :]
    fill_line(job.targets, 0.0, span, start, targets)
    fill_line(job.weights, 0.0, span, start, weights)
    for output in range(len(job.slopes)):
        fill_line(job.slopes[output], 0.0, span, start, slopes[output * line :])
    total = every(0.0)
    for at in range(0, span.height, LANES):
        target, weight = lanes_at(targets, at), lanes_at(weights, at)
        if job.task == SLOPES:
            total += weight * apply_loss(job.loss, scores[at:], shape, target, every(1.0))
        elif job.task == CURVED:
            curve_softmax(scores[at:], slopes[at:], shape, target, kept)
        elif job.task == EXTRAPOLATED:
            total += weight * extrapolate(job.loss, scores[at:], slopes[at:], shape, target, kept)
    for output in range(len(job.per_row)):
        results = job.per_row[output, start : min(start + span.height, span.stop)]
        for at in range(len(results)):
            results[at] = scores[output * line + at]
    for output in range(job.n_outputs):
        for at in range(0, span.height, LANES):
            place = output * line + at
            store(scores, place, lanes_at(scores, place) * lanes_at(weights, at))
    return lane_sum(total)


@kernel
def sparse_pass(X: Sparse, span: Span, job: Pass, gradient: Out[Matrix[Float64s]]) -> float:
    """As `dense_pass`. The intercept is the last row: there is no padding after it."""
    line, last = span.height + LINE_GAP, len(job.coef) - 1
    scores = span.scratch[first_aligned(span.scratch) :]
    coef, sums, total = flattened(job.coef), flattened(gradient), 0.0
    for start in range(span.start, span.stop, span.height):
        count = min(span.height, span.stop - start)
        if job.task != GIVEN and job.n_outputs == 1:
            for at in range(count):
                scores[at] = coef[last] + sparse_dot(X, start + at, coef)
        elif job.task != GIVEN:
            for at in range(count):
                _score_sparse_row(X, start + at, job.coef, scores[at:], line)
        total += _score_to_slope(job, span, start, scores)
        if job.task != SCORES and job.n_outputs == 1:
            slope = 0.0
            for at in range(count):
                add_sparse(sums, scores[at], X, start + at)
                slope += scores[at]
            sums[last] += slope
        elif job.task != SCORES:
            for at in range(count):
                _add_sparse_row(X, start + at, scores[at:], line, gradient)
    return total


class GramProduct(NamedTuple):
    vector: Float64s  # The intercept is last.
    weights: Float64s  # Empty: ones.


@kernel
def sparse_gram_product(
    X: Sparse, span: Span, job: GramProduct, sums: Out[Matrix[Float64s]]
) -> None:
    """Add the weighted Gram matrix times a vector. With no loss to vectorise, it needs no tile."""
    last, products, total = len(job.vector) - 1, sums[0], 0.0
    for row in range(span.start, span.stop):
        score = job.vector[last] + sparse_dot(X, row, job.vector)
        score *= job.weights[row] if len(job.weights) else 1.0
        add_sparse(products, score, X, row)
        total += score
    products[last] += total


@step
def sparse_dot(X: Sparse, row: int, vector: Any) -> float:
    """A row's dot product with a dense vector."""
    entry, stop = X.starts[row], X.stops[row]
    even = odd = 0.0
    while entry < stop:  # One plain loop has only one end for the CPU to mispredict.
        even, odd = odd, even + X.values[entry] * vector[X.columns[entry]]
        entry += 1
    return even + odd


@step
def add_sparse(target: Any, factor: float, X: Sparse, row: int) -> None:
    """`target += factor * X[row]`."""
    entry, stop = X.starts[row], X.stops[row]
    while entry < stop:
        target[X.columns[entry]] += factor * X.values[entry]
        entry += 1


@step
def _score_sparse_row(X: Sparse, row: int, coef: Any, scores: Any, line: int) -> None:
    last, n_outputs = len(coef) - 1, coef.shape[1]
    spare = scores[n_outputs * line :]
    for output in range(0, n_outputs, 4):
        sums = load(coef, last * n_outputs + output, 4)
        for entry in range(X.starts[row], X.stops[row]):
            weights = load(coef, X.columns[entry] * n_outputs + output, 4)
            sums = multiply_add(splat(X.values[entry], 4), weights, sums)
        store(spare, 0, sums)
        for lane in range(4):
            scores[(output + lane) * line] = spare[lane]


@step
def _add_sparse_row(X: Sparse, row: int, slopes: Any, line: int, gradient: Any) -> None:
    last, n_outputs = len(gradient) - 1, gradient.shape[1]
    spare = slopes[n_outputs * line :]
    for output in range(0, n_outputs, 4):
        for lane in range(4):
            spare[lane] = slopes[(output + lane) * line]
        slope, position = load(spare, 0, 4), last * n_outputs + output
        store(gradient, position, load(gradient, position, 4) + slope)
        for entry in range(X.starts[row], X.stops[row]):
            position = X.columns[entry] * n_outputs + output
            sums = multiply_add(splat(X.values[entry], 4), slope, load(gradient, position, 4))
            store(gradient, position, sums)
