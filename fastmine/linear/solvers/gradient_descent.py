"""Proximal gradient descent, on all rows or on batches: the rate, and the decision to stop.

Robbins and Monro, "A stochastic approximation method" (1951).
Barzilai and Borwein, "Two-point step size gradient methods" (1988).
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from fastmine.errors import InputError
from fastmine.linear.design.matrices import Floats, Indices, spread
from fastmine.linear.objective import LocalObjective, Point, inner
from fastmine.linear.solution import SEPARABLE, Solution, Stopping, out_of_iterations
from fastmine.linear.solvers.descent_gap import DescentGap
from fastmine.linear.solvers.epochs import DescentOptions, RowEpochs
from fastmine.linear.solvers.scaling import ColumnMoments, Curvature, Scaling, proximal_step

DESCENTS = ("gd", "sgd", "minibatch", "adam")

_BATCH_STOPPING, _STOCHASTIC_STOPPING = (1e-12, 10_000), (1e-4, 1_000)
_STAGE_EPOCHS = 20  # Finding the axes can cost as much as this many.
_CLOSING_EPOCHS = 5  # The automatic rate falls over these, which takes noise out of the answer.
_SPEED_UP, _SLOW_DOWN, _BACK_OFF = 1.2, 1.5, 4
_ADAM_SHARE = 0.25  # Of the rate that is stable for plain steps.
_FIRST_DISTANCE = 50  # The most that an epoch's first rates add up to. More only leaves noise.
_DECAY_BATCHES, _DECAY_EXPONENT = 20, 0.75  # How the rate of `partial_fit` falls.
_TELLING_ROWS = 16  # Fewer say little about the columns' scales.
_LEAST_RATE = 1e-18
_STUCK = "The steps became too small to change anything short of the optimum. Use solver='auto'."


class DescentState(NamedTuple):
    """Where a descent stands between two calls of `partial_fit`."""

    n_batches: int = 0
    columns: ColumnMoments | None = None
    loss: float = 0.0  # That of recent chunks.
    adam: tuple[Floats, ...] = ()

    def widened(self, places: Indices, size: int) -> "DescentState":
        """With the columns at these places among new ones. Adam's averages start afresh."""
        columns = self.columns
        if columns:
            columns = ColumnMoments(*columns[:2], *spread(np.array(columns[2:]), places, size))
        return self._replace(columns=columns, adam=())


class Descent:
    """One fit, to one target or to all the classes, that is taken an epoch at a time.

    `plain` has the best intercepts alone. Without a `start`, the descent begins there, or at zero
    if the rate is a number.
    """

    def __init__(
        self,
        objective: LocalObjective,
        plain: Floats,
        start: Floats | None,
        options: DescentOptions,
        stopping: Stopping,
    ) -> None:
        self._objective, self._options = objective, options
        defaults = _BATCH_STOPPING if options.solver == "gd" else _STOCHASTIC_STOPPING
        self._tol, self._max_iter = stopping.or_else(*defaults)
        self._gap = DescentGap(objective, plain, self._tol or defaults[0])
        if start is None:
            start = plain if options.rate is None else np.zeros_like(plain)
        self._points = self._stages(start)
        self._losses: list[float] = []
        self._converged = self.is_over = False
        self._warning: str | None = None

    def _stages(self, coef: Floats) -> Iterator[Point]:
        """The point after each epoch. Each stage sizes its steps to the curvature at its start."""
        objective, options, n_epochs = self._objective, self._options, self._max_iter
        is_adaptive = not options.rate and options.solver != "gd" and n_epochs > _STAGE_EPOCHS
        curvature = Curvature.at_most(objective)
        length = _STAGE_EPOCHS if is_adaptive and not objective.is_squared else n_epochs
        while True:
            scaling = (
                Scaling.as_given(objective)
                if options.rate
                else Scaling.standardised(objective, curvature)
            )
            self._scaling = scaling = scaling.whitened() if is_adaptive else scaling
            self._point = first = scaling.objective.start_at(scaling.entered(coef))
            self._run = _GradientDescent(scaling, first, options, first.value)
            yield from islice(
                self._run.epochs(n_epochs - len(self._losses), _CLOSING_EPOCHS), length
            )
            coef = scaling.restored(self._point.coef)
            if len(coef) > 1 and not objective.penalty.l1:
                coef -= coef.mean(axis=0)  # What all classes share only adds to the penalty.
            curvature, length = Curvature.at(objective, coef), len(self._losses)

    @np.errstate(over="ignore", invalid="ignore")  # A diverging descent shows in its objective.
    def step(self) -> None:
        """One epoch."""
        point, before = next(self._points), self._point
        target, is_batch = self._options.target_loss, self._options.solver == "gd"
        self._point = point
        self._losses.append(point.value)
        is_last = len(self._losses) == self._max_iter
        is_stuck = is_batch and np.array_equal(point.coef, before.coef)
        if self._tol or (is_batch and is_last):
            self._converged = self._gap.is_small(self._scaling, point)
        if self._converged or (target is not None and point.value <= target):
            self.is_over = True
        elif is_last or (self._tol and (is_stuck or self._objective.is_separated(point))):
            cause = _STUCK if is_stuck else out_of_iterations(self._max_iter)
            cause = self._gap.obstacle or cause
            self._warning = self._run.likelier_cause(point, cause if self._tol else None)
            self.is_over = True

    def solution(self) -> Solution:
        """Where it stands."""
        coef = self._scaling.restored(self._point.coef)
        return Solution(coef, self._losses, self._converged, self._warning)


