"""Eclat's finish in a *square*: a frame of at most 64 baskets and 64 slots.

At low thresholds nearly all itemsets lie below such frames. Here an itemset needs no frame of its
own: its baskets are a word, and so is each set of slots. A child is counted against all the slots
in a few vectors, and is written out and put on the stack with hardly a branch.

The frame's words are each slot's tidset, then the stack of *nodes*: the itemsets whose children are
still to be visited. Its integers are each slot's code, then two vectors for each node: the sorted
codes of its fixed items, and of its optional ones.
"""

from typing import Any

import numpy as np

from fastmine._kernels.data.bits import WORD_LANES
from fastmine._kernels.intrinsics import bit_length, lowest_bit, popcount
from fastmine._kernels.jit import step
from fastmine._kernels.search.constants import (
    ALL,
    LANES,
    MAXIMAL,
    NEEDS_ROOM,
    NO_SLOT,
    PAUSED,
    RUNNING,
    signed,
)
from fastmine._kernels.search.expansion import HEADER, MAX_ROWS, count_subsets, with_code
from fastmine._kernels.search.masks import bits_below
from fastmine._kernels.search.records import Form, Frame, SearchState
from fastmine._kernels.search.sink import (
    copy_items,
    entries_in,
    extend_segment,
    room_status,
    write_header,
)
from fastmine._kernels.search.state import Goal, Sink, Store, Workspace
from fastmine._kernels.signatures import Int32s, Words
from fastmine._kernels.vectors import lane_popcount, lanes_below, lanes_equal, load, splat, store

SIDE = 64
STEP = 2 * WORD_LANES  # Slots counted at a time
CODES = SIDE + LANES  # The code after the last is NO_SLOT, for the lowest bit of no slots.
NODE_WORDS, NODE_INTS = 5, 2 * LANES
TIDS, SLOTS, CANDIDATES, FIXED, OPTIONAL = range(NODE_WORDS)
UNSHARED_SIDE = 20  # An owner's square of this side is too soon searched for threads to share.
VISITS_AT_ONCE = 1024
SQUARE_VISIT = 16  # In the unit of `cost_model.py`


@step
def is_square(goal: Goal, frame: Frame, depth: int) -> bool:
    """Whether this finish can take the frame."""
    fits = (frame.form == Form.WORDS) & (max(frame.n_slots, frame.n_perfect) <= SIDE)
    is_unshared = (depth > 0) | (min(frame.n_slots, frame.support) <= UNSHARED_SIDE)
    return fits & is_unshared & (depth < LANES) & (goal.top_k == 0)


@step
def has_nodes(frame: Frame, own: Store, state: SearchState) -> bool:
    """Whether the stack has room for the children of one more node."""
    n_nodes, needs = state.n_nodes + frame.n_slots, state.needs
    needs.words = frame.words_end + SIDE + NODE_WORDS * n_nodes
    needs.ints = frame.ints_end + CODES + NODE_INTS * n_nodes
    return needs.words <= len(own.words) and needs.ints <= len(own.ints)


@step
def open_square(goal: Goal, frame: Frame, own: Store, sink: Sink, state: SearchState) -> bool:
    """Take the frame's candidates, and make its itemset the first node. False asks for room."""
    if not has_nodes(frame, own, state):
        return False
    words, ints = own.words[frame.words_end :], own.ints[frame.ints_end :]
    for slot in range(frame.n_slots):
        entry = own.entries[frame.entries + slot]
        words[slot], ints[slot] = entry.place, entry.code
    ints[SIDE] = NO_SLOT
    words[SIDE + TIDS], words[SIDE + SLOTS] = -1, bits_below(frame.n_slots)
    words[SIDE + CANDIDATES] = bits_below(frame.n_candidates)
    words[SIDE + FIXED] = words[SIDE + OPTIONAL] = 0
    store(ints, CODES, load(sink.sorted_paths, (state.depth + 1) * LANES, LANES))
    store(ints, CODES + LANES, splat(NO_SLOT, LANES))
    perfect = CODES + LANES * (goal.kind == ALL)
    for index in range(frame.n_perfect):
        store(ints, perfect, with_code(load(ints, perfect, LANES), sink.perfect[index]))
    state.n_nodes, frame.n_candidates = 1, 0
    return True


@step
def search_square(goal: Goal, space: Workspace) -> int:
    """Go on for a while with the nodes on the stack. Gives RUNNING, or the reason to return."""
    state, sink = space.state[0], space.sink
    frame = space.frames[state.depth + 1]
    longest = state.depth + 1 + frame.n_perfect + frame.n_slots
    most_ints = frame.n_slots * (HEADER + longest) + 2 * LANES  # Of one node's children
    if state.work >= state.pause_at:
        return PAUSED
    status = room_status(goal, sink, state, longest, most_ints)
    if status != RUNNING:
        return status
    if not has_nodes(frame, space.store, state):
        return NEEDS_ROOM
    last_start = len(sink.page) - most_ints if goal.shape_stride == 0 else signed(NO_SLOT)
    if goal.kind == ALL:  # With a constant, the other kinds' steps are compiled away.
        visit_nodes(goal, ALL, frame, space.store, sink, state, last_start)
    else:
        visit_nodes(goal, goal.kind, frame, space.store, sink, state, last_start)
    return RUNNING


