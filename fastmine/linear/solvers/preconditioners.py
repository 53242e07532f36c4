"""Approximate inverses of the Hessian, and when a better one is worth its cost.

One is bought once the iterations so far have cost about as much as it does. No problem then costs
more than a small multiple of what the best choice in hindsight would have.
"""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from fastmine._threads import Pool
from fastmine.linear.design.costs import cholesky_cost
from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import Objective, full_hessian
from fastmine.linear.solvers.factors import Cholesky
from fastmine.linear.solvers.quadratic import Form, Quadratic

MAX_HESSIAN_SIDE = 6_000
_MOST_CELLS = MAX_HESSIAN_SIDE**2
_RIDGE = 1e-11  # Keeps collinear columns, and the softmax's spare direction, solvable.
# Cycles, as in `design.costs`: for an iteration, each coefficient, and each cell of a Hessian.
_CALL_CYCLES, _COEFFICIENT_CYCLES, _CELL_CYCLES = 150_000, 10, 10
_ROWS_PER_COEFFICIENT = 400
_STEP_BUDGET = 3  # In iterations: about the least that a step takes.
# What a better estimate than each may cost: iterations, and a share of those so far.
_BUDGETS = {"diagonal": (30, 1.0), "blocks": (_STEP_BUDGET, 1 / 3), "full": (0, 1 / 4)}
_NULL = 1e-3 / _RIDGE
_NEAR = 3e-3  # Of the loss.
_SETTLED = 1e-10
_LOOK_BACK, _MOST_EVEN_ITERATIONS = 5, 5_000


class _Diagonal:
    """Each column's own curvature as if it were centred, or `floor` if that is more."""

    def __init__(self, hessian: Floats, l2: float, is_free: Any, floor: float) -> None:
        sums, squares = hessian[:, 0], hessian[:, 1]
        totals = sums[:, -1:]
        self._means = sums / np.where(totals > 0, totals, np.inf)
        self._means[:, -1] = 0.0
        variances = np.maximum(squares - self._means * sums, _RIDGE * squares)
        variances[:, :-1] = np.maximum(variances[:, :-1] + l2, floor)
        self._inverse = is_free / np.where(variances > 0, variances, np.inf)

    def solve(self, gradient: Floats) -> Floats:
        step = self._means * -gradient[:, -1:]
        step += gradient
        step *= self._inverse
        step[:, -1] -= np.einsum("kj,kj->k", self._means, step)
        return step


class _Factored:
    """A Hessian for all outputs together, or one for each.

    A small ridge shares a step among collinear columns, but magnifies the rounding along their
    null direction. Where every digit counts, such a column gets its whole diagonal instead.
    """

    def __init__(self, matrices: Floats, diagonals: Floats, is_careful: bool, pool: Pool) -> None:
        def factorised(part: tuple[Floats, Floats]) -> Cholesky:
            matrix, diagonal = part
            if not is_careful:
                return Cholesky(matrix, diagonal * (1 + _RIDGE), _RIDGE, is_floored=True)
            factor = Cholesky(matrix, diagonal, _RIDGE)
            dependent = factor.is_dependent & (diagonal > 0)
            factor.triangle.reciprocals[dependent] = diagonal[dependent] ** -0.5
            return factor

        parts = zip(matrices, diagonals.reshape(len(matrices), -1), strict=True)
        self._factors = pool.map(factorised, parts)

    @property
    def n_null_directions(self) -> int:
        """Those that little but the ridge holds."""
        triangles = [factor.triangle for factor in self._factors]
        return sum(int((one.reciprocals**2 * one.diagonal > _NULL).sum()) for one in triangles)

    def solve(self, gradient: Floats) -> Floats:
        parts = zip(self._factors, gradient.reshape(len(self._factors), 1, -1), strict=True)
        return np.array([factor.solve(part) for factor, part in parts]).reshape(gradient.shape)


class _Estimate(NamedTuple):
    """A way to estimate the Hessian, and how many iterations that costs."""

    form: Form
    share: float
    cost: float


def _estimates(objective: Objective, n_outputs: int) -> list[_Estimate]:
    """Those that fit in memory, from the roughest to the exact Hessian."""
    shape = objective.datafit.shape
    size, pass_cost = shape.n_columns + 1, shape.pass_cost(n_outputs)
    iteration = pass_cost + _CALL_CYCLES + _COEFFICIENT_CYCLES * size * n_outputs

    def costed(form: Form, share: float, grams: float, n_factors: int, side: int) -> _Estimate:
        reading = pass_cost + grams * shape.gram_cost()
        factorising = n_factors * (cholesky_cost(side) + _CELL_CYCLES * side**2 + _CALL_CYCLES)
        return _Estimate(form, share, (share * reading + factorising) / iteration)

    found = [_Estimate("diagonal", 1.0, 1.0)]
    if objective.is_squared and objective.penalty.is_smooth:  # Or else the closed form is used.
        return found
    # Sparse columns are too often missing from a sample.
    share = 1.0 if shape.is_sparse else min(_ROWS_PER_COEFFICIENT * size / shape.n_rows, 1.0)
    if n_outputs > 1 and n_outputs * size**2 <= _MOST_CELLS:
        found.append(costed("blocks", share, min(n_outputs, 3), n_outputs, size))
    if n_outputs * size <= MAX_HESSIAN_SIDE:
        n_pairs = n_outputs * (n_outputs + 1) / 2
        exact = costed("full", 1.0, n_pairs, 1, n_outputs * size)
        if share < 0.25 and exact.cost > 1:
            found.append(costed("full", share, n_pairs, 1, n_outputs * size))
        found.append(exact)
    return found


