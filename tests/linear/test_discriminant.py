import numpy as np
import pytest
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Reference

import fastmine as fm
from tests.linear.problems import assert_same_fit, classification


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("has_priors", [False, True])
def test_matches_scikit_learn(n_classes, has_priors):
    X, y = classification(n_classes=n_classes)
    X = np.column_stack([X, X[:, 0] + X[:, 1], np.ones(len(y))])
    priors = np.full(n_classes, 1 / n_classes) if has_priors else None
    ours, theirs = (
        fm.LinearDiscriminantAnalysis(priors=priors).fit(X, y),
        Reference(priors=priors).fit(X, y),
    )
    assert_same_fit(ours, theirs)
    np.testing.assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    np.testing.assert_allclose(np.abs(ours.transform(X)), np.abs(theirs.transform(X)), atol=1e-9)


@pytest.mark.parametrize("shrinkage", [0.3, 1.0, "auto"])
@pytest.mark.parametrize("shape", [(300, 11), (40, 90), (40, 400)])
def test_shrinkage_matches_scikit_learn(shrinkage, shape):
    X, y = classification(*shape, n_classes=3)
    X *= np.linspace(1, 5, shape[1])
    ours = fm.LinearDiscriminantAnalysis(shrinkage=shrinkage).fit(X, y)
    theirs = Reference(solver="lsqr", shrinkage=shrinkage).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X + 1), theirs.predict_proba(X + 1), atol=1e-9)


@pytest.mark.parametrize("p", [90, 400])
def test_more_columns_than_rows_match_scikit_learn(p):
    X, y = classification(40, p, n_classes=3)
    with pytest.warns(fm.DataWarning, match="shrinkage"):
        ours = fm.LinearDiscriminantAnalysis().fit(X, y)
    assert_same_fit(ours, Reference().fit(X, y))


def test_a_wide_sparse_matrix_needs_no_covariance():
    X, y = classification(60, 20_000, n_classes=3, density=0.01)
    model = fm.LinearDiscriminantAnalysis(shrinkage=0.5)
    scores = model.fit(sparse.csr_array(X), y, 1 + y).decision_function(X)
    repeated = model.fit(X.repeat(1 + y, axis=0), y.repeat(1 + y)).decision_function(X)
    np.testing.assert_allclose(scores, repeated, rtol=1e-8)


def test_the_discriminants_solve_the_generalised_eigenproblem():
    X, y = classification(n_classes=4)
    model = fm.LinearDiscriminantAnalysis(n_components=2).fit(X, y)
    within, V = model.covariance_, model.scalings_
    between = np.cov(X.T, bias=True) - within
    values = np.diag(V.T @ between @ V)
    np.testing.assert_allclose(between @ V, within @ V * values, atol=1e-12)
    np.testing.assert_allclose(model.explained_variance_ratio_, values[:2] / values.sum())
    assert model.transform(X).shape == (300, 2)


def test_a_column_without_variance_in_the_classes_decides():
    with pytest.warns(fm.DataWarning, match="zero variance"):
        model = fm.LinearDiscriminantAnalysis().fit([[0], [1], [1]], [0, 1, 1])
    assert model.predict([[0], [1], [1]]).tolist() == [0, 1, 1]


def test_far_apart_classes_lose_no_digits():
    X, y = classification(n_classes=3)
    X = np.round(X * 64) / 64
    near, far = (fm.LinearDiscriminantAnalysis().fit(X + gap * y[:, None], y) for gap in (0, 2**30))
    np.testing.assert_allclose(far.covariance_, near.covariance_, atol=1e-13)


@pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
def test_chunks_give_the_one_shot_answer_even_one_class_at_a_time(tmp_path):
    X, y = classification(n_classes=3)
    model, chunks = fm.LinearDiscriminantAnalysis(shrinkage=0.1), np.array_split(y.argsort(), 7)
    for rows in chunks:
        model.partial_fit(X[rows], y[rows], classes=[0, 1, 2]).save(tmp_path / "model")
        model = fm.load_model(tmp_path / "model")
    whole = fm.LinearDiscriminantAnalysis(shrinkage=0.1).fit(X, y)
    assert_same_fit(model, whole)
    np.testing.assert_allclose(model.transform(X), whole.transform(X), atol=1e-9)
    parts = [model.moments(X[rows], y[rows], [0, 1, 2]) for rows in chunks]
    assert_same_fit(model.fit_moments(sum(parts[1:], parts[0]), [0, 1, 2]), whole)


def test_too_many_components_are_refused():
    with pytest.raises(fm.InputError, match="at most 1"):
        fm.LinearDiscriminantAnalysis(n_components=2).fit(*classification())
