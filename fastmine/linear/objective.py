"""The one objective behind every model: a datafit, the mean loss, plus l1 |w| + l2 |w|^2 / 2.

Coefficients have a row for each output, with the intercept, which is never penalised, last.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from math import isfinite
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fastmine._checks import number_between
from fastmine._kernels.linear.losses import LOGISTIC, SOFTMAX, SQUARED
from fastmine._kernels.linear.tiles import inner_product
from fastmine._threads import Pool
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.costs import DesignShape
from fastmine.linear.design.matrices import NO_MATRIX, Design, Floats, Indices
from fastmine.linear.design.products import Rows, column_sums, gram_matrices, loss_and_gradient

_LEAST_SHARE, _MOST_SHARE, _ROWS_PER_COLUMN = 1 / 16, 1 / 4, 250  # Of a sample.
_FEWEST_SAMPLED = 16_000  # Rows. With fewer, a pass costs little more than its call.


def inner(left: Floats, right: Floats) -> float:
    return inner_product(left.ravel(), right.ravel())


def log_loss(n_classes: int) -> int:
    """One output stands for two classes."""
    return LOGISTIC if n_classes == 2 else SOFTMAX


class Penalty(NamedTuple):
    """Per unit of sample weight. `positive` forbids negative weights."""

    l1: float = 0.0
    l2: float = 0.0
    positive: bool = False

    @classmethod
    def mixed(cls, strength: float, l1_ratio: float, positive: bool = False) -> "Penalty":
        ratio = number_between("l1_ratio", l1_ratio, 0, 1)
        return cls(strength * ratio, strength * (1 - ratio), positive)

    def divided(self, weight: float) -> "Penalty":
        return Penalty(self.l1 / weight, self.l2 / weight, self.positive)

    def at(self, coef: Floats) -> float:
        weights = coef[:, :-1]
        return self.l1 * float(np.abs(weights).sum()) + self.l2 / 2 * inner(weights, weights)

    @property
    def is_smooth(self) -> bool:
        return not self.l1 and not self.positive


@dataclass(eq=False)
class LocalDatafit:
    """The loss on rows in memory, with coefficients for the centred design. Nothing is averaged."""

    data: Dataset
    loss: int

    @cached_property
    def shape(self) -> DesignShape:
        return self.data.design.shape

    @cached_property
    def weight(self) -> float:
        return self.data.total_weight

    @property
    def pool(self) -> Pool:
        return self.data.design.pool

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.loss, self.data.targets[0], self.data.weights)

    def evaluate(self, coef: Floats, slopes: Floats = NO_MATRIX) -> tuple[float, Floats]:
        """The loss and its gradient. Fills `slopes`, if any, as outputs by rows."""
        return loss_and_gradient(self.data.design, coef, self.rows, slopes)

    @cached_property
    def squared_scores(self) -> "LocalDatafit":
        """The squared loss against zero, whose gradient is a product with the Gram matrix."""
        design, weights = self.data.design, self.data.weights
        return LocalDatafit(Dataset(design, np.zeros((1, design.n_rows)), weights), SQUARED)

    def gram(self, form: Literal["full", "diagonal"]) -> Floats:
        """The weighted products of the columns and ones, or their last row and their diagonal."""
        products = gram_matrices if form == "full" else column_sums
        return products(self.data.design, self.data.weights)[0]

    def take_rows(self, rows: Indices) -> "LocalDatafit":
        return LocalDatafit(self.data.take_rows(rows), self.loss)

    @cached_property
    def sample(self) -> "LocalDatafit | None":
        """Enough rows for a log loss's Hessian to be within a few percent, unless that is many.

        Sparse columns are too often missing from a sample.
        """
        if self.loss == SQUARED or self.shape.is_sparse or self.shape.n_rows < _FEWEST_SAMPLED:
            return None
        n_outputs = int(self.data.targets.max()) + 1 if self.loss == SOFTMAX else 1
        share = _ROWS_PER_COLUMN * n_outputs**0.5 * (self.shape.n_columns + 1) / self.shape.n_rows
        if share > _MOST_SHARE:
            return None
        return self.take_rows(self.data.scattered_rows(max(share, _LEAST_SHARE)))

    @property
    def pilot(self) -> "LocalDatafit | None":
        """Rows whose fit is a cheap start for that of all."""
        return self.sample


@dataclass(frozen=True)
class SummedDatafit:
    """The same over shards that share one centre. `total_of` adds up a function of each."""

    total_of: Callable[[Callable[[Dataset], Any]], Any]
    loss: int
    shape: DesignShape
    weight: float
    pilot: LocalDatafit | None = None
    pool: Pool = field(default_factory=lambda: Pool(1))
    sample = None

    def evaluate(self, coef: Floats, slopes: Floats = NO_MATRIX) -> tuple[float, Floats]:
        sums = self.total(lambda part: np.append(*part.evaluate(coef)))
        return float(sums[0]), sums[1:].reshape(coef.shape)

    def total(self, measure: Callable[[LocalDatafit], Any]) -> Any:
        loss = self.loss  # What is sent to the shards cannot hold `self`, which holds them all.
        return self.total_of(lambda data: measure(LocalDatafit(data, loss)))


Datafit: TypeAlias = LocalDatafit | SummedDatafit
Data = TypeVar("Data", bound=Datafit)


@lru_cache(4)
def _pair_numbers(n_outputs: int) -> Indices:
    codes = np.arange(n_outputs)
    larger, smaller = np.maximum.outer(codes, codes), np.minimum.outer(codes, codes)
    return larger * (larger + 1) // 2 + smaller


def full_hessian(blocks: Floats, n_outputs: int) -> Floats:
    """One matrix, for flattened coefficients, from a block for each pair of outputs k >= l."""
    if n_outputs == 1:
        return np.ascontiguousarray(blocks[0])
    square = blocks[_pair_numbers(n_outputs)].transpose(0, 2, 1, 3)
    return square.reshape(n_outputs * blocks.shape[1], -1)


class Point(NamedTuple):
    coef: Floats
    value: float
    loss: float  # The value without its penalties.
    gradient: Floats  # Of all but the L1 penalty.
    slopes: Floats  # Each row's, if they were asked for and the rows are in memory.


@dataclass(frozen=True, eq=False)
class Objective(Generic[Data]):
    datafit: Data
    penalty: Penalty
    fit_intercept: bool

    @property
    def is_squared(self) -> bool:
        return self.datafit.loss == SQUARED

    @property
    def can_run_off(self) -> bool:
        """Whether separable classes would leave it with no optimum."""
        return not self.is_squared and not any(self.penalty)

    @property
    def sample(self) -> LocalDatafit | None:
        """Rows that can stand for all in Newton's model. Only L2 answers for what they miss."""
        return self.datafit.sample if self.penalty.is_smooth and self.penalty.l2 else None

    def on(self: "LocalObjective", design: Design) -> "LocalObjective":
        """The same objective, for the same rows with other columns."""
        data = self.datafit.data.with_design(design)
        return replace(self, datafit=LocalDatafit(data, self.datafit.loss))

    def at(self, coef: Floats, with_slopes: bool = False) -> Point:
        slopes = NO_MATRIX
        if with_slopes and isinstance(self.datafit, LocalDatafit):
            slopes = np.empty((len(coef), self.datafit.shape.n_rows))
        total, gradient = self.datafit.evaluate(coef, slopes)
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
        return Point(coef, value, loss, gradient, slopes)

    def start_at(self, coef: Floats, with_slopes: bool = False) -> Point:
        """The first point of a fit, whose gradient shows whether the data is finite."""
        with np.errstate(invalid="ignore", over="ignore"):
            point = self.at(coef, with_slopes)
        is_finite = isfinite(point.value + inner(point.gradient, point.gradient))
        if not is_finite and isinstance(self.datafit, LocalDatafit):
            raise self.datafit.data.overflow_error()
        return point

    def is_separated(self, point: Point) -> bool:
        """Whether the loss is so low that, with nothing to hold them, the weights would run off.

        One misclassified row would cost more than this.
        """
        return self.can_run_off and point.loss * self.datafit.shape.n_rows < 1e-6


LocalObjective: TypeAlias = Objective[LocalDatafit]


def objectives(
    data: Dataset, loss: int, penalty: Penalty, fit_intercept: bool
) -> list[LocalObjective]:
    """One for each target."""
    parts = data.each_target()
    return [Objective(LocalDatafit(part, loss), penalty, fit_intercept) for part in parts]
