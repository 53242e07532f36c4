"""The quadratic model of an objective about a point, for rows in memory or in shards.

A row that is badly misfitted has a steep slope and almost no curvature, so Newton's step for it
would be huge. The model's Hessian is therefore that of slopes shrunk by a share, the damping,
which puts a floor under the curvature of just those rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fastmine._kernels.linear.losses import SOFTMAX, SQUARED
from fastmine._kernels.linear.tiles import axpy
from fastmine._threads import Pool
from fastmine.linear.design import products
from fastmine.linear.design.matrices import Floats, Indices
from fastmine.linear.objective import LocalDatafit, Objective, Point, inner
from fastmine.linear.solvers.factors import EPSILON, Cholesky

# For each output, the intercept's row and the diagonal; a matrix for each output; or one for each
# pair of outputs k >= l.
Form: TypeAlias = Literal["diagonal", "blocks", "full"]

_UNKNOWN = 1e200  # As good as infinite, yet zero times it is zero.
_RUN = 8  # Sampled rows come in runs, which share cache lines when the data is column-wise.
_GOLDEN_RATIO = 0.6180339887
_MOST_PAIR_WEIGHTS = 1 << 22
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
        errors = np.abs(self.slopes)
        errors *= 1 - self.damping
        errors -= errors * errors
        return self.weighted(errors)

    def probabilities(self) -> Floats:
        """Softmax's, as the Hessian takes them."""
        is_own = self.datafit.data.targets == np.arange(len(self.slopes))[:, None]
        return (1 - self.damping) * self.slopes + is_own

    def hessian(self, form: Form, share: float) -> Floats:
        (n_outputs, n_rows), design = self.slopes.shape, self.datafit.data.design
        if share < 0.5 and n_rows * share > _RUN:
            part = self.take_rows(scattered_rows(n_rows, share))
            return part.hessian(form, 1.0) * (self.datafit.weight / part.datafit.weight)
        if form == "diagonal":
            return products.column_sums(design, self.curvatures)
        if form == "blocks":
            blocks = np.array(design.pool.map(self._block, self.curvatures))
            at = np.arange(design.n_columns + 1)
            blocks[:, at, at] = self.hessian("diagonal", 1.0)[:, 1]
            return blocks
        if n_outputs == 1:
            return products.gram_matrices(design, self.curvatures)
        if n_rows * n_outputs**2 > _MOST_PAIR_WEIGHTS and n_rows > 1:
            halves = map(self.take_rows, np.array_split(np.arange(n_rows), 2))
            return np.add(*[half.hessian(form, 1.0) for half in halves])
        probabilities, (first, second) = self.probabilities(), np.tril_indices(n_outputs)
        weights = self.weighted(-probabilities)[first] * probabilities[second]
        weights[first == second] = self.curvatures
        return products.gram_matrices(design, weights)

    def _block(self, curvatures: Floats) -> Floats:
        """Most rows are far from a class's boundary, and add only to its diagonal."""
        design = replace(self.datafit.data.design, pool=Pool(1))
        rows = np.flatnonzero(curvatures >= _NEGLIGIBLE_CURVATURE * curvatures.mean())
        return products.gram_matrices(design.take_rows(rows), curvatures[rows])[0]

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


def scattered_rows(n_rows: int, share: float) -> Indices:
    """A run of rows from each of many equal stretches, placed so as to follow no period."""
    stretches = np.arange(int(n_rows * share / _RUN))
    length = n_rows / len(stretches)
    starts = stretches * length + (stretches * _GOLDEN_RATIO % 1) * (length - _RUN)
    return (starts.astype(np.int64)[:, None] + np.arange(_RUN)).ravel()


def relative_noise(n_rows: int) -> float:
    """How much rounding may change a sum over the rows, as a share of its terms' magnitudes."""
    return EPSILON * (32 + n_rows**0.5 / 2)


@dataclass(eq=False)
class Quadratic:
    """Without an intercept, the model is flat in that direction."""

    objective: Objective
    point: Point  # With its slopes.
    damping: float

    @cached_property
    def rows(self) -> RowModel:
        return RowModel(self.objective.datafit, self.point.slopes, self.damping)

    @property
    def loss_gradient(self) -> Floats:
        """Without the L2 penalty's part."""
        gradient = self.point.gradient.copy()
        gradient[:, :-1] -= self.objective.penalty.l2 * self.point.coef[:, :-1]
        return gradient

    def mean(self, measure: Callable[[RowModel], Floats]) -> Floats:
        """A sum over all the rows, over their weight."""
        datafit, coef, damping = self.objective.datafit, self.point.coef, self.damping
        if isinstance(datafit, LocalDatafit):
            sums = measure(self.rows)
        else:
            sums = datafit.total(lambda part: measure(RowModel.about(part, coef, damping)))
        sums *= 1 / datafit.weight
        return sums

    def hessian(self, form: Form, share: float = 1.0) -> Floats:
        """The loss's, estimated from about `share` of the rows."""
        sums = self.mean(lambda rows: rows.hessian(form, share))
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
        return Cholesky(hessian, hessian.diagonal().copy(), 1e-13)

    def dual_point(self, step: Floats) -> DualPoint:
        has_l1, size = bool(self.objective.penalty.l1), step.size
        sums = self.mean(lambda rows: rows.dual_sums(step, has_l1))
        noise = relative_noise(self.objective.datafit.shape.n_rows) * sums[size + 2 :]
        return DualPoint(sums[:size].reshape(step.shape), sums[size], sums[size + 1], noise)

    def noise_after(self, step: Floats | None) -> Floats:
        """How far rounding may have moved the gradient of a dual point."""
        magnitudes = self.mean(lambda rows: rows.magnitudes(step))
        return relative_noise(self.objective.datafit.shape.n_rows) * magnitudes

    @cached_property
    def noise(self) -> Floats:
        return self.noise_after(None)
