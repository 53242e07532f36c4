"""One self-contained HTML page on which to explore some rules."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

import numpy as np

from fastmine import __version__
from fastmine._checks import whole_number
from fastmine._extras import import_extra
from fastmine._files import PathOrFile
from fastmine._log import Step
from fastmine._text import inert
from fastmine.api.rules import Rules
from fastmine.io.targets import name_of, writing
from fastmine.plots.page_columns import page_columns
from fastmine.plots.selecting import groups_of_rows, kind_of, n_groups, own_ranking, ranked
from fastmine.plots.standing import ROW, standing_of
from fastmine.results.display import brief

_SCRIPTS = ("rules.js", "charts.js", "table.js", "report.js")
_UNTOLD = ("max_results", "algorithm")  # Settings that do not shape the rules
_USUAL = {"kind": "all", "min_length": 1, "max_consequent": 1}


def write_report(
    rules: Rules,
    path: PathOrFile,
    filesystem: Any,
    *,
    title: str,
    rank_by: str | None,
    max_rows: int,
) -> None:
    """Write the short list, then the best that beat chance, then the others, `max_rows` in all."""
    step = Step("write")
    template, scripts = _template(), _scripts()
    max_rows = whole_number("max_rows", max_rows)
    with writing(path, filesystem) as file:
        page = template.render(
            title=title,
            version=__version__,
            scripts=scripts if len(rules) else [],
            digests=[b64encode(sha256(script.encode()).digest()).decode() for script in scripts],
            rules=rules,
            kind=kind_of(rules),
            n_groups=n_groups(rules),
            settings=_settings(rules),
            **(_contents(rules, rank_by or own_ranking(rules), max_rows) if len(rules) else {}),
        )
        file.write(page.encode(errors="replace"))
    step.done("%s: a report of %d rules written", name_of(path), len(rules))


def _template() -> Any:
    jinja2 = import_extra("jinja2", extra="plot")
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {"figure": "{:,}".format, "inert": inert}
    return pages.get_template("report.html")


def _scripts() -> list[str]:
    ours = [files(__package__).joinpath("page", name).read_text("utf-8") for name in _SCRIPTS]
    return [import_extra("plotly.offline", extra="plot").get_plotlyjs(), *ours]


def _settings(rules: Rules) -> dict[str, str]:
    def text(value: Any) -> str:
        return brief(value) if isinstance(value, list) else str(value)

    settings = {"by": rules.by, **rules.settings}
    unused = () if settings.get("top_k") or settings.get("k") else ("rank_by",)
    return {
        name: "yes" if value is True else text(value)
        for name, value in settings.items()
        if value and value != _USUAL.get(name) and name not in _UNTOLD + unused
    }


def _contents(rules: Rules, rank_by: str, max_rows: int) -> dict[str, Any]:
    if rank_by not in rules.schema.names:
        rules = rules.with_measures(rank_by)
    rules = rules.with_columns(**{ROW: np.arange(len(rules))})
    standing = standing_of(rules, rank_by)
    is_listed = np.isin(rules[ROW], standing.listed)
    is_real = is_listed.copy()
    if standing.passed is not None and kind_of(rules) == "rules":
        is_real[standing.passed] = True
    chosen = np.empty(0, np.int64)
    for tier in (is_listed, is_real & ~is_listed, ~is_real):
        best = _fair_share(rules.filter(tier), rank_by, max_rows - len(chosen))
        chosen = np.concatenate([chosen, best[ROW]])
    shown = ranked(rules[chosen], rank_by)

    if (baskets := rules.origin.data) is not None:
        needs = {"adjusted_lift": baskets, "value": baskets.values, "customers": baskets.customers}
        shown = shown.with_measures([name for name, need in needs.items() if need is not None])
    columns = page_columns(shown, rank_by)
    if standing.passed is not None and not standing.is_earlier:
        heading = "beats chance" if standing.test == "adjusted" else "passes Fisher's test"
        cells = np.where(np.isin(shown[ROW], standing.passed), "yes", "no").tolist()
        columns.append({"name": ROW, "heading": heading, "kind": "text", "cells": cells})
    return {
        "standing": standing,
        "rank_by": rank_by,
        "n_listed": int(is_listed[chosen].sum()),
        "n_shown": len(shown),
        "data": {
            "areSubstitutes": kind_of(rules) == "substitutes",
            "rankBy": rank_by,
            "isListed": is_listed[shown[ROW]].tolist(),
            "columns": columns,
        },
    }


def _fair_share(rules: Rules, rank_by: str, n: int) -> Rules:
    """The best `n` at most, shared equally by the groups, or by the items that have partners."""
    if len(rules) <= n:
        return rules
    if kind_of(rules) == "rules":
        share = max(n // len(np.unique(groups_of_rows(rules))), 1)
        return ranked(ranked(rules, rank_by).head(share, per_group=True), rank_by).head(n)
    share = max(n // len(rules.head(1, per="antecedent")), 1)
    return ranked(rules, rank_by).head(share, per="antecedent").sort("antecedent_count").head(n)
