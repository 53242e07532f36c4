import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given, settings, strategies as st

from fastmine import InputError, Transactions
from tests.ingest.baskets import rows_of

SIZES = st.sampled_from([1, 2, 7, 63, 64, 65, 130])


def arrow_table(cells):
    table = pa.table({f"c{i:03}": cells[:, i] for i in range(cells.shape[1])})
    return pa.concat_tables([table[:3], table[3:]])


FORMS = {
    "numpy": np.array,
    "fortran": np.asfortranarray,
    "strided": lambda cells: cells[::-1].repeat(2, axis=1)[::-1, ::2],
    "objects": lambda cells: cells.astype(object),
    "lists": np.ndarray.tolist,
    "csr": sp.csr_matrix,
    "csc": sp.csc_array,
    "coo": sp.coo_array,
    "lil": sp.lil_matrix,
    "pandas": pd.DataFrame,
    "pandas, mixed": lambda cells: pd.DataFrame(cells).astype({0: "float32"}),
    "pandas, nullable": lambda cells: pd.DataFrame(cells).convert_dtypes(),
    "pandas, sparse": lambda cells: pd.DataFrame(cells).astype(
        pd.SparseDtype(cells.dtype, cells.dtype.type(0).item())
    ),
    "pandas, sparse ones": lambda cells: pd.DataFrame(cells).astype(
        pd.SparseDtype(cells.dtype, cells.dtype.type(1).item())
    ),
    "pandas, sparse and mixed": lambda cells: (
        pd.DataFrame(cells).astype(pd.SparseDtype(float, 0)).astype({0: "Sparse[bool]"})
    ),
    "arrow": arrow_table,
    "polars": lambda cells: pl.DataFrame(arrow_table(cells)),
}


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=12)
@given(SIZES, SIZES, st.sampled_from([bool, np.uint8, np.int64, np.float64]), st.integers(0, 99))
def test_every_form_gives_the_positions_of_the_ones(form, height, width, dtype, seed):
    cells = (np.random.default_rng(seed).random((height, width)) < 0.3).astype(dtype)
    loaded = Transactions.from_onehot(FORMS[form](cells), range(width))
    assert rows_of(loaded) == [np.flatnonzero(row).tolist() for row in cells]
    assert (loaded.to_scipy().toarray() == cells).all()


@pytest.mark.parametrize("form", ["numpy", "fortran", "csr"])
@pytest.mark.parametrize("shape", [(40_000, 70), (3, 600_000), (0, 3), (3, 0)])
def test_large_and_empty_matrices(form, shape):
    cells = np.random.default_rng(0).random(shape) < 0.6
    loaded = Transactions(FORMS[form](cells))
    assert loaded.labels.equals(pa.array(np.arange(shape[1], dtype=np.int32)))
    assert np.array_equal(loaded.matrix.codes, cells.nonzero()[1])
    assert np.array_equal(loaded.matrix.lengths, cells.sum(axis=1))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_column_names_are_the_labels_and_missing_cells_are_not_items(frame):
    loaded = Transactions(frame({"b": [1, None, 0], "a": [True, None, True], "z": [0, 0, 0]}))
    assert rows_of(loaded) == [["a", "b"], [], ["a"]]
    assert loaded.labels.to_pylist() == ["a", "b", "z"]


def test_a_duckdb_relation():
    assert rows_of(Transactions(duckdb.sql("select 1 as b, true as a"))) == [["a", "b"]]
    assert rows_of(Transactions(duckdb.sql("select [2, 1] as items"))) == [[1, 2]]


def test_repeated_unsorted_and_explicitly_zero_entries():
    csr = sp.csr_matrix(([1, 1, 1, 1, 0], [1, 0, 0, 1, 0], [0, 3, 5]), shape=(2, 2))
    for matrix in (csr, csr.tocoo(), sp.csc_matrix(csr)):
        assert rows_of(Transactions.from_onehot(matrix, ["a", "b"])) == [["a", "b"], ["b"]]
    assert csr.indices.tolist() == [1, 0, 0, 1, 0]


@pytest.mark.parametrize("form", [name for name in FORMS if name not in ("arrow", "polars")])
@pytest.mark.parametrize("value", [2, -1, 0.5])
def test_another_value_is_refused_by_its_column(form, value):
    cells = np.zeros((5, 4))
    cells[0, 0], cells[3, 2] = 1, value
    with pytest.raises(InputError, match=rf"Column 2 holds {value}"):
        Transactions.from_onehot(FORMS[form](cells))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("orders", [[1, 1, 2], ["x", "x", "y"]])
def test_an_order_table_is_refused(frame, orders):
    with pytest.raises(InputError, match=r"Column 'order'.*basket= and item="):
        Transactions(frame({"order": orders, "sku": [1, 0, 1]}))


@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csc_matrix])
@pytest.mark.parametrize(
    ("part", "values"),
    [
        ("indices", [0, 1, 3]),
        ("indices", [0, -1, 2]),
        ("indices", [0, 1, 2**32 + 2]),
        ("indptr", [0, 2, 1, 3]),
        ("indptr", [0, 1, 2, 9]),
        ("indptr", [0, 1]),
    ],
)
def test_a_damaged_sparse_matrix_is_refused(kind, part, values):
    matrix = kind(np.eye(3))
    setattr(matrix, part, np.array(values))
    with pytest.raises(InputError, match="damaged"):
        Transactions.from_onehot(matrix)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"], "1 labels for 2"),
        (["a", "a"], "same"),
        (["a", None], "no label"),
        (["a", 1], "mix"),
        ({"a": 1, "b": 0}, "in order"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(InputError, match=message):
        Transactions.from_onehot(np.eye(2), labels)


def test_too_many_columns_are_refused_at_once():
    with pytest.raises(InputError, match="limit"):
        Transactions.from_onehot(sp.csr_matrix((1, 2**40)))


def test_changing_the_input_afterwards_changes_nothing():
    matrix, labels = sp.csr_matrix(np.eye(2)), np.array([5, 6])
    matrix.indptr = matrix.indptr.astype(np.int64)
    loaded = Transactions.from_onehot(matrix, pa.array(labels))
    matrix.indices[:] = matrix.indptr[:] = labels[:] = 99
    assert rows_of(loaded) == [[5], [6]]


def test_a_sparse_frame_too_large_to_fill_in():
    cells = sp.csr_matrix(np.random.default_rng(0).random((50_000, 50)) < 0.001)
    frame = pd.DataFrame(cells.toarray()).astype("Sparse[bool]")
    assert np.array_equal(Transactions.from_onehot(frame).matrix.codes, cells.indices)


def test_objects_that_are_all_zeros_and_ones_are_not_visited_in_python(monkeypatch):
    frame = pd.DataFrame({"a": [True, False, 1.0], "b": [0, np.True_, 1]}, dtype=object)
    visited = []
    monkeypatch.setattr("fastmine.ingest.onehot.is_missing", visited.append)
    assert Transactions.from_onehot(frame).to_scipy().toarray().tolist() == [[1, 0], [0, 1], [1, 1]]
    assert not visited


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT])
def test_a_missing_cell_among_objects_is_absent(missing):
    frame = pd.DataFrame({"a": [True, missing], "b": [False, True]}, dtype=object)
    assert Transactions.from_onehot(frame).to_scipy().toarray().tolist() == [[1, 0], [0, 1]]
