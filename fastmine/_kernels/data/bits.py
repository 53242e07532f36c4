"""Matrices of bits."""

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit, popcount
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Int32s, Int64s, Matrix, Out, Words
from fastmine._kernels.targets import cpu_has
from fastmine._kernels.vectors import load, splat, store

WORD_LANES = 8 if cpu_has("avx512f") else 4  # Tidsets are a whole number of such vectors long.
TILE_WORDS = 64 * WORD_LANES
LINE_WORDS = 8  # In a cache line


@kernel
def words_to_cache_line(words: Words) -> int:
    """How many to skip to be at the start of one."""
    return -int(words.ctypes.data >> 3) & 7


@step
def transpose(tile: Words, n_wanted: int) -> None:
    """Transpose the 64 x 64 bits in each lane of the tile, as far as its first `n_wanted` rows."""
    span, low = 32, np.uint64(0xFFFFFFFF)
    while span:
        shift, mask = splat(np.uint64(span), WORD_LANES), splat(low, WORD_LANES)
        for pair in range(((n_wanted + 2 * span - 1) & -(2 * span)) >> 1):
            upper = (pair + (pair & -span)) * WORD_LANES
            lower = upper + span * WORD_LANES
            above, below = load(tile, upper, WORD_LANES), load(tile, lower, WORD_LANES)
            swapped = ((above >> shift) ^ below) & mask
            store(tile, upper, above ^ (swapped << shift))
            store(tile, lower, below ^ swapped)
        span >>= 1
        low ^= low << np.uint64(span)


@kernel
def transpose_bits(columns: Matrix[Words], rows: Out[Matrix[Words]], tile: Out[Words]) -> None:
    """Turn a bitset for each column into one for each row. Both are padded to 64 by 64."""
    for across in range(rows.shape[1]):
        for down in range(0, columns.shape[1], WORD_LANES):
            n_lanes = min(columns.shape[1] - down, WORD_LANES)
            for i in range(64):
                for lane in range(n_lanes):
                    tile[i * WORD_LANES + lane] = columns[64 * across + i, down + lane]
            transpose(tile, 64)
            for i in range(64 * n_lanes):
                rows[64 * down + i, across] = tile[(i & 63) * WORD_LANES + (i >> 6)]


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
