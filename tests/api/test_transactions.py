"""Choosing baskets: the result is what building them afresh would give."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmine as fm

RANDOM = np.random.default_rng(0)
ORDERS = pd.DataFrame(
    {
        "id": np.arange(60) + 100,
        "items": [list(RANDOM.choice([*"abcdef"], 3, replace=False)) for _ in range(60)],
        "store": np.repeat(["east", "north", "south"], 20),
        "repeats": RANDOM.integers(1, 4, 60),
    }
)
SHUFFLED = RANDOM.permutation(60)[:45]


def built(orders):
    return fm.Transactions.from_table(
        orders, basket="id", item="items", by="store", weight="repeats"
    )


@pytest.mark.parametrize(
    "rows",
    [
        slice(25, 50),
        slice(None, -45),
        slice(None, None, -7),
        slice(9, 3),
        [],
        [59, -60, 3, 3],
        SHUFFLED.astype(np.uint8),
        np.arange(60) % 7 == 0,
        pa.array(np.arange(60) > 50),
        pl.Series([4, 44]),
    ],
)
def test_all_that_a_basket_has_goes_with_it(rows):
    whole = built(ORDERS)
    part, expected = whole[rows], ORDERS.iloc[rows if isinstance(rows, slice) else np.asarray(rows)]
    assert type(part) is fm.Transactions
    assert part.labels == whole.labels
    assert part.to_arrow().to_pylist() == list(map(sorted, expected["items"]))
    assert part.ids.to_pylist() == expected["id"].tolist()
    assert part.weights.tolist() == expected["repeats"].tolist()
    stores = part.groups.keys["store"].to_pylist()
    assert [stores[group] for group in part.group_of] == expected["store"].tolist()
    totals = dict(zip(stores, part.groups.totals, strict=True))
    assert totals == expected.groupby("store")["repeats"].sum().to_dict()


def test_baskets_that_mix_their_groups_are_mined_scored_and_stored(tmp_path):
    mixed, afresh = built(ORDERS)[SHUFFLED], built(ORDERS.iloc[SHUFFLED])
    rules = fm.association_rules(afresh, min_count=3)
    assert len(rules) > 20
    assert fm.association_rules(mixed, min_count=3).sort().to_arrow() == rules.sort().to_arrow()
    assert rules.evaluate(mixed).to_arrow() == rules.evaluate(afresh).to_arrow()
    assert rules.recommend(mixed) == rules.recommend(afresh)
    itemsets = fm.frequent_itemsets(afresh, min_count=3)
    places = [afresh.ids.to_pylist().index(one) for one in mixed.ids.to_pylist()]
    assert (itemsets.cover(mixed) != itemsets.cover(afresh)[places]).nnz == 0
    mixed.write(tmp_path / "mixed.arrow")
    assert fm.read_transactions(tmp_path / "mixed.arrow").ids == mixed.ids


@pytest.mark.parametrize("rows", [0, "a", [60], [-61], [0.5], [True], [[0]], [True, None] * 30])
def test_other_choices_are_refused(rows):
    with pytest.raises(fm.InputError, match="rows"):
        built(ORDERS)[rows]


def test_a_split_is_seeded_and_loses_no_basket():
    whole = built(ORDERS)
    train, test = (part.ids.to_pylist() for part in whole.split())
    assert (len(test), sorted(train + test)) == (12, whole.ids.to_pylist())
    assert whole.split(12)[1].ids.to_pylist() == test != whole.split(0.2, 1)[1].ids.to_pylist()
    with pytest.raises(fm.InputError, match="empty"):
        whole.split(0.001)
