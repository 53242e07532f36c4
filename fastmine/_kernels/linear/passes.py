"""One read of the data for a model's scores, and for the columns' products with its slopes.

For dense data, the coefficients and the gradient have a row for each output, padded to a multiple
of HEIGHT_STEP. For sparse data they have a row for each column, and several outputs are padded to
a multiple of four. The intercept follows the last column.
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
    add_to,
    dot_two_by_four,
    fill_line,
    first_aligned,
    four_at,
    four_zeros,
    pack,
    pack_by_row,
    parts_per_turn,
    prefetch_parts,
    round_up,
)
from fastmine._kernels.signatures import Float64s, Matrix, Out
from fastmine._kernels.vectors import lane_sum, load, multiply_add, splat, store

# What a pass multiplies the columns with: nothing; the scores; the loss's slopes; slopes that are
# given; the scores times softmax's Hessian; or the slopes that the scores, as moves, lead to.
SCORES, UNCHANGED, SLOPES, GIVEN, CURVED, EXTRAPOLATED = range(6)

_STRETCH = 256  # So much of several lines stays in the first-level cache.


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
def dense_pass(
    X: Dense, span: Span, job: Pass, gradient: Out[Matrix[Float64s]], is_by_row: bool
) -> float:
    """Give the span's loss, and add to the gradient. The tile's lines may be rows or columns."""
    width, padded, line = len(X.addresses), job.coef.shape[1], span.height + LINE_GAP
    size = (span.height, padded) if is_by_row else (round_up(width + 1, 4), span.height)
    cells = span.scratch[first_aligned(span.scratch) :]
    scores = cells[size[0] * (size[1] + LINE_GAP) :]
    for at in range(span.height):
        cells[at * (padded + LINE_GAP) + width if is_by_row else width * line + at] = 1.0
    tile, by_row = (cells, size[0], size[1], job.n_outputs), (scores, line)
    coef, sums, total = (flattened(job.coef), padded), (flattened(gradient), padded), 0.0
    share = parts_per_turn(X, span, 1 if job.task in (SCORES, GIVEN) else 2)
    for start in range(span.start, span.stop, span.height):
        if is_by_row:
            pack_by_row(X, span, start, cells, padded + LINE_GAP)
        else:
            pack(X, span, start, cells)
        if job.task != GIVEN:
            for at in range(0, job.n_outputs * line, LANES):
                store(scores, at, every(0.0))
            _multiply(tile, coef, by_row, is_by_row, (X, span, start + span.height, 0, share))
        total += _score_to_slope(job, span, start, scores)
        if job.task != SCORES:
            upcoming = X, span, start + span.height, share * (job.task != GIVEN), share
            _multiply(tile, by_row, sums, not is_by_row, upcoming)
    return total


@step
def _multiply(tile: Any, vectors: Any, results: Any, is_along: bool, upcoming: Any) -> None:
    """Add to each output's results its vector's products with the lines, or its mix of them.

    `vectors` and `results` are each an array and the distance between outputs. Meanwhile, the
    `upcoming` parts of the next tile are loaded.
    """
    (_, n_lines, length, _), (X, span, start, first, count) = tile, upcoming
    inner, outer, stride = (length, n_lines, 4) if is_along else (n_lines, length, HEIGHT_STEP)
    n_turns = (inner + _STRETCH - 1) // _STRETCH * (outer // stride)
    owed = 0
    for low in range(0, inner, _STRETCH):
        for at in range(0, outer, stride):
            owed, due = owed + count, 0
            while owed >= n_turns:
                owed, due = owed - n_turns, due + 1
            prefetch_parts(X, span, start, first, due)
            first += due
            if is_along:
                _add_dots(tile, vectors, results, at, low, min(_STRETCH, inner - low))
            else:
                _add_mixes(tile, vectors, results, at, low, min(_STRETCH, inner - low))


@step
def _add_dots(tile: Any, vectors: Any, results: Any, first: int, low: int, count: int) -> None:
    """For four lines from the `first`, over `count` cells."""
    (cells, _, length, n_outputs), (values, gap), (sums, apart) = tile, vectors, results
    line = length + LINE_GAP
    lines = cells[first * line + low :], line
    for output in range(0, n_outputs - 1, 2):  # Eight sums fit any CPU's registers.
        a, b = dot_two_by_four((values[output * gap + low :], gap), lines, count)
        add_to(sums, output * apart + first, a)
        add_to(sums, (output + 1) * apart + first, b)
    if n_outputs % 2:  # The compiler drops the sums that are not used.
        a, _ = dot_two_by_four((values[(n_outputs - 1) * gap + low :], 0), lines, count)
        add_to(sums, (n_outputs - 1) * apart + first, a)


@step
def _add_mixes(tile: Any, vectors: Any, results: Any, first: int, low: int, count: int) -> None:
    """For four vectors of cells from the `first`, over `count` lines."""
    (cells, _, length, n_outputs), (values, gap), (sums, apart) = tile, vectors, results
    line = length + LINE_GAP
    lines = cells[low * line + first :], line
    for output in range(0, n_outputs - 1, 2):
        a, b = _two_mixes((values[output * gap + low :], gap), lines, count)
        _add_four(sums, output * apart + first, a)
        _add_four(sums, (output + 1) * apart + first, b)
    if n_outputs % 2:
        a, _ = _two_mixes((values[(n_outputs - 1) * gap + low :], 0), lines, count)
        _add_four(sums, (n_outputs - 1) * apart + first, a)


@step
def _two_mixes(factors: Any, lines: Any, count: int) -> Any:
    (values, gap), (cells, line) = factors, lines
    a = b = four_zeros()
    for at in range(count):
        four = four_at(cells, at * line, LANES)
        a, b = add_scaled(a, every(values[at]), four), add_scaled(b, every(values[gap + at]), four)
    return a, b


@step
def _add_four(array: Any, index: int, vectors: Any) -> None:
    for vector in vectors:
        add_to(array, index, vector)
        index += LANES


@step
def _score_to_slope(job: Pass, span: Span, start: int, scores: Any) -> float:
    """Do the task on a tile's scores, and weigh the results."""
    line = span.height + LINE_GAP
    shape, kept = (job.n_outputs, line), every(1.0 - job.damping)
    targets = scores[round_up(job.n_outputs, 4) * line :]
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
    is_weighed = len(job.weights) > 0 or start + span.height > span.stop  # Padding weighs nothing.
    for output in range(job.n_outputs if is_weighed else 0):
        for at in range(0, span.height, LANES):
            place = output * line + at
            store(scores, place, lanes_at(scores, place) * lanes_at(weights, at))
    return lane_sum(total)


