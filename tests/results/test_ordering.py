import math
import random

import pytest

import fastmine as fm
from tests.rule_cases import by_store, random_baskets


def falling(value):
    return (math.isnan(value), 0 if math.isnan(value) else -value)


@pytest.mark.parametrize("span_rows", [16, 1 << 15])
@pytest.mark.parametrize("by", ["count", "lift", "conviction", "mine", ["mine", "lift"]])
def test_the_order_is_that_of_python(monkeypatch, span_rows, by):
    monkeypatch.setattr("fastmine.results.ordering._SPAN_ROWS", span_rows)
    monkeypatch.setattr("fastmine.data.matrix._MANY_ROWS", span_rows)
    baskets = random_baskets(150, 14, 6)
    rules = fm.association_rules(by_store({"b": baskets, "a": baskets}), min_count=2, n_threads=3)
    values = [0.0, -0.0, math.nan, math.inf, -math.inf, -2.5, 1.0, 1.0 + 2**-52, 1e-300]
    mine = random.Random(0).choices(values, k=len(rules))
    rules = rules.with_measures("conviction").with_columns(mine=mine)
    names = [by, "count"] if isinstance(by, str) else [*by, "count"]

    def key(row):
        labels = row["store"], row["antecedent"], row["consequent"]
        return [falling(row[name]) for name in names], labels

    assert len(rules) > 500
    wanted = sorted(map(key, rules.to_arrow().to_pylist()))
    assert list(map(key, rules.sort(by).to_arrow().to_pylist())) == wanted


def test_itemsets_that_agree_for_longer_than_a_key():
    baskets = [[*range(length), last] for length in range(1, 40) for last in (50, 51, 5000)]
    itemsets = fm.frequent_itemsets(baskets, min_count=1, kind="closed")
    rows = itemsets.to_arrow().to_pylist()
    by_count = sorted(rows, key=lambda row: (-row["count"], row["items"]))
    assert itemsets.sort().to_arrow().to_pylist() == by_count
    assert itemsets.sort("items").to_arrow().to_pylist() == sorted(rows, key=lambda r: r["items"])
