from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model, model_selection
from sklearn.utils.estimator_checks import check_estimator

import fastmine as fm
from tests.linear.problems import assert_same_fit, classification, regression

dense_and_sparse = pytest.mark.parametrize("form", [np.array, sparse.csr_array])
either_intercept = pytest.mark.parametrize("fit_intercept", [True, False])
ALPHAS = [30, 0.1, 3]
SMALL = [
    fm.RidgeCV(),
    fm.RidgeCV(cv=3),
    fm.LassoCV(alphas=4, cv=3),
    fm.ElasticNetCV(alphas=3, l1_ratio=[0.3, 1], cv=3),
    fm.LogisticRegressionCV(Cs=[0.1, 1], cv=2),
]


@dense_and_sparse
@either_intercept
@pytest.mark.parametrize("shape", [(20, 5), (9, 40)])
def test_leaving_one_out_equals_refitting(form, fit_intercept, shape):
    X, y = regression(*shape)
    X[:, 0] *= 1e9 if fit_intercept else 1  # Eigenvalues alone would then lose the other columns.
    Y, weights = np.c_[y, y**2], np.arange(len(y)) % 4
    model = fm.RidgeCV(ALPHAS, fit_intercept=fit_intercept, store_cv_results=True)
    expected = np.zeros((len(y), 2, 3))
    for row, at in np.ndindex(len(y), 3):
        refit = fm.Ridge(ALPHAS[at], fit_intercept=fit_intercept)
        refit.fit(X, Y, weights * (np.arange(len(y)) != row))
        expected[row, :, at] = weights[row] * (refit.predict(X[[row]]) - Y[row]) ** 2
    np.testing.assert_allclose(model.fit(form(X), Y, weights).cv_results_, expected, 1e-4, 1e-6)
    assert model.alpha_ == ALPHAS[expected.sum(axis=(0, 1)).argmin()]


@pytest.mark.parametrize("cv", [None, 4, model_selection.TimeSeriesSplit(3)])
@pytest.mark.parametrize("scoring", [None, "neg_root_mean_squared_error", "neg_max_error"])
@pytest.mark.parametrize("shape", [(60, 11), (30, 600)])
def test_ridge_matches_scikit_learn(cv, scoring, shape):
    X, y = regression(*shape)
    ours = fm.RidgeCV(ALPHAS, cv=cv, scoring=scoring).fit(X, y)
    theirs = linear_model.RidgeCV(ALPHAS, cv=cv, scoring=scoring).fit(X, y)
    assert (ours.alpha_, ours.best_score_) == pytest.approx((theirs.alpha_, theirs.best_score_))
    assert_same_fit(ours, theirs, 1e-7)


@dense_and_sparse
@pytest.mark.parametrize("shape", [(100, 11), (40, 600)])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LassoCV", {"positive": True}),
        ("LassoCV", {"cv": model_selection.ShuffleSplit(2, random_state=0)}),
        ("ElasticNetCV", {"l1_ratio": [0.4, 0.9], "cv": 3, "fit_intercept": False}),
    ],
)
def test_the_lasso_and_elastic_net_match_scikit_learn(form, shape, name, options):
    (X, y), options = regression(*shape), options | {"alphas": 6, "eps": 0.05}
    weights = np.arange(len(y)) % 3
    ours = getattr(fm, name)(**options).fit(form(X), y, weights)
    theirs = getattr(linear_model, name)(**options, tol=1e-11, max_iter=10**5).fit(X, y, weights)
    np.testing.assert_allclose(ours.alphas_, theirs.alphas_)
    np.testing.assert_allclose(ours.mse_path_, theirs.mse_path_, rtol=1e-4)
    assert ours.alpha_ == pytest.approx(theirs.alpha_)
    assert_same_fit(ours, theirs, 1e-4)


@pytest.mark.parametrize(
    ("n_classes", "shape", "options"),
    [
        (2, (150, 8), {"scoring": "roc_auc"}),
        (2, (60, 400), {"scoring": "neg_brier_score"}),
        (4, (150, 8), {"scoring": "accuracy", "class_weight": "balanced"}),
        (3, (150, 8), {"scoring": "neg_log_loss", "fit_intercept": False}),
    ],
)
def test_logistic_regression_matches_scikit_learn(n_classes, shape, options):
    X, y = classification(*shape, n_classes)
    options = options | {"Cs": [0.01, 0.3, 10], "l1_ratios": [0], "cv": 3}
    weights, exact = 1 + np.arange(len(y)) % 3, {"solver": "newton-cg", "tol": 1e-9}
    ours = fm.LogisticRegressionCV(**options).fit(X, y, weights)
    theirs = linear_model.LogisticRegressionCV(**options, **exact, use_legacy_attributes=False)
    if "class_weight" in options and not version("scikit-learn").startswith(("1.8.", "1.9.")):
        # From 1.10, its class weights count in the scores too, as our sample weights do.
        balanced = weights * weights.sum() / (n_classes * np.bincount(y, weights)[y])
        ours.set_params(class_weight=None).fit(X, y, balanced)
    np.testing.assert_allclose(ours.scores_, theirs.fit(X, y, weights).scores_, rtol=1e-4)
    assert ours.C_ == theirs.C_
    assert_same_fit(ours, theirs, 1e-4)


