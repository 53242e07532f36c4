"""The order of the frequent items: their ranks, and their turns as owners."""

from typing import NamedTuple

from fastmine._kernels.data.sorting import keyed_in, sort_by_key
from fastmine._kernels.jit import kernel
from fastmine._kernels.search.constants import NO_SLOT
from fastmine._kernels.signatures import Bools, Int32s, Int64s, Out

_REQUIRED = 1 << 62  # In a key. Counts are far below it.


class Items(NamedTuple):
    """Facts by item. Each group's items are together."""

    counts: Out[Int64s]
    code_of: Out[Int32s]
    group_of: Out[Int32s]


@kernel
def list_frequent(items: Items, min_counts: Int64s, frequent: Out[Int32s]) -> int:
    """List the frequent items, and give their number."""
    n_frequent = 0
    for item in range(len(frequent)):
        frequent[n_frequent] = item
        n_frequent += items.counts[item] >= min_counts[items.group_of[item]]
    return n_frequent


@kernel
def rank_items(
    items: Items,
    required: Bools,
    codes_are_ranks: bool,
    space: Out[Int64s],
    ranked: Items,
    is_owner: Out[Bools],
    rank_of: Out[Int32s],
) -> float:
    """Put each group's frequent items in order: the required last, and the most frequent first.

    They are listed in `rank_of` at first. `required` is by code, or empty for all. Gives the sum of
    their counts.
    """
    n_ranks = len(is_owner)
    keyed, start, total = keyed_in(space, n_ranks), 0, 0.0
    for at in range(n_ranks):
        item = keyed.rows[at] = rank_of[at]
        code, key = items.code_of[item], _REQUIRED - 1 - items.counts[item]
        key += _REQUIRED if len(required) and required[code] else 0
        keyed.keys[at] = code if codes_are_ranks else key
        if at + 1 == n_ranks or items.group_of[rank_of[at + 1]] != items.group_of[item]:
            sort_by_key(keyed, start, at + 1)
            start = at + 1
    for item in range(len(rank_of)):
        rank_of[item] = NO_SLOT
    for rank in range(n_ranks):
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
