"""FP-trees over at most 64 items, in which a node holds the path above it as a bit mask.

The nodes of one item lie side by side, so they are its conditional pattern base as they stand, and
a tree is built with one step per node instead of one per item of every path. Items keep their
bits (`Entry.place`) in all the conditional trees below. In its other bits, a node keeps the items
that all its baskets have, which is all that closed sets need to know of them. Maximal sets need
every item's count, so their nodes merge only where they agree in all slots.

A frame's words are the header table (for each bit, where its nodes start and stop), a word with the
bits of all its slots, then the nodes.
"""

from typing import Any

import numpy as np

from fastmine._kernels.data.bits import WORD_LANES
from fastmine._kernels.intrinsics import bit_length, lowest_bit, popcount
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.constants import LANES, NO_ROOM, NO_SLOT, signed
from fastmine._kernels.search.extensions import PRUNED
from fastmine._kernels.search.masks import ONE, ZERO, blank_table, first_cell, has_masks
from fastmine._kernels.search.records import Frame, Frames, Needs, SearchState
from fastmine._kernels.search.state import Extensions, Scratch
from fastmine._kernels.signatures import Out, Words
from fastmine._kernels.vectors import lanes_below, lanes_in, lanes_where, splat, store, widened

MAX_SLOTS = 64
SLOT_BITS = 2 * MAX_SLOTS
HEADER = SLOT_BITS + 1
LIGHT = 1 << 15  # Supports below this are counted for all bits at once.
NODE = 3
SUPPORT, NEXT = 1, 2


@kernel
def build_narrow_tree(
    scratch: Scratch, n_masks: int, bits: np.uint64, kept: np.uint64, words: Out[Words]
) -> int:
    """Write the tree of the masks, cut to `bits`, at the start of `words`. Gives its size.

    It grows from the leaves: rows and nodes wait under the highest of `bits` in their paths, and
    merge into that bit's nodes, if they agree in the `kept` bits too. Gives NO_ROOM if `words` may
    be too short.
    """
    waiting, table = scratch.tile, scratch.table
    for bit in range(0, MAX_SLOTS + 1, WORD_LANES):
        store(waiting, bit, splat(ZERO, WORD_LANES))
    end, table_bits = HEADER + NODE * n_masks, blank_table(table, n_masks)
    if end > len(words):
        return NO_ROOM
    words[SLOT_BITS] = bits
    for row in range(n_masks):
        node, queue = HEADER + NODE * row, bit_length(scratch.masks[row] & bits)
        words[node], words[node + SUPPORT] = scratch.masks[row], scratch.mask_weights[row]
        words[node + NEXT], waiting[queue] = waiting[queue], node

    while bits:
        if end + NODE * (n_masks + 1) > len(words):
            return NO_ROOM
        bit, first = bit_length(bits) - 1, end
        bits ^= ONE << np.uint64(bit)
        below, compared = signed(waiting[bit + 1]), bits | kept
        while below:
            # Whether the node is new cannot be foreseen, so one is always made ready, at `end`.
            mask, support = words[below], words[below + SUPPORT]
            below, queue = signed(words[below + NEXT]), bit_length(mask & bits)
            cell, latest = first_cell(mask & compared, table_bits), signed(waiting[queue])
            words[end], words[end + SUPPORT], words[end + NEXT] = mask, 0, latest
            while True:  # A cell that points before `first` is of a finished bit, so is empty.
                node = first + signed(min(np.uint32(table[cell] - first), np.uint32(end - first)))
                if not (words[node] ^ mask) & compared:
                    break
                cell = (cell + 1) & ((1 << table_bits) - 1)
            is_new, table[cell] = node == end, node
            waiting[queue] = max(latest, end * is_new)
            words[node] &= mask
            words[node + SUPPORT] += support
            end += NODE * is_new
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
def count_full_masks(
    scratch: Scratch, n_masks: int, candidates: np.uint64, eliminated: np.uint64, minsup: int
) -> int:
    """The look-ahead's count, in masks: see `absorb_candidates`."""
    support = support_of(scratch, n_masks, candidates)
    if support < minsup:
        return 0
    while eliminated:
        others = eliminated & (eliminated - ONE)
        if support_of(scratch, n_masks, candidates | (eliminated ^ others)) >= minsup:
            return PRUNED
        eliminated = others
    return support


@step
def support_of(scratch: Scratch, n_masks: int, bits: np.uint64) -> int:
    support = 0
    for row in range(n_masks):
        support += scratch.mask_weights[row] * ((scratch.masks[row] & bits) == bits)
    return support


@step
def count_masks(
    scratch: Scratch,
    state: SearchState,
    frame: Frame,
    slots: np.uint64,
    tested: np.uint64,
    extensions: Extensions,
) -> int:
    """Find the `tested` bits of `slots` that are frequent in the base. Gives their number."""
    frequent, n_frequent = ZERO, 0
    if frame.support < LIGHT:
        frequent = add_weights(scratch, state, 0, np.int16(0), splat(np.int16(0), MAX_SLOTS))
    else:
        for low in range(0, bit_length(tested), LANES):
            if frame.support < NO_SLOT:
                frequent |= add_weights(scratch, state, low, np.int32(0), splat(np.int32(0), LANES))
            else:
                frequent |= add_weights(scratch, state, low, 0, splat(0, LANES))
    state.work += 30 * state.n_base_rows
    frequent &= tested
    while frequent:
        slot = popcount(slots & (frequent - ONE) & ~frequent)
        extensions.keys[n_frequent] = slot
        extensions.supports[slot] = scratch.spare[lowest_bit(frequent)]
        n_frequent, frequent = n_frequent + 1, frequent & (frequent - ONE)
    return n_frequent


@step
def add_weights(scratch: Scratch, state: SearchState, low: int, zero: Any, sums: Any) -> np.uint64:
    """Put the supports of the bits from `low` in `scratch.spare`, and flag the frequent ones."""
    too_few = splat(type(zero)(state.minsup - 1), lanes_in(sums))
    for row in range(state.n_base_rows):
        weights = splat(type(zero)(scratch.mask_weights[row]), lanes_in(too_few))
        sums += lanes_where(scratch.masks[row] >> np.uint64(low), weights)
    store(scratch.spare, low, widened(sums))
    return lanes_below(too_few, sums) << np.uint64(low)
