"""The `progress=` option."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Report = Callable[[float], None]
Progress = bool | Report

_STEPS = 1000
_SILENCE = nullcontext()


def reporting(progress: Progress, label: str) -> AbstractContextManager[Report | None]:
    """Give the function to call with the fraction done, if any. True draws a bar on stderr."""
    return _calling(progress) if callable(progress) else _bar(label) if progress else _SILENCE


@contextmanager
def _calling(report: Report) -> Iterator[Report]:
    yield report
    report(1.0)


@contextmanager
def _bar(label: str) -> Iterator[Report]:
    import click

    with click.progressbar(length=_STEPS, label=label, file=sys.stderr) as bar:
        yield lambda fraction: bar.update(int(fraction * _STEPS) - bar.pos)
        bar.update(_STEPS - bar.pos)
