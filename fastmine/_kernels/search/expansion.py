"""Packed results, and expanding them into itemsets.

A *family* is a support, some fixed items, and optional items of which any subset may join them: the
hypercube decomposition of Uno, Kiyomi and Arimura, "LCM ver. 2", FIMI 2004. Its record is the
support (two integers), the two sizes, then the items' codes. The fixed ones are in order if they
fit a vector. A *segment* is a run of records of one group.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmine._kernels.intrinsics import ints_at, load_word, lowest_bit, popcount, prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.constants import BEYOND, LANES, NO_SLOT, signed
from fastmine._kernels.search.records import Segments
from fastmine._kernels.signatures import Int32s, Int64s, Out
from fastmine._kernels.vectors import insert_sorted, lane_max, load, splat, store

SUPPORT, N_FIXED, N_OPTIONAL, HEADER = 0, 2, 3, 4
MAX_ROWS = 1 << 46  # Sizes stop growing here, far past what anyone can read, so cannot overflow.
SHORT_STACK = (LANES + 1) * LANES
WRITE_AHEAD = 1024  # Overlapping stores hide their pattern from the CPU's own prefetcher.
BEFORE_ALL = np.int32(-1)


class Decoding(NamedTuple):
    min_length: int
    max_length: int


class ItemsetArrays(NamedTuple):
    """Itemsets being written out. Without groups, `groups` is empty."""

    offsets: Out[Int64s]
    codes: Out[Int32s]
    supports: Out[Int64s]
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
def with_code(codes: Any, code: np.int32) -> Any:
    """A vector of sorted codes, padded with NO_SLOT, with one more."""
    return insert_sorted(splat(BEFORE_ALL, LANES), codes, code)


@step
def insert_long(stack: Int32s, source: int, target: int, length: int, code: np.int32) -> None:
    """Copy `length` sorted codes within the stack, adding one. NO_SLOT pads both."""
    before, at = splat(BEFORE_ALL, LANES), 0
    while at <= length:
        codes = load(stack, source + at, LANES)
        store(stack, target + at, insert_sorted(before, codes, code))
        before = codes
        at += LANES
    if at == length + 1:
        store(stack, target + at, splat(NO_SLOT, LANES))


@step
def write_short(
    family: Int32s, may_be_single: bool, stack: Int32s, block: ItemsetArrays, row: int, end: int
) -> int:
    """Write a whole family whose itemsets each fit a vector, from code `end`. Gives their end.

    Member `i` has the optional items named by the bits of `i`, so it is an earlier member and one
    more item. Members are made four at a time, even of a smaller family, whose size could not be
    foreseen. The next family overwrites the excess.
    """
    n_fixed, n_optional = signed(family[N_FIXED]), signed(family[N_OPTIONAL])
    support, optional = load_word(family, SUPPORT), HEADER + n_fixed
    codes = lane_max(load(family, HEADER, LANES), load(BEYOND, 2 * LANES - n_fixed, LANES))
    last_end = end + (((2 * n_fixed + n_optional) << n_optional) >> 1)
    if may_be_single and n_optional == 0:
        store(block.codes, end, codes)
        block.offsets[row + 1], block.supports[row] = last_end, support
        return last_end
    first, second, member, n_added = family[optional], family[optional + 1], 0, 0
    while True:
        store(stack, n_added * LANES, codes)
        length, with_second = n_fixed + n_added, with_code(codes, second)
        store(block.codes, end, codes)
        store(block.codes, end + length, with_code(codes, first))
        store(block.codes, end + 2 * length + 1, with_second)
        store(block.codes, end + 3 * length + 2, with_code(with_second, first))
        at = row + member
        for line in range(WRITE_AHEAD, WRITE_AHEAD + 3 * LANES, LANES):
            prefetch(block.codes, end + line)
        prefetch(block.offsets, at + WRITE_AHEAD // 8)
        prefetch(block.supports, at + WRITE_AHEAD // 8)
        block.offsets[at + 1], block.offsets[at + 2] = end + length, end + 2 * length + 1
        block.offsets[at + 3], block.offsets[at + 4] = end + 3 * length + 2, end + 4 * length + 4
        store(block.supports, at, splat(support, 4))
        end += 4 * length + 4
        member += 4
        if member >= 1 << n_optional:
            return last_end
        n_added, code = popcount(member), family[optional + lowest_bit(member)]
        codes = with_code(load(stack, (n_added - 1) * LANES, LANES), code)


@step
def write_short_run(
    records: Int32s,
    at: int,
    may_be_single: bool,
    decoding: Decoding,
    stack: Int32s,
    block: ItemsetArrays,
    row: int,
) -> tuple[int, int]:
    """Write families from `at`, while `write_short` can. Gives the next one, and its row."""
    end, longest = block.offsets[row], min(decoding.max_length, LANES)
    while at < len(records) - LANES:
        n_fixed, n_optional = signed(records[at + N_FIXED]), signed(records[at + N_OPTIONAL])
        is_short = (n_fixed >= decoding.min_length) & (n_fixed + n_optional <= longest)
        if not is_short or row + (1 << n_optional) + 3 > len(block.supports):
            break
        end = write_short(records[at:], may_be_single, stack, block, row, end)
        at, row = at + HEADER + n_fixed + n_optional, row + (1 << n_optional)
    return at, row


@step
def write_part(
    family: Int32s,
    decoding: Decoding,
    n_skipped: int,
    stack: Int32s,
    block: ItemsetArrays,
    row: int,
    stop: int,
) -> None:
    """Fill the rows up to `stop` from any family, starting `n_skipped` members in.

    The members form a tree in which each step adds an earlier optional item, walked in the order
    of `write_short`. Each level of the stack is the last item added, then the sorted codes.
    """
    n_fixed, width = (
        family[N_FIXED],
        stack_width(family[N_FIXED] + family[N_OPTIONAL], decoding.max_length),
    )
    store(stack, 1, splat(NO_SLOT, LANES))
    for length in range(n_fixed):
        insert_long(stack, 1, 1, length, family[HEADER + length])
    stack[0] = family[N_OPTIONAL]
    level, length = 0, signed(n_fixed)
    while True:
        if length >= decoding.min_length:
            if n_skipped:
                n_skipped -= 1
            else:
                end = block.offsets[row]
                for at in range(0, length, LANES):
                    store(block.codes, end + at, load(stack, level + 1 + at, LANES))
                block.offsets[row + 1], block.supports[row] = (
                    end + length,
                    load_word(family, SUPPORT),
                )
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
        code = family[HEADER + n_fixed + added]
        insert_long(stack, level + 1, level + width + 1, length, code)
        level, length = level + width, length + 1
        stack[level] = added


@step
def stack_width(n_items: int, max_length: int) -> int:
    return min(n_items, max_length) + 2 * LANES


@kernel
def measure_segments(segments: Segments, row_ends: Out[Int64s]) -> tuple[int, float]:
    """Note where each segment's rows end. Gives the number of rows, and of entries."""
    n_rows, n_entries = 0, 0.0
    for index in range(len(segments)):
        row_ends[index] = n_rows = n_rows + segments[index].n_rows
        n_entries += segments[index].n_entries
    return n_rows, n_entries


