"""Apriori: level by level, join, prune by subsets, and count over bitsets.

A level is a list of *classes*: the frequent itemsets that share all but their last item. A class's
record is its four sizes, the shared prefix, its perfect extensions, then an item and a count (two
integers) for each slot. The next level's classes are written to `Store.ints`.

Bitsets are made for one owner at a time, over that owner's baskets alone.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmine._kernels.intrinsics import load_word, store_word
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.base import NO_ROOM
from fastmine._kernels.search.bitsets import (
    build_bitsets,
    count_both,
    has_masks,
    intersect,
    restrict_bitsets,
    scatter_bitsets,
)
from fastmine._kernels.search.eclat import count_beside_child
from fastmine._kernels.search.frames import (
    SLOT_MASK,
    fill_frame,
    note_found,
    slots_to_test,
    start_frame,
)
from fastmine._kernels.search.masks import WORD_LANES, ZERO, mask_rows, powers_in
from fastmine._kernels.search.rows import project_rows
from fastmine._kernels.search.schedule import VISIT_WORK
from fastmine._kernels.search.sink import copy_items, enter_group, report, sink_status
from fastmine._kernels.search.state import (
    ALL,
    BITSETS,
    DONE,
    ENTRIES,
    INTS,
    LANES,
    NEEDS_ROOM,
    NO_SLOT,
    RUNNING,
    WORDS,
    Entries,
    Goal,
    Plan,
    Root,
    Workspace,
    has_room,
    signed,
)
from fastmine._kernels.signatures import Bytes, Int32s, Out, Words

SIZES = 4
SLOT = 3
PIECE_INTS = 1 << 15
# A worker's frames: one owner's bitsets, the class being joined, and the class being made.
OWNER, CLASS, JOINED = 1, 2, 3
NOT_LOADED = -1


class Level(NamedTuple):
    """A piece of one level, and the hashes of this level's and the next level's frequent itemsets.

    A hash that is set by chance only lets one more candidate be counted.
    """

    classes: Int32s
    item_hashes: Words
    known: Bytes
    next_known: Out[Bytes]


@kernel
def count_pairs(goal: Goal, plan: Plan, root: Root, level: Level, space: Workspace) -> int:
    """The first level, whose piece is a list of owners. Their pairs are counted directly."""
    state, found, parent, frame = space.state[0], space.found, space.frames[0], space.frames[1]
    while True:
        status = sink_status(goal, space.sink, state, space.needs)
        if status != RUNNING:
            return status
        if state.task == len(level.classes):
            return DONE
        space.sink.path[0] = parent.child = level.classes[state.task]
        enter_group(state, plan.group_of[parent.child], plan.min_counts)
        count = root.store.entries[parent.child].count
        if count >= state.min_count:
            start_frame(parent, frame, 0, -1)  # No count yet, so that no closer ends the visit.
            n_tested = slots_to_test(goal, parent, 0)
            n_found = count_beside_child(root, space, n_tested) if n_tested else 0
            if n_found == NO_ROOM:
                return NEEDS_ROOM
            for index in range(n_found):
                found.keys[index] &= SLOT_MASK  # Pruning needs one order for all owners.
            frame.count = count
            if not record_class(
                goal, plan, level, space, root.store.entries, parent, frame, n_found
            ):
                return NEEDS_ROOM
        state.task += 1


@kernel
def join_classes(goal: Goal, plan: Plan, root: Root, level: Level, space: Workspace) -> int:
    """A later level. Each member of each class is joined with the members before it."""
    state, entries = space.state[0], space.store.entries
    parent, frame = space.frames[CLASS], space.frames[JOINED]
    while True:
        status = sink_status(goal, space.sink, state, space.needs)
        if status != RUNNING:
            return status
        if state.task == len(level.classes):
            return DONE
        record = level.classes[state.task :]
        if not state.unfinished and not load_class(goal, plan, root, record, space):
            return NEEDS_ROOM
        child = entries[parent.entries + parent.child]
        if child.count >= state.min_count:
            space.sink.path[state.depth] = child.item
            start_frame(parent, frame, state.depth, child.count)
            n_tested = slots_to_test(goal, parent, state.depth)
            n_found = count_joins(plan, level, space, n_tested) if n_tested else 0
            if not record_class(goal, plan, level, space, entries, parent, frame, n_found):
                return NEEDS_ROOM
        parent.child += 1
        state.unfinished = parent.child < parent.n_candidates
        state.task += 0 if state.unfinished else record_size(record)


@step
def slots_start(record: Int32s) -> int:
    return SIZES + record[0] + record[1]


@step
def record_size(record: Int32s) -> int:
    return slots_start(record) + SLOT * record[3]


@step
def hash_cell(known: Bytes, hashed: np.uint64) -> int:
    return signed(hashed & np.uint64(len(known) - 1))


@step
def path_hash(level: Level, path: Int32s, length: int) -> np.uint64:
    hashed = ZERO
    for at in range(length):
        hashed ^= level.item_hashes[path[at]]
    return hashed


@step
def has_frequent_subsets(
    level: Level, path: Int32s, first: int, depth: int, hashed: np.uint64
) -> bool:
    """The prune step. The two subsets that were joined are known to be frequent."""
    are_known = True
    for dropped in range(first, depth):
        subset = hashed ^ level.item_hashes[path[dropped]]
        are_known &= level.known[hash_cell(level.known, subset)] != 0
    return are_known


@step
def count_joins(plan: Plan, level: Level, space: Workspace, n_tested: int) -> int:
    """Count the child's candidates that survive pruning. Gives the number that are frequent."""
    state, owner, parent = space.state[0], space.frames[OWNER], space.frames[CLASS]
    entries, words, path, depth = (
        space.store.entries,
        space.store.words,
        space.sink.path,
        state.depth,
    )
    shared = owner.words_end + depth * owner.stride
    child_bits = entries[parent.entries + parent.child].place
    intersect(words, shared - owner.stride, child_bits, words, shared, owner.stride)
    hashed = path_hash(level, path, depth + 1)
    first = 0 if plan.is_owner[path[1]] else 1  # Other owners' itemsets were never counted.
    n_found = 0
    for slot in range(n_tested):
        other = entries[parent.entries + slot]
        joined = hashed ^ level.item_hashes[other.item]
        if slot > parent.child or (
            slot < parent.child and has_frequent_subsets(level, path, first, depth, joined)
        ):
            count = count_both(words, owner, shared, other.place)
            note_found(space.found, n_found, slot, count, 0)
            n_found += count >= state.min_count
            state.work += owner.stride // WORD_LANES
    state.work += 4 * n_tested * depth
    return n_found


