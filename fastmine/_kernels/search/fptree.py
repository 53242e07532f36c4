"""FP-trees of any width, as nodes with parent links.

A frame's integers are the header table (the start of each slot's list), the nodes, then the lists
of nodes. A node is its slot, its parent, its depth and its support (two integers). Node 0 is the
root.

Closed and maximal sets need what lies below a node too. Their trees hold *whole paths*: a support
sits only where its baskets end, and the header lists the ends of the paths through each slot.
"""

from fastmine._kernels.intrinsics import load_word, prefetch, store_word
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.constants import NO_ROOM, signed
from fastmine._kernels.search.masks import blank_table, first_cell
from fastmine._kernels.search.occurrences import start_lists
from fastmine._kernels.search.pattern_base import has_rows, keep_slots, place_in_order
from fastmine._kernels.search.ranking import weight_of
from fastmine._kernels.search.records import Frames, Needs
from fastmine._kernels.search.state import ItemRows, PatternBase, Scratch
from fastmine._kernels.signatures import Int32s, Out, Words

NODE = 5
PARENT, DEPTH, SUPPORT = 1, 2, 3
WALKERS = 128  # Paths are climbed this many at a time, so that their cache misses overlap.


@step
def tree_size(n_slots: int, n_entries: int) -> int:
    """The most integers that `build_tree` can use."""
    return n_slots + 2 + (NODE + 1) * n_entries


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


@kernel
def build_tree(
    baskets: ItemRows,
    n_rows: int,
    slot_of: Int32s,
    n_slots: int,
    scratch: Scratch,
    ints: Out[Int32s],
    whole_paths: bool,
) -> int:
    """Write a frame at the start of `ints`, inserting each row along its path. Gives its size."""
    kept, path = scratch.row, scratch.row[len(scratch.row) // 2 :]
    table_bits, end = blank_table(scratch.table, n_rows), n_slots + 2
    for row in range(n_rows):
        length, weight = keep_slots(baskets, row, slot_of, kept), weight_of(baskets, row)
        for index in range(length):
            path[place_in_order(kept, length, kept[index])] = kept[index]
        node, n_shared, on_the_way = 0, 0, 0 if whole_paths else weight
        while n_shared < length:
            child = child_of(ints, node, path[n_shared], end, scratch.table, table_bits)
            if child == end:
                break
            store_word(ints, child + SUPPORT, load_word(ints, child + SUPPORT) + on_the_way)
            node, n_shared = child, n_shared + 1
        for index in range(n_shared, length):
            ints[end], ints[end + PARENT], ints[end + DEPTH] = path[index], node, index + 1
            store_word(ints, end + SUPPORT, on_the_way)
            node, end = end, end + NODE
        if whole_paths and length:
            store_word(ints, node + SUPPORT, load_word(ints, node + SUPPORT) + weight)
    return link_nodes(ints, n_slots, end, whole_paths)


@step
def link_nodes(ints: Int32s, n_slots: int, end: int, whole_paths: bool) -> int:
    """Fill in the header table and its lists, which start at `end`. Gives their end."""
    for slot in range(n_slots + 2):
        ints[slot] = 0
    size, sizes, ends = 0, ints[2:], ints[1:]
    for is_counting in (True, False):
        for listed in range(n_slots + 2, end, NODE):
            node = listed if load_word(ints, listed + SUPPORT) else 0
            while node:
                slot = ints[node]
                if is_counting:
                    sizes[slot] += 1
                else:
                    place = ends[slot]
                    ints[place], ends[slot] = listed, place + 1
                node = ints[node + PARENT] if whole_paths else 0
        if is_counting:
            size = start_lists(ints, n_slots, end)
    return size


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
def gather_paths(
    shards: Frames,
    store: Int32s,
    child: int,
    whole_paths: bool,
    base: PatternBase,
    walkers: Words,
    needs: Needs,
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
                base.weights[n_rows] = load_word(ints, node + SUPPORT)
                n_rows += 1
                base.offsets[n_rows] = end
            needs.items = end
            if needs.items > len(base.items):
                return NO_ROOM
            climb(ints, walkers, n_walkers, base.items)
    return n_rows
