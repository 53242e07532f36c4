"""Dense frames: one bitset per slot, intersected with vector AND and popcount."""

from typing import Any

from fastmine._kernels.intrinsics import lowest_bit
from fastmine._kernels.jit import step
from fastmine._kernels.search.frames import BLOCKED, by_count, note_found
from fastmine._kernels.search.masks import (
    ONE,
    WORD_LANES,
    ZERO,
    blocks_for,
    lay_out,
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
    Base,
    Entries,
    Found,
    Scratch,
    Store,
    has_room,
    signed,
)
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
def prefers_bitsets(n_slots: int, n_rows: int, row_length: float) -> bool:
    """Whether intersecting every pair of slots beats walking every pair in every row."""
    n_vectors = n_rows / 512 + 3
    out_of_cache = 1 + min(n_slots * n_vectors / 32768, 3.0)
    intersecting = 0.5 * n_slots * n_slots * n_vectors * out_of_cache + n_rows * n_slots / 32
    return intersecting < n_rows * row_length * (2.5 * row_length + 20) + 200 * n_slots


@step
def intersect(source: Words, left: int, right: int, words: Words, target: int, stride: int) -> None:
    at = 0
    while at < stride:
        both = load(source, left + at, WORD_LANES) & load(source, right + at, WORD_LANES)
        store(words, target + at, both)
        at += WORD_LANES


@step
def weighed(words: Words, bitset: int, bits: Any, shifts: Any) -> Any:
    """For each lane, the count of the rows that are in both `bits` and a vector of the bitset."""
    return lane_popcount(load(words, bitset, WORD_LANES) & bits) << shifts


@step
def count_both(words: Words, frame: Any, left: int, right: int) -> int:
    """The count of the rows that are in two of the frame's bitsets."""
    counts, at = splat(ZERO, WORD_LANES), 0
    while at < frame.stride:
        bits, shifts = load(words, left + at, WORD_LANES), load(words, frame.words + at, WORD_LANES)
        counts += weighed(words, right + at, bits, shifts)
        at += WORD_LANES
    return signed(lane_sum(counts))


@step
def count_four(words: Words, frame: Any, left: int, entries: Entries, first: int) -> Any:
    """`count_both` for four entries at once, which share the loads of `left` and the final sums."""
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
def tally_bitsets(
    source: Store, parent: Any, n_tested: int, found: Found, count: int, min_count: int
) -> int:
    """Find the slots below `n_tested` that are frequent beside the child. Gives their number."""
    entries, child, counts = source.entries[parent.entries :], parent.child, found.counts
    child_bits, n_found, slot = entries[child].place, 0, 0
    while slot + 4 <= n_tested:
        four = count_four(source.words, parent, child_bits, entries, slot)
        store(counts, slot, four)
        frequent = lanes_below(splat(min_count - 1, 4), four)
        for lane in range(4):
            found.keys[n_found] = slot + lane
            n_found += (signed(frequent) >> lane) & 1
        slot += 4
    while slot < n_tested:
        counts[slot] = count_both(source.words, parent, child_bits, entries[slot].place)
        found.keys[n_found] = slot
        n_found += counts[slot] >= min_count
        slot += 1

    n_others, blocked = 0, False
    for index in range(n_found):
        slot = found.keys[index]
        key = by_count(slot, counts[slot], child)
        note_found(found, n_others, key, counts[slot], entries[slot].place)
        n_others += slot != child
        blocked |= (slot > child) & (counts[slot] == count)
    return BLOCKED if blocked else n_others


@step
def restrict_bitsets(source: Store, parent: Any, frame: Any, own: Store, needs: Int64s) -> bool:
    """Give the frame the parent's bitsets for its slots, cut to the child's rows."""
    stride, end = parent.stride, frame.words_end
    if not has_room(needs, WORDS, own.words, end + (frame.n_slots + 2) * stride):
        return False
    frame.form, frame.words, frame.stride = BITSETS, parent.words, stride
    if end == 0:  # The parent is the root, whose weights are in another store.
        intersect(source.words, parent.words, parent.words, own.words, 0, stride)
        frame.words, end = 0, stride
    child_bits = source.entries[parent.entries + parent.child].place
    for slot in range(frame.n_slots):
        entry = own.entries[frame.entries + slot]
        intersect(source.words, child_bits, entry.place, own.words, end, stride)
        entry.place, end = end, end + stride
    frame.words_end = end
    return True


@step
def count_all_candidates(frame: Any, entries: Entries, words: Words, min_count: int) -> int:
    """The count of all candidates together: 0 if infrequent, BLOCKED if a closer can join them."""
    spare, count = frame.words_end, entries[frame.entries].count
    common = entries[frame.entries].place
    for slot in range(frame.n_candidates - 1, 0, -1):
        count = count_both(words, frame, common, entries[frame.entries + slot].place)
        if count < min_count:
            return 0
        intersect(words, common, entries[frame.entries + slot].place, words, spare, frame.stride)
        common = spare
    for slot in range(frame.n_candidates, frame.n_slots):
        if count_both(words, frame, common, entries[frame.entries + slot].place) >= min_count:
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
    stride = stride_for(scratch.mask_weights, n_masks)
    end = start + (frame.n_slots + 1) * stride
    has_words = has_room(needs, WORDS, own.words, end + stride)
    if not has_words & has_room(needs, TABLE, scratch.table, table_size(0, stride)):
        return False
    lay_out(scratch, n_masks, frame.n_slots, own.words[start:], stride)
    set_bitsets(frame, own.entries, start, stride)
    return True


@step
def scatter_bitsets(
    base: Base, n_rows: int, frame: Any, own: Store, column: Int64s, needs: Int64s
) -> bool:
    """Make the frame's bitsets straight from an unweighted base. False asks for room.

    `column`, by the parent's slot, collects one word of every bitset at a time.
    """
    entries, words, start = own.entries[frame.entries :], own.words, frame.words_end
    n_slots, n_words = frame.n_slots, blocks_for(n_rows)
    stride = (n_words + WORD_LANES - 1) & -WORD_LANES
    end = start + (n_slots + 1) * stride
    if not has_room(needs, WORDS, words, end + stride):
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
    set_bitsets(frame, own.entries, start, stride)
    return True


@step
def set_bitsets(frame: Any, entries: Entries, start: int, stride: int) -> None:
    """Note that the words' weights are at `start`, and the frame's bitsets after them."""
    for slot in range(frame.n_slots):
        entries[frame.entries + slot].place = start + (slot + 1) * stride
    frame.form, frame.words, frame.stride = BITSETS, start, stride
    frame.words_end = start + (frame.n_slots + 1) * stride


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
    return n_vectors > 2 and expected > cost + 2000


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
