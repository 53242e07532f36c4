"""Numbering distinct values in order of first sight.

A value is known by a 64-bit tag. A number is its own tag, and so is a text of up to seven bytes.
A longer text is tagged by a hash, so a match has to be confirmed against the stored text.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from fastmine._kernels.deferred import types
from fastmine._kernels.intrinsics import I64, load_word, prefetch
from fastmine._kernels.jit import intrinsic, kernel, step
from fastmine._kernels.signatures import Bools, Bytes, Int32s, Int64s, Out

_ODD = 0x2545F4914F6CDD1D
_AHEAD = 24  # Rows between asking for a cache line and needing it.
_CACHED_KEYS = 1 << 14  # A table with fewer keys stays in the cache unasked.
_HASHED = -(2**63)  # The sign bit marks a tag that is a hash.


class TagTable(NamedTuple):
    """Entries hold a code plus one, so that zero is free."""

    tags: Out[Int64s]  # by code
    slots: Out[Int64s]  # (tag, entry) pairs, open addressed; a power of two of them
    window: Out[Int32s]  # entries of the tags from `window_start` on, which need no hashing
    window_start: int


class Texts(NamedTuple):
    """Text `i` is `data[offsets[i]:offsets[i + 1]]`."""

    offsets: Int64s
    data: Bytes


@intrinsic
def scramble(typing: Any, word: Any) -> Any:
    """A hash of a word: the halves of a 128-bit product, folded together."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(values[0], wide), wide(_ODD))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), I64)

    return types.int64(types.int64), emit


@step
def _home(slots: Int64s, tag: int) -> int:
    return (scramble(scramble(tag)) * 2) & (len(slots) - 1)


@step
def _slot_of(slots: Int64s, tag: int) -> int:
    """Where the tag is, or would go."""
    slot = _home(slots, tag)
    while slots[slot] != tag and slots[slot + 1]:
        slot = (slot + 2) & (len(slots) - 1)
    return slot


@step
def _prefetch_entry(table: TagTable, tag: int) -> None:
    if len(table.window):
        prefetch(table.window, tag - table.window_start)
    else:
        prefetch(table.slots, _home(table.slots, tag))


@kernel
def number_tags(
    table: TagTable, n_known: int, tags: Int64s, codes: Out[Int32s], firsts: Out[Int64s]
) -> tuple[int, int]:
    """Give each tag its code, until the table is full. `firsts` lists the rows that added one.

    Gives the number of rows done and the number of codes known.
    """
    slots, window, n_codes = table.slots, table.window, n_known
    for i in range(len(tags)):
        if n_codes > _CACHED_KEYS and i + _AHEAD < len(tags):
            _prefetch_entry(table, tags[i + _AHEAD])
        tag, slot = tags[i], -1
        place = np.uint64(tag - table.window_start)
        if place < np.uint64(len(window)):
            entry = window[place]
        else:
            slot = _slot_of(slots, tag)
            entry = slots[slot + 1]
        if not entry:
            if n_codes == len(table.tags):
                return i, n_codes
            table.tags[n_codes], firsts[n_codes - n_known] = tag, i
            entry = n_codes = n_codes + 1
            if slot < 0:
                window[place] = entry
            else:
                slots[slot], slots[slot + 1] = tag, entry
        codes[i] = entry - 1
    return len(tags), n_codes


@kernel
def look_up_tags(table: TagTable, tags: Int64s, codes: Out[Int32s], missed: Out[Int64s]) -> int:
    """Give each known tag its code, and list the other rows. Gives their number.

    Another thread may be adding tags. A slot that it has half filled has the entry 0 or the tag 0.
    """
    slots, window, n_missed = table.slots, table.window, 0
    for i in range(len(tags)):
        if len(table.tags) > _CACHED_KEYS and i + _AHEAD < len(tags):
            _prefetch_entry(table, tags[i + _AHEAD])
        tag = tags[i]
        place = np.uint64(tag - table.window_start)
        if place < np.uint64(len(window)):
            entry = window[place]
        else:
            slot = _slot_of(slots, tag)
            entry = slots[slot + 1] if slots[slot] == tag != 0 else 0
        codes[i] = entry - 1
        if not entry:
            missed[n_missed] = i
            n_missed += 1
    return n_missed


@step
def _short_tag(data: Bytes, start: int, length: int) -> int:
    if start + 8 <= len(data):
        return load_word(data, start) & ((1 << (8 * length)) - 1) | (length << 56)
    tag = length << 56
    for i in range(length):
        tag |= int(np.int64(data[start + i])) << (8 * i)
    return tag


@kernel
def tag_texts(texts: Texts, seed: int, tags: Out[Int64s]) -> bool:
    """Tag each text. Tells whether any tag is a hash."""
    offsets, data, any_hashed = texts.offsets, texts.data, False
    for i in range(len(tags)):
        start, stop = offsets[i], offsets[i + 1]
        if stop - start < 8:
            tags[i] = _short_tag(data, start, stop - start)
            continue
        state = (seed + stop - start) * _ODD
        while start < stop - 8:
            state = scramble(state ^ load_word(data, start)) + seed
            start += 8
        tags[i] = scramble(state ^ load_word(data, stop - 8)) | _HASHED
        any_hashed = True
    return any_hashed


@kernel
def copy_texts(texts: Texts, rows: Int64s, ends: Out[Int64s], data: Out[Bytes]) -> None:
    """Write the texts at `rows` from `ends[0]` on, and where each ends after it."""
    for i in range(len(rows)):
        start, stop, end = texts.offsets[rows[i]], texts.offsets[rows[i] + 1], ends[i]
        for j in range(stop - start):
            data[end + j] = texts.data[start + j]
        ends[i + 1] = end + stop - start


@step
def _differ(texts: Texts, row: int, others: Texts, other_row: int) -> bool:
    start, other = texts.offsets[row], others.offsets[other_row]
    length = texts.offsets[row + 1] - start
    if length != others.offsets[other_row + 1] - other:
        return True
    if length < 8:
        return _short_tag(texts.data, start, length) != _short_tag(others.data, other, length)
    last = length - 8
    difference = load_word(texts.data, start) ^ load_word(others.data, other)
    while last > 0:
        difference |= load_word(texts.data, start + last) ^ load_word(others.data, other + last)
        last -= 8
    return difference != 0


@kernel
def mark_changes(texts: Texts, is_first: Out[Bools]) -> None:
    """Flag each text that differs from the one before it."""
    for row in range(1, len(texts.offsets) - 1):
        is_first[row] |= _differ(texts, row, texts, row - 1)


@kernel
def find_collisions(texts: Texts, codes: Int32s, known: Texts, rows: Out[Int64s]) -> int:
    """List the rows whose text differs from the known text with their code."""
    n_rows = 0
    for i in range(len(codes)):
        if len(known.offsets) > _CACHED_KEYS and i + 2 * _AHEAD < len(codes):
            prefetch(known.offsets, codes[i + 2 * _AHEAD])
            prefetch(known.data, known.offsets[codes[i + _AHEAD]])
        if _differ(texts, i, known, codes[i]):
            rows[n_rows] = i
            n_rows += 1
    return n_rows
