"""`fastmine recommend`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import fastmine
from fastmine.cli.messages import counted, note
from fastmine.cli.options import (
    SectionedCommand,
    bundle,
    files_argument,
    read_baskets,
    reading_options,
    source_of,
    threads_option,
)
from fastmine.cli.output import SCREEN_ROWS, Output, output_options
from fastmine.cli.search import items_option
from fastmine.cli.table import print_table
from fastmine.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from fastmine.api.rules import Rules
    from fastmine.api.transactions import Transactions


@click.command(cls=SectionedCommand)
@click.argument("rules_file", metavar="RULES")
@files_argument
@bundle(
    "choice",
    click.option("-k", "--k", type=int, metavar="K", help="Items for each basket. Default: 5."),
    click.option("--rank-by", metavar="MEASURE", help="The score. Default: confidence."),
    click.option(
        "--fallback", type=click.Choice(["popular"]), help="Fill up with the most frequent items."
    ),
    items_option("--exclude", "Never offer this item."),
)
@click.option("--hit-rate", is_flag=True, help="Only measure how often a hidden item comes back.")
@click.option("--explain", is_flag=True, help="Add each rule's antecedent, as the table does.")
@threads_option
@reading_options
@output_options(".parquet, .arrow, .csv, .jsonl or .xlsx")
def recommend(
    rules_file: str,
    files: tuple[str, ...],
    choice: dict[str, Any],
    hit_rate: bool,
    explain: bool,
    n_threads: int | None,
    reading: dict[str, Any],
    output: dict[str, Any],
) -> None:
    """Suggest items for each basket, from saved rules.

    RULES is a .parquet or .arrow file that `fastmine rules -o` wrote.

    Save the rules without --relabel, so that their items match the baskets. If they have groups,
    the baskets are read with the same --by. The rules' items count as --known-items.

    \b
      fastmine recommend rules.parquet carts.csv -k 3 -o offers.csv
      echo pasta,milk | fastmine recommend rules.parquet -
    """
    out = Output(**output)
    out.check([rules_file, *files])
    rules = fastmine.read_rules(source_of([rules_file]))
    names = out.product_names(reading)
    baskets = baskets_for(rules, files, reading, n_threads)
    if hit_rate:
        if "exclude" in choice or output:
            raise InputError("--hit-rate prints a few shares. It takes no --exclude and no output.")
        rates = rules.hit_rate(baskets, **choice)
        print_table({name: [value] for name, value in rates._asdict().items()})
        return
    offers = rules.recommend(baskets, **choice)

    total = len(offers)
    offers = offers.slice(0, SCREEN_ROWS) if out.is_table else offers
    if names is not None:
        offers, rules = _relabelled(offers, rules, names)
    if explain or out.is_table:
        offers = offers.append_column("antecedent", _antecedents(offers, rules))

    if out.is_table:
        from fastmine.data.spelling import columns_of

        shown = offers.drop_columns("rule")
        print_table(columns_of(shown), labels=[*shown.column_names[:-4], "item"])
        more = " These are the first; -o FILE saves all." if total > len(offers) else ""
        click.echo(
            f"{counted(total, 'recommendation')} for {counted(len(baskets), 'basket')}.{more}"
        )
    else:
        out.stream(offers.schema, offers.to_batches(), "recommendation", n_threads)
    if not total:
        reason = (
            "no rule adds an item to any of these baskets" if len(rules) else "there are no rules"
        )
        note(f"No recommendations: {reason}.", kind="Note")


def baskets_for(
    rules: "Rules", files: Sequence[str], reading: dict[str, Any], n_threads: int | None
) -> "Transactions":
    """The baskets in `files`, read with the groups and the items that the rules know of."""
    implied = {"known_items": rules.origin.labels.to_pylist()} | (
        {"by": rules.by} if rules.by else {}
    )
    return read_baskets(files, implied | reading, n_threads)


def _antecedents(offers: "pa.Table", rules: "Rules") -> "pa.ChunkedArray":
    """Only the rules that made an offer are spelt out. A popular item has none."""
    from fastmine.data import arrow

    numbers = arrow.plain(offers["rule"]).dictionary_encode()
    return rules[arrow.to_numpy(numbers.dictionary)]["antecedent"].take(numbers.indices)


def _relabelled(
    offers: "pa.Table", rules: "Rules", names: "pa.Table"
) -> tuple["pa.Table", "Rules"]:
    import pyarrow.compute as pc

    renamed = rules.relabel(names)
    old, new = renamed.origin.labels_in_data, renamed.origin.labels
    if old is not None:
        items = new.take(pc.index_in(offers["item"], value_set=old))
        offers = offers.set_column(offers.column_names.index("item"), "item", items)
    return offers, renamed
