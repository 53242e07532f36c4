"""Apriori: join the frequent itemsets of one level, prune by subsets, and count what is left.

Agrawal and Srikant, "Fast Algorithms for Mining Association Rules in Large Databases", VLDB 1994.
Candidates are counted over tidsets rather than in a hash tree. Those are made for one owner at a
time, over its baskets alone. A kernel reads a piece of one level, and writes the next level's
classes to `Store.ints`. The *path*, the items of the current itemset, is in `Scratch.row`.
"""

from typing import NamedTuple

import numpy as np

from fastmine._kernels.data.bits import WORD_LANES
from fastmine._kernels.intrinsics import load_word
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.constants import (
    ALL,
    DONE,
    NEEDS_ROOM,
    NO_ROOM,
    NO_SLOT,
    RUNNING,
    signed,
)
from fastmine._kernels.search.cost_model import VISIT
from fastmine._kernels.search.eclat import count_extensions
from fastmine._kernels.search.extensions import (
    fill_frame,
    is_closed,
    slots_to_test,
    sort_keys,
    start_frame,
)
from fastmine._kernels.search.levels import class_at, class_size, write_class
from fastmine._kernels.search.masks import ZERO, has_masks, mask_rows, powers_in
from fastmine._kernels.search.occurrences import LISTED_ROW, deliver_occurrences
from fastmine._kernels.search.pattern_base import base_work
from fastmine._kernels.search.records import Entries, Form, Frame
from fastmine._kernels.search.sink import enter_group, extend_path, report, sink_status
from fastmine._kernels.search.state import Goal, Root, Schedule, Workspace
from fastmine._kernels.search.tidsets import (
    build_tidsets,
    count_common,
    intersect,
    restrict_tidsets,
    scatter_tidsets,
)
from fastmine._kernels.signatures import Bytes, Int32s, Out, Words

PIECE_INTS = 1 << 15
# A searcher's frames: the root, one owner's tidsets, the class being joined, the class being made.
ROOT, OWNER, CLASS, JOINED = range(4)


class Hashes(NamedTuple):
    """Flags at the hashes of frequent itemsets. One set by chance only lets a candidate be counted.

    An itemset's hash is the XOR of its items', so a subset's is one step away.
    """

    of_item: Words
    this_level: Bytes
    next_level: Out[Bytes]


@kernel
def count_pairs(
    goal: Goal, schedule: Schedule, root: Root, owners: Int32s, hashes: Hashes, space: Workspace
) -> int:
    """The first level: count each owner's pairs directly, since none can be pruned."""
    state, parent, frame = space.state[0], space.frames[ROOT], space.frames[OWNER]
    entries = root.store.entries
    while state.position < len(owners):
        status = sink_status(goal, space.sink, state)
        if status != RUNNING:
            return status
        space.scratch.row[0] = parent.child = owners[state.position]
        extend_path(space.sink, 0, entries[parent.child].code)
        enter_group(state, schedule.group_of[parent.child], schedule.minsups)
        if entries[parent.child].support >= state.minsup:
            start_frame(parent, frame, 0, entries[parent.child].support)
            n_tested = slots_to_test(goal, parent, 0)
            state.needs.entries = n_tested
            if state.needs.entries > len(space.store.entries):
                return NEEDS_ROOM
            n_frequent = count_extensions(root, space, n_tested) if n_tested else 0
            if n_frequent == NO_ROOM:
                return NEEDS_ROOM
            sort_keys(space.extensions.keys, n_frequent)
            if not add_class(goal, schedule, hashes, space, entries, parent, frame, n_frequent):
                return NEEDS_ROOM
        state.position += 1
    return DONE


@kernel
def join_classes(
    goal: Goal, schedule: Schedule, root: Root, classes: Int32s, hashes: Hashes, space: Workspace
) -> int:
    """A later level: join each member of each class, the child, with the members before it."""
    state, parent, frame = space.state[0], space.frames[CLASS], space.frames[JOINED]
    entries = space.store.entries
    while state.position < len(classes):
        status = sink_status(goal, space.sink, state)
        if status != RUNNING:
            return status
        if not state.unfinished and not load_class(goal, schedule, root, classes, space):
            return NEEDS_ROOM
        state.unfinished = True
        child = entries[parent.entries + parent.child]
        if child.support >= state.minsup:
            space.scratch.row[state.depth] = child.item
            extend_path(space.sink, state.depth, child.code)
            start_frame(parent, frame, state.depth, child.support)
            n_tested = slots_to_test(goal, parent, state.depth)
            n_frequent = count_candidates(schedule, hashes, space, n_tested) if n_tested else 0
            if not add_class(goal, schedule, hashes, space, entries, parent, frame, n_frequent):
                return NEEDS_ROOM
        parent.child += 1
        if parent.child == parent.n_candidates:
            state.position, state.unfinished = class_at(classes, state.position).end, False
    return DONE


