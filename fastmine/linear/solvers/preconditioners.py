"""Approximate inverses of the Hessian, and the choice among them."""

from typing import NamedTuple

import numpy as np

from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import Form, Objective, full_hessian
from fastmine.linear.solvers.factors import Cholesky

MAX_HESSIAN_SIDE = 6_000
_DAMPING = 1 + 1e-11  # Keeps collinear columns, and the softmax's spare direction, solvable.
_CALL_CYCLES = 150_000  # What an iteration costs in Python, whatever the data.
_ROWS_PER_COEFFICIENT = 200


class Diagonal:
    """Each column's own curvature as if it were centred, or `floor` if that is more."""

    def __init__(self, curvature: Floats, l2: float, floor: float = 0.0) -> None:
        sums, squares = curvature[:, 0], curvature[:, 1]
        totals = sums[:, -1:]
        self._means = sums / np.where(totals > 0, totals, np.inf)
        self._means[:, -1] = 0.0
        spreads = squares - self._means * sums
        spreads[:, :-1] += l2
        is_curved = spreads > 1e-13 * squares
        np.maximum(spreads[:, :-1], floor, out=spreads[:, :-1])
        self._inverse = np.divide(1.0, spreads, out=np.zeros_like(spreads), where=is_curved)

    def solve(self, gradient: Floats) -> Floats:
        step = self._means * -gradient[:, -1:]
        step += gradient
        step *= self._inverse
        step[:, -1] -= np.einsum("kj,kj->k", self._means, step)
        return step


def usual_curvature(curvature: Floats, l2: float, n_rows: int) -> float:
    """A floor for `Diagonal`: about the mean of the Hessian's n large eigenvalues.

    With fewer rows than columns, most directions curve by the penalty alone, and so all alike.
    Scaling would undo that, so it is kept for the columns that stand out.
    """
    squares = curvature[:, 1, :-1].mean(axis=0)
    if not l2 or n_rows >= len(squares):
        return 0.0
    kept = len(squares) - n_rows // 10 - 1
    return float((np.partition(squares, kept)[:kept] + l2).sum()) / n_rows


class Factored:
    """A Hessian for all outputs together, or one that each output uses alone."""

    def __init__(self, matrix: Floats, l2: float, size: int) -> None:
        diagonal = matrix.diagonal() * _DAMPING
        diagonal.reshape(-1, size)[:, :-1] += l2
        self._factor = Cholesky(matrix, diagonal, 1e-13)

    def solve(self, gradient: Floats) -> Floats:
        return self._factor.solve(gradient.reshape(-1, self._factor.size)).reshape(gradient.shape)


class Recipe(NamedTuple):
    """A way to build a preconditioner, and how many iterations that costs."""

    form: Form
    share: float
    price: float

    def build(self, objective: Objective, coef: Floats) -> Diagonal | Factored:
        curvature = objective.curvature(coef, self.form, self.share)
        return self.invert(curvature, objective, coef)

    def invert(self, curvature: Floats, objective: Objective, coef: Floats) -> Diagonal | Factored:
        l2 = objective.penalty.l2
        if self.form == "diagonal":
            return Diagonal(
                curvature, l2, usual_curvature(curvature, l2, objective.loss.shape.n_rows)
            )
        matrix = full_hessian(curvature, len(coef) if self.form == "full" else 1)
        return Factored(matrix, l2, coef.shape[1])


def recipes(objective: Objective, n_outputs: int) -> list[Recipe]:
    """The preconditioners that fit in memory, from the roughest to the exact Hessian."""
    shape = objective.loss.shape
    size, pass_cost = shape.n_columns + 1, shape.pass_cost(n_outputs)
    iteration = pass_cost + _CALL_CYCLES + 40 * size * n_outputs

    def priced(form: Form, n_blocks: int, share: float) -> Recipe:
        reading = 2 * pass_cost + n_blocks * (n_blocks + 1) / 2 * shape.products_cost()
        side = n_blocks * size
        return Recipe(form, share, (share * reading + side**3 / 40 + 10 * side**2) / iteration)

    found = [Recipe("diagonal", 1.0, 8.0)]
    # Sparse columns are too often missing from a sample.
    share = 1.0 if shape.is_sparse else min(_ROWS_PER_COEFFICIENT * size / shape.n_rows, 1.0)
    if n_outputs > 1 and size <= MAX_HESSIAN_SIDE:
        found.append(priced("pooled", 1, share))
    if n_outputs * size <= MAX_HESSIAN_SIDE:
        if share < 0.25 and pass_cost > 4 * _CALL_CYCLES:
            found.append(priced("full", n_outputs, share))
        found.append(priced("full", n_outputs, 1.0))
    return found
