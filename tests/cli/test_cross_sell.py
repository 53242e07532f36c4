"""The flags for values, customers and categories give what Python gives."""

import csv
from pathlib import Path

import pytest

import fastmine as fm
from tests.rules.shop import load, order_lines

READ = "--basket order --item sku --value revenue --customer card"
AISLES = {f"i{item}": f"aisle {item % 3}" for item in range(9)}


@pytest.fixture
def data(folder):
    """The file has decimal commas."""
    lines = order_lines(0, 600)
    with open("sales.csv", "w", newline="") as file:
        text = lines | {"revenue": [str(value).replace(".", ",") for value in lines["revenue"]]}
        csv.writer(file, delimiter=";").writerows([text, *zip(*text.values(), strict=True)])
    rows = (f"{sku},x,{aisle}\n" for sku, aisle in AISLES.items())
    Path("aisles.csv").write_text("sku,name,aisle\n" + "".join(rows))
    return load(lines)


@pytest.mark.parametrize(
    ("line", "call"),
    [
        (
            "itemsets --min-customers 9 --sort value --head 4",
            lambda t: fm.eclat(t, min_customers=9).sort("value")[:4],
        ),
        (
            "itemsets --min-count 2 --sort count --aggregate aisles.csv",
            lambda t: fm.eclat(t.aggregate(AISLES), min_count=2).sort(),
        ),
        (
            "rules --min-count 5 --across aisles.csv --sort value --head 1 --per consequent",
            lambda t: (
                fm.association_rules(t, min_count=5, across=AISLES)
                .sort("value")
                .head(1, per="consequent")
            ),
        ),
        (
            "rules --min-count 5 --sort customers --sort lift",
            lambda t: fm.association_rules(t, min_count=5).sort(["customers", "lift"]),
        ),
        (
            "partners -k 2 --rank-by lift --across aisles.csv",
            lambda t: fm.partners(t, 2, rank_by="lift", across=AISLES),
        ),
        (
            "substitutes --alpha 1 --within aisles.csv",
            lambda t: fm.substitutes(t, alpha=1, within=AISLES),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_searches(data, piped_rows, line, call):
    expected = call(data).with_measures("value", "customers").to_arrow().to_pylist()
    assert piped_rows(f"{line} sales.csv {READ} --category-columns sku aisle") == expected != []


@pytest.mark.parametrize(
    "line", ["itemsets --min-customers 999", "rules --min-customers 999", "rules --across one.csv"]
)
def test_an_empty_result_names_the_flag_that_caused_it(data, cli, line):
    Path("one.csv").write_text("sku,aisle\n" + "".join(f"{sku},all\n" for sku in AISLES))
    assert f"none meets all of {line.split()[1]}." in cli(f"{line} sales.csv {READ}").stderr


def test_categories_and_every_group(data, piped_rows):
    more = "--categories aisles.csv --category-columns sku aisle --per-group"
    rows = piped_rows(f"rules sales.csv {READ} --by store --top-k 1 {more}")
    assert {row["store"] for row in rows} == {0, 1}
    assert len(rows) == 2 * len({str((row["antecedent"], row["consequent"])) for row in rows})
    assert all(row["consequent_category"] == AISLES[row["consequent"][0]] for row in rows)


def test_work_with_saved_rules(data, cli, piped_rows):
    rules = fm.association_rules(data, min_count=9, min_confidence=0.5)
    rules.write("rules.parquet")
    compared = piped_rows(f"compare rules.parquet sales.csv sales.csv {READ}")
    assert compared == rules.compare(data, data).to_pylist()
    offers = piped_rows("recommend rules.parquet - --fallback popular --exclude i1", stdin="i2\n")
    expected = rules.recommend([["i2"]], fallback="popular", exclude=["i1"])
    assert [row["item"] for row in offers] == expected["item"].to_pylist()
    printed = cli(f"recommend rules.parquet sales.csv {READ} -k 1 --hit-rate").stdout
    assert f"{rules.hit_rate(data, 1).hit_rate:.3f}" in printed
