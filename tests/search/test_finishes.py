"""How a depth-first search finishes a frame: by its last few candidates, or as a square."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest

import fastmine as fm
from fastmine.search import workspace
from tests.oracles import frequent

each_algorithm = pytest.mark.parametrize("algorithm", ["fpgrowth", "eclat"])


def coin_flips(n_baskets, n_items, chance):
    cells = np.random.default_rng(n_items).random((n_baskets, n_items)) < chance
    return [np.flatnonzero(row).tolist() for row in cells]


def check(data, expected, shortest=1, longest=99, **options):
    expected = {items: n for items, n in expected.items() if shortest <= len(items) <= longest}
    options |= {"min_length": shortest, "max_length": longest}
    table = fm.frequent_itemsets(data, **options).to_arrow()
    found = zip(map(tuple, table["items"].to_pylist()), table["count"].to_pylist(), strict=True)
    assert sorted(found) == sorted(expected.items())
    assert fm.stream_itemsets(data, n_threads=3, **options).read_all() == table
    assert fm.count_itemsets(data, **options) == Counter(map(len, expected))


@each_algorithm
@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@pytest.mark.parametrize(
    ("n_baskets", "n_items", "chance", "min_count"),
    [(40, 14, 0.5, 1), (64, 66, 0.1, 2), (300, 12, 0.6, 9), (900, 90, 0.02, 1)],
)
def test_small_frames(algorithm, kind, n_baskets, n_items, chance, min_count, monkeypatch):
    monkeypatch.setattr(workspace, "_FIRST_SIZE", 1)
    baskets = coin_flips(n_baskets, n_items, chance)
    weights = [1 + 2 * (row % 9 == 0) for row in range(n_baskets)]
    expected = frequent(baskets, min_count, weights=weights, kind=kind)
    data = fm.Transactions.from_lists(baskets, weights=weights)
    for lengths in [(1, 99), (1, 2), (4, 5)]:
        check(data, expected, *lengths, min_count=min_count, kind=kind, algorithm=algorithm)


@each_algorithm
def test_many_candidates_in_baskets_too_short_to_hold_two_of_them(algorithm):
    baskets = [list(pair) for pair in combinations(range(8), 2)] * 20
    check(baskets, frequent(baskets, 1), min_count=1, algorithm=algorithm)


@pytest.mark.parametrize("kind", ["all", "closed"])
def test_fixed_items_that_overflow_a_vector(kind):
    baskets = list(combinations(range(21), 20))
    expected = {items: 21 - size for size in (19, 20) for items in combinations(range(21), size)}
    check(baskets, expected, 19, min_count=1, kind=kind)


def test_optional_items_that_overflow_a_vector():
    baskets = [list(range(20)), list(range(2, 24)), list(range(0, 30, 2)), list(range(5, 29))]
    subsets = (part for one in baskets for size in (1, 2, 3) for part in combinations(one, size))
    check(baskets, Counter(subsets), 1, 3, min_count=1)


def test_a_small_result_keeps_no_large_page():
    found = fm.eclat(coin_flips(9000, 30, 0.3), min_count=2000)
    assert len(found) == 30
    assert sum(page.records.nbytes for page in found.rows._pages) < 10_000


@pytest.mark.parametrize("kind", ["all", "closed"])
@pytest.mark.parametrize("weight", [2**13 - 1, 2**13, 2**29 - 1, 2**29])
def test_supports_that_just_fill_a_lane(weight, kind):
    baskets = coin_flips(12, 20, 0.4)
    weights = [weight] * len(baskets)
    expected = frequent(baskets, 2 * weight, weights=weights, kind=kind)
    data = fm.Transactions.from_lists(baskets, weights=weights)
    check(data, expected, min_count=2 * weight, kind=kind, algorithm="fpgrowth")
