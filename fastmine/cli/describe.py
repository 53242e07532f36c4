"""`fastmine describe`."""

from typing import Any

import click

from fastmine.cli.options import (
    SectionedCommand,
    bundle,
    files_argument,
    read_baskets,
    reading_options,
    threads_option,
)


@click.command(cls=SectionedCommand)
@files_argument
@reading_options
@bundle(
    "extent",
    click.option("--top", type=int, metavar="N", help="How many items to list. Default: 10."),
    click.option(
        "--seconds", type=float, metavar="S", help="Time for counting itemsets. Default: 1."
    ),
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@threads_option
def describe(
    files: tuple[str, ...],
    reading: dict[str, Any],
    extent: dict[str, Any],
    as_json: bool,
    n_threads: int | None,
) -> None:
    """Check how baskets are read, and choose a threshold.

    Gives their sizes, the top items, what reading dropped or merged, and how many itemsets a
    ladder of supports would give.
    """
    import json

    description = read_baskets(files, reading, n_threads).describe(**extent)
    click.echo(json.dumps(description.to_dict(), default=str) if as_json else repr(description))
