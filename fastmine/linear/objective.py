"""The one objective behind every model: a datafit, the mean loss, plus l1 |w| + l2 |w|^2 / 2.

Coefficients have a row for each output, with the intercept, which is never penalised, last.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import isfinite
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fastmine._checks import number_between
from fastmine._kernels.linear.losses import LOGISTIC, SOFTMAX, SQUARED
from fastmine._kernels.linear.tiles import inner_product
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.costs import DesignShape
from fastmine.linear.design.matrices import NO_FLOATS, NO_MATRIX, Design, Floats, Indices
from fastmine.linear.design.products import column_sums, curved_products, loss_and_gradient

Form: TypeAlias = Literal["full", "pooled", "diagonal"]

_RUN = 8  # Sampled rows come in runs, which share cache lines when the data is column-wise.
_MOST_REMEMBERED = 1 << 17
_MOST_PROBABILITIES = 1 << 22
_GOLDEN_RATIO = 0.6180339887


def inner(left: Floats, right: Floats) -> float:
    return inner_product(left.ravel(), right.ravel())


def log_loss(n_classes: int) -> int:
    """One output stands for two classes."""
    return LOGISTIC if n_classes == 2 else SOFTMAX


class Penalty(NamedTuple):
    """Per unit of sample weight."""

    l1: float = 0.0
    l2: float = 0.0

    @classmethod
    def mixed(cls, strength: float, l1_ratio: float) -> "Penalty":
        ratio = number_between("l1_ratio", l1_ratio, 0, 1)
        return cls(strength * ratio, strength * (1 - ratio))


@dataclass(eq=False)
class LocalDatafit:
    """The loss on rows in memory, with coefficients for the centred design. Nothing is averaged."""

    data: Dataset
    loss: int
    _latest: tuple[Floats, Floats] | None = None  # A cache: coefficients, and the slopes there.

    @cached_property
    def shape(self) -> DesignShape:
        return self.data.design.shape

    @cached_property
    def weight(self) -> float:
        return self.data.total_weight

    def evaluate(self, coef: Floats, slopes: Floats = NO_MATRIX) -> tuple[float, Floats]:
        """The loss and its gradient."""
        rows = self.data.targets[0], self.data.weights
        is_small = len(coef) * len(rows[0]) <= _MOST_REMEMBERED
        if is_small and self.loss != SQUARED and not len(slopes) and not len(rows[1]):
            slopes = np.empty((len(coef), len(rows[0])))
            self._latest = coef, slopes
        return loss_and_gradient(self.data.design, self.loss, coef, rows, slopes)

    def slopes(self, coef: Floats) -> Floats:
        """Each row's slope before its weight, as outputs by rows."""
        if self._latest and self._latest[0] is coef:
            return self._latest[1]
        design, targets = self.data.design, self.data.targets[0]
        slopes = np.empty((len(coef), design.n_rows))
        loss_and_gradient(design, self.loss, coef, (targets, NO_FLOATS), slopes)
        return slopes

    def probabilities(self, coef: Floats, slopes: Floats | None = None) -> Floats:
        """Values p, as outputs by rows, such that each row's curvature is p * (1 - p)."""
        if self.loss == SQUARED:
            return NO_MATRIX
        slopes = self.slopes(coef) if slopes is None else slopes
        if self.loss == LOGISTIC:
            return np.abs(slopes)
        return slopes + (self.data.targets[0] == np.arange(len(coef))[:, None])

    def curvature(self, coef: Floats, form: Form, share: float = 1.0) -> Floats:
        """Second derivatives, estimated from about `share` of the rows.

        "full": a matrix for each pair of outputs k >= l. "pooled": one matrix that stands for
        every output. "diagonal": for each output, the intercept's row and the diagonal.
        """
        n_rows = self.shape.n_rows
        if share < 0.5 and n_rows * share > _RUN:
            part = self.take_rows(_scattered_rows(n_rows, share))
            return part.curvature(coef, form) * (self.weight / part.weight)
        if n_rows * len(coef) > _MOST_PROBABILITIES and len(coef) > 1:
            halves = map(self.take_rows, np.array_split(np.arange(n_rows), 2))
            return np.add(*[half.curvature(coef, form) for half in halves])
        design, weights = self.data.design, self.data.weights
        probabilities = self.probabilities(coef)
        if form == "diagonal":
            return column_sums(design, weights, probabilities)
        if form == "full" or len(coef) == 1:
            return curved_products(design, weights, probabilities)
        pooled = (probabilities * (1 - probabilities)).sum(axis=0) / (len(coef) - 1)
        return curved_products(design, pooled * weights if len(weights) else pooled)

    def movement(self, direction: Floats) -> float:
        """The sum of the squared scores that these coefficients give."""
        return sum(2 * self.squared_scores.evaluate(row[None])[0] for row in direction)

    @cached_property
    def squared_scores(self) -> "LocalDatafit":
        """The squared loss against zero, whose gradient is a product with the Gram matrix."""
        design, weights = self.data.design, self.data.weights
        return LocalDatafit(Dataset(design, np.zeros((1, design.n_rows)), weights), SQUARED)

    def gram(self, form: Form) -> Floats:
        """The weighted products of the columns and ones."""
        return self.squared_scores.curvature(np.zeros((1, self.shape.n_columns + 1)), form)[0]

    def take_rows(self, rows: Indices) -> "LocalDatafit":
        return LocalDatafit(self.data.take_rows(rows), self.loss)


