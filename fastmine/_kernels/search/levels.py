"""A level of Apriori, packed into 32-bit integers as a list of equivalence classes."""

from typing import NamedTuple

from fastmine._kernels.intrinsics import store_word
from fastmine._kernels.jit import step
from fastmine._kernels.search.records import Entries, Frame
from fastmine._kernels.signatures import Int32s

N_PREFIX, N_PERFECT, N_CANDIDATES, N_SLOTS, HEADER = range(5)


class EquivalenceClass(NamedTuple):
    """The frequent itemsets that share all but their last item. The arrays follow the header."""

    prefix: Int32s
    perfect: Int32s
    items: Int32s  # By slot.
    supports: Int32s  # Two integers each.
    n_candidates: int
    end: int


@step
def class_size(n_shared: int, n_slots: int) -> int:
    return HEADER + n_shared + 3 * n_slots


@step
def class_at(level: Int32s, start: int) -> EquivalenceClass:
    prefix, n_slots = start + HEADER, level[start + N_SLOTS]
    perfect = prefix + level[start + N_PREFIX]
    items = perfect + level[start + N_PERFECT]
    supports, end = items + n_slots, items + 3 * n_slots
    arrays = level[prefix:perfect], level[perfect:items], level[items:supports], level[supports:end]
    return EquivalenceClass(*arrays, level[start + N_CANDIDATES], end)


@step
def write_class(
    level: Int32s, start: int, frame: Frame, entries: Entries, prefix: Int32s, perfect: Int32s
) -> int:
    """Write the frame, whose itemset is `prefix`. Gives where it ends."""
    level[start + N_PREFIX], level[start + N_PERFECT] = len(prefix), frame.n_perfect
    level[start + N_CANDIDATES], level[start + N_SLOTS] = frame.n_candidates, frame.n_slots
    written = class_at(level, start)
    for at in range(len(prefix)):
        written.prefix[at] = prefix[at]
    for at in range(frame.n_perfect):
        written.perfect[at] = perfect[at]
    for slot in range(frame.n_slots):
        written.items[slot] = entries[frame.entries + slot].item
        store_word(written.supports, 2 * slot, entries[frame.entries + slot].support)
    return written.end
