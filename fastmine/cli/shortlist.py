"""Choosing rules for someone who gave no threshold."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from fastmine.cli.messages import counted

if TYPE_CHECKING:
    from fastmine.data.transactions import Transactions
    from fastmine.mining.rules import Rules

SHORTLIST_ROWS = 50
_LENGTH = 3
_OUTLYING = 20  # Times the median length of a basket.
_ENOUGH_APPEARANCES = 2
_CANDIDATES_OF_A_GROUP = 5000
_CANDIDATES_IN_ALL = 200_000


class _Key(NamedTuple):
    group: tuple[Any, ...]
    antecedent: frozenset[Any]
    consequent: frozenset[Any]


def candidate_options(baskets: "Transactions", search: dict[str, Any]) -> dict[str, Any]:
    """`search`, set to find the most frequent short rules."""
    share = _CANDIDATES_IN_ALL // len(baskets.groups or [0])
    chosen = {
        "top_k": max(min(_CANDIDATES_OF_A_GROUP, share), SHORTLIST_ROWS),
        "max_length": max(_LENGTH, search.get("min_length", 0)),
    }
    return chosen | {name: value for name, value in search.items() if name != "rank_by"}


def without_outliers(baskets: "Transactions") -> tuple["Transactions", str]:
    """The baskets with the very long ones emptied, and a sentence on those if there are any.

    Two baskets of a thousand items share more pairs than all the others, and would fill the list.
    """
    import numpy as np

    from fastmine.data.matrix import ItemMatrix, offsets_of

    lengths = baskets.matrix.lengths
    longest = _OUTLYING * max(int(np.median(lengths)) if len(baskets) else 0, 2)
    is_usual = lengths <= longest
    if (group_of := baskets.group_of) is not None:  # A wholesaler's long baskets are no outliers.
        is_usual |= (2 * np.bincount(group_of, is_usual) < np.bincount(group_of))[group_of]
    if is_usual.all():
        return baskets, ""
    codes = baskets.matrix.codes[is_usual.repeat(lengths)]
    matrix = ItemMatrix(offsets_of(lengths * is_usual), codes, baskets.labels)
    outliers = counted(int((~is_usual).sum()), "basket")
    remark = f" The counts include {outliers} of over {longest:,} items, but the choice does not."
    return replace(baskets, matrix=matrix), remark


def recounted(rules: "Rules", baskets: "Transactions", search: dict[str, Any]) -> "Rules":
    """The rules on all the baskets, if they still meet the thresholds there."""
    rules = rules.evaluate(baskets)
    for name in ("confidence", "lift"):
        rules = rules.filter(rules.column(name) >= search.get(f"min_{name}", 0))
    return rules.sort(rules.settings["shortlist"].removeprefix("best by "))


def shortlist(
    candidates: "Rules", best_by: str, n_rows: int, test: dict[str, Any]
) -> tuple["Rules", str]:
    """The best `n_rows` of each group, and how they were chosen."""
    kept = _convincing(candidates, candidates.significant(**test))
    how = "dropped those that chance or a shorter rule explains"
    if not len(kept):
        kept, best_by = candidates.prune(), "count"
        how = "found that chance could explain any of them"
    taken = counted(len(candidates), "most frequent rule")
    least = counted(int(candidates.column("count").min()), "basket")
    best = _varied(_one_per_itemset(kept).sort(best_by)).head(n_rows, per_group=True)
    return type(best)(best._whole(), best._origin.noting(shortlist=f"best by {best_by}")), (
        f"No threshold was given. fastmine took the {taken} "
        f"of up to {candidates.settings['max_length']} items (in {least} or more), {how}, and kept "
        f"up to {n_rows:,} varied ones{' for each group' if candidates.by else ''}, by {best_by}. "
        "To choose for yourself, give --min-support and --min-confidence."
    )


def _convincing(candidates: "Rules", significant: "Rules") -> "Rules":
    """The `significant` candidates that also beat, significantly, each one that is an item shorter.

    Without this, the top places go to a real rule plus an item that was there by luck.
    """
    import numpy as np

    from fastmine.mining.measures import as_counts, p_value

    row_of = {key: row for row, key in enumerate(_keys(candidates))}
    keys = _keys(significant)
    pairs = [
        (row_of[key], row_of.get(key._replace(antecedent=key.antecedent - {item}), -1))
        for key in keys
        for item in key.antecedent
    ]
    longer, shorter = np.array([pair for pair in pairs if pair[1] >= 0], np.intp).reshape(-1, 2).T
    # Fisher's test of the added item, among the baskets that hold the shorter antecedent.
    both, antecedent = candidates.column("count"), candidates.column("antecedent_count")
    counts = as_counts(both[longer], antecedent[longer], both[shorter], antecedent[shorter])
    tests_per_group = max(len(longer) / len(candidates._origin.groups or [0]), 1)
    is_kept = np.zeros(len(candidates), np.bool_)
    is_kept[[row_of[key] for key in keys]] = True
    is_kept[longer[p_value(counts) > significant.settings["alpha"] / tests_per_group]] = False
    return candidates.filter(is_kept)


def _one_per_itemset(rules: "Rules") -> "Rules":
    """Of the rules that split the same items, the most confident."""
    import numpy as np

    rules = rules.sort("confidence")
    firsts: dict[Any, int] = {}
    for row, key in enumerate(_keys(rules)):
        firsts.setdefault((key.group, key.antecedent | key.consequent), row)
    return rules.filter(np.bincount(list(firsts.values()), minlength=len(rules)) > 0)


def _varied(rules: "Rules") -> "Rules":
    """Skip a rule when better ones have covered its items, or one product range fills the list."""
    import numpy as np

    appearances: Counter[Any] = Counter()
    is_kept = np.zeros(len(rules), np.bool_)
    for row, key in enumerate(_keys(rules)):
        items = [(key.group, item) for item in key.antecedent | key.consequent]
        if min(appearances[item] for item in items) < _ENOUGH_APPEARANCES:
            appearances.update(items)
            is_kept[row] = True
    return rules.filter(is_kept)


def _keys(rules: "Rules") -> list[_Key]:
    columns = rules.to_arrow().select([*rules.by, "antecedent", "consequent"]).to_pydict()
    rows = zip(*columns.values(), strict=True)
    return [_Key(tuple(group), frozenset(left), frozenset(right)) for *group, left, right in rows]
