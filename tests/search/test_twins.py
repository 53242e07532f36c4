"""Searches among the items of vast baskets."""

from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import fastmine as fm
from fastmine.search import job
from tests.oracles import frequent


def best(data, **options):
    table = fm.frequent_itemsets(data, **options).to_arrow()
    return list(zip(table["items"].to_pylist(), table["count"].to_pylist(), strict=True))


ITEMS = st.integers(0, 9)
ROWS = st.lists(
    st.tuples(st.sets(ITEMS, min_size=7) | st.sets(ITEMS, max_size=2), st.integers(1, 3)),
    min_size=1,
    max_size=4,
)
LENGTHS = st.tuples(st.integers(1, 4), st.integers(1, 10)).map(sorted)


@given(ROWS, LENGTHS, st.integers(1, 5), st.sets(ITEMS, max_size=1))
@pytest.mark.filterwarnings("ignore:.* not among the items")
def test_leaving_late_twins_out_changes_nothing(rows, lengths, top_k, exclude):
    baskets, weights = zip(*rows, strict=True)
    found = frequent([basket - exclude for basket in baskets], 1, weights=weights)
    wanted = [(sorted(one), n) for one, n in found.items() if lengths[0] <= len(one) <= lengths[1]]
    wanted.sort(key=lambda row: (-row[1], row[0]))
    data = fm.Transactions.from_lists(list(baskets), list(weights))
    options = {"min_length": lengths[0], "max_length": lengths[1], "exclude": exclude}
    with mock.patch("fastmine.search.twins._LEAST_KEPT", 0):
        assert best(data, top_k=top_k, **options) == wanted[:top_k]


@pytest.mark.parametrize("algorithm", ["eclat", "fpgrowth", "apriori"])
@given(ROWS, LENGTHS, st.sampled_from(["closed", "maximal"]), st.integers(1, 3), st.sets(ITEMS))
@pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
def test_outranked_twins_own_nothing(algorithm, rows, lengths, kind, min_count, require):
    baskets, weights = zip(*rows, strict=True)
    require &= set().union(*baskets)
    wanted = [
        (sorted(one), n)
        for one, n in frequent(baskets, min_count, weights=weights, kind=kind).items()
        if lengths[0] <= len(one) <= lengths[1] and (not require or require & set(one))
    ]
    data = fm.Transactions.from_lists(list(baskets), list(weights))
    options = {"min_length": lengths[0], "max_length": lengths[1], "require": require or None}
    with mock.patch("fastmine.search.twins._LEAST_KEPT", 0):
        found = best(data, min_count=min_count, kind=kind, algorithm=algorithm, **options)
    assert sorted(found) == sorted(wanted)


@pytest.mark.parametrize("algorithm", ["eclat", "fpgrowth", "apriori"])
def test_the_closed_itemsets_of_one_vast_basket(algorithm):
    found = best([range(50_000), [1, 2]], top_k=10, kind="closed", algorithm=algorithm)
    assert found == [([1, 2], 2), (list(range(50_000)), 1)]


@pytest.fixture
def megabytes(monkeypatch):
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "20MB")


@pytest.mark.parametrize("algorithm", ["eclat", "fpgrowth", "apriori"])
@pytest.mark.parametrize("n_items", [5000, 100_000])
def test_one_vast_basket(megabytes, algorithm, n_items):
    wanted = [([1], 2), ([1, 2], 2), ([2], 2), *((list(range(n)), 1) for n in range(1, 98))]
    assert best([range(n_items), [1, 2]], top_k=100, algorithm=algorithm) == wanted


def test_baskets_that_are_too_short_to_matter(megabytes):
    baskets = [range(5000), *([item] * 2 for item in range(0, 5000, 2))]
    assert best(baskets, top_k=9, min_length=2) == [(list(range(n)), 1) for n in range(2, 11)]


def test_a_group_that_is_one_order(megabytes):
    table = pa.table({"store": ["a", "b", "b"], "skus": [list(range(2000)), [5, 1999], [1999]]})
    data = fm.Transactions.from_table(table, item="skus", by="store")
    prefixes = [(list(range(n)), 1) for n in range(1, 101)]
    assert best(data, top_k=100) == [*prefixes, ([1999], 2), ([5], 1), ([5, 1999], 1)]


@pytest.mark.parametrize("max_results", [100, None])
def test_rules_may_use_a_late_twin(max_results):
    rules = fm.association_rules(
        [range(1500)], top_k=2, max_length=2, consequent=1499, max_results=max_results
    )
    assert rules.to_arrow()["antecedent"].to_pylist() == [[0], [1]]


def test_the_closed_itemsets_of_vast_baskets_that_overlap():
    baskets = [range(start, start + 9000) for start in (0, 3000, 6000)]
    table = fm.frequent_itemsets(baskets, top_k=3, kind="closed").to_arrow()
    assert table["count"].to_pylist() == [3, 2, 2]
    spans = [(6000, 9000), (3000, 9000), (6000, 12_000)]
    assert table["items"].to_pylist() == [list(range(*span)) for span in spans]


def test_top_k_of_long_baskets_is_found_without_their_rare_items():
    """Twins make few closed itemsets, so the first try falls short."""
    rng = np.random.default_rng(0)
    common = (rng.random((200, 40)) < np.linspace(0.9, 0.5, 40)).repeat(10, axis=1)
    baskets = np.hstack([common, rng.random((200, 1000)) < 0.05])
    with mock.patch.object(job, "search_best", wraps=job.search_best) as spy:
        best = fm.frequent_itemsets(baskets, top_k=2000, kind="closed")
    assert [len(call.args[0].ranking) <= 512 for call in spy.call_args_list] == [True, True]
    least = int(best.column("count").min())
    every = fm.frequent_itemsets(baskets, min_count=least, kind="closed")
    assert best.to_arrow() == every.sort("count").head(2000).to_arrow()
