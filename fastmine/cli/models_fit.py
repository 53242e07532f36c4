"""The work of `fastmine fit`."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine import linear
from fastmine._checks import one_of
from fastmine._extras import import_extra
from fastmine._files import replacing
from fastmine.cli.messages import counted, note
from fastmine.cli.models import MODELS
from fastmine.cli.options import source_of
from fastmine.cli.output import check_destination
from fastmine.data import arrow
from fastmine.errors import InputError
from fastmine.io.tables import read_table
from fastmine.io.text_table import position_of
from fastmine.linear.design.features import (
    Encoding,
    as_text,
    complete_rows,
    holds_text,
    warn_of_lookalikes,
)
from fastmine.linear.design.inputs import arrow_floats
from fastmine.linear.estimator import Classifier
from fastmine.linear.sample import encode_labels
from fastmine.linear.summary import coefficient_columns, table_text

_MOST_COEFFICIENTS = 60
_FEWEST_HELD_OUT = 2


@dataclass(frozen=True)
class Roles:
    target: str = "-1"
    feature: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weight: str | None = None
    drop_missing: bool = False


@dataclass(frozen=True)
class Results:
    output: str | None = None
    holdout: float = 0.2
    random_state: int = 0
    plot: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class _Rows:
    X: Any
    y: NDArray[Any]
    weights: NDArray[Any] | None

    def take(self, rows: NDArray[np.bool_]) -> tuple[Any, NDArray[Any], NDArray[Any] | None]:
        return self.X[rows], self.y[rows], None if self.weights is None else self.weights[rows]


def column_named(wanted: str, names: list[str]) -> str:
    """The column with this name, or at this position from either end."""
    is_from_end = wanted[:1] == "-" and wanted[1:].isdecimal() and wanted not in names
    if is_from_end and 0 < -int(wanted) <= len(names):
        return names[int(wanted)]
    return names[position_of(wanted, names, "The table")]


def fit_table(
    files: Sequence[str],
    roles: Roles,
    options: dict[str, Any],
    results: Results,
    reading: dict[str, Any],
) -> None:
    _check_destinations(results, files)
    as_read = [name for name in roles.categorical if not name.startswith("-")]
    table = read_table(source_of(files), text=as_read, n_threads=options["n_threads"], **reading)
    names = table.column_names
    target, weight = (
        column_named(roles.target, names),
        roles.weight and column_named(roles.weight, names),
    )
    features = _feature_columns(roles, names, [target, weight])
    table = _complete(
        table.select([*features, *dict.fromkeys([target, weight or target])]), roles.drop_missing
    )
    categorical = [column_named(name, names) for name in roles.categorical]

    y = _target_values(table, target)
    model = _estimator(options, y, target, results.random_state)
    is_free = options.get("C") == np.inf or not {"alpha", "C"} & model.get_params().keys()
    drops_first = is_free and options.get("fit_intercept", True)
    encoding = Encoding.learn(table.select(features), categorical, drops_first=drops_first)
    if not encoding.feature_names:
        raise InputError(f"No column besides the target {target!r} varies, so there is no model.")
    rows = _Rows(
        encoding.features(table), y, arrow_floats(weight, table[weight]) if weight else None
    )
    model.fit(rows.X, y, rows.weights)
    model.feature_names_in_ = np.array(encoding.feature_names, object)
    model.table_layout_ = {"columns": names, "target": target, "encoding": vars(encoding)}

    shape = f"{counted(len(y), 'row')} and {counted(model.n_features_in_, 'feature')}"
    click.echo(f"{type(model).__name__} of {target!r} on {shape}\n\n{_coefficients(model)}\n")
    click.echo(_scores(model, rows, results))
    if results.output:
        model.save(results.output)
        note(f"Wrote the model to {results.output}")
    for kind, path in results.plot:
        _save_plot(model, kind, rows, path)


def _check_destinations(results: Results, files: Sequence[str]) -> None:
    if results.output:
        check_destination(results.output, files)
    for kind, path in results.plot:
        import_extra("matplotlib", extra="plot")
        one_of("A plot's kind", kind, ("loss", "fit", "residuals", "projection"))
        one_of("A plot's extension", Path(path).suffix.lower(), (".png", ".svg", ".pdf"))
        check_destination(path, files)


def _feature_columns(roles: Roles, names: list[str], taken: list[str | None]) -> list[str]:
    chosen = dict.fromkeys(column_named(name, names) for name in roles.feature)
    if clash := next((name for name in chosen if name in taken), None):
        raise InputError(f"Column {clash!r} is the target or the weight, so cannot be a feature.")
    left_out = {*taken, *(column_named(name, names) for name in roles.ignore)}
    if features := [name for name in chosen or names if name not in left_out]:
        return features
    raise InputError(f"The table has no column to predict {taken[0]!r} from.")


def _complete(table: pa.Table, drop_missing: bool) -> pa.Table:
    is_complete = complete_rows(table, drop_missing=drop_missing)
    if not is_complete.any():
        raise InputError("The table has no complete rows.")
    if is_complete.all():
        return table
    note(f"Left out {counted(int((~is_complete).sum()), 'row')} with blank cells.", kind="Note")
    return table.filter(arrow.from_mask(is_complete))


def _target_values(table: pa.Table, name: str) -> NDArray[Any]:
    column = arrow.plain(table[name])
    if holds_text(column):
        labels = as_text(column).dictionary_encode()
        warn_of_lookalikes(name, labels.dictionary.to_pylist())
        return np.array(labels.dictionary.to_pylist(), object)[arrow.to_numpy(labels.indices)]
    if pa.types.is_boolean(column.type):
        return arrow.to_mask(column)
    return (
        arrow.to_numpy(column) if pa.types.is_integer(column.type) else arrow_floats(name, column)
    )


def _has_two_codes(y: NDArray[Any]) -> bool:
    ends = {float(y.min()), float(y.max())}
    return len(ends) == 2 and all(map(float.is_integer, ends)) and bool(np.isin(y, [*ends]).all())


def _estimator(options: dict[str, Any], y: NDArray[Any], target: str, seed: int) -> Any:
    options, is_text = dict(options), y.dtype == object
    name = options.pop("model", None)
    if name is None:
        name = "logistic" if is_text or _has_two_codes(y) else "linear"
    model = getattr(linear, MODELS[name])()
    if is_text and not isinstance(model, Classifier):
        raise InputError(
            f"The target {target!r} is text, so needs model='logistic' or model='lda'."
        )
    if is_text and len(set(y.tolist())) > len(y) / 2 + 5:
        raise InputError(
            f"The target {target!r} is text that hardly repeats, such as {y[0]!r:.40}."
        )
    if strangers := options.keys() - model.get_params().keys():
        flag = f"--{min(strangers).replace('_', '-')}"
        raise InputError(
            f"{flag} is not an option of the {name} model. Choose another with --model."
        )
    return model.set_params(**options, **({} if name == "lda" else {"random_state": seed}))


def _coefficients(model: Any) -> str:
    columns, _ = coefficient_columns(model)
    if len(columns["coef"]) <= _MOST_COEFFICIENTS:
        with suppress(InputError):  # Only a model without a penalty has tests.
            return repr(model.summary()) if hasattr(model, "summary") else table_text(columns)
        return table_text(columns)
    shown = {name: values[:_MOST_COEFFICIENTS] for name, values in columns.items()}
    return f"{table_text(shown)}\nand {len(columns['coef']) - _MOST_COEFFICIENTS:,} more"


def _scores(model: Any, rows: _Rows, results: Results) -> str:
    is_classifier = isinstance(model, Classifier)
    measure = "Accuracy" if is_classifier else "R squared"
    text = f"{measure} on all rows: {model.score(rows.X, rows.y, rows.weights):.4f}"
    is_held = _held_out(rows.y, is_classifier, results)
    if is_held.sum() < _FEWEST_HELD_OUT:
        return text + ("\nThere are too few rows to hold any out." if results.holdout else "")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The fit to all rows has said the same.
        trial = type(model)(**model.get_params()).fit(*rows.take(~is_held))
    score = trial.score(*rows.take(is_held))
    return f"{text}\n{measure} on {counted(int(is_held.sum()), 'held-out row')}: {score:.4f}"


def _held_out(y: NDArray[Any], by_class: bool, results: Results) -> NDArray[np.bool_]:
    """A random share of the rows, or of each class's. Every class keeps a row to train on."""
    random, is_held = np.random.default_rng(results.random_state), np.zeros(len(y), bool)
    codes = encode_labels(y)[1] if by_class else np.zeros(len(y), np.intp)
    for rows in np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1]):
        count = min(round(results.holdout * len(rows)), len(rows) - 1)
        is_held[random.choice(rows, count, replace=False)] = True
    return is_held


def _save_plot(model: Any, kind: str, rows: _Rows, path: str) -> None:
    from matplotlib.figure import Figure

    from fastmine.plots import FIGURE_INCHES

    figure = Figure(FIGURE_INCHES, layout="constrained")
    model.plot(kind, rows.X, rows.y, ax=figure.add_subplot())
    with replacing(path) as draft:
        figure.savefig(draft, format=Path(path).suffix[1:].lower(), dpi=150)
    note(f"Wrote the {kind} plot to {path}")
