"""The rows behind a result, as item codes and counts."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.rows import sampled_length
from fastmine.data.arrow import allocate, take
from fastmine.data.baskets import Baskets
from fastmine.data.groups import Groups
from fastmine.data.matrix import ItemMatrix, occurrences, offsets_of, tidy, values_at

BATCH_ROWS = 1 << 16
_SAMPLED_RULES = 256

Extras = dict[str, Any]  # Added columns by name: NumPy arrays of numbers, or else Arrow arrays


class Popular(NamedTuple):
    """Items by their codes, group by group, the most frequent first."""

    codes: NDArray[np.int32]
    group_of: NDArray[np.int32]


NONE_POPULAR = Popular(np.empty(0, np.int32), np.empty(0, np.int32))


@dataclass(eq=False)
class Origin:
    """Where a result came from."""

    labels: pa.Array
    n_transactions: int
    groups: Groups | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # JSON values: the options, and what ran
    data: Baskets | None = None  # Those that the counts are of. A reopened result has none.
    n_threads: int | None = None
    labels_in_data: pa.Array | None = None  # After `relabel`, what `data` calls each label.
    mined_labels: pa.Array | None = None  # And the array of all its labels, to know it by.
    mined: Baskets | None = None  # After `evaluate`, what `data` was at first.
    categories: pa.Array | None = None  # Of each label, or null
    popular: Popular | None = None  # Once the rules are stored or relabelled

    def noting(self, **settings: Any) -> "Origin":
        """The same, with more settings."""
        noted = Origin(**vars(self))
        noted.settings = self.settings | settings
        return noted

    def totals(self, group_of: NDArray[np.int32] | None) -> NDArray[np.int64] | int:
        """The denominator of support for rows in these groups."""
        return self.n_transactions if self.groups is None else self.groups.totals[group_of]


def pick_unions(
    items: ItemMatrix, rows: NDArray[np.int32], others: NDArray[np.int32]
) -> ItemMatrix:
    """The union of each of `rows` with the same one of `others`."""
    pairs = items.take(np.column_stack([rows, others]).ravel())
    same_codes = np.arange(len(items.labels), dtype=np.int32)
    return ItemMatrix(*tidy(pairs.offsets[::2].copy(), pairs.codes, same_codes)[:2], items.labels)


def used_labels(labels: pa.Array, *codes: NDArray[np.int32]) -> tuple[pa.Array, NDArray[np.int32]]:
    """The labels that any of the `codes` stand for, and each old code's place among them."""
    used = sum(occurrences(part, len(labels)) for part in codes) != 0
    return take(labels, np.flatnonzero(used)), np.cumsum(used, dtype=np.int32) - 1


@dataclass(frozen=True, eq=False)
class Tallies:
    """Itemsets without their items, which is all that their numbers depend on."""

    counts: NDArray[np.int64]
    group_of: NDArray[np.int32] | None = None
    extras: Extras = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, rows: NDArray[np.integer]) -> "Tallies":
        group_of = None if self.group_of is None else self.group_of.take(rows)
        return Tallies(self.counts.take(rows), group_of, _picked(self.extras, rows))


@dataclass(eq=False)
class ItemsetBlock:
    """Itemsets written out in full."""

    items: ItemMatrix
    counts: NDArray[np.int64]
    group_of: NDArray[np.int32] | None = None
    extras: Extras = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def n_entries(self) -> int:
        return len(self.items.codes)

    def tallies(self) -> Tallies:
        return Tallies(self.counts, self.group_of, self.extras)

    def block(self, start: int, stop: int) -> "ItemsetBlock":
        group_of = None if self.group_of is None else self.group_of[start:stop]
        extras = _picked(self.extras, slice(start, stop))
        return ItemsetBlock(
            self.items.slice(start, stop), self.counts[start:stop], group_of, extras
        )

    def take(self, rows: NDArray[np.integer]) -> "ItemsetBlock":
        group_of = None if self.group_of is None else self.group_of.take(rows)
        extras = _picked(self.extras, rows)
        return ItemsetBlock(self.items.take(rows), values_at(self.counts, rows), group_of, extras)


def _picked(extras: Extras, rows: NDArray[np.integer] | slice) -> Extras:
    if not extras:
        return {}
    if isinstance(rows, slice):
        return {name: values[rows] for name, values in extras.items()}
    return {
        name: take(values, rows) if isinstance(values, pa.Array) else values.take(rows)
        for name, values in extras.items()
    }


