"""A short list of rules: significant, better than their shorter forms, and varied.

The test against shorter forms is that of Webb, "Discovering Significant Patterns" (2007).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._memory import check_memory
from fastmine._threads import Pool
from fastmine.data.baskets import Baskets
from fastmine.data.matrix import ItemMatrix, offsets_of
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock, stacked
from fastmine.results.ordering import KEEP_FEWER, Merit, Rows, best_first, best_of_groups
from fastmine.rules.basket_measures import distinct_itemsets, without_habits
from fastmine.rules.batches import rule_numbers, showing
from fastmine.rules.counting import SupportCounter
from fastmine.rules.measures import as_counts, p_value
from fastmine.rules.significance import adjusted, adjusting_counter, with_p_values
from fastmine.rules.strata import SizeStrata, tails
from fastmine.rules.subset_index import first_equal_rows, rows_without_each_item

SHORTLIST_ROWS = 50
_CANDIDATE_LENGTH = 3
_CANDIDATES_OF_A_GROUP, _CANDIDATES_IN_ALL = 5000, 200_000
_OUTLYING = 20  # Times the median length of a basket.
_ENOUGH_APPEARANCES = 2
_RULES_AT_ONCE = 1 << 10
_COMPARISON_BYTES = 80


def candidate_options(baskets: Baskets, min_length: int) -> dict[str, Any]:
    """The options that find the most frequent short rules, for someone who gave no threshold."""
    share = _CANDIDATES_IN_ALL // len(baskets.groups or [0])
    return {
        "top_k": max(min(_CANDIDATES_OF_A_GROUP, share), SHORTLIST_ROWS),
        "max_length": max(_CANDIDATE_LENGTH, min_length),
    }


def without_outliers(baskets: Baskets) -> tuple[Baskets, int, int]:
    """The baskets with the very long ones emptied, how many those are, and the length they pass.

    Two baskets of a thousand items share more pairs than all the others, and would fill the list.
    """
    lengths = baskets.matrix.lengths
    longest = _OUTLYING * max(int(np.median(lengths)) if len(baskets) else 0, 2)
    is_usual = lengths <= longest
    if (group_of := baskets.group_of) is not None:  # A wholesaler's long baskets are no outliers.
        is_usual |= (2 * np.bincount(group_of, is_usual) < np.bincount(group_of))[group_of]
    if is_usual.all():
        return baskets, 0, longest
    codes = baskets.matrix.codes[is_usual.repeat(lengths)]
    matrix = ItemMatrix(offsets_of(lengths * is_usual), codes, baskets.labels)
    values = None if baskets.values is None else baskets.values[is_usual.repeat(lengths)]
    usual = Baskets(
        matrix,
        baskets.weights,
        baskets.ids,
        baskets.groups,
        group_of,
        {},
        values,
        baskets.customers,
    )
    return usual, int((~is_usual).sum()), longest


def shortlisted(
    rules: RuleBlock, origin: Origin, n: int, rank_by: str, alpha: float, adjust: str, test: str
) -> RuleBlock:
    """Up to `n` rules of each group, best first."""
    with Pool(origin.n_threads) as pool:
        rows = np.arange(len(rules))
        if alpha < 1:
            tested = with_p_values(rules, origin, test, adjust)
            rows = np.flatnonzero(tested.extras["p_adjusted"] <= alpha)
            rows = _productive(rules, rows, origin, alpha, adjusting_counter(origin, test), pool)
        confidences = rule_numbers(rules.take(rows), origin, "confidence")
        rows = rows[best_first(rules.take(rows), confidences)]
        wholes = rules.take(rows).wholes()
        is_first = first_equal_rows(wholes, pool) == np.arange(len(rows))
    best = showing(rules.take(rows[is_first]), origin, rank_by)
    order = best_of_groups(best, Merit(rank_by, rule_numbers, origin)(best), len(best))
    return best.take(order[_varied(wholes.take(np.flatnonzero(is_first)[order]), n)])


def _productive(
    rules: RuleBlock,
    rows: Rows,
    origin: Origin,
    alpha: float,
    counter: SupportCounter | None,
    pool: Pool,
) -> Rows:
    """The `rows` that are significantly more confident than each rule that is an item shorter.

    Without this, the top places go to a real rule plus an item that was there by luck. The test is
    of the added item, among the baskets that hold the shorter antecedent.
    """
    antecedents = rules.antecedents[rows]
    n_shorter = rules.sides.items.lengths[antecedents]
    step = f"Comparing {len(rows):,} rules with their shorter forms"
    check_memory(_COMPARISON_BYTES * n_shorter.sum(), step, KEEP_FEWER)
    places = rows.repeat(n_shorter)
    found = _find(rules, rows_without_each_item(rules.sides, antecedents, pool), places)
    places = places[found >= 0]
    longer, shorter = rules.take(places), rules.take(found[found >= 0])
    if counter is None:
        added, among = (rules.sides.counts.take(one.antecedents) for one in (longer, shorter))
        p_values = p_value(as_counts(longer.counts, added, shorter.counts, among), pool.n_threads)
    else:
        sides, both = np.unique([longer.antecedents, shorter.antecedents], return_inverse=True)
        first, within = both.astype(np.int32).reshape(2, -1)
        wholes, whole_of = distinct_itemsets(shorter, origin)
        strata = SizeStrata(stacked([rules.sides.take(sides), wholes]), counter, pool.n_threads)
        tables = strata.tables(first, (len(sides) + whole_of).astype(np.int32), within)
        p_values = tails(tables, *without_habits(longer, origin, counter), pool.n_threads)
    is_luck = adjusted(p_values, longer.group_of, "bonferroni") > alpha
    return np.setdiff1d(rows, places[is_luck])


def _find(rules: RuleBlock, antecedents: NDArray[np.int32], like: Rows) -> Rows:
    """The rule with each antecedent and the consequent of the rule `like`, or -1."""
    keys = rules.antecedents.astype(np.int64) << 32 | rules.consequents
    wanted = antecedents.astype(np.int64) << 32 | rules.consequents[like]
    order = keys.argsort()
    nearest = order.take(keys[order].searchsorted(wanted), mode="clip")
    return np.where(keys[nearest] == wanted, nearest, -1)


def _varied(wholes: ItemsetBlock, n: int) -> list[int]:
    """Skip a rule when better ones have covered its items, or one product range fills the list."""
    groups = np.zeros(len(wholes), np.int32) if wholes.group_of is None else wholes.group_of
    appearances = np.zeros(len(wholes.items.labels), np.int64)
    starts = np.flatnonzero(np.diff(groups, prepend=-1)).tolist()
    kept: list[int] = []
    for start, stop in zip(starts, [*starts[1:], len(wholes)], strict=False):
        room, n_before = n, len(kept)
        while room and start < stop:
            some = wholes.items.slice(start, min(start + _RULES_AT_ONCE, stop))
            fewest = np.minimum.reduceat(appearances[some.codes], some.offsets[:-1])
            if not len(fresh := np.flatnonzero(fewest < _ENOUGH_APPEARANCES)):
                start += len(some)
                continue
            appearances[some.slice(fresh[0], fresh[0] + 1).codes] += 1
            kept.append(start + int(fresh[0]))
            room, start = room - 1, kept[-1] + 1
        appearances[wholes.items.take(np.array(kept[n_before:], np.int64)).codes] = 0
    return kept