@kernel
def capped_entries(segments: Segments, most_in_one: int) -> int:
    n_entries = 0
    for index in range(len(segments)):
        n_entries += min(segments[index].n_entries, most_in_one)
    return n_entries


@kernel
def write_block(
    segments: Segments, n_skipped: int, decoding: Decoding, stack: Out[Int32s], block: ItemsetArrays
) -> int:
    """Fill the block with the members after the first `n_skipped`, with their codes in order.

    Gives 0, or the larger size of `stack` that it needs.
    """
    row, n_rows = 0, len(block.supports)
    block.offsets[0] = 0
    for index in range(len(segments)):
        segment, at, first_row = segments[index], 0, row
        records = ints_at(segment.address, segment.n_ints + LANES)  # A page has that slack.
        are_single = 4 * (HEADER * segment.n_rows + segment.n_entries) < 5 * segment.n_ints  # Most
        while row < n_rows:
            if not n_skipped:
                at, row = write_short_run(records, at, are_single, decoding, stack, block, row)
            if at == segment.n_ints or row == n_rows:
                break
            family = records[at:]
            n_fixed, n_optional = family[N_FIXED], family[N_OPTIONAL]
            at += HEADER + n_fixed + n_optional
            size = family_size(decoding, n_fixed, n_optional)
            if n_skipped >= size:
                n_skipped -= size
                continue
            stop = min(row + size - n_skipped, n_rows)
            n_levels = min(n_optional, decoding.max_length - n_fixed) + 1
            needed = n_levels * stack_width(n_fixed + n_optional, decoding.max_length)
            if needed > len(stack):
                return needed
            write_part(family, decoding, n_skipped, stack, block, row, stop)
            row, n_skipped = stop, 0
        for member in range(first_row, row if len(block.groups) else 0):
            block.groups[member] = segment.group
    return 0


@kernel
def split_segments(
    segments: Segments, decoding: Decoding, singles: Out[Segments], supports: Out[Int64s]
) -> int:
    """Give each family a segment of its own, and list its support."""
    n_families = 0
    for index in range(len(segments)):
        records, at = ints_at(segments[index].address, segments[index].n_ints), 0
        while at < len(records):
            n_fixed, n_optional, single = (
                records[at + N_FIXED],
                records[at + N_OPTIONAL],
                singles[n_families],
            )
            single.key, single.address = n_families, segments[index].address + 4 * at
            single.n_ints = HEADER + n_fixed + n_optional
            single.n_rows = family_size(decoding, n_fixed, n_optional)
            single.n_entries = single.n_rows * min(n_fixed + n_optional, decoding.max_length)
            single.group, supports[n_families] = segments[index].group, load_word(records, at)
            n_families += 1
            at += single.n_ints
    return n_families
