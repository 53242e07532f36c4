"""Predictions, against plain NumPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy import sparse, special

import fastmine as fm
from fastmine.linear import prediction


def with_long_indices(X):
    X = sparse.csr_array(X.astype(np.float32))
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


FORMS = [
    np.asarray,
    np.asfortranarray,
    lambda X: X.astype(np.float32),
    lambda X: X.astype(np.int64),
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    lambda X: pd.DataFrame(X).astype({0: np.float32}),
    sparse.csr_array,
    sparse.csc_array,
    sparse.coo_array,
    with_long_indices,
]


def model_of(n_features, n_classes):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(40, n_features)), np.arange(40) % n_classes
    return fm.LogisticRegression(n_threads=3).fit(X, y)


def check(model, X, form):
    scores = X @ model.coef_.T + model.intercept_
    scores = np.c_[0 * scores, scores] if len(model.coef_) == 1 else scores
    np.testing.assert_allclose(model.predict_proba(form(X)), special.softmax(scores, 1), 1e-10)
    np.testing.assert_array_equal(model.predict(form(X)), scores.argmax(axis=1))


@settings(max_examples=150)
@given(st.integers(1, 70), st.integers(1, 35), st.integers(2, 10), st.sampled_from(FORMS))
def test_any_shape_and_form(n_rows, n_features, n_classes, form):
    check(
        model_of(n_features, n_classes),
        np.random.default_rng(n_rows).integers(-2, 3, (n_rows, n_features)) * 1.0,
        form,
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n_classes", [2, 5])
def test_blocks_on_several_threads(form, n_classes, monkeypatch):
    monkeypatch.setattr(prediction, "CYCLES_PER_THREAD", 1)
    X, model = np.random.default_rng(0).integers(-2, 3, (30_001, 9)) * 1.0, model_of(9, n_classes)
    check(model, X, form)
    if form is not FORMS[3]:
        X[29_000, 8] = np.nan
        with pytest.raises(fm.InputError, match="row 29000, column 8"):
            model.predict(form(X))


def test_tiny_probabilities_keep_their_digits():
    model = model_of(1, 2)
    model.coef_, model.intercept_ = np.array([[1]]), np.zeros(1)
    scores = np.array([-1e9, -600, -40, 40, 600, 1e9])
    expected = special.expit(np.c_[-scores, scores])
    np.testing.assert_allclose(model.predict_proba(scores[:, None]), expected, 1e-14, 1e-300)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(
    ("part", "value"), [("indices", 3), ("indices", -1), ("indptr", 9), ("indptr", -1)]
)
@pytest.mark.parametrize("at", [0, -1])
def test_a_damaged_sparse_matrix_is_refused(form, part, value, at):
    X = form(np.eye(3))
    getattr(X, part)[at] = value
    with pytest.raises(fm.InputError, match="damaged"):
        model_of(3, 2).predict(X)
