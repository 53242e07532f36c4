"""`fit` and `predict` on ARFF and LIBSVM files."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression, Ridge

import fastmine as fm


def problem(n_rows, n_features):
    random = np.random.default_rng(0)
    X = sparse.random(n_rows, n_features, min(0.5, 20 / n_features), "csr", random_state=0).tolil()
    X[0, 0] = X[0, -1] = 1
    return X.tocsr(), X @ random.normal(size=n_features) + random.normal(size=n_rows)


def test_the_small_libsvm_file(cli, public_data):
    assert "6 rows and 4 features" in cli("fit", str(public_data / "small/sparse.libsvm")).output


@pytest.mark.parametrize(("n_features", "zero_based"), [(5, True), (5, False), (3000, False)])
def test_libsvm_gives_scikit_learns_classifier(cli, piped_rows, n_features, zero_based):
    X, y = problem(300, n_features)
    y = np.where(y > np.median(y), 1, -1)
    dump_svmlight_file(X, y, "train", zero_based=zero_based)
    dump_svmlight_file(X[5:7], y[5:7], "test", zero_based=zero_based)
    cli("fit train -o m.model --tol 1e-10")
    wanted = LogisticRegression(tol=1e-10).fit(X, y)
    np.testing.assert_allclose(fm.load_model("m.model").coef_, wanted.coef_, atol=1e-4)
    rows = piped_rows("predict m.model test --probabilities --keep label")
    assert [row["label"] for row in rows] == y[5:7].tolist()
    found = [row["probability_1"] for row in rows]
    np.testing.assert_allclose(found, wanted.predict_proba(X[5:7])[:, 1], atol=1e-4)


def test_a_streamed_fit_knows_a_feature_of_the_last_row(cli, folder, monkeypatch):
    for name in (
        "linear.complete_rows.BATCH_BYTES",
        "linear.complete_rows.HELD_BYTES",
        "io.text.BLOCK_BYTES",
    ):
        monkeypatch.setattr(f"fastmine.{name}", 4000)
    X, y = problem(300, 5)
    X = sparse.hstack([X, np.arange(300)[:, None] // 299], "csr")
    dump_svmlight_file(X, y, "train", zero_based=False)
    cli("fit train -o m.model --model ridge")
    np.testing.assert_allclose(fm.load_model("m.model").coef_, Ridge().fit(X.toarray(), y).coef_)
    (folder / "test").write_text("0 1:1 9:1\n")
    assert "never saw" in cli("predict m.model test").stderr


def test_a_model_of_a_matrix_predicts_rows_whose_numbering_is_clear(cli, piped_rows):
    X, y = problem(50, 5)
    (model := fm.Ridge().fit(X, y)).save("m.model")
    for zero_based in (False, True):
        dump_svmlight_file(X, y, "test", zero_based=zero_based)
        found = [row["prediction"] for row in piped_rows("predict m.model test")]
        np.testing.assert_allclose(found, model.predict(X))
    dump_svmlight_file(X[:, :3], y, "test", zero_based=False)
    assert "from 0 or from 1" in cli("predict m.model test", status=2).stderr


@pytest.mark.parametrize(
    ("row", "message"),
    [("1 2:nan", "from row 3"), ("1 2:-inf", "infinite in row 3"), (f"1 {2**31 - 1}:1", "memory")],
)
def test_impossible_rows_are_refused(cli, folder, monkeypatch, row, message):
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "1GB")
    (folder / "train.svm").write_text(f"1 1:1\n-1 2:1\n{row}\n")
    assert message in cli("fit train.svm", status=3 if message == "memory" else 2).stderr


def test_arff_gives_the_model_of_the_same_csv(cli, piped_rows, folder):
    rows = [(n % 7, n % 3, "yes" if n % 7 + n % 3 > n % 5 + 2 else "no") for n in range(100)]
    header = (
        "@relation r\n@attribute x real\n@attribute code {0,1,2}\n@attribute y {no,yes}\n@data\n"
    )
    dense = "".join(f"{x},{code},{y}\n" for x, code, y in rows)
    pairs = ([f"{at} {v}" for at, v in enumerate(row) if v not in (0, "no")] for row in rows)
    (folder / "t.csv").write_text("x,code,y\n" + dense)
    (folder / "dense.arff").write_text(header + dense)
    (folder / "sparse.arff").write_text(header + "".join(f"{{{','.join(p)}}}\n" for p in pairs))
    (folder / "new.arff").write_text(header + "6,2,?\n{2 ?}\n")
    wanted = cli("fit t.csv --categorical code").stdout
    for name in ("dense", "sparse"):
        assert cli(f"fit {name}.arff -o m.model").stdout == wanted
        assert piped_rows("predict m.model new.arff") == [{"prediction": y} for y in ("yes", "no")]
