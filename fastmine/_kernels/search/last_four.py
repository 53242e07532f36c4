"""Eclat's finish: once four candidates or fewer are left, count all their subsets at once.

Most of a search's nodes lie this near its leaves. Here they cost no frame, no stored tidset and
hardly a branch.
"""

from typing import Any

import numpy as np

from fastmine._kernels.data.bits import WORD_LANES
from fastmine._kernels.intrinsics import lowest_bit, popcount, store_word
from fastmine._kernels.jit import step
from fastmine._kernels.search.constants import ALL, LANES, signed
from fastmine._kernels.search.expansion import HEADER, N_FIXED, N_OPTIONAL
from fastmine._kernels.search.masks import ZERO
from fastmine._kernels.search.records import Entries, Form, Frame, SearchState
from fastmine._kernels.search.sink import extend_segment
from fastmine._kernels.search.state import Goal, Sink, Store
from fastmine._kernels.signatures import Int64s, Words
from fastmine._kernels.vectors import four_sums, lane_popcount, lanes_below, load, splat, store

# Hex digit `i`, from the right, has a bit for each candidate in the subset counted in cell `i`.
SUBSET_IN_CELL = np.uint64(0xFEDCBA9876530421)


@step
def few_left(goal: Goal, parent: Frame, frame: Frame, depth: int) -> int:
    """The number of the frame's candidates, if this finish can take them. Otherwise 0."""
    n_items = depth + 1 + frame.n_perfect + frame.n_candidates
    is_plain = (goal.kind == ALL) & (goal.top_k == 0) & (goal.min_length <= depth + 2)
    fits = (frame.n_candidates <= 4) & (max(depth + 1, frame.n_perfect) <= LANES)
    fits &= n_items <= goal.max_length
    return frame.n_candidates if is_plain & fits & (parent.form == Form.TIDSETS) else 0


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
    source: Store, parent: Frame, few: Entries, n_few: int, minsup: int, cells: Int64s
) -> int:
    """Count the subsets into `cells`. Gives a bit for each cell that is frequent."""
    words, child = source.words, source.entries[parent.entries + parent.child].place
    last = n_few - 1
    a, b, c, d = few[0], few[min(1, last)], few[min(2, last)], few[last]
    cells[0], cells[1], cells[2] = a.support, b.support, c.support
    frequent, too_few = (1 << min(n_few, 3)) - 1, splat(minsup - 1, 4)
    if n_few == 1:
        return frequent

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
    path, perfect = load(sink.path, 0, LANES), load(sink.perfect, 0, LANES)
    n_families, n_fixed_in_all = popcount(frequent), 0
    while frequent:
        cell = lowest_bit(frequent)
        frequent &= frequent - 1
        subset = signed(SUBSET_IN_CELL >> np.uint64(4 * cell)) & 15
        n_fixed = n_path + popcount(subset)
        n_fixed_in_all += n_fixed
        if goal.shape_stride:
            sink.shapes[n_fixed * goal.shape_stride + n_perfect] += 1
            continue
        store_word(page, at, cells[cell])
        page[at + N_FIXED], page[at + N_OPTIONAL] = n_fixed, n_perfect
        store(page, at + HEADER, path)
        at += HEADER + n_path
        for slot in range(3, -1, -1):
            page[at] = few[slot].item
            at += (subset >> slot) & 1
        store(page, at, perfect)
        at += n_perfect
    n_rows = n_families << n_perfect
    state.n_rows += n_rows
    if not goal.shape_stride:
        n_entries = ((2 * n_fixed_in_all + n_families * n_perfect) << n_perfect) >> 1
        extend_segment(sink, state, at - state.n_ints, n_rows, n_entries)