@kernel
def sparse_pass(X: Sparse, span: Span, job: Pass, gradient: Out[Matrix[Float64s]]) -> float:
    """As `dense_pass`."""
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


@kernel
def fill_curvatures(
    slopes: Matrix[Float64s], kept: float, weights: Float64s, out: Out[Matrix[Float64s]]
) -> None:
    """The log loss's weighted second derivatives, for `kept` times the slopes."""
    for output in range(len(slopes)):
        for row in range(slopes.shape[1]):
            error = kept * abs(slopes[output, row])
            out[output, row] = (error - error * error) * (weights[row] if len(weights) else 1.0)


@kernel
def fill_pair_curvatures(
    slopes: Matrix[Float64s],
    kept: float,
    codes: Float64s,
    weights: Float64s,
    out: Out[Matrix[Float64s]],
) -> None:
    """The same for each pair of softmax's outputs k >= l."""
    pair = 0
    for first in range(len(slopes)):
        for second in range(first):
            for row in range(slopes.shape[1]):
                one = kept * slopes[first, row] + (codes[row] == first)
                other = kept * slopes[second, row] + (codes[row] == second)
                out[pair, row] = -one * other * (weights[row] if len(weights) else 1.0)
            pair += 1
        fill_curvatures(slopes[first : first + 1], kept, weights, out[pair : pair + 1])
        pair += 1


class GramProduct(NamedTuple):
    vector: Float64s  # The intercept is last.
    weights: Float64s  # Empty: ones.
    is_binary: bool  # Whether every entry of X is one, and so need not be read.


@kernel
def sparse_gram_product(
    X: Sparse, span: Span, job: GramProduct, sums: Out[Matrix[Float64s]]
) -> None:
    """Add the weighted Gram matrix times a vector. With no loss to vectorise, it needs no tile."""
    last, products, total = len(job.vector) - 1, sums[0], 0.0
    for row in range(span.start, span.stop):
        weight = job.weights[row] if len(job.weights) else 1.0
        if not job.is_binary:
            score = weight * (job.vector[last] + sparse_dot(X, row, job.vector))
            add_sparse(products, score, X, row)
        else:
            score = weight * (job.vector[last] + _sum_at(X, row, job.vector))
            _add_at(products, score, X, row)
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
def _sum_at(X: Sparse, row: int, vector: Any) -> float:
    entry, stop = X.starts[row], X.stops[row]
    even = odd = 0.0
    while entry < stop:
        even, odd = odd, even + vector[X.columns[entry]]
        entry += 1
    return even + odd


@step
def _add_at(target: Any, term: float, X: Sparse, row: int) -> None:
    entry, stop = X.starts[row], X.stops[row]
    while entry < stop:
        target[X.columns[entry]] += term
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
