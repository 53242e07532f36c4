"""Giving the distinct values of a column consecutive codes, batch by batch."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.encoding import (
    TagTable,
    Texts,
    copy_texts,
    find_collisions,
    look_up_tags,
    mark_changes,
    number_tags,
    tag_texts,
)
from fastmine._kernels.data.gather import gather_4_bytes, text_size
from fastmine.data import arrow
from fastmine.data.baskets import MAX_BASKETS
from fastmine.data.extension_types import UUID, uuid_texts
from fastmine.data.labels import check_label_type
from fastmine.errors import InputError

_FIRST_CAPACITY = 256
_WINDOW_PER_TAG = 8  # Up to this range, a window is worth its memory.
_BLOCK = 1 << 20

_OnNew = Callable[[NDArray[np.int64]], None]  # Takes the rows where new tags first appear.


class TagNumbers:
    """Codes for 64-bit tags, in order of first sight. Threads may share one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._size = 0
        self._table = _empty_table(_FIRST_CAPACITY, _FIRST_CAPACITY, 0)

    @property
    def tags(self) -> NDArray[np.int64]:
        """The tag of each code."""
        return self._table.tags[: self._size]

    def number(
        self, tags: NDArray[Any], codes: NDArray[np.int32], on_new: _OnNew | None = None
    ) -> None:
        """Fill `codes`. Only for new tags do threads take turns, and `on_new` is part of a turn."""
        rows, new_tags, new_codes = None, tags, codes
        if self._size:
            rows = arrow.allocate(len(tags), np.int64)
            rows = rows[: look_up_tags(self._table, tags, codes, rows)]
            new_tags, new_codes = tags.take(rows), arrow.allocate(len(rows), np.int32)
        new_tags = new_tags.astype(np.int64, copy=False)
        with self._lock:  # Even with none, since the turn that added a tag may not have ended.
            firsts = self._add(new_tags, new_codes)
            if on_new:
                on_new(firsts if rows is None else rows.take(firsts))
        if rows is not None:
            codes[rows] = new_codes

    def _add(self, tags: NDArray[np.int64], codes: NDArray[np.int32]) -> NDArray[np.int64]:
        """Gives the rows where new tags first appear."""
        firsts, n_known, done = arrow.allocate(len(tags), np.int64), self._size, 0
        while done < len(tags):
            before, block = self._size, tags[done : done + _BLOCK]
            found = firsts[before - n_known :]
            n_rows, self._size = number_tags(self._table, before, block, codes[done:], found)
            if done:
                found[: self._size - before] += done
            done += n_rows
            if n_rows < len(block):
                self._grow(tags[done:])
        return firsts[: self._size - n_known]

    def _grow(self, coming: NDArray[np.int64]) -> None:
        if self._size >= MAX_BASKETS:
            raise InputError(f"A column has more than {MAX_BASKETS:,} values, which is the limit.")
        known = self.tags
        capacity = len(known) * (4 if len(known) < 1 << 16 else 2)
        least, most = int(min(known.min(), coming.min())), int(max(known.max(), coming.max()))
        window = max(_WINDOW_PER_TAG * capacity, 1 << 18)
        window = min(window, 4 * max(most - least, capacity)) if most - least < window else 0
        self._size, self._table = 0, _empty_table(capacity, window, least)
        for start in range(0, len(known), _BLOCK):
            block = known[start : start + _BLOCK]
            self._add(block, np.empty(len(block), np.int32))


def few_distinct(tags: NDArray[np.int64], limit: int) -> tuple[Any, NDArray[np.int32]] | None:
    """The distinct tags and the code of each tag, unless there are more than `limit`."""
    capacity = 1 << (limit - 1).bit_length()
    table, codes = _empty_table(capacity, capacity, 0), arrow.allocate(len(tags), np.int32)
    table = table._replace(tags=table.tags[:limit])
    n_done, n_distinct = number_tags(table, 0, tags, codes, arrow.allocate(limit, np.int64))
    return (table.tags[:n_distinct], codes) if n_done == len(tags) else None


def _empty_table(capacity: int, window: int, window_start: int) -> TagTable:
    slots = np.zeros((2 if capacity > 1 << 18 else 4) * capacity, np.uint32)
    tags = np.zeros(min(capacity, MAX_BASKETS), np.int64)
    return TagTable(tags, slots, np.zeros(window, np.int32), window_start)


