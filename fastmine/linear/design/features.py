"""A table's columns as features: numbers as they are, and text one-hot encoded."""

import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.names import some_of
from fastmine.errors import DataWarning, InputError
from fastmine.linear.design.inputs import arrow_floats

_MOST_CATEGORIES = 1_000  # In a column that was not named as categorical.
_MOST_DENSE_INDICATORS = 64


def as_text(column: Any) -> pa.Array:
    """The cells as text, with null for an empty one."""
    cells = arrow.plain(column).cast(pa.large_string())
    return arrow.with_nulls(cells, np.diff(arrow.to_bytes(cells)[0]) == 0)


def holds_text(column: Any) -> bool:
    return arrow.is_text(arrow.plain(column.slice(0, 1)).type)


def _folded(text: str) -> str:
    return normalize("NFKC", text).casefold().strip().rstrip(".")


def warn_of_lookalikes(name: str, values: Iterable[str]) -> None:
    """Such values may be codes that really differ, so they are not merged."""
    first_spelling: dict[str, str] = {}
    for value in values:
        if (other := first_spelling.setdefault(_folded(value), value)) != value:
            message = f"Column {name!r} has both {other!r} and {value!r}, which count as different."
            warnings.warn(f"{message} Spell them alike if they are one.", DataWarning, stacklevel=2)
            return


def complete_rows(table: pa.Table, *, drop_missing: bool) -> NDArray[np.bool_]:
    """Which rows have every cell. Unless they are to be dropped, others are refused."""
    is_complete, faults = np.ones(len(table), bool), []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if holds_text(column):
            is_blank = arrow.to_mask(as_text(column).is_null())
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
    return is_complete


@dataclass
class Encoding:
    """The columns that a model reads. Its features are the numbers, then the indicators."""

    numbers: list[str]
    categories: dict[str, list[str]]
    drops_first: bool  # Each column's first category is the baseline, and has no indicator.

    @classmethod
    def learn(cls, table: pa.Table, categorical: Collection[str], *, drops_first: bool) -> Self:
        encoding = cls([], {}, drops_first)
        for name, column in zip(table.column_names, table.columns, strict=True):
            if name not in categorical and not holds_text(column):
                encoding.numbers.append(name)
                continue
            values = as_text(column).unique()
            if name not in categorical and len(values) > min(_MOST_CATEGORIES, len(table) / 2 + 5):
                raise InputError(
                    f"Column {name!r} has {len(values):,} different texts in {len(table):,} rows, "
                    f"such as {values[0].as_py()!r:.40}. Leave it out with ignore={name!r}, or "
                    f"encode it all the same with categorical={name!r}."
                )
            encoding.categories[name] = sorted(values.to_pylist())
            warn_of_lookalikes(name, encoding.categories[name])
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
        width, first = len(self.feature_names), len(self.numbers)
        numbers = (arrow_floats(name, table[name]) for name in self.numbers)
        if width - first > _MOST_DENSE_INDICATORS:
            return self._sparse(table, numbers, width)
        matrix = np.zeros((len(table), width), order="F")
        for at, values in enumerate(numbers):
            matrix[:, at] = values
        matrix[self._indicators(table)] = 1.0
        return matrix

    def _sparse(self, table: pa.Table, numbers: Iterable[Any], width: int) -> Any:
        from scipy import sparse

        rows, columns = self._indicators(table)
        shape = len(table), width - len(self.numbers)
        ones = sparse.csr_array((np.ones(len(rows)), (rows, columns - len(self.numbers))), shape)
        left = np.array(list(numbers), np.float64).reshape(-1, len(table)).T
        return sparse.hstack([sparse.csr_array(left), ones], format="csr")

    def _indicators(self, table: pa.Table) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The rows and the features of the ones."""
        rows, features, first = [np.empty(0, np.intp)], [np.empty(0, np.intp)], len(self.numbers)
        for name, values in self.categories.items():
            codes = self._codes(name, as_text(table[name])) - self.drops_first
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
            self._warn_of(name, strangers)
        return np.array(codes, np.intp)[arrow.to_numpy(encoded.indices)]

    def _warn_of(self, name: str, strangers: list[str]) -> None:
        fate = f"count as {self.categories[name][0]!r}" if self.drops_first else "have no effect"
        message = f"Column {name!r} has values that the model never saw, which {fate}"
        warnings.warn(f"{message}: {some_of(strangers)}.", DataWarning, stacklevel=2)
