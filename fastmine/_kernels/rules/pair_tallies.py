"""The value or the customers of all of an item's pairs, in one walk over its baskets."""

from typing import NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.rules.partners import Found, Holdings
from fastmine._kernels.signatures import Float64s, Int32s, Int64s, Out


class PairTally(NamedTuple):
    """With `values`, it sums those. Otherwise holders are in order of customer."""

    values: Float64s
    customer_of: Int32s
    sums: Out[Float64s]  # By partner
    last_met: Out[Int64s]  # By partner, as a place in `holders`. It starts at -1.


@step
def _tally_row(holdings: Holdings, item: int, tally: PairTally) -> None:
    offsets, codes, weights, starts, holders = holdings
    values, customer_of, sums, last_met = tally
    customers_first = starts[item]
    for at in range(starts[item], starts[item + 1]):
        basket, own = holders[at], 0.0
        weight = weights[basket] if len(weights) else 1
        if len(values):
            for position in range(offsets[basket], offsets[basket + 1]):
                own = values[position] if codes[position] == item else own
        elif customer_of[basket] != customer_of[holders[customers_first]]:
            customers_first = at
        for position in range(offsets[basket], offsets[basket + 1]):
            other = codes[position]
            if len(values):
                gain = weight * own + weight * values[position]
            else:
                gain = 1.0 if last_met[other] < customers_first else 0.0
            sums[other] = gain + (sums[other] if last_met[other] >= starts[item] else 0.0)
            last_met[other] = at


@kernel
def tally_pairs(holdings: Holdings, found: Found, tally: PairTally, out: Out[Float64s]) -> None:
    """Give each rule its tally. Items must rise from one call to the next."""
    for at in range(len(out)):
        if at == 0 or found.antecedents[at] != found.antecedents[at - 1]:
            _tally_row(holdings, found.antecedents[at], tally)
        out[at] = tally.sums[found.consequents[at]]
