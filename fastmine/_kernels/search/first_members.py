"""The first members of a family in label order, for a top-k cut through a tie too large to list."""

from fastmine._kernels.intrinsics import ints_at, load_word
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.search.constants import signed
from fastmine._kernels.search.expansion import HEADER, N_FIXED, SUPPORT, Decoding, ItemsetArrays
from fastmine._kernels.search.extensions import sort_keys
from fastmine._kernels.search.records import Segments
from fastmine._kernels.signatures import Int32s, Int64s, Out


@kernel
def write_first_members(
    singles: Segments, decoding: Decoding, room: Out[Int64s], block: ItemsetArrays
) -> None:
    """Fill the block with as many members of each family as of the others."""
    n_each = len(block.supports) // len(singles)
    block.offsets[0] = 0
    for index in range(len(singles)):
        family = ints_at(singles[index].address, singles[index].n_ints)
        n_items = len(family) - HEADER
        for at in range(n_items):
            room[at] = 2 * family[HEADER + at] + (at < family[N_FIXED])
        sort_keys(room, n_items)
        row, stop = index * n_each, (index + 1) * n_each
        write_in_order(family, room[:n_items], room[n_items:], decoding, block, row, stop)
        if len(block.groups):
            for member in range(row, stop):
                block.groups[member] = singles[index].group


@step
def write_in_order(
    family: Int32s,
    keys: Int64s,
    taken: Int64s,
    decoding: Decoding,
    block: ItemsetArrays,
    row: int,
    stop: int,
) -> None:
    """Take each item in turn, and backtrack. A key is twice a code, plus one if it is fixed."""
    length, at, n_missing = 0, 0, signed(family[N_FIXED])
    while row < stop:
        can_reach = length + len(keys) - at >= decoding.min_length
        if at == len(keys) or length == decoding.max_length or not can_reach:
            while keys[taken[length - 1]] & 1:
                length, n_missing = length - 1, n_missing + 1
            length, at = length - 1, taken[length - 1] + 1
            continue
        is_fixed, at = keys[at] & 1, at + 1
        if not is_fixed and length + n_missing == decoding.max_length:
            continue
        taken[length] = at - 1
        length, n_missing = length + 1, n_missing - is_fixed
        if n_missing == 0 and length >= decoding.min_length:
            end = block.offsets[row]
            for place in range(length):
                block.codes[end + place] = keys[taken[place]] >> 1
            block.offsets[row + 1], block.supports[row] = end + length, load_word(family, SUPPORT)
            row += 1
