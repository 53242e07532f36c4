"""The baskets as a bitmap with a row for each, for when the frequent items are few, yet rare.

A child is then a list of rows, and its extensions are counted 512 at a time, by adding those rows
up in bit-sliced counters, with carry-save adders. Every frame reads the root's bitmap, by item.

The root's words are *columns* of 512 items, in which each row is one cache line. Row 0 is blank,
and pads lists. A shard's integers are the start of each item's list of rows, then the lists. A
frame that was counted here has its own rows as its integers, in the order of its tidsets' bits,
and then each item's slot.
"""

from typing import Any

import numpy as np

from fastmine._kernels.data.bits import LINE_WORDS, WORD_LANES
from fastmine._kernels.intrinsics import bit_length, lowest_bit, popcount, prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.constants import LANES, NO_SLOT, signed
from fastmine._kernels.search.masks import ONE, ZERO, bits_below, blocks_for, transpose_rows
from fastmine._kernels.search.occurrences import start_lists
from fastmine._kernels.search.records import Entries, Form, Frame, Needs
from fastmine._kernels.search.state import Extensions, ItemRows, Root, Scratch, Store
from fastmine._kernels.search.tidsets import set_tidsets
from fastmine._kernels.search.words import gather_bits
from fastmine._kernels.signatures import Int32s, Int64s, Out, Words
from fastmine._kernels.vectors import lanes_equal, load, splat, store

COLUMN_ITEMS = 64 * LINE_WORDS
ROWS_AHEAD = 16


@step
def columns_for(n_items: int) -> int:
    return n_items // COLUMN_ITEMS + 1  # With a spare bit, for the items that are not frequent.


@step
def bit_of(item: int, column_words: int) -> int:
    """Where the item's bit is in row 0."""
    return 64 * column_words * (item >> 9) + (item & (COLUMN_ITEMS - 1))


@step
def lists_size(n_items: int, n_entries: int) -> int:
    """The most integers that `build_bitmap` can use."""
    return n_items + n_entries + 4 + LANES


