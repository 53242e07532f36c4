"""What `fastmine fit` prints."""

from typing import Any

import click

from fastmine._text import inert
from fastmine.cli.messages import as_flags, counted
from fastmine.data.names import some_of
from fastmine.errors import InputError
from fastmine.linear.inference import NO_TESTS
from fastmine.linear.summary import coefficient_columns, table_text
from fastmine.linear.table_fit import Evaluation, TableFit

_MOST_COEFFICIENTS = 60


def heading(fit: TableFit) -> str:
    """What was fitted, and how to read its coefficients."""
    model, target, encoding = fit.model, fit.columns.target, fit.encoding
    shape = f"{counted(fit.rows.n_rows, 'row')} and {counted(model.n_features_in_, 'feature')}"
    lines = [f"{type(model).__name__} of {target!r} on {shape}"]
    if len(getattr(model, "classes_", ())) == 2:
        first, second = model.classes_.tolist()
        lines.append(f"Coefficients: the log-odds of {second!r} against {first!r}")
    if hasattr(model, "fit_intercept"):
        lines.append(f"Penalty: {_penalty(model)}")
    if encoding.drops_first and encoding.categories:
        firsts = [f"{name}={values[0]}" for name, values in encoding.categories.items()]
        lines.append(f"Categories are compared with {some_of(firsts)}")
    if encoding.dates:
        lines.append(
            f"In days, with dates counted from 1970-01-01: {some_of(list(encoding.dates))}"
        )
    return "\n".join(map(inert, lines))


def _penalty(model: Any) -> str:
    name = "C" if hasattr(model, "classes_") else "alpha"
    chosen = "_" if hasattr(model, "cv") else ""
    strength = getattr(model, name + chosen, 0)
    if strength in (0, float("inf")):
        return "none"
    ratio = getattr(model, "l1_ratio" + chosen, "Lasso" in type(model).__name__)
    kind = {0: "L2", 1: "L1"}.get(ratio, f"{ratio:.0%} L1")
    how = f", the best of {model.scores_[0].size} in {model.cv} folds" if chosen else ""
    return f"{kind}, {name}={strength:g}{how}"


def coefficients(model: Any, tests: dict[str, Any]) -> str:
    """With tests if they are valid. If they are not, it is an error to have asked for any."""
    cause = ""
    try:
        if hasattr(model, "summary"):
            return model.summary(**tests).text(_MOST_COEFFICIENTS)
    except InputError as error:
        if tests:
            raise
        if str(error) != NO_TESTS:
            cause = "\n" + as_flags(str(error), click.get_current_context().command)
    return table_text(coefficient_columns(model)[0], _MOST_COEFFICIENTS) + cause


def score_lines(evaluation: Evaluation, rows: str) -> str:
    lines = []
    for name, value, baseline, guess in evaluation.scores:
        beside = "" if baseline is None else f" (baseline {baseline:.4f}, from {inert(guess)})"
        lines.append(f"{name} on {rows}: {value:.4f}{beside}")
    return "\n".join(lines)
