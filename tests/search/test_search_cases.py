"""Inputs on which miners are known to go wrong, and published results."""

import csv
from functools import cache
from itertools import combinations
from math import comb
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, strategies as st

import fastmine as fm
from fastmine.search.query import count_for

each_algorithm = pytest.mark.parametrize("algorithm", ["apriori", "fpgrowth", "eclat"])


def mined(baskets, **options):
    table = fm.frequent_itemsets([list(basket) for basket in baskets], **options).to_arrow()
    return {"".join(row["items"]): row["count"] for row in table.to_pylist()}


@each_algorithm
@pytest.mark.parametrize("support", [0.07, np.float32(0.07)])
def test_a_support_that_is_met_exactly(algorithm, support):
    found = mined(["ab"] * 7 + ["c"] * 93, min_support=support, algorithm=algorithm)
    assert found == {"a": 7, "b": 7, "ab": 7, "c": 93}


@given(st.integers(1, 2**53), st.floats(0, 1, exclude_min=True), st.booleans())
def test_the_threshold_is_the_smallest_count_that_reaches_the_support(total, support, is_exact):
    support = max(round(support * total), 1) / total if is_exact else support
    count = count_for(support, total)
    assert (count - 1) / total < support <= count / total


def test_both_thresholds_hold():
    baskets = ["xy", "x", "z", "z", "x"]
    assert mined(baskets, min_support=0.4, min_count=1) == {"x": 3, "z": 2}
    assert mined(baskets, min_support=0.1, min_count=3) == {"x": 3}


@each_algorithm
def test_an_item_in_every_basket_is_ordinary(algorithm):
    assert mined(["ab", "a"], min_support=1, algorithm=algorithm) == {"a": 2}


@each_algorithm
@pytest.mark.parametrize("baskets", [["a", "b", "c", "d"], ["", ""], []])
def test_an_empty_result_has_the_usual_schema(algorithm, baskets):
    found = fm.frequent_itemsets(list(map(list, baskets)), min_support=0.5, algorithm=algorithm)
    assert len(found) == 0
    assert found.to_arrow().column_names == ["items", "count", "support"]


@each_algorithm
def test_a_chain_of_many_items(algorithm):
    baskets = [[i, i + 1] for i in range(200_000)]
    assert fm.count_itemsets(baskets, min_count=1, algorithm=algorithm) == {1: 200_001, 2: 200_000}


@each_algorithm
def test_one_long_basket(algorithm):
    options = {"min_count": 1, "algorithm": algorithm}
    assert len(fm.frequent_itemsets([range(11)], **options)) == 2047
    with pytest.raises(fm.TooManyResults, match=r"basket, number 2, has 40 frequent items"):
        fm.frequent_itemsets([[0], range(40)], **options)
    assert sum(fm.count_itemsets([range(40)], **options).values()) == 2**40 - 1
    assert fm.count_itemsets([range(300)], **options)[150] == comb(300, 150)
    maximal = fm.frequent_itemsets([range(40)], kind="maximal", **options)
    assert maximal.to_arrow()["items"].to_pylist() == [list(range(40))]


@each_algorithm
@pytest.mark.parametrize("lengths", [(1, 60), (3, 5), (58, 60)])
def test_top_k_among_more_ties_than_could_be_listed(algorithm, lengths):
    shortest, longest = lengths
    best = fm.frequent_itemsets(
        [range(60)], top_k=4, min_length=shortest, max_length=longest, algorithm=algorithm
    )
    first = list(range(shortest))
    expected = {
        (1, 60): [[0], [0, 1], [0, 1, 2], [0, 1, 2, 3]],
        (3, 5): [first, [*first, 3], [*first, 3, 4], [*first, 3, 5]],
        (58, 60): [first, [*first, 58], [*first, 58, 59], [*first, 59]],
    }
    assert best.to_arrow()["items"].to_pylist() == expected[lengths]


@given(
    st.lists(
        st.tuples(st.sampled_from("xy"), st.sets(st.integers(0, 11), min_size=7)),
        min_size=1,
        max_size=3,
    ),
    st.tuples(st.integers(1, 12), st.integers(1, 12)).map(sorted),
    st.integers(1, 30),
)
def test_large_ties_are_cut_in_label_order(rows, lengths, top_k):
    table = pa.table({"store": [row[0] for row in rows], "skus": [list(row[1]) for row in rows]})
    data = fm.Transactions.from_table(table, item="skus", by="store")
    options = {"min_count": 1, "min_length": lengths[0], "max_length": lengths[1]}
    expected = fm.frequent_itemsets(data, **options).sort().head(top_k, per_group=True)
    with mock.patch.multiple(
        "fastmine.search.best_members", _FEW_ENTRIES=0, _SPARE_ENTRIES=0, _ENTRIES_PER_PLACE=0
    ):
        assert fm.frequent_itemsets(data, top_k=top_k, **options).to_arrow() == expected.to_arrow()


