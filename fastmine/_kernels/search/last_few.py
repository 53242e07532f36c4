"""The finish of a depth-first search: with few candidates left, count all subsets at once.

Most of a search's nodes lie this near its leaves. Here they cost no frame, no stored tidset or
tree, and hardly a branch.
"""

from typing import Any

import numpy as np

from fastmine._kernels.data.bits import WORD_LANES
from fastmine._kernels.intrinsics import lowest_bit, popcount
from fastmine._kernels.jit import step
from fastmine._kernels.search.constants import ALL, LANES, signed
from fastmine._kernels.search.expansion import HEADER, with_code
from fastmine._kernels.search.masks import ZERO
from fastmine._kernels.search.records import Entries, Frame, SearchState
from fastmine._kernels.search.sink import extend_segment, write_header
from fastmine._kernels.search.squeeze import squeezed
from fastmine._kernels.search.state import Goal, Scratch, Sink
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

FEW, FEW_IN_MASKS = 4, 10  # So many are counted at once in tidsets, and in a base of masks.
# For each subset of four candidates, a bit for each of its own subsets.
WITHIN = np.array(
    [sum(1 << part for part in range(16) if part & whole == part) for whole in range(16)]
)


@step
def few_left(goal: Goal, frame: Frame, depth: int, most: int) -> int:
    """The number of the frame's candidates, if this finish can take them. Otherwise 0."""
    n_fixed = depth + 1 + frame.n_candidates
    is_plain = (goal.kind == ALL) & (goal.top_k == 0) & (goal.min_length <= depth + 2)
    fits = (frame.n_candidates <= most) & (max(n_fixed, frame.n_perfect) <= LANES)
    fits &= min(n_fixed + frame.n_perfect, goal.longest) <= goal.max_length
    return frame.n_candidates if is_plain & fits else 0


@step
def count_seven(words: Words, frame: Frame, left: int, right: int, a: int, b: int, c: int) -> Any:
    """Lane by lane, the supports of the subsets of a, b and c among the rows of two tidsets."""
    n_a = n_b = n_c = n_ab = n_ac = n_bc = n_abc = splat(ZERO, WORD_LANES)
    at = 0
    while at < frame.stride:
        tids = load(words, left + at, WORD_LANES) & load(words, right + at, WORD_LANES)
        shifts = load(words, frame.words + at, WORD_LANES)
        in_a = tids & load(words, a + at, WORD_LANES)
        in_b = tids & load(words, b + at, WORD_LANES)
        in_c = tids & load(words, c + at, WORD_LANES)
        n_a += lane_popcount(in_a) << shifts
        n_b += lane_popcount(in_b) << shifts
        n_c += lane_popcount(in_c) << shifts
        n_ab += lane_popcount(in_a & in_b) << shifts
        n_ac += lane_popcount(in_a & in_c) << shifts
        n_bc += lane_popcount(in_b & in_c) << shifts
        n_abc += lane_popcount(in_a & in_b & in_c) << shifts
        at += WORD_LANES
    return n_a, n_b, n_c, n_ab, n_ac, n_bc, n_abc


@step
def count_subsets_of_few(
    words: Words, parent: Frame, child: int, few: Entries, n_few: int, minsup: int, cells: Int64s
) -> int:
    """Count the subsets in the rows of the tidset `child`. Gives a bit for each frequent one.

    Cell `i` gets the support of the candidates named by the bits of `i`.
    """
    last, too_few = n_few - 1, splat(minsup - 1, 4)
    a, b, c, d = few[0], few[min(1, last)], few[min(2, last)], few[last]

    _, _, _, ab, ac, bc, abc = count_seven(words, parent, child, child, a.place, b.place, c.place)
    supports = four_sums(ab, ac, bc, abc)
    store(cells, 4, supports)
    cells[1], cells[2], cells[3], cells[4] = a.support, b.support, cells[4], c.support
    flags = signed(lanes_below(too_few, supports))
    frequent = 0b110 | (flags & 1) << 3 | ((flags | 1) << 4 if n_few > 2 else 0)
    if n_few < 4:
        return frequent

    with_d = count_seven(words, parent, child, d.place, a.place, b.place, c.place)
    ad, bd, cd, abd, acd, bcd, abcd = with_d
    without_c, with_c = four_sums(ad, ad, bd, abd), four_sums(cd, acd, bcd, abcd)
    store(cells, 8, without_c)
    store(cells, 12, with_c)
    cells[8] = d.support
    frequent |= (signed(lanes_below(too_few, without_c)) | 1) << 8
    return frequent | signed(lanes_below(too_few, with_c)) << 12


