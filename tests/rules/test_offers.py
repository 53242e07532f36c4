"""`fallback`, `exclude`, a single basket and `hit_rate`, against plain Python."""

import io
from collections import Counter

import pytest
from hypothesis import given, strategies as st

import fastmine as fm
from tests.rules.shop import load, order_lines, orders_of

ITEMS = st.sampled_from("abcdefgh")


def offers(rules, baskets, basket, k, fallback=None, exclude=()):
    found = {}
    for row in rules.sort("confidence").to_arrow().to_pylist():
        for item in row["consequent"] if {*row["antecedent"]} <= {*basket} else ():
            found.setdefault(item, row["confidence"])
    counts = Counter(item for one in baskets for item in one)
    for item in sorted(counts, key=lambda item: (-counts[item], item)) if fallback else ():
        found.setdefault(item, None)
    return [pair for pair in found.items() if pair[0] not in {*basket, *exclude}][:k]


def pairs(table):
    return list(zip(table["item"].to_pylist(), table["score"].to_pylist(), strict=True))


@pytest.mark.filterwarnings("ignore:In exclude")
@given(
    st.lists(st.sets(ITEMS), min_size=1, max_size=12),
    st.lists(ITEMS),
    st.integers(1, 6),
    st.sampled_from([None, "popular"]),
    st.lists(ITEMS, max_size=2),
)
def test_one_basket_alone_and_among_others(baskets, basket, k, fallback, exclude):
    rules = fm.association_rules(baskets, min_count=1, min_confidence=0.4, max_consequent=2)
    alone = rules.recommend([basket], k, fallback=fallback, exclude=exclude)
    assert pairs(alone) == offers(rules, baskets, basket, k, fallback, exclude)
    together = rules.recommend([basket, basket], k, fallback=fallback, exclude=exclude)
    assert together.slice(0, len(together) // 2).equals(alone)


def test_the_popular_items_outlast_relabel_and_a_file_though_no_rule_has_them():
    baskets = [[1, 2]] * 2 + [[3]] * 4 + [[4]] * 3 + [[5]] * 9
    rules = fm.association_rules(baskets, min_count=2, exclude=[5])
    named = rules.relabel({1: "tea", 2: "jam", 3: "rye"})
    named.write(file := io.BytesIO(), format="parquet")
    reopened = fm.read_rules(io.BytesIO(file.getvalue()))
    for found, basket in ((named, [1]), (named, ["tea"]), (reopened, ["tea"])):
        table = found.recommend([basket], fallback="popular")
        assert pairs(table) == [("jam", 1.0), ("rye", None), ("4", None)]
        assert table["rule"].null_count == 2
    assert pairs(named.recommend([[1]], 1, fallback="popular", exclude=[2, 3])) == [("4", None)]


def test_each_group_falls_back_on_its_own_items():
    lines = order_lines(0)
    data = load(lines, by="store")
    rules, orders = fm.association_rules(data, min_count=10**6), orders_of(lines, by="store")
    table = rules.recommend(data, 2, fallback="popular").to_pylist()
    for number, order in zip(dict.fromkeys(lines["order"]), orders, strict=True):
        own = [one.values for one in orders if one.store == order.store]
        expected = offers(rules, own, order.values, 2, "popular")
        assert [(row["item"], row["score"]) for row in table if row["basket"] == number] == expected


def test_a_misspelt_exclusion_is_told_of():
    rules = fm.association_rules([["tea", "jam"], ["rye"]], min_count=1)
    with pytest.warns(fm.DataWarning, match="'Jam' is not among the items. Did you mean 'jam'"):
        rules.recommend([["tea"]], exclude=["Jam", "rye"])


def test_hit_rate():
    rules = fm.association_rules(3 * [["a", "b"]] + 5 * [["c"]] + 4 * [["d"]], min_count=1)
    held_out = fm.Transactions.from_lists([["a", "b"], ["c", "d"], ["x", "y"], ["a"]], [5, 3, 2, 9])
    assert rules.hit_rate(held_out, k=1) == (0.5, 0.3, 0.5, 10)
    assert rules.hit_rate(held_out, k=1, fallback="popular") == (0.8, 0.3, 1, 10)
    either = [["a", "z"]] * 1000
    assert rules.hit_rate(either).coverage == pytest.approx(0.5, abs=0.05)
    assert rules.hit_rate(either) != rules.hit_rate(either, random_state=1)
    with pytest.raises(fm.InputError, match="no basket has two"):
        rules.hit_rate([["a"]])
