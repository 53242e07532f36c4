"""The quick way through lists, tuples and sets of ints or strings.

A reader gives None when it meets anything else. The list of baskets must be the caller's own.
"""

from collections.abc import Iterator
from itertools import chain, filterfalse
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data import objects
from fastmine._kernels.data.encoding import Texts
from fastmine._kernels.data.rows import recode_items
from fastmine.data import arrow
from fastmine.data.labels import is_missing
from fastmine.data.matrix import offsets_of, row_spans
from fastmine.ingest.encoder import TagNumbers, TextNumbers, with_room

_BLOCK_BASKETS = 1 << 20
_BLOCK_ITEMS = 1 << 15  # A block stays in the cache from one step to the next.
_CACHED_OBJECTS = 1 << 17
_CACHE_WORDS = 1 << 17
_SPARE_CODES = 1 << 15  # Passing over this many unused ints costs less than a hash table.
_MAX_COPIES = 2**31 - 2

Offsets = NDArray[np.int64]


class RawBaskets(NamedTuple):
    """Baskets as they were given: see `assemble`."""

    offsets: Offsets
    codes: NDArray[np.int32]
    labels: Any  # An Arrow array, unless it is said to be a list.


def measure(baskets: list[Any]) -> Offsets | None:
    """Where each basket starts among all items, if every one is a list, tuple or set."""
    if not objects.LAYOUT_IS_KNOWN:
        return None
    offsets = arrow.allocate(len(baskets) + 1, np.int64)
    offsets[0] = 0
    for start in range(0, len(baskets), _BLOCK_BASKETS):
        block = offsets[start : start + _BLOCK_BASKETS + 1]
        if not objects.measure_lists(objects.KINDS, id(baskets), start, block):
            return None
    return offsets


def read_builtins(baskets: list[Any], offsets: Offsets) -> RawBaskets | None:
    """The rows, if the items are all ints or all strings, apart from missing ones."""
    first = next(filterfalse(is_missing, chain.from_iterable(baskets)), "")
    rows = RawBaskets(offsets, arrow.allocate(int(offsets[-1]), np.int32), None)
    if type(first) is int:
        labels = _read_small_ints(baskets, rows) or _read_ints(baskets, rows)
    else:
        labels = _read_strings(baskets, rows) if type(first) is str else None
    return None if labels is None else RawBaskets(offsets, rows.codes, labels)


def read_hashables(baskets: list[Any]) -> RawBaskets:
    """The slow way, for items of any kind. Python's equality decides, and the labels are a list."""
    baskets = list(map(tuple, baskets))
    items = list(chain.from_iterable(baskets))
    code_of = {item: code for code, item in enumerate(dict.fromkeys(items))}
    codes = np.fromiter(map(code_of.__getitem__, items), np.int32, len(items))
    lengths = np.fromiter(map(len, baskets), np.int64, len(baskets))
    return RawBaskets(offsets_of(lengths), codes, list(code_of))


def _blocks(
    baskets: list[Any], rows: RawBaskets, n_items: int = _BLOCK_ITEMS
) -> Iterator[tuple[objects.BasketSlice, NDArray[np.int32]]]:
    offsets, members = rows.offsets, np.empty(min(len(rows.codes), 2 * n_items) + 1, np.int64)
    n_lines = min(len(rows.codes) // (8 * len(offsets)) + 2, 8)
    hints = n_lines, len(rows.codes) > _CACHED_OBJECTS and _are_many_objects(baskets)
    for start, stop in row_spans(offsets, n_items):
        spanned = offsets[start : stop + 1]
        codes = rows.codes[spanned[0] : spanned[-1]]
        members = with_room(members, len(codes) + 1)
        block = objects.BasketSlice(objects.KINDS, id(baskets), start, spanned, members, *hints)
        yield block, codes


def _are_many_objects(baskets: list[Any]) -> bool:
    """Whether hardly any object recurs in a sample of the items."""
    spaced = baskets[:: len(baskets) // 64 + 1]
    sample = [id(item) for basket in spaced for item in tuple(basket)[:8]]
    return len(set(sample)) > 0.95 * len(sample)


def _read_small_ints(baskets: list[Any], rows: RawBaskets) -> pa.Array | None:
    """Each int is its own code, if a table of them all is not much larger than the data."""
    n_codes, limit = 0, 2 * len(rows.codes) + _SPARE_CODES
    for block, codes in _blocks(baskets, rows, 4 * _BLOCK_ITEMS):
        n_needed = objects.read_small_ints(block, codes)
        if not 0 <= n_needed <= limit:
            return None
        n_codes = max(n_codes, n_needed)
    return arrow.from_numpy(np.arange(n_codes, dtype=np.int64))


def _read_ints(baskets: list[Any], rows: RawBaskets) -> pa.Array | None:
    numbers, values = TagNumbers(), np.empty(0, np.int64)
    for block, codes in _blocks(baskets, rows):
        values = with_room(values, len(codes))
        if not objects.read_ints(block, values):
            return None
        numbers.number(values[: len(codes)], codes)
    return arrow.with_nulls(arrow.from_numpy(numbers.tags), numbers.tags == objects.MISSING)


def _read_strings(baskets: list[Any], rows: RawBaskets) -> pa.Array | None:
    n_items = len(rows.codes)
    if n_items > _MAX_COPIES:
        return None
    cache = np.zeros(min(_CACHE_WORDS, 2 << n_items.bit_length()), np.int64)
    ends = np.zeros(min(n_items, _BLOCK_ITEMS) + 1, np.int64)
    data = np.empty(min(32 * n_items + 8, 1 << 20), np.uint8)
    numbers, code_of_copy, n_copies = TextNumbers(), arrow.allocate(n_items + 1, np.int32), 0
    code_of_copy[0] = -1  # For a missing item. The copies follow.
    for block, codes in _blocks(baskets, rows):
        ends = with_room(ends, len(codes) + 1)
        while True:
            n_new = objects.read_strings(block, objects.Copies(ends, data, cache), n_copies, codes)
            if n_new < 0:
                return None
            if ends[n_new] + 8 <= len(data):
                break
            data, cache[:] = with_room(data, ends[n_new] + 8), 0
        if n_new:
            new_codes = code_of_copy[1 + n_copies : 1 + n_copies + n_new]
            numbers.number(Texts(ends[: n_new + 1], data), new_codes)
            n_copies += n_new
        recode_items(codes, code_of_copy)
    return arrow.from_bytes(*numbers.texts, pa.large_string())
