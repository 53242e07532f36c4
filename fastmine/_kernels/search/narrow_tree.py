"""FP-trees over at most 64 items, in which a node holds the path above it as a bit mask.

The nodes of one item lie side by side, so they are its conditional pattern base as they stand, and
a tree is built with one step per node instead of one per item of every path. Items keep their
bits (`ENTRY.place`) in all the conditional trees below. In its other bits, a node keeps the items
that all its baskets have, which is all that closed sets need to know of them.

A frame's words are the header table (for each bit, where its nodes start and stop), then the nodes.
"""

from typing import Any

import numpy as np

from fastmine._kernels.intrinsics import bit_length, popcount
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.base import NO_ROOM
from fastmine._kernels.search.bitsets import has_masks
from fastmine._kernels.search.fptree import blank_table, first_cell
from fastmine._kernels.search.frames import BLOCKED, note_found
from fastmine._kernels.search.masks import ONE, WORD_LANES, ZERO, bits_below
from fastmine._kernels.search.state import Entries, Found, Frames, Scratch, signed
from fastmine._kernels.signatures import Int64s, Out, Words
from fastmine._kernels.vectors import load, splat, store

MAX_SLOTS = 64
HEADER = 2 * MAX_SLOTS
NODE = 3
COUNT, NEXT = 1, 2
LANE_NUMBERS = np.arange(WORD_LANES, dtype=np.uint64)


@step
def add_node(
    words: Words, node: int, mask: np.uint64, bits: np.uint64, count: int, waiting: Words
) -> None:
    """Write a node, and queue it under its parent's bit: the highest of `bits` in its mask."""
    queue = bit_length(mask & bits)
    words[node], words[node + COUNT], words[node + NEXT] = mask, count, waiting[queue]
    waiting[queue] = node


@step
def build_narrow_tree(scratch: Scratch, n_masks: int, bits: np.uint64, words: Words) -> int:
    """Write the tree of the masks, cut to `bits`, at the start of `words`. Gives its size.

    It grows from the leaves: the rows and nodes that wait under a bit merge into that bit's nodes.
    Gives NO_ROOM if `words` may be too short.
    """
    waiting, table = scratch.tile, scratch.table
    for bit in range(0, MAX_SLOTS + 1, WORD_LANES):
        store(waiting, bit, splat(ZERO, WORD_LANES))
    end, table_bits = HEADER + NODE * n_masks, blank_table(table, n_masks)
    if end > len(words):
        return NO_ROOM
    for row in range(n_masks):
        add_node(
            words, HEADER + NODE * row, scratch.masks[row], bits, scratch.mask_weights[row], waiting
        )

    while bits:
        if end + NODE * n_masks > len(words):
            return NO_ROOM
        bit, first = bit_length(bits) - 1, end
        bits ^= ONE << np.uint64(bit)
        below = signed(waiting[bit + 1])
        while below:
            path = words[below] & bits
            cell = first_cell(path, table_bits)
            # Cells that point before `first` belong to finished bits, so count as empty.
            while table[cell] >= first and words[table[cell]] & bits != path:
                cell = (cell + 1) & ((1 << table_bits) - 1)
            node = table[cell]
            if node < first:
                table[cell] = end
                add_node(words, end, words[below], bits, words[below + COUNT], waiting)
                end += NODE
            else:
                words[node] &= words[below]
                words[node + COUNT] += words[below + COUNT]
            below = signed(words[below + NEXT])
        words[2 * bit], words[2 * bit + 1] = first, end
    return end


@kernel
def build_narrow_shard(scratch: Scratch, n_masks: int, n_slots: int, words: Out[Words]) -> None:
    build_narrow_tree(scratch, n_masks, bits_below(n_slots), words)


@step
def is_narrow_path(words: Words, n_masks: int, bits: np.uint64, size: int) -> bool:
    """One node per bit, the first of which (the deepest) has them all."""
    first = HEADER + NODE * n_masks
    return size == first + NODE * popcount(bits) and words[first] & bits == bits


@step
def narrow_base(shards: Frames, store: Words, bit: int, scratch: Scratch, needs: Int64s) -> int:
    """Gather the paths above the bit's nodes as masks. Gives their number."""
    n_masks = 0
    for shard in range(len(shards)):
        words = store[shards[shard].words :]
        node, stop = signed(words[2 * bit]), signed(words[2 * bit + 1])
        if not has_masks(scratch, needs, n_masks + (stop - node) // NODE, 1):
            return NO_ROOM
        while node < stop:
            scratch.masks[n_masks], scratch.mask_weights[n_masks] = words[node], words[node + COUNT]
            n_masks += 1
            node += NODE
    return n_masks


@step
def tally_masks(
    scratch: Scratch, state: Any, entries: Entries, n_tested: int, child: int, found: Found
) -> int:
    """Find the slots below `n_tested` that are frequent in the child's base. Gives their number."""
    counts, ones = scratch.tile, splat(ONE, WORD_LANES)
    first_bit, last_bit = entries[0].place, entries[n_tested - 1].place
    for low in range(first_bit, last_bit + 1, WORD_LANES):
        bits = load(LANE_NUMBERS, 0, WORD_LANES) + splat(np.uint64(min(low, 56)), WORD_LANES)
        totals = zeros = splat(ZERO, WORD_LANES)
        for row in range(state.n_base_rows):
            is_set = (splat(scratch.masks[row], WORD_LANES) >> bits) & ones
            totals += (zeros - is_set) & splat(np.uint64(scratch.mask_weights[row]), WORD_LANES)
        store(counts, min(low, 56), totals)
    state.work += 30 * state.n_base_rows

    n_found, blocked = 0, False
    for slot in range(n_tested):
        bit = entries[slot].place
        count = signed(counts[bit])
        note_found(found, n_found, slot, count, bit)
        n_found += (count >= state.min_count) & (slot != child)
        blocked |= (slot > child) & (count == entries[child].count)
    return BLOCKED if blocked else n_found
