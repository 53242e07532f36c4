"""Stopping a search that would give too much, early and with the reason."""

import threading
from dataclasses import replace

import numpy as np

from fastmine._kernels.search.expansion import MAX_ROWS
from fastmine._memory import Growth
from fastmine._threads import Pool
from fastmine.errors import TooManyResults
from fastmine.search.depth_first import DepthFirst
from fastmine.search.traversal import Traversal

# Past this much output a search is counted to its end before it may store more. Counting costs
# nearly as much as Eclat itself, but much less than the others.
_TRUSTED_BYTES = {"eclat": 512 << 20, "fpgrowth": 128 << 20, "apriori": 128 << 20}
_TOP_K_BYTES = 1 << 30
_LONG_BASKET = 20
_FEWER_ITEMSETS = (
    "Raise min_support or min_count, or set max_length. stream_itemsets gives any number of "
    "itemsets in bounded memory."
)


def check_rows(search: Traversal) -> None:
    """Raise once more than `max_results` itemsets have been found."""
    limit = search.query.max_results
    if limit is not None and search.n_rows > limit:
        raise TooManyResults(_explanation(search, limit))


class StorageGuard:
    """Watches a search that keeps its results."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_counted = False
        self._growth = Growth("Keeping the itemsets of this search", _FEWER_ITEMSETS)

    def __call__(self, search: Traversal) -> None:
        query = search.query
        if search.n_rows > (limit := min(query.max_results or MAX_ROWS, MAX_ROWS - 1)):
            raise TooManyResults(_explanation(search, limit))
        self._growth.check(held := search.n_bytes, held / 4)
        if search.goal.top_k:
            n_wanted = min(search.goal.top_k * len(search.counted.totals), limit)
            if search.n_bytes > _TOP_K_BYTES + 16 * n_wanted:
                raise TooManyResults(
                    "Too many itemsets tie for the last places of top_k. "
                    "Set max_length, or use kind='closed'."
                )
        elif query.max_results and search.n_bytes > _TRUSTED_BYTES[query.chosen_algorithm]:
            self._count_once(search)

    def _count_once(self, search: Traversal) -> None:
        # The other threads wait here, so that memory stops growing.
        with self._lock:
            if self._is_counted:
                return
            self._is_counted = True
            query, min_counts = replace(search.query, algorithm="eclat"), search.ranking.min_counts
            with Pool(search.n_threads) as pool:
                counter = DepthFirst(search.counted, query, min_counts, pool, only_count=True)
                counter.run(pool, check_rows)


def _explanation(search: Traversal, limit: int) -> str:
    counted, query, ranking = search.counted, search.query, search.ranking
    least = int(ranking.min_counts.min())
    remedies = "Raise min_support or min_count, set max_length, or ask for top_k"
    if query.kind != "maximal":
        remedies += f" or kind='{'closed' if query.kind == 'all' else 'maximal'}'"
    cause = ""
    lengths = counted.frequent_lengths(ranking.rank_of < len(ranking))
    longest = int(lengths.max())
    if longest >= _LONG_BASKET and query.kind == "all":
        cause = (
            f" The longest basket, {counted.basket_name(int(np.argmax(lengths)))}, has {longest:,} "
            f"frequent items, and so 2^{longest} - 1 subsets."
        )
    return (
        f"There are more than max_results={limit:,} itemsets with a count of at least {least:,}."
        f"{cause} {remedies}. count_itemsets gives their number, and stream_itemsets all of them."
    )
