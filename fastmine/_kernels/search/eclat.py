"""Eclat: a depth-first search that projects rows while they are sparse, then intersects bitsets."""

from typing import Any

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.base import NO_ROOM, renumber, tally_base
from fastmine._kernels.search.bitsets import (
    build_bitsets,
    count_all_candidates,
    has_masks,
    is_worth_condensing,
    mask_bitsets,
    most_rows,
    prefers_bitsets,
    restrict_bitsets,
    scatter_bitsets,
    tally_bitsets,
)
from fastmine._kernels.search.frames import (
    absorb_candidates,
    fill_frame,
    needs_baskets,
    slots_to_test,
)
from fastmine._kernels.search.last_four import count_subsets_of_few, few_left, report_subsets
from fastmine._kernels.search.masks import WORD_LANES, blocks_for, mask_rows, merge_masks, powers_in
from fastmine._kernels.search.rows import build_rows, project_rows, rows_size
from fastmine._kernels.search.schedule import finish_visit, next_visit
from fastmine._kernels.search.state import (
    BITSETS,
    CLOSED,
    ENTRIES,
    INTS,
    MAXIMAL,
    NEEDS_ROOM,
    ROWS,
    RUNNING,
    Base,
    Entries,
    Goal,
    Plan,
    Root,
    Store,
    Workspace,
    has_room,
)
from fastmine._kernels.signatures import Int32s, Int64s


@kernel
def eclat(goal: Goal, plan: Plan, root: Root, space: Workspace) -> int:
    """Search until done, out of room or out of time, and say which."""
    state, own, perfect = space.state[0], space.store, space.sink.perfect
    while True:
        status = next_visit(goal, plan, root, space)
        if status != RUNNING:
            return status
        depth = state.depth
        parent, frame = space.frames[depth], space.frames[depth + 1]
        source = own if depth else root.store
        n_tested, n_few = slots_to_test(goal, parent, depth), 0
        if n_tested:
            n_found = count_beside_child(root, space, n_tested)
            if n_found == NO_ROOM:
                return NEEDS_ROOM
            fill_frame(space.found, n_found, parent, frame, source.entries, own.entries, perfect)
            parent.work_mark = state.work
            n_few = few_left(goal, parent, frame, depth)
            frame.n_candidates -= n_few
            if needs_baskets(goal, frame, depth):
                if not give_baskets(goal, root, space, parent, frame):
                    return NEEDS_ROOM
                if goal.kind == MAXIMAL and frame.form == BITSETS:
                    count = count_all_candidates(frame, own.entries, own.words, state.min_count)
                    absorb_candidates(frame, own.entries, perfect, count)
        finish_visit(goal, plan, state, frame, space.sink)
        if n_few:
            few, cells = own.entries[frame.entries :], space.found.counts
            frequent = count_subsets_of_few(source, parent, few, n_few, state.min_count, cells)
            report_subsets(goal, space.sink, state, frame.n_perfect, few, frequent, cells)
            state.work += (1 << n_few) * (parent.stride // WORD_LANES + 8) // 2


@step
def count_beside_child(root: Root, space: Workspace, n_tested: int) -> int:
    """Find the parent's slots that are frequent beside its child, and give their number."""
    state, own, needs = space.state[0], space.store, space.needs
    depth = state.depth
    parent, frame = space.frames[depth], space.frames[depth + 1]
    source = own if depth else root.store
    if not has_room(needs, ENTRIES, own.entries, frame.entries + n_tested + 4):
        return NO_ROOM
    if parent.form == BITSETS:
        state.work += n_tested * (parent.stride // WORD_LANES + 2)
        return tally_bitsets(source, parent, n_tested, space.found, frame.count, state.min_count)
    shards = space.frames[depth : depth + 1] if depth else root.shards
    state.n_base_rows = project_rows(shards, source.ints, parent.child, n_tested, space.base, needs)
    if state.n_base_rows == NO_ROOM:
        return NO_ROOM
    return tally_base(space.base, state, space.found, n_tested, parent.child, frame.count)


@step
def give_baskets(goal: Goal, root: Root, space: Workspace, parent: Any, frame: Any) -> bool:
    """Put the frame's baskets in the form that suits them. False asks for room."""
    states, needs, _, own, base, found, scratch, _ = space
    state = states[0]
    n_rows, n_slots = state.n_base_rows, frame.n_slots
    if parent.form == BITSETS:
        if not restrict_bitsets(own if state.depth else root.store, parent, frame, own, needs):
            return False
        state.work += 2 * n_slots * (frame.stride // WORD_LANES)
        must_merge, may_merge = False, True
    else:
        row_length = mean_row_length(frame, own.entries)
        if not prefers_bitsets(n_slots, n_rows, row_length):
            return give_rows(base, n_rows, frame, own, found.slot_of, scratch.row, needs)
        must_merge, may_merge = powers_in(base.weights, n_rows) > 1, n_slots <= 64 or row_length < 2
        if not must_merge and not scatter_bitsets(base, n_rows, frame, own, found.counts, needs):
            return False
    if must_merge:
        if not has_masks(scratch, needs, n_rows, n_slots):
            return False
        renumber(frame, own.entries, found.slot_of, True)
        n_masks = mask_rows(base, n_rows, found.slot_of, n_slots, 2, scratch)
        renumber(frame, own.entries, found.slot_of, False)
    elif may_merge and is_worth_condensing(frame, state.sibling_work):
        if not has_masks(scratch, needs, most_rows(frame), n_slots):
            return False
        n_masks = mask_bitsets(frame, own, scratch)
    else:
        return True
    state.work += 8 * n_masks
    # For closed sets a closer matters only where it is in every row, so rows may differ in closers.
    n_compared = frame.n_candidates if goal.kind == CLOSED else n_slots
    n_masks = merge_masks(scratch, n_masks, blocks_for(n_slots), n_compared)
    return build_bitsets(scratch, n_masks, frame, parent.words_end, own, needs)


@step
def give_rows(
    base: Base, n_rows: int, frame: Any, own: Store, slot_of: Int32s, kept: Int32s, needs: Int64s
) -> bool:
    most = rows_size(frame.n_slots, n_rows, base.offsets[n_rows])
    if not has_room(needs, INTS, own.ints, frame.ints + most):
        return False
    renumber(frame, own.entries, slot_of, True)
    size = build_rows(base, n_rows, slot_of, frame.n_slots, kept, own.ints[frame.ints :])
    renumber(frame, own.entries, slot_of, False)
    frame.form, frame.ints_end = ROWS, frame.ints + size
    return True


@step
def mean_row_length(frame: Any, entries: Entries) -> float:
    total = 0.0
    for slot in range(frame.n_slots):
        total += entries[frame.entries + slot].count
    return total / frame.count
