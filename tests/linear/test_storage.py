import json
import pickle

import numpy as np
import pytest

import fastmine as fm
from tests.linear.problems import classification, regression


def rewrite(path, header=None, **arrays):
    with np.load(path) as archive:
        parts = dict(archive)
    text = json.dumps(json.loads(parts["header"].tobytes()) | (header or {}))
    np.savez(path, **parts | arrays | {"header": np.frombuffer(text.encode(), np.uint8)})


@pytest.fixture
def saved(tmp_path):
    fm.Ridge().fit(*regression()).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_options_and_label_types_survive(tmp_path):
    X, y = classification()
    options = {"C": np.inf, "class_weight": {False: 2, True: np.float64(1)}}
    fm.LogisticRegression(**options).fit(X, y == 1).save(tmp_path / "model")
    model = fm.load_model(tmp_path / "model")
    assert options.items() <= model.get_params().items()
    assert model.predict(X).dtype == bool


def test_a_later_format_is_named(saved):
    rewrite(saved, {"version": 2})
    with pytest.raises(fm.InputError, match="version 2"):
        fm.load_model(saved)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-40]),
        lambda path: path.write_bytes(pickle.dumps(fm.Ridge())),
        lambda path: rewrite(path, {"estimator": "print"}),
        lambda path: rewrite(path, coef_=np.zeros(3)),
        lambda path: rewrite(path, coef_=np.zeros(11, object)),
        lambda path: rewrite(path, **{"moments.scatter": np.zeros((2, 2))}),
    ],
)
def test_other_files_are_refused(saved, damage):
    damage(saved)
    with pytest.raises(fm.InputError, match="not a fastmine model"):
        fm.load_model(saved)


def test_an_unfitted_model_cannot_be_saved(tmp_path):
    with pytest.raises(fm.InputError, match="not fitted"):
        fm.Ridge().save(tmp_path / "model")


def test_labels_of_numpys_string_type_are_saved(tmp_path):
    labels = np.array(["no", "yes"] * 3, np.dtypes.StringDType())
    fm.LogisticRegression().fit(np.arange(6.0)[:, None], labels).save(tmp_path / "model")
    assert fm.load_model(tmp_path / "model").classes_.tolist() == ["no", "yes"]
