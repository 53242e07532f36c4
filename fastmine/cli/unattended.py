"""`--strict`, `--verbose` and `--quiet`, which every command takes."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from fastmine.cli.messages import LOG, note
from fastmine.errors import DataWarning

_FLAGS = {
    ("--strict",): "Fail where the data looks unintended, or a line would be dropped unasked.",
    ("--verbose", "-v"): "Log what was read, found and written, with times.",
    ("--quiet", "-q"): "Print no notes and no progress, only errors.",
}


def with_flags(command: click.Command) -> click.Command:
    """`command`, which now obeys the three flags without seeing them."""
    run: Any = command.callback

    def obey(strict: bool, verbose: bool, quiet: bool, **given: Any) -> None:
        if verbose and quiet:
            raise click.UsageError("Give --verbose or --quiet, not both.")
        if strict:
            warnings.simplefilter("error", DataWarning)
        with _logging_at(logging.INFO if verbose else logging.ERROR if quiet else logging.WARNING):
            run(**given)

    command.params += [click.Option(flag, is_flag=True, help=text) for flag, text in _FLAGS.items()]
    command.callback = obey
    return command


class _AsNotes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(self.format(record))


@contextmanager
def _logging_at(level: int) -> Iterator[None]:
    handler, previous = _AsNotes(level), LOG.level
    handler.setFormatter(logging.Formatter("%(asctime)s %(name)s %(message)s"))
    LOG.setLevel(level)
    LOG.addHandler(handler)
    try:
        yield
    finally:
        LOG.removeHandler(handler)
        LOG.setLevel(previous)
