"""Every algorithm and option against brute force."""

import os
import pickle
from collections import Counter
from itertools import pairwise
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st

import fastmine as fm
from fastmine._kernels.search.records import Form
from fastmine.search import workspace
from tests.oracles import frequent

ALGORITHMS = ["apriori", "fpgrowth", "eclat"]
KINDS = ["all", "closed", "maximal"]

each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)
each_kind = pytest.mark.parametrize("kind", KINDS)

items = st.integers(0, 9)
weighted_baskets = st.lists(
    st.tuples(st.sets(items, max_size=8), st.sampled_from([1, 1, 1, 2, 7, 2**33])), max_size=30
)


def rows_of(table, *keys):
    columns = [table[name].to_pylist() for name in (*keys, "items", "count")]
    return [(*key, tuple(items), count) for *key, items, count in zip(*columns, strict=True)]


def best_first(rows):
    return sorted(rows, key=lambda row: (-row[1], row[0]))


def skewed(n_baskets, n_items, length, seed, skew=1.0):
    """Baskets with popular items, some of which come in fixed pairs."""
    rng = np.random.default_rng(seed)
    odds = np.arange(2, n_items + 2) ** -skew
    drawn = rng.choice(n_items, (n_baskets, length), p=odds / odds.sum()).tolist()
    baskets = [set(row[: rng.integers(length + 1)]) for row in drawn]
    return [sorted(basket | {-item for item in basket if item % 7 == 3}) for basket in baskets]


@each_algorithm
@settings(max_examples=400)
@given(
    rows=weighted_baskets,
    min_count=st.sampled_from([1, 2, 3, 5, 9, 2**33 + 1]),
    kind=st.sampled_from(KINDS),
    lengths=st.just((1, 99)) | st.tuples(st.integers(1, 7), st.integers(1, 7)).map(sorted),
    require=st.none() | st.sets(items, max_size=3),
    exclude=st.sets(items, max_size=2),
    top_k=st.none() | st.integers(1, 40),
)
@pytest.mark.filterwarnings("ignore:.* not among the items")
def test_all_options_together(algorithm, rows, min_count, kind, lengths, require, exclude, top_k):
    baskets, weights = [basket for basket, _ in rows], [weight for _, weight in rows]
    found = frequent([one - exclude for one in baskets], min_count, weights=weights, kind=kind)
    expected = best_first(
        (itemset, count)
        for itemset, count in found.items()
        if lengths[0] <= len(itemset) <= lengths[1] and (require is None or require & {*itemset})
    )[:top_k]

    data = fm.Transactions.from_lists(baskets, weights=weights)
    options = {"min_count": min_count, "kind": kind, "top_k": top_k, "algorithm": algorithm}
    options |= {"min_length": lengths[0], "max_length": lengths[1]}
    options |= {"require": require, "exclude": exclude}
    mined = rows_of(fm.frequent_itemsets(data, **options).to_arrow())
    assert (mined if top_k else best_first(mined)) == expected
    assert rows_of(fm.stream_itemsets(data, **options).read_all()) == mined
    assert fm.count_itemsets(data, **options) == Counter(len(itemset) for itemset, _ in expected)


SHAPES = {
    "even": (lambda: skewed(40000, 500, 5, seed=1, skew=0), 2),
    "very wide": (lambda: skewed(30000, 9000, 6, seed=2, skew=1.1), 2),
    "several words": (lambda: skewed(5000, 150, 8, seed=3, skew=0.6), 3),
    "dense": (lambda: skewed(12000, 12, 10, seed=4, skew=0.3), 4),
}


def forms_reached(data, **options):
    """The forms of the frames, as seen in the pauses of a search in short steps."""
    reached, advance = set(), workspace.Searcher.advance

    def advance_briefly(searcher, *arguments, work=None):
        status = advance(searcher, *arguments, work=2000)
        for parent, frame in pairwise(searcher.space.frames[: searcher.state["depth"] + 1]):
            reached.add(Form(frame["form"]).name)
            reached.add(Form(parent["form"]).name)
            if parent["form"] == frame["form"] == Form.TIDSETS:
                reached.add("RESTRICTED" if frame["stride"] == parent["stride"] else "CONDENSED")
        return status

    with mock.patch.object(workspace.Searcher, "advance", advance_briefly):
        for algorithm in ("eclat", "fpgrowth"):
            fm.count_itemsets(data, algorithm=algorithm, n_threads=1, **options)
    return reached


