"""Full sets of indicators are collinear, and without a penalty only rounding pulls along them."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

import fastmine as fm


def survey(random, n_rows, sizes):
    """Two numbers and a set of indicators of each size, and the same without their baselines."""
    numbers = np.round(random.lognormal([3, 7], 0.5, (n_rows, 2)))
    sets = [np.eye(size)[(size * random.random(n_rows) ** 2).astype(int)] for size in sizes]
    return np.hstack([numbers, *sets]), np.hstack([numbers, *(one[:, 1:] for one in sets)])


@pytest.mark.parametrize("seed", range(2))
def test_softmax_gives_the_probabilities_of_the_fit_with_baselines(seed):
    random = np.random.default_rng(seed)
    (X, plain), y = survey(random, 1_000, [2, 2, 3]), random.integers(0, 3, 1_000)
    model = fm.LogisticRegression(np.inf).fit(sparse.csr_array(X), y)
    expected = fm.LogisticRegression(np.inf).fit(plain, y).predict_proba(plain)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_a_category_that_lacks_a_class_is_told_as_separation(seed):
    random = np.random.default_rng(seed)
    X, y = survey(random, 300, [2, 4, 8])[0], np.minimum(random.geometric(0.5, 300), 5)
    y[X[:, -1] == 1] = 1
    with pytest.warns(fm.ConvergenceWarning, match="separa"):
        model = fm.LogisticRegression(np.inf).fit(sparse.csr_array(X), y)
    assert np.abs(model.coef_).max() < 1e6


@pytest.mark.parametrize("seed", range(16, 20))
def test_positive_least_squares_does_not_raise_a_whole_set(seed):
    random = np.random.default_rng(seed)
    X, y = survey(random, 8_000, [2, 2, 4, 6])[0], np.round(random.normal(40, 10, 8_000))
    weights = random.lognormal(0, 2, 8_000)
    model = fm.LinearRegression(positive=True).fit(sparse.csr_array(X), y, weights)
    expected = linear_model.LinearRegression(positive=True).fit(X, y, weights).predict(X)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-6)
    assert model.coef_.max() < 100


@pytest.mark.parametrize(
    ("seed", "sizes", "n_classes"), [(394, [2, 6, 2, 3, 2, 4], 4), (199, [2, 2, 3, 3, 2, 2, 5], 5)]
)
def test_conjugate_directions_that_grow_along_a_set_are_not_followed(seed, sizes, n_classes):
    random = np.random.default_rng(seed)
    (X, plain), y = survey(random, 1_800, sizes), random.integers(0, n_classes, 1_800)
    model = fm.LogisticRegression(np.inf, fit_intercept=False).fit(sparse.csr_array(X), y)
    expected = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    plain = plain / plain.std(axis=0)
    np.testing.assert_allclose(
        model.predict_proba(X), expected.fit(plain, y).predict_proba(plain), atol=1e-5
    )
    assert np.abs(model.coef_).max() < 100
