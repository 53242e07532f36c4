"""Approximate inverses of the Hessian, and the choice among them."""

from typing import NamedTuple

import numpy as np

from fastmine.linear.design.costs import cholesky_cost
from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import Form, Objective, full_hessian
from fastmine.linear.solvers.factors import Cholesky

MAX_HESSIAN_SIDE = 6_000
_DAMPING = 1 + 1e-11  # Keeps collinear columns, and the softmax's spare direction, solvable.
# Cycles, as in `design.costs`: for an iteration, each coefficient, and each cell of a Hessian.
_CALL_CYCLES, _COEFFICIENT_CYCLES, _CELL_CYCLES = 150_000, 40, 10
_DIAGONAL_ITERATIONS = 8.0
_ROWS_PER_COEFFICIENT = 200


class Diagonal:
    """Each column's own curvature as if it were centred, or `floor` if that is more."""

    def __init__(self, curvature: Floats, l2: float, floor: float = 0.0) -> None:
        sums, squares = curvature[:, 0], curvature[:, 1]
        totals = sums[:, -1:]
        self._means = sums / np.where(totals > 0, totals, np.inf)
        self._means[:, -1] = 0.0
        variances = squares - self._means * sums
        variances[:, :-1] += l2
        is_curved = variances > 1e-13 * squares
        np.maximum(variances[:, :-1], floor, out=variances[:, :-1])
        self._inverse = np.divide(1.0, variances, out=np.zeros_like(variances), where=is_curved)

    def solve(self, gradient: Floats) -> Floats:
        step = self._means * -gradient[:, -1:]
        step += gradient
        step *= self._inverse
        step[:, -1] -= np.einsum("kj,kj->k", self._means, step)
        return step


class Factored:
    """A Hessian for all outputs together, or one that each output uses alone."""

    def __init__(self, matrix: Floats, l2: float, size: int) -> None:
        diagonal = matrix.diagonal() * _DAMPING
        diagonal.reshape(-1, size)[:, :-1] += l2
        self._factor = Cholesky(matrix, diagonal, 1e-13)

    def solve(self, gradient: Floats) -> Floats:
        return self._factor.solve(gradient.reshape(-1, self._factor.size)).reshape(gradient.shape)


class HessianEstimate(NamedTuple):
    """A way to build a preconditioner, and how many iterations that costs."""

    form: Form
    share: float
    cost: float

    def invert(self, curvature: Floats, l2: float, coef: Floats) -> Diagonal | Factored:
        if self.form == "diagonal":
            return Diagonal(curvature, l2)
        matrix = full_hessian(curvature, len(coef) if self.form == "full" else 1)
        return Factored(matrix, l2, coef.shape[1])


def hessian_estimates(objective: Objective, n_outputs: int) -> list[HessianEstimate]:
    """The preconditioners that fit in memory, from the roughest to the exact Hessian."""
    shape = objective.datafit.shape
    size, pass_cost = shape.n_columns + 1, shape.pass_cost(n_outputs)
    iteration = pass_cost + _CALL_CYCLES + _COEFFICIENT_CYCLES * size * n_outputs

    def costed(form: Form, n_blocks: int, share: float) -> HessianEstimate:
        reading, side = 2 * pass_cost + shape.gram_cost(n_blocks), n_blocks * size
        cycles = share * reading + cholesky_cost(side) + _CELL_CYCLES * side**2
        return HessianEstimate(form, share, cycles / iteration)

    found = [HessianEstimate("diagonal", 1.0, _DIAGONAL_ITERATIONS)]
    # Sparse columns are too often missing from a sample.
    share = 1.0 if shape.is_sparse else min(_ROWS_PER_COEFFICIENT * size / shape.n_rows, 1.0)
    if n_outputs > 1 and size <= MAX_HESSIAN_SIDE:
        found.append(costed("pooled", 1, share))
    if n_outputs * size <= MAX_HESSIAN_SIDE:
        if share < 0.25 and pass_cost > 4 * _CALL_CYCLES:
            found.append(costed("full", n_outputs, share))
        found.append(costed("full", n_outputs, 1.0))
    return found
