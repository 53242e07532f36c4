"""Counting single items, before a search."""

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.state import ItemRows
from fastmine._kernels.signatures import Bools, Int32s, Int64s, Out


@step
def weight_of(baskets: ItemRows, row: int) -> int:
    return baskets.weights[row] if len(baskets.weights) else 1


@step
def add_counts(baskets: ItemRows, n_rows: int, weighted: bool, counts: Int64s) -> None:
    offsets, items = baskets.offsets, baskets.items
    if weighted:
        for row in range(n_rows):
            weight = baskets.weights[row]
            for at in range(offsets[row], offsets[row + 1]):
                counts[items[at]] += weight
    else:
        for at in range(offsets[0], offsets[n_rows]):
            counts[items[at]] += 1


@kernel
def count_items(baskets: ItemRows, counts: Out[Int64s]) -> int:
    """Find each item's count, and give the length of the longest basket."""
    for item in range(len(counts)):
        counts[item] = 0
    n_rows = len(baskets.offsets) - 1
    add_counts(baskets, n_rows, len(baskets.weights) > 0, counts)
    longest = 0
    for row in range(n_rows):
        longest = max(longest, baskets.offsets[row + 1] - baskets.offsets[row])
    return longest


@kernel
def baskets_with(baskets: ItemRows, is_wanted: Bools, rows: Out[Int64s]) -> int:
    """List the baskets that hold a wanted item, and give their number."""
    offsets, n_rows, row = baskets.offsets, 0, 0
    for at in range(offsets[len(offsets) - 1]):
        if is_wanted[baskets.items[at]] and at >= offsets[row]:
            while at >= offsets[row]:
                row += 1
            rows[n_rows] = row - 1
            n_rows += 1
    return n_rows


@kernel
def separate_groups(
    group_offsets: Int64s,
    codes: Int32s,
    latest: Out[Int32s],
    pairs: Out[Int32s],
    firsts: Out[Int32s],
) -> int:
    """Number the distinct (group, code) pairs, so that no two groups share an item.

    `pairs` gets each entry's pair, and `firsts` each pair's first entry. `latest`, by code, starts
    at -1. Gives the number of pairs.
    """
    n_pairs = 0
    for group in range(len(group_offsets) - 1):
        first_in_group = n_pairs
        for at in range(group_offsets[group], group_offsets[group + 1]):
            pair = latest[codes[at]]
            is_new = pair < first_in_group
            pairs[at] = latest[codes[at]] = n_pairs if is_new else pair
            firsts[n_pairs] = at
            n_pairs += is_new
    return n_pairs
