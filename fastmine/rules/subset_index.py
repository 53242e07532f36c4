"""The table of itemsets in which rule generation finds each antecedent and consequent."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.rules.index import (
    Index,
    SetStore,
    Toggles,
    find_hashes,
    find_or_add,
    hash_sets,
    hash_toggles,
    insert_rows,
)
from fastmine._threads import Pool
from fastmine.data.arrow import allocate
from fastmine.data.matrix import ItemMatrix
from fastmine.errors import TooManyResults
from fastmine.results.blocks import ItemsetBlock, RuleBlock, groups_of, stacked

Codes = NDArray[np.int32]
Recount = Callable[[ItemMatrix, Codes | None], NDArray[Any]]  # (itemsets, their groups) to counts

MAX_SIDES = 2**31 - 2
INDEX_BYTES = 48  # For each itemset
_NO_GROUPS = np.empty(0, np.int32)
_FEW_SETS = 1 << 17
_HASHED_AT_ONCE = 1 << 16
_INSERTED_AT_ONCE = 1 << 22


class SubsetIndex:
    """Itemsets that include all their subsets. Several threads may look things up at once."""

    def __init__(self, itemsets: ItemsetBlock, pool: Pool) -> None:
        self.sets = itemsets
        self._index, self.tags_suffice = _indexed(_hashes(itemsets, pool), len(itemsets))

    def toggle(self, rows: Codes, items: Codes, wholes: Codes) -> None:
        """Replace each row by the one with the item added or removed. -1 is the empty set."""
        _, wanted = _request(self.sets, self._index, (rows, items, wholes))
        find_hashes(self._index.slots, wanted, rows)

    def unions(self, rows: Codes, others: Codes) -> Codes:
        """Without groups, the row that joins each of `rows` to a disjoint one of `others`."""
        hashes, slots = self._index
        find_hashes(slots, hashes.take(rows) ^ hashes.take(others), found := np.empty_like(rows))
        return found


class GrowingSubsetIndex:
    """Any itemsets. A subset that is missing is appended, with the count that `recount` gives."""

    def __init__(self, itemsets: ItemsetBlock, recount: Recount, max_added: float, pool: Pool):
        """`max_added` limits the number of items in all appended subsets together."""
        self.sets = itemsets
        self._recount = recount
        self._max_codes = len(itemsets.items.codes) + max_added
        self._size = len(itemsets)
        self._store = SetStore(itemsets.items.offsets, itemsets.items.codes, groups_of(itemsets))
        self._counts = itemsets.counts
        self._reserve_codes()
        self._reserve_rows(_hashes(itemsets, pool))

    def toggle(self, rows: Codes, items: Codes, wholes: Codes) -> None:
        """As `SubsetIndex.toggle`."""
        toggles, wanted = _request(self.sets, self._index, (rows, items, wholes))
        n_known = self._size
        while len(wanted):
            done, self._size = find_or_add(self._store, self._size, self._index, toggles, wanted)
            toggles, wanted = Toggles(*(column[done:] for column in toggles)), wanted[done:]
            if self._size == len(self._index.hashes):
                self._reserve_rows(self._index.hashes)
            elif len(wanted):
                self._reserve_codes()
        if self._size > n_known:
            self.sets = self._stored()
            added = self.sets.block(n_known, self._size)
            added.counts[:] = self._recount(added.items, added.group_of)

    def _stored(self) -> ItemsetBlock:
        offsets = self._store.offsets[: self._size + 1]
        items = ItemMatrix(offsets, self._store.codes[: offsets[-1]], self.sets.items.labels)
        group_of = None if self.sets.group_of is None else self._store.groups[: self._size]
        return ItemsetBlock(items, self._counts[: self._size], group_of)

    def _reserve_rows(self, hashes: NDArray[np.uint64]) -> None:
        capacity = min(2 * self._size + 1024, MAX_SIDES)
        if capacity == self._size:
            raise TooManyResults(f"These rules have more than {MAX_SIDES:,} different sides.")
        offsets, codes, groups = self._store
        self._store = SetStore(_grown(offsets, capacity + 1), codes, _grown(groups, capacity))
        self._counts = _grown(self._counts, capacity)
        self._index, _ = _indexed(_grown(hashes, capacity), self._size)

    def _reserve_codes(self) -> None:
        codes = self._store.codes
        if len(codes) >= self._max_codes:
            raise TooManyResults(
                "These rules need the counts of too many subsets: the longest itemset has "
                f"{self.sets.items.lengths.max():,} items. Lower max_consequent or max_length, "
                "or raise the thresholds or max_results."
            )
        capacity = int(min(2 * len(codes) + 4096, self._max_codes))
        self._store = self._store._replace(codes=_grown(codes, capacity))


def uncounted_index(sets: ItemsetBlock, pool: Pool) -> GrowingSubsetIndex:
    """An index for finding rows alone. A subset that it adds has the count 0."""
    return GrowingSubsetIndex(sets, lambda items, _: np.zeros(len(items)), np.inf, pool)


def without_each_item(sets: ItemsetBlock, rows: Codes, pool: Pool) -> tuple[ItemsetBlock, Codes]:
    """`sets` with the subsets that it lacks, and for each item of `rows`, the row without it."""
    items, table = sets.items.take(rows), uncounted_index(sets, pool)
    parents = rows.repeat(items.lengths)
    table.toggle(parents, items.codes, parents.copy())
    return table.sets, parents


def first_equal_rows(sets: ItemsetBlock, pool: Pool) -> Codes:
    """For each itemset, the first row with the same items and group."""
    table = uncounted_index(sets, pool)
    rows = np.arange(len(sets), dtype=np.int32)
    for start in range(0, len(rows), _INSERTED_AT_ONCE):
        part = rows[start : start + _INSERTED_AT_ONCE]
        table.toggle(part, np.full(len(part), -1, np.int32), part)
    return rows


def merged_rules(blocks: list[RuleBlock], pool: Pool) -> RuleBlock:
    """The rules of several blocks, over one table of sides."""
    sides = stacked([block.sides for block in blocks])
    ends = np.cumsum([len(block.sides) for block in blocks])
    parts = list(zip(np.split(first_equal_rows(sides, pool), ends[:-1]), blocks, strict=True))
    return RuleBlock(
        sides,
        np.concatenate([rows[block.antecedents] for rows, block in parts]),
        np.concatenate([rows[block.consequents] for rows, block in parts]),
        np.concatenate([block.counts for block in blocks]),
    )


def _hashes(sets: ItemsetBlock, pool: Pool) -> NDArray[np.uint64]:
    hashes = allocate(len(sets), np.uint64)
    offsets, groups = sets.items.offsets, _NO_GROUPS if sets.group_of is None else sets.group_of

    def hash_from(start: int) -> None:
        part = hashes[start : start + _HASHED_AT_ONCE]
        hash_sets(offsets[start:], sets.items.codes, groups[start:], part)

    pool.map(hash_from, range(0, len(sets), _HASHED_AT_ONCE))
    return hashes


def _indexed(hashes: NDArray[np.uint64], size: int) -> tuple[Index, bool]:
    """An index of the first `size` hashes with room for all, and whether tags suffice in it."""
    # While it fits the cache, a sparser table saves mispredicted probes.
    slots = allocate((4 if len(hashes) < _FEW_SETS else 2) << len(hashes).bit_length(), np.uint64)
    slots.fill(0)
    index, tags_suffice = Index(hashes, slots), True
    for start in range(0, size, _INSERTED_AT_ONCE):
        tags_suffice &= insert_rows(index, start, min(start + _INSERTED_AT_ONCE, size))
    return index, tags_suffice


def _request(
    sets: ItemsetBlock, index: Index, columns: tuple[Codes, Codes, Codes]
) -> tuple[Toggles, NDArray[np.uint64]]:
    rows, items, wholes = columns
    toggles = Toggles(
        rows, items, _NO_GROUPS if sets.group_of is None else sets.group_of.take(wholes)
    )
    wanted = allocate(len(rows), np.uint64)
    hash_toggles(index.hashes, toggles, wanted)
    return toggles, wanted


def _grown(values: NDArray[Any], capacity: int) -> NDArray[Any]:
    grown = allocate(capacity, values.dtype)
    grown[: len(values)] = values
    return grown
