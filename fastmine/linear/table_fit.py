"""Fitting a model to a table that may be larger than memory, and scoring it there."""

import operator
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from math import inf
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._threads import Pool, even_spans
from fastmine.data import arrow
from fastmine.errors import InputError
from fastmine.linear import complete_rows
from fastmine.linear.complete_rows import CompleteRows
from fastmine.linear.design.conversion import arrow_floats, as_design, float32_columns
from fastmine.linear.design.features import (
    Encoding,
    holds_text,
    warn_of_lookalikes,
)
from fastmine.linear.design.matrices import Floats
from fastmine.linear.design.targets import as_labels, check_class_count, encode_labels
from fastmine.linear.estimator import Classifier
from fastmine.linear.moments import MAX_SCATTER_COLUMNS
from fastmine.linear.regression import LeastSquares
from fastmine.linear.solvers.gradient_descent import DESCENTS
from fastmine.linear.validation import ClassScores, RegressionScores, Score, held_out

_PART_CELLS = 1 << 20  # Of dense features, or of probabilities.
_BYTES_PER_PAIR = 64  # Of features, while their moments are summed and solved.
_FEWEST_HELD_OUT = 2
_REMEDY = "Leave it out with ignore={name!r}, or encode it all the same with categorical={name!r}."


class ColumnParts(NamedTuple):
    """The part that each column plays."""

    names: list[str]  # All of the table's.
    features: list[str]
    categorical: list[str]
    target: str
    weight: str | None
    clusters: str | None

    @property
    def used(self) -> list[str]:
        others = filter(None, (self.target, self.weight, self.clusters))
        return list(dict.fromkeys([*self.features, *others]))


def _distinct_targets(table: pa.Table, name: str) -> tuple[NDArray[Any], NDArray[np.integer]]:
    """The different values of a column without blanks, and each row's place among them."""
    encoded = arrow.plain(table[name]).dictionary_encode()
    return _as_array(name, encoded.dictionary), arrow.to_numpy(encoded.indices)


def _as_array(name: str, column: Any) -> NDArray[Any]:
    """A column without blanks, as y."""
    if holds_text(column := arrow.plain(column)):
        return np.array(column.to_pylist(), object)
    if pa.types.is_boolean(column.type):
        return arrow.to_mask(column)
    is_whole = pa.types.is_integer(column.type)
    return arrow.to_numpy(column) if is_whole else arrow_floats(name, column)


def looks_like_classes(rows: CompleteRows, target: str) -> bool:
    """Whether it is text, or two whole numbers. If those, the table is then held, for its fit."""
    if holds_text(rows.first[target]):
        return True
    values: set[float] = set()

    def has_no_others(batch: pa.Table) -> bool:
        y = _as_array(target, batch[target])
        values.update(ends := [float(y.min()), float(y.max())])
        return (
            len(values) <= 2 and all(map(float.is_integer, ends)) and bool(np.isin(y, ends).all())
        )

    return (
        has_no_others(rows.first)
        and rows.hold(accepts=has_no_others) is not None
        and len(values) == 2
    )


def _classes_in(rows: CompleteRows, target: str) -> NDArray[Any]:
    classes = _as_array(target, rows.first[target][:0])
    for batch in rows.batches([target]):
        labels, places = _distinct_targets(batch, target)
        if labels.dtype.kind == "f":  # An error then names the row.
            as_labels(labels[places], None, len(batch))
        classes = encode_labels(np.append(classes, labels))[0]
        if classes.dtype == object and len(classes) > len(rows.first) / 2 + 5:
            raise InputError(
                f"The target {target!r} is text that hardly repeats, such as {classes[0]!r:.40}."
            )
        check_class_count(classes, least=1)
    warn_of_lookalikes(target, classes if classes.dtype == object else ())
    return classes


def _can_stream(model: Any) -> bool:
    """Whether moments are all that its fit needs."""
    options = model.get_params()
    needs_rows = (
        options.get("solver") in DESCENTS or options.get("shrinkage") == "auto" or "cv" in options
    )
    return hasattr(model, "fit_moments") and not needs_rows


class Part(NamedTuple):
    X: Any
    y: NDArray[Any]  # For a classifier, each row's place among the classes.
    weights: Floats | None

    def take(self, mask: NDArray[np.bool_]) -> "Part":
        rows = np.flatnonzero(mask)
        # A dense X lies column by column.
        X = self.X.T.take(rows, axis=1).T if isinstance(self.X, np.ndarray) else self.X[rows]
        return Part(X, self.y[rows], None if self.weights is None else self.weights[rows])

    def has_weight_in(self, mask: NDArray[np.bool_]) -> bool:
        return bool((mask if self.weights is None else self.weights[mask]).any())


class Evaluation(NamedTuple):
    n_rows: int
    scores: list[Score]


