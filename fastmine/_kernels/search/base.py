"""Counting in a conditional pattern base, and carrying its rows into a new frame."""

from typing import Any

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit, popcount
from fastmine._kernels.jit import step
from fastmine._kernels.search.frames import BLOCKED, by_count, note_found
from fastmine._kernels.search.masks import powers_in
from fastmine._kernels.search.ranking import add_counts
from fastmine._kernels.search.state import (
    LANES,
    NO_SLOT,
    OFFSETS,
    WEIGHTS,
    Base,
    Entries,
    Found,
    ItemRows,
    has_room,
    signed,
)
from fastmine._kernels.signatures import Int32s, Int64s
from fastmine._kernels.vectors import lanes_below, load, splat, store

NO_ROOM = -2


@step
def has_rows(base: Base, needs: Int64s, n_rows: int) -> bool:
    return has_room(needs, OFFSETS, base.offsets, n_rows + 1) & has_room(
        needs, WEIGHTS, base.weights, n_rows
    )


@step
def tally_base(base: Base, state: Any, found: Found, n_tested: int, child: int, count: int) -> int:
    """Find the slots below `n_tested` that are frequent in the base. Gives their number."""
    n_rows, min_count = state.n_base_rows, state.min_count
    tally, n_entries = found.tally, base.offsets[n_rows]
    add_counts(base, n_rows, powers_in(base.weights, n_rows) > 1, tally)
    tally[child] = 0
    state.work += 4 * n_entries + 16 * n_rows

    # Sweep the table or the base, whichever is quicker, and leave the table blank.
    n_found = 0
    if n_tested < 8 * n_entries:
        for first in range(0, n_tested, LANES):
            counts = load(tally, first, LANES)
            store(tally, first, splat(0, LANES))
            frequent = signed(lanes_below(splat(min_count - 1, LANES), counts))
            if frequent:
                store(found.counts, first, counts)
            while frequent:
                found.keys[n_found] = first + lowest_bit(frequent)
                n_found += 1
                frequent &= frequent - 1
    else:
        for at in range(n_entries):
            slot = base.items[at]
            if tally[slot] >= min_count:
                found.keys[n_found], found.counts[slot] = slot, tally[slot]
                n_found += 1
            tally[slot] = 0

    blocked = False
    for index in range(n_found):
        slot = found.keys[index]
        note_found(
            found, index, by_count(slot, found.counts[slot], child), found.counts[slot], slot
        )
        blocked |= (slot > child) & (found.counts[slot] == count)
    return BLOCKED if blocked else n_found


@step
def renumber(frame: Any, entries: Entries, slot_of: Int32s, on: bool) -> None:
    """Map the parent's slots to the frame's, or take that map away again."""
    for slot in range(frame.n_slots):
        slot_of[entries[frame.entries + slot].place] = slot if on else NO_SLOT


@step
def keep_slots(baskets: ItemRows, row: int, slot_of: Int32s, kept: Int32s) -> int:
    """Put the row's slots in `kept`, dropping the items that have none. Gives their number."""
    n_kept = 0
    for at in range(baskets.offsets[row], baskets.offsets[row + 1]):
        kept[n_kept] = slot = slot_of[baskets.items[at]]
        n_kept += slot != NO_SLOT
    store(kept, n_kept, splat(NO_SLOT, LANES))
    return n_kept


@step
def place_in_order(kept: Int32s, n_kept: int, slot: np.int32) -> int:
    """Where `slot` stands among the kept slots once they are sorted. Counting needs no branch."""
    place = popcount(lanes_below(load(kept, 0, LANES), splat(slot, LANES)))
    at = LANES
    while at < n_kept:
        place += popcount(lanes_below(load(kept, at, LANES), splat(slot, LANES)))
        at += LANES
    return place
