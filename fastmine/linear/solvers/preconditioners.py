"""Approximate inverses of the Hessian, and when a better one is worth its cost.

One is bought once the iterations so far have cost about as much as it does. No problem then costs
more than a small multiple of what the best choice in hindsight would have.
"""

from collections import deque
from typing import Any, Literal, NamedTuple

import numpy as np

from fastmine._threads import Pool
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.costs import CALL_CYCLES, cholesky_cost, pool_for
from fastmine.linear.design.matrices import NO_FLOATS, Floats, Indices, SparseDesign
from fastmine.linear.design.products import combine_rows, row_products, scores, with_intercepts
from fastmine.linear.objective import Objective, full_hessian
from fastmine.linear.solvers.factors import Cholesky, solve_each
from fastmine.linear.solvers.quadratic import ROWS_PER_BLOCK_COLUMN, Quadratic

MAX_HESSIAN_SIDE = 6_000
_MOST_CELLS = MAX_HESSIAN_SIDE**2
_RIDGE = 1e-11  # Keeps collinear columns, and the softmax's spare direction, solvable.
_LIGHT = 0.3  # Of the L2 penalty: a column that curves less needs no place in a block.
_MOST_CHOSEN = 0.75  # Of the columns. More are quicker to read all together.
_MOST_DEFLATED, _DEFLATED_PER_ROW = 300, 8  # Columns, and their entries in an average row.
_UNEVEN, _WIDEST_DEFLATION = 8, 1e6  # Ratios of variances: from what pays to what is safe.
# Cycles, as in `design.costs`: for each coefficient in an iteration, and each cell of a Hessian.
_COEFFICIENT_CYCLES, _CELL_CYCLES = 10, 10
_STEP_BUDGET = 3  # In iterations: about the least that a step takes.
# What a better estimate than each may cost: iterations, and a share of those so far.
_BUDGETS = {"diagonal": (30, 1.0), "blocks": (_STEP_BUDGET, 1 / 3)}
_DEAR = 10  # Iterations. A whole Hessian that costs fewer needs no rougher estimate first.
_NULL = 1e-3 / _RIDGE  # Little but the ridge holds a column whose inverse pivot is more.
_NEAR, _LAST_GAIN = 3e-3, 1e-7  # Of the loss.
_SETTLED = 1e-10
_LOOK_BACK, _BEFORE_DEFLATING, _MOST_EVEN_ITERATIONS = 5, 30, 5_000


class _Diagonal:
    """Each column's own curvature, as if it were centred."""

    def __init__(self, model: Quadratic, is_free: Any) -> None:
        sums, squares = model.hessian("diagonal").transpose(1, 0, 2)
        totals = sums[:, -1:]
        self._means = sums / np.where(totals > 0, totals, np.inf)
        self._means[:, -1] = 0.0
        variances = np.maximum(squares - self._means * sums, _RIDGE * squares)
        variances[:, :-1] += model.objective.penalty.l2
        self.curvatures = variances
        self._inverse = is_free / np.where(variances > 0, variances, np.inf)

    def solve(self, gradient: Floats) -> Floats:
        step = self._means * -gradient[:, -1:]
        step += gradient
        self._divide(step)
        step[:, -1] -= np.einsum("kj,kj->k", self._means, step)
        return step

    def _divide(self, step: Floats) -> None:
        step *= self._inverse


