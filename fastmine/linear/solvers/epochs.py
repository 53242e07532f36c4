"""One epoch of each kind of gradient descent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from fastmine._kernels.linear import descent, sparse_descent
from fastmine._kernels.linear.floats import LANES
from fastmine._kernels.linear.losses import SQUARED
from fastmine.data.design import NO_FLOATS, NO_MATRIX, DenseDesign, Design, Floats, round_up
from fastmine.linear.objective import LocalLoss, Penalty, Point, inner
from fastmine.linear.sample import Sample

_CELLS_PER_CALL = 50_000_000
_PROBE_ROWS = 512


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


def _centred(sample: Sample, fit_intercept: bool) -> tuple[Sample, Floats]:
    """The sample about its means, but for columns that are mostly empty, and its mean squares."""
    is_dense = isinstance(sample.design, DenseDesign)
    if not is_dense:
        mean, variance = sample.column_spread()
        if not (fit_intercept and (mean**2 > variance).any()):
            return sample, variance + mean**2
    sample = sample.roughly_centred() if fit_intercept else sample
    design, (mean, variance) = sample.design, sample.column_spread()
    shift = np.where(is_dense | (mean**2 > variance), mean, 0.0) * fit_intercept
    centred = sample.with_design(design.centred_at(design.centre + shift))
    return centred, variance + (mean - shift) ** 2


def _entry_counts(design: Design) -> Floats:
    counts, columns = np.zeros(design.n_columns), design.cells.columns[: design.n_entries]
    for start in range(0, len(columns), _CELLS_PER_CALL):
        sparse_descent.count_entries(columns[start : start + _CELLS_PER_CALL], counts)
    return counts


@dataclass(eq=False)
class Geometry:
    """How far each coefficient moves for a unit of rate and of gradient."""

    loss: LocalLoss
    penalty: Penalty
    reach: Floats  # Zero for an intercept that is not fitted.
    is_standardised: bool
    counts: Floats | None = None  # The entries in each column, if sparse and standardised.

    @classmethod
    def as_given(cls, loss: LocalLoss, penalty: Penalty, fit_intercept: bool) -> "Geometry":
        return cls(loss, penalty, np.append(np.ones(loss.shape.n_columns), fit_intercept), False)

    @classmethod
    def standardised(cls, loss: LocalLoss, penalty: Penalty, fit_intercept: bool) -> "Geometry":
        """Descent as on centred columns of unit curvature, which leaves the optimum in place."""
        sample, squares = _centred(loss.sample, fit_intercept)
        design, counts = sample.design, None
        if not isinstance(design, DenseDesign):
            counts = _entry_counts(design)
            # A rare column would otherwise overshoot in each row that has it.
            squares *= (design.n_rows / np.maximum(counts, 1)) ** 0.75
        bound = _curvature_bound(loss.kind)
        curvatures = np.append(bound * squares + penalty.l2, bound * fit_intercept)
        reach = 1 / np.where(curvatures > 0, curvatures, np.inf)
        return cls(LocalLoss(sample, loss.kind), penalty, reach, True, counts)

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
        """Steps in which the rows that have a column bear all of its penalty, and never overshoot."""
        rates, (l1, l2) = padded(rates), self._entry_penalties
        rates /= 1 + rates * l2
        return descent.Steps(rates, l1, l2)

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


def batch_step(geometry: Geometry, point: Point, rate: float) -> Floats:
    """The coefficients after one proximal step along the whole gradient."""
    state = descent.State(padded(point.coef), padded(point.gradient), NO_FLOATS)
    steps = geometry.steps(rate * geometry.reach)
    descent.batch_step(state, steps._replace(l2=0 * steps.l2))  # The gradient has L2 in it.
    return state.coef[:, : point.coef.shape[1]].copy()


class RowEpochs:
    """Epochs that update after each row, or each batch of rows, in a random order."""

    def __init__(self, geometry: Geometry, n_outputs: int, batch_size: int) -> None:
        self._geometry, self._batch_size = geometry, batch_size
        sample, size = geometry.loss.sample, len(geometry.reach)
        design = sample.design
        design = design.row_wise() if isinstance(design, DenseDesign) else design
        weights = sample.weights * (design.n_rows / geometry.loss.weight)
        self._sample = Sample(design, sample.targets, weights)
        self._gradient = padded(np.zeros((n_outputs, size)))
        n_scored = LANES if isinstance(design, DenseDesign) else round_up(batch_size, LANES)
        self._scores = padded(np.zeros((n_outputs + 2) * n_scored))
        self._order = np.arange(design.n_rows)
        self._units = geometry.reach
        self.adam = descent.Adam(NO_MATRIX, NO_MATRIX, NO_FLOATS, NO_FLOATS)

    def start_adam(self, target_scale: float) -> None:
        """Adam's steps take their size from the rate alone, so they need the data's units."""
        geometry = self._geometry
        floors = np.full(len(geometry.reach), 1e-8)
        if geometry.is_standardised:
            self._units = np.sqrt(geometry.reach) * target_scale
            floors *= target_scale / np.sqrt(np.where(geometry.reach > 0, geometry.reach, 1.0))
        moments = padded(np.zeros((2, *self._gradient.shape)))
        self.adam = descent.Adam(moments[0], moments[1], np.ones(2), padded(floors, 1.0))

    def run(self, coef: Floats, rate: float, random: np.random.Generator) -> Floats:
        design, size = self._sample.design, coef.shape[1]
        state = descent.State(padded(coef), self._gradient, self._scores)
        descent.shuffle(self._order, int(random.integers(2**63)))
        rates, is_adam = rate * self._units, len(self.adam.first) > 0
        if self._geometry.counts is not None and not is_adam:
            self._run_spread(state, self._geometry.entry_steps(rates / self._batch_size))
        elif isinstance(design, DenseDesign):
            ring = padded(np.ones((descent.RING, size)))
            self._visit(descent.dense_epoch, state, self._geometry.steps(rates), self.adam, ring)
        elif is_adam:
            self._visit(sparse_descent.adam_epoch, state, self._geometry.steps(rates), self.adam)
        else:
            paid = np.zeros(design.n_columns)
            self._visit(sparse_descent.scaled_epoch, state, self._geometry.steps(rates), paid)
        return state.coef[:, :size].copy()

    def _run_spread(self, state: descent.State, steps: descent.Steps) -> None:
        has_l1 = self._geometry.penalty.l1 > 0
        self._visit(sparse_descent.spread_epoch, state, steps if has_l1 else steps._replace(l1=NO_FLOATS))
        # An empty column has no row to bear its penalty.
        steps.rates[: len(self._units)] *= np.append(self._geometry.counts == 0, False)
        descent.batch_step(state, steps)

    def _visit(self, kernel: Callable[..., None], state: descent.State, *arguments: Any) -> None:
        """Give the kernel all rows in their order, a moment's work at a time."""
        sample, (n_outputs, size) = self._sample, state.coef.shape
        design, kind = sample.design, self._geometry.loss.kind
        per_row = design.n_entries / design.n_rows + 16
        per_row += size / self._batch_size if len(self.adam.first) else 0
        height = round_up(int(_CELLS_PER_CALL / (per_row * n_outputs)) + 1, self._batch_size)
        # A full step on a short last batch would leave its noise in the answer.
        batches = self._batch_size, self._batch_size if self._geometry.is_standardised else 1
        for start in range(0, design.n_rows, height):
            order, rows = self._order[start : start + height], (sample.targets[0], sample.weights)
            if not design.pool.cancelled:
                epoch = descent.Epoch(kind, design.n_columns, order, *batches, *rows)
                kernel(design.cells, epoch, state, *arguments)