@step
def count_subsets_of_words(few: Entries, n_few: int, minsup: int, cells: Int64s) -> int:
    """The same, for tidsets of one word."""
    a, b = few[0].place, few[1].place * (n_few > 1)
    c, d, frequent = few[2].place * (n_few > 2), few[3].place * (n_few > 3), 0
    for subset in range(1, 16):
        tids = (a if subset & 1 else -1) & (b if subset & 2 else -1)
        cells[subset] = support = popcount(
            tids & (c if subset & 4 else -1) & (d if subset & 8 else -1)
        )
        frequent |= (support >= minsup) << subset
    return frequent


@step
def count_subsets_of_masks(scratch: Scratch, state: SearchState, bits: int, flags: Int64s) -> int:
    """The same, in a pattern base of masks, for the candidates with these bits.

    The cells are `scratch.table`. Each mask adds to one subset, and that to its own. `flags` gets a
    bit for each frequent subset. Gives their number.
    """
    cells, n_cells = scratch.table, max(1 << popcount(bits), 64)
    for cell in range(0, n_cells, 64):
        store(cells, cell, splat(np.int32(0), 64))
    for row in range(state.n_base_rows):
        subset, weight = squeezed(scratch.masks[row], bits), np.int32(scratch.mask_weights[row])
        added = lanes_where(WITHIN[subset & 15], splat(weight, 16))
        store(cells, subset & -16, load(cells, subset & -16, 16) + added)
    span = n_cells >> 1
    while span >= 64:
        for pair in range(0, n_cells >> 1, 64):
            cell = pair + (pair & -span)
            store(cells, cell, load(cells, cell, 64) + load(cells, cell + span, 64))
        span >>= 1
    n_frequent, too_few = -1, splat(np.int32(state.minsup - 1), 64)
    for cell in range(0, n_cells, 64):
        store(cells, cell, load(cells, cell, 32) + load(cells, cell + 32, 32))
        for half in range(cell, cell + 64, 32):
            store(cells, half, load(cells, half, 16) + load(cells, half + 16, 16))
        flags[cell >> 6] = frequent = lanes_below(too_few, load(cells, cell, 64))
        n_frequent += popcount(frequent)
    flags[0] &= -2  # The empty subset
    return n_frequent


@step
def report_subsets(
    goal: Goal,
    sink: Sink,
    state: SearchState,
    n_perfect: int,
    few: Entries,
    first: int,
    frequent: int,
    cells: Any,
) -> None:
    """Report the current itemset joined by each frequent subset from `first` on, as `report` would."""
    page, at, n_path = sink.page, state.n_ints, state.depth + 1
    paths, perfect = sink.sorted_paths, load(sink.perfect, 0, LANES)
    n_families, n_fixed_in_all = popcount(frequent), 0
    while frequent:
        subset = first + lowest_bit(frequent)
        frequent &= frequent - 1
        n_fixed = n_path + popcount(subset)
        n_fixed_in_all += n_fixed
        if goal.shape_stride:
            sink.shapes[n_fixed * goal.shape_stride + n_perfect] += 1
            continue
        write_header(page, at, cells[subset], n_fixed, n_perfect)
        smaller = load(paths, (n_fixed - 1) * LANES, LANES)  # The latest such lacks only one item.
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
