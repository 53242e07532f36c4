"""Splitting itemsets into rules, by moving one item at a time to the consequent.

Items move in rising order, so each split is reached once. A move can only lower the confidence,
so a split that falls short is not taken further.
"""

from typing import NamedTuple

from fastmine._kernels.jit import kernel
from fastmine._kernels.signatures import Bools, Float64s, Int32s, Int64s, Out


class Splits(NamedTuple):
    """The first three are rows of one table of itemsets."""

    wholes: Out[Int32s]
    antecedents: Out[Int32s]
    consequents: Out[Int32s]
    moved: Out[Int32s]  # The item that moved last.


class Allowed(NamedTuple):
    """A flag for each item."""

    in_antecedent: Bools
    in_consequent: Bools


@kernel
def list_moves(
    offsets: Int64s, codes: Int32s, allowed: Allowed, parents: Splits, moves: Splits
) -> tuple[int, int]:
    """Repeat each parent for every item that can move next, while `moves` has room.

    Gives the number of parents done, and of moves.
    """
    n = 0
    for p in range(len(parents.wholes)):
        whole, antecedent = parents.wholes[p], parents.antecedents[p]
        consequent, last = parents.consequents[p], parents.moved[p]
        start, stop = offsets[antecedent], offsets[antecedent + 1]
        if n + stop - start > len(moves.wholes):
            return p, n
        for position in range(start, stop if stop - start > 1 else start):
            item = codes[position]
            moves.wholes[n], moves.antecedents[n] = whole, antecedent
            moves.consequents[n], moves.moved[n] = consequent, item
            n += (item > last) & allowed.in_consequent[item]
            if not allowed.in_antecedent[item]:
                break  # Moving a later item would leave this one behind for good.
    return len(parents.wholes), n


@kernel
def keep_confident(counts: Int64s | Float64s, min_confidence: float, splits: Splits) -> int:
    """Pack the splits that do not fall short at the front, and give their number."""
    wholes, antecedents, consequents, moved = splits
    n = 0
    for i in range(len(wholes)):
        whole, antecedent = wholes[i], antecedents[i]
        wholes[n], antecedents[n] = whole, antecedent
        consequents[n], moved[n] = consequents[i], moved[i]
        n += not counts[whole] / counts[antecedent] < min_confidence
    return n
