import pytest
from hypothesis import given, strategies as st

import fastmine as fm
from fastmine.rules import generation, most_frequent, splitting, subset_index, ties
from tests import rule_oracles as oracle
from tests.oracles import frequent
from tests.rule_cases import (
    basket_lists,
    by_store,
    pairs_of,
    random_baskets,
    rows_of,
    rule_options,
    spelled,
    stores,
)

pytestmark = pytest.mark.filterwarnings("ignore::fastmine.DataWarning")

min_counts = st.integers(1, 3)
ks = st.integers(1, 30)


def expected(baskets, min_count, **options):
    return oracle.rules(frequent(baskets, min_count), baskets, **options)


@given(basket_lists, min_counts, rule_options)
def test_rules_equal_brute_force(baskets, min_count, options):
    wanted = expected(baskets, min_count, **options)
    assert sorted(rows_of(fm.association_rules(baskets, min_count=min_count, **options))) == wanted
    itemsets = fm.frequent_itemsets(baskets, min_count=1)
    assert sorted(rows_of(itemsets.rules(min_count=min_count, **options))) == wanted


@given(basket_lists, min_counts, rule_options, st.sampled_from(["closed", "maximal"]))
def test_condensed_itemsets_recount_their_sides(baskets, min_count, options, kind):
    wanted = oracle.rules(frequent(baskets, min_count, kind=kind), baskets, **options)
    found = fm.association_rules(baskets, min_count=min_count, kind=kind, **options)
    assert sorted(rows_of(found)) == wanted


@given(basket_lists, rule_options, st.data())
def test_weights_act_as_repeats_in_a_recount(baskets, options, data):
    weights = [data.draw(st.integers(1, 9)) for _ in baskets]
    repeated = [b for b, weight in zip(baskets, weights, strict=True) for _ in range(weight)]
    itemsets = fm.frequent_itemsets(fm.Transactions.from_lists(baskets, weights), min_count=2)
    best = itemsets.sort("count").head(20)
    wanted = oracle.rules(best.to_arrow()["items"].to_pylist(), repeated, **options)
    assert sorted(rows_of(best.rules(**options))) == wanted


@given(stores, rule_options, st.sampled_from(["all", "maximal"]))
def test_each_group_has_its_own_rules(baskets_of, options, kind):
    found = fm.association_rules(by_store(baskets_of), min_count=2, kind=kind, **options)
    assert found.to_arrow().column_names[:2] == ["store", "antecedent"]
    for store, baskets in baskets_of.items():
        wanted = oracle.rules(frequent(baskets, 2, kind=kind), baskets, **options)
        assert sorted(rows_of(found, store)) == wanted


@given(stores, ks, rule_options, st.sampled_from(["confidence", "lift", "count"]))
def test_top_k_with_a_threshold_is_the_best_by_rank(baskets_of, k, options, by):
    found = fm.association_rules(by_store(baskets_of), min_count=1, top_k=k, rank_by=by, **options)
    for store, baskets in baskets_of.items():
        assert rows_of(found, store) == oracle.best_first(expected(baskets, 1, **options), by)[:k]


@given(basket_lists, ks, rule_options)
def test_top_k_alone_is_the_most_frequent(baskets, k, options):
    wanted = oracle.best_first(expected(baskets, 1, **options), "count")[:k]
    assert rows_of(fm.association_rules(baskets, top_k=k, **options)) == wanted


@given(stores, ks, rule_options, st.sampled_from(["all", "closed", "maximal"]))
def test_top_k_alone_is_per_group(baskets_of, k, options, kind):
    if kind == "maximal":
        with pytest.raises(fm.InputError, match="min_support"):
            fm.association_rules(by_store(baskets_of), top_k=k, kind=kind)
        return
    found = fm.association_rules(by_store(baskets_of), top_k=k, kind=kind, **options)
    for store, baskets in baskets_of.items():
        every = oracle.rules(frequent(baskets, 1, kind=kind), baskets, **options)
        assert rows_of(found, store) == oracle.best_first(every, "count")[:k]


