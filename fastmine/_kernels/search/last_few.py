"""The finish of a depth-first search: with few candidates left, count all subsets at once.

Most of a search's nodes lie this near its leaves. Here they cost no frame, no stored tidset or
tree, and hardly a branch.

Subset `i` has the candidates named by the bits of `i`. Cell `i` gets its support, and bit `i` of
the flags says whether it is frequent. The flags are the first words of `Scratch.spare`.
"""

from typing import Any

import numpy as np

from fastmine._kernels.data.bits import WORD_LANES
from fastmine._kernels.intrinsics import lowest_bit, popcount
from fastmine._kernels.jit import step
from fastmine._kernels.search.constants import ALL, LANES, signed
from fastmine._kernels.search.expansion import HEADER, with_code
from fastmine._kernels.search.masks import ZERO, bits_below
from fastmine._kernels.search.records import Entries, Frame, SearchState
from fastmine._kernels.search.sink import extend_segment, room_status, write_header
from fastmine._kernels.search.squeeze import squeezed
from fastmine._kernels.search.state import Goal, Scratch, Workspace
from fastmine._kernels.signatures import Int64s, Words
from fastmine._kernels.vectors import (
    four_sums,
    lane_popcount,
    lanes_below,
    lanes_where,
    load,
    splat,
    store,
)

FEW, FEW_IN_MASKS = 9, 10  # So many are counted at once in tidsets, and in a base of masks.
FLAG_WORDS = (1 << FEW_IN_MASKS) // 64
FEW_SPARE = FLAG_WORDS + (1 << FEW)  # With the cells of tidsets
# For each subset of six candidates, a bit for each of its own subsets, and for each superset.
_SIX = np.arange(64, dtype=np.int64)
_IS_WITHIN = _SIX & ~_SIX[:, np.newaxis] == 0
SUBSETS, SUPERSETS = _IS_WITHIN @ (1 << _SIX), _IS_WITHIN.T @ (1 << _SIX)


@step
def few_left(goal: Goal, frame: Frame, depth: int, most: int) -> int:
    """The number of the frame's candidates, if this finish can take them. Otherwise 0."""
    n_fixed = depth + 1 + frame.n_candidates
    is_plain = (goal.kind == ALL) & (goal.top_k == 0) & (goal.min_length <= depth + 2)
    fits = (frame.n_candidates <= most) & (max(n_fixed, frame.n_perfect) <= LANES)
    fits &= min(n_fixed + frame.n_perfect, goal.longest) <= goal.max_length
    fits &= (frame.n_candidates == 1) | (depth + 2 < goal.max_length)  # Else it has no database.
    return frame.n_candidates if is_plain & fits else 0


@step
def count_eight(
    words: Words,
    frame: Frame,
    left: Words,
    right: int,
    few: Entries,
    last: int,
    both: Words,
    cells: Int64s,
) -> None:
    """Intersect two tidsets into `both`, and count the subsets of three candidates there."""
    a, b, c = few[0].place, few[1].place, few[min(2, last)].place
    n = n_a = n_b = n_c = n_ab = n_ac = n_bc = n_abc = splat(ZERO, WORD_LANES)
    at = 0
    while at < frame.stride:
        tids = load(left, at, WORD_LANES) & load(words, right + at, WORD_LANES)
        store(both, at, tids)
        shifts = load(words, frame.words + at, WORD_LANES)
        in_a = tids & load(words, a + at, WORD_LANES)
        in_b = tids & load(words, b + at, WORD_LANES)
        in_c = tids & load(words, c + at, WORD_LANES)
        n += lane_popcount(tids) << shifts
        n_a += lane_popcount(in_a) << shifts
        n_b += lane_popcount(in_b) << shifts
        n_c += lane_popcount(in_c) << shifts
        n_ab += lane_popcount(in_a & in_b) << shifts
        n_ac += lane_popcount(in_a & in_c) << shifts
        n_bc += lane_popcount(in_b & in_c) << shifts
        n_abc += lane_popcount(in_a & in_b & in_c) << shifts
        at += WORD_LANES
    store(cells, 0, four_sums(n, n_a, n_b, n_ab))
    store(cells, 4, four_sums(n_c, n_ac, n_bc, n_abc))


@step
def count_subsets_of_tidsets(
    words: Words,
    frame: Frame,
    rows: int,
    few: Entries,
    n_few: int,
    minsup: int,
    stack: Words,
    spare: Int64s,
) -> None:
    """Count in the tidset `rows`: eight at a time, for each subset of the candidates after three.

    `stack` has a tidset for the latest such subset of each size.
    """
    too_few, wanted = splat(minsup - 1, 4), signed(bits_below(1 << max(n_few - 3, 0)))
    store(spare, 0, splat(0, 8))
    while wanted:
        rest, wanted = lowest_bit(wanted), wanted & (wanted - 1)
        size, cells = popcount(rest), spare[FLAG_WORDS + 8 * rest :]
        left = stack[(size - 1) * frame.stride :] if rest else words[rows:]
        right = few[3 + lowest_bit(rest)].place if rest else rows
        count_eight(words, frame, left, right, few, n_few - 1, stack[size * frame.stride :], cells)
        low, high = lanes_below(too_few, load(cells, 0, 4)), lanes_below(too_few, load(cells, 4, 4))
        spare[rest >> 3] |= (signed(low) | signed(high) * (n_few > 2) << 4) << 8 * (rest & 7)
        wanted &= ~(SUPERSETS[rest] * (low == 0))
    for slot in range(n_few):  # Tidsets may lack the rows that have only one slot.
        spare[FLAG_WORDS + (1 << slot)] = few[slot].support
        spare[(1 << slot) >> 6] |= 1 << ((1 << slot) & 63)


