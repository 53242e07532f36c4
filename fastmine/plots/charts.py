"""Item frequencies, support against confidence, and the rule matrix."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from fastmine._text import percent, width
from fastmine.plots import style
from fastmine.plots.selecting import Rule

Floats = NDArray[np.float64]

_MAX_DOTS = 3000
_MAX_CONSEQUENTS = 12
_FULL = 1.015  # The end of an axis of shares, with room for a dot at 100%.


def draw_notice(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, ha="center", color=style.FAINT, transform=ax.transAxes)
    ax.set_axis_off()


def draw_items(ax: Axes, shares: list[tuple[str, float]]) -> None:
    """Bars for (label, support) pairs, from the top down."""
    places = range(len(shares))
    bars = ax.barh(places, [share for _, share in shares], height=0.68, color=style.BLUE)
    ax.bar_label(bars, fmt=percent, padding=3, fontsize=8)
    ax.set_yticks(places, [style.label(item) for item, _ in shares], **style.label_style())
    ax.set_ylim(max(len(shares), 6) - 0.4, -0.6)
    ax.margins(x=0.09)
    ax.set_xlabel("Share of baskets")
    ax.xaxis.set_major_formatter(style.percent_ticks())
    style.tidy(ax, grid="x")


def draw_scatter(ax: Axes, support: Floats, confidence: Floats, lift: Floats) -> None:
    """A dot for each rule. Of many rules on one spot, that with the highest lift is drawn."""
    low, high = np.nan_to_num([np.fmin.reduce(support), np.fmax.reduce(support)])
    is_wide = 0 < 10 * low < high
    order = np.argsort(-lift)
    x = np.log(support[order]) if is_wide else support[order]
    shown = order[_one_per_spot(x, confidence[order])][::-1]
    ax.scatter(
        support[shown],
        confidence[shown],
        s=np.interp(len(shown), (50, _MAX_DOTS), (36, 12)),
        linewidths=0,
        alpha=0.9,
        **style.lift_colours(ax, lift[shown]),
    )
    if is_wide:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(style.round_log_ticks(low, high))
        ax.minorticks_off()
    ax.set(xlim=(None, min(ax.get_xlim()[1], _FULL)), ylim=(None, min(ax.get_ylim()[1], _FULL)))
    ax.set(xlabel="Support", ylabel="Confidence")
    ax.xaxis.set_major_formatter(style.percent_ticks())
    ax.yaxis.set_major_formatter(style.percent_ticks())
    style.tidy(ax, grid="both")


def _one_per_spot(x: Floats, y: Floats) -> NDArray[np.intp]:
    """The first point in each cell of a grid that is coarse enough to leave few points."""
    kept = np.arange(len(x))
    points = np.nan_to_num([x, y])
    points -= points.min(axis=1, keepdims=True)
    points /= np.maximum(points.max(axis=1, keepdims=True), 1e-300)
    side = 400
    while len(kept) > _MAX_DOTS:
        column, row = (points[:, kept] * side).astype(np.intp)
        first = np.full((side + 1) ** 2, len(x))
        np.minimum.at(first, column * (side + 1) + row, kept)
        kept, side = np.sort(first[first < len(x)]), int(side * 0.85)
    return kept


def draw_matrix(ax: Axes, rules: list[Rule], top: int) -> None:
    """The `top` antecedents of the best rules against their consequents."""
    rows: dict[tuple[str, ...], int] = {}
    columns: dict[tuple[str, ...], int] = {}
    has_groups = len({rule.group for rule in rules}) > 1
    cells = []
    for rule in rules:
        left = (f"{rule.group}: " if has_groups else "", *map(str, rule.antecedent))
        right = ("", *map(str, rule.consequent))
        has_row = left in rows or len(rows) < top
        if has_row and (right in columns or len(columns) < _MAX_CONSEQUENTS):
            place = columns.setdefault(right, len(columns)), rows.setdefault(left, len(rows))
            cells.append((*place, rule.numbers["support"], rule.numbers["lift"]))
    x, y, support, lift = np.array(cells, float).T

    areas = style.dot_areas(support, largest=min(60_000 / len(rows) ** 2, 220))
    ax.scatter(x, y, s=areas, linewidths=0, **style.lift_colours(ax, lift))
    slanted = {"rotation": 40, "ha": "right", "rotation_mode": "anchor", **style.label_style()}
    ax.set_xticks(range(len(columns)), [_side(24, *side) for side in columns], **slanted)
    ax.set_yticks(range(len(rows)), [_side(46, *side) for side in rows], **style.label_style())
    ax.set(xlim=(-0.7, len(columns) - 0.3), ylim=(len(rows) - 0.3, -0.7))
    ax.set(xlabel="Consequent", ylabel="Antecedent")
    style.tidy(ax, grid="both")


def _side(columns: int, lead: str, *items: str) -> str:
    """A side of a rule in words. Its longest labels are cut first, so that every item shows."""
    lead = style.label(lead, 18)
    for most in range(columns, 5, -1):
        text = lead + " + ".join(style.label(item, most) for item in items[:columns])
        if width(text) <= columns:
            break
    return style.label(text, columns)
