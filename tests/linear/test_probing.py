"""Least squares on many sparse indicators, which iterates and puts off the closed form."""

import io
import pickle

import numpy as np
import pytest
from scipy import sparse

import fastmine as fm
from fastmine.linear.solvers import choice, probing

N_ROWS = 1_500


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    """Problems that are small enough for an SVD are iterated on too."""
    monkeypatch.setattr(choice, "_PROBING_PATIENCE", 1e3)


def indicators(*extras):
    """Three full sets of uneven levels, an empty column, and what `extras` make of the codes."""
    random = np.random.default_rng(0)
    codes = [(size ** random.random(N_ROWS)).astype(int) for size in (110, 30, 6)]
    columns = [np.eye(one.max() + 1)[one] for one in codes]
    X = np.column_stack([*columns, *(extra(codes[0], random) for extra in extras)])
    return X, X @ (random.normal(size=X.shape[1]) / (X.std(axis=0) + 1)) + random.normal(
        size=N_ROWS
    )


def nested(codes, _random):
    return np.eye(20)[codes % 20]


def numbers(_codes, random):
    return random.normal(size=(N_ROWS, 3)) * [1e-2, 1, 1e2] + [0, 50, 0]


def assert_minimum_norm(model, X, y, weights):
    mean, level = (np.average(one, 0, weights) * model.fit_intercept for one in (X, y))
    roots = np.sqrt(weights)
    expected, _, rank, _ = np.linalg.lstsq(roots[:, None] * (X - mean), roots * (y - level), 1e-10)
    np.testing.assert_allclose(model.coef_, expected, atol=1e-10)
    assert model.intercept_ == pytest.approx(level - mean @ expected, abs=1e-8)
    assert (model.rank_, model.converged_) == (rank, True)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("extras", [(), (nested,), (numbers,)])
def test_iterations_give_the_minimum_norm_and_the_rank(extras, fit_intercept):
    (X, y), weights = indicators(*extras), 1.0 + np.arange(N_ROWS) % 3
    model = fm.LinearRegression(fit_intercept=fit_intercept).fit(sparse.csr_array(X), y, weights)
    assert model.n_iter_ > 1
    assert (np.diff(model.loss_history_) <= 1e-15).all()  # It falls, but for rounding.
    assert_minimum_norm(model, X, y, weights)


@pytest.mark.parametrize("is_doubted", [False, True])
def test_levels_with_few_rows_each_are_iterated_on(is_doubted, monkeypatch):
    if is_doubted:  # The directions that the runs give lack digits, so groups of columns stand in.
        exact = probing.orthonormal
        errors = iter([1e-9 * np.arange(240), 0.0])
        monkeypatch.setattr(probing, "orthonormal", lambda *given: exact(*given) + next(errors))
    random = np.random.default_rng(0)
    X = np.hstack([np.eye(size)[random.permutation(400) % size] for size in (180, 60)])
    y = random.normal(size=400)
    model = fm.LinearRegression().fit(sparse.csr_array(X), y)
    assert model.n_iter_ > 1
    assert_minimum_norm(model, X, y, np.ones(400))


def test_several_targets_on_several_threads(monkeypatch):
    monkeypatch.setattr(probing, "_ENTRIES_PER_THREAD", 1)
    monkeypatch.setattr(probing, "_ENTRIES_PER_COLUMN", 1)
    X, y = indicators()
    Y = np.c_[1e-9 * y, X[:, 2] - X[:, 5], 0 * y + 7]
    model = fm.LinearRegression(n_threads=3).fit(sparse.csr_array(X), Y)
    expected = np.linalg.lstsq(X - X.mean(axis=0), Y - Y.mean(axis=0), 1e-10)[0].T
    assert model.n_iter_ > 1
    np.testing.assert_allclose(
        model.coef_ * [[1e9], [1], [1]], expected * [[1e9], [1], [1]], atol=1e-10
    )


@pytest.mark.parametrize("difference", [1e-4, 1e-7, 1e-10])
def test_columns_that_nearly_agree_are_left_to_the_closed_form(difference):
    X, y = indicators(lambda _, random: random.normal(size=(N_ROWS, 2)) @ [[1, 1], [0, difference]])
    model = fm.LinearRegression().fit(sparse.csr_array(X), y)
    assert (model.n_iter_, model.rank_) == (1, np.linalg.matrix_rank(X[:, :-2]) + 1)


@pytest.mark.parametrize("value", [np.nan, 1e200])
def test_values_that_cannot_be_squared_are_refused(value):
    X, y = indicators()
    X[3, 4] = value
    with pytest.raises(fm.InputError, match=r"row 3|too large"):
        fm.LinearRegression().fit(sparse.csr_array(X), y)


def test_a_column_too_small_to_square_is_refused():
    X, y = indicators()
    X[:, 4] *= 1e-170
    with pytest.raises(fm.InputError, match="too small"):
        fm.LinearRegression().fit(sparse.csr_array(X), y)


def stored(model):
    model.save(file := io.BytesIO())
    return fm.load_model(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    "copy", [lambda model: model, stored, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_tests_and_further_rows_outlive_the_data(copy):
    X, y = indicators(numbers)
    given, targets = sparse.csr_array(X[:-50]), y[:-50].copy()
    model = fm.LinearRegression().fit(given, targets)
    expected = fm.LinearRegression(solver="direct").fit(given, targets).summary()["std_error"]
    given.data[:] = targets[:] = 0
    assert model.n_iter_ > 1
    np.testing.assert_allclose((model := copy(model)).summary()["std_error"], expected)
    assert_minimum_norm(model.partial_fit(X[-50:], y[-50:]), X, y, np.ones(N_ROWS))


def test_a_pickle_holds_no_rows():
    X, y = indicators()
    assert y[:4].tobytes() not in pickle.dumps(fm.LinearRegression().fit(sparse.csr_array(X), y))


@pytest.mark.parametrize("kind", [fm.LinearRegression, fm.Ridge, fm.LogisticRegression])
def test_rows_of_many_lengths_keep_their_targets_weights_and_numbers(kind):
    random = np.random.default_rng(0)
    X, weights = 1.0 * (random.random((6_000, 300)) < 0.01), random.uniform(0.5, 2, 6_000)
    y = 1.0 * (X @ random.normal(size=300) + random.normal(size=6_000) > 0)
    model = kind(fit_intercept=False, tol=1e-16)
    expected = model.fit(X, y, weights).coef_
    np.testing.assert_allclose(
        model.fit(sparse.csr_array(X), y, weights).coef_, expected, atol=1e-6
    )
    X[17, 3] = np.nan
    with pytest.raises(fm.InputError, match="row 17, column 3"):
        model.fit(sparse.csr_array(X), y)


def test_a_huge_total_beside_its_parts_shares_their_weight_exactly():
    X, y = indicators(lambda _, r: 1e4 * r.integers(0, 1_000, (N_ROWS, 2)) @ [[1, 0, 1], [0, 1, 1]])
    first, second, total = fm.LinearRegression().fit(sparse.csr_array(X), y).coef_[-3:]
    assert total == pytest.approx(first + second, rel=1e-9, abs=0)


def test_a_huge_offset_in_the_target_costs_no_accuracy():
    X, y = indicators()
    model = fm.LinearRegression().fit(sparse.csr_array(X), y.round(2) // 0.25 + 2.0**44)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y.round(2) // 0.25, 1e-10)[0]
    np.testing.assert_allclose(model.coef_, expected, atol=1e-10)
