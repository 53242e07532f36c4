"""`--strict`, `--verbose` and `--quiet`, which every command takes."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from fastmine.cli.messages import LOG, as_flags, note
from fastmine.errors import DataWarning
from fastmine.io.account import summary_log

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
        level = logging.INFO if verbose else logging.ERROR if quiet else logging.WARNING
        with _logging_at(level), _summing_up_reads(strict, verbose):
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


@contextmanager
def _summing_up_reads(strict: bool, verbose: bool) -> Iterator[None]:
    """Print the line on how each input was read. With `verbose`, the log has it already."""

    def heed(record: Any) -> bool:
        if strict and record.dropped:
            raise DataWarning(f"{record.getMessage()} No flag asked for the {record.dropped[0]}.")
        if not verbose:
            note(as_flags(record.getMessage(), click.get_current_context().command))
        return verbose

    summary_log.setLevel(logging.INFO)
    summary_log.addFilter(heed)
    try:
        yield
    finally:
        summary_log.removeFilter(heed)
        summary_log.setLevel(logging.NOTSET)
