"""A table's columns as features: numbers as they are, dates as days, and text one-hot encoded."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.names import some_of
from fastmine.errors import InputError, warn
from fastmine.ingest.dataframes import whole_table
from fastmine.linear.design.conversion import arrow_floats, arrow_table
from fastmine.linear.design.dates import as_days, holds_dates, spelling_for, spelling_of
from fastmine.linear.design.labels import column_names, column_positions, is_instance
from fastmine.linear.design.matrices import Floats, nonfinite_error
from fastmine.linear.design.sparse_columns import Entries, index_range, is_sparse, known_entries

_MOST_CATEGORIES = 1_000  # In a column that is not known to be categorical.
_MOST_DENSE_INDICATORS = 64
_FEW_CELLS = 1 << 18  # So few do not repay loading SciPy.
_TRUTHS = {"true": "1", "false": "0"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0*")

Unseen = dict[str, dict[str, None]]  # By column, the values that no category matches, in order


def as_table(X: Any, columns: list[str] | None = None) -> pa.Table:
    """A data frame, or only these columns of it, in Arrow's form."""
    if not is_instance(X, "pandas", "DataFrame"):
        table = arrow_table(X)
        return table.select(column_positions(table.column_names, columns) or table.column_names)
    positions = column_positions(list(map(str, X.columns)), columns)
    return whole_table(X.iloc[:, positions] if positions else X)


def as_text(column: Any) -> pa.Array:
    """The cells as text, with null for an empty one."""
    cells = arrow.plain(column).cast(pa.large_string())
    return arrow.with_nulls(cells, np.diff(arrow.to_bytes(cells)[0]) == 0)


def distinct_texts(column: Any) -> tuple[pa.Array, pa.Array]:
    """The different cells as text, with null for an empty one, and each row's place among them."""
    encoded = arrow.plain(column).dictionary_encode()
    return as_text(encoded.dictionary), encoded.indices


def holds_text(column: Any) -> bool:
    return arrow.is_text(arrow.plain(column.slice(0, 1)).type)


def _folded(text: str) -> str:
    """One form for the ways in which files spell a value: `TRUE`, `1` and `1.0` are alike."""
    text = normalize("NFKC", text).casefold().strip().rstrip(".")
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    with suppress(ValueError):
        text = str(datetime.fromisoformat(text)) if text[4:5] == "-" else text
    return _TRUTHS.get(text, text)


def warn_of_lookalikes(name: str, values: Iterable[str]) -> None:
    """Such values may be codes that really differ, so they are not merged."""
    first_spelling: dict[str, str] = {}
    for value in values:
        if (other := first_spelling.setdefault(_folded(value), value)) != value:
            message = f"Column {name!r} has both {other!r} and {value!r}, which count as different."
            warn(f"{message} Spell them alike if they are one.")
            return


def _categories(
    tables: Iterable[pa.Table], most: dict[str, float], remedy: str
) -> dict[str, list[str]]:
    """The sorted values of the columns in `most`, which has a limit for each."""
    seen: dict[str, set[str]] = {name: set() for name in most}
    n_rows = 0
    for table in tables:
        n_rows += len(table)
        for name, values in seen.items():
            values.update(as_text(arrow.plain(table[name]).unique()).drop_null().to_pylist())
            if len(values) > most[name]:
                raise InputError(
                    f"Column {name!r} has {len(values):,} different texts in {n_rows:,} rows, "
                    f"such as {min(values)!r:.40}. {remedy.format(name=name)}"
                )
    categories = {name: sorted(values) for name, values in seen.items()}
    for name, known in categories.items():
        warn_of_lookalikes(name, known)
    return categories


def _needs_baseline(options: dict[str, Any]) -> bool:
    """Without a penalty, an intercept and all of a column's indicators cannot be told apart.

    With `positive`, a baseline would keep every other category from lying below it.
    """
    is_penalised = options.get("alpha", 0) != 0 or options.get("C", np.inf) != np.inf
    is_free = not (is_penalised or "cv" in options or options.get("positive"))
    return options.get("fit_intercept", True) and is_free


