"""Signs of life during long work."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from fastmine._progress import reporting
from fastmine.cli.messages import note

_QUIET_SECONDS = 0.5  # Work that ends sooner shows no bar.


@contextmanager
def progress_bar(label: str, shown: bool | None = None) -> Iterator[Callable[[float], None]]:
    """Give a function that takes the fraction done. By default only a terminal shows the bar."""
    is_wanted = sys.stderr.isatty() if shown is None else shown
    due = time.monotonic() + _QUIET_SECONDS
    bar: Callable[[float], None] | None = None

    def advance(fraction: float) -> None:
        nonlocal bar
        if is_wanted and not bar and fraction < 1 and time.monotonic() > due:
            bar = stack.enter_context(reporting(True, label))
        if bar and fraction < 1:
            bar(fraction)
        elif bar:
            stack.close()  # Now, so that the next message gets a line of its own.
            bar = None

    with ExitStack() as stack:
        yield advance


class _CompileNote(logging.Handler):
    said = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.said:
            self.said = True
            note(
                "Compiling for this machine. It takes some seconds, and happens once.", kind="Note"
            )


@contextmanager
def announcing_compiles() -> Iterator[None]:
    """Say why a first run is slow."""
    log, handler = logging.getLogger("fastmine.compile"), _CompileNote()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
