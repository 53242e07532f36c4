"""Dense frames: one bitset per slot, intersected with vector AND and popcount."""

from typing import Any

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit
from fastmine._kernels.jit import step
from fastmine._kernels.search.frames import BLOCKED, by_count, note_found
from fastmine._kernels.search.masks import (
    ONE,
    WORD_LANES,
    ZERO,
    blocks_for,
    lay_out,
    merge_masks,
    stride_for,
    table_size,
    transpose,
)
from fastmine._kernels.search.state import (
    BITSETS,
    MASK_WEIGHTS,
    MASKS,
    TABLE,
    WORDS,
    Entries,
    Found,
    Scratch,
    Store,
    has_room,
)
from fastmine._kernels.signatures import Int64s, Words
from fastmine._kernels.vectors import lane_popcount, lane_sum, load, splat, store


@step
def prefers_bitsets(n_slots: int, n_rows: int, row_length: float) -> bool:
    """Whether intersecting every pair of slots beats walking every pair in every row."""
    n_vectors = n_rows / 512 + 3
    out_of_cache = 1 + min(n_slots * n_vectors / 32768, 3.0)
    intersecting = 0.5 * n_slots * n_slots * n_vectors * out_of_cache + n_rows * n_slots / 32
    return intersecting < n_rows * row_length * (2.5 * row_length + 20) + 200 * n_slots


@step
def intersect(source: Words, frame: Any, left: int, right: int, words: Words, target: int) -> int:
    """Write the intersection of two of the frame's bitsets at `target`, and give its count."""
    counts, shifts, stride = splat(ZERO, WORD_LANES), frame.words, frame.stride
    at = 0
    while at < stride:
        both = load(source, left + at, WORD_LANES) & load(source, right + at, WORD_LANES)
        store(words, target + at, both)
        counts += lane_popcount(both) << load(source, shifts + at, WORD_LANES)
        at += WORD_LANES
    return np.int64(lane_sum(counts))


@step
def inherit_weights(source: Words, parent: Any, frame: Any, words: Words, depth: int) -> None:
    frame.words, frame.stride = parent.words, parent.stride
    if depth == 0:  # The root's are in another store.
        frame.words, frame.words_end = 0, parent.stride
        for word in range(0, parent.stride, WORD_LANES):
            store(words, word, load(source, parent.words + word, WORD_LANES))


@step
def tally_bitsets(
    source: Store,
    parent: Any,
    n_tested: int,
    min_count: int,
    found: Found,
    words: Words,
    frame: Any,
) -> int:
    """Intersect the child with the slots below `n_tested`, keeping the frequent results.

    Gives their number. Closers go first, since one of them may end the visit.
    """
    child, stride, end = parent.child, parent.stride, frame.words_end
    child_bits = source.entries[parent.entries + child].place
    n_found, slot = 0, child
    for _ in range(n_tested - (n_tested > child)):
        slot = slot + 1 if slot + 1 < n_tested else 0
        slot_bits = source.entries[parent.entries + slot].place
        count = intersect(source.words, parent, child_bits, slot_bits, words, end)
        if (slot > child) & (count == frame.count):
            return BLOCKED
        note_found(found, n_found, by_count(slot, count, child), count, end)
        n_found += count >= min_count
        end += stride * (count >= min_count)
    frame.form, frame.words_end = BITSETS, end
    return n_found


@step
def count_all_candidates(frame: Any, entries: Entries, words: Words, min_count: int) -> int:
    """The count of all candidates together: 0 if infrequent, BLOCKED if a closer can join them."""
    spare, count = frame.words_end, entries[frame.entries].count
    common = entries[frame.entries].place
    for slot in range(frame.n_candidates - 1, 0, -1):
        count = intersect(words, frame, common, entries[frame.entries + slot].place, words, spare)
        common = spare
        if count < min_count:
            return 0
    for slot in range(frame.n_candidates, frame.n_slots):
        closer = entries[frame.entries + slot].place
        if intersect(words, frame, common, closer, words, spare + frame.stride) >= min_count:
            return BLOCKED
    return count


@step
def has_masks(scratch: Scratch, needs: Int64s, n_rows: int, n_slots: int) -> bool:
    n_words = (n_rows + 1) * blocks_for(n_slots) + WORD_LANES
    return (
        has_room(needs, MASKS, scratch.masks, n_words)
        & has_room(needs, MASK_WEIGHTS, scratch.mask_weights, n_rows + 1)
        & has_room(needs, TABLE, scratch.table, table_size(n_rows, 0))
    )


@step
def build_bitsets(
    scratch: Scratch, n_masks: int, frame: Any, start: int, own: Store, needs: Int64s
) -> bool:
    """Turn the masks into the frame's bitsets, from word `start`. False asks for room."""
    n_masks = merge_masks(scratch, n_masks, blocks_for(frame.n_slots))
    stride = stride_for(scratch.mask_weights, n_masks)
    end = start + (frame.n_slots + 1) * stride
    has_words = has_room(needs, WORDS, own.words, end + 2 * stride)
    if not has_words & has_room(needs, TABLE, scratch.table, table_size(0, stride)):
        return False
    lay_out(scratch, n_masks, frame.n_slots, own.words[start:], stride)
    for slot in range(frame.n_slots):
        own.entries[frame.entries + slot].place = start + (slot + 1) * stride
    frame.form, frame.words, frame.stride, frame.words_end = BITSETS, start, stride, end
    return True


@step
def most_rows(frame: Any) -> int:
    return min(frame.count, 64 * frame.stride)


@step
def is_worth_condensing(frame: Any, sibling_work: int) -> bool:
    """Whether the search below will repay dropping the frame's empty rows and merging its twins.

    The previous sibling's subtree predicts the work; intersecting each pair is the least of it.
    """
    n_vectors = frame.stride // WORD_LANES
    expected = max(sibling_work, frame.n_candidates * frame.n_slots * n_vectors // 2)
    cost = blocks_for(frame.n_slots) * (n_vectors * 400 + most_rows(frame) * 8)
    return n_vectors > 2 and expected > 2 * cost + 2000


@step
def mask_bitsets(frame: Any, own: Store, scratch: Scratch) -> int:
    """Turn the frame's bitsets back into masks, for the rows with two slots or more."""
    tile, n_blocks, n_masks = scratch.tile, blocks_for(frame.n_slots), 0
    live = 64 * WORD_LANES  # The vector after the tile says which rows those are.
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
                    scratch.masks[row * n_blocks + block] = tile[
                        lowest_bit(rows) * WORD_LANES + lane
                    ]
                    scratch.mask_weights[row] = weight
                    row += 1
                    rows &= rows - ONE
        n_masks = row
    return n_masks
