"""Python collections of any hashable items, as rows of item codes."""

from typing import Any

import numpy as np

from fastmine._kernels.data.rows import recode_items
from fastmine.data import arrow
from fastmine.data.matrix import occurrences, offsets_of
from fastmine.ingest.python_lists import RawBaskets, measure, read_builtins, read_hashables


def coded(rows: list[Any]) -> RawBaskets:
    """Number the items of `rows`, a list that no other thread can reach, by Python's equality."""
    offsets = measure(rows)
    plain = None if offsets is None else read_builtins(rows, offsets)
    if plain and not plain.labels.null_count and plain.codes.min(initial=0) >= 0:
        return _without_unused_labels(plain)
    return read_hashables(rows)


def _without_unused_labels(rows: RawBaskets) -> RawBaskets:
    """Small ints come numbered by their values, whether or not each one occurs."""
    offsets, codes, labels = rows
    if not arrow.is_text(labels.type) and not (used := occurrences(codes, len(labels)) > 0).all():
        recode_items(codes, offsets_of(used).astype(np.int32) - 1)
        labels = arrow.take(labels, np.flatnonzero(used))
    return RawBaskets(offsets, codes, labels.to_pylist())
