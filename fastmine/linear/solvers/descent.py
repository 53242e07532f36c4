"""Gradient descent: the rate, the loss history and the decision to stop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from fastmine._threads import Pool
from fastmine.errors import InputError
from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import (
    SEPARABLE,
    Limits,
    LocalLoss,
    Objective,
    Penalty,
    Point,
    Solution,
    inner,
    out_of_iterations,
)
from fastmine.linear.solvers.epochs import RowEpochs, batch_step
from fastmine.linear.solvers.geometry import Geometry, Spread
from fastmine.linear.solvers.proximal import minimise

DESCENTS = ("gd", "sgd", "minibatch", "adam")

_CLOSING_EPOCHS = 5  # The automatic rate falls over these, which takes noise out of the answer.
_PATIENT_EPOCHS = 20  # A descent that takes longer is probably held up by correlated columns.
_TELLING_ROWS = 16  # Fewer say little about the columns' scales.
_CYCLES_FOR_A_THREAD = 400_000
_STUCK = "The steps became too small to change anything short of the optimum. Use solver='auto'."


class Settings(NamedTuple):
    solver: str
    rate: float | None  # None: automatic.
    batch_size: int
    limits: Limits
    target_loss: float | None
    random: np.random.Generator


@dataclass(eq=False)
class Progress:
    """Where a descent stands between two calls of `partial_fit`."""

    n_batches: int = 0
    adam: tuple[Floats, ...] = ()
    loss: float = 0.0  # That of recent chunks, for Adam.
    spread: Spread | None = None


class Descent:
    """One run on one target, or on all the classes."""

    def __init__(
        self, loss: LocalLoss, penalty: Penalty, fit_intercept: bool, settings: Settings
    ) -> None:
        self._objective, self._settings = Objective(loss, penalty, fit_intercept), settings
        self._given = loss
        self._is_batch, self._n_rows = settings.solver == "gd", loss.shape.n_rows
        self._batch_size = 1 if settings.solver == "sgd" else min(settings.batch_size, self._n_rows)
        self._optimum: Solution | None = None
        self._rate = self._top_rate = 1.0
        self._epochs_left: int | None = None  # Not known to `partial_fit`.
        self._ahead: Floats | None = None  # The result of an epoch that has been run early.

    def run(self, start: Floats) -> Solution:
        """Descend from `start` if the rate is automatic, else from zero."""
        settings = self._settings
        defaults = (1e-12, 10_000) if self._is_batch else (1e-4, 1_000)
        tol, max_iter = settings.limits.or_else(*defaults)
        centre, axes = self._use(self._given), None
        point = self._begin(start if settings.rate is None else np.zeros_like(start))
        self._first = point.value
        solution = Solution(start, [], False, out_of_iterations(max_iter) if tol else None)
        for epoch in range(1, max_iter + 1):
            if epoch == _PATIENT_EPOCHS + 1 and settings.rate is None and not self._is_batch:
                point, axes = self._decorrelate(point)
            self._epochs_left, before = max_iter - epoch, point
            point = self._epoch(point)
            solution.losses.append(point.value)
            if settings.target_loss is not None and point.value <= settings.target_loss:
                solution.converged = True
            elif tol or (self._is_batch and epoch == max_iter):
                solution.converged = self._is_near_optimum(point, tol or defaults[0])
            if solution.converged or (tol and self._objective.is_separated(point)):
                break
            if tol and self._is_batch and np.array_equal(point.coef, before.coef):
                solution.complaint = _STUCK
                break
        solution.coef, solution.complaint = point.coef, self._complaint(solution, point)
        if axes is not None:
            solution.uncentred(self._geometry.loss.sample.design.centre)
            solution.coef[:, :-1] = solution.coef[:, :-1] @ axes.T
        return solution.uncentred(centre)

    def resume(self, start: Floats, progress: Progress) -> Solution:
        """One more epoch, on rows that may be only a part of the data."""
        centre = self._use(self._given, progress.spread)
        point = self._begin(Solution(start.copy()).uncentred(-centre).coef)
        self._first = point.value
        if self._settings.solver == "adam":
            # Steps in proportion to a few rows' own error would lean towards outliers.
            share = self._n_rows / (self._n_rows + 4 * _TELLING_ROWS) if progress.adam else 1.0
            progress.loss += share * (point.value - progress.loss)
            self._rows.start_adam(progress.loss)
            for kept, fresh in zip(progress.adam, self._rows.adam, strict=False):
                fresh[:] = kept
            progress.adam = self._rows.adam[:3]
        if spread := self._geometry.spread:  # No chunk's loss can tell when to slow down.
            self._rate = min(self._rate, self._top_rate / (1 + progress.n_batches / 20) ** 0.75)
            self._rate *= min(spread.n_rows / _TELLING_ROWS, 1.0) ** 2
            progress.spread = spread
        point = self._epoch(point)
        progress.n_batches += 1 if self._is_batch else self._n_rows // self._batch_size
        return Solution(point.coef, [point.value], False).uncentred(centre)

    def _use(self, loss: LocalLoss, earlier: Spread | None = None) -> Floats:
        """Set the coordinates to descend in, and give their centre."""
        problem = loss, self._objective.penalty, self._objective.fit_intercept
        if self._settings.rate is None:
            self._geometry = Geometry.standardised(*problem, earlier)
        else:
            self._geometry = Geometry.as_given(*problem)
        self._objective = replace(self._objective, loss=self._geometry.loss)
        return self._geometry.loss.sample.design.centre

    def _decorrelate(self, point: Point) -> tuple[Point, Floats | None]:
        """Go on along the principal axes if possible, and give them."""
        if (axes := self._geometry.principal_axes()) is None:
            return point, None
        coef, centre = point.coef.copy(), self._use(self._geometry.turned(axes))
        coef[:, :-1] = np.linalg.solve(axes, coef[:, :-1].T).T
        return self._begin(Solution(coef).uncentred(-centre).coef), axes

    def _begin(self, coef: Floats) -> Point:
        point, settings = self._objective.start_at(coef), self._settings
        self._lowest, self._ahead = point.value, None
        if not self._is_batch:
            self._rows = RowEpochs(self._geometry, len(coef), self._batch_size)
            self._rows.shuffle(settings.random)
            if settings.solver == "adam":
                self._rows.start_adam(point.value)
        if settings.rate is not None:
            overshoots = settings.rate * self._objective.penalty.l2 >= 1
            if overshoots and settings.solver in ("sgd", "minibatch"):
                raise self._diverged()
            self._rate = settings.rate
        elif not self._is_batch:
            self._top_rate = self._geometry.stable_rate(self._batch_size)
            self._top_rate *= 0.25 if settings.solver == "adam" else 1.0
            # With many batches to an epoch, a lower rate gets as far and leaves less noise.
            self._rate = min(self._top_rate, 50 * self._batch_size / self._n_rows)
        return point

    def _step(self, point: Point) -> Point:
        with np.errstate(over="ignore", invalid="ignore"):
            if self._is_batch:
                return self._objective.at(batch_step(self._geometry, point, self._rate))
            coef = self._ahead
            if coef is None:
                coef, _ = self._run_rows(point.coef, self._epochs_left, None)
            if not self._epochs_left:
                return self._objective.at(coef)
            self._ahead, point = self._run_rows(coef, self._epochs_left - 1, self._on_one_thread())
            return point

    def _run_rows(self, coef: Floats, epochs_left: int | None, measure: Objective | None) -> Any:
        """The coefficients after an epoch from `coef`, and the point at `coef` if it is wanted.

        An epoch can use only one thread, so it runs while another finds the loss of the one
        before. A change of rate therefore takes effect an epoch late, with any number of threads.
        """
        rate, loss = self._rate, self._geometry.loss
        if self._settings.rate is None and epochs_left is not None:
            rate *= min((epochs_left + 1) / _CLOSING_EPOCHS, 1.0)

        def alongside() -> Point | None:
            if epochs_left:
                self._rows.shuffle(self._settings.random)
            with np.errstate(over="ignore", invalid="ignore"):
                return measure.at(coef) if measure else None

        self._rows.advance()
        is_large = loss.shape.pass_cost(len(coef)) > _CYCLES_FOR_A_THREAD
        tasks: list[Callable[[], Any]] = [partial(self._rows.run, coef, rate), alongside]
        return (loss.sample.design.pool if is_large else Pool(1)).map(call, tasks)

    def _on_one_thread(self) -> Objective:
        loss = self._geometry.loss
        sample = loss.sample.with_design(replace(loss.sample.design, pool=Pool(1)))
        return replace(self._objective, loss=LocalLoss(sample, loss.kind))

    def _epoch(self, point: Point) -> Point:
        if self._settings.rate is not None:
            return self._fixed_epoch(point)
        return self._batch_epoch(point) if self._is_batch else self._row_epoch(point)

    def _fixed_epoch(self, point: Point) -> Point:
        point, ceiling = self._step(point), 1e12 * self._first
        if self._is_batch and self._objective.is_squared:
            ceiling = self._lowest * (1 + 1e-6) + 1e-12 * self._first  # Any rise goes on for ever.
        if not point.value <= ceiling:
            raise self._diverged()
        self._lowest = min(self._lowest, point.value)
        return point

    def _batch_epoch(self, point: Point) -> Point:
        """Halve the rate until the loss falls, then take the next from Barzilai and Borwein."""
        for _ in range(60):
            if (trial := self._step(point)).value <= point.value * (1 + 1e-15):
                change = trial.gradient - point.gradient
                bend = inner(change * self._geometry.reach, change)
                product = inner(trial.coef - point.coef, change)
                self._rate = product / bend if product > 0 and bend > 0 else 1.0
                return trial
            self._rate /= 2
        return point

    def _row_epoch(self, point: Point) -> Point:
        """Speed up a little while the loss falls, and slow down when noise makes it rise."""
        trial = self._step(point)
        if trial.value <= point.value:
            self._rate = min(self._rate * 1.2, self._top_rate)
        elif trial.value <= 2 * point.value:
            self._rate /= 1.5
        else:
            self._rate, self._ahead = self._rate / 4, None
            self._rows.adam.first[:] = 0.0
            return point
        return trial

    def _is_near_optimum(self, point: Point, tol: float) -> bool:
        """Slow progress proves nothing. Once the slope is small, an exact solver finds the gap."""
        allowed = max(tol * max(point.value, 1e-8 * self._first), self._rounding)
        if point.value <= allowed and self._objective.is_squared:  # No loss is below zero.
            return True
        if self._optimum is None:
            if self._gain_in_sight(point) > allowed:
                return False
            self._optimum = self._optimum_from(point, allowed)
        return self._optimum.converged and point.value - self._optimum.losses[-1] <= allowed

    def _optimum_from(self, point: Point, allowed: float) -> Solution:
        objective, start, share = self._objective, point.coef.copy(), allowed / (point.value or 1)
        if len(start) > 1 and not objective.penalty.l1:
            start -= start.mean(axis=0)  # Adam shifts all classes alike; Newton never undoes that.
        # Near a perfect fit, rounding can keep the solver from ever meeting a relative limit.
        is_tiny = objective.is_squared and point.value < 1e-8 * self._first
        limits = Limits(1e-4 * share, 50) if is_tiny else Limits(min(share, 1e-8))
        return minimise(objective, start, limits)

    @cached_property
    def _rounding(self) -> float:
        """The squared loss that rounding alone would leave."""
        largest = np.abs(self._given.sample.targets).max() if self._objective.is_squared else 0.0
        return float(4e-16 * largest) ** 2

    def _gain_in_sight(self, point: Point) -> float:
        """What the best change to one coefficient would surely gain."""
        safe = self._geometry.safe
        step = batch_step(safe, point, 1.0) - point.coef
        return float((step**2 / np.where(safe.reach > 0, safe.reach, 1.0)).max()) / 2

    def _complaint(self, solution: Solution, point: Point) -> str | None:
        if solution.converged:
            return None
        if self._settings.rate is not None and point.value > self._first:
            if point.value > 10 * self._first:
                raise self._diverged()
            return "The loss ended higher than it began. The learning rate may be too large."
        if self._objective.is_separated(point):
            return SEPARABLE
        if solution.complaint and self._optimum and not self._objective.is_squared:
            return self._optimum.complaint or solution.complaint
        return solution.complaint

    def _diverged(self) -> InputError:
        return InputError(
            f"Gradient descent diverged: the learning rate {self._settings.rate:g} is too large "
            "for this data. Lower learning_rate, or leave it at 'auto'."
        )
