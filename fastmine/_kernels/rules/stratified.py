"""Two-by-two tables in strata: the count that independence would give, and the chance of a count.

The test is that of Cochran (1954) and of Mantel and Haenszel (1959). Their normal tail is wrong
for small counts, so it is the double saddlepoint tail of Skovgaard, "Saddlepoint Expansions for
Conditional Distributions" (1987), with his second correction for continuity.
"""

import math
from typing import Any, NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import (
    LANES,
    every,
    if_less,
    lanes_at,
    log_one_plus,
    square_root,
)
from fastmine._kernels.rules.fisher import fisher_tail
from fastmine._kernels.signatures import Float64s, Int32s, Matrix, Out
from fastmine._kernels.vectors import lane_sum, store

_MOST_STEPS = 60
_LONGEST_STEP = 8.0
_CLOSE_ENOUGH = 1e-5  # The error after such a step of Newton's is about its square.
_NEAR_THE_MEAN = 1e-2  # In standard deviations. There the saddlepoint's formula is 0 / 0.


class Tables(NamedTuple):
    """`counts` has a column for each stratum. The others name its rows, one for each test."""

    counts: Matrix[Float64s]
    first: Int32s
    second: Int32s
    totals: Int32s


class Margins(NamedTuple):
    """Room for the strata of one test, and for `LANES` empty ones after them."""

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
def _fitted(margins: Margins, s: int, odds_ratio: float) -> tuple[Any, Any, Any, Any, Any]:
    """Vectors of strata: their margins, the first cell at this odds ratio, and the slope of the
    quadratic that gives it.
    """
    a, c, n = lanes_at(margins.first, s), lanes_at(margins.second, s), lanes_at(margins.totals, s)
    excess = every(odds_ratio - 1)
    apart = excess * (a - c)
    slope = square_root(n * n + (excess + excess) * (a * (n - c) + c * (n - a)) + apart * apart)
    return a, c, n, every(2 * odds_ratio) * a * c / (n + excess * (a + c) + slope), slope


@step
def _moments(margins: Margins, n_strata: int, odds_ratio: float) -> tuple[float, float]:
    mean = variance = every(0.0)
    for s in range(0, n_strata, LANES):
        a, c, _, both, slope = _fitted(margins, s, odds_ratio)
        mean, variance = mean + both, variance + (a - both) * (c - both) / slope
    return lane_sum(mean), odds_ratio * lane_sum(variance)


@step
def _saddlepoint(margins: Margins, n_strata: int, seen: float, least: float, most: float) -> float:
    """The common log odds ratio that gives the mean `seen`, by Newton's method on its logit."""
    wanted = (seen - least) / (most - seen)
    log_odds, low, high = 0.0, 0.0, math.inf
    for _ in range(_MOST_STEPS):
        mean, variance = _moments(margins, n_strata, math.exp(log_odds))
        below, above = mean - least, most - mean
        change = math.log(wanted * above / below) * (below * above / (variance * (most - least)))
        if abs(change) < _CLOSE_ENOUGH:
            return log_odds + change
        low, high = (log_odds, high) if mean < seen else (low, log_odds)
        log_odds += min(change, _LONGEST_STEP)
        if not low < log_odds < high:
            log_odds = (low + high) / 2
    return log_odds


@step
def _log_growth(cell: Any, gain: Any) -> Any:
    """log((cell + gain) / cell), or 0 for an empty cell."""
    return if_less(every(0.0), cell, log_one_plus(gain / cell), every(0.0))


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
    odds_ratio = math.exp(log_odds)
    deviances = variances = log_information = every(0.0)
    for s in range(0, n_strata, LANES):
        a, c, n, both, slope = _fitted(margins, s, odds_ratio)
        # From independence, the cells with both sides and neither gain what the others lose.
        expected, only_a, only_c = a * c / n, a - both, c - both
        gain, neither = both - expected, n - a - only_c
        loss_a, loss_c = _log_growth(only_a, gain), _log_growth(only_c, gain)
        deviances += both * _log_growth(expected, gain) - only_a * loss_a - only_c * loss_c
        deviances += neither * _log_growth((n - a) * (n - c) / n, gain)
        variances += only_a * only_c / slope
        log_information += _log_growth(n, slope - n) - loss_a - loss_c
    deviation = math.sqrt(odds_ratio * lane_sum(variances) / design_effect)
    score = log_odds * deviation
    if score > _NEAR_THE_MEAN:
        root = math.sqrt(2 * lane_sum(deviances) / design_effect)
        wald = (odds_ratio - 1) / math.sqrt(odds_ratio) * deviation
        score = root + (math.log(wald / root) + lane_sum(log_information) / 2) / root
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
    """A design effect is how many baskets are worth one independent basket."""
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
        store(margins.first, n_strata, every(0.0))
        store(margins.second, n_strata, every(0.0))
        store(margins.totals, n_strata, every(1.0))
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
