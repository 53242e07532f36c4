"""The items that share baskets with an item: one row of X'X at a time, in a dense counter.

That is Gustavson's sparse product ("Two Fast Algorithms for Sparse Matrices", 1978). A partner
is kept as a key, which has its count above the complement of its code. So of two equal scores,
the higher key is the one that `sort` puts first.
"""

from typing import NamedTuple

from fastmine._kernels.intrinsics import prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Float64s, Int32s, Int64s, Out

AHEAD = 12  # Baskets between asking for a cache line and needing it.
MOST_RANKED = 256  # The work of an insertion grows with k.
_JUST_UNDER = 1 - 2.0**-50  # Allows for rounding


class Holdings(NamedTuple):
    """Baskets by their items, and the reverse. `holders` ends in 2 * AHEAD spare ones."""

    offsets: Int64s
    codes: Int32s
    weights: Int64s  # Empty when every basket counts once.
    starts: Int64s
    holders: Int32s


class Wanted(NamedTuple):
    min_count: int
    categories: Int32s  # Partners are of another.
    divisors: Float64s  # A partner's score is its count over this. Empty if they are all 1.
    k: int  # With 0, all partners in any order.
    code_bits: int
    most_partners: int
    every_item: Int32s  # 0, 1, 2, ...
    many_holders: int  # With more, reading the whole counter is quicker than the baskets again.


class Found(NamedTuple):
    """The partners of one item after another, and how many each item has."""

    keys: Out[Int64s]
    scores: Out[Float64s]
    sizes: Out[Int64s]


@step
def _count_row(holdings: Holdings, item: int, counter: Int32s) -> None:
    """No list is kept of the items met: where it goes next would hold up every load after it."""
    offsets, codes, weights, starts, holders = holdings
    for at in range(starts[item], starts[item + 1]):
        prefetch(offsets, holders[at + 2 * AHEAD])
        prefetch(codes, offsets[holders[at + AHEAD]])
        prefetch(codes, offsets[holders[at + AHEAD] + 1] - 1)
        basket = holders[at]
        weight = weights[basket] if len(weights) else 1
        for position in range(offsets[basket], offsets[basket + 1]):
            counter[codes[position]] += weight


@step
def _is_worse(score: float, key: int, other_score: float, other_key: int) -> bool:
    return (score < other_score) | ((score == other_score) & (key < other_key))


@step
def _insert(found: Found, start: int, size: int, k: int, score: float, key: int) -> int:
    """Put a partner among the `size` best so far, which are in order. Gives their new number."""
    keys, scores, at = found.keys, found.scores, start + min(size, k - 1)
    if size == k and _is_worse(score, key, scores[at], keys[at]):
        return size
    while at > start and _is_worse(scores[at - 1], keys[at - 1], score, key):
        scores[at], keys[at] = scores[at - 1], keys[at - 1]
        at -= 1
    scores[at], keys[at] = score, key
    return min(size + 1, k)


@step
def _take_row(
    holdings: Holdings, item: int, wanted: Wanted, counter: Int32s, found: Found, start: int
) -> int:
    """Empty the counter into `found`. Gives the number of partners."""
    offsets, codes, _, starts, holders = holdings
    divisors, k, code_bits = wanted.divisors, wanted.k, wanted.code_bits
    reads_all, size = starts[item + 1] - starts[item] > wanted.many_holders, 0
    highest_code, least_key, least_score = (1 << code_bits) - 1, wanted.min_count << code_bits, 0.0
    for at in range(starts[item], starts[item] + 1 if reads_all else starts[item + 1]):
        basket = holders[at]
        for other in (
            wanted.every_item if reads_all else codes[offsets[basket] : offsets[basket + 1]]
        ):
            count, counter[other] = counter[other], 0
            key = count << code_bits | highest_code - other
            divisor = divisors[other] if len(divisors) else 1.0
            may_place = key >= least_key
            if len(divisors):
                may_place &= count >= least_score * divisor
            if not may_place or wanted.categories[other] == wanted.categories[item]:
                continue
            if not k:
                found.keys[start + size] = key
                size += 1
                continue
            size = _insert(found, start, size, k, count / divisor, key)
            if size == k and len(divisors):
                least_score = found.scores[start + k - 1] * _JUST_UNDER
            elif size == k:
                least_key = found.keys[start + k - 1]
    return size


@kernel
def find_partners(
    holdings: Holdings, first: int, wanted: Wanted, counter: Out[Int32s] | Out[Int64s], found: Found
) -> int:
    """Fill `found` for the items from `first` on, while there is room. Gives how many are done."""
    end = 0
    for done in range(len(found.sizes)):
        if end + wanted.most_partners > len(found.keys):
            return done
        _count_row(holdings, first + done, counter)
        found.sizes[done] = _take_row(holdings, first + done, wanted, counter, found, end)
        end += found.sizes[done]
    return len(found.sizes)


@kernel
def keep_best(found: Found, k: int) -> None:
    """Cut each item's partners down to its `k` best, in order."""
    start = end = 0
    for item in range(len(found.sizes)):
        stop, size = start + found.sizes[item], 0
        for at in range(start, stop):
            size = _insert(found, end, size, k, found.scores[at], found.keys[at])
        found.sizes[item], start, end = size, stop, end + size
