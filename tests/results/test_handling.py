"""Indexing, filtering, sorting and adding columns, against lists of dicts."""

import datetime
import io
from datetime import date

import numpy as np
import pyarrow.compute as pc
import pytest

import fastmine as fm
from tests.rules.shop import holding, load, order_lines, orders_of


def rows(result):
    return result.to_arrow().to_pylist()


@pytest.fixture(scope="module")
def data():
    return load(order_lines(0), by="store")


@pytest.fixture(params=["itemsets", "sorted itemsets", "rules", "sorted rules"])
def result(request, data):
    found = (fm.association_rules if "rules" in request.param else fm.eclat)(data, min_count=4)
    return found.sort("support") if "sorted" in request.param else found


def test_indexing(result):
    listed, mask = rows(result), result["count"] > 6
    for span in (slice(5), slice(-3, None), slice(None, None, -2), slice(4, 2), slice(None, -1)):
        assert rows(result[span]) == listed[span]
    assert rows(result[[3, -1, 3]]) == [listed[3], listed[-1], listed[3]]
    assert rows(result[mask]) == [row for row in listed if row["count"] > 6]
    assert result["store"].to_pylist() == [row["store"] for row in listed]
    with pytest.raises(fm.InputError, match=r"one of 'count', .* not 'cuont'"):
        result["cuont"]


def test_filtering_by_items_and_expressions(result):
    sides = [name for name in ("items", "antecedent", "consequent") if name in result.schema.names]
    found = result.filter((pc.field("count") > 4) & (pc.field("store") == 1), items=["i2", "i3"])
    assert (
        rows(found)
        == [
            row
            for row in rows(result)
            if row["count"] > 4
            and row["store"] == 1
            and any({"i2", "i3"} & {*row[s]} for s in sides)
        ]
        != []
    )
    with pytest.raises(fm.InputError, match="The columns are"):
        result.filter(pc.field("lfit") > 1)


def test_filtering_and_heads_by_side(data):
    rules = fm.association_rules(data, min_count=3).sort("lift")
    expected = [
        row for row in rows(rules) if "i1" in row["antecedent"] and row["consequent"] == ["i2"]
    ]
    assert rows(rules.filter(antecedent="i1", consequent=["i2"])) == expected != []
    keys = [(row["store"], row["consequent"]) for row in rows(rules)]
    firsts = [row for at, row in enumerate(rows(rules)) if keys[:at].count(keys[at]) < 2]
    assert rows(rules.head(2, per="consequent")) == firsts
    with pytest.raises(fm.InputError, match="Itemsets have no antecedent"):
        fm.eclat(data, min_count=3).filter(antecedent="i1")


def test_added_columns_sort_filter_show_and_reopen(result, tmp_path):
    numbers = np.arange(len(result))
    added = {
        "margin": np.where(numbers % 5, numbers % 4 / 2, np.nan),
        "rank": numbers % 3,
        "buyer": [["=1+1", "ann", None][n % 3] for n in numbers],
        "since": [datetime.date(2024, 1, 1 + n % 9) for n in numbers],
    }
    found = result.with_columns(**added)
    assert found["buyer"].tolist() == added["buyer"]
    assert found.sort("buyer")["buyer"].tolist() == sorted(
        added["buyer"], key=lambda one: one or "~"
    )
    side = found.schema.names[1]
    ordered = found.sort(["store", "rank", "margin", side], descending=[True, False, None, None])
    keys = [
        (-r["store"], r["rank"], np.nan_to_num(-r["margin"], nan=1), r[side]) for r in rows(ordered)
    ]
    assert keys == sorted(keys)
    assert {*found.filter(pc.field("buyer") == "ann")["rank"]} == {1}
    assert "ann" in repr(found)
    assert found.to_pandas()["since"].tolist() == added["since"]
    for extension in ("csv", "jsonl", "xlsx", "arrow"):
        found.write(path := tmp_path / f"result.{extension}")
    reopened = (fm.read_rules if side == "antecedent" else fm.read_itemsets)(path)
    assert str(rows(reopened)) == str(rows(found))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"count": [1]}, "fastmine's"),
        ({"value": [1]}, "fastmine's"),
        ({"a": [1, 2]}, "2 values"),
        ({"a": [[1]]}, "single values"),
        ({"a": 1}, "each row"),
    ],
)
def test_bad_columns_are_refused(columns, message):
    with pytest.raises(fm.InputError, match=message):
        fm.eclat([["a"]], min_count=1).with_columns(**columns)