@np.errstate(over="ignore", invalid="ignore")
def resume(
    objective: LocalObjective, start: Floats, state: DescentState, options: DescentOptions
) -> tuple[Solution, DescentState]:
    """One more epoch, on rows that may be only a part of the data."""
    n_rows, scaling = objective.datafit.shape.n_rows, Scaling.as_given(objective)
    if options.rate is None:
        scaling = Scaling.standardised(objective, Curvature.at_most(objective), state.columns)
    first = scaling.objective.start_at(scaling.entered(start))
    # Adam's steps, if in proportion to a few rows' own error, would lean towards outliers.
    share = n_rows / (n_rows + 4 * _TELLING_ROWS) if state.n_batches else 1.0
    loss = state.loss + share * (first.value - state.loss)
    descent, adam = _GradientDescent(scaling, first, options, loss), state.adam
    if descent.rows and options.solver == "adam":
        adam = descent.rows.adam[:3]
        for fresh, kept in zip(adam, state.adam, strict=False):
            fresh[:] = kept
    if scaling.columns:  # No chunk's loss can tell when to slow down.
        decay = (1 + state.n_batches / _DECAY_BATCHES) ** _DECAY_EXPONENT
        warm_up = min(scaling.columns.n_rows / _TELLING_ROWS, 1.0) ** 2
        descent.rate = min(descent.rate, descent.top_rate / decay) * warm_up
    (point,) = descent.epochs(1, n_closing=1)
    n_batches = state.n_batches + (n_rows // descent.rows.batch_size if descent.rows else 1)
    state = DescentState(n_batches, scaling.columns or state.columns, loss, adam)
    return Solution(scaling.restored(point.coef), [point.value], False), state


class _GradientDescent:
    """One run from the point `first`, on one target or on all the classes."""

    def __init__(self, scaling: Scaling, first: Point, options: DescentOptions, loss: float):
        self._objective, self._step_sizes = scaling.objective, scaling.step_sizes
        self._first, self._is_automatic = first, options.rate is None
        self.rate = self.top_rate = options.rate or 1.0
        self.rows: RowEpochs | None = None
        if options.solver != "gd":
            self.rows = RowEpochs(scaling, options, len(first.coef), loss)
        if self.rows and self._is_automatic:
            share = _ADAM_SHARE if options.solver == "adam" else 1.0
            self.top_rate = share * scaling.stable_rate(self.rows.batch_size)
            n_batches = self._objective.datafit.shape.n_rows / self.rows.batch_size
            self.rate = min(self.top_rate, _FIRST_DISTANCE / n_batches)
        elif options.solver in ("sgd", "minibatch") and self.rate * self._objective.penalty.l2 >= 1:
            raise self._diverged()

    def epochs(self, count: int, n_closing: int) -> Iterator[Point]:
        """The point after each epoch."""
        if self.rows:
            points = self._stochastic_epochs(self.rows, count, n_closing)
        else:
            points = islice(self._batch_epochs(), count)
        return points if self._is_automatic else self._unless_diverging(points)

    def _batch_epochs(self) -> Iterator[Point]:
        point = self._first
        while True:
            coef = proximal_step(self._objective, point, self.rate * self._step_sizes)
            trial = self._objective.at(coef)
            if not self._is_automatic:
                point = trial
            elif trial.value <= point.value * (1 + 1e-15):
                point, self.rate = trial, self._barzilai_borwein(point, trial)
            elif self.rate > _LEAST_RATE:
                self.rate /= 2
                continue
            yield point

    def _barzilai_borwein(self, old: Point, new: Point) -> float:
        change = new.gradient - old.gradient
        curvature = inner(new.coef - old.coef, change)
        norm = inner(change * self._step_sizes, change)
        return curvature / norm if curvature > 0 and norm > 0 else 1.0

    def _stochastic_epochs(self, rows: RowEpochs, count: int, n_closing: int) -> Iterator[Point]:
        """Each epoch is evaluated while the next runs, so a new rate takes effect an epoch late."""

        def rate_for(epochs_left: int) -> float:
            return self.rate * min(epochs_left / n_closing, 1) if self._is_automatic else self.rate

        point, coef = self._first, rows.run(self._first.coef, rate_for(count))
        for epochs_left in reversed(range(count)):
            if epochs_left:
                coef, trial = rows.run_and_evaluate(coef, rate_for(epochs_left))
            else:
                trial = self._objective.at(coef)
            if not self._is_automatic:
                point = trial
            elif trial.value <= point.value:
                point, self.rate = trial, min(self.rate * _SPEED_UP, self.top_rate)
            elif trial.value <= 2 * point.value:  # Noise.
                point, self.rate = trial, self.rate / _SLOW_DOWN
            else:
                coef, self.rate = point.coef, self.rate / _BACK_OFF
                rows.adam.first[:] = 0.0
            yield point

    def _unless_diverging(self, points: Iterator[Point]) -> Iterator[Point]:
        lowest, ceiling = self._first.value, 1e12 * self._first.value
        for point in points:
            if not self.rows and self._objective.is_squared:  # Any rise goes on for ever.
                ceiling = lowest * (1 + 1e-6) + 1e-12 * self._first.value
            if not point.value <= ceiling:
                raise self._diverged()
            lowest = min(lowest, point.value)
            yield point

    def likelier_cause(self, point: Point, warning: str | None) -> str | None:
        """Why the run has ended short of the optimum, if `warning` is not the best account."""
        if not self._is_automatic and point.value > self._first.value:
            if point.value > 10 * self._first.value:
                raise self._diverged()
            return "The loss ended higher than it began. The learning rate may be too large."
        return SEPARABLE if self._objective.is_separated(point) else warning

    def _diverged(self) -> InputError:
        return InputError(
            f"Gradient descent diverged: the learning rate {self.rate:g} is too large "
            "for this data. Lower learning_rate, or leave it at 'auto'."
        )
