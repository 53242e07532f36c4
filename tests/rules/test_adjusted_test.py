"""The default test: its tail against exact convolution, and its error rate on placebos."""

import numpy as np
import pytest
from scipy import stats

import fastmine as fm
from fastmine._kernels.rules.stratified import Tables
from fastmine.rules.strata import tails
from tests.rules.shop import (
    holding,
    load,
    loyal_customers,
    order_lines,
    orders_of,
    shuffled_baskets,
    with_customers,
)


@pytest.mark.parametrize("is_lower", [False, True])
@pytest.mark.parametrize("largest", [30, 5000])
def test_the_tail_is_within_a_third_of_the_exact_one(largest, is_lower):
    random = np.random.default_rng(largest)
    for _ in range(25):
        totals = random.integers(2, largest, random.integers(1, 11))
        a, c = random.binomial(totals, random.random((2, len(totals))) ** random.integers(1, 8))
        chances = np.ones(1)
        for margins in zip(totals, a, c, strict=True):
            chances = np.convolve(
                chances, stats.hypergeom.pmf(range(min(margins[1:]) + 1), *margins)
            )
        exact = chances.cumsum() if is_lower else chances[::-1].cumsum()[::-1]
        counts = np.flatnonzero((chances > 1e-15) & (exact > 1e-15))
        rows = np.zeros(len(counts), np.int32)
        tables = Tables(np.array([a, c, totals], float), rows, rows + 1, rows + 2)
        found = tails(tables, counts * 1.0, np.ones(len(counts)), 1, is_lower=is_lower)
        np.testing.assert_allclose(found, exact[counts], rtol=1e-9 if len(totals) == 1 else 1 / 3)


@pytest.mark.parametrize("options", [{}, {"min_lift": 4}, {"min_confidence": 0.8}], ids=str)
def test_shuffled_baskets_give_no_finding(options):
    n_adjusted = n_fisher = 0
    for seed in range(20):
        baskets = shuffled_baskets(seed, 1500, 80)
        rules = fm.association_rules(baskets, min_count=8, max_length=3, **options)
        n_adjusted += len(rules.significant()) > 0
        n_fisher += len(rules.head(500).significant(test="fisher")) > 0
    assert n_adjusted <= 1
    assert n_fisher == 20


def test_planted_rules_are_found_and_nothing_else_is_shortlisted():
    baskets, random = shuffled_baskets(1), np.random.default_rng(0)
    baskets[:, 101] |= baskets[:, 100] & (random.random(len(baskets)) < 0.5)
    baskets[:, 90] |= baskets[:, 3] & baskets[:, 4]
    best = fm.association_rules(baskets, min_count=10, max_length=3).shortlist(
        rank_by="adjusted_lift"
    )
    rows = best.to_arrow().to_pylist()
    found = [set(row["antecedent"] + row["consequent"]) for row in rows]
    assert {100, 101} in found
    assert {3, 4, 90} in found
    assert all(one <= {3, 4, 90} or one == {100, 101} for one in found)


def test_one_customers_habit_is_no_finding():
    baskets = np.pad(shuffled_baskets(2, 2000, 30), ((0, 0), (0, 4)))
    customers = np.arange(2000) // 4
    baskets[:60, 30:32], customers[:60] = True, 0
    baskets[100:1600:25, 32:34] = True
    for data, expected in ((baskets, 4), (with_customers(baskets, customers), 2)):
        rules = fm.association_rules(data, min_count=50, max_length=2, antecedent=range(30, 34))
        found = rules.significant().sort("lift")
        assert len(found) == expected
    assert sorted(found.names()) == ["{32} => {33}", "{33} => {32}"]


def test_the_habits_of_many_customers_give_no_finding():
    n_known = n_unknown = 0
    for seed in range(20):
        baskets, customers = loyal_customers(seed)
        options = {"min_count": 10, "max_length": 2}
        rules = fm.association_rules(with_customers(baskets, customers), **options)
        n_known += len(rules.significant()) > 0
        n_unknown += len(fm.association_rules(baskets, **options).significant()) > 0
    assert n_known <= 1
    assert n_unknown == 20


def test_with_baskets_of_one_size_it_is_fishers_test():
    columns = np.random.default_rng(0).integers(3, size=(3, 200))
    data = fm.Transactions.from_attributes(dict(zip("abc", columns.cumsum(0), strict=True)), False)
    rules = fm.association_rules(data, min_count=3)
    assert len(rules.significant())
    assert rules.significant().to_arrow().equals(rules.significant(test="fisher").to_arrow())


