"""The best partners of every item, with no threshold on support."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.rules.partners import MOST_RANKED, keep_best
from fastmine._memory import check_memory
from fastmine.results.blocks import Origin, RuleBlock, stacked_rules
from fastmine.results.ordering import best_first, merits, places_in_runs, reorder
from fastmine.rules.batches import rule_numbers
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
    is_asked: NDArray[np.bool_],
) -> RuleBlock:
    """Item by item, the `k` best rules with one item on each side, best first."""
    n_rules = np.minimum(finder.most_partners(), min(k, finder.data.n_items))[is_asked].sum()
    check_memory(_RULE_BYTES * n_rules, f"Keeping up to {n_rules:,} partners", "Lower k.")
    options: dict[str, Any] = {"min_count": min_count, "categories": categories}
    k = min(k, max(finder.data.n_items, 1))
    if rank_by in (*_BY_COUNT, "lift") and k <= MOST_RANKED:
        options |= {"k": k, "divisors": finder.sides.counts if rank_by == "lift" else None}
        parts = finder.map(finder.as_rules, is_asked, origin.n_threads, **options)
        return stacked_rules(finder.sides, parts)
    measure = _measure(rank_by, finder, origin)

    def best(pairs: Pairs) -> RuleBlock:
        scores = merits(rank_by, measure(rules := finder.as_rules(pairs)))
        if k > MOST_RANKED:
            order = reorder(best_first(rules, scores), rules.antecedents)
            return rules.take(order[places_in_runs(rules.antecedents[order]) < k])
        np.fmax(scores, -np.inf, out=pairs.found.scores)  # NaN goes last.
        keep_best(pairs.found, k)
        return finder.as_rules(pairs)

    return stacked_rules(finder.sides, finder.map(best, is_asked, origin.n_threads, **options))


def _measure(name: str, finder: PairFinder, origin: Origin) -> Callable[[RuleBlock], Any]:
    """It runs inside a task, so on one thread, and must not count the sides each time."""
    if name == "adjusted_lift":
        strata = SizeStrata(finder.sides, counter_of(origin, name), n_threads=1)
        return lambda rules: rules.counts / strata.expected(rules.antecedents, rules.consequents)
    return lambda rules: rule_numbers(rules, replace(origin, n_threads=1), name)
