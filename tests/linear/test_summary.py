"""Tests and intervals, against statsmodels and SciPy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, stats

import fastmine as fm
from fastmine.linear.distributions import f_tail, t_bound, t_tails
from tests.linear.problems import classification, regression

RANDOM = np.random.default_rng(1)
CLUSTERS = RANDOM.integers(0, 40, 300)
REPEATS, PRECISIONS = RANDOM.integers(0, 4, 300), RANDOM.uniform(0.001, 0.01, 300)
each_kind = pytest.mark.parametrize("kind", ["nonrobust", "robust", "cluster"])


def ours(model, X, y, weights, kind, /, **options):
    asked = {"robust": {"errors": "robust"}, "cluster": {"clusters": CLUSTERS.astype(str)}}
    rows = (X, y, weights) if kind in asked else ()
    return model.fit(X, y, weights).summary(*rows, **asked.get(kind, {}), **options)


def their_options(kind, robust, repeats=1):
    extra = {"cov_kwds": {"groups": CLUSTERS.repeat(repeats)}} if kind == "cluster" else {}
    return {"cov_type": robust if kind == "robust" else kind, **extra}


@each_kind
@pytest.mark.parametrize("weighing", ["none", "frequency", "precision"])
@pytest.mark.parametrize(("fit_intercept", "form"), [(True, np.array), (False, sparse.csr_array)])
def test_least_squares(kind, weighing, fit_intercept, form):
    X, y = regression(300, 4)
    X, y = X + 50 * fit_intercept, y + RANDOM.normal(size=300) * X[:, 0] * 9
    weights = {"none": None, "frequency": REPEATS, "precision": PRECISIONS}[weighing]
    model, options = (
        fm.LinearRegression(fit_intercept=fit_intercept),
        {"weights": weighing.replace("none", "frequency")},
    )
    summary = ours(model, form(X), y, weights, kind, **options)
    repeats = REPEATS if weighing == "frequency" else 1
    rows = (sm.add_constant(X) if fit_intercept else X).repeat(repeats, axis=0)
    theirs = sm.WLS(y.repeat(repeats), rows, weights if weighing == "precision" else 1.0).fit(
        use_t=True, **their_options(kind, "HC3", repeats)
    )
    expected = [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, *theirs.conf_int().T]
    np.testing.assert_allclose(summary.to_pandas().iloc[:, 1:].T, expected, rtol=1e-6)
    found = [
        summary.r_squared,
        summary.f_statistic,
        summary.f_p_value,
        summary.log_likelihood,
        summary.aic,
    ]
    expected = [theirs.rsquared, theirs.fvalue, theirs.f_pvalue, theirs.llf, theirs.aic]
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert summary.weights == (None if weights is None else weighing)


@each_kind
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("weights", [None, REPEATS], ids=["plain", "repeats"])
def test_logistic_regression(kind, n_classes, weights):
    X, y = classification(300, 3, n_classes)
    summary = ours(fm.LogisticRegression(C=np.inf), X + 9, y, weights, kind)
    repeats = 1 if weights is None else weights
    rows = y.repeat(repeats), sm.add_constant(X + 9).repeat(repeats, axis=0)
    theirs = (sm.Logit if n_classes == 2 else sm.MNLogit)(*rows).fit(
        disp=0, **their_options(kind, "HC0", repeats)
    )
    np.testing.assert_allclose(summary["std_error"], theirs.bse.T.ravel(), rtol=1e-5)
    assert [summary.log_likelihood, summary.aic] == pytest.approx([theirs.llf, theirs.aic])
    assert summary.r_squared is summary.f_statistic is None


def test_several_targets_are_each_tested_alone():
    X, y = regression(300, 3)
    Y = np.c_[y, y**2]
    both = ours(fm.LinearRegression(), X, Y, None, "robust")
    alone = [ours(fm.LinearRegression(), X, one, None, "robust") for one in Y.T]
    assert both["p_value"] == pytest.approx(np.concatenate([one["p_value"] for one in alone]))
    assert both.f_statistic == pytest.approx([one.f_statistic for one in alone])


def test_class_weights_have_only_robust_tests_and_those_hold_their_level():
    random, model, p_values = (
        np.random.default_rng(0),
        fm.LogisticRegression(np.inf, class_weight="balanced"),
        [],
    )
    for _ in range(200):
        X, y = random.normal(size=(5_000, 1)), random.random(5_000) < 0.01
        p_values.append(model.fit(X, y).summary(X, y, errors="robust")["p_value"][1])
    assert 0.02 < np.mean(np.less(p_values, 0.05)) < 0.09
    assert model.summary(X, y, errors="robust").aic is None
    with pytest.raises(fm.InputError, match="robust"):
        model.summary()


@pytest.mark.parametrize("kind", ["nonrobust", "robust"])
@pytest.mark.parametrize(
    "model", [fm.LinearRegression(), fm.LogisticRegression(C=np.inf)], ids=repr
)
@pytest.mark.parametrize(
    ("extra", "untested"),
    [
        ("a + 1000 * b", "a b extra"),
        ("1 - b", "intercept b extra"),
        ("0 * a + 3", "intercept extra"),
    ],
)
def test_collinear_columns_are_named_and_the_others_keep_their_tests(model, kind, extra, untested):
    X, y = classification(300, 3)
    frame = pd.DataFrame(X + 2, columns=[*"abc"])
    plain = ours(model, frame, y, None, kind)
    summary = ours(model, frame.assign(extra=frame.eval(extra)), y, None, kind)
    is_tested = ~np.isnan(summary["p_value"])
    assert summary["term"][~is_tested].tolist() == untested.split()
    assert summary["p_value"][is_tested] == pytest.approx(plain["p_value"][is_tested[:-1]], 1e-5)
    assert summary.aic == pytest.approx(plain.aic)
    assert "'extra': they are collinear" in repr(summary)


@pytest.mark.parametrize(
    ("kind", "own"), [("robust", np.arange(300) == 5), ("cluster", CLUSTERS == 5)]
)
def test_a_column_of_one_row_or_cluster_has_no_sandwich_test(kind, own):
    X, y = regression(300, 2)
    summary = ours(fm.LinearRegression(), np.c_[X, own], y, None, kind)
    assert np.isnan(summary["p_value"]).tolist() == [False, False, False, True]
    assert summary.f_statistic is None
    assert "'x2': they rest on too few" in repr(summary)


@pytest.mark.parametrize("n_firms", [4, 30])
@pytest.mark.parametrize("is_linear", [True, False])
def test_slopes_beside_the_clusters_own_effects_keep_their_tests(n_firms, is_linear):
    X, y = regression() if is_linear else classification()
    X, firms = X[:, :6], np.arange(len(y)) % n_firms
    y = y if is_linear else y ^ (np.arange(len(y)) % 7 < 2)
    X = np.c_[X, np.eye(n_firms)[firms][:, 1:]]
    model = fm.LinearRegression() if is_linear else fm.LogisticRegression(np.inf)
    summary = model.fit(X, y).summary(X, y, clusters=firms)
    theirs = (sm.OLS if is_linear else sm.GLM)(
        y, sm.add_constant(X), **{} if is_linear else {"family": sm.families.Binomial()}
    ).fit(cov_type="cluster", cov_kwds={"groups": firms})
    assert summary["std_error"][1:7] == pytest.approx(theirs.bse[1:7], rel=1e-4)
    assert np.isnan(summary["p_value"][[0, *range(7, len(summary))]]).all()
    assert summary.f_statistic is None


def test_more_slopes_than_clusters_have_t_tests_but_no_f_test():
    X, y = regression()
    summary = fm.LinearRegression().fit(X, y).summary(X, y, clusters=np.arange(len(y)) % 4)
    assert np.isfinite(summary["p_value"]).all()
    assert summary.f_statistic is None


def test_the_rounding_of_a_perfect_fit_is_not_tested():
    X = regression(300, 3)[0]
    summary = fm.LinearRegression().fit(X, X[:, 0] / 3 + 0.1).summary()
    assert np.isnan(summary["p_value"]).all()
    assert (summary.r_squared, summary.f_statistic) == (1, None)


def test_weights_that_add_up_to_one_are_precisions_on_request():
    X, y = regression(300, 2)
    model = fm.LinearRegression().fit(X, y, np.full(300, 1 / 300))
    with pytest.raises(fm.InputError, match="weights='precision'"):
        model.summary()
    summary, plain = model.summary(weights="precision"), fm.LinearRegression().fit(X, y).summary()
    assert [*summary["p_value"], summary.aic] == pytest.approx([*plain["p_value"], plain.aic])
    assert "weights as precisions" in repr(summary)


def test_chunks_and_stored_models_give_the_same_summary(tmp_path):
    X, y = regression(300, 2)
    model = fm.LinearRegression()
    expected = repr(model.fit(X, y, PRECISIONS).summary(weights="precision"))
    model.fit(X[:99], y[:99], PRECISIONS[:99]).partial_fit(X[99:], y[99:], PRECISIONS[99:])
    for compact, rows in ((False, ()), (True, (X, y, PRECISIONS))):
        model.save(tmp_path / "model", compact=compact)
        assert (
            repr(fm.load_model(tmp_path / "model").summary(*rows, weights="precision")) == expected
        )


def test_other_rows_than_the_fits_are_refused():
    X, y = regression(300, 2)
    model = fm.LinearRegression().fit(X, y, PRECISIONS * 1e3)
    for rows, options, message in [
        ((X, y), {"errors": "robust"}, "was fitted to"),
        ((), {"errors": "robust"}, "both the X and the y"),
        ((0.9,), {}, r"confidence=0\.9"),
        ((X, y, PRECISIONS * 1e3), {"clusters": [1] * 300}, "two clusters"),
        ((X, y, PRECISIONS * 1e3), {"clusters": ["a", None] * 150}, "none missing"),
        ((X, y, PRECISIONS * 1e3), {"clusters": [1, 2, np.nan] * 100}, "none missing"),
    ]:
        with pytest.raises(fm.InputError, match=message):
            model.summary(*rows, **options)


@pytest.mark.parametrize("freedom", [0.4, 1, 2, 7.5, 300, 1e5, 9e7, 1e12, np.inf])
def test_the_distributions_are_scipys(freedom):
    pytest.importorskip("scipy", minversion="1.17", reason="Older SciPy is less exact than this")
    error = 1e-11 if freedom < 1e3 else 1e-5
    for t in (0, 1e-3, 0.3, 1.7, 1.8, -4, 30, 1e9, np.inf):
        assert t_tails(t, freedom) == pytest.approx(2 * stats.t.sf(abs(t), freedom), error, 1e-300)
    for level in (0.01, 0.95, 0.9999):
        assert t_bound(level, freedom) == pytest.approx(
            stats.t.isf((1 - level) / 2, freedom), error
        )
    for n_slopes, f in ((2, 1.0), (5, 0.2), (40, 1.5), (3_000, 1.01)) if freedom < np.inf else ():
        assert f_tail(f, n_slopes, freedom) == pytest.approx(
            stats.f.sf(f, n_slopes, freedom), 10 * error
        )
