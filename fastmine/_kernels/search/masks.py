"""Between baskets and tidsets: one bit mask per row, merged, weighed and transposed.

A row's mask takes `n_blocks` words. In the tidsets each word has one weight, a power of two, and
a row has a place under each power in its weight. Merging rows so never takes more bits.
"""

import numpy as np

from fastmine._kernels.data.bits import TILE_WORDS, WORD_LANES, transpose
from fastmine._kernels.intrinsics import bit_length, lowest_bit, popcount
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.constants import NO_SLOT, signed
from fastmine._kernels.search.ranking import weight_of
from fastmine._kernels.search.records import Needs
from fastmine._kernels.search.state import ItemRows, Scratch
from fastmine._kernels.signatures import Int32s, Int64s, Out, Words
from fastmine._kernels.vectors import load, splat, store

MOST_KEYS = (1 << 17) - 1  # Merging keeps its table within the cache.
FEWEST_MERGED = 128  # Fewer rows fill one vector, merged or not.
ZERO, ONE = np.uint64(0), np.uint64(1)
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@step
def blocks_for(n_slots: int) -> int:
    return (n_slots + 63) >> 6


@step
def mask_rows(
    baskets: ItemRows, n_rows: int, slot_of: Int32s, n_slots: int, fewest: int, scratch: Scratch
) -> int:
    """Make the masks of the rows that keep `fewest` slots or more, and give their number."""
    offsets, items, masks = baskets.offsets, baskets.items, scratch.masks
    n_masks, n_blocks = 0, blocks_for(n_slots)
    if n_blocks == 1:
        return mask_narrow_rows(baskets, n_rows, slot_of, fewest, scratch)
    for row in range(n_rows):
        start, n_kept = n_masks * n_blocks, 0
        for block in range(0, n_blocks, WORD_LANES):
            store(masks, start + block, splat(ZERO, WORD_LANES))
        for at in range(offsets[row], offsets[row + 1]):
            slot = slot_of[items[at]]
            is_kept = slot != NO_SLOT
            masks[start + (slot >> 6) * is_kept] |= np.uint64(is_kept) << np.uint64(slot & 63)
            n_kept += is_kept
        scratch.mask_weights[n_masks] = weight_of(baskets, row)
        n_masks += n_kept >= fewest
    return n_masks


@step
def mask_narrow_rows(
    baskets: ItemRows, n_rows: int, slot_of: Int32s, fewest: int, scratch: Scratch
) -> int:
    """A row's mask is the change in a running XOR of bits, so no loop has to stop at rows."""
    offsets, running = baskets.offsets, scratch.tile
    row, n_masks, bits, before, start = 0, 0, ZERO, ZERO, offsets[0]
    while row < n_rows:
        running[0], stop = bits, min(start + TILE_WORDS, offsets[n_rows])
        for at in range(start, stop):
            slot = slot_of[baskets.items[at]]
            bits ^= np.uint64(slot != NO_SLOT) << np.uint64(slot & 63)
            running[at - start + 1] = bits
        while row < n_rows and offsets[row + 1] <= stop:
            after = running[offsets[row + 1] - start]
            scratch.masks[n_masks] = after ^ before
            scratch.mask_weights[n_masks] = weight_of(baskets, row)
            n_masks += popcount(after ^ before) >= fewest
            row, before = row + 1, after
        start = stop
    return n_masks


@step
def bits_below(n_bits: int) -> np.uint64:
    return ~ZERO if n_bits >= 64 else (ONE << np.uint64(max(n_bits, 0))) - ONE


@step
def blank_table(table: Int32s, n_keys: int) -> int:
    """Empty enough of the table to stay under half full, and give its size in bits."""
    bits = bit_length(n_keys) + 1
    for cell in range(1 << bits):
        table[cell] = 0
    return bits


@step
def first_cell(key: int, table_bits: int) -> int:
    return signed((np.uint64(key) * GOLDEN) >> np.uint64(64 - table_bits))


@step
def merge_masks(scratch: Scratch, n_masks: int, n_blocks: int, n_compared: int) -> int:
    """Merge the masks whose first `n_compared` bits agree, and give the number left.

    Of the other bits, a merged mask keeps those that all its rows have. The table has no chains: a
    collision only leaves two such rows apart.
    """
    if n_masks < FEWEST_MERGED:
        return n_masks
    if n_blocks == 1:  # With a constant, the loops over blocks are compiled away.
        return merge_blocks(scratch, n_masks, 1, n_compared)
    if n_blocks == 2:
        return merge_blocks(scratch, n_masks, 2, n_compared)
    return merge_blocks(scratch, n_masks, n_blocks, n_compared)