class _Even(_Diagonal):
    """For least squares, where only steps that are mixes of the rows lead to the minimum norm.

    Scaling a column would leave those mixes. But the Hessian's own columns are among them, and
    the heaviest lie near its top eigenvectors, so steps can be shortened along those alone.

    Nicolaides, "Deflation of conjugate gradients with applications to boundary value problems"
    (1987).
    """

    def __init__(self, model: Quadratic, most_deflated: int) -> None:
        super().__init__(model, True)
        inverse, means = self._inverse[0, :-1], self._means[0, :-1]
        order = np.argsort(inverse)[np.count_nonzero(inverse == 0) :]  # The heaviest first.
        heavy = order[:-1][:most_deflated]
        is_uneven = len(heavy) and inverse[order[len(heavy)]] > _UNEVEN * inverse[order[0]]
        self._columns = _gram_columns(model.rows.datafit.data, heavy, means) if is_uneven else None
        heavy = order[: self._columns.n_rows - 1 if self._columns else 0]
        if len(order):  # The heavy columns are brought down to the next.
            inverse[:] = min(inverse[order[len(heavy)]], _WIDEST_DEFLATION * inverse[order[0]])
        if self._columns:
            self._heavy_means = means[heavy]
            products = self._centred(self._centred(row_products(self._columns, NO_FLOATS)).T)
            self._factor = Cholesky(np.ascontiguousarray(products), products.diagonal(), 1e-6)
            corner = self._columns.source[:-1][:, heavy].toarray()
            self._corner = (corner - np.outer(means[heavy], means[heavy])) / inverse[0]

    def _centred(self, products: Floats) -> Floats:
        """Products with the Hessian's columns, from those with the Gram matrix's and the means."""
        return products[:, :-1] - products[:, -1:] * self._heavy_means

    def _divide(self, step: Floats) -> None:
        if self._columns:
            along = self._centred(scores(self._columns, with_intercepts(step[:, :-1], 0.0)))
            parts = self._factor.solve(along)
            parts -= self._factor.solve(np.einsum("kj,ij->ki", parts, self._corner))
            parts = with_intercepts(parts, -(parts * self._heavy_means).sum())
            step[:, :-1] -= combine_rows(self._columns, parts)[:, :-1]
        step *= self._inverse


def _gram_columns(data: Dataset, wanted: Indices, means: Floats) -> SparseDesign | None:
    """As rows: the first of them that hold no more entries than sparse data does, then `means`."""
    from scipy import sparse

    if not isinstance(design := data.design, SparseDesign):
        return None

    def first(lines: Any, n_entries: int) -> Any:
        return lines[: lines.indptr.searchsorted(n_entries, "right") - 1]

    lines = first(design.source[:, wanted].T.tocsr(), _DEFLATED_PER_ROW * design.n_rows)
    lines.data *= data.shares()[lines.indices]
    lines = first(lines @ design.source, design.n_entries)
    matrix = sparse.vstack([lines, sparse.csr_array(means[None])], "csr")
    return SparseDesign.from_csr(matrix, design.pool) if lines.shape[0] else None


def _factorised(
    matrix: Floats, diagonal: Floats, is_careful: bool, pool: Pool | None = None
) -> Cholesky:
    """A small ridge shares a step among collinear columns, but magnifies the rounding along their
    null direction. Where every digit counts, such a column gets its whole diagonal instead.
    """
    if not is_careful:
        return Cholesky(matrix, diagonal * (1 + _RIDGE), _RIDGE, is_floored=True, pool=pool)
    factor = Cholesky(matrix, diagonal, _RIDGE, pool=pool)
    dependent = factor.is_dependent & (diagonal > 0)
    factor.triangle.reciprocals[dependent] = diagonal[dependent] ** -0.5
    return factor


