"""The tails of Student's t and of F. Loading SciPy for them would take longer than a small fit.

Abramowitz and Stegun, "Handbook of mathematical functions" (1964), 26.5.8 and 26.6.2.
"""

from itertools import count
from math import erfc, exp, inf, isnan, lgamma, log1p, sqrt

_MOST_FREEDOM = 1e8  # More changes a tail by less than the rounding that it brings.


def t_tails(statistic: float, freedom: float) -> float:
    """The chance of a t at least this far from zero. With infinite freedom, t is normal."""
    if freedom > _MOST_FREEDOM:
        return erfc(abs(statistic) / sqrt(2))
    return f_tail(statistic * statistic, 1, freedom)


def t_bound(confidence: float, freedom: float) -> float:
    """The distance from zero that t stays within with this chance, by bisection."""
    low, high = 1e-30, 1e150
    for _ in range(62):
        middle = sqrt(low * high)
        low, high = (middle, high) if t_tails(middle, freedom) > 1 - confidence else (low, middle)
    return high if confidence < 1 else inf


def f_tail(statistic: float, numerator: float, denominator: float) -> float:
    """The chance of an F at least this large, given its two degrees of freedom."""
    a, b = min(denominator, _MOST_FREEDOM) / 2, numerator / 2
    odds = statistic * b / a
    if isnan(odds):
        return odds
    if not 0 < odds < inf:
        return float(odds <= 0)
    log_beta = lgamma(a) + lgamma(b) - lgamma(a + b)
    front = exp(-a * log1p(odds) - b * log1p(1 / odds) - log_beta)
    if odds > (b + 1) / (a + 1):
        return front / a * _beta_fraction(a, b, 1 / (1 + odds))
    return 1 - front / b * _beta_fraction(b, a, odds / (1 + odds))


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The incomplete beta function's continued fraction, by Lentz's method."""
    value, above, below = 1.0, 1.0, 0.0
    for m in count():
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        before = value
        for term in (odd, even):
            above, below = 1 + term / above, 1 / (1 + term * below)
            value *= above * below
        if abs(value - before) <= 1e-14 * abs(value):
            break
    return 1 / value
