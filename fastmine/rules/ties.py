"""The first rules of a tie that is too vast to list.

A basket of 40 items gives 2^40 itemsets one count. Labels break such a tie, so its rules are
taken straight from the baskets, in label order, until there are enough.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from fastmine.data.matrix import ItemMatrix, offsets_of
from fastmine.results.blocks import ItemsetBlock, RuleBlock
from fastmine.results.matching import group_bounds
from fastmine.rules.generation import RuleMaker
from fastmine.search.job import Job

Items = tuple[int, ...]

_RULES_AT_ONCE = 1 << 12
# Costs are in entries of baskets read. The whole allowance takes a few seconds.
_ALLOWANCE, _COST_OF_STEP, _COST_OF_LOOK = 200_000_000, 100, 2_000


class _Holders:
    """The baskets that hold some itemset."""

    def __init__(self, baskets: ItemMatrix, weights: NDArray[np.int64], least: int) -> None:
        self._baskets, self._weights, self._least = baskets, weights, least
        self.count = int(weights.sum())
        self.cost = _COST_OF_LOOK + len(baskets.codes)

    @cached_property
    def counts(self) -> dict[int, int]:
        """The items that `least` of them hold, rising, with their counts."""
        items, places = np.unique(self._baskets.codes, return_inverse=True)
        counts = np.bincount(places, self._weights.repeat(self._baskets.lengths)).astype(np.int64)
        is_common = counts >= self._least
        return dict(zip(items[is_common].tolist(), counts[is_common].tolist(), strict=True))

    @cached_property
    def items(self) -> list[int]:
        return list(self.counts)

    def with_item(self, item: int) -> "_Holders":
        if self.counts[item] == self.count:
            return self
        places = np.flatnonzero(self._baskets.codes == item)
        rows = self._baskets.offsets.searchsorted(places, "right") - 1
        return _Holders(self._baskets.take(rows), self._weights[rows], self._least)


class Tie:
    """The rules of one group that have exactly this count."""

    def __init__(self, job: Job, maker: RuleMaker, group: int, count: int) -> None:
        self._job, self._maker, self._group, self._count = job, maker, group, count
        self._allowance = _ALLOWANCE

    def first_rules(self, n: int) -> list[RuleBlock] | None:
        """At least the first `n`, or None if the options leave too few within reach."""
        splits = self._splits()
        blocks: list[RuleBlock] = []
        while n > 0:
            if not (some := list(islice(splits, _RULES_AT_ONCE if blocks else n))):
                return None
            blocks.append(self._maker.admitted(self._counted(some)))
            n -= len(blocks[-1])
        return blocks

    def _splits(self) -> Iterator[tuple[Items, Items]]:
        query, choice, splitting = self._job.query, self._job.choice, self._maker.splitting
        longest = query.max_length or self._job.data.n_items
        required = None if choice.required is None else _flagged(choice.required)
        barred_left, barred_right = map(
            self._barred, (splitting.in_antecedent, splitting.in_consequent)
        )
        for left, _, parent in self._walk(self._whole_group(), barred_left, (), longest - 1):
            if self._count / parent.counts[left[-1]] < splitting.min_confidence:
                continue
            room = min(splitting.max_consequent or longest, longest - len(left))
            holders = self._narrowed(parent, left[-1])
            for right, count, _ in self._walk(holders, barred_right, left, room):
                is_wanted = required is None or not required.isdisjoint(left + right)
                if count == self._count and is_wanted and len(left + right) >= query.min_length:
                    yield left, right

    def _walk(
        self, holders: _Holders, barred: set[int], used: Items, longest: int
    ) -> Iterator[tuple[Items, int, _Holders]]:
        """Itemsets that reach the count, in label order, with their counts and their parents."""
        stack: list[tuple[Items, _Holders, int]] = [((), holders, 0)] if longest else []
        taken = set(used)
        while stack and self._allowance > 0:
            prefix, holders, at = stack.pop()
            if at == len(holders.items):
                continue
            self._allowance -= _COST_OF_STEP
            stack.append((prefix, holders, at + 1))
            if (item := holders.items[at]) in barred or item in taken:
                continue
            yield (*prefix, item), holders.counts[item], holders
            if len(prefix) + 1 < longest:
                fewer = self._narrowed(holders, item)
                stack.append(((*prefix, item), fewer, bisect_right(fewer.items, item)))

    def _narrowed(self, holders: _Holders, item: int) -> _Holders:
        fewer = holders.with_item(item)
        if fewer is not holders:
            self._allowance -= holders.cost // 16 + fewer.cost
        return fewer

    def _barred(self, allowed: NDArray[np.bool_] | None) -> set[int]:
        excluded = self._job.choice.excluded
        barred = set() if excluded is None else _flagged(excluded)
        return barred if allowed is None else barred | _flagged(~allowed)

    def _whole_group(self) -> _Holders:
        data = self._job.data
        bounds = [0, len(data)] if data.groups is None else group_bounds(data).tolist()
        start, stop = bounds[self._group : self._group + 2]
        weights = np.ones(stop - start, int) if data.weights is None else data.weights[start:stop]
        return _Holders(data.matrix.slice(start, stop), weights, self._count)

    def _counted(self, splits: list[tuple[Items, Items]]) -> RuleBlock:
        row_of: dict[Items, int] = {}
        rows = [row_of.setdefault(side, len(row_of)) for side in chain.from_iterable(splits)]
        offsets = offsets_of(np.fromiter(map(len, row_of), np.int64))
        codes = np.fromiter(chain.from_iterable(row_of), np.int32)
        items, data = ItemMatrix(offsets, codes, self._job.data.labels), self._job.data
        group_of = None if data.groups is None else np.full(len(items), self._group, np.int32)
        self._allowance -= data.n_entries // 4 + len(codes)
        sides = ItemsetBlock(items, self._maker.recount(items, group_of), group_of)
        antecedents, consequents = np.array([rows[::2], rows[1::2]], np.int32)
        return RuleBlock(sides, antecedents, consequents, np.full(len(splits), self._count))


def _flagged(flags: NDArray[np.bool_]) -> set[int]:
    return set(np.flatnonzero(flags).tolist())
