"""FP-growth: for each item of a tree, its conditional pattern base, then its conditional tree.

Han, Pei and Yin, "Mining Frequent Patterns without Candidate Generation", SIGMOD 2000. The paper's
case of a single path is covered by perfect extensions: each item above a node there is one.
"""

import numpy as np

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.constants import (
    ALL,
    MAXIMAL,
    NEEDS_ROOM,
    NO_ROOM,
    NO_SLOT,
    RUNNING,
    signed,
)
from fastmine._kernels.search.extensions import (
    PRUNED,
    absorb_candidates,
    fill_frame,
    is_closed,
    needs_database,
    order_by_support,
    slots_to_test,
)
from fastmine._kernels.search.fptree import (
    ROW_CELLS,
    ROW_WORDS,
    build_tree,
    supports_size,
    tree_size,
)
from fastmine._kernels.search.last_few import (
    FEW,
    FEW_IN_MASKS,
    count_subsets_of_masks,
    few_left,
    report_subsets,
    room_for_subsets,
)
from fastmine._kernels.search.masks import ONE, ZERO, bits_below, has_masks, mask_rows
from fastmine._kernels.search.narrow_tree import (
    MAX_SLOTS,
    SLOT_BITS,
    build_narrow_tree,
    count_full_masks,
    count_masks,
    gather_masks,
)
from fastmine._kernels.search.occurrences import LISTED_NODE, deliver_occurrences
from fastmine._kernels.search.pattern_base import (
    count_base,
    count_full_rows,
    map_slots,
    unmap_slots,
)
from fastmine._kernels.search.records import Entries, Form, Frame
from fastmine._kernels.search.schedule import finish_visit, next_visit
from fastmine._kernels.search.state import Goal, Root, Schedule, Workspace


@kernel
def fpgrowth(goal: Goal, schedule: Schedule, root: Root, space: Workspace) -> int:
    """Search until done, out of room or out of time, and say which."""
    state, own, found, perfect = space.state[0], space.store, space.extensions, space.sink.perfect
    while True:
        status = next_visit(goal, schedule, root, space)
        if status != RUNNING:
            return status
        depth = state.depth
        parent, frame = space.frames[depth], space.frames[depth + 1]
        n_tested, n_few = slots_to_test(goal, parent, depth), 0
        if n_tested:
            n_frequent = count_pattern_base(root, space, n_tested)
            if n_frequent == NO_ROOM:
                return NEEDS_ROOM
            source = own.entries if depth else root.store.entries
            if goal.kind == ALL or is_closed(found, n_frequent, parent, frame):
                if parent.form == Form.FP_TREE:  # A narrow tree's bits fix the order.
                    order_by_support(found, n_frequent, parent.child)
                fill_frame(found, n_frequent, parent, frame, source, own.entries, perfect)
            else:
                frame.support = PRUNED
            n_few = few_left(goal, frame, depth, FEW_IN_MASKS if frame.support < NO_SLOT else 1)
            if needs_database(goal, frame, depth):
                if frame.n_slots <= MAX_SLOTS:
                    is_built = grow_narrow_tree(goal, space, parent, frame, n_few)
                else:
                    is_built = grow_tree(goal, space, frame)
                if not is_built:
                    return NEEDS_ROOM
            if n_few > 1:
                bits = signed(bits_of(frame, own.entries, 0, frame.n_candidates))
                count_subsets_of_masks(space.scratch, state, bits)
                state.work += 8 * state.n_base_rows + (1 << n_few)
                status = room_for_subsets(goal, space, frame)
                if status != RUNNING:
                    return status
            frame.n_candidates -= n_few
        finish_visit(goal, schedule, state, frame, space.sink)
        if n_few:
            report_subsets(goal, space, frame, n_few, space.scratch.table)


@step
def bits_of(frame: Frame, entries: Entries, first: int, stop: int) -> np.uint64:
    bits = ZERO
    for slot in range(first, stop):
        bits |= ONE << np.uint64(entries[frame.entries + slot].place)
    return bits


