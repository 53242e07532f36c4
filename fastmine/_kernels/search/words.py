"""Frames of at most 64 baskets, in which a tidset is one word, kept as its slot's `Entry.place`.

At low thresholds nearly all frames are this small. A basket has a bit for each unit of its weight,
so a support is one popcount.
"""

import numpy as np

from fastmine._kernels.intrinsics import popcount
from fastmine._kernels.jit import step
from fastmine._kernels.search.constants import signed
from fastmine._kernels.search.extensions import PRUNED
from fastmine._kernels.search.masks import ONE, bits_below
from fastmine._kernels.search.records import Entries, Form, Frame
from fastmine._kernels.search.squeeze import squeezed
from fastmine._kernels.search.state import PatternBase, Store
from fastmine._kernels.signatures import Int32s, Int64s, Words

WORD_BASKETS = 64


@step
def intersect_words(
    parent: Frame, frame: Frame, n_tested: int, entries: Entries, perfect: Int32s, minsup: int
) -> None:
    """Count, fill and project the child's frame in one pass. Its slots keep the parent's order."""
    inherited, slots, child = entries[parent.entries :], entries[frame.entries :], parent.child
    tids, n_slots, n_perfect = inherited[child].place, 0, frame.n_perfect
    for slot in range(child + 1, n_tested):  # First, so that each of many twins costs a step or two
        if inherited[slot].place & tids == tids:
            frame.support = PRUNED
            return
    for slot in range(child):
        both, entry = inherited[slot].place & tids, slots[n_slots]
        entry.place, entry.support = both, popcount(both)
        entry.code = perfect[n_perfect] = inherited[slot].code
        n_perfect += both == tids
        n_slots += (both != tids) & (popcount(both) >= minsup)
    n_candidates = n_slots
    for slot in range(child + 1, n_tested):
        slots[n_slots].place = both = inherited[slot].place & tids
        n_slots += popcount(both) >= minsup
    frame.form, frame.n_perfect = Form.WORDS, n_perfect
    frame.n_candidates, frame.n_slots = n_candidates, n_slots


@step
def count_all_words(frame: Frame, entries: Entries, minsup: int) -> int:
    """The look-ahead's count, in words: see `absorb_candidates`."""
    slots, common = entries[frame.entries :], -1
    for slot in range(frame.n_candidates):
        common &= slots[slot].place
    if popcount(common) < minsup:
        return 0
    for slot in range(frame.n_candidates, frame.n_slots):
        if popcount(common & slots[slot].place) >= minsup:
            return PRUNED
    return popcount(common)


@step
def gather_bits(words: Words, first: int, offsets: Int32s, n_bits: int) -> int:
    """The bits at these offsets from bit `first`, as one word."""
    word = 0
    for index in range(n_bits):
        at = first + offsets[index]
        word = 2 * word + signed((words[at >> 6] >> np.uint64(at & 63)) & ONE)
    return word


@step
def words_from_tidsets(
    source: Store, parent: Frame, frame: Frame, entries: Entries, spare: Int64s
) -> None:
    """Squeeze the parent's tidsets to the child's rows."""
    child_tids, n_parts = source.entries[parent.entries + parent.child].place, 0
    for word in range(parent.stride):  # A word is listed once for each unit of its weight.
        n_copies = signed(source.words[child_tids + word] != 0)
        n_copies <<= signed(source.words[parent.words + word])
        spare[n_parts] = word
        for copy in range(1, n_copies):
            spare[n_parts + copy] = word
        n_parts += n_copies
    for slot in range(frame.n_slots):
        entry, bits = entries[frame.entries + slot], 0
        for part in range(n_parts):
            rows = source.words[child_tids + spare[part]]
            ours = squeezed(source.words[entry.place + spare[part]], rows)
            bits = (bits << (popcount(rows) & 63)) | ours
        entry.place = bits
    frame.form = Form.WORDS


@step
def words_from_base(
    base: PatternBase, n_rows: int, frame: Frame, entries: Entries, column: Int64s, spare: Int64s
) -> None:
    """`column`, by the parent's slot, collects the words."""
    slots, n_bits = entries[frame.entries :], 0
    for row in range(n_rows):
        spare[row] = bits_below(base.weights[row]) << np.uint64(n_bits & 63)
        n_bits += base.weights[row]
    for slot in range(frame.n_slots):
        column[slots[slot].place] = 0
    for at in range(base.offsets[n_rows]):
        column[base.items[at]] |= spare[base.rows[at]]
    for slot in range(frame.n_slots):
        slots[slot].place = column[slots[slot].place]
    frame.form = Form.WORDS
