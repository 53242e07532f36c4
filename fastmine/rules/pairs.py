"""The pairs of items that share baskets, listed item by item."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.rules.pair_tallies import PairTally, tally_pairs
from fastmine._kernels.rules.partners import (
    AHEAD,
    LANES,
    LEAST_MET,
    MOST_RANKED,
    Found,
    Holdings,
    Ranking,
    RowSpace,
    Wanted,
    find_partners,
)
from fastmine._threads import Pool
from fastmine.data.arrow import allocate
from fastmine.data.baskets import Baskets
from fastmine.data.matrix import ItemMatrix, occurrences
from fastmine.data.sorting import stable_order
from fastmine.errors import InputError
from fastmine.results.blocks import RuleBlock
from fastmine.rules.counting import item_totals
from fastmine.rules.counting_plan import Codes, holders_of, spans_by_cost

Part = TypeVar("Part")

_COST_OF_A_BASKET, _COST_OF_AN_ITEM = 10, 100  # In about a nanosecond, as an entry costs
_SAMPLED = 1024  # Baskets and items, for an estimate of the cost
_PAIRS_AT_ONCE = 1 << 18


class Pairs(NamedTuple):
    """The partners of the items from `first` to `stop`."""

    first: int
    stop: int
    rules: RuleBlock


class PairFinder:
    """An item is a row of `sides` here, so the same label in another group is another item."""

    def __init__(self, data: Baskets) -> None:
        self.data = data
        self.sides, codes = item_totals(data, by_group=data.groups is not None)
        self._matrix = ItemMatrix(data.matrix.offsets, codes, data.labels)
        self._n_holders = counts = self.sides.counts
        self._code_bits = (len(counts) + LANES).bit_length()
        if data.weights is None:
            return
        self._n_holders = occurrences(codes, len(counts))
        if int(counts.max(initial=0)).bit_length() + self._code_bits > 63:
            raise InputError(
                f"With {len(counts):,} items, the weights of one item's baskets may add up to "
                f"2**{63 - self._code_bits} at most."
            )

    def map(
        self,
        use: Callable[[Pairs], Part],
        is_asked: NDArray[np.bool_] | None,
        n_threads: int | None,
        *,
        min_count: int = 1,
        k: int = 0,
        categories: Codes | None = None,
        divisors: NDArray[np.int64] | None = None,
        tallied: str | None = None,
    ) -> list[Part]:
        """What `use` makes of the partners of the items that are asked for, part by part.

        `categories` is by label. With `k`, only that many are listed, by falling count over their
        `divisors`. `tallied` is "value" or "customers", which the rules then have as a column.
        """
        data, sizes = self.data, self._n_holders
        if is_asked is not None:
            sizes = sizes * is_asked
        if min_count > 1:
            sizes = sizes * (self.sides.counts >= min_count)
        wanted = Wanted(
            min(min_count, 1 << 63 - self._code_bits),
            np.empty(0, np.int32) if categories is None else categories[self.sides.items.codes],
            np.empty(0) if divisors is None else np.maximum(divisors, 1.0),
            k,
            k or data.n_items,
        )
        weights = np.empty(0, np.int64) if data.weights is None else data.weights
        order = stable_order(data.customer_of) if tallied == "customers" else None

        def on_span(span: tuple[int, int]) -> list[Part]:
            left, space, ranking, parts = np.array(span), self._row_space(), self.ranking(), []
            room = min(wanted.most_partners * (span[1] - span[0]), data.n_items + _PAIRS_AT_ONCE)
            tally = self._tally(tallied) if tallied else None
            while (first := int(left[0])) < span[1] and not pool.cancelled:
                found = Found(*(allocate(room, kind) for kind in (np.int32, np.int32, np.int64)))
                size = find_partners(holdings, left, wanted, space, ranking, found)
                rules = RuleBlock(self.sides, *found).block(0, size)
                if tallied:
                    rules.extras[tallied] = allocate(size, np.float64)
                    tally_pairs(holdings, found, tally, rules.extras[tallied])
                parts.append(use(Pairs(first, int(left[0]), rules)))
            return parts

        with Pool(n_threads) as pool:
            holders, starts = holders_of(self._matrix, sizes, pool, order, 2 * AHEAD)
            holdings = Holdings(self._matrix.offsets, self._matrix.codes, weights, starts, holders)
            spans = self._spans(starts, pool.n_threads)
            return [part for parts in pool.map(on_span, spans) for part in parts]

    def most_partners(self) -> NDArray[np.int64]:
        """A quick bound for each item."""
        return self._n_holders * max(int(self._matrix.lengths.max(initial=0)) - 1, 0)

    def ranking(self) -> Ranking:
        return Ranking(np.empty(MOST_RANKED, np.int64), np.empty(MOST_RANKED), self._code_bits)

    def _row_space(self) -> RowSpace:
        n_counters = -(-len(self.sides) // LANES) * LANES
        counter: Any = np.zeros(n_counters, "i4" if self.data.total_weight < 2**31 else "i8")
        room = LEAST_MET + n_counters + MOST_RANKED
        return RowSpace(counter, *(allocate(room, kind) for kind in (np.int32, np.int64, np.int32)))

    def _tally(self, name: str) -> PairTally:
        values = self.data.values if name == "value" else None
        sums, last_met = np.empty(len(self.sides)), np.full(len(self.sides), -1, np.int64)
        return PairTally(
            np.empty(0) if values is None else values, self.data.customer_of, sums, last_met
        )

    def _spans(self, starts: NDArray[np.int64], n_threads: int) -> list[tuple[int, int]]:
        offsets, step = self._matrix.offsets, len(self._matrix) // _SAMPLED + 1
        lengths = (offsets[1::step] - offsets[:-1:step]).astype(np.float64)
        length_seen = lengths @ lengths / max(lengths.sum(), 1)  # By an entry
        items = np.append(
            np.arange(0, len(self.sides), len(starts) // _SAMPLED + 1), len(self.sides)
        )
        reached = starts[items] * (length_seen + _COST_OF_A_BASKET)
        reached += np.minimum(items, starts[items]) * _COST_OF_AN_ITEM
        return spans_by_cost(items, reached, n_threads)
