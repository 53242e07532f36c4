"""`fastmine bench`."""

from collections.abc import Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

import click

from fastmine._checks import number_between
from fastmine._extras import import_extra
from fastmine.cli.destinations import check_destination
from fastmine.cli.messages import counted, note
from fastmine.cli.options import (
    bundle,
    files_argument,
    read_baskets,
    reading_options,
    threads_option,
)
from fastmine.cli.search import share
from fastmine.cli.table import print_table
from fastmine.errors import InputError

if TYPE_CHECKING:
    from fastmine.bench.comparison import Comparison
    from fastmine.bench.inputs import CodedBaskets
    from fastmine.bench.miners import Contender

_ANSWERS_DIFFER = 1
_ABOVE_ZERO = click.FloatRange(0, min_open=True)


@click.command()
@files_argument
@click.option("--min-support", type=share, multiple=True, help="A threshold. May be repeated.")
@click.option("--min-count", type=int, multiple=True, metavar="N", help="The same, in baskets.")
@bundle(
    "goal",
    click.option("--kind", type=click.Choice(["all", "closed", "maximal"]), help="Default: all."),
    click.option("--min-confidence", type=share, help="Compare rules, not itemsets."),
    click.option(
        "--every-split", is_flag=True, help="With --min-confidence: consequents of any size."
    ),
)
@click.option(
    "--only",
    multiple=True,
    metavar="NAME",
    help="A library (pyfim), an algorithm (eclat) or both (pyfim.eclat). May be repeated.",
)
@bundle(
    "limits",
    click.option(
        "--time-limit",
        "max_seconds",
        type=_ABOVE_ZERO,
        metavar="SECONDS",
        help="For each run. Default: 60.",
    ),
    click.option(
        "--memory-limit",
        "max_mb",
        type=_ABOVE_ZERO,
        metavar="MB",
        help="For each process. Default: half of what is free.",
    ),
    click.option(
        "--repeats",
        type=click.IntRange(1),
        metavar="N",
        help="The most runs to take the best of. Default: 5.",
    ),
    threads_option,
)
@click.option("--json", "json_path", metavar="FILE", help="Also write the results as .json.")
@click.option("--plot", metavar="FILE", help="Also draw time and memory, as .png, .svg or .pdf.")
@reading_options
def bench(
    files: Sequence[str],
    min_support: Sequence[float],
    min_count: Sequence[int],
    goal: dict[str, Any],
    only: Sequence[str],
    limits: dict[str, Any],
    json_path: str | None,
    plot: str | None,
    reading: dict[str, Any],
) -> None:
    """Compare algorithms and libraries on your own data.

    Runs fastmine's algorithms, and those of pyfim, rusket, mlxtend and efficient-apriori where
    installed, each in its own process, and checks that they give the same answer.

    Give at least one threshold; each makes a table of its own. The exit status is 1 if the answers
    differ, but not if a miner fails or passes a limit.
    """
    from fastmine._threads import thread_count
    from fastmine.bench.comparison import Comparison
    from fastmine.bench.machine import facts, summary
    from fastmine.bench.miners import Task, compile_mining_kernels
    from fastmine.bench.runner import RunLimits
    from fastmine.io.targets import format_of
    from fastmine.search.query import Query, count_for

    _check_goal(goal, bool(min_support or min_count))
    supports = [Query(min_support=support).min_support or 1 for support in min_support]
    counts = {Query(min_count=count).min_count or 1 for count in min_count}
    limits["n_threads"] = thread_count(limits.get("n_threads"))
    settings = RunLimits(**limits)
    miners = _choose_miners(only, Task(1, **goal).goal, settings.n_threads)
    for path, extensions in ((json_path, ("json",)), (plot, ("png", "svg", "pdf"))):
        if path:
            format_of(path, extensions)
            check_destination(path, files)
    if plot:
        import_extra("matplotlib", extra="plot")

    compile_mining_kernels()
    baskets, read_seconds = _read(files, reading)
    counts |= {count_for(support, len(baskets)) for support in supports}
    report = Comparison(baskets, read_seconds, miners, settings)
    click.echo(summary(**facts(miner.library for miner in miners)))
    click.echo(f"{counted(len(baskets), 'basket')}, {counted(baskets.n_items, 'item')}\n")
    for count in sorted(counts, reverse=True):
        _show(report.add(Task(count, **goal)))
    _save(report, json_path, plot)
    if not report.answers_agree:
        note("The answers differ: see the rows marked DIFFERS.", kind="Error")
        raise click.exceptions.Exit(_ANSWERS_DIFFER)


