"""The one structure under transactions, itemsets and both sides of rules."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.rows import (
    SHORT_ROW,
    SortingSpace,
    count_codes,
    pick_4_bytes,
    pick_8_bytes,
    pick_codes,
    picked_offsets,
    shift_recoding,
    tidy_rows,
)
from fastmine._threads import Pool
from fastmine.data.arrow import allocate, from_codes, lists_of
from fastmine.data.label_lists import LabelLists
from fastmine.data.labels import codes_in

_SPAN_ENTRIES = 1 << 18  # Enough work to be worth a thread, and soon done on Ctrl-C.
_MANY_ROWS = 1 << 13


@dataclass(eq=False)
class ItemMatrix:
    """Rows of items in CSR form. Kernels trust all of the following.

    `offsets` starts at 0 and never falls. Each row's codes rise strictly and index `labels`.
    Labels are distinct, never null and ascending, so code order is label order.
    """

    offsets: NDArray[np.int64]
    codes: NDArray[np.int32]
    labels: pa.Array

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> NDArray[np.int64]:
        return self.offsets[1:] - self.offsets[:-1]

    def slice(self, start: int, stop: int) -> "ItemMatrix":
        """Rows `start` to `stop`, sharing the codes. A `stop` past the end means the end."""
        offsets = self.offsets[min(start, len(self)) : max(start, stop) + 1]
        return ItemMatrix(offsets - offsets[0], self.codes[offsets[0] : offsets[-1]], self.labels)

    def take(self, rows: NDArray[np.integer]) -> "ItemMatrix":
        """The rows at these positions, in that order."""
        rows = np.ascontiguousarray(rows, np.int64)
        offsets = allocate(len(rows) + 1, np.int64)
        if (n_entries := picked_offsets(self.offsets, rows, offsets)) < 0:
            raise IndexError(f"A row is outside the {len(self):,} that there are.")
        codes = allocate(n_entries, np.int32)
        pick_codes(self.offsets, self.codes, rows, codes)
        return ItemMatrix(offsets, codes, self.labels)

    def with_entries(self, is_kept: NDArray[np.bool_]) -> "ItemMatrix":
        """The same rows, with only the flagged entries."""
        return ItemMatrix(offsets_of(is_kept).take(self.offsets), self.codes[is_kept], self.labels)

    def entries_of(self, rows: NDArray[np.integer]) -> NDArray[np.int64]:
        """The positions in `codes` of these rows' items, end to end."""
        starts, lengths = self.offsets.take(rows), self.lengths.take(rows)
        return np.arange(lengths.sum()) + (starts - offsets_of(lengths)[:-1]).repeat(lengths)

    def has_any(self, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which rows have an item whose label is flagged."""
        return np.diff(offsets_of(flags.take(self.codes)).take(self.offsets)) > 0

    def over(self, labels: pa.Array, n_threads: int | None = None) -> "ItemMatrix":
        """The same rows coded by other `labels`, without the items that those lack."""
        if self.labels is labels or self.labels.equals(labels):
            return ItemMatrix(self.offsets, self.codes, labels)
        return self.recoded(codes_in(labels, self.labels), labels, n_threads)

    def recoded(
        self, recode: NDArray[np.int32], labels: pa.Array, n_threads: int | None = None
    ) -> "ItemMatrix":
        """The rows of `recode[codes]`, over `labels`. An item that gets -1 is dropped."""
        offsets, codes, _ = tidy(self.offsets, self.codes.copy(), recode, n_threads)
        return ItemMatrix(offsets, codes, labels)

    def to_arrow(self) -> pa.Array:
        """One list of labels per row."""
        return LabelLists(self.labels).build(self.offsets, self.codes)

    def to_coded_arrow(self) -> pa.Array:
        """The same lists as codes into a dictionary of the labels, which copies nothing."""
        return lists_of(self.offsets, from_codes(self.codes, self.labels))


def values_at(values: NDArray[Any], rows: NDArray[np.integer]) -> NDArray[Any]:
    """`values.take(rows)`, with fewer waits for memory where there are many."""
    if len(rows) >= _MANY_ROWS and values.dtype in (np.int32, np.int64):
        pick = pick_4_bytes if values.dtype == np.int32 else pick_8_bytes
        found = allocate(len(rows), values.dtype)
        if pick(np.ascontiguousarray(values), np.ascontiguousarray(rows, np.int64), found):
            return found
    return values.take(rows)


def offsets_of(lengths: NDArray[Any]) -> NDArray[np.int64]:
    """Where rows of these lengths start, and where the last one stops."""
    offsets = allocate(len(lengths) + 1, np.int64)
    offsets[0] = 0
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def row_spans(offsets: NDArray[np.int64], entries: int = _SPAN_ENTRIES) -> list[tuple[int, int]]:
    """The rows cut into (start, stop) pairs of about that many entries each."""
    n_rows, n_spans = len(offsets) - 1, int(offsets[-1]) // entries
    if n_spans < 2:
        return [(0, n_rows)]
    cuts = offsets.searchsorted(np.arange(1, n_spans) * (offsets[-1] // n_spans))
    return list(pairwise(dict.fromkeys([0, *cuts.tolist(), n_rows])))


def occurrences(codes: NDArray[np.int32], n_labels: int) -> NDArray[np.int64]:
    """How often each code occurs, leaving out -1."""
    counts = np.zeros(n_labels + 1, np.int64)
    for start in range(0, len(codes), _SPAN_ENTRIES):
        count_codes(codes[start : start + _SPAN_ENTRIES], counts)
    return counts[1:]


def dense_ranks(numbers: NDArray[np.integer], limit: int) -> NDArray[np.int32]:
    """The rank of each number, all below `limit`, among the distinct ones."""
    if limit > 8 * len(numbers):
        return np.unique(numbers, return_inverse=True)[1].astype(np.int32)
    present = np.zeros(limit, bool)
    present[numbers] = True
    return (present.cumsum(dtype=np.int32) - 1)[numbers]


def tidy(
    offsets: NDArray[np.int64],
    codes: NDArray[np.int32],
    recode: NDArray[np.int32],
    n_threads: int | None = None,
) -> tuple[NDArray[np.int64], NDArray[np.int32], int]:
    """Rows of `recode[codes]` that rise strictly, written over `codes`. Either may hold -1 to drop.

    Gives the offsets, the codes, and how many entries were dropped for a -1.
    """
    shifted, packed = np.empty(len(recode) + 1, np.int32), allocate(len(offsets), np.int64)
    n_codes, is_identity = shift_recoding(np.ascontiguousarray(recode, np.int32), shifted)

    def tidy_span(span: tuple[int, int]) -> int:
        rows, ends = offsets[span[0] : span[1] + 1], packed[span[0] + 1 : span[1] + 1]
        return tidy_rows(rows, codes, shifted, n_codes, is_identity, ends, _sorting_space(n_codes))

    spans = row_spans(offsets)
    with Pool(n_threads) as pool:
        dropped = pool.map(tidy_span, spans)
    if max(dropped) < 0:
        return offsets, codes[: offsets[-1]], 0
    packed[0] = 0
    for (start, stop), n_dropped in zip(spans, dropped, strict=True):
        ends = packed[start + 1 : stop + 1]
        if n_dropped < 0:
            ends[:] = offsets[start + 1 : stop + 1]
        if gap := offsets[start] - packed[start]:
            ends -= gap
            codes[packed[start] : ends[-1]] = codes[offsets[start] : ends[-1] + gap]
    kept, n_dropped = codes[: packed[-1]], sum(dropped) + dropped.count(-1)
    return packed, kept.copy() if 2 * len(kept) < len(codes) else kept, n_dropped


def _sorting_space(n_codes: int) -> SortingSpace:
    n_blocks = n_codes // 4096 + 1
    bitsets = np.zeros(64 * n_blocks, np.uint64), np.zeros(n_blocks, np.uint64)
    return SortingSpace(np.empty(SHORT_ROW, np.int32), *bitsets)
