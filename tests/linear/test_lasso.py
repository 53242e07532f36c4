import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import linear_model

import fastmine as fm
from tests.linear.problems import assert_same_fit, net_objective, regression

SHAPES = [(200, 11, 0.6), (30, 60, 1.0), (60, 900, 1.0), (400, 3_000, 0.01)]


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.2])
@pytest.mark.parametrize(("n", "p", "density"), SHAPES)
def test_matches_scikit_learn_with_the_same_zeros(form, fit_intercept, l1_ratio, n, p, density):
    X, y = regression(n, p, density=density)
    options = {"alpha": 0.3 * density, "l1_ratio": l1_ratio, "fit_intercept": fit_intercept}
    ours = fm.ElasticNet(**options).fit(form(X), y)
    theirs = linear_model.ElasticNet(**options, tol=1e-13, max_iter=10**5).fit(form(X), y)
    assert ours.converged_
    assert_same_fit(ours, theirs, 1e-5)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    expected = net_objective(theirs, X, y, options["alpha"], l1_ratio)
    assert ours.loss_history_[-1] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("alpha", [1e-1, 1e-4, 1e-9])
def test_nearly_collinear_raw_columns_reach_the_optimum(alpha):
    x = np.linspace(1, 20, 100)
    X, y = np.column_stack([x[:, None] ** np.arange(1, 6), x]), np.sin(x / 3) * 10
    model = fm.Lasso(alpha).fit(X, y)
    slopes = (X - X.mean(axis=0)).T @ (model.predict(X) - y) / 100
    violations = np.where(model.coef_, slopes + alpha * np.sign(model.coef_), 0) / X.std(axis=0)
    assert model.converged_
    assert np.abs(violations).max() < 1e-7
    assert (np.abs(slopes) < alpha + 1e-7 * X.std(axis=0)).all()


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_penalty_weak_enough_to_interpolate_reaches_the_optimum(l1_ratio, form):
    X, y = regression(30, 150, density=1)
    model = fm.ElasticNet(1e-4, l1_ratio=l1_ratio).fit(form(X), y)
    slopes = X.T @ (model.predict(X) - y) / 30 + 1e-4 * (1 - l1_ratio) * model.coef_
    assert model.converged_
    assert np.abs(slopes).max() == pytest.approx(1e-4 * l1_ratio, rel=1e-4)


def test_stopping_early_is_reported():
    with pytest.warns(fm.ConvergenceWarning, match="max_iter"):
        model = fm.Lasso(0.001, max_iter=1).fit(*regression(60, 900))
    assert not model.converged_


def test_a_constant_target_gives_only_an_intercept():
    for p in (5, 900):
        model = fm.Lasso(0.1).fit(regression(60, p)[0], np.full(60, 0.1))
        assert (model.coef_.any(), model.intercept_) == (False, pytest.approx(0.1))


def test_l1_has_no_closed_form():
    with pytest.raises(fm.InputError, match="closed form"):
        fm.Lasso(solver="direct").fit(*regression())


@pytest.mark.parametrize(("n", "p", "density"), SHAPES)
def test_the_path_runs_from_all_zeros_through_each_optimum(n, p, density):
    X, y = regression(n, p, density=density)
    X = sparse.csr_array(X) if density < 0.1 else X
    path = fm.regularization_path(X, y, l1_ratio=0.9, alphas=8, min_ratio=0.02)
    assert path.converged.all()
    assert (path.coefs[0].any(), path.coefs[1].any()) == (False, True)
    for alpha, coef, intercept in zip(*path[:3], strict=True):
        model = fm.ElasticNet(alpha, l1_ratio=0.9).fit(X, y)
        np.testing.assert_allclose([*coef, intercept], [*model.coef_, model.intercept_], atol=1e-5)


def violations(X, y, coefs, intercepts, alphas, loss):
    """How far each fit's slopes are from proving it optimal, as a share of its penalty."""
    scores = coefs @ X.T + intercepts[:, None]
    slopes = ((scores if loss == "squared" else expit(scores)) - y) @ X / len(y) / alphas[:, None]
    return np.where(coefs, np.abs(slopes + np.sign(coefs)), np.abs(slopes) - 1).max(axis=1)


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["squared", "log"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_path_that_leaves_out_columns_misses_none(form, loss, fit_intercept):
    X, y = regression(120, 13_000 if form is sparse.csr_array else 1_000, density=0.1)
    X[:, 20:] += X[:, :1]
    X[:, 1] += 50 * fit_intercept
    y = y if loss == "squared" else 1.0 * (y > np.median(y))
    options = {"alphas": 14, "min_ratio": 0.02, "fit_intercept": fit_intercept}
    path = fm.regularization_path(form(X), y, loss=loss, **options)
    assert path.converged.all()
    assert violations(X, y, path.coefs, path.intercepts, path.alphas, loss).max() < 1e-4


@pytest.mark.parametrize("loss", ["squared", "log"])
def test_two_threads_sweep_to_the_optimum_and_repeat_it_exactly(loss):
    random = np.random.default_rng(0)
    X = sparse.csr_array(1.0 * (random.random((4_000, 2_500)) < 8 / np.arange(20, 2_520) + 0.008))
    y = X @ random.normal(size=2_500) + random.normal(size=4_000)
    y, alpha = y if loss == "squared" else 1.0 * (y > np.median(y)), np.array([1e-4])
    first, second = (
        fm.regularization_path(X, y, loss=loss, alphas=alpha, n_threads=2) for _ in range(2)
    )
    assert first.converged.all()
    assert violations(X, y, first.coefs, first.intercepts, alpha, loss).max() < 1e-3
    np.testing.assert_array_equal(first.coefs, second.coefs)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_screened_net_ends_where_a_single_fit_does(n_classes):
    X, y = regression(60, 600)
    options = {"l1_ratio": 0.8} | ({"loss": "log"} if n_classes else {"positive": True})
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    path = fm.regularization_path(X, y, alphas=12, min_ratio=0.1, **options)
    single = fm.regularization_path(X, y, alphas=path.alphas[-1:], **options)
    assert path.converged.all()
    np.testing.assert_allclose(path.coefs[-1], single.coefs[0], atol=1e-4)
