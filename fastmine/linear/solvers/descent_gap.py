"""Whether a descent is near its optimum. Slow progress proves nothing, so an exact solver says."""

from functools import cached_property

import numpy as np

from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import LocalObjective, Point
from fastmine.linear.solution import Solution, Stopping
from fastmine.linear.solvers.newton import minimise
from fastmine.linear.solvers.scaling import Scaling, proximal_step, reciprocals

_PERFECT = 1e-8  # Below this share of the loss without features, `tol` is a share of that instead.
_DOUBT = 0.1  # The part of `tol` that the exact solver's own gap may take.


class DescentGap:
    """`plain` has the best intercepts alone."""

    def __init__(self, objective: LocalObjective, plain: Floats, tol: float) -> None:
        self._objective, self._plain, self._tol = objective, plain, tol
        self._optimum: Solution | None = None

    def is_small(self, scaling: Scaling, point: Point) -> bool:
        objective, curvatures = scaling.objective, scaling.most_curvatures
        allowed = max(self._tol * point.value, self._least_allowed)
        if point.value <= allowed and objective.is_squared:  # No loss is below zero.
            return True
        if self._optimum is None:
            step = proximal_step(objective, point, reciprocals(curvatures)) - point.coef
            if (step**2 * curvatures).max() / 2 > allowed:  # One coefficient alone gains more.
                return False
            is_far = point.value > self._plain_value  # As a start that the caller chose may be.
            start = scaling.entered(self._plain) if is_far else point.coef
            share = _DOUBT * allowed / (point.value or 1)
            # Near a perfect fit, rounding can keep the solver from ever meeting a relative limit.
            is_perfect = objective.is_squared and allowed == self._least_allowed
            stopping = Stopping(1e-3 * share, 50) if is_perfect else Stopping(min(share, 1e-8))
            self._optimum = minimise(objective, start, stopping)
        gap = point.value - self._optimum.losses[-1]
        return self._optimum.converged and gap <= (1 - _DOUBT) * allowed

    @property
    def obstacle(self) -> str | None:
        """What kept the exact solver from a classifier's optimum, such as separable classes."""
        return self._optimum.warning if self._optimum and not self._objective.is_squared else None

    @cached_property
    def _plain_value(self) -> float:
        return self._objective.at(self._plain).value

    @cached_property
    def _least_allowed(self) -> float:
        objective = self._objective
        if not objective.is_squared:
            return 0.0
        rounding = float(4e-16 * np.abs(objective.datafit.data.targets).max()) ** 2
        return max(self._tol * _PERFECT * self._plain_value, rounding)
