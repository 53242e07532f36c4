"""`python -m benchmarks`: the mining tables, with every answer checked."""

import json
from pathlib import Path

import click

from benchmarks.cases import CASES, SUITES
from benchmarks.chart import draw_ratios
from benchmarks.mining import (
    against_itself,
    against_peers,
    mlxtend_layer,
    small_calls,
    startup,
    trace,
)
from benchmarks.mining.measure import WrongAnswer
from fastmine.bench import machine
from fastmine.bench.miners import PEERS, compile_mining_kernels

TABLES = {
    table.__name__.replace("_", "-"): table
    for table in (
        against_peers.auto,
        against_peers.algorithms,
        against_peers.kinds,
        against_peers.rules,
        against_peers.inputs,
        against_peers.python_peers,
        against_peers.pure_python,
        against_itself.choice,
        against_itself.top_k,
        against_itself.threads,
        trace.trace,
        trace.trace_file,
        against_itself.scaling,
        against_itself.streaming,
        small_calls.small,
        startup.startup,
        mlxtend_layer.mlxtend,
    )
}
_LISTING = "\n".join(f"{name:<14}{table.__doc__.splitlines()[0]}" for name, table in TABLES.items())
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(epilog=f"\b\nTables:\n{_LISTING}\n\nCases: {', '.join(CASES)}.")
@click.argument("names", metavar="[TABLE]...", nargs=-1, type=click.Choice([*TABLES, "all"]))
@click.option(
    "-c",
    "--case",
    "case_names",
    metavar="NAME",
    multiple=True,
    type=click.Choice([*CASES, *SUITES]),
    help=f"A case, or a suite: {' or '.join(SUITES)}. May be repeated. Default: every case.",
)
@click.option("--json", "json_path", type=_FILE, help="Also write the tables as JSON.")
@click.option("--chart", type=_FILE, help="Also draw the ratios, as .svg or .png.")
def main(
    names: tuple[str, ...], case_names: tuple[str, ...], json_path: Path | None, chart: Path | None
) -> None:
    """Print each TABLE, or all. The default is auto. Run nothing else meanwhile.

    The public data sets are used when FASTMINE_DATA names their folder.
    """
    chosen = [case for name in case_names or CASES for case in SUITES.get(name) or [CASES[name]]]
    context = machine.facts(peer.library for peer in PEERS)
    click.echo(machine.summary(**context))
    compile_mining_kernels()
    tables = []
    try:
        for name in TABLES if "all" in names else names or ["auto"]:
            for table in TABLES[name](chosen):
                click.echo(f"\n{table}")
                tables.append(table)
    except WrongAnswer as error:
        raise click.ClickException(str(error)) from error
    if json_path:
        document = context | {"tables": [table.to_dict() for table in tables]}
        json_path.write_text(json.dumps(document, indent=1) + "\n")
    if chart:
        draw_ratios(tables, chart)


if __name__ == "__main__":
    main()
