"""The first rules of a tie that is too vast to list.

A basket of 40 items gives 2^40 itemsets one count. Labels break such a tie, so its rules are
taken straight from the baskets, in label order, until there are enough.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from fastmine.data.baskets import Baskets
from fastmine.data.matrix import ItemMatrix, offsets_of
from fastmine.results.blocks import ItemsetBlock, RuleBlock
from fastmine.rules.counting import SupportCounter
from fastmine.rules.generation import RuleMaker
from fastmine.search.job import Job

Items = tuple[int, ...]
Split = tuple[Items, Items, int]  # The antecedent, the consequent and the count

_RULES_AT_ONCE = 1 << 12
# Costs are in entries of baskets read. The whole allowance takes a few seconds.
_ALLOWANCE, _COST_OF_STEP, _COST_OF_LOOK = 200_000_000, 100, 2_000


class _Holders:
    """The baskets that hold some itemset."""

    def __init__(self, baskets: ItemMatrix, weights: NDArray[np.int64], least: int) -> None:
        self._baskets, self._weights, self._least = baskets, weights, least
        self.count = int(weights.sum())

    @property
    def cost(self) -> int:
        return _COST_OF_LOOK + len(self._baskets.codes)

    @cached_property
    def counts(self) -> dict[int, int]:
        """The items that `least` of them hold, rising, with their counts."""
        baskets = self._baskets
        is_large = len(baskets.codes) > len(baskets.labels)  # Then sorting would be the slower way.
        items, places = (
            (np.arange(len(baskets.labels)), baskets.codes)
            if is_large
            else np.unique(baskets.codes, return_inverse=True)
        )
        counts = np.bincount(places, self._weights.repeat(baskets.lengths), len(items))
        counts, is_common = counts.astype(np.int64), counts >= self._least
        if is_large:  # No later step needs the other items.
            self._baskets = baskets.with_entries(is_common.take(places))
        return dict(zip(items[is_common].tolist(), counts[is_common].tolist(), strict=True))

    @cached_property
    def items(self) -> list[int]:
        return list(self.counts)

    @property
    def fewest(self) -> int:
        """No set of `items` is held by fewer of them."""
        return self.count - (self.count * len(self.counts) - sum(self.counts.values()))

    def with_item(self, item: int) -> "_Holders":
        if self.counts[item] == self.count:
            return self
        places = np.flatnonzero(self._baskets.codes == item)
        rows = self._baskets.offsets.searchsorted(places, "right") - 1
        return _Holders(self._baskets.take(rows), self._weights[rows], self._least)


class Tie:
    """The rules of one group that have this count, and after them those with lower counts."""

    def __init__(self, job: Job, maker: RuleMaker, group: int, count: int) -> None:
        self._job, self._maker, self._group, self._count = job, maker, group, count
        self._allowance, self._own = _ALLOWANCE, _baskets_of(job.data, group)
        self._counter = SupportCounter(replace(maker.origin, groups=None), self._own)

    def first_rules(self, n: int) -> list[RuleBlock] | None:
        """At least the first `n`, or all there are. None if neither is within reach."""
        splits, at_once = self._splits(), n
        blocks: list[RuleBlock] = []
        while n > 0 and (some := list(islice(splits, at_once))):
            blocks.append(self._maker.admitted(self._counted(some)))
            n, at_once = n - len(blocks[-1]), min(4 * at_once, _RULES_AT_ONCE)
        return blocks if n <= 0 or self._allowance > 0 else None

    def _splits(self) -> Iterator[Split]:
        # Lift is at most one over support, so a higher count has no rule.
        highest = self._own.total_weight / max(self._maker.options.min_lift or 1, 1)
        for count in range(min(self._count, int(highest) + 1), 0, -1):
            if self._allowance <= 0:
                return
            yield from self._splits_with(count)

    def _splits_with(self, count: int) -> Iterator[Split]:
        query, choice, splitting = self._job.query, self._job.choice, self._maker.splitting
        longest = query.max_length or self._job.data.n_items
        everyone = self._whole_group(count)
        items = np.array(everyone.items, np.int64)
        if choice.excluded is not None:
            items = items[~choice.excluded[items]]
        required = _among(items, choice.required)
        lefts = _among(items, splitting.in_antecedent)
        rights = _among(items, splitting.in_consequent) & self._rare_enough(everyone, count)
        codes = self._maker.category_of
        category_of = {item: item if codes is None else int(codes[item]) for item in items.tolist()}

        def may_follow(left: Items) -> Callable[[int], bool]:
            taken = {category_of[item] for item in left}
            return lambda item: item in rights and category_of[item] not in taken

        def has_hope(left: Items, holders: _Holders) -> bool:
            """False if no antecedent that starts so has a rule."""
            self._allowance -= len(holders.items)
            if holders.fewest > count or required.isdisjoint(holders.items):
                return False
            return any(map(may_follow(left), holders.items))

        for left, held, parent in self._walk(everyone, lefts.__contains__, longest - 1, has_hope):
            if count / held < splitting.min_confidence:
                continue
            room = min(splitting.max_consequent or longest, longest - len(left))
            holders = self._narrowed(parent, left[-1])
            for right, both, _ in self._walk(holders, may_follow(left), room):
                is_wanted = both == count and not required.isdisjoint(left + right)
                if is_wanted and len(left + right) >= query.min_length:
                    yield left, right, count

    def _rare_enough(self, everyone: _Holders, count: int) -> set[int]:
        """The items that may be in a consequent, as lift is at most one over its support."""
        min_lift = self._maker.options.min_lift or 0
        is_alone = self._maker.splitting.max_consequent == 1
        return {
            item
            for item, held in everyone.counts.items()
            if everyone.count / (held if is_alone else count) >= min_lift
        }

    def _walk(
        self,
        holders: _Holders,
        is_allowed: Callable[[int], bool],
        longest: int,
        has_hope: Callable[[Items, _Holders], bool] = lambda *_: True,
    ) -> Iterator[tuple[Items, int, _Holders]]:
        """Itemsets that reach the count, in label order, with their counts and their parents."""
        stack: list[tuple[Items, _Holders, int]] = []
        if longest and has_hope((), holders):
            stack.append(((), holders, 0))
        while stack and self._allowance > 0:
            prefix, holders, at = stack.pop()
            if at == len(holders.items):
                continue
            self._allowance -= _COST_OF_STEP
            stack.append((prefix, holders, at + 1))
            if not is_allowed(item := holders.items[at]):
                continue
            itemset = (*prefix, item)
            yield itemset, holders.counts[item], holders
            if len(itemset) < longest and has_hope(itemset, fewer := self._narrowed(holders, item)):
                stack.append((itemset, fewer, bisect_right(fewer.items, item)))

    def _narrowed(self, holders: _Holders, item: int) -> _Holders:
        fewer = holders.with_item(item)
        if fewer is not holders:
            self._allowance -= holders.cost // 16 + fewer.cost
        return fewer

    def _whole_group(self, count: int) -> _Holders:
        own = self._own
        weights = np.ones(len(own), int) if own.weights is None else own.weights
        everyone = _Holders(own.matrix, weights, count)
        self._allowance -= everyone.cost
        return everyone

    def _counted(self, splits: list[Split]) -> RuleBlock:
        row_of: dict[Items, int] = {}
        rows = [row_of.setdefault(side, len(row_of)) for split in splits for side in split[:2]]
        offsets = offsets_of(np.fromiter(map(len, row_of), np.int64))
        codes = np.fromiter(chain.from_iterable(row_of), np.int32)
        items, data = ItemMatrix(offsets, codes, self._job.data.labels), self._job.data
        group_of = None if data.groups is None else np.full(len(items), self._group, np.int32)
        self._allowance -= self._own.n_entries // 4 + len(codes)
        sides = ItemsetBlock(items, self._counter.count(items, None), group_of)
        antecedents, consequents = np.array([rows[::2], rows[1::2]], np.int32)
        return RuleBlock(sides, antecedents, consequents, np.array([split[2] for split in splits]))


def _baskets_of(data: Baskets, group: int) -> Baskets:
    """`data` is in group order."""
    if data.group_of is None:
        return data
    start, stop = data.group_of.searchsorted(np.array([group, group + 1], np.int32)).tolist()
    weights = None if data.weights is None else data.weights[start:stop]
    return Baskets(data.matrix.slice(start, stop), weights)


def _among(items: NDArray[np.int64], flags: NDArray[np.bool_] | None) -> set[int]:
    """Those of `items` that are flagged. With no flags, all are."""
    return set((items if flags is None else items[flags[items]]).tolist())
