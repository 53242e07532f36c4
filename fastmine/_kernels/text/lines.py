"""Columns as lines of text."""

from typing import NamedTuple

from fastmine._kernels.data.encoding import Texts, scramble
from fastmine._kernels.intrinsics import bytes_at, ints_at, load_word, longs_at, store_word
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bytes, Int64s, Out
from fastmine._kernels.text.numerals import Powers, is_finite, put_float, put_integer
from fastmine._kernels.vectors import load, store

CHUNK = 32  # Text moves this many bytes at a time, so both sides need as many spare.
INTEGERS, FLOATS, FINITE_FLOATS, TEXTS = range(4)  # A float that must be finite is otherwise null.

_N_RECENT, _RECENT_BYTES = 1024, CHUNK + 16  # Each is a text, its length and its float.
RECENT_FLOATS_BYTES = _N_RECENT * _RECENT_BYTES

_NULL = int.from_bytes(b"null", "little")
_ANY_SIZE = 1 << 56


class Fields(NamedTuple):
    """What each field holds, and the addresses of its arrays.

    A field of `TEXTS` holds, for each line, a list of codes into some `Texts`.
    """

    kinds: Int64s
    values: Int64s  # 64-bit numbers, or the offsets of the lists
    codes: Int64s
    text_offsets: Int64s
    text_data: Int64s


@step
def _put_text(text: Bytes, at: int, texts: Texts, number: int) -> int:
    start, stop = texts.offsets[number], texts.offsets[number + 1]
    store(text, at, load(texts.data, start, CHUNK))
    done = CHUNK
    while start + done < stop:
        store(text, at + done, load(texts.data, start + done, CHUNK))
        done += CHUNK
    return at + stop - start


@step
def _put_recent_float(text: Bytes, at: int, bits: int, powers: Powers, recent: Bytes) -> int:
    """Measures are ratios of counts, and so repeat."""
    place = (scramble(bits) & _N_RECENT - 1) * _RECENT_BYTES
    length = load_word(recent, place + CHUNK)
    if length and load_word(recent, place + CHUNK + 8) == bits:
        store(text, at, load(recent, place, CHUNK))
        return at + length
    end = put_float(text, at, bits, powers)
    store(recent, place, load(text, at, CHUNK))
    store_word(recent, place + CHUNK, end - at)
    store_word(recent, place + CHUNK + 8, bits)
    return end


@kernel
def put_lines(
    fields: Fields,
    around: Texts,
    separator: int,
    n_lines: int,
    powers: Powers,
    recent: Out[Bytes],
    text: Out[Bytes],
) -> int:
    """Write each field after its text in `around`, whose last ends the line. Gives the bytes.

    The byte `separator` goes between the texts of a list. `recent` has RECENT_FLOATS_BYTES zeros.
    """
    at, n_fields = 0, len(fields.kinds)
    for line in range(n_lines):
        for field in range(n_fields):
            at = _put_text(text, at, around, field)
            kind, values = fields.kinds[field], longs_at(fields.values[field], n_lines + 1)
            if kind == TEXTS:
                codes = ints_at(fields.codes[field], values[n_lines])
                offsets = longs_at(fields.text_offsets[field], _ANY_SIZE)
                texts = Texts(offsets, bytes_at(fields.text_data[field], _ANY_SIZE))
                for entry in range(values[line], values[line + 1]):
                    at = _put_text(text, at, texts, codes[entry]) + 1
                    text[at - 1] = separator
                at -= values[line] < values[line + 1]
            elif kind == INTEGERS:
                at = put_integer(text, at, values[line], powers)
            elif kind == FLOATS or is_finite(values[line]):
                at = _put_recent_float(text, at, values[line], powers, recent)
            else:
                store_word(text, at, _NULL)
                at += 4
        at = _put_text(text, at, around, n_fields)
    return at


@kernel
def put_counted(texts: Texts, target: Out[Bytes]) -> None:
    """Write each text after its length, which takes four bytes, the lowest first."""
    at = 0
    for number in range(len(texts.offsets) - 1):
        start, length = texts.offsets[number], texts.offsets[number + 1] - texts.offsets[number]
        for i in range(4):
            target[at + i] = length >> 8 * i
        for i in range(length):
            target[at + 4 + i] = texts.data[start + i]
        at += 4 + length
