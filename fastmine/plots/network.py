"""Rules as a network: lines run from a rule's antecedent to its dot, and on to its consequent.

The three stand in columns, so an edge never passes an item or a dot that is not its own.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from fastmine.plots import style
from fastmine.plots.selecting import Rule

_LEFT, _MIDDLE, _RIGHT = 0.0, 0.5, 1.0
_LEVEL = 0.1  # Edges are level this near to their dot, or a steep one would graze the next.
_EDGE: dict[str, Any] = {"color": style.FAINT, "linewidth": 0.9, "zorder": 1}


def draw_network(ax: Axes, rules: list[Rule], top: int) -> None:
    """Up to `top` of `rules`, which are best first."""
    chosen = _with_relatives_together(_varied(rules, top))
    heights = _heights(len(chosen))
    support, lift = (
        np.array([rule.numbers[name] for rule in chosen]) for name in ("support", "lift")
    )
    areas, colours = style.dot_areas(support, largest=160), style.lift_colours(ax, lift)
    ax.scatter([_MIDDLE] * len(chosen), heights, s=areas, linewidths=0, zorder=2, **colours)
    ax.hlines(heights, _MIDDLE - _LEVEL, _MIDDLE + _LEVEL, **_EDGE)

    has_groups = len({rule.group for rule in rules}) > 1
    for x, side in ((_LEFT, "antecedent"), (_RIGHT, "consequent")):
        dots_of = defaultdict(list)
        for rule, height in zip(chosen, heights, strict=True):
            for item in getattr(rule, side):
                dots_of[rule.group, item].append(height)
        nodes = sorted(dots_of, key=lambda node: np.mean(dots_of[node]))
        for (group, item), y in zip(nodes, _heights(len(nodes)), strict=True):
            lead = f"{style.label(group, 14)}: " if has_groups and x == _LEFT else ""
            _draw_item(ax, lead + style.label(item, 28), x, y)
            for height in dots_of[group, item]:
                _draw_edge(ax, x, y, height)
    ax.set(xlim=(_LEFT - 0.02, _RIGHT + 0.02), ylim=(1, 0))
    ax.set_axis_off()


def _varied(rules: list[Rule], top: int) -> list[Rule]:
    """One rule of each itemset, for as long as neither side has more than `top` items."""
    best: dict[Any, Rule] = {}
    left: set[Any] = set()
    right: set[Any] = set()
    for rule in rules:
        itemset = rule.group, frozenset(rule.antecedent + rule.consequent)
        if itemset in best:
            continue
        left.update((rule.group, item) for item in rule.antecedent)
        right.update((rule.group, item) for item in rule.consequent)
        if best and max(len(best) + 1, len(left), len(right)) > top:
            break
        best[itemset] = rule
    return list(best.values())


def _with_relatives_together(rules: list[Rule]) -> list[Rule]:
    """Each rule goes below the first with which it shares an item, so that few edges cross."""
    families: dict[Any, int] = {}
    places = []
    for place, rule in enumerate(rules):
        nodes = [(rule.group, item) for item in rule.antecedent + rule.consequent]
        places.append(min(families.get(node, place) for node in nodes))
        families = dict.fromkeys(nodes, places[-1]) | families
    return [rules[place] for place in np.argsort(places, kind="stable")]


def _heights(n: int) -> list[float]:
    return [(place + 0.5) / n for place in range(n)]


def _draw_item(ax: Axes, text: str, x: float, y: float) -> None:
    box = {"boxstyle": "round,pad=0.25", "fc": style.PALE_BLUE, "lw": 0}
    outwards = "right" if x == _LEFT else "left"
    ax.text(x, y, text, ha=outwards, va="center", bbox=box, color=style.INK, **style.label_style())


def _draw_edge(ax: Axes, x: float, y: float, height: float) -> None:
    """Between the item at (x, y) and the dot at that height."""
    if x == _LEFT:
        start, end, head, gap = (x, y), (_MIDDLE - _LEVEL, height), "-", 0
    else:
        start, end, head, gap = (_MIDDLE + _LEVEL, height), (x, y), "-|>", 3
    ax.add_artist(
        FancyArrowPatch(
            start, end, arrowstyle=head, mutation_scale=9, shrinkA=0, shrinkB=gap, **_EDGE
        )
    )
