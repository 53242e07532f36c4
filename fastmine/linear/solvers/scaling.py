"""The coordinates that a gradient descent works in, and the steps that are safe in them."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.linear.sparse_epochs import count_entries
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import ENTRIES_PER_CALL, DenseDesign, Design, Floats
from fastmine.linear.design.products import scores, with_intercepts
from fastmine.linear.objective import LocalObjective, inner

_PROBE_ROWS, _POWER_ITERATIONS = 512, 5
_MOST_CELLS, _MOST_COLUMNS = 1 << 22, 512  # For whitening, which takes a copy.
_MANY_ROWS = 10_000
_RARITY_EXPONENT = 0.75  # At 1, a step would suit only the rows that have the column.


class ColumnMoments(NamedTuple):
    """What the columns have been like in some rows. Those of more rows are added with `merged`."""

    n_rows: int
    weight: float
    mean: Floats
    variance: Floats
    counts: Floats  # Of each column's entries.

    @classmethod
    def of(cls, data: Dataset, fit_intercept: bool) -> "ColumnMoments":
        """A sparse matrix is centred first only if its sums would otherwise cancel."""
        counts, is_sparse = _entry_counts(data.design), data.design.shape.is_sparse

        def about(centred: Dataset) -> ColumnMoments:
            mean, variance = centred.mean_and_variance()
            mean += centred.design.centre
            return cls(data.design.n_rows, data.total_weight, mean, variance, counts)

        if is_sparse and not (moments := about(data)).is_far_from_zero.any():
            return moments
        return about(data.roughly_centred(fit_intercept))

    def merged(self, other: "ColumnMoments") -> "ColumnMoments":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        variance = (1 - share) * (self.variance + share * gap**2) + share * other.variance
        mean, counts = self.mean + share * gap, self.counts + other.counts
        return ColumnMoments(self.n_rows + other.n_rows, weight, mean, variance, counts)

    @property
    def is_far_from_zero(self) -> NDArray[np.bool_]:
        """The sparse columns worth centring. That takes a copy, which many rows seldom repay."""
        deviations = 3 if self.n_rows > _MANY_ROWS else 1
        return self.mean**2 > deviations**2 * self.variance


def _entry_counts(design: Design) -> Floats:
    if isinstance(design, DenseDesign):
        return np.full(design.n_columns, float(design.n_rows))
    counts, columns = np.zeros(design.n_columns), design.cells.columns[: design.n_entries]
    for start in range(0, len(columns), ENTRIES_PER_CALL):
        count_entries(columns[start : start + ENTRIES_PER_CALL], counts)
    return counts


def _curvature_bound(objective: LocalObjective) -> float:
    """The most that the loss curves in a score."""
    return 1.0 if objective.is_squared else 0.25


def reciprocals(values: Floats) -> Floats:
    """With zero for zero."""
    return 1 / np.where(values > 0, values, np.inf)


def soft_threshold(values: Floats, thresholds: Floats) -> Floats:
    """The proximal operator of the L1 penalty."""
    return values - np.minimum(np.maximum(values, -thresholds), thresholds)


@dataclass(frozen=True, eq=False)
class Scaling:
    """An objective in coordinates that suit a descent. Its optimum is the same model."""

    objective: LocalObjective
    step_sizes: Floats  # For a rate of one. Zero for an intercept that is not fitted.
    centre: Floats
    columns: ColumnMoments | None = None  # If standardised.
    counts: Floats | None = None  # The entries in each column, if standardised and sparse.
    axes: Floats | None = None  # If whitened: the coordinates' directions, as columns.

    @classmethod
    def as_given(cls, objective: LocalObjective) -> Self:
        ones = np.ones(objective.datafit.shape.n_columns)
        return cls(objective, np.append(ones, objective.fit_intercept), 0 * ones)

    @classmethod
    def standardised(cls, objective: LocalObjective, earlier: ColumnMoments | None = None) -> Self:
        """Centred columns of unit curvature. A chunk may be small, so `earlier` ones count too."""
        data, fit_intercept = objective.datafit.data, objective.fit_intercept
        own, is_dense = ColumnMoments.of(data, fit_intercept), not data.design.shape.is_sparse
        columns = own.merged(earlier) if earlier else own
        centre = np.where(is_dense | columns.is_far_from_zero, columns.mean, 0.0) * fit_intercept
        design = data.design.centred_at(centre)
        squares, counts = columns.variance + (columns.mean - centre) ** 2, None
        if not is_dense:  # A rare column would otherwise overshoot in each row that has it.
            squares *= (columns.n_rows / np.maximum(columns.counts, 1)) ** _RARITY_EXPONENT
            counts = _entry_counts(design) if centre.any() else own.counts
        bound = _curvature_bound(objective)
        curvatures = np.append(bound * squares + objective.penalty.l2, bound * fit_intercept)
        return cls(objective.on(design), reciprocals(curvatures), centre, columns, counts)

    def whitened(self) -> Self:
        """A standardised one along its principal axes, where no correlation slows the descent.

        It stays as it is with L1, for columns that are collinear, or for data too large to copy.
        """
        datafit, (l1, l2) = self.objective.datafit, self.objective.penalty
        shape, design = datafit.shape, datafit.data.design
        is_large = shape.n_entries > _MOST_CELLS or shape.n_columns > _MOST_COLUMNS
        if l1 or shape.is_sparse or is_large:
            return self
        gram = datafit.gram("full")[:-1, :-1] / datafit.weight
        hessian = _curvature_bound(self.objective) * gram + l2 * np.eye(len(gram))
        # Only a rotation leaves an L2 penalty as it is.
        scales = np.ones(len(gram)) if l2 else np.sqrt(self.step_sizes[:-1])
        curvatures, vectors = np.linalg.eigh(scales[:, None] * hessian * scales)
        if curvatures[0] <= 1e-13 * curvatures[-1]:
            return self
        axes = scales[:, None] * vectors
        rows = scores(design, with_intercepts(axes.T, 0.0)).T.copy()
        objective = self.objective.on(DenseDesign.from_matrix(rows, design.pool))
        step_sizes = np.append(1 / curvatures, self.step_sizes[-1])
        return replace(self, objective=objective, step_sizes=step_sizes, axes=axes)

    def restored(self, coef: Floats) -> Floats:
        """The coefficients for the data as given."""
        weights = coef[:, :-1] if self.axes is None else coef[:, :-1] @ self.axes.T
        return with_intercepts(weights, coef[:, -1] - (weights * self.centre).sum(axis=1))

    def stable_rate(self, batch_size: int) -> float:
        """Well under the rate at which descent on batches of this size would diverge."""
        datafit = self.objective.datafit
        n_rows, weights = datafit.shape.n_rows, datafit.data.weights
        probe = datafit.take_rows(np.arange(0, n_rows, max(n_rows // _PROBE_ROWS, 1)))
        roots = np.sqrt(self.step_sizes * _curvature_bound(self.objective) / probe.weight)
        vector, largest_eigenvalue = np.cos(np.arange(len(roots)))[None] + 1, 1.0
        for _ in range(_POWER_ITERATIONS):
            unit = vector / (inner(vector, vector) ** 0.5 or 1)
            vector = roots * probe.squared_scores.evaluate(roots * unit)[1]
            largest_eigenvalue = max(inner(vector, vector) ** 0.5, 1.0)
        trace = inner(probe.gram("diagonal")[1], roots**2)
        unevenness = inner(weights, weights) * n_rows / datafit.weight**2 if len(weights) else 1.0
        return 0.5 / (largest_eigenvalue + unevenness * trace / batch_size)