class TextNumbers:
    """Codes for byte strings, in order of first sight. Threads may share one."""

    def __init__(self) -> None:
        self._numbers = TagNumbers()
        self._offsets = np.zeros(_FIRST_CAPACITY, np.int64)
        self._data = np.empty(16 * _FIRST_CAPACITY, np.uint8)

    def __len__(self) -> int:
        return len(self._numbers.tags)

    @property
    def texts(self) -> Texts:
        """The text of each code."""
        offsets = self._offsets[: len(self) + 1]
        return Texts(offsets, self._data[: offsets[-1]])

    def number(self, texts: Texts, codes: NDArray[np.int32], seed: int = 0) -> None:
        """Fill `codes`."""
        tags = arrow.allocate(len(codes), np.int64)
        any_hashed = tag_texts(texts, seed, tags)
        self._numbers.number(tags, codes, partial(self._store, texts))
        known = Texts(self._offsets, self._data)
        if any_hashed and (n_collided := find_collisions(texts, codes, known, rows := tags)):
            # Another text owns their hash. Every later sight of them takes this same detour.
            rows = rows[:n_collided]
            collided = Texts(np.zeros(n_collided + 1, np.int64), np.empty_like(texts.data))
            copy_texts(texts, rows, *collided)
            self.number(collided, retried := np.empty(n_collided, np.int32), seed + 1)
            codes[rows] = retried

    def _store(self, texts: Texts, rows: NDArray[np.int64]) -> None:
        if not len(rows):
            return
        n_before = len(self) - len(rows)
        n_bytes = self._offsets[n_before] + text_size(texts.offsets, rows)
        self._offsets = with_room(self._offsets, n_before + len(rows) + 1)
        self._data = with_room(self._data, int(n_bytes))
        copy_texts(texts, rows, self._offsets[n_before:], self._data)


def with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    """`array`, or a longer copy of it, with at least `size` elements."""
    if size <= len(array):
        return array
    grown = np.empty(max(size, 2 * len(array)), array.dtype)
    grown[: len(array)] = array
    return grown


