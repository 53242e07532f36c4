"""Passes over a design matrix, shared out among its pool's threads.

Coefficients have a row for each output, with the intercept last.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from math import fsum
from typing import Any, NamedTuple

import numpy as np

from fastmine._kernels.linear import compensated, grams, passes
from fastmine._kernels.linear.floats import LANES
from fastmine._kernels.linear.losses import SQUARED
from fastmine._kernels.linear.tiles import HEIGHT_STEP, LINE_GAP, Span
from fastmine._threads import Pool
from fastmine.linear.design.costs import CYCLES_PER_THREAD, HEAD_START, DesignShape
from fastmine.linear.design.matrices import (
    NO_FLOATS,
    NO_MATRIX,
    Design,
    Floats,
    SparseDesign,
    round_up,
)
from fastmine.linear.design.room import check_pairs

_CYCLES_PER_CALL = 200_000_000
_CYCLES_PER_PASSING_THREAD = 250_000  # Less than for other work, as many passes share its start.
_FLOATS_FOR_THREADS = 1 << 26  # Caps the threads' private sums.
_CACHED_FLOATS, _MOST_HEIGHT = 3500, 256
_PANEL = 300
_NARROW = 40  # Shorter rows make poor lines of a tile.
_LEAST_HEIGHT = 64  # With short lines, adding up a tile's sums takes most time.


class Rows(NamedTuple):
    """What a loss needs besides the design."""

    loss: int = SQUARED
    targets: Floats = NO_FLOATS
    weights: Floats = NO_FLOATS  # Empty: ones.


class _Tiling(NamedTuple):
    kernel: Callable[..., Any]
    cost: float
    height: int
    n_lines: int
    sums_shape: tuple[int, int]
    cycles_per_thread: int = CYCLES_PER_THREAD


def _run(design: Design, tiling: _Tiling, job: Any, *options: Any) -> list[tuple[float, Floats]]:
    """Each thread's total and sums. The spans are fixed, so that a fit can be repeated exactly."""
    (kernel, cost, height, n_lines, sums_shape, cycles_per_thread), n_rows = tiling, design.n_rows
    n_threads, pool = int(cost // cycles_per_thread) or 1, design.pool
    if n_threads > 1:
        most = _FLOATS_FOR_THREADS // (sums_shape[0] * sums_shape[1] + 1)
        n_threads = min(n_threads, pool.n_threads, n_rows // HEIGHT_STEP, most) or 1
    n_tiles = -(-n_rows // (height * n_threads)) * n_threads
    height = -(-n_rows // (n_tiles * HEIGHT_STEP)) * HEIGHT_STEP  # The last tile is nearly full.
    rows_per_call = (int(n_rows * _CYCLES_PER_CALL / cost) // height + 1) * height

    n_cells = n_lines * (height + LINE_GAP) + 8

    def run_span(rows: tuple[int, int], room: Any = None) -> tuple[float, Floats]:
        scratch, sums = room or (np.zeros(n_cells), np.zeros(sums_shape))
        total, offsets = 0.0, np.empty(height, np.int64)
        for start in range(*rows, rows_per_call):
            if not pool.cancelled:
                span = Span(start, min(start + rows_per_call, rows[1]), height, scratch, offsets)
                total += kernel(design.cells, span, job, sums, *options) or 0.0
        return total, sums

    if n_threads == 1:
        return [run_span((0, n_rows))]
    # Allocating lets go of the GIL, which the calling thread would lose to a waking helper.
    rooms = {0: (np.zeros(n_cells), np.zeros(sums_shape))}
    spans = design.even_spans(n_threads, HEAD_START / cost)
    return pool.map(lambda at: run_span(spans[at], rooms.get(at)), range(n_threads))


def _added(parts: list[tuple[float, Floats]]) -> tuple[float, Floats]:
    total, sums = parts[0]
    for more_total, more_sums in parts[1:]:
        total += more_total
        with np.errstate(invalid="ignore", over="ignore"):  # Callers look for the cause.
            sums += more_sums
    return total, sums


def _height(n_lines: int) -> int:
    """The height at which a tile fits the first-level cache, if any does."""
    return min(max(_CACHED_FLOATS // n_lines // HEIGHT_STEP, 1) * HEIGHT_STEP, _MOST_HEIGHT)


@lru_cache(16)
def _plan_pass(
    shape: DesignShape, is_row_wise: bool, n_outputs: int, n_slopes: int, only_scores: bool
) -> tuple[_Tiling, tuple[int, int], tuple[bool, ...]]:
    """With the shape of the padded coefficients, and the kernel's options."""
    size, n_lines, is_by_row = shape.n_columns + 1, round_up(n_outputs, 4) + 3 + n_slopes, False
    if shape.is_sparse:
        padded = size, 1 if n_outputs == 1 else round_up(n_outputs, 4)
    else:
        narrow = _NARROW + min(8 * (n_outputs - 1), 2 * _NARROW)  # Outputs share the transposing.
        padded, is_by_row = (
            (n_outputs, round_up(size, HEIGHT_STEP)),
            is_row_wise and size > narrow,
        )
        n_lines += padded[1] + LINE_GAP * is_by_row
    height = max(_height(n_lines), min(n_outputs, _LEAST_HEIGHT) if is_by_row else _LEAST_HEIGHT)
    kernel, options = (
        (passes.sparse_pass, ()) if shape.is_sparse else (passes.dense_pass, (is_by_row,))
    )
    sizes = height, n_lines, (0, 0) if only_scores else padded
    return (
        _Tiling(kernel, shape.pass_cost(n_outputs), *sizes, _CYCLES_PER_PASSING_THREAD),
        padded,
        options,
    )


def _pass(
    design: Design,
    task: int,
    coef: Floats,
    rows: Rows,
    slopes: Floats = NO_MATRIX,
    damping: float = 0.0,
    per_row: Floats = NO_MATRIX,
) -> tuple[float, Floats]:
    (n_outputs, size), is_sparse = coef.shape, design.shape.is_sparse
    tiling, padded_shape, options = _plan_pass(
        design.shape, design.is_row_wise, n_outputs, len(slopes), task == passes.SCORES
    )
    padded = np.zeros(padded_shape)
    (padded.T if is_sparse else padded)[:n_outputs, :size] = coef
    job = passes.Pass(task, rows.loss, n_outputs, padded, *rows[1:], slopes, damping, per_row)
    total, sums = _added(_run(design, tiling, job, *options))
    return total, np.ascontiguousarray((sums.T if is_sparse else sums)[:n_outputs, :size])


def with_intercepts(weights: Floats, intercepts: Any) -> Floats:
    """Coefficients from their two parts, which may be flat if there is one output."""
    coef = np.empty((weights.size // weights.shape[-1], weights.shape[-1] + 1))
    coef[:, :-1], coef[:, -1] = weights, intercepts
    return coef


def scores(design: Design, coef: Floats) -> Floats:
    """The linear scores, as outputs by rows."""
    result = np.empty((len(coef), design.n_rows))
    _pass(design, passes.SCORES, coef, Rows(), per_row=result)
    return result


def loss_and_gradient(
    design: Design, coef: Floats, rows: Rows, slopes: Floats = NO_MATRIX
) -> tuple[float, Floats]:
    """Weighted sums over the rows. Fills `slopes`, if any, with each row's before its weight."""
    return _pass(design, passes.SLOPES, coef, rows, per_row=slopes)


def combine_rows(design: Design, multiples: Floats, weights: Floats = NO_FLOATS) -> Floats:
    """For each row of `multiples`, its weighted products with the columns and ones."""
    if not (design.shape.is_sparse or design.is_row_wise) and design.n_columns > 2 * _PANEL:
        # Tiles of all the columns would be too short, or would overflow the cache.
        alone = replace(design, pool=Pool(1))
        panels = np.array_split(np.arange(design.n_columns), design.n_columns // _PANEL)
        parts = design.pool.map(
            lambda panel: combine_rows(alone.take_columns(panel), multiples, weights), panels
        )
        return np.hstack([*(part[:, :-1] for part in parts), parts[0][:, -1:]])
    unused = np.zeros((len(multiples), design.n_columns + 1))
    given = np.ascontiguousarray(multiples)
    return _pass(design, passes.GIVEN, unused, Rows(weights=weights), given)[1]


def gram_product(design: Design, weights: Floats, coef: Floats) -> Floats:
    """Each row of `coef` times the weighted Gram matrix of the columns and ones."""
    if len(coef) > 1 or not isinstance(design, SparseDesign):
        return _pass(design, passes.UNCHANGED, coef, Rows(weights=weights))[1]
    tiling = _Tiling(passes.sparse_gram_product, design.shape.pass_cost(), 1, 0, (1, coef.size))
    return _added(_run(design, tiling, passes.GramProduct(coef[0], weights, design.is_binary)))[1]


def softmax_product(
    design: Design, step: Floats, rows: Rows, slopes: Floats, damping: float
) -> Floats:
    """The step times the Hessian of a softmax whose slopes are these, less the share `damping`."""
    return _pass(design, passes.CURVED, step, rows, slopes, damping)[1]


def extrapolated(
    design: Design, step: Floats, rows: Rows, slopes: Floats, damping: float
) -> tuple[float, Floats, Floats]:
    """The slopes expected after a step: their divergence from these, their gradient, and them."""
    expected = np.empty_like(slopes)
    return *_pass(design, passes.EXTRAPOLATED, step, rows, slopes, damping, expected), expected


@lru_cache(16)
def _plan_products(shape: DesignShape, size: int, task: int, n_results: int) -> _Tiling:
    side = round_up(size, 4)
    n_lines = 0 if shape.is_sparse else side + 5
    if task == grams.TRIANGLE:
        cost = shape.pass_cost() + n_results * shape.gram_cost()
        least, length = _MOST_HEIGHT if side > grams.BAND else _MOST_HEIGHT // 2, side**2
    else:
        cost, least, length = n_results * shape.pass_cost(), _LEAST_HEIGHT, 2 * side
    kernel = grams.sparse_products if shape.is_sparse else grams.dense_products
    return _Tiling(kernel, cost, max(_height(side), least), n_lines, (n_results, length))


def _products(design: Design, job: grams.Products) -> Floats:
    if job.task == grams.TRIANGLE:
        check_pairs(job.size, 5 * len(job.weights))  # With what factorising it will take.
    tiling = _plan_products(design.shape, job.size, job.task, len(job.weights))
    return _added(_run(design, tiling, job))[1]


def moment_products(design: Design, weights: Floats, extras: Floats, centre: Floats) -> Floats:
    """The lower triangle of weighted products of: the columns, `extras - centre`, and ones."""
    size = design.n_columns + len(extras) + 1
    job = grams.Products(size, grams.TRIANGLE, weights[None], extras, centre)
    return _products(design, job).reshape(round_up(size, 4), -1)


def gram_matrices(design: Design, weights: Floats) -> Floats:
    """For each row of weights, the weighted products of the columns and ones."""
    weights = weights if weights.ndim == 2 else weights[None]
    return _mirrored(design, grams.Products(design.n_columns + 1, grams.TRIANGLE, weights))


def _mirrored(design: Design, job: grams.Products) -> Floats:
    grams.mirror(sums := _products(design, job), job.size)
    return sums.reshape(len(sums), round_up(job.size, 4), -1)[:, : job.size, : job.size]


def row_products(design: Design, column_weights: Floats) -> Floats:
    """The weighted products of all pairs of rows."""
    lines, centre = design.transposed()
    job = grams.Products(lines.n_columns + 1, grams.TRIANGLE, column_weights[None], shifts=centre)
    return _mirrored(lines, job)[0, :-1, :-1]


def column_sums(design: Design, weights: Floats, task: int = grams.SQUARES) -> Floats:
    """For each row of weights, the weighted sums and sums of squares of the columns and ones."""
    job = grams.Products(design.n_columns + 1, task, np.atleast_2d(weights))
    return _products(design, job).reshape(len(job.weights), 2, -1)[:, :, : job.size]


def column_magnitudes(design: Design, multiples: Floats) -> Floats:
    """What `combine_rows` would give if no term were negative."""
    return column_sums(design, multiples, grams.MAGNITUDES)[:, 1]


def precise_residuals(
    design: Design, coef: Floats, targets: Floats, weights: Floats
) -> tuple[float, Floats]:
    """The weighted residuals' sum of squares, and their products with the columns and ones.

    Both come from arithmetic of twice the usual precision.
    """
    shape, size = design.shape, len(coef)
    kernel = compensated.sparse_residuals if shape.is_sparse else compensated.dense_residuals
    n_lines, n_parts = (0, 2) if shape.is_sparse else (size + 2, 2 * LANES)
    tiling = _Tiling(kernel, 4 * shape.pass_cost(), _height(size), n_lines, (size, n_parts))
    job = compensated.Residuals(coef, targets, weights)
    totals, parts = zip(*_run(design, tiling, job), strict=True)
    return sum(totals), np.array(list(map(fsum, np.hstack(parts).tolist())))
