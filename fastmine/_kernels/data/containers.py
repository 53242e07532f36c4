"""Rows of item codes as Python frozensets, tuples and lists, or as a one-hot matrix.

Objects are passed by address, and touched only through CPython's public functions.
"""

from typing import NamedTuple

from fastmine._kernels.intrinsics import I32, I64, VOID, clear_error, cpython_function
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bools, Int32s, Int64s, Matrix, Out


class Labelled(NamedTuple):
    """Rows of codes, and the address of the object that each code stands for."""

    offsets: Int64s
    codes: Int32s
    labels: Int64s


_new_frozenset = cpython_function("PyFrozenSet_New", I64)
_add_to_set = cpython_function("PySet_Add", I32)
_new_list = cpython_function("PyList_New", I64)
_give_to_list = cpython_function("PyList_SetItem", I32)
_new_tuple = cpython_function("PyTuple_New", I64)
_give_to_tuple = cpython_function("PyTuple_SetItem", I32)
_take_reference = cpython_function("Py_IncRef", VOID)
_untrack = cpython_function("PyObject_GC_UnTrack", VOID)


@step
def _failed() -> bool:
    clear_error()
    return False


@kernel(gil=True)
def fill_frozensets(rows: Labelled, target: int, untracked: bool) -> bool:
    """Put each row in its place in the list `target`. False when memory runs out.

    `untracked` hides the sets from the cycle collector, which would walk them again and again.
    """
    offsets, codes, labels = rows
    for r in range(len(offsets) - 1):
        made = _new_frozenset(0)
        if not made:
            return _failed()
        _give_to_list(target, r, made)
        for position in range(offsets[r], offsets[r + 1]):
            if _add_to_set(made, labels[codes[position]]) < 0:
                return _failed()
        if untracked:
            _untrack(made)
    return True


@kernel(gil=True)
def fill_sequences(rows: Labelled, target: int, are_tuples: bool, untracked: bool) -> bool:
    """As `fill_frozensets`, with tuples or with lists."""
    offsets, codes, labels = rows
    for r in range(len(offsets) - 1):
        start, size = offsets[r], offsets[r + 1] - offsets[r]
        made = _new_tuple(size) if are_tuples else _new_list(size)
        if not made:
            return _failed()
        for i in range(size):
            label = labels[codes[start + i]]
            _take_reference(label)
            if are_tuples:
                _give_to_tuple(made, i, label)
            else:
                _give_to_list(made, i, label)
        if untracked:
            _untrack(made)
        _give_to_list(target, r, made)
    return True


@kernel
def mark_cells(
    offsets: Int64s, codes: Int32s, column_of: Int32s, cells: Out[Matrix[Bools]]
) -> None:
    for r in range(len(offsets) - 1):
        row = cells[r]
        for position in range(offsets[r], offsets[r + 1]):
            row[column_of[codes[position]]] = True
