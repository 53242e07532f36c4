"""Scoring baskets against rules."""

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
from fastmine.results.blocks import Origin, RuleBlock, used_labels
from fastmine.results.matching import group_bounds, groups_in_data, labels_for, positions_in
from fastmine.results.ordering import best_first, merits, places_in_runs, reorder
from fastmine.results.schemas import group_columns, grouped_schema

Rows = NDArray[np.int64]

_TRIES_PER_TASK = 1 << 22  # Offers times tiles: some milliseconds.
_CHOICES_PER_TASK = 1 << 17
_FEWER_OFFERS = "Lower k=, or take the baskets a part at a time."


class Recommender:
    """Rules ranked once, for any number of baskets."""

    def __init__(self, rules: RuleBlock, origin: Origin, rank_by: str, scores: NDArray[Any]):
        self._origin = origin
        self._scores = scores.astype(np.float64)
        ranked = best_first(rules, merits(rank_by, scores))[
            : np.count_nonzero(~np.isnan(self._scores))
        ]
        if (group_of := rules.group_of) is not None:
            ranked = reorder(ranked, group_of)
        consequents = rules.sides.items.take(rules.consequents[ranked])
        self._rule_of = np.repeat(ranked, consequents.lengths)
        self._group_of = None if group_of is None else group_of[self._rule_of]
        antecedents = rules.sides.items.take(rules.antecedents[self._rule_of])
        self._labels, recode = used_labels(origin.labels, antecedents.codes, consequents.codes)
        self._used = np.flatnonzero(np.diff(recode, prepend=-1))
        offsets, codes = antecedents.offsets, recode.take(antecedents.codes)
        firsts, lasts = offsets[:-1], offsets[1:] - 1
        screened = [codes[positions] for positions in (firsts, (firsts + lasts) // 2, lasts)]
        self._items = recode.take(consequents.codes)
        self._n_on_offer = np.count_nonzero(np.bincount(self._items))
        self._offers = Offers(np.column_stack([*screened, self._items]), offsets, codes)

    def recommend(self, data: Baskets, k: int, n_threads: int | None = None) -> pa.Table:
        data, positions = data.in_group_order()
        k = max(1, min(k, int(self._n_on_offer)))
        labels = take(labels_for(self._origin, data), self._used)
        code_in_rules = positions_in(data.labels, labels)
        baskets = ScoredBaskets(data.matrix.offsets, data.matrix.codes, code_in_rules)
        tiles = self._tiles(data)
        shares = (tiles[:, 3] - tiles[:, 2]) / _TRIES_PER_TASK
        shares += (tiles[:, 1] - tiles[:, 0]) * k / _CHOICES_PER_TASK
        task_of = (np.cumsum(shares) - shares).astype(np.int64)
        tasks = np.split(tiles, np.flatnonzero(np.diff(task_of)) + 1)
        schema, sizes = self._schema(data), list[int]()
        growth = Growth(f"Recommending for {len(data):,} baskets", _FEWER_OFFERS)

        def batch(task: Rows) -> pa.RecordBatch:
            columns = self._columns(data, positions, *self._choose(baskets, task, k))
            sizes.append(sum(column.get_total_buffer_size() for column in columns))
            growth.check(held := sum(sizes), held / 8)
            return pa.RecordBatch.from_arrays(columns, schema=schema)

        with Pool(n_threads or self._origin.n_threads) as pool:
            return pa.Table.from_batches(pool.map(batch, tasks if len(tiles) else []), schema)

    def _tiles(self, data: Baskets) -> Rows:
        """Ranges of baskets within one group, each with the range of that group's offers."""
        if self._origin.groups is None or self._group_of is None:
            starts, stops = np.array([0]), np.array([len(data)])
            offers = np.array([0, len(self._items)])
        else:
            in_data = groups_in_data(self._origin.groups, data)
            bounds = group_bounds(data)
            starts, stops = bounds[in_data], bounds[in_data + 1]
            offers = np.searchsorted(self._group_of, np.arange(len(in_data) + 1, dtype=np.int32))
        groups = np.repeat(np.arange(len(starts)), (stops - starts + TILE - 1) // TILE)
        firsts = starts[groups] + TILE * places_in_runs(groups)
        lasts = np.minimum(firsts + TILE, stops[groups])
        return np.column_stack([firsts, lasts, offers[groups], offers[groups + 1]])[
            np.argsort(firsts)
        ]

    def _choose(
        self, baskets: ScoredBaskets, tiles: Rows, k: int
    ) -> tuple[Rows, Rows, NDArray[np.int32]]:
        """The basket, the place from 0 and the offer of each recommendation in these tiles."""
        first, last = int(tiles[0, 0]), int(tiles[-1, 1])
        n_words = (len(self._labels) + 1) * TILE_WORDS  # Unseen items share a spare bitset.
        words = allocate(2 * (n_words + TILE_WORDS), np.uint64)
        words.fill(0)
        space = TileBitsets(*np.split(words, [n_words, 2 * n_words, 2 * n_words + TILE_WORDS]))
        chosen = Chosen(np.zeros(last - first, np.int32), np.empty((last - first, k), np.int32))
        baskets = baskets._replace(offsets=baskets.offsets[first:])
        choose_offers(self._offers, baskets, tiles - [first, first, 0, 0], space, chosen)
        rows = np.repeat(np.arange(last - first), chosen.sizes)
        places = places_in_runs(rows)
        return rows + first, places, chosen.offers[rows, places]

    def _schema(self, data: Baskets) -> pa.Schema:
        columns = {
            "basket": pa.int64() if data.ids is None else data.ids.type,
            "rank": pa.int64(),
            "item": self._labels.type,
            "score": pa.float64(),
            "rule": pa.int64(),
        }
        return grouped_schema(data.groups, columns)

    def _columns(
        self,
        data: Baskets,
        positions: Rows | None,
        baskets: Rows,
        places: Rows,
        offers: NDArray[np.int32],
    ) -> list[pa.Array]:
        rules = self._rule_of.take(offers)
        numbers = baskets if positions is None else positions[baskets]
        return [
            *group_columns(data.groups, None if data.group_of is None else data.group_of[baskets]),
            from_numpy(numbers) if data.ids is None else data.ids.take(from_numpy(baskets)),
            from_numpy(places + 1),
            self._labels.take(from_numpy(self._items.take(offers))),
            from_numpy(self._scores.take(rules)),
            from_numpy(rules),
        ]
