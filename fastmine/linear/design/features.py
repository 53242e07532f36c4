"""A table's columns as features: numbers as they are, and text one-hot encoded."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.names import some_of
from fastmine.errors import InputError, warn
from fastmine.linear.design.conversion import arrow_floats

_MOST_CATEGORIES = 1_000  # In a column that was not named as categorical.
_MOST_DENSE_INDICATORS = 64


def _as_text(column: Any) -> pa.Array:
    """The cells as text, with null for an empty one."""
    cells = arrow.plain(column).cast(pa.large_string())
    return arrow.with_nulls(cells, np.diff(arrow.to_bytes(cells)[0]) == 0)


def holds_text(column: Any) -> bool:
    return arrow.is_text(arrow.plain(column.slice(0, 1)).type)


def _folded(text: str) -> str:
    return normalize("NFKC", text).casefold().strip().rstrip(".")


def _warn_of_lookalikes(name: str, values: Iterable[str]) -> None:
    """Such values may be codes that really differ, so they are not merged."""
    first_spelling: dict[str, str] = {}
    for value in values:
        if (other := first_spelling.setdefault(_folded(value), value)) != value:
            message = f"Column {name!r} has both {other!r} and {value!r}, which count as different."
            warn(f"{message} Spell them alike if they are one.")
            return


def target_values(table: pa.Table, name: str) -> NDArray[Any]:
    """A column without blanks, as y."""
    column = arrow.plain(table[name])
    if holds_text(column):
        labels = _as_text(column).dictionary_encode()
        classes = labels.dictionary.to_pylist()
        _warn_of_lookalikes(name, classes)
        if len(classes) > len(table) / 2 + 5:
            raise InputError(
                f"The target {name!r} is text that hardly repeats, such as {classes[0]!r:.40}."
            )
        return np.array(classes, object)[arrow.to_numpy(labels.indices)]
    if pa.types.is_boolean(column.type):
        return arrow.to_mask(column)
    is_whole = pa.types.is_integer(column.type)
    return arrow.to_numpy(column) if is_whole else arrow_floats(name, column)


def looks_like_classes(y: NDArray[Any]) -> bool:
    """Whether it is text, or two whole numbers."""
    if y.dtype == object:
        return True
    ends = {float(y.min()), float(y.max())}
    return len(ends) == 2 and all(map(float.is_integer, ends)) and bool(np.isin(y, [*ends]).all())


def complete_rows(table: pa.Table, *, drop_missing: bool) -> NDArray[np.bool_]:
    """Which rows have every cell. Unless they are to be dropped, others are refused."""
    is_complete, faults = np.ones(len(table), bool), []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if holds_text(column):
            is_blank = arrow.to_mask(_as_text(column).is_null())
        else:
            values = arrow_floats(name, column)
            if (is_infinite := np.isinf(values)).any():
                raise InputError(f"Column {name!r} is infinite in row {is_infinite.argmax() + 1}.")
            is_blank = np.isnan(values)
        if is_blank.any():
            is_complete &= ~is_blank
            faults.append(f"{is_blank.sum():,} in {name!r}, from row {is_blank.argmax() + 1:,}")
    if faults and not drop_missing:
        raise InputError(
            f"Some cells are blank: {'; '.join(faults[:5])}. "
            "Fill them in, or pass over their rows with drop_missing=True."
        )
    if not is_complete.any():
        raise InputError("The table has no complete rows.")
    return is_complete


@dataclass
class Encoding:
    """The columns that a model reads. Its features are the numbers, then the indicators."""

    numbers: list[str]
    categories: dict[str, list[str]]
    drops_first: bool  # Each column's first category is the baseline, and has no indicator.

    @classmethod
    def learn(cls, table: pa.Table, categorical: Collection[str], options: dict[str, Any]) -> Self:
        """For a model with these options. Without a penalty, an intercept needs a baseline."""
        is_unpenalised = "alpha" not in options and options.get("C", np.inf) == np.inf
        encoding = cls([], {}, is_unpenalised and options.get("fit_intercept", True))
        for name, column in zip(table.column_names, table.columns, strict=True):
            if name not in categorical and not holds_text(column):
                encoding.numbers.append(name)
                continue
            values = _as_text(column).unique()
            if name not in categorical and len(values) > min(_MOST_CATEGORIES, len(table) / 2 + 5):
                raise InputError(
                    f"Column {name!r} has {len(values):,} different texts in {len(table):,} rows, "
                    f"such as {values[0].as_py()!r:.40}. Leave it out with ignore={name!r}, or "
                    f"encode it all the same with categorical={name!r}."
                )
            encoding.categories[name] = sorted(values.to_pylist())
            _warn_of_lookalikes(name, encoding.categories[name])
        return encoding

    @property
    def columns(self) -> list[str]:
        return [*self.numbers, *self.categories]

    @property
    def feature_names(self) -> list[str]:
        kept = ((name, values[self.drops_first :]) for name, values in self.categories.items())
        return [*self.numbers, *(f"{name}={value}" for name, values in kept for value in values)]

    def features(self, table: pa.Table) -> Any:
        """The matrix for a table without blanks: sparse if it has many indicators."""
        first, (rows, columns) = len(self.numbers), self._indicators(table)
        n_indicators = len(self.feature_names) - first
        is_dense = n_indicators <= _MOST_DENSE_INDICATORS
        matrix = np.zeros((len(table), first + n_indicators * is_dense), order="F")
        for at, name in enumerate(self.numbers):
            matrix[:, at] = arrow_floats(name, table[name])
        if is_dense:
            matrix[rows, first + columns] = 1.0
            return matrix
        from scipy import sparse

        ones = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(table), n_indicators))
        return sparse.hstack([sparse.csr_array(matrix), ones], format="csr")

    def _indicators(self, table: pa.Table) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The rows of the ones, and their columns among the indicators."""
        rows, features, first = [np.empty(0, np.intp)], [np.empty(0, np.intp)], 0
        for name, values in self.categories.items():
            codes = self._codes(name, _as_text(table[name])) - self.drops_first
            rows.append(np.flatnonzero(codes >= 0))
            features.append(first + codes[rows[-1]])
            first += len(values) - self.drops_first
        return np.concatenate(rows), np.concatenate(features)

    def _codes(self, name: str, cells: pa.Array) -> NDArray[np.intp]:
        """Each cell's category, or -1. A new spelling of a known category counts as it."""
        known, encoded = self.categories[name], cells.dictionary_encode()
        exact = {value: code for code, value in enumerate(known)}
        alike = {_folded(value): code for value, code in exact.items()}
        alike = alike if len(alike) == len(exact) else {}
        values = encoded.dictionary.to_pylist()
        codes = [exact.get(value, alike.get(_folded(value), -1)) for value in values]
        if strangers := [value for value, code in zip(values, codes, strict=True) if code < 0]:
            fate = f"count as {known[0]!r}" if self.drops_first else "have no effect"
            message = f"Column {name!r} has values that the model never saw, which {fate}"
            warn(f"{message}: {some_of(strangers)}.")
        return np.array(codes, np.intp)[arrow.to_numpy(encoded.indices)]
