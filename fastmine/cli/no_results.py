"""Why a search found nothing, from a few small searches with looser options."""

from typing import TYPE_CHECKING, Any

import fastmine
from fastmine.cli.messages import counted

if TYPE_CHECKING:
    from fastmine.data.baskets import Baskets

_SUPPORT = ("min_support", "min_count")
_NARROWING = ("min_length", "max_length", "kind", "require", "antecedent", "consequent")


def why_no_itemsets(baskets: "Baskets", search: dict[str, Any]) -> str:
    length = min(search.get("min_length", 1), 2)
    reason = _unknown(baskets, search) or _too_rare(baskets, search, length)
    return f"No itemsets: {reason or _too_narrow(search)}"


def why_no_rules(baskets: "Baskets", search: dict[str, Any]) -> str:
    reason = (
        _unknown(baskets, search)
        or _too_rare(baskets, search, 1)
        or _too_rare(baskets, search, 2)
        or _too_weak(baskets, search)
    )
    return f"No rules: {reason or _too_narrow(search)}"


def _unknown(baskets: "Baskets", search: dict[str, Any]) -> str | None:
    from fastmine.data.labels import codes_in

    for name in ("require", "antecedent", "consequent"):
        if name in search and (codes_in(baskets.labels, search[name]) < 0).all():
            return f"no basket holds an item that {_flag(name)} names."
    return None


def _too_rare(baskets: "Baskets", search: dict[str, Any], length: int) -> str | None:
    """Says so if not even the most frequent item, or pair, is frequent enough."""
    kept = {name: search[name] for name in ("require", "exclude", "n_threads") if name in search}
    best = fastmine.frequent_itemsets(
        baskets, top_k=1, min_length=length, max_length=length, **kept
    )
    what = "item" if length == 1 else "pair of items"
    if not len(best):
        limited = " that --require and --exclude allow" if kept.keys() - {"n_threads"} else ""
        return f"no basket holds any {what}{limited}."
    for threshold, column in zip(_SUPPORT, ("support", "count"), strict=True):
        row = best.sort(column).head(1).to_arrow().to_pylist()[0]
        if row[column] < search.get(threshold, 0):
            items = " with ".join(map(repr, row["items"]))
            return (
                f"the most frequent {what}, {items}, has a support of {_floored(row['support'])} "
                f"({counted(row['count'], 'basket')}). Lower {_flag(threshold)}."
            )
    return None


def _too_weak(baskets: "Baskets", search: dict[str, Any]) -> str | None:
    """Says so if the frequent rules all miss the least confidence, or the least lift."""
    if not any(name in search for name in _SUPPORT):
        return None
    for measure, lifted in (("lift", ["min_lift"]), ("confidence", ["min_confidence", "min_lift"])):
        if f"min_{measure}" in search:
            looser = {name: value for name, value in search.items() if name not in lifted}
            looser.update(top_k=1, rank_by=measure, progress=False)
            best = fastmine.association_rules(baskets, **looser)
            if len(best):
                return (
                    f"the highest {measure} under the other options is "
                    f"{_floored(best.column(measure).max())}. Lower --min-{measure}."
                )
    return None


def _too_narrow(search: dict[str, Any]) -> str:
    names = (*_SUPPORT, "min_customers", "min_confidence", "min_lift", *_NARROWING, "across")
    given = ", ".join(_flag(name) for name in names if name in search)
    return f"none meets all of {given}. Loosen one of them."


def _floored(number: float) -> str:
    """Three digits, rounded down, so that it works as the threshold."""
    from decimal import ROUND_DOWN, Context

    return f"{Context(3, ROUND_DOWN).create_decimal(str(number)).normalize():f}"


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
