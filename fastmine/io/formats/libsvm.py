"""LIBSVM's and SVMlight's `label index:value ...`, through scikit-learn."""

import io
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine._extras import import_extra
from fastmine.data import arrow
from fastmine.errors import InputError
from fastmine.io.formats import Opened
from fastmine.io.text import Text

# The label is last, where `fastmine fit` looks for its target.
_SCHEMA = pa.schema({"features": pa.large_list(arrow.SPARSE_ENTRY), "label": pa.float64()})


def open_libsvm(text: Text) -> Opened:
    def read(_: list[str]) -> Iterator[pa.RecordBatch]:
        for line, block in text.whole_lines():
            if isinstance(parsed := _parsed(block), Exception):
                raise InputError(
                    f"{text.name}, line {line + _first_fault(block)}: a LIBSVM row has one number "
                    f"as its label, then index:value with rising indices ({parsed!s:.100})."
                )
            yield _as_batch(*parsed)

    return Opened(_SCHEMA, read)


def _parsed(block: bytes) -> Any:
    """The matrix, with its indices as they are written, and the labels. Or the error."""
    datasets = import_extra("sklearn.datasets", extra="libsvm")
    try:
        return datasets.load_svmlight_file(io.BytesIO(block), zero_based=True)
    except (OverflowError, ValueError) as error:
        return error


def _first_fault(block: bytes) -> int:
    """The number of sound lines above it."""
    lines = block.split(b"\n")

    def fails(last: int) -> bool:
        return isinstance(_parsed(b"\n".join(lines[: last + 1])), Exception)

    return bisect_left(range(len(lines)), True, key=fails)


def _as_batch(matrix: Any, labels: Any) -> pa.RecordBatch:
    if (abs(labels) < 2**53).all() and (labels == labels.round()).all():
        labels = labels.astype(np.int64)
    entries = [arrow.from_numpy(matrix.indices.astype(np.int32)), arrow.from_numpy(matrix.data)]
    features = pa.StructArray.from_arrays(entries, fields=list(arrow.SPARSE_ENTRY))
    columns = [arrow.lists_of(matrix.indptr, features), arrow.from_numpy(labels)]
    return pa.record_batch(columns, _SCHEMA.names)
