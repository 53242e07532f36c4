"""Baskets given as Python collections, or as a column of lists."""

import os
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data import objects
from fastmine._kernels.data.encoding import Texts
from fastmine.data import arrow
from fastmine.data.assemble import assemble
from fastmine.data.cleaning import Cleaning, warn
from fastmine.data.encoder import Encoder, TagNumbers, TextNumbers, with_room
from fastmine.data.labels import as_labels, is_missing
from fastmine.data.matrix import offsets_of, row_spans
from fastmine.data.names import some_of
from fastmine.data.tables import BATCH_ROWS, library_of, open_table
from fastmine.data.transactions import Transactions
from fastmine.errors import InputError

_BLOCK_ITEMS = 1 << 15  # A block's addresses stay in the cache between the steps.
_BLOCK_BASKETS = 1 << 20
_COLLECTIONS = (list, tuple, set, frozenset)
_PAIRS_TO_BE_SURE = 20
_USE_FROM_TABLE = "For order lines, use Transactions.from_table with basket= and item=."


class Rows(NamedTuple):
    """Baskets as they were given: see `assemble`."""

    offsets: NDArray[np.int64]
    codes: NDArray[np.int32]
    labels: pa.Array


def from_lists(baskets: Any, weights: Any, cleaning: Cleaning) -> Transactions:
    ids = None
    if isinstance(baskets, Mapping):
        ids, baskets = as_labels(list(baskets), "The basket ids"), list(baskets.values())
    column = None if isinstance(baskets, list | tuple) else _list_column(baskets)
    if column is not None:
        rows = _read_column(column)
    else:
        baskets = _own_list(baskets)
        rows = _read_objects(baskets)
        if baskets and not isinstance(baskets[0], set | frozenset):
            _check_is_not_a_table(rows)
    return assemble(*rows, cleaning, weights=weights, ids=ids)


def _list_column(baskets: Any) -> pa.ChunkedArray | None:
    """The Arrow lists in a column, or in a table of one column. None for Python objects."""
    if library_of(baskets) == "pandas" and baskets.ndim == 2 and baskets.shape[1] == 1:
        raise InputError(f"Give the column itself, as in frame[{baskets.columns[0]!r}].")
    if hasattr(baskets, "column_names") or hasattr(baskets, "columns"):
        names = list(getattr(baskets, "column_names", None) or baskets.columns)
        if len(names) != 1:
            raise InputError(
                f"This is a table with the columns {some_of(names)}, not a sequence of baskets. "
                f"{_USE_FROM_TABLE} For a column per item, use Transactions.from_onehot."
            )
        column = open_table(baskets).read_all().column(0)
    elif str(getattr(baskets, "dtype", "")).lower() == "object":
        return None
    elif hasattr(baskets, "__arrow_c_array__"):
        column = pa.chunked_array([baskets if isinstance(baskets, pa.Array) else pa.array(baskets)])
    elif hasattr(baskets, "__arrow_c_stream__"):
        column = pa.chunked_array(baskets)
    else:
        return None
    if not arrow.is_list(column.type):
        raise InputError(
            f"The column holds {column.type}, not a list of items for each basket. Split text "
            f"into lists first. {_USE_FROM_TABLE}"
        )
    return column


def _read_column(column: pa.ChunkedArray) -> Rows:
    encoder = Encoder("The lists")
    parts = [arrow.unnested(chunk) for chunk in column.chunks]
    offsets = offsets_of(np.concatenate([np.empty(0, np.int64), *(part[0] for part in parts)]))
    codes, done = arrow.allocate(int(offsets[-1]), np.int32), 0
    for _, values in parts:
        for start in range(0, len(values), BATCH_ROWS):
            block = values.slice(start, BATCH_ROWS)
            codes[done : done + len(block)] = encoder.encode(block)
            done += len(block)
    return Rows(offsets, codes, encoder.values())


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
    if is_missing(basket):
        return ()
    if isinstance(basket, str | bytes | Mapping | np.ndarray) or not isinstance(basket, Iterable):
        raise InputError(
            f"Basket {row} is {basket!r:.60}, not a list of items. Give a list of lists, such as "
            f"[['milk', 'eggs'], ['milk']], and split any text first. {_USE_FROM_TABLE}"
        )
    return list(basket)


def _read_objects(baskets: list[Any]) -> Rows:
    offsets = _measure(baskets)
    if offsets is None:
        baskets = [_as_collection(basket, row) for row, basket in enumerate(baskets)]
        offsets = _measure(baskets)
    rows = None
    if offsets is not None:
        first = next((item for item in chain.from_iterable(baskets) if not is_missing(item)), "")
        reader = {int: _read_ints, str: _read_strings}.get(type(first))
        rows = reader(baskets, offsets) if reader else None
    return rows or _read_any(baskets)


