import json
from statistics import mean, median

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from fastmine import InputError, Transactions
from tests.oracles import frequent


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sets(st.integers(2, 8)), st.integers(1, 9)), min_size=1, max_size=12))
def test_the_figures_match_the_definitions(weighted):
    baskets, weights = map(list, zip(*weighted, strict=True))
    found = Transactions.from_lists(baskets, weights).describe(top=3, seconds=60)
    lengths, total = list(map(len, baskets)), sum(weights)
    assert (found.n_baskets, found.total_weight) == (len(baskets), total)
    assert (found.n_entries, found.n_empty) == (sum(lengths), lengths.count(0))
    assert list(found.lengths.values()) == pytest.approx(
        [min(lengths), median(lengths), mean(lengths), max(lengths), max(lengths)]
    )
    counts = frequent(baskets, 1, weights=weights)
    top = sorted((-count, items[0]) for items, count in counts.items() if len(items) == 1)[:3]
    assert found.top_items == [(item, -count, -count / total) for count, item in top]
    assert bool(found.ladder) == bool(counts)
    for support, min_count, n_itemsets in found.ladder:
        assert (min_count - 1) / total < support <= min_count / total
        assert n_itemsets == sum(count >= min_count for count in counts.values())


def test_the_text_and_the_dict():
    found = Transactions.from_lists([["a", "a", "\x1b"], ["a"], []]).describe(seconds=60)
    assert repr(found).splitlines() == [
        "Baskets        3",
        "Empty baskets  1",
        "Items          2",
        "Entries        3",
        "Density        50%",
        "Basket length  min 0, median 1, mean 1, p99 2, max 2",
        "",
        "Top items",
        "  count  support  item",
        "      2    0.667  a",
        "      1    0.333  \\x1b",
        "",
        "While loading",
        "  1 repeated items merged",
        "",
        "Itemsets by support",
        "  support  count  itemsets",
        "      0.5      2         1",
        "      0.2      1         3",
    ]
    assert found["n_items"] == 2
    assert "absent" not in found
    plain = json.loads(json.dumps(found.to_dict()))
    assert plain["ladder"][0] == {"support": 0.5, "min_count": 2, "n_itemsets": 1}


def test_each_group_has_its_own_denominator():
    table = {"g": [1, 2, 2, 2], "items": [["a", "b"], ["a"], ["b"], ["c"]]}
    found = Transactions.from_table(table, item="items", by="g").describe(seconds=60)
    assert (found.n_groups, found.ladder[0], found.ladder[-1]) == (
        2,
        (0.9, None, 3),
        (0.2, None, 6),
    )


def test_a_count_that_would_never_end_is_given_up():
    cells = np.random.default_rng(0).random((300, 200)) < 0.97
    found = Transactions.from_onehot(cells).describe(seconds=0.01)
    assert found.ladder[-1].n_itemsets is None
    assert "not counted in time" in repr(found)


def test_no_baskets_and_bad_options():
    empty = Transactions.from_lists([])
    assert repr(empty.describe()).split()[:2] == ["Baskets", "0"]
    with pytest.raises(InputError, match="seconds"):
        empty.describe(seconds=-1)
