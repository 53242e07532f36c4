"""FP-trees over at most 64 items, in which a node holds the path above it as a bit mask.

The nodes of one item lie side by side, so they are its conditional pattern base as they stand, and
a tree is built with one step per node instead of one per item of every path. Items keep their
bits (`Entry.place`) in all the conditional trees below. In its other bits, a node keeps the items
that all its baskets have, which is all that closed sets need to know of them.

A frame's words are the header table (for each bit, where its nodes start and stop), then the nodes.
"""

import numpy as np

from fastmine._kernels.data.bits import WORD_LANES
from fastmine._kernels.intrinsics import bit_length
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.constants import NO_ROOM, signed
from fastmine._kernels.search.masks import ONE, ZERO, blank_table, first_cell, has_masks
from fastmine._kernels.search.records import Entries, Frames, Needs, SearchState
from fastmine._kernels.search.state import Extensions, Scratch
from fastmine._kernels.signatures import Out, Words
from fastmine._kernels.vectors import load, splat, store

MAX_SLOTS = 64
HEADER = 2 * MAX_SLOTS
NODE = 3
SUPPORT, NEXT = 1, 2
LANE_NUMBERS = np.arange(WORD_LANES, dtype=np.uint64)


@step
def add_node(
    words: Words, node: int, mask: np.uint64, bits: np.uint64, support: int, waiting: Words
) -> None:
    """Write a node, and queue it under its parent's bit: the highest of `bits` in its mask."""
    queue = bit_length(mask & bits)
    words[node], words[node + SUPPORT], words[node + NEXT] = mask, support, waiting[queue]
    waiting[queue] = node


@kernel
def build_narrow_tree(scratch: Scratch, n_masks: int, bits: np.uint64, words: Out[Words]) -> int:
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
                add_node(words, end, words[below], bits, words[below + SUPPORT], waiting)
                end += NODE
            else:
                words[node] &= words[below]
                words[node + SUPPORT] += words[below + SUPPORT]
            below = signed(words[below + NEXT])
        words[2 * bit], words[2 * bit + 1] = first, end
    return end


@step
def gather_masks(shards: Frames, store: Words, bit: int, scratch: Scratch, needs: Needs) -> int:
    """Gather the paths above the bit's nodes as masks. Gives their number."""
    n_masks = 0
    for shard in range(len(shards)):
        words = store[shards[shard].words :]
        node, stop = signed(words[2 * bit]), signed(words[2 * bit + 1])
        if not has_masks(scratch, needs, n_masks + (stop - node) // NODE, 1):
            return NO_ROOM
        while node < stop:
            scratch.masks[n_masks], scratch.mask_weights[n_masks] = (
                words[node],
                words[node + SUPPORT],
            )
            n_masks += 1
            node += NODE
    return n_masks


@step
def count_masks(
    scratch: Scratch,
    state: SearchState,
    entries: Entries,
    n_tested: int,
    child: int,
    extensions: Extensions,
) -> int:
    """Find the slots below `n_tested` that are frequent in the child's base. Gives their number."""
    supports, ones = scratch.tile, splat(ONE, WORD_LANES)
    first_bit, last_bit = entries[0].place, entries[n_tested - 1].place
    for low in range(first_bit, last_bit + 1, WORD_LANES):
        bits = load(LANE_NUMBERS, 0, WORD_LANES) + splat(np.uint64(min(low, 56)), WORD_LANES)
        totals = zeros = splat(ZERO, WORD_LANES)
        for row in range(state.n_base_rows):
            is_set = (splat(scratch.masks[row], WORD_LANES) >> bits) & ones
            totals += (zeros - is_set) & splat(np.uint64(scratch.mask_weights[row]), WORD_LANES)
        store(supports, min(low, 56), totals)
    state.work += 30 * state.n_base_rows

    n_frequent = 0
    for slot in range(n_tested):
        support = signed(supports[entries[slot].place])
        extensions.keys[n_frequent], extensions.supports[slot] = slot, support
        n_frequent += (support >= state.minsup) & (slot != child)
    return n_frequent
