"""Scoring baskets against rules."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.rules.recommending import (
    TILE,
    TILE_WORDS,
    Chosen,
    Offers,
    ScoredBaskets,
    TileBitsets,
    choose_offers,
)
from fastmine._memory import Growth
from fastmine._threads import Pool
from fastmine.data.arrow import allocate, from_numpy, take
from fastmine.data.baskets import Baskets
from fastmine.data.groups import Groups
from fastmine.results.matching import group_bounds, groups_in_data, labels_for, positions_in
from fastmine.results.ordering import Rows, places_in_runs
from fastmine.results.schemas import group_columns, grouped_schema
from fastmine.rules.counting_plan import Codes
from fastmine.rules.offers import NO_RULE, RankedOffers

_TRIES_PER_TASK = 1 << 22  # Offers times tiles: some milliseconds.
_CHOICES_PER_TASK = 1 << 17
_FEWER_OFFERS = "Lower k=, or take the baskets a part at a time."


class Recommender:
    """Rules ranked once, for any number of baskets."""

    def __init__(self, offers: RankedOffers) -> None:
        self.offers = offers

    def recommend(
        self, data: Baskets, k: int, n_threads: int | None = None, exclude: Any = None
    ) -> pa.Table:
        data, positions = data.in_group_order()
        schema, sizes = self.schema(data.groups, data.ids), list[int]()
        growth = Growth(f"Recommending for {len(data):,} baskets", _FEWER_OFFERS)

        def batch(baskets: Rows, places: Rows, offers: Codes) -> pa.RecordBatch:
            numbers = baskets if positions is None else positions[baskets]
            columns = [
                *group_columns(
                    data.groups, None if data.group_of is None else data.group_of[baskets]
                ),
                from_numpy(numbers) if data.ids is None else data.ids.take(from_numpy(baskets)),
                from_numpy(places + 1),
                *self.columns_of(offers),
            ]
            sizes.append(sum(column.get_total_buffer_size() for column in columns))
            growth.check(held := sum(sizes), held / 8)
            return pa.RecordBatch.from_arrays(columns, schema=schema)

        return pa.Table.from_batches(self._map(batch, data, k, n_threads, exclude), schema)

    def hits(self, data: Baskets, wanted: Codes, k: int) -> NDArray[np.bool_]:
        """Two rows: whether each basket is offered its `wanted` item, and whether any."""
        wanted, flags = self._codes_here(data).take(wanted), np.zeros((2, len(data)), np.bool_)

        def mark(baskets: Rows, _: Rows, offers: Codes) -> None:
            flags[0, baskets[self.offers.items.take(offers) == wanted.take(baskets)]] = True
            flags[1, baskets] = True

        self._map(mark, data, k, None, None)
        return flags

    def schema(self, groups: Groups | None, ids: pa.Array | None) -> pa.Schema:
        columns = {
            "basket": pa.int64() if ids is None else ids.type,
            "rank": pa.int64(),
            "item": self.offers.labels.type,
            "score": pa.float64(),
            "rule": pa.int64(),
        }
        return grouped_schema(groups, columns)

    def columns_of(self, chosen: NDArray[np.integer]) -> list[pa.Array]:
        """The `item`, `score` and `rule` of these offers."""
        offers = self.offers
        rules = offers.rule_of.take(chosen)
        has_rule = rules != NO_RULE if offers.has_fallback else None
        items = offers.labels.take(from_numpy(offers.items.take(chosen)))
        return [items, from_numpy(offers.scores.take(rules), has_rule), from_numpy(rules, has_rule)]

    @cached_property
    def _screened(self) -> Offers:
        offers, sets = self.offers, self.offers.antecedents
        codes = np.append(sets.codes, np.int32(len(offers.labels) + 1))
        firsts, lasts = sets.offsets[:-1], np.maximum(sets.offsets[1:] - 1, sets.offsets[:-1])
        screens = np.column_stack(
            [codes[at] for at in (firsts, (firsts + lasts) // 2, lasts, lasts)]
        )
        screens = screens.take(offers.antecedent_of, axis=0)
        screens[:, -1] = offers.items
        return Offers(screens, offers.antecedent_of, sets.offsets, sets.codes)

    @cached_property
    def _n_on_offer(self) -> int:
        return int(np.count_nonzero(np.bincount(self.offers.items)))

    def _codes_here(self, data: Baskets) -> Codes:
        """Items that no offer has share the code after the last."""
        return positions_in(
            data.labels, take(labels_for(self.offers.origin, data), self.offers.used)
        )

    def _map(
        self, use: Any, data: Baskets, k: int, n_threads: int | None, exclude: Any
    ) -> list[Any]:
        """What `use` makes of the basket, the place from 0 and the offer, part by part."""
        k, is_excluded = max(1, min(k, self._n_on_offer)), self.offers.excluding(exclude)
        baskets = ScoredBaskets(data.matrix.offsets, data.matrix.codes, self._codes_here(data))
        tiles, _ = self._tiles(data), self._screened  # Made before threads share it.
        shares = (tiles[:, 3] - tiles[:, 2]) / _TRIES_PER_TASK
        shares += (tiles[:, 1] - tiles[:, 0]) * k / _CHOICES_PER_TASK
        task_of = (np.cumsum(shares) - shares).astype(np.int64)
        tasks = np.split(tiles, np.flatnonzero(np.diff(task_of)) + 1) if len(tiles) else []
        with Pool(n_threads or self.offers.origin.n_threads) as pool:
            return pool.map(lambda task: use(*self._choose(baskets, task, k, is_excluded)), tasks)

    def _tiles(self, data: Baskets) -> Rows:
        """Ranges of baskets within one group, each with the range of that group's offers."""
        if (mined_groups := self.offers.origin.groups) is None:
            starts, stops = np.array([0]), np.array([len(data)])
            offers = np.array([0, len(self.offers.items)])
        else:
            in_data = groups_in_data(mined_groups, data)
            bounds = group_bounds(data)
            starts, stops = bounds[in_data], bounds[in_data + 1]
            offers = self.offers.group_of.searchsorted(np.arange(len(in_data) + 1, dtype=np.int32))
        groups = np.repeat(np.arange(len(starts)), (stops - starts + TILE - 1) // TILE)
        firsts = starts[groups] + TILE * places_in_runs(groups)
        lasts = np.minimum(firsts + TILE, stops[groups])
        return np.column_stack([firsts, lasts, offers[groups], offers[groups + 1]])[
            np.argsort(firsts)
        ]

    def _choose(
        self, baskets: ScoredBaskets, tiles: Rows, k: int, is_excluded: NDArray[np.bool_]
    ) -> tuple[Rows, Rows, NDArray[np.int32]]:
        first, last = int(tiles[0, 0]), int(tiles[-1, 1])
        n_words = (len(self.offers.labels) + 2) * TILE_WORDS  # With the unseen and the spare item
        words = allocate(2 * (n_words + TILE_WORDS), np.uint64)
        words.fill(0)
        space = TileBitsets(*np.split(words, [n_words, 2 * n_words, 2 * n_words + TILE_WORDS]))
        space.holds[-TILE_WORDS:] = ~np.uint64(0)
        chosen = Chosen(np.zeros(last - first, np.int32), np.empty((last - first, k), np.int32))
        baskets = baskets._replace(offsets=baskets.offsets[first:])
        choose_offers(
            self._screened, baskets, tiles - [first, first, 0, 0], is_excluded, space, chosen
        )
        rows = np.repeat(np.arange(last - first), chosen.sizes)
        places = places_in_runs(rows)
        return rows + first, places, chosen.offers[rows, places]
