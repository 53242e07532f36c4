"""One epoch of each kind of gradient descent."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from fastmine._kernels.linear import descent
from fastmine._kernels.linear.floats import LANES
from fastmine._kernels.linear.losses import SQUARED
from fastmine.data.design import NO_FLOATS, NO_MATRIX, DenseDesign, Floats, round_up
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


@dataclass(eq=False)
class Geometry:
    """How far each coefficient moves for a unit of rate and of gradient."""

    loss: LocalLoss
    penalty: Penalty
    reach: Floats  # Zero for an intercept that is not fitted.
    is_standardised: bool

    @classmethod
    def as_given(cls, loss: LocalLoss, penalty: Penalty, fit_intercept: bool) -> "Geometry":
        return cls(loss, penalty, np.append(np.ones(loss.shape.n_columns), fit_intercept), False)

    @classmethod
    def standardised(cls, loss: LocalLoss, penalty: Penalty, fit_intercept: bool) -> "Geometry":
        """Descent as on centred columns of unit curvature, which leaves the optimum in place."""
        sample = loss.sample.roughly_centred() if fit_intercept else loss.sample
        design, (mean, variance) = sample.design, sample.column_spread()
        is_dense = isinstance(design, DenseDesign)
        shift = np.where(is_dense | (mean**2 > variance), mean, 0.0) * fit_intercept
        design = design.centred_at(design.centre + shift)
        squares = variance + (mean - shift) ** 2
        if not is_dense:  # A rare column would otherwise overshoot in each row that has it.
            counts = np.bincount(design.cells.columns[: design.n_entries], minlength=len(mean))
            squares *= (design.n_rows / np.maximum(counts, 1)) ** 0.75
        bound = _curvature_bound(loss.kind)
        curvatures = np.append(bound * squares + penalty.l2, bound * fit_intercept)
        reach = 1 / np.where(curvatures > 0, curvatures, np.inf)
        return cls(LocalLoss(sample.with_design(design), loss.kind), penalty, reach, True)

    @cached_property
    def _penalties(self) -> tuple[Floats, Floats]:
        is_penalised = padded(np.ones(len(self.reach)))
        is_penalised[len(self.reach) - 1] = 0.0
        return padded(self.penalty.l1 * is_penalised), padded(self.penalty.l2 * is_penalised)

    def steps(self, rates: Floats) -> descent.Steps:
        return descent.Steps(padded(rates), *self._penalties)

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
        self._scores = padded(np.zeros((n_outputs + 2) * LANES))
        self._rows = padded(np.ones((descent.RING if isinstance(design, DenseDesign) else 0, size)))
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
        sample, size = self._sample, coef.shape[1]
        state = descent.State(padded(coef), self._gradient, self._scores)
        steps = self._geometry.steps(rate * self._units)
        descent.shuffle(self._order, int(random.integers(2**63)))
        per_row = sample.design.n_entries / len(self._order) + 16
        per_row += size / self._batch_size if len(self.adam.first) else 0
        height = round_up(int(_CELLS_PER_CALL / (per_row * len(coef))) + 1, self._batch_size)
        # A full step on a short last batch would leave its noise in the answer.
        least = self._batch_size if self._geometry.is_standardised else 1
        for start in range(0, len(self._order), height):
            order, rows = self._order[start : start + height], (sample.targets[0], sample.weights)
            epoch = descent.Epoch(self._geometry.loss.kind, order, self._batch_size, least, *rows)
            arguments = sample.design.cells, epoch, state, steps, self.adam
            if len(self._rows):
                descent.dense_epoch(*arguments, self._rows)
            else:
                descent.sparse_epoch(*arguments, np.zeros(size, np.int64))
        return state.coef[:, :size].copy()
