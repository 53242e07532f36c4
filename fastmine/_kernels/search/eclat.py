"""Eclat: depth first, intersecting tidsets. While a projected database is sparse, it stays in rows.

Zaki, Parthasarathy, Ogihara and Li, "New Algorithms for Fast Discovery of Association Rules",
KDD 1997.
"""

from fastmine._kernels.data.bits import WORD_LANES
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.bitmap import (
    columns_for,
    count_rows,
    list_rows,
    tidsets_from_bitmap,
    words_from_bitmap,
)
from fastmine._kernels.search.constants import ALL, CLOSED, MAXIMAL, NEEDS_ROOM, NO_ROOM, RUNNING
from fastmine._kernels.search.cost_model import (
    MERGED_ROW,
    bitmap_cost,
    is_worth_condensing,
    most_rows,
    prefers_bitmap,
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
from fastmine._kernels.search.last_few import (
    FEW,
    FLAG_WORDS,
    count_subsets_of_tidsets,
    count_subsets_of_words,
    few_left,
    report_subsets,
    room_for_subsets,
)
from fastmine._kernels.search.masks import (
    ZERO,
    blocks_for,
    has_masks,
    mask_rows,
    merge_masks,
    powers_in,
)
from fastmine._kernels.search.occurrences import (
    LISTED_ROW,
    deliver_occurrences,
    project_occurrences,
)
from fastmine._kernels.search.pattern_base import count_base, map_slots, unmap_slots
from fastmine._kernels.search.records import Entries, Form, Frame, SearchState
from fastmine._kernels.search.schedule import finish_visit, next_visit
from fastmine._kernels.search.square import is_square, open_square, search_square
from fastmine._kernels.search.state import Goal, Root, Schedule, Store, Workspace
from fastmine._kernels.search.tidsets import (
    build_tidsets,
    count_all_candidates,
    count_tidsets,
    mask_tidsets,
    restrict_tidsets,
    scatter_tidsets,
)
from fastmine._kernels.search.words import (
    WORD_BASKETS,
    count_all_words,
    intersect_words,
    words_from_base,
    words_from_tidsets,
)


@kernel
def eclat(goal: Goal, schedule: Schedule, root: Root, space: Workspace) -> int:
    """Search until done, out of room or out of time, and say which."""
    state, own, perfect = space.state[0], space.store, space.sink.perfect
    while True:
        while state.n_nodes:
            status = search_square(goal, space)
            if status != RUNNING:
                return status
        status = next_visit(goal, schedule, root, space)
        if status != RUNNING:
            return status
        depth = state.depth
        parent, frame = space.frames[depth], space.frames[depth + 1]
        n_tested, n_few = slots_to_test(goal, parent, depth), 0
        if n_tested:
            if not find_extensions(goal, root, space, n_tested):
                return NEEDS_ROOM
            n_few = few_left(goal, frame, depth, FEW)
            # The last few are counted in the parent's tidsets, if it has any.
            is_served = frame.form == Form.WORDS or (n_few and parent.form == Form.TIDSETS)
            if needs_database(goal, frame, depth):
                if not is_served and not project_database(goal, root, space, parent, frame):
                    return NEEDS_ROOM
                if goal.kind == MAXIMAL:
                    absorb_candidates(frame, own.entries, perfect, look_ahead(frame, own, state))
                is_open = frame.n_candidates > n_few and is_square(goal, frame, depth)
                if is_open and not open_square(goal, frame, own, space.sink, state):
                    return NEEDS_ROOM
            if n_few > 1:
                status = count_few(goal, root, space, parent, frame)
                if status != RUNNING:
                    return status
            frame.n_candidates -= n_few
        finish_visit(goal, schedule, state, frame, space.sink)
        if n_few:
            report_subsets(goal, space, frame, n_few, space.scratch.spare[FLAG_WORDS:])


@step
def find_extensions(goal: Goal, root: Root, space: Workspace, n_tested: int) -> bool:
    """Give the child's frame its slots. False asks for room."""
    state, own, found, perfect = space.state[0], space.store, space.extensions, space.sink.perfect
    parent, frame = space.frames[state.depth], space.frames[state.depth + 1]
    state.needs.entries = frame.entries + n_tested + FEW
    if state.needs.entries > len(own.entries):
        return False
    if parent.form == Form.WORDS:
        intersect_words(parent, frame, n_tested, own.entries, perfect, state.minsup)
        state.work += n_tested
        return True
    n_frequent = count_extensions(root, space, n_tested)
    if n_frequent == NO_ROOM:
        return False
    if goal.kind == ALL or is_closed(found, n_frequent, parent, frame):
        source = own.entries if state.depth else root.store.entries
        order_by_support(found, n_frequent, parent.child)
        fill_frame(found, n_frequent, parent, frame, source, own.entries, perfect)
    else:
        frame.support = PRUNED
    parent.work_mark = state.work
    return True


@step
def count_extensions(root: Root, space: Workspace, n_tested: int) -> int:
    """Find the parent's slots that are frequent with its child, and give their number."""
    state, own, base, found = space.state[0], space.store, space.base, space.extensions
    depth, needs = state.depth, state.needs
    parent, frame = space.frames[depth], space.frames[depth + 1]
    source, shards = (own, space.frames[depth : depth + 1]) if depth else (root.store, root.shards)
    if parent.form == Form.OCCURRENCES:
        ints, child = source.ints, parent.child
        if depth or not len(root.packed):
            n_rows = deliver_occurrences(
                shards, ints, ints, child, LISTED_ROW, n_tested, base, needs
            )
        else:
            n_rows = deliver_occurrences(
                shards, ints, root.packed, child, LISTED_ROW, n_tested, base, needs
            )
        if n_rows == NO_ROOM:
            return NO_ROOM
        state.n_base_rows = n_rows
        return count_base(base, state, found, n_tested, parent.child)
    if parent.form == Form.TIDSETS and not prefers_bitmap(parent, frame, n_tested):
        state.work += n_tested * (parent.stride // WORD_LANES + 2)
        return count_tidsets(source, parent, n_tested, found, state.minsup)
    frame.n_columns = parent.n_columns if depth else columns_for(n_tested - 1)
    state.work += bitmap_cost(frame.support, frame.n_columns)
    if not list_rows(root, own, parent, frame, space.scratch, needs):
        return NO_ROOM
    digits = space.scratch.masks
    return count_rows(root, own, parent, frame, n_tested, digits, found, state.minsup)


@step
def project_database(goal: Goal, root: Root, space: Workspace, parent: Frame, frame: Frame) -> bool:
    """Give the frame its projected database, in the form that suits it. False asks for room."""
    state, own, base, scratch = space.state[0], space.store, space.base, space.scratch
    n_rows, n_slots, needs = state.n_base_rows, frame.n_slots, state.needs
    slot_of, spare = space.extensions.slot_of, space.extensions.supports
    source = own if state.depth else root.store
    if frame.support <= WORD_BASKETS:
        if frame.n_columns:
            words_from_bitmap(root, frame, own, scratch.spare)
        elif parent.form == Form.TIDSETS:
            words_from_tidsets(source, parent, frame, own.entries, scratch.spare)
        else:
            words_from_base(base, n_rows, frame, own.entries, spare, scratch.spare)
        return True
    must_merge, may_merge = False, n_slots <= 64
    if frame.n_columns:
        if not tidsets_from_bitmap(root, frame, own, scratch, needs):
            return False
    elif parent.form == Form.TIDSETS:
        if not restrict_tidsets(source, parent, frame, own, needs):
            return False
        state.work += 2 * n_slots * (frame.stride // WORD_LANES)
        may_merge = True
    else:
        row_length = mean_row_length(frame, own.entries)
        if n_slots > FEW and not prefers_tidsets(n_slots, n_rows, row_length):
            return project_occurrences(base, state, frame, own, slot_of, scratch.row)
        must_merge, may_merge = powers_in(base.weights, n_rows) > 1, may_merge or row_length < 2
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
    frame.n_columns = 0
    return build_tidsets(scratch, n_masks, frame, parent.words_end, own, needs)


@step
def look_ahead(frame: Frame, own: Store, state: SearchState) -> int:
    if frame.form == Form.WORDS:
        return count_all_words(frame, own.entries, state.minsup)
    if frame.form == Form.TIDSETS:
        return count_all_candidates(frame, own.entries, own.words, state.minsup)
    return 0


@step
def count_few(goal: Goal, root: Root, space: Workspace, parent: Frame, frame: Frame) -> int:
    """Count all the subsets of the frame's candidates. Gives RUNNING, or the reason to return."""
    state, own, spare = space.state[0], space.store, space.scratch.spare
    few, n_few = own.entries[frame.entries :], frame.n_candidates
    if frame.form == Form.WORDS:
        count_subsets_of_words(few, n_few, state.minsup, spare)
        return room_for_subsets(goal, space, frame)
    holder = frame if frame.form == Form.TIDSETS else parent
    state.needs.words = frame.words_end + max(n_few - 2, 1) * holder.stride
    if state.needs.words > len(own.words):
        return NEEDS_ROOM
    if frame.form == Form.TIDSETS:
        words, rows = own.words, frame.words_end
        for word in range(rows, rows + frame.stride):
            words[word] = ~ZERO
    else:
        source = own if state.depth else root.store
        words, rows = source.words, source.entries[parent.entries + parent.child].place
    stack = own.words[frame.words_end :]
    count_subsets_of_tidsets(words, holder, rows, few, n_few, state.minsup, stack, spare)
    state.work += (1 << n_few) * (holder.stride // WORD_LANES + 4) // 2
    return room_for_subsets(goal, space, frame)


@step
def mean_row_length(frame: Frame, entries: Entries) -> float:
    total = 0.0
    for slot in range(frame.n_slots):
        total += entries[frame.entries + slot].support
    return total / frame.support
