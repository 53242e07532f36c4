"""An object in a process of its own, which is killed when a call takes too much time or memory."""

import multiprocessing
import os
import signal
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any

import psutil

_POLL_SECONDS = 0.02


class Stopped(Exception):
    """A call did not finish, and its process is gone. The message says why, in a few words."""


class OverLimit(Stopped):
    """A call passed its limit of time or memory."""


class OverTime(OverLimit):
    """A call passed its limit of time."""


class GuardedProcess:
    def __init__(self, target: object, max_mb: float, start_method: str) -> None:
        context: Any = multiprocessing.get_context(start_method)
        self._max_mb = max_mb
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(target, far_end), daemon=True)
        self._process.start()
        far_end.close()

    def call(self, method: str, *arguments: Any, seconds: float = inf, cut_off: float = inf) -> Any:
        """What the target's `method` returns. Raises `Stopped` otherwise.

        `cut_off` is a second time limit, which leaves out the time spent in the operating system.
        """
        try:
            self._pipe.send((method, arguments))
            with suppress(psutil.NoSuchProcess):  # Then `recv` fails.
                self._wait(seconds, cut_off)
            reply = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            reply = Stopped(f"crashed with status {self._process.exitcode}")
        except OverLimit as reason:
            reply = reason
        if isinstance(reply, Stopped):
            self.close()
            raise reply
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _wait(self, seconds: float, cut_off: float) -> None:
        process = psutil.Process(self._process.pid)
        start, system_before = monotonic(), process.cpu_times().system
        while not self._pipe.poll(_POLL_SECONDS):
            elapsed = monotonic() - start
            if elapsed > seconds:
                raise OverTime(f"over {seconds:.3g} s")
            if elapsed - (process.cpu_times().system - system_before) > cut_off:
                raise OverLimit("cut off")
            if process.memory_info().rss > self._max_mb * 1e6:
                raise OverLimit(f"over {self._max_mb:,.0f} MB")


def _serve(target: object, pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and kills us.
    silence = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(silence, descriptor)
    while True:
        method, arguments = pipe.recv()
        try:
            pipe.send(getattr(target, method)(*arguments))
        except BaseException as error:  # A panic in Rust is not an `Exception`.
            pipe.send(Stopped(f"{type(error).__name__}: {error}".splitlines()[0]))
