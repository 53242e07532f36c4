"""Packed results, and writing them out.

A *family* is a count, some fixed items, and optional items of which any subset may join them. Its
record is the count (two integers), the two sizes, then the items. A *segment* is a run of records.
"""

from typing import NamedTuple

import numpy as np

from fastmine._kernels.intrinsics import lowest_bit, popcount
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.intrinsics import ints_at, read_long, shift_in
from fastmine._kernels.search.state import LANES, NO_SLOT, Segments
from fastmine._kernels.signatures import Int32s, Int64s, Matrix, Out
from fastmine._kernels.vectors import lane_max, lane_min, load, splat, store

HEADER = 4
MAX_ROWS = 1 << 46  # Sizes stop growing here, far past what anyone can read, so cannot overflow.
BEFORE_ALL = np.int32(-1)


class Decoding(NamedTuple):
    code_of: Int32s  # By item.
    group_of: Int32s
    min_length: int
    max_length: int


class Block(NamedTuple):
    """Itemsets being written out. Without groups, `groups` is empty."""

    offsets: Out[Int64s]
    codes: Out[Int32s]
    counts: Out[Int64s]
    groups: Out[Int32s]


@step
def count_subsets(n_items: int, fewest: int, most: int) -> int:
    """The number of subsets with `fewest` to `most` members, up to MAX_ROWS."""
    if fewest <= 0 and most >= n_items:
        return 1 << n_items if n_items < 46 else MAX_ROWS
    total = 0
    for size in range(max(fewest, 0), min(most, n_items) + 1):
        ways = 1
        for taken in range(min(size, n_items - size)):
            ways = ways * (n_items - taken) // (taken + 1)
            if ways >= MAX_ROWS:
                return MAX_ROWS
        total += ways
    return min(total, MAX_ROWS)


@step
def family_size(decoding: Decoding, n_fixed: int, n_optional: int) -> int:
    return count_subsets(n_optional, decoding.min_length - n_fixed, decoding.max_length - n_fixed)


@step
def inserted(before: np.int32, codes: np.int32, code: np.int32) -> np.int32:
    """A vector of sorted codes with `code` put in its place. `before` is the vector before it."""
    return lane_min(codes, lane_max(shift_in(before, codes), splat(code, LANES)))


@step
def insert_long(stack: Int32s, source: int, target: int, length: int, code: np.int32) -> None:
    """Copy `length` sorted codes within the stack, adding one. NO_SLOT pads both."""
    before, at = splat(BEFORE_ALL, LANES), 0
    while at <= length:
        codes = load(stack, source + at, LANES)
        store(stack, target + at, inserted(before, codes, code))
        before = codes
        at += LANES
    if at == length + 1:
        store(stack, target + at, splat(NO_SLOT, LANES))


@step
def write_short(
    family: Int32s, code_of: Int32s, n_rows: int, stack: Int32s, block: Block, row: int
) -> None:
    """Write a whole family whose itemsets each fit a vector.

    Member `i` has the optional items named by the bits of `i`, so it is an earlier member and one
    more item.
    """
    n_fixed, end, before = family[2], block.offsets[row], splat(BEFORE_ALL, LANES)
    codes = splat(NO_SLOT, LANES)
    for at in range(HEADER, HEADER + n_fixed):
        codes = inserted(before, codes, code_of[family[at]])
    count = read_long(family, 0)
    for member in range(n_rows):
        n_added = popcount(member)
        if member:
            code = code_of[family[HEADER + n_fixed + lowest_bit(member)]]
            codes = inserted(before, load(stack, (n_added - 1) * LANES, LANES), code)
        store(stack, n_added * LANES, codes)
        store(block.codes, end, codes)
        end += n_fixed + n_added
        block.offsets[row + member + 1], block.counts[row + member] = end, count


