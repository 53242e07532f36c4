"""The best rows of packed itemsets, found without writing the others out.

All members of a family have one count and one group, so only the families that can place are
opened, and those only as far as their members keep placing.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine.results.blocks import ItemsetBlock, Tallies, stacked, whole
from fastmine.results.ordering import Rows, best_first, best_of_groups, places_in_runs
from fastmine.search.families import Families

Cut = Callable[[ItemsetBlock], Rows]

# Listing every member is quickest while their entries are within either of these.
_SPARE_ENTRIES, _ENTRIES_PER_PLACE = 1 << 18, 64
_FEW_ENTRIES = 1 << 12  # These are ranked sooner than their families are told apart.
_INTS_PER_PLACE = 32  # Each run ranks the best so far again, so it should be much longer.


def best_members(
    found: Families, merit: Callable[[Any], NDArray[Any]], n: int, *, per_group: bool
) -> ItemsetBlock:
    """The first `n` rows by a `merit` that rises with the count, or the first of each group."""

    def cut(block: ItemsetBlock) -> Rows:
        return (best_of_groups if per_group else best_first)(block, merit(block), n)

    if found.n_entries <= _FEW_ENTRIES:
        return (block := whole(found)).take(cut(block))
    best = found.block(0, 0)
    n_places = n * (1 + int(found.segments["group"].max(initial=0)) if per_group else 1)
    for run in found.runs(_INTS_PER_PLACE * n_places) if n else ():
        singles, counts, groups = run.singles()
        sizes = np.minimum(singles["n_rows"], n)
        if len(best):  # Each of the best so far competes as a family of one.
            theirs = np.zeros_like(best.counts) if best.group_of is None else best.group_of
            sizes = np.concatenate([sizes, np.ones_like(best.counts)])
            counts, groups = np.concatenate([counts, best.counts]), np.concatenate([groups, theirs])
        if not per_group and best.group_of is not None:
            counts, groups = merit(Tallies(counts, groups.astype(np.int32))), np.zeros_like(groups)
        kept = contenders(sizes, counts, groups, n)
        best = _merged(best, found.pick(singles.take(kept[kept < len(singles)])), n, cut)
    return best


def _merged(best: ItemsetBlock, families: Families, n: int, cut: Cut) -> ItemsetBlock:
    """The best of both. A family whose last listed member places is listed again, further."""
    singles, n_each = families.segments, 1
    if families.n_entries <= max(_SPARE_ENTRIES, _ENTRIES_PER_PLACE * n):
        n_each = len(families)
    while len(singles):
        is_small = singles["n_rows"] <= n_each
        small, singles = families.pick(singles[is_small]), singles[~is_small]
        firsts = [families.pick(singles).first_members(n_each)] if len(singles) else []
        listed = stacked([*firsts, best, small.block(0, len(small))])
        order = cut(listed)
        has_placed = np.zeros(len(listed), np.bool_)
        has_placed[order] = n_each < n
        goes_on = has_placed[n_each - 1 : n_each * len(singles) : n_each]
        comes_again = np.append(goes_on, False)[np.minimum(order // n_each, len(singles))]
        best = listed.take(order[~comes_again])
        singles, n_each = singles[goes_on], min(4 * n_each, n)
    return best


def contenders(
    sizes: NDArray[np.int64], scores: NDArray[Any], groups: NDArray[np.int64], n: int
) -> NDArray[np.intp]:
    """The families whose score is at least that of their group's `n`-th best member."""
    if not len(scores):
        return np.arange(0)
    gaps = scores.max() - scores
    if scores.dtype.kind == "i" and not groups.any() and gaps.max() <= 16 * len(gaps):  # No sort
        return (gaps <= np.bincount(gaps, sizes).cumsum().searchsorted(n)).nonzero()[0]
    order = np.lexsort((-scores, groups))
    before = sizes[order].cumsum() - sizes[order]
    before -= before[np.arange(len(order)) - places_in_runs(groups[order])]
    placed = order[before < n]
    bars = np.full(groups.max() + 1, scores.max())
    np.minimum.at(bars, groups[placed], scores[placed])
    return (scores >= bars[groups]).nonzero()[0]
