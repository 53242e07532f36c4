"""Reading baskets straight out of Python's lists, tuples, sets, ints and strings.

These kernels hold the GIL and only borrow references. Other threads run between two calls, so
each call trusts nothing that an earlier one saw. Only exact built-in types are read.
"""

import sys
from typing import Any, NamedTuple

import numpy as np

from fastmine._kernels.deferred import types
from fastmine._kernels.intrinsics import I64, clear_error, cpython_function, prefetch, store_word
from fastmine._kernels.jit import intrinsic, kernel, step
from fastmine._kernels.signatures import Bytes, Int32s, Int64s, Out

LAYOUT_IS_KNOWN = (
    sys.implementation.name == "cpython"
    and sys.version_info < (3, 15)
    and sys.byteorder == "little"
    and sys.int_info.bits_per_digit == 30
    and object.__basicsize__ == 16  # A 64-bit build with the GIL.
)

# Byte offsets of fields.
_TYPE, _SIZE, _LIST_ITEMS = 8, 16, 24
_SET_USED, _SET_TABLE, _DIGITS, _FLOAT_VALUE, _STRING_STATE = 24, 40, 24, 16, 32
_COMPACT_ASCII = 0b1100000
_AHEAD = 16

MISSING = -(2**63)  # Stands for None and NaN among ints.

# What differs between processes or between versions of Python is passed in, not compiled in.
KINDS = np.array(
    [
        *map(id, (list, tuple, set, frozenset, int, str, float, None, 0)),
        *(tuple.__basicsize__, sys.getsizeof("") - 1),
        *((1, -1) if sys.version_info < (3, 12) else (8, ~0b100)),
    ],
    np.int64,
)
_LIST, _TUPLE, _SET, _FROZENSET, _INT, _STR, _FLOAT, _NONE, _ZERO = range(9)  # Addresses
_TUPLE_ITEMS, _ASCII_DATA = 9, 10  # Byte offsets
# The size field of an int from 1 to 2**30 - 1, and the bits of that field that tell so.
_ONE_DIGIT, _SIZE_BITS = 11, 12


class BasketSlice(NamedTuple):
    """Some baskets of the list at the address `baskets`, from position `first` on."""

    kinds: Int64s
    baskets: int
    first: int
    offsets: Int64s
    members: Out[Int64s]  # Room for the items of any one of them.
    n_lines: int  # The cache lines that a usual basket's item array takes.
    is_scattered: bool  # Whether the items are too many objects to stay in the cache.


class Copies(NamedTuple):
    """The strings that were copied out, and a cache of which object each came from."""

    offsets: Out[Int64s]
    data: Out[Bytes]
    cache: Out[Int64s]  # (address, number) pairs, direct mapped; a power of two of them


