"""The coordinates that a descent works in, and the steps that are safe in them."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.linear import descent, sparse_descent
from fastmine._kernels.linear.losses import SQUARED
from fastmine.linear.design.matrices import DenseDesign, Floats, round_up
from fastmine.linear.design.products import scores
from fastmine.linear.objective import LocalLoss, Penalty, inner
from fastmine.linear.sample import Sample

CELLS_PER_CALL = 50_000_000
_PROBE_ROWS = 512
_MOST_TURNED_CELLS, _MOST_TURNED_COLUMNS = 1 << 22, 512


def padded(values: Floats, fill: float = 0.0) -> Floats:
    """The values with their last axis lengthened to whole cache lines, and starting on one."""
    shape = (*values.shape[:-1], round_up(values.shape[-1], 8))
    room = np.full(prod(shape) + 8, fill)
    first = -(room.ctypes.data // 8) % 8
    result = room[first : first + prod(shape)].reshape(shape)
    result[..., : values.shape[-1]] = values
    return result


def _curvature_bound(kind: int) -> float:
    return 1.0 if kind == SQUARED else 0.25


class Spread(NamedTuple):
    """What the columns have been like in some rows. Those of more rows are added with `merged`."""

    n_rows: int
    weight: float
    mean: Floats
    variance: Floats
    counts: Floats  # Of each column's entries.

    @classmethod
    def of(cls, sample: Sample) -> "Spread":
        design, (mean, variance) = sample.design, sample.column_spread()
        mean, counts = mean + design.centre, _entry_counts(sample)
        return cls(design.n_rows, sample.total_weight, mean, variance, counts)

    def merged(self, other: "Spread | None") -> "Spread":
        if other is None:
            return self
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        variance = (1 - share) * (self.variance + share * gap**2) + share * other.variance
        mean, counts = self.mean + share * gap, self.counts + other.counts
        return Spread(self.n_rows + other.n_rows, weight, mean, variance, counts)

    @property
    def is_far_from_zero(self) -> NDArray[np.bool_]:
        """The sparse columns worth centring. That takes a copy, which many rows seldom repay."""
        return self.mean**2 > (9 if self.n_rows > 10_000 else 1) * self.variance


def _entry_counts(sample: Sample) -> Floats:
    design = sample.design
    if isinstance(design, DenseDesign):
        return np.full(design.n_columns, float(design.n_rows))
    counts, columns = np.zeros(design.n_columns), design.cells.columns[: design.n_entries]
    for start in range(0, len(columns), CELLS_PER_CALL):
        sparse_descent.count_entries(columns[start : start + CELLS_PER_CALL], counts)
    return counts


def _spread_of(sample: Sample, fit_intercept: bool) -> Spread:
    """A sparse matrix is centred first only if its sums would otherwise cancel."""
    if not isinstance(sample.design, DenseDesign):
        spread = Spread.of(sample)
        if not (fit_intercept and spread.is_far_from_zero.any()):
            return spread
        return Spread.of(sample.roughly_centred())._replace(counts=spread.counts)
    return Spread.of(sample.roughly_centred() if fit_intercept else sample)


@dataclass(eq=False)
class Geometry:
    """How far each coefficient moves for a unit of rate and of gradient."""

    loss: LocalLoss
    penalty: Penalty
    reach: Floats  # Zero for an intercept that is not fitted.
    is_standardised: bool
    counts: Floats | None = None  # The entries in each column, if sparse and standardised.
    spread: Spread | None = None

    @classmethod
    def as_given(cls, loss: LocalLoss, penalty: Penalty, fit_intercept: bool) -> "Geometry":
        return cls(loss, penalty, np.append(np.ones(loss.shape.n_columns), fit_intercept), False)

    @classmethod
    def standardised(
        cls, loss: LocalLoss, penalty: Penalty, fit_intercept: bool, earlier: Spread | None = None
    ) -> "Geometry":
        """Descent as on centred columns of unit curvature, which leaves the optimum in place.

        A chunk may be too small to show a column's scale, so `earlier` ones count too.
        """
        own, is_dense = _spread_of(loss.sample, fit_intercept), not loss.shape.is_sparse
        spread = own.merged(earlier)
        centre = np.where(is_dense | spread.is_far_from_zero, spread.mean, 0.0) * fit_intercept
        sample = loss.sample.with_design(loss.sample.design.centred_at(centre))
        squares, counts = spread.variance + (spread.mean - centre) ** 2, None
        if not is_dense:  # A rare column would otherwise overshoot in each row that has it.
            squares *= (spread.n_rows / np.maximum(spread.counts, 1)) ** 0.75
            counts = _entry_counts(sample) if centre.any() else own.counts
        bound = _curvature_bound(loss.kind)
        curvatures = np.append(bound * squares + penalty.l2, bound * fit_intercept)
        reach = 1 / np.where(curvatures > 0, curvatures, np.inf)
        return cls(LocalLoss(sample, loss.kind), penalty, reach, True, counts, spread)

    @cached_property
    def safe(self) -> "Geometry":
        """One in which a whole step for one coefficient never overshoots."""
        zero = np.zeros((1, len(self.reach)))
        squares = self.loss.without_targets.curvature(zero, "diagonal")[0, 1]
        curvatures = squares / self.loss.weight + self.penalty.l2
        reach = (self.reach > 0) / np.where(curvatures > 0, curvatures, np.inf)
        return Geometry(self.loss, self.penalty, reach, True)

    @cached_property
    def _penalties(self) -> tuple[Floats, Floats]:
        is_penalised = padded(np.ones(len(self.reach)))
        is_penalised[len(self.reach) - 1] = 0.0
        return padded(self.penalty.l1 * is_penalised), padded(self.penalty.l2 * is_penalised)

    def steps(self, rates: Floats) -> descent.Steps:
        return descent.Steps(padded(rates), *self._penalties)

    @cached_property
    def _entry_penalties(self) -> tuple[Floats, Floats]:
        assert self.counts is not None
        shares = padded(np.append(self.loss.shape.n_rows / np.maximum(self.counts, 1), 0.0))
        return self.penalty.l1 * shares, self.penalty.l2 * shares

    def entry_steps(self, rates: Floats) -> descent.Steps:
        """Steps in which the rows that have a column bear its penalty, without overshooting."""
        rates, (l1, l2) = padded(rates), self._entry_penalties
        rates /= 1 + rates * l2
        return descent.Steps(rates, l1, l2)

    def principal_axes(self) -> Floats | None:
        """A matrix whose columns mix the design's into uncorrelated ones, at the same penalty.

        There is none with L1, for columns that are collinear, or for data too large to copy.
        """
        shape, penalty = self.loss.shape, self.penalty
        is_large = shape.n_entries > _MOST_TURNED_CELLS or shape.n_columns > _MOST_TURNED_COLUMNS
        if penalty.l1 or shape.is_sparse or is_large:
            return None
        zero = np.zeros((1, len(self.reach)))
        gram = self.loss.without_targets.curvature(zero, "full")[0, :-1, :-1] / self.loss.weight
        gram = gram + penalty.l2 * np.eye(len(gram)) / _curvature_bound(self.loss.kind)
        scales = np.ones(len(gram)) if penalty.l2 else np.sqrt(self.reach[:-1])
        values, vectors = np.linalg.eigh(scales[:, None] * gram * scales)
        return scales[:, None] * vectors if values[0] > 1e-13 * values[-1] else None

    def turned(self, axes: Floats) -> LocalLoss:
        """The loss on a copy of the centred rows, as they lie along `axes`."""
        sample = self.loss.sample
        rows = scores(sample.design, np.column_stack([axes.T, np.zeros(len(axes))])).T.copy()
        design = DenseDesign.from_matrix(rows, sample.design.pool)
        return LocalLoss(sample.with_design(design), self.loss.kind)

    def stable_rate(self, batch_size: int) -> float:
        """Well under the rate at which descent on batches of this size would diverge."""
        n_rows, bound = self.loss.shape.n_rows, _curvature_bound(self.loss.kind)
        probe = self.loss.take_rows(np.arange(0, n_rows, max(n_rows // _PROBE_ROWS, 1)))
        gram, roots = probe.without_targets, np.sqrt(self.reach * bound / probe.weight)
        vector, largest = np.cos(np.arange(len(roots)))[None] + 1, 1.0
        for _ in range(5):
            vector = roots * gram.evaluate(vector * roots / (inner(vector, vector) ** 0.5 or 1))[1]
            largest = max(inner(vector, vector) ** 0.5, 1.0)
        trace = inner(gram.curvature(vector, "diagonal")[0, 1], roots**2)
        weights = self.loss.sample.weights
        unevenness = inner(weights, weights) * n_rows / self.loss.weight**2 if len(weights) else 1.0
        return 0.5 / (largest + unevenness * trace / batch_size)