@dataclass(frozen=True)
class SummedDatafit:
    """The same over shards that share one centre. `total_of` adds up a function of each."""

    total_of: Callable[[Callable[[Dataset], Any]], Any]
    loss: int
    shape: DesignShape
    weight: float

    def evaluate(self, coef: Floats) -> tuple[float, Floats]:
        sums = self._sum(lambda part: np.append(*part.evaluate(coef)))
        return float(sums[0]), sums[1:].reshape(coef.shape)

    def curvature(self, coef: Floats, form: Form, share: float = 1.0) -> Floats:
        return self._sum(lambda part: part.curvature(coef, form, share))

    def movement(self, direction: Floats) -> float:
        return self._sum(lambda part: part.movement(direction))

    def _sum(self, measure: Callable[[LocalDatafit], Any]) -> Any:
        loss = self.loss  # What is sent to the shards cannot hold `self`, which holds them all.
        return self.total_of(lambda data: measure(LocalDatafit(data, loss)))


Datafit: TypeAlias = LocalDatafit | SummedDatafit
Data = TypeVar("Data", bound=Datafit)


def _scattered_rows(n_rows: int, share: float) -> Indices:
    """A run of rows from each of many equal stretches, placed so as to follow no period."""
    stretches = np.arange(int(n_rows * share / _RUN))
    length = n_rows / len(stretches)
    starts = stretches * length + (stretches * _GOLDEN_RATIO % 1) * (length - _RUN)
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


@dataclass(frozen=True, eq=False)
class Objective(Generic[Data]):
    datafit: Data
    penalty: Penalty
    fit_intercept: bool

    @property
    def is_squared(self) -> bool:
        return isinstance(self.datafit, LocalDatafit) and self.datafit.loss == SQUARED

    def on(self: "LocalObjective", design: Design) -> "LocalObjective":
        """The same objective, for the same rows with other columns."""
        data = self.datafit.data.with_design(design)
        return replace(self, datafit=LocalDatafit(data, self.datafit.loss))

    def at(self, coef: Floats) -> Point:
        total, gradient = self.datafit.evaluate(coef)
        value = loss = total / self.datafit.weight
        gradient *= 1 / self.datafit.weight
        if self.penalty.l2:
            l2_gradient = self.penalty.l2 * coef
            l2_gradient[:, -1] = 0.0
            gradient += l2_gradient
            value += 0.5 * inner(l2_gradient, coef)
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
        if not is_finite and isinstance(self.datafit, LocalDatafit):
            raise self.datafit.data.overflow_error()
        return point

    def curvature(self, coef: Floats, form: Form, share: float = 1.0) -> Floats:
        """That of the mean loss. Without an intercept, it is flat in that direction."""
        sums = self.datafit.curvature(coef, form, share) * (1 / self.datafit.weight)
        if not self.fit_intercept:
            sums[:, :, -1] = 0.0
            sums[:, 0 if form == "diagonal" else -1] = 0.0
        return sums

    def is_separated(self, point: Point) -> bool:
        """Whether the loss is so low that, with nothing to hold them, the weights would run off.

        One misclassified row would cost more than this.
        """
        is_free = not self.is_squared and not any(self.penalty)
        return is_free and point.loss * self.datafit.shape.n_rows < 1e-6


LocalObjective: TypeAlias = Objective[LocalDatafit]


def objectives(
    data: Dataset, loss: int, penalty: Penalty, fit_intercept: bool
) -> list[LocalObjective]:
    """One for each target."""
    parts = data.each_target()
    return [Objective(LocalDatafit(part, loss), penalty, fit_intercept) for part in parts]