@step
def count_subsets_of_words(few: Entries, n_few: int, minsup: int, spare: Int64s) -> None:
    """The same, for tidsets of one word. Each cell holds its subset's tidset at first."""
    cells, too_few = spare[FLAG_WORDS:], splat(minsup - 1, 8)
    tids = splat(-1, 8)
    for slot in range(3):
        lacking = splat(~few[slot].place if slot < n_few else -1, 8)
        tids &= lanes_where(SUPERSETS[1 << slot], lacking) ^ splat(-1, 8)
    store(cells, 0, tids)
    for cell in range(8, 1 << n_few, 8):
        added = splat(few[lowest_bit(cell)].place, 8)
        store(cells, cell, load(cells, cell & (cell - 1), 8) & added)
    store(spare, 0, splat(0, 8))
    for cell in range(0, 1 << n_few, 8):
        supports = lane_popcount(load(cells, cell, 8))
        store(cells, cell, supports)
        spare[cell >> 6] |= signed(lanes_below(too_few, supports)) << (cell & 63)


@step
def count_subsets_of_masks(scratch: Scratch, state: SearchState, bits: int) -> None:
    """The same, in a pattern base of masks, for the candidates with these bits.

    The cells are `scratch.table`. Each mask adds to one subset, and that to its own.
    """
    cells, n_cells = scratch.table, max(1 << popcount(bits), 64)
    for cell in range(0, n_cells, 64):
        store(cells, cell, splat(np.int32(0), 64))
    for row in range(state.n_base_rows):
        subset, weight = squeezed(scratch.masks[row], bits), np.int32(scratch.mask_weights[row])
        added = lanes_where(SUBSETS[subset & 15], splat(weight, 16))
        store(cells, subset & -16, load(cells, subset & -16, 16) + added)
    span = n_cells >> 1
    while span >= 64:
        for pair in range(0, n_cells >> 1, 64):
            cell = pair + (pair & -span)
            store(cells, cell, load(cells, cell, 64) + load(cells, cell + span, 64))
        span >>= 1
    too_few = splat(np.int32(state.minsup - 1), 64)
    for cell in range(0, n_cells, 64):
        store(cells, cell, load(cells, cell, 32) + load(cells, cell + 32, 32))
        for half in range(cell, cell + 64, 32):
            store(cells, half, load(cells, half, 16) + load(cells, half + 16, 16))
        scratch.spare[cell >> 6] = lanes_below(too_few, load(cells, cell, 64))


@step
def room_for_subsets(goal: Goal, space: Workspace, frame: Frame) -> int:
    """RUNNING if the frequent subsets can be reported, or else the reason to return."""
    state, flags, n_frequent = space.state[0], space.scratch.spare, 0
    for first in range(0, 1 << frame.n_candidates, 64):
        n_frequent += popcount(flags[first >> 6])
    state.work += 8 * n_frequent
    n_fixed = state.depth + 1 + frame.n_candidates
    n_ints = n_frequent * (HEADER + n_fixed + frame.n_perfect) + 2 * LANES
    return room_status(goal, space.sink, state, n_fixed, n_ints)


@step
def report_subsets(goal: Goal, space: Workspace, frame: Frame, n_few: int, cells: Any) -> None:
    """Report the frame's itemset joined by each frequent subset, as `sink.report` would."""
    state, sink, few = space.state[0], space.sink, space.store.entries[frame.entries :]
    page, at, n_path, n_perfect = sink.page, state.n_ints, state.depth + 1, frame.n_perfect
    paths, perfect, flags = sink.sorted_paths, load(sink.perfect, 0, LANES), space.scratch.spare
    if n_few == 1:
        flags[0] = 0b11
    flags[0] &= -2  # Without the empty subset
    n_families = n_fixed_in_all = 0
    for first in range(0, 1 << n_few, 64):
        frequent = flags[first >> 6]
        n_families += popcount(frequent)
        while frequent:
            subset, frequent = first + lowest_bit(frequent), frequent & (frequent - 1)
            n_fixed = n_path + popcount(subset)
            n_fixed_in_all += n_fixed
            if goal.shape_stride:
                sink.shapes[n_fixed * goal.shape_stride + n_perfect] += 1
                continue
            write_header(
                page, at, cells[subset] if n_few > 1 else few[0].support, n_fixed, n_perfect
            )
            smaller = load(paths, (n_fixed - 1) * LANES, LANES)  # The latest lacks only one item.
            codes = with_code(smaller, np.int32(few[lowest_bit(subset)].code))
            store(paths, n_fixed * LANES, codes)
            store(page, at + HEADER, codes)
            store(page, at + HEADER + n_fixed, perfect)
            at += HEADER + n_fixed + n_perfect
    n_rows = n_families << n_perfect
    state.n_rows += n_rows
    if not goal.shape_stride:
        n_entries = ((2 * n_fixed_in_all + n_families * n_perfect) << n_perfect) >> 1
        extend_segment(sink, state, at - state.n_ints, n_rows, n_entries)
