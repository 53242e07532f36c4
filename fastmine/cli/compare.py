"""`fastmine compare`."""

from typing import Any

import click

import fastmine
from fastmine.cli.messages import counted
from fastmine.cli.options import SectionedCommand, reading_options, source_of, threads_option
from fastmine.cli.output import SCREEN_ROWS, Output, output_options
from fastmine.cli.recommend import baskets_for
from fastmine.cli.table import print_table


@click.command(cls=SectionedCommand)
@click.argument("rules_file", metavar="RULES")
@click.argument("files", metavar="A B", nargs=2)
@threads_option
@reading_options
@output_options(".parquet, .arrow, .csv, .jsonl or .xlsx")
def compare(
    rules_file: str,
    files: tuple[str, str],
    n_threads: int | None,
    reading: dict[str, Any],
    output: dict[str, Any],
) -> None:
    """Test which saved rules differ between two periods or segments.

    A and B are each a file, a folder or a quoted pattern.

    Both are read with the same flags. Give --customer if you can.

    \b
      fastmine compare rules.parquet june.csv july.csv --basket order --item sku --customer card
    """
    from fastmine.data.spelling import columns_of

    out = Output(**output)
    out.check([rules_file, *files])
    rules, names = fastmine.read_rules(source_of([rules_file])), out.product_names(reading)
    table = rules.compare(*(baskets_for(rules, [file], reading, n_threads) for file in files))
    if names is not None:
        named = rules.relabel(names).to_arrow()
        for side in ("antecedent", "consequent"):
            table = table.set_column(table.column_names.index(side), side, named[side])
    if not out.is_table:
        out.stream(table.schema, table.to_batches(), "rule", n_threads)
        return
    shown = table.sort_by("p_value").slice(0, SCREEN_ROWS).drop_columns("p_value")
    print_table(columns_of(shown), labels=rules.by)
    more = " These differ most clearly; -o FILE saves all." if len(table) > len(shown) else ""
    click.echo(f"{counted(len(table), 'rule')} compared.{more}")
