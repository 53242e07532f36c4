from functools import reduce
from operator import add
from unittest.mock import Mock

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import sparse
from sklearn import linear_model

import fastmine as fm
from fastmine._threads import Pool
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.conversion import as_design
from fastmine.linear.design.matrices import NO_FLOATS
from fastmine.linear.objective import LocalDatafit, log_loss
from fastmine.linear.sharded_fit import Chunk, fit_classifier
from tests.linear.problems import assert_same_fit, classification, logistic_objective

dense_and_sparse = pytest.mark.parametrize("form", [np.array, sparse.csr_array])
binary_and_softmax = pytest.mark.parametrize("n_classes", [2, 5])


@dense_and_sparse
@binary_and_softmax
@pytest.mark.parametrize("size", [0.1, 3, 300])
def test_the_loss_is_exact_to_rounding(form, n_classes, size):
    X, y = classification(n_classes=n_classes)
    coef = np.random.default_rng(0).normal(size=(1 if n_classes == 2 else n_classes, 12)) * size
    model = fm.LogisticRegression()
    model.coef_, model.intercept_, model.classes_ = coef[:, :-1], coef[:, -1], np.arange(n_classes)
    data = Dataset(as_design(form(X), Pool(1)), y[None].astype(float), NO_FLOATS)
    value, gradient = LocalDatafit(data, log_loss(n_classes)).evaluate(coef)
    assert value / len(y) == pytest.approx(logistic_objective(model, X, y, np.inf), rel=1e-14)
    slopes = (model.predict_proba(X) - np.eye(n_classes)[y]).T[-len(coef) :]
    np.testing.assert_allclose(gradient, slopes @ np.c_[X, np.ones(len(y))], atol=1e-11)


@dense_and_sparse
@binary_and_softmax
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("n", "p"), [(300, 11), (80, 700), (20_000, 70)])
def test_l2_matches_scikit_learn(form, n_classes, fit_intercept, n, p):
    X, y = classification(n, p, n_classes, density=0.3)
    options = {"C": 0.5, "fit_intercept": fit_intercept, "class_weight": "balanced"}
    theirs = linear_model.LogisticRegression(**options, solver="newton-cg", tol=1e-10).fit(X, y)
    ours = fm.LogisticRegression(**options).fit(form(X), y)
    assert ours.converged_
    assert_same_fit(ours, theirs, 1e-4)
    np.testing.assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-3)


@dense_and_sparse
@binary_and_softmax
@pytest.mark.parametrize("l1_ratio", [1.0, 0.1])
@pytest.mark.parametrize(("n", "p", "density"), [(300, 11, 0.6), (80, 700, 1), (500, 2_000, 0.02)])
def test_l1_meets_the_optimality_conditions(form, n_classes, l1_ratio, n, p, density):
    X, y = classification(n, p, n_classes, density=density)
    model = fm.LogisticRegression(C=0.8, l1_ratio=l1_ratio).fit(form(X), y)
    errors = (model.predict_proba(X) - np.eye(n_classes)[y]).T[-len(model.coef_) :]
    slopes = 0.8 * errors @ X + (1 - l1_ratio) * model.coef_
    is_used = model.coef_ != 0
    assert model.converged_
    np.testing.assert_allclose(
        slopes[is_used], -l1_ratio * np.sign(model.coef_[is_used]), atol=1e-4
    )
    assert np.abs(slopes).max() < l1_ratio + 1e-4
    assert np.abs(errors.sum(axis=1)).max() < 1e-4


@dense_and_sparse
def test_timestamps_keep_their_slope(form):
    X = form(1.7e9 + np.arange(8.0)[:, None])
    model = fm.LogisticRegression().fit(X, [0, 0, 1, 0, 1, 0, 1, 1])
    assert model.coef_[0, 0] == pytest.approx(0.507, abs=5e-4)


@pytest.mark.parametrize("solver", ["auto", "gd"])
@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([0, 1, 2, 3], [0, 0, 1, 1]),
        ([0, 1, 1, 2], [0, 0, 1, 1]),
        ([0, 1, 2, 3, 8, 9], [0, 1, 0, 1, 2, 2]),
        ([0] * 1_000 + [1], [0, 1] * 500 + [1]),
    ],
)
def test_separable_classes_are_reported(solver, x, y):
    with pytest.warns(fm.ConvergenceWarning, match="separable"):
        model = fm.LogisticRegression(C=np.inf, solver=solver).fit(np.c_[x], y)
    assert not model.converged_
    assert np.isfinite(model.coef_).all()