@pytest.mark.parametrize("k", [1, 40, 3000, 10**6])
@pytest.mark.parametrize(
    "options",
    [{}, {"min_confidence": 0.7}, {"min_lift": 30}, {"consequent": [7]}, {"antecedent": [0, 1, 9]}],
)
def test_top_k_alone_over_several_rounds(k, options):
    baskets = fm.Transactions.from_lists(random_baskets(3000, 200, 7))
    wanted = fm.association_rules(baskets, min_count=1, **options).sort("count").head(k)
    assert fm.association_rules(baskets, top_k=k, **options).to_arrow() == wanted.to_arrow()


def test_top_k_says_why_it_cannot_finish(monkeypatch):
    monkeypatch.setattr(ties, "_ALLOWANCE", 10**6)
    baskets = [*[list(range(60))] * 2, *[[100, 101]] * 5, [*range(60), 102]]
    baskets += [[item] for item in range(60)] * 3 + [[102]] * 99
    with pytest.raises(fm.TooManyResults, match=r"No rule has a count of 4 or more"):
        fm.association_rules(baskets, top_k=3, min_lift=200, max_consequent=None)


def test_top_k_of_one_long_basket():
    rules = rows_of(fm.association_rules([list(range(40))], top_k=41))
    expected = [((0,), (item,)) for item in range(1, 40)] + [((0, 1), (2,)), ((0, 1), (3,))]
    assert [rule[:3] for rule in rules] == [(*sides, 1) for sides in expected]
    baskets = [list(range(60)), *[[100, 101]] * 5]
    assert fm.association_rules(baskets, top_k=3).column("count").tolist() == [5, 5, 1]


@pytest.mark.parametrize(
    "options",
    [
        {"min_lift": 1.1},
        {"min_lift": 1.1, "max_consequent": None},
        {"across": dict.fromkeys(range(60), "food")},
    ],
)
def test_top_k_passes_over_a_vast_tie_that_has_no_rule(options):
    usual = [[100, 101], [100, 101], [102]]
    baskets = by_store({"kiosk": [range(60)] * 2, "usual": usual})
    found = fm.association_rules(baskets, top_k=10, **options)
    assert len(found) == 2
    assert rows_of(found, "usual") == expected(usual, 1)


def test_top_k_goes_on_below_a_vast_tie_that_has_no_rule():
    baskets = [range(2, 60), range(60)]
    found = rows_of(fm.association_rules(baskets, top_k=2, min_lift=2))
    assert found == [oracle.counted(left, (1,), baskets) for left in [(0,), (0, 2)]]


@given(stores, ks, rule_options)
def test_ties_taken_from_the_baskets_equal_brute_force(baskets_of, k, options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(most_frequent, "_SPARE_TIES", -(10**6))
        patch.setattr(most_frequent, "_VAST_TIE", 0)
        patch.setattr(most_frequent, "_spare_itemsets", lambda *_: 1)
        found = fm.association_rules(by_store(baskets_of), top_k=k, **options)
    for store, baskets in baskets_of.items():
        wanted = oracle.best_first(expected(baskets, 1, **options), "count")[:k]
        assert rows_of(found, store) == wanted


def test_top_k_shares_its_limit_among_the_groups(monkeypatch):
    monkeypatch.setattr(most_frequent, "_SHARE_OF_LIMIT", 5_000)
    basket = list(range(12))
    found = fm.association_rules(by_store({key: [basket] for key in "abcdefgh"}), top_k=150)
    wanted = oracle.best_first(expected([basket], 1), "count")[:150]
    assert [rows_of(found, store) for store in "abcdefgh"] == [wanted] * 8


@pytest.mark.parametrize("k", [3, 60, 400])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_confidence": 0.6},
        {"min_lift": 3, "max_consequent": None},
        {"max_consequent": 2, "min_length": 4, "max_length": 9},
        {"antecedent": range(1, 15), "consequent": range(3, 17), "exclude": 4},
        {"require": [5, 11]},
        {"min_lift": 2.5},
        {"across": {item: item % 3 for item in range(14)}, "max_consequent": 2},
    ],
)
def test_the_first_rules_of_a_vast_tie_are_those_of_a_full_list(monkeypatch, k, options):
    monkeypatch.setattr(most_frequent, "_SPARE_TIES", 0)
    monkeypatch.setattr(most_frequent, "_VAST_TIE", 1)
    long = list(range(11))
    baskets = by_store(
        {
            "a": [long, list(range(6, 17)), *random_baskets(9, 17, 3)],
            "b": [long, long, [2, 5, 12], [0], [5], [13]],
            "c": [[1, 5]],
        }
    )
    every = fm.association_rules(baskets, min_count=1, **options)
    wanted = every.sort("count").head(k, per_group=True)
    found = fm.association_rules(baskets, top_k=k, **options)
    assert found.to_arrow() == wanted.to_arrow()
    assert found.prune().to_arrow() == wanted.prune().to_arrow()


