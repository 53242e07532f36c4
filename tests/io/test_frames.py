"""Results as pandas frames."""

import datetime
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import fastmine as fm
from tests.rule_cases import by_store, spelled


@pytest.fixture(scope="module")
def rules():
    baskets = by_store({"x": spelled("abc", "ab", "a"), "y": spelled("ab")})
    return fm.association_rules(baskets, min_count=1).with_measures("jaccard").sort("lift")


@pytest.mark.parametrize(
    ("items", "form"), [("tuple", tuple), ("text", ", ".join), ("arrow", list)]
)
def test_each_form_has_the_rows_of_the_table(rules, items, form):
    itemsets = fm.frequent_itemsets(spelled("abc", "b"), min_count=1)
    for result in (rules, rules.head(1), rules.head(0), itemsets, itemsets.head(0)):
        frame, rows = result.to_pandas(items=items), result.to_arrow().to_pylist()
        assert list(frame) == result.schema.names
        assert frame.to_dict("records") == [
            {name: form(one) if isinstance(one, list) else one for name, one in row.items()}
            for row in rows
        ]


def test_frames_merge_and_group(rules):
    frame = rules.to_pandas()
    x, y = (frame[frame["store"] == store] for store in "xy")
    both = x.merge(y, on=["antecedent", "consequent"])
    assert sorted(both["antecedent"] + both["consequent"]) == [("a", "b"), ("b", "a")]
    assert frame.groupby("consequent")["count"].sum().to_dict() == {("a",): 5, ("b",): 5, ("c",): 3}


def test_a_frame_comes_back_from_parquet(tmp_path, rules):
    rules.to_pandas().to_parquet(tmp_path / "r.parquet")
    back = pd.read_parquet(tmp_path / "r.parquet")
    assert list(map(tuple, back["antecedent"])) == list(rules.to_pandas()["antecedent"])
    assert list(back["lift"]) == list(rules.column("lift"))


def test_sql_gets_text_or_an_error(rules):
    with closing(sqlite3.connect(":memory:")) as database:
        rules.to_pandas(items="text").to_sql("rules", database)
        assert ("a, b",) in database.execute("select antecedent from rules").fetchall()
        with pytest.raises((sqlite3.Error, pd.errors.DatabaseError)):
            rules.to_pandas().to_sql("tuples", database)


@pytest.mark.parametrize(
    ("labels", "text"),
    [
        ((7, 10), "7, 10"),
        ((datetime.date(2024, 1, 2), datetime.date(2024, 3, 4)), "2024-01-02, 2024-03-04"),
        (('"a', "salt, sea", "x,y"), '"""a", "salt, sea", x,y'),
    ],
)
def test_labels_keep_their_type_and_stay_apart(labels, text):
    itemsets = fm.frequent_itemsets([labels], min_count=1, min_length=len(labels))
    assert list(itemsets.to_pandas()["items"]) == [labels]
    assert list(itemsets.to_pandas(items="text")["items"]) == [text]


def test_writing_to_a_frame_leaves_the_result_alone(rules):
    first = rules.head(2)
    before, frame = first.to_arrow().to_pylist(), first.to_pandas()
    frame.loc[0, ["count", "jaccard"]] = -1
    assert first.to_arrow().to_pylist() == before


def test_an_unknown_form_is_refused(rules):
    with pytest.raises(fm.InputError, match="items must be"):
        rules.to_pandas(items="set")
