"""One epoch of stochastic, mini-batch or Adam descent: the kernels' arrays and calls."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from fastmine._kernels.linear import dense_epochs, sparse_epochs
from fastmine._kernels.linear.dense_epochs import Adam, Epoch, Iterate, Steps
from fastmine._kernels.linear.floats import LANES
from fastmine._threads import Pool
from fastmine.linear.design.costs import CYCLES_PER_THREAD
from fastmine.linear.design.matrices import (
    ENTRIES_PER_CALL,
    NO_FLOATS,
    NO_MATRIX,
    DenseDesign,
    Floats,
    Indices,
    padded,
    round_up,
)
from fastmine.linear.objective import Point
from fastmine.linear.solvers.scaling import Scaling, soft_threshold

_ADAM_EPSILON = 1e-8
_NO_ADAM = Adam(NO_MATRIX, NO_MATRIX, NO_FLOATS, NO_FLOATS)
_ROW_OVERHEAD = 16  # A row costs as much as this many entries more.


class DescentOptions(NamedTuple):
    solver: str
    rate: float | None  # None: automatic.
    batch_size: int
    target_loss: float | None
    random: "np.random.Generator"


class RowEpochs:
    """Epochs that step after each batch of rows, in a random order. `loss` scales Adam's steps."""

    def __init__(self, scaling: Scaling, options: DescentOptions, n_outputs: int, loss: float):
        datafit = scaling.objective.datafit
        design, size = datafit.data.design, len(scaling.step_sizes)
        self.scaling, self.batch_size = scaling, min(options.batch_size, design.n_rows)
        self._random, self._is_automatic = options.random, options.rate is None
        self._design = design.row_wise() if isinstance(design, DenseDesign) else design
        self._weights = datafit.data.weights * (design.n_rows / datafit.weight)
        self._order = self._shuffled(np.arange(design.n_rows))
        self._gradient = padded(np.zeros((n_outputs, size)))
        n_scored = round_up(self.batch_size, LANES) if datafit.shape.is_sparse else LANES
        self._scores = padded(np.zeros((n_outputs + 2) * n_scored))
        is_large = datafit.shape.pass_cost(n_outputs) > CYCLES_PER_THREAD
        self._pool = design.pool if is_large else Pool(1)
        self._on_one_thread = scaling.objective.on(replace(design, pool=Pool(1)))

        self._step_sizes, self.adam = scaling.step_sizes, _NO_ADAM
        if options.solver == "adam":
            self._start_adam((2 * loss) ** 0.5 or 1.0)
        # Plain steps on sparse rows leave a column's penalty to the rows that have it.
        self._counts = None if options.solver == "adam" else scaling.counts
        shares = np.ones(size - 1)
        if self._counts is not None:
            shares = design.n_rows / np.maximum(self._counts, 1)
        elif self._is_automatic:  # A short last batch counts as full, but not for the penalty.
            shares *= design.n_rows / round_up(design.n_rows, self.batch_size)
        self._l1, self._l2 = (
            padded(np.append(p * shares, 0)) for p in scaling.objective.penalty[:2]
        )

    def _start_adam(self, target_scale: float) -> None:
        """Adam's steps take their size from the rate alone, so they need the data's units."""
        epsilons = np.full(len(self._step_sizes), _ADAM_EPSILON)
        if self._is_automatic:
            roots = np.sqrt(self._step_sizes)
            self._step_sizes = roots * target_scale
            epsilons *= target_scale / np.where(roots > 0, roots, 1.0)
        first, second = padded(np.zeros((2, *self._gradient.shape)))
        self.adam = Adam(first, second, np.ones(2), padded(epsilons, 1.0))

    def _shuffled(self, order: Indices) -> Indices:
        dense_epochs.shuffle(order, int(self._random.integers(2**63)))
        return order

    def run(self, coef: Floats, rate: float) -> Floats:
        """The coefficients after one epoch from `coef`."""
        return self._run_beside(coef, rate, lambda: None)[0]

    def run_and_evaluate(self, coef: Floats, rate: float) -> tuple[Floats, Point]:
        """The same, and the objective at `coef`."""
        return self._run_beside(coef, rate, partial(self._on_one_thread.at, coef))

    def _run_beside(self, coef: Floats, rate: float, task: Callable[[], Any]) -> Any:
        """An epoch can use only one thread, so another does `task` and draws the next order."""
        order = self._order

        @np.errstate(over="ignore", invalid="ignore")
        def beside() -> Any:
            self._order = self._shuffled(order.copy())
            return task()

        tasks: list[Callable[[], Any]] = [partial(self._epoch, order, coef, rate), beside]
        return self._pool.map(call, tasks)

    def _epoch(self, order: Indices, coef: Floats, rate: float) -> Floats:
        size, iterate = coef.shape[1], Iterate(padded(coef), self._gradient, self._scores)
        steps = Steps(padded(rate * self._step_sizes), self._l1, self._l2)
        visit = partial(self._visit, order, iterate)
        if self._counts is not None:
            rates, l1, l2 = steps
            rates /= self.batch_size + rates * l2  # For one entry, and never overshooting.
            has_l1 = self.scaling.objective.penalty.l1 > 0
            visit(sparse_epochs.shared_epoch, Steps(rates, l1 if has_l1 else NO_FLOATS, l2))
            empty = np.flatnonzero(self._counts == 0)  # No row has borne their penalty.
            shrunk = iterate.coef[:, empty] * (1 - rates[empty] * l2[empty])
            iterate.coef[:, empty] = soft_threshold(shrunk, rates[empty] * l1[empty])
        elif isinstance(self._design, DenseDesign):
            ring = padded(np.ones((dense_epochs.RING, size)))
            visit(dense_epochs.dense_epoch, steps, self.adam, ring)
        elif len(self.adam.first):
            visit(sparse_epochs.adam_epoch, steps, self.adam)
        else:
            visit(sparse_epochs.lazy_epoch, steps, np.zeros(size - 1))
        return iterate.coef[:, :size].copy()

    def _visit(self, order: Indices, iterate: Iterate, kernel: Any, *arguments: Any) -> None:
        """Give the kernel all rows in their order, a moment's work at a time."""
        design, datafit = self._design, self.scaling.objective.datafit
        n_outputs, size = iterate.coef.shape
        per_row = design.n_entries / design.n_rows + _ROW_OVERHEAD
        per_row += size / self.batch_size if len(self.adam.first) else 0
        height = round_up(int(ENTRIES_PER_CALL / (per_row * n_outputs)) + 1, self.batch_size)
        # A full step on a short last batch would leave its noise in the answer.
        batches = self.batch_size, self.batch_size if self._is_automatic else 1
        last, rows = design.n_columns, (datafit.data.targets[0], self._weights)
        for at in range(0, design.n_rows, height):
            if not design.pool.cancelled:
                epoch = Epoch(datafit.loss, last, order[at : at + height], *batches, *rows)
                kernel(design.cells, epoch, iterate, *arguments)
