"""Dropping the rules that chance could explain.

Holm, "A Simple Sequentially Rejective Multiple Test Procedure" (1979); Benjamini and Hochberg,
"Controlling the False Discovery Rate" (1995).
"""

from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from fastmine.data.baskets import Baskets
from fastmine.data.sorting import reorder
from fastmine.results.blocks import Origin, RuleBlock, groups_of
from fastmine.results.matching import groups_in_data
from fastmine.results.ordering import places_in_runs
from fastmine.rules.basket_measures import without_habits
from fastmine.rules.counting import SupportCounter, item_totals
from fastmine.rules.measures import counts_of, p_value
from fastmine.rules.strata import Floats, SizeStrata, counter_of, tails

Adjustment = Literal["holm", "bonferroni", "bh", "none"]
ADJUSTMENTS = get_args(Adjustment)
Test = Literal["adjusted", "fisher"]

_MOST_LOG_TESTS = 600  # Well inside the range of floats


def with_p_values(rules: RuleBlock, origin: Origin, test: str, adjust: str) -> RuleBlock:
    """The rules with the columns `p_value` and `p_adjusted`."""
    counter, p_values = adjusting_counter(origin, test), p_values_of(rules, origin, test)
    n_unseen: Any = 0.0
    if len(rules) and counter is not None and not origin.settings.get("held_out"):
        n_unseen = _passed_over(rules, origin, counter.data)
    columns = {
        "p_value": p_values,
        "p_adjusted": adjusted(p_values, rules.group_of, adjust, n_unseen),
    }
    return replace(rules, extras=rules.extras | columns)


def adjusting_counter(origin: Origin, test: str) -> SupportCounter | None:
    """A counter over the baskets, or None where the test comes to Fisher's."""
    if test == "fisher":
        return None
    counter = counter_of(origin, "The adjusted test", ', or choose test="fisher"')
    lengths = counter.data.matrix.lengths
    return None if counter.data.customers is None and (lengths == lengths[:1]).all() else counter


def p_values_of(rules: RuleBlock, origin: Origin, test: str) -> Floats:
    if (counter := adjusting_counter(origin, test)) is None:
        return p_value(counts_of(rules, origin), origin.n_threads)
    rules = rules.compacted()
    strata = SizeStrata(rules.sides, counter, origin.n_threads)
    tables = strata.tables(rules.antecedents, rules.consequents)
    return tails(tables, *without_habits(rules, origin, counter), origin.n_threads)


def _passed_over(rules: RuleBlock, origin: Origin, data: Baskets) -> Floats:
    """How many more rules of each one's shape the search could have found.

    A threshold keeps the lucky among them, so a correction for the table alone is too weak: Webb,
    "Layered Critical Values" (2008).
    """
    groups, lengths, log_tests = groups_of(rules), rules.sides.items.lengths, 0.0
    n_frequent, sizes = frequent_items(rules, origin, data)[:, None], np.arange(lengths.max())
    for side, rows in (("antecedent", rules.antecedents), ("consequent", rules.consequents)):
        n_items = n_frequent.clip(0, len(origin.settings.get(side) or range(data.n_items)))
        log_binomials = np.cumsum(np.log(np.maximum(n_items - sizes, 1) / (sizes + 1)), axis=1)
        log_tests += log_binomials[groups, lengths.take(rows) - 1]
    n_seen = np.bincount(groups).take(groups)
    return np.maximum(np.exp(np.minimum(log_tests, _MOST_LOG_TESTS)) - n_seen, 0)


def frequent_items(rules: RuleBlock, origin: Origin, data: Baskets) -> NDArray[np.int64]:
    """For each group, the number of its items that are as frequent as its rarest rule."""
    in_data = np.arange(1) if origin.groups is None else groups_in_data(origin.groups, data)
    rarest = np.full(len(data.groups or [0]) + 1, np.iinfo(np.int64).max)
    np.minimum.at(rarest, in_data.take(groups_of(rules)), rules.counts)
    items, _ = item_totals(data, by_group=origin.groups is not None)
    is_frequent = items.counts >= rarest.clip(1).take(groups_of(items))
    return np.bincount(groups_of(items)[is_frequent], minlength=len(rarest)).take(in_data)


def adjusted(
    p_values: Floats, group_of: NDArray[np.int32] | None, method: str, n_unseen: Any = 0.0
) -> Floats:
    """The p-values, corrected for the tests in their group and, for each, `n_unseen` more."""
    if method == "none":
        return p_values
    groups = np.zeros(len(p_values), np.int32) if group_of is None else group_of
    n_seen = np.bincount(groups).take(groups)
    n_tests = n_seen + n_unseen
    bonferroni = p_values * n_tests
    if method == "bonferroni":
        return np.minimum(bonferroni, 1)
    rows = np.flatnonzero(bonferroni < n_seen)  # The others come to 1, whatever their place.
    order = reorder(rows.take(np.argsort(bonferroni.take(rows))), groups)
    groups = groups.take(order)
    n_smaller = places_in_runs(groups)
    if method == "holm":
        values = _running_maximum(p_values[order] * (n_tests[order] - n_smaller), groups)
    else:
        scaled = bonferroni[order] / (n_smaller + 1)
        values = -_running_maximum(-scaled[::-1], -groups[::-1])[::-1]
    unsorted = np.ones(len(p_values))
    unsorted[order] = np.minimum(values, 1)
    return unsorted


def _running_maximum(values: NDArray[np.float64], groups: NDArray[np.int32]) -> NDArray[np.float64]:
    """It restarts in each of the rising groups: complex numbers compare by real part first."""
    return np.maximum.accumulate(groups + 1j * values).imag
