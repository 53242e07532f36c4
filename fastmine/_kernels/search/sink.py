"""Where every algorithm reports: lengths, kinds, counting, paging and top-k are decided here."""

from typing import Any

from fastmine._kernels.intrinsics import store_word
from fastmine._kernels.jit import step
from fastmine._kernels.search.families import HEADER, MAX_ROWS, count_subsets
from fastmine._kernels.search.state import (
    ALL,
    HEAP,
    LANES,
    MAXIMAL,
    NEEDS_ROOM,
    PAGE_FULL,
    PAUSED,
    RUNNING,
    SHAPES,
    Goal,
    Sink,
    has_room,
)
from fastmine._kernels.signatures import Int32s, Int64s
from fastmine._kernels.vectors import load, store

SPARE_INTS = 16 * (HEADER + 3 * LANES)  # One visit can write 16 families (see `last_four.py`).
SEGMENT_ROWS = 2048  # Short segments make any row quick to find.


@step
def sink_status(goal: Goal, sink: Sink, state: Any, needs: Int64s) -> int:
    """RUNNING if the next visit may go ahead, or else why not."""
    if state.work >= state.pause_at:
        return PAUSED
    if goal.shape_stride:
        size = (state.depth + 7) * goal.shape_stride
        return RUNNING if has_room(needs, SHAPES, sink.shapes, size) else NEEDS_ROOM
    if state.n_ints + len(sink.path) + SPARE_INTS > len(sink.page):
        return PAGE_FULL
    if state.n_segments + 2 > len(sink.segments) or state.n_rows >= MAX_ROWS:
        return PAGE_FULL
    return RUNNING if has_room(needs, HEAP, sink.heap, state.heap_size + 2) else NEEDS_ROOM


@step
def copy_items(source: Int32s, start: int, size: int, target: Int32s, at: int) -> None:
    """Copy whole vectors, so up to LANES integers past the end are overwritten too."""
    store(target, at, load(source, start, LANES))
    done = LANES
    while done < size:
        store(target, at + done, load(source, start + done, LANES))
        done += LANES


@step
def report(goal: Goal, sink: Sink, state: Any, frame: Any, n_path: int, min_counts: Int64s) -> None:
    """Report the frame's itemset with its perfect extensions."""
    n_items = n_path + frame.n_perfect
    n_fixed = n_path if goal.kind == ALL else n_items
    n_optional = n_items - n_fixed
    n_rows = count_subsets(n_optional, goal.min_length - n_fixed, goal.max_length - n_fixed)
    if n_rows == 0 or (goal.kind == MAXIMAL and frame.n_slots):
        return
    if goal.shape_stride:
        sink.shapes[n_path * goal.shape_stride + frame.n_perfect] += 1
    else:
        write_family(sink, state, frame, n_path, n_fixed)
        if n_rows == 1 << min(n_optional, 62):
            n_entries = (n_rows * (n_fixed + n_items)) >> 1
        else:
            n_entries = n_rows * min(n_items, goal.max_length)
        extend_segment(sink, state, HEADER + n_items, n_rows, n_entries)
    if goal.top_k:
        raise_threshold(goal, sink.heap, state, min_counts, frame.count, n_rows)
    else:
        state.n_rows = min(state.n_rows + n_rows, MAX_ROWS)


@step
def write_family(sink: Sink, state: Any, frame: Any, n_path: int, n_fixed: int) -> None:
    page, at = sink.page, state.n_ints
    store_word(page, at, frame.count)
    page[at + 2], page[at + 3] = n_fixed, n_path + frame.n_perfect - n_fixed
    copy_items(sink.path, 0, n_path, page, at + HEADER)
    copy_items(sink.perfect, 0, frame.n_perfect, page, at + HEADER + n_path)


@step
def extend_segment(sink: Sink, state: Any, n_ints: int, n_rows: int, n_entries: int) -> None:
    if not state.segment_open:
        opened = sink.segments[state.n_segments]
        opened.key, opened.address = state.key, sink.page.ctypes.data + 4 * state.n_ints
        opened.n_ints = opened.n_rows = opened.n_entries = 0
        state.n_segments += 1
    segment = sink.segments[state.n_segments - 1]
    segment.n_ints += n_ints
    segment.n_rows += n_rows
    segment.n_entries += n_entries
    state.n_ints += n_ints
    state.segment_open = segment.n_rows < SEGMENT_ROWS


@step
def kth_count(heap: Int64s, state: Any, top_k: int, count: int, n_rows: int) -> int:
    """Note `n_rows` more results, and give the k-th best count so far (0 while there are fewer).

    The heap holds (count, rows) pairs, lowest count on top.
    """
    at = state.heap_size
    while at:
        parent = ((at >> 1) - 1) & -2
        if heap[parent] <= count:
            break
        heap[at], heap[at + 1] = heap[parent], heap[parent + 1]
        at = parent
    heap[at], heap[at + 1] = count, n_rows
    state.heap_size += 2
    state.heap_rows += n_rows
    while state.heap_rows - heap[1] >= top_k:
        state.heap_rows -= heap[1]
        state.heap_size = last = state.heap_size - 2
        at = 0
        while 2 * at + 2 < last:
            child = 2 * at + 2
            child += 2 * (heap[child + 2] < heap[child])
            if heap[child] >= heap[last]:
                break
            heap[at], heap[at + 1] = heap[child], heap[child + 1]
            at = child
        heap[at], heap[at + 1] = heap[last], heap[last + 1]
    return heap[0] if state.heap_rows >= top_k else 0


@step
def raise_threshold(
    goal: Goal, heap: Int64s, state: Any, min_counts: Int64s, count: int, n_rows: int
) -> None:
    """Workers share the threshold without a lock: any value that one of them writes is safe."""
    kth = kth_count(heap, state, goal.top_k, count, n_rows)
    if kth > min_counts[state.group]:
        min_counts[state.group] = kth
    state.min_count = max(state.min_count, min_counts[state.group])


@step
def enter_group(state: Any, group: int, min_counts: Int64s) -> None:
    if group != state.group:
        state.group, state.heap_size, state.heap_rows = group, 0, 0
    state.min_count = min_counts[group]
