"""A datafit's quadratic model for coordinate descent, as data columns in place of a Hessian."""

from typing import NamedTuple, Self

import numpy as np

from fastmine._kernels.linear.coordinate import Quadratic
from fastmine._kernels.linear.tiles import Sparse
from fastmine.linear.design.matrices import NO_MATRIX, Design, Floats, SparseDesign, sparse_cells
from fastmine.linear.design.products import column_sums
from fastmine.linear.objective import LocalDatafit


class ColumnModel(NamedTuple):
    """With one output the columns act as if centred, without which common ones settle slowly."""

    quadratic: Quadratic
    curvatures: Floats  # Of each coordinate.
    unit: float  # The intercept whose column has unit length. Zero if it does not follow the rest.

    @classmethod
    def of(cls, datafit: LocalDatafit, coef: Floats, fit_intercept: bool) -> Self:
        """The model about `coef`."""
        (n_outputs, size), shares = coef.shape, datafit.data.shares()
        slopes = np.zeros((n_outputs + 1, datafit.shape.n_rows))
        slopes[:n_outputs] = datafit.slopes(coef)
        probabilities = datafit.probabilities(coef, slopes[:n_outputs])
        slopes[:n_outputs] *= shares
        curvature = column_sums(datafit.data.design, shares, probabilities)
        curvature[:, 1, -1] *= fit_intercept
        sums, squares = curvature[:, 0], curvature[:, 1].flatten()
        columns, unit = _columns(datafit.data.design), 0.0
        if n_outputs > 1:
            columns = _with_ones(columns, datafit.shape.n_rows, n_outputs)
            by_row = shares * probabilities, probabilities
        else:
            curvatures = probabilities * (1 - probabilities) if len(probabilities) else [[1.0]]
            by_row = shares * curvatures, NO_MATRIX
            unit, squares[-1] = squares[-1] ** -0.5 if squares[-1] > 0 else 0.0, 0.0
        outputs, overlaps = np.repeat(np.arange(n_outputs), size), sums.ravel() * unit
        drift = slopes[:1].sum(axis=1) * unit
        quadratic = Quadratic(slopes, NO_MATRIX, columns, outputs, *by_row, overlaps, drift)
        return cls(quadratic, np.maximum(squares - overlaps**2, 1e-10 * squares), unit)

    def intercept_step(self) -> float:
        """How far the intercept has to follow the moves so far."""
        return -self.quadratic.drift[0] * self.unit


def _columns(design: Design) -> Sparse:
    """The design's columns, and an empty one for the intercept."""
    if isinstance(design, SparseDesign):
        starts, _, rows, values = sparse_cells(design.by_column)
        rows, values = rows[: design.n_entries], values[: design.n_entries]
    else:
        starts = np.arange(design.n_columns) * design.n_rows
        rows = np.tile(np.arange(design.n_rows, dtype=np.int32), design.n_columns)
        values = design.block(0, design.n_rows).ravel()
    ends = np.append(starts, [len(rows), len(rows)])
    return Sparse(ends[:-1], ends[1:], rows, values)


def _with_ones(columns: Sparse, n_rows: int, n_copies: int) -> Sparse:
    """Fill in the intercept's column, and repeat them all for each output."""
    stops = np.append(columns.stops[:-1], columns.stops[-1] + n_rows)
    rows = np.append(columns.columns, np.arange(n_rows, dtype=np.int32))
    values = np.append(columns.values, np.ones(n_rows))
    return Sparse(np.tile(columns.starts, n_copies), np.tile(stops, n_copies), rows, values)
