import os
import re
import threading
from math import inf
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn import metrics

import fastmine as fm
from fastmine.io.tables import read_batches
from fastmine.linear import complete_rows, kept_batches, validation
from tests.platforms import posix_only

PRICE = "fit houses.csv --target price --ignore id --ignore sold -o m"


@pytest.fixture
def houses(folder):
    return pd.read_csv("houses.csv")


def predictions(rows):
    return [row["prediction"] for row in rows]


def test_text_is_encoded_and_the_fit_matches_statsmodels(cli, piped_rows, houses):
    shown = cli(PRICE).stdout
    theirs = smf.ols("price ~ area + rooms + age + district", houses).fit()
    assert f"R squared on all rows: {theirs.rsquared:.4f}" in shown
    assert 0.9 < float(re.search(r"40 held-out rows: (\S+)", shown)[1]) != round(theirs.rsquared, 4)
    assert re.search(rf"district=suburb .* {theirs.bse['district[T.suburb]']:.6g}", shown)
    houses.iloc[:, ::-1].rename(columns=str.upper).to_parquet("new.parquet")
    rows = piped_rows("predict m new.parquet --keep id")
    assert predictions(rows) == pytest.approx(theirs.fittedvalues.tolist())
    assert [row["ID"] for row in rows] == houses["id"].tolist()


def test_a_text_target_is_classified(cli, piped_rows, houses):
    assert "LogisticRegression of 'sold'" in cli("fit houses.csv --feature age -o m").stdout
    expected = fm.LogisticRegression().fit(houses[["age"]], houses["sold"])
    rows = piped_rows("predict m houses.csv --probabilities")
    assert predictions(rows) == expected.predict(houses).tolist()
    assert [row["probability_yes"] for row in rows] == pytest.approx(
        expected.predict_proba(houses)[:, 1]
    )


def test_a_space_aligned_table_is_read_by_position(cli, piped_rows, houses):
    table = houses[["price", "area", "age"]].to_numpy()
    np.savetxt("all.txt", table, "%8.1f")
    np.savetxt("new.txt", table[:, 1:], "%8.1f")
    cli("fit all.txt --target 0 --model ridge --alpha 9 -o m")
    expected = fm.Ridge(9).fit(table[:, 1:], table[:, 0]).predict(table[:, 1:])
    for name in ("all.txt", "new.txt"):
        assert predictions(piped_rows(f"predict m {name}")) == pytest.approx(expected)


def test_blank_cells_are_named_or_passed_over(cli, piped_rows, houses):
    houses.loc[4, "area"] = houses.loc[7, "district"] = None
    houses.to_csv("houses.csv", index=False)
    said = cli(PRICE, status=2).stderr
    assert re.search(
        "Up to row 200, some cells are blank: 1 in 'area', from row 5.*--drop-missing", said
    )
    assert "198 rows" in cli(f"{PRICE} --drop-missing").stdout
    assert "'district', from row 8" in cli("predict m houses.csv", status=2).stderr
    found = predictions(piped_rows("predict m houses.csv --drop-missing"))
    assert ([at for at, value in enumerate(found) if value == ""], len(found)) == ([4, 7], 200)


def test_many_categories_weights_and_new_values(cli, piped_rows, houses):
    cli("fit houses.csv --target price --feature area --feature age --categorical age "
        "--weight rooms --model ridge -o m")  # fmt: skip
    X = pd.get_dummies(houses[["area", "age"]], columns=["age"])
    expected = fm.Ridge().fit(X, houses["price"], houses["rooms"]).predict(X)
    assert X.shape[1] > 65
    assert predictions(piped_rows("predict m houses.csv")) == pytest.approx(expected)
    assert "never saw" in cli("predict m -", stdin="area,age\n50,500\n").stderr


def test_another_spelling_of_a_category_is_noted_or_recognised(cli, piped_rows, houses):
    cli(PRICE)
    expected = piped_rows("predict m houses.csv")
    houses.loc[:20, "district"] = houses["district"].str.upper()
    houses.to_csv("houses.csv", index=False)
    assert piped_rows("predict m houses.csv") == expected
    assert "both 'CENTRE' and 'centre'" in cli(PRICE).stderr


def test_a_model_saved_from_python_predicts(piped_rows, houses):
    model = fm.Lasso().fit(houses[["age", "area"]], houses["price"])
    model.save("m")
    assert predictions(piped_rows("predict m houses.csv")) == pytest.approx(model.predict(houses))


