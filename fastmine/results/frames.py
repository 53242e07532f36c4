"""Making a pandas frame without pandas' slow look at every name and column."""

from functools import cache, lru_cache
from typing import Any

import numpy as np


def frame_of(pandas: Any, columns: dict[str, Any]) -> Any:
    """A frame that takes over these NumPy arrays or pandas series, which are equally long."""
    from_blocks = _block_constructor()
    if not from_blocks or not all(isinstance(one, np.ndarray) for one in columns.values()):
        return pandas.DataFrame(columns, copy=False)
    places = np.arange(len(columns))
    blocks = [(one[np.newaxis], places[at : at + 1]) for at, one in enumerate(columns.values())]
    rows = pandas.RangeIndex(blocks[0][0].size)
    return from_blocks(blocks, index=rows, columns=_names(pandas, tuple(columns)).view())


@cache
def _block_constructor() -> Any:
    try:
        from pandas.api.internals import create_dataframe_from_blocks
    except ImportError:  # Before pandas 3
        return None
    return create_dataframe_from_blocks


@lru_cache(maxsize=16)
def _names(pandas: Any, names: tuple[str, ...]) -> Any:
    return pandas.Index(names)