class Preconditioner:
    """The one in use, which is built anew or traded up as iterations are spent."""

    def __init__(self, objective: Objective, n_outputs: int, is_free: Any = True) -> None:
        """Its solutions are zero except at the coefficients that are free."""
        self._estimates, self._is_free = _estimates(objective, n_outputs), is_free
        self._total, self._since_built, self._is_careful = 0.0, np.inf, False
        self._inverse: _Diagonal | _Factored
        self._loss, self._is_near = np.inf, False  # The loss when it was built.
        # With a choice of optima, only steps that treat all columns alike keep to the least norm.
        self._is_even = objective.is_squared and not any(objective.penalty)
        self._gains: deque[float] = deque([-np.inf], _LOOK_BACK)

    def refresh(self, model: Quadratic, is_careful: bool) -> None:
        """Before each Newton step."""
        if is_careful and not self._is_careful:
            self._is_careful, self._since_built = is_careful, np.inf
        self._total += 1
        self._since_built += 1
        # Near the point that it was built at, a new estimate would be hardly better.
        self._is_near = abs(model.point.loss - self._loss) <= _NEAR * model.point.loss
        head_start = -_STEP_BUDGET if self._is_near and not self.is_exact else _STEP_BUDGET
        if self._trade_up() or self._since_built + head_start >= self._estimates[0].cost:
            self._build(model)

    def note_iteration(self, model: Quadratic, gain: float) -> bool:
        """Gives true if the preconditioner has changed."""
        self._total += 1
        self._since_built += 1
        is_settled = gain - self._gains[0] <= _SETTLED * max(model.point.value - gain, 1e-6 * gain)
        self._gains.append(gain)
        if self._is_even and (is_settled or self._total > _MOST_EVEN_ITERATIONS):
            self._is_even = False
        elif not self._trade_up():
            return False
        self._build(model)
        return True

    def _trade_up(self) -> bool:
        if len(self._estimates) == 1:
            return False
        current, following = self._estimates[:2]
        head_start, share = _BUDGETS[current.form]
        if following.cost > head_start + share * self._total:
            return False
        del self._estimates[0]
        self._trade_up()
        return True

    def _build(self, model: Quadratic) -> None:
        (form, share, _), l2 = self._estimates[0], model.objective.penalty.l2
        hessian, (n_outputs, size) = model.hessian(form, share), model.point.coef.shape
        if form == "diagonal":
            floor = hessian[0, 1, :-1].max() * self._is_even
            self._inverse = _Diagonal(hessian, l2, self._is_free, floor)
        else:
            matrices = full_hessian(hessian, n_outputs)[None] if form == "full" else hessian
            diagonals = matrices.diagonal(0, 1, 2).reshape(-1, size).copy()
            diagonals[:, :-1] += l2
            pool = model.objective.datafit.pool
            self._inverse = _Factored(matrices, diagonals * self._is_free, self._is_careful, pool)
        self._loss, self._is_near, self._since_built = model.point.loss, True, 0

    @property
    def is_whole_hessian(self) -> bool:
        """Or a good estimate of it."""
        return self._is_near and self._estimates[0].form == "full"

    def beware_of_nulls(self, model: Quadratic) -> None:
        """Before iterations that may go down to the gradient's rounding."""
        if isinstance(self._inverse, _Factored) and not self._is_careful:
            n_spare = len(model.point.coef) > 1 and self._estimates[0].form == "full"
            if self._inverse.n_null_directions > n_spare:
                self.refresh(model, is_careful=True)

    @property
    def is_fresh(self) -> bool:
        return self._since_built == 0

    @property
    def is_exact(self) -> bool:
        return self._estimates[0][:2] == ("full", 1.0)

    def solve(self, gradient: Floats) -> Floats:
        """Softmax is blind to what all classes share, so that is left out where all are free."""
        if len(gradient) == 1 or self._is_free is not True:
            return self._inverse.solve(gradient)
        step = self._inverse.solve(gradient - gradient.sum(axis=0) / len(gradient))
        step -= step.sum(axis=0) / len(step)
        return step
