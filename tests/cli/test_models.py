import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fastmine as fm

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
    assert re.search("1 in 'area', from row 5.*--drop-missing", cli(PRICE, status=2).stderr)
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
        ("predict houses.csv houses.csv", "not a fastmine model"),
    ],
)
def test_mistakes_get_one_message(cli, line, message):
    assert message in cli(line, status=2).stderr
