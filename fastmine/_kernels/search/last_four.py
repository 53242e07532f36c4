"""The finish of a depth-first search: with four candidates or fewer, count all subsets at once.

Most of a search's nodes lie this near its leaves. Here they cost no frame, no stored tidset or
tree, and hardly a branch.
"""

from typing import Any

import numpy as np

from fastmine._kernels.data.bits import WORD_LANES
from fastmine._kernels.intrinsics import lowest_bit, popcount, store_word
from fastmine._kernels.jit import step
from fastmine._kernels.search.constants import ALL, LANES, signed
from fastmine._kernels.search.expansion import HEADER, N_FIXED, N_OPTIONAL, with_code
from fastmine._kernels.search.masks import ZERO
from fastmine._kernels.search.records import Entries, Frame, SearchState
from fastmine._kernels.search.sink import extend_segment
from fastmine._kernels.search.state import Goal, Scratch, Sink
from fastmine._kernels.signatures import Int64s, Words
from fastmine._kernels.vectors import four_sums, lane_popcount, lanes_below, load, splat, store

FEW = 4
# Hex digit `i`, from the right, has a bit for each candidate in the subset counted in cell `i`.
SUBSET_IN_CELL = np.uint64(0xFEDCBA9876530421)


@step
def subset_in(cell: int) -> int:
    return signed(SUBSET_IN_CELL >> np.uint64(4 * cell)) & 15


@step
def few_left(goal: Goal, frame: Frame, depth: int) -> int:
    """The number of the frame's candidates, if this finish can take them. Otherwise 0."""
    n_items = depth + 1 + frame.n_perfect + frame.n_candidates
    is_plain = (goal.kind == ALL) & (goal.top_k == 0) & (goal.min_length <= depth + 2)
    fits = (frame.n_candidates <= FEW) & (max(depth + 5, frame.n_perfect) <= LANES)
    fits &= n_items <= goal.max_length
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
    """Count the subsets into `cells`, in the rows of the tidset `child`.

    Gives a bit for each cell that is frequent.
    """
    last = n_few - 1
    a, b, c, d = few[0], few[min(1, last)], few[min(2, last)], few[last]
    cells[0], cells[1], cells[2] = a.support, b.support, c.support
    frequent, too_few = (1 << min(n_few, 3)) - 1, splat(minsup - 1, 4)

    _, _, _, ab, ac, bc, abc = count_seven(words, parent, child, child, a.place, b.place, c.place)
    supports = four_sums(ab, ac, bc, abc)
    store(cells, 4, supports)
    frequent |= (signed(lanes_below(too_few, supports)) & (15 if n_few > 2 else 1)) << 4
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
    for cell in range(16):
        subset = subset_in(cell)
        tids = (a if subset & 1 else -1) & (b if subset & 2 else -1)
        cells[cell] = support = popcount(
            tids & (c if subset & 4 else -1) & (d if subset & 8 else -1)
        )
        frequent |= ((support >= minsup) & (subset > 0)) << cell
    return frequent


@step
def count_subsets_of_masks(
    scratch: Scratch, state: SearchState, few: Entries, n_few: int, cells: Int64s
) -> int:
    """The same, in a pattern base of masks. Each adds to one subset, and that to its own."""
    totals, frequent = cells[16:], 0
    store(totals, 0, splat(0, 16))
    for row in range(state.n_base_rows):
        mask, subset = signed(scratch.masks[row]), 0
        for slot in range(FEW):
            subset |= ((mask >> (few[slot].place & 63)) & 1) << slot
        totals[subset & ((1 << n_few) - 1)] += scratch.mask_weights[row]
    for slot in range(FEW):
        for subset in range(16):
            if not (subset >> slot) & 1:
                totals[subset] += totals[subset | (1 << slot)]
    for cell in range(16):
        cells[cell] = totals[subset_in(cell)]
        frequent |= ((cells[cell] >= state.minsup) & (subset_in(cell) > 0)) << cell
    return frequent


@step
def report_subsets(
    goal: Goal,
    sink: Sink,
    state: SearchState,
    n_perfect: int,
    few: Entries,
    frequent: int,
    cells: Int64s,
) -> None:
    """Report the current itemset joined by each frequent subset, as `sink.report` would."""
    page, at, n_path = sink.page, state.n_ints, state.depth + 1
    by_subset, perfect = sink.sorted_paths[n_path * LANES :], load(sink.perfect, 0, LANES)
    n_families, n_fixed_in_all = popcount(frequent), 0
    while frequent:
        cell = lowest_bit(frequent)
        frequent &= frequent - 1
        subset = subset_in(cell)
        n_fixed = n_path + popcount(subset)
        n_fixed_in_all += n_fixed
        if goal.shape_stride:
            sink.shapes[n_fixed * goal.shape_stride + n_perfect] += 1
            continue
        store_word(page, at, cells[cell])
        page[at + N_FIXED], page[at + N_OPTIONAL] = n_fixed, n_perfect
        smaller = load(by_subset, (subset & (subset - 1)) * LANES, LANES)  # It was an earlier cell.
        codes = with_code(smaller, np.int32(few[lowest_bit(subset)].code))
        store(by_subset, subset * LANES, codes)
        store(page, at + HEADER, codes)
        store(page, at + HEADER + n_fixed, perfect)
        at += HEADER + n_fixed + n_perfect
    n_rows = n_families << n_perfect
    state.n_rows += n_rows
    if not goal.shape_stride:
        n_entries = ((2 * n_fixed_in_all + n_families * n_perfect) << n_perfect) >> 1
        extend_segment(sink, state, at - state.n_ints, n_rows, n_entries)
