"""Rule generation: every confident way to split each itemset in two.

This is ap-genrules of Agrawal and Srikant, "Fast Algorithms for Mining Association Rules" (1994):
moving an item to the consequent never raises the confidence, so only confident rules are extended.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from math import comb
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import MAX_RESULTS
from fastmine._kernels.data.rows import count_lengths
from fastmine._kernels.rules.splits import Allowed, Splits, keep_confident, list_moves
from fastmine._memory import Growth, check_memory
from fastmine._threads import Pool, even_spans
from fastmine.data.arrow import allocate
from fastmine.errors import TooManyResults
from fastmine.results.blocks import ItemsetBlock, RuleBlock
from fastmine.rules.subset_index import (
    INDEX_BYTES,
    MAX_SIDES,
    GrowingSubsetIndex,
    Recount,
    SubsetIndex,
    uncounted_index,
)

Columns = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[Any]]  # Those of a `RuleBlock`


_SPLITS_PER_TASK = 1 << 18
_MOST_TASKS = 512
_MOVES_AT_ONCE = 1 << 17  # Their arrays stay in the cache.
_ITEMS_PER_RECOUNT = 1 << 23  # A recount reads all the baskets, so it should be rare.
_LEAST_ADDED = 1 << 24
_MOST_RULES = 10**18
_RULE_BYTES = 16  # Held twice at the end, when the tasks' parts are joined.

FEWER_RULES = "Raise min_support or min_confidence, lower max_length, or ask for top_k."


@dataclass
class Splitting:
    """Which splits are wanted. `select` sees them a block at a time, and gives those to keep."""

    min_confidence: float = 0.0
    max_consequent: int | None = 1
    in_antecedent: NDArray[np.bool_] | None = None  # A flag for each label
    in_consequent: NDArray[np.bool_] | None = None
    select: Callable[[RuleBlock], RuleBlock] | None = None
    max_results: int | None = MAX_RESULTS

    @property
    def keeps_all(self) -> bool:
        is_unfiltered = self.in_antecedent is self.in_consequent is self.select is None
        return self.min_confidence <= 0 and is_unfiltered


def split_itemsets(
    itemsets: ItemsetBlock,
    splitting: Splitting,
    recount: Recount,
    *,
    downward_closed: bool = False,
    n_threads: int | None = None,
) -> RuleBlock:
    """The rules of `itemsets`, whose counts may be int64 or, as supports, float64.

    The rules' `sides` are `itemsets`, followed by any subsets that were missing from them.
    `recount` gives the counts of those. It may raise, or give NaN, which passes any confidence.
    """
    if len(itemsets) > MAX_SIDES:
        raise TooManyResults(f"Rules can be made from at most {MAX_SIDES:,} itemsets.")
    splitter = _Splitter(itemsets, splitting)
    splitter.check_room()
    with Pool(n_threads) as pool:
        sides = SubsetIndex(itemsets, pool) if downward_closed else None
        if sides and sides.tags_suffice:
            return splitter.split_in_parallel(sides, pool)
        return splitter.split_serially(
            GrowingSubsetIndex(itemsets, recount, splitter.max_added, pool), pool
        )


def stream_splits(
    itemsets: ItemsetBlock, wholes: Iterable[range], splitting: Splitting, n_threads: int | None
) -> Iterator[RuleBlock]:
    """The rules of some rows of `itemsets`, which include all their subsets, in bounded memory."""
    splitter = _Splitter(itemsets, splitting)
    with Pool(n_threads) as pool:
        sides: SubsetIndex | GrowingSubsetIndex = SubsetIndex(itemsets, pool)
        if isinstance(sides, SubsetIndex) and not sides.tags_suffice:
            sides = uncounted_index(itemsets, pool)
    for rows in wholes:
        yield from splitter.rules(sides, rows, _MOVES_AT_ONCE)


class _Splitter:
    def __init__(self, itemsets: ItemsetBlock, splitting: Splitting) -> None:
        self._splitting = splitting
        self._n_itemsets = len(itemsets)
        n_labels = len(itemsets.items.labels)
        n_of_length = np.zeros(n_labels + 1, np.int64)
        self._longest = count_lengths(itemsets.items.offsets, n_of_length)
        self._first_sides = float(self._longest) * len(itemsets.items.codes)
        self._deepest = min(splitting.max_consequent or self._longest, self._longest - 1)
        anything = np.ones(n_labels, np.bool_)
        flags = (splitting.in_antecedent, splitting.in_consequent)
        self._allowed = Allowed(*[anything if one is None else one for one in flags])
        self._n_found: dict[int, int] = {}  # By task, so that no two threads update one number.
        self._held = INDEX_BYTES * len(itemsets)
        self._growth = Growth(f"Making the rules of {len(itemsets):,} itemsets", FEWER_RULES)
        self._most_splits = _count_splits(n_of_length[: self._longest + 1].tolist(), self._deepest)
        if splitting.keeps_all:
            self._check_size(self._most_splits)

    def check_room(self) -> None:
        """Refuse at once, where no filter can make the rules fewer than the splits."""
        if self._splitting.keeps_all:
            n_rules = min(self._most_splits, _MOST_RULES)
            n_bytes = self._held + 2 * _RULE_BYTES * n_rules
            check_memory(n_bytes, f"Making {n_rules:,} rules", FEWER_RULES)

    @property
    def max_added(self) -> float:
        """The limit on items in recounted sides. Moving one item needs at most `_first_sides`."""
        limit = max(self._splitting.max_results or float("inf"), _LEAST_ADDED)
        return min(limit + self._first_sides, 4 * limit)

    def split_in_parallel(self, sides: SubsetIndex, pool: Pool) -> RuleBlock:
        def split_span(span: tuple[int, int]) -> list[Columns]:
            return self._collect(self.rules(sides, range(*span), _MOVES_AT_ONCE), span[0], pool)

        n_tasks = min(
            1 + self._most_splits // _SPLITS_PER_TASK, 1 + self._n_itemsets // 256, _MOST_TASKS
        )
        parts = pool.map(split_span, even_spans(self._n_itemsets, n_tasks))
        return _joined(sides.sets, [block for part in parts for block in part], pool)

    def split_serially(self, sides: GrowingSubsetIndex, pool: Pool) -> RuleBlock:
        at_once = _ITEMS_PER_RECOUNT // max(self._longest, 8)
        rules = self.rules(sides, range(self._n_itemsets), at_once)
        blocks = self._collect(rules, 0, pool)
        return _joined(sides.sets, blocks, pool)

    def rules(
        self, sides: SubsetIndex | GrowingSubsetIndex, rows: range, at_once: int
    ) -> Iterator[RuleBlock]:
        """Depth first, a block at a time, so that the splits in waiting take little memory."""
        wholes = np.arange(rows.start, rows.stop, dtype=np.int32)
        nothing = np.full(len(rows), -1, np.int32)
        waiting = [(Splits(wholes, wholes, nothing, nothing), 1)]
        while waiting:
            parents, depth = waiting.pop()
            room = min(len(parents.wholes) * self._longest, max(at_once, self._longest))
            splits, n_done = self._move_one_item(sides, parents, room)
            if n_done < len(parents.wholes):
                waiting.append((_sliced(parents, n_done, None), depth))
            if len(splits.wholes) and depth < self._deepest:
                waiting.append((splits, depth + 1))
            yield self._selected(sides.sets, splits)

    def _move_one_item(
        self, sides: SubsetIndex | GrowingSubsetIndex, parents: Splits, room: int
    ) -> tuple[Splits, int]:
        items = sides.sets.items
        space = allocate(4 * room, np.int32).reshape(4, room)
        moves = Splits(space[0], space[1], space[2], space[3])
        n_done, n_moves = list_moves(items.offsets, items.codes, self._allowed, parents, moves)
        moves = _sliced(moves, 0, n_moves)
        sides.toggle(moves.antecedents, moves.moved, moves.wholes)
        if (least := self._splitting.min_confidence) > 0:
            moves = _sliced(moves, 0, keep_confident(sides.sets.counts, least, moves))
        sides.toggle(moves.consequents, moves.moved, moves.wholes)
        return moves, n_done

    def _selected(self, sets: ItemsetBlock, splits: Splits) -> RuleBlock:
        counts = sets.counts.take(
            splits.wholes, out=allocate(len(splits.wholes), sets.counts.dtype), mode="clip"
        )
        rules = RuleBlock(sets, splits.antecedents, splits.consequents, counts)
        if self._splitting.in_antecedent is not None and len(rules):
            antecedents = sets.items.take(rules.antecedents)
            flags = self._splitting.in_antecedent.take(antecedents.codes)
            rules = rules.take(
                np.flatnonzero(np.logical_and.reduceat(flags, antecedents.offsets[:-1]))
            )
        return self._splitting.select(rules) if self._splitting.select else rules

    def _collect(self, blocks: Iterator[RuleBlock], task: int, pool: Pool) -> list[Columns]:
        kept = []
        for rules in blocks:
            self._n_found[task] = self._n_found.get(task, 0) + len(rules)
            self._check_size(n_rules := sum(list(self._n_found.values())))
            self._growth.check(self._held + _RULE_BYTES * n_rules, _RULE_BYTES * n_rules)
            # Copied out of the roomy arrays, and without a table that may soon be outgrown.
            kept.append((_copied(rules.antecedents), _copied(rules.consequents), rules.counts))
            if pool.cancelled:
                break
        return kept

    def _check_size(self, n_rules: int) -> None:
        if n_rules > (self._splitting.max_results or n_rules):
            raise too_many_rules(self._splitting, self._n_itemsets)


def too_many_rules(splitting: Splitting, n_itemsets: int) -> TooManyResults:
    shorter = "max_length" if splitting.max_consequent == 1 else "max_consequent or max_length"
    return TooManyResults(
        f"There are more than max_results={splitting.max_results:,} rules, from {n_itemsets:,} "
        f"itemsets. Raise min_support or min_confidence, lower {shorter}, or ask for top_k."
    )


def _count_splits(n_of_length: list[int], deepest: int) -> int:
    """The number of splits before any is filtered. Consequents past 64 items change no decision."""
    return sum(
        n_itemsets * comb(length, size)
        for length, n_itemsets in enumerate(n_of_length)
        if n_itemsets
        for size in range(1, min(deepest, length - 1, 64) + 1)
    )


def _sliced(splits: Splits, start: int, stop: int | None) -> Splits:
    return Splits(*map(itemgetter(slice(start, stop)), splits))


def _copied(rows: NDArray[np.int32]) -> NDArray[np.int32]:
    copy = allocate(len(rows), np.int32)
    copy[:] = rows
    return copy


def _joined(sides: ItemsetBlock, parts: list[Columns], pool: Pool) -> RuleBlock:
    if len(parts) == 1:
        return RuleBlock(sides, *parts[0])
    starts = [0, *accumulate(len(counts) for _, _, counts in parts)]
    size = starts[-1]
    whole = allocate(size, np.int32), allocate(size, np.int32), allocate(size, sides.counts.dtype)

    def copy_parts(span: tuple[int, int]) -> None:
        for i in range(*span):
            for target, source in zip(whole, parts[i], strict=True):
                target[starts[i] : starts[i + 1]] = source

    pool.map(copy_parts, even_spans(len(parts), 1 + size // _SPLITS_PER_TASK))
    return RuleBlock(sides, *whole)