@kernel
def build_bitmap(
    baskets: ItemRows,
    rank_of: Int32s,
    n_items: int,
    first: int,
    words: Out[Words],
    ints: Out[Int32s],
) -> None:
    """Write a shard's baskets as the rows from `first` on, and list each item's rows."""
    offsets, n_rows = baskets.offsets, len(baskets.offsets) - 1
    column_words, sizes, ends = len(words) // columns_for(n_items), ints[2:], ints[1:]
    for at in range(n_items + 3):
        ints[at] = 0
    for at in range(offsets[0], offsets[n_rows]):
        sizes[min(rank_of[baskets.items[at]], n_items)] += 1
    start_lists(ints, n_items, n_items + 3)
    for row in range(first, first + n_rows):
        for column in range(columns_for(n_items)):
            store(words, column * column_words + LINE_WORDS * row, splat(ZERO, LINE_WORDS))
        for at in range(offsets[row - first], offsets[row - first + 1]):
            item = min(rank_of[baskets.items[at]], n_items)
            bit = COLUMN_ITEMS * row + bit_of(item, column_words)
            words[bit >> 6] |= ONE << np.uint64(bit & 63)
            place = ends[item]
            ints[place], ends[item] = row, place + (item < n_items)
            prefetch(ints, place + LANES // 2)


@step
def list_rows(
    root: Root, own: Store, parent: Frame, frame: Frame, scratch: Scratch, needs: Needs
) -> bool:
    """Make the child's rows the frame's integers, padded to whole words. False asks for room."""
    needs.masks = LINE_WORDS * (frame.n_columns + 64)  # Also for counting and transposing them
    needs.ints = frame.ints + frame.support + COLUMN_ITEMS * (frame.n_columns + 2)
    if needs.ints > len(own.ints) or needs.masks > len(scratch.masks):
        return False
    rows, n_rows = own.ints[frame.ints :], 0
    if parent.form == Form.BITMAP:
        for shard in range(len(root.shards)):
            ints = root.store.ints[root.shards[shard].ints :]
            first, stop = ints[parent.child], ints[parent.child + 1]
            for at in range(first, stop, LANES):
                store(rows, n_rows + at - first, load(ints, at, LANES))
            n_rows += stop - first
    else:
        child_tids = own.entries[parent.entries + parent.child].place
        for word in range(parent.stride):
            tids, theirs = own.words[child_tids + word], own.ints[parent.ints + 64 * word :]
            at, n_rows = n_rows, n_rows + popcount(tids)
            while True:  # Four at a time, as the end of a shorter loop could not be foreseen.
                for _ in range(4):
                    rows[at] = theirs[lowest_bit(tids) & 63]
                    at, tids = at + 1, tids & (tids - ONE)
                if not tids:
                    break
    for at in range(0, 64 + ROWS_AHEAD, LANES):
        store(rows, n_rows + at, splat(np.int32(0), LANES))
    frame.n_rows = n_rows
    return True


@step
def add_bits(a: Any, b: Any, c: Any) -> Any:
    """A full adder for each bit: the carries and the sums."""
    return (a & b) | ((a ^ b) & c), a ^ b ^ c


@step
def add_two_rows(column: Words, rows: Int32s, at: int, ones: Any) -> Any:
    prefetch(column, LINE_WORDS * rows[at + ROWS_AHEAD])
    prefetch(column, LINE_WORDS * rows[at + ROWS_AHEAD + 1])
    first = load(column, LINE_WORDS * rows[at], LINE_WORDS)
    return add_bits(ones, first, load(column, LINE_WORDS * rows[at + 1], LINE_WORDS))


@step
def add_rows(column: Words, rows: Int32s, n_rows: int, digits: Words, n_digits: int) -> None:
    """Count each item of the column. Line `i` of `digits` gets binary digit `i` of every count."""
    ones = twos = fours = splat(ZERO, LINE_WORDS)
    for digit in range(3, n_digits):
        store(digits, LINE_WORDS * digit, ones)
    for at in range(0, n_rows, 8):
        left, ones = add_two_rows(column, rows, at, ones)
        right, ones = add_two_rows(column, rows, at + 2, ones)
        first_half, twos = add_bits(twos, left, right)
        left, ones = add_two_rows(column, rows, at + 4, ones)
        right, ones = add_two_rows(column, rows, at + 6, ones)
        second_half, twos = add_bits(twos, left, right)
        carries, fours = add_bits(fours, first_half, second_half)
        for digit in range(3, n_digits):
            before = load(digits, LINE_WORDS * digit, LINE_WORDS)
            store(digits, LINE_WORDS * digit, before ^ carries)
            carries &= before
    store(digits, 0, ones)
    store(digits, LINE_WORDS, twos)
    store(digits, 2 * LINE_WORDS, fours)


@step
def flag_frequent(digits: Words, n_digits: int, minsup: int) -> Any:
    """A bit for each count that reaches `minsup`."""
    reached = splat(~ZERO, LINE_WORDS)
    for digit in range(n_digits):
        ours = load(digits, LINE_WORDS * digit, LINE_WORDS)
        is_spare = splat(np.uint64(((minsup >> digit) & 1) - 1), LINE_WORDS)
        reached = (ours & reached) | ((ours | reached) & is_spare)
    return reached


@step
def count_rows(
    root: Root,
    own: Store,
    parent: Frame,
    frame: Frame,
    n_tested: int,
    digits: Words,
    extensions: Extensions,
    minsup: int,
) -> int:
    """Find the slots below `n_tested` that are frequent in the frame's rows. Gives their number."""
    n_frequent, n_digits = 0, max(bit_length(frame.support), 3)
    for column in range(frame.n_columns):
        bitmap = root.store.words[column * root.shards[0].stride :]
        add_rows(bitmap, own.ints[frame.ints :], frame.n_rows, digits, n_digits)
        flags = flag_frequent(digits, n_digits, minsup)
        store(digits, LINE_WORDS * n_digits, flags)
        lanes = ~lanes_equal(flags, splat(ZERO, LINE_WORDS)) & bits_below(LINE_WORDS)
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - ONE)
            items = digits[LINE_WORDS * n_digits + lane]
            while items:
                bit, items = lowest_bit(items), items & (items - ONE)
                slot = COLUMN_ITEMS * column + 64 * lane + bit
                if parent.form != Form.BITMAP:
                    slot = own.ints[slot_table(parent) + slot]
                if slot < n_tested and slot != parent.child:
                    support = gather_digits(digits[lane:], n_digits, bit)
                    extensions.keys[n_frequent], extensions.supports[slot] = slot, support
                    n_frequent += 1
    return n_frequent


