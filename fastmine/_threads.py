"""A thread pool that lives for one call.

Numba's own pools break under fork and under concurrent callers, and so does any pool that
outlives a call. Kernels release the GIL and return within moments, so plain threads run them in
parallel and Ctrl-C is served between two kernel calls.

A sleeping core can take 0.1 ms to wake, so the caller waits for tasks, and never for a helper to
start or to end. That is why helpers are not `threading.Thread`s, whose `start` waits.
"""

import math
import os
from _thread import LockType, allocate_lock, start_new_thread
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

from fastmine._cgroups import cpu_quota
from fastmine._checks import whole_number

Task = TypeVar("Task")
Result = TypeVar("Result")

_Outcome = SimpleQueue[tuple[Any, BaseException | None]]  # Gets a result or an error, once.

MAX_THREADS = 256


def thread_count(n_threads: int | None = None) -> int:
    """`n_threads`, else FASTMINE_NUM_THREADS, else the CPUs that this process may use."""
    if n_threads is not None:
        wanted = whole_number("n_threads", n_threads)
    elif text := os.environ.get("FASTMINE_NUM_THREADS", "").strip():
        wanted = whole_number("FASTMINE_NUM_THREADS", int(text) if text.isdecimal() else text)
    elif hasattr(os, "sched_getaffinity"):
        wanted = min(len(os.sched_getaffinity(0)), _threads_in_quota())
    else:
        wanted = os.cpu_count() or 1
    return min(wanted, MAX_THREADS)


@cache
def _threads_in_quota() -> int:
    """A container sees all of its host's CPUs, and is paused when it has spent its share."""
    return math.ceil(min(cpu_quota(), MAX_THREADS))


def even_spans(size: int, n_spans: int) -> list[tuple[int, int]]:
    """`range(size)` cut into `n_spans` (start, stop) pairs of nearly equal length."""
    return [(size * i // n_spans, size * (i + 1) // n_spans) for i in range(n_spans)]


class Pool:
    """Runs tasks on the calling thread and up to `n_threads - 1` helpers, started on demand."""

    def __init__(self, n_threads: int | None = None) -> None:
        if n_threads is not None:
            self.n_threads = thread_count(n_threads)
        self.cancelled = False  # Long tasks read this between kernel calls, and return.
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._helpers: list[LockType] = []  # Each holds its lock while it has a job.
        self._n_wanted, self._starting = 0, allocate_lock()

    @cached_property
    def n_threads(self) -> int:
        """The default is looked up only when there is more than one task."""
        return thread_count()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._starting:
            self.cancelled, self._n_wanted = True, 0
        while self._helpers and self._run_a_job():  # It does nothing now, but frees its arrays.
            pass
        helpers, self._helpers = self._helpers, []
        for _helper in helpers:
            self._jobs.put(None)
        _wait_for(helpers)

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
        """The results in task order. The first error cancels the pool and is raised here."""
        tasks = list(tasks)
        if len(tasks) == 1:
            return [function(tasks[0])]
        if (n_helpers := min(self.n_threads, len(tasks)) - 1) <= 0:
            return [function(task) for task in tasks]

        results: list[Any] = [None] * len(tasks)
        errors: list[BaseException] = []
        tickets = count()
        turns: list[LockType] = []

        def take_tasks() -> None:
            with (turn := allocate_lock()):
                turns.append(turn)
                try:
                    while not self.cancelled and (ticket := next(tickets)) < len(tasks):
                        results[ticket] = function(tasks[ticket])
                except BaseException as error:
                    errors.append(error)
                    self.cancelled = True

        for _ in range(n_helpers):
            self._jobs.put(take_tasks)
        self._have_helpers(n_helpers)
        take_tasks()
        _wait_for(turns)
        if errors:
            raise errors[0]
        return results

    def imap(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """As `map`, but only a few tasks ahead of the caller, who makes the tasks as they are due.

        Errors are raised in order, those in making a task too. The tasks may come from another
        `imap` of this pool.
        """
        pending: deque[_Outcome] = deque()

        def run(task: Task, outcome: _Outcome) -> None:
            try:
                outcome.put((None if self.cancelled else function(task), None))
            except BaseException as error:
                outcome.put((None, error))

        def next_result() -> Result:
            while pending[0].empty() and self._run_a_job():
                pass
            result, error = pending.popleft().get()
            if error is not None:
                raise error
            return result

        def submitted() -> Iterator[_Outcome]:
            try:
                for task in tasks:
                    self._jobs.put(partial(run, task, outcome := _Outcome()))
                    self._have_helpers(min(len(pending), self.n_threads - 1))
                    yield outcome
            except Exception as error:
                (outcome := _Outcome()).put((None, error))
                yield outcome

        for outcome in submitted():
            pending.append(outcome)
            if len(pending) >= self.n_threads * 3 // 2:
                yield next_result()
        while pending:
            yield next_result()

    def _run_a_job(self) -> bool:
        """On the calling thread. False if none was waiting."""
        try:
            job = self._jobs.get_nowait()
        except Empty:
            return False
        if job is None:  # The pool has closed, and a helper is yet to hear of it.
            self._jobs.put(None)
        else:
            job()
        return job is not None

    def _have_helpers(self, n_helpers: int) -> None:
        self._n_wanted = max(self._n_wanted, n_helpers)
        self._add_helper()

    def _add_helper(self) -> None:
        with self._starting:
            if len(self._helpers) < self._n_wanted:
                start_new_thread(self._serve, (at_work := allocate_lock(),))
                self._helpers.append(at_work)

    def _serve(self, at_work: LockType) -> None:
        # Each helper starts the next while jobs wait, so a short call on many cores starts few.
        if self._jobs.qsize() > 1:
            with suppress(RuntimeError):  # If the system has no more threads, these will do.
                self._add_helper()
        while job := self._jobs.get():
            with at_work:
                job()
                del job  # An idle helper must not keep the job's arrays alive.


def _wait_for(locks: list[LockType]) -> None:
    for lock in locks:
        with lock:
            pass