class _Blocks:
    """A Hessian for each output, on the columns that the penalty does not outweigh."""

    def __init__(self, model: Quadratic, is_free: Any, is_careful: bool) -> None:
        l2, (n_outputs, width) = model.objective.penalty.l2, model.point.coef.shape
        ridges = l2 * (np.arange(width) < width - 1)
        self.curvatures = exact = (model.hessian("diagonal")[:, 1] + ridges) * is_free
        size = (exact[:, :-1] > (1 + _LIGHT) * l2).sum(axis=1).max(initial=1)
        size = width - 1 if size > _MOST_CHOSEN * width else size
        columns = np.full((n_outputs, size + 1), width - 1)
        columns[:, :-1] = np.sort(np.argsort(-exact[:, :-1])[:, :size])
        self._places = columns + width * np.arange(n_outputs)[:, None]
        self._inverse, exact = 1 / np.where(exact > 0, exact, np.inf), exact.take(self._places)
        blocks = model.mean(lambda rows: rows.blocks(columns))
        # The rows that a block leaves out still add to its diagonal.
        diagonals = np.maximum(blocks.diagonal(0, 1, 2) + ridges[columns], exact)
        diagonals[exact == 0] = blocks[exact == 0] = 0.0
        self._pool = model.objective.datafit.pool
        self.factors = pool_for(self._pool, cholesky_cost(size)).map(
            lambda at: _factorised(blocks[at], diagonals[at], is_careful), range(n_outputs)
        )

    def solve(self, gradient: Floats) -> Floats:
        step = gradient * self._inverse
        step.put(self._places, solve_each(self.factors, gradient.take(self._places), self._pool))
        return step


class _Whole:
    """The Hessian of all outputs together."""

    def __init__(self, model: Quadratic, is_free: Any, is_careful: bool) -> None:
        matrix = full_hessian(model.hessian("full"), len(model.point.coef))
        self.curvatures = diagonal = matrix.diagonal().reshape(model.point.coef.shape).copy()
        diagonal[:, :-1] += model.objective.penalty.l2
        pool = model.objective.datafit.pool
        self.factors = [_factorised(matrix, (diagonal * is_free).ravel(), is_careful, pool)]

    def solve(self, gradient: Floats) -> Floats:
        return self.factors[0].solve(gradient.reshape(1, -1)).reshape(gradient.shape)


class _Estimate(NamedTuple):
    """A way to estimate the Hessian, and how many iterations that costs."""

    form: Literal["diagonal", "blocks", "full"]
    cost: float


def _estimates(objective: Objective, n_outputs: int) -> list[_Estimate]:
    """Those that fit in memory, from the roughest to the exact Hessian."""
    shape = objective.datafit.shape
    size, pass_cost = shape.n_columns + 1, shape.pass_cost(n_outputs)
    iteration = pass_cost + CALL_CYCLES + _COEFFICIENT_CYCLES * size * n_outputs

    def cost(grams: float, n_factors: int, side: int) -> float:
        factorising = n_factors * (cholesky_cost(side) + _CELL_CYCLES * side**2 + CALL_CYCLES)
        return (pass_cost + grams + factorising) / iteration

    found = [_Estimate("diagonal", 1.0)]
    if objective.is_squared and objective.penalty.is_smooth:  # Or else the closed form is used.
        return found
    n_near = min(ROWS_PER_BLOCK_COLUMN * size, shape.n_rows / max(n_outputs / 2, 2))
    each = shape.gram_cost() * n_near / shape.n_rows + 2 * CALL_CYCLES
    blocks = _Estimate("blocks", cost(n_outputs * each + pass_cost, n_outputs, size))
    full = _Estimate("full", cost(shape.gram_cost(n_outputs), 1, n_outputs * size))
    has_room = n_outputs * size <= MAX_HESSIAN_SIDE
    is_whole_dear = full.cost > max(1.5 * blocks.cost, _DEAR) or not has_room
    if is_whole_dear and not objective.is_squared and n_outputs * size**2 <= _MOST_CELLS:
        found.append(blocks)
    return [*found, full] if has_room else found


