"""The columns of rules, as the report's script takes them."""

import math
from typing import Any

import pyarrow as pa

from fastmine._text import figure, inert, percent
from fastmine.api.rules import Rules
from fastmine.data.spelling import as_python
from fastmine.plots.selecting import group_names, groups_of_rows, kind_of
from fastmine.plots.standing import ROW
from fastmine.results.categories import CATEGORY_COLUMNS, beside_their_sides
from fastmine.results.schemas import RULE_SIDES

_UNSHOWN = {"antecedent_count", "consequent_count", ROW}
_SHARES = ("support", "confidence")
_MEANINGS = {
    "count": "The baskets that hold both sides",
    "support": "Their share of all baskets",
    "confidence": "Of the baskets with the first side, the share that hold the second",
    "lift": "How many times as often the sides meet as if they were unrelated",
    "adjusted_lift": "Lift among baskets of like size, since large baskets hold everything",
    "value": "What the rule's own items were worth, in the baskets that hold both sides",
    "customers": "The distinct customers with such a basket",
}


def page_columns(rules: Rules, rank_by: str) -> list[dict[str, Any]]:
    """Each has a `name`, a `heading`, a `kind`, and the `cells` to show. Numbers have `values`."""
    table, columns = rules.to_arrow(), []
    if rules.by:
        names = list(map(inert, group_names(rules, groups_of_rows(rules))))
        heading = inert(", ".join(rules.by))
        columns.append({"name": rules.by[0], "heading": heading, "kind": "group", "cells": names})
    headings = {
        "antecedent": "If a basket has",
        "consequent": "it seldom has" if kind_of(rules) == "substitutes" else "it also has",
        **dict(zip(CATEGORY_COLUMNS, ("first category", "second category"), strict=True)),
    }
    for name in beside_their_sides(table.column_names[len(rules.by) :]):
        if name not in _UNSHOWN or name == rank_by:
            heading = headings.get(name, inert(name).replace("_", " "))
            about = {"name": name, "heading": heading, "meaning": _MEANINGS.get(name, "")}
            columns.append(about | _contents(name, table[name]))
    return columns


def _contents(name: str, column: pa.ChunkedArray) -> dict[str, Any]:
    values = as_python(column)
    if name in RULE_SIDES:
        return {"kind": "items", "cells": [list(map(inert, items)) for items in values]}
    if column.type not in (pa.int64(), pa.float64()):
        return {"kind": "text", "cells": ["" if one is None else inert(one) for one in values]}
    style = percent if name in _SHARES else figure
    return {
        "kind": "number",
        "isShare": name in _SHARES,
        "cells": ["" if math.isnan(one) else style(one) for one in values],
        # As text, since JSON has no infinity.
        "values": [repr(one).replace("inf", "Infinity") for one in values],
    }
