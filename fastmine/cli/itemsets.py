"""`fastmine itemsets`."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

import fastmine
from fastmine._checks import MAX_RESULTS, one_of
from fastmine.cli.categories import Hierarchy, category_options
from fastmine.cli.messages import counted, note
from fastmine.cli.no_results import why_no_itemsets
from fastmine.cli.options import SectionedCommand, files_argument, reading_options
from fastmine.cli.output import SCREEN_ROWS, Output, order_options, output_options
from fastmine.cli.progress import progress_bar
from fastmine.cli.search import has_threshold, loaded_measures, search_options, with_typed_items
from fastmine.cli.table import print_table
from fastmine.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from fastmine.api.itemsets import Itemsets
    from fastmine.api.transactions import Transactions

_WRITTEN_ON_TRUST = 2_000_000


@click.command(cls=SectionedCommand)
@files_argument
@search_options(
    click.option("--top-k", type=int, metavar="K", help="Keep the K most frequent of each group.")
)
@category_options("aggregate")
@reading_options
@output_options(".parquet, .arrow, .csv, .jsonl, .dat or .xlsx", *order_options("count"))
@click.option("--count", is_flag=True, help="Only count the itemsets of each length.")
def itemsets(
    files: tuple[str, ...],
    search: dict[str, Any],
    hierarchy: dict[str, Any],
    reading: dict[str, Any],
    output: dict[str, Any],
    count: bool,
) -> None:
    """Find the sets of items that occur together.

    FILE is a file, a folder, a pattern, or - for standard input. A terminal shows the most
    frequent itemsets. A pipe or -o gets all of them, streamed in bounded memory.

    --sort, --relabel, --value, --customer, a second -o and .xlsx hold the result in memory instead.

    \b
      fastmine itemsets baskets.csv --min-support 0.01
      fastmine itemsets orders.csv --basket order_id --item sku --min-count 20 -o out.parquet
    """
    if not has_threshold(search):
        raise InputError(
            "Give --min-support, --min-count or --top-k. "
            "`fastmine describe FILE` shows how many itemsets each support gives."
        )
    for name in output.get("sort", ()):
        one_of("sort", name, ("count", "support", "value", "customers"))
    if count and "min_customers" in search:
        raise InputError("--count does not go with --min-customers, which needs every itemset.")
    if count and output.keys() - {"paths", "format"}:
        raise InputError("--count gives no itemsets to sort or relabel.")
    out = Output(**output, shows_all="top_k" in search)
    categories = Hierarchy(reading, **hierarchy)
    out.check([*files, *categories.files])
    names = out.product_names(reading)
    baskets = categories.baskets(files, search.get("n_threads"))
    measures = loaded_measures(baskets)
    search = with_typed_items(search, baskets)
    shows_bar = search.pop("progress", None)
    if not count:
        search.setdefault("max_results", MAX_RESULTS)

    with progress_bar("Counting" if count else "Mining", shows_bar) as advance:
        options: dict[str, Any] = search | {"progress": advance}
        if count:
            n_found = _send_counts(fastmine.count_itemsets(baskets, **options), baskets, out)
        elif out.keeps_rows_as_found and not measures and "min_customers" not in search:
            reader = fastmine.stream_itemsets(baskets, **options)
            batches = _refused_early(reader, baskets, search)
            n_found = out.stream(reader.schema, batches, "itemset", search.get("n_threads"))
        else:
            found, n_found = _wanted_rows(baskets, options, out)
            found = out.arranged(found, "count").with_measures(measures)
            found = found if names is None else found.relabel(names)
            out.send(found, "itemset", "count", total=n_found)
    if not n_found:
        note(why_no_itemsets(baskets, search), kind="Note")


def _refused_early(
    batches: Iterable["pa.RecordBatch"], baskets: "Transactions", search: dict[str, Any]
) -> Iterator["pa.RecordBatch"]:
    """Once a result proves large, count it: passing the limit by writing takes far longer."""
    is_checked = search["max_results"] is None or "top_k" in search
    n_rows = 0
    for batch in batches:
        n_rows += len(batch)
        if n_rows > _WRITTEN_ON_TRUST and not is_checked:
            quickest: dict[str, Any] = search | {"algorithm": "auto"}
            fastmine.count_itemsets(baskets, **quickest)
            is_checked = True
        yield batch


def _wanted_rows(
    baskets: "Transactions", options: dict[str, Any], out: Output
) -> tuple["Itemsets", int]:
    """The itemsets and their number. If only the best are wanted, the rest are just counted."""
    needs_all = "min_customers" in options or {"value", "customers"} & {*out.sort}
    if "top_k" in options or needs_all or (out.head is None and not out.is_table):
        found = fastmine.frequent_itemsets(baskets, **options)
        return found, len(found)
    counts = fastmine.count_itemsets(baskets, **options)
    best = fastmine.frequent_itemsets(baskets, **options, top_k=out.head or SCREEN_ROWS)
    return best, sum(counts.values())


def _send_counts(counts: dict[int, int], baskets: "Transactions", out: Output) -> int:
    import pyarrow as pa

    from fastmine.data.arrow import from_strings

    total = sum(counts.values())
    columns = {"length": list(counts), "itemsets": list(counts.values())}
    if out.is_table:
        print_table(columns)
        click.echo(f"{counted(total, 'itemset')} from {counted(baskets.total_weight, 'basket')}.")
    else:
        # Counts can outgrow every number type of Arrow. They are then written as text.
        kind = pa.int64() if total < 2**63 else pa.string()
        arrays = [from_strings(list(map(str, values))) for values in columns.values()]
        batch = pa.record_batch([arrays[0].cast(pa.int64()), arrays[1].cast(kind)], list(columns))
        out.stream(batch.schema, [batch], "row", 1)
    return total
