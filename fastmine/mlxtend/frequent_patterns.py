"""What `mlxtend.frequent_patterns` has: from a one-hot frame to supports and frozensets."""

from math import inf
from typing import Any

import numpy as np

from fastmine._checks import MAX_RESULTS, is_real, whole_number
from fastmine.api.frequent import frequent_itemsets
from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.data.containers import frozensets
from fastmine.errors import InputError, TooManyResults
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.onehot import NotZeroOrOne, from_onehot, uniform_matrix
from fastmine.mlxtend._frames import Frame, check_frame, pd
from fastmine.mlxtend._rules import association_rules as association_rules
from fastmine.results.blocks import ItemsetBlock, whole
from fastmine.results.frames import frame_of
from fastmine.results.ordering import best_first


def apriori(
    df: Frame,
    min_support: float = 0.5,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
    low_memory: bool = False,
    n_jobs: int = 1,
) -> Frame:
    """The frequent itemsets of a one-hot frame, as a frame of `support` and `itemsets`.

    Rows go by length, and then by the columns' positions.

    Args:
        df: A dense or sparse pandas frame of True, False, 0 and 1. NaN is an error.
        min_support: The smallest fraction of its rows.
        use_colnames: Fill the frozensets with the columns' names, and not their positions.
        max_len: The most items in an itemset.
        verbose: Show a progress bar.
        low_memory: Ignored, as is `n_jobs`.

    Raises:
        InputError: A cell or an option is wrong. It is a `ValueError`.
        TooManyResults: There are more than 50 million itemsets.

    Example:
        >>> import fastmine as fm, pandas as pd
        >>> fm.mlxtend.apriori(pd.DataFrame({"tea": [1, 1], "jam": [1, 0]}), 1, True).itemsets[0]
        frozenset({'tea'})
    """
    found = _search(df, False, min_support, max_len, verbose, algorithm="apriori")
    return _frame(found, df, use_colnames)


def fpgrowth(
    df: Frame,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> Frame:
    """As `apriori`, by FP-growth. `null_values=True` raises `InputError`.

    Example:
        >>> import fastmine as fm, pandas as pd
        >>> fm.mlxtend.fpgrowth(pd.DataFrame([[1, 1], [1, 0]]))["support"].tolist()
        [1.0, 0.5, 0.5]
    """
    found = _search(df, null_values, min_support, max_len, verbose, algorithm="fpgrowth")
    return _frame(found, df, use_colnames)


def fpmax(
    df: Frame,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> Frame:
    """As `fpgrowth`, but those with no frequent superset. `max_len` then leaves out the longer.

    Example:
        >>> import fastmine as fm, pandas as pd
        >>> fm.mlxtend.fpmax(pd.DataFrame([[1, 1], [1, 0]]))["support"].tolist()
        [0.5]
    """
    found = _search(df, null_values, min_support, max_len, verbose, kind="maximal")
    return _frame(found, df, use_colnames)


def hmine(
    df: Frame,
    min_support: float = 0.5,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> Frame:
    """As `apriori`, in H-Mine's order. The itemsets are found by fastmine's default search.

    Example:
        >>> import fastmine as fm, pandas as pd
        >>> fm.mlxtend.hmine(pd.DataFrame([[1, 1], [1, 0]]))["support"].tolist()
        [1.0, 0.5, 0.5]
    """
    found = _search(df, False, min_support, max_len, verbose)
    return _frame(found, df, use_colnames, by_length=False)


def _is_never_missing(dtype: Any) -> bool:
    return dtype.kind in "biu" and isinstance(dtype, (np.dtype, pd.SparseDtype))


def _read(df: Frame) -> Baskets:
    """The baskets, with each column's position as its label."""
    kinds = set(df.dtypes.to_numpy())
    if not all(map(_is_never_missing, kinds)) and (missing := df.isna().any()).any():
        raise InputError(
            f"Column {missing.idxmax()!r} has missing values. NaN values are not permitted. "
            "Use df.fillna(False) if they mean absent."
        )
    try:
        if (matrix := uniform_matrix(df, kinds)) is not None:
            return from_onehot(matrix, None, None, Cleaning())
        positions = arrow.from_numpy(np.arange(df.shape[1], dtype=np.int32))
        return from_onehot(df, positions, None, Cleaning())
    except NotZeroOrOne as error:
        raise InputError(
            f"The allowed values for a DataFrame are True, False, 0, 1. Found value "
            f"{error.value!r:.60} in column {df.columns.tolist()[error.column]!r}. "
            "For counts, pass `df > 0`."
        ) from None


def _search(
    df: Frame, null_values: bool, min_support: float, max_len: int | None, verbose: int, **how: Any
) -> ItemsetBlock:
    check_frame(df, null_values)
    baskets = _read(df)
    if is_real(min_support) and not 0 < min_support <= 1:
        raise InputError(
            "`min_support` must be a positive number within the interval `(0, 1]`. "
            f"Got {min_support}."
        )
    longest = None if max_len in (None, 0, inf) else whole_number("max_len", max_len)
    try:
        found = frequent_itemsets(
            baskets, min_support=min_support, max_length=longest, progress=bool(verbose), **how
        )
    except TooManyResults as error:
        raise TooManyResults(
            f"There are more than {MAX_RESULTS:,} itemsets, or than memory holds. "
            "Raise min_support or lower max_len."
        ) from error
    return whole(found.rows)


def _frame(found: ItemsetBlock, df: Frame, use_colnames: bool, by_length: bool = True) -> Frame:
    """The rows go `by_length`, the shortest first, and then by the positions of their columns."""
    scores = -found.items.lengths * by_length  # As counts too, so that no count breaks a tie.
    found = found.take(best_first(ItemsetBlock(found.items, scores), scores))
    labels = df.columns.tolist() if use_colnames else range(df.shape[1])
    columns = [found.counts / len(df), frozensets(found.items, labels)]
    return frame_of(pd, ["support", "itemsets"], columns)
