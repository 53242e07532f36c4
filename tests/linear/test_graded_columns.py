"""Columns whose sizes, or whose differences, run smoothly through many orders of magnitude."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import optimize, sparse

import fastmine as fm

either_intercept = pytest.mark.parametrize("fit_intercept", [True, False])


def bumps(noise):
    """Gaussian basis functions, which overlap as the channels of a spectrum do."""
    random, times = np.random.default_rng(0), np.linspace(0, 1, 200)
    X = np.exp(-50 * (np.linspace(0, 1, 80) - times[:, None]) ** 2)
    y = np.sin(9 * times) + 0.01 * random.normal(size=200)
    return X + noise * random.normal(size=X.shape), y


def products(n_rows):
    """A population, a rate, a rare indicator and a common one, with all their products."""
    random = np.random.default_rng(0)
    rows, people = np.arange(n_rows), np.round(10 ** random.uniform(3, 5.3, n_rows))
    plain = np.c_[random.random(n_rows), rows == 2, people, rows % 2]
    first, second = np.triu_indices(4)
    return np.c_[plain, plain[:, first] * plain[:, second]], random.normal(size=n_rows)


@pytest.mark.parametrize("noise", [0, 1e-10, 1e-7])
@pytest.mark.parametrize("alpha", [0, 1e-12])
def test_smooth_bases_fit_as_well_as_by_singular_values(noise, alpha):
    X, y = bumps(noise)
    rows = np.vstack([X - X.mean(axis=0), np.eye(80) * alpha**0.5])
    targets = np.pad(y - y.mean(), (0, 80))
    least = ((rows @ np.linalg.lstsq(rows, targets, rcond=1e-12)[0] - targets) ** 2).sum()
    chunked = fm.Ridge(alpha).partial_fit(X[::2], y[::2]).partial_fit(X[1::2], y[1::2])
    for model in (fm.Ridge(alpha).fit(X, y), chunked):
        found = ((model.predict(X) - y) ** 2).sum() + alpha * model.coef_ @ model.coef_
        assert 0.9 * least < found < 1.001 * least


def test_discriminants_of_smooth_bases():
    X, y = bumps(0)
    assert fm.LinearDiscriminantAnalysis().fit(X, y > 0).score(X, y > 0) > 0.97


@either_intercept
def test_the_least_norm_does_not_spoil_a_perfect_fit(fit_intercept):
    random = np.random.default_rng(0)
    plain, (first, second) = (
        random.lognormal(size=(16, 6)) * np.logspace(-2, 5, 6),
        np.triu_indices(6),
    )
    X, y = np.c_[plain, plain[:, first] * plain[:, second]], random.normal(size=16)
    model = fm.LinearRegression(fit_intercept=fit_intercept).partial_fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, 0, 1e-10)


def exact_errors(X, y, weights, alpha, fit_intercept):
    """Of each row when it is left out, in rational arithmetic."""
    exact = np.vectorize(Fraction, otypes=[object])
    X, y, weights = exact(np.c_[X, np.ones((len(X), int(fit_intercept)))]), exact(y), exact(weights)
    size = X.shape[1]
    ridge = exact(np.diag(alpha * (np.arange(size) < size - fit_intercept)))
    system = np.c_[X.T * weights @ X + ridge, X.T * weights]
    for at in range(size):
        row = system[at] / system[at, at]
        system -= np.outer(system[:, at], row)
        system[at] = row
    hat = X @ system[:, size:]
    return ((hat @ y - y) / (1 - hat.diagonal())).astype(float)


@either_intercept
@pytest.mark.parametrize(("n_rows", "form"), [(10, np.array), (18, sparse.csr_array)])
def test_leaving_one_out_with_huge_columns_and_rows_that_have_their_own(
    n_rows, form, fit_intercept
):
    (X, y), weights, alphas = products(n_rows), 1.0 + np.arange(n_rows) % 3, [8.0, 0.125]
    model = fm.RidgeCV(alphas, fit_intercept=fit_intercept, store_cv_results=True)
    errors = np.array([exact_errors(X, y, weights, alpha, fit_intercept) for alpha in alphas])
    squares = weights * errors**2
    np.testing.assert_allclose(model.fit(form(X), y, weights).cv_results_.T, squares, 1e-4)
    assert model.best_score_ == pytest.approx(-squares.sum(axis=1).min() / weights.sum(), 1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_positive_weights_of_indicators_do_not_run_off_together(seed):
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(200, 1)) + 0.002 * random.normal(size=(200, 4))
    levels = [np.eye(size)[random.integers(size, size=200)] for size in (2, 3, 7)]
    X, weights = np.hstack([numbers, *levels]), random.lognormal(0, 2, 200)
    y = X @ random.normal(size=16) + random.normal(size=200) - 100 * (X[:, 0] + X[:, 1])
    rows = np.c_[X, y] - np.average(np.c_[X, y], axis=0, weights=weights)
    rows *= np.sqrt(weights)[:, None]
    # Without one level of each, and with the others free, nothing is collinear.
    kept, lowest = np.setdiff1d(np.arange(16), [4, 6, 9]), np.repeat([0, -np.inf], [4, 9])
    least = 2 * optimize.lsq_linear(rows[:, kept], rows[:, -1], (lowest, np.inf), "bvls").cost
    model = fm.LinearRegression(positive=True)
    for part in np.array_split(np.arange(200), 2):
        model.partial_fit(sparse.csr_array(X[part]), y[part], weights[part])
    assert model.converged_
    assert model.coef_.max() < 1e4
    assert weights @ (model.predict(X) - y) ** 2 == pytest.approx(least, 1e-9)
