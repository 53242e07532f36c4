"""From the counts beside a child to the child's own frame. Every algorithm shares this."""

from typing import Any

from fastmine._kernels.jit import step
from fastmine._kernels.search.state import ALL, BARE, Entries, Found, Goal
from fastmine._kernels.signatures import Int32s, Int64s

SLOT_BITS = 31
SLOT_MASK = (1 << SLOT_BITS) - 1
BLOCKED = -1  # In place of a count: a closer shows that nothing here or below is wanted.


@step
def by_count(slot: int, count: int, child: int) -> int:
    """A key that puts candidates before closers, and the most frequent first in each.

    A rare candidate then has the most extensions, few of which are frequent. The key of a fixed
    order is the slot alone.
    """
    return ((slot > child) << 62) | (max(SLOT_MASK - count, 0) << SLOT_BITS) | slot


@step
def note_found(found: Found, index: int, key: int, count: int, place: int) -> None:
    found.keys[index] = key
    found.counts[key & SLOT_MASK] = count
    found.places[key & SLOT_MASK] = place


@step
def sort_keys(keys: Int64s, size: int) -> None:
    """Shell sort: plain insertion for the usual handful of nearly sorted keys."""
    gap = 1
    while gap * 12 < size:
        gap = 3 * gap + 1
    while gap > 0:
        for unsorted in range(gap, size):
            key, at = keys[unsorted], unsorted
            while at >= gap and keys[at - gap] > key:
                keys[at] = keys[at - gap]
                at -= gap
            keys[at] = key
        gap //= 3


@step
def slots_to_test(goal: Goal, parent: Any, depth: int) -> int:
    """How many of the parent's slots must be counted beside its child."""
    if goal.kind != ALL:
        return parent.n_slots if parent.n_slots > 1 else 0
    return parent.child if depth + 1 < goal.max_length else 0


@step
def start_frame(parent: Any, frame: Any, depth: int, count: int) -> None:
    """Put an empty frame on top of its parent. The root is in another store."""
    frame.form, frame.count, frame.n_perfect = BARE, count, parent.n_perfect
    frame.n_candidates = frame.n_slots = 0
    frame.entries = parent.entries + parent.n_slots if depth else 0
    frame.ints = frame.ints_end = parent.ints_end
    frame.words_end = parent.words_end


@step
def fill_frame(
    found: Found,
    n_found: int,
    parent: Any,
    frame: Any,
    source: Entries,
    entries: Entries,
    perfect: Int32s,
) -> None:
    """Give the frame its slots, and set aside the perfect extensions.

    Those are in every basket of the frame, so any of them can join any result below it without
    changing the count. They are multiplied out only when results are written.
    """
    if n_found == BLOCKED:
        frame.count = BLOCKED
        return
    sort_keys(found.keys, n_found)
    n_slots, n_candidates, n_perfect = 0, 0, frame.n_perfect
    for index in range(n_found):
        slot = found.keys[index] & SLOT_MASK
        item, count = source[parent.entries + slot].item, found.counts[slot]
        entry = entries[frame.entries + n_slots]
        entry.item, entry.count, entry.place = item, count, found.places[slot]
        perfect[n_perfect] = item
        is_candidate = slot < parent.child
        is_perfect = is_candidate & (count == frame.count)
        n_perfect += is_perfect
        n_slots += 1 - is_perfect
        n_candidates += is_candidate - is_perfect
    frame.n_slots, frame.n_candidates, frame.n_perfect = n_slots, n_candidates, n_perfect


@step
def is_worth_entering(goal: Goal, frame: Any, depth: int) -> bool:
    """Whether an itemset of a wanted length can lie below the frame."""
    shortest = depth + 2 + (0 if goal.kind == ALL else frame.n_perfect)
    longest = depth + 1 + frame.n_perfect + frame.n_candidates
    return frame.n_candidates > 0 and shortest <= goal.max_length and longest >= goal.min_length


@step
def needs_baskets(goal: Goal, frame: Any, depth: int) -> bool:
    """Whether the frame's children will count anything."""
    counts_more = frame.n_slots > 1 and (goal.kind != ALL or depth + 2 < goal.max_length)
    return counts_more and is_worth_entering(goal, frame, depth)


@step
def absorb_candidates(frame: Any, entries: Entries, perfect: Int32s, count: int) -> None:
    """The look-ahead for maximal sets: take all candidates at once, if frequent together.

    `count` is theirs, 0 if they are not, or BLOCKED if a closer can join them too.
    """
    if count == 0:
        return
    for slot in range(frame.n_candidates):
        perfect[frame.n_perfect + slot] = entries[frame.entries + slot].item
    frame.n_perfect += frame.n_candidates
    frame.n_candidates, frame.n_slots, frame.count = 0, 0, count
