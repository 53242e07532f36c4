"""Gradient descent: the rate, the loss history and the decision to stop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fastmine._threads import Pool
from fastmine.data.design import Floats
from fastmine.errors import InputError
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
from fastmine.linear.solvers.epochs import Geometry, RowEpochs, batch_step
from fastmine.linear.solvers.proximal import minimise

DESCENTS = ("gd", "sgd", "minibatch", "adam")

_CLOSING_EPOCHS = 5  # The automatic rate falls over these, which takes noise out of the answer.
_CYCLES_FOR_A_THREAD = 400_000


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


class Descent:
    """One run on one target, or on all the classes."""

    def __init__(
        self, loss: LocalLoss, penalty: Penalty, fit_intercept: bool, settings: Settings
    ) -> None:
        make = Geometry.standardised if settings.rate is None else Geometry.as_given
        self._geometry, self._settings = make(loss, penalty, fit_intercept), settings
        self._objective = Objective(self._geometry.loss, penalty, fit_intercept)
        self._centre = self._geometry.loss.sample.design.centre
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
        point = self._begin(start if settings.rate is None else np.zeros_like(start))
        solution = Solution(start, [], False, out_of_iterations(max_iter) if tol else None)
        for epoch in range(1, max_iter + 1):
            self._epochs_left = max_iter - epoch
            point = self._epoch(point)
            solution.losses.append(point.value)
            if settings.target_loss is not None and point.value <= settings.target_loss:
                solution.converged = True
            elif tol or (self._is_batch and epoch == max_iter):
                solution.converged = self._is_near_optimum(point, tol or defaults[0])
            if solution.converged or (tol and self._objective.is_separated(point)):
                break
        solution.coef, solution.complaint = point.coef, self._complaint(solution, point)
        return solution.uncentred(self._centre)

    def resume(self, start: Floats, progress: Progress) -> Solution:
        """One more epoch, on rows that may be only a part of the data."""
        point = self._begin(Solution(start.copy()).uncentred(-self._centre).coef)
        if not self._is_batch:
            for kept, fresh in zip(progress.adam, self._rows.adam, strict=False):
                fresh[:] = kept
            progress.adam = self._rows.adam[:3]
        if self._settings.rate is None:  # No chunk's loss can tell when to slow down.
            self._rate = min(self._rate, self._top_rate / (1 + progress.n_batches / 20) ** 0.75)
        point = self._epoch(point)
        progress.n_batches += 1 if self._is_batch else self._n_rows // self._batch_size
        return Solution(point.coef, [point.value], False).uncentred(self._centre)

    def _begin(self, coef: Floats) -> Point:
        point, settings = self._objective.start_at(coef), self._settings
        self._first = self._lowest = point.value
        if not self._is_batch:
            self._rows = RowEpochs(self._geometry, len(coef), self._batch_size)
            if settings.solver == "adam":
                self._rows.start_adam((2 * point.value) ** 0.5 or 1.0)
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
            coef = self._row_step(point.coef, 0) if self._ahead is None else self._ahead
            return self._measure_and_go_on(coef) if self._epochs_left else self._objective.at(coef)

    def _row_step(self, coef: Floats, epochs_early: int) -> Floats:
        rate = self._rate
        if self._settings.rate is None and self._epochs_left is not None:
            rate *= min((self._epochs_left - epochs_early + 1) / _CLOSING_EPOCHS, 1.0)
        return self._rows.run(coef, rate, self._settings.random)

    def _measure_and_go_on(self, coef: Floats) -> Point:
        """An epoch can use only one thread, so the next runs while another finds this one's loss.

        A change of rate therefore takes effect an epoch late, with any number of threads.
        """

        def measure() -> Point:
            with np.errstate(over="ignore", invalid="ignore"):
                return self._objective_on_one_thread.at(coef)

        loss = self._geometry.loss
        is_large = loss.shape.pass_cost(len(coef)) > _CYCLES_FOR_A_THREAD
        pool = loss.sample.design.pool if is_large else Pool(1)
        tasks: list[Callable[[], Any]] = [partial(self._row_step, coef, 1), measure]
        self._ahead, point = pool.map(lambda task: task(), tasks)
        return point

    @cached_property
    def _objective_on_one_thread(self) -> Objective:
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
            self._rate = min(self._rate * 1.1, self._top_rate)
        elif trial.value <= 2 * point.value:
            self._rate /= 2
        else:
            self._rate, self._ahead = self._rate / 4, None
            self._rows.adam.first[:] = 0.0
            return point
        return trial

    def _is_near_optimum(self, point: Point, tol: float) -> bool:
        """Slow progress proves nothing. Once the slope is small, an exact solver finds the gap."""
        allowed = tol * max(point.value, 1e-8 * self._first)
        if self._optimum is None:
            if self._gain_in_sight(point) > allowed:
                return False
            self._optimum = minimise(self._objective, point.coef.copy(), Limits(min(tol, 1e-8)))
        return self._optimum.converged and point.value - self._optimum.losses[-1] <= allowed

    def _gain_in_sight(self, point: Point) -> float:
        """What the best change to one coefficient would surely gain."""
        reach = self._safe_geometry.reach
        step = batch_step(self._safe_geometry, point, 1.0) - point.coef
        return float((step**2 / np.where(reach > 0, reach, 1.0)).max()) / 2

    @cached_property
    def _safe_geometry(self) -> Geometry:
        """One in which a whole step for one coefficient never overshoots."""
        geometry, penalty = self._geometry, self._objective.penalty
        zero = np.zeros((1, len(geometry.reach)))
        squares = geometry.loss.without_targets.curvature(zero, "diagonal")[0, 1]
        curvatures = squares / geometry.loss.weight + penalty.l2
        reach = (geometry.reach > 0) / np.where(curvatures > 0, curvatures, np.inf)
        return Geometry(geometry.loss, penalty, reach, True)

    def _complaint(self, solution: Solution, point: Point) -> str | None:
        if solution.converged:
            return None
        if self._settings.rate is not None and point.value > self._first:
            if point.value > 10 * self._first:
                raise self._diverged()
            return "The loss ended higher than it began. The learning rate may be too large."
        if self._objective.is_separated(point):
            return SEPARABLE
        if solution.complaint and self._optimum and self._optimum.complaint:
            return self._optimum.complaint
        return solution.complaint

    def _diverged(self) -> InputError:
        return InputError(
            f"Gradient descent diverged: the learning rate {self._settings.rate:g} is too large "
            "for this data. Lower learning_rate, or leave it at 'auto'."
        )
