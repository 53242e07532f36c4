"""Sort keys for rows of item codes."""

from typing import NamedTuple

from fastmine._kernels.jit import kernel
from fastmine._kernels.signatures import Int32s, Int64s, Out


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