@step
def write_part(
    family: Int32s,
    decoding: Decoding,
    n_skipped: int,
    stack: Int32s,
    block: Block,
    row: int,
    stop: int,
) -> None:
    """Fill the rows up to `stop` from any family, starting `n_skipped` members in.

    The members form a tree in which each step adds an earlier optional item, walked in the order
    of `write_short`. Each level of the stack is the last item added, then the sorted codes.
    """
    n_fixed, width = family[2], stack_width(family[2] + family[3], decoding.max_length)
    store(stack, 1, splat(NO_SLOT, LANES))
    for length in range(n_fixed):
        insert_long(stack, 1, 1, length, decoding.code_of[family[HEADER + length]])
    stack[0] = family[3]
    level, length = 0, np.int64(n_fixed)
    while True:
        if length >= decoding.min_length:
            if n_skipped:
                n_skipped -= 1
            else:
                end = block.offsets[row]
                for at in range(0, length, LANES):
                    store(block.codes, end + at, load(stack, level + 1 + at, LANES))
                block.offsets[row + 1], block.counts[row] = end + length, read_long(family, 0)
                row += 1
                if row == stop:
                    return
        added = max(decoding.min_length - length - 1, 0)
        while added >= stack[level] or length == decoding.max_length:
            added, level, length = stack[level] + 1, level - width, length - 1
        while n_skipped:
            size = family_size(decoding, length + 1, added)
            if n_skipped < size:
                break
            n_skipped -= size
            added += 1
        code = decoding.code_of[family[HEADER + n_fixed + added]]
        insert_long(stack, level + 1, level + width + 1, length, code)
        level, length = level + width, length + 1
        stack[level] = added


@step
def stack_width(n_items: int, max_length: int) -> int:
    return min(n_items, max_length) + 2 * LANES


@kernel
def write_block(
    segments: Segments, n_skipped: int, decoding: Decoding, stack: Out[Int32s], block: Block
) -> int:
    """Fill the block with the members after the first `n_skipped`, with their codes in order.

    Gives 0, or the larger size of stack that it needs.
    """
    row, n_rows = 0, len(block.counts)
    block.offsets[0] = 0
    for index in range(len(segments)):
        records, at = ints_at(segments[index].address, segments[index].n_ints), 0
        while at < len(records) and row < n_rows:
            family = ints_at(segments[index].address + 4 * at, len(records) - at)
            n_fixed, n_optional = family[2], family[3]
            at += HEADER + n_fixed + n_optional
            size = family_size(decoding, n_fixed, n_optional)
            if n_skipped >= size:
                n_skipped -= size
                continue
            stop = min(row + size - n_skipped, n_rows)
            if n_fixed + n_optional <= LANES and stop - row == 1 << n_optional:
                write_short(family, decoding.code_of, size, stack, block, row)
            else:
                n_levels = min(n_optional, decoding.max_length - n_fixed) + 1
                needed = n_levels * stack_width(n_fixed + n_optional, decoding.max_length)
                if needed > len(stack):
                    return needed
                write_part(family, decoding, n_skipped, stack, block, row, stop)
            if len(block.groups):
                for member in range(row, stop):
                    block.groups[member] = decoding.group_of[family[HEADER]]
            row, n_skipped = stop, 0
    return 0


@kernel
def split_segments(
    segments: Segments, decoding: Decoding, singles: Out[Segments], facts: Out[Matrix[Int64s]]
) -> int:
    """Give each family a segment of its own, and its count and group a row of `facts`."""
    n_families = 0
    for index in range(len(segments)):
        records, at = ints_at(segments[index].address, segments[index].n_ints), 0
        while at < len(records):
            n_fixed, n_optional, single = records[at + 2], records[at + 3], singles[n_families]
            single.key, single.address = n_families, segments[index].address + 4 * at
            single.n_ints = HEADER + n_fixed + n_optional
            single.n_rows = family_size(decoding, n_fixed, n_optional)
            single.n_entries = single.n_rows * min(n_fixed + n_optional, decoding.max_length)
            facts[0, n_families] = read_long(records, at)
            facts[1, n_families] = decoding.group_of[records[at + HEADER]]
            n_families += 1
            at += single.n_ints
    return n_families
