"""Counting the itemsets at falling supports, for as long as a time limit allows."""

import math
import time

from fastmine.data.baskets import Baskets
from fastmine.errors import InputError, TooManyResults
from fastmine.ingest.dispatch import as_baskets
from fastmine.results.description import SupportLevel
from fastmine.search.items import Choice
from fastmine.search.job import Job
from fastmine.search.query import Query, count_for

_SUPPORTS = (0.9, 0.7, *(float(f"{digit}e-{power}") for power in range(1, 7) for digit in "521"))
_ENOUGH_ITEMSETS = 10**9  # Nobody needs to know about a lower support.


def itemsets_by_support(
    baskets: Baskets, seconds: float, n_threads: int | None
) -> list[SupportLevel]:
    """The supports from the first that gives an itemset down to the first that is not counted."""
    if not seconds or not baskets.n_entries:
        return []
    # Compiling or loading the search must not use up the time.
    _count(as_baskets([[0, 1, 2], [0, 1], [1, 2], [0, 2]]), 0.25, math.inf, 1)
    deadline = time.monotonic() + seconds
    counted: list[SupportLevel] = []
    for min_count, support in _distinct_thresholds(baskets).items():
        n_itemsets = _count(baskets, support, deadline, n_threads)
        if n_itemsets != 0:
            counted.append(
                SupportLevel(support, min_count if baskets.groups is None else None, n_itemsets)
            )
        if n_itemsets is None or n_itemsets > _ENOUGH_ITEMSETS:
            break
    return counted


def _distinct_thresholds(baskets: Baskets) -> dict[int, float]:
    """The highest support that gives each minimum count, in the largest group."""
    total = baskets.total_weight if baskets.groups is None else int(baskets.groups.totals.max())
    thresholds: dict[int, float] = {}
    for support in _SUPPORTS:
        thresholds.setdefault(count_for(support, total), support)
    return thresholds


def _count(baskets: Baskets, support: float, deadline: float, n_threads: int | None) -> int | None:
    def check_time(fraction_done: float) -> None:
        if fraction_done < 1 and time.monotonic() > deadline:
            raise TimeoutError

    try:
        check_time(0)
        job = Job(baskets, Query(min_support=support), Choice(), n_threads)
        shapes = job.counted(check_time).shapes()
    except (TimeoutError, TooManyResults, InputError):  # The last is for a basket past the limit.
        return None
    return sum(n_families << n_optional for (_, n_optional), n_families in shapes.items())
