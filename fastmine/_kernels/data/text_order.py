"""Putting texts in byte order, by a radix sort from the front.

Each text is stood in for by a key: seven of its bytes from some depth, and then how many bytes
it has from there, up to eight. Texts with equal keys that end in eight go seven bytes deeper.
"""

from typing import NamedTuple

import numpy as np

from fastmine._kernels.data.encoding import Texts
from fastmine._kernels.intrinsics import bit_length
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bools, Int64s, Matrix, Out, Words

_FEW = 32


class Sorting(NamedTuple):
    rows: Out[Int64s]  # The texts to sort, and afterwards their order.
    is_first: Out[Bools]  # All true at first. Afterwards, where a text differs from the one before.
    keys: Out[Words]
    spare_rows: Out[Int64s]
    spare_keys: Out[Words]
    ends: Out[Int64s]  # one for each value of a byte
    pending: Out[Matrix[Int64s]]  # (start, stop, depth) of ranges to sort; half as many as rows


@step
def _load_keys(texts: Texts, rows: Int64s, keys: Words, depth: int) -> None:
    for i in range(len(rows)):
        start = texts.offsets[rows[i]] + depth
        n_left = min(texts.offsets[rows[i] + 1] - start, 8)
        key = n_left
        for j in range(min(n_left, 7)):
            key |= texts.data[start + j] * (1 << (56 - 8 * j))
        keys[i] = key


@step
def _insertion_sort(rows: Int64s, keys: Words) -> None:
    for i in range(1, len(rows)):
        row, key, j = rows[i], keys[i], i
        while j and keys[j - 1] > key:
            rows[j], keys[j] = rows[j - 1], keys[j - 1]
            j -= 1
        rows[j], keys[j] = row, key


@step
def _counting_sort(rows: Int64s, keys: Words, shift: np.uint64, sorting: Sorting) -> None:
    """Sort by the byte of the keys that `shift` brings to the bottom."""
    ends, total = sorting.ends, 0
    for byte in range(256):
        ends[byte] = 0
    for i in range(len(rows)):
        sorting.spare_rows[i], sorting.spare_keys[i] = rows[i], keys[i]
        ends[np.uint8(keys[i] >> shift)] += 1
    for byte in range(256):
        ends[byte], total = total, total + ends[byte]
    for i in range(len(rows)):
        key = sorting.spare_keys[i]
        place = ends[np.uint8(key >> shift)]
        rows[place], keys[place] = sorting.spare_rows[i], key
        ends[np.uint8(key >> shift)] = place + 1


@kernel
def sort_texts(texts: Texts, sorting: Sorting) -> None:
    pending, n_pending = sorting.pending, 1
    pending[0, 0], pending[0, 1], pending[0, 2] = 0, len(sorting.rows), 0
    _load_keys(texts, sorting.rows, sorting.keys, 0)
    while n_pending:
        n_pending -= 1
        start, stop, depth = pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2]
        rows, keys = sorting.rows[start:stop], sorting.keys[start:stop]
        differing, shift = np.uint64(0), np.uint64(0)
        for i in range(len(keys)):
            differing |= keys[i] ^ keys[0]
        if not differing and np.uint8(keys[0]) < 8:
            for i in range(start + 1, stop):
                sorting.is_first[i] = False
            continue
        if not differing:
            _load_keys(texts, rows, keys, depth + 7)
            pending[n_pending, 2] = depth + 7
            n_pending += 1
            continue
        if len(keys) <= _FEW:
            _insertion_sort(rows, keys)
        else:
            shift = np.uint64(max(bit_length(differing) - 8, 0))
            _counting_sort(rows, keys, shift, sorting)
        first = 0  # Each run that is still tied waits for its turn.
        for i in range(1, len(keys) + 1):
            if i == len(keys) or keys[i] >> shift != keys[first] >> shift:
                if i - first > 1:
                    pending[n_pending, 0], pending[n_pending, 1] = start + first, start + i
                    pending[n_pending, 2] = depth
                    n_pending += 1
                first = i
