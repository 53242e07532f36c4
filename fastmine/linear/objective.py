"""The one objective behind every model: mean loss + l1 * |w| + l2 * |w|^2 / 2.

Coefficients have a row for each output, with the intercept, which is never penalised, last.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import isfinite
from typing import Literal, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from fastmine._checks import number_between
from fastmine._kernels.linear.history import inner_product
from fastmine._kernels.linear.losses import LOGISTIC, SOFTMAX, SQUARED
from fastmine.linear.design.matrices import NO_FLOATS, NO_MATRIX, Floats, Indices
from fastmine.linear.design.products import (
    Shape,
    column_sums,
    curved_products,
    loss_and_gradient,
)
from fastmine.linear.sample import Sample

Form: TypeAlias = Literal["full", "pooled", "diagonal"]

_RUN = 8  # Sampled rows come in runs, which share cache lines when the data is column-wise.
_MOST_REMEMBERED = 1 << 17
_MOST_PROBABILITIES = 1 << 22


def inner(left: Floats, right: Floats) -> float:
    return inner_product(left.ravel(), right.ravel())


class Penalty(NamedTuple):
    """Per unit of sample weight."""

    l1: float = 0.0
    l2: float = 0.0

    @classmethod
    def mixed(cls, strength: float, l1_ratio: float) -> "Penalty":
        ratio = number_between("l1_ratio", l1_ratio, 0, 1)
        return cls(strength * ratio, strength * (1 - ratio))


class Loss(Protocol):
    """How the Newton solvers see the data. Every number is a weighted sum over the rows, so
    shards that share one centre can each work out their own and add them."""

    @property
    def shape(self) -> Shape: ...

    @property
    def weight(self) -> float: ...

    def evaluate(self, coef: Floats) -> tuple[float, Floats]:
        """The loss and its gradient."""

    def curvature(self, coef: Floats, form: Form, share: float = 1.0) -> Floats:
        """Second derivatives, estimated from about `share` of the rows.

        "full": a matrix for each pair of outputs k >= l. "pooled": one matrix that stands for
        every output. "diagonal": for each output, the intercept's row and the diagonal.
        """

    def movement(self, direction: Floats) -> float:
        """The sum of the squared scores that these coefficients give."""


@dataclass(eq=False)
class LocalLoss:
    """The loss on rows in memory, with coefficients for the centred design."""

    sample: Sample
    kind: int
    _latest: tuple[Floats, Floats] | None = None  # Coefficients, and the rows' slopes there.

    @classmethod
    def for_outputs(cls, sample: Sample, n_outputs: int) -> Self:
        """The log loss: one output stands for two classes."""
        return cls(sample, LOGISTIC if n_outputs == 1 else SOFTMAX)

    @cached_property
    def shape(self) -> Shape:
        return Shape.of(self.sample.design)

    @cached_property
    def weight(self) -> float:
        return self.sample.total_weight

    def evaluate(self, coef: Floats, slopes: Floats = NO_MATRIX) -> tuple[float, Floats]:
        rows = self.sample.targets[0], self.sample.weights
        is_small = len(coef) * len(rows[0]) <= _MOST_REMEMBERED
        if is_small and self.kind != SQUARED and not len(slopes) and not len(rows[1]):
            slopes = np.empty((len(coef), len(rows[0])))
            self._latest = coef, slopes
        return loss_and_gradient(self.sample.design, self.kind, coef, rows, slopes)

    def slopes(self, coef: Floats) -> Floats:
        """Each row's slope before its weight, as outputs by rows."""
        if self._latest and self._latest[0] is coef:
            return self._latest[1]
        design, targets = self.sample.design, self.sample.targets[0]
        slopes = np.empty((len(coef), design.n_rows))
        loss_and_gradient(design, self.kind, coef, (targets, NO_FLOATS), slopes)
        return slopes

    def probabilities(self, coef: Floats, slopes: Floats | None = None) -> Floats:
        """Values p, as outputs by rows, such that each row's curvature is p * (1 - p)."""
        if self.kind == SQUARED:
            return NO_MATRIX
        slopes = self.slopes(coef) if slopes is None else slopes
        if self.kind == LOGISTIC:
            return np.abs(slopes)
        return slopes + (self.sample.targets[0] == np.arange(len(coef))[:, None])

    def curvature(self, coef: Floats, form: Form, share: float = 1.0) -> Floats:
        n_rows = self.shape.n_rows
        if share < 0.5 and n_rows * share > _RUN:
            part = self.take_rows(_scattered_rows(n_rows, share))
            return part.curvature(coef, form) * (self.weight / part.weight)
        if n_rows * len(coef) > _MOST_PROBABILITIES and len(coef) > 1:
            halves = map(self.take_rows, np.array_split(np.arange(n_rows), 2))
            return np.add(*[half.curvature(coef, form) for half in halves])
        design, weights, chances = self.sample.design, self.sample.weights, self.probabilities(coef)
        if form == "diagonal":
            return column_sums(design, weights, chances)
        if form == "full" or len(coef) == 1:
            return curved_products(design, weights, chances)
        pooled = (chances * (1 - chances)).sum(axis=0) / (len(coef) - 1)
        return curved_products(design, pooled * weights if len(weights) else pooled)

    def movement(self, direction: Floats) -> float:
        return sum(2 * self.without_targets.evaluate(row[None])[0] for row in direction)

    @cached_property
    def without_targets(self) -> "LocalLoss":
        """The squared loss against zero, whose gradient is a product with the Gram matrix."""
        design, weights = self.sample.design, self.sample.weights
        return LocalLoss(Sample(design, np.zeros((1, design.n_rows)), weights), SQUARED)

    def take_rows(self, rows: Indices) -> "LocalLoss":
        return LocalLoss(self.sample.take_rows(rows), self.kind)

    def take_columns(self, columns: Indices) -> "LocalLoss":
        return LocalLoss(
            self.sample.with_design(self.sample.design.take_columns(columns)), self.kind
        )


