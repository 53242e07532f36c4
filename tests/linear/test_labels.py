"""Columns and rows are matched by label, or refused; and frames are encoded as files are."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.model_selection import ShuffleSplit, cross_val_score

import fastmine as fm
from tests.linear.problems import assert_same_fit, classification, regression

X, Y = regression(60, 3)
ORDER = np.random.default_rng(0).permutation(60)
each_model = pytest.mark.parametrize(
    "model", [fm.Ridge(), fm.LogisticRegression(), fm.LinearDiscriminantAnalysis()], ids=repr
)


@pytest.mark.parametrize(
    "labels",
    [
        ["a", 2020, 2021],
        [2021, 2020, 5],
        [2, 0, 1],
        [0.5, None, True],
        [("a", 1), ("a", 2), ("b", 1)],
    ],
)
def test_labels_of_any_type_name_the_columns(labels):
    frame = pd.DataFrame(X, columns=pd.Index(labels))
    model = fm.Ridge().fit(frame, Y)
    for order in ([1, 2, 0], [2, 1, 0]):
        assert model.predict(frame.iloc[:, order]) == pytest.approx(model.predict(X))
    with pytest.raises(fm.InputError, match="lacks"):
        model.predict(frame.iloc[:, [1, 2, 2]])


def test_default_numbers_are_positions_until_they_are_reordered():
    model = fm.Ridge().fit(pd.DataFrame(X), Y)
    assert not hasattr(model, "feature_names_in_")
    with pytest.raises(fm.InputError, match="only by position"):
        model.predict(pd.DataFrame(X)[[2, 0, 1]])
    named = fm.Ridge().fit(pd.DataFrame(X, columns=[*"abc"]), Y)
    assert named.predict(pd.DataFrame(X)) == pytest.approx(model.predict(X))


def baskets_with(ids):
    lists = [np.flatnonzero(row > 0.5).tolist() for row in X]
    return fm.Transactions.from_lists(pd.Series(lists, ids.set_names([*"ab"][: ids.nlevels])))


IDS = {
    "numbers": pd.Index(np.arange(60)[::-1] * 2 + 7),
    "text": pd.Index([f"order {at}" for at in range(60)]),
    "dates": pd.date_range("2024-01-01", periods=60),
    "pairs": pd.MultiIndex.from_product([range(6), [*"abcdefghij"]]),
}


@each_model
@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("form", [lambda ids: pd.DataFrame(X, ids), baskets_with])
def test_a_series_is_aligned_with_the_rows(model, ids, form):
    rows, y, weights = form(IDS[ids]), (Y > 3) * 1, np.arange(60) % 3 + 1
    shuffled = [pd.Series(values, IDS[ids]).iloc[ORDER] for values in (y, weights)]
    expected = clone(model).fit(rows, y, weights)
    assert_same_fit(clone(model).fit(rows, *shuffled), expected)
    assert_same_fit(clone(model).partial_fit(rows, shuffled[0]), clone(model).partial_fit(rows, y))
    assert expected.score(rows, *shuffled) == expected.score(rows, y, weights)
    assert expected.score(rows[:9], shuffled[0]) == expected.score(rows[:9], y[:9])


def test_an_id_read_as_text_matches_its_number():
    ids = IDS["numbers"]
    model = fm.Ridge().fit(baskets_with(ids.astype(str)), pd.Series(Y, ids).iloc[ORDER])
    assert_same_fit(model, fm.Ridge().fit(baskets_with(ids), Y))


@pytest.mark.parametrize(
    ("rows", "index"),
    [
        (pd.DataFrame(X), ORDER),
        (pd.DataFrame(X, ORDER), None),
        (pd.DataFrame(X, IDS["text"]), IDS["text"].str.upper()),
        (baskets_with(IDS["numbers"]), IDS["numbers"][ORDER] + 2),
        (baskets_with(pd.Index(np.arange(60) // 2)), ORDER // 2),
    ],
)
def test_an_index_that_leaves_the_order_in_doubt_is_refused(rows, index):
    with pytest.raises(fm.InputError, match=r"y\.to_numpy"):
        fm.Ridge().fit(rows, pd.Series(Y, index))


@pytest.mark.parametrize(
    ("rows", "index"),
    [
        (pd.DataFrame(X), ORDER * 2),
        (baskets_with(pd.RangeIndex(1, 61)), None),
        (baskets_with(IDS["text"]), None),
    ],
)
def test_row_numbers_left_by_a_split_are_not_labels(rows, index):
    folds = ShuffleSplit(3, test_size=0.3, random_state=0)
    scores = [cross_val_score(fm.Ridge(), rows, y, cv=folds) for y in (pd.Series(Y, index), Y)]
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame])
def test_several_targets_are_matched_by_name(form, tmp_path):
    targets, swapped = form({"a": Y, "b": -Y}), form({"b": -Y, "a": Y})
    fm.Ridge().fit(X[:30], targets[:30]).save(tmp_path / "model")
    model = fm.load_model(tmp_path / "model").partial_fit(X[30:], swapped[30:])
    assert_same_fit(model, fm.Ridge().fit(X, targets))
    assert model.score(X, swapped) == model.score(X, targets) > 0


def test_priors_are_matched_to_their_classes():
    rows, y = classification(n_classes=3)
    model = fm.LinearDiscriminantAnalysis(priors=pd.Series([0.5, 0.2, 0.3], [2, 0, 1]))
    assert model.fit(rows, y).priors_ == pytest.approx([0.2, 0.3, 0.5])


FRAME = pd.DataFrame(
    {
        "town": np.array(["Ely", "Bath", "York"])[ORDER % 3],
        "size": X[:, 0],
        "code": pd.Categorical(ORDER % 4, [3, 2, 1, 0, 9]),
        "day": pd.Timestamp("1970-01-01") + pd.to_timedelta(ORDER**2 % 17, "D"),
    }
)


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        lambda frame: frame.astype({"town": object, "size": object, "day": str}),
        pa.table,
        lambda frame: (
            pl.from_pandas(frame.astype({"code": str})).cast({"code": pl.Categorical}).lazy()
        ),
    ],
)
@pytest.mark.parametrize("model", [fm.LinearRegression(), fm.Ridge()], ids=repr)
def test_text_categories_and_dates_are_encoded(form, model, tmp_path):
    plain = FRAME.assign(day=ORDER**2 % 17, code=ORDER % 4)
    options = {"prefix_sep": "=", "drop_first": not hasattr(model, "alpha"), "dtype": float}
    dummies = pd.get_dummies(plain, columns=["town", "code"], **options)
    expected = clone(model).fit(dummies, Y)
    clone(model).fit(form(FRAME), Y).save(tmp_path / "model")
    fitted = fm.load_model(tmp_path / "model")
    assert fitted.feature_names_in_.tolist() == dummies.columns.tolist()
    assert_same_fit(fitted, expected)
    for rows in (form(FRAME.iloc[:2, ::-1]), dummies[:2], dummies[:2].to_numpy()):
        assert fitted.predict(rows) == pytest.approx(expected.predict(dummies[:2]))


def test_a_new_category_is_told_of_and_never_dropped_from_a_fit():
    model, later = fm.Ridge().fit(FRAME, Y), FRAME.assign(town="Hull")
    with pytest.warns(fm.DataWarning, match="'Hull'"):
        model.predict(later)
    with pytest.raises(fm.InputError, match="'Hull'"):
        model.partial_fit(later, Y)
    with pytest.raises(fm.InputError, match=r"lacks.*'town'"):
        model.predict(FRAME.drop(columns="town"))
    with pytest.raises(fm.InputError, match="categorical type"):
        model.fit(FRAME.assign(town=IDS["text"]), Y)


@pytest.mark.parametrize("effects", [[0, 5, 1], [5, 0, 1], [1, 5, 0]])
def test_positive_coefficients_do_not_depend_on_the_categories_names(effects):
    y = np.take(effects, ORDER % 3) + 2 * FRAME["size"]
    model = fm.LinearRegression(positive=True).fit(FRAME, y)
    assert model.converged_
    assert model.predict(FRAME) == pytest.approx(y, abs=1e-6)


def test_dates_and_durations_do_not_pass_for_each_other():
    dates = FRAME[["day"]]
    durations = dates - pd.Timestamp("1960-01-01")
    model = fm.LinearRegression().fit(durations, Y)
    assert model.coef_ == pytest.approx(np.polyfit(ORDER**2 % 17, Y, 1)[:1])
    for other in (dates, dates.astype(str)):
        with pytest.raises(fm.InputError, match="where the model has durations"):
            model.predict(other)
    with pytest.raises(fm.InputError, match="where the model has dates"):
        model.fit(dates, Y).predict(durations)


@pytest.mark.parametrize(("fitted", "scored"), [(int, str), (str, int)])
def test_accuracy_is_refused_between_text_and_numbers(fitted, scored):
    model = fm.LogisticRegression().fit(X, (ORDER % 2).astype(fitted))
    with pytest.raises(fm.InputError, match="both as text, or neither"):
        model.score(X, (ORDER % 2).astype(scored))