class Encoder:
    """Codes for the values of an Arrow column of any flat type. Threads may share one."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._lock = threading.Lock()
        self._type = self._type_if_empty = pa.null()
        self._words, self._texts = TagNumbers(), TextNumbers()
        self._holds_uuids = False
        self._last_dictionaries: dict[int, tuple[Any, ...]] = {}  # By thread

    def __len__(self) -> int:
        return len(self._words.tags) + len(self._texts)

    def encode(self, column: pa.Array) -> NDArray[np.int32]:
        """The code of each value, or -1 for a null."""
        if isinstance(column, pa.DictionaryArray):
            return self._encode_dictionary(column)
        if getattr(column.type, "extension_name", None) == UUID:  # Only distinct ones are spelt.
            column, self._holds_uuids = column.storage, True
        column = arrow.plain(column)
        codes = arrow.allocate(len(column), np.int32)
        if column.null_count or not len(column):
            codes[:], self._type_if_empty = -1, column.type
            if column.null_count < len(column):
                codes[arrow.to_mask(column.is_valid())] = Encoder.encode(self, column.drop_null())
            return codes
        column = self._in_agreed_type(column)
        if _is_word(column.type):
            self._words.number(_as_words(column), codes)
        else:
            self._texts.number(Texts(*arrow.to_bytes(column)), codes)
        return codes

    def values(self) -> pa.Array:
        """The value of each code."""
        values = self._stored_values()
        return uuid_texts(values) if self._holds_uuids else values

    def _stored_values(self) -> pa.Array:
        kind = self._type
        if pa.types.is_null(kind):
            is_flat = not pa.types.is_nested(self._type_if_empty)
            return pa.nulls(0, self._type_if_empty if is_flat else None)
        if not _is_word(kind):
            texts = arrow.from_bytes(*self._texts.texts, kind)
            try:
                texts.validate(full=True)
            except pa.ArrowInvalid as error:
                raise InputError(f"{self._what} holds text that is not UTF-8.") from error
            return texts
        words = self._words.tags
        if pa.types.is_boolean(kind):
            return arrow.from_mask(words != 0)
        return arrow.from_numpy(words.astype(f"i{kind.byte_width}", copy=False)).view(kind)

    def _encode_dictionary(self, column: pa.DictionaryArray) -> NDArray[np.int32]:
        dictionary = column.dictionary
        addresses = [buffer.address for buffer in dictionary.buffers() if buffer]
        identity = (addresses, dictionary.offset, len(dictionary), dictionary.type)
        last_identity, _, recode = self._last_dictionaries.get(threading.get_ident(), (None,) * 3)
        if identity != last_identity:
            recode = np.append(self.encode(dictionary), np.int32(-1))
            # It is held, so that no other gets its addresses.
            self._last_dictionaries[threading.get_ident()] = identity, dictionary, recode
        indices = arrow.to_numpy(column.indices)
        if column.indices.null_count:
            indices = np.where(arrow.to_mask(column.indices.is_null()), -1, indices.astype(np.intp))
        if indices.dtype != np.int32 or indices.view(np.uint32).max(initial=0) >= len(recode):
            return recode.take(indices.view(np.int64) if indices.dtype == np.uint64 else indices)
        gather_4_bytes(recode, indices, codes := arrow.allocate(len(indices), np.int32))
        return codes

    def _in_agreed_type(self, column: pa.Array) -> pa.Array:
        """Batches may differ in the width of their integers or offsets, but in nothing else."""
        check_label_type(column.type, self._what)
        kind = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}.get(
            column.type, column.type
        )
        with self._lock:
            kinds = {kind, self._type} - {pa.null()}
            if len(kinds) == 1:
                self._type = kind
            elif all(map(pa.types.is_integer, kinds)) and pa.uint64() not in kinds:
                self._type = pa.int64()
            else:
                raise InputError(
                    f"{self._what} is {' in one part and '.join(sorted(map(str, kinds)))} in "
                    "another. Give it the same type everywhere."
                )
        return column


class IdEncoder(Encoder):
    """For ids read from text, which come as integers until a batch holds one that is not."""

    def __init__(self, what: str) -> None:
        super().__init__(what)
        self._changes, self._n_at_work = threading.Condition(), 0

    def encode(self, column: pa.Array) -> NDArray[np.int32]:
        text = pa.large_string()
        if isinstance(column, pa.DictionaryArray):  # Its values come here in their turn.
            return super().encode(column)
        with self._changes:
            if arrow.is_text(column.type):
                self._changes.wait_for(lambda: self._type == text or not self._n_at_work)
                if self._type != text:
                    known = self.values().cast(text)
                    self._type, self._words = text, TagNumbers()
                    super().encode(known)  # In the same order, so with the same codes.
            is_spelt = self._type == text and pa.types.is_integer(column.type)
            self._n_at_work += 1
        try:
            return super().encode(column.cast(text) if is_spelt else column)
        finally:
            with self._changes:
                self._n_at_work -= 1
                self._changes.notify_all()


def mark_new_runs(column: pa.Array, is_first: NDArray[np.bool_]) -> None:
    """Flag at least each value that would get another code than the one before it."""
    column = getattr(column, "storage", column)
    column = column.indices if isinstance(column, pa.DictionaryArray) else arrow.plain(column)
    if column.null_count:
        is_first[1:] |= np.diff(arrow.to_mask(column.is_null()))
    if pa.types.is_nested(column.type) or column.null_count == len(column):
        return  # The encoder will refuse the former.
    if _is_word(column.type):
        words = _as_words(column)
        is_first[1:] |= words[1:] != words[:-1]
    else:
        mark_changes(Texts(*arrow.to_bytes(column)), is_first)


def _is_word(kind: pa.DataType) -> bool:
    return not arrow.is_bytes(kind) and kind.bit_width in (1, 8, 16, 32, 64)


def _as_words(column: pa.Array) -> NDArray[Any]:
    if pa.types.is_boolean(column.type):
        return arrow.to_mask(column).astype(np.int64)
    words = arrow.to_numpy(column)
    if words.dtype.kind == "f":
        words = (words + 0).view(f"i{words.itemsize}")  # Adding turns -0.0 into 0.0.
    return words if words.dtype == np.int32 else words.astype(np.int64, copy=False)
