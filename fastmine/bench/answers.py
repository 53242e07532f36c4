"""Boiling a result down to a checksum that ignores the order of rows and of items."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data.arrow import to_numpy

_ITEM_COLUMNS = ("items", "antecedent", "consequent")
_MODULUS = 2**64


@dataclass(frozen=True)
class Answer:
    rows: int
    checksum: int
    checksum_below_total: int  # Of the rows that some basket lacks.


def answer_of(batches: Iterable[pa.RecordBatch], n_baskets: int) -> Answer:
    """`batches` have a `count` column, and lists of item numbers under fastmine's column names."""
    rows = checksum = below_total = 0
    for batch in batches:
        counts = to_numpy(batch["count"])
        hashes = _mixed(counts)
        for name in _ITEM_COLUMNS:
            if name in batch.schema.names:
                hashes = _mixed(hashes + _set_hashes(batch[name]))
        rows += len(batch)
        checksum += int(hashes.sum())
        below_total += int(hashes[counts < n_baskets].sum())
    return Answer(rows, checksum % _MODULUS, below_total % _MODULUS)


def _set_hashes(lists: pa.Array) -> NDArray[np.uint64]:
    offsets = to_numpy(lists.offsets)
    running = np.append(np.uint64(0), _mixed(to_numpy(lists.flatten()))).cumsum()
    return np.diff(running[offsets - offsets[0]])


def _mixed(numbers: NDArray[np.integer]) -> NDArray[np.uint64]:
    """SplitMix64's output function: close numbers get unrelated hashes."""
    bits = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
