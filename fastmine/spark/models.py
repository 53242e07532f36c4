"""Fitting the linear models to a Spark data frame."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from fastmine._threads import Pool
from fastmine.data.names import as_names, find_column
from fastmine.errors import InputError
from fastmine.linear.discriminant import LinearDiscriminantAnalysis
from fastmine.linear.estimator import Estimator
from fastmine.linear.logistic import LogisticRegression
from fastmine.linear.regression import LeastSquares
from fastmine.linear.sharded_fit import Chunk, fit_classifier
from fastmine.linear.solvers.gradient_descent import DESCENTS
from fastmine.spark.distributed import Distributed, Tagged, sum_of
from fastmine.spark.frames import Frame, task_threads
from fastmine.spark.model_columns import ModelColumns
from fastmine.spark.source import check_frame, column, refusing_other_options

Model = TypeVar("Model", bound=Estimator)
Task = Callable[[Iterator[Chunk]], Tagged]


@refusing_other_options
def fit(
    estimator: Model,
    df: Frame,
    *,
    features: str | Sequence[str],
    target: str | Sequence[str],
    weight: str | None = None,
) -> Model:
    """Fit one of fastmine's models to the rows of `df`, and give it back.

    It agrees with one machine to rounding, or to `tol`. The regressors take one pass, LDA two, and
    logistic regression two or more for each iteration. It starts from a fit to about 8 MB of rows
    on the driver. A null or NaN is refused, and sparse vectors are made dense.

    Args:
        estimator: No cross-validated model, and none with a descent solver or `shrinkage="auto"`.
        features: Columns of numbers, or one column of arrays or of MLlib vectors.
        target: One column or, for a regression, several.
        weight: The column of sample weights.

    Raises:
        InputError: The data or an option is wrong.

    Example:
        >>> import fastmine as fm
        >>> df = spark.createDataFrame([(0, 1), (1, 3), (2, 5)], "x int, y int")
        >>> fm.spark.fit(fm.LinearRegression(), df, features="x", target="y").coef_
        array([2.])
    """
    _check_estimator(estimator)
    frame, columns = _selected(
        df, features, target, weight, not isinstance(estimator, LeastSquares)
    )
    is_list = frame.schema[columns.features[0]].dataType.typeName() == "array"
    names = None if is_list else columns.features

    def over_chunks(task: Task) -> Distributed:
        return Distributed.of(frame, lambda batches: task(columns.chunks(batches)))

    if isinstance(estimator, LeastSquares):  # One pass, so no rows are kept.
        estimator.fit_moments(_total(over_chunks, Chunk.moments), names)
    elif isinstance(estimator, LogisticRegression | LinearDiscriminantAnalysis):
        kept = over_chunks(lambda chunks: ((0, chunk) for chunk in chunks)).stored()
        fit_classifier(estimator, partial(_total, kept.map), names)
    return estimator


def _check_estimator(estimator: Any) -> None:
    if not isinstance(estimator, LeastSquares | LogisticRegression | LinearDiscriminantAnalysis):
        raise InputError(
            "estimator must be fastmine's LinearRegression, Ridge, Lasso, ElasticNet, "
            f"LogisticRegression or LinearDiscriminantAnalysis, not {estimator!r:.80}."
        )
    if estimator.solver in DESCENTS:
        raise InputError(
            f"fastmine.spark does not support solver={estimator.solver!r}. Use 'auto'."
        )
    if getattr(estimator, "shrinkage", None) == "auto":
        raise InputError("fastmine.spark does not support shrinkage='auto'. Give a number.")


def _selected(
    frame: Frame, features: Any, target: Any, weight: Any, has_classes: bool
) -> tuple[Frame, ModelColumns]:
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
    columns = ModelColumns(features, targets, weights[0] if weights else None, has_classes)
    return frame.select([_without_vectors(frame.schema[name]) for name in needed]), columns


def _without_vectors(field: Any) -> Any:
    if field.dataType.typeName() != "vectorudt":
        return column(field.name)
    from pyspark.ml.functions import vector_to_array

    return vector_to_array(column(field.name)).alias(field.name)


def _total(run: Callable[[Task], Distributed], measure: Callable[[Chunk, Pool], Any]) -> Any:
    """The sum over all chunks of whatever they measure, other than None. It is one Spark job."""

    def task(chunks: Iterator[Chunk]) -> Tagged:
        with Pool(task_threads()) as pool:
            parts = (measure(chunk, pool) for chunk in chunks)
            yield from sum_of((part for part in parts if part is not None), operator.add)

    if (total := run(task).reduce(operator.add)) is None:
        raise InputError("The data frame has no rows with any weight, so there is nothing to fit.")
    return total
