"""Finding the itemset that differs from a known one by a single item.

An itemset's hash is the XOR of a key for its group and one for each item, so adding or removing
an item is one more XOR. A slot of the open-addressing table holds the hash's upper half, its tag,
and below that the row plus one. The row -1 stands for the empty set.
"""

from typing import NamedTuple

import numpy as np

from fastmine._kernels.intrinsics import prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Int32s, Int64s, Out, Words

AHEAD = 24


class Index(NamedTuple):
    hashes: Out[Words]
    slots: Out[Words]  # A power of two of them, at most half in use.


class Toggles(NamedTuple):
    """Asks for each of `rows` with its item added or removed, and takes the answer in its place."""

    rows: Out[Int32s]
    items: Int32s  # -1 changes nothing.
    groups: Int32s  # Empty when there are no groups.


class SetStore(NamedTuple):
    """Itemsets with room for more."""

    offsets: Out[Int64s]
    codes: Out[Int32s]
    groups: Out[Int32s]


@step
def _key(number: int) -> np.uint64:
    """The SplitMix64 finaliser. The key of -1 is 0."""
    word = np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@step
def _empty_hash(groups: Int32s, i: int) -> np.uint64:
    return _key(-2 - groups[i]) if len(groups) else np.uint64(0)


@step
def _home(slots: Words, hashed: np.uint64) -> int:
    return np.int64(hashed) & (len(slots) - 1)  # type: ignore[return-value]


@step
def _row_in(slot: np.uint64) -> int:
    return (np.int64(slot) & 0xFFFFFFFF) - 1  # type: ignore[return-value]


@step
def _slot_for(hashed: np.uint64, row: int) -> np.uint64:
    return hashed >> np.uint64(32) << np.uint64(32) | np.uint64(row + 1)


@step
def _probe(slots: Words, hashed: np.uint64, at: int) -> int:
    """The first slot from `at` that is empty or has the tag of `hashed`."""
    at &= len(slots) - 1
    while slots[at] and (slots[at] ^ hashed) >> np.uint64(32):
        at = (at + 1) & (len(slots) - 1)
    return at


@kernel
def hash_sets(offsets: Int64s, codes: Int32s, groups: Int32s, hashes: Out[Words]) -> None:
    for row in range(len(hashes)):
        hashed = _empty_hash(groups, row)
        for position in range(offsets[row], offsets[row + 1]):
            hashed ^= _key(codes[position])
        hashes[row] = hashed


@kernel
def insert_rows(index: Index, start: int, stop: int) -> bool:
    """Give each row a slot, unless its hash has one. Tells whether a tag identifies every row.

    A search for a row meets only the slots that its insertion met, so it then needs no check.
    """
    hashes, slots = index
    tags_suffice = True
    for row in range(start, stop):
        prefetch(slots, _home(slots, hashes[min(row + AHEAD, stop - 1)]))
        at = _home(slots, hashes[row]) - 1
        while True:
            at = _probe(slots, hashes[row], at + 1)
            if not slots[at]:
                slots[at] = _slot_for(hashes[row], row)
                break
            tags_suffice = False
            if hashes[_row_in(slots[at])] == hashes[row]:
                break
    return tags_suffice


@kernel
def hash_toggles(hashes: Words, toggles: Toggles, wanted: Out[Words]) -> None:
    rows, items, groups = toggles
    for i in range(len(rows)):
        wanted[i] = _key(items[i]) ^ (hashes[rows[i]] if rows[i] >= 0 else _empty_hash(groups, i))


@kernel
def find_hashes(slots: Words, wanted: Words, rows: Out[Int32s]) -> None:
    """Look up itemsets that are known to be there, in an index where tags suffice."""
    for i in range(len(rows)):
        prefetch(slots, _home(slots, wanted[min(i + AHEAD, len(rows) - 1)]))
        rows[i] = _row_in(slots[_probe(slots, wanted[i], _home(slots, wanted[i]))])


@step
def _write_toggled(codes: Int32s, start: int, stop: int, item: int, end: int) -> int:
    """Copy `codes[start:stop]` to `end` with `item` added or removed. Gives the new end."""
    while start < stop and codes[start] < item:
        codes[end] = codes[start]
        start, end = start + 1, end + 1
    if start < stop and codes[start] == item:
        start += 1
    elif item >= 0:
        codes[end] = item
        end += 1
    for i in range(stop - start):
        codes[end + i] = codes[start + i]
    return end + stop - start


@step
def _same_set(store: SetStore, row: int, other: int) -> bool:
    offsets, codes, groups = store
    length = offsets[row + 1] - offsets[row]
    if length != offsets[other + 1] - offsets[other] or groups[row] != groups[other]:
        return False
    differences = 0
    for i in range(length):
        differences |= codes[offsets[row] + i] ^ codes[offsets[other] + i]
    return differences == 0


@kernel
def find_or_add(
    store: SetStore, size: int, index: Index, toggles: Toggles, wanted: Words
) -> tuple[int, int]:
    """Look itemsets up by their items, appending the missing ones to the `size` in `store`.

    Stops when out of room. Gives the number of toggles answered, and the new size.
    """
    offsets, codes, slots = store.offsets, store.codes, index.slots
    for i in range(len(wanted)):
        prefetch(slots, _home(slots, wanted[min(i + AHEAD, len(wanted) - 1)]))
        row = toggles.rows[i]
        start, stop = offsets[max(row, 0)], offsets[row + 1]
        if size == len(index.hashes) or offsets[size] + stop - start >= len(codes):
            return i, size
        offsets[size + 1] = _write_toggled(codes, start, stop, toggles.items[i], offsets[size])
        store.groups[size] = toggles.groups[i] if len(toggles.groups) else 0
        at = _probe(slots, wanted[i], _home(slots, wanted[i]))
        while slots[at] and not _same_set(store, _row_in(slots[at]), size):
            at = _probe(slots, wanted[i], at + 1)
        if not slots[at]:
            slots[at], index.hashes[size] = _slot_for(wanted[i], size), wanted[i]
            size += 1
        toggles.rows[i] = _row_in(slots[at])
    return len(wanted), size
