"""How often recommendations find an item that was hidden from its basket."""

from typing import NamedTuple

import numpy as np

from fastmine.data.baskets import Baskets
from fastmine.data.matrix import ItemMatrix, offsets_of
from fastmine.errors import InputError
from fastmine.rules.recommending import Recommender


class HitRate(NamedTuple):
    """Shares of the `n_baskets` baskets that have two items or more."""

    hit_rate: float  # The hidden item was recommended.
    popular: float  # It was among the most frequent items that the basket lacked.
    coverage: float  # Anything was recommended.
    n_baskets: int


def hit_rate_of(
    by_rules: Recommender, by_popularity: Recommender, data: Baskets, k: int, seed: int | None
) -> HitRate:
    data = data.take(np.flatnonzero(data.matrix.lengths >= 2)).in_group_order()[0]
    if not len(data):
        raise InputError("hit_rate hides one item of a basket, but no basket has two.")
    matrix = data.matrix
    places = matrix.offsets[:-1] + np.random.default_rng(seed).integers(matrix.lengths)
    shown = ItemMatrix(offsets_of(matrix.lengths - 1), np.delete(matrix.codes, places), data.labels)
    rest = Baskets(shown, groups=data.groups, group_of=data.group_of)
    hits, is_served = by_rules.hits(rest, matrix.codes[places], k)
    popular_hits, _ = by_popularity.hits(rest, matrix.codes[places], k)
    hit_rate, popular, coverage = (
        float(np.average(flags, weights=data.weights)) for flags in (hits, popular_hits, is_served)
    )
    return HitRate(hit_rate, popular, coverage, data.total_weight)
