"""Proximal gradient descent, on all rows or on batches: the rate, and the decision to stop.

Robbins and Monro, "A stochastic approximation method" (1951).
Barzilai and Borwein, "Two-point step size gradient methods" (1988).
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from fastmine.errors import InputError
from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import LocalObjective, Point, inner
from fastmine.linear.solution import SEPARABLE, Solution, Stopping, out_of_iterations
from fastmine.linear.solvers.epochs import DescentOptions, RowEpochs
from fastmine.linear.solvers.proximal import minimise
from fastmine.linear.solvers.scaling import ColumnMoments, Scaling, reciprocals, soft_threshold

DESCENTS = ("gd", "sgd", "minibatch", "adam")

_BATCH_STOPPING, _STOCHASTIC_STOPPING = (1e-12, 10_000), (1e-4, 1_000)
_WHITENING_EPOCHS = 20  # Whitening can cost as much as this many.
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


@np.errstate(over="ignore", invalid="ignore")  # A diverging descent shows in its objective.
def descend(
    objective: LocalObjective, start: Floats, options: DescentOptions, stopping: Stopping
) -> Solution:
    """Descend from `start`, which has only intercepts, or from zero if the rate is a number."""
    is_batch = options.solver == "gd"
    default_tol, default_max_iter = _BATCH_STOPPING if is_batch else _STOCHASTIC_STOPPING
    tol, max_iter = stopping.or_else(default_tol, default_max_iter)
    if options.rate is not None:
        scaling, start = Scaling.as_given(objective), np.zeros_like(start)
    elif is_batch or max_iter <= _WHITENING_EPOCHS:
        scaling = Scaling.standardised(objective)
    else:
        scaling = Scaling.standardised(objective).whitened()
    point = scaling.objective.start_at(start)
    descent = _GradientDescent(scaling, point, options, point.value)

    losses, converged, warning = [], False, out_of_iterations(max_iter) if tol else None
    for after in descent.epochs(max_iter, _CLOSING_EPOCHS):
        before, point = point, after
        losses.append(point.value)
        if options.target_loss is not None and point.value <= options.target_loss:
            converged = True
        elif tol or (is_batch and len(losses) == max_iter):
            converged = descent.is_near_optimum(point, tol or default_tol)
        if converged or (tol and objective.is_separated(point)):
            break
        if tol and is_batch and np.array_equal(point.coef, before.coef):
            warning = _STUCK
            break
    warning = None if converged else descent.likelier_cause(point, warning)
    return Solution(scaling.restored(point.coef), losses, converged, warning)


@np.errstate(over="ignore", invalid="ignore")
def resume(
    objective: LocalObjective, start: Floats, state: DescentState, options: DescentOptions
) -> tuple[Solution, DescentState]:
    """One more epoch, on rows that may be only a part of the data."""
    n_rows, scaling = objective.datafit.shape.n_rows, Scaling.as_given(objective)
    if options.rate is None:
        scaling = Scaling.standardised(objective, state.columns)
    first = scaling.objective.start_at(Solution(start.copy()).uncentred(-scaling.centre).coef)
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
        self._optimum: Solution | None = None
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
            coef = self._proximal_step(point, self.rate * self._step_sizes)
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

    def _proximal_step(self, point: Point, step_sizes: Floats) -> Floats:
        coef = point.coef - step_sizes * point.gradient
        if l1 := self._objective.penalty.l1:
            coef[:, :-1] = soft_threshold(coef[:, :-1], l1 * step_sizes[:-1])
        return coef

    def _unless_diverging(self, points: Iterator[Point]) -> Iterator[Point]:
        lowest, ceiling = self._first.value, 1e12 * self._first.value
        for point in points:
            if not self.rows and self._objective.is_squared:  # Any rise goes on for ever.
                ceiling = lowest * (1 + 1e-6) + 1e-12 * self._first.value
            if not point.value <= ceiling:
                raise self._diverged()
            lowest = min(lowest, point.value)
            yield point

    def is_near_optimum(self, point: Point, tol: float) -> bool:
        """Slow progress proves nothing. Once the slope is small, an exact solver finds the gap."""
        objective, tiny = self._objective, 1e-8 * self._first.value
        allowed = max(tol * max(point.value, tiny), self._rounding)
        if point.value <= allowed and objective.is_squared:  # No loss is below zero.
            return True
        if self._optimum is None:
            step = self._proximal_step(point, reciprocals(self._curvatures)) - point.coef
            if (step**2 * self._curvatures).max() / 2 > allowed:  # One coefficient gains more.
                return False
            start, share = point.coef.copy(), allowed / (point.value or 1)
            if len(start) > 1 and not objective.penalty.l1:
                start -= start.mean(axis=0)  # Adam shifts all classes alike, which Newton ignores.
            # Near a perfect fit, rounding can keep the solver from ever meeting a relative limit.
            is_perfect = objective.is_squared and point.value < tiny
            stopping = Stopping(1e-4 * share, 50) if is_perfect else Stopping(min(share, 1e-8))
            self._optimum = minimise(objective, start, stopping)
        return self._optimum.converged and point.value - self._optimum.losses[-1] <= allowed

    @cached_property
    def _curvatures(self) -> Floats:
        """A bound on the objective's second derivative in each coefficient."""
        datafit = self._objective.datafit
        return datafit.gram("diagonal")[1] / datafit.weight + self._objective.penalty.l2

    @cached_property
    def _rounding(self) -> float:
        """The squared loss that rounding alone would leave."""
        targets = self._objective.datafit.data.targets
        return float(4e-16 * np.abs(targets).max()) ** 2 if self._objective.is_squared else 0.0

    def likelier_cause(self, point: Point, warning: str | None) -> str | None:
        """Why the run has ended short of the optimum, if `warning` is not the best account."""
        if not self._is_automatic and point.value > self._first.value:
            if point.value > 10 * self._first.value:
                raise self._diverged()
            return "The loss ended higher than it began. The learning rate may be too large."
        if self._objective.is_separated(point):
            return SEPARABLE
        if warning and self._optimum and not self._objective.is_squared:
            return self._optimum.warning or warning
        return warning

    def _diverged(self) -> InputError:
        return InputError(
            f"Gradient descent diverged: the learning rate {self.rate:g} is too large "
            "for this data. Lower learning_rate, or leave it at 'auto'."
        )
