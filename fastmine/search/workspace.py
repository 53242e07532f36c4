"""One thread's memory: made here, filled by kernels, and grown when they ask."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.data.bits import LINE_WORDS, TILE_WORDS, WORD_LANES, words_to_cache_line
from fastmine._kernels.search.constants import DONE, LANES, NEEDS_ROOM, NO_SLOT, PAGE_FULL
from fastmine._kernels.search.last_few import FEW_SPARE
from fastmine._kernels.search.opening import open_workspace
from fastmine._kernels.search.records import Entry, Frame, Needs, SearchState, Segment
from fastmine._kernels.search.state import (
    Extensions,
    PatternBase,
    Root,
    Scratch,
    Sink,
    Store,
    Workspace,
)
from fastmine._memory import LARGE_BYTES
from fastmine.data.arrow import allocate
from fastmine.errors import InputError

SLICE_WORK = 1 << 24  # Some milliseconds: how long a kernel runs before Python has a look.
_FIRST_SIZE = 1 << 11
_SMALL_ENTRIES, _MOST_SCALE = 1 << 13, 32
_MAX_PAGE_INTS = 1 << 20
_SMALL_PAGE, _SPARSE = 1 << 14, 16
_INTS_PER_SEGMENT = 32
_POOLED_SEARCHERS = 4

Make = Callable[[int, Any], NDArray[Any]]  # From a size and a type, a blank array


class Page(NamedTuple):
    """Finished output. The segments point into the records."""

    segments: NDArray[Any]
    records: NDArray[np.int32]

    def cut_to(self, n_ints: int) -> "Page":
        """A copy with only the first records."""
        segments, records = self.segments.copy(), self.records[:n_ints].copy()
        segments["address"] += records.ctypes.data - self.records.ctypes.data
        return Page(segments, records)


def new_scratch(
    longest: int, n_masks: int = 0, n_words: int = 0, n_cells: int = 0, make: Make = allocate
) -> Scratch:
    return Scratch(
        np.empty(2 * (longest + 2 * LANES), np.int32),
        make(n_words, np.uint64),
        make(n_masks, np.int64),
        make(n_cells, np.int32),
        aligned_words(TILE_WORDS + WORD_LANES),
        np.empty(FEW_SPARE, np.int64),
    )


def aligned_words(size: int, make: Make = allocate) -> NDArray[np.uint64]:
    """A vector that straddles two cache lines takes twice as long to move."""
    words = make(size + LINE_WORDS, np.uint64)
    start = words_to_cache_line(words)
    return words[start : start + size]


class Searcher:
    """One thread's part in a search: its workspace, and the pages that it has written."""

    def __init__(self, index: int, root: Root, longest: int, n_entries: int) -> None:
        n_items, padded = len(root.store.entries), longest + 2 * LANES
        is_pooled = index < _POOLED_SEARCHERS and not len(root.packed)
        self._make = make = allocate if is_pooled else _untouched
        # Growing takes a turn at the GIL, so there is room to spare.
        size = _FIRST_SIZE * (scale := min(n_entries // _SMALL_ENTRIES + 1, _MOST_SCALE))
        n_page_ints = min(_FIRST_SIZE * 4 * scale**3, _MAX_PAGE_INTS // 2) + padded
        longs = np.zeros((4, n_items + LANES), np.int64)
        states = np.zeros(1, SearchState.dtype)
        self.space = Workspace(
            states,
            np.zeros(longest + 4, Frame.dtype),
            Store(
                make(_FIRST_SIZE + size // 8, Entry.dtype),
                make(4 * size, np.int32),
                aligned_words(2 * size, make),
            ),
            PatternBase(
                make(size, np.int64),
                make(4 * size, np.int32),
                make(size, np.int64),
                make(4 * size, np.uint8),
            ),
            Extensions(longs[0], longs[1], longs[2], longs[3], np.empty(n_items, np.int32)),
            new_scratch(longest, size, size, 4 * size, make),
            Sink(
                np.empty(padded, np.int32),
                np.empty((LANES + 1) * LANES, np.int32),
                np.empty(padded, np.int32),
                *_blank_page(n_page_ints, make),
                np.zeros(0, np.int64),
                np.zeros(4, np.int64),
            ),
        )
        open_workspace(self.space, root, index)
        self.state = states[0]
        self.pages: list[Page] = []
        self.is_done = False
        self.n_rows = self.n_bytes = 0  # All that it has found, and the memory that took.
        self._earlier_rows = self._n_taken = 0

    def advance(self, kernel: Any, *arguments: Any, work: int = SLICE_WORK) -> int:
        """Run the kernel, with all the room it asks for, until DONE, PAUSED or PAGE_FULL."""
        state = self.state
        state["pause_at"] = state["work"] + work
        while (status := kernel(*arguments, self.space)) == NEEDS_ROOM:
            self._grow()
        self.n_rows = self._earlier_rows + int(state["n_rows"])
        self.is_done = status == DONE
        if status == PAGE_FULL:
            self._turn_page()
        return status

    def take_pages(self) -> list[Page]:
        """All output since the last call. The kernel goes on in the same page, after it."""
        self._close_segments()
        pages, self.pages = self.pages, []
        n_ints, page = int(self.state["n_ints"]) + LANES, self.space.sink.page
        if pages and pages[-1].records is page and len(page) > max(_SPARSE * n_ints, _SMALL_PAGE):
            pages[-1] = pages[-1].cut_to(n_ints)  # A small result must not hold on to a large page.
        return pages

    def _close_segments(self) -> None:
        sink, n_segments = self.space.sink, int(self.state["n_segments"])
        if n_segments > self._n_taken:
            segments = np.asarray(sink.segments[self._n_taken : n_segments])
            self.pages.append(Page(segments, sink.page))
        self.state["segment_open"], self._n_taken = False, n_segments

    def _turn_page(self) -> None:
        self._close_segments()
        sink = self.space.sink
        self.n_bytes += sink.page.nbytes + self._n_taken * Segment.dtype.itemsize
        page, segments = _blank_page(min(4 * len(sink.page), _MAX_PAGE_INTS))
        self.space = self.space._replace(sink=sink._replace(page=page, segments=segments))
        self.state["n_segments"] = self.state["n_ints"] = self.state["n_rows"] = self._n_taken = 0
        self._earlier_rows = self.n_rows

    def _grow(self) -> None:
        needs = dict(zip(Needs.__annotations__, self.state["needs"].item(), strict=True))
        needs["rows"] = needs["items"]
        if needs["ints"] >= NO_SLOT:
            raise InputError(
                "The baskets of one item are too large for one search (about 400 million entries). "
                "Exclude the most frequent items, or use fastmine.spark."
            )
        for name in ("store", "base", "scratch", "sink"):
            part = getattr(self.space, name)
            grown = {
                field: _grown(array, needs[field], self._make, is_kept=name in ("store", "sink"))
                for field, array in zip(part._fields, part, strict=True)
                if needs.get(field, 0) > len(array)
            }
            if grown:
                self.space = self.space._replace(**{name: part._replace(**grown)})


def _untouched(size: int, dtype: Any) -> NDArray[Any]:
    """Arrow's pool is quicker, but its huge pages take memory even for room that is never used."""
    is_large = size * np.dtype(dtype).itemsize >= LARGE_BYTES  # Then `allocate` checks for room.
    return allocate(size, dtype) if is_large else np.empty(size, dtype)


def _blank_page(n_ints: int, make: Make = allocate) -> tuple[NDArray[np.int32], NDArray[Any]]:
    return make(n_ints, np.int32), make(n_ints // _INTS_PER_SEGMENT, Segment.dtype)


def _grown(array: NDArray[Any], size: int, make: Make, *, is_kept: bool) -> NDArray[Any]:
    factor = 8 if len(array) < 1 << 19 else 2
    grown = make(max(size + size // 4, factor * len(array)), array.dtype)
    if is_kept:
        grown[: len(array)] = array
        if array.dtype == np.int64:  # Counters start at zero.
            grown[len(array) :] = 0
    return grown