def _scattered_rows(n_rows: int, share: float) -> Indices:
    """A run of rows from each of many equal stretches, placed so as to follow no period."""
    stretches = np.arange(int(n_rows * share / _RUN))
    length = n_rows / len(stretches)
    starts = stretches * length + (stretches * 0.6180339887 % 1) * (length - _RUN)
    return (starts.astype(np.int64)[:, None] + np.arange(_RUN)).ravel()


@lru_cache(4)
def _pair_numbers(n_outputs: int) -> Indices:
    codes = np.arange(n_outputs)
    larger, smaller = np.maximum.outer(codes, codes), np.minimum.outer(codes, codes)
    return larger * (larger + 1) // 2 + smaller


def full_hessian(blocks: Floats, n_outputs: int) -> Floats:
    """One matrix, for flattened coefficients, from the blocks of the "full" form."""
    if n_outputs == 1:
        return np.ascontiguousarray(blocks[0])
    square = blocks[_pair_numbers(n_outputs)].transpose(0, 2, 1, 3)
    return square.reshape(n_outputs * blocks.shape[1], -1)


class Point(NamedTuple):
    coef: Floats
    value: float
    loss: float  # The value without its penalties.
    gradient: Floats  # Of all but the L1 penalty.


@dataclass(eq=False)
class Objective:
    loss: Loss
    penalty: Penalty
    fit_intercept: bool

    @property
    def is_squared(self) -> bool:
        return isinstance(self.loss, LocalLoss) and self.loss.kind == SQUARED

    def at(self, coef: Floats) -> Point:
        total, gradient = self.loss.evaluate(coef)
        value = loss = total / self.loss.weight
        gradient *= 1 / self.loss.weight
        if self.penalty.l2:
            pull = self.penalty.l2 * coef
            pull[:, -1] = 0.0
            gradient += pull
            value += 0.5 * inner(pull, coef)
        if self.penalty.l1:
            value += self.penalty.l1 * float(np.abs(coef[:, :-1]).sum())
        if not self.fit_intercept:
            gradient[:, -1] = 0.0
        return Point(coef, value, loss, gradient)

    def start_at(self, coef: Floats) -> Point:
        """The first point of a fit, whose gradient shows whether the data is finite."""
        with np.errstate(invalid="ignore", over="ignore"):
            point = self.at(coef)
        is_finite = isfinite(point.value + inner(point.gradient, point.gradient))
        if not is_finite and isinstance(self.loss, LocalLoss):
            raise self.loss.sample.overflow_error()
        return point

    def curvature(self, coef: Floats, form: Form, share: float = 1.0) -> Floats:
        """That of the mean loss. Without an intercept, it is flat in that direction."""
        sums = self.loss.curvature(coef, form, share) * (1 / self.loss.weight)
        if not self.fit_intercept:
            sums[:, :, -1] = 0.0
            sums[:, 0 if form == "diagonal" else -1] = 0.0
        return sums

    def is_separated(self, point: Point) -> bool:
        """Whether the loss is so low that, with nothing to hold them, the weights would run off.

        One misclassified row would cost more than this.
        """
        is_free = not self.is_squared and not any(self.penalty)
        return is_free and point.loss * self.loss.shape.n_rows < 1e-6


class Limits(NamedTuple):
    """When an iterative solver stops. None takes the solver's own default."""

    tol: float | None = None
    max_iter: int | None = None

    def or_else(self, tol: float, max_iter: int) -> tuple[float, int]:
        return tol if self.tol is None else self.tol, self.max_iter or max_iter


@dataclass
class Solution:
    coef: Floats
    losses: list[float] = field(default_factory=list)  # The objective after each iteration.
    converged: bool = True
    complaint: str | None = None  # The warning to give.
    curvature: Floats | None = None  # In the full form, at an unpenalised optimum.

    def uncentred(self, centre: Floats) -> Self:
        """Turn the intercepts for a centred design into those for the data as given."""
        self.coef[:, -1] -= (self.coef[:, :-1] * centre).sum(axis=1)
        return self


SEPARABLE = (
    "The classes are separable, so without a penalty the coefficients grow without bound. "
    "Give C a finite value."
)


def out_of_iterations(max_iter: int) -> str:
    return f"The solver stopped short of the optimum after {max_iter:,} iterations. Raise max_iter."
