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
from fastmine._kernels.signatures import Bytes, Int32s, Int64s, Out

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
            if len(window):
                prefetch(window, tags[i + _AHEAD] - table.window_start)
            else:
                prefetch(slots, _home(slots, tags[i + _AHEAD]))
        tag, slot = tags[i], -1
        place = np.uint64(tag - table.window_start)
        if place < np.uint64(len(window)):
            entry = window[place]
        else:
            slot = _home(slots, tag)
            while slots[slot] != tag and slots[slot + 1]:
                slot = (slot + 2) & (len(slots) - 1)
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


@kernel
def find_collisions(texts: Texts, codes: Int32s, known: Texts, rows: Out[Int64s]) -> int:
    """List the rows whose text differs from the known text with their code."""
    n_rows = 0
    for i in range(len(codes)):
        if len(known.offsets) > _CACHED_KEYS and i + 2 * _AHEAD < len(codes):
            prefetch(known.offsets, codes[i + 2 * _AHEAD])
            prefetch(known.data, known.offsets[codes[i + _AHEAD]])
        start, other = texts.offsets[i], known.offsets[codes[i]]
        length = texts.offsets[i + 1] - start
        difference = length ^ (known.offsets[codes[i] + 1] - other)
        if length >= 8 and not difference:
            last = length - 8
            difference = load_word(texts.data, start + last) ^ load_word(known.data, other + last)
            while last > 0:
                last = max(last - 8, 0)
                ours = load_word(texts.data, start + last)
                difference |= ours ^ load_word(known.data, other + last)
        if difference:
            rows[n_rows] = i
            n_rows += 1
    return n_rows
