"""Dense frames: a tidset for each slot, as a bitmap, intersected with vector AND and popcount.

Burdick, Calimlim and Gehrke, "MAFIA: A Maximal Frequent Itemset Algorithm for Transactional
Databases", ICDE 2001, has these vertical bitmaps, and their projection onto a node's own baskets.
"""

from typing import Any

from fastmine._kernels.data.bits import TILE_WORDS, WORD_LANES, transpose
from fastmine._kernels.intrinsics import lowest_bit
from fastmine._kernels.jit import step
from fastmine._kernels.search.constants import signed
from fastmine._kernels.search.extensions import PRUNED
from fastmine._kernels.search.masks import ONE, ZERO, blocks_for, lay_out, stride_for, table_size
from fastmine._kernels.search.records import Entries, Form, Frame, Needs
from fastmine._kernels.search.state import Extensions, PatternBase, Scratch, Store
from fastmine._kernels.signatures import Int64s, Words
from fastmine._kernels.vectors import (
    four_sums,
    lane_popcount,
    lane_sum,
    lanes_below,
    load,
    splat,
    store,
)


@step
def intersect(source: Words, left: int, right: int, words: Words, target: int, stride: int) -> None:
    at = 0
    while at < stride:
        both = load(source, left + at, WORD_LANES) & load(source, right + at, WORD_LANES)
        store(words, target + at, both)
        at += WORD_LANES


@step
def weighed(words: Words, tidset: int, bits: Any, shifts: Any) -> Any:
    """For each lane, the weight of the rows that are in both `bits` and a vector of the tidset."""
    return lane_popcount(load(words, tidset, WORD_LANES) & bits) << shifts


@step
def count_common(words: Words, frame: Frame, left: int, right: int) -> int:
    """The weight of the rows that are in two of the frame's tidsets."""
    supports, at = splat(ZERO, WORD_LANES), 0
    while at < frame.stride:
        bits, shifts = load(words, left + at, WORD_LANES), load(words, frame.words + at, WORD_LANES)
        supports += weighed(words, right + at, bits, shifts)
        at += WORD_LANES
    return signed(lane_sum(supports))


@step
def count_four(words: Words, frame: Frame, left: int, entries: Entries, first: int) -> Any:
    """`count_common` for four entries, which share the loads of `left` and the final sums."""
    a = b = c = d = splat(ZERO, WORD_LANES)
    at = 0
    while at < frame.stride:
        bits, shifts = load(words, left + at, WORD_LANES), load(words, frame.words + at, WORD_LANES)
        a += weighed(words, entries[first].place + at, bits, shifts)
        b += weighed(words, entries[first + 1].place + at, bits, shifts)
        c += weighed(words, entries[first + 2].place + at, bits, shifts)
        d += weighed(words, entries[first + 3].place + at, bits, shifts)
        at += WORD_LANES
    return four_sums(a, b, c, d)


@step
def count_tidsets(
    source: Store, parent: Frame, n_tested: int, extensions: Extensions, minsup: int
) -> int:
    """Find the slots below `n_tested` that are frequent with the child. Gives their number."""
    entries, child, supports = source.entries[parent.entries :], parent.child, extensions.supports
    child_tids, n_frequent, slot = entries[child].place, 0, 0
    while slot + 4 <= n_tested:
        four = count_four(source.words, parent, child_tids, entries, slot)
        store(supports, slot, four)
        frequent = lanes_below(splat(minsup - 1, 4), four)
        for lane in range(4):
            extensions.keys[n_frequent] = slot + lane
            n_frequent += (signed(frequent) >> lane) & (slot + lane != child)
        slot += 4
    while slot < n_tested:
        supports[slot] = count_common(source.words, parent, child_tids, entries[slot].place)
        extensions.keys[n_frequent] = slot
        n_frequent += (supports[slot] >= minsup) & (slot != child)
        slot += 1
    return n_frequent


@step
def restrict_tidsets(source: Store, parent: Frame, frame: Frame, own: Store, needs: Needs) -> bool:
    """Give the frame the parent's tidsets for its slots, cut to the child's rows."""
    stride, end = parent.stride, frame.words_end
    needs.words = end + (frame.n_slots + 2) * stride
    if needs.words > len(own.words):
        return False
    frame.form, frame.words, frame.stride = Form.TIDSETS, parent.words, stride
    if end == 0:  # The parent is the root, whose weights are in another store.
        intersect(source.words, parent.words, parent.words, own.words, 0, stride)
        frame.words, end = 0, stride
    child_tids = source.entries[parent.entries + parent.child].place
    for slot in range(frame.n_slots):
        entry = own.entries[frame.entries + slot]
        intersect(source.words, child_tids, entry.place, own.words, end, stride)
        entry.place, end = end, end + stride
    frame.words_end = end
    return True


