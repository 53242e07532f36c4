"""What Itemsets and Rules share."""

import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import fastmine as fm
from tests import rule_oracles as oracle
from tests.rule_cases import basket_lists, by_store, pairs_of, random_baskets, rows_of, spelled


def itemsets_of(itemsets):
    table = itemsets.to_arrow()
    return list(zip(table["items"].to_pylist(), table["count"].to_pylist(), strict=True))


@pytest.fixture
def rules():
    return fm.association_rules(spelled("ab", "ab", "ac", "b"), min_count=1)


@given(
    basket_lists,
    st.sampled_from(["confidence", "lift", "support", "consequent_count"]),
    st.integers(0, 40),
)
def test_sorted_rules_break_ties_by_count_then_labels(baskets, by, n):
    rules = fm.association_rules(baskets, min_count=1, max_consequent=None)
    wanted = oracle.best_first(rows_of(rules), by)
    assert rows_of(rules.sort(by)) == wanted
    assert rows_of(rules.sort("antecedent_count").sort(by).head(n)) == wanted[:n]


@pytest.mark.parametrize("by", ["count", "support"])
@pytest.mark.parametrize(("n_items", "longest", "kind"), [(5000, 9, "all"), (40, 35, "closed")])
def test_sorting_many_and_long_itemsets(by, n_items, longest, kind):
    itemsets = fm.frequent_itemsets(random_baskets(60, n_items, longest), min_count=1, kind=kind)
    wanted = sorted(itemsets_of(itemsets), key=lambda row: (-row[1], row[0]))
    assert len(wanted) > 2000
    assert itemsets_of(itemsets.sort(by)) == wanted
    assert itemsets_of(itemsets.sort(by).head(1500)) == wanted[:1500]


@pytest.mark.parametrize("descending", [False, True])
def test_sorting_by_integers_of_any_size(descending):
    numbers = [0, -(2**63), 2**63 - 1]
    itemsets = fm.frequent_itemsets([["a", "b"]], min_count=1).with_columns(n=numbers)
    assert itemsets.sort("n", descending)["n"].tolist() == sorted(numbers, reverse=descending)


def test_sorting_many_rules_by_a_signed_measure():
    rules = fm.association_rules(random_baskets(300, 15, 7), min_count=2, max_consequent=2)
    rows = rules.with_measures("leverage").to_arrow().to_pylist()
    rows.sort(key=lambda r: (-r["leverage"], -r["count"], r["antecedent"], r["consequent"]))
    assert rules.sort("leverage").with_measures("leverage").to_arrow().to_pylist() == rows
    assert rows[-1]["leverage"] < 0 < rows[0]["leverage"]


def test_groups_have_their_own_support_and_head():
    baskets = by_store({"west": spelled("a", "b", "b", "b"), "east": spelled("ab", "a")})
    best = fm.frequent_itemsets(baskets, min_count=1).sort("support")
    assert best.to_arrow()["support"].to_pylist() == [1, 0.75, 0.5, 0.5, 0.25]
    assert best.head(1, per_group=True).to_arrow().to_pylist() == [
        {"store": "east", "items": ["a"], "count": 2, "support": 1},
        {"store": "west", "items": ["b"], "count": 3, "support": 0.75},
    ]


def test_chunks_make_up_the_same_table(monkeypatch):
    itemsets = fm.frequent_itemsets(random_baskets(300, 15, 7), min_count=2, n_threads=3)
    results = itemsets, itemsets.sort("count"), itemsets.rules()
    tables = [one.to_arrow() for one in results]
    monkeypatch.setattr("fastmine.api.table.BATCH_ROWS", 100)
    for one, table in zip(results, tables, strict=True):
        assert one.to_arrow()["count"].num_chunks > 1
        assert one.to_arrow() == pa.Table.from_batches(one.batches()) == table


@pytest.mark.parametrize(
    "kind", [list, np.array, pa.array, pd.Series, pl.Series, lambda m: pa.chunked_array([m])]
)
def test_filter_takes_any_boolean_column(rules, kind):
    mask = [rule.count == 2 for rule in rows_of(rules)]
    assert sorted(pairs_of(rules.filter(kind(mask)))) == ["a>b", "b>a"]


