"""`partners` against all pair rules, `substitutes` against planted ones, and `across`."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.sparse import csr_matrix
from scipy.stats import hypergeom

import fastmine as fm
from fastmine._kernels.rules.partners import MOST_RANKED
from fastmine.rules import counting_plan, pairs, substitutes
from tests.rules.shop import load, loyal_customers, order_lines, shuffled_baskets, with_customers

AISLES = {f"i{item}": f"aisle {item % 3}" for item in range(11)}


def by_way_of_all_pairs(data, k, rank_by="confidence", min_count=1, across=None):
    rules = fm.association_rules(data, min_count=min_count, max_length=2, across=across)
    return rules.sort([*rules.by, "antecedent", rank_by]).head(k, per="antecedent")


@given(st.lists(st.sets(st.integers(0, 12))), st.integers(1, 14), st.integers(1, 3))
def test_partners_are_the_best_pair_rules(baskets, k, min_count):
    for rank_by in ("confidence", "lift"):
        found = fm.partners(baskets, k, rank_by=rank_by, min_count=min_count).to_arrow()
        assert found.equals(by_way_of_all_pairs(baskets, k, rank_by, min_count).to_arrow())


@pytest.mark.parametrize("columns", [{}, {"weight": "repeats", "by": "store"}], ids=str)
@pytest.mark.parametrize(
    "rank_by",
    ["count", "lift", "jaccard", "conviction", "p_value", "adjusted_lift", "value", "customers"],
)
def test_partners_by_any_measure_in_groups_and_across(rank_by, columns, monkeypatch):
    monkeypatch.setattr(pairs, "_PAIRS_AT_ONCE", 1)
    monkeypatch.setattr(counting_plan, "_LEAST_TASK_COST", 1)
    monkeypatch.setattr(counting_plan, "_LEAST_LISTED", 1)
    data = load(order_lines(0, n_items=40), **columns)
    for across in (None, AISLES):
        found = fm.partners(data, 3, rank_by=rank_by, across=across)
        expected = by_way_of_all_pairs(data, 3, rank_by, across=across)
        assert found.names() == expected.names()
        assert found[rank_by].tolist() == expected[rank_by].tolist()


@pytest.mark.parametrize("rank_by", ["value", "customers"])
def test_partners_cannot_rank_by_a_column_that_the_baskets_lack(rank_by):
    with pytest.raises(fm.InputError, match="Name their column"):
        fm.partners([["tea", "jam"]], rank_by=rank_by)


def test_more_partners_than_the_kernel_ranks():
    baskets = shuffled_baskets(0, 300, 400, 1.5)
    for k in (MOST_RANKED, MOST_RANKED + 1, 10**12):
        found = fm.partners(baskets, k, rank_by="lift").to_arrow()
        assert found.equals(by_way_of_all_pairs(baskets, k, "lift").to_arrow())


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("k", [3, 16, 40])
def test_partners_in_a_large_catalogue_match_a_sparse_product(k, weighted):
    """Rare items name their partners, common ones scan the counter, and one needs long keys."""
    random, n_baskets, n_items = np.random.default_rng(k), 20_000, 70_000
    rows = np.concatenate(
        [random.integers(n_baskets, size=60_000), np.arange(n_baskets), [7] * 900]
    )
    items = [random.zipf(1.3, 60_000) % n_items, [5] * n_baskets, n_items - 1 - np.arange(900)]
    matrix = csr_matrix((np.ones(len(rows), bool), (rows, np.concatenate(items)))).astype(int)
    weights = random.integers(1, 4, n_baskets) if weighted else np.ones(n_baskets, int)
    shared = (matrix.T @ matrix.multiply(weights[:, None])).tocoo()
    a, c, counts = (
        part[shared.row != shared.col] for part in (shared.row, shared.col, shared.data)
    )
    order = np.lexsort([c, -counts, a])
    best = order[np.arange(len(a)) - a[order].searchsorted(a[order]) < k]
    data = fm.Transactions.from_onehot(matrix, weights=weights if weighted else None)
    found = fm.partners(data, k, n_threads=3).to_arrow()
    assert np.array_equal(found["count"], counts[best])
    for side, expected in (("antecedent", a), ("consequent", c)):
        assert np.array_equal(found[side].combine_chunks().flatten(), expected[best])


def test_partners_with_weights_past_32_bits():
    data = fm.Transactions.from_lists([["a", "b"], ["a", "c"]], [2**40, 2**41])
    assert fm.partners(data, 1)["count"].tolist() == [2**41, 2**40, 2**41]


@pytest.mark.parametrize("options", [{"min_count": 2, "max_consequent": 2}, {"top_k": 30}], ids=str)
def test_across_keeps_rules_whose_sides_share_no_category(options):
    data = load(order_lines(1, n_items=13))
    every = fm.association_rules(data, min_count=2, max_consequent=options.get("max_consequent", 1))
    every = every.sort("count")
    crosses = [
        not {AISLES.get(i, i) for i in row["antecedent"]}
        & {AISLES.get(i, i) for i in row["consequent"]}
        for row in every.to_arrow().to_pylist()
    ]
    found = fm.association_rules(data, across=AISLES, **options).sort("count")
    assert found.names() == every.filter(crosses).head(options.get("top_k", len(every))).names()


def test_categories_follow_relabel_into_the_workbook(tmp_path):
    import openpyxl

    rules = fm.association_rules(
        [[1, 2, 3]], min_count=1, across={1: "dairy", 2: "dairy", 3: "tins"}
    )
    rules.relabel({1: "milk", 2: "eggs", 3: "beans"}).sort().write(tmp_path / "rules.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "rules.xlsx").worksheets[0].values
    last = dict(zip(header, rows[-1], strict=True))
    wanted = ("antecedent", "antecedent_category", "consequent", "consequent_category")
    assert header[:4] == wanted
    assert [last[name] for name in wanted] == ["milk", "dairy", "beans", "tins"]


def test_a_mapping_that_matches_nothing_is_refused():
    data = fm.Transactions([["tea", "jam"]])
    for call in (
        lambda mapping: fm.association_rules(data, min_count=1, across=mapping),
        lambda mapping: fm.partners(data, across=mapping),
        lambda mapping: fm.substitutes(data, within=mapping),
        data.aggregate,
    ):
        with pytest.raises(fm.InputError, match="none of the items, such as 'jam'"):
            call({"drinks": "tea"})


def test_several_categories_for_one_item_are_refused():
    with pytest.raises(fm.InputError, match="one category"):
        fm.partners([["tea", "jam"]], across={"tea": ["drinks", "hot"]})


def test_substitutes_are_found_also_where_they_never_meet(monkeypatch):
    monkeypatch.setattr(substitutes, "_CANDIDATES_AT_ONCE", 100)
    baskets = shuffled_baskets(0)
    baskets[:, 6] &= ~baskets[:, 5]
    baskets[:, 2] &= ~baskets[:, 5] | (np.arange(len(baskets)) % 3 == 0)
    found = fm.substitutes(baskets)
    assert found.names() == ["{2} => {5}", "{5} => {6}", "{5} => {2}", "{6} => {5}"]
    assert found["count"].tolist() == [(baskets[:, 5] & baskets[:, i]).sum() for i in (2, 6, 2, 6)]
    assert found["adjusted_lift"].tolist() == found.evaluate(baskets)["adjusted_lift"].tolist()
    assert len(fm.substitutes(baskets, k=1)) == 3
    assert fm.substitutes(baskets, within={2: "a", 5: "a", 6: "b"}).names() == found.names()[::2]


@pytest.mark.parametrize("alpha", [0.05, 0.7, 1])
@pytest.mark.parametrize("n_baskets", [100, 400])
def test_no_substitute_is_lost_by_leaving_likely_counts_untested(monkeypatch, alpha, n_baskets):
    rng = np.random.default_rng(0)
    shares, taste = rng.uniform(0.02, 0.98, 60), rng.normal(size=(n_baskets, 1))
    baskets = rng.random((n_baskets, 60)) < shares + 0.3 * taste * rng.normal(size=60)
    found = fm.substitutes(baskets, k=60, alpha=alpha).to_arrow()
    monkeypatch.setattr(substitutes, "_NEAR", 0)
    assert len(found)
    assert found == fm.substitutes(baskets, k=60, alpha=alpha).to_arrow()


@pytest.mark.parametrize("total", [5, 30, 400, 100_000])
def test_an_untested_count_has_an_exact_tail_far_above_the_level(total):
    margins = np.unique(np.geomspace(1, total - 1, 40).astype(int))
    first, second = np.meshgrid(*[np.append(margins, total - margins)] * 2)
    mean = first * second / total
    deviation = np.sqrt(mean * (1 - first / total) * (1 - second / total))
    lowest = np.ceil(mean - substitutes._NEAR * deviation)
    assert hypergeom.cdf(lowest, total, first, second).min() > 10 * substitutes._STRICT_LEVEL


@pytest.mark.parametrize("spread", [0, 0.3, 0.9])
def test_unrelated_items_are_no_substitutes_however_short_the_baskets(spread):
    assert not len(fm.substitutes(shuffled_baskets(1, 40_000, 30, spread)))


def test_evaluated_substitutes_get_no_p_value_of_the_other_tail():
    meals = 50 * [[bread, "oil", other] for other in "abcdef" for bread in ("rye", "spelt")]
    evaluated = fm.substitutes(meals, within={"rye": "bread", "spelt": "bread"}).evaluate(meals)
    assert evaluated["adjusted_lift"].tolist() == [0, 0]
    assert not {"p_value", "p_adjusted"} & {*evaluated.schema.names}


def test_habits_make_no_substitutes():
    baskets, customers = loyal_customers(0)
    assert len(fm.substitutes(baskets)) > 20
    assert not len(fm.substitutes(with_customers(baskets, customers)))


@pytest.mark.parametrize("baskets", [[], [[]], [["a"]]], ids=str)
def test_too_little_data_gives_no_pairs(baskets):
    for found in (fm.partners(baskets), fm.substitutes(baskets)):
        assert not len(found.significant().shortlist().with_measures("adjusted_lift").to_arrow())
