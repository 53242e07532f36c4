"""Signs of life during long work."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from fastmine.cli.messages import note

_QUIET_SECONDS = 0.5  # Work that ends sooner shows no bar.
_STEPS = 1000


@contextmanager
def progress_bar(label: str, shown: bool | None = None) -> Iterator[Callable[[float], None]]:
    """Give a function that takes the fraction done. By default only a terminal shows the bar."""
    started = time.monotonic()
    bar: Any = None

    def advance(fraction: float) -> None:
        nonlocal bar
        if shown is False or time.monotonic() - started < _QUIET_SECONDS:
            return
        if bar is None:
            if not (shown or sys.stderr.isatty()):
                return
            bar = stack.enter_context(
                click.progressbar(length=_STEPS, label=label, file=sys.stderr)
            )
        bar.update(max(int(fraction * _STEPS) - bar.pos, 0))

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
