import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, strategies as st

import fastmine as fm
from fastmine.rules import shortlist
from tests import rule_oracles as oracle
from tests.rule_cases import by_store, rows_of, stores
from tests.rules.shop import shuffled_baskets


def varied(rules, n, by):
    firsts = {}
    for rule in oracle.best_first(rules, "confidence"):
        firsts.setdefault(frozenset(rule.antecedent + rule.consequent), rule)
    appearances, kept = Counter(), []
    ranked = oracle.best_first(list(firsts.values()), by)
    for most in (3, math.inf):
        for rule in ranked:
            seen = [appearances[item] for item in rule.antecedent + rule.consequent]
            if len(kept) < n and rule not in kept and min(seen) < 2 and max(seen) < most:
                appearances.update(rule.antecedent + rule.consequent)
                kept.append(rule)
    return [rule for rule in ranked if rule in kept]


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


def test_one_item_takes_only_the_room_that_others_leave():
    baskets = 9 * [["postage", item] for item in "abcdef"] + 2 * [["g", "h"], ["i", "j"]]
    rules = fm.association_rules(baskets, min_count=1)
    for n, n_with_postage in ((5, 3), (7, 5)):
        best = rules.shortlist(n, rank_by="count", alpha=1)
        assert best["count"].tolist() == n_with_postage * [9] + [2, 2]


@pytest.mark.parametrize(
    ("min_confidence", "is_one_size"), [(0.4, False), (0.65, False), (0.36, True)]
)
def test_a_lucky_item_does_not_lift_a_rule_over_the_threshold(min_confidence, is_one_size):
    n_candidates = n_findings = 0
    others = shuffled_baskets(0, 4000, 120, 0 if is_one_size else 0.5)
    for seed in range(1, 31):
        draws = np.random.default_rng(seed).random((2, 4000))
        first, second = draws[0] < 0.1, (draws[0] < 0.1) & (draws[1] < 0.35)
        baskets = np.column_stack([others, first, second, *([~first, ~second] * is_one_size)])
        rules = fm.association_rules(
            baskets,
            min_count=8,
            max_length=3,
            min_confidence=min_confidence,
            antecedent=range(121),
            consequent=[121],
        )
        n_candidates += len(rules.significant())
        n_findings += any("," in name for name in rules.shortlist().names())
    assert n_candidates > 0
    assert n_findings <= 2


@pytest.mark.parametrize("options", [{"n": -1}, {"rank_by": "lfit"}, {"adjust": "sidak"}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(fm.InputError, match=next(iter(options))):
        fm.association_rules([[1, 2]], min_count=1).shortlist(**options)
