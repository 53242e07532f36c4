"""From the options of a rule search, and its itemsets, to `Rules`."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import number_between, one_of, whole_number
from fastmine.data.matrix import ItemMatrix
from fastmine.errors import InputError, TooManyResults
from fastmine.mining.counting import Counter
from fastmine.mining.matching import label_flags
from fastmine.mining.measures import merits
from fastmine.mining.ordering import best_of_groups, places_in_runs
from fastmine.mining.rows import ItemsetBlock, Origin, RuleBlock
from fastmine.mining.rules import RULE_NUMBERS, Rules, rule_numbers
from fastmine.mining.sides import Recount
from fastmine.mining.splitting import MAX_RESULTS, Splitting, split_itemsets


@dataclass
class RuleOptions:
    """The options that `association_rules` and `Itemsets.rules` share, checked."""

    min_confidence: float = 0.0
    min_lift: float | None = None
    max_consequent: int | None = 1
    antecedent: Any = None
    consequent: Any = None
    top_k: int | None = None
    rank_by: str = "confidence"
    max_results: int | None = MAX_RESULTS

    def __post_init__(self) -> None:
        self.min_confidence = number_between("min_confidence", self.min_confidence, 0, 1)
        if self.min_lift is not None:
            self.min_lift = number_between("min_lift", self.min_lift, 0)
        for name in ("max_consequent", "top_k", "max_results"):
            if getattr(self, name) is not None:
                setattr(self, name, whole_number(name, getattr(self, name)))
        self.antecedent, self.consequent = _listed(self.antecedent), _listed(self.consequent)
        one_of("rank_by", self.rank_by, RULE_NUMBERS)

    @property
    def working_limit(self) -> int | None:
        """The limit on rows that are only a step towards the result."""
        return self.max_results and max(self.max_results, MAX_RESULTS)


def generate_rules(
    itemsets: ItemsetBlock, origin: Origin, options: RuleOptions, *, downward_closed: bool
) -> Rules:
    selection = _Selection(options, origin)
    splitting = Splitting(
        options.min_confidence,
        options.max_consequent,
        *(
            label_flags(name, getattr(options, name), origin.labels)
            for name in ("antecedent", "consequent")
        ),
        select=selection.contenders if options.min_lift or options.top_k else None,
        max_results=options.working_limit if options.top_k else options.max_results,
    )
    rules = split_itemsets(
        itemsets,
        splitting,
        _recounter(origin),
        downward_closed=downward_closed,
        n_threads=origin.n_threads,
    )
    if options.top_k:
        rules = selection.best(rules).compacted()
        if options.max_results and len(rules) > options.max_results:
            raise TooManyResults(
                f"top_k gives {len(rules):,} rules. Lower it, or raise max_results."
            )
    return Rules(rules, replace(origin, data=None).noting(**vars(options)))


def _listed(items: Any) -> list[Any] | None:
    if items is None:
        return None
    return [items] if isinstance(items, str | int) else list(items)


class _Selection:
    """Applies `min_lift` and `top_k` to rules as they are made, from any thread."""

    def __init__(self, options: RuleOptions, origin: Origin) -> None:
        self._options, self._origin = options, replace(origin, n_threads=1)
        # For each group, a merit that `top_k` of its rules are known to reach.
        self._floors = np.full(1 if origin.groups is None else len(origin.groups), -np.inf)

    def contenders(self, rules: RuleBlock) -> RuleBlock:
        if self._options.min_lift:
            lifts = rule_numbers(rules, self._origin, "lift")
            rules = rules.take(np.flatnonzero(lifts >= self._options.min_lift))
        return self.best(rules) if self._options.top_k else rules

    def best(self, rules: RuleBlock) -> RuleBlock:
        k, rank_by = self._options.top_k or 0, self._options.rank_by
        scores = merits(rank_by, rule_numbers(rules, self._origin, rank_by))
        group_of = rules.group_of
        rows = np.flatnonzero(~(scores < self._floors[0 if group_of is None else group_of]))
        rows = rows[best_of_groups(rules.take(rows), scores[rows], k)]
        groups = np.zeros(len(rows), np.int32) if group_of is None else group_of[rows]
        kth = places_in_runs(groups) == k - 1
        self._floors[groups[kth]] = scores[rows[kth]]
        return rules.take(rows)


def _recounter(origin: Origin) -> Recount:
    counter = cache(partial(Counter, origin))

    def recount(items: ItemMatrix, group_of: NDArray[np.int32] | None) -> NDArray[np.int64]:
        if origin.data is None:
            raise InputError(
                f"These rules need the count of {items.to_arrow()[0].as_py()}, which is not among "
                "the itemsets. Pass the baskets that they were mined from as data=."
            )
        return counter(origin.data).count(items, group_of)

    return recount