@pytest.mark.parametrize("heaviest", [1, 5])
@each_kind
@pytest.mark.slow
def test_larger_inputs_reach_every_form_of_frame(heaviest, kind):
    missed = {*Form.__members__, "RESTRICTED", "CONDENSED"} - {"EMPTY"}
    for make, min_count in SHAPES.values():
        baskets = make()
        weights = [1 + (row % 50 == 0) * (row // 50 % heaviest) for row in range(len(baskets))]
        expected = best_first(frequent(baskets, min_count, weights=weights, kind=kind).items())
        data = fm.Transactions.from_lists(baskets, weights=weights)
        missed -= forms_reached(data, min_count=min_count, kind=kind)
        for algorithm in ALGORITHMS:
            check_every_route(data, expected, min_count=min_count, kind=kind, algorithm=algorithm)
    assert missed <= {"BITMAP"}


@each_kind
@pytest.mark.parametrize(("n_items", "min_count"), [(30, 12), (511, 4), (1300, 3)])
def test_the_form_of_the_root_changes_no_row_nor_the_order(kind, n_items, min_count):
    """The form depends on the CPU."""
    baskets = skewed(2500, n_items, 9, seed=n_items, skew=0.8)
    data, tables = fm.Transactions.from_lists(baskets), []
    for form in (Form.BITMAP, Form.OCCURRENCES, Form.TIDSETS):
        with mock.patch("fastmine.search.root.root_form", return_value=form):
            tables.append(fm.eclat(data, min_count=min_count, kind=kind).to_arrow())
    assert tables[0] == tables[1] == tables[2]
    assert dict(rows_of(tables[0])) == frequent(baskets, min_count, kind=kind)


def check_every_route(data, expected, **options):
    table = fm.frequent_itemsets(data, n_threads=1, **options).to_arrow()
    assert best_first(rows_of(table)) == expected
    for n_threads in (2, 7):
        assert fm.frequent_itemsets(data, n_threads=n_threads, **options).to_arrow() == table
        assert fm.stream_itemsets(data, n_threads=n_threads, **options).read_all() == table
    for top_k in (5, 300, 2500):
        best = fm.frequent_itemsets(data, top_k=top_k, **options)
        assert rows_of(best.to_arrow()) == expected[:top_k]


@each_algorithm
@settings(max_examples=100)
@given(
    rows=st.lists(st.tuples(st.sampled_from("xyz"), st.lists(items, max_size=6)), min_size=1),
    kind=st.sampled_from(KINDS),
    top_k=st.none() | st.integers(1, 8),
)
@pytest.mark.filterwarnings("ignore:min_support=0.25 comes to a count of 1")
def test_each_group_has_its_own_threshold(algorithm, rows, kind, top_k):
    stores, baskets = zip(*rows, strict=True)
    table = pa.table({"store": stores, "skus": pa.array(baskets, pa.list_(pa.int64()))})
    data = fm.Transactions.from_table(table, item="skus", by="store")
    expected = []
    for store in sorted(set(stores)):
        own = [basket for where, basket in rows if where == store]
        found = best_first(frequent(own, -(-len(own) // 4), kind=kind).items())
        expected += [(store, *row) for row in found[:top_k]]
    mined = fm.frequent_itemsets(
        data, min_support=0.25, kind=kind, top_k=top_k, algorithm=algorithm
    )
    rows = rows_of(mined.to_arrow(), "store")
    assert sorted(rows) == sorted(expected)
    assert algorithm == "apriori" or [row[0] for row in rows] == [row[0] for row in expected]


@pytest.mark.parametrize("lengths", [(1, 18), (1, 4), (7, 9), (16, 18)])
def test_any_range_of_a_large_family_can_be_written(lengths):
    mined = fm.eclat([range(18)], min_count=1, min_length=lengths[0], max_length=lengths[1])
    rows = rows_of(mined.to_arrow())
    expected = [
        row for row in frequent([range(18)], 1).items() if lengths[0] <= len(row[0]) <= lengths[1]
    ]
    assert sorted(rows) == sorted(expected)
    for start in (1, 17, len(rows) // 3, len(rows) - 5):
        lists = mined.rows.block(start, start + 5).items.to_arrow().to_pylist()
        assert lists == [list(itemset) for itemset, _ in rows[start : start + 5]]


@each_algorithm
@pytest.mark.parametrize("length", [15, 16, 17, 31, 32, 33, 70, 300])
def test_long_closed_itemsets_come_out_in_label_order(algorithm, length):
    baskets = [list(range(length)), list(range(0, length, 2)), list(range(0, length, 3))]
    mined = fm.frequent_itemsets(baskets, min_count=1, kind="closed", algorithm=algorithm)
    expected = zip(map(tuple, [*baskets, range(0, length, 6)]), [1, 2, 2, 3], strict=True)
    assert sorted(rows_of(mined.to_arrow())) == sorted(expected)


def test_a_result_survives_pickling():
    mined = fm.frequent_itemsets([["a", "b"], ["a"]], min_count=1)
    stored, table = pickle.dumps(mined), mined.to_arrow()
    del mined
    assert pickle.loads(stored).to_arrow() == table


@pytest.mark.parametrize("seed", range(int(os.environ.get("FASTMINE_FUZZ_SEEDS", 12))))
def test_a_search_that_keeps_running_out_of_room(seed, monkeypatch):
    """Inputs too large for brute force, on which the algorithms must agree with each other."""
    rng = np.random.default_rng(seed)
    n_items, length = [(40, 25), (90, 40), (700, 45), (5000, 20)][seed % 4]
    baskets = skewed(rng.integers(50, 2500), n_items, length, seed, skew=rng.uniform(0.3, 1.3))
    weights = 1 + rng.integers(1000 if seed % 3 else 1, size=len(baskets)) ** 3
    data = fm.Transactions.from_lists(baskets, weights=weights)
    options = {"kind": KINDS[seed // 4 % 3], "min_count": data.total_weight // 3}
    while options["min_count"] > 2 and sum(fm.count_itemsets(data, **options).values()) < 3000:
        options["min_count"] = options["min_count"] * 9 // 10
    options["max_length"] = 4 if options["kind"] == "all" else None
    expected = fm.eclat(data, **options).sort().to_arrow()

    monkeypatch.setattr(workspace, "_FIRST_SIZE", 1)
    for algorithm in ALGORITHMS:
        found = fm.frequent_itemsets(data, algorithm=algorithm, n_threads=3, **options)
        assert found.sort().to_arrow() == expected
    sets = list(map(set, baskets))
    for itemset, count in rows_of(expected.take(rng.integers(len(expected), size=20))):
        assert count == weights[[basket.issuperset(itemset) for basket in sets]].sum()
