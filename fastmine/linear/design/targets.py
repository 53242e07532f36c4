"""Whatever a user passes as y and as weights, checked.

Some messages hold phrases that scikit-learn's estimator checks look for.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine.errors import DataConversionWarning, InputError, warn
from fastmine.linear.design.conversion import as_floats
from fastmine.linear.design.labels import column_names, column_positions, in_order_of, is_baskets
from fastmine.linear.design.matrices import NO_FLOATS, Floats, nonfinite_error

MAX_CLASSES = 10_000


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


def as_targets(y: Any, X: Any, n_rows: int, wanted: list[str] | None = None) -> Floats:
    """One numeric target for each row of X, or a column of each. `wanted` picks those by name."""
    _require(y)
    values = as_floats(in_order_of(X, y, "y"), "y").astype(np.float64, copy=False)
    if wanted and (positions := column_positions(column_names(y, wanted), wanted, "y")):
        values = values[:, positions]
    _check_length(values, "y", n_rows)
    if values.ndim > 2 or not values.size:
        raise InputError(f"y must be one column or several, but its shape is {values.shape}.")
    _check_finite(values, "y")
    return values


def or_none(weights: Floats) -> Floats | None:
    """Weights as NumPy's functions take them."""
    return weights if len(weights) else None


def as_weights(sample_weight: Any, X: Any, n_rows: int) -> Floats:
    """Row weights, times those that weighted `Transactions` carry. Empty means ones."""
    repeats = X.weights if is_baskets(X) else None
    if sample_weight is None:
        return NO_FLOATS if repeats is None else repeats.astype(np.float64)
    sample_weight = in_order_of(X, sample_weight, "sample_weight")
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


def flattened(y: NDArray[Any]) -> NDArray[Any]:
    """For a model that takes only one target."""
    if y.ndim != 2 or y.shape[1] != 1:
        return y
    message = "A column-vector y was passed when a 1d array was expected. It was flattened."
    warn(message, DataConversionWarning)
    return y[:, 0]


def as_labels(y: Any, X: Any, n_rows: int) -> NDArray[Any]:
    """A class label for each row of X."""
    _require(y)
    labels = np.asarray(in_order_of(X, y, "y"))
    if labels.dtype.kind == "T":
        labels = labels.astype(object)
    elif labels.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy would spell a NaN among texts as the label "nan".
        given = np.array(y, object)
        labels = labels if all(isinstance(label, str) for label in given.flat) else given
    labels = flattened(labels)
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
            return encode_labels(as_labels(np.array(values), None, len(values)))
        row = next(at for at, value in enumerate(values) if not isinstance(value, str))
        raise InputError(
            f"Unknown label type: y holds {values[row]!r} at row {row}. "
            "Labels must be all text or all whole numbers, with none missing."
        )
    classes = sorted(set(values))
    code_of = {label: code for code, label in enumerate(classes)}
    return np.array(classes, object), np.fromiter(map(code_of.get, values), np.intp, len(values))


def as_classes(y: Any, X: Any, n_rows: int, classes: Any = None) -> tuple[NDArray[Any], Any]:
    """The classes, which are those of y unless given, and each row's code."""
    found, codes = encode_labels(as_labels(y, X, n_rows))
    if classes is not None:
        known = encode_labels(as_labels(classes, None, len(classes)))[0]
        code_of = {label: code for code, label in enumerate(known.tolist())}
        if strangers := [label for label in found.tolist() if label not in code_of]:
            raise InputError(f"y holds {strangers[:10]}, which the classes do not include.")
        found, codes = known, np.array([code_of[label] for label in found.tolist()])[codes]
    check_class_count(found)
    return found, codes


def check_class_count(classes: NDArray[Any], least: int = 2) -> None:
    if len(classes) < least:
        raise InputError(f"y has only one class, {classes.tolist()[0]!r}; at least two are needed.")
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"y has over {MAX_CLASSES:,} classes. A quantity needs a regression model."
        )


def class_factors(class_weight: Any, classes: NDArray[Any], totals: NDArray[Any]) -> Floats:
    """Each class's weight, given the total sample weight in each."""
    if class_weight is None:
        return np.ones(len(classes))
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
