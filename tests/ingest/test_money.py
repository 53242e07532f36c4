"""`value=` as people save it, in a text file and as a column of text."""

import csv

import pytest

import fastmine as fm

ROLES = {"basket": "order", "item": "sku", "value": "paid"}


def lines_of(amounts):
    return {
        "order": [1] * len(amounts),
        "sku": [f"s{i:03}" for i in range(len(amounts))],
        "paid": amounts,
    }


def saved(path, amounts):
    lines = lines_of(amounts)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([lines, *zip(*lines.values(), strict=True)])
    return path


@pytest.fixture(params=["file", "table"])
def values_of(request, tmp_path):
    def values_of(amounts):
        if request.param == "file":
            baskets = fm.read_transactions(saved(tmp_path / "orders.csv", amounts), **ROLES)
        else:
            baskets = fm.Transactions.from_table(lines_of(amounts), **ROLES)
        return baskets.item_counts().sort_by("item")["value"].to_pylist()

    return values_of


@pytest.mark.parametrize(
    ("amounts", "expected"),
    [
        (["1,234.50", "1,234", "2"], [1234.5, 1234, 2]),
        (["$1.50", "$1,234", "-$2", "$-3", "4"], [1.5, 1234, -2, -3, 4]),
        (["($1,234.50)", " $(2.00)", " $-   "], [-1234.5, -2, 0]),
        (["1.234,50\u00a0€", "€ 3", "1.234 €", "-0,5€"], [1234.5, 3, 1234, -0.5]),
        (["R$ 3,10", "R$ 1.000"], [3.1, 1000]),
        (["CHF 1'200.50", "7 CHF"], [1200.5, 7]),
        (150 * ["1"] + ["£2.50"], 150 * [1] + [2.5]),
    ],
)
def test_it_is_read_where_it_has_one_meaning(values_of, amounts, expected):
    assert values_of(amounts) == expected


@pytest.mark.parametrize(
    ("amounts", "cause"),
    [
        (["€1.234", "€2"], "decimals or group the thousands"),
        (["$1,234", "$2"], "decimals or group the thousands"),
        (["$1.50", "€2"], r"'€2', but amounts in \$ and € do not add up"),
        (["SKU1", "SKU2"], "'SKU1' where numbers are expected"),
        (["$1", "1$2"], "where numbers are expected"),
    ],
)
def test_otherwise_the_cause_is_named(values_of, amounts, cause):
    with pytest.raises(fm.InputError, match=cause):
        values_of(amounts)


def test_files_must_have_one_currency(tmp_path):
    files = [saved(tmp_path / "uk.csv", ["£1.50"]), saved(tmp_path / "us.csv", ["$2.50"])]
    with pytest.raises(fm.InputError, match="do not add up"):
        fm.read_transactions(files, **ROLES)


def test_the_decimal_mark_can_be_given(tmp_path):
    baskets = fm.read_transactions(saved(tmp_path / "o.csv", ["€1.234"]), decimal=",", **ROLES)
    assert baskets.item_counts()["value"].to_pylist() == [1234]


def test_a_blank_adds_nothing(values_of):
    with pytest.warns(fm.DataWarning, match="empty in 2"):
        assert values_of(["$1.50", " ", None]) == [1.5, 0, 0]
