"""A large root: the rows of `occurrences.py` in 16 bits, listed for one band of slots at a time.

The rows have no weights, so one `GAP` stands for the marks before each, and another ends the last.
A shard's rows start at its frame's `words`. Its integers hold only the lists and their starts.
"""

import numpy as np

from fastmine._kernels.data.lines import Shorts
from fastmine._kernels.intrinsics import bit_length, lowest_bit, prefetch
from fastmine._kernels.jit import kernel
from fastmine._kernels.search.constants import LANES, NO_SLOT
from fastmine._kernels.search.masks import ONE
from fastmine._kernels.search.occurrences import MARK, as_ints, start_lists, write_rows
from fastmine._kernels.search.state import ItemRows
from fastmine._kernels.signatures import Int32s, Out
from fastmine._kernels.vectors import lanes_below, lanes_equal, load, splat

GAP = 0xFFFF  # Above every slot
STEP = 64  # So many slots are read at once, so as many gaps follow a shard's rows.


@kernel
def packed_size(baskets: ItemRows, slot_of: Int32s) -> int:
    """The most that a shard's rows and gaps can take."""
    n_rows, n_kept = len(baskets.offsets) - 1, 0
    for at in range(baskets.offsets[0], baskets.offsets[n_rows]):
        n_kept += slot_of[baskets.items[at]] != NO_SLOT
    return n_kept + min(n_rows, n_kept // 2) + STEP


@kernel
def pack_rows(
    baskets: ItemRows,
    slot_of: Int32s,
    skips_first: bool,
    kept: Out[Int32s],
    ints: Out[Int32s],
    rows: Out[Shorts],
    sizes: Out[Int32s],
) -> int:
    """Write the rows by way of `ints`, and add to each list's size. Gives the room that they took.

    With `skips_first`, no row counts for its first slot, which has nothing before it to deliver.
    The last of `sizes` takes what is in no list.
    """
    end = write_rows(baskets, len(baskets.offsets) - 1, slot_of, kept, ints, 0)
    size, unlisted = 0, len(sizes) - 1
    for at in range(1, end):
        rows[size] = min(ints[at], GAP)
        size += min(ints[at], ints[at + 1]) < MARK
        sizes[min(ints[at] | (ints[at - 1] & MARK * skips_first), unlisted)] += 1
    return size


@kernel
def list_band(
    rows: Shorts, sizes: Int32s, low: int, high: int, skips_first: bool, ints: Out[Int32s]
) -> None:
    """Write a shard's lists for the slots from `low` up to `high`."""
    for slot in range(high):
        ints[slot + 2] = sizes[slot] * (slot >= low)
    start_lists(ints, high, high + 2)
    lows, highs = splat(np.int32(low), STEP), splat(np.int32(high), STEP)
    ends, row = ints[1:], 0
    for first in range(0, len(rows) - STEP + 1, STEP):
        slots = as_ints(load(rows, first, STEP))
        gaps = lanes_equal(slots, splat(np.int32(GAP), STEP))
        listed = lanes_below(slots, highs) & ~lanes_below(slots, lows)
        if skips_first:
            listed &= ~(gaps << ONE | np.uint64(row == first))
        while listed:
            earlier = gaps & (listed ^ (listed - ONE))
            slot = rows[first + lowest_bit(listed)]
            place = ends[slot]
            ints[place], ends[slot] = first + bit_length(earlier) if earlier else row, place + 1
            prefetch(ints, place + LANES // 2)
            listed &= listed - ONE
        row = first + bit_length(gaps) if gaps else row
