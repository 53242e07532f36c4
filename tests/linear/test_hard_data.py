"""Full-sized data on which a plausible solver ends at a wrong answer, and claims the optimum."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import datasets, linear_model, preprocessing
from sklearn.utils import _safe_indexing

import fastmine as fm
from fastmine._threads import Pool
from fastmine.linear.solvers import choice
from fastmine.spark.model_columns import ModelColumns
from tests.linear.problems import assert_same_fit, logistic_objective


def one_hot(codes):
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def baskets(n_rows, n_items, length, random):
    """Items follow Zipf's law, so that many are seen once or only together."""
    items = (n_items ** random.random((n_rows, length))).astype(np.int32) - 1
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), length)
    return sparse.csr_array((np.ones(items.size), (rows, items.ravel()))).sign()


def in_chunks(model, X, y, **options):
    for rows in np.array_split(np.arange(len(y)), 5):
        model.partial_fit(_safe_indexing(X, rows), y[rows], **options)
    return model


def times(random, n_rows, unit, longest):
    """Start and end times within a year, and the gaps between them."""
    start = np.round(unit * (1.7e9 + 3e7 * random.random(n_rows)))
    gap = np.round(unit * longest * random.random(n_rows))
    return np.c_[start, start + gap], gap


def test_a_sentinel_leaves_the_slope():
    random = np.random.default_rng(0)
    x = random.normal(size=2_000)
    y = random.random(2_000) < expit(2 * x)
    model = fm.LogisticRegression().fit(np.c_[np.r_[x, 9_999_999_999]], np.r_[y, True])
    assert model.converged_
    assert_same_fit(model, fm.LogisticRegression().fit(np.c_[x], y), 1e-6)


def test_sparse_logistic_regression_finds_the_gap_between_two_times():
    random = np.random.default_rng(0)
    (ends, gap), ids = times(random, 10_000, 1, 60), one_hot(random.integers(0, 1_000, 10_000))
    y = random.random(10_000) < expit((gap - 30) / 8)
    X, plain = sparse.hstack([ends, ids]), sparse.hstack([np.c_[ends[:, 0], gap], ids])
    model = fm.LogisticRegression().fit(X, y)
    assert model.converged_
    expected = fm.LogisticRegression().fit(plain, y).predict_proba(plain)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-4)
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize("C", [3, 100])
def test_l1_logistic_regression_on_baskets_is_as_good_as_liblinear(C):
    table = baskets(4_000, 3_000, 8, np.random.default_rng(0))
    X, y = table[:, 1:], table[:, [0]].toarray().ravel().astype(int)
    ours = fm.LogisticRegression(C, l1_ratio=1).fit(X, y)
    theirs = linear_model.LogisticRegression(C=C, l1_ratio=1, solver="liblinear", random_state=0)
    assert ours.converged_
    assert logistic_objective(ours, X, y, C, 1) <= logistic_objective(theirs.fit(X, y), X, y, C, 1)


def test_l1_softmax_on_sparse_words_meets_the_optimality_conditions():
    random = np.random.default_rng(0)
    X = baskets(1_500, 3_000, 15, random)
    y = (X @ random.normal(size=(X.shape[1], 6))).argmax(axis=1)
    model = fm.LogisticRegression(l1_ratio=1).fit(X, y)
    slopes, is_used = (model.predict_proba(X) - np.eye(6)[y]).T @ X, model.coef_ != 0
    assert model.converged_
    assert model.n_iter_ < 30
    np.testing.assert_allclose(slopes[is_used], -np.sign(model.coef_[is_used]), atol=1e-3)
    assert np.abs(slopes).max() < 1.001


@pytest.mark.parametrize("seed", range(4))
def test_weak_l1_softmax_on_wide_data_meets_the_optimality_conditions(seed):
    random, C = np.random.default_rng(seed), 1e5
    X = np.c_[random.lognormal(2, 2, (40, 15)), random.random((40, 300)) < 0.03]
    y = np.arange(40) % 3
    model = fm.LogisticRegression(C, l1_ratio=1).fit(sparse.csr_array(X), y)
    slopes, is_used = C * (model.predict_proba(X) - np.eye(3)[y]).T @ X, model.coef_ != 0
    assert model.converged_
    np.testing.assert_allclose(slopes[is_used], -np.sign(model.coef_[is_used]), atol=1e-2)
    assert np.abs(slopes).max() < 1.01


