"""From the name of a chart to its drawing."""

from matplotlib.axes import Axes

from fastmine.api.result import Result
from fastmine.api.rules import Rules
from fastmine.plots import style
from fastmine.plots.charts import draw_items, draw_matrix, draw_scatter
from fastmine.plots.network import draw_network
from fastmine.plots.selecting import commonest_items, first_rules

_CANDIDATES = 2000  # The matrix and the network pick from this many of the first rules.


def kinds_for(result: Result) -> tuple[str, ...]:
    """The charts that `result` has, the default first."""
    return ("scatter", "items", "matrix", "network") if isinstance(result, Rules) else ("items",)


def draw(ax: Axes, result: Result, kind: str, top: int) -> None:
    """For the matrix and the network, `result` is best first."""
    if not len(result):
        _draw_notice(ax, f"No {type(result).__name__.lower()}")
    elif kind == "scatter":
        draw_scatter(ax, *map(result.column, ("support", "confidence", "lift")))
    elif kind == "matrix":
        draw_matrix(ax, first_rules(result, _CANDIDATES), top)
    elif kind == "network":
        draw_network(ax, first_rules(result, _CANDIDATES), top)
    elif shares := commonest_items(result, top):
        draw_items(ax, shares)
    else:
        _draw_notice(ax, "This result holds no counts of single items")


def _draw_notice(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, ha="center", color=style.FAINT, transform=ax.transAxes)
    ax.set_axis_off()
