"""`fastmine.mlxtend` beside mlxtend itself, and beside exact arithmetic where mlxtend rounds."""

import gc
import inspect
import sys
import weakref
from fractions import Fraction
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import arrays
from mlxtend import frequent_patterns as theirs

from fastmine import InputError, TooManyResults, mlxtend as ours
from tests.oracles import frequent, subsets

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")

NEWEST_MLXTEND = pytest.mark.skipif(version("mlxtend") < "0.25", reason="The layer follows 0.25")
SEARCHES = ["apriori", "fpgrowth", "fpmax", "hmine"]
METRICS = inspect.signature(theirs.association_rules).parameters["return_metrics"].default

cells = arrays(bool, st.tuples(st.integers(1, 12), st.integers(1, 5)), fill=st.nothing())


def frame_of(values):
    return pd.DataFrame(values, columns=["milk", "eggs", "tea", "Äpfel", "jam"][: values.shape[1]])


@pytest.fixture
def shop():
    return frame_of(np.random.default_rng(0).random((41, 5)) < [0.9, 0.7, 0.6, 0.5, 0.3])


def supports(found):
    assert list(found.columns) == ["support", "itemsets"]
    assert all(type(items) is frozenset for items in found["itemsets"])
    assert found["itemsets"].is_unique
    return dict(zip(found["itemsets"], found["support"], strict=True))


def assert_same_rules(found, expected):
    assert list(found.columns) == list(expected.columns)
    assert len(found) == len(expected)
    if len(expected):
        assert found.index.equals(expected.index)
        assert found.dtypes.equals(expected.dtypes)
        places = {sides: row for row, sides in enumerate(sides_of(found))}
        aligned = found.iloc[[places[sides] for sides in sides_of(expected)], 2:]
        np.testing.assert_allclose(aligned, expected.iloc[:, 2:], rtol=1e-12, atol=1e-13)


def sides_of(rules):
    return list(zip(rules["antecedents"], rules["consequents"], strict=True))


@pytest.mark.parametrize("name", [*SEARCHES, "association_rules"])
@NEWEST_MLXTEND
def test_signatures_are_the_same(name):
    def parameters(library):
        found = inspect.signature(getattr(library, name)).parameters.values()
        return [(parameter.name, parameter.kind, parameter.default) for parameter in found]

    assert parameters(ours) == parameters(theirs)


def test_mlxtends_module_names_work():
    from fastmine.mlxtend.frequent_patterns import apriori
    from fastmine.mlxtend.preprocessing import TransactionEncoder

    assert (apriori, TransactionEncoder) == (ours.apriori, ours.TransactionEncoder)


@pytest.mark.parametrize("name", SEARCHES)
@settings(max_examples=40)
@given(cells, st.sampled_from([0.01, 0.26, 0.5, 1]), st.booleans(), st.sampled_from([None, 1, 2]))
def test_searches_agree(name, values, support, use_colnames, max_len):
    options = {"use_colnames": use_colnames, "max_len": None if name == "fpmax" else max_len}
    found, expected = (
        getattr(it, name)(frame_of(values), support, **options) for it in (ours, theirs)
    )
    assert supports(found) == supports(expected)
    assert found.dtypes.tolist() == [np.float64, object]
    assert found.index.equals(pd.RangeIndex(len(found)))
    if name in ("apriori", "hmine"):
        assert found["itemsets"].tolist() == expected["itemsets"].tolist()


@settings(max_examples=40)
@given(cells, st.integers(1, 3))
def test_fpmax_with_max_len_gives_only_maximal_itemsets(values, max_len):
    maximal = frequent([np.flatnonzero(row).tolist() for row in values], 1, kind="maximal")
    found = ours.fpmax(frame_of(values), 0.01, max_len=max_len)
    assert set(found["itemsets"]) == {frozenset(one) for one in maximal if len(one) <= max_len}


FORMS = {
    "int": lambda frame: frame.astype(int),
    "float": lambda frame: frame.astype(np.float32),
    "object": lambda frame: frame.astype(object),
    "mixed": lambda frame: frame.astype({"milk": "uint8", "tea": float}),
    "nullable": lambda frame: frame.astype("boolean"),
    "sparse": lambda frame: frame.astype(pd.SparseDtype(bool, False)),
    "sparse int": lambda frame: frame.astype(int).astype(pd.SparseDtype(int, 0)),
    "shuffled": lambda frame: frame.sample(frac=1, random_state=0),
    "int names": lambda frame: frame.set_axis([7, 3, 9, -1, 2**70], axis=1),
    "mixed names": lambda frame: frame.set_axis([1, "", None, 2.5, (1, "a")], axis=1),
    "two levels": lambda frame: pd.concat({"a": frame.iloc[:, :2], "b": frame.iloc[:, 2:]}, axis=1),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_frame(shop, form):
    frame = FORMS[form](shop)
    before = frame.copy()
    found = ours.fpgrowth(frame, 0.2, use_colnames=True)
    assert supports(found) == supports(theirs.fpgrowth(frame, 0.2, use_colnames=True))
    assert_same_rules(*(it.association_rules(found, min_threshold=0.601) for it in (ours, theirs)))
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (3, 3)])
def test_nothing_to_find(name, shape):
    assert supports(getattr(ours, name)(pd.DataFrame(np.zeros(shape, bool)))) == {}


