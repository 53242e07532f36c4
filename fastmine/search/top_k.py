"""The k most frequent itemsets: where the threshold starts, and the final cut.

The threshold rises with the results, as in Han, Wang, Lu and Tzvetkov, "Mining Top-K Frequent
Closed Patterns without Minimum Support", ICDM 2002.
"""

from collections.abc import Iterator
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from fastmine._threads import Pool
from fastmine.errors import TooManyResults
from fastmine.results.blocks import ItemsetBlock
from fastmine.results.ordering import places_in_runs
from fastmine.search.best_members import best_members
from fastmine.search.depth_first import DepthFirst
from fastmine.search.families import Families
from fastmine.search.items import ItemCounts
from fastmine.search.query import Query
from fastmine.search.traversal import Traversal, Watch

FIRST_ITEMS = 64  # As many as fit one word, which makes a first try cheap.
_PILOT_STRIDE = 8
_PILOT_MARGINS = (1.5, 6)
_FEWEST_PILOTED = 256  # With fewer results or owners than this, a sample says too little.


def starting_thresholds(
    counted: ItemCounts, query: Query, top_k: int
) -> Iterator[NDArray[np.int64]]:
    """Thresholds to set up for in turn, until one gives `top_k` itemsets.

    Setting up for every rare item can cost more than the search, so the first tries admit only the
    most frequent.
    """
    floor, counts = query.min_counts(counted.totals), counted.counts
    if query.kind == "all" and query.min_length == 1 and top_k <= len(counts):
        floor = np.maximum(floor, _kth_item_counts(counted, top_k))
    if len(floor) == 1 and query.can_raise_threshold:
        counts = np.sort(counts[counts >= floor[0]])[::-1]
        # Baskets with ten of the first items each have a thousand subsets of them.
        row_length = counts[:FIRST_ITEMS].sum(dtype=float) / max(counted.totals[0], 1)
        is_dense = np.log2(top_k / FIRST_ITEMS) < row_length
        n_items = FIRST_ITEMS if is_dense else top_k * query.min_length
        while 1.5 * n_items < len(counts):
            yield counts[n_items : n_items + 1] + 1
            n_items *= 8
    yield floor


def has_enough(found: Families, top_k: int) -> bool:
    return bool(found.segments["n_rows"].sum(dtype=float) >= top_k)


def search_best(search: Traversal, pool: Pool, watch: Watch) -> Families:
    """Run a search that raises its threshold, starting from a good guess where that pays.

    Left alone, the threshold trails so far behind that ten itemsets are found for each one kept. A
    pilot over some of the owners guesses where it will end. Too high a guess only costs a retry.
    """
    owners, floor, top_k = search.schedule.owners, search.ranking.min_counts, search.goal.top_k
    sample = owners[_PILOT_STRIDE // 2 :: _PILOT_STRIDE].copy()
    if (
        isinstance(search, DepthFirst)
        and len(floor) == 1
        and min(top_k, len(owners)) >= _FEWEST_PILOTED
    ):
        for margin in _PILOT_MARGINS:
            share = int(margin * top_k / _PILOT_STRIDE / search.n_threads) + 1
            search.begin(sample, floor, share)
            search.run(pool, watch)
            guess = search.schedule.minsups
            search.begin(owners, guess, top_k)
            search.run(pool, watch)
            found = search.take_results()
            if guess[0] == floor[0] or has_enough(found, top_k):
                return found
        search.begin(owners, floor, top_k)
    search.run(pool, watch)
    return search.take_results()


def _kth_item_counts(counted: ItemCounts, top_k: int) -> NDArray[np.int64]:
    """The single items alone reach these counts, by group."""
    counts, groups, required = counted.counts, counted.group_of, counted.choice.required
    if required is not None:
        counts = counts * required[counted.code_of]
    if len(counted.totals) == 1:
        return np.partition(counts, -top_k)[-top_k:][:1]
    order = np.lexsort((-counts, groups))
    kth = order[places_in_runs(groups[order]) == top_k - 1]
    bounds = np.zeros(len(counted.totals), np.int64)
    bounds[groups[kth]] = counts[kth]
    return bounds


def best_itemsets(found: Families, top_k: int, max_results: int | None) -> ItemsetBlock:
    """The best `top_k` of each group, best first."""
    if max_results and found.segments["n_rows"].sum(dtype=float) > max_results:
        singles, _, groups = found.singles()
        if np.minimum(np.bincount(groups, singles["n_rows"]), top_k).sum() > max_results:
            raise TooManyResults(
                f"top_k={top_k:,} gives more than max_results={max_results:,} rows."
            )
    return best_members(found, attrgetter("counts"), top_k, per_group=True)
