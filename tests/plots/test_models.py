import numpy as np
import pytest
from matplotlib.figure import Figure

import fastmine as fm
from tests.linear.problems import classification, regression


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_the_loss_curve_is_the_history(ax):
    model = fm.Ridge(solver="gd").fit(*regression())
    assert model.plot("loss", ax=ax).lines[0].get_ydata().tolist() == model.loss_history_.tolist()


def test_one_feature_is_drawn_with_its_line(ax):
    X, y = [[0], [1], [3]], [1, 3, 7]
    fm.LinearRegression().fit(X, y).plot("fit", X, y, ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0, 1], [3, 7]], atol=1e-12)


def test_residuals_are_actual_less_predicted(ax):
    X, y = regression()
    model = fm.Ridge().fit(X, y)
    drawn = model.plot("residuals", X, y, ax=ax).collections[0].get_offsets()[:, 1]
    np.testing.assert_allclose(np.sort(drawn), np.sort(y - model.predict(X)))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_projection_names_each_class_as_written(ax, n_classes):
    X, y = classification(n_classes=n_classes)
    labels = np.array(["$\\a$", "_b", "c"])
    fm.LinearDiscriminantAnalysis().fit(X, labels[y]).plot("projection", X, labels[y], ax=ax)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(labels[:n_classes])


def test_a_plot_must_suit_the_model(ax):
    with pytest.raises(fm.InputError, match="'loss'"):
        fm.LogisticRegression().fit(*classification()).plot("residuals", ax=ax)
