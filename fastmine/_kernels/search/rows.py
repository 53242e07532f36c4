"""Sparse frames: sorted rows, and for each slot the list of rows that hold it.

A frame's integers are the list starts (one per slot, and two more), the rows, then the lists. A
row is its weight (two integers), its slots in rising order, and NO_SLOT.
"""

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit, prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.base import NO_ROOM, has_rows, keep_slots, place_in_order
from fastmine._kernels.search.intrinsics import lanes_below, read_long, write_long
from fastmine._kernels.search.ranking import weight_of
from fastmine._kernels.search.state import ITEMS, LANES, NO_SLOT, Base, Baskets, Frames, has_room
from fastmine._kernels.signatures import Int32s, Int64s, Out
from fastmine._kernels.vectors import load, splat, store

LOOK_AHEAD = 24  # Rows are fetched this many turns before they are read.


@step
def rows_size(n_slots: int, n_rows: int, n_entries: int) -> int:
    """The most integers that `build_rows` can use."""
    return n_slots + 2 + 3 * min(n_rows, n_entries // 2) + 2 * n_entries + LANES + LOOK_AHEAD


@step
def start_lists(ints: Int32s, n_slots: int, start: int) -> int:
    """Turn each slot's list size, at `slot + 2`, into its write position, at `slot + 1`.

    Writing the lists then moves that to the list's end, so list `slot` runs from `ints[slot]` to
    `ints[slot + 1]`. Gives the end of the last.
    """
    ints[0] = ints[1] = start
    for slot in range(n_slots):
        start += ints[slot + 2]
        ints[slot + 2] = start
    return start


@step
def add_to_list(ints: Int32s, slot: int, value: int) -> None:
    at = ints[slot + 1]
    ints[at] = value
    ints[slot + 1] = at + 1


@step
def build_rows(
    baskets: Baskets, n_rows: int, slot_of: Int32s, n_slots: int, kept: Int32s, ints: Int32s
) -> int:
    """Write a frame at the start of `ints`, and give its size."""
    for at in range(n_slots + 2):
        ints[at] = 0
    end = first_row = n_slots + 2
    for row in range(n_rows):
        n_kept = keep_slots(baskets, row, slot_of, kept)
        if n_kept > 1:  # Single slots are counted already.
            write_long(ints, end, weight_of(baskets, row))
            for index in range(n_kept):
                slot = kept[index]
                ints[end + 2 + place_in_order(kept, n_kept, slot)] = slot
                ints[slot + 2] += 1
            ints[end + 2 + n_kept] = NO_SLOT
            end += n_kept + 3

    size = start_lists(ints, n_slots, end)
    while first_row < end:
        at = first_row + 2
        while ints[at] != NO_SLOT:
            add_to_list(ints, ints[at], first_row)
            at += 1
        first_row = at + 1
    return size


@kernel
def build_rows_shard(
    baskets: Baskets, slot_of: Int32s, n_slots: int, kept: Out[Int32s], ints: Out[Int32s]
) -> None:
    build_rows(baskets, len(baskets.offsets) - 1, slot_of, n_slots, kept, ints)


@step
def project_rows(
    shards: Frames, source: Int32s, child: int, n_tested: int, base: Base, needs: Int64s
) -> int:
    """Gather the rows that hold the child, cut to the slots below `n_tested`. Gives their number."""
    limit = splat(np.int32(n_tested), LANES)
    n_rows = end = base.offsets[0] = 0
    for shard in range(len(shards)):
        ints = source[shards[shard].ints :]
        first, stop = ints[child], ints[child + 1]
        if not has_rows(base, needs, n_rows + stop - first):
            return NO_ROOM
        for listed in range(first, min(first + LOOK_AHEAD, stop)):
            prefetch(ints, ints[listed])
        for listed in range(first, stop):
            prefetch(ints, ints[listed + LOOK_AHEAD])
            prefetch(ints, ints[listed + LOOK_AHEAD] + LANES + 1)
            at = ints[listed] + 2
            base.weights[n_rows] = read_long(ints, at - 2)
            n_taken = LANES
            while n_taken == LANES:
                if not has_room(needs, ITEMS, base.items, end + LANES):
                    return NO_ROOM
                slots = load(ints, at, LANES)
                store(base.items, end, slots)
                store(base.rows, end, splat(np.uint8(n_rows), LANES))
                n_taken = lowest_bit(~lanes_below(slots, limit))
                at += LANES
                end += n_taken
            n_rows += 1
            base.offsets[n_rows] = end
    return n_rows
