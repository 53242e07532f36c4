"""Rows of item codes as Python collections of any items."""

import gc
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.data.containers import Labelled, fill_frozensets, fill_sequences
from fastmine._memory import needing
from fastmine.data.matrix import ItemMatrix, row_spans

_BLOCK_ITEMS = 1 << 13  # A block's new objects are still in the cache when they are handed on.
# CPython's sizes. A set of up to four items is all in its header, and a larger one is mostly gaps.
_SET_BYTES, _SET_ITEM_BYTES = 232, 64


def frozensets(rows: ItemMatrix, labels: Sequence[Any]) -> NDArray[np.object_]:
    """An array with the frozenset of `labels[code]` for each row."""
    hash(labels := tuple(labels))  # An unhashable label raises here, and not in the kernel.
    n_bytes = _SET_BYTES * len(rows) + _SET_ITEM_BYTES * len(rows.codes)
    with needing(n_bytes, f"Making {len(rows):,} frozensets", "Raise the threshold."):
        made = _made(rows, labels, fill_frozensets, _are_atoms(labels))
        return np.fromiter(made, object, len(rows))


def tuples(rows: ItemMatrix, labels: Sequence[Any]) -> NDArray[np.object_]:
    """An array with the tuple of `labels[code]` for each row."""
    made = _made(rows, tuple(labels), fill_sequences, True, _are_atoms(labels))
    return np.fromiter(made, object, len(rows))


def lists(rows: ItemMatrix, labels: Sequence[Any]) -> list[list[Any]]:
    """The list of `labels[code]` for each row."""
    return list(_made(rows, tuple(labels), fill_sequences, False, False))


def _are_atoms(labels: Sequence[Any]) -> bool:
    """An immutable collection is in a cycle only if one of its items can be."""
    return not any(map(gc.is_tracked, labels))


def _made(
    rows: ItemMatrix, labels: tuple[Any, ...], fill: Callable[..., bool], *flags: bool
) -> Iterator[Any]:
    if rows.codes.max(initial=-1) >= len(labels):
        raise IndexError(f"There is an item number beyond the {len(labels):,} columns.")

    def blocks() -> Iterator[list[Any]]:
        addresses = np.fromiter(map(id, labels), np.int64, len(labels))
        for start, stop in row_spans(rows.offsets, _BLOCK_ITEMS):
            block = [None] * (stop - start)
            some = Labelled(rows.offsets[start : stop + 1], rows.codes, addresses)
            if not fill(some, id(block), *flags):
                raise MemoryError
            yield block

    return chain.from_iterable(blocks())
