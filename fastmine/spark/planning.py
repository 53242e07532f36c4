"""Dividing a search into shards of about equal work. Nothing here knows of Spark.

The frequent items get one order, and an itemset belongs to its last item in that order. A shard
owns some of the items, and finds their itemsets from the baskets' prefixes that end in one of
them: Li, Wang, Zhang, Zhang and Chang, "PFP: Parallel FP-Growth for Query Recommendation" (2008).
With groups, only the large ones are divided like this, and each other goes whole to one shard.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from heapq import heapreplace
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.baskets import MAX_TOTAL_WEIGHT
from fastmine.data.groups import Groups
from fastmine.data.labels import codes_in, ranked
from fastmine.errors import InputError
from fastmine.results.blocks import Origin
from fastmine.search.query import Query
from fastmine.spark.chunks import Survey, Tally, counts_in

SHARD_ENTRIES = 1 << 25
_SMALLEST_SHARE = 1 / 64  # Below this, a group that fits a shard is not worth a plan of its own.


@dataclass(frozen=True)
class Question:
    """A query with its item options."""

    query: Query
    require: list[Any] | None = None
    exclude: list[Any] | None = None


@dataclass(frozen=True)
class ShardPlan:
    """The order and the threshold that all shards of one group share."""

    origin: Origin  # Its labels are the frequent ones.
    min_count: int
    counts: NDArray[np.int64]  # By label
    code_of: NDArray[np.int32]  # By rank: the most frequent first, and required items last.
    shard_of: NDArray[np.int32]  # By rank, or -1 for an item that owns no itemset.

    @cached_property
    def rank_of(self) -> NDArray[np.int32]:
        return np.argsort(self.code_of).astype(np.int32)


@dataclass
class Sharding:
    """Where every basket goes. The shards of whole groups have the lowest numbers."""

    question: Question
    n_shards: int = 0
    plans: list[ShardPlan] = field(default_factory=list)
    large_keys: pa.Table | None = None  # The group of each plan.
    small_keys: pa.Table | None = None
    homes: NDArray[np.int32] | None = None  # The shard of each small group.

    def add_plan(self, tally: Tally, n_shards: int, key: pa.Table | None = None) -> None:
        plan = make_plan(tally, self.question, range(self.n_shards, self.n_shards + n_shards), key)
        self.plans.append(plan)
        self.n_shards = max(self.n_shards, int(plan.shard_of.max(initial=-1)) + 1)


def shards_for(survey: Survey, n_slots: int) -> int:
    """A shard for each task that can run at once, and enough for each to fit in memory."""
    if survey.n_entries <= SHARD_ENTRIES:
        return n_slots
    mean_prefix = (survey.n_entries / survey.n_baskets + 1) / 2
    return max(n_slots, ceil(survey.n_entries * mean_prefix / SHARD_ENTRIES))


def plan_shards(
    survey: Survey,
    question: Question,
    n_shards: int,
    tally_groups: Callable[[pa.Table], dict[int, Tally]],
) -> Sharding:
    """About `n_shards` shards. `tally_groups` counts the items of the groups with given keys."""
    sharding = Sharding(question)
    if survey.tally is not None:
        sharding.add_plan(survey.tally, n_shards)
    if survey.groups is None:
        return sharding
    keys, sizes = survey.groups.drop_columns("count"), counts_in(survey.groups)
    shares = sizes / sizes.sum()
    is_large = (shares * n_shards > 0.5) & ((shares > _SMALLEST_SHARE) | (sizes > SHARD_ENTRIES))
    small, large = np.flatnonzero(~is_large), np.flatnonzero(is_large)
    if len(small):
        sharding.n_shards = min(ceil(sizes[small].sum() / sizes.sum() * n_shards), len(small))
        sharding.small_keys = arrow.take(keys, small)
        sharding.homes = balanced(sizes[small], sharding.n_shards)
    if len(large):
        sharding.large_keys = arrow.take(keys, large)
        tallies = tally_groups(sharding.large_keys)
        for i, group in enumerate(large):
            key = arrow.take(keys, large[i : i + 1])
            sharding.add_plan(tallies[i], ceil(shares[group] * n_shards), key)
    return sharding


def make_plan(
    tally: Tally, question: Question, shards: range, key: pa.Table | None = None
) -> ShardPlan:
    if tally.total > MAX_TOTAL_WEIGHT:
        raise InputError("The weights add up to more than 2**53, which is the limit.")
    totals, seen = np.array([tally.total]), arrow.plain(tally.items["item"])
    min_count = int(question.query.min_counts(totals)[0])
    is_frequent = (counts_in(tally.items) >= min_count) & ~_among(seen, question.exclude or [])
    labels, codes = ranked(seen, is_frequent)
    counts = np.empty(len(labels), np.int64)
    counts[codes[is_frequent]] = counts_in(tally.items)[is_frequent]
    is_owner = np.ones(len(labels), bool)
    if question.require is not None:
        is_owner = _among(labels, question.require)
    code_of = np.lexsort((-counts, is_owner)).astype(np.int32)
    by_label, counts, is_owner = counts, counts[code_of], is_owner[code_of]
    # The entries in each rank's prefixes, as if items were independent.
    work = counts * (1 + (np.cumsum(counts, dtype=float) - counts) / tally.total)
    shard_of = np.full(len(labels), -1, np.int32)
    shard_of[is_owner] = shards.start + balanced(work[is_owner], len(shards))
    origin = Origin(labels, tally.total, None if key is None else Groups(key, totals))
    return ShardPlan(origin, min_count, by_label, code_of, shard_of)


def _among(labels: pa.Array, items: list[Any]) -> NDArray[np.bool_]:
    return np.isin(np.arange(len(labels)), codes_in(labels, items))


def balanced(work: NDArray[Any], n_shards: int) -> NDArray[np.int32]:
    """A shard for each task, by longest processing time: the heaviest first, to the idlest."""
    loads = [(0.0, shard) for shard in range(min(n_shards, len(work)))]
    order, chosen = np.argsort(-work, kind="stable"), []
    for weight in work[order].tolist():
        load, shard = loads[0]
        heapreplace(loads, (load + weight, shard))
        chosen.append(shard)
    shard_of = np.empty(len(work), np.int32)
    shard_of[order] = chosen
    return shard_of
