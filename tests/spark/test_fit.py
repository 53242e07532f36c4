"""Models fitted on real Spark, compared with one machine."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import fastmine as fm
import fastmine.spark as fs
from fastmine.spark import distributed
from tests.spark.tables import skewed

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
FEATURES = ["time", "size.kg", "flag", "visits"]


def make_table(n_rows=400):
    """Raw features, with the rows in order of class so that partitions differ."""
    random = np.random.default_rng(0)
    columns = {
        "time": 1.7e9 + random.normal(size=n_rows),
        "size.kg": 1000 * random.normal(size=n_rows),
        "flag": random.random(n_rows) < 0.3,
        "visits": random.poisson(3, n_rows),
    }
    signal = (columns["time"] - 1.7e9) + columns["size.kg"] / 1000 - columns["flag"]
    y = signal + random.normal(size=n_rows)
    columns |= {"y": y, "other": signal**2, "bought": y > 0, "w": random.integers(3, size=n_rows)}
    columns["grade"] = np.array(["low", "mid", "high"])[np.digitize(y, [-1, 1])]
    return pa.table(columns).sort_by("grade")


TABLE = make_table()


@pytest.fixture(scope="module")
def frame(spark):
    return skewed(spark, TABLE)


def assert_same_model(found, expected):
    np.testing.assert_allclose(found.coef_, expected.coef_, rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(found.intercept_, expected.intercept_, rtol=1e-5)
    assert found.converged_
    assert list(getattr(found, "classes_", [])) == list(getattr(expected, "classes_", []))


@pytest.mark.parametrize(
    ("model", "target", "weight"),
    [
        (fm.LinearRegression(), "y", None),
        (fm.Ridge(30.0), ["y", "other"], "w"),
        (fm.Lasso(0.1), "y", "w"),
        (fm.LinearDiscriminantAnalysis(shrinkage=0.1), "grade", "w"),
        (fm.LogisticRegression(class_weight="balanced"), "grade", "w"),
        (fm.LogisticRegression(0.05, l1_ratio=1.0, class_weight={"mid": 0}), "grade", None),
        (fm.LogisticRegression(np.inf), "bought", None),
    ],
    ids=repr,
)
def test_models_equal_one_machine(frame, model, target, weight):
    y = (
        np.column_stack([TABLE[name] for name in target])
        if isinstance(target, list)
        else TABLE[target]
    )
    X, weights = TABLE.select(FEATURES), weight and TABLE[weight].to_numpy()
    expected = replace(model).fit(X, np.asarray(y), weights)
    assert fs.fit(model, frame, features=FEATURES, target=target, weight=weight) is model
    assert_same_model(model, expected)
    assert list(model.feature_names_in_) == FEATURES


@pytest.mark.parametrize("as_vectors", [False, True])
def test_features_in_one_column_and_sums_merged_on_the_executors(frame, as_vectors, monkeypatch):
    from pyspark.ml.functions import array_to_vector

    monkeypatch.setattr(distributed, "_FAN_IN", 1)
    frame = frame.selectExpr("array(`size.kg`, visits) as x", "y")
    frame = frame.withColumn("x", array_to_vector("x")) if as_vectors else frame
    found = fs.fit(fm.Ridge(fit_intercept=False), frame, features="x", target="y")
    X = np.column_stack([TABLE["size.kg"], TABLE["visits"]])
    assert_same_model(found, fm.Ridge(fit_intercept=False).fit(X, TABLE["y"].to_numpy()))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("Ridge", {}, "must be fastmine's LinearRegression, Ridge"),
        (fm.LassoCV(), {}, "Lasso, .* not LassoCV"),
        (fm.Ridge(solver="sgd"), {}, "solver='sgd'"),
        (fm.LinearDiscriminantAnalysis(shrinkage="auto"), {}, "shrinkage='auto'"),
        (fm.Ridge(), {"sample_weight": "w"}, "sample_weight=. Did you mean 'weight'"),
        (fm.Ridge(), {"features": ["visit"]}, "Did you mean 'visits'"),
        (fm.Ridge(), {"features": ["time", "grade"]}, "'grade' holds string"),
        (fm.Ridge(), {"features": ["gaps"]}, "missing value .* in column 'gaps'"),
        (fm.Ridge(), {"features": "ragged"}, "same length"),
        (fm.Ridge(), {"weight": "y"}, "negative weight"),
        (fm.Ridge(), {"weight": "zero"}, "no rows with any weight"),
        (fm.LogisticRegression(), {}, "continuous"),
        (fm.LogisticRegression(), {"target": "zero"}, "one class"),
        (fm.LogisticRegression(), {"target": "gaps"}, "missing value .* in column 'gaps'"),
    ],
)
def test_mistakes_are_named(frame, model, options, message):
    more = "nullif(visits, 2) as gaps", "array_repeat(1.0, int(w) + 1) as ragged", "0 as zero"
    with pytest.raises(fm.InputError, match=message):
        fs.fit(
            model, frame.selectExpr("*", *more), **{"features": FEATURES, "target": "y"} | options
        )
