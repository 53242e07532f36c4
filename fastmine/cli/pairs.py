"""`fastmine partners` and `fastmine substitutes`."""

from collections.abc import Callable
from typing import Any

import click

import fastmine
from fastmine.cli.categories import Hierarchy, category_options
from fastmine.cli.messages import note
from fastmine.cli.options import (
    SectionedCommand,
    bundle,
    files_argument,
    reading_options,
    threads_option,
)
from fastmine.cli.output import Output, output_options
from fastmine.cli.search import loaded_measures, share

_FORMATS = ".parquet, .arrow, .csv, .jsonl, .dat, .xlsx or an .html report"
_k_option = click.option("-k", "--k", type=int, metavar="K", help="For each item. Default: 10.")


@click.command(cls=SectionedCommand)
@files_argument
@bundle(
    "search",
    _k_option,
    click.option("--rank-by", metavar="MEASURE", help="Default: confidence."),
    click.option("--min-count", type=int, metavar="N", help="The fewest shared baskets."),
    threads_option,
    section="Search",
)
@category_options("across", "aggregate", "categories")
@reading_options
@output_options(_FORMATS)
def partners(search: dict[str, Any], **others: Any) -> None:
    """Find each item's partners: "customers also bought".

    \b
      fastmine partners orders.csv --basket order_id --item sku -k 5 -o also_bought.parquet
    """
    best_by = search.get("rank_by", "confidence")
    _find(fastmine.partners, search, best_by, "No two items share enough baskets.", **others)


@click.command(cls=SectionedCommand)
@files_argument
@bundle(
    "search",
    _k_option,
    click.option("--alpha", type=share, help="The level of the test. Default: 0.05."),
    threads_option,
    section="Search",
)
@category_options("within", "aggregate", "categories")
@reading_options
@output_options(_FORMATS)
def substitutes(search: dict[str, Any], **others: Any) -> None:
    """Find items that meet significantly less often than expected.

    \b
      fastmine substitutes orders.csv --basket order_id --item sku --within departments.csv
    """
    _find(fastmine.substitutes, search, "p_adjusted", "Chance could explain every pair.", **others)


def _find(
    find: Callable[..., Any],
    search: dict[str, Any],
    best_by: str,
    why_none: str,
    *,
    files: tuple[str, ...],
    hierarchy: dict[str, Any],
    reading: dict[str, Any],
    output: dict[str, Any],
) -> None:
    out, categories = Output(**output), Hierarchy(reading, **hierarchy)
    out.check([*files, *categories.files], reports=True)
    names, mappings = out.product_names(reading), categories.search
    baskets = categories.baskets(files, search.get("n_threads"))
    found = categories.shown(find(baskets, **search, **mappings))
    found = found.with_measures(loaded_measures(baskets))
    out.send(found if names is None else found.relabel(names), "rule", best_by, total=len(found))
    if not len(found):
        note(why_none, kind="Note")
