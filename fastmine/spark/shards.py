"""Cutting chunks of baskets into pieces, and searching the pieces of one shard.

Nothing here knows of Spark.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.rows import pick_codes
from fastmine._kernels.shards.prefixes import Cuts, Spans, list_cuts, merge_spans
from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.data.labels import codes_in
from fastmine.data.matrix import ItemMatrix, offsets_of, tidy
from fastmine.data.sorting import stable_order
from fastmine.ingest.cleaning import Cleaning, chained
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.ingest.order_lines import BasketBuilder
from fastmine.results.blocks import BATCH_ROWS, ItemsetBlock, Origin, RuleBlock
from fastmine.results.categories import category_codes
from fastmine.results.matching import key_positions
from fastmine.results.schemas import group_columns
from fastmine.rules.counting import SupportCounter
from fastmine.rules.pairs import PairFinder
from fastmine.rules.partners import best_partners
from fastmine.search.items import Choice
from fastmine.search.job import Job, choose_items
from fastmine.spark.chunks import groups_among
from fastmine.spark.planning import Sharding, ShardPlan

_UNMERGED_ENTRIES = 1 << 24
_ENDLESS_LENGTH = 200  # Its subsets pass any limit, yet their sum stays finite.


class Prefixes(NamedTuple):
    """Weighted rows of rising ranks, each array in the narrowest type that holds it."""

    plan: int
    shard: int
    lengths: NDArray[Any]
    ranks: NDArray[Any]
    weights: NDArray[Any]


ShardPiece: TypeAlias = Prefixes | pa.RecordBatch  # A batch has the baskets of whole groups.


def cut(chunk: Baskets, sharding: Sharding, n_threads: int) -> Iterator[tuple[int, ShardPiece]]:
    """The piece of the chunk for each shard that needs one."""
    if chunk.groups is None:
        yield from _cut_prefixes(chunk, sharding, 0, n_threads)
    if sharding.large_keys is not None:
        for index, baskets in groups_among(chunk, sharding.large_keys):
            yield from _cut_prefixes(baskets, sharding, index, n_threads)
    if sharding.small_keys is not None:
        yield from _deal_groups(chunk, sharding)


def itemset_bound(piece: ShardPiece, sharding: Sharding) -> float:
    """Summed over all pieces, at least the number of itemsets.

    A row has under 2^length subsets, and a frequent one takes `min_count` of them.
    """
    if not isinstance(piece, Prefixes):
        return np.inf
    subsets = np.exp2(np.minimum(piece.lengths, _ENDLESS_LENGTH), dtype=np.float64)
    return float((subsets * piece.weights).sum()) / sharding.plans[piece.plan].min_count


def _cut_prefixes(
    data: Baskets, sharding: Sharding, index: int, n_threads: int
) -> Iterator[tuple[int, Prefixes]]:
    plan = sharding.plans[index]
    recode = chained(codes_in(plan.origin.labels, data.labels), plan.rank_of)
    offsets, ranks, _ = tidy(data.matrix.offsets, data.matrix.codes.copy(), recode, n_threads)
    cuts = Cuts(*(arrow.allocate(len(ranks), kind) for kind in (np.int32, np.int64, np.int64)))
    n_cuts = list_cuts(offsets, ranks, plan.shard_of, np.full(sharding.n_shards, -1), cuts)
    for shard, chosen in _by_shard(cuts.shards[:n_cuts]):
        rows = cuts.rows.take(chosen)
        # Whether an itemset is closed or maximal depends on the later items too.
        is_prefix = sharding.question.query.kind == "all"
        stops = cuts.stops.take(chosen) if is_prefix else offsets[1:].take(rows)
        weights = np.ones(len(rows), np.int64) if data.weights is None else data.weights.take(rows)
        merged = _merged(ranks, Spans(offsets.take(rows), stops, weights))
        yield shard, Prefixes(index, shard, *map(_narrowed, merged))


def _deal_groups(chunk: Baskets, sharding: Sharding) -> Iterator[tuple[int, pa.RecordBatch]]:
    assert chunk.groups is not None
    assert chunk.group_of is not None
    assert sharding.homes is not None
    homes = np.append(sharding.homes, -1)[key_positions(chunk.groups.keys, sharding.small_keys)]
    wanted = np.flatnonzero(homes[chunk.group_of] >= 0)
    for shard, chosen in _by_shard(homes[chunk.group_of[wanted]]):
        rows = wanted[chosen]
        keys = group_columns(chunk.groups, chunk.group_of[rows])
        columns = dict(zip(chunk.groups.keys.column_names, keys, strict=True))
        columns["items"] = chunk.matrix.take(rows).to_arrow()
        if chunk.weights is not None:
            columns["count"] = arrow.from_numpy(chunk.weights[rows])
        yield shard, pa.record_batch(columns)


def _by_shard(shards: NDArray[np.integer]) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """Each shard that occurs, with its positions."""
    order, bounds = stable_order(shards), offsets_of(np.bincount(shards))
    for shard in np.flatnonzero(np.diff(bounds)).tolist():
        yield shard, order[bounds[shard] : bounds[shard + 1]]


def _merged(ranks: NDArray[np.int32], spans: Spans) -> tuple[NDArray[Any], ...]:
    """The lengths, ranks and weights of the distinct spans."""
    slots = np.zeros(1 << (len(spans.starts) * 3 // 2).bit_length(), np.int64)
    n_kept = merge_spans(ranks, spans, slots)
    starts, stops, weights = (column[:n_kept] for column in spans)
    lengths, bounds = stops - starts, np.column_stack([starts, stops]).ravel()
    kept = np.empty(lengths.sum(), np.int32)
    pick_codes(bounds, ranks, np.arange(0, len(bounds), 2), kept)
    return lengths, kept, weights


def _narrowed(numbers: NDArray[Any]) -> NDArray[Any]:
    most = numbers.max()
    return numbers.astype(np.min_scalar_type(most)) if most < 2**16 else numbers


def _stacked(pieces: list[Prefixes]) -> tuple[NDArray[Any], ...]:
    """The offsets, ranks and weights of all the pieces."""
    _, _, lengths, ranks, weights = zip(*pieces, strict=True)
    return (
        offsets_of(np.concatenate(lengths)),
        np.concatenate(ranks, dtype=np.int32),
        np.concatenate(weights, dtype=np.int64),
    )


@dataclass(frozen=True)
class Shard:
    """A search whose itemsets no other shard finds."""

    job: Job
    origin: Origin
    plan: ShardPlan | None = None  # If the job is on its ranks, and not on whole groups.

    def blocks(self) -> Iterator[ItemsetBlock]:
        """The itemsets over `origin`, in bounded memory."""
        for rows in self.job.parts():
            for start in range(0, len(rows), BATCH_ROWS):
                yield self._relabelled(rows.block(start, min(start + BATCH_ROWS, len(rows))))

    def count(self, items: ItemMatrix, group_of: NDArray[np.int32] | None) -> NDArray[np.int64]:
        """Each itemset's count, or 0 if it has several items and belongs to another shard."""
        if self.plan is None:
            return self._counter.count(items, group_of)
        assert self.job.choice.required is not None
        starts, is_single = items.offsets[:-1], items.lengths == 1
        counts = np.where(is_single, self.plan.counts[items.codes[starts]], 0)
        owners = np.maximum.reduceat(self.plan.rank_of[items.codes], starts)
        own = np.flatnonzero(self.job.choice.required[owners] & ~is_single)
        counts[own] = self._counter.count(items.take(own), None)
        return counts

    def partners(self, k: int, rank_by: str, categories: pa.Array | None) -> RuleBlock:
        """Those of the items that the shard owns. It must have whole baskets."""
        plan, job, finder = self.plan, self.job, PairFinder(self._baskets())
        is_asked = np.ones(len(finder.sides), np.bool_)
        if plan is not None and job.choice.required is not None:
            in_group = None if self.origin.groups is None else np.zeros(len(is_asked), np.int32)
            finder.sides = ItemsetBlock(finder.sides.items, plan.counts, in_group)
            is_asked[plan.code_of] = job.choice.required
        category_of = None if categories is None else category_codes(categories)
        return best_partners(
            finder, self.origin, k, rank_by, job.query.min_count or 1, category_of, is_asked
        )

    @cached_property
    def _counter(self) -> SupportCounter:
        data = self._baskets()
        return SupportCounter(replace(self.origin, groups=data.groups), data)

    def _baskets(self) -> Baskets:
        """With the labels of `origin`."""
        data = self.job.data
        if self.plan is None:
            return data
        return Baskets(data.matrix.recoded(self.plan.code_of, self.origin.labels, 1), data.weights)

    def _relabelled(self, block: ItemsetBlock) -> ItemsetBlock:
        if self.plan is None:
            return block
        ranked = block.items
        offsets, codes, _ = tidy(
            ranked.offsets, ranked.codes, self.plan.code_of, self.job.n_threads
        )
        group_of = None if self.origin.groups is None else np.zeros(len(block), np.int32)
        return ItemsetBlock(ItemMatrix(offsets, codes, self.origin.labels), block.counts, group_of)


