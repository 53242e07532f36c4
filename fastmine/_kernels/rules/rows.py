"""Picking and comparing rows of item codes."""

from typing import NamedTuple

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


class Alphabet(NamedTuple):
    """A key has room for `per_key` digits of this many `bits`."""

    digit_of: Int64s
    bits: int
    per_key: int


@kernel
def pack_codes(
    offsets: Int64s, codes: Int32s, alphabet: Alphabet, rows: Int64s, first: int, keys: Out[Int64s]
) -> None:
    """Pack the items of `rows`, from position `first`, into keys that sort as they do."""
    digit_of, bits, per_key = alphabet
    for i in range(len(rows)):
        start = offsets[rows[i]] + first
        present = min(per_key, offsets[rows[i] + 1] - start)
        key = 0
        for position in range(start, start + present):
            key = key << bits | digit_of[codes[position]]
        keys[rows[i]] = key << bits * (per_key - present)