@intrinsic
def _peek(typing: Any, address: Any, kind: Any) -> Any:
    """The number of the given type at an address."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.inttoptr(values[0], pointer), align=1)

    return kind.dtype(types.int64, kind), emit


_as_int64 = cpython_function("PyLong_AsLongLong", I64)
_as_utf8 = cpython_function("PyUnicode_AsUTF8AndSize", I64)
_raised = cpython_function("PyErr_Occurred", I64)


@step
def _field(address: int, offset: int) -> int:
    return _peek(address + offset, np.int64)


@step
def _is_missing(kinds: Int64s, item: int) -> bool:
    if _field(item, _TYPE) == kinds[_FLOAT]:
        value = _peek(item + _FLOAT_VALUE, np.float64)
        return value != value
    return item == kinds[_NONE]


@kernel(gil=True)
def measure_lists(kinds: Int64s, baskets: int, first: int, offsets: Out[Int64s]) -> bool:
    """Continue `offsets` for a list of baskets from `first` on. False if one is of another type."""
    slots = _field(baskets, _LIST_ITEMS) + 8 * first
    for r in range(len(offsets) - 1):
        basket = _field(slots, 8 * r)
        kind = _field(basket, _TYPE)
        if kind == kinds[_LIST] or kind == kinds[_TUPLE]:
            offsets[r + 1] = offsets[r] + _field(basket, _SIZE)
        elif kind == kinds[_SET] or kind == kinds[_FROZENSET]:
            offsets[r + 1] = offsets[r] + _field(basket, _SET_USED)
        else:
            return False
    return True


@step
def _look_ahead(block: BasketSlice, slot: int) -> None:
    """Ask for a far basket, the item array of a nearer one, and the items of the nearest."""
    prefetch(_field(slot, 8 * _AHEAD), _SIZE)
    nearer, nearest = _field(slot, 8 * (_AHEAD // 2)), _field(slot, 8 * (_AHEAD // 8))
    if _field(nearer, _TYPE) == block.kinds[_LIST]:
        for line in range(block.n_lines):
            prefetch(_field(nearer, _LIST_ITEMS), 64 * line)
    if block.is_scattered and _field(nearest, _TYPE) == block.kinds[_LIST]:
        for i in range(min(_field(nearest, _SIZE), 64)):
            item = _field(_field(nearest, _LIST_ITEMS), 8 * i)
            prefetch(item, _TYPE)
            prefetch(item, block.kinds[_ASCII_DATA])


@step
def _items_of(block: BasketSlice, r: int) -> Any:
    """The address of an array of the items of basket `r`, or 0 if it has changed its size."""
    kinds, slot = block.kinds, _field(block.baskets, _LIST_ITEMS) + 8 * (block.first + r)
    if r + _AHEAD + 1 < len(block.offsets):
        _look_ahead(block, slot)
    basket, size = _field(slot, 0), block.offsets[r + 1] - block.offsets[r]
    kind = _field(basket, _TYPE)
    if kind == kinds[_LIST] or kind == kinds[_TUPLE]:
        if _field(basket, _SIZE) != size:
            return 0
        is_inline = kind == kinds[_TUPLE] or not size
        return basket + kinds[_TUPLE_ITEMS] if is_inline else _field(basket, _LIST_ITEMS)
    if (kind != kinds[_SET] and kind != kinds[_FROZENSET]) or _field(basket, _SET_USED) != size:
        return 0
    entry, n_members = _field(basket, _SET_TABLE), 0
    while n_members < size:  # An entry is a key and its hash, which is -1 once deleted.
        block.members[n_members] = _field(entry, 0)
        n_members += (_field(entry, 0) != 0) & (_field(entry, 8) != -1)
        entry += 16
    return np.int64(block.members.ctypes.data)


@step
def _is_one_digit(kinds: Int64s, number: int) -> bool:
    return _field(number, _SIZE) & kinds[_SIZE_BITS] == kinds[_ONE_DIGIT]


@kernel(gil=True)
def read_small_ints(block: BasketSlice, codes: Out[Int32s]) -> int:
    """Write each item's value, or -1 if it is missing.

    Gives a number above the greatest, or -1 unless all are ints from 0 to 2**30 - 1.
    """
    int_type, done, greatest = block.kinds[_INT], 0, -1
    for r in range(len(block.offsets) - 1):
        items, size = _items_of(block, r), block.offsets[r + 1] - block.offsets[r]
        if not items:
            return -1
        for i in range(size):
            item = _field(items, 8 * i)
            if _field(item, _TYPE) == int_type:
                # Zero is so common that it must not cost a branch.
                has_digit = _is_one_digit(block.kinds, item)
                if not has_digit | (item == block.kinds[_ZERO]):
                    return -1
                value = _peek(item + _DIGITS, np.int32) * has_digit
            elif _is_missing(block.kinds, item):
                value = -1
            else:
                return -1
            codes[done + i], greatest = value, max(greatest, value)
        done += size
    return greatest + 1


@kernel(gil=True)
def read_ints(block: BasketSlice, values: Out[Int64s]) -> bool:
    """Write each item's value, or MISSING. False unless all are ints of 64 bits."""
    int_type, done = block.kinds[_INT], 0
    for r in range(len(block.offsets) - 1):
        items, size = _items_of(block, r), block.offsets[r + 1] - block.offsets[r]
        if not items:
            return False
        for i in range(size):
            item = _field(items, 8 * i)
            if _field(item, _TYPE) != int_type:
                if not _is_missing(block.kinds, item):
                    return False
                values[done + i] = MISSING
            elif _is_one_digit(block.kinds, item):
                values[done + i] = _peek(item + _DIGITS, np.int32)
            else:
                values[done + i] = value = _as_int64(item)
                if value == MISSING or (value == -1 and _raised()):
                    clear_error()
                    return False
        done += size
    return True


@step
def _copy_string(kinds: Int64s, string: int, copies: Copies, n_copied: int, end: int) -> int:
    """Append a string as UTF-8 if it fits, and give where it ends, or -1 if it is not Unicode."""
    data = copies.data
    if _peek(string + _STRING_STATE, np.uint8) & _COMPACT_ASCII == _COMPACT_ASCII:
        start, size = string + kinds[_ASCII_DATA], _field(string, _SIZE)
        if end + size + 8 <= len(data):
            i = 0
            while i < size:  # Objects are padded to whole words.
                store_word(data, end + i, _field(start, i))
                i += 8
        return end + size
    spare = copies.offsets[n_copied + 1 :]  # CPython gives the size through a pointer.
    start, size = _as_utf8(string, spare.ctypes.data), spare[0]
    if not start:
        clear_error()
        return -1
    if end + size + 8 <= len(data):
        for i in range(size):
            data[end + i] = _peek(start + i, np.uint8)
    return end + size


@kernel(gil=True)
def read_strings(block: BasketSlice, copies: Copies, n_known: int, numbers: Out[Int32s]) -> int:
    """Copy out each unfamiliar string, and write the number of each item's copy, or -1 if missing.

    New copies are numbered from `n_known`. Gives how many there are, or -1 unless all items are
    strings. If the last copy ends within eight bytes of the room, some were left out.
    """
    cache, done, n_new, end = copies.cache, 0, 0, 0
    for r in range(len(block.offsets) - 1):
        items, size = _items_of(block, r), block.offsets[r + 1] - block.offsets[r]
        if not items:
            return -1
        for i in range(size):
            item = _field(items, 8 * i)
            slot = ((item >> 3) ^ (item >> 17)) & (len(cache) - 2)
            if cache[slot] != item:
                if _field(item, _TYPE) == block.kinds[_STR]:
                    end = _copy_string(block.kinds, item, copies, n_new, end)
                    if end < 0:
                        return -1
                    cache[slot], cache[slot + 1] = item, n_known + n_new
                    n_new += 1
                    copies.offsets[n_new] = end
                elif _is_missing(block.kinds, item):
                    cache[slot], cache[slot + 1] = item, -1
                else:
                    return -1
            numbers[done + i] = cache[slot + 1]
        done += size
    return n_new
