"""The best offers for a single basket, from a trie of the antecedents.

Only the antecedents that the basket holds are visited, and of those only the ones with an offer at
or below them that could still place. Offers are numbered best first.
"""

from typing import NamedTuple

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bools, Int32s, Int64s, Out

_NO_BAR = 1 << 62


class OfferTrie(NamedTuple):
    """Node 0 is the empty antecedent. A node's children follow each other, by rising item."""

    items: Int32s
    child_bounds: Int64s
    best_below: Int64s
    bits_below: Int64s  # Of the items on offer here or below
    offer_bounds: Int64s
    offers: Int64s  # Those of each node, rising
    offered: Int32s  # The item of each offer
    bit_of: Int64s  # By item. The 63 most offered have their own, and the rest share the sign bit.


@step
def _first_at_least(values: Int32s, low: int, high: int, wanted: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < wanted else (low, middle)
    return low


@step
def _place(offer: int, offered: Int32s, chosen: Int64s, size: int) -> int:
    """Insert an offer among the `size` best, in place of a worse one of the same item."""
    at = 0
    while at < size and offered[chosen[at]] != offered[offer]:
        at += 1
    if at < size and chosen[at] < offer:
        return size
    size, at = min(max(size, at + 1), len(chosen)), min(at, len(chosen) - 1)
    while at and chosen[at - 1] > offer:
        chosen[at] = chosen[at - 1]
        at -= 1
    chosen[at] = offer
    return size


@kernel
def choose_for_one(
    trie: OfferTrie, basket: Int32s, is_excluded: Bools, chosen: Out[Int64s], stack: Out[Int64s]
) -> int:
    """Fill `chosen` for a basket of rising items, and give how many there are.

    For each depth, `stack` has the next child to try, the last, and the next item of the basket.
    """
    node, at, top, size, bar, wanted = 0, 0, 0, 0, _NO_BAR, -1
    for item in basket:
        wanted &= ~max(trie.bit_of[item], 0)
    while True:
        for offer in trie.offers[trie.offer_bounds[node] : trie.offer_bounds[node + 1]]:
            if offer >= bar:
                break
            item = trie.offered[offer]
            held = _first_at_least(basket, 0, len(basket), item)
            if not is_excluded[item] and (held == len(basket) or basket[held] != item):
                size = _place(offer, trie.offered, chosen, size)
                bar = chosen[size - 1] if size == len(chosen) else _NO_BAR
        child, stop = trie.child_bounds[node], trie.child_bounds[node + 1]
        while True:
            if child == stop or at == len(basket):
                if top == 0:
                    return size
                top -= 3
                child, stop, at = stack[top], stack[top + 1], stack[top + 2]
            elif trie.items[child] < basket[at]:
                child = _first_at_least(trie.items, child + 1, stop, basket[at])
            elif (
                trie.items[child] > basket[at]
                or trie.best_below[child] >= bar
                or not trie.bits_below[child] & wanted
            ):
                at += 1
            else:
                break
        node, at = child, at + 1
        stack[top], stack[top + 1], stack[top + 2] = child + 1, stop, at
        top += 3
