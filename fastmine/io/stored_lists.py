"""The item lists of stored results, as codes. Use these inside `reading`."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.encoding import Texts
from fastmine._kernels.rules.stored import are_disjoint
from fastmine._threads import Pool
from fastmine.data import arrow
from fastmine.data.labels import check_item_count, is_blank, ranked
from fastmine.data.matrix import ItemMatrix, offsets_of, tidy
from fastmine.ingest.encoder import Encoder, TextNumbers
from fastmine.ingest.key_columns import Codes
from fastmine.io.sources import require
from fastmine.results.blocks import ItemsetBlock
from fastmine.results.schemas import RULE_SIDES
from fastmine.rules.subset_index import first_equal_rows

Offsets = NDArray[np.int64]

_UNSOUND = "a list of items is empty, or has a null or a repeat"


class _Lists:
    """Several threads may each have a part of the table `coded`."""

    def __init__(self) -> None:
        self._labels = Encoder("A stored list")

    def _encode(self, column: pa.ChunkedArray) -> tuple[Offsets, Codes]:
        require(arrow.is_list(column.type), "the items are not in lists")
        parts = list(map(arrow.unnested, column.chunks or [arrow.plain(column)]))
        lengths = _joined([lengths for lengths, _ in parts])
        codes = _joined([self._labels.encode(values) for _, values in parts])
        require(lengths.all() and codes.min(initial=0) >= 0, _UNSOUND)
        return offsets_of(lengths), codes

    def _tidied(self, offsets: Offsets, codes: Codes) -> tuple[ItemMatrix, bool]:
        """The matrix, and whether its rows had their items in order."""
        labels = self._labels.values()
        labels, recode = ranked(labels, ~is_blank(labels))
        check_item_count(len(labels))
        tidy_offsets, codes, _ = tidy(offsets, codes, recode)
        require(len(codes) == offsets[-1], _UNSOUND)
        return ItemMatrix(tidy_offsets, codes, labels), tidy_offsets is offsets


class ItemsetLists(_Lists):
    def coded(self, part: pa.Table) -> pa.Table:
        """With codes for labels."""
        offsets, codes = self._encode(part["items"])
        return _replaced(part, "items", arrow.lists_of(offsets, arrow.from_numpy(codes)))

    def matrix(self, coded: pa.ChunkedArray) -> ItemMatrix:
        lengths, codes = zip(*map(arrow.unnested, coded.chunks), strict=True)
        joined = arrow.allocate(sum(map(len, codes)), np.int32)
        np.concatenate(list(map(arrow.to_numpy, codes)), out=joined)
        return self._tidied(offsets_of(np.concatenate(lengths)), joined)[0]


class RuleLists(_Lists):
    def __init__(self) -> None:
        super().__init__()
        self._sides = TextNumbers()  # Each is the bytes of its codes.

    def coded(self, part: pa.Table) -> pa.Table:
        """With a number for each side."""
        sides = [self._encode(part[name]) for name in RULE_SIDES]
        last_row = np.full(max(codes.max(initial=0) for _, codes in sides) + 1, -1, np.int64)
        require(are_disjoint(*sides[0], *sides[1], last_row), "a rule has an item on both sides")
        for name, (offsets, codes) in zip(RULE_SIDES, sides, strict=True):
            numbers = arrow.allocate(len(part), np.int32)
            self._sides.number(Texts(4 * offsets, codes.view(np.uint8)), numbers)
            part = _replaced(part, name, arrow.from_numpy(numbers))
        return part

    def sides(self, coded: list[pa.ChunkedArray]) -> tuple[ItemMatrix, list[Codes]]:
        """The distinct sides, and each column's rows of them."""
        offsets, data = self._sides.texts
        items, were_in_order = self._tidied(offsets // 4, data.view(np.int32))
        rows = [arrow.to_numpy(arrow.plain(column)) for column in coded]
        if were_in_order:
            return items, rows
        with Pool() as pool:  # Lists that differed only in their order are one side.
            firsts = first_equal_rows(ItemsetBlock(items, np.zeros(len(items), np.int64)), pool)
        kept, new_rows = np.unique(firsts, return_inverse=True)
        return items.take(kept), [new_rows.astype(np.int32).take(one) for one in rows]


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _replaced(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, column)
