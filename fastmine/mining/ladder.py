"""Counting the itemsets at falling supports, for as long as a time limit allows."""

import time

from fastmine.data.describe import Rung
from fastmine.data.transactions import Transactions
from fastmine.errors import TooManyResults
from fastmine.mining.search.items import Choice
from fastmine.mining.search.job import Job
from fastmine.mining.search.query import Query, count_for

_SUPPORTS = (0.9, 0.7, *(float(f"{digit}e-{power}") for power in range(1, 7) for digit in "521"))
_ENOUGH_ITEMSETS = 10**9  # Nobody needs to know about a lower support.


def support_ladder(baskets: Transactions, seconds: float, n_threads: int | None) -> list[Rung]:
    """The supports from the first that gives an itemset down to the first that is not counted."""
    if not seconds or not baskets.n_entries:
        return []
    # Compiling or loading the search must not use up the time.
    _count(Transactions.from_lists([[0, 1, 2], [0, 1], [1, 2], [0, 2]]), 0.25, 600, 1)
    deadline = time.monotonic() + seconds
    rungs: list[Rung] = []
    for min_count, support in _distinct_thresholds(baskets).items():
        left = deadline - time.monotonic()
        n_itemsets = _count(baskets, support, left, n_threads) if left > 0 else None
        if n_itemsets != 0:
            rungs.append(Rung(support, min_count if baskets.groups is None else None, n_itemsets))
        if n_itemsets is None or n_itemsets > _ENOUGH_ITEMSETS:
            break
    return rungs


def _distinct_thresholds(baskets: Transactions) -> dict[int, float]:
    """The highest support that gives each minimum count, in the largest group."""
    total = baskets.total_weight if baskets.groups is None else int(baskets.groups.totals.max())
    thresholds: dict[int, float] = {}
    for support in _SUPPORTS:
        thresholds.setdefault(count_for(support, total), support)
    return thresholds


def _count(
    baskets: Transactions, support: float, seconds: float, n_threads: int | None
) -> int | None:
    try:
        return Job(baskets, Query(min_support=support), Choice(), n_threads).count_within(seconds)
    except TooManyResults:
        return None
