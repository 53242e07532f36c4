"""The work of `fastmine fit`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

import click
import numpy as np
from numpy.typing import NDArray

from fastmine import linear
from fastmine._checks import one_of
from fastmine._extras import import_extra
from fastmine.cli.destinations import check_destination
from fastmine.cli.messages import counted, note
from fastmine.cli.options import source_of
from fastmine.cli.output import note_written
from fastmine.data import arrow
from fastmine.errors import InputError
from fastmine.io.tables import read_table
from fastmine.io.targets import extension_of, writing
from fastmine.io.text_table import position_of
from fastmine.linear.design.conversion import arrow_floats
from fastmine.linear.design.features import (
    Encoding,
    complete_rows,
    looks_like_classes,
    target_values,
)
from fastmine.linear.estimator import Classifier, PlotKind
from fastmine.linear.summary import coefficient_columns, table_text
from fastmine.linear.validation import holdout_score

_MOST_COEFFICIENTS = 60


@dataclass(frozen=True)
class FitColumns:
    target: str = "-1"
    feature: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weight: str | None = None
    drop_missing: bool = False


@dataclass(frozen=True)
class FitOutput:
    output: str | None = None
    holdout: float = 0.2
    random_state: int = 0
    plot: Sequence[tuple[str, str]] = ()


def _column_named(wanted: str, names: list[str]) -> str:
    """The column with this name, or at this position from either end."""
    is_from_end = wanted[:1] == "-" and wanted[1:].isdecimal() and wanted not in names
    if is_from_end and 0 < -int(wanted) <= len(names):
        return names[int(wanted)]
    return names[position_of(wanted, names, "The table")]


def fit_table(
    files: Sequence[str],
    columns: FitColumns,
    options: dict[str, Any],
    results: FitOutput,
    reading: dict[str, Any],
) -> None:
    _check_destinations(results, files)
    as_read = [name for name in columns.categorical if not name.startswith("-")]
    table = read_table(source_of(files), text=as_read, n_threads=options["n_threads"], **reading)
    names = table.column_names
    target = _column_named(columns.target, names)
    weight = columns.weight and _column_named(columns.weight, names)
    features = _feature_columns(columns, names, [target, weight])
    table = table.select([*features, *dict.fromkeys([target, weight or target])])
    if not (is_complete := complete_rows(table, drop_missing=columns.drop_missing)).all():
        note(f"Left out {counted(int((~is_complete).sum()), 'row')} with blank cells.", kind="Note")
        table = table.filter(arrow.from_mask(is_complete))

    y = target_values(table, target)
    model = _estimator(options, y, target, results.random_state)
    categorical = [_column_named(name, names) for name in columns.categorical]
    encoding = Encoding.learn(table.select(features), categorical, model.get_params())
    if not encoding.feature_names:
        raise InputError(f"No column besides the target {target!r} varies, so there is no model.")
    X, weights = encoding.features(table), arrow_floats(weight, table[weight]) if weight else None
    model.fit(X, y, weights)
    model.feature_names_in_ = np.array(encoding.feature_names, object)
    model.table_layout_ = {"columns": names, "target": target, "encoding": vars(encoding)}

    shape = f"{counted(len(y), 'row')} and {counted(model.n_features_in_, 'feature')}"
    click.echo(f"{type(model).__name__} of {target!r} on {shape}\n\n{_coefficients(model)}\n")
    measure = "Accuracy" if isinstance(model, Classifier) else "R squared"
    click.echo(f"{measure} on all rows: {model.score(X, y, weights):.4f}")
    if held_out := holdout_score(model, X, y, weights, results.holdout, results.random_state):
        click.echo(f"{measure} on {counted(held_out[1], 'held-out row')}: {held_out[0]:.4f}")
    elif results.holdout:
        click.echo("There are too few rows to hold any out.")
    if results.output:
        model.save(results.output)
        note_written("the model", results.output)
    for kind, path in results.plot:
        _save_plot(model, kind, X, y, path)


def _check_destinations(results: FitOutput, files: Sequence[str]) -> None:
    if results.output:
        check_destination(results.output, files)
    for kind, path in results.plot:
        import_extra("matplotlib", extra="plot")
        one_of("A plot's kind", kind, get_args(PlotKind))
        one_of("A plot's extension", f".{extension_of(path)}", (".png", ".svg", ".pdf"))
        check_destination(path, files)


def _feature_columns(columns: FitColumns, names: list[str], taken: list[str | None]) -> list[str]:
    chosen = dict.fromkeys(_column_named(name, names) for name in columns.feature)
    if clash := next((name for name in chosen if name in taken), None):
        raise InputError(f"Column {clash!r} is the target or the weight, so cannot be a feature.")
    left_out = {*taken, *(_column_named(name, names) for name in columns.ignore)}
    if features := [name for name in chosen or names if name not in left_out]:
        return features
    raise InputError(f"The table has no column to predict {taken[0]!r} from.")


def _estimator(options: dict[str, Any], y: NDArray[Any], target: str, seed: int) -> Any:
    options = dict(options)
    usual = "LogisticRegression" if looks_like_classes(y) else "LinearRegression"
    model = getattr(linear, name := options.pop("model", usual))()
    if y.dtype == object and not isinstance(model, Classifier):
        raise InputError(
            f"The target {target!r} is text, so needs model='logistic' or model='lda'."
        )
    if strangers := options.keys() - model.get_params().keys():
        flag = f"--{min(strangers).replace('_', '-')}"
        raise InputError(f"{flag} is not an option of {name}. Choose another with --model.")
    seeded = {"random_state": seed} if hasattr(model, "random_state") else {}
    return model.set_params(**options, **seeded)


def _coefficients(model: Any) -> str:
    columns, _ = coefficient_columns(model)
    text = table_text({name: values[:_MOST_COEFFICIENTS] for name, values in columns.items()})
    if (n_more := len(columns["coef"]) - _MOST_COEFFICIENTS) > 0:
        return f"{text}\nand {n_more:,} more"
    with suppress(InputError):  # Only a model without a penalty has tests.
        return repr(model.summary()) if hasattr(model, "summary") else text
    return text


def _save_plot(model: Any, kind: str, X: Any, y: Any, path: str) -> None:
    from matplotlib.figure import Figure

    from fastmine.plots import FIGURE_INCHES

    figure = Figure(FIGURE_INCHES, layout="constrained")
    model.plot(kind, X, y, ax=figure.add_subplot())
    with writing(path) as file:
        figure.savefig(file, format=extension_of(path), dpi=150)
    note_written(f"the {kind} plot", path)
