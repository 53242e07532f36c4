"""Measures of a rule A => C. Each is a vectorised function of its four counts.

Most are compared in Tan, Kumar and Srivastava, "Selecting the Right Objective Measure for
Association Analysis" (2004).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmine._threads import Pool
from fastmine.data.arrow import allocate
from fastmine.results.blocks import Origin, RuleBlock

Floats = NDArray[np.float64]

ROUNDING = 2.0**-49  # Several times the relative error of a support, and of a measure's steps.


class Counts(NamedTuple):
    """Numbers of baskets, as floats. Supports with a total of 1 do too, except in a test."""

    both: Floats
    antecedent: Floats
    consequent: Floats
    total: Floats | float

    @property
    def excess(self) -> Floats:
        """The total times the excess of `both` over what independence would give."""
        return self.both * self.total - self.antecedent * self.consequent

    @property
    def misses(self) -> Floats:
        """Baskets with A and without C."""
        return self.antecedent - self.both

    @property
    def either(self) -> Floats:
        return self.misses + self.consequent


def counts_of(rules: RuleBlock, origin: Origin) -> Counts:
    sides = rules.sides.counts
    columns = (rules.counts, sides.take(rules.antecedents), sides.take(rules.consequents))
    return as_counts(*columns, origin.totals(rules.group_of))


def as_counts(*columns: Any) -> Counts:
    return Counts(*map(_as_floats, columns))


def _as_floats(column: Any) -> Any:
    if not getattr(column, "ndim", 0):
        return np.float64(column)
    floats = allocate(len(column), np.float64)
    floats[:] = column
    return floats


def _pooled(operation: np.ufunc, *operands: Any) -> Floats:
    """The result in recycled memory. Fresh pages would cost more than the arithmetic."""
    return operation(*operands, out=allocate(len(operands[0]), np.float64))


def support(n: Counts) -> Floats:
    return _pooled(np.divide, n.both, n.total)


def confidence(n: Counts) -> Floats:
    return _pooled(np.divide, n.both, n.antecedent)


def lift(n: Counts) -> Floats:
    # One division of whole numbers, so that a lift of exactly 1.2 meets a threshold of 1.2.
    seen = _pooled(np.multiply, n.both, n.total)
    return np.divide(seen, _pooled(np.multiply, n.antecedent, n.consequent), out=seen)


def leverage(n: Counts) -> Floats:
    return n.excess / n.total**2


def conviction(n: Counts) -> Floats:
    ratio = n.antecedent * (n.total - n.consequent) / (n.total * n.misses)
    return np.where((n.misses <= 0) & (n.antecedent > 0), np.inf, ratio)


def zhangs_metric(n: Counts) -> Floats:
    with_a, without_a = n.both * (n.total - n.antecedent), n.antecedent * (n.consequent - n.both)
    return _ratio_or_zero(n.excess, np.maximum(with_a, without_a))


def jaccard(n: Counts) -> Floats:
    return n.both / n.either


def certainty(n: Counts) -> Floats:
    return _ratio_or_zero(n.excess, n.antecedent * (n.total - n.consequent))


def kulczynski(n: Counts) -> Floats:
    return n.both * (n.antecedent + n.consequent) / (2 * n.antecedent * n.consequent)


def cosine(n: Counts) -> Floats:
    return np.sqrt(n.both**2 / (n.antecedent * n.consequent))


def all_confidence(n: Counts) -> Floats:
    return n.both / np.maximum(n.antecedent, n.consequent)


def imbalance(n: Counts) -> Floats:
    return np.abs(n.antecedent - n.consequent) / n.either


def odds_ratio(n: Counts) -> Floats:
    return n.both * (n.total - n.either) / (n.misses * (n.consequent - n.both))


def phi(n: Counts) -> Floats:
    return _ratio_or_zero(n.excess, np.sqrt(_product_of_margins(n)))


def chi_squared(n: Counts) -> Floats:
    return _ratio_or_zero(n.total * n.excess**2, _product_of_margins(n))


def p_value(n: Counts, n_threads: int | None = None) -> Floats:
    """Fisher's one-sided test that A and C occur together more often than by chance."""
    from fastmine._kernels.rules.fisher import fisher_tails

    columns = [np.ascontiguousarray(np.broadcast_to(column, n.both.shape)) for column in n]
    columns.append(np.empty(len(n.both)))
    # A tail takes up to a few times sqrt(total) steps to sum.
    at_once = max(1, int(1e7 / np.sqrt(np.max(n.total, initial=1e5))))
    with Pool(n_threads) as pool:
        pool.map(
            lambda start: fisher_tails(*(column[start : start + at_once] for column in columns)),
            range(0, len(n.both), at_once),
        )
    return columns[-1]


def _product_of_margins(n: Counts) -> Floats:
    return (n.antecedent * (n.total - n.antecedent)) * (n.consequent * (n.total - n.consequent))


def _ratio_or_zero(numerator: Floats, denominator: Floats) -> Floats:
    return np.where(denominator == 0, 0.0, numerator / denominator)


MEASURES: dict[str, Callable[[Counts], Floats]] = {
    "support": support,
    "confidence": confidence,
    "lift": lift,
    "leverage": leverage,
    "conviction": conviction,
    "zhangs_metric": zhangs_metric,
    "zhang": zhangs_metric,
    "jaccard": jaccard,
    "certainty": certainty,
    "kulczynski": kulczynski,
    "cosine": cosine,
    "all_confidence": all_confidence,
    "imbalance": imbalance,
    "odds_ratio": odds_ratio,
    "phi": phi,
    "chi_squared": chi_squared,
    "p_value": p_value,
    "fisher": p_value,
}


def measure(name: str, counts: Counts, n_threads: int | None = None) -> Floats:
    """One of `MEASURES`. Dividing by zero quietly gives infinity or NaN."""
    if MEASURES[name] is p_value:
        return p_value(counts, n_threads)
    with np.errstate(divide="ignore", invalid="ignore"):
        return MEASURES[name](counts)


def reaches(function: Callable[[Counts], Floats], supports: Counts, least: float) -> Any:
    """Whether a measure reaches `least`, or would if `supports` had been rounded the other way.

    Every measure of dependence rises with the support of both sides, and falls with that of one.
    """
    shifts = zip(supports[:3], (ROUNDING, -ROUNDING, -ROUNDING), strict=True)
    # A support of 1 is exact, and some measures jump there.
    both, antecedent, consequent = (np.where(one == 1, 1.0, one * (1 + by)) for one, by in shifts)
    favourable = Counts(both, antecedent, consequent, 1.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return (function(supports) >= least) | (function(favourable) >= least)
