"""Counting and ranking single items, before a search."""

from typing import NamedTuple

from fastmine._kernels.data.sorting import keyed_in, sort_by_key
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.constants import NO_SLOT
from fastmine._kernels.search.state import ItemRows
from fastmine._kernels.signatures import Bools, Int32s, Int64s, Out

_REQUIRED = 1 << 62  # In a key. Counts are far below it.


class Items(NamedTuple):
    """Facts by item. Each group's items are together."""

    counts: Out[Int64s]
    code_of: Out[Int32s]
    group_of: Out[Int32s]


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
def count_frequent(items: Items, min_counts: Int64s) -> int:
    n_frequent = 0
    for item in range(len(items.counts)):
        n_frequent += items.counts[item] >= min_counts[items.group_of[item]]
    return n_frequent


@kernel
def rank_items(
    items: Items,
    min_counts: Int64s,
    required: Bools,
    codes_are_ranks: bool,
    space: Out[Int64s],
    ranked: Items,
    is_owner: Out[Bools],
    rank_of: Out[Int32s],
) -> float:
    """Put each group's frequent items in order: the required last, and the most frequent first.

    `required` is by code, or empty for all. Gives the sum of the frequent items' counts.
    """
    keyed, start, stop, total = keyed_in(space, len(is_owner)), 0, 0, 0.0
    for item in range(len(rank_of)):
        count, code, group = items.counts[item], items.code_of[item], items.group_of[item]
        rank_of[item] = NO_SLOT
        if count >= min_counts[group]:
            key = _REQUIRED - 1 - count + (_REQUIRED if len(required) and required[code] else 0)
            keyed.keys[stop], keyed.rows[stop] = code if codes_are_ranks else key, item
            stop += 1
        if item + 1 == len(rank_of) or items.group_of[item + 1] != group:
            sort_by_key(keyed, start, stop)
            start = stop
    for rank in range(stop):
        item = keyed.rows[rank]
        rank_of[item], code = rank, items.code_of[item]
        ranked.counts[rank], ranked.group_of[rank] = items.counts[item], items.group_of[item]
        ranked.code_of[rank], is_owner[rank] = code, not len(required) or required[code]
        total += items.counts[item]
    return total


@kernel
def list_owners(is_owner: Bools, group_of: Int32s, last_first: bool, owners: Out[Int32s]) -> int:
    """List the owners group by group, and give their number."""
    start = n_owners = 0
    for stop in range(1, len(is_owner) + 1):
        if stop == len(is_owner) or group_of[stop] != group_of[start]:
            for at in range(start, stop):
                owners[n_owners] = rank = start + stop - 1 - at if last_first else at
                n_owners += is_owner[rank]
            start = stop
    return n_owners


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