@step
def record_class(
    goal: Goal,
    plan: Plan,
    level: Level,
    space: Workspace,
    source: Entries,
    parent: Any,
    frame: Any,
    n_found: int,
) -> bool:
    """Report the child, and write the class of its frequent joins. False asks for room."""
    state, own, sink = space.state[0], space.store, space.sink
    length, at = state.depth + 1, state.n_class_ints
    most = at + SIZES + len(sink.path) + SLOT * n_found + LANES
    if not has_room(space.needs, INTS, own.ints, most):
        return False
    fill_frame(space.found, n_found, parent, frame, source, own.entries, sink.perfect)
    hashed, is_closed = path_hash(level, sink.path, length), True
    for index in range(n_found):
        slot = space.found.keys[index]
        if slot < parent.child:
            joined = hashed ^ level.item_hashes[source[parent.entries + slot].item]
            level.next_known[hash_cell(level.next_known, joined)] = 1
        else:
            is_closed &= space.found.counts[slot] < frame.count
    if is_closed:
        report(goal, sink, state, frame, length, plan.min_counts)
    state.work += VISIT_WORK
    if frame.n_candidates and length < goal.max_length:
        write_class(own.ints[at:], frame, own.entries, sink.path, length, sink.perfect)
        state.n_class_ints += record_size(own.ints[at:])
        state.n_joins += frame.n_candidates * (frame.n_candidates - 1) // 2
        if state.n_class_ints > PIECE_INTS:
            state.pause_at = 0
    return True


@step
def write_class(
    record: Int32s, frame: Any, entries: Entries, path: Int32s, length: int, perfect: Int32s
) -> None:
    record[0], record[1] = length, frame.n_perfect
    record[2], record[3] = frame.n_candidates, frame.n_slots
    copy_items(path, 0, length, record, SIZES)
    copy_items(perfect, 0, frame.n_perfect, record, SIZES + length)
    for slot in range(frame.n_slots):
        at, entry = slots_start(record) + SLOT * slot, entries[frame.entries + slot]
        record[at] = entry.item
        store_word(record, at + 1, entry.count)


