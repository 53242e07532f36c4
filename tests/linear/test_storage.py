import json
import pickle
from hashlib import sha256
from zipfile import ZipFile

import numpy as np
import pytest

import fastmine as fm
from tests.linear.problems import classification, regression


def rewrite(path, header=None, **arrays):
    with np.load(path) as archive:
        parts = dict(archive)
    text = json.dumps(json.loads(parts["header"].tobytes()) | (header or {}))
    np.savez(path, **parts | arrays | {"header": np.frombuffer(text.encode(), np.uint8)})
    with ZipFile(path, "a") as archive:
        archive.comment = bytes(64)
    content = path.read_bytes()[:-64]
    path.write_bytes(content + sha256(content).hexdigest().encode())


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
    rewrite(saved, {"version": 3})
    with pytest.raises(fm.InputError, match="version 3"):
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
    pytest.importorskip("numpy", minversion="2")
    labels = np.array(["no", "yes"] * 3, np.dtypes.StringDType())
    fm.LogisticRegression().fit(np.arange(6.0)[:, None], labels).save(tmp_path / "model")
    assert fm.load_model(tmp_path / "model").classes_.tolist() == ["no", "yes"]


def test_a_file_with_its_checksum_made_anew_opens(saved):
    rewrite(saved, coef_=np.ones(11))
    assert fm.load_model(saved).coef_.tolist() == [1] * 11


def test_a_flipped_bit_anywhere_is_refused(saved):
    content = saved.read_bytes()
    for at in range(0, len(content), 23):
        saved.write_bytes(content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :])
        with pytest.raises(fm.InputError):
            fm.load_model(saved)


@pytest.mark.parametrize(
    "model", [fm.LinearRegression(), fm.LinearDiscriminantAnalysis()], ids=repr
)
def test_a_compact_model_predicts_and_grows_only_with_its_coefficients(model, tmp_path):
    X, y = classification(p=100)
    model.fit(X, y).save(tmp_path / "model", compact=True)
    loaded = fm.load_model(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 6_000
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    with pytest.raises(fm.InputError, match="no moments"):
        loaded.partial_fit(X, y)
