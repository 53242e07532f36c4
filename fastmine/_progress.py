"""The `progress=` option."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = bool | Callable[[float], None]

_STEPS = 1000


@contextmanager
def reporting(progress: Progress, label: str) -> Iterator[Callable[[float], None] | None]:
    """Give the function to call with the fraction done, if any. True draws a bar on stderr."""
    if callable(progress):
        yield progress
        progress(1.0)
    elif progress:
        import click

        with click.progressbar(length=_STEPS, label=label, file=sys.stderr) as bar:
            yield lambda fraction: bar.update(int(fraction * _STEPS) - bar.pos)
            bar.update(_STEPS - bar.pos)
    else:
        yield None