@pytest.mark.parametrize("name", SEARCHES)
def test_an_exact_support_is_kept(name):
    frame = pd.DataFrame({"a": [True] * 7 + [False] * 93, "b": [True] * 7 + [False] * 93})
    assert supports(getattr(ours, name)(frame, 0.07, use_colnames=True))[frozenset("ab")] == 0.07


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("library", [ours, theirs])
@NEWEST_MLXTEND
def test_bad_searches_raise_value_error(shop, name, library):
    search = getattr(library, name)
    for support in (0, -1, 1.5):
        with pytest.raises(ValueError, match=rf"must be a positive .* Got {support}\."):
            search(shop, support)
    for frame in (shop.astype(int), shop.astype(int).astype("Sparse[int]")):
        with pytest.raises(ValueError, match=r"True, False, 0, 1\. Found value 3"):
            search(3 * frame)
    for cell, message in ((2, "value 2"), (-1, "-1"), (np.nan, "NaN values are"), ("yes", "yes")):
        with pytest.raises(ValueError, match=message):
            search(shop.assign(tea=[cell] + [1] * 40))


def test_what_is_not_supported_is_refused(shop):
    for call in (ours.fpgrowth, ours.fpmax, ours.association_rules):
        with pytest.raises(InputError, match=r"null_values=True is not supported.*fillna"):
            call(shop, null_values=True)
    with pytest.raises(InputError, match="pandas DataFrame"):
        ours.apriori([["milk"]])
    with pytest.raises(InputError, match="value 2 in column 'tea'"):
        ours.apriori(shop.astype(int).assign(tea=2))
    with pytest.raises(InputError, match="Column 'tea' has missing"):
        ours.apriori(shop.astype("boolean").assign(tea=pd.array([None] * 41, "boolean")))


def test_explosions_are_refused_in_mlxtends_terms():
    with pytest.raises(TooManyResults, match="max_len"):
        ours.fpgrowth(pd.DataFrame(np.ones((1, 40), bool)))
    longest = pd.DataFrame({"support": [1.0], "itemsets": [frozenset(range(40))]})
    with pytest.raises(TooManyResults, match="min_threshold"):
        ours.association_rules(longest, support_only=True)


@pytest.mark.parametrize("metric", METRICS)
@settings(max_examples=15)
@given(cells, st.sampled_from([-np.inf, -0.0313, 0.0313, 0.5557, 1.0101]))
def test_rules_agree(metric, values, threshold):
    itemsets = ours.apriori(frame_of(values), 0.01, use_colnames=True)
    if len(itemsets):
        options = {"metric": metric, "min_threshold": threshold}
        assert_same_rules(*(it.association_rules(itemsets, **options) for it in (ours, theirs)))


def test_rules_over_positions_come_in_the_same_order(shop):
    itemsets = theirs.fpgrowth(shop, 0.05)
    found, expected = (
        it.association_rules(itemsets, 41, min_threshold=0.31) for it in (ours, theirs)
    )
    assert_same_rules(found, expected)
    assert sides_of(found) == sides_of(expected)
    assert {type(item) for items in found["antecedents"] for item in items} == {int}


@pytest.mark.parametrize(
    "options",
    [
        {"support_only": True, "min_threshold": 0.3},
        {"support_only": True, "min_threshold": 0.3, "metric": "none", "return_metrics": ["lift"]},
        {"return_metrics": ["jaccard", "support", "jaccard"]},
        {"return_metrics": []},
        {"min_threshold": 2},
    ],
)
def test_rule_options_agree(shop, options):
    itemsets = theirs.hmine(shop, 0.1, use_colnames=True)
    options = {"min_threshold": 0.701} | options
    assert_same_rules(*(it.association_rules(itemsets, **options) for it in (ours, theirs)))