def test_softmax_on_standardised_digits_takes_few_steps():
    X, y = datasets.load_digits(return_X_y=True)
    model = fm.LogisticRegression().fit(preprocessing.scale(X), y)
    assert model.converged_
    assert model.n_iter_ < 20


@pytest.mark.parametrize("model", [fm.Ridge, fm.LinearRegression, lambda: fm.Lasso(1e-3)])
def test_chunks_of_float32_parts_and_their_total_give_the_fit_of_all_rows(model):
    random = np.random.default_rng(0)
    parts, small = 1e9 * random.random((5_000, 2), np.float32), random.normal(size=(5_000, 3))
    X = np.c_[parts, parts.sum(axis=1), small].astype(np.float32)
    y = small @ [1, -1, 2] + parts[:, 0] / 1e9 + random.normal(size=5_000)
    expected = model().fit(X, y).score(X, y)
    assert expected > 0.84
    assert in_chunks(model(), X, y).score(X, y) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("scale", [1, 1e9])
@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, lambda X: pd.DataFrame(X).astype({3: float})]
)
def test_float32_parts_and_their_rounded_total_are_collinear(form, scale):
    random = np.random.default_rng(0)
    parts, other = scale * random.random((500, 2), np.float32), random.normal(size=500)
    X = np.c_[parts, parts.sum(axis=1), other].astype(np.float32)
    y = parts[:, 0] / scale + other + random.normal(size=500)
    (a, b, c), model = fm.LinearRegression().fit(X[:, [0, 1, 3]], y).coef_, fm.LinearRegression()
    shared = [(2 * a - b) / 3, (2 * b - a) / 3, (a + b) / 3, c]
    assert model.fit(form(X), y).coef_ == pytest.approx(shared, rel=1e-5, abs=0)
    for summary in model.summary(), model.summary(form(X), y, errors="robust"):
        assert np.isnan(summary["p_value"]).tolist() == [False, True, True, True, False]
    assert in_chunks(fm.LinearRegression(), form(X), y).coef_ == pytest.approx(shared, 1e-5, 0)


def test_a_partition_tells_which_of_its_columns_are_float32():
    random = np.random.default_rng(0)
    (a, b), (c, noise) = random.random((2, 500), np.float32), random.normal(size=(2, 500))
    table = pa.table({"a": a, "b": b, "total": a + b, "c": c, "y": a + c + noise})
    columns = ModelColumns(table.column_names[:-1], ["y"], None, has_classes=False)
    (chunk,) = columns.chunks(table.to_batches())
    assert fm.LinearRegression().fit_moments(chunk.moments(Pool(1))).rank_ == 3


def test_a_difference_at_float32s_last_digit_is_kept_if_it_predicts():
    random = np.random.default_rng(0)
    start, late = 2.0**23 + random.integers(0, 2**23 - 1, 500), random.random(500) < 0.3
    X, y = np.c_[start, start + late].astype(np.float32), late + 0.1 * random.normal(size=500)
    assert fm.LinearRegression().fit(X, y).coef_ == pytest.approx([-1, 1], abs=0.05)


