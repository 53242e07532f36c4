"""The options that `itemsets` and `rules` share."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from fastmine._checks import MAX_RESULTS
from fastmine.cli.options import NO_LIMIT, Decorator, bundle, threads_option

if TYPE_CHECKING:
    from fastmine.data.baskets import Baskets


def limit(text: str) -> Any:
    """A whole number, or "none" for no limit."""
    try:
        number = NO_LIMIT if text.lower() == "none" else float(text.replace(",", ""))
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a number nor 'none'.") from None
    return int(number) if isinstance(number, float) and number.is_integer() else number


def share(text: str) -> float:
    """A fraction or a percentage. The point is moved, since 0.7 / 100 is not the float 0.007."""
    try:
        return float(re.sub(r"%\s*$", "e-2", text))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a share such as 0.01 or 1%.") from None


def items_option(flag: str, purpose: str) -> Decorator:
    return click.option(flag, metavar="ITEM", multiple=True, help=f"{purpose} May be repeated.")


def search_options(*own: Decorator) -> Decorator:
    """The command gets `search`: keyword arguments for the library, with its `own` among them."""
    return bundle(
        "search",
        click.option(
            "--min-support", type=share, help="The least share of baskets, such as 0.01 or 1%."
        ),
        click.option("--min-count", type=int, metavar="N", help="The least number of baskets."),
        click.option(
            "--min-customers", type=int, metavar="N", help="The least number of customers."
        ),
        *own,
        click.option(
            "--kind",
            type=click.Choice(["all", "closed", "maximal"]),
            metavar="NAME",
            help="Which itemsets: all (the default), closed or maximal.",
        ),
        click.option("--min-length", type=int, metavar="N", help="The fewest items in a row."),
        click.option("--max-length", type=int, metavar="N", help="The most items in a row."),
        items_option("--require", "Keep rows with at least one of these."),
        items_option("--exclude", "Remove this item from every basket."),
        click.option(
            "--algorithm",
            type=click.Choice(["auto", "apriori", "fpgrowth", "eclat"]),
            metavar="NAME",
            help="auto (the default), apriori, fpgrowth or eclat.",
        ),
        click.option(
            "--max-results",
            type=limit,
            metavar="N",
            help=f"Fail past this many rows, or 'none'. Default: {MAX_RESULTS:,}.",
        ),
        threads_option,
        click.option(
            "--progress/--no-progress",
            default=None,
            help="Show a bar during long work. Default: on a terminal.",
        ),
        section="Search",
    )


def has_threshold(search: dict[str, Any]) -> bool:
    return any(name in search for name in ("min_support", "min_count", "min_customers", "top_k"))


def loaded_measures(baskets: "Baskets") -> list[str]:
    """Whoever names a column of values or of customers wants to see them."""
    loaded = {"value": baskets.values, "customers": baskets.customers}
    return [name for name, column in loaded.items() if column is not None]


def with_typed_items(search: dict[str, Any], baskets: "Baskets") -> dict[str, Any]:
    """A flag is text, but the labels of a typed file may be numbers or dates."""
    import pyarrow as pa

    from fastmine.data.arrow import from_strings

    typed = dict(search)
    for name in search.keys() & {"require", "exclude", "antecedent", "consequent"}:
        with suppress(pa.ArrowException):  # Then the library says what the labels are.
            typed[name] = from_strings(search[name]).cast(baskets.labels.type)
    return typed
