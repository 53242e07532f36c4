"""Eclat: depth first, intersecting tidsets. While a projected database is sparse, it stays in rows.

Zaki, Parthasarathy, Ogihara and Li, "New Algorithms for Fast Discovery of Association Rules",
KDD 1997.
"""

from fastmine._kernels.data.bits import WORD_LANES
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.constants import ALL, CLOSED, MAXIMAL, NEEDS_ROOM, NO_ROOM, RUNNING
from fastmine._kernels.search.cost_model import (
    MERGED_ROW,
    is_worth_condensing,
    most_rows,
    prefers_tidsets,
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
from fastmine._kernels.search.last_four import count_subsets_of_few, few_left, report_subsets
from fastmine._kernels.search.masks import blocks_for, has_masks, mask_rows, merge_masks, powers_in
from fastmine._kernels.search.occurrences import deliver_occurrences, project_occurrences
from fastmine._kernels.search.pattern_base import count_base, map_slots, unmap_slots
from fastmine._kernels.search.records import Entries, Form, Frame
from fastmine._kernels.search.schedule import finish_visit, next_visit
from fastmine._kernels.search.state import Goal, Root, Schedule, Workspace
from fastmine._kernels.search.tidsets import (
    build_tidsets,
    count_all_candidates,
    count_tidsets,
    mask_tidsets,
    restrict_tidsets,
    scatter_tidsets,
)


@kernel
def eclat(goal: Goal, schedule: Schedule, root: Root, space: Workspace) -> int:
    """Search until done, out of room or out of time, and say which."""
    state, own, found, perfect = space.state[0], space.store, space.extensions, space.sink.perfect
    while True:
        status = next_visit(goal, schedule, root, space)
        if status != RUNNING:
            return status
        depth = state.depth
        parent, frame = space.frames[depth], space.frames[depth + 1]
        source = own if depth else root.store
        n_tested, n_few = slots_to_test(goal, parent, depth), 0
        if n_tested:
            n_frequent = count_extensions(root, space, n_tested)
            if n_frequent == NO_ROOM:
                return NEEDS_ROOM
            if goal.kind == ALL or is_closed(found, n_frequent, parent, frame):
                order_by_support(found, n_frequent, parent.child)
                fill_frame(found, n_frequent, parent, frame, source.entries, own.entries, perfect)
            else:
                frame.support = PRUNED
            parent.work_mark = state.work
            n_few = few_left(goal, parent, frame, depth)
            frame.n_candidates -= n_few
            if needs_database(goal, frame, depth):
                if not project_database(goal, root, space, parent, frame):
                    return NEEDS_ROOM
                if goal.kind == MAXIMAL and frame.form == Form.TIDSETS:
                    support = count_all_candidates(frame, own.entries, own.words, state.minsup)
                    absorb_candidates(frame, own.entries, perfect, support)
        finish_visit(goal, schedule, state, frame, space.sink)
        if n_few:
            few, cells = own.entries[frame.entries :], found.supports
            frequent = count_subsets_of_few(source, parent, few, n_few, state.minsup, cells)
            report_subsets(goal, space.sink, state, frame.n_perfect, few, frequent, cells)
            state.work += (1 << n_few) * (parent.stride // WORD_LANES + 8) // 2


@step
def count_extensions(root: Root, space: Workspace, n_tested: int) -> int:
    """Find the parent's slots that are frequent with its child, and give their number."""
    state, own, base = space.state[0], space.store, space.base
    depth, needs = state.depth, state.needs
    parent, frame = space.frames[depth], space.frames[depth + 1]
    source, shards = (own, space.frames[depth : depth + 1]) if depth else (root.store, root.shards)
    needs.entries = frame.entries + n_tested + 4
    if needs.entries > len(own.entries):
        return NO_ROOM
    if parent.form == Form.TIDSETS:
        state.work += n_tested * (parent.stride // WORD_LANES + 2)
        return count_tidsets(source, parent, n_tested, space.extensions, state.minsup)
    n_rows = deliver_occurrences(shards, source.ints, parent.child, n_tested, base, needs)
    if n_rows == NO_ROOM:
        return NO_ROOM
    state.n_base_rows = n_rows
    return count_base(base, state, space.extensions, n_tested, parent.child)


@step
def project_database(goal: Goal, root: Root, space: Workspace, parent: Frame, frame: Frame) -> bool:
    """Give the frame its projected database, in the form that suits it. False asks for room."""
    state, own, base, scratch = space.state[0], space.store, space.base, space.scratch
    n_rows, n_slots, needs = state.n_base_rows, frame.n_slots, state.needs
    slot_of, spare = space.extensions.slot_of, space.extensions.supports
    if parent.form == Form.TIDSETS:
        if not restrict_tidsets(own if state.depth else root.store, parent, frame, own, needs):
            return False
        state.work += 2 * n_slots * (frame.stride // WORD_LANES)
        must_merge, may_merge = False, True
    else:
        row_length = mean_row_length(frame, own.entries)
        if not prefers_tidsets(n_slots, n_rows, row_length):
            return project_occurrences(base, state, frame, own, slot_of, scratch.row)
        must_merge, may_merge = powers_in(base.weights, n_rows) > 1, n_slots <= 64 or row_length < 2
        if not must_merge and not scatter_tidsets(base, n_rows, frame, own, spare, needs):
            return False
    if must_merge:
        if not has_masks(scratch, needs, n_rows, n_slots):
            return False
        map_slots(frame, own.entries, slot_of)
        n_masks = mask_rows(base, n_rows, slot_of, n_slots, 2, scratch)
        unmap_slots(frame, own.entries, slot_of)
    elif may_merge and is_worth_condensing(frame, state.sibling_work):
        if not has_masks(scratch, needs, most_rows(frame), n_slots):
            return False
        n_masks = mask_tidsets(frame, own, scratch)
    else:
        return True
    state.work += MERGED_ROW * n_masks
    # For closed sets an eliminated item matters only if it is in every row, so twins may differ.
    n_compared = frame.n_candidates if goal.kind == CLOSED else n_slots
    n_masks = merge_masks(scratch, n_masks, blocks_for(n_slots), n_compared)
    return build_tidsets(scratch, n_masks, frame, parent.words_end, own, needs)


@step
def mean_row_length(frame: Frame, entries: Entries) -> float:
    total = 0.0
    for slot in range(frame.n_slots):
        total += entries[frame.entries + slot].support
    return total / frame.support
