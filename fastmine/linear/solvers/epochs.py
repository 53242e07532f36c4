"""One epoch of each kind of gradient descent."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmine._kernels.linear import descent, sparse_descent
from fastmine._kernels.linear.floats import LANES
from fastmine.linear.design.matrices import NO_FLOATS, NO_MATRIX, DenseDesign, Floats, round_up
from fastmine.linear.objective import Point
from fastmine.linear.sample import Sample
from fastmine.linear.solvers.geometry import CELLS_PER_CALL, Geometry, padded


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
        self._order, self._next_order = np.arange(design.n_rows), np.arange(design.n_rows)
        self._units = geometry.reach
        self.adam = descent.Adam(NO_MATRIX, NO_MATRIX, NO_FLOATS, NO_FLOATS)

    def start_adam(self, loss: float) -> None:
        """Adam's steps take their size from the rate alone, so they need the data's units."""
        geometry, target_scale = self._geometry, (2 * loss) ** 0.5 or 1.0
        floors = np.full(len(geometry.reach), 1e-8)
        if geometry.is_standardised:
            self._units = np.sqrt(geometry.reach) * target_scale
            floors *= target_scale / np.sqrt(np.where(geometry.reach > 0, geometry.reach, 1.0))
        moments = padded(np.zeros((2, *self._gradient.shape)))
        self.adam = descent.Adam(moments[0], moments[1], np.ones(2), padded(floors, 1.0))

    def shuffle(self, random: np.random.Generator) -> None:
        """Draw the order that `advance` moves on to. An epoch may be running meanwhile."""
        descent.shuffle(self._next_order, int(random.integers(2**63)))

    def advance(self) -> None:
        self._order, self._next_order = self._next_order, self._order

    def run(self, coef: Floats, rate: float) -> Floats:
        design, size = self._sample.design, coef.shape[1]
        state = descent.State(padded(coef), self._gradient, self._scores)
        rates, is_adam = rate * self._units, len(self.adam.first) > 0
        if self._geometry.counts is not None and not is_adam:
            self._run_spread(state, self._geometry.entry_steps(rates / self._batch_size))
        elif isinstance(design, DenseDesign):
            ring = padded(np.ones((descent.RING, size)))
            self._visit(descent.dense_epoch, state, self._steps(rates), self.adam, ring)
        elif is_adam:
            self._visit(sparse_descent.adam_epoch, state, self._steps(rates), self.adam)
        else:
            paid = np.zeros(design.n_columns)
            self._visit(sparse_descent.scaled_epoch, state, self._steps(rates), paid)
        return state.coef[:, :size].copy()

    def _steps(self, rates: Floats) -> descent.Steps:
        steps, n_rows = self._geometry.steps(rates), len(self._order)
        if not (self._geometry.is_standardised and n_rows % self._batch_size):
            return steps
        # The short last batch counts as a full one, which must not add to the penalty's weight.
        fill = n_rows / round_up(n_rows, self._batch_size)
        return descent.Steps(steps.rates, fill * steps.l1, fill * steps.l2)

    def _run_spread(self, state: descent.State, steps: descent.Steps) -> None:
        has_l1 = self._geometry.penalty.l1 > 0
        self._visit(
            sparse_descent.spread_epoch, state, steps if has_l1 else steps._replace(l1=NO_FLOATS)
        )
        is_empty = np.append(self._geometry.counts == 0, False)
        if (state.coef[:, : len(is_empty)].any(axis=0) & is_empty).any():
            steps.rates[: len(is_empty)] *= is_empty  # No row has borne their penalty.
            descent.batch_step(state, steps)

    def _visit(self, kernel: Callable[..., None], state: descent.State, *arguments: Any) -> None:
        """Give the kernel all rows in their order, a moment's work at a time."""
        sample, (n_outputs, size) = self._sample, state.coef.shape
        design, kind = sample.design, self._geometry.loss.kind
        per_row = design.n_entries / design.n_rows + 16
        per_row += size / self._batch_size if len(self.adam.first) else 0
        height = round_up(int(CELLS_PER_CALL / (per_row * n_outputs)) + 1, self._batch_size)
        # A full step on a short last batch would leave its noise in the answer.
        batches = self._batch_size, self._batch_size if self._geometry.is_standardised else 1
        for start in range(0, design.n_rows, height):
            order, rows = self._order[start : start + height], (sample.targets[0], sample.weights)
            if not design.pool.cancelled:
                epoch = descent.Epoch(kind, design.n_columns, order, *batches, *rows)
                kernel(design.cells, epoch, state, *arguments)
