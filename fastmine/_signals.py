"""Cleaning up before a signal ends the process."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

# From a scheduler, a closed terminal, a limit on CPU time, and Windows' Ctrl-Break.
_NAMES = ("SIGTERM", "SIGHUP", "SIGXCPU", "SIGBREAK")
_ENDINGS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


@contextmanager
def unwinding_on_termination(then: Callable[[int], None] = signal.raise_signal) -> Iterator[None]:
    """Leave the block by an exception when a signal would end the process, and `then` pass it on.

    A signal that the program handles or ignores, as under `nohup`, is left to it.
    """
    received: list[int] = []

    def unwind(number: int, _frame: object) -> NoReturn:
        received.append(number)
        for one in taken:  # A second signal must not cut the clean-up short.
            signal.signal(one, signal.SIG_IGN)
        sys.exit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [one for one in _ENDINGS if is_main and signal.getsignal(one) == signal.SIG_DFL]
    try:
        for one in taken:
            signal.signal(one, unwind)
        yield
    finally:
        for one in taken:
            signal.signal(one, signal.SIG_DFL)
        if received:
            then(received[0])
