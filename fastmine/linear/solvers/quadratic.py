"""The quadratic model of an objective about a point, for rows in memory or in shards.

A row that is badly misfitted has a steep slope and almost no curvature, so Newton's step for it
would be huge. The model's Hessian is therefore that of slopes shrunk by a share, the damping,
which puts a floor under the curvature of just those rows.

On tall data a sample of the rows may stand for them all in the Hessian. The gradient stays exact,
and so does the duality gap, whose dual point then moves the slopes of the sample alone.

Roosta-Khorasani and Mahoney, "Sub-sampled Newton methods" (2019).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fastmine._kernels.linear.floats import LANES
from fastmine._kernels.linear.losses import SOFTMAX, SQUARED
from fastmine._kernels.linear.passes import fill_curvatures, fill_pair_curvatures
from fastmine._kernels.linear.tiles import axpy
from fastmine._threads import Pool
from fastmine.linear.dataset import golden_sequence
from fastmine.linear.design import products
from fastmine.linear.design.costs import pool_for
from fastmine.linear.design.matrices import Floats, Indices
from fastmine.linear.objective import LocalDatafit, Objective, Point, inner
from fastmine.linear.solvers.factors import EPSILON, Cholesky

# Each output's intercept row and diagonal, or a matrix for each pair of outputs k >= l.
Form: TypeAlias = Literal["diagonal", "full"]

_UNKNOWN = 1e200  # As good as infinite, yet zero times it is zero.
_MOST_PAIR_WEIGHTS = 1 << 22
ROWS_PER_BLOCK_COLUMN = 30
_NEGLIGIBLE_CURVATURE = 0.2  # Of the mean, in a block that is only to precondition.


class Aim(NamedTuple):
    """What a step is to achieve."""

    allowed: float  # The duality gap.
    iterations_left: int
    has_failed: bool  # Whether a step has fallen far short of its aim. Then no shortcut is safe.


class Step(NamedTuple):
    """A move towards the model's optimum."""

    direction: Floats
    is_final: bool  # Whether it is accurate enough to give a tight duality gap.
    gains: Sequence[float] = ()  # After all its inner iterations but the last, if they count.
    reach: float = 0.0  # After less gain than this, the gap at its end is worth a try.


class DualPoint(NamedTuple):
    """Means over the rows, for the slopes that the model expects after a step."""

    gradient: Floats
    divergence: float  # From the point's own slopes.
    pearson: float  # Their divergence from zero slopes.
    intercept_noise: Floats


