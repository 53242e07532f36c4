"""Training data: a design matrix with checked targets and weights.

Some messages hold phrases that scikit-learn's estimator checks look for.
"""

import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmine.errors import DataWarning, InputError
from fastmine.linear.design.inputs import as_floats
from fastmine.linear.design.matrices import (
    NO_FLOATS,
    Design,
    Floats,
    Indices,
    SparseDesign,
    nonfinite_error,
)
from fastmine.linear.design.products import column_sums

_PILOT_ROWS = 7
_PILOT_PLACES = (np.arange(_PILOT_ROWS) + 0.5) / _PILOT_ROWS


@dataclass(eq=False)
class Sample:
    design: Design
    targets: Floats  # Targets by rows. For classes, one row of codes.
    weights: Floats  # All positive. Empty: ones.

    @classmethod
    def of(cls, design: Design, targets: Floats, weights: Floats) -> Self:
        """The rows that have any weight."""
        sample = cls(design, targets, weights)
        if not len(weights) or weights.all():
            return sample
        if not weights.any():
            raise InputError("Every row has a weight of zero, so there is nothing to fit.")
        design.check_finite()
        return sample.take_rows(np.flatnonzero(weights))

    @property
    def total_weight(self) -> float:
        return float(self.weights.sum()) if len(self.weights) else float(self.design.n_rows)

    def shares(self) -> Floats:
        """Each row's share of the total weight."""
        return (
            self.weights if len(self.weights) else np.ones(self.design.n_rows)
        ) / self.total_weight

    def mean_only(self, fit_intercept: bool) -> Floats:
        """The least-squares coefficients that use no column, for the first target."""
        coef = np.zeros((1, self.design.n_columns + 1))
        if fit_intercept:
            coef[0, -1] = np.average(self.targets[0], weights=or_none(self.weights))
        return coef

    def take_rows(self, rows: Indices) -> Self:
        weights = self.weights[rows] if len(self.weights) else NO_FLOATS
        return type(self)(self.design.take_rows(rows), self.targets.take(rows, axis=1), weights)

    def with_design(self, design: Design) -> Self:
        return type(self)(design, self.targets, self.weights)

    def each_target(self) -> list[Self]:
        return [type(self)(self.design, target[None], self.weights) for target in self.targets]

    def pilot_rows(self) -> Indices:
        """A few rows from all over the data."""
        return (_PILOT_PLACES * self.design.n_rows).astype(np.int64)

    def roughly_centred(self) -> Self:
        """The sample about a centre near enough to the mean for sums not to cancel.

        The centre is a value from each column, so a constant one becomes exactly zero.
        """
        design = self.design
        if not isinstance(design, SparseDesign):
            pilot = design.take_rows(self.pilot_rows()).block(0, _PILOT_ROWS)
            return self.with_design(design.centred_at(middle_values(pilot) + design.centre))
        mean, variance = self.column_spread()
        far = np.flatnonzero(variance < 1e-3 * mean**2)  # Only a nearly full column can be.
        if not len(far):
            return self
        centre = design.centre.copy()
        centre[far] += middle_values(design.source[self.pilot_rows()][:, far].toarray().T)
        return self.with_design(design.centred_at(centre))

    def column_spread(self) -> tuple[Floats, Floats]:
        """Each column's mean, measured from the design's centre, and its variance."""
        sums, squares = column_sums(self.design, self.weights)[0]
        if not np.isfinite(squares).all():
            raise self.overflow_error()
        mean = sums[:-1] / sums[-1]
        return mean, np.maximum(squares[:-1] / sums[-1] - mean**2, 0.0)

    def overflow_error(self) -> InputError:
        """Why a sum over the sample was not finite."""
        self.design.check_finite()
        return InputError("The data has values too large to square (over 1e150). Rescale them.")


def or_none(weights: Floats) -> Floats | None:
    """Weights as NumPy's functions take them."""
    return weights if len(weights) else None


