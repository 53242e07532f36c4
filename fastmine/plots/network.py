"""Rules as a network: arrows run from a rule's antecedent to its dot, and on to its consequent."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from fastmine._text import width
from fastmine.plots import style
from fastmine.plots.placement import Points, place_nodes
from fastmine.plots.selecting import Rule

# On average: fewer rules are drawn when they, or their labels, are long.
_EDGES_PER_RULE, _LETTERS_PER_RULE = 3, 16
_ENOUGH_EDGES = 3  # For an item.
_PADDING = 3  # Points between a label and the edge of its box.
_CLEARANCE = 10  # Points between nodes, for the arrowheads.


def draw_network(ax: Axes, rules: list[Rule], top: int) -> None:
    """Up to `top` of `rules`, which are best first."""
    chosen = _varied(rules, top)
    node_of: dict[Any, int] = {}
    edges = []
    for dot, rule in enumerate(chosen):
        for item in rule.antecedent + rule.consequent:
            node = node_of.setdefault(item, len(chosen) + len(node_of))
            edges.append((node, dot) if item in rule.antecedent else (dot, node))

    support, lift = (
        np.array([rule.numbers[name] for rule in chosen]) for name in ("support", "lift")
    )
    colours = style.lift_colours(ax, lift)
    areas = style.dot_areas(support, largest=240)
    box = {"boxstyle": f"round,pad={_PADDING / style.LABEL_POINTS}", "fc": style.PALE_BLUE, "lw": 0}
    boxed = {"ha": "center", "va": "center", "bbox": box, "color": style.INK, **style.label_style()}
    texts = [ax.text(0, 0, style.label(item), **boxed) for item in node_of]

    points_per_pixel = 72 / ax.figure.dpi
    boxes = np.array([text.get_window_extent().size for text in texts]) * points_per_pixel
    sizes = np.vstack([np.sqrt(np.c_[areas, areas]), boxes + 2 * _PADDING])
    canvas = np.array(ax.get_window_extent().size) * points_per_pixel
    centres = place_nodes(edges, sizes + _CLEARANCE, canvas)

    x, y = centres[: len(chosen)].T
    ax.scatter(x, y, s=areas, linewidths=0, zorder=2, **colours)
    for text, centre in zip(texts, centres[len(chosen) :], strict=True):
        text.set(position=centre, in_layout=False)
    for edge in edges:
        ax.add_artist(_arrow(centres[list(edge)], sizes[list(edge)], to_item=edge[0] < len(chosen)))
    ax.set(xlim=(0, canvas[0]), ylim=(0, canvas[1]))
    ax.set_axis_off()


def _varied(rules: list[Rule], top: int) -> list[Rule]:
    """Without what would only add tangle: other splits of an itemset, and well-covered items."""
    best: dict[frozenset[Any], Rule] = {}
    degrees: Counter[Any] = Counter()
    n_letters = 0
    for rule in rules:
        itemset = frozenset(rule.antecedent + rule.consequent)
        if len(best) == top or degrees.total() >= _EDGES_PER_RULE * top:
            break
        if n_letters >= _LETTERS_PER_RULE * top:
            break
        if itemset not in best and min(degrees[item] for item in itemset) < _ENOUGH_EDGES:
            best[itemset] = rule
            n_letters += sum(width(style.label(item)) for item in itemset - degrees.keys())
            degrees.update(itemset)
    return list(best.values())


def _arrow(ends: Points, sizes: Points, *, to_item: bool) -> FancyArrowPatch:
    """An arrow between two centres that stops at the edges of their boxes."""
    span = np.maximum(np.abs(ends[1] - ends[0]), 1e-9)
    inside = (sizes / 2 / span).min(axis=1) * np.hypot(*span)
    arrow = FancyArrowPatch(
        *ends,
        arrowstyle="-|>" if to_item else "-",
        mutation_scale=9,
        shrinkA=0,
        shrinkB=inside[1] if to_item else 0,
        color="#52606d" if to_item else "#b4bec8",
        linewidth=0.9,
        zorder=1,
    )
    arrow.set_in_layout(False)
    return arrow
