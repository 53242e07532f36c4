"""Making a pandas frame without pandas' slow look at every name and column."""

from functools import cache, lru_cache
from typing import Any

import numpy as np


def frame_of(pandas: Any, names: list[str], parts: list[Any]) -> Any:
    """A frame that takes over pandas series, NumPy vectors, or matrices with a row per column."""
    from_blocks = _block_constructor()
    if not from_blocks or not all(isinstance(part, np.ndarray) for part in parts):
        columns = (column for part in parts for column in (part if part.ndim == 2 else [part]))
        return pandas.DataFrame(dict(zip(names, columns, strict=True)), copy=False)
    places, start, blocks = np.arange(len(names)), 0, []
    for part in filter(len, map(np.atleast_2d, parts)):
        blocks.append((part, places[start : (start := start + len(part))]))
    rows = pandas.RangeIndex(parts[0].shape[-1])
    return from_blocks(blocks, index=rows, columns=_names(pandas, tuple(names)).view())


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