def middle_values(lines: Floats) -> Floats:
    """The median of each row of an odd number of values."""
    return np.sort(lines)[:, lines.shape[1] // 2].copy()


def _check_length(values: NDArray[Any], name: str, n_rows: int) -> None:
    if values.ndim == 0 or len(values) != n_rows:
        raise InputError(f"X has {n_rows:,} rows, but {name} has the shape {values.shape}.")


def _check_finite(values: NDArray[Any], name: str) -> None:
    if not (finite := np.isfinite(values)).all():
        place = np.argwhere(~finite)[0]
        raise nonfinite_error(values[tuple(place)], f"{name} at row {place[0]}")


def _require(y: Any) -> None:
    if y is None:
        raise InputError("This model requires y to be passed, but the target y is None.")


def as_targets(y: Any, n_rows: int) -> Floats:
    """One or several numeric targets, in the shape given."""
    _require(y)
    values = as_floats(y, "y").astype(np.float64, copy=False)
    _check_length(values, "y", n_rows)
    if values.ndim > 2 or not values.size:
        raise InputError(f"y must be one column or several, but its shape is {values.shape}.")
    _check_finite(values, "y")
    return values


def by_target(values: Floats) -> Floats:
    """Checked targets as targets by rows."""
    return np.ascontiguousarray(values.reshape(len(values), -1).T)


def as_weights(sample_weight: Any, X: Any, n_rows: int) -> Floats:
    """Row weights, times those that weighted `Transactions` carry. Empty means ones."""
    repeats = X.weights if type(X).__name__ == "Transactions" else None
    if sample_weight is None:
        return NO_FLOATS if repeats is None else repeats.astype(np.float64)
    weights = as_floats(sample_weight, "sample_weight").astype(np.float64, copy=False)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.ndim > 1:
        raise InputError(f"sample_weight must be one column, but its shape is {weights.shape}.")
    _check_length(weights, "sample_weight", n_rows)
    _check_finite(weights, "sample_weight")
    if weights.min() < 0:
        raise InputError(f"sample_weight is negative at row {weights.argmin()}.")
    return np.ascontiguousarray(weights) if repeats is None else weights * repeats


def as_labels(y: Any, n_rows: int) -> NDArray[Any]:
    """One column of class labels."""
    _require(y)
    labels = np.asarray(y)
    if labels.dtype.kind == "T":
        labels = labels.astype(object)
    elif labels.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy would spell a NaN among texts as the label "nan".
        given = np.array(y, object)
        labels = labels if all(isinstance(label, str) for label in given.flat) else given
    if labels.ndim == 2 and labels.shape[1] == 1:
        category = getattr(sys.modules.get("sklearn.exceptions"), "DataConversionWarning", None)
        message = "A column-vector y was passed when a 1d array was expected. It was flattened."
        warnings.warn(message, category or DataWarning, stacklevel=4)
        labels = labels[:, 0]
    _check_length(labels, "y", n_rows)
    if labels.ndim != 1:
        raise InputError(f"y must be one column of labels, but its shape is {labels.shape}.")
    if labels.dtype.kind in "fc":
        _check_finite(as_floats(labels, "y"), "y")
        if (fractional := labels != np.trunc(labels)).any():
            raise InputError(
                f"Unknown label type: y is continuous ({labels[fractional.argmax()]} at row "
                f"{fractional.argmax()}). A classifier needs whole numbers or text."
            )
    return labels


def encode_labels(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.integer]]:
    """The sorted classes, and each row's position among them."""
    if labels.dtype.kind == "O":
        return _encode_objects(labels)
    if labels.dtype.kind in "biuf":
        least, most = labels.min().item(), labels.max().item()
        if -(2**31) < least <= most < min(least + 2**16, 2**31):
            shifted = labels.astype(np.intp, copy=False)
            shifted = shifted - int(least) if least else shifted
            is_present = np.bincount(shifted) > 0
            classes = (np.flatnonzero(is_present) + int(least)).astype(labels.dtype)
            return classes, shifted if is_present.all() else (is_present.cumsum() - 1)[shifted]
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)


def _encode_objects(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.integer]]:
    values = labels.tolist()
    kinds = set(map(type, values))
    if not all(issubclass(kind, str) for kind in kinds):
        if all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds):
            return encode_labels(as_labels(np.array(values), len(values)))
        row = next(at for at, value in enumerate(values) if not isinstance(value, str))
        raise InputError(
            f"Unknown label type: y holds {values[row]!r} at row {row}. "
            "Labels must be all text or all whole numbers, with none missing."
        )
    classes = sorted(set(values))
    code_of = {label: code for code, label in enumerate(classes)}
    return np.array(classes, object), np.fromiter(map(code_of.get, values), np.intp, len(values))


def class_factors(class_weight: Any, classes: NDArray[Any], totals: Floats) -> Floats:
    """Each class's weight, given the total sample weight in each."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, np.inf))
    if not isinstance(class_weight, Mapping):
        raise InputError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and not all(label in class_weight for label in labels):
        raise InputError(f"class_weight names {unknown}, but the classes are {labels[:20]}.")
    factors = as_floats([class_weight.get(label, 1.0) for label in labels], "class_weight")
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise InputError(f"class_weight must be finite and not negative, not {class_weight!r}.")
    return factors.astype(np.float64)