def _measure(baskets: list[Any]) -> NDArray[np.int64] | None:
    if not objects.LAYOUT_IS_KNOWN:
        return None
    offsets = arrow.allocate(len(baskets) + 1, np.int64)
    offsets[0] = 0
    for start in range(0, len(baskets), _BLOCK_BASKETS):
        block = offsets[start : start + _BLOCK_BASKETS + 1]
        if not objects.measure_lists(objects.KINDS, id(baskets), start, block):
            return None
    return offsets


def _read_ints(baskets: list[Any], offsets: NDArray[np.int64]) -> Rows | None:
    codes, numbers = arrow.allocate(int(offsets[-1]), np.int32), TagNumbers()
    room = np.empty(0, np.int64)
    for start, stop in row_spans(offsets, _BLOCK_ITEMS):
        block = codes[offsets[start] : offsets[stop]]
        room = with_room(room, len(block))
        values = room[: len(block)]
        if not objects.read_ints(
            objects.KINDS, id(baskets), start, offsets[start : stop + 1], values
        ):
            return None
        numbers.number(values, block)
    labels, present = arrow.from_numpy(numbers.tags), numbers.tags != objects.MISSING
    if not present.all():
        labels = arrow.take(labels, np.where(present, np.arange(len(labels)), -1))
    return Rows(offsets, codes, labels)


def _read_strings(baskets: list[Any], offsets: NDArray[np.int64]) -> Rows | None:
    codes, numbers = arrow.allocate(int(offsets[-1]), np.int32), TextNumbers()
    cache = np.zeros(min(1 << 17, 2 << len(codes).bit_length()), np.int64)
    room, data = np.empty(0, np.int64), np.empty(min(32 * len(codes) + 8, 1 << 20), np.uint8)
    # An object's first sight is its cached number, and holds its code for the later ones.
    code_of_copy, n_copies = arrow.allocate(len(codes) + 1, np.int32), 0
    code_of_copy[-1] = -1
    for start, stop in row_spans(offsets, _BLOCK_ITEMS):
        block = codes[offsets[start] : offsets[stop]]
        room = with_room(room, 2 * len(block) + 1)
        items, ends = room[: len(block)], room[len(block) :]
        ends[0] = 0
        while True:
            n_new = objects.read_strings(
                objects.KINDS,
                id(baskets),
                start,
                offsets[start : stop + 1],
                items,
                objects.Spellings(ends, data, cache),
                n_copies,
            )
            if n_new < 0:
                return None
            if ends[n_new] + 8 <= len(data):
                break
            data, cache[:] = with_room(data, ends[n_new] + 8), 0
        numbers.number(Texts(ends[: n_new + 1], data), code_of_copy[n_copies : n_copies + n_new])
        n_copies += n_new
        code_of_copy.take(items, out=block, mode="wrap")
    return Rows(offsets, codes, arrow.from_bytes(*numbers.texts, pa.large_string()))


def _read_any(baskets: list[Any]) -> Rows:
    baskets = list(map(tuple, baskets))
    items = list(chain.from_iterable(baskets))
    # Checked before equal items merge, because True equals 1.
    as_labels(list(dict(zip(map(type, items), items, strict=True)).values()), "The items")
    code_of = {item: code for code, item in enumerate(dict.fromkeys(items))}
    codes = np.fromiter(map(code_of.__getitem__, items), np.int32, len(items))
    lengths = np.fromiter(map(len, baskets), np.int64, len(baskets))
    return Rows(offsets_of(lengths), codes, as_labels(list(code_of), "The items"))


def _check_is_not_a_table(rows: Rows) -> None:
    """Rows of a one-hot matrix or of an order table are lists too, but they are not baskets."""
    offsets, codes, labels = rows
    n_rows, width = len(offsets) - 1, offsets[1]
    if width < 2 or offsets[-1] != n_rows * width or (len(labels) > 2 and width > 2):
        return
    if (np.diff(offsets) != width).any():
        return
    if len(labels) <= 2 and set(labels.to_pylist()) == {0, 1}:
        if labels.type == pa.bool_() or (width > 2 and n_rows > 2):
            warn(
                "Every basket has the same length and holds only 0 and 1. If these are the rows "
                "of a one-hot matrix, use Transactions.from_onehot."
            )
    elif width == 2 and n_rows >= _PAIRS_TO_BE_SURE and _are_order_lines(codes.reshape(-1, 2)):
        raise InputError(
            f"These look like (order, item) pairs rather than baskets. {_USE_FROM_TABLE} "
            "If they are baskets, give each as a set."
        )


def _are_order_lines(pairs: NDArray[np.int32]) -> bool:
    """Whether no value is on both sides, both sides repeat, and whole pairs hardly ever do."""
    left, right = np.unique(pairs[:, 0]), np.unique(pairs[:, 1])
    if len(np.intersect1d(left, right)) or max(len(left), len(right)) > 0.8 * len(pairs):
        return False
    return len(np.unique(pairs.view(np.int64))) > 0.8 * len(pairs)
