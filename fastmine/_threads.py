"""A thread pool that lives for one call.

Numba's own pools break under fork and under concurrent callers, and so does any pool that
outlives a call. Kernels release the GIL and return within moments, so plain threads run them in
parallel and Ctrl-C is served between two kernel calls.
"""

import math
import os
import threading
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
        self._helpers: list[threading.Thread] = []
        self._n_wanted, self._starting = 0, threading.Lock()

    @cached_property
    def n_threads(self) -> int:
        """The default is looked up only when there is more than one task."""
        return thread_count()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._starting:
            self.cancelled, self._n_wanted = True, 0
        # One more for a helper whose start Ctrl-C cut short. It runs, but was never listed.
        for _helper in range(len(self._helpers) + 1):
            self._jobs.put(None)
        for helper in self._helpers:
            helper.join()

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
        finished: SimpleQueue[None] = SimpleQueue()

        def take_tasks() -> None:
            try:
                while not self.cancelled and (ticket := next(tickets)) < len(tasks):
                    results[ticket] = function(tasks[ticket])
            except BaseException as error:
                errors.append(error)
                self.cancelled = True
            finished.put(None)

        self.start(take_tasks, copies=n_helpers)
        take_tasks()
        for _ in range(n_helpers + 1):
            finished.get()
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
            with suppress(Empty):
                while pending[0].empty() and (job := self._jobs.get_nowait()):
                    job()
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

    def start(self, job: Callable[[], None], *, copies: int) -> None:
        """Run `job` on `copies` helpers, without waiting for them."""
        for _ in range(copies):
            self._jobs.put(job)
        self._have_helpers(copies)

    def _have_helpers(self, n_helpers: int) -> None:
        self._n_wanted = max(self._n_wanted, n_helpers)
        self._add_helper()

    def _add_helper(self) -> None:
        with self._starting:
            if len(self._helpers) < self._n_wanted:
                helper = threading.Thread(target=self._serve, name="fastmine", daemon=True)
                helper.start()
                self._helpers.append(helper)

    def _serve(self) -> None:
        # Each helper starts the next while jobs wait, so a short call on many cores starts few.
        if self._jobs.qsize() > 1:
            with suppress(RuntimeError):  # If the system has no more threads, these will do.
                self._add_helper()
        while job := self._jobs.get():
            job()
            del job  # An idle helper must not keep the job's arrays alive.
