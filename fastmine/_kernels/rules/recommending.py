"""The best offers for each basket.

An offer is a rule with one item of its consequent. Offers are tried best first on a tile of
baskets at once, as bitsets, so a basket's first matches are its answer and nothing is ranked.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from fastmine._kernels.deferred import types
from fastmine._kernels.intrinsics import lowest_bit
from fastmine._kernels.jit import intrinsic, kernel, step
from fastmine._kernels.signatures import Bools, Int32s, Int64s, Matrix, Out, Words
from fastmine._kernels.vectors import load, store

TILE_WORDS = 8
TILE = 64 * TILE_WORDS


class Offers(NamedTuple):
    """`screens` has three items of the antecedent, repeated if need be, and the item on offer.

    An empty antecedent has there a spare item that every basket holds.
    """

    screens: Matrix[Int32s]
    antecedent_of: Int32s
    offsets: Int64s  # The whole antecedents
    codes: Int32s


class ScoredBaskets(NamedTuple):
    offsets: Int64s
    codes: Int32s
    code_in_rules: Int32s


class TileBitsets(NamedTuple):
    """The first two have a bitset for each item, and are zero between tiles, but see `screens`."""

    holds: Out[Words]
    barred: Out[Words]  # The basket holds the item, or has been offered it.
    wanting: Out[Words]  # The baskets with room for more.
    matched: Out[Words]


class Chosen(NamedTuple):
    """For each basket, the number of its offers and a row of them."""

    sizes: Out[Int32s]
    offers: Out[Matrix[Int32s]]


@intrinsic
def _any_bit(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.IntType(vector.lanes * vector.dtype.bitwidth)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], wide), wide(0))

    return types.boolean(vector), emit


@step
def _bitset(bitsets: Words, item: int) -> Any:
    return load(bitsets, item * TILE_WORDS, TILE_WORDS)


@step
def _flip_baskets(baskets: ScoredBaskets, first: int, last: int, space: TileBitsets) -> None:
    for i in range(last - first):
        bit = np.uint64(1) << np.uint64(i & 63)
        for position in range(baskets.offsets[first + i], baskets.offsets[first + i + 1]):
            word = baskets.code_in_rules[baskets.codes[position]] * TILE_WORDS + (i >> 6)
            space.holds[word] ^= bit
            space.barred[word] ^= bit


@step
def _give(offer: int, item: int, first: int, space: TileBitsets, chosen: Chosen) -> None:
    """Give an offer to the matched baskets of the tile that starts at `first`."""
    for word in range(TILE_WORDS):
        bits = space.matched[word]
        space.barred[item * TILE_WORDS + word] |= bits
        while bits:
            basket = first + 64 * word + lowest_bit(bits)
            rest = bits & (bits - np.uint64(1))
            chosen.offers[basket, chosen.sizes[basket]] = offer
            chosen.sizes[basket] += 1
            space.wanting[word] ^= (bits ^ rest) * np.uint64(
                chosen.sizes[basket] == chosen.offers.shape[1]
            )
            bits = rest


@kernel
def choose_offers(
    offers: Offers,
    baskets: ScoredBaskets,
    tiles: Matrix[Int64s],
    is_excluded: Bools,
    space: TileBitsets,
    chosen: Chosen,
) -> None:
    """A row of `tiles` has the start and stop of its baskets, then of the offers to try."""
    screens, holds = offers.screens, space.holds
    for t in range(len(tiles)):
        first, last = tiles[t, 0], tiles[t, 1]
        _flip_baskets(baskets, first, last, space)
        for word in range(TILE_WORDS):
            space.wanting[word] = 0
        for i in range(last - first):
            space.wanting[i >> 6] |= np.uint64(1) << np.uint64(i & 63)
        wanting = _bitset(space.wanting, 0)
        for offer in range(tiles[t, 2], tiles[t, 3]):
            item = screens[offer, 3]
            matched = wanting & _bitset(holds, screens[offer, 0])
            matched &= _bitset(holds, screens[offer, 1]) & _bitset(holds, screens[offer, 2])
            matched ^= matched & _bitset(space.barred, item)
            if not _any_bit(matched) or is_excluded[item]:
                continue
            row = offers.antecedent_of[offer]
            for position in range(offers.offsets[row], offers.offsets[row + 1]):
                matched &= _bitset(holds, offers.codes[position])
            if _any_bit(matched):
                store(space.matched, 0, matched)
                _give(offer, item, first, space, chosen)
                wanting = _bitset(space.wanting, 0)
                if not _any_bit(wanting):
                    break
        _flip_baskets(baskets, first, last, space)
        for basket in range(first, last):
            for rank in range(chosen.sizes[basket]):
                item = screens[chosen.offers[basket, rank], 3]
                space.barred[item * TILE_WORDS + ((basket - first) >> 6)] = 0
