"""One self-contained HTML page about some rules."""

import threading
import warnings
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from io import StringIO
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine import __version__
from fastmine._checks import whole_number
from fastmine._extras import import_extra
from fastmine._files import PathOrFile
from fastmine._log import Step
from fastmine._text import figure, inert, percent
from fastmine.api.result import ChartKind
from fastmine.api.rules import Rules
from fastmine.io.targets import name_of, writing
from fastmine.plots import FIGURE_INCHES, plot
from fastmine.plots.selecting import first_rules, group_names, group_sizes, groups_of_rows, in_group
from fastmine.results.display import brief

_CHARTED_GROUPS = 6
_UNSHOWN = ("antecedent_count", "consequent_count")
_UNTOLD = ("max_results", "algorithm")  # Settings that do not shape the rules
_STYLES = {"support": percent, "confidence": percent}
_USUAL = {"kind": "all", "min_length": 1, "max_consequent": 1}

_CAPTIONS: dict[ChartKind, tuple[str, str]] = {
    "network": (
        "How the best rules connect",
        "Each dot is a rule: lines come from the items it starts with, and the arrow shows what "
        "goes with them. A larger dot covers more baskets.",
    ),
    "matrix": (
        "The best rules as a matrix",
        "A dot says that baskets with the row's items tend to hold the column's item. A larger "
        "dot covers more baskets.",
    ),
    "scatter": (
        "Support against confidence",
        "Rules to the right are common, and rules at the top are dependable. Where rules share a "
        "spot, the one with the highest lift is drawn.",
    ),
    "items": (
        "The most frequent items",
        "Of the items that make up a whole side of some rule.",
    ),
}

# Matplotlib takes its SVG options only from settings that the whole process shares.
_SVG_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "fastmine"}
_drawing = threading.Lock()


def write_report(
    rules: Rules, path: PathOrFile, filesystem: Any, *, title: str, rank_by: str, max_rows: int
) -> None:
    """Write a summary, charts, and a table of the best `max_rows` rules by `rank_by`."""
    step = Step("write")
    jinja2 = import_extra("jinja2", extra="plot")
    import_extra("matplotlib", extra="plot")
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {"figure": figure, "percent": percent, "inert": inert}
    script = files(__package__).joinpath("page", "report.js").read_text(encoding="utf-8")
    with writing(path, filesystem) as file:
        page = pages.get_template("report.html").render(
            title=title,
            version=__version__,
            script=script,
            script_digest=b64encode(sha256(script.encode()).digest()).decode(),
            totals=_totals(rules),
            settings=_settings(rules),
            **_table(rules, rank_by, whole_number("max_rows", max_rows)),
            charts=_charts(rules, rank_by),
            captions=_CAPTIONS,
        )
        file.write(page.encode(errors="replace"))
    step.done("%s: a report of %d rules written", name_of(path), len(rules))


def _totals(rules: Rules) -> dict[str, int]:
    totals = {"rule": len(rules), "basket": rules.n_transactions}
    if rules.by:
        totals["group"] = len(group_sizes(rules))
    return {noun + "s" * (n != 1): n for noun, n in totals.items()}


def _settings(rules: Rules) -> dict[str, str]:
    def text(value: Any) -> str:
        return brief(value) if isinstance(value, list) else str(value)

    settings = {"by": rules.by, **rules.settings}
    unused = ("rank_by",) if not settings.get("top_k") else ()
    return {
        name: "yes" if value is True else text(value)
        for name, value in settings.items()
        if value and value != _USUAL.get(name) and name not in _UNTOLD + unused
    }


def _table(rules: Rules, rank_by: str, max_rows: int) -> dict[str, Any]:
    """The best rules, with an equal share of the rows for each group."""
    shown, scope = rules.sort(rank_by), f"All rules, best first by {rank_by}."
    if len(rules) > max_rows:
        n_groups = len(np.unique(groups_of_rows(rules)))
        share = max(max_rows // n_groups, 1)
        shown = shown.head(share, per_group=True).sort(rank_by).head(max_rows)
        within = f", up to {share:,} for each group" if n_groups > 1 else ""
        scope = f"Showing the best {len(shown):,} of {len(rules):,} rules by {rank_by}{within}."
    if rank_by not in shown.schema.names:
        shown = shown.with_measures(rank_by)
    numbers = groups_of_rows(shown)
    present = np.unique(numbers) if rules.by else numbers[:0]
    fields = [field for field in shown.schema if field.name not in _UNSHOWN][len(rules.by) + 2 :]
    numeric = [field.name for field in fields if field.type in (pa.int64(), pa.float64())]
    return {
        "scope": scope,
        "rows": list(zip(numbers.tolist(), first_rules(shown, max_rows), strict=True)),
        "measures": {name: _STYLES.get(name, figure) for name in numeric},
        "texts": [field.name for field in fields if field.name not in numeric],
        "groups": dict(zip(present.tolist(), group_names(rules, present), strict=True)),
        "group_heading": ", ".join(rules.by),
    }


def _charts(rules: Rules, rank_by: str) -> dict[int | str, dict[ChartKind, str]]:
    """The charts of all rules, under "", and those of the largest groups, by their numbers."""
    if not len(rules):
        return {}
    parts: dict[int | str, Rules] = {"": rules}
    if rules.by:
        present = np.unique(groups_of_rows(rules))
        largest = present[np.argsort(-group_sizes(rules)[present], kind="stable")]
        parts |= {number: in_group(rules, number) for number in largest[:_CHARTED_GROUPS].tolist()}
    return {key: _drawn(part, rank_by) for key, part in parts.items()}


def _drawn(rules: Rules, rank_by: str) -> dict[ChartKind, str]:
    """Each chart as SVG whose text stays text, so that the browser's fonts draw every script."""
    from matplotlib import style
    from matplotlib.figure import Figure

    drawn, unsigned = {}, dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with _drawing, style.context(_SVG_SETTINGS, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for kind in _CAPTIONS:
            canvas, document = Figure(FIGURE_INCHES, layout="constrained"), StringIO()
            plot(rules, kind, rank_by=rank_by, ax=canvas.add_subplot())
            canvas.savefig(document, format="svg", metadata=unsigned)
            drawn[kind] = "<svg" + document.getvalue().partition("<svg")[2]
    return drawn