def _check_goal(goal: dict[str, Any], has_threshold: bool) -> None:
    if not has_threshold:
        raise click.UsageError("Give --min-support or --min-count, once for each threshold.")
    number_between("min_confidence", goal.get("min_confidence", 0), 0, 1)
    if "min_confidence" not in goal and goal.get("every_split"):
        raise click.UsageError("--every-split is for rules: give --min-confidence too.")
    if "min_confidence" in goal and goal.get("kind", "all") != "all":
        raise click.UsageError("Rules come from all itemsets: leave out --kind.")


def _choose_miners(only: Sequence[str], goal: str, n_threads: int | None) -> list["Contender"]:
    from fastmine.bench.miners import PEERS, Fastmine
    from fastmine.search.query import ALGORITHMS

    miners = [*(Fastmine(algorithm, n_threads) for algorithm in ALGORITHMS), *PEERS]
    capable = [miner for miner in miners if miner.can_find(goal)]
    for name in only:
        if not any(miner.answers_to(name) and miner.is_installed for miner in capable):
            choices = ", ".join(miner.name for miner in capable if miner.is_installed)
            raise InputError(
                f"No installed miner called {name!r} can do this. These can: {choices}."
            )
    wanted = [miner for miner in capable if not only or any(map(miner.answers_to, only))]
    if absent := dict.fromkeys(miner.library for miner in wanted if not miner.is_installed):
        note(f"To compare with more libraries: pip install {' '.join(absent)}", kind="Note")
    return [miner for miner in wanted if miner.is_installed]


def _read(files: Sequence[str], reading: dict[str, Any]) -> tuple["CodedBaskets", float]:
    from fastmine.bench.inputs import CodedBaskets

    start = perf_counter()
    baskets = read_baskets(files, reading)
    seconds = perf_counter() - start
    if baskets.weights is not None or baskets.groups is not None:
        raise InputError("Other libraries have no weights or groups, so these cannot be compared.")
    if not baskets.n_entries:
        raise InputError("The baskets hold no items, so there is nothing to compare.")
    return CodedBaskets(baskets.matrix.offsets, baskets.matrix.codes, baskets.n_items), seconds


def _show(results: list[dict[str, Any]]) -> None:
    def column(key: str, scale: int = 1) -> list[Any]:
        return [one[key] * scale if key in one else None for one in results]

    click.echo("Minimum count {min_count:,} (support {min_support:.3g})".format(**results[0]))
    times = {f"{step} ms": column(f"{step}_seconds", 1000) for step in ("read", "mine", "output")}
    rest = {"relative": "relative_time", "peak MB": "peak_mb", "answer": "status"}
    shown = {name: column(name) for name in ("miner", "rows")} | times
    print_table(shown | {name: column(key) for name, key in rest.items()})


def _save(report: "Comparison", json_path: str | None, plot: str | None) -> None:
    import json

    from fastmine.bench.plot import draw_results
    from fastmine.io.targets import extension_of, writing

    if json_path:
        with writing(json_path) as file:
            file.write(json.dumps(report.to_dict(), indent=1).encode() + b"\n")
    if plot:
        with writing(plot) as file:
            draw_results(report.results).savefig(file, format=extension_of(plot), dpi=150)
