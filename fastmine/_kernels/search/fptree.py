"""FP-trees of any width, in which the path above a node can be copied instead of climbed.

The rows are written as in `occurrences.py`. Where a row leaves the paths of the earlier ones, its
remaining slots are new nodes, so a node is a position in the row that made it. Supports are kept by
position too. The header table lists the nodes of each slot, as that row and the node's support.

Closed and maximal sets need what lies below a node too. Their trees hold *whole paths*: a row
merges only with its equal, and the header lists each path under all its slots.
"""

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit, prefetch, store_word
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.constants import LANES, signed
from fastmine._kernels.search.masks import GOLDEN, ONE, ZERO, blank_table, first_cell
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

ROW_WORDS, ROW_CELLS = 2, 8  # Of `Scratch.masks` and `Scratch.table`, for each row and one more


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
def list_rows(ints: Int32s, supports: Int64s, first: int, end: int, starts: Words) -> int:
    """Give each position its row's weight. Lists the rows from `starts[1]`, and counts them."""
    n_rows, at, marks = 0, first, splat(np.int32(MARK), LANES)
    while at < end:
        n_rows, at, n_slots = n_rows + 1, at + 2, LANES
        starts[n_rows], weights = at, splat(row_weight(ints, at), LANES)
        while n_slots == LANES:
            store(supports, at, weights)
            n_slots = lowest_bit(~lanes_below(load(ints, at, LANES), marks))
            at += n_slots
    return n_rows


@step
def share_prefixes(
    ints: Int32s, supports: Int64s, n_rows: int, places: Words, keys: Words, table: Int32s
) -> None:
    """Insert all rows a level at a time, so that no step waits for another or has to branch.

    A row's place is its next position, and its key the node that it has reached with the slot
    there. It drops out when no other row has come the same way.
    """
    for row in range(1, n_rows + 1):
        keys[row] = ints[places[row]]
    while n_rows > 1:
        table_bits = blank_table(table, 2 * n_rows)
        for row in range(1, n_rows + 1):
            keys[0] = key = keys[row]  # An empty cell matches too.
            cell = first_cell(key, table_bits)
            while keys[table[cell]] != key:
                cell = (cell + 1) & ((1 << table_bits) - 1)
            table[cell] = earliest = signed(table[cell]) + row * (table[cell] == 0)
            at, node = signed(places[row]), signed(np.uint32(places[earliest]))
            weight, supports[at] = supports[at], 0
            supports[node] += weight
            places[row] = (node << 32) + at
        n_left = 0
        for row in range(1, n_rows + 1):
            node, at = signed(places[row]) >> 32, signed(np.uint32(places[row])) + 1
            places[n_left + 1], keys[n_left + 1] = at, (node << 32) + ints[at]
            n_left += (ints[at] < MARK) & (supports[node] != supports[at])
        n_rows = n_left


@step
def merge_paths(
    ints: Int32s, supports: Int64s, n_rows: int, starts: Words, keys: Words, table: Int32s
) -> None:
    """Move the weight of each row to the first that equals it."""
    table_bits = blank_table(table, 2 * n_rows)
    for row in range(1, n_rows + 1):
        start, length, key = signed(starts[row]), 0, ZERO
        while ints[start + length] < MARK:
            key, length = (key + np.uint64(ints[start + length]) + ONE) * GOLDEN, length + 1
        keys[0] = keys[row] = key
        cell = first_cell(key, table_bits)
        while keys[table[cell]] != key:
            cell = (cell + 1) & ((1 << table_bits) - 1)
        if not table[cell]:
            table[cell] = row
            continue
        other, n_equal = signed(starts[table[cell]]), 0
        while n_equal < length and ints[other + n_equal] == ints[start + n_equal]:
            n_equal += 1
        if n_equal == length and ints[other + length] >= MARK:
            for at in range(length):
                supports[other + at] += supports[start + at]
                supports[start + at] = 0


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
    places, keys = scratch.masks, scratch.masks[n_rows + 1 :]
    end = write_rows(baskets, n_rows, slot_of, scratch.row, ints, first)
    n_kept = list_rows(ints, supports, first, end, places)
    if whole_paths:
        merge_paths(ints, supports, n_kept, places, keys, scratch.table)
    else:
        share_prefixes(ints, supports, n_kept, places, keys, scratch.table)
    return link_nodes(ints, supports, n_slots, end, scratch.tile)


@step
def link_nodes(ints: Int32s, supports: Int64s, n_slots: int, end: int, nodes: Words) -> int:
    """Fill in the header table and its lists, which follow the rows. Gives their end."""
    first, sizes, ends = n_slots + 3, ints[2:], ints[1:]
    for at in range(first):
        ints[at] = 0
    for at in range(first, end):
        sizes[min(ints[at], n_slots)] += LISTED_NODE * (supports[at] != 0)
    size, row = start_lists(ints, n_slots, end + 1), first
    for start in range(first, end, len(nodes)):
        n_nodes = 0
        for at in range(start, min(start + len(nodes), end)):  # Picked out without a branch
            nodes[n_nodes] = (row << 32) + at
            n_nodes += (ints[at] < MARK) & (supports[at] != 0)
            row = row if ints[at] < MARK else at + 1
        for index in range(n_nodes):
            node = np.uint32(nodes[index])
            place = ends[ints[node]]
            ends[ints[node]], ints[place] = place + LISTED_NODE, signed(nodes[index]) >> 32
            store_word(ints, place + 1, supports[node])
            prefetch(ints, place + LANES)
    return size