@step
def merge_blocks(scratch: Scratch, n_masks: int, n_blocks: int, n_compared: int) -> int:
    masks, weights, table = scratch.masks, scratch.mask_weights, scratch.table
    table_bits, n_left = blank_table(table, min(n_masks, MOST_KEYS)), 1
    for row in range(1, n_masks):
        mask, hashed, difference = row * n_blocks, ZERO, ZERO
        for block in range(n_blocks):
            word = masks[mask + block] & bits_below(n_compared - 64 * block)
            hashed = (hashed ^ word ^ (word >> np.uint64(29))) * GOLDEN
        cell = signed(hashed >> np.uint64(64 - table_bits))
        twin = signed(table[cell])
        for block in range(n_blocks):
            word = masks[twin * n_blocks + block] ^ masks[mask + block]
            difference |= word & bits_below(n_compared - 64 * block)
        is_new = difference != ZERO
        table[cell] = target = n_left if is_new else twin
        for block in range(n_blocks):
            masks[n_left * n_blocks + block] = word = masks[mask + block]
            masks[target * n_blocks + block] &= word
        weight, weights[n_left] = weights[row], 0
        weights[target] += weight
        n_left += is_new
    return n_left


@step
def powers_in(weights: Int64s, n_masks: int) -> int:
    powers = 0
    for row in range(n_masks):
        powers |= weights[row]
    return powers


@step
def stride_for(weights: Int64s, n_masks: int) -> int:
    """The words that each tidset will take."""
    n_words, powers = 0, powers_in(weights, n_masks)
    while powers:
        power, n_rows = lowest_bit(powers), 0
        for row in range(n_masks):
            n_rows += (weights[row] >> power) & 1
        n_words += blocks_for(n_rows)
        powers &= powers - 1
    return (n_words + WORD_LANES - 1) & -WORD_LANES


@step
def table_size(n_masks: int, stride: int) -> int:
    """The most of `Scratch.table` that merging the masks, or laying them out, can use."""
    return max(4 * min(n_masks, MOST_KEYS), 64 * stride + 1)


@step
def has_masks(scratch: Scratch, needs: Needs, n_rows: int, n_slots: int) -> bool:
    needs.masks = (n_rows + 1) * blocks_for(n_slots) + WORD_LANES
    needs.mask_weights, needs.table = n_rows + 1, table_size(n_rows, 0)
    has_rows = needs.masks <= len(scratch.masks) and needs.mask_weights <= len(scratch.mask_weights)
    return has_rows and needs.table <= len(scratch.table)


@step
def assign_places(scratch: Scratch, n_masks: int, shifts: Words) -> int:
    """List the row behind each bit in `scratch.table`, and weigh each word. Gives their number."""
    weights, row_at = scratch.mask_weights, scratch.table
    place, powers = 0, powers_in(weights, n_masks)
    while powers:
        power, first_word = lowest_bit(powers), place >> 6
        for row in range(n_masks):
            row_at[place] = row
            place += (weights[row] >> power) & 1
        for padding in range(place, (place + 63) & -64):
            row_at[padding] = n_masks
        place = (place + 63) & -64
        for word in range(first_word, place >> 6):
            shifts[word] = power
        powers &= powers - 1
    return place >> 6


@step
def transpose_rows(
    masks: Words, pitch: int, rows: Int32s, n_words: int, n_wanted: int, tile: Words
) -> None:
    """Give the tile a vector for each of the first `n_wanted` bits, over the next rows."""
    if n_words < WORD_LANES:
        for at in range(0, TILE_WORDS, WORD_LANES):
            store(tile, at, splat(ZERO, WORD_LANES))
    for lane in range(min(n_words, WORD_LANES)):
        for bit in range(64):
            tile[bit * WORD_LANES + lane] = masks[rows[64 * lane + bit] * pitch]
    transpose(tile, n_wanted)


@kernel
def lay_out(scratch: Scratch, n_masks: int, n_slots: int, words: Out[Words], stride: int) -> None:
    """Write the words' weights at 0, and the tidset of each slot at `(slot + 1) * stride`."""
    masks, row_at, tile, n_blocks = scratch.masks, scratch.table, scratch.tile, blocks_for(n_slots)
    n_words = assign_places(scratch, n_masks, words)
    for word in range(n_words, (n_words + WORD_LANES - 1) & -WORD_LANES):
        words[word] = 0
    for block in range(n_blocks):
        masks[n_masks * n_blocks + block] = 0  # The row that pads a word.
    for first_word in range(0, n_words, WORD_LANES):
        for block in range(n_blocks):
            rows, n_wanted = row_at[64 * first_word :], min(n_slots - 64 * block, 64)
            transpose_rows(masks[block:], n_blocks, rows, n_words - first_word, n_wanted, tile)
            for bit in range(n_wanted):
                tidset = (64 * block + bit + 1) * stride
                store(words, tidset + first_word, load(tile, bit * WORD_LANES, WORD_LANES))


@kernel
def mask_shard(
    baskets: ItemRows, slot_of: Int32s, n_slots: int, fewest: int, scratch: Scratch
) -> tuple[int, int]:
    """Make a shard's merged masks. Gives their number, and the words that they will take."""
    n_masks = mask_rows(baskets, len(baskets.offsets) - 1, slot_of, n_slots, fewest, scratch)
    n_masks = merge_masks(scratch, n_masks, blocks_for(n_slots), n_slots)
    return n_masks, stride_for(scratch.mask_weights, n_masks)