def test_a_groups_short_list_does_not_depend_on_other_groups():
    baskets = shuffled_baskets(3, 1500, 40)
    baskets[:, 20] |= baskets[:, 3] & baskets[:, 4] & (np.arange(1500) % 3 == 0)
    orders, items = baskets.nonzero()

    def short_list(n_others):
        lines = {
            "order": np.r_[orders, np.arange(n_others)],
            "sku": np.r_[items, np.zeros(n_others, int)],
            "store": np.r_[0 * orders, 1 + np.arange(n_others)],
        }
        data = fm.Transactions.from_table(lines, basket="order", item="sku", by="store")
        return (
            fm.association_rules(data, min_count=8, max_length=3).shortlist(test="fisher").names()
        )

    assert short_list(0) == short_list(300) != []


def test_a_groups_correction_does_not_depend_on_other_groups():
    alone, other = shuffled_baskets(3, 1500, 40), shuffled_baskets(4, 1500, 200)
    alone[:, 20] |= alone[:, 3]

    def tested(*stores):
        store, orders, items = np.hstack(
            [np.insert(one.nonzero(), 0, at, axis=0) for at, one in enumerate(stores)]
        )
        lines = {"order": orders, "sku": items, "store": store}
        data = fm.Transactions.from_table(lines, basket="order", item="sku", by="store")
        rules = fm.association_rules(data, min_count=8, max_length=2).significant().sort()
        return rules.filter(rules["store"].to_numpy() == 0)["p_adjusted"].tolist()

    assert tested(alone, other) == pytest.approx(tested(alone), abs=0)
    assert tested(alone)


def test_only_other_baskets_lift_the_correction_for_the_search():
    lines = order_lines(5, 600, 30)
    lines["month"] = lines["order"] % 3
    by_store, by_month = (load(lines, by=by) for by in ("store", "month"))
    rules = fm.association_rules(by_store, min_count=3, min_lift=3).sort()
    again = rules.evaluate(load(lines, by="store"))
    assert (
        again.significant(1)["p_adjusted"].tolist() == rules.significant(1)["p_adjusted"].tolist()
    )
    assert not again.settings["held_out"]
    assert not rules.evaluate(by_month, per_group=True).settings["held_out"]
    held_out = rules.evaluate(load(order_lines(6, 600, 30), by="store")).significant(
        1, "bonferroni"
    )
    assert held_out.settings["held_out"]
    stores = held_out["store"].to_numpy()
    expected = np.minimum(held_out["p_value"] * np.bincount(stores)[stores], 1)
    assert held_out["p_adjusted"] == pytest.approx(expected)


def test_compare_counts_and_tests_as_fisher_does():
    first, second = order_lines(7), order_lines(8)
    a, b = load(first, customer=None), load(second, customer=None)
    rules = fm.association_rules(a, min_count=12).sort("lift")
    table = rules.compare(a, b)
    assert table["antecedent"].equals(rules["antecedent"])
    for row in table.to_pylist():
        cells = []
        for side, lines in (("a", first), ("b", second)):
            tries = holding(orders_of(lines), row["antecedent"])
            hits = len(holding(tries, row["consequent"]))
            assert (row[f"count_{side}"], row[f"confidence_{side}"]) == (hits, hits / len(tries))
            cells.append([hits, len(tries) - hits])
        sides = (stats.fisher_exact(cells, side).pvalue for side in ("less", "greater"))
        assert row["p_value"] == pytest.approx(min(2 * min(sides), 1))
    assert table["p_adjusted"].to_pylist() == pytest.approx(
        stats.false_discovery_control(table["p_value"])
    )


def test_random_splits_of_customers_do_not_differ_but_a_change_does():
    baskets, customers = loyal_customers(0, 1200, 30)
    data = with_customers(baskets, customers)
    rules, n_known, n_unknown = fm.association_rules(data, min_count=60, max_length=2), 0, 0
    for seed in range(20):
        in_a = (np.random.default_rng(seed).random(1200) < 0.5)[customers]
        halves = [with_customers(baskets[rows], customers[rows]) for rows in (in_a, ~in_a)]
        n_known += min(rules.compare(*halves)["p_adjusted"].to_pylist()) <= 0.05
        n_unknown += (
            min(rules.compare(baskets[in_a], baskets[~in_a])["p_adjusted"].to_pylist()) <= 0.05
        )
    assert n_known <= 1
    assert n_unknown == 20
    baskets[:, 1] |= baskets[:, 0] & in_a
    rules = fm.association_rules(baskets, min_count=20, max_length=2, antecedent=[0])
    table = rules.compare(with_customers(baskets[in_a], customers[in_a]), halves[1])
    assert [row["consequent"] for row in table.to_pylist() if row["p_adjusted"] <= 0.05] == [[1]]
