"""The k most frequent rules, when no threshold is given.

A round makes the rules of all itemsets down to some count. Once a group has k, no rarer itemset
can give it a more frequent rule. Otherwise the counts of the rules so far predict the next
threshold. Each search also raises its threshold past a cap on itemsets, so that a prediction that
is too low costs little. A vast tie is never listed: only its first rules are made.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._threads import Pool
from fastmine.errors import TooManyResults
from fastmine.results.blocks import RuleBlock
from fastmine.rules.generation import RuleMaker
from fastmine.rules.subset_index import merged_rules
from fastmine.rules.ties import Tie
from fastmine.search.families import Families
from fastmine.search.items import Census
from fastmine.search.job import Job
from fastmine.search.query import Query
from fastmine.search.top_k import FIRST_ITEMS, contenders, starting_thresholds

Counts = NDArray[np.int64]

_ENOUGH_TO_PREDICT = 8
_MARGIN = 1.6  # Aiming for a few rules too many is cheaper than another round.
_BLIND_STEP, _LONGEST_STEP = np.log(4), np.log(20)
_SPARE_TIES = 1 << 12
_VAST_TIE = 64  # Listing this many itemsets costs about as much as making one rule of a `Tie`.
_SHARE_OF_LIMIT = 10  # Rounds add up, and the last may be in vain, so they stop short of the limit.
_NOWHERE = np.iinfo(np.int64).max


def most_frequent_rules(
    job: Job, maker: RuleMaker, progress: Callable[[float], None] | None
) -> RuleBlock:
    with Pool(job.n_threads) as pool:
        descent = _Descent(job, maker, pool)
        while not descent.take_round():
            if progress:
                progress(descent.fraction_done)
            descent.aim_further()
        return descent.result()


def _first_floors(census: Census, query: Query) -> Counts:
    """Counts that few items reach, unless not even the likeliest pair is expected to."""
    floors = next(
        starting_thresholds(census, replace(query, kind="all", min_length=1), FIRST_ITEMS)
    )
    if len(floors) > 1 or len(census.counts) < 2:
        return floors
    by_chance = np.partition(census.counts, -2)[-2:].prod(dtype=float) / max(census.totals[0], 1)
    return np.minimum(floors, max(int(by_chance), 1))


class _Descent:
    """For each group, all the rules with a count of at least `_reached` have been seen."""

    def __init__(self, job: Job, maker: RuleMaker, pool: Pool) -> None:
        self._job, self._maker, self._pool = job, maker, pool
        self._k = job.query.top_k or 0
        self._limit = (job.query.max_results or _NOWHERE) // _SHARE_OF_LIMIT
        self._census = Census(job.data, job.choice, pool)
        n_groups = len(self._census.totals)
        self._floors = _first_floors(self._census, job.query)
        # With many items the search is dear and its itemsets are cheap, so few should be cut off.
        n_items = np.count_nonzero(self._census.counts >= self._floors[self._census.group_of])
        n_spare = 16 * max(int(n_items) // max(n_groups, 1) - FIRST_ITEMS, 16)
        self._cap = min(self._k // 2 + n_spare, self._limit)
        self._shortest_step = 0.02
        self._reached = np.full(n_groups, _NOWHERE)
        self._n_itemsets, self._n_rules = np.zeros(n_groups), np.zeros(n_groups, np.int64)
        self._rules: RuleBlock
        self._tied_rules: list[RuleBlock] = []
        self._is_settled = np.zeros(n_groups, np.bool_)  # By the first rules of a tie.
        self._n_waiting = np.zeros(n_groups)  # The itemsets in a tie just below `_reached`.
        self._walked = np.zeros(n_groups, np.int64)  # The count of the last tie that was tried.

    @property
    def fraction_done(self) -> float:
        return float(np.where(self._is_open, self._n_rules / self._k, 1).mean())

    @property
    def _is_open(self) -> NDArray[np.bool_]:
        return (self._n_rules < self._k) & (self._reached > 1) & ~self._is_settled

    def take_round(self) -> bool:
        """Tells whether every group is finished."""
        query = replace(self._job.query, top_k=self._cap, max_results=None)
        found = self._job.search(self._census, query, self._floors, self._pool)
        itemsets, self._reached, self._n_itemsets = self._within_cap(found)
        self._rules = self._maker.make(itemsets, downward_closed=self._job.has_subsets)
        self._n_rules = np.bincount(self._groups_of_rules(), minlength=len(self._floors))
        self._settle_vast_ties()
        return not self._is_open.any()

    def result(self) -> RuleBlock:
        if not self._tied_rules:
            return self._rules
        return self._maker.final_cut(merged_rules([self._rules, *self._tied_rules], self._pool))

    def _settle_vast_ties(self) -> None:
        """Finish the groups that wait for a tie, if it has the rules that they lack."""
        if self._job.query.kind != "all":
            return
        lacking = self._k - self._n_rules
        is_vast = self._n_waiting > np.minimum(_VAST_TIE * lacking, self._limit // 2)
        is_new = self._walked != self._reached - 1
        for group in np.flatnonzero(self._is_open & is_vast & is_new).tolist():
            self._walked[group] = count = int(self._reached[group]) - 1
            blocks = Tie(self._job, self._maker, group, count).first_rules(int(lacking[group]))
            if blocks is None:
                return  # The others would cost as much, and the next round may list this one.
            self._tied_rules += blocks
            self._is_settled[group] = True

    def aim_further(self) -> None:
        is_open, is_capped = self._is_open, self._n_itemsets >= self._cap
        if (self._n_itemsets[is_open] >= self._limit).any():
            raise self._giving_up()
        can_predict = self._n_rules >= _ENOUGH_TO_PREDICT
        shortfall = _MARGIN * self._k / self._n_rules.clip(1)
        steps = np.where(can_predict, np.log(shortfall) * self._tail_index(), _BLIND_STEP)
        steps = steps.clip(self._shortest_step, _LONGEST_STEP)
        self._shortest_step *= 2
        lower = (self._reached * np.exp(-steps)).astype(np.int64).clip(1)
        self._floors = np.where(is_open, lower, self._reached)
        growth = np.where(can_predict, shortfall * np.where(is_capped, 1.5, 3), 16).clip(2, 256)
        wanted = (np.minimum(self._n_itemsets, self._cap) * growth)[is_open].max()
        self._cap = min(max(int(wanted), self._cap), self._limit)

    def _tail_index(self) -> NDArray[np.float64]:
        """Hill's estimate: the number of rules goes as the threshold to the power -1 / this."""
        groups = self._groups_of_rules()
        excess = np.log(self._rules.counts / (self._reached[groups] - 0.5))
        return np.bincount(groups, excess, len(self._floors)) / self._n_rules.clip(1)

    def _groups_of_rules(self) -> NDArray[np.int32]:
        group_of = self._rules.group_of
        return np.zeros(len(self._rules), np.int32) if group_of is None else group_of

    def _within_cap(self, found: Families) -> tuple[Families, Counts, NDArray[np.float64]]:
        """All itemsets down to some count, that count, and about how many there are, by group."""
        cap, n_groups = self._cap, len(self._floors)
        self._n_waiting = np.zeros(n_groups)
        if n_groups == 1 and found.segments["n_rows"].sum(dtype=float) < cap:
            return found, self._floors, np.array([len(found)], float)
        families, counts, groups = found.singles()
        kept = contenders(np.minimum(families["n_rows"], cap), counts, groups, cap)
        families, counts, groups = families.take(kept), counts[kept], groups[kept]
        sizes: NDArray[Any] = np.bincount(groups, families["n_rows"], n_groups)
        lowest = np.full(n_groups, _NOWHERE - 1)
        np.minimum.at(lowest, groups, counts)
        # A long basket makes a vast tie, which waits for a round that is large enough for it.
        is_crowded = sizes > 2 * cap + _SPARE_TIES
        reached = np.where(sizes >= cap, lowest + is_crowded, self._floors)
        is_waiting = counts < reached[groups]
        self._n_waiting += np.bincount(groups, families["n_rows"] * is_waiting, n_groups)
        families = families.take(np.flatnonzero(~is_waiting))
        if families["n_rows"].sum(dtype=float) > 2 * self._limit + _SPARE_TIES:
            raise self._giving_up()
        return found.pick(families), reached, sizes

    def _giving_up(self) -> TooManyResults:
        group = int((self._is_open * (1 + self._n_itemsets)).argmax())
        groups, reached = self._job.data.groups, int(self._reached[group])
        place = (
            "" if groups is None else f" in the group {groups.keys.slice(group, 1).to_pylist()[0]}"
        )
        message = (
            f"Finding top_k={self._k:,} rules{place} would take more than {self._limit:,} "
            "itemsets. Lower top_k, min_confidence or min_lift, or set max_length."
        )
        if n_rules := self._n_rules[group]:
            message += f" The {n_rules:,} rules found so far come with min_count={reached}."
        elif reached < _NOWHERE:
            message += f" No rule has a count of {reached:,} or more."
        return TooManyResults(message)
