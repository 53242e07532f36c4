"""Numbering distinct values in order of first sight.

A value is known by a 64-bit tag. A number is its own tag, and so is a text of up to seven bytes or
14 digits, as a bar code has. Another text is tagged by a hash, so a match has to be confirmed
against the stored text.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from fastmine._kernels.deferred import types
from fastmine._kernels.intrinsics import I64, load_word, prefetch, store_word
from fastmine._kernels.jit import intrinsic, kernel, step
from fastmine._kernels.signatures import Bools, Bytes, Int32s, Int64s, Out

_ODD = 0x2545F4914F6CDD1D
_AHEAD = 24  # Rows between asking for a cache line and needing it.
_STRIP = 256  # Rows whose slots stay in the nearest cache
_CACHED_KEYS = 1 << 14  # A table with fewer keys stays in the cache unasked.
_CACHED_WINDOW = 1 << 18
_HASHED = -(2**63)  # The sign bit marks a tag that is a hash.
_MOST_DIGITS = 14
_EACH_BYTE = 0x0101010101010101


class TagTable(NamedTuple):
    """An entry is a code plus one, so that zero is free. All arrays start as zeros.

    Slots are open addressed, and their number is a power of two above every entry. The bits that a
    slot has to spare are those of its tag's hash, which tell most other tags from it.
    """

    tags: Out[Int64s]  # by code
    slots: Out[NDArray[np.uint32]]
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
def _hash(tag: int) -> int:
    return scramble(scramble(tag)) & 0xFFFFFFFF


@step
def _probe(slots: Any, hashed: int, slot: int) -> tuple[int, int]:
    """The first slot from this one on that is free or agrees with the hash, and its entry."""
    last = len(slots) - 1
    slot &= last
    while (slots[slot] != 0) & (slots[slot] ^ hashed > last):
        slot = (slot + 1) & last
    return slot, slots[slot] & last


@step
def _prefetch_entry(table: TagTable, tag: int) -> None:
    if len(table.window):
        prefetch(table.window, tag - table.window_start)
    else:
        prefetch(table.slots, _hash(tag) & (len(table.slots) - 1))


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
        tag, slot, hashed = tags[i], -1, 0
        place = np.uint64(tag - table.window_start)
        if place < np.uint64(len(window)):
            entry = window[place]
        else:
            hashed = _hash(tag)
            slot, entry = _probe(slots, hashed, hashed)
            while entry and table.tags[entry - 1] != tag:
                slot, entry = _probe(slots, hashed, slot + 1)
        if not entry:
            if n_codes == len(table.tags):
                return i, n_codes
            table.tags[n_codes], firsts[n_codes - n_known] = tag, i
            entry = n_codes = n_codes + 1
            if slot < 0:
                window[place] = entry
            else:
                slots[slot] = hashed & -len(slots) | entry
        codes[i] = entry - 1
    return len(tags), n_codes


@kernel
def look_up_tags(
    table: TagTable, tags: Int64s | Int32s, codes: Out[Int32s], missed: Out[Int64s]
) -> int:
    """Give nearly every known tag its code, and list the other rows. Gives their number.

    Another thread may be adding tags. Until it is done with a code, that has the tag 0.
    """
    slots, window, n_missed = table.slots, table.window, 0
    for start in range(0, len(tags), _STRIP):
        some, found = tags[start : start + _STRIP], codes[start : start + _STRIP]
        if not (len(window) and _find_in_window(table, some, found)):
            # In separate loops few loads wait for others, so that their cache misses overlap.
            for i in range(len(some)):
                found[i] = hashed = _hash(np.int64(some[i]))
                prefetch(slots, hashed & (len(slots) - 1))
            for i in range(len(some)):
                hashed, place = found[i] & 0xFFFFFFFF, np.uint64(some[i] - table.window_start)
                is_inside = place < np.uint64(len(window))
                found[i] = (window[place] if is_inside else _probe(slots, hashed, hashed)[1]) - 1
                prefetch(table.tags, found[i])
            for i in range(len(some)):
                found[i] |= -1 + ((table.tags[max(found[i], 0)] == some[i]) & (some[i] != 0))
        for i in range(len(some) if _any_negative(found) else 0):
            missed[n_missed] = start + i
            n_missed += found[i] < 0
    return n_missed


@step
def _find_in_window(table: TagTable, tags: Int64s, codes: Int32s) -> bool:
    """False if any tag is outside it."""
    for i in range(len(tags) if len(table.window) > _CACHED_WINDOW else 0):
        prefetch(table.window, tags[i] - table.window_start)
    for i in range(len(tags)):
        place = np.uint64(tags[i] - table.window_start)
        if place >= np.uint64(len(table.window)):
            return False
        codes[i] = table.window[place] - 1
    return True


@step
def _any_negative(codes: Int32s) -> bool:
    least = np.int32(0)
    for i in range(len(codes)):
        least = min(least, codes[i])
    return bool(least < 0)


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
        first, last = load_word(data, start), load_word(data, stop - 8)
        first, last = first ^ 0x30 * _EACH_BYTE, last ^ 0x30 * _EACH_BYTE
        if stop - start <= _MOST_DIGITS and not (first | last) & ~(15 * _EACH_BYTE):
            tags[i] = first & (2**56 - 1) | last >> 8 << 4 | (stop - start) << 56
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
        if stop - start < 8:
            for j in range(stop - start):
                data[end + j] = texts.data[start + j]
        else:
            j = 0
            while j < stop - start:
                j = min(j + 8, stop - start)
                store_word(data, end + j - 8, load_word(texts.data, start + j - 8))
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
