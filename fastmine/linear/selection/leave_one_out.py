"""Ridge's error on each row when that row is left out, for many penalties from one decomposition.

Rifkin and Lippert, "Notes on regularized least squares" (2007).
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmine.errors import InputError
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import Floats, Indices
from fastmine.linear.design.room import check_pairs
from fastmine.linear.moments import MAX_SCATTER_COLUMNS, Moments
from fastmine.linear.solvers.factors import EPSILON, eigen
from fastmine.linear.solvers.row_space import RowKernel

# Rows, and errors as strengths by targets by rows. A row that comes twice had zeros at first.
Runs: TypeAlias = Iterator[tuple[slice | Indices, Floats]]

_ACCURACY = 1e-7  # Of the least penalised eigenvalue.
_LEAST_LEFT = 1e-4  # Of one, by a row's leverage.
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


class _Inverses(NamedTuple):
    """A Gram matrix with each strength on its diagonal has the inverse `axes.T * gains @ axes`."""

    axes: Floats
    gains: Floats  # Strengths by axes.

    @classmethod
    def of_gram(cls, gram: Floats, strengths: Floats) -> "_Inverses | None":
        """None if its small eigenvalues are lost beside the large ones."""
        values, vectors = eigen(gram)
        if EPSILON * values[-1] > _ACCURACY * (values[0] + strengths.min()):
            return None
        return cls(vectors.T, 1 / (values + strengths[:, None]))

    @classmethod
    def of_root(cls, root: Floats, strengths: Floats) -> "_Inverses":
        """From the inverse under the least strength, where the small eigenvalues are the large."""
        least, size = strengths.min(), root.shape[1]
        check_pairs(size, 10)
        root = np.vstack([root, np.eye(size) * least**0.5])
        root = root[np.argsort(-np.abs(root).max(axis=1))]  # Else long rows would swamp the rest.
        inverse = np.linalg.inv(np.linalg.qr(root, "r"))
        _, lengths, turn = np.linalg.svd(inverse)
        return cls(turn @ inverse.T, 1 / (1 + (strengths[:, None] - least) * lengths**2))


def _by_columns(data: Dataset, moments: Moments, strengths: Floats, fit_intercept: bool) -> Runs:
    """Each residual, over one less the row's leverage."""
    (n_rows, size), shares = data.design.shape[:2], data.shares()
    products, mean = moments.products(fit_intercept) / moments.weight, moments.mean * fit_intercept
    if inverses := _Inverses.of_gram(products[:size, :size], strengths):
        pulls = products[size:, :size] @ inverses.axes.T
    else:
        root = moments.with_root(data).rows(fit_intercept) / moments.weight**0.5
        inverses = _Inverses.of_root(root[:, :size], strengths)
        pulls = root[:, size:].T @ (root[:, :size] @ inverses.axes.T)
    axes, gains = inverses
    weights = (gains[:, None] * pulls).reshape(-1, size)
    design = data.design.centred_at(moments.origin[:size] * fit_intercept)
    offsets = axes @ moments.offset[:size] * fit_intercept
    height = max(_BLOCK_CELLS // max(size, len(weights)), _FEWEST_ROWS)
    is_lone = np.zeros(n_rows, bool)
    for start in range(0, n_rows, height):
        rows = slice(start, min(start + height, n_rows))
        if design.shape.is_sparse:
            along = (design.source[rows] @ axes.T).T
        else:
            along = axes @ design.block(rows.start, rows.stop)
        along -= offsets[:, None]
        residuals = (weights @ along).reshape(len(gains), -1, along.shape[1])
        residuals -= data.targets[:, rows] - mean[size:, None]
        left = 1 - (gains @ np.square(along, out=along) + fit_intercept) * shares[rows]
        is_lone[rows] = left[strengths.argmin()] < _LEAST_LEFT
        left[:, is_lone[rows]] = np.inf
        residuals /= left[:, None]
        yield rows, residuals
    if is_lone.any():
        yield np.flatnonzero(is_lone), _of_lone_rows(data, is_lone, strengths, fit_intercept)


def _of_lone_rows(
    data: Dataset, is_lone: NDArray[np.bool_], strengths: Floats, fit_intercept: bool
) -> Floats:
    """Their residual and one less their leverage are both lost in rounding. So they are taken by
    rows, with a root in place of all the others.
    """
    data = data.roughly_centred(fit_intercept)
    lone, size = data.take_rows(np.flatnonzero(is_lone)), data.design.n_columns
    roots = np.sqrt(data.shares()[is_lone])
    rows = np.vstack([lone.design.block(0, len(roots)), lone.targets]).T * roots[:, None]
    if not is_lone.all():
        moments = Moments.of(others := data.take_rows(np.flatnonzero(~is_lone)))
        root, share = moments.with_root(others).rows(True), moments.weight / data.total_weight
        centre = np.pad(data.design.centre, (0, len(data.targets)))
        mean = moments.origin - centre + moments.offset
        rows = np.vstack([rows, root / data.total_weight**0.5, mean * share**0.5])
        roots = np.concatenate([roots, np.zeros(len(root)), [share**0.5]])
    inverses = _of_columns(rows.T[:size], roots * fit_intercept, strengths)
    found = _dual_errors(inverses, rows.T[size:], roots * fit_intercept)[:, :, : is_lone.sum()]
    return found / roots[: is_lone.sum()]


def _by_rows(data: Dataset, strengths: Floats, fit_intercept: bool) -> Runs:
    data, roots = data.roughly_centred(fit_intercept), np.sqrt(data.shares())
    ones = roots * fit_intercept
    if not (inverses := _Inverses.of_gram(RowKernel.of(data, fit_intercept).matrix, strengths)):
        if len(roots) * data.design.n_columns > MAX_SCATTER_COLUMNS**2:
            raise InputError(_TOO_LARGE)
        inverses = _of_columns(data.design.block(0, len(roots)) * roots, ones, strengths)
    yield slice(None), _dual_errors(inverses, data.targets * roots, ones) / roots


def _of_columns(columns: Floats, ones: Floats, strengths: Floats) -> _Inverses:
    """For the products of the rows, once these weighted columns are centred."""
    columns = _centred(columns, ones)
    return _Inverses.of_root(np.vstack([columns, ones * np.abs(columns).max()]), strengths)


def _centred(vectors: Floats, ones: Floats) -> Floats:
    """`ones` is the intercept's weighted column, of length one, or zero if there is none."""
    return vectors - np.outer(vectors @ ones, ones)


def _dual_errors(inverses: _Inverses, targets: Floats, ones: Floats) -> Floats:
    """Each row's dual coefficient, over its part of the inverse's diagonal."""
    axes, gains = _centred(inverses.axes, ones), inverses.gains  # The intercept is free.
    multiples = (gains[:, None] * (_centred(targets, ones) @ axes.T)).reshape(-1, len(axes)) @ axes
    return -multiples.reshape(len(gains), -1, len(ones)) / (gains @ axes**2)[:, None]
