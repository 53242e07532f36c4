"""Models on disk: a zip of NumPy arrays and one JSON header. Opening one runs no code.

The header names the format, its version, the estimator and its options, and holds the fitted
values that are not arrays of floats. Arrays are named after their attributes. From version 2, the
zip's comment, which ends the file, is the SHA-256 in hex of all the bytes before it.
"""

import io
import json
from collections.abc import Mapping, Sequence
from functools import partial
from hashlib import sha256
from typing import Any, TypeAlias
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

import numpy as np

from fastmine._files import PathOrFile
from fastmine._log import Step
from fastmine.errors import InputError
from fastmine.linear.design.products import with_intercepts
from fastmine.linear.information import Information
from fastmine.linear.moments import ClassMoments, Moments

FORMAT, VERSION = "fastmine model", 2

_Names: TypeAlias = tuple[str, ...]
_ARRAYS = ("coef_", "intercept_", "priors_", "xbar_", "scalings_", "explained_variance_ratio_")
_TRAINING_ARRAYS: _Names = ("loss_history_", "means_", "covariance_")  # No prediction needs these.
_TRAINING_ARRAYS += ("alphas_", "Cs_", "l1_ratios_", "scores_", "mse_path_", "cv_results_")
_PLAIN: _Names = ("n_features_in_", "n_iter_", "converged_", "rank_", "table_layout_")
_PLAIN += ("alpha_", "C_", "l1_ratio_", "best_score_")
_LABELS = ("classes_", "feature_names_in_")
_DAMAGE = (BadZipFile, ZlibError, EOFError, LookupError, TypeError, ValueError, AttributeError)
_DIGEST_SIZE = 64


def save_model(model: Any, path: PathOrFile, filesystem: Any, *, compact: bool) -> None:
    from fastmine.io.targets import name_of, writing  # Fitting alone must not load Arrow.

    def fitted(names: _Names) -> dict[str, Any]:
        return {name: getattr(model, name) for name in names if hasattr(model, name)}

    ours = next(kind for kind in type(model).__mro__ if kind.__module__.startswith("fastmine."))
    state = model._state if compact else model._whole_state()
    arrays = fitted(_ARRAYS if compact else _ARRAYS + _TRAINING_ARRAYS)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": ours.__name__,
        "options": {key: _plain_option(value) for key, value in model.get_params().items()},
        "fitted": fitted(_PLAIN),
        "labels": {key: _plain_labels(labels) for key, labels in fitted(_LABELS).items()},
        "weight_seen": state.weight,
        "target_names": state.target_names,
    }
    if state.moments and not compact:
        # The model has the names, and the next rows will have their types.
        parts = (vars(state.moments) | {"names": None, "is_float32": None}).items()
        arrays |= {f"moments.{key}": value for key, value in parts if value is not None}
    if state.information and not compact:
        known = state.information()._asdict().items()
        arrays |= {f"information.{key}": value for key, value in known if key != "inverse"}
    text = json.dumps(header, default=lambda value: np.asarray(value).tolist())
    step, content = Step("write"), io.BytesIO()
    np.savez(content, header=np.frombuffer(text.encode(), np.uint8), **arrays)
    with ZipFile(content, "a") as archive:
        archive.comment = bytes(_DIGEST_SIZE)
    content.getbuffer()[-_DIGEST_SIZE:] = _digest(content.getbuffer())
    with writing(path, filesystem) as file:
        file.write(content.getbuffer())
    step.done("%s: a %s model written", name_of(path), ours.__name__)


def _digest(content: bytes | memoryview) -> bytes:
    return sha256(memoryview(content)[:-_DIGEST_SIZE]).hexdigest().encode()


def _plain_option(value: Any) -> Any:
    if isinstance(value, Mapping):  # JSON would turn its keys into text.
        return {"pairs": list(value.items())}
    if isinstance(value, Sequence | np.ndarray) and all(map(np.isscalar, value)):
        return value
    return value if np.isscalar(value) else None  # Such as a generator, splitter or scorer.


def _plain_labels(labels: Any) -> dict[str, Any]:
    values = labels if labels.dtype.kind in "biufUO" else labels.astype(str)
    return {"dtype": labels.dtype.str, "values": values.tolist()}


def read_model(source: PathOrFile, filesystem: Any, estimators: dict[str, type]) -> Any:
    from fastmine.io.targets import name_of, read_back

    step, path = Step("read"), name_of(source)
    content = read_back(source, filesystem)
    step.done("%s: %d bytes of a model read", path, len(content))
    try:
        with np.load(io.BytesIO(content)) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError(header["format"])
            if header["version"] <= VERSION:
                if header["version"] > 1 and not content.endswith(_digest(content)):
                    raise ValueError("The checksum differs.")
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
    fitted: dict[str, Any] = {"loss_history_": np.empty(0)}
    fitted |= {
        key: arrays[key].astype(np.float64) for key in arrays.keys() & (_ARRAYS + _TRAINING_ARRAYS)
    }
    fitted |= {key: header["fitted"][key] for key in _PLAIN if key in header["fitted"]}
    for key in header["labels"].keys() & _LABELS:
        fitted[key] = np.array(header["labels"][key]["values"], header["labels"][key]["dtype"])
    for key, value in fitted.items():
        setattr(model, key, value)
    is_classifier, moments = hasattr(model, "predict_proba"), None
    if parts := group("moments."):
        moments = (ClassMoments if is_classifier else Moments)(**parts)
    state = model._state._replace(weight=float(header["weight_seen"] or 0), moments=moments)
    information = Information(**parts) if (parts := group("information.")) else None
    if parts := group("errors."):
        information = _information_of_version_1(model, state, **parts)
    model._state = state._replace(
        information=information and partial(Information, *information),
        target_names=header.get("target_names"),
    )

    n_outputs, size = with_intercepts(model.coef_, model.intercept_).shape  # Kernels trust these.
    if (
        size - 1 != model.n_features_in_
        or n_outputs != model.intercept_.size
        or (is_classifier and max(n_outputs, 2) != len(model.classes_))
        or (moments and moments.scatter.shape != (len(moments.origin),) * 2)
        or (moments and moments.root is not None and moments.root.shape[1:] != moments.origin.shape)
    ):
        raise ValueError("The arrays do not fit together.")
    return model


def _information_of_version_1(
    model: Any, state: Any, values: Any, degrees_of_freedom: float
) -> Information | None:
    """It has the standard errors alone, and does not say which columns are collinear."""
    known = partial(Information, values**2, has_deviances=False)
    if hasattr(model, "classes_"):
        sizes = values.size, round(state.weight), state.weight
        return known(np.ones(1), *sizes, has_class_weights=model.class_weight is not None)
    if model.rank_ < model.n_features_in_:
        return None
    sizes = model.rank_ + model.fit_intercept, state.moments.n_rows, state.moments.weight
    return known(np.full(len(values), degrees_of_freedom), *sizes)
