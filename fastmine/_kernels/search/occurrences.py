"""Sparse frames: sorted rows, and for each slot its occurrences, the list of rows that hold it.

This is the occurrence deliver of Uno, Kiyomi and Arimura, "LCM ver. 2: Efficient Mining Algorithms
for Frequent/Closed/Maximal Itemsets", FIMI 2004.

A frame's integers are the start of each list, the rows, then the lists. A row is two *marks*, which
hold its weight and are above every slot, then its slots in rising order.
"""

from typing import Any

import numpy as np

from fastmine._kernels.deferred import Vector, types
from fastmine._kernels.intrinsics import load_word, lowest_bit, popcount, prefetch
from fastmine._kernels.jit import intrinsic, kernel, step
from fastmine._kernels.search.constants import BEYOND, LANES, NO_ROOM, NO_SLOT, signed
from fastmine._kernels.search.pattern_base import (
    has_rows,
    keep_slots,
    map_slots,
    place_in_order,
    unmap_slots,
)
from fastmine._kernels.search.ranking import weight_of
from fastmine._kernels.search.records import Form, Frame, Frames, Needs, SearchState
from fastmine._kernels.search.state import ItemRows, PatternBase, Store
from fastmine._kernels.signatures import Int32s, Out
from fastmine._kernels.vectors import (
    lane_max,
    lanes_below,
    lanes_in,
    load,
    sorted_lanes,
    splat,
    store,
)

LOOK_AHEAD = 24  # Rows are fetched this many turns before they are read.
MARK_BITS = 30
MARK = 1 << MARK_BITS
WIDE = 2 * LANES
LISTED_ROW, LISTED_NODE = 1, 3  # The integers for each in a list. An FP-tree's nodes have supports.