@step
def count_pattern_base(root: Root, space: Workspace, n_tested: int) -> int:
    """Gather the child's conditional pattern base, and give the number of its frequent slots."""
    state, own, base, scratch = space.state[0], space.store, space.base, space.scratch
    depth, needs = state.depth, state.needs
    parent, frame = space.frames[depth], space.frames[depth + 1]
    source, shards = (own, space.frames[depth : depth + 1]) if depth else (root.store, root.shards)
    entries, child = source.entries[parent.entries :], parent.child
    needs.entries = frame.entries + n_tested + FEW
    if needs.entries > len(own.entries):
        return NO_ROOM
    if parent.form == Form.NARROW_TREE:
        state.n_base_rows = gather_masks(shards, source.words, entries[child].place, scratch, needs)
        if state.n_base_rows == NO_ROOM:
            return NO_ROOM
        slots = source.words[shards[0].words + SLOT_BITS]
        tested = slots & bits_below(entries[n_tested - 1].place + 1)
        tested &= ~(ONE << np.uint64(entries[child].place))
        return count_masks(scratch, state, frame, slots, tested, space.extensions)
    ints = source.ints
    n_rows = deliver_occurrences(shards, ints, ints, child, LISTED_NODE, n_tested, base, needs)
    if n_rows == NO_ROOM:
        return NO_ROOM
    state.n_base_rows = n_rows
    return count_base(base, state, space.extensions, n_tested, child)


@step
def grow_tree(goal: Goal, space: Workspace, frame: Frame) -> bool:
    """Build the frame's conditional tree from the base. False asks for room."""
    state, own, base, scratch = space.state[0], space.store, space.base, space.scratch
    n_rows, needs, slot_of = state.n_base_rows, state.needs, space.extensions.slot_of
    needs.ints = frame.ints + tree_size(frame.n_slots, n_rows, base.offsets[n_rows])
    needs.mask_weights = supports_size(frame.n_slots, n_rows, base.offsets[n_rows])
    needs.masks, needs.table = ROW_WORDS * (n_rows + 1), ROW_CELLS * (n_rows + 1)
    if needs.ints > len(own.ints) or needs.table > len(scratch.table):
        return False
    if needs.mask_weights > len(scratch.mask_weights) or needs.masks > len(scratch.masks):
        return False
    map_slots(frame, own.entries, slot_of)
    support = count_full_rows(base, state, space.extensions, frame) if goal.kind == MAXIMAL else 0
    if not support:
        ints = own.ints[frame.ints :]
        size = build_tree(base, n_rows, slot_of, frame.n_slots, scratch, ints, goal.kind != ALL)
        frame.form, frame.ints_end = Form.FP_TREE, frame.ints + size
    unmap_slots(frame, own.entries, slot_of)
    absorb_candidates(frame, own.entries, space.sink.perfect, support)
    return True


@step
def grow_narrow_tree(goal: Goal, space: Workspace, parent: Frame, frame: Frame, n_few: int) -> bool:
    """The same, for few enough slots to give each a bit. The last few need only the masks."""
    state, own, scratch = space.state[0], space.store, space.scratch
    n_masks, needs, slot_of = state.n_base_rows, state.needs, space.extensions.slot_of
    if not has_masks(scratch, needs, n_masks, 1):
        return False
    needs.table = max(4 * n_masks, 1 << FEW_IN_MASKS)
    if needs.table > len(scratch.table):
        return False
    if parent.form == Form.FP_TREE:
        map_slots(frame, own.entries, slot_of)
        n_masks = state.n_base_rows = mask_rows(
            space.base, n_masks, slot_of, frame.n_slots, 1, scratch
        )
        unmap_slots(frame, own.entries, slot_of)
    if n_few:
        return True
    bits = bits_of(frame, own.entries, 0, frame.n_candidates)
    eliminated, kept = bits_of(frame, own.entries, frame.n_candidates, frame.n_slots), ZERO
    if goal.kind == MAXIMAL:
        kept = bits | eliminated
        support = count_full_masks(scratch, n_masks, bits, eliminated, state.minsup)
        if support:
            absorb_candidates(frame, own.entries, space.sink.perfect, support)
            return True
    size = build_narrow_tree(scratch, n_masks, bits, kept, own.words[frame.words_end :])
    if size == NO_ROOM:
        needs.words = len(own.words) + 1
        return False
    frame.form = Form.NARROW_TREE
    frame.words, frame.words_end = frame.words_end, frame.words_end + size
    own.words[frame.words + SLOT_BITS] |= eliminated
    return True
