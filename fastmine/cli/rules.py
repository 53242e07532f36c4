"""`fastmine rules`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import fastmine
from fastmine._checks import number_between, one_of
from fastmine.cli.categories import Hierarchy, category_options
from fastmine.cli.messages import counted, note
from fastmine.cli.no_results import why_no_rules
from fastmine.cli.options import (
    SectionedCommand,
    bundle,
    files_argument,
    reading_options,
)
from fastmine.cli.output import Output, order_options, output_options
from fastmine.cli.progress import progress_bar
from fastmine.cli.search import (
    has_threshold,
    items_option,
    limit,
    loaded_measures,
    search_options,
    share,
    with_typed_items,
)
from fastmine.errors import InputError

if TYPE_CHECKING:
    from fastmine.api.rules import Rules
    from fastmine.data.baskets import Baskets

_search_options = search_options(
    click.option(
        "--min-confidence",
        type=share,
        help="The least share of the antecedent's baskets that hold the consequent.",
    ),
    click.option("--min-lift", type=float, metavar="X", help="The least lift; 1 is chance."),
    click.option(
        "--top-k",
        type=int,
        metavar="K",
        help="Keep K rules of each group: the best by --rank-by, or with no least support or "
        "count the most frequent.",
    ),
    click.option("--rank-by", metavar="MEASURE", help="For --top-k. Default: confidence."),
    items_option("--antecedent", "An item allowed before the arrow."),
    items_option("--consequent", "An item allowed after the arrow."),
    click.option(
        "--max-consequent",
        type=limit,
        metavar="N",
        help="The most items after the arrow, or 'none'. Default: 1.",
    ),
)

_refining_options = bundle(
    "refining",
    click.option(
        "--prune",
        is_flag=True,
        default=None,
        help="Drop a rule if a shorter one with its consequent is as confident.",
    ),
    click.option(
        "--significant", is_flag=True, default=None, help="Drop what chance could explain."
    ),
    click.option(
        "--test",
        type=click.Choice(["adjusted", "fisher"]),
        metavar="NAME",
        help="adjusted (the default) allows for basket size and customers, and fisher does not.",
    ),
    click.option("--alpha", type=share, help="The level of that test. Default: 0.05."),
    click.option(
        "--adjust",
        type=click.Choice(["holm", "bonferroni", "bh", "none"]),
        metavar="NAME",
        help="Its correction: holm (the default), bonferroni, bh or none.",
    ),
    click.option(
        "--evaluate",
        metavar="FILE",
        multiple=True,
        help="Recount the rules, and test them, on other baskets of the same form.",
    ),
    click.option(
        "--per-group",
        is_flag=True,
        default=None,
        help="Count every rule in every --by group, wherever it was found.",
    ),
    click.option(
        "--measures",
        metavar="NAME,...",
        multiple=True,
        help="Add columns, such as leverage,conviction; or 'all'.",
    ),
    section="Refining",
)


@click.command(cls=SectionedCommand)
@files_argument
@_search_options
@_refining_options
@category_options("across", "aggregate", "categories")
@reading_options
@output_options(
    ".parquet, .arrow, .csv, .jsonl, .dat, .xlsx or an .html report",
    *order_options("lift"),
    click.option(
        "--per",
        type=click.Choice(["antecedent", "consequent"]),
        metavar="SIDE",
        help="Take --head for each antecedent, or each consequent.",
    ),
    click.option("--title", metavar="TEXT", help="The heading of the .html report."),
)
def rules(
    files: tuple[str, ...],
    search: dict[str, Any],
    refining: dict[str, Any],
    hierarchy: dict[str, Any],
    reading: dict[str, Any],
    output: dict[str, Any],
) -> None:
    """Find association rules: which items lead to which.

    FILE is a file, a folder, a pattern, or - for standard input. With no threshold and no --top-k,
    a short list of strong rules is chosen for you.

    --significant comes before --prune, so that its correction covers every rule that was found.
    --alpha and --adjust turn it on too. With --evaluate, rules are pruned on the mined baskets, and
    then recounted and tested on the others.

    \b
      fastmine rules baskets.csv
      fastmine rules baskets.csv --min-support 0.01 --min-confidence 0.5 --prune
      fastmine rules orders.csv --basket order_id --item sku --min-count 20 -o rules.xlsx
    """
    out = Output(**output, shows_all="top_k" in search)
    categories = Hierarchy(reading, **hierarchy)
    out.check([*files, *refining.get("evaluate", ()), *categories.files], reports=True)
    measures = _measures(refining)
    _check_ranking(out.sort, search.get("rank_by"))
    test: dict[str, Any] = {
        name: refining[name] for name in ("alpha", "adjust", "test") if name in refining
    }
    if "p_adjusted" in out.sort and not (
        has_threshold(search) and ("significant" in refining or test)
    ):
        raise InputError("--sort p_adjusted needs --significant and a threshold.")
    number_between("alpha", test.get("alpha", 0), 0, 1)
    names = out.product_names(reading)
    search |= categories.search
    baskets = categories.baskets(files, search.get("n_threads"))
    search = with_typed_items(search, baskets)

    best_by = _best_by(search)
    if search.get("rank_by", best_by) != best_by:
        note(
            "--top-k alone gives the most frequent rules. "
            "For the best by --rank-by, give --min-support or --min-count too.",
            kind="Note",
        )
    if is_shortlist := not has_threshold(search):
        found = _shortlist(baskets, search, out.ranking(best_by), out.head, test)
    else:
        found = _mined(baskets, search)
        if not len(found):
            note(why_no_rules(baskets, search), kind="Note")

    held_out = None
    if "evaluate" in refining:
        held_out = categories.baskets(refining["evaluate"], search.get("n_threads"))
    is_tested = is_shortlist and held_out is None
    if ("significant" in refining or test) and not is_tested:
        found = _tested(found, held_out, test, prune="prune" in refining)
    else:
        found = found.prune() if "prune" in refining else found
        found = found if held_out is None else found.evaluate(held_out)

    if "per_group" in refining:
        found = found.evaluate(baskets if held_out is None else held_out, per_group=True)

    total = len(found)
    found = out.arranged(found, best_by)
    found = categories.shown(found.with_measures(loaded_measures(baskets), measures))
    found = found if names is None else found.relabel(names)
    out.send(found, "rule", best_by, total=total)


def _mined(baskets: "Baskets", search: dict[str, Any]) -> "Rules":
    search = dict(search)
    with progress_bar("Mining", search.pop("progress", None)) as advance:
        return fastmine.association_rules(baskets, **search, progress=advance)


def _shortlist(
    baskets: "Baskets", given: dict[str, Any], best_by: str, head: int | None, test: dict[str, Any]
) -> "Rules":
    """The rules for someone who gave no threshold, with a note on how they were chosen."""
    from fastmine.rules.shortlist import SHORTLIST_ROWS, candidate_options, without_outliers

    search = candidate_options(baskets, given.get("min_length", 1)) | given | {"rank_by": "count"}
    usual, n_outliers, longest = without_outliers(baskets)
    candidates = _mined(usual, search)
    if n_outliers and not len(candidates):
        candidates, n_outliers = _mined(baskets, search), 0
    if not len(candidates):
        note(why_no_rules(baskets, given), kind="Note")
        return candidates
    n_rows, how = head or SHORTLIST_ROWS, "dropped those that chance or a shorter rule explains"
    how = "tested none" if test.get("alpha") == 1 else how
    if not len(best := candidates.shortlist(n_rows, rank_by=best_by, **test)):
        best_by, how = "count", "found that chance could explain any of them"
        best = candidates.prune().shortlist(n_rows, rank_by=best_by, alpha=1)
    taken = counted(len(candidates), "most frequent rule")
    told = (
        f"No threshold was given. fastmine took the {taken} of up to {search['max_length']} items "
        f"(in {counted(int(candidates.column('count').min()), 'basket')} or more), {how}, and kept "
        f"up to {n_rows:,} varied ones{' for each group' if best.by else ''}, by {best_by}. "
        "To choose for yourself, give --min-support and --min-confidence."
    )
    if n_outliers:
        told += f" The counts include {counted(n_outliers, 'basket')} of over {longest:,} items, "
        told += "but the choice does not."
        best = best.evaluate(baskets).sort(best_by)
        for name in ("confidence", "lift"):
            best = best.filter(best.column(name) >= search.get(f"min_{name}", 0))
    note(told, kind="Note")
    return best


def _check_ranking(sort: Sequence[str], rank_by: str | None) -> None:
    """Catch a misspelt measure before the work, not after it."""
    from fastmine.rules.batches import RULE_NUMBERS

    for name in sort:
        one_of("sort", name, [*RULE_NUMBERS, "p_adjusted"])
    one_of("rank_by", rank_by or "lift", RULE_NUMBERS)


def _measures(refining: dict[str, Any]) -> list[str]:
    from fastmine.rules.basket_measures import BASKET_MEASURES
    from fastmine.rules.measures import MEASURES

    wanted = [name.strip() for text in refining.get("measures", ()) for name in text.split(",")]
    if "all" in wanted:
        return [function.__name__ for function in dict.fromkeys(MEASURES.values())]
    return [one_of("measures", name, [*MEASURES, *BASKET_MEASURES]) for name in wanted]


def _best_by(search: dict[str, Any]) -> str:
    """The measure by which the search itself ranks, if it does."""
    if "top_k" not in search:
        return search.get("rank_by", "lift")
    has_support = search.keys() & {"min_support", "min_count", "min_customers"}
    return search.get("rank_by", "confidence") if has_support else "count"


def _tested(
    rules: "Rules", held_out: "Baskets | None", test: dict[str, Any], *, prune: bool
) -> "Rules":
    """The significant rules. The correction covers all that were chosen on the tested baskets."""
    if held_out is not None:
        rules = (rules.prune() if prune else rules).evaluate(held_out)
    passed = rules.significant(**test)
    if len(rules) and not len(passed):
        note(f"None of the {counted(len(rules), 'rule')} found is significant.", kind="Note")
    return passed.prune() if prune and held_out is None else passed
