"""Mining by brute force, straight from the definitions. Nothing here imports fastmine."""

from collections import Counter
from itertools import combinations


def subsets(items):
    """Every non-empty subset, as a sorted tuple."""
    items = sorted(set(items))
    return [subset for size in range(len(items)) for subset in combinations(items, size + 1)]


def frequent(baskets, min_count, *, weights=None, kind="all"):
    """The count of each itemset of the given kind."""
    counts = Counter()
    for basket, weight in zip(baskets, weights or [1] * len(baskets), strict=True):
        counts.update(dict.fromkeys(subsets(basket), weight))
    found = {items: count for items, count in counts.items() if count >= min_count}
    if kind == "all":
        return found
    absorbed = {
        smaller
        for items, count in found.items()
        for smaller in combinations(items, len(items) - 1)
        if kind == "maximal" or found.get(smaller) == count
    }
    return {items: count for items, count in found.items() if items not in absorbed}
