"""The items that share baskets with an item: one row of X'X at a time, in a dense counter.

That is Gustavson's sparse product ("Two Fast Algorithms for Sparse Matrices", 1978). An item's
baskets are first laid end to end, so that counting has no short loop to mispredict. A partner is
ranked by a key, with minus its count above its code: the lowest is the one that `sort` puts first.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit, prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Float64s, Int32s, Int64s, Out
from fastmine._kernels.vectors import insert_sorted, lanes_below, load, splat, store

AHEAD = 12  # Baskets between asking for a cache line and needing it.
LANES = 16
MOST_RANKED = 256  # The work of an insertion grows with k.
LEAST_MET = 2048  # Entries that are counted together


class Holdings(NamedTuple):
    """Baskets by their items, and the reverse. `holders` ends in 2 * AHEAD spare ones."""

    offsets: Int64s
    codes: Int32s
    weights: Int64s  # Empty when every basket counts once.
    starts: Int64s
    holders: Int32s


class Wanted(NamedTuple):
    min_count: int
    categories: Int32s  # Partners are of another. It may be empty.
    divisors: Float64s  # Partners rank by their count over this. Empty if they are all 1.
    k: int  # With 0, all partners in any order.
    most_partners: int


class RowSpace(NamedTuple):
    """Room for one item. All but the counter take LEAST_MET entries, every item and MOST_RANKED."""

    counter: Out[Int32s] | Out[Int64s]  # By item, in whole vectors. Zero between rows.
    met: Out[Int32s]
    keys: Out[Int64s]
    short_keys: Out[Int32s]  # Twice as quick, where the counts leave room for the codes


class Ranking(NamedTuple):
    """The best so far, in order, with room for MOST_RANKED."""

    keys: Out[Int64s]
    scores: Out[Float64s]
    code_bits: int


class Found(NamedTuple):
    """Rules with one item on each side, item by item."""

    antecedents: Out[Int32s]
    consequents: Out[Int32s]
    counts: Out[Int64s]


@step
def _pad_and_count(space: RowSpace, size: int, item: int, weight: int) -> int:
    """Count the first `size` met, filled up with `item` to whole vectors. Gives that length."""
    counter, met = space.counter, space.met
    store(met, size, splat(np.int32(item), LANES))
    for at in range(0, size, 4):
        # Loaded together, since a load may have to wait for the address of each store before it.
        a, b, c, d = met[at], met[at + 1], met[at + 2], met[at + 3]
        counter[a] += weight
        counter[b] += weight
        counter[c] += weight
        counter[d] += weight
    return (size + LANES - 1) & -LANES


@step
def _count_row(holdings: Holdings, item: int, space: RowSpace) -> int:
    """Gives how many entries of `met` name all the partners, or -1 if they were too many."""
    offsets, codes, weights, starts, holders = holdings
    met, size, has_all = space.met, 0, True
    most_met = max(LEAST_MET, len(space.counter) >> 1)
    for at in range(starts[item], starts[item + 1]):
        prefetch(offsets, holders[at + 2 * AHEAD])
        prefetch(codes, offsets[holders[at + AHEAD]])
        prefetch(codes, offsets[holders[at + AHEAD]] + LANES - 1)
        start, stop = offsets[holders[at]], offsets[holders[at] + 1]
        if size > most_met or size + stop - start > len(met) - MOST_RANKED:
            _pad_and_count(space, size, item, len(weights) == 0)
            size, has_all = 0, False
        if len(weights) or stop + LANES > len(codes):
            for position in range(start, stop):
                met[size + position - start] = codes[position]
                space.counter[codes[position]] += weights[holders[at]] if len(weights) else 0
        else:
            for position in range(start, stop, LANES):
                store(met, size + position - start, load(codes, position, LANES))
        size += stop - start
    size = _pad_and_count(space, size, item, len(weights) == 0)
    space.counter[item] = 0
    return size if has_all and 2 * size < len(space.counter) else -1


@step
def _take_keys(space: RowSpace, n_met: int, code_bits: int, keys: Any) -> int:
    """Empty the counter into `keys`, and give their number. Some have a count of 0."""
    counter, met = space.counter, space.met
    if n_met < 0:
        for other in range(len(counter)):
            keys[other], counter[other] = other - (counter[other] << code_bits), 0
        return len(counter)
    for at in range(0, n_met, 4):
        a, b, c, d = met[at], met[at + 1], met[at + 2], met[at + 3]
        keys[at], counter[a] = a - (counter[a] << code_bits), 0
        keys[at + 1], counter[b] = b - (counter[b] << code_bits), 0
        keys[at + 2], counter[c] = c - (counter[c] << code_bits), 0
        keys[at + 3], counter[d] = d - (counter[d] << code_bits), 0
    return n_met


@step
def _rank_by_count(keys: Any, bar: Any, k: int, best: Any) -> int:
    """Put in `best` the `k` lowest keys under `bar`, which is of their type. Gives how many."""
    first, size = splat(bar, LANES), 0  # Most calls need no more than this vector.
    lowest = splat(type(bar)(np.iinfo(keys.dtype).min), LANES)
    for start in range(LANES, k, LANES):
        store(best, start, first)
    for at in range(0, len(keys), LANES):
        placing = lanes_below(load(keys, at, LANES), splat(bar, LANES))
        if not placing:
            continue
        while placing:
            key, before = keys[at + lowest_bit(placing)], first
            first = insert_sorted(lowest, first, key)
            for start in range(LANES, k, LANES):
                later = load(best, start, LANES)
                store(best, start, insert_sorted(before, later, key))
                before = later
            placing &= placing - np.uint64(1)
            size += 1
        store(best, 0, first)
        bar = best[k - 1]
    return min(size, k)


@step
def _is_worse(score: float, key: int, other_score: float, other_key: int) -> bool:
    return (score < other_score) | ((score == other_score) & (key > other_key))


@step
def _insert(ranking: Ranking, size: int, k: int, score: float, key: int) -> int:
    """Put a partner among the `size` best so far. Gives their new number."""
    keys, scores, at = ranking.keys, ranking.scores, min(size, k - 1)
    if size == k and _is_worse(score, key, scores[at], keys[at]):
        return size
    while at and _is_worse(scores[at - 1], keys[at - 1], score, key):
        scores[at], keys[at] = scores[at - 1], keys[at - 1]
        at -= 1
    scores[at], keys[at] = score, key
    return min(size + 1, k)


@step
def _rank_by_ratio(keys: Any, bar: int, wanted: Wanted, ranking: Ranking) -> int:
    size, least, code_bits = 0, 0.0, ranking.code_bits
    for key in keys:
        other = min(key & (1 << code_bits) - 1, len(wanted.divisors) - 1)
        score = -(key >> code_bits) / wanted.divisors[other]
        if (key < bar) & (score >= least):
            size = _insert(ranking, size, wanted.k, score, key)
            least = ranking.scores[size - 1] if size == wanted.k else 0.0
    return size


@step
def _write(item: int, keys: Any, code_bits: int, found: Found, end: int) -> int:
    for at in range(len(keys)):
        found.antecedents[end + at] = item
        found.consequents[end + at] = keys[at] & (1 << code_bits) - 1
        found.counts[end + at] = -(keys[at] >> code_bits)
    return end + len(keys)


@step
def _choose(
    item: int, keys: Any, best: Any, wanted: Wanted, ranking: Ranking, found: Found, end: int
) -> int:
    """Write the wanted ones among an item's keys from `end` on. Gives the new end."""
    categories, code_bits = wanted.categories, ranking.code_bits
    bar = type(keys[0])(max((1 - wanted.min_count) << code_bits, np.iinfo(keys.dtype).min))
    for at in range(len(keys) if len(categories) else 0):
        other = min(keys[at] & (1 << code_bits) - 1, len(categories) - 1)
        keys[at] *= categories[other] != categories[item]
    if len(wanted.divisors):
        size = _rank_by_ratio(keys, bar, wanted, ranking)
        return _write(item, ranking.keys[:size], code_bits, found, end)
    if wanted.k:
        return _write(
            item, best[: _rank_by_count(keys, bar, wanted.k, best)], code_bits, found, end
        )
    size = 0
    for key in keys:
        keys[size] = key
        size += key < bar
    return _write(item, keys[:size], code_bits, found, end)


