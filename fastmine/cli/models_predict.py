"""The work of `fastmine predict`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from math import inf
from typing import Any, NamedTuple

import click
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.cli.messages import counted, note
from fastmine.cli.options import source_of
from fastmine.cli.output import SCREEN_ROWS, Output
from fastmine.cli.table import print_table
from fastmine.data import arrow
from fastmine.errors import InputError
from fastmine.io.read_options import names_among, position_of
from fastmine.io.tables import read_batches, read_table
from fastmine.linear import complete_rows, load_model
from fastmine.linear.complete_rows import filtered, have_every_cell, joined
from fastmine.linear.design.features import Encoding, Unseen
from fastmine.linear.design.sparse_columns import index_range, is_sparse


def predict_table(
    model_file: str,
    files: Sequence[str],
    out: Output,
    *,
    keep: Sequence[str],
    probabilities: bool,
    drop_missing: bool,
    n_threads: int | None,
    reading: dict[str, Any],
) -> None:
    out.check([model_file, *files])
    model = load_model(source_of([model_file])).set_params(n_threads=n_threads)
    if probabilities and not hasattr(model, "predict_proba"):
        raise InputError(f"{type(model).__name__} predicts a quantity, which has no probabilities.")
    encoding, columns, target = _layout(model)
    reading = reading | {"n_threads": n_threads}
    tables: Iterable[pa.Table]
    if names_among(columns):
        tables = _by_name(source_of(files), encoding, keep, reading)
    elif is_sparse((table := read_table(source_of(files), **reading)).column(0)):
        tables, encoding = [table], _for_libsvm(table, model.n_features_in_)
    else:
        tables = [_by_position(table, columns, target)]
    batches, seen = _batches(tables, encoding.columns, keep, drop_missing), list[_Batch]()

    def inputs_ahead() -> Iterator[pa.Table]:
        yield from (batch.inputs for batch in seen)
        for batch in batches:
            seen.append(batch)
            yield batch.inputs

    encoding, unseen, parts, n_passed_over = encoding.for_rows(inputs_ahead), Unseen(), [], 0
    for inputs, result, is_complete in chain(seen, batches):
        if len(inputs):
            X, places = encoding.features(inputs, unseen), is_complete.cumsum() - 1
            for name, values in _predictions(model, X, probabilities).items():
                result = result.append_column(
                    name, arrow.take(values, np.where(is_complete, places, -1))
                )
        parts.append(result)
        n_passed_over += len(is_complete) - len(inputs)
    if n_passed_over:
        note(f"No prediction for {counted(n_passed_over, 'row')}.", kind="Note")
    encoding.warn_of(unseen)
    _send(joined(parts), out, n_threads)


class _Batch(NamedTuple):
    inputs: pa.Table  # Of the complete rows
    copied: pa.Table  # To the output, from every row
    is_complete: NDArray[np.bool_]


def _batches(
    tables: Iterable[pa.Table], columns: list[str], keep: Sequence[str], drop_missing: bool
) -> Iterator[_Batch]:
    n_rows = n_complete = 0
    for table in filter(len, tables):
        inputs = table.select([_place(name, table) for name in columns]).rename_columns(columns)
        is_complete = have_every_cell(inputs, n_rows + 1, drop_missing=drop_missing)
        copied = table.select([_place(name, table) for name in keep])
        if drop_missing:  # Without this, a row's line would be empty, and easily lost.
            numbers = arrow.from_numpy(n_rows + np.arange(1, len(table) + 1))
            copied = copied.add_column(0, "row", numbers)
        n_rows, n_complete = n_rows + len(table), n_complete + is_complete.sum()
        inputs = inputs if is_complete.all() else filtered(inputs, is_complete)
        yield _Batch(inputs, copied, is_complete)
    if not n_rows:
        raise InputError("The input is empty: it has no rows.")
    if not n_complete:
        raise InputError("The table has no complete rows.")


def _place(name: str, table: pa.Table) -> int:
    return position_of(name, table.column_names, "The table")


def _layout(model: Any) -> tuple[Encoding, list[str], str | None]:
    """How to encode a table, the columns of the one that was fitted, and its target."""
    if layout := getattr(model, "table_layout_", None):
        return Encoding.of_layout(layout), layout["columns"], layout["target"]
    unnamed = [f"column_{at}" for at in range(model.n_features_in_)]
    names = list(getattr(model, "feature_names_in_", unnamed))
    return Encoding(names, {}, False), names, None


def _by_name(
    source: Any, encoding: Encoding, keep: Sequence[str], reading: Any
) -> Iterator[pa.Table]:
    """Columns that are only copied are read as text, so that an id such as 007 stays as it is."""
    known = {name.casefold() for name in encoding.columns}
    others = [name for name in dict.fromkeys(keep) if name.casefold() not in known]
    text = [*encoding.categories, *others]
    n_bytes = inf if encoding.sparse else complete_rows.BATCH_BYTES
    return read_batches(source, n_bytes, columns=[*encoding.columns, *others], text=text, **reading)


def _by_position(table: pa.Table, columns: list[str], target: str | None) -> pa.Table:
    """A model that knows no names takes the fitted table's columns, with or without its target."""
    inputs = [name for name in columns if name != target]
    if table.column_names[0] != "column_0" and set(inputs) <= set(table.column_names):
        return table  # Its header is of numbers, such as years.
    for names in (columns, inputs):
        if len(names) == table.num_columns:
            return table.rename_columns(names)
    raise InputError(
        f"The model was fitted to {len(columns)} columns without names"
        f"{', its target among them' if target else ''}, and this table has {table.num_columns}."
    )


def _for_libsvm(table: pa.Table, n_features: int) -> Encoding:
    """For a model that was fitted to a matrix, whose first column may be index 0 or index 1."""
    name = table.column_names[0]
    first, stop = index_range(name, [table])
    if first and stop <= n_features:
        raise InputError(
            f"The rows may number the model's features from 0 or from 1. To settle it, write out "
            f"the feature 0:0 or {n_features}:0 in one row, or fit the model with `fastmine fit`."
        )
    return Encoding([], {}, False, sparse={name: [first, first + n_features]})


def _predictions(model: Any, X: Any, probabilities: bool) -> dict[str, pa.Array]:
    predicted = model.predict(X)
    if not hasattr(model, "classes_"):
        if predicted.ndim == 1:
            return {"prediction": arrow.from_numpy(predicted)}
        return {f"prediction_{at}": arrow.from_numpy(one) for at, one in enumerate(predicted.T)}
    classes = model.classes_.tolist()
    codes = np.searchsorted(model.classes_, predicted)
    columns = {"prediction": arrow.take(arrow.from_values(classes), codes)}
    if probabilities:
        for label, values in zip(classes, model.predict_proba(X).T, strict=True):
            columns[f"probability_{label}"] = arrow.from_numpy(values)
    return columns


def _send(result: pa.Table, out: Output, n_threads: int | None) -> None:
    if not out.is_table:
        out.stream(result.schema, result.to_batches(), "prediction", n_threads)
        return
    shown = result.slice(0, SCREEN_ROWS).to_pydict()
    print_table({name: ["" if v is None else v for v in values] for name, values in shown.items()})
    more = " These are the first; -o FILE saves all." if len(result) > SCREEN_ROWS else ""
    click.echo(f"{counted(len(result), 'prediction')}.{more}")