def test_a_slight_overlap_or_a_repeated_column_is_no_separation():
    x = np.r_[np.linspace(-50, 50, 1_000), 0.2, -0.2]
    model = fm.LogisticRegression(C=np.inf).fit(np.c_[x, x], np.r_[x[:-2] > 0, False, True])
    assert model.converged_
    assert model.coef_[0, 0] == pytest.approx(model.coef_[0, 1], rel=1e-3)


def test_a_column_that_a_row_sample_misses_is_still_fitted():
    X, y = classification(60_000, 20)
    X[:, -5:] = 0
    X[np.arange(50) * 1_001, 15 + np.arange(50) % 5] = 1e4
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    ours = fm.LogisticRegression().fit(X, y)
    assert logistic_objective(ours, X, y, 1) <= logistic_objective(theirs, X, y, 1) * (1 + 1e-9)


def test_wide_data_with_a_huge_column_and_a_repeated_row_reaches_the_optimum():
    X, y = classification(60, 500)
    X[1], X[:, 0] = X[0], X[:, 0] * 1e7
    model = fm.LogisticRegression().fit(X, y)
    slopes = (model.predict_proba(X)[:, 1] - y) @ X + model.coef_[0]
    assert model.converged_
    assert np.abs(slopes / X.std(axis=0)).max() < 1e-3


def test_stopping_early_is_reported():
    with pytest.warns(fm.ConvergenceWarning, match="max_iter"):
        assert not fm.LogisticRegression(max_iter=1).fit(*classification()).converged_


@pytest.mark.parametrize("kind", [fm.LogisticRegression, fm.LinearDiscriminantAnalysis])
@pytest.mark.parametrize(
    ("y", "message"),
    [([1, 1, 1], "one class"), ([0.5, 1, 2], "continuous"), (["a", None, "b"], "row 1")],
)
def test_bad_labels_are_refused(kind, y, message):
    with pytest.raises(fm.InputError, match=message):
        kind().fit([[1], [2], [3]], y)


@binary_and_softmax
def test_summary_matches_statsmodels(n_classes):
    X, y = classification(600, 4, n_classes)
    summary = fm.LogisticRegression(C=np.inf).fit(X + 50, y).summary()
    theirs = sm.MNLogit(y, sm.add_constant(X + 50)).fit(disp=False)
    for name, expected in {"coef": theirs.params, "std_error": theirs.bse}.items():
        np.testing.assert_allclose(summary[name], expected.T.ravel(), rtol=1e-5)
    np.testing.assert_allclose(summary["p_value"], theirs.pvalues.T.ravel(), rtol=1e-4)
    np.testing.assert_allclose(summary["lower"], theirs.conf_int()[..., 0].ravel(), rtol=1e-4)


@binary_and_softmax
@pytest.mark.parametrize("options", [{}, {"C": np.inf}, {"l1_ratio": 0.7}])
def test_sums_over_shards_give_the_same_model(n_classes, options, monkeypatch):
    X, y = classification(n_classes=n_classes)
    parts = [Chunk(X[at::3], y[at::3], NO_FLOATS, np.arange(n_classes)) for at in range(3)]
    expected, n_passes = fm.LogisticRegression(**options).fit(X, y), []
    for n_cells in (0, X.size, 2 * X.size):  # A start from no rows, from some, and from all
        monkeypatch.setattr("fastmine.linear.sharded_fit._PILOT_CELLS", n_cells)
        model = fm.LogisticRegression(**options)
        total = Mock(wraps=lambda measure: reduce(add, [measure(p, Pool(1)) for p in parts]))
        fit_classifier(model, total, None)
        assert_same_fit(model, expected, 1e-5)
        n_passes.append(total.call_count)
    assert n_passes[-1] < n_passes[0]


@pytest.mark.parametrize("C", [1, np.inf])
def test_tall_data_with_a_total_and_a_class_that_samples_miss_reaches_the_optimum(C):
    X, y = classification(60_000, 4, n_classes=3, density=1)
    X[:, 3], y[y == 2] = X[:, 0] + X[:, 1], 1
    for labels in (y, np.where(np.arange(len(y)) % 20_000 == 99, 2, y)):
        model = fm.LogisticRegression(C).fit(X, labels)
        errors = (model.predict_proba(X) - np.eye(labels.max() + 1)[labels]).T[-len(model.coef_) :]
        assert model.converged_
        assert np.abs(errors @ X + model.coef_ / C).max() < 1e-2
