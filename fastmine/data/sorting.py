"""Stable sorts by integer keys.

Each pass is NumPy's vectorised sort of plain integers, each a digit of the key above the row's
position. That is several times faster than an argsort.
"""

import numpy as np
from numpy.typing import NDArray

from fastmine.data.arrow import allocate

_FEW_ROWS = 512  # Below this, an argsort is quicker than packing the keys.


def stable_order(keys: NDArray[np.integer]) -> NDArray[np.int64]:
    """The positions of these non-negative keys, in stably sorted order."""
    if len(keys) < _FEW_ROWS:
        return np.argsort(keys, kind="stable")
    position_bits = len(keys).bit_length()
    packed = np.left_shift(
        keys, position_bits, out=allocate(len(keys), np.uint64), dtype=np.uint64, casting="unsafe"
    )
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= (1 << position_bits) - 1
    order = packed.view(np.int64)
    if int(keys.max()) >> (64 - position_bits):
        return reorder(order, keys >> (64 - position_bits))
    return order


def reorder(order: NDArray[np.int64], keys: NDArray[np.integer]) -> NDArray[np.int64]:
    """`order`, stably sorted by the non-negative `keys[order]`."""
    return order.take(stable_order(keys.take(order)))
