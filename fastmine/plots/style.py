"""The look that the charts share."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize
from numpy.typing import NDArray

from fastmine._text import inert, shortened, width

INK, FAINT, GRID, BLUE, PALE_BLUE = "#1f2933", "#8793a0", "#e6eaee", "#2f7fb0", "#e6f0f7"
LABEL_POINTS = 9

_LIFT_COLOURS = LinearSegmentedColormap.from_list(
    "lift", ["#f8d98b", "#ee8a3c", "#c5352f", "#5c1140"]
)
_CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Source Han Sans SC",
    "PingFang SC",
    "Hiragino Sans GB",
    "Microsoft YaHei",
    "Malgun Gothic",
    "WenQuanYi Zen Hei",
    "Arial Unicode MS",
)


def label(value: object, columns: int = 32) -> str:
    """A user's label on one line. A long one loses its middle: product names differ at the ends."""
    text = inert(value)
    if width(text) <= columns:
        return text
    start = shortened(text, columns // 2 + 1)
    return start + shortened(text[::-1], columns - width(start) + 1)[-2::-1]


def label_style() -> dict[str, Any]:
    """Text properties for users' labels: no mathtext, and a fallback font for East Asian text."""
    return {
        "parse_math": False,
        "usetex": False,
        "fontfamily": [*rcParams["font.family"], *_installed_cjk_fonts()],
        "fontsize": LABEL_POINTS,
    }


@cache
def _installed_cjk_fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in _CJK_FONTS if name in installed]


def tidy(ax: Axes, *, grid: Any) -> None:
    """Replace the frame by a faint grid along the axis `grid`."""
    ax.spines[:].set_visible(False)
    ax.grid(axis=grid, color=GRID)
    ax.set_axisbelow(True)
    ax.tick_params(which="both", length=0, labelsize=LABEL_POINTS)


def percent_ticks() -> ticker.Formatter:
    return ticker.FuncFormatter(lambda share, _: f"{100 * share:.4g}%")


def dot_areas(supports: NDArray[np.float64], largest: float) -> NDArray[np.float64]:
    """Areas in square points that grow with support, and stay visible."""
    return largest * (0.15 + 0.85 * supports / (supports.max() or 1))


def lift_colours(ax: Axes, lifts: NDArray[np.float64]) -> dict[str, Any]:
    """Add a colour bar for `lifts`, and give the options that colour a scatter plot to match."""
    known = lifts[np.isfinite(lifts)]
    low, high = (known.min(), known.max()) if len(known) else (1, 1)
    if high - low < 0.01:
        low, high = low - 0.05, high + 0.05
    is_wide = 0 < 10 * low < high
    norm = LogNorm(low, high) if is_wide else Normalize(low, high)
    bar: Any = ax.figure.colorbar(
        ScalarMappable(norm, _LIFT_COLOURS),
        ax=ax,
        ticks=round_log_ticks(low, high) if is_wide else None,
        format="{x:,g}",
        shrink=0.7,
        aspect=28,
        fraction=0.04,
        pad=0.02,
    )
    bar.ax.set_title("Lift", fontsize=LABEL_POINTS + 1, loc="left")
    bar.outline.set_visible(False)
    bar.ax.minorticks_off()
    bar.ax.tick_params(length=0, labelsize=LABEL_POINTS)
    return {"c": lifts, "cmap": _LIFT_COLOURS, "norm": norm}


def round_log_ticks(low: float, high: float) -> ticker.Locator:
    return ticker.LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,))
