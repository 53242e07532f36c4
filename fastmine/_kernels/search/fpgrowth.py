"""FP-growth: for each item of a tree, its conditional pattern base, then its conditional tree."""

from typing import Any

import numpy as np

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.base import NO_ROOM, renumber, tally_base
from fastmine._kernels.search.bitsets import has_masks
from fastmine._kernels.search.fptree import build_tree, is_single_path, pattern_base, tree_size
from fastmine._kernels.search.frames import (
    BLOCKED,
    absorb_candidates,
    fill_frame,
    needs_baskets,
    note_found,
    slots_to_test,
)
from fastmine._kernels.search.masks import ONE, ZERO, mask_rows
from fastmine._kernels.search.narrow_tree import (
    MAX_SLOTS,
    build_narrow_tree,
    is_narrow_path,
    narrow_base,
    tally_masks,
)
from fastmine._kernels.search.schedule import finish_visit, next_visit
from fastmine._kernels.search.state import (
    ALL,
    ENTRIES,
    INTS,
    MAXIMAL,
    NARROW_TREE,
    NEEDS_ROOM,
    NO_SLOT,
    RUNNING,
    SINGLE_PATH,
    TABLE,
    TREE,
    WORDS,
    Base,
    Found,
    Goal,
    Plan,
    Root,
    Workspace,
    has_room,
)


@kernel
def fpgrowth(goal: Goal, plan: Plan, root: Root, space: Workspace) -> int:
    """Search until done, out of room or out of time, and say which."""
    state, own, perfect = space.state[0], space.store, space.sink.perfect
    while True:
        status = next_visit(goal, plan, root, space)
        if status != RUNNING:
            return status
        depth = state.depth
        parent, frame = space.frames[depth], space.frames[depth + 1]
        n_tested = slots_to_test(goal, parent, depth)
        if n_tested:
            n_found = count_pattern_base(goal, root, space, n_tested)
            if n_found == NO_ROOM:
                return NEEDS_ROOM
            source = own.entries if depth else root.store.entries
            fill_frame(space.found, n_found, parent, frame, source, own.entries, perfect)
            if needs_baskets(goal, frame, depth):
                if goal.kind != MAXIMAL and frame.n_slots <= MAX_SLOTS:
                    is_built = grow_narrow_tree(goal, space, parent, frame)
                else:
                    is_built = grow_tree(goal, space, frame)
                if not is_built:
                    return NEEDS_ROOM
        finish_visit(goal, plan, state, frame, space.sink)


@step
def count_pattern_base(goal: Goal, root: Root, space: Workspace, n_tested: int) -> int:
    """Gather the child's conditional pattern base, and give the number of its frequent slots."""
    states, needs, frames, own, base, found, scratch, _ = space
    state = states[0]
    depth = state.depth
    parent, frame = frames[depth], frames[depth + 1]
    source, shards = (own, frames[depth : depth + 1]) if depth else (root.store, root.shards)
    if not has_room(needs, ENTRIES, own.entries, frame.entries + n_tested):
        return NO_ROOM
    if parent.form == SINGLE_PATH:  # Everything above the child is a perfect extension.
        for slot in range(n_tested):
            note_found(found, slot, slot, frame.count, 0)
        return n_tested
    if parent.form == NARROW_TREE:
        bit = source.entries[parent.entries + parent.child].place
        state.n_base_rows = narrow_base(shards, source.words, bit, scratch, needs)
        if state.n_base_rows == NO_ROOM:
            return NO_ROOM
        return tally_masks(
            scratch, state, source.entries[parent.entries :], n_tested, parent.child, found
        )
    state.n_base_rows = pattern_base(
        shards, source.ints, parent.child, goal.kind != ALL, base, scratch.tile, needs
    )
    if state.n_base_rows == NO_ROOM:
        return NO_ROOM
    return tally_base(base, state, found, n_tested, parent.child, frame.count)


@step
def grow_tree(goal: Goal, space: Workspace, frame: Any) -> bool:
    """Build the frame's conditional tree from the base. False asks for room."""
    states, needs, _, own, base, found, scratch, sink = space
    n_rows, n_slots = states[0].n_base_rows, frame.n_slots
    has_ints = has_room(
        needs, INTS, own.ints, frame.ints + tree_size(n_slots, base.offsets[n_rows])
    )
    if not has_ints & has_room(needs, TABLE, scratch.table, 4 * n_rows):
        return False
    renumber(frame, own.entries, found.slot_of, True)
    count = count_full_rows(base, states[0], found, frame) if goal.kind == MAXIMAL else 0
    if not count:
        ints = own.ints[frame.ints :]
        size = build_tree(base, n_rows, found.slot_of, n_slots, scratch, ints, goal.kind != ALL)
        frame.form = SINGLE_PATH if goal.kind == ALL and is_single_path(ints, n_slots) else TREE
        frame.ints_end = frame.ints + size
    renumber(frame, own.entries, found.slot_of, False)
    absorb_candidates(frame, own.entries, sink.perfect, count)
    return True


@step
def grow_narrow_tree(goal: Goal, space: Workspace, parent: Any, frame: Any) -> bool:
    """The same, for few enough slots to give each a bit."""
    states, needs, _, own, base, found, scratch, _ = space
    n_masks = states[0].n_base_rows
    has_table = has_room(needs, TABLE, scratch.table, 4 * n_masks)
    if not has_table & has_masks(scratch, needs, n_masks, 1):
        return False
    if parent.form == TREE:
        renumber(frame, own.entries, found.slot_of, True)
        n_masks = mask_rows(base, n_masks, found.slot_of, frame.n_slots, 1, scratch)
        renumber(frame, own.entries, found.slot_of, False)
        for slot in range(frame.n_slots):
            own.entries[frame.entries + slot].place = slot
    bits, words = ZERO, own.words[frame.words_end :]
    for slot in range(frame.n_candidates):
        bits |= ONE << np.uint64(own.entries[frame.entries + slot].place)
    size = build_narrow_tree(scratch, n_masks, bits, words)
    if size == NO_ROOM:
        return has_room(needs, WORDS, own.words, len(own.words) + 1)
    is_path = goal.kind == ALL and is_narrow_path(words, n_masks, bits, size)
    frame.form = SINGLE_PATH if is_path else NARROW_TREE
    frame.words, frame.words_end = frame.words_end, frame.words_end + size
    return True


@step
def count_full_rows(base: Base, state: Any, found: Found, frame: Any) -> int:
    """The count of all candidates together: 0 if infrequent, BLOCKED if a closer can join them."""
    count, slot_of, tally = 0, found.slot_of, found.tally
    for row in range(state.n_base_rows):
        n_candidates = 0
        for at in range(base.offsets[row], base.offsets[row + 1]):
            n_candidates += slot_of[base.items[at]] < frame.n_candidates
        if n_candidates == frame.n_candidates:
            count += base.weights[row]
            for at in range(base.offsets[row], base.offsets[row + 1]):
                if slot_of[base.items[at]] != NO_SLOT:
                    tally[slot_of[base.items[at]]] += base.weights[row]
    count *= count >= state.min_count
    for slot in range(frame.n_slots):
        if slot >= frame.n_candidates and tally[slot] >= state.min_count:
            count = BLOCKED
        tally[slot] = 0
    return count
