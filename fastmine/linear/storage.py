"""Models on disk: a zip of NumPy arrays and one JSON header. Opening one runs no code.

The header names the format, its version, the estimator and its options, and holds the fitted
values that are not arrays of floats. Arrays are named after their attributes.
"""

import io
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from fastmine._files import PathOrFile
from fastmine._log import Step
from fastmine.errors import InputError
from fastmine.io.targets import name_of, read_back, writing
from fastmine.linear.design.products import with_intercepts
from fastmine.linear.moments import ClassMoments, Moments
from fastmine.linear.solution import StandardErrors

FORMAT, VERSION = "fastmine model", 1

_ARRAYS = (
    *("coef_", "intercept_", "loss_history_"),
    *("means_", "priors_", "xbar_", "covariance_", "scalings_", "explained_variance_ratio_"),
)
_PLAIN = ("n_features_in_", "n_iter_", "converged_", "rank_", "table_layout_")
_LABELS = ("classes_", "feature_names_in_")
_DAMAGE = (BadZipFile, ZlibError, EOFError, LookupError, TypeError, ValueError, AttributeError)


def save_model(model: Any, path: PathOrFile, filesystem: Any) -> None:
    def fitted(names: tuple[str, ...]) -> dict[str, Any]:
        return {name: getattr(model, name) for name in names if hasattr(model, name)}

    ours = next(kind for kind in type(model).__mro__ if kind.__module__.startswith("fastmine."))
    state, arrays = model._state, fitted(_ARRAYS)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": ours.__name__,
        "options": {key: _plain_option(value) for key, value in model.get_params().items()},
        "fitted": fitted(_PLAIN),
        "labels": {key: _plain_labels(labels) for key, labels in fitted(_LABELS).items()},
        "weight_seen": state.weight,
    }
    if state.moments:
        arrays |= {f"moments.{key}": value for key, value in vars(state.moments).items()}
    if state.standard_errors:
        with suppress(InputError):
            arrays |= {f"errors.{k}": v for k, v in state.standard_errors()._asdict().items()}
    text = json.dumps(header, default=lambda value: np.asarray(value).tolist())
    step, archive = Step("write"), io.BytesIO()  # NumPy wants a file that can also be read.
    np.savez(archive, header=np.frombuffer(text.encode(), np.uint8), **arrays)
    with writing(path, filesystem) as file:
        file.write(archive.getbuffer())
    step.done("%s: a %s model written", name_of(path), ours.__name__)


def _plain_option(value: Any) -> Any:
    if isinstance(value, Mapping):  # JSON would turn its keys into text.
        return {"pairs": list(value.items())}
    return None if isinstance(value, np.random.Generator | np.random.RandomState) else value


def _plain_labels(labels: Any) -> dict[str, Any]:
    values = labels if labels.dtype.kind in "biufUO" else labels.astype(str)
    return {"dtype": labels.dtype.str, "values": values.tolist()}


def read_model(source: PathOrFile, filesystem: Any, estimators: dict[str, type]) -> Any:
    step, path = Step("read"), name_of(source)
    content = read_back(source, filesystem)
    step.done("%s: %d bytes of a model read", path, len(content))
    try:
        with np.load(io.BytesIO(content)) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError(header["format"])
            if header["version"] <= VERSION:
                arrays = {key: archive[key][()] for key in archive.files}
                return _rebuild(estimators[header["estimator"]], header, arrays)
    except (*_DAMAGE, OSError, ArithmeticError, MemoryError, RuntimeError) as error:
        raise InputError(f"{path} is not a fastmine model, or is damaged.") from error
    raise InputError(
        f"{path} is a model of format version {header['version']}, and this fastmine reads up to "
        f"{VERSION}. Upgrade fastmine."
    )


def _rebuild(estimator: type, header: dict[str, Any], arrays: dict[str, Any]) -> Any:
    def group(prefix: str) -> dict[str, Any]:
        return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

    options = header["options"].items()
    model = estimator(**{k: dict(v["pairs"]) if isinstance(v, dict) else v for k, v in options})
    fitted = {key: arrays[key].astype(np.float64) for key in _ARRAYS if key in arrays}
    fitted |= {key: header["fitted"][key] for key in _PLAIN if key in header["fitted"]}
    for key in header["labels"].keys() & _LABELS:
        fitted[key] = np.array(header["labels"][key]["values"], header["labels"][key]["dtype"])
    for key, value in fitted.items():
        setattr(model, key, value)
    is_classifier, moments, errors = hasattr(model, "predict_proba"), None, None
    if parts := group("moments."):
        moments = (ClassMoments if is_classifier else Moments)(**parts)
    if parts := group("errors."):
        errors = partial(StandardErrors, *StandardErrors(**parts))
    weight = float(header["weight_seen"] or 0)
    model._state = model._state._replace(weight=weight, moments=moments, standard_errors=errors)

    n_outputs, size = with_intercepts(model.coef_, model.intercept_).shape  # Kernels trust these.
    if (
        size - 1 != model.n_features_in_
        or n_outputs != model.intercept_.size
        or (is_classifier and max(n_outputs, 2) != len(model.classes_))
        or (moments and moments.scatter.shape != (len(moments.origin),) * 2)
    ):
        raise ValueError("The arrays do not fit together.")
    return model
