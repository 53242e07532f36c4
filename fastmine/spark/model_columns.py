"""One partition's batches as chunks for the linear models. Nothing here knows of Spark."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fastmine.data import arrow
from fastmine.errors import InputError
from fastmine.linear.design.conversion import arrow_floats
from fastmine.linear.design.matrices import NO_FLOATS, Floats, nonfinite_error
from fastmine.linear.design.targets import as_labels, encode_labels
from fastmine.linear.sharded_fit import Chunk, ragged_error

CHUNK_BYTES = 1 << 25


@dataclass(frozen=True)
class ModelColumns:
    """The part that each column plays."""

    features: list[str]  # Columns of numbers, or one column of lists.
    targets: list[str]
    weight: str | None
    has_classes: bool

    def chunks(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Chunk]:
        held, n_bytes = [], 0
        for batch in batches:
            held.append(batch)
            if (n_bytes := n_bytes + batch.nbytes) >= CHUNK_BYTES:
                yield from self._read(pa.Table.from_batches(held))
                held, n_bytes = [], 0
        if held:
            yield from self._read(pa.Table.from_batches(held))

    def _read(self, table: pa.Table) -> Iterator[Chunk]:
        weights = NO_FLOATS
        if self.weight is not None:
            weights = _finite(self.weight, table[self.weight]).astype(np.float64)
            if (weights < 0).any():
                raise InputError(f"Column {self.weight!r} holds a negative weight.")
            if not weights.all():
                table, weights = table.filter(arrow.from_mask(weights > 0)), weights[weights > 0]
        if not len(table):
            return
        X = _matrix(table, self.features)
        if not self.has_classes:
            targets = np.ascontiguousarray(_matrix(table, self.targets).T, np.float64)
            is_float32 = np.array([table[name].type == pa.float32() for name in self.features])
            yield Chunk(X, targets, weights, NO_FLOATS, is_float32 | (X.dtype == np.float32))
            return
        if (labels := table[self.targets[0]]).null_count:
            raise nonfinite_error(np.nan, f"column {self.targets[0]!r}")
        encoded = arrow.plain(labels).dictionary_encode()
        distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
        classes, codes = encode_labels(as_labels(distinct, None, len(distinct)))
        yield Chunk(X, codes.astype(np.int32)[arrow.to_numpy(encoded.indices)], weights, classes)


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
        raise ragged_error(lengths.min(), lengths.max())
    return _finite(names[0], pa.chunked_array([values])).reshape(len(table), -1)