def test_plots_are_written(cli, folder):
    cli(f"{PRICE} --solver adam --plot loss loss.svg --plot fit fit.png")
    cli("fit houses.csv --target district --ignore id --model lda --plot projection lda.pdf")
    starts = [(folder / name).read_bytes()[:4] for name in ("loss.svg", "fit.png", "lda.pdf")]
    assert starts == [b"<?xm", b"\x89PNG", b"%PDF"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit houses.csv --target prise", "Did you mean 'price'"),
        ("fit houses.csv --target price", "--ignore id"),
        ("fit houses.csv --target id", "hardly repeats"),
        ("fit houses.csv --ignore id --model ridge", "--model logistic"),
        ("fit houses.csv --ignore id -o houses.csv", "it is an input"),
        (f"{PRICE} --alpha 2", "--alpha is not an option"),
        (f"{PRICE} --solver gd --learning-rate 1", "too large"),
        (f"{PRICE} --model ridge --errors robust", "no penalty"),
        ("fit houses.csv --ignore id --model lda --clusters rooms", "no tests"),
        ("predict houses.csv houses.csv", "not a fastmine model"),
    ],
)
def test_mistakes_get_one_message(cli, line, message):
    assert message in cli(line, status=2).stderr


@pytest.fixture(params=[inf, 8_000], ids=["kept", "read again"])
def stream(monkeypatch, request):
    """Make every later command read its table in many small batches."""

    def start():
        monkeypatch.setattr(kept_batches, "free_memory", lambda: request.param)
        monkeypatch.setattr("fastmine.io.text.BLOCK_BYTES", 700)
        monkeypatch.setattr("fastmine.io.typed.BATCH_ROWS", 30)
        monkeypatch.setattr(complete_rows, "BATCH_BYTES", 1)
        monkeypatch.setattr(complete_rows, "HELD_BYTES", 1)
        monkeypatch.setattr("fastmine.linear.table_fit._BYTES_PER_PAIR", 0)
        for kind in (fm.LinearRegression, fm.ElasticNet, fm.LinearDiscriminantAnalysis):
            monkeypatch.setattr(kind, "fit", None)

    return start


@pytest.mark.parametrize("name", ["sorted.csv", "sorted.parquet", "-"])
@pytest.mark.parametrize(
    "options",
    [
        "--target price --weight rooms --weights precision --drop-missing",
        "--target price --model elastic-net --categorical rooms --plot fit fit.svg --drop-missing",
        "--target district --model lda --ignore area",
    ],
)
def test_a_streamed_table_gives_the_same_fit(cli, houses, stream, folder, name, options):
    houses = houses.sort_values(["district", "sold"], ignore_index=True)
    houses.loc[::40, "area"], houses.loc[60:120, "rooms"] = None, 0
    houses["id"] = [*map(str, range(150)), *houses["id"][150:]]
    houses.to_csv("sorted.csv", index=False)
    houses.to_parquet("sorted.parquet")
    line, text = f"fit {name} --ignore id {options}", (folder / "sorted.csv").read_text()
    whole = cli(line, stdin=text).stdout
    stream()
    on_all_rows = [re.sub(".*held-out.*", "", one) for one in (cli(line, stdin=text).stdout, whole)]
    assert on_all_rows[0] == on_all_rows[1] != whole


@pytest.mark.parametrize("spelling", ["%m/%d/%Y", "%d/%m/%Y"])
@pytest.mark.parametrize("flags", ["", "--in-memory"])
def test_late_rows_may_tell_the_day_from_the_month(cli, monkeypatch, spelling, flags):
    monkeypatch.setattr("fastmine.io.text.BLOCK_BYTES", 700)
    monkeypatch.setattr(complete_rows, "BATCH_BYTES", 1)
    monkeypatch.setattr(complete_rows, "HELD_BYTES", 1)
    days = pd.date_range("2024-01-01", periods=14).repeat(60)
    table = pd.DataFrame({"day": days, "sales": 2.5 * days.day})
    table.to_csv("sorted.csv", index=False, date_format=spelling)
    cli(f"fit sorted.csv -o m {flags}")
    assert fm.load_model("m").coef_ == pytest.approx([2.5])


@pytest.mark.parametrize("flags", ["", "--errors robust"])
def test_a_float32_total_beside_its_parts_is_collinear(cli, houses, stream, flags):
    table = (houses[["area", "age"]] / 7).astype(np.float32)
    table["total"] = table["area"] + table["age"]
    table.join(houses[["rooms", "district", "price"]]).to_parquet("parts.parquet")
    if not flags:
        stream()
    assert "collinear" in cli(f"fit parts.parquet -o m {flags}").stdout
    area, age, total = fm.load_model("m").coef_[:3]
    theirs = smf.ols("price ~ area + age + rooms + district", houses).fit().params
    assert [area + total, age + total] == pytest.approx(7 * theirs[["area", "age"]].values, 1e-4)
    assert total == pytest.approx(area + age, 1e-4)


def test_a_table_that_is_read_three_times_is_told_of_once(cli, stream):
    stream()
    assert cli(f"{PRICE} --verbose").stderr.count("Read 200 rows") == 1