@pytest.mark.parametrize("n_rows", range(2_000, 10_000, 1_000))
def test_sparse_indicators_stay_collinear_however_their_products_are_rounded(n_rows):
    random = np.random.default_rng(n_rows)
    prices = random.choice([0.99, 1.09, 1.29], (n_rows, 3))
    X, y = np.c_[prices, np.eye(4)[random.integers(0, 4, n_rows)]], random.normal(size=n_rows)
    model = fm.LinearRegression().fit(sparse.csr_array(X), y)
    assert model.rank_ == 6
    assert model.coef_ == pytest.approx(np.linalg.lstsq(X - X.mean(axis=0), y, 1e-10)[0])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_column_that_varies_only_by_rounding_is_constant(form):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(500, 2)), random.normal(size=500)
    whole = random.dirichlet(np.ones(5), 500).sum(axis=1)
    model = fm.LinearRegression().fit(form(np.c_[X, whole]), y)
    assert model.coef_ == pytest.approx([*np.linalg.lstsq(X - X.mean(axis=0), y)[0], 0])


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_least_squares_on_uneven_fixed_effects_has_minimum_norm_in_few_iterations(
    fit_intercept, monkeypatch
):
    random = np.random.default_rng(0)
    sets = [one_hot((size ** random.random(4_000)).astype(int)) for size in (900, 90, 9)]
    X, weights = sparse.hstack(sets, "csr"), random.uniform(0.5, 2, 4_000)
    y = X @ random.normal(size=X.shape[1]) + random.normal(size=4_000)
    exact = fm.LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    monkeypatch.setattr(choice, "MAX_SCATTER_COLUMNS", 0)
    monkeypatch.setattr(choice, "_FEWEST_PROBING", np.inf)
    model = fm.LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    assert model.converged_
    assert 1 < model.n_iter_ < 100
    np.testing.assert_allclose(model.coef_, exact.coef_, atol=1e-4)


@pytest.mark.parametrize("model", [fm.Ridge, fm.LinearRegression, lambda: fm.Lasso(1e-3)])
def test_moments_keep_the_gap_between_two_times(model):
    random = np.random.default_rng(0)
    X, gap = times(random, 5_000, 1_000, 1)
    y = gap / gap.std() + 0.3 * random.normal(size=5_000)
    whole = model().fit(X, y)
    halves = model().moments(X[:99], y[:99]) + model().moments(X[99:], y[99:])
    assert whole.score(X, y) > 0.91
    for other in (in_chunks(model(), X, y), model().fit_moments(halves)):
        assert other.score(X, y) == pytest.approx(whole.score(X, y), abs=1e-7)
        assert other.loss_history_[-1] == pytest.approx(whole.loss_history_[-1], rel=1e-6)


def test_moments_that_have_lost_the_gap_are_refused():
    X, gap = times(np.random.default_rng(0), 200, 1_000, 1)
    with pytest.raises(fm.InputError, match="collinear"):
        fm.Lasso().fit(X, gap).partial_fit(X, gap)


def test_sparse_least_squares_tells_apart_columns_that_agree_to_11_digits():
    random = np.random.default_rng(0)
    others = sparse.random(12_000, 4_000, 0.002, "csc", random_state=random)
    column, hidden = random.normal(size=(2, 12_000, 1))
    X = sparse.hstack([others, column, column + 1e-11 * hidden], format="csr")
    y = others @ random.normal(size=4_000) + 3 * hidden[:, 0] + random.normal(size=12_000)
    model, plain = fm.LinearRegression().fit(X, y), sparse.hstack([others, column, hidden])
    best = fm.LinearRegression().fit(plain, y).score(plain, y)
    assert model.score(X, y) == pytest.approx(best, abs=1e-5)


def test_least_squares_on_fixed_effects_has_the_minimum_norm():
    random = np.random.default_rng(0)
    sizes = 6_000, 1_500, 30
    X = sparse.hstack([one_hot((n ** random.random(20_000)).astype(int)) for n in sizes])
    y = X @ random.normal(size=X.shape[1]) + random.normal(size=20_000)
    model = fm.LinearRegression().fit(X, y)
    assert model.converged_
    assert model.n_iter_ > 1
    assert_same_fit(model, linear_model.LinearRegression(tol=1e-13).fit(X, y), 1e-3)


def test_discriminant_analysis_finds_the_gap_between_two_times():
    random = np.random.default_rng(0)
    X, gap = times(random, 5_000, 1, 10)
    y, plain = gap + random.normal(0, 1.5, 5_000) > 5, np.c_[X[:, 0], gap]
    expected = fm.LinearDiscriminantAnalysis().fit(plain, y).predict_proba(plain)
    whole = fm.LinearDiscriminantAnalysis().fit(X, y)
    assert whole.score(X, y) > 0.85
    for model in (whole, in_chunks(fm.LinearDiscriminantAnalysis(), X, y)):
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)
