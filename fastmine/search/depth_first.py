"""The driver of Eclat and FP-growth, whose threads share out the work among themselves."""

from collections.abc import Iterator
from typing import Any

from fastmine._kernels.search.eclat import eclat
from fastmine._kernels.search.fpgrowth import fpgrowth
from fastmine._kernels.search.state import PAGE_FULL, PAUSED
from fastmine._threads import Pool
from fastmine.search.families import Families, in_order
from fastmine.search.miner import Miner, Watch
from fastmine.search.workspace import SLICE_WORK, Page, Worker

_SOLO_WORK = 1 << 19  # A search this short is over before another thread could start.
_BACKLOG_BYTES = 1 << 26  # How far, in all, a stream's threads may run ahead of its reader.


class DepthFirst(Miner):
    @property
    def fraction_done(self) -> float:
        started = [int(worker.state["task"]) for worker in self.workers if not worker.is_done]
        return max(min(started), 0) / max(len(self.plan.owners), 1) if started else 1.0

    def run(self, pool: Pool, watch: Watch) -> None:
        def finish(worker: Worker) -> None:
            while not (worker.is_done or pool.cancelled):
                self._advance(worker)
                watch(self)

        if not self._is_quickly_done():
            pool.map(finish, self.hire(self.n_threads))
        watch(self)

    def stream(self, watch: Watch) -> Iterator[Families]:
        self._is_quickly_done()
        backlogs: dict[Worker, list[Page]] = {worker: [] for worker in self.hire(self.n_threads)}
        while True:
            # Everything up to the place of the hindmost worker is final.
            busy = [worker for worker in self.workers if not worker.is_done]
            hindmost = min(busy, key=lambda worker: worker.state["key"], default=None)
            last_key = hindmost.state["key"] if hindmost else None
            ready: list[Page] = []
            for worker, backlog in backlogs.items():
                backlogs[worker] = _release(backlog + worker.take_pages(), last_key, ready)
            watch(self)
            yield self.families(in_order(ready), ready)
            if not busy:
                return
            allowance = _BACKLOG_BYTES // self.n_threads
            movers = [
                one for one in busy if one is hindmost or _bytes_in(backlogs[one]) < allowance
            ]
            with Pool(self.n_threads) as pool:
                pool.map(self._fill_page, movers)

    def _advance(self, worker: Worker, work: int = SLICE_WORK) -> int:
        kernel = fpgrowth if self.query.miner == "fpgrowth" else eclat
        return worker.advance(kernel, self.goal, self.plan, self.root, work=work)

    def _is_quickly_done(self) -> bool:
        """Start on the calling thread, which is also where a first compile can be interrupted."""
        worker, work = self.hire(1)[0], _SOLO_WORK if len(self.root.shards) == 1 else 0
        while self._advance(worker, work - worker.state["work"]) != PAUSED and not worker.is_done:
            pass
        return worker.is_done

    def _fill_page(self, worker: Worker) -> None:
        while self._advance(worker) not in (PAUSED, PAGE_FULL) and not worker.is_done:
            pass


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
