import datetime
import warnings

import pyarrow as pa
import pytest

import fastmine as fm


def baskets_of(key):
    table = pa.table({"day": [key] * 3, "items": [["tea", "jam"], ["tea", "jam"], ["tea"]]})
    return fm.Transactions.from_table(table, item="items", by="day")


def recommended(mined, scored):
    return fm.association_rules(baskets_of(mined), min_count=1).recommend(baskets_of(scored))


@pytest.mark.parametrize(
    "keys", [("2024-01-01 10:00:00", datetime.datetime(2024, 1, 1, 10)), (1.0, "1.0"), ("01", 1)]
)
def test_groups_whose_text_is_spelt_otherwise_are_warned_of(keys):
    with pytest.warns(fm.DataWarning, match="share no group .* 'day' is of type"):
        assert not recommended(*keys)


@pytest.mark.parametrize(
    ("mined", "scored", "n_offers"),
    [("7", 7, 1), ("2024-01-01", datetime.date(2024, 1, 1), 1), ("north", "south", 0)],
)
def test_groups_that_match_by_text_or_are_just_new_are_not(mined, scored, n_offers):
    with warnings.catch_warnings(action="error", category=fm.DataWarning):
        assert len(recommended(mined, scored)) == n_offers