@dataclass
class Encoding:
    """The columns that a model reads. Its features are numbers, indicators and sparse ones."""

    numbers: list[str]
    categories: dict[str, list[str]]
    drops_first: bool  # Each column's first category is the baseline, and has no indicator.
    dates: dict[str, str] = field(default_factory=dict)  # Among the numbers, with their spelling.
    sparse: dict[str, list[int]] = field(default_factory=dict)  # With their range of indices.

    @classmethod
    def learn(
        cls,
        table: pa.Table,
        options: dict[str, Any],
        categorical: Collection[str] = (),
        remedy: str = "Leave it out, or give it a categorical type to encode it all the same.",
        batches: Callable[[list[str]], Iterable[pa.Table]] | None = None,
    ) -> Self:
        """For a model with these options.

        `remedy` is for a column `{name}` of text that hardly repeats. If `table` has only the first
        rows, `batches` gives some columns of them all.
        """
        if repeated := [name for name, count in Counter(table.column_names).items() if count > 1]:
            raise InputError(f"X has several columns called {repeated[0]!r}.")
        encoding, most = cls([], {}, bool(_needs_baseline(options))), {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            if is_sparse(column):
                encoding.sparse[name] = index_range(name, batches([name]) if batches else [table])
            elif name in categorical or pa.types.is_dictionary(column.type):
                most[name] = np.inf
            elif holds_dates(arrow.plain(column)):
                parts = chain([table], batches([name]) if batches else [])
                encoding.dates[name] = spelling_of(name, (arrow.plain(one[name]) for one in parts))
            elif holds_text(column):
                most[name] = min(_MOST_CATEGORIES, len(table) / 2 + 5)
        others = most.keys() | encoding.sparse
        encoding.numbers = [name for name in table.column_names if name not in others]
        tables = batches(list(most)) if batches and most else [table]
        encoding.categories = _categories(tables, most, remedy)
        return encoding

    def layout(self, columns: list[str], target: str | None) -> dict[str, Any]:
        """A model's `table_layout_`, for a table of these columns."""
        return {"columns": columns, "target": target, "encoding": vars(self)}

    @classmethod
    def of_layout(cls, layout: dict[str, Any]) -> Self:
        try:
            return cls(**layout["encoding"])
        except (KeyError, TypeError) as error:
            raise InputError("The model's description of its table is damaged.") from error

    @property
    def columns(self) -> list[str]:
        return [*self.numbers, *self.categories, *self.sparse]

    @property
    def feature_names(self) -> list[str]:
        kept = ((name, values[self.drops_first :]) for name, values in self.categories.items())
        indicators = (f"{name}={value}" for name, values in kept for value in values)
        sparse = (f"{name}[{at}]" for name, span in self.sparse.items() for at in range(*span))
        return [*self.numbers, *indicators, *sparse]

    @property
    def dense_width(self) -> int:
        """About how many cells a row's features take."""
        if self.sparse:
            return len(self.columns) + _MOST_DENSE_INDICATORS
        width = sum(len(values) - self.drops_first for values in self.categories.values())
        # An entry of a sparse matrix has an index as well as a value.
        is_dense = width <= _MOST_DENSE_INDICATORS
        return max(len(self.numbers) + width, 1) if is_dense else 2 * len(self.columns)

    def applied_to(self, X: Any, *, refuses_new: bool) -> Any:
        """The features of a data frame, unless it holds them already."""
        names = set(column_names(X, self.columns) or ())
        is_encoded = not names >= {*self.categories, *self.sparse} and (
            not names or names >= set(self.feature_names)
        )
        if is_encoded or not (self.categories or self.dates or self.sparse):
            return X
        features = self.features(as_table(X, self.columns), unseen := Unseen())
        self.warn_of(unseen, refuses_new=refuses_new)
        return features

    def for_rows(self, tables: Callable[[], Iterable[pa.Table]]) -> Self:
        """For other rows than the fitted ones, which `tables` gives from the first on."""
        dates = {
            name: spelling_for(name, fitted, (arrow.plain(one[name]) for one in tables() if one))
            for name, fitted in self.dates.items()
        }
        return replace(self, dates=dates)

    def warn_of(self, unseen: Unseen, *, refuses_new: bool = False) -> None:
        for name, values in unseen.items():
            message, some = (
                f"Column {name!r} has values that the model never saw",
                some_of([*values]),
            )
            if refuses_new:
                raise InputError(f"{message}: {some}. The first rows must have every category.")
            known = self.categories[name]
            fate = f"count as {known[0]!r}" if self.drops_first else "have no effect"
            warn(f"{message}, which {fate}: {some}.")

    def features(self, table: pa.Table, unseen: Unseen | None = None) -> Any:
        """The matrix for a table: sparse if it has many features besides the numbers.

        Values that the model never saw are added to `unseen`.
        """
        ones, first = [], len(self.numbers)  # For each category, each row's feature or -1.
        for name, known in self.categories.items():
            codes, cell_of = self._codes(name, table[name], {} if unseen is None else unseen)
            codes -= self.drops_first
            ones.append(np.where(codes < 0, -1, first + codes).take(cell_of))
            first += len(known) - self.drops_first
        (rows, columns, values), width = self._sparse_entries(table)
        numbers = (self._numbers(name, arrow.plain(table[name])) for name in self.numbers)
        n_others, n_entries = first + width - len(self.numbers), len(table) * len(ones) + len(rows)
        if n_others <= _MOST_DENSE_INDICATORS or n_others * len(table) <= max(
            _FEW_CELLS, 2 * n_entries
        ):
            matrix = np.zeros((len(table), first + width), order="F")
            for at, cells in enumerate(numbers):
                matrix[:, at] = cells
            for places in ones:
                found = np.flatnonzero(places >= 0)
                matrix[found, places[found]] = 1
            matrix[rows, first + columns] = values
            return matrix
        from scipy import sparse

        own = _compressed(list(numbers), ones, (len(table), first))
        if not width:
            return own
        others = sparse.csr_array((values, (rows, columns)), (len(table), width))
        return sparse.hstack([own, others], format="csr") if first else others

    def _numbers(self, name: str, column: pa.Array) -> Floats:
        if name in self.dates:
            return as_days(name, column, self.dates[name])
        if arrow.is_number(column.type) and not column.null_count:
            return arrow.to_numpy(column)  # The matrix converts them as it takes them.
        if not arrow.is_text(column.type):
            return arrow_floats(name, column)
        texts, places = distinct_texts(column)  # As a text file has a column of booleans.
        try:
            numbers = np.array([cell and _folded(cell) for cell in texts.to_pylist()], float)
        except ValueError:
            raise InputError(
                f"Column {name!r} holds text, but the model was fitted to numbers there."
            ) from None
        return arrow_floats(name, arrow.from_numpy(numbers).take(places))

    def _sparse_entries(self, table: pa.Table) -> tuple[Entries, int]:
        """What the sparse columns hold, and how many features they have."""
        parts, width = [Entries(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))], 0
        for name, (first, stop) in self.sparse.items():
            known = known_entries(name, table[name], first, stop)
            parts.append(known._replace(columns=width + known.columns))
            width += stop - first
        return Entries(*map(np.concatenate, zip(*parts, strict=True))), width

    def _codes(self, name: str, column: Any, unseen: Unseen) -> tuple[NDArray[np.int32], Any]:
        """The category of each different cell, or -1, and each row's place among those cells.

        A new spelling of just one known category counts as it.
        """
        texts, places = distinct_texts(column)
        if texts.null_count or places.null_count:
            row = arrow.to_mask(texts.take(places).is_null()).argmax()
            raise nonfinite_error(np.nan, f"X at row {row}, column {name!r}")
        known, values = self.categories[name], texts.to_pylist()
        code_of = {value: code for code, value in enumerate(known)}
        if new := [value for value in values if value not in code_of]:
            alike: dict[str, int] = {}
            for code, form in enumerate(map(_folded, known)):
                alike[form] = -1 if form in alike else code
            code_of |= {value: alike.get(_folded(value), -1) for value in new}
        if strangers := [value for value in new if code_of[value] < 0]:
            unseen.setdefault(name, {}).update(dict.fromkeys(strangers))
        return np.array([code_of[value] for value in values], np.int32), arrow.to_numpy(places)


def _compressed(numbers: list[Floats], ones: list[Any], shape: tuple[int, int]) -> Any:
    """A sparse matrix of these columns, and a 1 in each row at each of `ones` that is not -1."""
    from scipy import sparse

    n_slots = len(numbers) + len(ones)
    kind = np.int32 if shape[0] * n_slots < 2**31 else np.int64
    values, columns = np.empty((shape[0], n_slots)), np.empty((shape[0], n_slots), kind)
    for at, cells in enumerate(numbers):
        values[:, at], columns[:, at] = cells, at
    for at, places in enumerate(ones, len(numbers)):
        values[:, at], columns[:, at] = places >= 0, places.clip(0)
    offsets = np.arange(shape[0] + 1, dtype=kind) * n_slots
    matrix = sparse.csr_array((values.ravel(), columns.ravel(), offsets), shape)
    matrix.eliminate_zeros()
    return matrix