@dataclass(eq=False)
class RowModel:
    """The loss's part, for rows in memory. Nothing is averaged."""

    datafit: LocalDatafit
    slopes: Floats  # Outputs by rows.
    damping: float

    @classmethod
    def about(cls, datafit: LocalDatafit, coef: Floats, damping: float) -> "RowModel":
        slopes = np.empty((len(coef), datafit.shape.n_rows))
        datafit.evaluate(coef, slopes)
        return cls(datafit, slopes, damping)

    def take_rows(self, rows: Indices) -> "RowModel":
        return RowModel(self.datafit.take_rows(rows), self.slopes.take(rows, axis=1), self.damping)

    def weighted(self, values: Floats) -> Floats:
        weights = self.datafit.data.weights
        return values * weights if len(weights) else values

    @cached_property
    def curvatures(self) -> Floats:
        """Each output's own weighted second derivative in each row. Empty: ones."""
        if self.datafit.loss == SQUARED:
            return self.datafit.data.weights[None]
        curvatures = np.empty_like(self.slopes)
        fill_curvatures(self.slopes, 1 - self.damping, self.datafit.data.weights, curvatures)
        return curvatures

    def probabilities(self) -> Floats:
        """Softmax's, as the Hessian takes them."""
        is_own = self.datafit.data.targets == np.arange(len(self.slopes))[:, None]
        return (1 - self.damping) * self.slopes + is_own

    def hessian(self, form: Form) -> Floats:
        (n_outputs, n_rows), design = self.slopes.shape, self.datafit.data.design
        if form == "diagonal":
            return products.column_sums(design, self.curvatures)
        if n_outputs == 1:
            return products.gram_matrices(design, self.curvatures)
        if n_rows * n_outputs**2 > _MOST_PAIR_WEIGHTS and n_rows > 1:
            halves = map(self.take_rows, np.array_split(np.arange(n_rows), 2))
            return np.add(*[half.hessian(form) for half in halves])
        weights, (_, *rows) = (
            np.empty((n_outputs * (n_outputs + 1) // 2, n_rows)),
            self.datafit.rows,
        )
        fill_pair_curvatures(self.slopes, 1 - self.damping, *rows, weights)
        return products.gram_matrices(design, weights)

    def blocks(self, columns: Indices) -> Floats:
        """Each output's own Hessian for its row of `columns`, which end with the intercept.

        It leaves out the many rows that are far from the output's boundary, and samples the rest.
        """
        design, curvatures = self.datafit.data.design, self.curvatures
        (n_outputs, size), most = columns.shape, ROWS_PER_BLOCK_COLUMN * columns.shape[1]
        is_near = curvatures >= _NEGLIGIBLE_CURVATURE * curvatures.mean(axis=1, keepdims=True)
        pool = pool_for(design.pool, min(most, design.n_rows / n_outputs) * size**2 / LANES**2)
        design = replace(design, pool=Pool(1)) if n_outputs > 1 else design
        blocks = np.empty((n_outputs, size, size))

        def fill(output: int) -> None:
            rows = is_near[output].nonzero()[0]
            rows = rows[golden_sequence(len(rows)) < (share := min(most / len(rows), 1.0))]
            part = design.take_rows(rows)
            part = part.take_columns(columns[output, :-1]) if size <= part.n_columns else part
            blocks[output] = products.gram_matrices(part, curvatures[output, rows] / share)[0]

        pool.map(fill, range(n_outputs))
        return blocks

    def intercept_hessian(self) -> Floats:
        own = self.curvatures.sum(axis=1) if self.curvatures.size else [self.datafit.weight]
        if len(own) == 1:
            return np.array([own])
        probabilities = self.probabilities()
        hessian = -np.einsum("ki,li->kl", self.weighted(probabilities), probabilities)
        np.fill_diagonal(hessian, own)
        return hessian

    def times(self, step: Floats) -> Floats:
        design, rows = self.datafit.data.design, self.datafit.rows
        if rows.loss == SOFTMAX:
            return products.softmax_product(design, step, rows, self.slopes, self.damping)
        return products.gram_product(design, self.curvatures[0], step)

    def extrapolated(self, step: Floats) -> tuple[float, Floats, Floats]:
        design, rows = self.datafit.data.design, self.datafit.rows
        return products.extrapolated(design, step, rows, self.slopes, self.damping)

    def dual_sums(self, step: Floats, with_pearson: bool) -> Floats:
        """The fields of a `DualPoint`, in one array that shards can add up."""
        divergence, gradient, slopes = self.extrapolated(step)
        errors, pearson = np.abs(slopes, out=slopes), _UNKNOWN
        if with_pearson and self.datafit.loss == SQUARED:
            pearson = inner(self.weighted(errors), errors) / 2
        elif with_pearson:
            wrong = errors.max(axis=0)
            pearson = inner(self.weighted(wrong), 1 / np.maximum(1 - wrong, 1 / _UNKNOWN))
        sizes = self.weighted(errors).sum(axis=1)
        return np.concatenate([gradient.ravel(), [divergence, pearson], sizes])

    def magnitudes(self, step: Floats | None) -> Floats:
        """What each column's product with the slopes is accurate to a share of."""
        slopes = self.slopes if step is None else self.extrapolated(step)[2]
        if self.datafit.loss == SQUARED:  # As in QR, whose errors go with a column's whole length.
            return np.sqrt(self.datafit.gram("diagonal")[1:] * inner(self.weighted(slopes), slopes))
        return products.column_magnitudes(self.datafit.data.design, self.weighted(slopes))


def relative_noise(n_rows: int) -> float:
    """How much rounding may change a sum over the rows, as a share of its terms' magnitudes."""
    return EPSILON * (32 + n_rows**0.5 / 2)


@dataclass(eq=False)
class Quadratic:
    """Without an intercept, the model is flat in that direction."""

    objective: Objective
    point: Point
    damping: float
    sample: LocalDatafit | None = None  # The rows that give the Hessian, if not all.

    @cached_property
    def rows(self) -> RowModel:
        if len(self.point.slopes) and not self.sample:
            return RowModel(self.objective.datafit, self.point.slopes, self.damping)
        return RowModel.about(self.sample or self.objective.datafit, self.point.coef, self.damping)

    @cached_property
    def share(self) -> float:
        """The sample's, of all the weight."""
        return self.sample.weight / self.objective.datafit.weight if self.sample else 1.0

    @property
    def loss_gradient(self) -> Floats:
        """Without the L2 penalty's part."""
        gradient = self.point.gradient.copy()
        gradient[:, :-1] -= self.objective.penalty.l2 * self.point.coef[:, :-1]
        return gradient

    def mean(self, measure: Callable[[RowModel], Floats]) -> Floats:
        """A sum over the model's rows, over their weight."""
        datafit, coef, damping = self.objective.datafit, self.point.coef, self.damping
        if isinstance(datafit, LocalDatafit):
            sums = measure(self.rows)
        else:
            sums = datafit.total(lambda part: measure(RowModel.about(part, coef, damping)))
        sums *= 1 / (datafit.weight * self.share)
        return sums

    def hessian(self, form: Form) -> Floats:
        """The loss's."""
        sums = self.mean(lambda rows: rows.hessian(form))
        if not self.objective.fit_intercept:
            sums[:, :, -1] = 0.0
            sums[:, 0 if form == "diagonal" else -1] = 0.0
        return sums

    def times(self, step: Floats) -> Floats:
        """The step times the Hessian, with that of the L2 penalty."""
        image = self.mean(lambda rows: rows.times(step))
        intercepts = image[:, -1] * self.objective.fit_intercept
        axpy(self.objective.penalty.l2, step.ravel(), image.ravel())
        image[:, -1] = intercepts
        return image

    def with_best_intercepts(self, step: Floats, gradient: Floats) -> Floats:
        """The step, at whose end the model has this gradient, once the intercepts have followed."""
        step = step.copy()
        if self.objective.fit_intercept:
            step[:, -1] -= self._intercept_factor.solve(gradient[None, :, -1])[0]
        return step

    @cached_property
    def _intercept_factor(self) -> Cholesky:
        hessian = self.mean(RowModel.intercept_hessian)
        diagonal = hessian.diagonal().copy()
        if len(diagonal) > 1:  # Softmax has one to spare. The heaviest can best bear the rounding.
            diagonal[diagonal.argmax()] = 0.0
        return Cholesky(hessian, diagonal, 1e-13)

    def dual_point(self, step: Floats) -> DualPoint:
        has_l1, size, share = bool(self.objective.penalty.l1), step.size, self.share
        sums = self.mean(lambda rows: rows.dual_sums(step / share, has_l1)) * share
        gradient = sums[:size].reshape(step.shape)
        if self.sample:  # The other rows keep their slopes.
            before = self.mean(lambda rows: rows.extrapolated(0 * step)[1]) * share
            gradient += self.loss_gradient - before
        noise = relative_noise(self.objective.datafit.shape.n_rows) * sums[size + 2 :]
        return DualPoint(gradient, sums[size], sums[size + 1], noise)

    def noise_after(self, step: Floats | None) -> Floats:
        """How far rounding in the model's rows may have moved the gradient of a dual point."""
        share = self.share
        magnitudes = self.mean(lambda rows: rows.magnitudes(step if step is None else step / share))
        return relative_noise(self.objective.datafit.shape.n_rows) * share * magnitudes

    @cached_property
    def noise(self) -> Floats:
        return self.noise_after(None)
