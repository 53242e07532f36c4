"""The k most frequent rules, when no threshold is given.

A round makes the rules of all itemsets down to some count. Once a group has k, no rarer itemset
can give it a more frequent rule. Otherwise the counts of its rules so far predict the next
threshold, by Hill, "A Simple General Approach to Inference About the Tail of a Distribution"
(1975). Each search also raises its threshold past a cap on itemsets, so that a step too far costs
little.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._threads import Pool
from fastmine.errors import TooManyResults
from fastmine.results.blocks import RuleBlock, groups_of
from fastmine.rules.generation import RuleMaker
from fastmine.rules.subset_index import merged_rules
from fastmine.rules.ties import Tie
from fastmine.search.best_members import contenders
from fastmine.search.families import Families
from fastmine.search.items import ItemCounts
from fastmine.search.job import Job
from fastmine.search.query import Query
from fastmine.search.top_k import FIRST_ITEMS, has_enough, starting_thresholds

Counts = NDArray[np.int64]
Floats = NDArray[np.float64]

_ENOUGH_TO_PREDICT = 8  # Rules
_MARGIN = 1.6  # Aiming for a few rules too many is cheaper than another round.
# A step divides the threshold. The shortest is squared each round, so that the rounds are few.
_SHORTEST_STEP, _BLIND_STEP, _LONGEST_STEP = 1.02, 4, 20
_BLIND_GROWTH, _FASTEST_GROWTH = 16, 256  # Of the cap
_SPARE_TIES = 1 << 12
_VAST_TIE = 64  # Listing this many itemsets costs about as much as making one rule of a `Tie`.
_SHARE_OF_LIMIT = 10  # Rounds add up, and the last may be in vain, so they stop short of the limit.
_NOWHERE = np.iinfo(np.int64).max


def most_frequent_rules(
    job: Job, maker: RuleMaker, progress: Callable[[float], None] | None
) -> RuleBlock:
    k, limit = job.query.top_k or 0, (job.query.max_results or _NOWHERE) // _SHARE_OF_LIMIT
    tied: dict[tuple[int, int], list[RuleBlock] | None] = {}  # By group and count
    with Pool(job.n_threads) as pool:
        counted = ItemCounts(job.data, job.choice, pool)
        floors = _first_floors(counted, job.query)
        share = limit // max(len(floors), 1)  # The open groups are listed together.
        cap = min(k // 2 + min(_spare_itemsets(counted, floors), share // 2 + 1), limit)
        is_open, shortest_step = np.ones(len(floors), np.bool_), _SHORTEST_STEP
        while True:
            capped = replace(job.query, top_k=cap, max_results=None)
            found = job.search(counted, capped, floors, pool)
            listed, reached, n_listed, n_waiting = _within_cap(found, floors, cap, share)
            if n_listed.sum() > 2 * limit + _SPARE_TIES:
                raise _giving_up(job, limit)
            rules = maker.make(listed, downward_closed=job.has_subsets)
            groups = groups_of(rules)
            n_rules = np.bincount(groups, minlength=len(floors))
            lacking, n_itemsets = k - n_rules, n_listed + n_waiting
            is_open &= (lacking > 0) & (reached > 1)
            share = limit // max(int(is_open.sum()), 1)
            is_vast = n_waiting > np.minimum(_VAST_TIE * lacking, share // 2)
            for group in np.flatnonzero(is_open & is_vast & (job.query.kind == "all")).tolist():
                if (tie := (group, int(reached[group]) - 1)) not in tied:
                    tied[tie] = Tie(job, maker, *tie).first_rules(int(lacking[group]))
                if tied[tie] is None:
                    break  # The others would cost as much, and the next round may list this one.
                is_open[group] = False
            if not is_open.any():
                blocks = [block for blocks in tied.values() for block in blocks or ()]
                return maker.final_cut(merged_rules([rules, *blocks], pool)) if blocks else rules
            group = int((is_open * (1 + n_itemsets)).argmax())
            if n_itemsets[group] >= limit:
                raise _giving_up(job, limit, _so_far(job, group, n_rules[group], reached[group]))
            if progress:
                progress(float(np.where(is_open, n_rules / k, 1).mean()))
            shortfall = _MARGIN * k / n_rules.clip(1)
            steps = _steps(rules.counts, groups, reached, n_rules, shortfall)
            lower = reached / steps.clip(shortest_step, _LONGEST_STEP)
            floors = np.where(is_open, lower.astype(np.int64).clip(1), reached)
            shortest_step = min(shortest_step**2, _LONGEST_STEP)
            wanted = int(_next_caps(cap, n_itemsets, n_rules, shortfall)[is_open].max())
            cap = min(wanted, max(share, 2 * cap), limit)


def _steps(
    counts: Counts, groups: NDArray[np.int32], reached: Counts, n_rules: Counts, shortfall: Floats
) -> Floats:
    """What to divide each threshold by for `shortfall` times the rules, under a power law."""
    log_excess = np.log(counts / (reached[groups] - 0.5))
    tail_index = np.bincount(groups, log_excess, len(reached)) / n_rules.clip(1)
    return np.where(n_rules >= _ENOUGH_TO_PREDICT, shortfall**tail_index, _BLIND_STEP)


def _next_caps(cap: int, n_itemsets: Floats, n_rules: Counts, shortfall: Floats) -> Floats:
    """Itemsets grow about as rules do. The margin is wider where the cap has not yet bound."""
    growth = (shortfall * np.where(n_itemsets >= cap, 1.5, 3)).clip(2, _FASTEST_GROWTH)
    growth[n_rules < _ENOUGH_TO_PREDICT] = _BLIND_GROWTH
    return (n_itemsets.clip(max=cap) * growth).clip(cap)


def _spare_itemsets(counted: ItemCounts, floors: Counts) -> int:
    """With many items a search is dear and its itemsets are cheap, so few should be cut off."""
    n_items = np.count_nonzero(counted.counts >= floors[counted.group_of]) // max(len(floors), 1)
    return 16 * max(int(n_items) - FIRST_ITEMS, 16)


def _first_floors(counted: ItemCounts, query: Query) -> Counts:
    """Counts that few items reach, unless not even the likeliest pair is expected to."""
    items_only = replace(query, kind="all", min_length=1)
    floors = next(starting_thresholds(counted, items_only, FIRST_ITEMS))
    if len(floors) > 1 or len(counted.counts) < 2:
        return floors
    by_chance = np.partition(counted.counts, -2)[-2:].prod(dtype=float) / max(counted.totals[0], 1)
    return np.minimum(floors, max(int(by_chance), 1))


def _within_cap(
    found: Families, floors: Counts, cap: int, share: int
) -> tuple[Families, Counts, NDArray[Any], NDArray[Any]]:
    """All itemsets down to some count, and for each group that count and two numbers of itemsets.

    Those are the listed, and those that wait for a larger cap, in a vast tie just below the count.
    """
    if len(floors) == 1 and not has_enough(found, cap):
        return found, floors, np.array([len(found)], float), np.zeros(1)
    families, counts, groups = found.singles()
    kept = contenders(np.minimum(families["n_rows"], cap), counts, groups, cap)
    families, counts, groups = families.take(kept), counts[kept], groups[kept]
    sizes = np.bincount(groups, families["n_rows"], len(floors))
    lowest = np.full(len(floors), _NOWHERE - 1)
    np.minimum.at(lowest, groups, counts)
    reached = np.where(sizes >= cap, lowest + (sizes > 2 * cap + min(_SPARE_TIES, share)), floors)
    is_listed = counts >= reached[groups]
    n_listed = np.bincount(groups, families["n_rows"] * is_listed, len(floors))
    return found.pick(families[is_listed]), reached, n_listed, sizes - n_listed


def _so_far(job: Job, group: int, n_rules: int, reached: int) -> str:
    groups = job.data.groups
    place = "" if groups is None else f" in the group {groups.keys.slice(group, 1).to_pylist()[0]}"
    if n_rules:
        return f" The {n_rules:,} rules found so far{place} come with min_count={reached}."
    return f" No rule{place} has a count of {reached:,} or more."


def _giving_up(job: Job, limit: int, so_far: str = "") -> TooManyResults:
    return TooManyResults(
        f"Finding top_k={job.query.top_k:,} rules would take more than {limit:,} itemsets. "
        f"Lower top_k, min_confidence or min_lift, or set max_length.{so_far}"
    )
