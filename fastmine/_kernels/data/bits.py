"""One-hot matrices as bits."""

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit, popcount
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Int32s, Int64s, Matrix, Out, Words


@step
def _swap_corners(tile: Words, size: int, low_bits: int) -> None:
    """Swap the two off-diagonal corners of each square of `2 * size` rows and bits."""
    for square in range(32 // size):
        for i in range(2 * size * square, 2 * size * square + size):
            moved = ((tile[i] >> np.uint64(size)) ^ tile[i + size]) & np.uint64(low_bits)
            tile[i] ^= moved << np.uint64(size)
            tile[i + size] ^= moved


@kernel
def transpose_bits(columns: Matrix[Words], rows: Out[Matrix[Words]], tile: Out[Words]) -> None:
    """Turn a bitset for each column into one for each row, a tile of 64 by 64 at a time.

    Both matrices are padded to whole tiles.
    """
    for across in range(rows.shape[1]):
        for down in range(columns.shape[1]):
            for i in range(64):
                tile[i] = columns[64 * across + i, down]
            size, low_bits = 32, 0xFFFFFFFF
            while size:
                _swap_corners(tile, size, low_bits)
                size >>= 1
                low_bits ^= low_bits << size
            for i in range(64):
                rows[64 * down + i, across] = tile[i]


@kernel
def count_bits(rows: Matrix[Words], lengths: Out[Int64s]) -> None:
    for r in range(len(lengths)):
        length = 0
        for w in range(rows.shape[1]):
            length += popcount(rows[r, w])
        lengths[r] = length


@kernel
def list_bits(rows: Matrix[Words], codes: Out[Int32s]) -> None:
    """Write the positions of the set bits, row after row."""
    n_codes = 0
    for r in range(rows.shape[0]):
        for w in range(rows.shape[1]):
            bits = rows[r, w]
            while bits:
                codes[n_codes] = 64 * w + lowest_bit(bits)
                n_codes += 1
                bits &= bits - np.uint64(1)
