"""FP-trees of any width, as nodes with parent links.

A frame's integers are the header table (as in `rows.py`, the start of each slot's list), the nodes,
then the lists of nodes. A node is its slot, its parent, its depth and its count (two integers).
Node 0 is the root.

Closed and maximal sets need what lies below a node too. Their trees hold *whole paths*: a count
sits only where its baskets end, and the header lists the ends of the paths through each slot.
"""

import numpy as np

from fastmine._kernels.intrinsics import bit_length, load_word, prefetch, store_word
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.base import NO_ROOM, has_rows, keep_slots, place_in_order
from fastmine._kernels.search.masks import GOLDEN
from fastmine._kernels.search.ranking import weight_of
from fastmine._kernels.search.rows import add_to_list, start_lists
from fastmine._kernels.search.state import ITEMS, Base, Frames, ItemRows, Scratch, has_room, signed
from fastmine._kernels.signatures import Int32s, Int64s, Out, Words

NODE = 5
PARENT, DEPTH, COUNT = 1, 2, 3
WALKERS = 128  # Paths are climbed this many at a time, so that their cache misses overlap.


@step
def tree_size(n_slots: int, n_entries: int) -> int:
    """The most integers that `build_tree` can use."""
    return n_slots + 2 + (NODE + 1) * n_entries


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
def child_of(ints: Int32s, node: int, slot: int, end: int, table: Int32s, table_bits: int) -> int:
    """The node's child in `slot`, or `end` where the caller must add it.

    A row's new nodes lie side by side, so only the first of them needs a place in the table.
    """
    beside = node + NODE
    if node and beside < end and (ints[beside] == slot) & (ints[beside + PARENT] == node):
        return beside
    cell = first_cell((node << 32) + slot, table_bits)
    while table[cell]:
        child = signed(table[cell])
        if (ints[child] == slot) & (ints[child + PARENT] == node):
            return child
        cell = (cell + 1) & ((1 << table_bits) - 1)
    table[cell] = end
    return end


@step
def insert_rows(
    baskets: ItemRows,
    n_rows: int,
    slot_of: Int32s,
    scratch: Scratch,
    ints: Int32s,
    end: int,
    whole_paths: bool,
) -> int:
    """Insert each row along its path, adding nodes from `end`. Gives their end."""
    kept, path = scratch.row, scratch.row[len(scratch.row) // 2 :]
    table_bits = blank_table(scratch.table, n_rows)
    for row in range(n_rows):
        length, weight = keep_slots(baskets, row, slot_of, kept), weight_of(baskets, row)
        for index in range(length):
            path[place_in_order(kept, length, kept[index])] = kept[index]
        node, is_new = 0, False
        for index in range(length):
            slot = path[index]
            child = end if is_new else child_of(ints, node, slot, end, scratch.table, table_bits)
            is_new = child == end
            if is_new:
                ints[child], ints[child + PARENT], ints[child + DEPTH] = slot, node, index + 1
                store_word(ints, child + COUNT, 0)
                end += NODE
            if not whole_paths or index == length - 1:
                store_word(ints, child + COUNT, load_word(ints, child + COUNT) + weight)
            node = child
    return end


@step
def link_nodes(ints: Int32s, n_slots: int, end: int, whole_paths: bool) -> int:
    """Fill in the header table and its lists, which start at `end`. Gives their end."""
    for slot in range(n_slots + 2):
        ints[slot] = 0
    size = 0
    for is_counting in (True, False):
        for listed in range(n_slots + 2, end, NODE):
            node = listed if load_word(ints, listed + COUNT) else 0
            while node:
                if is_counting:
                    ints[ints[node] + 2] += 1
                else:
                    add_to_list(ints, ints[node], listed)
                node = ints[node + PARENT] if whole_paths else 0
        if is_counting:
            size = start_lists(ints, n_slots, end)
    return size


@step
def build_tree(
    baskets: ItemRows,
    n_rows: int,
    slot_of: Int32s,
    n_slots: int,
    scratch: Scratch,
    ints: Int32s,
    whole_paths: bool,
) -> int:
    """Write a frame at the start of `ints`, and give its size."""
    end = insert_rows(baskets, n_rows, slot_of, scratch, ints, n_slots + 2, whole_paths)
    return link_nodes(ints, n_slots, end, whole_paths)


@kernel
def build_tree_shard(
    baskets: ItemRows,
    slot_of: Int32s,
    n_slots: int,
    scratch: Scratch,
    ints: Out[Int32s],
    whole_paths: bool,
) -> None:
    build_tree(baskets, len(baskets.offsets) - 1, slot_of, n_slots, scratch, ints, whole_paths)


@step
def is_single_path(ints: Int32s, n_slots: int) -> bool:
    """One node per slot, each the child of the one before."""
    first = n_slots + 2
    is_chain = ints[0] == first + NODE * n_slots
    for slot in range(1, n_slots if is_chain else 0):
        is_chain &= ints[first + NODE * slot + PARENT] == first + NODE * (slot - 1)
    return is_chain


@step
def climb(ints: Int32s, walkers: Words, n_walkers: int, items: Int32s) -> None:
    """Copy the slots from each walker's node up to the root. A walker is a node and a position."""
    while n_walkers:
        n_left = 0
        for walker in range(n_walkers):
            node, at = signed(walkers[2 * walker]), signed(walkers[2 * walker + 1])
            items[at], parent = ints[node], ints[node + PARENT]
            prefetch(ints, parent)
            walkers[2 * n_left], walkers[2 * n_left + 1] = parent, at + 1
            n_left += parent != 0
        n_walkers = n_left


@step
def pattern_base(
    shards: Frames,
    store: Int32s,
    child: int,
    whole_paths: bool,
    base: Base,
    walkers: Words,
    needs: Int64s,
) -> int:
    """Gather the path above each of the child's nodes. Gives the number of rows."""
    n_rows = end = base.offsets[0] = 0
    for shard in range(len(shards)):
        ints = store[shards[shard].ints :]
        first, stop = ints[child], ints[child + 1]
        if not has_rows(base, needs, n_rows + stop - first):
            return NO_ROOM
        for batch in range(first, stop, WALKERS):
            n_walkers = 0
            for listed in range(batch, min(batch + WALKERS, stop)):
                node = ints[listed]
                start = node if whole_paths else ints[node + PARENT]
                prefetch(ints, start)
                walkers[2 * n_walkers], walkers[2 * n_walkers + 1] = start, end
                n_walkers += start != 0
                end += ints[node + DEPTH] - 1 + whole_paths
                base.weights[n_rows], base.offsets[n_rows + 1] = load_word(ints, node + COUNT), end
                n_rows += 1
            if not has_room(needs, ITEMS, base.items, end):
                return NO_ROOM
            climb(ints, walkers, n_walkers, base.items)
    return n_rows
