"""From a one-hot frame to a frame of supports and frozensets."""

from math import inf
from typing import Any

import numpy as np

from fastmine._checks import MAX_RESULTS, whole_number
from fastmine.api.frequent import frequent_itemsets
from fastmine.api.transactions import Transactions
from fastmine.data import arrow
from fastmine.errors import InputError, TooManyResults
from fastmine.mlxtend._frames import check_frame, pd
from fastmine.mlxtend._objects import frozensets
from fastmine.results.blocks import ItemsetBlock, whole
from fastmine.results.ordering import best_first


def apriori(
    df: Any,
    min_support: float = 0.5,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
    low_memory: bool = False,
    n_jobs: int = 1,
) -> Any:
    """The frequent itemsets of a one-hot frame. `low_memory` and `n_jobs` change nothing."""
    found = _search(_baskets(df), min_support, max_len, verbose, algorithm="apriori")
    return _frame(_shortest_first(found), df, use_colnames)


def fpgrowth(
    df: Any,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> Any:
    """The same frame as `apriori` gives, by FP-growth."""
    found = _search(_baskets(df, null_values), min_support, max_len, verbose, algorithm="fpgrowth")
    return _frame(_shortest_first(found), df, use_colnames)


def fpmax(
    df: Any,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> Any:
    """The frequent itemsets with no frequent superset. `max_len` then leaves out the longer."""
    found = _search(_baskets(df, null_values), min_support, max_len, verbose, kind="maximal")
    return _frame(_shortest_first(found), df, use_colnames)


def hmine(
    df: Any,
    min_support: float = 0.5,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> Any:
    """The frequent itemsets in H-Mine's order. They are found by fastmine's default search."""
    found = _search(_baskets(df), min_support, max_len, verbose)
    return _frame(_sorted(found, np.zeros(len(found), np.int64)), df, use_colnames)


def _baskets(df: Any, null_values: bool = False) -> Transactions:
    """The frame's rows, with each column's position as its label."""
    check_frame(df, null_values)
    if not all(map(_is_never_missing, df.dtypes)) and (missing := df.isna().any()).any():
        raise InputError(
            f"Column {missing.idxmax()!r} has missing values (NaN). "
            "Use df.fillna(False) if they mean absent."
        )
    return Transactions.from_onehot(df, arrow.from_numpy(np.arange(df.shape[1], dtype=np.int32)))


def _is_never_missing(dtype: Any) -> bool:
    return dtype.kind in "biu" and isinstance(dtype, (np.dtype, pd.SparseDtype))


def _search(
    baskets: Transactions, min_support: float, max_len: int | None, verbose: int, **how: Any
) -> ItemsetBlock:
    longest = None if max_len in (None, 0, inf) else whole_number("max_len", max_len)
    try:
        found = frequent_itemsets(
            baskets, min_support=min_support, max_length=longest, progress=bool(verbose), **how
        )
    except TooManyResults as error:
        raise TooManyResults(
            f"There are more than {MAX_RESULTS:,} itemsets. Raise min_support or lower max_len."
        ) from error
    return whole(found.rows)


def _shortest_first(found: ItemsetBlock) -> ItemsetBlock:
    return _sorted(found, -found.items.lengths)


def _sorted(found: ItemsetBlock, scores: Any) -> ItemsetBlock:
    """Highest score first, and then by the positions of the columns."""
    uncounted = ItemsetBlock(found.items, np.zeros(len(found), np.int64))
    return found.take(best_first(uncounted, scores))


def _frame(found: ItemsetBlock, df: Any, use_colnames: bool) -> Any:
    labels = df.columns.tolist() if use_colnames else range(df.shape[1])
    columns = {"support": found.counts / len(df), "itemsets": frozensets(found.items, labels)}
    return pd.DataFrame(columns, copy=False)
