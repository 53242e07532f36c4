"""The work of `fastmine fit`."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import Any, get_args

import click
import pyarrow as pa

from fastmine import linear
from fastmine._checks import one_of
from fastmine._extras import import_extra
from fastmine.cli.destinations import check_destination
from fastmine.cli.messages import counted, note
from fastmine.cli.models_report import coefficients, heading, score_lines
from fastmine.cli.options import source_of
from fastmine.cli.output import note_written
from fastmine.errors import InputError
from fastmine.io.read_options import position_of
from fastmine.io.sources import reading
from fastmine.io.tables import column_names, read_batches
from fastmine.io.targets import all_or_none, extension_of, writing
from fastmine.linear.complete_rows import BATCH_BYTES, CompleteRows
from fastmine.linear.design.features import holds_text
from fastmine.linear.estimator import Classifier, PlotKind
from fastmine.linear.table_fit import ColumnParts, TableFit, looks_like_classes

_PLOTTED_ROWS = 20_000
_RIDGE_ALPHAS = [10 ** (power / 2) for power in range(-8, 13)]


@dataclass(frozen=True)
class FitColumns:
    target: str = "-1"
    feature: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weight: str | None = None
    clusters: str | None = None
    drop_missing: bool = False
    in_memory: bool = False


@dataclass(frozen=True)
class FitOutput:
    output: str | None = None
    compact: bool = True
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
    tests: dict[str, Any],
    results: FitOutput,
    reading: dict[str, Any],
) -> None:
    _check_destinations(results, files)
    needs_rows = bool(columns.clusters) or tests.get("errors") == "robust"
    with _rereadable(files) as source, ExitStack() as stack:
        parts = _parts_played(columns, column_names(source(), **reading))

        def read(wanted: list[str], n_bytes: int, is_repeat: bool) -> Iterator[pa.Table]:
            # The first column is inside the files, while a later one may be a folder's name.
            wanted = list(dict.fromkeys([*wanted, min(parts.used, key=parts.names.index)]))
            text = set(parts.categorical) & set(wanted)
            how = reading | {"is_repeat": is_repeat, "n_threads": options["n_threads"]}
            return read_batches(source(), n_bytes, columns=wanted, text=text, **how)

        rows = CompleteRows(read, parts.used, drop_missing=columns.drop_missing)
        stack.callback(rows.close)
        model = _estimator(options, rows, parts.target, results.random_state)
        if (tests or needs_rows) and not hasattr(model, "summary"):
            raise InputError(f"{type(model).__name__} has no tests. Choose another with --model.")
        in_memory = columns.in_memory or needs_rows
        fit = TableFit(model, rows, parts, results.holdout, results.random_state, in_memory)
        on_all, on_held = fit.fit()
        if rows.n_dropped:
            note(f"Left out {counted(rows.n_dropped, 'row')} with blank cells.", kind="Note")
        table = coefficients(model, tests | fit.rows_for_tests() if needs_rows else tests)
        click.echo(f"{heading(fit)}\n\n{table}\n\n{score_lines(on_all, 'all rows')}")
        if on_held:
            click.echo(score_lines(on_held, counted(on_held.n_rows, "held-out row")))
        elif results.holdout:
            click.echo("There are too few rows to hold any out.")
        _save(fit, results)


class _PipeCopy(SpooledTemporaryFile[bytes]):
    name = ""  # That of the pipe, for messages.


def _is_pipe(part: Any) -> bool:
    if not isinstance(part, str):
        return True
    return os.path.exists(part) and not (os.path.isfile(part) or os.path.isdir(part))


@contextmanager
def _rereadable(files: Sequence[str]) -> Iterator[Callable[[], Any]]:
    """A call that gives the source from its start. What can be read only once is copied."""
    source = source_of(files)
    parts = source if isinstance(source, list) else [source]
    with ExitStack() as stack:
        for at, part in enumerate(parts):
            if _is_pipe(part):
                copy = parts[at] = stack.enter_context(_PipeCopy(BATCH_BYTES))
                is_path = isinstance(part, str)
                copy.name = part if is_path else getattr(part, "name", "<stdin>")
                with reading(copy.name):
                    copyfileobj(stack.enter_context(open(part, "rb")) if is_path else part, copy)

        def rewound() -> Any:
            for part in parts:
                if isinstance(part, _PipeCopy):
                    part.seek(0)
            return parts

        yield rewound


def _check_destinations(results: FitOutput, files: Sequence[str]) -> None:
    if results.output:
        check_destination(results.output, files)
    for kind, path in results.plot:
        import_extra("matplotlib", extra="plot")
        one_of("A plot's kind", kind, get_args(PlotKind))
        one_of("A plot's extension", f".{extension_of(path)}", (".png", ".svg", ".pdf"))
        check_destination(path, files)


def _parts_played(columns: FitColumns, names: list[str]) -> ColumnParts:
    named = partial(_column_named, names=names)
    target = named(columns.target)
    weight, clusters = (name and named(name) for name in (columns.weight, columns.clusters))
    chosen = dict.fromkeys(map(named, columns.feature))
    if clash := next((name for name in chosen if name in (target, weight)), None):
        raise InputError(f"Column {clash!r} is the target or the weight, so cannot be a feature.")
    left_out = {target, weight, None if chosen else clusters, *map(named, columns.ignore)}
    if not (features := [name for name in chosen or names if name not in left_out]):
        raise InputError(f"The table has no column to predict {target!r} from.")
    categorical = list(map(named, columns.categorical))
    return ColumnParts(names, features, categorical, target, weight, clusters)


def _estimator(options: dict[str, Any], rows: CompleteRows, target: str, seed: int) -> Any:
    options, is_named = dict(options), "model" in options
    name = options.pop("model", None) or (
        "LogisticRegression" if looks_like_classes(rows, target) else "LinearRegression"
    )
    if "cv" in options:
        name = _cross_validated(name if is_named or "Logistic" in name else "Ridge", options)
    model = getattr(linear, name)()
    if holds_text(rows.first[target]) and not isinstance(model, Classifier):
        raise InputError(
            f"The target {target!r} is text, so needs model='logistic' or model='lda'."
        )
    if strangers := options.keys() - model.get_params().keys():
        flag = f"--{min(strangers).replace('_', '-')}"
        raise InputError(f"{flag} is not an option of {name}. Choose another with --model.")
    seeded = {"random_state": seed} if hasattr(model, "random_state") else {}
    return model.set_params(**options, **seeded)


def _cross_validated(name: str, options: dict[str, Any]) -> str:
    """The estimator that chooses this one's penalty. The options are changed to suit it."""
    if not hasattr(linear, f"{name}CV"):
        raise InputError(f"{name} has no penalty for --cv to choose. Choose another with --model.")
    if fixed := options.keys() & {"alpha", "C"}:
        raise InputError(f"--cv chooses --{min(fixed)}, so give only one of the two.")
    if name == "LogisticRegression" and "l1_ratio" in options:
        options["l1_ratios"] = [options.pop("l1_ratio")]
    if name == "Ridge":
        options["alphas"] = _RIDGE_ALPHAS
    return f"{name}CV"


def _save(fit: TableFit, results: FitOutput) -> None:
    with all_or_none():
        if results.output:
            fit.model.save(results.output, compact=results.compact)
        if results.plot:
            X, y, _ = fit.labelled(fit.whole or fit.part_of(fit.rows.sample(_PLOTTED_ROWS)))
            for kind, path in results.plot:
                _save_plot(fit.model, kind, X, y, path)
    if results.output:
        note_written("the model", results.output)
    for kind, path in results.plot:
        note_written(f"the {kind} plot", path)


def _save_plot(model: Any, kind: str, X: Any, y: Any, path: str) -> None:
    from matplotlib.figure import Figure

    from fastmine.plots import FIGURE_INCHES

    figure = Figure(FIGURE_INCHES, layout="constrained")
    model.plot(kind, X, y, ax=figure.add_subplot())
    with writing(path) as file:
        figure.savefig(file, format=extension_of(path), dpi=150)
