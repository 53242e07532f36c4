"""A short list of rules: significant, better than their shorter forms, and varied.

The test against shorter forms is that of Webb, "Discovering Significant Patterns" (2007).
"""

from itertools import pairwise
from typing import Any

import numpy as np

from fastmine._memory import check_memory
from fastmine._threads import Pool
from fastmine.data.baskets import Baskets
from fastmine.data.matrix import ItemMatrix, offsets_of
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock, groups_of, stacked
from fastmine.results.ordering import KEEP_FEWER, Merit, Rows, best_first, best_of_groups
from fastmine.rules.basket_measures import distinct_itemsets, without_habits
from fastmine.rules.batches import rule_numbers, showing
from fastmine.rules.counting import SupportCounter
from fastmine.rules.measures import as_counts, p_value
from fastmine.rules.significance import adjusted, adjusting_counter, frequent_items, with_p_values
from fastmine.rules.strata import SizeStrata, tails
from fastmine.rules.subset_index import first_equal_rows, without_each_item

SHORTLIST_ROWS = 50
_CANDIDATE_LENGTH = 3
_CANDIDATES_OF_A_GROUP, _CANDIDATES_IN_ALL = 5000, 200_000
_OUTLYING = 20  # Times the median length of a basket.
_ENOUGH_APPEARANCES, _MOST_APPEARANCES = 2, 3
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
    rules: RuleBlock,
    origin: Origin,
    n: int,
    rank_by: str,
    alpha: float,
    adjust: str,
    test: str,
    passed: Rows | None = None,
) -> RuleBlock:
    """Up to `n` rules of each group, best first. `passed` has the significant rows, if known."""
    with Pool(origin.n_threads) as pool:
        rows = np.arange(len(rules))
        if alpha < 1:
            if passed is None:
                tested = with_p_values(rules, origin, test, adjust)
                passed = np.flatnonzero(tested.extras["p_adjusted"] <= alpha)
            rows = np.setdiff1d(passed, _unproductive(rules, passed, origin, alpha, test, pool))
        confidences = rule_numbers(rules.take(rows), origin, "confidence")
        rows = rows[best_first(rules.take(rows), confidences)]
        wholes = rules.take(rows).wholes()
        is_first = first_equal_rows(wholes, pool) == np.arange(len(rows))
    best = showing(rules.take(rows[is_first]), origin, rank_by)
    order = best_of_groups(best, Merit(rank_by, rule_numbers, origin)(best), len(best))
    return best.take(order[_varied(wholes.take(np.flatnonzero(is_first)[order]), n)])


def _unproductive(
    rules: RuleBlock, rows: Rows, origin: Origin, alpha: float, test: str, pool: Pool
) -> Rows:
    """The `rows` that are not significantly more confident than a rule that is an item shorter.

    Without this, the top places go to a real rule plus an item that was there by luck. The test is
    of the added item, among the baskets that hold the shorter antecedent.
    """
    places, shorter = _shorter_forms(rules, rows, origin, pool)
    longer, counter = rules.take(places), adjusting_counter(origin, test)
    n_unseen: Any = 0.0
    if counter is None:
        if origin.data is not None:
            shorter = SupportCounter(origin, origin.data).recounted(shorter)
        added, among = (one.sides.counts.take(one.antecedents) for one in (longer, shorter))
        p_values = p_value(as_counts(longer.counts, added, shorter.counts, among), pool.n_threads)
    else:
        sides, both = np.unique([longer.antecedents, shorter.antecedents], return_inverse=True)
        first, within = both.astype(np.int32).reshape(2, -1)
        wholes, whole_of = distinct_itemsets(shorter, origin)
        strata = SizeStrata(stacked([shorter.sides.take(sides), wholes]), counter, pool.n_threads)
        tables = strata.tables(first, (len(sides) + whole_of).astype(np.int32), within)
        p_values = tails(tables, *without_habits(longer, origin, counter), pool.n_threads)
        if not origin.settings.get("held_out"):  # Any frequent item could have been the lucky one.
            n_unseen = frequent_items(rules, origin, counter.data).take(groups_of(longer))
    return places[adjusted(p_values, longer.group_of, "bonferroni", n_unseen) > alpha]


def _shorter_forms(
    rules: RuleBlock, rows: Rows, origin: Origin, pool: Pool
) -> tuple[Rows, RuleBlock]:
    """Each of `rows` less each item of its antecedent, and the row that it came from.

    A threshold may have kept the shorter rule out of the table. The baskets can count it all the
    same, and its counts here are then not yet its own. Without them it is left out.
    """
    lengths = rules.sides.items.lengths.take(rules.antecedents[rows])
    rows, lengths = rows[lengths > 1], lengths[lengths > 1]
    step = f"Comparing {len(rows):,} rules with their shorter forms"
    check_memory(_COMPARISON_BYTES * lengths.sum(), step, KEEP_FEWER)
    places = rows.repeat(lengths)
    sides, antecedents = without_each_item(rules.sides, rules.antecedents[rows], pool)
    if origin.data is not None:
        return places, RuleBlock(
            sides, antecedents, rules.consequents[places], rules.counts[places]
        )
    keys = rules.antecedents.astype(np.int64) << 32 | rules.consequents
    wanted = antecedents.astype(np.int64) << 32 | rules.consequents[places]
    order = keys.argsort()
    nearest = order.take(keys[order].searchsorted(wanted), mode="clip")
    is_found = keys[nearest] == wanted
    return places[is_found], rules.take(nearest[is_found])


def _varied(wholes: ItemsetBlock, n: int) -> Rows:
    """Skip a rule when better ones have covered its items, or one product range fills the list.

    Further rules of an item that already has a few, such as postage, take only the room left over.
    """
    appearances = np.zeros(len(wholes.items.labels), np.int64)
    is_kept = np.zeros(len(wholes), np.bool_)

    def keep(start: int, stop: int, room: int, most_appearances: int) -> int:
        while room and start < stop:
            some = wholes.items.slice(start, end := min(start + _RULES_AT_ONCE, stop))
            seen, starts = appearances[some.codes], some.offsets[:-1]
            is_fresh = np.minimum.reduceat(seen, starts) < _ENOUGH_APPEARANCES
            is_fresh &= np.maximum.reduceat(seen, starts) < most_appearances
            if len(fresh := np.flatnonzero(is_fresh & ~is_kept[start:end])):
                appearances[some.slice(fresh[0], fresh[0] + 1).codes] += 1
                is_kept[start + fresh[0]] = True
                room, end = room - 1, start + int(fresh[0]) + 1
            start = end
        return room

    bounds = np.flatnonzero(np.diff(groups_of(wholes), prepend=-1, append=-1)).tolist()
    for start, stop in pairwise(bounds):
        room = keep(start, stop, n, _MOST_APPEARANCES)
        keep(start, stop, room, len(wholes))
        appearances[wholes.items.slice(start, stop).codes] = 0
    return np.flatnonzero(is_kept)
