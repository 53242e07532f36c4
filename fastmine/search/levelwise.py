"""The driver of Apriori, whose threads share out the pieces of each level."""

from collections.abc import Iterator
from functools import partial
from queue import SimpleQueue

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.search.apriori import Level, count_pairs, join_classes
from fastmine._kernels.search.state import DONE, PAUSED
from fastmine._threads import Pool
from fastmine.errors import TooManyResults
from fastmine.search.families import Families
from fastmine.search.miner import Miner, Watch
from fastmine.search.workspace import Worker

MAX_LEVEL_BYTES = 1 << 30
_PIECE_WORK = 1 << 21
_PIECES_PER_ROUND = 16  # For each thread.
_HASH_CELLS = (1 << 10, 1 << 26)

Piece = NDArray[np.int32]


class Levelwise(Miner):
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
        for tasks in self._rounds(watch):
            tasks.run(pool)
        watch(self)

    def stream(self, watch: Watch) -> Iterator[Families]:
        for tasks in self._rounds(watch):
            with Pool(self.n_threads) as pool:
                tasks.run(pool)
            yield self.take_results()

    def _rounds(self, watch: Watch) -> Iterator["_Round"]:
        """Each round must be run before the next is asked for."""
        n_items, owners = len(self.ranking), self.plan.owners
        n_pieces = 4 * len(self.root.shards) - 3
        pieces = [piece for piece in np.array_split(owners, n_pieces) if len(piece)]
        item_hashes, known = _item_hashes(n_items), np.empty(0, np.uint8)
        n_expected = min(n_items * n_items // 2, len(self.ranking.baskets.items))
        depth = n_started = 0
        while pieces:
            level = Level(owners, item_hashes, known, _blank_hashes(n_expected))
            made: list[Piece] = []
            step = _PIECES_PER_ROUND * self.n_threads
            for start in range(0, len(pieces), step):
                tasks = _Round(self, level, depth, n_started, pieces[start : start + step], watch)
                yield tasks
                made += tasks.made
                n_started += len(tasks.pieces)
                self._weigh(made, depth)
                self._fraction_done = 1 - 0.8 ** (depth + min((start + step) / len(pieces), 1))
            n_joins = sum(int(worker.state["n_joins"]) for worker in self.workers)
            for worker in self.workers:
                worker.state["n_joins"] = 0
            n_expected = min(n_joins, sum(map(len, made)))
            pieces, known, depth = made, level.next_known, depth + 1

    def _weigh(self, level: list[Piece], depth: int) -> None:
        self._level_bytes = sum(piece.nbytes for piece in level)
        if self._level_bytes > MAX_LEVEL_BYTES:
            raise TooManyResults(
                f"Apriori holds a whole level in memory, and the itemsets of length {depth + 2} "
                "need more than 1 GiB. Raise the threshold, or use another algorithm."
            )


class _Round:
    """Some pieces of one level, and the pieces of the next level that they give."""

    def __init__(
        self, miner: Miner, level: Level, depth: int, key: int, pieces: list[Piece], watch: Watch
    ) -> None:
        self.miner, self.level, self.depth, self.watch = miner, level, depth, watch
        self.pieces = list(enumerate(pieces, start=key))
        self.made: list[Piece] = []
        self.kernel = join_classes if depth else count_pairs

    def run(self, pool: Pool) -> None:
        if not self.kernel.overloads:
            self.kernel.compile_all()  # On the calling thread, where it can be interrupted.
        idle: SimpleQueue[Worker] = SimpleQueue()
        for worker in self.miner.hire(min(pool.n_threads, len(self.pieces))):
            idle.put(worker)
        for made in pool.map(partial(self._join, pool, idle), self.pieces):
            self.made += made

    def _join(self, pool: Pool, idle: SimpleQueue[Worker], task: tuple[int, Piece]) -> list[Piece]:
        miner, worker, made = self.miner, idle.get(), []
        state, level = worker.state, self.level._replace(classes=task[1])
        state["key"], state["depth"] = task[0], self.depth
        state["task"] = state["segment_open"] = 0
        worker.space.sink.path[0] = -1  # No owner's bitsets cover a new piece.
        status, arguments = PAUSED, (miner.goal, miner.plan, miner.root, level)
        while status != DONE and not pool.cancelled:
            status = worker.advance(self.kernel, *arguments, work=_PIECE_WORK)
            if status in (DONE, PAUSED) and state["n_class_ints"]:
                made.append(worker.space.store.ints[: state["n_class_ints"]].copy())
                state["n_class_ints"] = 0
            self.watch(miner)
        idle.put(worker)
        return made


def _item_hashes(n_items: int) -> NDArray[np.uint64]:
    """Well-mixed bits for each item."""
    hashes = np.arange(1, n_items + 1, dtype=np.uint64)
    for _ in range(2):
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _blank_hashes(n_expected: int) -> NDArray[np.uint8]:
    least, most = _HASH_CELLS
    return np.zeros(min(max(4 << n_expected.bit_length(), least), most), np.uint8)
