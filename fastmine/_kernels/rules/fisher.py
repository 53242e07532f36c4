"""Fisher's exact test: the upper tail of the hypergeometric distribution."""

import math

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Float64s, Out


@step
def _stirling_rest(x: float) -> float:
    """log(x!) - (x log x - x), which stays small where both of those are huge."""
    if x >= 16:
        r = 1 / (x * x)
        series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x
        return 0.5 * math.log(2 * math.pi * x) + series
    ratio = 1.0
    for factor in range(int(x)):
        ratio *= (factor + 1) / x
    return math.log(ratio) + x


@step
def _cell_cost(seen: float, expected: float) -> float:
    """What one cell of the table takes from the log of its probability."""
    if seen == 0:
        return expected
    excess = seen - expected
    return seen * math.log1p(excess / expected) - excess + _stirling_rest(seen)


@step
def _falling_tail(both: float, a: float, c: float, n: float) -> float:
    """The chance of `both` or more, for `both` above its mean."""
    only_a, only_c, neither = a - both, c - both, n - a - c + both
    if only_a < 0 or only_c < 0:
        return 0.0
    log_chance = -_stirling_rest(n)
    for margin in (a, c, n - a, n - c):
        log_chance += _stirling_rest(margin)
    for seen, product in (
        (both, a * c),
        (only_a, a * (n - c)),
        (only_c, (n - a) * c),
        (neither, (n - a) * (n - c)),
    ):
        log_chance -= _cell_cost(seen, product / n)
    total = term = 1.0
    while term > total * 1e-17:
        both, neither = both + 1, neither + 1
        term *= only_a * only_c / (both * neither)
        only_a, only_c = only_a - 1, only_c - 1
        total += term
    return math.exp(log_chance) * total


@step
def fisher_tail(both: float, a: float, c: float, n: float) -> float:
    """The chance of `both` or more baskets with both sides, if the sides were independent."""
    # At or below the mean, take the other tail: that of A without C.
    is_upper = both * n > a * c
    seen, margin = (both, c) if is_upper else (a - both + 1, n - c)
    tail = _falling_tail(seen, a, margin, n)
    return tail if is_upper else 1 - tail


@kernel
def fisher_tails(both: Float64s, a: Float64s, c: Float64s, n: Float64s, p: Out[Float64s]) -> None:
    for i in range(len(p)):
        p[i] = fisher_tail(both[i], a[i], c[i], n[i])
