"""From baskets and options to a finished search."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._threads import Pool, thread_count
from fastmine.data.baskets import Baskets
from fastmine.data.spelling import rows_of
from fastmine.errors import warn
from fastmine.results.blocks import ItemsetBlock, ItemsetRows, Origin
from fastmine.results.named_items import label_flags, listed
from fastmine.search.depth_first import DepthFirst
from fastmine.search.families import Families
from fastmine.search.items import Choice, ItemCounts
from fastmine.search.levelwise import Levelwise
from fastmine.search.limits import StorageGuard, check_rows
from fastmine.search.query import Query
from fastmine.search.top_k import best_itemsets, has_enough, search_best, starting_thresholds
from fastmine.search.traversal import Traversal, Watch


class Job:
    """One question about some baskets."""

    def __init__(
        self, data: Baskets, query: Query, choice: Choice, n_threads: int | None = None
    ) -> None:
        self.data, self.query, self.choice = data.in_group_order()[0], query, choice
        self.n_threads = thread_count(n_threads)

    @property
    def has_subsets(self) -> bool:
        """Whether the itemsets found, down to any count, include all their subsets."""
        query = self.query
        return query.kind == "all" and query.min_length == 1 and self.choice.required is None

    def origin(self, **settings: Any) -> Origin:
        data, settings = self.data, self.query.settings() | settings
        self._warn_of_small_groups()
        return Origin(data.labels, data.total_weight, data.groups, settings, data, self.n_threads)

    def _warn_of_small_groups(self) -> None:
        groups, share = self.data.groups, self.query.min_support
        if groups is None or share is None or self.query.min_count is not None:
            return
        if len(small := np.flatnonzero(self.query.min_counts(groups.totals) == 1)):
            key = rows_of(groups.keys.slice(small[0], 1))[0]
            warn(
                f"min_support={share} comes to a count of 1 in {len(small):,} of the "
                f"{len(groups):,} groups, such as {key}, so every combination in their baskets "
                "passes. Give min_count too."
            )

    def rows(self, progress: Callable[[float], None] | None = None) -> ItemsetRows:
        watch = _with_progress(StorageGuard(), progress)
        with Pool(self.n_threads) as pool:
            if self.query.top_k:
                return self._best(self.query.top_k, pool, watch)
            search = self._start(pool)
            search.run(pool, watch)
            return search.take_results()

    def counts(self, progress: Callable[[float], None] | None = None) -> dict[int, int]:
        """The number of itemsets of each length."""
        if self.query.top_k:
            best = self.rows(progress)
            lengths, counts = np.unique(best.block(0, len(best)).items.lengths, return_counts=True)
            return dict(zip(lengths.tolist(), counts.tolist(), strict=True))
        return self.counted(progress).counts_by_length()

    def counted(self, progress: Callable[[float], None] | None = None) -> Traversal:
        """The finished search, which has stored no itemset."""
        with Pool(self.n_threads) as pool:
            search = self._start(pool, only_count=True)
            search.run(pool, _with_progress(check_rows, progress))
            return search

    def parts(self, progress: Callable[[float], None] | None = None) -> Iterator[ItemsetRows]:
        """The rows, a bounded number of them packed at a time."""
        if self.query.top_k:
            return iter([self.rows(progress)])
        with Pool(self.n_threads) as pool:
            return self._start(pool).stream(_with_progress(check_rows, progress))

    def search(
        self, counted: ItemCounts, query: Query, min_counts: NDArray[np.int64], pool: Pool
    ) -> Families:
        """One of several searches that share the items' counts."""
        search = self._traversal(counted, query, min_counts, pool)
        search.run(pool, StorageGuard())
        return search.take_results()

    def _start(self, pool: Pool, *, only_count: bool = False) -> Traversal:
        counted = ItemCounts(self.data, self.choice, pool)
        min_counts = self.query.min_counts(counted.totals)
        return self._traversal(counted, self.query, min_counts, pool, only_count=only_count)

    @property
    def _traversal(self) -> type[DepthFirst | Levelwise]:
        return Levelwise if self.query.chosen_algorithm == "apriori" else DepthFirst

    def _best(self, top_k: int, pool: Pool, watch: Watch) -> ItemsetBlock:
        counted = ItemCounts(self.data, self.choice, pool)
        for min_counts in starting_thresholds(counted, self.query, top_k):
            found = search_best(self._traversal(counted, self.query, min_counts, pool), pool, watch)
            if has_enough(found, top_k):
                break
        return best_itemsets(found, top_k, self.query.max_results)


def choose_items(data: Baskets, require: Any, exclude: Any) -> tuple[Choice, dict[str, Any]]:
    """The item options as flags, and as settings to store."""
    settings = {"require": listed("require", require), "exclude": listed("exclude", exclude)}
    required = label_flags("require", settings["require"], data.labels)
    excluded = label_flags("exclude", settings["exclude"], data.labels)
    return Choice(required, excluded), settings


def _with_progress(check: Watch, progress: Callable[[float], None] | None) -> Watch:
    if progress is None:
        return check
    reporting, furthest = threading.Lock(), 0.0

    def watch(search: Traversal) -> None:
        nonlocal furthest
        check(search)
        with reporting:
            furthest = max(furthest, search.fraction_done)
            progress(furthest)

    return watch