@step
def load_class(goal: Goal, plan: Plan, root: Root, record: Int32s, space: Workspace) -> bool:
    """Make the class the current frame, with its prefix intersected. False asks for room."""
    state, own, path, slot_of = space.state[0], space.store, space.sink.path, space.found.slot_of
    owner, frame = space.frames[OWNER], space.frames[CLASS]
    state.depth = depth = record[0]
    frame.n_perfect, frame.n_candidates, frame.n_slots = record[1], record[2], record[3]
    if path[0] != record[SIZES]:
        path[0], owner.child = record[SIZES], NOT_LOADED
        enter_group(state, plan.group_of[path[0]], plan.min_counts)
    will_count = frame.n_slots > 1 and (goal.kind != ALL or depth + 1 < goal.max_length)
    if will_count and owner.child == NOT_LOADED and not load_owner(root, record, space):
        return False
    frame.entries, frame.child = owner.n_slots, 0
    if not has_room(space.needs, ENTRIES, own.entries, frame.entries + 2 * frame.n_slots):
        return False
    for slot in range(frame.n_slots):
        at, entry = slots_start(record) + SLOT * slot, own.entries[frame.entries + slot]
        entry.item, entry.count = record[at], load_word(record, at + 1)
        entry.place = own.entries[slot_of[entry.item]].place if will_count else 0
    # `owner.child` counts the prefix items whose running intersections are still on the stack.
    for at in range(1, depth):
        if path[at] != record[SIZES + at]:
            path[at], owner.child = record[SIZES + at], min(owner.child, at)
    if will_count:
        for at in range(owner.child, depth):
            bits, target = own.entries[slot_of[path[at]]].place, owner.words_end + at * owner.stride
            intersect(own.words, target - owner.stride, bits, own.words, target, owner.stride)
        owner.child = depth
    for at in range(frame.n_perfect):
        space.sink.perfect[at] = record[SIZES + depth + at]
    state.unfinished = True
    return True


@step
def collect_items(record: Int32s, owner: Any, entries: Entries, slot_of: Int32s) -> None:
    """Give a slot to each item that the owner's classes, from `record` on, will intersect."""
    for slot in range(owner.n_slots):
        slot_of[entries[slot].item] = NO_SLOT
    owner.n_slots, item = 0, record[SIZES]
    while len(record) and record[SIZES] == item:
        n_prefix = record[0] - 1
        for index in range(n_prefix + record[3] if record[3] > 1 else 0):
            in_slots = slots_start(record) + SLOT * (index - n_prefix)
            used = record[SIZES + 1 + index if index < n_prefix else in_slots]
            if slot_of[used] == NO_SLOT:
                slot_of[used], entries[owner.n_slots].item = owner.n_slots, used
                owner.n_slots += 1
        record = record[record_size(record) :]


@step
def load_owner(root: Root, record: Int32s, space: Workspace) -> bool:
    """Make the owner's bitsets, and start the stack of prefixes. False asks for room."""
    states, needs, frames, own, base, found, scratch, _ = space
    state, top, owner, item = states[0], frames[0], frames[OWNER], record[SIZES]
    if not has_room(needs, ENTRIES, own.entries, top.n_slots):
        return False
    collect_items(record, owner, own.entries, found.slot_of)
    owner.entries = owner.words_end = n_tested = 0
    for slot in range(owner.n_slots):
        entry = own.entries[slot]
        entry.place = root.store.entries[entry.item].place
        n_tested = max(n_tested, entry.item + 1)
    if top.form == BITSETS:
        top.child, work = item, owner.n_slots * top.stride // WORD_LANES
        is_built = restrict_bitsets(root.store, top, owner, own, needs)
    else:
        n_rows = project_rows(root.shards, root.store.ints, item, n_tested, base, needs)
        if n_rows == NO_ROOM:
            return False
        work = 4 * base.offsets[n_rows] + 16 * n_rows
        if powers_in(base.weights, n_rows) <= 1:
            is_built = scatter_bitsets(base, n_rows, owner, own, found.counts, needs)
        elif has_masks(scratch, needs, n_rows, owner.n_slots):
            n_masks = mask_rows(base, n_rows, found.slot_of, owner.n_slots, 2, scratch)
            is_built = build_bitsets(scratch, n_masks, owner, 0, own, needs)
        else:
            is_built = False
    if not is_built:
        return False
    if not has_room(needs, WORDS, own.words, owner.words_end + (record[0] + 2) * owner.stride):
        return False
    for word in range(owner.words_end, owner.words_end + owner.stride):
        own.words[word] = ~ZERO
    owner.child = 1
    state.work += work
    state.pause_at = max(state.pause_at, state.work + 4 * work)  # Each piece loads its owner again.
    return True
