"""The k most frequent rules, when no threshold is given.

A round takes the most frequent itemsets, down to the count that a top-k search arrives at, and
makes their rules. Once a group has k, no rarer itemset can give it a more frequent rule.
Otherwise the yield so far tells how many itemsets the next round should take.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastmine._threads import Pool
from fastmine.errors import TooManyResults
from fastmine.mining.generation import RuleMaker
from fastmine.mining.rows import RuleBlock
from fastmine.mining.search.families import Families
from fastmine.mining.search.items import Census
from fastmine.mining.search.job import Job
from fastmine.mining.search.top_k import contenders, starting_thresholds

Counts = NDArray[np.int64]

_FIRST_ITEMSETS = 256
_LEAST_GROWTH, _MOST_GROWTH = 2, 16
_SPARE_TIES = 1 << 12
_SHARE_OF_LIMIT = 5  # Rounds add up, and the last may be in vain, so they stop short of the limit.
_NOWHERE = np.iinfo(np.int64).max


def has_subsets(job: Job) -> bool:
    """Whether the itemsets that a job finds, down to any count, include all their subsets."""
    return job.query.kind == "all" and job.query.min_length == 1 and job.choice.required is None


def most_frequent_rules(
    job: Job, maker: RuleMaker, progress: Callable[[float], None] | None
) -> RuleBlock:
    with Pool(job.n_threads) as pool:
        descent = _Descent(job, maker, pool)
        descent.take_round()
        while descent.is_open.any():
            if progress:
                progress(descent.fraction_done)
            descent.aim_further()
            descent.take_round()
        return descent.rules


class _Descent:
    """For each group, all the rules with a count of at least `_reached` have been seen."""

    def __init__(self, job: Job, maker: RuleMaker, pool: Pool) -> None:
        self._job, self._maker, self._pool = job, maker, pool
        self._k = job.query.top_k or 0
        self._limit = (job.query.max_results or _NOWHERE) // _SHARE_OF_LIMIT
        self._census = Census(job.data, job.choice, pool)
        n_groups = len(self._census.totals)
        self._n_itemsets = min(2 * self._k + _FIRST_ITEMSETS, self._limit)
        self._reached = np.full(n_groups, _NOWHERE)
        self._n_rules = np.zeros(n_groups, np.int64)
        self.rules: RuleBlock

    @property
    def is_open(self) -> NDArray[np.bool_]:
        return (self._n_rules < self._k) & (self._reached > 1)

    @property
    def fraction_done(self) -> float:
        return float(np.where(self.is_open, self._n_rules / self._k, 1).mean())

    def take_round(self) -> None:
        query = replace(self._job.query, top_k=self._n_itemsets, max_results=None)
        for floors in starting_thresholds(self._census, query, self._n_itemsets):
            if len(floors) == 1 and floors[0] >= self._reached[0]:
                continue
            floors = np.where(self.is_open, floors, self._reached)
            found = self._job.search(self._census, query, floors, self._pool)
            is_full = self._take(found, floors)
            if is_full or not self.is_open.any():
                break

    def _take(self, found: Families, floors: Counts) -> bool:
        """Make the rules of the most frequent itemsets. Tells whether there were enough."""
        families, counts, groups = found.singles()
        n_wanted, n_groups = self._n_itemsets, len(floors)
        kept = contenders(np.minimum(families["n_rows"], n_wanted), counts, groups, n_wanted)
        families, counts, groups = families.take(kept), counts[kept], groups[kept]
        sizes = np.bincount(groups, families["n_rows"], n_groups)
        lowest = np.full(n_groups, _NOWHERE)
        np.minimum.at(lowest, groups, counts)
        # A long basket makes a vast tie, which waits for a round that is large enough for it.
        is_crowded = sizes > 4 * n_wanted + _SPARE_TIES
        reached = np.where(sizes >= n_wanted, lowest + is_crowded, floors)
        families = families.take(np.flatnonzero(counts >= reached[groups]))
        if families["n_rows"].sum(dtype=float) > 4 * self._limit + _SPARE_TIES:
            raise self._giving_up()
        itemsets = found.pick(families)
        block = itemsets.block(0, len(itemsets))
        self.rules = self._maker.make(block, downward_closed=has_subsets(self._job))
        group_of = self.rules.group_of
        self._reached = reached
        self._n_rules = np.bincount(
            np.zeros(len(self.rules), int) if group_of is None else group_of, minlength=n_groups
        )
        if (self.is_open & is_crowded & (sizes > self._limit)).any():
            raise self._giving_up()
        return bool((sizes >= n_wanted).any())

    def aim_further(self) -> None:
        if self._n_itemsets >= self._limit:
            raise self._giving_up()
        shortfall = self._k / max(self._n_rules[self.is_open].min(), 0.5)
        # Rules usually grow faster than itemsets.
        growth = np.clip(1.3 * shortfall**0.75, _LEAST_GROWTH, _MOST_GROWTH)
        self._n_itemsets = min(int(self._n_itemsets * growth), self._limit)

    def _giving_up(self) -> TooManyResults:
        group = int(self.is_open.argmax())
        groups, reached = self._job.data.groups, int(self._reached[group])
        place = (
            "" if groups is None else f" in the group {groups.keys.slice(group, 1).to_pylist()[0]}"
        )
        message = (
            f"Finding top_k={self._k:,} rules{place} would take more than {self._limit:,} "
            "itemsets. Lower top_k, min_confidence or min_lift, or set max_length."
        )
        if reached < _NOWHERE:
            message += (
                f" The {self._n_rules[group]:,} rules found so far come with min_count={reached}."
            )
        return TooManyResults(message)
