"""Picking and comparing rows of item codes."""

from fastmine._kernels.intrinsics import prefetch
from fastmine._kernels.jit import kernel
from fastmine._kernels.signatures import Int32s, Int64s, Out
from fastmine._kernels.vectors import load, store

COPY_LANES = 16
AHEAD = 16


@kernel
def picked_offsets(offsets: Int64s, rows: Int64s, picked: Out[Int64s]) -> None:
    """The offsets that `rows` have when laid end to end."""
    picked[0] = total = 0
    for i in range(len(rows)):
        total += offsets[rows[i] + 1] - offsets[rows[i]]
        picked[i + 1] = total


@kernel
def pick_codes(offsets: Int64s, codes: Int32s, rows: Int64s, picked: Out[Int32s]) -> None:
    """Lay the codes of `rows` end to end."""
    target = 0
    for i in range(len(rows)):
        prefetch(codes, offsets[rows[min(i + AHEAD, len(rows) - 1)]])
        source = offsets[rows[i]]
        length = offsets[rows[i] + 1] - source
        # One whole vector has no loop to mispredict, and the next row overwrites the excess.
        if length <= COPY_LANES <= min(len(codes) - source, len(picked) - target):
            store(picked, target, load(codes, source, COPY_LANES))
        else:
            for position in range(length):
                picked[target + position] = codes[source + position]
        target += length


@kernel
def pack_codes(
    offsets: Int64s,
    codes: Int32s,
    digit_of: Int64s,
    bits: int,
    first: int,
    n: int,
    keys: Out[Int64s],
) -> None:
    """Pack `n` items of each row, from position `first`, into a key that sorts as they do."""
    for row in range(len(keys)):
        start = offsets[row] + first
        present = min(n, offsets[row + 1] - start)
        key = 0
        for position in range(start, start + present):
            key = key << bits | digit_of[codes[position]]
        keys[row] = key << bits * (n - present)
