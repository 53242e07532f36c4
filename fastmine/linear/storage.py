"""Models on disk: a zip of NumPy arrays and one JSON header. Opening one runs no code.

The header names the format, its version, the estimator and its options, and holds the fitted
values that are not arrays of floats. Arrays are named after their attributes.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from fastmine._files import FilePath, replacing
from fastmine.errors import InputError
from fastmine.linear.discriminant import LinearDiscriminantAnalysis
from fastmine.linear.estimator import Classifier, Estimator
from fastmine.linear.logistic import LogisticRegression
from fastmine.linear.moments import ClassMoments, Moments
from fastmine.linear.regression import ElasticNet, Lasso, LinearRegression, Ridge
from fastmine.linear.summary import Errors, errors_of

FORMAT, VERSION = "fastmine model", 1

_ESTIMATORS = {
    kind.__name__: kind
    for kind in (
        ElasticNet,
        Lasso,
        LinearDiscriminantAnalysis,
        LinearRegression,
        LogisticRegression,
        Ridge,
    )
}
_ARRAYS = (
    *("coef_", "intercept_", "loss_history_"),
    *("means_", "priors_", "xbar_", "covariance_", "scalings_", "explained_variance_ratio_"),
)
_PLAIN = ("n_features_in_", "n_iter_", "converged_", "rank_", "table_layout_")
_LABELS = ("classes_", "feature_names_in_")
_DAMAGE = (BadZipFile, ZlibError, EOFError, LookupError, TypeError, ValueError, AttributeError)


def save_model(model: Estimator, path: FilePath) -> None:
    name = next(kind.__name__ for kind in type(model).__mro__ if kind in _ESTIMATORS.values())
    state = vars(model)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": name,
        "options": {key: _plain_option(value) for key, value in model.get_params().items()},
        "fitted": {key: state[key] for key in _PLAIN if key in state},
        "labels": {key: _plain_labels(state[key]) for key in _LABELS if key in state},
        "weight_seen": state.get("_seen"),
    }
    arrays = {key: state[key] for key in _ARRAYS if key in state}
    if "_moments" in state:
        arrays |= {f"moments.{key}": value for key, value in vars(state["_moments"]).items()}
    with suppress(InputError):
        arrays |= {f"errors.{key}": value for key, value in errors_of(model)._asdict().items()}
    text = json.dumps(header, default=lambda value: np.asarray(value).tolist())
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def _plain_option(value: Any) -> Any:
    if isinstance(value, Mapping):  # JSON would turn its keys into text.
        return {"pairs": list(value.items())}
    return None if isinstance(value, np.random.Generator | np.random.RandomState) else value


def _plain_labels(labels: Any) -> dict[str, Any]:
    values = labels if labels.dtype.kind in "biufUO" else labels.astype(str)
    return {"dtype": labels.dtype.str, "values": values.tolist()}


def load_model(path: FilePath) -> Any:
    """Open a model that `save` wrote."""
    try:
        with open(os.path.expanduser(path), "rb") as file, np.load(file) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError(header["format"])
            if header["version"] <= VERSION:
                return _rebuild(header, {key: archive[key][()] for key in archive.files})
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (*_DAMAGE, MemoryError, NotImplementedError, RuntimeError) as error:
        raise InputError(f"{path} is not a fastmine model, or is damaged.") from error
    raise InputError(
        f"{path} is a model of format version {header['version']}, and this fastmine reads up to "
        f"{VERSION}. Upgrade fastmine."
    )


def _rebuild(header: dict[str, Any], arrays: dict[str, Any]) -> Estimator:
    options: dict[str, Any] = {
        key: dict(value["pairs"]) if isinstance(value, dict) else value
        for key, value in header["options"].items()
    }
    model = _ESTIMATORS[header["estimator"]](**options)
    state = vars(model)
    state |= {key: arrays[key].astype(np.float64) for key in _ARRAYS if key in arrays}
    state |= {key: header["fitted"][key] for key in _PLAIN if key in header["fitted"]}
    for key in header["labels"].keys() & _LABELS:
        state[key] = np.array(header["labels"][key]["values"], header["labels"][key]["dtype"])
    if header["weight_seen"] is not None:
        state["_seen"] = float(header["weight_seen"])
    moments = ClassMoments if isinstance(model, Classifier) else Moments
    for group, kind in (("moments", moments), ("errors", Errors)):
        prefix = f"{group}."
        if parts := {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}:
            state[f"_{group}"] = kind(**parts)
    _check_shapes(model)
    return model


def _check_shapes(model: Estimator) -> None:
    """Kernels trust these shapes."""
    n_outputs, size = model._coefficients().shape
    expected: list[tuple[Any, Any]] = [(size - 1, model.n_features_in_)]
    if isinstance(model, Classifier):
        expected.append((max(n_outputs, 2), len(model.classes_)))
    if moments := vars(model).get("_moments"):
        expected.append((moments.scatter.shape, (len(moments.origin),) * 2))
    if any(actual != wanted for actual, wanted in expected):
        raise ValueError("The arrays do not fit together.")
