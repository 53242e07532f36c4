"""Charts of results and models, and the HTML report. They need the extra `plot`."""

from typing import TYPE_CHECKING, Any

from fastmine._checks import number_between, one_of, whole_number
from fastmine._extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fastmine.api.result import Result

FIGURE_INCHES = (7.2, 5.4)
DEFAULT_TOP = 20
_MAX_TOP = 200


def plot(
    result: "Result",
    kind: str | None = None,
    *,
    top: int = DEFAULT_TOP,
    rank_by: str = "lift",
    group: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw itemsets or rules, and give the Matplotlib axes.

    Args:
        kind: "items"; or for rules also "scatter" (their default), "matrix" and "network".
        top: The most bars, matrix rows or network rules to draw.
        rank_by: The measure that picks the rules for the matrix and the network.
        group: The key of the one group to draw: a value, or a tuple for several columns.
        ax: Axes to draw on. By default, those of a new pyplot figure.
    """
    import_extra("matplotlib", extra="plot")
    from fastmine.plots.drawing import draw, kinds_for
    from fastmine.plots.selecting import group_number, in_group

    kinds = kinds_for(result)
    kind = kinds[0] if kind is None else one_of("kind", kind, kinds)
    number_between("top", whole_number("top", top), 1, _MAX_TOP)
    if group is not None:
        result = in_group(result, group_number(result, group))
    if kind in ("matrix", "network"):
        result = result.sort(rank_by)
    ax = new_axes() if ax is None else ax
    draw(ax, result, kind, int(top))
    return ax


def new_axes() -> "Axes":
    """The axes of a new pyplot figure."""
    pyplot = import_extra("matplotlib.pyplot", extra="plot")
    return pyplot.figure(figsize=FIGURE_INCHES, layout="constrained").add_subplot()
