"""Rows of item codes: checking them, putting them in order, and copying some out."""

from typing import NamedTuple

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit, prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bools, Float64s, Int32s, Int64s, Out, Words
from fastmine._kernels.vectors import insert_sorted, load, splat, store

SHORT_ROW = 32
_COPY_LANES = _AHEAD = 16
_LAST_CODE = 2**31 - 1


class SortingSpace(NamedTuple):
    """The two bitsets are all zero between rows."""

    lanes: Out[Int32s]  # SHORT_ROW of them
    present: Out[Words]  # a bit for each code
    occupied: Out[Words]  # a bit for each word of `present`


@step
def _sort_short(row: Int32s, packed: Int32s, lanes: Int32s) -> int:
    """Insertion sort in one vector, which has no branch to mispredict."""
    ordered, before = splat(np.int32(_LAST_CODE), SHORT_ROW), splat(np.int32(-1), SHORT_ROW)
    for i in range(len(row)):
        ordered = insert_sorted(before, ordered, row[i])
    store(lanes, 0, ordered)
    length, previous = 0, -1
    for i in range(len(row)):
        packed[length] = lanes[i]
        length += lanes[i] != previous
        previous = lanes[i]
    return length


@step
def _sort_long(row: Int32s, packed: Int32s, present: Words, occupied: Words) -> int:
    """Set a bit for each code, and read the bits back in order."""
    one = np.uint64(1)
    for i in range(len(row)):
        code = row[i]
        if code >= 0:
            present[code >> 6] |= one << np.uint64(code & 63)
            occupied[code >> 12] |= one << np.uint64((code >> 6) & 63)
    length = 0
    for block in range(len(occupied)):
        while occupied[block]:
            word = block * 64 + lowest_bit(occupied[block])
            occupied[block] &= occupied[block] - one
            bits, present[word] = present[word], 0
            while bits:
                packed[length] = word * 64 + lowest_bit(bits)
                length += 1
                bits &= bits - one
    return length


@step
def _sort_rows(offsets: Int64s, codes: Int32s, ends: Int64s, space: SortingSpace) -> None:
    end = offsets[0]
    for r in range(len(ends)):
        row, packed = codes[offsets[r] : offsets[r + 1]], codes[end:]
        if len(row) <= SHORT_ROW:
            end += _sort_short(row, packed, space.lanes)
        else:
            end += _sort_long(row, packed, space.present, space.occupied)
        ends[r] = end


@kernel
def shift_recoding(recode: Int32s, shifted: Out[Int32s]) -> tuple[int, bool]:
    """Make the table for `recode_items`. Gives the number of new codes, and whether they stay."""
    shifted[0] = highest = -1
    n_kept = 0
    for code in range(len(recode)):
        shifted[code + 1], highest = recode[code], max(highest, recode[code])
        n_kept += n_kept == code == recode[code]
    return highest + 1, n_kept > highest


@kernel
def recode_items(codes: Out[Int32s], recode: Int32s) -> int:
    """Turn each code into `recode[code + 1]`. Gives how many are then -1."""
    n_dropped = 0
    for i in range(len(codes)):
        code = codes[i] = recode[codes[i] + 1]
        n_dropped += code < 0
    return n_dropped


@kernel
def count_codes(codes: Int32s, counts: Out[Int64s]) -> None:
    """Add one to `counts[code + 1]` for each code."""
    for i in range(len(codes)):
        counts[codes[i] + 1] += 1


@kernel
def divide_counts(counts: Int64s, total: int, shares: Out[Float64s]) -> None:
    for at in range(len(counts)):
        shares[at] = np.float64(np.uint64(counts[at])) / total  # AVX2 converts only these at speed.


@kernel
def number_flagged(flags: Bools, codes: Out[Int32s]) -> None:
    """Count from 0 where a flag is set. The others get -1."""
    n_codes = 0
    for i in range(len(flags)):
        codes[i] = n_codes if flags[i] else -1
        n_codes += flags[i]


@kernel
def count_lengths(offsets: Int64s, counts: Out[Int64s]) -> int:
    """Add one to `counts[length]` for each row, and give the greatest length."""
    longest = 0
    for r in range(len(offsets) - 1):
        counts[offsets[r + 1] - offsets[r]] += 1
        longest = max(longest, offsets[r + 1] - offsets[r])
    return longest


