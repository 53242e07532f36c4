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
_ROWS_PER_COEFFICIENT = 200
_FIRST_BUDGET, _STEP_BUDGET = 30, 3  # In iterations: about the least that a fit, or a step, takes.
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
        if share < 0.25 and exact.cost > _STEP_BUDGET:
            found.append(costed("full", share, n_pairs, 1, n_outputs * size))
        found.append(exact)
    return found


class Preconditioner:
    """The one in use, which is built anew or traded up as iterations are spent."""

    def __init__(self, objective: Objective, n_outputs: int, is_free: Any = True) -> None:
        """Its solutions are zero except at the coefficients that are free."""
        self._estimates, self._is_free = _estimates(objective, n_outputs), is_free
        self._total, self._since_built, self._is_careful = 0.0, np.inf, False
        self._model: Quadratic | None = None
        # With a choice of optima, only steps that treat all columns alike keep to the least norm.
        self._is_even = objective.is_squared and not any(objective.penalty)
        self._gains: deque[float] = deque([-np.inf], _LOOK_BACK)

    def refresh(self, model: Quadratic, is_careful: bool) -> None:
        """Before each Newton step."""
        if is_careful != self._is_careful:
            self._is_careful, self._since_built = is_careful, np.inf
        self._total += 1
        self._since_built += 1
        if self._trade_up() or self._since_built + _STEP_BUDGET >= self._estimates[0].cost:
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
        """An estimate that costs no more than the least that any fit takes is bought at once."""
        if len(self._estimates) == 1:
            return False
        current, following = self._estimates[:2]
        is_first = current.form == "diagonal"
        budget = _FIRST_BUDGET + self._total if is_first else _STEP_BUDGET + self._total / 3
        if following.cost > budget:
            return False
        del self._estimates[0]
        self._trade_up()
        return True

    def _build(self, model: Quadratic) -> None:
        (form, share, _), l2 = self._estimates[0], model.objective.penalty.l2
        hessian, (n_outputs, size) = model.hessian(form, share), model.point.coef.shape
        self._inverse: _Diagonal | _Factored
        if form == "diagonal":
            floor = hessian[0, 1, :-1].max() * self._is_even
            self._inverse = _Diagonal(hessian, l2, self._is_free, floor)
        else:
            matrices = full_hessian(hessian, n_outputs)[None] if form == "full" else hessian
            diagonals = matrices.diagonal(0, 1, 2).reshape(-1, size).copy()
            diagonals[:, :-1] += l2
            pool = model.objective.datafit.pool
            self._inverse = _Factored(matrices, diagonals * self._is_free, self._is_careful, pool)
        self._model, self._since_built = model, 0

    def is_exact_for(self, model: Quadratic) -> bool:
        return self._model is model and self._estimates[0][:2] == ("full", 1.0)

    def solve(self, gradient: Floats) -> Floats:
        """Softmax is blind to what all classes share, so that is left out where all are free."""
        if len(gradient) == 1 or self._is_free is not True:
            return self._inverse.solve(gradient)
        step = self._inverse.solve(gradient - gradient.sum(axis=0) / len(gradient))
        step -= step.sum(axis=0) / len(step)
        return step