class TableFit:
    """A model for all rows, and a trial one without the `holdout` share of them."""

    def __init__(
        self,
        model: Any,
        rows: CompleteRows,
        columns: ColumnParts,
        holdout: float,
        seed: int,
        in_memory: bool,
    ) -> None:
        self.model, self.rows, self.columns = model, rows, columns
        self._holdout, self._seed = holdout, seed
        if in_memory := in_memory or not _can_stream(model):
            rows.hold()
        self._classes = _classes_in(rows, columns.target) if isinstance(model, Classifier) else None
        features, options = rows.first.select(columns.features), model.get_params()
        self.encoding = Encoding.learn(
            features, options, columns.categorical, _REMEDY, rows.batches
        )
        if not self.encoding.feature_names:
            raise InputError(
                f"No column besides the target {columns.target!r} varies, so there is no model."
            )
        self.whole = self.part_of(rows.held) if in_memory or self._is_better_whole() else None

    def _is_better_whole(self) -> bool:
        """Whether all the features take little memory, or less than their moments would."""
        size = len(self.encoding.feature_names)
        room = _BYTES_PER_PAIR * size**2 if size <= MAX_SCATTER_COLUMNS else inf
        if room > complete_rows.HELD_BYTES:
            self.rows.hold(room)
        n_bytes = 8 * self.rows.n_rows * self.encoding.dense_width
        return self.rows.held is not None and n_bytes <= max(room, complete_rows.HELD_BYTES)

    def fit(self) -> tuple[Evaluation, Evaluation | None]:
        """Fit the model. Give its scores, and the trial's unless too few rows can be held out."""
        trial = self._fit_rows() if self.whole else self._fit_moments()
        self.model.feature_names_in_ = np.array(self.encoding.feature_names, object)
        self.model.table_layout_ = self.encoding.layout(self.columns.names, self.columns.target)
        scorer: Any = RegressionScores
        if self._classes is not None:
            scorer = partial(ClassScores, classes=self._classes)
        on_all, on_held, n_held = scorer(self.model), trial and scorer(trial), 0
        for part, is_held in self._parts():
            self._score(on_all, part)
            if on_held:
                self._score(on_held, part.take(is_held))
                n_held += int(is_held.sum())
        of_trial = Evaluation(n_held, on_held.scores()) if on_held else None
        return Evaluation(self.rows.n_rows, on_all.scores()), of_trial

    def rows_for_tests(self) -> dict[str, Any]:
        """As `summary` takes them, from a fit in memory."""
        assert self.whole
        name, (X, y, weights) = self.columns.clusters, self._typed(self.labelled(self.whole))
        clusters = _distinct_targets(self.rows.held, name)[1] if name else None
        return {"X": X, "y": y, "sample_weight": weights, "clusters": clusters}

    def part_of(self, table: pa.Table) -> Part:
        name = self.columns.weight
        weights = arrow_floats(name, table[name]).astype(float) if name else None
        if self._classes is None:
            y = _as_array(self.columns.target, table[self.columns.target])
        else:
            labels, places = _distinct_targets(table, self.columns.target)
            y = self._classes.searchsorted(labels).take(places)
        return Part(self.encoding.features(table), y, weights)

    def labelled(self, part: Part) -> Part:
        """With y as the model takes it."""
        return part if self._classes is None else part._replace(y=self._classes[part.y])

    def _typed(self, part: Part) -> Part:
        """Encoding widens float32 columns, whose rounding least squares has to know of."""
        if not isinstance(self.model, LeastSquares):
            return part
        design = replace(as_design(part.X, Pool(1)), names=self.encoding.feature_names)
        return part._replace(
            X=replace(design, was_float32=float32_columns(self.rows.first, design))
        )

    def _parts(self) -> Iterator[tuple[Part, NDArray[np.bool_]]]:
        """Each with the rows that it holds out, which are the same in every pass."""
        random = np.random.default_rng(self._seed)
        for part in [self.whole] if self.whole else map(self.part_of, self._slices()):
            codes = np.zeros(len(part.y), np.intp) if self._classes is None else part.y
            yield part, held_out(codes, self._holdout, random)

    def _slices(self) -> Iterator[pa.Table]:
        # Each part costs a matrix of moments, so should have more cells than that has.
        size = len(self.encoding.feature_names)
        n_cells = min(max(4 * size**2, _PART_CELLS), 4 * _PART_CELLS)
        height = max(n_cells // self.encoding.dense_width, size)
        for table in self.rows.gathered(min(8 * n_cells, complete_rows.HELD_BYTES) / 2):
            spans = even_spans(len(table), -(-len(table) // height))
            yield from (table[start:stop] for start, stop in spans)

    def _fit_rows(self) -> Any:
        ((part, is_held),) = self._parts()
        self.model.fit(*self._typed(self.labelled(part)))
        if is_held.sum() < _FEWEST_HELD_OUT or not part.has_weight_in(is_held):
            return None
        with warnings.catch_warnings(action="ignore"):  # The fit to all rows has said the same.
            return replace(self.model).fit(*self._typed(self.labelled(part.take(~is_held))))

    def _fit_moments(self) -> Any:
        classes = () if self._classes is None else (self._classes,)
        codes = [np.arange(len(one)) for one in classes]
        sums: dict[bool, Any] = {}  # Of the rows that are held out, and of the others.
        for part, is_held in self._parts():
            for side in (False, True):
                if part.has_weight_in(is_held == side):
                    X, y, weights = self._typed(part.take(is_held == side))
                    moments = self.model.moments(X, y, *codes, weights)
                    sums[side] = sums[side] + moments if side in sums else moments
        if not sums:
            raise InputError("Every row has a weight of zero, so there is nothing to fit.")
        total = reduce(operator.add, sums.values())
        self.model.fit_moments(total, *classes, self.encoding.feature_names)
        if len(sums) < 2:
            return None
        with warnings.catch_warnings(action="ignore"):
            return replace(self.model).fit_moments(sums[False], *classes)

    def _score(self, scores: RegressionScores | ClassScores, part: Part) -> None:
        X, y, weights = (
            part if part.weights is None or part.weights.all() else part.take(part.weights > 0)
        )
        weights = np.ones(len(y)) if weights is None else weights
        height = len(y) + 1 if self._classes is None else _PART_CELLS // len(self._classes) + 1
        for start in range(0, len(y), height):
            rows = slice(start, start + height)
            scores.add(X if len(y) <= height else X[rows], y[rows], weights[rows])
