"""Fitting to rows that lie in several places, through sums over their chunks."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmine._threads import Pool
from fastmine.errors import InputError
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.conversion import as_design
from fastmine.linear.design.costs import DesignShape
from fastmine.linear.design.matrices import NO_FLOATS, Floats
from fastmine.linear.design.targets import check_class_count, class_factors, or_none
from fastmine.linear.discriminant import LinearDiscriminantAnalysis
from fastmine.linear.logistic import LogisticRegression
from fastmine.linear.moments import ClassMoments, Moments
from fastmine.linear.objective import LocalDatafit, SummedDatafit, log_loss

_PILOT_CELLS = 1 << 20
_PILOT_ROWS_PER_COLUMN = 20


class Chunk(NamedTuple):
    """Checked rows, all with some weight."""

    X: Floats
    y: NDArray[Any]  # Targets by rows, or each row's position in `classes`.
    weights: Floats  # Empty: ones.
    classes: NDArray[Any]  # Empty for a regression.
    is_float32: Any = False  # As in `Dataset`.

    def moments(self, pool: Pool) -> Moments:
        data = Dataset(as_design(self.X, pool), self.y, self.weights, self.is_float32)
        return Moments.of(data).with_root(data)


# Adds up what a function gives for each chunk, other than None. The function must be sent to them.
Total: TypeAlias = Callable[[Callable[[Chunk, Pool], Any]], Any]


def ragged_error(*lengths: int) -> InputError:
    return InputError(
        "Every list of features must have the same length, above zero, "
        f"but they have from {min(lengths):,} to {max(lengths):,} values."
    )


@dataclass(frozen=True)
class _ClassTotals:
    """What a classifier must know of all rows before it can sum over any."""

    classes: NDArray[Any]  # Ascending
    weights: Floats
    n_rows: int
    centre: Floats  # Near the mean of some of the rows.

    @classmethod
    def of(cls, chunk: Chunk, pool: Pool) -> "_ClassTotals":
        data = Dataset(as_design(chunk.X, pool), NO_FLOATS, NO_FLOATS).roughly_centred()
        _ = data.mean_and_variance  # Refuses values too large to square.
        weights = np.bincount(chunk.y, or_none(chunk.weights)).astype(float)
        return cls(chunk.classes, weights, len(chunk.y), data.design.centre)

    def __add__(self, other: "_ClassTotals") -> "_ClassTotals":
        if len(self.centre) != len(other.centre):
            raise ragged_error(len(self.centre), len(other.centre))
        classes, codes = np.unique(np.append(self.classes, other.classes), return_inverse=True)
        check_class_count(classes, least=1)
        weights = np.bincount(codes, np.append(self.weights, other.weights)).astype(float)
        centre = (self if self.n_rows >= other.n_rows else other).centre
        return _ClassTotals(classes, weights, self.n_rows + other.n_rows, centre)


def fit_classifier(
    model: LogisticRegression | LinearDiscriminantAnalysis, total: Total, names: list[str] | None
) -> None:
    found: _ClassTotals = total(_ClassTotals.of)
    classes, centre = found.classes, found.centre * getattr(model, "fit_intercept", False)
    check_class_count(classes)
    factors = class_factors(getattr(model, "class_weight", None), classes, found.weights)
    is_kept, totals = factors > 0, factors * found.weights
    n_kept = int(is_kept.sum())

    def total_of(measure: Callable[[Dataset], Any]) -> Any:
        def on(chunk: Chunk, pool: Pool) -> Any:
            codes = np.searchsorted(classes, chunk.classes)[chunk.y]
            if not is_kept[codes].any():
                return None
            design = as_design(chunk.X, pool).centred_at(centre)
            return measure(Dataset.of_classes(design, codes, chunk.weights, factors, is_kept))

        return total(on)

    if isinstance(model, LinearDiscriminantAnalysis):
        model.fit_moments(total_of(lambda data: ClassMoments.of(data, n_kept)), classes, names)
        return
    shape = DesignShape(found.n_rows, len(centre), found.n_rows * len(centre), is_sparse=False)
    pilot = _pilot(total_of, shape, n_kept)
    datafit = SummedDatafit(total_of, log_loss(n_kept), shape, float(totals.sum()), pilot)
    by_class = zip(classes[is_kept].tolist(), totals[is_kept], strict=True)
    model.fit_loss(datafit, dict(by_class), centre, names)


def _pilot(total_of: Callable[..., Any], shape: DesignShape, n_classes: int) -> LocalDatafit | None:
    """Some centred rows from every chunk. A pass costs far more than a whole fit to these."""
    share = min(_PILOT_CELLS / (shape.n_entries + 2 * shape.n_rows), 1)
    if share < 1 and share * shape.n_rows < _PILOT_ROWS_PER_COLUMN * shape.n_columns:
        return None

    def some_rows(data: Dataset) -> list[Floats]:
        n_rows = data.design.n_rows
        some = data.take_rows(np.random.default_rng(0).choice(n_rows, ceil(share * n_rows), False))
        weights = some.shares() * data.total_weight
        return [np.vstack([some.design.block(0, len(weights)), some.targets, weights])]

    cells = np.hstack(total_of(some_rows))
    if len(np.unique(cells[-2])) < n_classes:
        return None
    data = Dataset(as_design(cells[:-2].T, Pool(1)), cells[-2:-1], cells[-1])
    return LocalDatafit(data, log_loss(n_classes))