@kernel
def sampled_length(offsets: Int64s, rows: Int32s, step: int) -> int:
    """The total length of every `step`-th of `rows`."""
    total = 0
    for i in range(0, len(rows), step):
        total += offsets[rows[i] + 1] - offsets[rows[i]]
    return total


@kernel
def pick_4_bytes(values: Int32s, rows: Int64s, picked: Out[Int32s]) -> bool:
    return pick_8_bytes(values, rows, picked)  # As a step, it takes its types from the call.


@kernel
def pick_8_bytes(values: Int64s, rows: Int64s, picked: Out[Int64s]) -> bool:
    """Fill `picked` with `values[rows]`. False for no such row."""
    for i in range(len(rows)):
        if not 0 <= rows[i] < len(values):
            return False
        prefetch(values, rows[min(i + 4 * _AHEAD, len(rows) - 1)])
        picked[i] = values[rows[i]]
    return True


@kernel
def picked_offsets(offsets: Int64s, rows: Int64s, picked: Out[Int64s]) -> int:
    """The offsets that `rows` have when laid end to end. Gives the last, or -1 for no such row."""
    picked[0] = total = 0
    for i in range(len(rows)):
        if not 0 <= rows[i] < len(offsets) - 1:
            return -1
        prefetch(offsets, rows[min(i + 2 * _AHEAD, len(rows) - 1)])
        total += offsets[rows[i] + 1] - offsets[rows[i]]
        picked[i + 1] = total
    return total


@kernel
def pick_codes(offsets: Int64s, codes: Int32s, rows: Int64s, picked: Out[Int32s]) -> None:
    """Lay the codes of `rows` end to end."""
    target = 0
    for i in range(len(rows)):
        prefetch(offsets, rows[min(i + 3 * _AHEAD, len(rows) - 1)])
        prefetch(codes, offsets[rows[min(i + _AHEAD, len(rows) - 1)]])
        source = offsets[rows[i]]
        length = offsets[rows[i] + 1] - source
        # One whole vector has no loop to mispredict, and the next row overwrites the excess.
        if length <= _COPY_LANES <= min(len(codes) - source, len(picked) - target):
            store(picked, target, load(codes, source, _COPY_LANES))
        else:
            for position in range(length):
                picked[target + position] = codes[source + position]
        target += length


RISING, UNORDERED, OUT_OF_RANGE = range(3)


@kernel
def inspect_rows(offsets: Int64s, codes: Int32s, n_labels: int) -> int:
    """Whether rows with sound offsets are RISING, UNORDERED or have a code OUT_OF_RANGE."""
    span = codes[offsets[0] : offsets[len(offsets) - 1]]
    if len(span) == 0:
        return RISING
    highest, n_falls = np.uint32(span[0]), np.int32(0)
    for i in range(1, len(span)):
        highest = max(highest, np.uint32(span[i]))
        n_falls = np.int32(n_falls + (span[i] <= span[i - 1]))
    if highest >= n_labels:
        return OUT_OF_RANGE
    # A fall is in order only where a row starts.
    for r in range(len(offsets) - 1):
        if offsets[0] < offsets[r] < offsets[r + 1]:
            n_falls = np.int32(n_falls - (codes[offsets[r]] <= codes[offsets[r] - 1]))
    return UNORDERED if n_falls else RISING


@kernel
def tidy_rows(
    offsets: Int64s,
    codes: Out[Int32s],
    recode: Int32s,
    n_codes: int,
    is_identity: bool,
    ends: Out[Int64s],
    space: SortingSpace,
) -> int:
    """Recode the rows, and make each rise strictly, without any -1. Gives the number of those.

    The rows are packed from `offsets[0]` to `ends`, unless they rise as they are: that gives -1.
    """
    if is_identity and inspect_rows(offsets, codes, n_codes) == RISING:
        return -1
    n_dropped = recode_items(codes[offsets[0] : offsets[len(ends)]], recode)
    if inspect_rows(offsets, codes, n_codes) == RISING:
        return -1
    _sort_rows(offsets, codes, ends, space)
    return n_dropped
