"""Two-by-two tables in strata: the count that independence would give, and the chance of a count.

The test is that of Cochran (1954) and of Mantel and Haenszel (1959). Their normal tail is wrong
for small counts, so it is the double saddlepoint tail of Skovgaard, "Saddlepoint Expansions for
Conditional Distributions" (1987), with his second correction for continuity.
"""

import math
from typing import NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.rules.fisher import fisher_tail
from fastmine._kernels.signatures import Float64s, Int32s, Matrix, Out

_MOST_STEPS = 60
_LONGEST_STEP = 8.0
_CLOSE_ENOUGH = 1e-7
_NEAR_THE_MEAN = 1e-2  # In standard deviations. There the saddlepoint's formula is 0 / 0.


class Tables(NamedTuple):
    """`counts` has a column for each stratum. The others name its rows, one for each test."""

    counts: Matrix[Float64s]
    first: Int32s
    second: Int32s
    totals: Int32s


class Margins(NamedTuple):
    """Room for the strata of one test."""

    first: Out[Float64s]
    second: Out[Float64s]
    totals: Out[Float64s]


@kernel
def expect_counts(tables: Tables, expected: Out[Float64s]) -> None:
    counts = tables.counts
    for i in range(len(expected)):
        a, c, n, total = tables.first[i], tables.second[i], tables.totals[i], 0.0
        for s in range(counts.shape[1]):
            total += counts[a, s] * counts[c, s] / max(counts[n, s], 1.0)
        expected[i] = total


@step
def _fitted(a: float, c: float, n: float, odds_ratio: float) -> tuple[float, float]:
    """The first cell of the table with these margins and odds ratio, and the quadratic's slope."""
    excess = odds_ratio - 1
    slope = math.sqrt(n * n + 2 * excess * (a * (n - c) + c * (n - a)) + (excess * (a - c)) ** 2)
    return 2 * odds_ratio * a * c / (n + excess * (a + c) + slope), slope


@step
def _moments(margins: Margins, n_strata: int, odds_ratio: float) -> tuple[float, float]:
    mean = variance = 0.0
    for s in range(n_strata):
        a, c = margins.first[s], margins.second[s]
        both, slope = _fitted(a, c, margins.totals[s], odds_ratio)
        mean += both
        variance += odds_ratio * (a - both) * (c - both) / slope
    return mean, variance


@step
def _saddlepoint(margins: Margins, n_strata: int, seen: float, least: float, most: float) -> float:
    """The common log odds ratio that gives the mean `seen`, by Newton's method on its logit."""
    wanted = math.log((seen - least) / (most - seen))
    log_odds, low, high = 0.0, 0.0, math.inf
    for _ in range(_MOST_STEPS):
        mean, variance = _moments(margins, n_strata, math.exp(log_odds))
        below, above = mean - least, most - mean
        change = (wanted - math.log(below / above)) * below * above / (variance * (most - least))
        if abs(change) < _CLOSE_ENOUGH:
            return log_odds + change
        low, high = (log_odds, high) if mean < seen else (low, log_odds)
        log_odds += min(change, _LONGEST_STEP)
        if not low < log_odds < high:
            log_odds = (low + high) / 2
    return log_odds


@step
def _surprise(fitted: float, expected: float) -> float:
    return fitted * math.log(fitted / expected) if fitted > 0 else 0.0


@step
def _upper_tail(margins: Margins, n_strata: int, seen: float, design_effect: float) -> float:
    """The chance of more than `seen`, which is above the mean."""
    least = most = 0.0
    for s in range(n_strata):
        least += max(margins.first[s] + margins.second[s] - margins.totals[s], 0.0)
        most += min(margins.first[s], margins.second[s])
    if seen >= most:
        return 0.0
    log_odds = _saddlepoint(margins, n_strata, seen, least, most)
    odds_ratio, deviance, variance, information = math.exp(log_odds), 0.0, 0.0, 1.0
    for s in range(n_strata):
        a, c, n = margins.first[s], margins.second[s], margins.totals[s]
        both, slope = _fitted(a, c, n, odds_ratio)
        deviance += _surprise(both, a * c / n) + _surprise(n - a - c + both, (n - a) * (n - c) / n)
        deviance += _surprise(a - both, a * (n - c) / n) + _surprise(c - both, (n - a) * c / n)
        variance += odds_ratio * (a - both) * (c - both) / slope
        information *= (a - both) * (c - both) * slope * n / (a * c * (n - a) * (n - c))
    score = log_odds * math.sqrt(variance / design_effect)
    if score > _NEAR_THE_MEAN:
        root = math.sqrt(2 * deviance / design_effect)
        wald = 2 * math.sinh(log_odds / 2) * math.sqrt(information * variance / design_effect)
        score = root + math.log(wald / root) / root
    return math.erfc(score / math.sqrt(2.0)) / 2


@step
def _take_complement(margins: Margins, n_strata: int, both: float) -> float:
    """Turn the second side into its absence. Gives the count of the first side with that."""
    with_first = 0.0
    for s in range(n_strata):
        with_first += margins.first[s]
        margins.second[s] = margins.totals[s] - margins.second[s]
    return with_first - both


@kernel
def stratified_tails(
    tables: Tables,
    counts: Float64s,
    design_effects: Float64s,
    is_lower: bool,
    margins: Margins,
    p: Out[Float64s],
) -> None:
    """The chance of each count or more (or fewer), were the sides independent in each stratum.

    A design effect is how many baskets are worth one independent basket.
    """
    for i in range(len(p)):
        both, design_effect, n_strata = counts[i], design_effects[i], 0
        for s in range(tables.counts.shape[1]):
            a, c = tables.counts[tables.first[i], s], tables.counts[tables.second[i], s]
            n = tables.counts[tables.totals[i], s]
            if 0 < a < n and 0 < c < n:
                margins.first[n_strata], margins.second[n_strata] = a, c
                margins.totals[n_strata] = n
                n_strata += 1
            else:
                both -= min(a, c)  # The margins leave no choice.
        if is_lower:
            both = _take_complement(margins, n_strata, both)
        seen = both - design_effect / 2
        if n_strata == 0 or seen <= 0:
            p[i] = 1.0
        elif n_strata == 1 and design_effect == 1 and margins.first[0] % 1 == 0:
            p[i] = fisher_tail(both, margins.first[0], margins.second[0], margins.totals[0])
        elif seen > _moments(margins, n_strata, 1.0)[0]:
            p[i] = _upper_tail(margins, n_strata, seen, design_effect)
        else:
            seen = _take_complement(margins, n_strata, seen)
            p[i] = 1 - _upper_tail(margins, n_strata, seen, design_effect)