@pytest.mark.parametrize("has_disk", [True, False])
def test_a_streamed_table_is_parsed_once_if_it_can_be_kept(cli, monkeypatch, has_disk):
    whole, reads = cli(f"{PRICE} --holdout 0").stdout, Mock(wraps=read_batches)
    monkeypatch.setattr("fastmine.cli.models_fit.read_batches", reads)
    monkeypatch.setattr("fastmine.io.text.BLOCK_BYTES", 700)
    monkeypatch.setattr("fastmine.linear.table_fit._BYTES_PER_PAIR", 0)
    monkeypatch.setattr(complete_rows, "BATCH_BYTES", 1)
    monkeypatch.setattr(complete_rows, "HELD_BYTES", 1)
    if not has_disk:
        monkeypatch.setattr(kept_batches, "TemporaryFile", Mock(side_effect=OSError))
    assert cli(f"{PRICE} --holdout 0").stdout == whole
    assert reads.call_count == (1 if has_disk else 3)


def test_predictions_in_batches_are_those_of_the_whole(cli, houses, monkeypatch):
    houses["day"] = pd.date_range("2024-01-01", periods=20).repeat(10)
    houses.to_parquet("typed.parquet")
    cli(PRICE.replace("houses.csv", "typed.parquet"))
    houses.loc[:40, "area"], houses.loc[[50, 190], "district"] = None, ["moon", "mars"]
    houses.to_csv("new.csv", index=False, date_format="%d/%m/%Y")
    expected = fm.load_model("m").predict(pd.read_parquet("typed.parquet"))
    monkeypatch.setattr("fastmine.io.text.BLOCK_BYTES", 700)
    monkeypatch.setattr(complete_rows, "BATCH_BYTES", 1)
    told = cli("predict m new.csv --drop-missing --keep id -o found.csv").stderr
    found = pd.read_csv("found.csv")
    assert found["row"].tolist() == list(range(1, 201))
    assert found["id"].tolist() == houses["id"].tolist()
    assert found["prediction"].isna().tolist() == houses["area"].isna().tolist()
    assert found["prediction"][51:190].tolist() == pytest.approx(expected[51:190])
    assert (told.count("never saw"), "'moon', 'mars'" in told, "41 rows" in told) == (1, True, True)


@posix_only
def test_a_streamed_table_names_a_late_blank_and_may_be_a_pipe(cli, houses, stream):
    stream()
    houses.loc[180, "age"] = None
    os.mkfifo("pipe")
    threading.Thread(target=houses.to_csv, args=("pipe",), kwargs={"index": False}).start()
    assert "'age', from row 181" in cli(PRICE.replace("houses.csv", "pipe"), status=2).stderr


@pytest.mark.parametrize("target", ["sold", "district"])
def test_a_classifier_shows_its_baseline_auc_and_log_loss(cli, houses, target):
    shown = cli(f"fit houses.csv --target {target} --feature age --feature price -o m").stdout
    y, model = houses[target], fm.load_model("m")
    chances, shares = model.predict_proba(houses), y.value_counts(normalize=True)
    area = metrics.roc_auc_score(
        y, chances[:, 1] if target == "sold" else chances, multi_class="ovr"
    )
    entropy = -(shares * np.log(shares)).sum()
    assert f"{model.score(houses, y):.4f} (baseline {shares.max():.4f}" in shown
    assert f"always saying {shares.index[0]!r}" in shown
    assert f"AUC on all rows: {area:.4f}" in shown
    assert f"on all rows: {metrics.log_loss(y, chances):.4f} (baseline {entropy:.4f}" in shown
    assert "Penalty: L2, C=1" in shown
    assert ("log-odds of 'yes' against 'no'" in shown) == (target == "sold")


def test_the_auc_of_many_sorted_parts_stays_close_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(validation, "_MOST_RANKS", 2_000)
    random = np.random.default_rng(0)
    X, weights = np.sort(random.normal(size=(50_000, 1)), axis=0), random.random(50_000)
    y = X[:, 0] > random.logistic(size=50_000)
    scores = validation.ClassScores(fm.LogisticRegression().fit(X, y), np.array([False, True]))
    for rows in np.array_split(np.arange(50_000), 40):
        scores.add(X[rows], y[rows].astype(int), weights[rows])
    expected = metrics.roc_auc_score(y, X[:, 0], sample_weight=weights)
    assert scores.scores()[1].value == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("flags", "theirs"),
    [
        ("--errors robust", {"cov_type": "HC3"}),
        ("--clusters age", {"cov_type": "cluster"}),
        ("--confidence 0.8", {}),
    ],
)
def test_the_tests_have_flags(cli, houses, flags, theirs):
    line = "fit houses.csv --target price --feature area --weight rooms --weights precision"
    extra = {"cov_kwds": {"groups": houses["age"]}} if "clusters" in flags else {}
    fit = smf.wls("price ~ area", houses, weights=houses["rooms"]).fit(
        use_t=True, **theirs, **extra
    )
    upper = fit.conf_int(0.05 if theirs else 0.2).loc["area", 1]
    assert re.search(
        rf"area .* {fit.bse['area']:.6g} .* {upper:.6g}", cli(f"{line} {flags}").stdout
    )


