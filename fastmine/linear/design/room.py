"""Refusing a fit whose arrays outgrow its data, and would not fit in memory.

Each caller says how many `copies` of such an array its step holds at once, as measured.
"""

from fastmine._memory import SMALL_BYTES, check_memory

_FLOAT_BYTES = 8


def check_pairs(side: int, copies: float) -> None:
    """For a matrix of all pairs of columns, or of rows."""
    if (n_bytes := _FLOAT_BYTES * copies * side**2) >= SMALL_BYTES:
        way_out = "Take fewer features, or a descent such as solver='adam' if the model has one."
        check_memory(n_bytes, f"Solving with a matrix of {side:,} by {side:,}", way_out)


def check_classes(n_classes: int, length: int, copies: float) -> None:
    """For a number for each class and each of `length` features or rows."""
    if n_classes > 2 and (n_bytes := _FLOAT_BYTES * copies * n_classes * length) >= SMALL_BYTES:
        way_out = "Merge the rare classes, or take fewer features or rows."
        check_memory(n_bytes, f"A fit to {n_classes:,} classes", way_out)
