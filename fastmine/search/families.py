"""A search's packed output, which is written out in full only when it is asked for."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.search.constants import LANES
from fastmine._kernels.search.expansion import (
    HEADER,
    SHORT_STACK,
    Decoding,
    ItemsetArrays,
    capped_entries,
    measure_segments,
    split_segments,
    write_block,
)
from fastmine._kernels.search.first_members import write_first_members
from fastmine._kernels.search.records import Segment
from fastmine.data.arrow import allocate
from fastmine.data.matrix import ItemMatrix
from fastmine.results.blocks import ItemsetBlock, Tallies, stacked, whole
from fastmine.search.workspace import Page

_NO_GROUPS = np.empty(0, np.int32)
_TAKEN_AT_ONCE = 1 << 18  # Entries
_FEW_ENTRIES = 1 << 14  # These are written out sooner than their families are told apart.
_RUN_INTS = 1 << 21


class Families:
    """Itemsets in the order of the segments, which point into the pages."""

    def __init__(
        self,
        segments: NDArray[Any],
        pages: list[Page],
        decoding: Decoding,
        labels: pa.Array,
        is_grouped: bool,
    ) -> None:
        self.segments, self.decoding = segments, decoding
        self._pages, self._labels, self._is_grouped = pages, labels, is_grouped
        self._n_rows, self.n_entries = measure_segments(
            segments, row_ends := np.empty(len(segments), np.int64)
        )
        self._ends = row_ends.data  # A memoryview gives Python's own integers.

    def __len__(self) -> int:
        return self._n_rows

    def __reduce__(self) -> Any:
        """Addresses mean nothing in a copy, so a copy is written out in full."""
        block = whole(self)
        return ItemsetBlock, (block.items, block.counts, block.group_of)

    def block(self, start: int, stop: int) -> ItemsetBlock:
        n_rows = stop - start
        first, last = bisect_left(self._ends, start + 1), bisect_left(self._ends, stop)
        segments = self.segments[first : last + 1]
        n_skipped = start - self._ends[first - 1] if first else start
        most_codes = capped_entries(segments, n_rows * self.decoding.max_length)
        block = self._blank_block(n_rows, most_codes)
        stack_size = 4 * SHORT_STACK
        while stack_size:
            stack = np.empty(stack_size, np.int32)
            stack_size = 2 * write_block(segments, n_skipped, self.decoding, stack, block)
        return self._finished(block)

    def take(self, rows: NDArray[np.integer]) -> ItemsetBlock:
        """The rows at these rising positions. Only their near neighbours are written out too."""
        if self.n_entries <= _TAKEN_AT_ONCE:
            return whole(self).take(rows)
        reach = max(int(_TAKEN_AT_ONCE * len(self) / max(self.n_entries, 1)), 1)
        starts = np.flatnonzero(np.diff(rows // reach)) + 1
        runs = np.split(rows, starts) if len(rows) else []
        parts = [self.block(int(run[0]), int(run[-1]) + 1).take(run - run[0]) for run in runs]
        return stacked([self.block(0, 0), *parts])

    def tallies(self) -> Tallies:
        if self.n_entries <= _FEW_ENTRIES:
            return whole(self).tallies()
        counts = allocate(len(self), np.int64)
        group_of = allocate(len(self), np.int32) if self._is_grouped else None
        start = 0
        for run in self.runs():
            singles, family_counts, groups = run.singles()
            rows = slice(start, start := start + len(run))
            _repeat(family_counts, singles["n_rows"], counts[rows])
            if group_of is not None:
                _repeat(groups, singles["n_rows"], group_of[rows])
        return Tallies(counts, group_of)

    def runs(self, least_ints: int = 0) -> Iterator["Families"]:
        """A few megabytes of the records at a time, or `least_ints` of them."""
        ends, start = self.segments["n_ints"].cumsum(), 0
        reach = max(_RUN_INTS, min(least_ints, 2**62))
        while start < len(ends):
            stop = ends.searchsorted(ends[start] + reach, "right")
            yield self.pick(self.segments[start:stop])
            start = stop

    def first_members(self, n_each: int) -> ItemsetBlock:
        """The first members in label order, of single families that each have as many."""
        n_items = self.segments["n_ints"] - HEADER
        most_codes = n_each * int(np.minimum(n_items, self.decoding.max_length).sum())
        block = self._blank_block(n_each * len(self.segments), most_codes)
        write_first_members(
            self.segments, self.decoding, np.empty(2 * n_items.max(), np.int64), block
        )
        return self._finished(block)

    def pick(self, segments: NDArray[Any]) -> "Families":
        """Other segments of the same pages."""
        return Families(segments, self._pages, self.decoding, self._labels, self._is_grouped)

    def singles(self) -> tuple[NDArray[Any], NDArray[np.int64], NDArray[np.int64]]:
        """A segment for each family, with its count and its group."""
        most = int(self.segments["n_ints"].sum()) // (HEADER + 1)
        singles, counts = allocate(most, Segment.dtype), allocate(most, np.int64)
        size = split_segments(self.segments, self.decoding, singles, counts)
        return singles[:size], counts[:size], singles["group"][:size].copy()

    def _blank_block(self, n_rows: int, most_codes: int) -> ItemsetArrays:
        return ItemsetArrays(
            allocate(n_rows + 1, np.int64),
            allocate(most_codes + 4 * LANES, np.int32),
            allocate(n_rows, np.int64),
            allocate(n_rows, np.int32) if self._is_grouped else _NO_GROUPS,
        )

    def _finished(self, block: ItemsetArrays) -> ItemsetBlock:
        items = ItemMatrix(block.offsets, block.codes[: block.offsets[-1]], self._labels)
        return ItemsetBlock(items, block.supports, block.groups if self._is_grouped else None)


def _repeat(values: NDArray[np.int64], sizes: NDArray[np.int64], out: NDArray[Any]) -> None:
    """`out[:] = values.repeat(sizes)`, without a second array of that length."""
    out.fill(0)
    out[sizes.cumsum() - sizes] = np.diff(values, prepend=0)
    out.cumsum(out=out)


def in_order(pages: list[Page]) -> NDArray[Any]:
    """The pages' segments, as one thread would have written them."""
    if not pages:
        return np.empty(0, Segment.dtype)
    if len(pages) == 1 == len(pages[0].segments):
        return pages[0].segments
    # As plain integers: NumPy moves records many times more slowly.
    table = np.concatenate([page.segments.view(np.int64) for page in pages])
    table = table.reshape(-1, Segment.dtype.itemsize // table.itemsize)
    return table.take(table[:, 0].argsort(kind="stable"), axis=0).ravel().view(Segment.dtype)
