"""Baskets given as Python collections, or as a column of lists."""

import os
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.data.labels import as_labels, is_missing
from fastmine.data.matrix import offsets_of
from fastmine.data.names import some_of
from fastmine.errors import InputError
from fastmine.ingest.assemble import assemble
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.dataframes import (
    BATCH_ROWS,
    column_names,
    index_ids,
    library_of,
    streamable,
    whole_table,
)
from fastmine.ingest.encoder import Encoder
from fastmine.ingest.python_lists import RawBaskets, measure, read_builtins, read_hashables
from fastmine.ingest.table_rows import (
    USE_FROM_ONEHOT,
    USE_FROM_TABLE,
    USE_SETS,
    check_is_not_a_table,
)

_COLLECTIONS = (list, tuple, set, frozenset)


def from_lists(baskets: Any, weights: Any, cleaning: Cleaning) -> Baskets:
    is_mapping, ids = isinstance(baskets, Mapping), index_ids(baskets)
    if is_mapping:
        ids, baskets = as_labels(list(baskets), "The basket ids"), list(baskets.values())
    column = None if isinstance(baskets, list | tuple) else _list_column(baskets)
    if column is not None:
        rows = read_lists(column.chunks)
    else:
        baskets = _own_list(baskets)
        rows = _read_objects(baskets)
        if baskets and not isinstance(baskets[0], set | frozenset):
            check_is_not_a_table(rows)
    loaded = assemble(*rows, cleaning, weights=weights, ids=ids)
    if is_mapping and _are_columns(rows.offsets, loaded.n_entries):
        raise InputError(f"These look like columns of a table. {USE_FROM_TABLE} {USE_SETS}")
    return loaded


def _are_columns(offsets: NDArray[np.int64], n_distinct: int) -> bool:
    """Whether several lists are equally long and repeat their values."""
    lengths = np.diff(offsets)
    return len(lengths) > 1 and n_distinct < offsets[-1] and (lengths == lengths[0]).all()


def _list_column(baskets: Any) -> pa.ChunkedArray | None:
    """The Arrow lists in a column, or in a table of one column. None for Python objects."""
    if (names := column_names(baskets)) is not None:
        if len(names) != 1:
            raise InputError(
                f"This is a table with the columns {some_of(names)}, not a sequence of baskets. "
                f"{USE_FROM_TABLE} {USE_FROM_ONEHOT}"
            )
        column = whole_table(baskets).column(0)
    elif str(getattr(baskets, "dtype", "")).lower() == "object":
        return None
    elif isinstance(baskets := streamable(baskets), pa.Array):
        column = pa.chunked_array([baskets])
    elif hasattr(baskets, "__arrow_c_stream__") or hasattr(baskets, "__arrow_c_array__"):
        try:
            column = pa.chunked_array(baskets)
        except pa.ArrowException as error:
            raise InputError(f"Cannot read the column through Arrow: {error!s:.200}") from error
    else:
        return None
    if not arrow.is_list(column.type):
        raise InputError(
            f"The column holds {column.type}, not a list of items for each basket. Split text "
            f"into lists first. {USE_FROM_TABLE}"
        )
    return column


def read_lists(chunks: list[pa.Array]) -> RawBaskets:
    encoder = Encoder("The lists")
    parts = list(map(arrow.unnested, chunks))
    offsets = offsets_of(np.concatenate([np.empty(0, np.int64), *(part[0] for part in parts)]))
    codes, done = arrow.allocate(int(offsets[-1]), np.int32), 0
    for _, values in parts:
        for start in range(0, len(values), BATCH_ROWS):
            block = values.slice(start, BATCH_ROWS)
            codes[done : done + len(block)] = encoder.encode(block)
            done += len(block)
    return RawBaskets(offsets, codes, encoder.values())


def _own_list(baskets: Any) -> list[Any]:
    """A list that no other thread can change while a kernel walks it."""
    if isinstance(baskets, str | bytes | os.PathLike):
        raise InputError(f"{baskets!r:.80} is not a list of baskets. Try read_transactions on it.")
    if isinstance(baskets, np.ndarray) and baskets.ndim:
        return baskets.tolist()
    if not isinstance(baskets, Iterable) or isinstance(baskets, np.ndarray):
        raise InputError(f"Baskets must be a list of lists, not a {type(baskets).__name__}.")
    if isinstance(baskets, list | tuple) or library_of(baskets) == "pandas":
        return list(baskets)
    # A lazy source may reuse or invalidate a basket once it is asked for the next.
    return [_as_collection(basket, row, copy=True) for row, basket in enumerate(baskets)]


def _as_collection(basket: Any, row: int, *, copy: bool = False) -> Any:
    if type(basket) in _COLLECTIONS:
        return type(basket)(basket) if copy else basket
    if isinstance(basket, np.ndarray) and basket.ndim:
        return list(basket) if basket.dtype.kind in "mM" else basket.tolist()
    if isinstance(basket, pa.Array):
        return basket.to_pylist()
    if isinstance(basket, pa.Scalar):
        return _as_collection(basket.as_py(), row)
    if is_missing(basket):
        return ()
    if isinstance(basket, str | bytes | Mapping | np.ndarray) or not isinstance(basket, Iterable):
        raise InputError(
            f"Basket {row} is {basket!r:.60}, not a list of items. Give a list of lists, such as "
            f"[['milk', 'eggs'], ['milk']], and split any text first. {USE_FROM_TABLE}"
        )
    return list(basket)


def _read_objects(baskets: list[Any]) -> RawBaskets:
    offsets = measure(baskets)
    if offsets is None:
        baskets = [_as_collection(basket, row) for row, basket in enumerate(baskets)]
        offsets = measure(baskets)
    return (None if offsets is None else read_builtins(baskets, offsets)) or _read_any(baskets)


def _read_any(baskets: list[Any]) -> RawBaskets:
    # Checked before equal items merge, because True equals 1.
    items = list(chain.from_iterable(baskets))
    as_labels(list(dict(zip(map(type, items), items, strict=True)).values()), "The items")
    try:
        rows = read_hashables(baskets)
    except TypeError as error:
        raise InputError(f"The items must be single values: {error}.") from error
    return rows._replace(labels=as_labels(rows.labels, "The items"))
