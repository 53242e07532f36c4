"""The coordinates that a gradient descent works in, and the steps that are safe in them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.linear.sparse_epochs import count_entries
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import ENTRIES_PER_CALL, DenseDesign, Design, Floats
from fastmine.linear.design.products import scores, with_intercepts
from fastmine.linear.objective import LocalDatafit, LocalObjective, Point, inner
from fastmine.linear.prediction import log_probabilities

_PROBE_ROWS, _POWER_ITERATIONS = 512, 5
_MOST_CELLS, _MOST_COLUMNS = 1 << 22, 512  # For whitening, which takes a copy.
_CURVATURE_FLOOR = 0.01  # For any row, as a share of the mean.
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
            mean, variance = centred.mean_and_variance
            mean = mean + centred.design.centre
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


class Curvature(NamedTuple):
    """How much the loss curves in the rows' scores."""

    mean: float
    weights: Floats  # Each row's part in that. Empty: equal.

    @classmethod
    def at_most(cls, objective: LocalObjective) -> "Curvature":
        return cls(1.0 if objective.is_squared else 0.25, objective.datafit.data.weights)

    @classmethod
    def at(cls, objective: LocalObjective, coef: Floats) -> "Curvature":
        """The log loss's own. Where classes lie well apart, it is thousands of times less."""
        data = objective.datafit.data
        logs = log_probabilities(scores(data.design, coef))
        chances, rows = np.exp(logs), np.arange(data.design.n_rows)
        losses = -logs[data.targets[0].astype(np.intp), rows]
        # A row far on the wrong side has none, and yet a step must not carry it far past.
        least = -np.expm1(-losses) / (4 + 2 * losses)
        curvatures = np.maximum((chances * (1 - chances)).max(axis=0), least)
        weights = (curvatures + _CURVATURE_FLOOR * curvatures.mean() + 1e-12) * data.shares()
        return cls(float(weights.sum()), weights * data.total_weight)

    def weighing(self, data: Dataset) -> Dataset:
        return Dataset(data.design, data.targets, self.weights)


def reciprocals(values: Floats) -> Floats:
    """With zero for zero."""
    return 1 / np.where(values > 0, values, np.inf)


def soft_threshold(values: Floats, thresholds: Floats) -> Floats:
    """The proximal operator of the L1 penalty."""
    return values - np.minimum(np.maximum(values, -thresholds), thresholds)


def proximal_step(objective: LocalObjective, point: Point, step_sizes: Floats) -> Floats:
    coef = point.coef - step_sizes * point.gradient
    if l1 := objective.penalty.l1:
        coef[:, :-1] = soft_threshold(coef[:, :-1], l1 * step_sizes[:-1])
    return coef


@dataclass(frozen=True, eq=False)
class Scaling:
    """An objective in coordinates that suit a descent. Its optimum is the same model."""

    objective: LocalObjective
    step_sizes: Floats  # For a rate of one. Zero for an intercept that is not fitted.
    centre: Floats
    curvature: Curvature
    columns: ColumnMoments | None = None  # If standardised.
    counts: Floats | None = None  # The entries in each column, if standardised and sparse.
    axes: Floats | None = None  # If whitened: the coordinates' directions, as columns.

    @classmethod
    def as_given(cls, objective: LocalObjective) -> Self:
        ones = np.ones(objective.datafit.shape.n_columns)
        return cls(
            objective,
            np.append(ones, objective.fit_intercept),
            0 * ones,
            Curvature.at_most(objective),
        )

    @classmethod
    def standardised(
        cls, objective: LocalObjective, curvature: Curvature, earlier: ColumnMoments | None = None
    ) -> Self:
        """Centred columns of unit curvature. A chunk may be small, so `earlier` ones count too."""
        data, fit_intercept = curvature.weighing(objective.datafit.data), objective.fit_intercept
        own, is_dense = ColumnMoments.of(data, fit_intercept), not data.design.shape.is_sparse
        columns = own.merged(earlier) if earlier else own
        centre = np.where(is_dense | columns.is_far_from_zero, columns.mean, 0.0) * fit_intercept
        design = data.design.centred_at(centre)
        squares, counts = columns.variance + (columns.mean - centre) ** 2, None
        if not is_dense:  # A rare column would otherwise overshoot in each row that has it.
            squares *= (columns.n_rows / np.maximum(columns.counts, 1)) ** _RARITY_EXPONENT
            counts = _entry_counts(design) if centre.any() else own.counts
        bound = curvature.mean
        curvatures = np.append(bound * squares + objective.penalty.l2, bound * fit_intercept)
        return cls(
            objective.on(design), reciprocals(curvatures), centre, curvature, columns, counts
        )

    @property
    def _weighed(self) -> LocalDatafit:
        """Rows whose Gram matrix is in proportion to the Hessian."""
        datafit = self.objective.datafit
        return LocalDatafit(self.curvature.weighing(datafit.data), datafit.loss)

    def whitened(self) -> Self:
        """A standardised one along its principal axes, where no correlation slows the descent.

        It stays as it is with L1, for columns that are collinear, or for data too large to copy.
        """
        datafit, (l1, l2, _) = self._weighed, self.objective.penalty
        shape, design = datafit.shape, datafit.data.design
        is_large = shape.n_entries > _MOST_CELLS or shape.n_columns > _MOST_COLUMNS
        if l1 or shape.is_sparse or is_large:
            return self
        gram = datafit.gram("full")[:-1, :-1] / datafit.weight
        hessian = self.curvature.mean * gram + l2 * np.eye(len(gram))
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

    @cached_property
    def most_curvatures(self) -> Floats:
        """A bound on the objective's second derivative in each coefficient."""
        datafit = self.objective.datafit
        return datafit.gram("diagonal")[1] / datafit.weight + self.objective.penalty.l2

    def entered(self, coef: Floats) -> Floats:
        """Coefficients for the data as given, in these coordinates."""
        weights: Any = coef[:, :-1]
        intercepts = coef[:, -1] + (weights * self.centre).sum(axis=1)
        return with_intercepts(
            weights if self.axes is None else np.linalg.solve(self.axes, weights.T).T, intercepts
        )

    def restored(self, coef: Floats) -> Floats:
        """The coefficients for the data as given."""
        weights = coef[:, :-1] if self.axes is None else coef[:, :-1] @ self.axes.T
        return with_intercepts(weights, coef[:, -1] - (weights * self.centre).sum(axis=1))

    def stable_rate(self, batch_size: int) -> float:
        """Well under the rate at which descent on batches of this size would diverge."""
        datafit = self._weighed
        n_rows, weights = datafit.shape.n_rows, datafit.data.weights
        probe = datafit.take_rows(np.arange(0, n_rows, max(n_rows // _PROBE_ROWS, 1)))
        roots = np.sqrt(self.step_sizes * self.curvature.mean / probe.weight)
        vector, largest_eigenvalue = np.cos(np.arange(len(roots)))[None] + 1, 1.0
        for _ in range(_POWER_ITERATIONS):
            unit = vector / (inner(vector, vector) ** 0.5 or 1)
            vector = roots * probe.squared_scores.evaluate(roots * unit)[1]
            largest_eigenvalue = max(inner(vector, vector) ** 0.5, 1.0)
        trace = inner(probe.gram("diagonal")[1], roots**2)
        unevenness = inner(weights, weights) * n_rows / datafit.weight**2 if len(weights) else 1.0
        return 0.5 / (largest_eigenvalue + unevenness * trace / batch_size)