@dense_and_sparse
def test_ratios_and_groups_give_what_a_grid_search_gives(form):
    (X, y), groups, cv = classification(), np.arange(300) % 7, model_selection.GroupKFold(3)
    ours = fm.LogisticRegressionCV(Cs=[1, 0.05], l1_ratios=[1, 0.3], cv=cv, scoring="neg_log_loss")
    grid = {"C": ours.Cs, "l1_ratio": ours.l1_ratios}
    search = model_selection.GridSearchCV(
        fm.LogisticRegression(), grid, cv=cv, scoring=ours.scoring
    )
    expected = search.fit(X, y, groups=groups).cv_results_["mean_test_score"]
    scores = ours.fit(form(X), y, groups=groups).scores_.mean(axis=0)
    np.testing.assert_allclose(scores.T.ravel(), expected, rtol=1e-5)
    assert {"C": ours.C_, "l1_ratio": ours.l1_ratio_} == search.best_params_


def test_shared_moments_keep_the_gap_between_two_times():
    random = np.random.default_rng(0)
    start, gap = np.round(1.7e12 + 3e10 * random.random(500)), random.integers(0, 1_000, 500)
    X, y = np.c_[start, start + gap], gap / 300 + 0.3 * random.normal(size=500)
    for model in (
        fm.RidgeCV(scoring="r2"),
        fm.RidgeCV(cv=5),
        fm.LassoCV(alphas=[1e-3], scoring="r2"),
    ):
        assert 0.89 < model.fit(X, y).best_score_ < model.score(X, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [SMALL[0], SMALL[2], SMALL[4]], ids=repr)
def test_passes_scikit_learns_checks(model):
    check_estimator(model)


@pytest.mark.parametrize("model", SMALL, ids=repr)
def test_a_search_on_a_frame_is_saved_and_predicts_by_name(model, tmp_path):
    X, y = classification(p=2)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "town": np.resize(["x", "y"], len(y))})
    splitter = model.cv and model_selection.KFold(2)
    model = replace(model, cv=splitter, scoring="neg_mean_absolute_error").fit(frame, y)
    model.save(tmp_path / "model")
    loaded = fm.load_model(tmp_path / "model")
    assert (type(loaded), loaded.best_score_) == (type(model), model.best_score_)
    np.testing.assert_array_equal(loaded.scores_, model.scores_)
    np.testing.assert_array_equal(loaded.predict(frame.iloc[:, ::-1]), model.predict(frame))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (fm.LassoCV(cv=1), "cv must be"),
        (fm.LassoCV(cv=7), "needs as many rows"),
        (fm.LassoCV(cv="five"), "cv must be"),
        (fm.LassoCV(cv=[([0, 1], [99])]), "row numbers"),
        (fm.LassoCV(cv=[([0, 1], [])]), "row numbers"),
        (fm.LassoCV(scoring="best"), "scoring must be"),
        (fm.ElasticNetCV(l1_ratio=[0, 1]), "list of alphas"),
        (fm.RidgeCV([0, 1]), "positive numbers"),
        (fm.RidgeCV(cv=model_selection.LeaveOneOut()), "one row have no R squared"),
        (fm.RidgeCV(cv=2, store_cv_results=True), "cv=None"),
        (fm.LogisticRegressionCV(cv=2), "class 2"),
    ],
)
def test_bad_searches_are_refused(model, message):
    with pytest.raises(fm.InputError, match=message):
        model.fit(np.c_[:6], [0, 1, 0, 1, 0, 2])


@dense_and_sparse
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("shape", [(200, 11), (60, 700)])
def test_the_logistic_path_runs_from_all_zeros_through_each_optimum(form, n_classes, shape):
    X, y = classification(*shape, n_classes)
    path = fm.regularization_path(form(X), y, loss="log", l1_ratio=0.9, alphas=6, min_ratio=0.1)
    assert path.converged.all()
    assert (path.coefs[0].any(), path.coefs[1].any()) == (False, True)
    for alpha, coef, intercept in zip(*path[:3], strict=True):
        model = fm.LogisticRegression(1 / (alpha * len(y)), l1_ratio=0.9).fit(X, y)
        np.testing.assert_allclose(coef, model.coef_.squeeze(), atol=1e-4)
        np.testing.assert_allclose(intercept, model.intercept_.squeeze(), atol=1e-4)