@step
def count_candidates(schedule: Schedule, hashes: Hashes, space: Workspace, n_tested: int) -> int:
    """Count the child's joins that survive pruning. Gives the number that are frequent."""
    state, owner, parent = space.state[0], space.frames[OWNER], space.frames[CLASS]
    members, words, path = (
        space.store.entries[parent.entries :],
        space.store.words,
        space.scratch.row,
    )
    child_tids = push_prefix(words, owner, state.depth, members[parent.child].place)
    hashed = path_hash(hashes, path, state.depth + 1)
    first = 0 if schedule.is_owner[path[1]] else 1  # Other owners' itemsets were never counted.
    n_frequent = 0
    for slot in range(n_tested):
        joined = hashed ^ hashes.of_item[members[slot].item]
        if slot > parent.child or (  # An eliminated item is no candidate, so cannot be pruned.
            slot < parent.child and has_frequent_subsets(hashes, path, first, state.depth, joined)
        ):
            support = count_common(words, owner, child_tids, members[slot].place)
            space.extensions.keys[n_frequent], space.extensions.supports[slot] = slot, support
            n_frequent += support >= state.minsup
            state.work += owner.stride // WORD_LANES
    state.work += 4 * n_tested * state.depth
    return n_frequent


@step
def has_frequent_subsets(
    hashes: Hashes, path: Int32s, first: int, depth: int, hashed: np.uint64
) -> bool:
    """The prune step. The two subsets that were joined are known to be frequent."""
    are_frequent = True
    for dropped in range(first, depth):
        subset = hashed ^ hashes.of_item[path[dropped]]
        are_frequent &= hashes.this_level[hash_cell(hashes.this_level, subset)] != 0
    return are_frequent


@step
def hash_cell(flags: Bytes, hashed: np.uint64) -> int:
    return signed(hashed & np.uint64(len(flags) - 1))


@step
def path_hash(hashes: Hashes, path: Int32s, length: int) -> np.uint64:
    hashed = ZERO
    for at in range(length):
        hashed ^= hashes.of_item[path[at]]
    return hashed


@step
def add_class(
    goal: Goal,
    schedule: Schedule,
    hashes: Hashes,
    space: Workspace,
    source: Entries,
    parent: Frame,
    frame: Frame,
    n_frequent: int,
) -> bool:
    """Report the child, and add its frequent joins to the next level. False asks for room.

    They keep their order, since joining and pruning need one order for all classes.
    """
    state, own, extensions, sink = space.state[0], space.store, space.extensions, space.sink
    path, length, start = space.scratch.row, state.depth + 1, state.next_level_size
    state.needs.ints = start + class_size(len(sink.path), n_frequent)
    if state.needs.ints > len(own.ints):
        return False
    fill_frame(extensions, n_frequent, parent, frame, source, own.entries, sink.perfect)
    hashed = path_hash(hashes, path, length)
    for index in range(n_frequent):
        slot = extensions.keys[index]
        if slot < parent.child:
            joined = hashed ^ hashes.of_item[source[parent.entries + slot].item]
            hashes.next_level[hash_cell(hashes.next_level, joined)] = 1
    if goal.kind == ALL or is_closed(extensions, n_frequent, parent, frame):
        report(goal, sink, state, frame, length, schedule.minsups)
    state.work += VISIT
    if frame.n_candidates and length < goal.max_length:
        state.next_level_size = write_class(
            own.ints, start, frame, own.entries, path[:length], sink.perfect
        )
        state.n_joins += frame.n_candidates * (frame.n_candidates - 1) // 2
        if state.next_level_size > PIECE_INTS:
            state.pause_at = 0
    return True


@step
def push_prefix(words: Words, owner: Frame, length: int, tidset: int) -> int:
    """Intersect `tidset` with that of the path's first `length` items. Gives where the result is.

    The prefixes' tidsets are a stack after the owner's own, so that classes share them.
    """
    top = owner.words_end + length * owner.stride
    intersect(words, top - owner.stride, tidset, words, top, owner.stride)
    return top