@step
def visit_nodes(
    goal: Goal, kind: int, frame: Frame, own: Store, sink: Sink, state: SearchState, last_start: int
) -> None:
    """Report the children of the top node and stack them, while the page and the stack last."""
    words, ints, page = own.words[frame.words_end :], own.ints[frame.ints_end :], sink.page
    n_path, n_perfect, minsup = state.depth + 1, frame.n_perfect, state.minsup
    n_fixed_above, n_optional_above = n_path + n_perfect * (kind != ALL), n_perfect * (kind == ALL)
    capacity = min((len(words) - SIDE) // NODE_WORDS, (len(ints) - CODES) // NODE_INTS)
    most_nodes, n_nodes, at = capacity - frame.n_slots, state.n_nodes, state.n_ints
    n_visits = n_rows = n_entries = 0
    while 0 < n_nodes <= most_nodes and at <= last_start and n_visits < VISITS_AT_ONCE:
        n_nodes -= 1
        node, vectors = words[SIDE + NODE_WORDS * n_nodes :], ints[CODES + NODE_INTS * n_nodes :]
        tids, slots, children = signed(node[TIDS]), signed(node[SLOTS]), signed(node[CANDIDATES])
        its_fixed, its_optional = signed(node[FIXED]), signed(node[OPTIONAL])
        its_codes, its_options = load(vectors, 0, LANES), load(vectors, LANES, LANES)
        if kind == MAXIMAL:
            tids, children = look_ahead(words, tids, children, minsup)
        n_visits, width = n_visits + popcount(children), bit_length(slots)
        while children:
            child, bit = lowest_bit(children), children & -children
            children ^= bit
            both = tids & signed(words[child])
            frequent, perfect = flag_slots(words, width, both, minsup)
            tested = slots & (bit - 1 if kind == ALL else ~bit)
            frequent, perfect = frequent & tested & ~perfect, perfect & tested
            if perfect & -bit:  # An eliminated item is in all its baskets.
                continue
            fixed, codes = its_fixed | bit, with_code(its_codes, ints[child])
            optional, options = its_optional, its_options
            if kind == ALL:
                optional, options = optional | perfect, with_slots(options, ints, perfect)
            else:
                fixed, codes = fixed | perfect, with_slots(codes, ints, perfect)
            n_fixed = n_fixed_above + popcount(fixed)
            n_optional = n_optional_above + popcount(optional)

            candidates, top = frequent & (bit - 1), SIDE + NODE_WORDS * n_nodes
            words[top + TIDS], words[top + SLOTS] = both, frequent
            words[top + CANDIDATES] = candidates
            words[top + FIXED], words[top + OPTIONAL] = fixed, optional
            store(ints, CODES + NODE_INTS * n_nodes, codes)
            store(ints, CODES + NODE_INTS * n_nodes + LANES, options)
            can_reach = n_fixed + n_optional + popcount(candidates) >= goal.min_length
            n_nodes += (candidates != 0) & (n_fixed < goal.max_length) & can_reach

            size = count_subsets(n_optional, goal.min_length - n_fixed, goal.max_length - n_fixed)
            if size == 0 or (kind == MAXIMAL and frequent):
                continue
            n_rows += size
            if goal.shape_stride:
                sink.shapes[n_fixed * goal.shape_stride + n_optional] += 1
                continue
            write_header(page, at, popcount(both), n_fixed, n_optional)
            store(page, at + HEADER, codes)
            if n_fixed > LANES:
                copy_items(sink.path, n_path, page, at + HEADER)
                list_codes(sink, n_fixed_above - n_path, ints, fixed, at + HEADER + n_path)
            at += HEADER + n_fixed
            store(page, at, options)
            if n_optional > LANES:
                list_codes(sink, n_perfect, ints, optional, at)
            at += n_optional
            n_entries += entries_in(goal, size, n_fixed, n_optional)
    state.n_nodes, state.work = n_nodes, state.work + SQUARE_VISIT * n_visits
    state.n_rows = min(state.n_rows + n_rows, MAX_ROWS)
    if at > state.n_ints:
        extend_segment(sink, state, at - state.n_ints, n_rows, n_entries)


@step
def flag_slots(tidsets: Words, width: int, tids: int, minsup: int) -> tuple[int, int]:
    """Of the first `width` slots or more, those frequent in these baskets, and those in all."""
    ours, too_few = splat(np.uint64(tids), STEP), splat(np.uint64(minsup - 1), STEP)
    frequent = perfect = first = 0
    while True:
        both = load(tidsets, first, STEP) & ours
        frequent |= signed(lanes_below(too_few, lane_popcount(both))) << first
        perfect |= signed(lanes_equal(both, ours)) << first
        first += STEP
        if first >= width:
            return frequent, perfect


@step
def look_ahead(tidsets: Words, tids: int, candidates: int, minsup: int) -> tuple[int, int]:
    """If the candidates are frequent together, give their baskets and only the last of them.

    The others are then its perfect extensions. See `absorb_candidates`.
    """
    common, left = tids, candidates
    while left:
        common, left = common & signed(tidsets[lowest_bit(left)]), left & (left - 1)
    if popcount(common) < minsup:
        return tids, candidates
    return common, 1 << (bit_length(candidates) - 1)


@step
def with_slots(codes: Any, code_of: Int32s, slots: int) -> Any:
    """Add the slots' codes two at a time, as the end of a shorter loop could not be foreseen."""
    while True:
        for _ in range(2):
            codes, slots = with_code(codes, code_of[lowest_bit(slots)]), slots & (slots - 1)
        if not slots:
            return codes


@step
def list_codes(sink: Sink, n_perfect: int, code_of: Int32s, slots: int, at: int) -> None:
    """Write what overflows a vector: the frame's perfect extensions, then the slots' codes."""
    copy_items(sink.perfect, n_perfect, sink.page, at)
    for end in range(at + n_perfect, at + n_perfect + popcount(slots)):
        sink.page[end], slots = code_of[lowest_bit(slots)], slots & (slots - 1)
