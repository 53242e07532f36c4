"""From the options of a rule search, and its itemsets, to rules."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import MAX_RESULTS, number_between, one_of, whole_number
from fastmine._memory import needing
from fastmine.data.matrix import ItemMatrix
from fastmine.errors import InputError, TooManyResults
from fastmine.results.blocks import ItemsetRows, Origin, RuleBlock, stacked, whole
from fastmine.results.categories import categories_of, category_codes, crossing
from fastmine.results.named_items import label_flags, listed
from fastmine.results.ordering import best_of_groups, expanded_bytes, merits, places_in_runs
from fastmine.rules.basket_measures import BASKET_MEASURES, with_customers
from fastmine.rules.batches import RULE_NUMBERS, rule_numbers, showing
from fastmine.rules.counting import SupportCounter
from fastmine.rules.splitting import FEWER_RULES, Splitting, split_itemsets, too_many_rules
from fastmine.rules.subset_index import INDEX_BYTES

_MANY_ITEMSETS, _SAMPLED_ITEMSETS = 1 << 22, 1 << 10
_FEW_RULES = 1 << 12  # These are cheaper to keep for the final cut than to rank twice.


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
    min_customers: int | None = None
    across: Any = None

    def __post_init__(self) -> None:
        self.min_confidence = number_between("min_confidence", self.min_confidence, 0, 1)
        if self.min_lift is not None:
            self.min_lift = number_between("min_lift", self.min_lift, 0)
        for name in ("max_consequent", "top_k", "max_results", "min_customers"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, whole_number(name, value))
        self.antecedent = listed("antecedent", self.antecedent)
        self.consequent = listed("consequent", self.consequent)
        one_of("rank_by", self.rank_by, RULE_NUMBERS)

    @property
    def working_limit(self) -> int | None:
        """The limit on rows that are only a step towards the result."""
        return self.max_results and max(self.max_results, MAX_RESULTS)


class RuleMaker:
    """Makes rules from any itemsets that come from `origin`."""

    def __init__(self, options: RuleOptions, origin: Origin) -> None:
        self.category_of = None
        if options.across is not None:
            origin = replace(
                origin, categories=categories_of(origin.labels, options.across, "across")
            )
            self.category_of = category_codes(origin.categories)
        self.options, self.origin = options, origin
        # A pass over the baskets is made once, for all the rules.
        self._cuts_early = not options.min_customers and options.rank_by not in BASKET_MEASURES
        is_chosen = options.min_lift or options.top_k or options.across is not None
        self.splitting = Splitting(
            options.min_confidence,
            options.max_consequent,
            label_flags("antecedent", options.antecedent, origin.labels),
            label_flags("consequent", options.consequent, origin.labels),
            select=self._contenders if is_chosen else None,
            max_results=options.working_limit
            if options.top_k or options.min_customers
            else options.max_results,
        )

    def make(self, itemsets: ItemsetRows, *, downward_closed: bool) -> RuleBlock:
        options, origin = self.options, self.origin
        if len(itemsets) > _MANY_ITEMSETS and origin.data is not None and not options.top_k:
            self._refuse_if_hopeless(itemsets)
        n_bytes = expanded_bytes(itemsets) + INDEX_BYTES * len(itemsets)
        with needing(n_bytes, f"Making rules from {len(itemsets):,} itemsets", FEWER_RULES):
            rules = split_itemsets(
                whole(itemsets),
                self.splitting,
                self.recount,
                downward_closed=downward_closed,
                n_threads=origin.n_threads,
            )
            return self.final_cut(rules)

    def final_cut(self, rules: RuleBlock) -> RuleBlock:
        """Those with `min_customers`, and with `top_k` that many of each group, best first."""
        options, limit = self.options, self.options.max_results
        if options.min_customers:
            rules = with_customers(rules, self.origin, options.min_customers)
        if options.top_k:
            rules = self._best(
                showing(rules, self.origin, options.rank_by), options.top_k
            ).compacted()
        if limit and len(rules) > limit:
            cause = "top_k gives" if options.top_k else "There are"
            raise TooManyResults(
                f"{cause} more than {limit:,} rules. Ask for fewer, or raise max_results."
            )
        return rules

    def admitted(self, rules: RuleBlock) -> RuleBlock:
        """The rules that meet `min_lift` and `across`."""
        if self.category_of is not None:
            rules = crossing(rules, self.category_of)
        if not self.options.min_lift:
            return rules
        lifts = rule_numbers(rules, self._on_one_thread, "lift")
        return rules.take(np.flatnonzero(lifts >= self.options.min_lift))

    @property
    def origin_of_rules(self) -> Origin:
        across = None if self.options.across is None else "categories"
        return self.origin.noting(**vars(self.options) | {"across": across})

    def _refuse_if_hopeless(self, itemsets: ItemsetRows) -> None:
        """Save writing out gigabytes of itemsets, if a sample shows twice the limit in rules."""
        rows = np.random.default_rng(0).integers(len(itemsets), size=_SAMPLED_ITEMSETS)
        sample = stacked([itemsets.block(row, row + 1) for row in rows.tolist()])
        simplest = replace(self.splitting, max_consequent=1, max_results=None)
        n_rules = len(split_itemsets(sample, simplest, self.recount))
        estimate, limit = n_rules / len(rows) * len(itemsets), self.splitting.max_results
        if limit and n_rules > len(rows) and estimate > 2 * limit:
            raise too_many_rules(self.splitting, len(itemsets))

    def _contenders(self, rules: RuleBlock) -> RuleBlock:
        """Apply `min_lift`, `across` and `top_k` to some of the rules, from any thread."""
        rules, k = self.admitted(rules), self._cuts_early and self.options.top_k
        return self._best(rules, k) if k and len(rules) > max(4 * k, _FEW_RULES) else rules

    def _best(self, rules: RuleBlock, k: int) -> RuleBlock:
        rank_by, group_of = self.options.rank_by, rules.group_of
        scores = merits(rank_by, rule_numbers(rules, self._on_one_thread, rank_by))
        rows = np.flatnonzero(~(scores < self._bars[0 if group_of is None else group_of]))
        rows = rows[best_of_groups(rules.take(rows), scores[rows], k)]
        groups = np.zeros(len(rows), np.int32) if group_of is None else group_of[rows]
        kth = places_in_runs(groups) == k - 1
        self._bars[groups[kth]] = scores[rows[kth]]  # Whichever thread writes last, it is true.
        return rules.take(rows)

    def recount(self, items: ItemMatrix, group_of: NDArray[np.int32] | None) -> NDArray[np.int64]:
        if self._counter is None:
            raise InputError(
                f"These rules need the count of {items.slice(0, 1).to_arrow()[0].as_py()}, which "
                "is not among the itemsets. Pass the baskets that they were mined from as data=."
            )
        return self._counter.count(items, group_of)

    @cached_property
    def _bars(self) -> NDArray[np.float64]:
        """For each group, a merit that `top_k` of its rules are known to reach."""
        return np.full(1 if self.origin.groups is None else len(self.origin.groups), -np.inf)

    @cached_property
    def _on_one_thread(self) -> Origin:
        return replace(self.origin, n_threads=1)

    @cached_property
    def _counter(self) -> SupportCounter | None:
        return None if self.origin.data is None else SupportCounter(self.origin, self.origin.data)
