"""The options that `itemsets` and `rules` share."""

from typing import Any

import click

from fastmine._checks import MAX_RESULTS
from fastmine.cli.options import NO_LIMIT, Decorator, bundle, threads_option
from fastmine.errors import InputError


class Limit(click.ParamType):
    """A whole number, or "none" for no limit."""

    name = "limit"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value).lower() == "none":
            return NO_LIMIT
        try:
            number = float(str(value).replace(",", ""))
        except ValueError:
            self.fail(f"{value!r} is neither a number nor 'none'.", param, ctx)
        return int(number) if number.is_integer() else number


class Share(click.ParamType):
    """A fraction, such as 0.01, or a percentage, such as 1%."""

    name = "share"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        text = str(value).strip()
        try:
            # Moving the point, since 0.7 / 100 is not the float 0.007.
            return float(f"{text[:-1]}e-2" if text.endswith("%") else text)
        except ValueError:
            self.fail(f"{value!r} is neither a fraction such as 0.01 nor a percentage.", param, ctx)


def items_option(flag: str, purpose: str) -> Decorator:
    return click.option(flag, metavar="ITEM", multiple=True, help=f"{purpose} May be repeated.")


def search_options(*own: Decorator) -> Decorator:
    """The command gets `search`: keyword arguments for the library, with its `own` among them."""
    return bundle(
        "search",
        click.option(
            "--min-support", type=Share(), help="The least share of baskets, such as 0.01 or 1%."
        ),
        click.option("--min-count", type=int, metavar="N", help="The least number of baskets."),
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
            type=Limit(),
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
    return any(name in search for name in ("min_support", "min_count", "top_k"))


def require_threshold(search: dict[str, Any]) -> None:
    if not has_threshold(search):
        raise InputError(
            "Give --min-support, --min-count or --top-k. "
            "`fastmine describe FILE` shows how many itemsets each support gives."
        )
