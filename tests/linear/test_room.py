"""A fit that would not fit in memory is refused before it allocates."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import fastmine as fm

LDA = fm.LinearDiscriminantAnalysis


def problem(n_rows, n_columns, n_classes):
    columns = np.random.default_rng(0).integers(0, n_columns, 3 * n_rows)
    cells = np.ones(3 * n_rows), (np.arange(3 * n_rows) // 3, columns)
    return sparse.csr_matrix(cells, (n_rows, n_columns)), np.arange(n_rows) % n_classes


@pytest.mark.parametrize(
    ("fit", "shape"),
    [
        (fm.LinearRegression(solver="direct").fit, (3_000, 2_500, 2)),
        (fm.Ridge().partial_fit, (100, 2_500, 2)),
        (fm.RidgeCV().fit, (2_500, 9_000, 2)),
        (LDA().fit, (2_500, 9_000, 2)),
        (LDA().fit, (400, 30_000, 200)),
        (LDA(shrinkage="auto").fit, (100, 2_500, 2)),
        (fm.LogisticRegression().fit, (400, 30_000, 200)),
        (fm.LogisticRegression().fit, (30_000, 10, 200)),
    ],
)
def test_a_fit_is_refused_with_its_size(monkeypatch, fit, shape):
    X, y = problem(*shape)
    fm.Ridge().fit(*problem(50, 5, 2))  # Imports and compiling are not what is measured.
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "40MB")
    tracemalloc.start()
    try:
        with pytest.raises(fm.TooManyResults, match=r"needs about .*B of memory.*fewer features"):
            fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 40e6
    finally:
        tracemalloc.stop()


def test_too_many_columns_are_named_before_any_matrix_is_made():
    with pytest.raises(fm.InputError, match="at most 12,000 columns"):
        LDA(shrinkage="auto").fit(*problem(20, 3_000_000, 2))


def test_a_wide_fit_that_needs_no_such_matrix_goes_on(monkeypatch):
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "40MB")
    assert fm.LogisticRegression().fit(*problem(3_000, 100_000, 2)).converged_
