"""The traversal of Eclat and FP-growth, whose threads share out the work among themselves."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from fastmine._kernels.search.constants import PAGE_FULL
from fastmine._kernels.search.eclat import eclat
from fastmine._kernels.search.fpgrowth import fpgrowth
from fastmine._threads import Pool
from fastmine.search.families import Families
from fastmine.search.traversal import Traversal, Watch
from fastmine.search.workspace import SLICE_WORK, Page, Searcher

_SOLO_WORK = 1 << 19  # A search this short is over before another thread could help.
_FEW_ENTRIES = 1 << 13  # With more, it is ever less likely to be so short.
_BACKLOG_BYTES = 1 << 26  # How far, in all, a stream's threads may run ahead of its reader.


class DepthFirst(Traversal):
    @property
    def fraction_done(self) -> float:
        started = [int(one.state["task"]) for one in self.searchers if not one.is_done]
        n_done = max(min(started, default=len(self.schedule.owners)), 0)
        return n_done / self.n_owners if self.n_owners else 1.0

    def run(self, pool: Pool, watch: Watch) -> None:
        def finish(index: int) -> None:
            if index and first.is_done:  # A thread that comes this late would find nothing to do.
                return
            if index not in known:
                known[index] = self.add_searcher(index)
            while not (known[index].is_done or pool.cancelled):
                self.advance(known[index])
                watch(self)

        known = {0: (first := self.add_searcher(0))}
        for _ in self.each_band(pool):
            if not self._is_quickly_done():
                pool.map(finish, range(self.n_threads))
        watch(self)

    def stream(self, watch: Watch) -> Iterator[Families]:
        for _ in self.each_band():
            yield from self._stream_band(watch)

    def each_band(self, pool: Pool | None = None) -> Iterator[None]:
        """Let the searchers go as far as the root has lists, and yield for them to get there."""
        if self.bands is None:
            yield
            return
        owners = self.schedule.owners
        for start, stop in self.bands.cut(owners):
            with nullcontext(pool) if pool else Pool(self.n_threads) as threads:
                self.root = self.bands.listed(self.root, owners[start:stop], threads)
            self.schedule = self.schedule._replace(owners=owners[:stop])
            self.schedule.board[0] = start
            for searcher in self.searchers:
                # What it last wrote may belong before another's share of the same owner.
                searcher.is_done = searcher.state["segment_open"] = False
            yield

    def _stream_band(self, watch: Watch) -> Iterator[Families]:
        self._is_quickly_done()
        searchers = self.start_searchers(self.n_threads)
        backlogs: dict[Searcher, list[Page]] = {searcher: [] for searcher in searchers}
        while True:
            # Everything up to the place of the hindmost searcher is final.
            busy = [searcher for searcher in searchers if not searcher.is_done]
            hindmost = min(busy, key=lambda searcher: searcher.state["key"], default=None)
            last_key = hindmost.state["key"] if hindmost else None
            ready: list[Page] = []
            for searcher, backlog in backlogs.items():
                backlogs[searcher] = _release(backlog + searcher.take_pages(), last_key, ready)
            watch(self)
            yield self.families(ready)
            if not busy:
                return
            allowance = _BACKLOG_BYTES // self.n_threads
            movers = [
                one for one in busy if one is hindmost or _bytes_in(backlogs[one]) < allowance
            ]
            with Pool(self.n_threads) as pool:
                pool.map(self.advance, movers)

    def advance(self, searcher: Searcher, work: int = SLICE_WORK) -> int:
        kernel = fpgrowth if self.query.chosen_algorithm == "fpgrowth" else eclat
        return searcher.advance(kernel, self.goal, self.schedule, self.root, work=work)

    def _is_quickly_done(self) -> bool:
        """Start on the calling thread, which is all that a small search needs."""
        searcher, n_entries = self.start_searchers(1)[0], len(self.ranking.baskets.items)
        work = _SOLO_WORK // max(n_entries // _FEW_ENTRIES, 1) ** 3
        while self.advance(searcher, work - searcher.state["work"]) == PAGE_FULL:
            pass
        return searcher.is_done


def _release(pages: list[Page], last_key: Any, ready: list[Page]) -> list[Page]:
    """Move the segments up to `last_key` (None: all) to `ready`, and give those left."""
    left = []
    for segments, records in pages:
        is_ready = segments["key"] <= (segments["key"] if last_key is None else last_key)
        if is_ready.any():
            ready.append(Page(segments[is_ready], records))
        if not is_ready.all():
            left.append(Page(segments[~is_ready], records))
    return left


def _bytes_in(pages: list[Page]) -> int:
    return sum({id(records): records.nbytes for _, records in pages}.values())