@pytest.mark.parametrize("container", [list, tuple, set, frozenset, "".join])
def test_any_frame_of_itemsets(container):
    rows = [("ba", 0.1), ("a", 0.5), ("", 1.0), ("b", 0.8), ("aab", 0.4)]
    itemsets = pd.DataFrame(
        [("x", container(items), support) for items, support in rows],
        columns=["note", "itemsets", "support"],
        index=[5, 5, 3, 2, 1],
    )
    found, expected = (it.association_rules(itemsets, min_threshold=0.1) for it in (ours, theirs))
    assert found["support"].tolist() == [0.4, 0.4]
    assert_same_rules(found, expected)


@pytest.mark.parametrize("library", [ours, theirs])
def test_bad_rule_calls_raise_the_same_types(shop, library):
    itemsets = ours.apriori(shop, 0.2)
    for frame in (itemsets[:0], itemsets[["support"]]):
        with pytest.raises(ValueError, match="itemsets"):
            library.association_rules(frame)
    with pytest.raises(ValueError, match="nonsense"):
        library.association_rules(itemsets, metric="nonsense")
    with pytest.raises(KeyError, match="nonsense"):
        library.association_rules(itemsets, return_metrics=["nonsense"])
    for row in (0, 3, 5):
        with pytest.raises(KeyError, match="support_only"):
            library.association_rules(itemsets.drop(row), min_threshold=1)


def test_support_only_needs_no_subsets(shop):
    maximal = ours.fpmax(shop, 0.2, use_colnames=True)
    options = {"support_only": True, "min_threshold": 0.1}
    assert_same_rules(*(it.association_rules(maximal, **options) for it in (ours, theirs)))


def exact(metric, both, a, c):
    confidence, excess = both / a, both - a * c
    larger = max(both * (1 - a), a * (c - both))
    return {
        "support": both,
        "antecedent support": a,
        "confidence": confidence,
        "lift": confidence / c,
        "leverage": excess,
        "conviction": (1 - c) / (1 - confidence) if confidence < 1 else np.inf,
        "zhangs_metric": excess / larger if larger else 0,
        "jaccard": both / (a + c - both),
        "certainty": (confidence - c) / (1 - c) if c < 1 else 0,
        "kulczynski": (confidence + both / c) / 2,
    }[metric]


@pytest.mark.parametrize("metric", sorted({*METRICS} - {"consequent support", "representativity"}))
@pytest.mark.parametrize("n_baskets", [6, 7, 100, 997])
def test_a_rule_at_the_threshold_is_kept(metric, n_baskets):
    values = np.random.default_rng(n_baskets).random((n_baskets, 4)) < [1, 0.9, 0.5, 0.4]
    counts = frequent([np.flatnonzero(row).tolist() for row in values], 1)
    support = {frozenset(items): Fraction(count, n_baskets) for items, count in counts.items()}
    scores = {
        (left, whole - left): exact(metric, support[whole], support[left], support[whole - left])
        for whole in support
        for left in map(frozenset, subsets(whole)[:-1])
    }
    itemsets = ours.apriori(pd.DataFrame(values), 1e-9)
    for threshold in set(scores.values()):
        rules = ours.association_rules(itemsets, metric=metric, min_threshold=float(threshold))
        assert set(sides_of(rules)) == {sides for sides in scores if scores[sides] >= threshold}
        assert rules[metric].min() >= float(threshold)


def test_results_can_be_changed_like_any_frame(shop):
    itemsets = ours.apriori(shop, 0.2)
    rules = ours.association_rules(itemsets)
    itemsets.loc[0, "support"] = rules.loc[0, "lift"] = -1.0
    assert itemsets["support"].min() == rules["lift"].min() == -1


def test_labels_are_neither_leaked_nor_kept_alive(shop):
    class Label:
        pass

    text = "".join(["la", "bel"])
    before = sys.getrefcount(text)
    ours.apriori(shop.set_axis(pd.Index([text, 1, 2, 3, 4], dtype=object), axis=1), 0.2, True)
    label = Label()
    found = ours.apriori(shop.set_axis([label, 1, 2, 3, 4], axis=1), 0.2, use_colnames=True)
    label.cycle, watcher = found["itemsets"][0], weakref.ref(label)
    del label, found
    gc.collect()
    assert watcher() is None
    assert sys.getrefcount(text) == before


def test_groceries(public_data):
    lines = (public_data / "as_saved" / "groceries.csv").read_text().splitlines()
    encoder = ours.TransactionEncoder().set_output(transform="pandas")
    frame = encoder.fit_transform([line.split(",") for line in lines])
    itemsets = ours.fpgrowth(frame, 0.001, use_colnames=True)
    assert len(itemsets) == 13_492
    assert len(ours.association_rules(itemsets, min_threshold=0.5)) == 5_829
