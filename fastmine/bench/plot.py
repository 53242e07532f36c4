"""A picture of the results of `fastmine bench`."""

from typing import Any

from fastmine._extras import import_extra
from fastmine._text import figure

_PANELS = {"seconds": "Seconds", "peak_mb": "Peak memory (MB)"}
_MARKERS = "osD^v"


def draw_results(results: list[dict[str, Any]]) -> Any:
    """A Matplotlib figure of time and memory: bars for one threshold, lines for several."""
    page = import_extra("matplotlib.figure", extra="plot").Figure((11, 4.5), layout="constrained")
    finished = [result for result in results if "seconds" in result]
    is_sweep = len({result["min_count"] for result in results}) > 1
    panels = page.subplots(1, 2, sharey=not is_sweep)
    for axes, (key, label) in zip(panels, _PANELS.items(), strict=True):
        (_draw_lines if is_sweep else _draw_bars)(axes, finished, key, label)
        axes.spines[["top", "right"]].set_visible(False)
    if is_sweep and finished:
        panels[0].set_yscale("log")
        panels[1].set_ylim(bottom=0)
        page.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    return page


def _draw_bars(axes: Any, results: list[dict[str, Any]], key: str, label: str) -> None:
    results = sorted(results, key=lambda result: result["seconds"], reverse=True)
    names, values = ([result[column] for result in results] for column in ("miner", key))
    colours = ["C0" if name.startswith("fastmine") else "darkgrey" for name in names]
    axes.bar_label(axes.barh(names, values, color=colours), list(map(figure, values)), padding=3)
    axes.set(xlabel=label, xmargin=0.15)


def _draw_lines(axes: Any, results: list[dict[str, Any]], key: str, label: str) -> None:
    """A colour for each library, and a marker for each algorithm."""
    names = list(dict.fromkeys(result["miner"] for result in results))
    libraries, algorithms = (
        list(dict.fromkeys(name.split(".")[i] for name in names)) for i in (0, 1)
    )
    for name in names:
        library, algorithm = name.split(".")
        points = [(one["min_support"], one[key]) for one in results if one["miner"] == name]
        style = f"{_MARKERS[algorithms.index(algorithm)]}-C{libraries.index(library)}"
        axes.semilogx(*zip(*points, strict=True), style, label=name)
    supports = sorted({result["min_support"] for result in results})
    axes.set_xticks(supports, [f"{support:.3g}" for support in supports])
    axes.set_xticks([], minor=True)
    axes.set(xlabel="Minimum support", ylabel=label)
    axes.invert_xaxis()
