"""The small parts of a result that get drawn. Nothing here makes an object for every row."""

from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmine.api.result import Result
from fastmine.data.arrow import take
from fastmine.data.names import some_of, suggestion
from fastmine.data.spelling import as_python, rows_of
from fastmine.errors import InputError
from fastmine.results.blocks import whole
from fastmine.rules.basket_measures import BASKET_MEASURES
from fastmine.rules.counting import single_items

AnyResult = TypeVar("AnyResult", bound=Result)
Kind = Literal["rules", "partners", "substitutes"]


@dataclass(frozen=True)
class Rule:
    antecedent: list[Any]
    consequent: list[Any]
    numbers: dict[str, float]  # Counts and measures, by column
    group: str  # Empty without groups


def kind_of(rules: Result) -> Kind:
    if "k" not in rules.settings:
        return "rules"
    return "partners" if "rank_by" in rules.settings else "substitutes"


def ranked(rules: AnyResult, rank_by: str) -> AnyResult:
    """Best first. For substitutes, that is the lowest lift."""
    if kind_of(rules) == "substitutes" and rank_by in ("lift", "adjusted_lift"):
        return rules.sort([rank_by, "p_value"], descending=False)
    return rules.sort(rank_by)


def own_ranking(rules: Result) -> str:
    """What a short list, partners or substitutes were chosen by, or else lift."""
    settings = rules.settings
    by_kind = {"partners": settings.get("rank_by"), "substitutes": "adjusted_lift"}
    name = settings.get("shortlist", "").removeprefix("best by ") or by_kind.get(kind_of(rules))
    is_lost = name in BASKET_MEASURES and name not in rules.schema.names
    return "lift" if is_lost or not name else name


def first_rules(rules: Result, n: int) -> list[Rule]:
    def rule(row: dict[str, Any]) -> Rule:
        group = _name([row.pop(column) for column in rules.by])
        return Rule(row.pop("antecedent"), row.pop("consequent"), row, group)

    return list(map(rule, rows_of(rules.head(n).to_arrow())))


def groups_of_rows(result: Result) -> NDArray[np.int32]:
    """The number of each row's group. Without groups, all rows are in group 0."""
    return whole(result.rows).group_of if result.by else np.zeros(len(result), np.int32)


def n_groups(result: Result) -> int:
    return len(result.origin.groups or ())


def group_names(result: Result, numbers: NDArray[np.integer]) -> list[str]:
    groups = result.origin.groups
    keys = [] if groups is None else rows_of(take(groups.keys, numbers))
    return [_name(key.values()) for key in keys]


def group_number(result: Result, key: Any) -> int:
    """The number of the group with this key, which is matched by its text."""
    if not result.by:
        raise InputError("group applies only to a result that was mined with by=.")
    names = group_names(result, np.arange(n_groups(result)))
    wanted = _name(key if isinstance(key, tuple | list) else [key])
    if wanted not in names:
        raise InputError(
            f"There is no group {key!r}.{suggestion(wanted, names)} There are {some_of(names)}."
        )
    return names.index(wanted)


def in_group(result: AnyResult, number: int) -> AnyResult:
    return result.filter(groups_of_rows(result) == number)


def _name(key: Any) -> str:
    return ", ".join(map(str, key))


def commonest_items(result: Result, n: int) -> list[tuple[str, float]]:
    """The names and supports of the result's `n` most frequent items, each within its group."""
    origin, items = result.origin, single_items(whole(result.rows), result.origin)
    shares = np.nan_to_num(items.counts / np.maximum(origin.totals(items.group_of), 1))
    best = np.lexsort((items.items.codes, -shares))[:n]
    names = list(map(str, as_python(take(origin.labels, items.items.codes[best]))))
    if items.group_of is not None and len(np.unique(items.group_of)) > 1:
        groups = group_names(result, items.group_of[best])
        names = [f"{group}: {name}" for group, name in zip(groups, names, strict=True)]
    return list(zip(names, shares[best].tolist(), strict=True))
