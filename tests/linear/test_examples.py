import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.linear.problems import assert_same_fit

EXAMPLES = Path(__file__).parents[2] / "examples" / "models"


def test_line():
    found = runpy.run_path(EXAMPLES / "line.py")
    assert len(found["lines"]) == 5
    for line in found["lines"].values():
        assert (line.coef_[0], line.intercept_) == pytest.approx((5, 7), abs=0.15)
        assert line.converged_
    assert found["cubic"].summary()["coef"] == pytest.approx([2, 3, -4, 0.5], abs=0.05)


def test_iris():
    found = runpy.run_path(EXAMPLES / "iris.py")
    X, species, (closed, descent, theirs) = found["X"], found["species"], found["widths"].values()
    assert_same_fit(closed, theirs)
    assert_same_fit(descent, theirs, 1e-5)
    assert found["binary"].score(X, species == 2) > 0.96
    assert found["softmax"].score(X, species) > 0.96
    ratios = found["ours"] / found["theirs"]
    np.testing.assert_allclose(ratios, np.tile(ratios[0], (150, 1)), rtol=1e-8)


def test_german_credit(public_data, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(public_data / "regression" / "german.data-numeric")])
    scores = runpy.run_path(EXAMPLES / "german_credit.py")["scores"]
    means = {name: np.mean(values) for name, values in scores.items()}
    assert means == pytest.approx(dict.fromkeys(means, means["scikit-learn"]), abs=0.003)
    assert means["auto"] > 0.75
