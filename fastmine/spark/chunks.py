"""Reading one partition into chunks of baskets, and the counts that planning needs.

Nothing here knows of Spark.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._threads import Pool
from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.data.labels import codes_in
from fastmine.data.matrix import row_spans
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.ingest.order_lines import BasketBuilder
from fastmine.results.matching import group_bounds, key_positions
from fastmine.search.items import Choice, ItemCounts

CHUNK_ENTRIES = 1 << 22


def read_chunks(
    batches: Iterable[pa.RecordBatch], columns: ColumnRoles, n_threads: int, *, scattered: bool
) -> Iterator[Baskets]:
    """The baskets of a partition. If their rows are `scattered`, all are read before the first."""
    batches = iter(batches)
    while True:
        builder, n_rows, n_entries = BasketBuilder(columns, Cleaning(n_threads=n_threads)), 0, 0
        for batch in batches:
            builder.add(batch)
            n_rows += len(batch)
            n_entries += 0 if scattered else len(batch) + len(batch.column(columns.item).flatten())
            if n_entries >= CHUNK_ENTRIES:
                break
        if not n_rows:
            return
        if len(baskets := builder.finish()):
            spans = row_spans(baskets.matrix.offsets, CHUNK_ENTRIES)
            yield from (baskets.take(slice(*span)) for span in spans)


def groups_among(chunk: Baskets, keys: pa.Table) -> Iterator[tuple[int, Baskets]]:
    """For each row of `keys` that the chunk has baskets in, its number and those baskets."""
    assert chunk.groups is not None
    found, bounds = key_positions(keys, chunk.groups.keys), group_bounds(chunk)
    for row in np.flatnonzero(found < len(chunk.groups)).tolist():
        part = chunk.take(slice(bounds[found[row]], bounds[found[row] + 1]))
        yield row, replace(part, groups=None, group_of=None)


def _summed(tables: list[pa.Table]) -> pa.Table:
    """One row for each distinct key, which is every column but `count`."""
    # A table without rows does not know the type of its labels.
    tables = [table for table in tables if len(table)] or tables[:1]
    if len(tables) == 1:
        return tables[0]
    *keys, _ = names = tables[0].column_names
    numbered = pa.concat_tables(tables).rename_columns([*map(str, range(len(keys))), "count"])
    grouped = numbered.group_by(numbered.column_names[:-1], use_threads=False)
    sums = grouped.aggregate([("count", "sum")])
    return sums.select([*numbered.column_names[:-1], "count_sum"]).rename_columns(names)


def counts_in(table: pa.Table) -> NDArray[np.int64]:
    return arrow.to_numpy(arrow.plain(table["count"]))


@dataclass(frozen=True)
class Tally:
    """The number of baskets, and of those with each item, counting weights."""

    total: int
    items: pa.Table  # `item` and `count`

    @classmethod
    def of(cls, data: Baskets) -> "Tally":
        counts = ItemCounts(data, Choice(), Pool(1)).counts
        items = pa.table({"item": data.labels, "count": arrow.from_numpy(counts)})
        return cls(data.total_weight, items)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.total + other.total, _summed([self.items, other.items]))


@dataclass(frozen=True)
class Survey:
    """What a first look at some chunks has shown."""

    n_baskets: int = 0
    n_entries: int = 0
    tally: Tally | None = None  # Only without groups: with them it could be as large as the data.
    groups: pa.Table | None = None  # The keys, and as `count` each group's entries plus baskets.
    matched: frozenset[tuple[str, int]] = frozenset()  # Each option's items that the baskets hold.
    warnings: dict[str, str] = field(default_factory=dict)  # One of each kind, by its first words.

    @classmethod
    def of(cls, chunk: Baskets, named: dict[str, list[Any]]) -> "Survey":
        """`named` has the items that each option lists."""
        matched = frozenset(
            (option, at)
            for option, items in named.items()
            for at, code in enumerate(codes_in(chunk.labels, items, what=f"The items in {option}"))
            if code >= 0
        )
        if chunk.groups is None:
            return cls(len(chunk), chunk.n_entries, Tally.of(chunk), None, matched)
        bounds = group_bounds(chunk)[:-1]
        sizes = arrow.from_numpy(np.diff(chunk.matrix.offsets[bounds] + bounds))
        groups = chunk.groups.keys.append_column("count", sizes)
        return cls(len(chunk), chunk.n_entries, None, groups, matched)

    def __add__(self, other: "Survey") -> "Survey":
        groups = [one for one in (self.groups, other.groups) if one is not None]
        return Survey(
            self.n_baskets + other.n_baskets,
            self.n_entries + other.n_entries,
            self.tally + other.tally if self.tally and other.tally else self.tally or other.tally,
            _summed(groups) if groups else None,
            self.matched | other.matched,
            other.warnings | self.warnings,
        )
