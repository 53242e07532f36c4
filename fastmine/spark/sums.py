"""What the linear models need from one partition's rows. Nothing here knows of Spark."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._threads import Pool
from fastmine.data import arrow
from fastmine.errors import InputError
from fastmine.linear.design.inputs import arrow_floats, as_design
from fastmine.linear.design.matrices import NO_FLOATS, Floats, nonfinite_error
from fastmine.linear.estimator import MAX_CLASSES
from fastmine.linear.objective import LocalLoss
from fastmine.linear.sample import Sample, as_labels, encode_labels

CHUNK_BYTES = 1 << 25


class Rows(NamedTuple):
    """Checked rows, all with some weight. For a classifier, `y` has positions in `classes`."""

    X: Floats
    y: NDArray[Any]
    weights: Floats | None
    classes: NDArray[Any] | None


@dataclass(frozen=True)
class Roles:
    """The part that each column plays."""

    features: list[str]  # Columns of numbers, or one column of lists.
    targets: list[str]
    weight: str | None
    has_classes: bool

    def chunks(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Rows]:
        held, n_bytes = [], 0
        for batch in batches:
            held.append(batch)
            if (n_bytes := n_bytes + batch.nbytes) >= CHUNK_BYTES:
                yield from self._read(pa.Table.from_batches(held))
                held, n_bytes = [], 0
        if held:
            yield from self._read(pa.Table.from_batches(held))

    def _read(self, table: pa.Table) -> Iterator[Rows]:
        weights = None
        if self.weight is not None:
            weights = _finite(self.weight, table[self.weight])
            if (weights < 0).any():
                raise InputError(f"Column {self.weight!r} holds a negative weight.")
            if not weights.all():
                table, weights = table.filter(arrow.from_mask(weights > 0)), weights[weights > 0]
        if not len(table):
            return
        X = _matrix(table, self.features)
        if not self.has_classes:
            yield Rows(X, _matrix(table, self.targets), weights, None)
            return
        if (labels := table[self.targets[0]]).null_count:
            raise nonfinite_error(np.nan, f"column {self.targets[0]!r}")
        encoded = arrow.plain(labels).dictionary_encode()
        distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
        classes, codes = encode_labels(as_labels(distinct, len(distinct)))
        yield Rows(X, codes.astype(np.int32)[arrow.to_numpy(encoded.indices)], weights, classes)


def _finite(name: str, column: pa.ChunkedArray) -> Floats:
    values = arrow_floats(name, column)
    if not (is_finite := np.isfinite(values)).all():
        raise nonfinite_error(values[is_finite.argmin()], f"column {name!r}")
    return values


def _matrix(table: pa.Table, names: list[str]) -> Floats:
    if len(names) > 1 or not arrow.is_list(table[names[0]].type):
        return np.stack([_finite(name, table[name]) for name in names]).T
    lengths, values = arrow.unnested(arrow.plain(table[names[0]]))
    if not 0 < lengths.min() == lengths.max():
        raise _ragged(lengths.min(), lengths.max())
    return _finite(names[0], pa.chunked_array([values])).reshape(len(table), -1)


def _ragged(*lengths: int) -> InputError:
    return InputError(
        "Every list of features must have the same length, above zero, "
        f"but they have from {min(lengths):,} to {max(lengths):,} values."
    )


@dataclass(frozen=True)
class Classes:
    """What a classifier must know of all rows before it can sum over any."""

    labels: NDArray[Any]  # Ascending
    totals: Floats
    n_rows: int
    centre: Floats  # Near the mean of some of the rows.

    @classmethod
    def of(cls, rows: Rows) -> "Classes":
        assert rows.classes is not None
        sample = Sample(as_design(rows.X, Pool(1)), NO_FLOATS, NO_FLOATS).roughly_centred()
        sample.column_spread()  # Refuses values too large to square.
        totals = np.bincount(rows.y, rows.weights).astype(float)
        return cls(rows.classes, totals, len(rows.y), sample.design.centre)

    def __post_init__(self) -> None:
        if len(self.labels) > MAX_CLASSES:
            raise InputError(
                f"The target has over {MAX_CLASSES:,} classes, which is the limit. "
                "A quantity needs a regression model."
            )

    def __add__(self, other: "Classes") -> "Classes":
        if len(self.centre) != len(other.centre):
            raise _ragged(len(self.centre), len(other.centre))
        labels, codes = np.unique(np.concatenate([self.labels, other.labels]), return_inverse=True)
        totals = np.bincount(codes, np.concatenate([self.totals, other.totals])).astype(float)
        centre = (self if self.n_rows >= other.n_rows else other).centre
        return Classes(labels, totals, self.n_rows + other.n_rows, centre)

    def codes(self, rows: Rows) -> NDArray[np.intp]:
        """Each row's position in `labels`."""
        assert rows.classes is not None
        return np.searchsorted(self.labels, rows.classes)[rows.y]


@dataclass(frozen=True)
class LogLoss:
    """What all partitions must share for their losses to add up."""

    classes: Classes
    factors: Floats  # The class weights. A class with none is left out.
    centre: Floats

    def on(self, rows: Rows, pool: Pool) -> LocalLoss | None:
        """The loss on these rows, or None if none of them has any weight."""
        codes, is_kept = self.classes.codes(rows), self.factors > 0
        weights = self.factors[codes] * (1.0 if rows.weights is None else rows.weights)
        if not weights.any():
            return None
        targets = (np.cumsum(is_kept, dtype=np.float64) - 1)[codes][None]
        design = as_design(rows.X, pool).centred_at(self.centre)
        n_classes = int(is_kept.sum())
        return LocalLoss.for_outputs(
            Sample.of(design, targets, weights), 1 if n_classes == 2 else n_classes
        )