@kernel
def find_partners(
    holdings: Holdings,
    span: Out[Int64s],
    wanted: Wanted,
    space: RowSpace,
    ranking: Ranking,
    found: Found,
) -> int:
    """Fill `found` while it has room, moving the start of `span` on. Gives the number of rules."""
    code_bits, keys, short, end = ranking.code_bits, space.keys, space.short_keys, 0
    for item in range(span[0], span[1]):
        n_holders = holdings.starts[item + 1] - holdings.starts[item]
        if not n_holders:
            continue
        if end + wanted.most_partners > len(found.counts):
            span[0] = item
            return end
        n_met = _count_row(holdings, item, space)
        if n_holders << code_bits < 2**31 and not len(holdings.weights):
            size = _take_keys(space, n_met, code_bits, short)
            end = _choose(item, short[:size], short[size:], wanted, ranking, found, end)
        else:
            size = _take_keys(space, n_met, code_bits, keys)
            end = _choose(item, keys[:size], keys[size:], wanted, ranking, found, end)
    span[0] = span[1]
    return end


@kernel
def keep_best(found: Found, scores: Float64s, k: int, ranking: Ranking) -> int:
    """Cut each item's partners down to its `k` best, in order. Gives the number of rules."""
    size = end = 0
    for at in range(len(scores)):
        item, key = found.antecedents[at], found.consequents[at]
        size = _insert(ranking, size, k, scores[at], key - (found.counts[at] << ranking.code_bits))
        if at + 1 == len(scores) or found.antecedents[at + 1] != item:
            size, end = 0, _write(item, ranking.keys[:size], ranking.code_bits, found, end)
    return end
