import pickle
import re
from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import sparse
from sklearn import linear_model

import fastmine as fm
from fastmine._threads import Pool
from fastmine.linear import roots
from fastmine.linear.solvers import direct
from fastmine.linear.solvers.factors import Cholesky
from tests.linear.problems import assert_same_fit, regression

dense_and_sparse = pytest.mark.parametrize("form", [np.array, sparse.csr_array])

# Two digits short of what exact arithmetic gives on the float64 input, and 7 on Filip.
NIST_DIGITS = {
    "Filip": 7,
    "Longley": 12.6,
    "Norris": 12.1,
    "Pontius": 11.5,
    "NoInt1": 13,
    "NoInt2": 13,
    "Wampler1": 13,
    "Wampler2": 11.2,
    "Wampler3": 13,
    "Wampler4": 13,
    "Wampler5": 13,
}


@dense_and_sparse
@pytest.mark.parametrize("name", NIST_DIGITS)
def test_nist_certified_values(public_data, name, form):
    lines = (public_data / "regression" / "nist" / f"{name}.dat").read_text().splitlines()
    found = (re.fullmatch(r"\s*B\d+\s+(\S+)\s+(\S+)\s*", line) for line in lines[:60])
    certified, errors = np.array([match.groups() for match in found if match], float).T
    data, has_intercept = np.loadtxt(lines[60:]), not name.startswith("NoInt")
    X = data[:, 1:]
    if X.shape[1] == 1 and has_intercept:
        X = np.repeat(X, len(certified) - 1, axis=1).cumprod(axis=1)  # `**` may be inexact.
    model = fm.LinearRegression(fit_intercept=has_intercept).fit(form(X), data[:, 0])
    summary = model.summary()
    np.testing.assert_allclose(summary["coef"], certified, rtol=10.0 ** -NIST_DIGITS[name])
    np.testing.assert_allclose(summary["std_error"], errors, rtol=1e-6, atol=1e-12)


@dense_and_sparse
def test_a_polynomial_matches_exact_arithmetic(form):
    x = np.arange(30.0)
    X, y = x[:, None] ** np.arange(1, 9), np.random.default_rng(0).normal(size=30)
    rows = np.vectorize(Fraction)(np.column_stack([X, np.ones(30), y]))
    system = rows[:, :-1].T @ rows
    for at in range(9):
        pivot = system[at] / system[at, at]
        system -= np.outer(system[:, at], pivot)
        system[at] = pivot
    model = fm.LinearRegression().fit(form(X), y)
    np.testing.assert_allclose([*model.coef_, model.intercept_], system[:, -1].astype(float), 1e-12)


def test_well_conditioned_data_takes_one_pass(monkeypatch):
    monkeypatch.delattr(direct, "precise_residuals")
    monkeypatch.delattr(roots, "scores")
    X, y = regression(2_000, 30)
    assert_same_fit(fm.LinearRegression().fit(X, y), linear_model.LinearRegression().fit(X, y))


@dense_and_sparse
def test_a_small_column_beside_a_huge_one_is_kept(form):
    X = np.column_stack([1e7 * np.arange(1, 7), [0, 1, 0, 1, 1, 0]])
    model = fm.LinearRegression().fit(form(X), X @ [1e-7, 5])
    np.testing.assert_allclose(model.coef_, [1e-7, 5], rtol=1e-12)


@dense_and_sparse
def test_identical_columns_share_the_weight(form):
    model = fm.LinearRegression().fit(form([[1.0, 1], [2, 2], [3, 3]]), [2, 4, 6])
    assert (model.coef_, model.rank_) == (pytest.approx([1, 1]), 1)


@dense_and_sparse
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(200, 12), (9, 40), (30, 300), (1, 5), (1, 200)])
def test_the_answer_has_minimum_norm(form, fit_intercept, shape):
    X, y = regression(*shape)
    X = np.column_stack([X, X[:, 0] - 0.3 * X[:, 1], np.eye(3)[np.arange(len(y)) % 3], 0 * y + 0.1])
    X[-1] = X[0]
    centred = X - X.mean(axis=0) * fit_intercept
    centred[:, -1] *= not fit_intercept
    expected, _, rank, _ = np.linalg.lstsq(centred, y, rcond=1e-10)
    model = fm.LinearRegression(fit_intercept=fit_intercept).fit(form(X), y)
    np.testing.assert_allclose(model.coef_, expected, atol=1e-9)
    assert (model.rank_, model.converged_) == (rank, True)


