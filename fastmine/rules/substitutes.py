"""Items that meet significantly less often than their sales would make them.

A pair is tested only if it could be expected a few times, which depends on each item's own counts
alone, and the correction is for all such pairs: Tarone, "A Modified Bonferroni Method for Discrete
Data" (1990).
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from fastmine._kernels.rules.stratified import Tables
from fastmine.data.matrix import dense_ranks, offsets_of
from fastmine.data.sorting import reorder
from fastmine.results.blocks import Origin, RuleBlock, groups_of, stacked_rules
from fastmine.results.ordering import places_in_runs
from fastmine.rules.counting import SupportCounter
from fastmine.rules.counting_plan import Codes
from fastmine.rules.pairs import PairFinder, Pairs
from fastmine.rules.strata import Floats, SizeStrata, expected_counts, tails

_LEAST_EXPECTED = 3.0  # Below this, never meeting has a chance of 5% or more.
_CANDIDATES_AT_ONCE = 1 << 20
# A count within two standard deviations of its mean has a tail of 1% or more, so at a level of
# 0.1% or less it needs no test. That is so for most pairs, and a variance is far cheaper.
_NEAR, _STRICT_LEVEL = 2.0, 1e-3


def find_substitutes(
    finder: PairFinder, origin: Origin, k: int, categories: Codes | None, alpha: float
) -> RuleBlock:
    """Item by item, up to `k` rules with one item on each side, lowest adjusted lift first."""
    sides, counter = finder.sides, SupportCounter(origin, finder.data)
    strata = SizeStrata(sides, counter, n_threads=1)
    every = np.arange(len(sides), dtype=np.int32)
    blocks = groups = groups_of(sides)
    if categories is not None:
        pairs = groups * np.int64(len(categories)) + categories.take(sides.items.codes)
        blocks = dense_ranks(pairs, int(pairs.max(initial=0)) + 1)
    candidates = _Candidates(blocks, np.sqrt(strata.expected(every, every)))
    n_tests = np.maximum(np.bincount(groups, candidates.sizes) / 2, 1).take(groups)
    crowded = strata.counts[: len(sides)] * _room_for_pairs(strata, counter, groups)[groups]
    counts = np.concatenate([strata.counts, crowded])
    spreads = counts.copy()  # A pair's variance is to these as its expected count is to `counts`.
    for own in (spreads[: len(sides)], spreads[len(strata.counts) :]):
        own *= 1 - own / np.maximum(strata.totals, 1)[groups]
    leeway = np.where(alpha <= _STRICT_LEVEL * n_tests, _NEAR * (alpha < 1), 0)  # 1 passes all.
    habits = np.ones(len(sides))
    if finder.data.customers is not None:
        habits = np.maximum(counter.purchases(sides).yy / np.maximum(sides.counts, 1), 1)

    def tables_of(rules: RuleBlock, margins: Floats) -> Tables:
        a, c = rules.antecedents, rules.consequents
        # One of the two is taken as the crowded, so both directions get the same p-value.
        first = np.maximum(a, c) + np.int32(len(strata.counts))
        return Tables(margins, first, np.minimum(a, c), strata.tables(a, c).totals)

    def significant(rules: RuleBlock) -> RuleBlock:
        expected = strata.expected(rules.antecedents, rules.consequents)
        rows = np.flatnonzero(rules.counts < expected)
        rules, expected = rules.take(rows), expected[rows]
        deviations = np.sqrt(expected_counts(tables_of(rules, spreads), n_threads=1))
        rows = np.flatnonzero(expected - rules.counts > leeway.take(rules.antecedents) * deviations)
        rules, expected = rules.take(rows), expected[rows]
        a, c, tables = rules.antecedents, rules.consequents, tables_of(rules, counts)
        # No customer has more baskets with both items than with either.
        effects = np.minimum(habits[a], habits[c])
        p_values = tails(tables, rules.counts.astype(float), effects, n_threads=1, is_lower=True)
        extras = {
            "adjusted_lift": rules.counts / expected,
            "p_value": p_values,
            "p_adjusted": np.minimum(p_values * n_tests[a], 1),
        }
        rules = replace(rules, extras=extras).take(np.flatnonzero(extras["p_adjusted"] <= alpha))
        return _lowest(rules, k)

    def on_pairs(pairs: Pairs) -> list[RuleBlock]:
        spans = candidates.spans(pairs.first, pairs.stop)
        return [significant(candidates.with_counts(pairs.rules, *span)) for span in spans]

    parts = finder.map(on_pairs, candidates.sizes > 0, origin.n_threads)
    none = significant(stacked_rules(sides, []))
    return stacked_rules(sides, [none, *(rules for part in parts for rules in part)])


def _lowest(rules: RuleBlock, k: int) -> RuleBlock:
    """Of pairs that never meet, the one that was most expected to comes first."""
    order = np.lexsort([rules.extras["p_value"], rules.extras["adjusted_lift"], rules.antecedents])
    return rules.take(order[places_in_runs(rules.antecedents[order]) < k])


def _room_for_pairs(strata: SizeStrata, counter: SupportCounter, groups: Codes) -> Floats:
    """By group and stratum, the lift that unrelated items have there, if it is below 1.

    Baskets whose sizes vary less than independent items would make them leave a second item less
    room. To first order the lift is 1 + (the sizes' variance - V) / V^2, where V is the sum of the
    items' own variances.
    """
    data, totals = counter.data, np.maximum(strata.totals, 1)
    cells = strata.stratum_of + (0 if data.group_of is None else data.group_of * strata.n_strata)
    lengths, weights = (
        data.matrix.lengths.astype(float),
        1 if data.weights is None else data.weights,
    )
    mean, square = (
        np.bincount(cells, weights * lengths**power, totals.size).reshape(totals.shape) / totals
        for power in (1, 2)
    )
    independent = mean.copy()
    np.subtract.at(independent, groups, (strata.counts[: len(groups)] / totals[groups]) ** 2)
    independent = np.maximum(independent, 1e-9)
    return np.clip(1 + (square - mean**2 - independent) / independent**2, 0, 1)


class _Candidates:
    """Each item's candidates are the first few of its block, in order of falling norm.

    By Cauchy and Schwarz, a pair's expected count is at most the product of its items' norms.
    """

    def __init__(self, blocks: Codes, norms: Floats) -> None:
        self._order = reorder(np.argsort(-norms, kind="stable"), blocks).astype(np.int32)
        self._starts = offsets_of(np.bincount(blocks)).take(blocks)
        self._positions = np.empty(len(blocks), np.int64)
        self._positions[self._order] = np.arange(len(blocks))
        # Complex numbers compare by their real part first.
        keys = (blocks - 1j * norms)[self._order]
        least = _LEAST_EXPECTED / np.maximum(norms, 1e-300)
        self.sizes = keys.searchsorted(blocks - 1j * least, "right") - self._starts
        self._offsets = offsets_of(self.sizes)

    def spans(self, first: int, stop: int) -> list[tuple[int, int]]:
        parts = self._offsets[first:stop] // _CANDIDATES_AT_ONCE
        bounds = (first + np.flatnonzero(np.diff(parts, prepend=-1, append=-1))).tolist()
        return list(pairwise(bounds))

    def with_counts(self, met: RuleBlock, first: int, stop: int) -> RuleBlock:
        """The candidates of these items, with their counts in `met`, or 0."""
        offsets = self._offsets[first : stop + 1] - self._offsets[first]
        antecedents = np.arange(first, stop, dtype=np.int32).repeat(self.sizes[first:stop])
        places = np.arange(offsets[-1]) - offsets.take(antecedents - first)
        consequents = self._order.take(self._starts.take(antecedents) + places)
        met = met.block(*met.antecedents.searchsorted(np.array([first, stop], np.int32)))
        a = met.antecedents
        places = self._positions.take(met.consequents) - self._starts.take(a)
        listed = np.flatnonzero((places >= 0) & (places < self.sizes.take(a)))
        counts = np.zeros(len(antecedents), np.int64)
        counts[offsets.take(a.take(listed) - first) + places.take(listed)] = met.counts.take(listed)
        rules = RuleBlock(met.sides, antecedents, consequents, counts)
        return rules.take(np.flatnonzero(antecedents != consequents))
