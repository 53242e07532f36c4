"""What a call would gain from many cores, projected from a trace that needs only one.

The call cuts its work for that many threads, but the tasks run one at a time, each on the clock of
the thread that would take it. Time outside kernels counts as holding the GIL, though NumPy and
Arrow release it for some. The projection knows nothing of shared caches or of memory's bandwidth.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial, partialmethod
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any
from unittest import mock

import fastmine
from benchmarks.cases import Case
from benchmarks.table import Table
from fastmine._kernels.jit import all_kernels
from fastmine._threads import Pool
from fastmine.search.depth_first import DepthFirst
from fastmine.search.query import ALGORITHMS
from fastmine.search.traversal import Watch
from fastmine.search.workspace import Searcher

THREAD_START = 1e-4  # Seconds. Helpers start one after another.
CORES = (16, 64)
_TURN_WORK = 1 << 18  # Searchers share work as they go, so they take short turns.
_REPEATS = 3


class Trace:
    """The seconds of one call, which is given its number of threads."""

    def __init__(self, call: Callable[[int], object], n_threads: int) -> None:
        self.in_kernels = self.in_tasks = self.with_gil = self.in_stages = 0.0
        self.serial = self.longest_task = 0.0
        self._n_started: dict[Pool, int] = {}
        self._streaming: dict[Pool, list[float]] = {}
        with ExitStack() as stack:
            for kernel in (kernel for kernel in all_kernels() if not kernel.gil):
                timed = partial(self._run_kernel, kernel.__call__)
                stack.callback(setattr, kernel, "__call__", kernel.__call__)
                kernel.__call__ = timed
            stand_ins = (self._map, self._imap, self._search)
            share, stream, search = (partialmethod(partial(one)) for one in stand_ins)
            stack.enter_context(mock.patch.multiple(Pool, map=share, imap=stream))
            stack.enter_context(mock.patch.object(DepthFirst, "run", search))
            start = perf_counter()
            call(n_threads)
            self.serial += perf_counter() - start
        self.total = self.serial + self.in_tasks
        self.projected = self.serial + self.in_stages

    def _run_kernel(self, native: Callable[..., Any], *arguments: Any) -> Any:
        start = perf_counter()
        result = native(*arguments)
        self.in_kernels += perf_counter() - start
        return result

    @contextmanager
    def _stage(self, pool: Pool) -> Iterator[list[float]]:
        """Each thread's clock, in a stage that ends when all have finished."""
        n_started = self._n_started.get(pool, 1)
        starts = [THREAD_START * max(at + 1 - n_started, 0) for at in range(pool.n_threads)]
        clocks, gil_before, begun = starts.copy(), self.with_gil, perf_counter()
        yield clocks
        self.serial -= perf_counter() - begun
        ends = [end for start, end in zip(starts, clocks, strict=True) if end > start]
        self._n_started[pool] = max(n_started, len(ends))
        self.in_stages += max([self.with_gil - gil_before, *ends])

    def _run_task(self, clocks: list[float], thread: int, task: Callable[[], Any]) -> Any:
        start, kernels_before = perf_counter(), self.in_kernels
        result = task()
        seconds = perf_counter() - start
        clocks[thread] += seconds
        self.in_tasks += seconds
        self.with_gil += seconds - (self.in_kernels - kernels_before)
        self.longest_task = max(self.longest_task, seconds)
        return result

    def _map(self, pool: Pool, function: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
        if len(tasks := list(tasks)) == 1:
            return [function(tasks[0])]
        with self._stage(pool) as clocks:
            return [
                self._run_task(clocks, clocks.index(min(clocks)), partial(function, task))
                for task in tasks
            ]

    def _imap(self, pool: Pool, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator:
        """Streams that feed each other are one stage. All time between their tasks is serial."""
        if clocks := self._streaming.get(pool):
            for task in tasks:
                yield self._run_task(clocks, clocks.index(min(clocks)), partial(function, task))
            return
        with self._stage(pool) as self._streaming[pool]:
            start, tasks_before = perf_counter(), self.in_tasks
            yield from self._imap(pool, function, tasks)
            self.serial += perf_counter() - start - (self.in_tasks - tasks_before)
        del self._streaming[pool]

    def _search(self, search: DepthFirst, pool: Pool, watch: Watch) -> None:
        searchers: dict[int, Searcher] = {}
        for _ in search.each_band(pool):
            self._take_turns(search, pool, searchers)
        watch(search)

    def _take_turns(self, search: DepthFirst, pool: Pool, searchers: dict[int, Searcher]) -> None:
        """The searcher whose clock is furthest behind has the next turn."""
        busy = set(range(pool.n_threads))
        with self._stage(pool) as clocks:
            while busy:
                thread = min(busy, key=clocks.__getitem__)
                if thread not in searchers:
                    task = partial(search.add_searcher, thread)
                    searchers[thread] = self._run_task(clocks, thread, task)
                    continue
                searcher, with_gil = searchers[thread], self.with_gil
                space = searcher.space
                self._run_task(clocks, thread, partial(search.advance, searcher, _TURN_WORK))
                if searcher.space is space:  # It needed no memory, so only the trace made it pause.
                    pause = self.with_gil - with_gil
                    clocks[thread], self.with_gil = clocks[thread] - pause, with_gil
                    self.in_tasks -= pause
                if searcher.is_done:
                    busy &= set(searchers) - {thread} if thread == 0 else busy - {thread}


def trace(cases: Sequence[Case]) -> Iterator[Table]:
    """The time that is serial or holds the GIL, and the speed-up projected for many cores."""
    table = Table("Traces. The speed-ups are projections", ratios=())
    for case in cases:
        matrix = case.baskets.to_scipy()
        for name in ALGORITHMS[1:]:
            call = partial(_mine, matrix, case.min_count, name)
            table.rows.append({"case": case.name, "job": name, **_summary(call)})
    yield table


def trace_file(cases: Sequence[Case]) -> Iterator[Table]:
    """The same, from a CSV file of order lines to itemsets."""
    table = Table("Traces from a file. The speed-ups are projections", ratios=())
    for case in cases:
        with TemporaryDirectory() as folder:
            case.baskets.write_order_lines(path := Path(folder, "orders.csv"))
            call = partial(_read_and_mine, path, case.min_count)
            table.rows.append({"case": case.name, **_summary(call)})
    yield table


def _mine(data: Any, min_count: int, algorithm: Any, n_threads: int) -> object:
    options = {"min_count": min_count, "algorithm": algorithm, "n_threads": n_threads}
    return fastmine.frequent_itemsets(data, **options).to_arrow()


def _read_and_mine(path: Path, min_count: int, n_threads: int) -> object:
    baskets = fastmine.read_transactions(path, basket="order_id", item="sku", n_threads=n_threads)
    return _mine(baskets, min_count, "auto", n_threads)


def _summary(call: Callable[[int], object]) -> dict[str, float]:
    """The shares are of the work as it is cut for two threads."""
    call(2)  # This loads the kernels.
    one, two, *many = (
        min((Trace(call, n_threads) for _ in range(_REPEATS)), key=lambda run: run.projected)
        for n_threads in (1, 2, *CORES)
    )
    return {
        "one thread ms": 1000 * one.total,
        "serial %": 100 * two.serial / two.total,
        "GIL %": 100 * two.with_gil / two.total,
        "longest task ms": 1000 * many[-1].longest_task,
        **{f"{n} cores": one.total / run.projected for n, run in zip(CORES, many, strict=True)},
    }