@intrinsic
def as_ints(typing: Any, slots: Any) -> Any:
    """A vector of slots, packed or not, with 32 bits to a lane."""
    ints = Vector(types.int32, slots.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(values[0], context.get_value_type(ints))

    return ints(slots), emit


@step
def is_packed(rows: Any) -> bool:
    return bool(rows.itemsize == 2)


@step
def occurrences_size(n_slots: int, n_rows: int, n_entries: int) -> int:
    """The most integers that `build_occurrences` can use."""
    return n_slots + 2 * (n_rows + n_entries) + 3 * WIDE + LOOK_AHEAD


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
def row_weight(ints: Int32s, row: int) -> int:
    return ints[row - 2] - MARK + ((ints[row - 1] - MARK) << MARK_BITS)


@step
def put_sorted(ints: Int32s, source: int, length: int, target: int, no_slots: Any) -> int:
    """Sort a row within a vector as wide as `no_slots`, and give the number of its slots."""
    beyond = load(BEYOND, WIDE - length, lanes_in(no_slots))
    slots = lane_max(load(ints, source, lanes_in(no_slots)), beyond)
    store(ints, target, sorted_lanes(slots))
    return popcount(lanes_below(slots, no_slots))


@step
def write_rows(
    baskets: ItemRows, n_rows: int, slot_of: Int32s, kept: Int32s, ints: Int32s, end: int
) -> int:
    """Write the rows that keep two slots or more, from `end`. Single slots are counted already."""
    offsets = baskets.offsets
    # All slots are looked up first, into room that the rows reach only after it has been read.
    ahead = end + 2 * n_rows + WIDE - offsets[0]
    for at in range(offsets[0], offsets[n_rows]):
        ints[ahead + at] = slot_of[baskets.items[at]]
    for row in range(n_rows):
        length, weight = offsets[row + 1] - offsets[row], weight_of(baskets, row)
        ints[end], ints[end + 1] = MARK + weight % MARK, MARK + (weight >> MARK_BITS)
        at = ahead + offsets[row]
        if length <= LANES:
            n_kept = put_sorted(ints, at, length, end + 2, splat(NO_SLOT, LANES))
        elif length <= WIDE:
            n_kept = put_sorted(ints, at, length, end + 2, splat(NO_SLOT, WIDE))
        else:
            n_kept = keep_slots(baskets, row, slot_of, kept)
            for index in range(n_kept):
                ints[end + 2 + place_in_order(kept, n_kept, kept[index])] = kept[index]
        end += (n_kept + 2) * (n_kept > 1)
    ints[end] = MARK
    return end


@kernel
def build_occurrences(
    baskets: ItemRows,
    n_rows: int,
    slot_of: Int32s,
    n_slots: int,
    kept: Out[Int32s],
    ints: Out[Int32s],
) -> int:
    """Write a frame at the start of `ints`, and give its size."""
    first = n_slots + 3
    end = write_rows(baskets, n_rows, slot_of, kept, ints, first)
    for at in range(first):
        ints[at] = 0
    # A branch at the end of each row could not be foreseen. So marks pass through both loops as one
    # more slot, `n_slots`, whose list never grows.
    sizes, ends = ints[2:], ints[1:]
    for at in range(first, end):
        sizes[min(ints[at], n_slots)] += 1
    size, row = start_lists(ints, n_slots, end + 1), first
    for at in range(first, end):
        slot, is_slot = min(ints[at], n_slots), ints[at] < MARK
        place = ends[slot]
        ints[place], ends[slot] = row, place + is_slot
        prefetch(ints, place + LANES // 2)
        row = row if is_slot else at + 1
    return size


@step
def project_occurrences(
    base: PatternBase, state: SearchState, frame: Frame, own: Store, slot_of: Int32s, kept: Int32s
) -> bool:
    """Build the frame from the base. False asks for room."""
    n_rows = state.n_base_rows
    state.needs.ints = frame.ints + occurrences_size(frame.n_slots, n_rows, base.offsets[n_rows])
    if state.needs.ints > len(own.ints):
        return False
    map_slots(frame, own.entries, slot_of)
    size = build_occurrences(base, n_rows, slot_of, frame.n_slots, kept, own.ints[frame.ints :])
    unmap_slots(frame, own.entries, slot_of)
    frame.form, frame.ints_end = Form.OCCURRENCES, frame.ints + size
    return True


@step
def copy_prefixes(
    ints: Int32s,
    rows: Any,
    child: int,
    pitch: int,
    limit: Any,
    base: PatternBase,
    n_rows: int,
    needs: Needs,
) -> int:
    """Append the child's rows to the base, each cut to the slots below the vector `limit`."""
    first, stop, end, width = ints[child], ints[child + 1], base.offsets[n_rows], lanes_in(limit)
    if not has_rows(base, needs, n_rows + (stop - first) // pitch):
        return NO_ROOM
    for listed in range(first, min(first + pitch * LOOK_AHEAD, stop), pitch):
        prefetch(rows, ints[listed])
    for listed in range(first, stop, pitch):
        for line in range(0, width + 1, LANES):
            prefetch(rows, ints[listed + pitch * LOOK_AHEAD] + line - 1)
        at, n_taken = signed(ints[listed]), width
        if pitch == LISTED_NODE:
            base.weights[n_rows] = load_word(ints, listed + 1)
        else:
            base.weights[n_rows] = 1 if is_packed(rows) else row_weight(ints, at)
        while n_taken == width:
            if end + WIDE > len(base.items):
                needs.items = end + WIDE
                return NO_ROOM
            slots = as_ints(load(rows, at, lanes_in(limit)))
            store(base.items, end, slots)
            store(base.rows, end, splat(np.uint8(n_rows), WIDE))
            n_taken = lowest_bit(~lanes_below(slots, limit))
            at += width
            end += n_taken
        n_rows += 1
        base.offsets[n_rows] = end
    return n_rows


@step
def deliver_occurrences(
    shards: Frames,
    source: Int32s,
    all_rows: Any,
    child: int,
    pitch: int,
    n_tested: int,
    base: PatternBase,
    needs: Needs,
) -> int:
    """Gather the child's rows, cut to the slots below `n_tested`. Gives their number.

    The lists are in `source`, and so are `all_rows` unless they are packed.
    """
    n_rows = base.offsets[0] = 0
    short, long = splat(np.int32(n_tested), LANES), splat(np.int32(n_tested), WIDE)
    for shard in range(len(shards)):
        ints = source[shards[shard].ints :]
        rows = all_rows[shards[shard].words if is_packed(all_rows) else shards[shard].ints :]
        if shards[0].has_long_rows:  # One copy should take most rows, yet touch little memory.
            n_rows = copy_prefixes(ints, rows, child, pitch, long, base, n_rows, needs)
        else:
            n_rows = copy_prefixes(ints, rows, child, pitch, short, base, n_rows, needs)
        if n_rows == NO_ROOM:
            break
    return n_rows
