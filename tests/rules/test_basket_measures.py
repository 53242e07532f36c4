"""`value`, `customers` and `adjusted_lift`, against plain Python."""

import io

import numpy as np
import pytest

import fastmine as fm
from tests.rules.shop import holding, load, order_lines, orders_of, shuffled_baskets

FORMS = [{}, {"weight": "repeats"}, {"by": "store"}, {"weight": "repeats", "by": "store"}]


def items_of(row):
    return row.get("items") or row["antecedent"] + row["consequent"]


@pytest.mark.parametrize("columns", FORMS, ids=str)
@pytest.mark.parametrize("mine", [fm.frequent_itemsets, fm.association_rules])
def test_value_and_customers(mine, columns):
    lines = order_lines(0, n_orders=2500 if len(columns) == 2 else 150, n_items=5)  # Several tiles
    found = mine(load(lines, **columns), min_count=2).with_measures("value", "customers")
    orders, rows = orders_of(lines, **columns), found.to_arrow().to_pylist()
    assert len(rows) > 20
    for row in rows:
        held = holding(orders, items_of(row), row.get("store"))
        assert row["value"] == sum(
            one.weight * one.values[i] for one in held for i in items_of(row)
        )
        assert row["customers"] == len({one.customer for one in held})


@pytest.mark.parametrize("columns", FORMS, ids=str)
def test_adjusted_lift(columns):
    lines = order_lines(1, n_items=14)
    rules = fm.association_rules(
        load(lines, **columns), min_count=4, max_consequent=2, max_length=3
    )
    orders = orders_of(lines, **columns)
    classes = [[one for one in orders if len(one.values).bit_length() == n] for n in range(1, 5)]
    for row in rules.with_measures("adjusted_lift").to_arrow().to_pylist()[::7]:
        expected = 0
        for like in classes:
            a, c, n = (
                sum(one.weight for one in holding(like, side, row.get("store")))
                for side in (row["antecedent"], row["consequent"], [])
            )
            expected += a * c / max(n, 1)
        assert row["adjusted_lift"] == pytest.approx(row["count"] / expected)


def test_adjusted_lift_is_near_1_where_size_alone_makes_lift():
    rules = fm.association_rules(shuffled_baskets(0), min_count=20, max_length=2)
    assert np.median(rules["lift"]) > 1.6
    assert 0.9 < np.median(rules["adjusted_lift"]) < 1.1


@pytest.mark.parametrize("name", ["value", "customers", "adjusted_lift"])
def test_each_ranks_shows_and_reopens(name):
    data = load(order_lines(2), by="store")
    rules = fm.association_rules(data, min_count=2)
    best = fm.association_rules(data, min_count=2, top_k=5, rank_by=name)
    expected = rules.with_measures(name).sort(name).head(5, per_group=True)
    assert best.to_arrow().to_pylist() == expected.to_arrow().to_pylist()
    assert rules.sort(name).to_arrow() == rules.with_measures(name).sort(name).to_arrow()
    for stored in (best, rules):
        stored.write(file := io.BytesIO(), format="parquet")
        reopened = fm.read_rules(io.BytesIO(file.getvalue()))
        assert reopened.to_arrow().equals(stored.to_arrow())
    with pytest.raises(fm.InputError, match="data="):
        reopened.column(name)
    with pytest.raises(fm.InputError, match="its counts differ"):
        reopened.with_measures(name, data=load(order_lines(3), by="store"))
    assert reopened.with_measures(name, data=data)[name].tolist() == rules[name].tolist()


def test_they_follow_relabel_and_evaluate():
    first, second = load(order_lines(4)), load(order_lines(5))
    rules = fm.association_rules(first, min_count=20)
    renamed = rules.relabel({"i1": "z", "i2": "i1"})
    assert renamed["value"].tolist() == rules["value"].tolist()
    again = rules.with_measures("value").evaluate(second)
    there = fm.association_rules(second, min_count=1)
    value_of = dict(zip(there.names(), there["value"], strict=True))
    assert again.to_arrow()["value"].to_pylist() == [
        value_of.get(name, 0) for name in again.names()
    ]
    assert "value" not in again.evaluate(second.to_arrow()).schema.names


@pytest.mark.parametrize("columns", [{}, {"by": "store"}], ids=str)
@pytest.mark.parametrize("mine", [fm.frequent_itemsets, fm.association_rules])
def test_min_customers(mine, columns):
    data = load(order_lines(6), **columns)
    every = mine(data, min_count=1).with_measures("customers").sort("count")
    expected = every.filter(every["customers"] >= 9)
    assert 0 < len(expected) < (every["count"] >= 9).sum()
    assert mine(data, min_customers=9).sort("count").to_arrow().equals(expected.to_arrow())
    ranking = {"rank_by": "count"} if mine is fm.association_rules else {}
    top = mine(data, min_customers=9, top_k=7, **ranking)
    assert top.names() == expected.head(7, per_group=True).names()


def test_top_k_passes_over_the_frequent_itemsets_of_few_customers():
    lines = [(n, sku, "a") for n in range(9) for sku in "pqrs"] + [(9, "z", "b"), (10, "z", "c")]
    table = dict(zip(["order", "sku", "card"], zip(*lines, strict=True), strict=True))
    assert fm.frequent_itemsets(load(table, value=None), min_customers=2, top_k=1).names() == [
        "{z}"
    ]


@pytest.mark.parametrize("kind", ["all", "closed"])
def test_top_k_does_not_list_the_habits_of_one_customer(kind):
    lines = [(n, f"own {sku}", "a", "north") for n in range(3) for sku in range(60)]
    lines += [(0, "z", "a", "north"), (3, "z", "b", "north"), (3, "y", "b", "north")]
    lines += [(n, f"own {sku}", "b", "south") for n in (4, 5) for sku in range(60)]
    table = dict(zip(["order", "sku", "card", "store"], zip(*lines, strict=True), strict=True))
    data = load(table, value=None, by="store")
    found = fm.frequent_itemsets(data, min_customers=2, top_k=3, kind=kind).to_arrow()
    assert found.select(["store", "items", "count", "support", "customers"]).to_pylist() == [
        {"store": "north", "items": ["z"], "count": 2, "support": 0.5, "customers": 2}
    ]


@pytest.mark.parametrize(("name", "option"), [("value", "value="), ("customers", "customer=")])
def test_a_measure_names_the_column_that_it_lacks(name, option):
    with pytest.raises(fm.InputError, match=option):
        fm.frequent_itemsets([["a"]], min_count=1).column(name)