@pytest.mark.parametrize("options", [{}, {"max_consequent": None}, {"top_k": 700}])
@pytest.mark.parametrize("kind", ["all", "closed"])
def test_many_small_blocks_give_the_same_rules(monkeypatch, options, kind):
    itemsets = fm.frequent_itemsets(random_baskets(2500, 30, 9), min_count=3, kind=kind)
    whole = itemsets.rules(min_confidence=0.2, **options).sort("lift").to_arrow()
    for name in ("_SPLITS_PER_TASK", "_MOVES_AT_ONCE"):
        monkeypatch.setattr(splitting, name, 300)
    monkeypatch.setattr(splitting, "_ITEMS_PER_RECOUNT", 2400)
    one, three = (itemsets.rules(min_confidence=0.2, n_threads=n, **options) for n in (1, 3))
    assert one.to_arrow() == three.to_arrow()
    assert three.sort("lift").to_arrow() == whole


def test_colliding_hashes_change_nothing(monkeypatch):
    def weakened(kernel):
        def run(*arguments):
            kernel(*arguments)
            arguments[-1][:] &= 0xFFFFFFFF  # Every tag is now 0.

        return run

    itemsets = fm.frequent_itemsets(random_baskets(200, 12, 6), min_count=2)
    wanted = itemsets.rules(max_consequent=None).to_arrow()
    for name in ("hash_sets", "hash_toggles"):
        monkeypatch.setattr(subset_index, name, weakened(getattr(subset_index, name)))
    assert itemsets.rules(max_consequent=None).to_arrow() == wanted


def test_thresholds_are_inclusive():
    baskets = spelled(*["ab"] * 4, "a", "z")
    assert "a>b" in pairs_of(fm.association_rules(baskets, min_count=1, min_confidence=0.8))
    assert len(fm.association_rules(baskets, min_count=1, min_lift=1.2)) == 2


def test_no_itemsets_give_no_rules_with_the_usual_schema():
    rules = fm.association_rules(spelled(*"abcd"), min_support=0.5)
    assert len(rules) == 0
    assert rules.to_arrow().schema == fm.association_rules(spelled("ab"), min_count=1).schema
    assert tuple(rules.schema.names) == oracle.Rule._fields


def test_rules_from_maximal_itemsets():
    itemsets = fm.frequent_itemsets(spelled("ab", "ab", "a"), min_support=0.5, kind="maximal")
    rules = itemsets.rules().sort("confidence")
    assert pairs_of(rules) == ["b>a", "a>b"]
    assert rules.column("confidence").tolist() == [1, 2 / 3]


def test_a_very_long_maximal_itemset():
    itemsets = fm.frequent_itemsets([list(range(1200))], min_count=1, kind="maximal")
    assert len(itemsets.rules()) == 1200
    [rule] = rows_of(itemsets.rules(max_consequent=None, antecedent=[1199]))
    assert rule.consequent == tuple(range(1199))