@pytest.mark.parametrize("algorithm", ["fpgrowth", "eclat"])
def test_maximal_sets_are_found_where_even_closed_ones_are_too_many(algorithm):
    baskets = [list(range(50)), *map(list, combinations(range(50), 49)), [0, 50], [1, 50]]
    found = fm.frequent_itemsets(baskets, min_count=1, kind="maximal", algorithm=algorithm)
    assert sorted(found.to_arrow()["items"].to_pylist()) == [list(range(50)), [0, 50], [1, 50]]


@each_algorithm
def test_the_limit_is_inclusive(algorithm):
    options = {"min_count": 1, "algorithm": algorithm}
    assert len(mined(["abc", "cd"], max_results=9, **options)) == 9
    with pytest.raises(fm.TooManyResults, match="max_results=8"):
        mined(["abc", "cd"], max_results=8, **options)
    with pytest.raises(fm.TooManyResults, match="max_results=8"):
        mined(["abc", "cd"], max_results=8, top_k=10**12, **options)


@each_algorithm
def test_a_large_search_is_counted_before_it_stores_more(algorithm, monkeypatch):
    from fastmine.search import limits

    monkeypatch.setitem(limits._TRUSTED_BYTES, algorithm, 0)
    coins = np.random.default_rng(0).random((3000, 24)) < 0.5
    n_itemsets = sum(fm.count_itemsets(coins, min_count=40).values())
    options = {"min_count": 40, "algorithm": algorithm}
    assert len(fm.frequent_itemsets(coins, max_results=n_itemsets, **options)) == n_itemsets
    with pytest.raises(fm.TooManyResults):
        fm.frequent_itemsets(coins, max_results=n_itemsets - 1, **options)


def test_a_basket_past_the_limit_is_refused():
    baskets = [[0], range(70_000)]
    with pytest.raises(fm.InputError, match="Basket number 2 has 70,000 frequent items"):
        fm.frequent_itemsets(baskets, min_count=1, kind="closed")
    assert len(fm.frequent_itemsets(baskets, min_count=2)) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give a threshold"),
        ({"min_support": 0}, "above 0"),
        ({"min_support": 20}, "use min_count"),
        ({"min_support": float("nan")}, "min_support"),
        ({"min_support": "0.1"}, "min_support"),
        ({"min_count": 0.5}, "min_count must be a whole number"),
        ({"top_k": 0}, "top_k"),
        ({"top_k": 3, "kind": "maximal"}, "depends on the threshold"),
        ({"min_count": 1, "kind": "shut"}, "kind must be one of"),
        ({"min_count": 1, "algorithm": "lcm"}, "algorithm must be one of"),
        ({"min_count": 1, "min_length": 3, "max_length": 2}, "below min_length"),
        ({"min_count": 1, "n_threads": 0}, "n_threads"),
        ({"min_count": 1, "require": [1]}, "items in require"),
    ],
)
def test_bad_options_are_named(options, message):
    for search in (fm.frequent_itemsets, fm.count_itemsets, fm.stream_itemsets):
        with pytest.raises(fm.InputError, match=message):
            search([["a"]], **options)


def test_a_misspelt_item_is_pointed_out():
    with pytest.warns(fm.DataWarning, match="mlik"):
        assert mined(["ab"], min_count=1, require="mlik") == {}


def test_the_result_says_what_ran():
    assert fm.frequent_itemsets([["a"]], min_count=1).settings["algorithm"] == "eclat"
    assert fm.apriori([["a"]], min_count=1).settings["algorithm"] == "apriori"


@pytest.mark.parametrize(
    "labels",
    [
        pa.array([-5, 7], pa.int8()),
        pa.array([1, 2], pa.int32()),
        pa.array([3, 2**64 - 1], pa.uint64()),
        pa.array([0.5, 2.5]),
        pa.array(["x" * 100, "é"]),
        pa.array([b"\x00", b"\xff"]),
    ],
)
def test_labels_keep_their_values(labels):
    column = pa.ListArray.from_arrays([0, 2], labels)
    found = fm.frequent_itemsets(fm.Transactions.from_lists(column), min_count=1, min_length=2)
    assert found.to_arrow()["items"].to_pylist() == [labels.to_pylist()]


@cache
def fimi(folder, name):
    return fm.read_transactions(folder / "fimi" / f"{name}.dat.gz")


@each_algorithm
def test_the_published_results(public_data, algorithm):
    rows = list(csv.DictReader((public_data / "fimi" / "expected.csv").read_text().splitlines()))
    assert len(rows) == 54
    for row in rows:
        data, options = fimi(public_data, row["dataset"]), {"kind": row["kind"]}
        options |= {"min_count": int(row["min_count"]), "algorithm": algorithm}
        table = fm.frequent_itemsets(data, **options).to_arrow()
        sums = pc.sum(table["count"]), pc.sum(pc.list_value_length(table["items"]))
        expected = [int(row[name]) for name in ("itemsets", "sum_of_counts", "sum_of_lengths")]
        assert [len(table), *(total.as_py() for total in sums)] == expected, row
