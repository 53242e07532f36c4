"""Fitting the linear models to a Spark data frame."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from fastmine._threads import Pool
from fastmine.data.names import as_names, find_column
from fastmine.errors import InputError
from fastmine.linear.design.matrices import Floats
from fastmine.linear.design.products import Shape
from fastmine.linear.discriminant import LinearDiscriminantAnalysis
from fastmine.linear.estimator import Estimator
from fastmine.linear.logistic import LogisticRegression
from fastmine.linear.objective import Form, LocalLoss
from fastmine.linear.regression import Regressor
from fastmine.linear.sample import class_factors
from fastmine.linear.solvers.descent import DESCENTS
from fastmine.spark.distributed import Distributed, Frame, Tagged, sum_of, task_threads
from fastmine.spark.source import check_frame, column, refusing_other_options
from fastmine.spark.sums import Classes, LogLoss, Roles, Rows

Model = TypeVar("Model", bound=Estimator)


@refusing_other_options
def fit(
    estimator: Model,
    df: Frame,
    *,
    features: Any,
    target: Any,
    weight: str | None = None,
) -> Model:
    """Fit one of fastmine's models to the rows of `df`, and give it back.

    `features` names columns of numbers, or one column of arrays or of MLlib vectors. `target` names
    one column or, for a regression, several. `weight` names the column of sample weights.
    """
    _check_estimator(estimator)
    frame, roles = _selected(df, features, target, weight, not isinstance(estimator, Regressor))
    is_list = frame.schema[roles.features[0]].dataType.typeName() == "array"
    names = None if is_list else roles.features
    if isinstance(estimator, Regressor):
        estimator.fit_moments(_moments(estimator, frame, roles), names)
        return estimator
    with Distributed.of(frame, partial(_load, roles)).cached() as kept:
        classes = _total(kept, lambda rows, _: Classes.of(rows))
        if isinstance(estimator, LogisticRegression):
            _fit_logistic(estimator, kept, classes, names)
        elif isinstance(estimator, LinearDiscriminantAnalysis):
            _fit_discriminant(estimator, kept, classes, names)
    return estimator


def _check_estimator(estimator: Any) -> None:
    if not isinstance(estimator, Regressor | LogisticRegression | LinearDiscriminantAnalysis):
        raise InputError(f"estimator must be one of fastmine's models, not {estimator!r:.80}.")
    if estimator.solver in DESCENTS:
        raise InputError(
            f"fastmine.spark does not support solver={estimator.solver!r}. Use 'auto'."
        )
    if getattr(estimator, "shrinkage", None) == "auto":
        raise InputError("fastmine.spark does not support shrinkage='auto'. Give a number.")


def _selected(
    frame: Frame, features: Any, target: Any, weight: Any, has_classes: bool
) -> tuple[Frame, Roles]:
    def spelt(option: Any) -> list[str]:
        found = (find_column(one, names, place="The data frame") for one in as_names(option))
        return [names[position] for position in found]

    check_frame(frame)
    names = frame.columns
    features, targets, weights = spelt(features), spelt(target), spelt(weight)
    if not features or not targets or len(weights) > 1 or (has_classes and len(targets) > 1):
        raise InputError(
            "features= must name one column or more, and target= and weight= one each. "
            "Only a regression takes several targets."
        )
    needed = dict.fromkeys([*features, *targets, *weights])
    roles = Roles(features, targets, weights[0] if weights else None, has_classes)
    return frame.select([_without_vectors(frame.schema[name]) for name in needed]), roles


def _without_vectors(field: Any) -> Any:
    if field.dataType.typeName() != "vectorudt":
        return column(field.name)
    from pyspark.ml.functions import vector_to_array

    return vector_to_array(column(field.name)).alias(field.name)


def _load(roles: Roles, batches: Iterator[pa.RecordBatch]) -> Tagged:
    return ((0, rows) for rows in roles.chunks(batches))


def _moments(estimator: Regressor, frame: Frame, roles: Roles) -> Any:
    """One pass, so no rows are kept."""
    blank = replace(estimator)

    def moments(batches: Iterator[pa.RecordBatch]) -> Tagged:
        model = replace(blank, n_threads=task_threads())
        parts = (model.moments(rows.X, rows.y, rows.weights) for rows in roles.chunks(batches))
        return sum_of(parts, operator.add)

    return _present(Distributed.of(frame, moments).reduce(operator.add))


def _total(chunks: Distributed, measure: Callable[[Rows, Pool], Any]) -> Any:
    """The sum over all chunks of whatever they measure, other than None."""

    def task(some: Iterator[Rows]) -> Tagged:
        with Pool(task_threads()) as pool:
            parts = (measure(rows, pool) for rows in some)
            yield from sum_of((part for part in parts if part is not None), operator.add)

    return _present(chunks.map(task).reduce(operator.add))


def _present(total: Any) -> Any:
    if total is None:
        raise InputError("The data frame has no rows with any weight, so there is nothing to fit.")
    return total


def _check_two_classes(labels: Any) -> None:
    if len(labels) < 2:
        raise InputError("Only one class has any weight; at least two are needed.")


def _fit_discriminant(
    estimator: LinearDiscriminantAnalysis,
    chunks: Distributed,
    classes: Classes,
    names: list[str] | None,
) -> None:
    def moments(rows: Rows, pool: Pool) -> Any:
        model, codes = LinearDiscriminantAnalysis(n_threads=pool.n_threads), classes.codes(rows)
        return model.moments(rows.X, codes, np.arange(len(classes.labels)), rows.weights)

    _check_two_classes(classes.labels)
    estimator.fit_moments(_total(chunks, moments), classes.labels, names)


def _fit_logistic(
    estimator: LogisticRegression, chunks: Distributed, classes: Classes, names: list[str] | None
) -> None:
    factors = np.ones(len(classes.labels))
    if estimator.class_weight is not None:
        factors = class_factors(estimator.class_weight, classes.labels, classes.totals)
    labels, totals = classes.labels[factors > 0], (classes.totals * factors)[factors > 0]
    _check_two_classes(labels)
    centre = classes.centre if estimator.fit_intercept else np.zeros(len(classes.centre))
    shape = Shape(classes.n_rows, len(centre), classes.n_rows * len(centre), is_sparse=False)
    loss = _SummedLoss(chunks, LogLoss(classes, factors, centre), shape, float(totals.sum()))
    estimator.fit_loss(loss, dict(zip(labels.tolist(), totals, strict=True)), centre, names)


@dataclass(frozen=True)
class _SummedLoss:
    """A `Loss` whose every answer is one Spark job."""

    chunks: Distributed
    loss: LogLoss
    shape: Shape
    weight: float

    def evaluate(self, coef: Floats) -> tuple[float, Floats]:
        def loss_then_gradient(part: LocalLoss) -> Floats:
            return np.append(*part.evaluate(coef))

        sums = self._sum(loss_then_gradient)
        return float(sums[0]), sums[1:].reshape(coef.shape)

    def curvature(self, coef: Floats, form: Form, share: float = 1.0) -> Floats:
        return self._sum(lambda part: part.curvature(coef, form, share))

    def movement(self, direction: Floats) -> float:
        return self._sum(lambda part: part.movement(direction))

    def _sum(self, measure: Callable[[LocalLoss], Any]) -> Any:
        loss = self.loss  # A task cannot hold `self`, which holds a frame.
        return _total(
            self.chunks, lambda rows, pool: (part := loss.on(rows, pool)) and measure(part)
        )
