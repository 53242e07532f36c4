"""A reordered pandas frame leaves its index in an Arrow table, as a column that is not data."""

import pandas as pd
import polars as pl
import pyarrow as pa

import fastmine as fm

FRAME = pd.DataFrame({"a": [1, 0, 1, 0], "b": [0, 1, 1, 0]}).iloc[[2, 0, 3, 1]]
TABLE = pa.Table.from_pandas(FRAME)


def test_it_is_not_an_item():
    assert "__index_level_0__" in TABLE.column_names
    assert fm.Transactions.from_onehot(TABLE).labels.to_pylist() == ["a", "b"]
    assert fm.Transactions.from_attributes(TABLE).n_items == 4


def test_it_is_not_a_feature():
    for table in (TABLE, pl.from_arrow(TABLE).lazy()):
        model = fm.LinearRegression().fit(table, FRAME["a"] + 2 * FRAME["b"])
        assert model.feature_names_in_.tolist() == ["a", "b"]
        assert model.coef_.round(9).tolist() == [1, 2]
