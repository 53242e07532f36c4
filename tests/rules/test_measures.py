from math import inf, isnan, sqrt

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import fastmine as fm
from fastmine.rules.measures import MEASURES, as_counts, measure
from tests.rule_cases import by_store, random_baskets, spelled
from tests.rule_oracles import fisher


def measured(name, both, a, c, n):
    return measure(name, as_counts([both], [a], [c], n))[0]


def cells(least):
    return st.tuples(*[st.integers(least, 60)] * 4)


@given(cells(1))
def test_measures_follow_their_definitions(table):
    both, only_a, only_c, neither = table
    n = sum(table)
    ac, a, c = both / n, (both + only_a) / n, (both + only_c) / n
    square = np.reshape(table, (2, 2))
    without_a = only_c / (only_c + neither)
    wanted = {
        "leverage": ac - a * c,
        "conviction": (1 - c) / (1 - ac / a),
        "zhangs_metric": (ac / a - without_a) / max(ac / a, without_a),
        "jaccard": both / (n - neither),
        "certainty": (ac / a - c) / (1 - c),
        "kulczynski": (ac / a + ac / c) / 2,
        "cosine": ac / sqrt(a * c),
        "all_confidence": min(ac / a, ac / c),
        "imbalance": abs(a - c) / (a + c - ac),
        "odds_ratio": (both / only_a) / (only_c / neither),
        "phi": np.corrcoef(np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], table, axis=1))[0, 1],
        "chi_squared": stats.chi2_contingency(square, correction=False).statistic,
    }
    found = {name: measured(name, both, both + only_a, both + only_c, n) for name in wanted}
    assert found == pytest.approx(wanted, rel=1e-11, abs=1e-13)


@given(cells(0))
def test_p_values_equal_exact_arithmetic(table):
    counts = table[0], table[0] + table[1], table[0] + table[2], sum(table)
    assert measured("p_value", *counts) == pytest.approx(fisher(*counts), rel=1e-11, abs=0)


@pytest.mark.parametrize(
    "counts", [(3, 40, 500, 10**12), (90, 100, 120, 10**4), (60, 900, 600, 10**4)]
)
def test_p_values_keep_their_digits_in_large_data(counts):
    assert measured("p_value", *counts) == pytest.approx(fisher(*counts), rel=1e-10, abs=0)


def test_edge_values():
    certain = {name: measured(name, 2, 2, 3, 5) for name in MEASURES}
    assert certain["conviction"] == certain["odds_ratio"] == inf
    everywhere = {name: measured(name, 2, 2, 5, 5) for name in MEASURES}
    assert [everywhere[name] for name in ("zhang", "certainty", "phi", "chi_squared")] == [0] * 4
    assert (everywhere["conviction"], everywhere["p_value"]) == (inf, 1)
    assert isnan(everywhere["odds_ratio"])
    assert all(isnan(measured(name, 0, 0, 3, 5)) for name in ("confidence", "lift", "conviction"))


def test_added_columns_follow_their_rows():
    rules = fm.association_rules(random_baskets(200, 12, 5), min_count=3)
    added = rules.with_measures("phi", "lift").with_measures("p_value", "phi")
    assert added.to_arrow().column_names == [*rules.schema.names, "phi", "p_value"]
    best = added.sort("p_value").head(9).to_arrow()
    assert best["p_value"].to_pylist() == sorted(rules.column("p_value"))[:9]
    assert best["phi"].to_pylist() == rules.sort("p_value").head(9).column("phi").tolist()
    with pytest.raises(fm.InputError, match="conviction"):
        rules.with_measures("convinction")


@pytest.mark.parametrize(
    ("adjust", "method"), [("holm", "holm"), ("bonferroni", "bonferroni"), ("bh", "fdr_bh")]
)
def test_corrections_equal_statsmodels_within_each_group(adjust, method):
    from statsmodels.stats.multitest import multipletests

    baskets_of = {store: random_baskets(400 * store, 12, 7, seed=store) for store in (1, 2, 3)}
    for store, baskets in baskets_of.items():
        baskets += [[store, 10, 11]] * 20
    rules = fm.association_rules(by_store(baskets_of), min_count=8)
    found = rules.significant(alpha=0.2, adjust=adjust, test="fisher").to_arrow()
    assert 0 < len(found) < len(rules)
    for store in baskets_of:
        p_values = rules.column("p_value")[rules.to_arrow()["store"].to_numpy() == store]
        passed, adjusted, *_ = multipletests(p_values, 0.2, method)
        in_store = found["store"].to_numpy() == store
        assert found["p_value"].to_numpy()[in_store].tolist() == p_values[passed].tolist()
        assert found["p_adjusted"].to_numpy()[in_store] == pytest.approx(adjusted[passed])


def test_significant_without_a_correction_or_without_rules():
    rules = fm.association_rules(spelled(*["ab"] * 3, *"ccc"), min_count=1)
    assert len(rules.significant(alpha=0.06, adjust="none", test="fisher")) == 2
    assert len(rules.significant(alpha=0.06, test="fisher")) == 0
    assert rules.head(0).significant().to_arrow().column_names[-2:] == ["p_value", "p_adjusted"]
