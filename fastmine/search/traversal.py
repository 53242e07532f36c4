"""What the depth-first and the levelwise traversal have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.search.constants import ALL
from fastmine._kernels.search.expansion import Decoding
from fastmine._kernels.search.item_order import list_owners
from fastmine._kernels.search.schedule import LINE, NOTHING_OFFERED
from fastmine._kernels.search.state import Goal, Schedule
from fastmine._threads import Pool
from fastmine.search.families import Families, in_order
from fastmine.search.items import ItemCounts
from fastmine.search.query import KINDS, Query
from fastmine.search.root import build_root
from fastmine.search.twins import late_twins, outranked_twins
from fastmine.search.workspace import Page, Searcher

Watch = Callable[["Traversal"], None]  # Called by each thread between kernel calls. It may raise.


class Traversal(ABC):
    """One search, which is then run, counted or streamed."""

    def __init__(
        self,
        counted: ItemCounts,
        query: Query,
        min_counts: NDArray[np.int64],
        pool: Pool,
        *,
        only_count: bool = False,
    ) -> None:
        self.counted, self.query, self.n_threads = counted, query, pool.n_threads
        self.ranking = ranking = counted.rank(min_counts, late_twins(counted, query, min_counts))
        if query.kind != "all":
            ranking.is_owner[outranked_twins(counted, query, ranking)] = False
        self.goal = Goal(
            KINDS.index(query.kind),
            min(query.min_length, ranking.longest + 1),
            min(query.max_length or ranking.longest, ranking.longest),
            ranking.longest,
            query.top_k if query.top_k and query.can_raise_threshold else 0,
            shape_stride=ranking.longest + 1 if only_count else 0,
        )
        # The last owners have the most to search, so go first; the first raise a top-k bar soonest.
        owners = np.empty(len(ranking), np.int32)
        n_owners = list_owners(ranking.is_owner, ranking.group_of, not self.goal.top_k, owners)
        self.root, self.bands = build_root(ranking, self.goal, query.chosen_algorithm, pool)
        self.begin(owners[:n_owners], min_counts, self.goal.top_k)

    def begin(self, owners: NDArray[np.int32], minsups: NDArray[np.int64], top_k: int) -> None:
        """Start afresh on the same root. No threshold may be below the root's own."""
        ranking, board = self.ranking, np.zeros((self.n_threads + 1) * LINE, np.int64)
        board[LINE:] = NOTHING_OFFERED
        if top_k != self.goal.top_k:
            self.goal = self.goal._replace(top_k=top_k)
        self.schedule = Schedule(owners, ranking.is_owner, ranking.group_of, minsups.copy(), board)
        self.n_owners = len(owners)
        self.searchers: list[Searcher] = []

    @abstractmethod
    def run(self, pool: Pool, watch: Watch) -> None:
        """Search to the end."""

    @abstractmethod
    def stream(self, watch: Watch) -> Iterator[Families]:
        """The results in order, searching only a bounded way ahead. No thread outlives a step."""

    @property
    @abstractmethod
    def fraction_done(self) -> float: ...

    @property
    def n_rows(self) -> int:
        """The itemsets found so far."""
        return sum(searcher.n_rows for searcher in self.searchers)

    @property
    def n_bytes(self) -> int:
        """The memory that they have taken."""
        return sum(searcher.n_bytes for searcher in self.searchers)

    def start_searchers(self, n_searchers: int) -> list[Searcher]:
        while len(self.searchers) < n_searchers:
            self.add_searcher(len(self.searchers))
        return self.searchers

    def add_searcher(self, index: int) -> Searcher:
        n_entries = len(self.ranking.baskets.items)
        self.searchers.append(
            searcher := Searcher(index, self.root, self.ranking.longest, n_entries)
        )
        return searcher

    def take_results(self) -> Families:
        return self.families([page for one in self.searchers for page in one.take_pages()])

    def families(self, pages: list[Page]) -> Families:
        data, decoding = self.counted.data, Decoding(self.goal.min_length, self.goal.max_length)
        return Families(in_order(pages), pages, decoding, data.labels, data.groups is not None)

    def shapes(self) -> Counter[tuple[int, int]]:
        """The result of a search that only counted: its families, by fixed and optional items."""
        found = Counter[tuple[int, int]]()
        for searcher in self.searchers:
            shapes = searcher.space.sink.shapes
            seen = shapes.nonzero()[0]
            for shape, n_families in zip(seen.tolist(), shapes[seen].tolist(), strict=True):
                n_path, n_perfect = divmod(shape, self.goal.shape_stride)
                is_plain = self.goal.kind == ALL
                found[(n_path, n_perfect) if is_plain else (n_path + n_perfect, 0)] += n_families
        return found

    def counts_by_length(self) -> dict[int, int]:
        """The number of their members. Python's integers keep it exact.

        A long basket gives a family of each size. Since C(n, i) = C(n + 1, i + 1) - C(n, i + 1),
        all of those cancel but the first and the last.
        """
        terms = Counter[tuple[int, int]]()
        for (n_fixed, n_optional), n_families in self.shapes().items():
            terms[n_fixed - 1, n_optional + 1] += n_families
            terms[n_fixed - 1, n_optional] -= n_families
        goal, counts = self.goal, Counter[int]()
        for (n_fixed, n_optional), ways in terms.items():
            for n_added in range(min(n_optional, goal.max_length - n_fixed) + 1) if ways else ():
                counts[n_fixed + n_added] += ways
                ways = ways * (n_optional - n_added) // (n_added + 1)
        return {size: n for size, n in sorted(counts.items()) if n and size >= goal.min_length}
