"""scikit-learn's tools treat the models as they do its own."""

import pickle
import warnings

import numpy as np
import pytest
import sklearn
from sklearn import exceptions, linear_model
from sklearn.base import clone
from sklearn.model_selection import (
    GridSearchCV,
    StratifiedShuffleSplit,
    cross_val_predict,
    train_test_split,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import fastmine as fm
from tests.linear.problems import classification, regression

WEIGHTS = np.random.default_rng(0).exponential(size=200) ** 3


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize(("fit", "score"), [(True, True), (False, True), ("other", True)])
def test_weights_are_routed(fit, score):
    def scores(library):
        model = (
            library.Ridge()
            .set_fit_request(sample_weight=fit)
            .set_score_request(sample_weight=score)
        )
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=True), model)
        search = GridSearchCV(pickle.loads(pickle.dumps(pipeline)), {"ridge__alpha": [1, 50]}, cv=3)
        other = {"other": WEIGHTS[::-1]} if fit == "other" else {}
        return search.fit(*regression(), sample_weight=WEIGHTS, **other).cv_results_[
            "mean_test_score"
        ]

    assert scores(fm) == pytest.approx(scores(linear_model))


@pytest.mark.usefixtures("routing")
def test_weights_that_nothing_asked_for_are_an_error():
    with pytest.raises(exceptions.UnsetMetadataPassedError, match="set_fit_request"):
        GridSearchCV(fm.Ridge(), {"alpha": [1]}).fit(*regression(), sample_weight=WEIGHTS)
    with pytest.raises(fm.InputError, match="takes no callback"):
        fm.LinearDiscriminantAnalysis().set_fit_request(callback=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
    ],
)
def test_the_output_can_be_a_frame(check):
    getattr(estimator_checks, check)("LDA", fm.LinearDiscriminantAnalysis())


def test_a_clone_keeps_its_output():
    model = clone(fm.LinearDiscriminantAnalysis().set_output(transform="pandas"))
    assert list(model.fit_transform(*classification())) == ["lineardiscriminantanalysis0"]


@pytest.mark.parametrize("library", [fm, exceptions])
def test_errors_and_warnings_are_both_libraries_own_and_can_be_pickled(library):
    with pytest.raises(library.NotFittedError) as error:
        fm.Ridge().predict([[1]])
    with (
        warnings.catch_warnings(action="error", category=library.ConvergenceWarning),
        pytest.raises(library.ConvergenceWarning) as warning,
    ):
        fm.LogisticRegression(max_iter=1).fit(*classification())
    for raised in (error.value, warning.value):
        copy = pickle.loads(pickle.dumps(raised))
        assert (type(copy), copy.args) == (type(raised), raised.args)


def test_transactions_go_through_splitters_and_searches():
    X, y = classification()
    X, stores = X > 0.5, np.arange(300) // 100
    lines = {"items": [np.flatnonzero(row).tolist() for row in X], "store": stores}
    baskets, folds = (
        fm.Transactions.from_table(lines, item="items", by="store"),
        StratifiedShuffleSplit(3, random_state=0),
    )

    def results(rows):
        search = GridSearchCV(fm.LogisticRegression(), {"C": [0.1, 1]}, cv=folds, scoring="roc_auc")
        train, test, y_train, _ = train_test_split(rows, y, random_state=0)
        held_out = search.fit(train, y_train).decision_function(test)
        return [
            *search.cv_results_["mean_test_score"],
            *held_out,
            *cross_val_predict(fm.Ridge(), rows, y),
        ]

    assert results(baskets) == pytest.approx(results(X), abs=1e-4)
