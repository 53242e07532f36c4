"""Where every algorithm reports: lengths, kinds, counting, paging and top-k are decided here."""

import numpy as np

from fastmine._kernels.intrinsics import store_word
from fastmine._kernels.jit import step
from fastmine._kernels.search.constants import (
    ALL,
    LANES,
    MAXIMAL,
    NEEDS_ROOM,
    PAGE_FULL,
    PAUSED,
    RUNNING,
)
from fastmine._kernels.search.expansion import (
    HEADER,
    MAX_ROWS,
    N_FIXED,
    count_subsets,
    with_code,
)
from fastmine._kernels.search.records import Frame, SearchState
from fastmine._kernels.search.state import Goal, Sink
from fastmine._kernels.signatures import Int32s, Int64s
from fastmine._kernels.vectors import load, store

SEGMENT_ROWS = 2048  # Short segments make any row quick to find.


@step
def sink_status(goal: Goal, sink: Sink, state: SearchState) -> int:
    """RUNNING if the next visit may go ahead, or else why not. It may write two families."""
    if state.work >= state.pause_at:
        return PAUSED
    return room_status(goal, sink, state, state.depth + 2, 2 * (HEADER + len(sink.path)))


@step
def room_status(goal: Goal, sink: Sink, state: SearchState, most_fixed: int, n_ints: int) -> int:
    """RUNNING if there is room for `n_ints` of families with up to `most_fixed` fixed items."""
    if goal.shape_stride:
        state.needs.shapes = (most_fixed + 2) * goal.shape_stride
        return RUNNING if state.needs.shapes <= len(sink.shapes) else NEEDS_ROOM
    if state.n_ints + n_ints > len(sink.page):
        return PAGE_FULL
    if state.n_segments + 2 > len(sink.segments) or state.n_rows >= MAX_ROWS:
        return PAGE_FULL
    state.needs.heap = state.heap_size + 2
    return RUNNING if state.needs.heap <= len(sink.heap) else NEEDS_ROOM


@step
def extend_path(sink: Sink, depth: int, code: int) -> None:
    """Make `code` the itemset's last, after `depth` others. Results share the work of sorting."""
    sink.path[depth] = code
    if depth < LANES:
        before = load(sink.sorted_paths, depth * LANES, LANES)
        store(sink.sorted_paths, (depth + 1) * LANES, with_code(before, np.int32(code)))


@step
def copy_items(source: Int32s, size: int, target: Int32s, at: int) -> None:
    """Copy whole vectors, so up to LANES integers past the end are overwritten too."""
    store(target, at, load(source, 0, LANES))
    done = LANES
    while done < size:
        store(target, at + done, load(source, done, LANES))
        done += LANES


@step
def report(
    goal: Goal, sink: Sink, state: SearchState, frame: Frame, n_path: int, minsups: Int64s
) -> None:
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
        n_entries = entries_in(goal, n_rows, n_fixed, n_optional)
        extend_segment(sink, state, HEADER + n_items, n_rows, n_entries)
    if goal.top_k:
        raise_threshold(goal, sink.heap, state, minsups, frame.support, n_rows)
    else:
        state.n_rows = min(state.n_rows + n_rows, MAX_ROWS)


@step
def entries_in(goal: Goal, n_rows: int, n_fixed: int, n_optional: int) -> int:
    """The items in all of a family's rows, or more if the lengths leave some members out."""
    if n_rows == 1 << min(n_optional, 62):
        return (n_rows * (2 * n_fixed + n_optional)) >> 1
    return n_rows * min(n_fixed + n_optional, goal.max_length)


@step
def write_header(page: Int32s, at: int, support: int, n_fixed: int, n_optional: int) -> None:
    store_word(page, at, support)
    store_word(page, at + N_FIXED, n_fixed + (n_optional << 32))


@step
def write_family(sink: Sink, state: SearchState, frame: Frame, n_path: int, n_fixed: int) -> None:
    page, at = sink.page, state.n_ints
    write_header(page, at, frame.support, n_fixed, n_path + frame.n_perfect - n_fixed)
    if n_fixed <= LANES:
        codes = load(sink.sorted_paths, n_path * LANES, LANES)
        for index in range(n_fixed - n_path):
            codes = with_code(codes, sink.perfect[index])
        store(page, at + HEADER, codes)
    else:
        copy_items(sink.path, n_path, page, at + HEADER)
    if n_fixed == n_path or n_fixed > LANES:
        copy_items(sink.perfect, frame.n_perfect, page, at + HEADER + n_path)


@step
def extend_segment(
    sink: Sink, state: SearchState, n_ints: int, n_rows: int, n_entries: int
) -> None:
    if not state.segment_open:
        opened = sink.segments[state.n_segments]
        opened.key, opened.address = state.key, sink.page.ctypes.data + 4 * state.n_ints
        opened.group = state.group
        opened.n_ints = opened.n_rows = opened.n_entries = 0
        state.n_segments += 1
    segment = sink.segments[state.n_segments - 1]
    segment.n_ints += n_ints
    segment.n_rows += n_rows
    segment.n_entries += n_entries
    state.n_ints += n_ints
    state.segment_open = segment.n_rows < SEGMENT_ROWS


@step
def kth_support(heap: Int64s, state: SearchState, top_k: int, support: int, n_rows: int) -> int:
    """Note `n_rows` more results, and give the k-th best support so far (0 while there are fewer).

    The heap holds (support, rows) pairs, lowest support on top.
    """
    at = state.heap_size
    while at:
        parent = ((at >> 1) - 1) & -2
        if heap[parent] <= support:
            break
        heap[at], heap[at + 1] = heap[parent], heap[parent + 1]
        at = parent
    heap[at], heap[at + 1] = support, n_rows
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
    goal: Goal, heap: Int64s, state: SearchState, minsups: Int64s, support: int, n_rows: int
) -> None:
    """Searchers share the threshold without a lock: any value that one of them writes is safe."""
    kth = kth_support(heap, state, goal.top_k, support, n_rows)
    if kth > minsups[state.group]:
        minsups[state.group] = kth
    state.minsup = max(state.minsup, minsups[state.group])


@step
def enter_group(state: SearchState, group: int, minsups: Int64s) -> None:
    if group != state.group:
        state.group, state.heap_size, state.heap_rows, state.segment_open = group, 0, 0, False
    state.minsup = minsups[group]
