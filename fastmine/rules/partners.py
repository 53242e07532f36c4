"""The best partners of every item, with no threshold on support."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.rules.partners import MOST_RANKED, Found, keep_best
from fastmine._memory import needing
from fastmine.data.sorting import reorder
from fastmine.results.blocks import Origin, RuleBlock, stacked_rules
from fastmine.results.ordering import best_first, merits, places_in_runs
from fastmine.rules.basket_measures import ITEMSET_MEASURES
from fastmine.rules.batches import rule_numbers, showing
from fastmine.rules.counting_plan import Codes
from fastmine.rules.pairs import PairFinder, Pairs
from fastmine.rules.strata import SizeStrata, counter_of

_RULE_BYTES = 32  # In its part, and again in the whole
# For one antecedent, these put partners in the order of their counts.
_BY_COUNT = ("count", "support", "confidence", "antecedent_count")


def best_partners(
    finder: PairFinder,
    origin: Origin,
    k: int,
    rank_by: str,
    min_count: int,
    categories: Codes | None,
    is_asked: NDArray[np.bool_] | None = None,
) -> RuleBlock:
    """Item by item, the `k` best rules with one item on each side, best first."""
    k = min(k, max(finder.data.n_items, 1))

    def closer() -> float:
        bounds = np.minimum(finder.most_partners(), k)
        return _RULE_BYTES * (bounds if is_asked is None else bounds[is_asked]).sum()

    step = f"Keeping up to {k:,} partners of {len(finder.sides):,} items"
    with needing(_RULE_BYTES * k * len(finder.sides), step, "Lower k.", closer=closer):
        use, options = _choosing(finder, origin, k, rank_by)
        options |= {"min_count": min_count, "categories": categories}
        rules = stacked_rules(finder.sides, finder.map(use, is_asked, origin.n_threads, **options))
        rules = showing(rules, origin, rank_by)
        # A sum's last digit hangs on its order, and the column that is shown has the last word.
        return _best_of_each(rules, rules.extras["value"], k) if rank_by == "value" else rules


def _best_of_each(rules: RuleBlock, scores: NDArray[Any], k: int) -> RuleBlock:
    order = reorder(best_first(rules, scores), rules.antecedents)
    return rules.take(order[places_in_runs(rules.antecedents[order]) < k])


def _choosing(
    finder: PairFinder, origin: Origin, k: int, rank_by: str
) -> tuple[Callable[[Pairs], RuleBlock], dict[str, Any]]:
    """What picks the best of the pairs, and the options with which the search does that itself."""
    if rank_by in (*_BY_COUNT, "lift") and k <= MOST_RANKED:
        divisors = finder.sides.counts if rank_by == "lift" else None
        return attrgetter("rules"), {"k": k, "divisors": divisors}
    measure = _measure(rank_by, finder, origin)

    def best(pairs: Pairs) -> RuleBlock:
        scores, rules = merits(rank_by, measure(pairs.rules)), replace(pairs.rules, extras={})
        if k > MOST_RANKED:
            return _best_of_each(rules, scores, k)
        found = Found(rules.antecedents, rules.consequents, rules.counts)
        scores = np.fmax(scores, -np.inf, dtype=np.float64)  # NaN goes last.
        return rules.take(np.arange(keep_best(found, scores, k, finder.ranking())))

    if rank_by not in ITEMSET_MEASURES:
        return best, {}
    measure(stacked_rules(finder.sides, []))  # Refuses baskets that lack the column.
    return best, {"tallied": rank_by}


def _measure(name: str, finder: PairFinder, origin: Origin) -> Callable[[RuleBlock], Any]:
    """It runs inside a task, so on one thread, and must not count the sides each time."""
    if name == "adjusted_lift":
        strata = SizeStrata(finder.sides, counter_of(origin, name), n_threads=1)
        return lambda rules: rules.counts / strata.expected(rules.antecedents, rules.consequents)
    return lambda rules: rule_numbers(rules, replace(origin, n_threads=1), name)
