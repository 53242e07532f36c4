"""Recommending for a single basket, as a web page asks, without a pass over the rules."""

from typing import Any

import numpy as np
import pyarrow as pa

from fastmine._kernels.rules.offer_trie import OfferTrie, choose_for_one
from fastmine.data.arrow import from_numpy
from fastmine.data.matrix import dense_ranks, offsets_of
from fastmine.data.sorting import stable_order
from fastmine.data.spelling import as_python
from fastmine.results.matching import positions_in
from fastmine.rules.offers import RankedOffers
from fastmine.rules.recommending import Recommender

MOST_PLACES = 64  # The kernel's work for an offer grows with k.


class OneBasket:
    """For rules without groups. It gives what `Recommender` gives, or leaves a basket to that."""

    def __init__(self, recommender: Recommender) -> None:
        self._recommender, offers = recommender, recommender.offers
        self._trie, self._schema = _trie_of(offers), recommender.schema(None, None)
        labels = as_python(offers.labels)
        self._code_of = dict(zip(labels, range(len(labels)), strict=True))
        self._types = {type(label) for label in labels[:1]} & {str, int}
        self._has_one_name = offers.origin.labels_in_data is None
        if offers.origin.labels_in_data is not None:  # A label that is an old one too is in doubt.
            old = offers.origin.labels_in_data
            in_old = positions_in(offers.labels, old)
            for code in np.flatnonzero((in_old < len(old)) & (in_old != offers.used)).tolist():
                del self._code_of[labels[code]]
        self._none_excluded = np.zeros(len(labels), np.bool_)
        self._ranks = from_numpy(np.arange(1, MOST_PLACES + 1))
        self._zeros = from_numpy(np.zeros(MOST_PLACES, np.int64))

    def recommend(self, items: Any, k: int, exclude: Any) -> pa.Table | None:
        basket = self._codes(items)
        if basket is None or k > MOST_PLACES:
            return None
        is_excluded = self._none_excluded
        if exclude is not None and (barred := self._codes(exclude, must_be_known=True)) is None:
            is_excluded = self._recommender.offers.excluding(exclude)
        elif exclude is not None:
            is_excluded = is_excluded.copy()
            is_excluded[barred] = True
        chosen, stack = np.empty(k, np.int64), np.empty(3 * len(basket), np.int64)
        size = choose_for_one(self._trie, basket, is_excluded, chosen, stack)
        columns = [self._zeros.slice(0, size), self._ranks.slice(0, size)]
        return pa.Table.from_arrays(
            columns + self._recommender.columns_of(chosen[:size]), schema=self._schema
        )

    def _codes(self, items: Any, must_be_known: bool = False) -> Any:
        """The known items, or None unless they plainly are labels of these rules."""
        if (
            not isinstance(items, list | tuple | set | frozenset)
            or not set(map(type, items)) <= self._types
        ):
            return None
        codes = set(map(self._code_of.get, items))
        if None in codes and (must_be_known or len(codes) == 1 or not self._has_one_name):
            return None
        codes.discard(None)
        return np.array(sorted(codes), np.int32)  # type: ignore[type-var]


def _trie_of(offers: RankedOffers) -> OfferTrie:
    """It is built a level at a time, each from the distinct pairs of a parent and an item."""
    sets, n_labels = offers.antecedents, len(offers.labels)
    lengths, node_of = sets.lengths, np.zeros(len(sets), np.int64)
    levels, n_nodes = [np.zeros(1, np.int64)], 1  # Each node's parent times n_labels, plus its item
    rows = np.flatnonzero(np.bincount(offers.antecedent_of, minlength=len(sets)))
    while len(rows := rows[lengths[rows] >= len(levels)]):
        pairs = node_of[rows] * n_labels + sets.codes[sets.offsets[rows] + len(levels) - 1]
        ranks = dense_ranks(pairs, n_nodes * n_labels)
        levels.append(np.empty(ranks.max() + 1, np.int64))
        levels[-1][ranks], node_of[rows] = pairs, n_nodes + ranks
        n_nodes += len(levels[-1])
    parents, items = np.divmod(np.concatenate(levels), max(n_labels, 1))
    nodes = node_of.take(offers.antecedent_of)
    order, best_below = stable_order(nodes), np.full(n_nodes, len(nodes))
    np.minimum.at(best_below, nodes, np.arange(len(nodes)))
    times_offered, bit_of = np.bincount(offers.items, minlength=n_labels), np.empty(n_labels, int)
    bit_of[np.argsort(-times_offered)] = 1 << np.minimum(np.arange(n_labels), 63)
    bits_below = np.zeros(n_nodes, np.int64)
    np.bitwise_or.at(bits_below, nodes, bit_of.take(offers.items))
    for level in reversed(levels[1:]):
        span = slice(n_nodes - len(level), n_nodes)
        np.minimum.at(best_below, parents[span], best_below[span].copy())
        np.bitwise_or.at(bits_below, parents[span], bits_below[span].copy())
        n_nodes = span.start
    child_bounds = 1 + offsets_of(np.bincount(parents[1:], minlength=len(parents)))
    offer_bounds = offsets_of(np.bincount(nodes, minlength=len(parents)))
    items = items.astype(np.int32)
    return OfferTrie(
        items, child_bounds, best_below, bits_below, offer_bounds, order, offers.items, bit_of
    )
