"""A model's loss curve, its fit and residuals, and the LDA projection."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastmine._checks import one_of
from fastmine._extras import import_extra
from fastmine._threads import Pool
from fastmine.errors import InputError
from fastmine.linear.design.targets import as_labels, as_targets, encode_labels
from fastmine.linear.estimator import features_of
from fastmine.plots import new_axes

import_extra("matplotlib", extra="plot")
from fastmine.plots import style  # noqa: E402 - it needs Matplotlib

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_DOTS = 3_000
_MAX_STEMS = 200
_MAX_LEGEND = 20


def plot_model(model: Any, kind: str, X: Any, y: Any, ax: "Axes | None") -> "Axes":
    kinds = ["projection"] if hasattr(model, "transform") else ["loss"]
    kinds += [] if hasattr(model, "classes_") else ["fit", "residuals"]
    one_of(f"A plot of {type(model).__name__}", kind, kinds)
    if kind != "loss" and (X is None or y is None):
        raise InputError(f"The {kind} plot needs X and y.")
    ax = new_axes() if ax is None else ax
    if kind == "loss":
        _draw_loss(ax, model.loss_history_)
    elif kind == "projection":
        _draw_projection(ax, model, X, y)
    else:
        (_draw_fit if kind == "fit" else _draw_residuals)(ax, model, X, y)
    style.tidy(ax, grid="both")
    return ax


def _shown(n_rows: int) -> Any:
    """The rows to draw: all, or a fixed random choice."""
    return np.random.default_rng(0).choice(n_rows, min(n_rows, _MAX_DOTS), replace=False)


def _dots(ax: "Axes", x: Any, y: Any, color: str = style.BLUE) -> Any:
    return ax.scatter(x, y, s=14, alpha=0.6, linewidths=0, color=color)


def _draw_loss(ax: "Axes", losses: Any) -> None:
    marker = "o" if len(losses) < 30 else ""
    ax.plot(np.arange(1, len(losses) + 1), losses, color=style.BLUE, marker=marker, markersize=4)
    ax.set(xlabel="Iteration", ylabel="Objective")
    ax.set_yscale("log" if 0 < 20 * losses.min() < losses.max() else "linear")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)


def _outcomes(model: Any, X: Any, y: Any) -> tuple[Any, Any, Any]:
    """The rows to draw, and their predicted and actual targets."""
    predicted = model.predict(X)
    actual = as_targets(y, X, len(predicted))
    if not predicted.size == actual.size == len(actual):
        raise InputError("This plot is for one target.")
    rows = _shown(len(actual))
    return rows, predicted.ravel()[rows], actual.ravel()[rows]


def _draw_fit(ax: "Axes", model: Any, X: Any, y: Any) -> None:
    """The target against the only feature, or else against the prediction."""
    rows, predicted, actual = _outcomes(model, X, y)
    x, name = predicted, "Predicted"
    if model.n_features_in_ == 1:
        x = features_of(model, X, Pool(1)).take_rows(rows).block(0, len(rows))[0]
        name = getattr(model, "feature_names_in_", "x")[0]
    if len(rows) <= _MAX_STEMS:
        ax.vlines(x, predicted, actual, color=style.FAINT, linewidth=0.6)
    _dots(ax, x, actual)
    ends = [x.argmin(), x.argmax()]
    ax.plot(x[ends], predicted[ends], color=style.INK)
    ax.set_xlabel(style.label(name), **style.label_style())
    ax.set_ylabel("Actual", **style.label_style())


def _draw_residuals(ax: "Axes", model: Any, X: Any, y: Any) -> None:
    _, predicted, actual = _outcomes(model, X, y)
    _dots(ax, predicted, actual - predicted)
    ax.axhline(0, color=style.INK, linewidth=1)
    ax.set(xlabel="Predicted", ylabel="Residual")


def _draw_projection(ax: "Axes", model: Any, X: Any, y: Any) -> None:
    """The first two discriminants, or each class's histogram along the only one."""
    places = np.asarray(model.transform(X))
    classes, codes = encode_labels(as_labels(y, X, len(places)))
    rows, marks = _shown(len(places)), []
    edges = np.histogram_bin_edges(places[:, 0], 40)
    for code in range(len(classes)):
        if places.shape[1] > 1:
            x, height = places[rows[codes[rows] == code], :2].T
            marks.append(_dots(ax, x, height, color=f"C{code}"))
        else:
            counts = np.histogram(places[codes == code, 0], edges)[0]
            marks.append(ax.stairs(counts, edges, fill=True, alpha=0.6, color=f"C{code}"))
    names = [
        f"Discriminant {number} ({share:.1%})"
        for number, share in enumerate(model.explained_variance_ratio_[:2], 1)
    ]
    ax.set(xlabel=names[0], ylabel=names[1] if len(names) > 1 else "Rows")
    if len(classes) <= _MAX_LEGEND:
        for text in ax.legend(marks, list(map(style.label, classes)), frameon=False).get_texts():
            text.set(**style.label_style())
