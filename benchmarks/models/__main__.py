"""`python -m benchmarks.models`: the linear models' tables, with every objective checked."""

import json
import warnings
from fnmatch import fnmatch
from pathlib import Path

import click

from benchmarks.models import serving, tables
from benchmarks.models.peers import LIBRARIES
from benchmarks.models.problems import PROBLEMS
from fastmine.bench import machine

TABLES = {
    table.__name__: table
    for table in (
        tables.peers,
        tables.cv,
        tables.sgd,
        tables.python,
        tables.bound,
        tables.memory,
        serving.predict,
        serving.stream,
    )
}
_LISTING = "\n".join(f"{name:<8}{table.__doc__}" for name, table in TABLES.items())


@click.command(epilog=f"\b\nTables:\n{_LISTING}")
@click.argument("names", metavar="[TABLE]...", nargs=-1, type=click.Choice([*TABLES, "all"]))
@click.option(
    "-c", "--case", "patterns", multiple=True, help="Problems, such as 'tall/*' or '*/lasso'."
)
@click.option("--rounds", type=click.IntRange(1), default=3, help="Turns for each contender.")
@click.option("--json", "json_path", type=Path, help="Also write the tables as JSON.")
def main(
    names: tuple[str, ...], patterns: tuple[str, ...], rounds: int, json_path: Path | None
) -> None:
    """Print each TABLE, or all. The default is peers. Run nothing else meanwhile.

    The public data sets are used when FASTMINE_DATA names their folder.
    """
    chosen = [one for one in PROBLEMS if any(fnmatch(one.name, p) for p in patterns or "*")]
    if not chosen:
        raise click.UsageError(f"The problems are: {', '.join(one.name for one in PROBLEMS)}.")
    warnings.simplefilter("ignore")
    context = machine.facts(LIBRARIES)
    click.echo(machine.summary(**context))
    results = []
    for name in TABLES if "all" in names else names or ["peers"]:
        results.append(TABLES[name](chosen, rounds))
        click.echo(f"\n{results[-1]}")
    if json_path:
        document = context | {"tables": [table.to_dict() for table in results]}
        json_path.write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    main()
