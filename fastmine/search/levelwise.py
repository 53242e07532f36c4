"""The traversal of Apriori, whose threads share out the pieces of each level."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from queue import SimpleQueue

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.search.apriori import Hashes, count_pairs, join_classes
from fastmine._kernels.search.constants import DONE, PAGE_FULL, PAUSED
from fastmine._memory import Growth
from fastmine._threads import Pool
from fastmine.errors import TooManyResults
from fastmine.search.families import Families
from fastmine.search.traversal import Traversal, Watch
from fastmine.search.workspace import Searcher

MAX_LEVEL_BYTES = 1 << 30
_PIECE_WORK = 1 << 21
_PIECE_ENTRIES = 1 << 15
_PIECES_PER_ROUND = 16  # For each thread.
_WAY_OUT = "Raise the threshold, or use another algorithm."
_HASH_CELLS = (1 << 10, 1 << 26)

Piece = NDArray[np.int32]  # Some of a level's classes. At first, some of the owners.


class Levelwise(Traversal):
    _level_bytes = 0
    _fraction_done = 0.0

    @property
    def fraction_done(self) -> float:
        """Nobody knows how many levels there will be, so each is given a share of what is left."""
        return self._fraction_done

    @property
    def n_bytes(self) -> int:
        return super().n_bytes + self._level_bytes

    def run(self, pool: Pool, watch: Watch) -> None:
        for _ in self._rounds(lambda: nullcontext(pool), watch):
            pass
        watch(self)

    def stream(self, watch: Watch) -> Iterator[Families]:
        for _ in self._rounds(lambda: Pool(self.n_threads), watch):
            yield self.take_results()

    def _rounds(
        self, new_pool: Callable[[], AbstractContextManager[Pool]], watch: Watch
    ) -> Iterator[None]:
        """Make each level from the last. Yields after each round, with no pool of its own open."""
        n_items, per_round, keys = len(self.ranking), _PIECES_PER_ROUND * self.n_threads, count()
        level = self._first_pieces(per_round)
        n_pairs = min(n_items * n_items // 2, len(self.ranking.baskets.items))
        hashes, depth = Hashes(_item_hashes(n_items), _flags_for(0), _flags_for(n_pairs)), 0
        while level:
            next_level, n_earlier_joins = list[Piece](), self._n_joins
            growth = Growth(f"Apriori's level of length {depth + 2}", _WAY_OUT)
            for start in range(0, len(level), per_round):
                pieces = [(next(keys), piece) for piece in level[start : start + per_round]]
                with new_pool() as pool:
                    next_level += self._extend(pieces, depth, hashes, pool, watch)
                self._weigh(next_level, depth, growth)
                self._fraction_done = 1 - 0.8 ** (depth + (start + len(pieces)) / len(level))
                yield
            n_expected = min(self._n_joins - n_earlier_joins, sum(map(len, next_level)))
            hashes = Hashes(hashes.of_item, hashes.next_level, _flags_for(n_expected))
            level, depth = next_level, depth + 1

    def _first_pieces(self, most: int) -> list[Piece]:
        """The owners, in runs that are in about as many baskets."""
        owners, n_entries = self.schedule.owners, len(self.ranking.baskets.items)
        if (n_pieces := min(most, n_entries // _PIECE_ENTRIES)) < 2 or not len(owners):
            return [owners]
        ends = self.ranking.counts[owners].cumsum(dtype=float)
        cuts = ends.searchsorted(np.arange(1, n_pieces) * (ends[-1] / n_pieces))
        return np.split(owners, np.unique(cuts))

    def _extend(
        self, pieces: list[tuple[int, Piece]], depth: int, hashes: Hashes, pool: Pool, watch: Watch
    ) -> list[Piece]:
        """Report the pieces' itemsets under their keys, and give their part of the next level."""

        def extend(task: tuple[int, Piece]) -> list[Piece]:
            (key, piece), searcher, made, status = task, idle.get(), [], PAUSED
            state, arguments = searcher.state, (self.goal, self.schedule, self.root, piece, hashes)
            state["key"], state["depth"] = key, depth
            state["position"] = state["n_intersected"] = state["segment_open"] = 0
            while status != DONE and not pool.cancelled:
                status = searcher.advance(kernel, *arguments, work=_PIECE_WORK)
                if status != PAGE_FULL and state["next_level_size"]:
                    made.append(searcher.space.store.ints[: state["next_level_size"]].copy())
                    state["next_level_size"] = 0
                watch(self)
            idle.put(searcher)
            return made

        kernel = join_classes if depth else count_pairs
        idle: SimpleQueue[Searcher] = SimpleQueue()
        for searcher in self.start_searchers(min(pool.n_threads, len(pieces))):
            idle.put(searcher)
        return [piece for made in pool.map(extend, pieces) for piece in made]

    @property
    def _n_joins(self) -> int:
        return sum(int(searcher.state["n_joins"]) for searcher in self.searchers)

    def _weigh(self, level: list[Piece], depth: int, growth: Growth) -> None:
        self._level_bytes = sum(piece.nbytes for piece in level)
        if self._level_bytes > MAX_LEVEL_BYTES:
            raise TooManyResults(
                f"Apriori holds a whole level in memory, and the itemsets of length {depth + 2} "
                f"need more than 1 GiB. {_WAY_OUT}"
            )
        growth.check(self._level_bytes, self._level_bytes / 2)


def _item_hashes(n_items: int) -> NDArray[np.uint64]:
    """Well-mixed bits for each item."""
    hashes = np.arange(1, n_items + 1, dtype=np.uint64)
    for _ in range(2):
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _flags_for(n_expected: int) -> NDArray[np.uint8]:
    least, most = _HASH_CELLS
    return np.zeros(min(max(4 << n_expected.bit_length(), least), most), np.uint8)