def stacked(blocks: list[ItemsetBlock]) -> ItemsetBlock:
    """The rows of one or more blocks with the same labels, in order."""
    offsets = offsets_of(np.concatenate([block.items.lengths for block in blocks]))
    codes = np.concatenate([block.items.codes for block in blocks])
    counts = np.concatenate([block.counts for block in blocks])
    groups = [block.group_of for block in blocks if block.group_of is not None]
    items = ItemMatrix(offsets, codes, blocks[0].items.labels)
    return ItemsetBlock(items, counts, np.concatenate(groups) if groups else None)


class ItemsetRows(Protocol):
    """Itemsets in a fixed order. A search keeps them packed, and writes a range out on demand."""

    def __len__(self) -> int: ...

    @property
    def n_entries(self) -> float:
        """About how many items all the rows have together."""
        ...

    def tallies(self) -> Tallies: ...

    def take(self, rows: NDArray[np.integer]) -> ItemsetBlock:
        """The rows at these rising positions."""
        ...

    def block(self, start: int, stop: int) -> ItemsetBlock:
        """Rows `start` to `stop`, within bounds. Several threads may ask at once."""
        ...


def whole(rows: Any) -> Any:
    """Itemsets or rules in any form, as one block."""
    return rows.block(0, len(rows))


@dataclass(eq=False)
class RuleBlock:
    """Rules as pairs of rows of `sides`, which holds an itemset at most once for each group."""

    sides: ItemsetBlock
    antecedents: NDArray[np.int32]
    consequents: NDArray[np.int32]
    counts: NDArray[np.int64]
    extras: Extras = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def group_of(self) -> NDArray[np.int32] | None:
        return None if self.sides.group_of is None else self.sides.group_of.take(self.consequents)

    @property
    def n_entries(self) -> float:
        """About how many items both sides of all the rules have together."""
        step, offsets = len(self) // _SAMPLED_RULES | 1, self.sides.items.offsets
        sides = self.antecedents, self.consequents
        return step * sum([sampled_length(offsets, rows, step) for rows in sides])

    def block(self, start: int, stop: int) -> "RuleBlock":
        span = slice(start, stop)
        columns = self.antecedents[span], self.consequents[span], self.counts[span]
        return RuleBlock(self.sides, *columns, _picked(self.extras, span))

    def take(self, rows: NDArray[np.integer]) -> "RuleBlock":
        columns = self.antecedents, self.consequents, self.counts
        antecedents, consequents, counts = (values_at(column, rows) for column in columns)
        return RuleBlock(self.sides, antecedents, consequents, counts, _picked(self.extras, rows))

    def wholes(self) -> ItemsetBlock:
        """Both sides of each rule together."""
        items = pick_unions(self.sides.items, self.antecedents, self.consequents)
        return ItemsetBlock(items, self.counts, self.group_of)

    def compacted(self) -> "RuleBlock":
        """The same rules, without the sides that none of them uses."""
        used = np.zeros(len(self.sides), np.bool_)
        used[self.antecedents] = used[self.consequents] = True
        kept = np.flatnonzero(used)
        new_row = np.empty(len(used), np.int32)
        new_row[kept] = np.arange(len(kept))
        antecedents, consequents = new_row.take(self.antecedents), new_row.take(self.consequents)
        return RuleBlock(self.sides.take(kept), antecedents, consequents, self.counts, self.extras)


def groups_of(rows: ItemsetBlock | RuleBlock) -> NDArray[np.int32]:
    """The number of each row's group. Without groups, all rows are in group 0."""
    group_of = rows.group_of
    return np.zeros(len(rows), np.int32) if group_of is None else group_of


def stacked_rules(sides: ItemsetBlock, blocks: list[RuleBlock]) -> RuleBlock:
    """The rules of blocks that have these sides and the same added measures, in order."""
    none = np.empty(0, np.int32)
    blocks = blocks or [RuleBlock(sides, none, none, np.empty(0, np.int64))]
    columns = (
        (one.antecedents, one.consequents, one.counts, *one.extras.values()) for one in blocks
    )
    n_rules = sum(map(len, blocks))
    antecedents, consequents, counts, *extras = (
        np.concatenate(
            parts, out=allocate(n_rules, np.result_type(*{part.dtype for part in parts}))
        )
        for parts in zip(*columns, strict=True)
    )
    named = dict(zip(blocks[0].extras, extras, strict=True))
    return RuleBlock(sides, antecedents, consequents, counts, named)
