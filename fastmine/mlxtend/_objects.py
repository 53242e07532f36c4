"""Between rows of item codes and Python collections of any hashable items."""

import gc
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.data.rows import recode_items
from fastmine._kernels.mlxtend.containers import Labelled, fill_frozensets, fill_lists
from fastmine.data import arrow
from fastmine.data.matrix import ItemMatrix, occurrences, offsets_of, row_spans
from fastmine.ingest.python_lists import RawBaskets, measure, read_builtins, read_hashables

_BLOCK_ITEMS = 1 << 13  # A block's new objects are still in the cache when they are handed on.


def coded(rows: list[Any]) -> RawBaskets:
    """Number the items of `rows`, a list that no other thread can reach, by Python's equality."""
    offsets = measure(rows)
    plain = None if offsets is None else read_builtins(rows, offsets)
    if plain and not plain.labels.null_count and plain.codes.min(initial=0) >= 0:
        return _without_unused_labels(plain)
    return read_hashables(rows)


def _without_unused_labels(rows: RawBaskets) -> RawBaskets:
    """Small ints come numbered by their values, whether or not each one occurs."""
    offsets, codes, labels = rows
    if not arrow.is_text(labels.type) and not (used := occurrences(codes, len(labels)) > 0).all():
        recode_items(codes, offsets_of(used).astype(np.int32) - 1)
        labels = arrow.take(labels, np.flatnonzero(used))
    return RawBaskets(offsets, codes, labels.to_pylist())


def frozensets(rows: ItemMatrix, labels: Sequence[Any]) -> NDArray[np.object_]:
    """An array with the frozenset of `labels[code]` for each row."""
    labels = tuple(labels)
    hash(labels)  # An unhashable label raises here, and not in the kernel.
    # A frozenset is in a cycle only if one of its items can be.
    untracked = not any(map(gc.is_tracked, labels))
    blocks = _made(rows, labels, lambda *arguments: fill_frozensets(*arguments, untracked))
    return np.fromiter(chain.from_iterable(blocks), object, len(rows))


def lists(rows: ItemMatrix, labels: Sequence[Any]) -> list[list[Any]]:
    """The list of `labels[code]` for each row."""
    return list(chain.from_iterable(_made(rows, tuple(labels), fill_lists)))


def _made(
    rows: ItemMatrix, labels: tuple[Any, ...], fill: Callable[..., bool]
) -> Iterator[list[Any]]:
    if rows.codes.max(initial=-1) >= len(labels):
        raise IndexError(f"There is an item number beyond the {len(labels):,} columns.")
    addresses = np.fromiter(map(id, labels), np.int64, len(labels))
    for start, stop in row_spans(rows.offsets, _BLOCK_ITEMS):
        block = [None] * (stop - start)
        if not fill(Labelled(rows.offsets[start : stop + 1], rows.codes, addresses), id(block)):
            raise MemoryError
        yield block
