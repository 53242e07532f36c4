from collections import Counter

import numpy as np
import pytest
from hypothesis import given, strategies as st

import fastmine as fm
from fastmine.rules import shortlist
from tests import rule_oracles as oracle
from tests.rule_cases import by_store, rows_of, stores


def varied(rules, n, by):
    firsts = {}
    for rule in oracle.best_first(rules, "confidence"):
        firsts.setdefault(frozenset(rule.antecedent + rule.consequent), rule)
    appearances, kept = Counter(), []
    for rule in oracle.best_first(list(firsts.values()), by):
        if min(appearances[item] for item in rule.antecedent + rule.consequent) < 2:
            appearances.update(rule.antecedent + rule.consequent)
            kept.append(rule)
    return kept[:n]


@given(stores, st.integers(0, 8), st.sampled_from(["lift", "count"]), st.sampled_from([1, None]))
def test_the_list_is_varied(monkeypatch, baskets_of, n, by, max_consequent):
    monkeypatch.setattr(shortlist, "_RULES_AT_ONCE", 3)
    rules = fm.association_rules(by_store(baskets_of), min_count=1, max_consequent=max_consequent)
    chosen = rules.shortlist(n, rank_by=by, alpha=1)
    for store in baskets_of:
        assert rows_of(chosen, store) == varied(rows_of(rules, store), n, by)


def test_only_the_planted_rules_are_listed():
    has = np.random.default_rng(0).random((4000, 12)) < 0.3
    has[:, 1] |= has[:, 0]
    has[:, 4] |= has[:, 2] & has[:, 3]
    rules = fm.association_rules(has, min_count=20, max_length=3)
    listed = {frozenset(r.antecedent + r.consequent) for r in rows_of(rules.shortlist())}
    assert {frozenset({0, 1}), frozenset({2, 3, 4})} <= listed
    assert all(items <= {0, 1} or items <= {2, 3, 4} for items in listed)


@pytest.mark.parametrize("options", [{"n": -1}, {"rank_by": "lfit"}, {"adjust": "sidak"}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(fm.InputError, match=next(iter(options))):
        fm.association_rules([[1, 2]], min_count=1).shortlist(**options)
