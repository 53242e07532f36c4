"""Counting in a conditional pattern base, and carrying its rows into a new frame."""

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit, popcount
from fastmine._kernels.jit import step
from fastmine._kernels.search.constants import LANES, NO_SLOT, signed
from fastmine._kernels.search.extensions import PRUNED
from fastmine._kernels.search.masks import powers_in
from fastmine._kernels.search.ranking import add_counts
from fastmine._kernels.search.records import Entries, Frame, Needs, SearchState
from fastmine._kernels.search.state import Extensions, ItemRows, PatternBase
from fastmine._kernels.signatures import Int32s
from fastmine._kernels.vectors import lanes_below, load, splat, store


@step
def has_rows(base: PatternBase, needs: Needs, n_rows: int) -> bool:
    needs.offsets, needs.weights = n_rows + 1, n_rows
    return needs.offsets <= len(base.offsets) and needs.weights <= len(base.weights)


@step
def base_work(base: PatternBase, n_rows: int) -> int:
    return 4 * base.offsets[n_rows] + 16 * n_rows


@step
def count_base(
    base: PatternBase, state: SearchState, extensions: Extensions, n_tested: int, child: int
) -> int:
    """Find the slots below `n_tested` that are frequent in the base. Gives their number."""
    n_rows, minsup = state.n_base_rows, state.minsup
    tally, n_entries = extensions.tally, base.offsets[n_rows]
    if powers_in(base.weights, n_rows) > 1:
        for first in range(0, n_rows, 256):  # As many rows as `base.rows` tells apart
            weights = base.weights[first:]
            for at in range(base.offsets[first], base.offsets[min(first + 256, n_rows)]):
                tally[base.items[at]] += weights[base.rows[at]]
    else:
        add_counts(base, n_rows, False, tally)
    tally[child] = 0
    state.work += base_work(base, n_rows)

    # Sweep the table or the base, whichever is quicker, and leave the table blank.
    n_frequent = 0
    if n_tested < 8 * n_entries:
        for first in range(0, n_tested, LANES):
            supports = load(tally, first, LANES)
            store(tally, first, splat(0, LANES))
            frequent = signed(lanes_below(splat(minsup - 1, LANES), supports))
            if frequent:
                store(extensions.supports, first, supports)
            while frequent:
                extensions.keys[n_frequent] = first + lowest_bit(frequent)
                n_frequent += 1
                frequent &= frequent - 1
    else:
        for at in range(n_entries):
            slot = base.items[at]
            if tally[slot] >= minsup:
                extensions.keys[n_frequent], extensions.supports[slot] = slot, tally[slot]
                n_frequent += 1
            tally[slot] = 0
    return n_frequent


@step
def count_full_rows(
    base: PatternBase, state: SearchState, extensions: Extensions, frame: Frame
) -> int:
    """The look-ahead's count, in a base: see `absorb_candidates`."""
    support, slot_of, tally = 0, extensions.slot_of, extensions.tally
    for row in range(state.n_base_rows):
        n_candidates = 0
        for at in range(base.offsets[row], base.offsets[row + 1]):
            n_candidates += slot_of[base.items[at]] < frame.n_candidates
        if n_candidates == frame.n_candidates:
            support += base.weights[row]
            for at in range(base.offsets[row], base.offsets[row + 1]):
                if slot_of[base.items[at]] != NO_SLOT:
                    tally[slot_of[base.items[at]]] += base.weights[row]
    support *= support >= state.minsup
    for slot in range(frame.n_slots):
        if slot >= frame.n_candidates and tally[slot] >= state.minsup:
            support = PRUNED
        tally[slot] = 0
    return support


@step
def map_slots(frame: Frame, entries: Entries, slot_of: Int32s) -> None:
    """Map the parent's slots, which the base is written in, to the frame's."""
    for slot in range(frame.n_slots):
        slot_of[entries[frame.entries + slot].place] = slot


@step
def unmap_slots(frame: Frame, entries: Entries, slot_of: Int32s) -> None:
    """Take that map away. From here on, each slot's place is its own number."""
    for slot in range(frame.n_slots):
        entry = entries[frame.entries + slot]
        slot_of[entry.place], entry.place = NO_SLOT, slot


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
