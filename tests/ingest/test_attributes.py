from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

from fastmine import InputError, Transactions
from tests.ingest.baskets import rows_of


def items_of(values, bins=None):
    rows = rows_of(Transactions.from_attributes({"x": values}, bins))
    return [row[0].removeprefix("x=") if row else None for row in rows]


@pytest.mark.parametrize("frame", [pa.table, pd.DataFrame, pl.DataFrame])
def test_each_cell_is_an_item(frame):
    columns = {
        "town": ["Ely", ""],
        "new": [True, False],
        "n": [3, None],
        "on": [date(2020, 1, 2)] * 2,
    }
    assert rows_of(Transactions.from_attributes(frame(columns))) == [
        ["n=3", "new=True", "on=2020-01-02", "town=Ely"],
        ["new=False", "on=2020-01-02"],
    ]


def test_bins_have_equal_counts():
    assert Counter(items_of(np.arange(100))) == dict.fromkeys(
        ["[0, 20)", "[20, 40)", "[40, 60)", "[60, 80)", "[80, 99]"], 20
    )


def test_a_common_value_does_not_swallow_the_other_bins():
    counts = Counter(items_of([0] * 90 + list(range(1, 11)), 3))
    assert counts == {"[0, 1)": 90, "[1, 6)": 5, "[6, 10]": 5}


@given(st.lists(st.floats() | st.integers(0, 9).map(float), max_size=30), st.integers(1, 6))
def test_every_number_lies_in_the_bin_that_it_names(values, n_bins):
    items = items_of(pa.array(values, pa.float64()), n_bins)
    assert len(set(items) - {None}) <= n_bins
    for value, item in zip(values, items, strict=True):
        if item is None:
            assert np.isnan(value)
        elif item.startswith("["):
            low, high = map(float, item[1:-1].split(","))
            assert low <= value < high or (value == high and item.endswith("]"))
        else:
            assert float(item) == value


def test_edges_and_columns_left_as_they_are():
    binned = ["(-inf, 0)", "[0, 18)", "[18, 65]", "[18, 65]", "(65, inf)"]
    assert items_of([-1, 0, 18, 65, 66], {"X": [0, 18, 65]}) == binned
    assert items_of(pd.Series(pd.cut([1, 7], [0, 5, 9]))) == ["(0, 5]", "(5, 9]"]
    assert items_of([2**62, 2**62 + 1, None]) == [str(2**62), str(2**62 + 1), None]
    assert items_of(np.float32([0.7]), [0, 0.7, 1]) == ["[0.7, 1]"]
    assert items_of(list(range(9)), {"x": False}) == list("012345678")
    assert items_of(pd.Series(range(9), dtype="category")) == list("012345678")


@pytest.mark.parametrize(
    ("bins", "message"),
    [(0, "at least 1"), ([2, 1], "rise"), ({"town": 3}, "no bins"), ({"agee": 3}, "mean 'age'")],
)
def test_bad_bins(bins, message):
    with pytest.raises(InputError, match=message):
        Transactions.from_attributes({"age": [1], "town": ["Ely"]}, bins)


def test_columns_that_would_give_the_same_item_are_refused():
    with pytest.raises(InputError, match="'a=b=c'"):
        Transactions.from_attributes({"a": ["b=c"], "a=b": ["c"]})
