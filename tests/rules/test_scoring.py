"""prune, evaluate, recommend and cover."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import fastmine as fm
from fastmine.rules import counting_plan, pruning, recommending
from tests import rule_oracles as oracle
from tests.rule_cases import (
    basket_lists,
    by_store,
    pairs_of,
    random_baskets,
    rows_of,
    spelled,
    stores,
)

new_baskets = st.lists(st.lists(st.sampled_from("abcdefyz"), unique=True), min_size=1, max_size=8)
max_consequents = st.sampled_from([1, None])


def some_of(rules, seed):
    """About half of the rules, so that chains of ever shorter antecedents have gaps."""
    return rules.filter(np.random.default_rng(seed).random(len(rules)) < 0.5)


def assert_recommends(rules, table, baskets, k, by="confidence", store=None):
    every, usable = rows_of(rules), rows_of(rules, store)
    wanted = [
        (number, rank, *offer)
        for number, basket in enumerate(baskets)
        for rank, offer in enumerate(oracle.recommendations(usable, basket, k, by), 1)
    ]
    rows = (row for row in table.to_pylist() if row.get("store") == store)
    found = [(r["basket"], r["rank"], r["item"], r["score"], every[r["rule"]]) for r in rows]
    assert found == wanted


@given(stores, max_consequents, st.integers(0, 99))
def test_prune_equals_comparing_all_pairs(baskets_of, max_consequent, seed):
    rules = fm.association_rules(by_store(baskets_of), min_count=1, max_consequent=max_consequent)
    rules = some_of(rules, seed)
    for store in baskets_of:
        assert rows_of(rules.prune(), store) == oracle.pruned(rows_of(rules, store))


def test_prune_across_kernel_calls(monkeypatch):
    monkeypatch.setattr(pruning, "_RULES_AT_ONCE", 50)
    rules = fm.association_rules(random_baskets(500, 150, 12), min_count=3, min_confidence=0.4)
    assert len(rules) > 500
    assert rows_of(rules.prune()) == oracle.pruned(rows_of(rules))


def test_prune_keeps_the_more_general_of_equal_rules():
    rules = fm.association_rules(spelled("abc", "abc", "d"), min_count=1, consequent="c")
    assert sorted(pairs_of(rules)) == ["a>c", "ab>c", "b>c"]
    assert sorted(pairs_of(rules.prune())) == ["a>c", "b>c"]


@given(basket_lists, new_baskets, max_consequents)
def test_evaluate_equals_counting(baskets, others, max_consequent):
    rules = fm.association_rules(baskets, min_count=2, max_consequent=max_consequent)
    counted = rules.evaluate(others)
    assert rows_of(counted) == [oracle.counted(*rule[:2], others) for rule in rows_of(rules)]
    assert counted.n_transactions == len(others)


@given(stores, stores)
def test_evaluate_counts_within_groups(baskets_of, others_of):
    rules = fm.association_rules(by_store(baskets_of), min_count=2)
    counted = rules.evaluate(by_store(others_of))
    for store in baskets_of:
        others = others_of.get(store, [])
        wanted = [oracle.counted(*rule[:2], others) for rule in rows_of(rules, store)]
        assert rows_of(counted, store) == wanted


@pytest.mark.parametrize("heaviest", [None, 2, 2**40])
def test_evaluate_on_the_mined_baskets_changes_nothing(monkeypatch, heaviest):
    monkeypatch.setattr(counting_plan, "_BASKETS_AT_ONCE", 700)
    monkeypatch.setattr(counting_plan, "_MOST_TASK_COST", 20_000)
    weights = heaviest and np.random.default_rng(0).integers(1, heaviest + 1, 5000)
    baskets = fm.Transactions.from_lists(random_baskets(5000, 25, 10), weights)
    rules = fm.association_rules(baskets, min_support=0.004).with_measures("phi")
    assert rules.evaluate(baskets).to_arrow() == rules.to_arrow()


def test_rules_that_never_apply_sort_last_and_recommend_nothing():
    rules = fm.association_rules(spelled("ab"), min_count=1).evaluate(spelled("b"))
    assert pairs_of(rules.sort("confidence")) == ["b>a", "a>b"]
    assert len(rules.recommend(spelled("a"))) == 0
    assert len(rules.prune()) == 2


@given(
    basket_lists,
    new_baskets,
    st.integers(1, 7),
    st.sampled_from(["confidence", "lift", "count"]),
    max_consequents,
)
def test_recommend_equals_brute_force(baskets, others, k, by, max_consequent):
    rules = some_of(fm.association_rules(baskets, min_count=1, max_consequent=max_consequent), k)
    assert_recommends(rules, rules.recommend(others, k=k, rank_by=by), others, k, by)


@given(stores, stores)
def test_recommend_uses_the_rules_of_the_baskets_group(baskets_of, others_of):
    rules = fm.association_rules(by_store(baskets_of), min_count=2)
    table = rules.recommend(by_store(others_of), k=2)
    assert table.column_names == ["store", "basket", "rank", "item", "score", "rule"]
    for store, others in others_of.items():
        assert_recommends(rules, table, others, 2, store=store)


@pytest.mark.parametrize("k", [3, 10**12])
def test_recommend_over_many_tiles(monkeypatch, k):
    monkeypatch.setattr(recommending, "_CHOICES_PER_TASK", 2500)
    baskets = random_baskets(1500, 30, 8)
    rules = fm.association_rules(baskets, min_count=25, min_confidence=0.1)
    assert_recommends(rules, rules.recommend(baskets, k=k), baskets, k)


def test_recommend_skips_held_and_unseen_items():
    baskets = spelled(*["abc"] * 6, *["ab"] * 3, "a")
    rules = fm.association_rules(baskets, min_count=1, antecedent="a")
    table = rules.recommend(spelled("a", "ab", "z")).select(["basket", "item", "score"])
    assert table.to_pydict() == {"basket": [0, 0, 1], "item": [*"bcc"], "score": [0.9, 0.6, 0.6]}


def test_recommend_gives_basket_ids_and_matches_labels_by_text():
    rules = fm.association_rules([["7", "8"]], min_count=1)
    orders = pa.table({"order": ["x", "y"], "sku": [8, 7]})
    table = rules.recommend(fm.Transactions.from_table(orders, basket="order", item="sku"))
    assert table.select(["basket", "item"]).to_pydict() == {"basket": [*"xy"], "item": [*"78"]}


def test_baskets_in_other_terms_are_pointed_out():
    rules = fm.association_rules(spelled("ab"), min_count=1)
    with pytest.warns(fm.DataWarning, match="same labels"):
        rules.recommend([range(20)])
    grouped = fm.association_rules(by_store({"east": spelled("ab")}), min_count=1)
    for call in (grouped.recommend, grouped.evaluate):
        with pytest.raises(fm.InputError, match=r"by=\['store'\]"):
            call(spelled("a"))


@given(basket_lists, new_baskets)
def test_cover_marks_the_baskets_that_hold_each_itemset(baskets, others):
    itemsets = fm.frequent_itemsets(baskets, min_count=2)
    sets = itemsets.to_arrow()["items"].to_pylist()
    weighted = fm.Transactions.from_lists(others, [3] * len(others))
    cover = itemsets.cover(weighted)
    assert cover.format == "csr"
    assert cover.toarray().tolist() == [[set(s) <= set(basket) for s in sets] for basket in others]


def test_cover_over_many_tiles_and_groups():
    baskets = by_store({store: random_baskets(3000, 9, 8, seed=store) for store in (1, 2)})
    itemsets = fm.frequent_itemsets(baskets, min_support=0.05)
    cover, table = itemsets.cover(baskets), itemsets.to_arrow()
    assert cover.sum(axis=0).A1.tolist() == table["count"].to_pylist()
    assert cover[:3000][:, table["store"].to_numpy() == 2].nnz == 0


@pytest.mark.filterwarnings("error")
def test_relabelled_results_take_baskets_under_either_labels():
    baskets, names = spelled("abc", "ab", "ad", "a"), {"a": "z", "c": "y"}
    renamed = [[names.get(item, item) for item in basket] for basket in baskets]
    itemsets = fm.frequent_itemsets(baskets, min_count=1).relabel(names)
    rules = fm.association_rules(baskets, min_count=1).relabel(names)
    for data in (baskets, renamed):
        assert rows_of(rules.evaluate(data)) == rows_of(rules)
        assert rules.recommend(data[3:])["item"].to_pylist() == ["b", "d", "y"]
        assert itemsets.cover(data).sum(axis=0).tolist() == [itemsets.column("count").tolist()]


def test_measures_may_come_as_a_list():
    rules = fm.association_rules(spelled("ab"), min_count=1).with_measures(["phi", "cosine"])
    assert rules.schema.names[-2:] == ["phi", "cosine"]