@step
def count_all_candidates(frame: Frame, entries: Entries, words: Words, minsup: int) -> int:
    """The look-ahead's count, in tidsets: see `absorb_candidates`."""
    spare, support = frame.words_end, entries[frame.entries].support
    common = entries[frame.entries].place
    for slot in range(frame.n_candidates - 1, 0, -1):
        support = count_common(words, frame, common, entries[frame.entries + slot].place)
        if support < minsup:
            return 0
        intersect(words, common, entries[frame.entries + slot].place, words, spare, frame.stride)
        common = spare
    for slot in range(frame.n_candidates, frame.n_slots):
        if count_common(words, frame, common, entries[frame.entries + slot].place) >= minsup:
            return PRUNED
    return support


@step
def build_tidsets(
    scratch: Scratch, n_masks: int, frame: Frame, start: int, own: Store, needs: Needs
) -> bool:
    """Turn the masks into the frame's tidsets, from word `start`. False asks for room."""
    stride = stride_for(scratch.mask_weights, n_masks)
    needs.words, needs.table = start + (frame.n_slots + 2) * stride, table_size(0, stride)
    if needs.words > len(own.words) or needs.table > len(scratch.table):
        return False
    lay_out(scratch, n_masks, frame.n_slots, own.words[start:], stride)
    set_tidsets(frame, own.entries, start, stride)
    return True


@step
def scatter_tidsets(
    base: PatternBase, n_rows: int, frame: Frame, own: Store, column: Int64s, needs: Needs
) -> bool:
    """Make the frame's tidsets straight from an unweighted base. False asks for room.

    `column`, by the parent's slot, collects one word of every tidset at a time.
    """
    entries, words, start = own.entries[frame.entries :], own.words, frame.words_end
    n_slots, n_words = frame.n_slots, blocks_for(n_rows)
    stride = (n_words + WORD_LANES - 1) & -WORD_LANES
    needs.words = start + (n_slots + 2) * stride
    if needs.words > len(words):
        return False
    for word in range(start, start + stride, WORD_LANES):
        store(words, word, splat(ZERO, WORD_LANES))
    for slot in range(n_slots):
        column[entries[slot].place] = 0
        store(words, start + (slot + 2) * stride - WORD_LANES, splat(ZERO, WORD_LANES))
    for word in range(n_words):
        for at in range(base.offsets[64 * word], base.offsets[min(64 * word + 64, n_rows)]):
            column[base.items[at]] |= 1 << (base.rows[at] & 63)
        for slot in range(n_slots):
            place = entries[slot].place
            words[start + (slot + 1) * stride + word], column[place] = column[place], 0
    set_tidsets(frame, own.entries, start, stride)
    return True


@step
def set_tidsets(frame: Frame, entries: Entries, start: int, stride: int) -> None:
    """Note that the words' weights are at `start`, and the frame's tidsets after them."""
    for slot in range(frame.n_slots):
        entries[frame.entries + slot].place = start + (slot + 1) * stride
    frame.form, frame.words, frame.stride = Form.TIDSETS, start, stride
    frame.words_end = start + (frame.n_slots + 1) * stride


@step
def mask_tidsets(frame: Frame, own: Store, scratch: Scratch) -> int:
    """Turn the frame's tidsets back into masks, for the rows with two slots or more."""
    tile, n_blocks, n_masks = scratch.tile, blocks_for(frame.n_slots), 0
    live = TILE_WORDS  # The vector after the tile says which rows those are.
    for first_word in range(0, frame.stride, WORD_LANES):
        once = twice = splat(ZERO, WORD_LANES)
        for slot in range(frame.n_slots):
            bits = load(own.words, own.entries[frame.entries + slot].place + first_word, WORD_LANES)
            once, twice = once | bits, twice | (once & bits)
        store(tile, live, twice)
        row = n_masks
        for block in range(n_blocks):
            for bit in range(64):
                bits = splat(ZERO, WORD_LANES)
                if 64 * block + bit < frame.n_slots:
                    place = own.entries[frame.entries + 64 * block + bit].place
                    bits = load(own.words, place + first_word, WORD_LANES)
                store(tile, bit * WORD_LANES, bits)
            transpose(tile, 64)
            row = n_masks
            for lane in range(WORD_LANES):
                rows, weight = tile[live + lane], ONE << own.words[frame.words + first_word + lane]
                while rows:
                    mask = tile[lowest_bit(rows) * WORD_LANES + lane]
                    scratch.masks[row * n_blocks + block], scratch.mask_weights[row] = mask, weight
                    row += 1
                    rows &= rows - ONE
        n_masks = row
    return n_masks
