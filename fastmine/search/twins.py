"""Sparing a search the work that twins would repeat.

Twins are items that are in exactly the same baskets, as all the items of one vast order are.
Baskets shorter than min_length hold no result, so they tell no twins apart.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.matrix import offsets_of
from fastmine.data.sorting import reorder, stable_order
from fastmine.results.ordering import places_in_runs
from fastmine.search.items import ItemCounts, Ranking
from fastmine.search.query import Query

Items = NDArray[np.intp]

# Fewer cost less to search than to find. Their pairs alone are also a tie that is too vast for
# `most_frequent_rules` to list, so it never takes what is left for the whole.
_LEAST_KEPT = 128
_NONE = np.empty(0, np.intp)


def late_twins(counted: ItemCounts, query: Query, min_counts: NDArray[np.int64]) -> Items:
    """The items that can only lose the ties of a top-k search.

    Take an itemset with an item that has r twins before it in label order. Each of those gives an
    itemset that is at least as frequent and comes earlier: the prefix that ends at the twin if the
    set has it, and otherwise the set with the twin in the item's place. So with
    r >= k + min_length it is not among the first k.
    """
    if not query.top_k or query.kind != "all" or counted.choice.required is not None:
        return _NONE
    n_kept = max(query.top_k, _LEAST_KEPT) + query.min_length
    return _twins_beyond(n_kept, counted.code_of, counted, query, min_counts)


def outranked_twins(counted: ItemCounts, query: Query, ranking: Ranking) -> NDArray[np.int32]:
    """Ranks that own no closed or maximal itemset, since it would hold a twin of a later rank."""
    last_first = len(ranking) - np.minimum(ranking.rank_of, len(ranking))
    twins = _twins_beyond(1, last_first, counted, query, ranking.min_counts)
    return ranking.rank_of[twins[last_first[twins] > 0]]


def _twins_beyond(
    n_kept: int,
    keys: NDArray[np.int32],
    counted: ItemCounts,
    query: Query,
    min_counts: NDArray[np.int64],
) -> Items:
    """The items that at least `n_kept` of their twins come before, in the order of `keys`."""
    if counted.longest <= (n_few := max(n_kept, _LEAST_KEPT)):
        return _NONE
    offsets, items, weights = counted.baskets
    lengths, least_count = np.diff(offsets), max(min_counts.min(), 1)
    weights = weights if len(weights) else np.broadcast_to(1, len(lengths))
    if weights[lengths > n_few].sum() < least_count:  # Only such baskets hold so many twins.
        return _NONE
    counts, is_short = counted.counts.copy(), lengths < query.min_length
    if is_short.any():
        their_weights = weights[is_short].repeat(lengths[is_short])
        np.subtract.at(counts, items[is_short.repeat(lengths)], their_weights)
    _, count_of, n_alike = np.unique(counts, return_inverse=True, return_counts=True)
    is_suspect = (counts >= least_count) & (n_alike[count_of] > n_few)
    if not len(suspects := np.flatnonzero(is_suspect)):
        return _NONE
    entries = np.flatnonzero(is_suspect[items] & ~is_short.repeat(lengths))
    classes = _classes(items[entries], offsets.searchsorted(entries, "right"))
    order = reorder(stable_order(keys[suspects]), classes)
    return suspects[order[places_in_runs(classes[order]) >= n_kept]]


def _classes(items: NDArray[np.int32], holders: NDArray[np.intp]) -> NDArray[np.int32]:
    """From entries, a number for each distinct item that only items with its holders share."""
    sizes = np.bincount(items)
    starts = offsets_of(sizes[sizes > 0]) * holders.itemsize
    lists = arrow.from_bytes(starts, holders[stable_order(items)], pa.large_binary())
    return arrow.to_numpy(lists.dictionary_encode().indices)