@dense_and_sparse
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("solver", ["auto", "direct"])
@pytest.mark.parametrize("shape", [(100, 7), (40, 400), (500, 1_200)])
def test_ridge_matches_scikit_learn(form, fit_intercept, solver, shape):
    X, y = regression(*shape, density=0.1)
    Y, weights = np.column_stack([y, y**2]), 1 + np.arange(len(y)) % 3
    ours = fm.Ridge(3.0, fit_intercept=fit_intercept, solver=solver, tol=1e-18)
    theirs = linear_model.Ridge(3.0, fit_intercept=fit_intercept).fit(X, Y, weights)
    assert_same_fit(ours.fit(form(X), Y, weights), theirs, 1e-7)


def test_a_large_sparse_problem_is_solved_iteratively():
    X = sparse.random(9_000, 3_500, 0.002, "csr", random_state=np.random.default_rng(0))
    y = np.random.default_rng(0).normal(size=9_000)
    model = fm.LinearRegression().fit(X, y)
    assert model.n_iter_ > 1
    assert np.abs(X.T @ (model.predict(X) - y)).max() < 1e-4 * np.abs(X.T @ y).max()


@pytest.mark.parametrize(("overlap", "is_iterative"), [(0, True), (0.999, False)])
def test_tall_sparse_ridge_takes_the_closed_form_only_if_iterating_is_slow(overlap, is_iterative):
    X = sparse.random(20_000, 1_400, 0.0036, "csc", random_state=np.random.default_rng(0))
    X = sparse.hstack([X[:, :700], overlap * X[:, :700] + (1 - overlap) * X[:, 700:]])
    y = np.random.default_rng(0).normal(size=20_000)
    model = fm.Ridge(1e-9).fit(X, y)
    assert (model.converged_, model.n_iter_ > 1) == (True, is_iterative)
    assert_same_fit(model, fm.Ridge(1e-9, solver="direct").fit(X, y), 1e-5)


def test_a_far_row_with_almost_no_weight_costs_no_accuracy():
    X, y = regression()
    far, weights = np.vstack([X + 1e9] * 3 + [X]), np.repeat([1e-40, 1], [600, 200])
    model = fm.LinearRegression().fit(far, np.tile(y, 4), weights)
    assert_same_fit(model, fm.LinearRegression().fit(X, y))


def test_a_column_too_small_to_square_is_refused():
    with pytest.raises(fm.InputError, match="too small"):
        fm.LinearRegression().fit([[1e-200], [2e-200], [5e-200]], [1, 2, 5])


@pytest.mark.parametrize("kind", [fm.LinearRegression, fm.Ridge, fm.Lasso, fm.ElasticNet])
def test_chunks_give_the_one_shot_answer(kind, tmp_path):
    X, y = regression()
    X[:, 0] += 1e9
    X[:, 1] = X[:, 2] * (kind is fm.LinearRegression)
    weights, chunks = 1 + np.arange(200) % 4, np.split(np.arange(200), [1, 4, 90])
    model = kind()
    for rows in chunks:
        model.partial_fit(X[rows], y[rows], weights[rows]).save(tmp_path / "model")
        model = fm.load_model(tmp_path / "model")
    assert_same_fit(model, kind().fit(X, y, weights))
    parts = [pickle.loads(pickle.dumps(kind().moments(X[r], y[r], weights[r]))) for r in chunks]
    assert_same_fit(kind().fit_moments(sum(parts[1:], parts[0])), model)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_summary_matches_statsmodels(fit_intercept, tmp_path):
    X, y = regression()
    fm.LinearRegression(fit_intercept=fit_intercept).fit(X, y).save(tmp_path / "model")
    summary = fm.load_model(tmp_path / "model").summary(confidence=0.9)
    theirs = sm.OLS(y, sm.add_constant(X) if fit_intercept else X).fit()
    expected = [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, *theirs.conf_int(0.1).T]
    np.testing.assert_allclose(summary.to_pandas().iloc[:, 1:].T, expected, rtol=1e-8)
    assert f"{theirs.df_resid:.0f} degrees of freedom" in repr(summary)


def test_a_penalised_model_has_no_summary():
    with pytest.raises(fm.InputError, match="no penalty"):
        fm.Ridge().fit(*regression()).summary()


def test_a_large_factor_with_many_dependent_columns_is_the_same_on_any_threads():
    random = np.random.default_rng(0)
    rows = random.normal(size=(640, 731))
    gram = rows.T @ rows
    with Pool(3) as pool:
        shared = Cholesky(gram, gram.diagonal(), pool=pool)
        null = shared.null_directions(pool)
    alone = Cholesky(gram, gram.diagonal())
    assert np.array_equal(shared.lower(), alone.lower())
    assert np.abs(shared.lower() @ shared.lower().T - gram).max() < 1e-6
    assert null.shape == (91, 731)
    assert np.abs(null @ rows.T).max() < 1e-6
    assert np.array_equal(
        shared.leading(701).null_directions(), alone.leading(701).null_directions()
    )
