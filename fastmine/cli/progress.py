"""Signs of life during long work."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial

from fastmine._progress import reporting
from fastmine.cli.messages import is_quiet, note

_QUIET_SECONDS = 0.5  # Work that ends sooner shows no bar.
_COMPILING = "Compiling for this machine. It takes some seconds, and happens once."


@contextmanager
def progress_bar(label: str, shown: bool | None = None) -> Iterator[Callable[[float], None]]:
    """Give a function that takes the fraction done. By default only a terminal shows the bar."""
    is_wanted = sys.stderr.isatty() and not is_quiet() if shown is None else shown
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


@contextmanager
def announcing_compiles() -> Iterator[None]:
    """Say why a first run is slow, once, in place of the log's line for each kernel."""
    say = cache(partial(note, _COMPILING, kind="Note"))
    log = logging.getLogger("fastmine.compile")
    with ExitStack() as stack:
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.INFO)
        log.addFilter(in_place := lambda _: bool(say()))
        stack.callback(log.removeFilter, in_place)
        yield