def test_a_saved_model_is_compact_unless_asked(cli):
    cli(PRICE)
    with pytest.raises(fm.InputError):
        fm.load_model("m").summary()
    cli(f"{PRICE} --no-compact")
    assert len(fm.load_model("m").summary()) == 6


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p"]
)
def test_dates_count_days_however_they_are_stored(cli, piped_rows, houses, spelling):
    days = 19_000 + houses["age"] * 9.25
    table = pd.DataFrame({"built": pd.to_datetime(days, unit="D"), "price": houses["price"]})
    table.to_parquet("typed.parquet")
    table.to_csv("text.csv", index=False, date_format=spelling)
    expected = fm.LinearRegression().fit(days.to_frame(), table["price"]).predict(days.to_frame())
    for fitted, predicted in (("typed.parquet", "text.csv"), ("text.csv", "typed.parquet")):
        assert "from 1970-01-01: 'built'" in cli(f"fit {fitted} -o m").stdout
        assert predictions(piped_rows(f"predict m {predicted}")) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("days", "message"),
    [
        ("01/02/2024 01/03/2024 01/04/2024", "the day or with the month"),
        ("2024-01-01 2024-01-02 soon", "'soon'"),
        ("30/01/2024 31/01/2024 31/02/2024", "'31/02/2024', which is no date"),
        (f"30/01/2024 31/01/2024 {'9' * 20}/01/2024", "99/01/2024', which is no date"),
        ("2023-02-27 2023-02-28 2023-02-29", "'2023-02-29', which is no date"),
        ("2024-01-01 2024-01-02 NA", "blank: 1 in 'day'"),
    ],
)
def test_a_doubtful_date_is_refused(cli, days, message):
    text = "day,sales\n" + "".join(f"{day},{at}.5\n" for at, day in enumerate(days.split()))
    assert message in cli("fit -", stdin=text, status=2).stderr


@pytest.mark.parametrize("fitted", ["typed.parquet", "text.csv"])
def test_booleans_and_codes_mean_the_same_in_every_file(cli, houses, fitted):
    table = houses[["rooms", "price"]].assign(sold=houses["sold"] == "yes")
    table.to_parquet("typed.parquet")
    table.to_csv("text.csv", index=False)
    table.astype(float).to_csv("floats.csv", index=False)
    cli(f"fit {fitted} --target price --categorical rooms -o m")
    runs = [cli(f"predict m {name}") for name in ("typed.parquet", "text.csv", "floats.csv")]
    assert {(run.stdout, "Note" in run.stderr) for run in runs} == {(runs[0].stdout, False)}
    expected = smf.ols("price ~ C(rooms) + sold", table).fit().fittedvalues
    assert list(map(float, runs[0].stdout.split()[1:])) == pytest.approx(expected.tolist())


def test_a_small_fit_loads_neither_pandas_nor_scipys_modules(start):
    process = start(PRICE, env={"PYTHONPROFILEIMPORTTIME": "1"})
    shown, imports = process.communicate()
    assert "p_value" in shown
    assert re.findall(r" (pandas|scipy\.s\w+|sklearn)$", imports, re.MULTILINE) == []


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("--target price --model lasso --positive", fm.LassoCV(cv=4, positive=True)),
        ("--target sold --l1-ratio 1", fm.LogisticRegressionCV(cv=4, l1_ratios=[1])),
        ("--target price", fm.RidgeCV(np.logspace(-4, 6, 21), cv=4)),
    ],
)
def test_cv_chooses_the_penalty_as_python_does(cli, piped_rows, houses, flags, model):
    shown = cli(f"fit houses.csv --feature age --feature district --cv 4 -o m {flags}").stdout
    model.fit(houses[["age", "district"]], houses[flags.split()[1]])
    strength = model.C_ if hasattr(model, "C_") else model.alpha_
    assert f"={strength:g}, the best of {model.scores_[0].size} in 4 folds" in shown
    expected = model.predict(houses).tolist()
    assert predictions(piped_rows("predict m houses.csv")) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--cv 3 --alpha 1", "only one"), ("--cv 3 --model lda", "no penalty"), ("--cv 1", "cv")],
)
def test_cv_refuses_what_it_cannot_choose(cli, flags, message):
    assert message in cli(f"{PRICE} {flags}", status=2).stderr
