"""Ratio tables as bar charts, for the docs."""

from pathlib import Path
from typing import Any

from benchmarks.table import Table
from fastmine._text import figure


def draw_ratios(tables: list[Table], path: Path) -> None:
    """One panel for each table with a `ratio` column."""
    from matplotlib.figure import Figure

    tables = [table for table in tables if "ratio" in table.means]
    heights = [0.25 * len(table.rows) + 1 for table in tables] or [1]
    page = Figure(figsize=(7, sum(heights)), layout="constrained")
    panels = page.subplots(len(heights), height_ratios=heights, squeeze=False)
    for axes, table in zip(panels.flat, tables, strict=False):
        _draw_panel(axes, table)
    page.savefig(path, dpi=150)


def _draw_panel(axes: Any, table: Table) -> None:
    rows = [row for row in table.rows if isinstance(row.get("ratio"), float)]
    ratios = [row["ratio"] for row in rows]
    bars = axes.barh(range(len(rows)), ratios, tick_label=[row["case"] for row in rows])
    axes.bar_label(
        bars, [f"{figure(row['ratio'])}x {row.get('peer', '')}" for row in rows], padding=3, size=8
    )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_title(
        f"{table.title} (geometric mean {figure(table.means['ratio'])}x)", loc="left", size=10
    )
    axes.set(xlabel="Times as fast as the peer", xlim=(0, 1.35 * max(ratios)))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
