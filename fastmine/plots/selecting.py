"""The small parts of a result that get drawn. Nothing here makes an object for every row."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmine.data.arrow import take
from fastmine.data.matrix import ItemMatrix
from fastmine.errors import InputError
from fastmine.mining.counting import Counter
from fastmine.mining.result import Result
from fastmine.mining.rows import ItemsetBlock, Origin, RuleBlock

AnyResult = TypeVar("AnyResult", bound=Result)


@dataclass(frozen=True)
class Rule:
    antecedent: list[Any]
    consequent: list[Any]
    numbers: dict[str, float]  # Counts and measures, by column
    group: str  # Empty without groups


def first_rules(rules: Result, n: int) -> list[Rule]:
    def rule(row: dict[str, Any]) -> Rule:
        group = _name([row.pop(column) for column in rules.by])
        return Rule(row.pop("antecedent"), row.pop("consequent"), row, group)

    return list(map(rule, rules.head(n).to_arrow().to_pylist()))


def groups_of_rows(result: Result) -> NDArray[np.int32]:
    """The number of each row's group. Without groups, all rows are in group 0."""
    return result._whole().group_of if result.by else np.zeros(len(result), np.int32)


def group_sizes(result: Result) -> NDArray[np.int64]:
    """The number of baskets in each group."""
    groups = result._origin.groups
    return np.empty(0, np.int64) if groups is None else groups.totals


def group_names(result: Result, numbers: NDArray[np.integer]) -> list[str]:
    groups = result._origin.groups
    if groups is None:
        return [""] * len(numbers)
    return [_name(key.values()) for key in take(groups.keys, numbers).to_pylist()]


def group_number(result: Result, key: Any) -> int:
    """The number of the group with this key, which is matched by its text."""
    if not result.by:
        raise InputError("group applies only to a result that was mined with by=.")
    names = group_names(result, np.arange(len(group_sizes(result))))
    wanted = _name(key if isinstance(key, tuple | list) else [key])
    if wanted not in names:
        raise InputError(f"There is no group {key!r}. The first groups are {names[:5]}.")
    return names.index(wanted)


def in_group(result: AnyResult, number: int) -> AnyResult:
    return result.filter(groups_of_rows(result) == number)


def _name(key: Any) -> str:
    return ", ".join(map(str, key))


def commonest_items(result: Result, n: int) -> list[tuple[str, float]]:
    """The names and supports of the result's `n` most frequent items, each within its group."""
    origin, items = result._origin, _single_items(result)
    supports = np.nan_to_num(items.counts / np.maximum(origin.totals(items.group_of), 1))
    best = np.lexsort((items.items.codes, -supports))[:n]
    names = list(map(str, take(origin.labels, items.items.codes[best]).to_pylist()))
    if items.group_of is not None and len(np.unique(items.group_of)) > 1:
        groups = group_names(result, items.group_of[best])
        names = [f"{group}: {name}" for group, name in zip(groups, names, strict=True)]
    return list(zip(names, supports[best].tolist(), strict=True))


def _single_items(result: Result) -> ItemsetBlock:
    """Each item whose own count the result holds, or can get from its baskets."""
    rows = result._whole()
    if isinstance(rows, RuleBlock):
        is_side = np.zeros(len(rows.sides), np.bool_)
        is_side[rows.antecedents] = is_side[rows.consequents] = True
        return rows.sides.take(np.flatnonzero(is_side & (rows.sides.items.lengths == 1)))
    if result._origin.data is None or result._downward_closed:  # type: ignore[attr-defined]
        return rows.take(np.flatnonzero(rows.items.lengths == 1))
    return _recounted_items(rows, result._origin)


def _recounted_items(sets: ItemsetBlock, origin: Origin) -> ItemsetBlock:
    assert origin.data is not None
    n_labels = np.int64(len(origin.labels))
    group_of = 0 if sets.group_of is None else sets.group_of.repeat(sets.items.lengths)
    pairs = np.unique(group_of * n_labels + sets.items.codes)
    groups, codes = (part.astype(np.int32) for part in np.divmod(pairs, n_labels))
    items = ItemMatrix(np.arange(len(codes) + 1), codes, origin.labels)
    owners = None if sets.group_of is None else groups
    return ItemsetBlock(items, Counter(origin, origin.data).count(items, owners), owners)
