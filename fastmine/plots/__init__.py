"""Charts of results and models, and the HTML report. They need the extra `plot`."""

from typing import TYPE_CHECKING, Any

from fastmine._checks import number_between, one_of, whole_number
from fastmine._extras import import_extra
from fastmine.api.result import ChartKind, Result
from fastmine.api.rules import Rules

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIGURE_INCHES = (7.2, 5.4)
_MAX_TOP = 200
_CANDIDATES = 2000  # The matrix and the network pick from this many of the best rules.


def plot(
    result: Result,
    kind: ChartKind | None = None,
    *,
    top: int = 20,
    rank_by: str | None = None,
    group: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw itemsets or rules, and give the Matplotlib axes.

    "scatter" is support against confidence; over 3,000 rules are thinned to the highest lift on
    each spot. "matrix" sets antecedents against up to 12 consequents. "network" has a dot for each
    rule, between its antecedent's items and its consequent's, and skips other splits of an itemset.
    Colour shows lift, and a larger dot more support. "items" has bars of support, which rules know
    only for items that make up a whole side, and reopened itemsets for those that are a row.

    Labels are never read as mathtext, and long ones are shortened. Chinese, Japanese and Korean
    ones take a font such as Noto Sans CJK, if Matplotlib finds one.

    Args:
        kind: "items"; or for rules also "scatter" (their default), "matrix" and "network".
        top: The most bars, matrix rows, or network rules and items on a side, from 1 to 200. For
            over 30, pass the axes of a larger figure.
        rank_by: The measure that picks the rules for the matrix and the network. By default, lift,
            or what a short list, partners or substitutes were chosen by. They come from the best
            2,000.
        group: The key of the one group to draw: a value, or a tuple for several columns. By default
            all are drawn, and named.
        ax: Axes to draw on. By default, those of a new pyplot figure.

    Raises:
        InputError: An option is wrong.
        MissingExtra: The extra `plot` is not installed.

    Example:
        >>> import fastmine as fm
        >>> fm.plots.plot(fm.association_rules([["tea", "jam"]], min_count=1)).get_ylabel()
        'Confidence'
    """
    import_extra("matplotlib", extra="plot")
    from fastmine.plots import charts
    from fastmine.plots.network import draw_network
    from fastmine.plots.selecting import (
        commonest_items,
        first_rules,
        group_number,
        in_group,
        own_ranking,
        ranked,
    )

    kinds = ("scatter", "items", "matrix", "network") if isinstance(result, Rules) else ("items",)
    chart = kinds[0] if kind is None else one_of("kind", kind, kinds)
    top = int(number_between("top", whole_number("top", top), 1, _MAX_TOP))
    if group is not None:
        result = in_group(result, group_number(result, group))
    draw_best = {"matrix": charts.draw_matrix, "network": draw_network}.get(chart)
    result = ranked(result, rank_by or own_ranking(result)) if draw_best else result
    ax = new_axes() if ax is None else ax
    if not len(result):
        charts.draw_notice(ax, f"No {type(result).__name__.lower()}")
    elif draw_best:
        draw_best(ax, first_rules(result, _CANDIDATES), top)
    elif chart == "scatter":
        charts.draw_scatter(ax, *map(result.column, ("support", "confidence", "lift")))
    elif shares := commonest_items(result, top):
        charts.draw_items(ax, shares)
    else:
        charts.draw_notice(ax, "This result holds no counts of single items")
    return ax


def new_axes() -> "Axes":
    """The axes of a new pyplot figure."""
    pyplot = import_extra("matplotlib.pyplot", extra="plot")
    return pyplot.figure(figsize=FIGURE_INCHES, layout="constrained").add_subplot()
