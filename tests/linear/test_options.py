"""`positive`, `warm_start`, and items that come late."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model

import fastmine as fm
from tests.linear.problems import assert_same_fit, classification, regression


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("shape", [(200, 11), (20, 600)])
@pytest.mark.parametrize("name", ["Ridge", "Lasso", "ElasticNet"])
def test_positive_matches_scikit_learn(name, shape, form):
    X, y = regression(*shape)
    options = {"alpha": 0.5, "positive": True}
    theirs = linear_model.ElasticNet(**options, l1_ratio=0.5, tol=1e-10, max_iter=10**5)
    if name != "ElasticNet":
        theirs.set_params(**({"l1_ratio": 1} if name == "Lasso" else {"l1_ratio": 1e-12}))
    ours = getattr(fm, name)(**options | ({"alpha": 0.5 * len(y)} if name == "Ridge" else {}))
    assert_same_fit(ours.fit(form(X), y), theirs.fit(X, y), 1e-4)
    assert (ours.converged_, ours.coef_.min()) == (True, 0)


def test_positive_least_squares_matches_scikit_learn_and_has_no_tests():
    X, y = regression()
    ours = fm.LinearRegression(positive=True).fit(X, np.c_[y, -y])
    assert_same_fit(ours, linear_model.LinearRegression(positive=True).fit(X, np.c_[y, -y]))
    with pytest.raises(fm.InputError):
        ours.summary()


@pytest.mark.parametrize(
    "options", [{"positive": "yes"}, {"warm_start": 2}, {"positive": True, "solver": "gd"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(fm.InputError, match=next(iter(options))):
        fm.Ridge(**options).fit(*regression())


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("shape", [(300, 11), (80, 700)])
@pytest.mark.parametrize(
    "model", [fm.LogisticRegression(), fm.LogisticRegression(l1_ratio=1), fm.Lasso(0.01)], ids=repr
)
def test_a_warm_start_saves_steps_and_changes_no_answer(model, shape, form):
    X, y = classification(*shape)
    cold, warm = replace(model).fit(form(X + 5), y), replace(model, warm_start=True)
    warm.fit(form(X[:, :3]), y).fit(form(100 * X), 1 - y).fit(form(X + 5), y)
    assert_same_fit(warm, cold, 1e-3)
    assert warm.fit(form(X + 5), y).n_iter_ <= 2


def test_a_warm_descent_goes_on_with_its_columns_matched_by_name():
    X, y = regression(p=3)
    frame, options = pd.DataFrame(X, columns=[*"abc"]), {"learning_rate": 0.1, "tol": 0}
    warm = fm.LinearRegression(solver="gd", max_iter=5, warm_start=True, **options)
    warm.fit(frame, y).fit(frame[[*"cba"]], y)
    assert_same_fit(warm, replace(warm, max_iter=10).fit(frame[[*"cba"]], y))


@pytest.mark.parametrize("label", [int, "item {}".format])
@pytest.mark.parametrize("model", [fm.Ridge, fm.LinearRegression, fm.LinearDiscriminantAnalysis])
def test_an_item_first_seen_in_a_later_chunk_is_fitted(model, label):
    random = np.random.default_rng(0)
    holds = random.random((200, 12)) < 0.4
    holds[:100, [2, 10]] = holds[100:, 5] = False
    baskets = [[label(item) for item in np.flatnonzero(row).tolist()] for row in holds]
    y, chunked = 1 * (holds[:, 2] + random.random(200) > 0.7), model()
    for rows in (slice(100), slice(100, 200)):
        chunked.partial_fit(fm.Transactions(baskets[rows]), y[rows])
    whole = model().fit(fm.Transactions(baskets), y)
    assert chunked.feature_names_in_.tolist() == whole.feature_names_in_.tolist()
    assert_same_fit(chunked, whole)


@pytest.mark.parametrize("solver", ["auto", "adam"])
def test_a_descent_learns_a_late_item_too(solver):
    model = fm.LogisticRegression(solver=solver)
    model.partial_fit(fm.Transactions([["b"], ["c"]] * 200), [0, 1] * 200)
    model.partial_fit(fm.Transactions([["a"], ["b"]] * 200), [1, 0] * 200)
    assert np.sign(model.coef_[0]).tolist() == [1, -1, 1]


def test_moments_of_other_columns_do_not_add():
    first, second = (fm.Ridge().moments(fm.Transactions([["a"], [b]]), [1, 2]) for b in "bc")
    with pytest.raises(fm.InputError, match="other columns or items"):
        first + second
    assert fm.Ridge().fit_moments(first + first).feature_names_in_.tolist() == ["a", "b"]
