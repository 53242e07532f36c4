"""From the child's frequent extensions to the child's own frame. Every algorithm shares this.

For perfect extensions, see Borgelt, "Frequent Item Set Mining", WIREs Data Mining and Knowledge
Discovery, 2012.
"""

from fastmine._kernels.intrinsics import popcount
from fastmine._kernels.jit import step
from fastmine._kernels.search.constants import ALL
from fastmine._kernels.search.records import Entries, Form, Frame
from fastmine._kernels.search.state import Extensions, Goal
from fastmine._kernels.signatures import Int32s, Int64s
from fastmine._kernels.vectors import lanes_below, load, splat, store

SLOT_BITS = 31
SLOT_MASK = (1 << SLOT_BITS) - 1
LAST_KEY = 2**63 - 1
FEWEST_COUNTED, MOST_COUNTED = 4, 256  # So many keys are soonest sorted by comparing all pairs.
PRUNED = -1  # In place of a support: an eliminated item shows that nothing from here on is wanted.


@step
def order_by_support(extensions: Extensions, n_frequent: int, child: int) -> None:
    """Put candidates before eliminated items, and the most frequent first in each.

    A rare candidate then has the most extensions, few of which are frequent.
    """
    keys, is_counted = extensions.keys, FEWEST_COUNTED <= n_frequent <= MOST_COUNTED
    unsorted = extensions.unsorted if is_counted else keys
    for index in range(n_frequent):
        slot = keys[index]
        rarity = max(SLOT_MASK - extensions.supports[slot], 0)
        unsorted[index] = ((slot > child) << 62) | (rarity << SLOT_BITS) | slot
    if not is_counted:
        sort_keys(keys, n_frequent)
        return
    store(unsorted, n_frequent, splat(LAST_KEY, 8))
    for index in range(n_frequent):  # A key's place is the number of smaller ones: no branch.
        key, place, first = unsorted[index], 0, 0
        while first < n_frequent:
            place += popcount(lanes_below(load(unsorted, first, 8), splat(key, 8)))
            first += 8
        keys[place] = key


@step
def sort_keys(keys: Int64s, size: int) -> None:
    """Shell sort, which for a handful of keys is plain insertion."""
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
def slots_to_test(goal: Goal, parent: Frame, depth: int) -> int:
    """How many of the parent's slots must be counted with its child."""
    if goal.kind != ALL:
        return parent.n_slots if parent.n_slots > 1 else 0
    return parent.child if depth + 1 < goal.max_length else 0


@step
def start_frame(parent: Frame, frame: Frame, depth: int, support: int) -> None:
    """Put an empty frame on top of its parent. The root is in another store."""
    frame.form, frame.support, frame.n_perfect = Form.EMPTY, support, parent.n_perfect
    frame.n_candidates = frame.n_slots = frame.n_columns = 0
    frame.entries = parent.entries + parent.n_slots if depth else 0
    frame.ints = frame.ints_end = parent.ints_end
    frame.words_end = parent.words_end


@step
def is_closed(extensions: Extensions, n_frequent: int, parent: Frame, frame: Frame) -> bool:
    """Whether no eliminated item is in all the frame's baskets, and so in all of those below."""
    has_perfect = False
    for index in range(n_frequent):
        slot = extensions.keys[index]
        has_perfect |= (slot > parent.child) & (extensions.supports[slot] == frame.support)
    return not has_perfect


@step
def fill_frame(
    extensions: Extensions,
    n_frequent: int,
    parent: Frame,
    frame: Frame,
    source: Entries,
    entries: Entries,
    perfect: Int32s,
) -> None:
    """Give the frame its slots, and set aside the perfect extensions.

    Those are in every basket of the frame, so any of them can join any result below it without
    changing the support. They are multiplied out only when results are written.
    """
    n_slots, n_candidates, n_perfect = 0, 0, frame.n_perfect
    for index in range(n_frequent):
        slot = extensions.keys[index] & SLOT_MASK
        inherited, support = source[parent.entries + slot], extensions.supports[slot]
        entry = entries[frame.entries + n_slots]
        entry.item, entry.support, entry.place = inherited.item, support, inherited.place
        entry.code = perfect[n_perfect] = inherited.code
        is_candidate = slot < parent.child
        is_perfect = is_candidate & (support == frame.support)
        n_perfect += is_perfect
        n_slots += 1 - is_perfect
        n_candidates += is_candidate - is_perfect
    frame.n_slots, frame.n_candidates, frame.n_perfect = n_slots, n_candidates, n_perfect


@step
def is_worth_entering(goal: Goal, frame: Frame, depth: int) -> bool:
    """Whether an itemset of a wanted length can lie below the frame."""
    shortest = depth + 2 + (0 if goal.kind == ALL else frame.n_perfect)
    longest = depth + 1 + frame.n_perfect + frame.n_candidates
    return frame.n_candidates > 0 and shortest <= goal.max_length and longest >= goal.min_length


@step
def needs_database(goal: Goal, frame: Frame, depth: int) -> bool:
    """Whether the frame's children will count anything."""
    counts_more = frame.n_slots > 1 and (goal.kind != ALL or depth + 2 < goal.max_length)
    return counts_more and is_worth_entering(goal, frame, depth)


@step
def absorb_candidates(frame: Frame, entries: Entries, perfect: Int32s, support: int) -> None:
    """The look-ahead for maximal sets: take all candidates at once, if frequent together.

    `support` is theirs, 0 if they are not, or PRUNED if an eliminated item can join them too.
    Bayardo, "Efficiently Mining Long Patterns from Databases", SIGMOD 1998.
    """
    if support == 0:
        return
    for slot in range(frame.n_candidates):
        perfect[frame.n_perfect + slot] = entries[frame.entries + slot].code
    frame.n_perfect += frame.n_candidates
    frame.n_candidates, frame.n_slots, frame.support = 0, 0, support