@step
def load_class(
    goal: Goal, schedule: Schedule, root: Root, classes: Int32s, space: Workspace
) -> bool:
    """Make the class at `state.position` the frame to join. False asks for room."""
    state, own, path = space.state[0], space.store, space.scratch.row
    owner, frame, slot_of = space.frames[OWNER], space.frames[CLASS], space.extensions.slot_of
    prefix, perfect, items, supports, n_candidates, _ = class_at(classes, state.position)
    for at in range(len(prefix)):
        extend_path(space.sink, at, root.store.entries[prefix[at]].code)
        if path[at] != prefix[at]:
            path[at], state.n_intersected = prefix[at], min(state.n_intersected, at)
    for at in range(len(perfect)):
        space.sink.perfect[at] = perfect[at]
    enter_group(state, schedule.group_of[prefix[0]], schedule.minsups)

    will_count = len(items) > 1 and (goal.kind != ALL or len(prefix) + 1 < goal.max_length)
    if will_count:
        if not state.n_intersected and not load_owner(root, classes, space):
            return False
        for at in range(state.n_intersected, len(prefix)):
            push_prefix(own.words, owner, at, own.entries[slot_of[prefix[at]]].place)
        state.n_intersected = len(prefix)

    frame.n_perfect, frame.n_candidates, frame.n_slots = len(perfect), n_candidates, len(items)
    frame.entries, frame.child = owner.n_slots, 0
    state.needs.entries = frame.entries + 2 * frame.n_slots
    if state.needs.entries > len(own.entries):
        return False
    for slot in range(len(items)):
        entry = own.entries[frame.entries + slot]
        entry.item, entry.support = items[slot], load_word(supports, 2 * slot)
        entry.code = root.store.entries[entry.item].code
        entry.place = own.entries[slot_of[entry.item]].place if will_count else 0
    return True


@step
def load_owner(root: Root, classes: Int32s, space: Workspace) -> bool:
    """Make the owner's tidsets, and start the stack of prefixes. False asks for room."""
    state, own, base, scratch = space.state[0], space.store, space.base, space.scratch
    top, owner, slot_of = space.frames[ROOT], space.frames[OWNER], space.extensions.slot_of
    needs, top.child = state.needs, space.scratch.row[0]
    needs.entries = top.n_slots
    if needs.entries > len(own.entries):
        return False
    choose_slots(classes, state.position, owner, own.entries, slot_of)
    owner.entries = owner.words_end = n_tested = 0
    for slot in range(owner.n_slots):
        entry = own.entries[slot]
        entry.place = root.store.entries[entry.item].place
        n_tested = max(n_tested, entry.item + 1)

    if top.form == Form.TIDSETS:
        work = owner.n_slots * top.stride // WORD_LANES
        is_built = restrict_tidsets(root.store, top, owner, own, needs)
    else:
        ints = root.store.ints
        n_rows = deliver_occurrences(
            root.shards, ints, ints, top.child, LISTED_ROW, n_tested, base, needs
        )
        if n_rows == NO_ROOM:
            return False
        work = base_work(base, n_rows)
        if powers_in(base.weights, n_rows) <= 1:
            is_built = scatter_tidsets(base, n_rows, owner, own, space.extensions.supports, needs)
        elif has_masks(scratch, needs, n_rows, owner.n_slots):
            n_masks = mask_rows(base, n_rows, slot_of, owner.n_slots, 2, scratch)
            is_built = build_tidsets(scratch, n_masks, owner, 0, own, needs)
        else:
            return False
    if not is_built:
        return False
    needs.words = owner.words_end + (state.depth + 2) * owner.stride
    if needs.words > len(own.words):
        return False
    for word in range(owner.words_end, owner.words_end + owner.stride):
        own.words[word] = ~ZERO
    state.n_intersected = 1
    state.work += work
    state.pause_at = max(state.pause_at, state.work + 4 * work)  # Each piece loads its owner again.
    return True


@step
def choose_slots(
    classes: Int32s, start: int, owner: Frame, entries: Entries, slot_of: Int32s
) -> None:
    """Give the owner a slot for each item that its classes, from `start` on, will intersect."""
    for slot in range(owner.n_slots):
        slot_of[entries[slot].item] = NO_SLOT
    owner.n_slots, owner_item = 0, class_at(classes, start).prefix[0]
    while start < len(classes):
        prefix, _, items, _, _, start = class_at(classes, start)
        if prefix[0] != owner_item:
            return
        if len(items) > 1:
            add_slots(prefix[1:], owner, entries, slot_of)
            add_slots(items, owner, entries, slot_of)


@step
def add_slots(items: Int32s, frame: Frame, entries: Entries, slot_of: Int32s) -> None:
    for at in range(len(items)):
        if slot_of[items[at]] == NO_SLOT:
            slot_of[items[at]], entries[frame.n_slots].item = frame.n_slots, items[at]
            frame.n_slots += 1
