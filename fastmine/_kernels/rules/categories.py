"""Rules between categories of items."""

from fastmine._kernels.jit import kernel
from fastmine._kernels.signatures import Bools, Int32s, Int64s, Out


@kernel
def mark_crossing(
    offsets: Int64s,
    codes: Int32s,
    categories: Int32s,
    antecedents: Int32s,
    consequents: Int32s,
    crosses: Out[Bools],
) -> None:
    """Whether the two sides of each rule have no category in common."""
    for rule in range(len(crosses)):
        a, c, is_shared = antecedents[rule], consequents[rule], False
        for offered in range(offsets[c], offsets[c + 1]):
            for held in range(offsets[a], offsets[a + 1]):
                is_shared |= categories[codes[held]] == categories[codes[offered]]
        crosses[rule] = not is_shared
