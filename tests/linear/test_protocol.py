"""What all six estimators must do alike."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastmine as fm
from tests.linear.problems import assert_same_fit, classification, regression

MODELS = [
    fm.LinearRegression(),
    fm.Ridge(),
    fm.Lasso(0.05),
    fm.ElasticNet(0.05),
    fm.LogisticRegression(),
    fm.LogisticRegression(l1_ratio=1.0),
    fm.LinearDiscriminantAnalysis(),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def problem(model, **options):
    return classification(n_classes=3, **options) if is_classifier(model) else regression(**options)


def named(X):
    return {f"c{at}": column for at, column in enumerate(X.T)}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", dict.fromkeys(map(type, MODELS)))
def test_passes_scikit_learns_checks(kind):
    check_estimator(kind())


@each_model
def test_works_in_a_pipeline_and_a_grid_search(model):
    X, y = problem(model)
    pipeline = make_pipeline(StandardScaler(), clone(model))
    search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__n_threads": [1, 2]}, cv=3).fit(X, y)
    assert search.best_score_ > 0.5


FORMS = {
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "fortran float32": lambda X: np.asfortranarray(X, np.float32),
    "every other column": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed rows": lambda X: X[::-1].copy()[::-1],
    "big endian": lambda X: X.astype(">f8"),
    "lists": np.ndarray.tolist,
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "coo float32": lambda X: sparse.coo_array(X.astype(np.float32)),
    "pandas": lambda X: pd.DataFrame(named(X)),
    "pandas nullable": lambda X: pd.DataFrame(named(X)).astype({"c1": "Float64", "c2": "float32"}),
    "pandas sparse": lambda X: pd.DataFrame(named(X)).astype(pd.SparseDtype(float, 0.0)),
    "polars": lambda X: pl.DataFrame(named(X)).cast({"c1": pl.Float32}),
    "arrow chunks": lambda X: pa.concat_tables([pa.table(named(X[:9])), pa.table(named(X[9:]))]),
}


@each_model
@pytest.mark.parametrize("form", FORMS)
def test_every_input_form_gives_the_same_model(model, form):
    X, y = problem(model)
    X = X.astype(np.float32).astype(np.float64)
    plain, other = clone(model).fit(X, y), clone(model).fit(FORMS[form](X), y)
    assert_same_fit(other, plain, 1e-5 if hasattr(model, "C") else 1e-7)
    assert other.score(FORMS[form](X), y) == pytest.approx(plain.score(X, y))


@settings(max_examples=60)
@given(st.integers(1, 600), st.integers(1, 40), st.sampled_from(sorted(FORMS)[:8]))
def test_any_shape_matches_numpy(n, p, form):
    X, y = regression(n, p, seed=n)
    X = X.astype(np.float32).astype(np.float64)
    centred = X - X.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + np.eye(p), centred.T @ y)
    model = fm.Ridge().fit(FORMS[form](X), y)
    np.testing.assert_allclose(model.coef_, expected, atol=1e-9)
    np.testing.assert_allclose(
        model.predict(FORMS[form](X)), centred @ expected + y.mean(), atol=1e-8
    )


@each_model
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_weights_equal_repeats(model, form):
    X, y = problem(model)
    repeats = np.random.default_rng(1).integers(0, 4, len(y))
    repeated = clone(model).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    assert_same_fit(clone(model).fit(form(X), y, sample_weight=repeats), repeated, 1e-5)


@each_model
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_large_offset_moves_only_the_intercept(model, form):
    X, y = problem(model)
    X = np.round(X * 64) / 64
    shifted = clone(model).fit(form(X + 2.0**30 * (np.arange(11) < 2)), y)
    np.testing.assert_allclose(shifted.coef_, clone(model).fit(X, y).coef_, atol=1e-5)


@pytest.mark.parametrize(
    "model", [MODELS[0], MODELS[-1], fm.LogisticRegression(C=np.inf)], ids=repr
)
def test_rescaling_the_data_rescales_the_answer(model):
    X, y = problem(model)
    scales = 10.0 ** np.linspace(-12, 12, X.shape[1])
    scaled = clone(model).fit(X * scales, y)
    np.testing.assert_allclose(scaled.coef_ * scales, clone(model).fit(X, y).coef_, atol=1e-6)


@each_model
def test_threads_change_nothing_but_rounding(model):
    X, y = problem(model, n=40_000, p=30)
    fits = [clone(model).set_params(n_threads=count).fit(X, y) for count in (1, 3)]
    assert_same_fit(*fits)


@each_model
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("form", ["fortran", "csr", "polars"])
def test_a_missing_or_infinite_cell_is_named(model, value, form):
    X, y = problem(model)
    fitted = clone(model).fit(X, y)
    X[37, 4] = value
    for call in (lambda X: clone(model).fit(X, y), fitted.predict):
        with pytest.raises(fm.InputError, match=r"row 37, column ('c4'|4)"):
            call(FORMS[form](X))


@each_model
def test_bad_targets_and_weights_are_refused(model):
    X, y = problem(model)
    for arguments, message in [
        ((X, np.where(np.arange(len(y)) == 5, np.nan, y)), r"NaN\) in y at row 5"),
        ((X[:0], y[:0]), "no rows"),
        ((X, y[1:]), "rows"),
        ((X, y, -np.ones(len(y))), "negative"),
        ((X * 1e200, y), "too large"),
        ((pd.DataFrame({"town": ["a", "b", None] * 100})[: len(y)], y), "row 2, column 'town'"),
        ((pa.table({"n": [None, *range(len(y) - 1)]}), y), "row 0, column 'n'"),
    ]:
        with pytest.raises(fm.InputError, match=message):
            clone(model).fit(*arguments)


def test_a_damaged_sparse_matrix_is_refused():
    X = sparse.csr_array(np.eye(3))
    X.indices[1] = 10**6
    with pytest.raises(fm.InputError, match="damaged"):
        fm.Ridge().fit(X, [1, 2, 3])


def test_repeated_sparse_entries_add_up_and_the_input_is_untouched():
    X = sparse.csr_array(([1.0, 2, 1, 4, 1], [1, 0, 1, 0, 1], [0, 3, 4, 5]), shape=(3, 2))
    assert_same_fit(fm.Ridge().fit(X, [1, 2, 4]), fm.Ridge().fit(X.toarray(), [1, 2, 4]))
    assert X.indices.tolist() == [1, 0, 1, 0, 1]


def test_named_columns_are_matched_by_name():
    X, y = regression()
    frame = pd.DataFrame(named(X))
    model = fm.Ridge().fit(frame, y)
    shuffled = pl.DataFrame(named(X)).select(frame.columns[::-1]).with_columns(note=pl.lit("x"))
    np.testing.assert_allclose(model.predict(shuffled), model.predict(X))
    with pytest.raises(fm.InputError, match="c3"):
        model.predict(frame.drop(columns="c3"))


def test_transactions_are_binary_features():
    baskets = [["a", "b"], ["b"], ["a", "c"], ["c"], ["b", "c"]]
    X, y = [[int(item in basket) for item in "abc"] for basket in baskets], [3, 2, 5, 4, 9]
    model = fm.Ridge().fit(fm.Transactions.from_lists(baskets, weights=[1, 2, 1, 1, 3]), y)
    assert_same_fit(model, fm.Ridge().fit(X, y, sample_weight=[1, 2, 1, 1, 3]))
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    later = fm.Transactions.from_lists([["c", "new"]])
    assert model.predict(later) == pytest.approx(model.predict([[0, 0, 1]]))


@each_model
def test_saved_and_pickled_models_predict_the_same(model, tmp_path):
    X, y = problem(model)
    y = np.array(["b", "a", "=c"], object)[y] if is_classifier(model) else y
    fitted = clone(model).fit(pd.DataFrame(named(X)), y)
    fitted.save(tmp_path / "model")
    for copy in (fm.load_model(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        assert repr(copy) == repr(fitted)
        assert copy.feature_names_in_.tolist() == list(named(X))
        np.testing.assert_array_equal(copy.predict(X), fitted.predict(X))


def test_a_new_fit_leaves_nothing_of_the_last_and_a_failed_one_changes_nothing():
    X, y = regression()
    model = fm.LinearRegression().fit(pd.DataFrame(named(X)), y)
    with pytest.raises(fm.InputError, match="too large"):
        model.fit(X[:, :3] * 1e200, y)
    assert (model.rank_, len(model.feature_names_in_), len(model.summary())) == (11, 11, 12)
    model.set_params(solver="gd").fit(X[:, :3], y)
    assert not {"rank_", "feature_names_in_"} & {n for n in dir(model) if hasattr(model, n)}
    for stale in (model.summary, lambda: model.set_params(solver="auto").partial_fit(X[:, :3], y)):
        with pytest.raises(fm.InputError, match=r"converged fit|no moments"):
            stale()


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(fm.ConvergenceWarning) as caught:
        fm.LogisticRegression(max_iter=1).fit(*classification())
    assert caught[0].filename == __file__


def test_fitting_needs_no_other_library():
    code = (
        "import sys, fastmine as fm; fm.Ridge().fit([[1.0], [2], [4]], [1, 2, 3]);"
        "print(*{'sklearn', 'pandas', 'scipy.linalg', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_nan_in_a_list_of_texts_is_not_a_class():
    with pytest.raises(fm.InputError, match="nan at row 2"):
        fm.LogisticRegression().fit(np.eye(4), ["a", "b", np.nan, "a"])