@step
def gather_digits(digits: Words, n_digits: int, bit: int) -> int:
    number = 0
    for digit in range(n_digits - 1, -1, -1):
        number = 2 * number + signed((digits[LINE_WORDS * digit] >> np.uint64(bit)) & ONE)
    return number


@step
def slot_table(frame: Frame) -> int:
    """Where its slots by item start, after its rows."""
    return frame.ints + 64 * frame.stride


@step
def words_from_bitmap(root: Root, frame: Frame, own: Store, spare: Int64s) -> None:
    for at in range(frame.n_rows):
        spare[at] = COLUMN_ITEMS * own.ints[frame.ints + at]
    for slot in range(frame.n_slots):
        entry = own.entries[frame.entries + slot]
        first = bit_of(entry.item, root.shards[0].stride)
        entry.place = gather_bits(root.store.words, first, spare, frame.n_rows)
    frame.form = Form.WORDS


@step
def tidsets_from_bitmap(
    root: Root, frame: Frame, own: Store, scratch: Scratch, needs: Needs
) -> bool:
    """Transpose the frame's rows, 64 items at a time. False asks for room."""
    n_words, start, tile = blocks_for(frame.n_rows), frame.words_end, scratch.tile
    stride = (n_words + WORD_LANES - 1) & -WORD_LANES
    needs.words = start + (frame.n_slots + 2) * stride
    if needs.words > len(own.words):
        return False
    set_tidsets(frame, own.entries, start, stride)
    wanted, slot_of = scratch.masks, own.ints[slot_table(frame) :]
    n_blocks = note_slots(frame, own.entries, wanted, slot_of)
    for word in range(0, n_words, WORD_LANES):
        store(own.words, start + word, splat(ZERO, WORD_LANES))
        for block in range(n_blocks):
            items, rows = wanted[block], own.ints[frame.ints + 64 * word :]
            if items:
                masks = root.store.words[bit_of(64 * block, root.shards[0].stride) >> 6 :]
                transpose_rows(masks, LINE_WORDS, rows, n_words - word, bit_length(items), tile)
            while items:
                bit, items = lowest_bit(items), items & (items - ONE)
                tidset = start + (slot_of[64 * block + bit] + 1) * stride
                store(own.words, tidset + word, load(tile, bit * WORD_LANES, WORD_LANES))
    frame.n_columns = columns_for(64 * n_blocks - 1)
    frame.ints_end = slot_table(frame) + COLUMN_ITEMS * frame.n_columns
    return True


@step
def note_slots(frame: Frame, entries: Entries, wanted: Words, slot_of: Int32s) -> int:
    """Give the frame's items a bit in `wanted`, and their slots. Gives the words that have bits."""
    for item in range(COLUMN_ITEMS * frame.n_columns):
        slot_of[item] = NO_SLOT
    for block in range(LINE_WORDS * frame.n_columns):
        wanted[block] = 0
    last = 0
    for slot in range(frame.n_slots):
        item = entries[frame.entries + slot].item
        wanted[item >> 6] |= ONE << np.uint64(item & 63)
        slot_of[item], last = slot, max(last, item)
    return blocks_for(last + 1)
