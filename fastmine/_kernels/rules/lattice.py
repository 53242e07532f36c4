"""Finding the rules that improve on every more general rule, where all subsets are at hand.

The best confidence among the subsets of an antecedent is the best of those among its parents,
which are one item shorter. That is a few reads for each rule, and no search.
"""

from typing import NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bools, Float64s, Int32s, Int64s, Out

NO_RULE = -2.0


class Lattice(NamedTuple):
    """For each item of each itemset, the row of the itemset without it."""

    offsets: Int64s
    parents: Int32s


class Memo(NamedTuple):
    """For each itemset, the best confidence of it or a subset, and for which consequent that is."""

    best: Out[Float64s]
    consequents: Out[Int32s]
    stack: Out[Int32s]


class Ranked(NamedTuple):
    """Rules sorted by consequent and then by length."""

    antecedents: Int32s
    consequents: Int32s
    confidences: Float64s


@step
def _best_below(lattice: Lattice, memo: Memo, side: int, consequent: int) -> float:
    """Subsets that have no rule of their own are filled in on the way."""
    offsets, parents = lattice
    memo.stack[0], n_waiting = side, 1
    while True:
        side, n_before, best = memo.stack[n_waiting - 1], n_waiting, NO_RULE
        if offsets[side + 1] - offsets[side] > 1:
            for position in range(offsets[side], offsets[side + 1]):
                parent = parents[position]
                best = max(best, memo.best[parent])
                if memo.consequents[parent] != consequent:
                    memo.stack[n_waiting] = parent
                    n_waiting += 1
        if n_waiting == n_before:
            memo.best[side], memo.consequents[side] = best, consequent
            n_waiting -= 1
            if not n_waiting:
                return best


@kernel
def mark_by_parents(lattice: Lattice, rules: Ranked, memo: Memo, kept: Out[Bools]) -> None:
    """Set `kept` for each rule. `memo` carries on from the call before."""
    for rule in range(len(kept)):
        side, confidence = rules.antecedents[rule], rules.confidences[rule]
        best = _best_below(lattice, memo, side, rules.consequents[rule])
        kept[rule], memo.best[side] = confidence > best, max(confidence, best)