@pytest.mark.parametrize("mask", [[True], [0, 1, 2, 3], np.ones(4), "lift > 1", True, None])
def test_filter_refuses_anything_else(rules, mask):
    with pytest.raises(fm.InputError, match="one boolean for each"):
        rules.filter(mask)


def test_frames_and_streams(rules):
    rows = rules.to_arrow().to_pylist()
    assert rules.to_pandas(items="arrow").to_dict("records") == rules.to_polars().to_dicts() == rows
    assert pa.table(rules).to_pylist() == rows
    if hasattr(pl.DataFrame, "__arrow_c_stream__"):  # From Polars 1.3
        assert pl.DataFrame(rules).to_dicts() == rows
    assert duckdb.sql("select sum(count) from rules").fetchall() == [(6,)]
    assert list(rules.head(0).to_pandas()) == rules.head(0).to_polars().columns == list(rows[0])


def test_results_are_immutable_and_can_be_pickled(rules):
    with pytest.raises(ValueError, match="read-only"):
        rules.column("count")[0] = 9
    frame = rules.to_pandas()
    frame.loc[0, "count"] = 9
    assert rules.column("count")[0] != 9
    for one in (rules.sort("lift"), fm.frequent_itemsets(spelled("abc"), min_count=1)):
        assert pickle.loads(pickle.dumps(one)).to_arrow() == one.to_arrow()


def test_previews_keep_labels_as_text():
    itemsets = fm.frequent_itemsets([["<b>", "\x1b[2J", "c", "d"]], min_count=1).sort("count")
    text, page = repr(itemsets), itemsets._repr_html_()
    assert text.startswith("15 itemsets from 1 basket\n")
    assert text.endswith("... and 5 more")
    assert "{\\x1b[2J, <b>}" in text
    assert "<b>" not in page
    assert "&lt;b&gt;" in page


def test_a_group_column_cannot_hide_a_result_column():
    table = pa.table({"count": [1], "items": [["a"]]})
    baskets = fm.Transactions.from_table(table, item="items", by="count")
    with pytest.raises(fm.InputError, match="'count'"):
        fm.frequent_itemsets(baskets, min_count=1).to_arrow()


PRODUCTS = {"sku": [1, 2, 3, 4], "name": ["tea", "milk", None, "jam"]}


@pytest.mark.parametrize(
    "mapping",
    [
        {"1": "tea", "2": "milk"},
        pa.table(PRODUCTS),
        pl.DataFrame(PRODUCTS),
        pd.DataFrame(PRODUCTS).iloc[[3, 0, 2, 1]],
        pd.DataFrame(PRODUCTS).set_index("sku")["name"],
    ],
)
@pytest.mark.parametrize("label", [int, str])
def test_relabel_equals_mining_the_names(mapping, label):
    baskets = [[1, 2, 3], [1, 2], [2, 3], [1]]
    named = [[{1: "tea", 2: "milk", 3: "3"}[item] for item in basket] for basket in baskets]
    baskets = [list(map(label, basket)) for basket in baskets]
    found, wanted = (fm.frequent_itemsets(b, min_count=1, kind="maximal") for b in (baskets, named))
    assert itemsets_of(found.relabel(mapping)) == itemsets_of(wanted)
    wanted_rules = rows_of(wanted.rules().sort("lift"))
    assert rows_of(found.rules().relabel(mapping).sort("lift")) == wanted_rules
    twice = found.relabel(mapping).relabel({"tea": "a"}).relabel({"a": "tea"})
    assert rows_of(twice.rules().sort("lift")) == wanted_rules


def test_relabel_never_merges_items(rules):
    with pytest.warns(fm.DataWarning, match="same label"):
        named = rules.relabel({"a": "mug", "b": "mug"})
    assert (("mug (a)",), ("mug (b)",)) in [rule[:2] for rule in rows_of(named)]


def test_relabel_points_out_a_wrong_mapping(rules):
    with pytest.warns(fm.DataWarning, match="No item"):
        rules.relabel({"A": "x"})
    with pytest.warns(fm.DataWarning, match="several"):
        rules.relabel(pa.table({"old": ["a", "a"], "new": ["x", "y"]}))
    for mapping in (["x"], pa.table({"sku": [1], "price": [2], "name": ["x"]})):
        with pytest.raises(fm.InputError, match="two columns"):
            rules.relabel(mapping)
