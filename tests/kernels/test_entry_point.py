"""What a kernel takes from Python, and what it gives back."""

import pickle
import sys
from typing import NamedTuple

import numpy as np
import pytest

from fastmine._kernels.jit import kernel
from fastmine._kernels.search.records import Entries, Entry
from fastmine._kernels.signatures import Float64s, Int32s, Int64s, Matrix, Out


class Grid(NamedTuple):
    cells: Matrix[Float64s]
    row: int


class Job(NamedTuple):
    grid: Grid
    entries: Out[Entries]


@kernel
def echo(whole: int, real: float, flag: bool, word: np.uint64):
    return whole, (real, flag), word, np.int32(-1), np.float32(0.5)


@kernel
def last_of(values: Int64s | Int32s) -> int:
    if not len(values):
        raise ValueError("There is none.")
    return values[len(values) - 1]


@kernel
def note_cell(job: Job) -> None:
    job.entries[1].support = job.grid.cells[job.grid.row, 2]


def make_job():
    return Job(Grid(np.arange(12.0).reshape(3, 4), 1), np.zeros(2, Entry.dtype))


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype)


def test_scalars_keep_their_values_and_come_back_as_builtins():
    echoed = echo(-(2**63), 0.1, True, np.uint64(2**64 - 1))
    assert repr(echoed) == repr((-(2**63), (0.1, True), 2**64 - 1, -1, 0.5))
    assert echo(np.int8(-3), 2, np.False_, np.uint64(0))[:2] == (-3, (2.0, False))
    assert echo(np.True_, np.float32(0.25), False, np.uint64(0))[:2] == (1, (0.25, False))


@pytest.mark.parametrize(
    "arguments",
    [(2**63, 0, True), (1.0, 0, True), ("1", 0, True), (0, 10**400, True), (0, 0, 1), (0, 0), ()],
)
def test_scalars_that_would_lose_their_meaning_are_refused(arguments):
    with pytest.raises(TypeError, match="The kernel echo does not take"):
        echo(*arguments, np.uint64(0))


def test_each_variant_takes_arrays_that_are_read_only_unpickled_or_of_a_subclass():
    for dtype in (np.int64, np.longlong, np.int32):
        values = np.array([5, -6], dtype)
        unpickled = pickle.loads(pickle.dumps(values))
        for given in (values, read_only(values), unpickled, values.view(np.memmap)):
            assert last_of(given) == -6


@pytest.mark.parametrize(
    "wrong",
    [
        *(np.arange(4)[::2], np.arange(4)[::-1], np.zeros((2, 2), np.int64), np.array(1)),
        *(np.zeros(2), np.zeros(2, ">i8"), np.zeros(2, np.uint64), [1], None, np.int64(1)),
    ],
    ids=repr,
)
def test_other_arrays_are_refused(wrong):
    with pytest.raises(TypeError, match="does not take"):
        last_of(wrong)


def test_structures_matrices_and_records():
    job = make_job()
    assert note_cell(job) is None
    assert job.entries.tolist() == [(0, 0, 0, 0), (0, 0, 6, 0)]


def test_a_structure_is_refused_for_its_class_its_length_or_any_field():
    job = make_job()
    by_column = job.grid._replace(cells=np.asfortranarray(job.grid.cells))
    for wrong in (tuple(job), tuple.__new__(Job, job[:1]), job._replace(grid=by_column)):
        with pytest.raises(TypeError, match="does not take"):
            note_cell(wrong)
    with pytest.raises(TypeError, match=r"Job\(Grid\(float64\[3, 4\], int\), read-only "):
        note_cell(job._replace(entries=read_only(job.entries)))


def test_an_error_in_a_kernel_is_raised():
    with pytest.raises(ValueError, match="There is none"):
        last_of(np.empty(0, np.int64))


def test_calls_keep_no_references():
    job, large = make_job(), 10**15
    held = (job, job.entries, job.entries.dtype, job.grid.cells, large)

    def counts_after_calls():
        note_cell(job)
        echo(large, large, True, np.uint64(0))
        return list(map(sys.getrefcount, held))

    assert counts_after_calls() == counts_after_calls()