@pytest.mark.parametrize("options", [{}, {"min_confidence": 0.5}, {"top_k": 5}, {"min_lift": 9}])
def test_an_explosion_of_splits_is_refused(monkeypatch, options):
    monkeypatch.setattr(generation, "MAX_RESULTS", 10_000)
    itemsets = fm.frequent_itemsets([list(range(60))], min_count=1, kind="maximal")
    with pytest.raises(fm.TooManyResults, match="max_consequent"):
        itemsets.rules(max_consequent=None, max_results=10_000, **options)


def test_far_too_many_rules_are_refused_from_a_sample(monkeypatch):
    itemsets = fm.frequent_itemsets([list(range(25))], min_count=1)
    monkeypatch.delattr(splitting, "SubsetIndex")  # Indexing them all would take gigabytes.
    with pytest.raises(fm.TooManyResults, match="33,554,431 itemsets"):
        itemsets.rules(min_confidence=0.5)


def test_a_sample_refuses_no_rules_within_the_limit(monkeypatch):
    itemsets = fm.frequent_itemsets(by_store({1: random_baskets(300, 20, 9)}), min_count=1)
    n = len(itemsets.rules(min_confidence=0.5))
    monkeypatch.setattr(generation, "_MANY_ITEMSETS", 10)
    assert len(itemsets.rules(min_confidence=0.5, max_results=n)) == n


def test_max_results_counts_rules_and_is_inclusive():
    options = {"data": random_baskets(300, 20, 6), "min_count": 2, "min_confidence": 0.9}
    n = len(fm.association_rules(**options))
    assert len(fm.association_rules(**options, max_results=n)) == n
    assert len(fm.association_rules(**options, max_results=5, top_k=5)) == 5
    with pytest.raises(fm.TooManyResults, match="min_confidence"):
        fm.association_rules(**options, max_results=n - 1)


def test_max_length_and_exclude():
    baskets = spelled("abc", "abc", "bc")
    assert sorted(pairs_of(fm.association_rules(baskets, min_count=1, exclude="a"))) == [
        "b>c",
        "c>b",
    ]
    assert len(fm.association_rules(baskets, min_count=1, max_length=2)) == 6
    assert len(fm.association_rules(baskets, min_count=1, min_length=3)) == 3
    assert len(fm.frequent_itemsets(baskets, min_count=1).rules(max_length=2)) == 6
    assert len(fm.frequent_itemsets(baskets, min_count=1).rules(min_support=1)) == 2
    both = fm.association_rules(baskets, min_count=1, require="a", consequent="c")
    assert sorted(pairs_of(both)) == ["a>c", "ab>c"]


@pytest.mark.parametrize(
    "options",
    [
        {"min_confidence": 30},
        {"min_confidence": float("nan")},
        {"min_lift": -1},
        {"max_consequent": 0},
        {"top_k": 0},
        {"rank_by": "best"},
        {"max_results": "many"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(fm.InputError, match=next(iter(options))):
        fm.association_rules(spelled("ab"), min_count=1, **options)


def test_groceries(public_data):
    lines = (public_data / "as_saved" / "groceries.csv").read_text().splitlines()
    baskets = fm.Transactions.from_lists(line.split(",") for line in lines)
    rules = fm.association_rules(baskets, min_support=0.001, min_confidence=0.5)
    assert len(rules) == 5668
    [honey] = (rule for rule in rows_of(rules) if rule[:2] == (("honey",), ("whole milk",)))
    assert (honey.count, honey.confidence, honey.lift) == pytest.approx((11, 0.7333333, 2.870009))
    every = fm.association_rules(
        baskets, min_support=0.001, min_confidence=0.5, max_consequent=None
    )
    assert len(every) == 5829
    assert len(fm.association_rules(baskets, min_support=0.006, min_confidence=0.25)) == 463
