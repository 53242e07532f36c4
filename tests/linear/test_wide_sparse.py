import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

import fastmine as fm
from tests.linear.problems import assert_same_fit, logistic_objective

either_intercept = pytest.mark.parametrize("fit_intercept", [True, False])


def texts(n=300, p=4_000):
    """Counts that follow Zipf's law, with empty columns, an empty row and a repeated one."""
    random = np.random.default_rng(0)
    X = np.zeros((n, p))
    np.add.at(X, (np.arange(n)[:, None], (p ** random.random((n, 40))).astype(int)), 0.5)
    X[0], X[1] = 0, X[2]
    return X, X[:, :50] @ random.normal(size=50) + random.normal(size=n), 1 + np.arange(n) % 3


@either_intercept
@pytest.mark.parametrize("alpha", [0.01, 100])
def test_ridge_reaches_the_optimum(fit_intercept, alpha):
    X, y, weights = texts()
    ours = fm.Ridge(alpha, fit_intercept=fit_intercept).fit(sparse.csr_array(X), y + 9, weights)
    theirs = linear_model.Ridge(alpha, fit_intercept=fit_intercept).fit(X, y + 9, weights)
    assert ours.converged_
    assert_same_fit(ours, theirs, 1e-5)


@either_intercept
@pytest.mark.parametrize("C", [1e-4, 0.3])
def test_logistic_reaches_the_optimum(fit_intercept, C):
    X, y, weights = texts()
    options, labels = {"C": C, "fit_intercept": fit_intercept}, y > np.quantile(y, 0.8)
    ours = fm.LogisticRegression(**options).fit(sparse.csr_array(X), labels, weights)
    theirs = linear_model.LogisticRegression(**options, solver="newton-cg", tol=1e-12)
    assert ours.converged_
    assert_same_fit(ours, theirs.fit(X, labels, weights), 1e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1e6, 0), (1, 1e8)])
def test_a_column_that_dwarfs_the_rest_costs_no_accuracy(scale, offset):
    X, y, _ = texts()
    X[:, 1] = X[:, 1] * scale + offset
    labels = 1 * (y > np.median(y))
    fits = [fm.LogisticRegression().fit(form(X), labels) for form in (sparse.csr_array, np.array)]
    ours, expected = (logistic_objective(fit, X, labels, 1) for fit in fits)
    ridge = fm.Ridge().fit(sparse.csr_array(X), y)
    X -= X.mean(axis=0)
    U, lengths, V = np.linalg.svd(X, full_matrices=False)
    assert fits[0].converged_
    assert ridge.converged_
    assert ours == pytest.approx(expected, rel=1e-7)
    np.testing.assert_allclose(ridge.coef_, y @ U * lengths / (lengths**2 + 1) @ V, atol=1e-4)


@pytest.mark.parametrize("kind", [fm.Ridge, fm.LogisticRegression])
def test_stopping_early_and_missing_values_are_reported(kind):
    X, y, _ = texts()
    with pytest.warns(fm.ConvergenceWarning, match="max_iter"):
        assert not kind(max_iter=2).fit(sparse.csr_array(X), y > 0).converged_
    X[7, 3_000] = np.nan
    with pytest.raises(fm.InputError, match="row 7, column 3000"):
        kind(fit_intercept=False).fit(sparse.csr_array(X), y > 0)


@either_intercept
@pytest.mark.parametrize("alpha", [0.003, 0.1, 100])
def test_the_lasso_meets_the_optimality_conditions(fit_intercept, alpha):
    X, y, _ = texts()
    model = fm.Lasso(alpha, fit_intercept=fit_intercept).fit(sparse.csr_array(X), y)
    slopes, is_used = X.T @ (y - X @ model.coef_ - model.intercept_) / len(y), model.coef_ != 0
    assert (model.converged_, is_used.any()) == (True, alpha < 100)
    np.testing.assert_allclose(slopes[is_used], alpha * np.sign(model.coef_[is_used]), rtol=1e-4)
    assert np.abs(slopes).max() < alpha * (1 + 1e-4)


@pytest.mark.parametrize("difference", [1e-3, 1e-6])
def test_least_squares_follows_a_shallow_valley(difference):
    rng = np.random.default_rng(0)
    others = sparse.random(20_000, 3_200, 0.002, "csc", random_state=rng)
    column, hidden = rng.normal(size=(2, 20_000, 1))
    X = sparse.hstack([others, column, column + difference * hidden], format="csr")
    y = others @ rng.normal(size=3_200) + 0.03 * hidden[:, 0] + rng.normal(size=20_000)
    model = fm.LinearRegression().fit(X, y)
    same_span = sparse.hstack([others, column, hidden], format="csr")
    best = fm.LinearRegression().fit(same_span, y).loss_history_[-1]
    assert model.converged_
    assert np.mean((y - model.predict(X)) ** 2) / 2 == pytest.approx(best, rel=1e-9)
