"""Baskets of like size.

Large baskets hold everything, which alone gives every rule a lift. Among baskets of one size, an
item instead leaves less room for others. The two cancel where the variance of the sizes equals
their mean, so no class of sizes here is wider than that.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.linear.floats import LANES
from fastmine._kernels.rules.stratified import Margins, Tables, expect_counts, stratified_tails
from fastmine._threads import Pool, even_spans
from fastmine.errors import InputError
from fastmine.results.blocks import ItemsetBlock, Origin, groups_of
from fastmine.rules.counting import SupportCounter
from fastmine.rules.counting_plan import Codes

Floats = NDArray[np.float64]

# Powers of two, then equal steps in the square root, and for the few vast baskets a quarter more.
_LEAST_SIZES = np.concatenate([[1, 2, 4, 8], np.arange(4, 16, 1.5) ** 2, 256 * 1.25 ** np.r_[:72]])
_TESTS_AT_ONCE = 1 << 14


def counter_of(origin: Origin, needed_for: str, otherwise: str = "") -> SupportCounter:
    """A counter over the baskets behind a result."""
    if origin.data is None:
        raise InputError(
            f"{needed_for} needs the baskets, which a reopened result does not have. "
            f"Give those that it was mined from as data={otherwise}."
        )
    return SupportCounter(origin, origin.data)


class SizeStrata:
    """The counts of some itemsets in each class of size. Tests name the itemsets by their rows."""

    def __init__(self, sets: ItemsetBlock, counter: SupportCounter, n_threads: int | None) -> None:
        lengths = counter.data.matrix.lengths
        class_of_length = _LEAST_SIZES.searchsorted(np.arange(lengths.max(initial=0) + 1), "right")
        class_of = class_of_length.take(lengths)
        is_used = np.bincount(class_of, minlength=1) > 0
        self.stratum_of = (np.cumsum(is_used, dtype=np.int32) - 1).take(class_of)
        self.n_strata = max(int(is_used.sum()), 1)
        self.totals = counter.totals(self.stratum_of, self.n_strata)
        counts = counter.count_in_strata(sets, self.stratum_of, self.n_strata)
        self.counts = np.concatenate([counts, self.totals], dtype=np.float64)
        self._totals_of = groups_of(sets) + np.int32(len(sets))
        self._n_threads = n_threads

    def tables(self, first: Codes, second: Codes, among: Codes | None = None) -> Tables:
        """Pairs of itemsets, in the baskets that hold the itemset `among`, by default in all."""
        among = self._totals_of.take(first) if among is None else among
        return Tables(self.counts, first, second, among)

    def expected(self, first: Codes, second: Codes) -> Floats:
        """The count of each pair, were its two itemsets unrelated among baskets of like size."""
        return expected_counts(self.tables(first, second), self._n_threads)


def expected_counts(tables: Tables, n_threads: int | None) -> Floats:
    """For each table, the sum over the strata of first x second / total."""
    expected = np.empty(len(tables.first))
    _in_parts(tables, lambda some, at: expect_counts(some, expected[at]), n_threads)
    return expected


def tails(
    tables: Tables,
    counts: Floats,
    design_effects: Floats,
    n_threads: int | None,
    *,
    is_lower: bool = False,
) -> Floats:
    """The chance of each count or more (or fewer), were the sides independent in each stratum."""
    p_values = np.empty(len(counts))

    def test(some: Tables, at: slice) -> None:
        margins = Margins(*np.empty((3, tables.counts.shape[1] + LANES)))
        stratified_tails(some, counts[at], design_effects[at], is_lower, margins, p_values[at])

    _in_parts(tables, test, n_threads)
    return p_values


def _in_parts(tables: Tables, work: Callable[[Tables, slice], None], n_threads: int | None) -> None:
    counts, *rows = tables
    spans = even_spans(len(tables.first), len(tables.first) // _TESTS_AT_ONCE + 1)
    parts = [slice(*span) for span in spans]
    with Pool(n_threads) as pool:
        pool.map(lambda at: work(Tables(counts, *(some[at] for some in rows)), at), parts)
