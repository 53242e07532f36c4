"""Ridge's error on each row when that row is left out, for many penalties from one decomposition.

Rifkin and Lippert, "Notes on regularized least squares" (2007).
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from fastmine.errors import InputError
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import Floats
from fastmine.linear.moments import MAX_SCATTER_COLUMNS, Moments
from fastmine.linear.solvers.factors import EPSILON, eigen
from fastmine.linear.solvers.row_space import RowKernel

Runs: TypeAlias = Iterator[
    tuple[slice, Floats]
]  # Rows, and errors as strengths by targets by rows.

_ACCURACY = 1e-7  # Of the least penalised eigenvalue.
_BLOCK_CELLS, _FEWEST_ROWS = 1 << 15, 2_048
_TOO_LARGE = "X is too large for leave-one-out errors. Give cv a number of folds."


def errors(data: Dataset, strengths: Floats, fit_intercept: bool) -> tuple[Moments | None, Runs]:
    """The errors, after the rows' moments if it takes those."""
    n_rows, n_columns = data.design.shape[:2]
    if n_rows < 2:
        raise InputError("Leave-one-out errors need two rows or more, but X has 1 sample.")
    if min(n_rows, n_columns) > MAX_SCATTER_COLUMNS:
        raise InputError(_TOO_LARGE)
    if n_rows <= n_columns + 1:
        return None, _by_rows(data, strengths, fit_intercept)
    moments = Moments.of(data)
    return moments, _by_columns(data, moments, strengths, fit_intercept)


def _eigen(gram: Floats, least_ridge: float, root: Callable[[], Floats]) -> tuple[Floats, Floats]:
    """The values, and the vectors as rows. A root keeps small ones beside huge ones."""
    values, vectors = eigen(gram)
    if EPSILON * values[-1] <= _ACCURACY * (values[0] + least_ridge):
        return values, vectors.T
    _, lengths, vectors = np.linalg.svd(root(), full_matrices=False)
    return lengths**2, vectors


def _by_columns(data: Dataset, moments: Moments, strengths: Floats, fit_intercept: bool) -> Runs:
    """Each residual, over one less the row's leverage."""
    (n_rows, size), shares = data.design.shape[:2], data.shares()
    products, mean = moments.products(fit_intercept) / moments.weight, moments.mean * fit_intercept

    def root() -> Floats:
        return moments.with_root(data).rows(fit_intercept)[:, :size] / moments.weight**0.5

    values, axes = _eigen(products[:size, :size], strengths.min(), root)
    gains = 1 / (values + strengths[:, None])
    weights = (gains[:, None] * (products[size:, :size] @ axes.T)).reshape(-1, size)
    design = data.design.centred_at(moments.origin[:size] * fit_intercept)
    offsets = axes @ moments.offset[:size] * fit_intercept
    height = max(_BLOCK_CELLS // max(size, len(weights)), _FEWEST_ROWS)
    for start in range(0, n_rows, height):
        rows = slice(start, min(start + height, n_rows))
        if design.shape.is_sparse:
            along = (design.source[rows] @ axes.T).T
        else:
            along = axes @ design.block(rows.start, rows.stop)
        along -= offsets[:, None]
        residuals = (weights @ along).reshape(len(gains), -1, along.shape[1])
        residuals -= data.targets[:, rows] - mean[size:, None]
        leverages = (gains @ np.square(along, out=along) + fit_intercept) * shares[rows]
        residuals /= 1 - leverages[:, None]
        yield rows, residuals


def _by_rows(data: Dataset, strengths: Floats, fit_intercept: bool) -> Runs:
    """Each row's dual coefficient, over its part of the inverse's diagonal."""
    data, shares = data.roughly_centred(fit_intercept), data.shares()
    roots = np.sqrt(shares)

    def root() -> Floats:
        if len(roots) * data.design.n_columns > MAX_SCATTER_COLUMNS**2:
            raise InputError(_TOO_LARGE)
        columns = data.design.block(0, len(roots))
        columns = columns - (columns @ shares)[:, None] * fit_intercept
        return np.vstack([columns, np.full(len(roots), float(fit_intercept))]) * roots

    values, vectors = _eigen(RowKernel.of(data, fit_intercept).matrix, strengths.min(), root)
    vectors = vectors - np.outer(vectors @ roots, roots * fit_intercept)  # The intercept is free.
    gains = 1 / (values + strengths[:, None])
    targets = (data.targets - data.intercept_only(fit_intercept)[:, -1:]) * roots
    multiples = (gains[:, None] * (targets @ vectors.T)).reshape(-1, len(values)) @ vectors
    diagonals = gains @ vectors**2 * roots
    yield slice(None), -multiples.reshape(len(gains), -1, len(roots)) / diagonals[:, None]
