"""FP-trees of any width, in which the path above a node can be copied instead of climbed.

The rows are written as in `occurrences.py`, and inserted one by one. Where a row leaves the paths
of the earlier ones, its remaining slots are new nodes, so a node is a position in the row that made
it. The header table lists the nodes of each slot, as that row and the node's support.

Closed and maximal sets need what lies below a node too. Their trees hold *whole paths*: a row
merges only with its equal, and the header lists each path under all its slots.
"""

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit, prefetch, store_word
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.constants import LANES, signed
from fastmine._kernels.search.masks import blank_table, first_cell
from fastmine._kernels.search.occurrences import (
    LISTED_NODE,
    LOOK_AHEAD,
    MARK,
    occurrences_size,
    row_weight,
    start_lists,
    write_rows,
)
from fastmine._kernels.search.state import ItemRows, Scratch
from fastmine._kernels.signatures import Int32s, Int64s, Out, Words
from fastmine._kernels.vectors import lanes_below, load, splat, store

# Supports are kept by position. Before a row's is the parent of its first new node.
PARENT = -1


@step
def tree_size(n_slots: int, n_rows: int, n_entries: int) -> int:
    """The most integers that `build_tree` can use."""
    return (
        occurrences_size(n_slots, n_rows, LISTED_NODE * LOOK_AHEAD) + (LISTED_NODE + 1) * n_entries
    )


@step
def supports_size(n_slots: int, n_rows: int, n_entries: int) -> int:
    """The most of `Scratch.mask_weights` that it can use."""
    return n_slots + 2 * n_rows + n_entries + 2 * LANES


@step
def child_of(
    ints: Int32s, supports: Int64s, node: int, row: int, at: int, table: Int32s, table_bits: int
) -> int:
    """The node's child in the slot at `at`, which is `at` itself if that is a new node.

    A row's new nodes lie side by side, so only the first of them needs a place in the table.
    """
    slot = min(ints[at], MARK)
    if node and min(ints[node + 1], MARK) == slot:
        return node + 1
    cell = first_cell((node << 32) + slot, table_bits)
    while table[cell]:
        other = signed(table[cell])
        if supports[other + PARENT] == node and min(ints[other + at - row], MARK) == slot:
            return other + at - row
        cell = (cell + 1) & ((1 << table_bits) - 1)
    table[cell], supports[row + PARENT] = row, node
    return at


@step
def insert_row(
    ints: Int32s, supports: Int64s, row: int, table: Int32s, table_bits: int, whole_paths: bool
) -> int:
    """Move the row's weight to the nodes that it shares. Gives where it ends."""
    end, node, weight = row, 0, row_weight(ints, row)
    while ints[end] < MARK:
        store(supports, end, splat(weight, LANES))
        end += lowest_bit(~lanes_below(load(ints, end, LANES), splat(np.int32(MARK), LANES)))
    for at in range(row, end + whole_paths):  # The mark after a whole path is its last node.
        node = child_of(ints, supports, node, row, at, table, table_bits)
        if node == at:
            return end
        if not whole_paths:
            supports[node], supports[at] = supports[node] + weight, 0
    for at in range(row, end if whole_paths else row):
        supports[node - end + at], supports[at] = supports[node - end + at] + weight, 0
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
    first, supports = n_slots + 3, scratch.mask_weights
    table_bits = blank_table(scratch.table, n_rows)
    at, end = first, write_rows(baskets, n_rows, slot_of, scratch.row, ints, first)
    while at < end:
        at = insert_row(ints, supports, at + 2, scratch.table, table_bits, whole_paths)
    return link_nodes(ints, supports, n_slots, end, scratch.tile)


@step
def link_nodes(ints: Int32s, supports: Int64s, n_slots: int, end: int, nodes: Words) -> int:
    """Fill in the header table and its lists, which follow the rows. Gives their end."""
    first, size, sizes, ends = n_slots + 3, 0, ints[2:], ints[1:]
    for at in range(first):
        ints[at] = 0
    for is_counting in (True, False):
        row = first
        for start in range(first, end, len(nodes)):
            n_nodes = 0
            for at in range(start, min(start + len(nodes), end)):  # Picked out without a branch
                nodes[n_nodes] = (row << 32) + at
                n_nodes += (ints[at] < MARK) & (supports[at] != 0)
                row = row if ints[at] < MARK else at + 1
            for index in range(n_nodes):
                node = np.uint32(nodes[index])
                if is_counting:
                    sizes[ints[node]] += LISTED_NODE
                    continue
                slot = ints[node]
                place = ends[slot]
                ends[slot], ints[place] = place + LISTED_NODE, signed(nodes[index]) >> 32
                store_word(ints, place + 1, supports[node])
                prefetch(ints, place + LANES)
        if is_counting:
            size = start_lists(ints, n_slots, end + 1)
    return size