class Preconditioner:
    """The one in use, which is built anew or traded up as iterations are spent."""

    def __init__(self, objective: Objective, n_outputs: int, is_free: Any = True) -> None:
        """Its solutions are zero except at the coefficients that are free."""
        self._estimates, self._is_free = _estimates(objective, n_outputs), is_free
        self._total, self._since_built, self._is_careful = 0.0, np.inf, False
        self._inverse: _Diagonal | _Blocks | _Whole
        self._loss, self._is_near = np.inf, False  # The loss when it was built.
        self._value = np.inf  # Of the objective, before the last step.
        self._share = 1.0  # Of the rows, in the model that it was built for.
        self._is_even = objective.is_squared and not any(objective.penalty)
        self._gains: deque[float] = deque([-np.inf], _LOOK_BACK)

    def refresh(self, model: Quadratic, is_careful: bool) -> None:
        """Before each Newton step."""
        if is_careful > self._is_careful or model.share > self._share:
            self._is_careful, self._since_built = self._is_careful or is_careful, np.inf
            self._is_even = False
        self._total += 1
        self._since_built += 1
        # Near the point that it was built at, a new estimate would be hardly better. But the
        # whole Hessian, if it is fresh, needs no iterations.
        self._is_near = abs(model.point.loss - self._loss) <= _NEAR * model.point.loss
        gain, self._value = abs(self._value - model.point.value), model.point.value
        if not self._is_near or (self._is_whole and not model.sample):
            budget = self._since_built + _STEP_BUDGET
        else:
            is_ending = gain <= _LAST_GAIN * self._value and self._since_built < np.inf
            budget = 0 if is_ending else self._since_built - _STEP_BUDGET
        if (budget > 0 and self._trade_up()) or budget >= self._estimates[0].cost:
            self._build(model)

    def note_iteration(self, model: Quadratic, gain: float) -> bool:
        """Gives true if the preconditioner has changed."""
        self._total += 1
        self._since_built += 1
        is_settled = gain - self._gains[0] <= _SETTLED * max(model.point.value - gain, 1e-6 * gain)
        self._gains.append(gain)
        if self._is_even and (is_settled or self._total > _MOST_EVEN_ITERATIONS):
            self._is_even = False
        elif not (self._trade_up() or (self._is_even and self._total == _BEFORE_DEFLATING)):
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
        if (form := self._estimates[0].form) != "diagonal":
            kind = _Whole if form == "full" else _Blocks
            self._inverse = kind(model, self._is_free, self._is_careful)
        elif self._is_even:
            self._inverse = _Even(model, _MOST_DEFLATED * (self._total >= _BEFORE_DEFLATING))
        else:
            self._inverse = _Diagonal(model, self._is_free)
        if len(curvatures := self._inverse.curvatures) > 1:
            self._heaviest = curvatures.argmax(axis=0), np.arange(len(curvatures[0]))
        self._loss, self._share = model.point.loss, model.share
        self._is_near, self._since_built = True, 0

    @property
    def _is_whole(self) -> bool:
        return self._estimates[0].form == "full"

    @property
    def is_near_hessian(self) -> bool:
        """Whether it is the whole Hessian of a point nearby."""
        return self._is_whole and self._is_near

    @property
    def is_hessian(self) -> bool:
        """Or of this very point."""
        return self._is_whole and self._since_built == 0

    def beware_of_nulls(self, model: Quadratic) -> None:
        """Before iterations that may go down to the gradient's rounding."""
        if not (isinstance(self._inverse, _Diagonal) or self._is_careful):
            factors = [factor.triangle for factor in self._inverse.factors]
            n_nulls = sum((one.reciprocals**2 * one.diagonal > _NULL).sum() for one in factors)
            if n_nulls > (len(model.point.coef) > 1 and self._is_whole):  # Softmax has a spare.
                self.refresh(model, is_careful=True)

    def solve(self, gradient: Floats) -> Floats:
        """Softmax is blind to what all classes share, so that is left out where all are free.

        The gradient has it only from rounding, and loses it in place. That comes off each column's
        heaviest class, as it would swamp one that the column has all but ruled out.
        """
        if len(gradient) == 1 or self._is_free is not True:
            return self._inverse.solve(gradient)
        gradient[self._heaviest] -= gradient.sum(axis=0)
        step = self._inverse.solve(gradient)
        step -= step.sum(axis=0) / len(step)
        return step