def open_shard(pieces: Iterable[ShardPiece], sharding: Sharding, n_threads: int) -> Shard | None:
    """The search of one shard, from all its pieces in any order. None if there are none."""
    pieces = iter(pieces)
    if (first := next(pieces, None)) is None:
        return None
    if isinstance(first, Prefixes):
        plan = sharding.plans[first.plan]
        query = replace(sharding.question.query, min_support=None, min_count=plan.min_count)
        choice = Choice(required=plan.shard_of == first.shard, codes_are_ranks=True)
        job = Job(_joined_prefixes(first, pieces, plan), query, choice, n_threads)
        return Shard(job, replace(plan.origin, n_threads=n_threads), plan)
    data, question = _joined_groups(first, pieces, n_threads), sharding.question
    choice, _ = choose_items(data, question.require, question.exclude)
    origin = Origin(data.labels, data.total_weight, data.groups, n_threads=n_threads)
    return Shard(Job(data, question.query, choice, n_threads), origin)


def _joined_prefixes(first: Prefixes, others: Iterator[Prefixes], plan: ShardPlan) -> Baskets:
    """Different chunks repeat each other, so the pieces are merged whenever they have doubled."""
    held, size, allowed = [first], len(first.ranks), _UNMERGED_ENTRIES
    for piece in others:
        assert piece.shard == first.shard, "Spark has put two shards in one partition."
        held.append(piece)
        if (size := size + len(piece.ranks)) > allowed:
            offsets, ranks, weights = _stacked(held)
            held.clear()
            merged = _merged(ranks, Spans(offsets[:-1].copy(), offsets[1:], weights))
            held.append(Prefixes(first.plan, first.shard, *map(_narrowed, merged)))
            size = len(held[0].ranks)
            allowed = max(allowed, 2 * size)
            del offsets, ranks, weights, merged
    offsets, ranks, weights = _stacked(held)
    labels = arrow.from_numpy(np.arange(len(plan.code_of), dtype=np.int32))
    return Baskets(ItemMatrix(offsets, ranks, labels), weights)


def _joined_groups(first: pa.RecordBatch, others: Iterator[Any], n_threads: int) -> Baskets:
    names = first.schema.names
    weight = "count" if "count" in names else None
    columns = ColumnRoles("items", by=tuple(names[: names.index("items")]), weight=weight)
    builder = BasketBuilder(columns, Cleaning(n_threads=n_threads))
    builder.add(first)
    for batch in others:
        builder.add(batch)
    return builder.finish()