def test_frames_share_neither_their_names_nor_their_values(result):
    first, counts = result.to_pandas(), result["count"].tolist()
    first.columns.name, first.loc[0, "count"] = "changed", -1
    second = result.to_pandas()
    assert (second.columns.name, second["count"].tolist()) == (None, counts)


def test_a_reordered_series_is_refused(result):
    counts = result.to_pandas()["count"]
    assert result.with_columns(again=counts)["again"].tolist() == result["count"].tolist()
    with pytest.raises(fm.InputError, match="sort_index"):
        result.with_columns(again=counts.sort_values())


def test_evaluate_keeps_a_column_of_itemsets_that_is_named_like_a_measure_of_rules():
    found = fm.eclat([["a"], ["b"]], min_count=1).with_columns(lift=[7, 8], p_value=[0.25, 0.75])
    counted = found.evaluate([["a", "b"]])
    assert (counted["lift"].tolist(), counted["p_value"].tolist()) == ([7, 8], [0.25, 0.75])


@pytest.mark.parametrize("name", ["value", "leverage"])
@pytest.mark.parametrize("mine", [fm.eclat, fm.association_rules])
def test_sorting_by_a_group_column_that_is_named_like_a_measure(mine, name):
    lines = {"items": [["a", "b"], ["a", "b"], ["c"]], name: ["x", "y", "y"]}
    found = mine(fm.Transactions.from_table(lines, item="items", by=name), min_count=1)
    for descending in (None, True):
        keys = found.sort(name, descending)[name].to_pylist()
        assert keys == sorted(found[name].to_pylist(), reverse=bool(descending))


@pytest.mark.parametrize("mined_by", [None, "store"])
@pytest.mark.parametrize("mine", [fm.eclat, fm.association_rules])
def test_evaluate_per_group(mine, mined_by):
    found, lines = mine(load(order_lines(0), by=mined_by), min_count=9), order_lines(1)
    shuffled = load(lines, by="store")[::-1]
    counted, orders = found.evaluate(shuffled, per_group=True), orders_of(lines, by="store")
    distinct = dict.fromkeys(name.rpartition(": ")[2] for name in found.names())
    assert counted.names() == [f"{store}: {name}" for store in (0, 1) for name in distinct]
    for row in rows(counted):
        held = holding(
            orders, row.get("items") or row["antecedent"] + row["consequent"], row["store"]
        )
        assert row["support"] == len(held) / len(holding(orders, [], row["store"]))
    counted.write(file := io.BytesIO(), format="arrow")
    read = fm.read_itemsets if mine is fm.eclat else fm.read_rules
    assert str(rows(read(io.BytesIO(file.getvalue())))) == str(rows(counted))


def test_the_cover_of_rules_is_of_their_antecedents(data):
    rules, shuffled = fm.association_rules(data, min_count=9), data[::-1]
    baskets = zip(shuffled.to_arrow().to_pylist(), shuffled.group_of, strict=True)
    expected = [
        [row["store"] == store and {*row["antecedent"]} <= {*items} for row in rows(rules)]
        for items, store in baskets
    ]
    assert rules.cover(shuffled).toarray().tolist() == expected


def test_a_share_that_comes_to_one_basket_in_a_group_is_warned_of(data):
    with pytest.warns(fm.DataWarning, match="count of 1 in 2 of the 2 groups"):
        fm.eclat(data, min_support=0.001, max_length=1)


def test_added_dates_flags_and_long_ids_keep_their_meaning(tmp_path):
    import openpyxl

    added = {"due": [date(2024, 2, 29), None], "new": [True, None], "ean": [2**60 + 1, None]}
    rules = fm.association_rules([["tea", "jam"]], min_count=1).with_columns(**added)
    assert rules.to_arrow().select(list(added)).to_pydict() == added
    rules.write(tmp_path / "rules.xlsx")
    _, first, _ = openpyxl.load_workbook(tmp_path / "rules.xlsx").worksheets[0].values
    assert (first[-3].date(), *first[-2:]) == (date(2024, 2, 29), True, str(2**60 + 1))
    assert rules.sort("ean").head(1).to_arrow()["ean"].to_pylist() == [2**60 + 1]
