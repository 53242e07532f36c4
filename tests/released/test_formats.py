"""Files that a release stored open whole. Each folder was written by the release of its format."""

from pathlib import Path

import pytest

import fastmine as fm

V1 = Path(__file__).parent / "v1"


def test_baskets():
    baskets = fm.read_transactions(V1 / "baskets.arrow")
    assert baskets.to_arrow().to_pylist() == [[7, 8], [7], []]
    assert baskets.cleaned == {"repeated items merged": 1}


def test_baskets_with_groups_weights_and_ids():
    baskets = fm.read_transactions(V1 / "grouped_baskets.arrow")
    lists = [["jam", "tea"], ["jam", "tea", "thé"], ["tea"], ["jam", "rye"], ["jam", "rye"]]
    assert baskets.to_arrow().to_pylist() == lists
    assert baskets.ids.to_pylist() == [1, 2, 3, 4, 5]
    assert baskets.weights.tolist() == [2, 1, 1, 3, 1]
    assert baskets.groups.keys.to_pydict() == {"store": ["n", "s"]}
    assert baskets.group_of.tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("extension", ["parquet", "arrow"])
def test_itemsets(extension):
    itemsets = fm.read_itemsets(V1 / f"itemsets.{extension}")
    assert itemsets.to_arrow().to_pydict() == {
        "items": [[7], [7, 8], [8]],
        "count": [2, 1, 1],
        "support": [2 / 3, 1 / 3, 1 / 3],
    }
    assert itemsets.settings["min_count"] == 1


@pytest.mark.parametrize("extension", ["parquet", "arrow"])
def test_rules(extension):
    rules = fm.read_rules(V1 / f"rules.{extension}")
    shown = ["store", "antecedent", "consequent", "count", "confidence", "jaccard", "p_adjusted"]
    assert [tuple(row.values()) for row in rules.to_arrow().select(shown).to_pylist()] == [
        ("s", ["jam"], ["rye"], 4, 1.0, 1.0, 1.0),
        ("s", ["rye"], ["jam"], 4, 1.0, 1.0, 1.0),
        ("n", ["jam"], ["tea"], 3, 1.0, 0.75, 1.0),
        ("n", ["tea"], ["jam"], 3, 0.75, 0.75, 1.0),
    ]
    assert (rules.n_transactions, rules.settings["adjust"]) == (8, "none")


@pytest.mark.parametrize(
    ("name", "kind", "predicted"),
    [
        ("linear", fm.LinearRegression, [4.97552448]),
        ("ridge", fm.Ridge, [5.07013575]),
        ("lasso", fm.Lasso, [4.9965035]),
        ("elastic_net", fm.ElasticNet, [5.02624309]),
        ("logistic", fm.LogisticRegression, [0.27908574, 0.53986539, 0.18104887]),
        ("lda", fm.LinearDiscriminantAnalysis, [0.32485627, 0.6421054, 0.03303833]),
    ],
)
def test_models(name, kind, predicted):
    model = fm.load_model(V1 / f"{name}.model")
    assert type(model) is kind
    predict = getattr(model, "predict_proba", model.predict)
    assert predict([[2, 3]]).ravel() == pytest.approx(predicted, abs=1e-8)


def test_a_stored_model_goes_on_from_its_moments():
    X = [[0, 1], [1, 0], [2, 2], [3, 1], [4, 5], [5, 3], [6, 4], [7, 8], [9, 1]]
    y = [1, 2, 4, 5, 9, 9, 11, 15, 3]
    resumed = fm.load_model(V1 / "ridge.model").partial_fit(X[-1:], y[-1:])
    assert resumed.coef_ == pytest.approx(fm.Ridge().fit(X, y).coef_)
