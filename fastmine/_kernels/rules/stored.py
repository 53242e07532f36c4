"""Checks of stored rules."""

from fastmine._kernels.jit import kernel
from fastmine._kernels.signatures import Int32s, Int64s, Out


@kernel
def are_disjoint(
    offsets: Int64s, codes: Int32s, other_offsets: Int64s, others: Int32s, last_row: Out[Int64s]
) -> bool:
    """Whether no row has a code in both matrices. `last_row` has a -1 for each code."""
    is_shared = False
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            last_row[codes[entry]] = row
        for entry in range(other_offsets[row], other_offsets[row + 1]):
            is_shared |= last_row[others[entry]] == row
    return not is_shared


@kernel
def note_counts(sides: Int32s, counts: Int64s, known: Out[Int64s]) -> bool:
    """Put each side's count in `known`. Tells whether what was there was the same, or -1."""
    is_agreed = True
    for rule in range(len(sides)):
        is_agreed &= (known[sides[rule]] == counts[rule]) | (known[sides[rule]] < 0)
        known[sides[rule]] = counts[rule]
    return is_agreed
