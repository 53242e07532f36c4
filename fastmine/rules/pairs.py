"""The pairs of items that share baskets, listed item by item."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.rules.partners import AHEAD, Found, Holdings, Wanted, find_partners
from fastmine._threads import Pool
from fastmine.data.arrow import allocate
from fastmine.data.baskets import Baskets
from fastmine.data.matrix import ItemMatrix, occurrences
from fastmine.errors import InputError
from fastmine.results.blocks import RuleBlock
from fastmine.rules.counting import item_totals
from fastmine.rules.counting_plan import Codes, holders_of

Part = TypeVar("Part")

# Costs are in about a nanosecond. A task is long enough to repay a thread, and short for Ctrl-C.
_LEAST_TASK_COST, _MOST_TASK_COST = 500_000, 50_000_000
_COST_OF_A_BASKET, _COST_OF_AN_ITEM = 15, 300
_TASKS_OF_A_THREAD = 8
_PAIRS_AT_ONCE = 1 << 18


class Pairs(NamedTuple):
    """The partners of the items from `first` on."""

    first: int
    found: Found


class PairFinder:
    """An item is a row of `sides` here, so the same label in another group is another item."""

    def __init__(self, data: Baskets) -> None:
        self.data = data
        self.sides, codes = item_totals(data, by_group=data.groups is not None)
        self._matrix = ItemMatrix(data.matrix.offsets, codes, data.labels)
        self._n_holders = counts = self.sides.counts
        if data.weights is not None:
            self._n_holders = occurrences(codes, len(counts))
        self._code_bits = len(counts).bit_length()
        if int(counts.max(initial=0)).bit_length() + self._code_bits > 63:
            raise InputError(
                f"With {len(counts):,} items, the weights of one item's baskets may add up to "
                f"2**{63 - self._code_bits} at most."
            )

    def map(
        self,
        use: Callable[[Pairs], Part],
        is_asked: NDArray[np.bool_],
        n_threads: int | None,
        *,
        min_count: int = 1,
        k: int = 0,
        categories: Codes | None = None,
        divisors: NDArray[np.int64] | None = None,
    ) -> list[Part]:
        """What `use` makes of all items' partners, part by part. It must not keep their arrays.

        Items that are not `is_asked` get none. `categories` is by label. With `k`, only that many
        are listed, by falling count over their `divisors`.
        """
        n_items, data = len(self.sides), self.data
        sizes = self._n_holders * (is_asked & (self.sides.counts >= min_count))
        holders, starts = holders_of(self._matrix, sizes, n_spare=2 * AHEAD)
        weights = np.empty(0, np.int64) if data.weights is None else data.weights
        holdings = Holdings(self._matrix.offsets, self._matrix.codes, weights, starts, holders)
        label_of, lengths = self.sides.items.codes, self._matrix.lengths.astype(np.float64)
        length_seen = max(
            float((lengths * lengths).sum()) / max(data.n_entries, 1), 1
        )  # By an entry
        wanted = Wanted(
            min(min_count, data.total_weight + 1),
            label_of if categories is None else categories.take(label_of),
            np.empty(0) if divisors is None else divisors.astype(np.float64),
            min(k, data.n_items),
            self._code_bits,
            data.n_items,
            np.arange(n_items, dtype=np.int32),
            int(n_items / length_seen / 2),
        )
        counter_type = np.int32 if data.total_weight < 2**31 else np.int64
        room = 2 * data.n_items + _PAIRS_AT_ONCE

        def on_span(span: tuple[int, int]) -> list[Part]:
            (first, stop), parts = span, []
            counter = np.zeros(n_items, counter_type)
            keys, scores = allocate(room, np.int64), allocate(room, np.float64)
            while first < stop and not pool.cancelled:
                sizes = np.empty(stop - first, np.int64)
                done = find_partners(holdings, first, wanted, counter, Found(keys, scores, sizes))
                end = sizes[:done].sum()
                parts.append(use(Pairs(first, Found(keys[:end], scores[:end], sizes[:done]))))
                first += done
            return parts

        with Pool(n_threads) as pool:
            spans = _spans(
                sizes * (length_seen + _COST_OF_A_BASKET) + _COST_OF_AN_ITEM * (sizes > 0),
                pool.n_threads,
            )
            return [part for parts in pool.map(on_span, spans) for part in parts]

    def most_partners(self) -> NDArray[np.int64]:
        """A quick bound for each item."""
        return self._n_holders * max(int(self._matrix.lengths.max(initial=0)) - 1, 0)

    def as_rules(self, pairs: Pairs) -> RuleBlock:
        first, (keys, _, sizes) = pairs
        keys = keys[: sizes.sum()]
        antecedents = np.arange(first, first + len(sizes), dtype=np.int32).repeat(sizes)
        consequents = (~keys & (1 << self._code_bits) - 1).astype(np.int32)
        return RuleBlock(self.sides, antecedents, consequents, keys >> self._code_bits)


def _spans(costs: NDArray[np.float64], n_threads: int) -> list[tuple[int, int]]:
    """Ranges of items of about equal cost."""
    total = costs.sum()
    cost = min(max(total / (_TASKS_OF_A_THREAD * n_threads), _LEAST_TASK_COST), _MOST_TASK_COST)
    cuts = costs.cumsum().searchsorted(np.arange(cost, total - cost / 2, cost))
    return list(pairwise(dict.fromkeys([0, *cuts.tolist(), len(costs)])))
