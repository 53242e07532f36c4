import csv
import json
import random
from collections import Counter
from pathlib import Path

import openpyxl
import pytest

import fastmine as fm
from fastmine.cli import itemsets as itemsets_command
from tests.oracles import frequent

ORDERS = "orders.csv --basket order_id --item sku"


def example_baskets():
    return [line.split(",") for line in Path("baskets.csv").read_text().splitlines()]


def product_names():
    return dict(csv.reader(Path("products.csv").read_text().splitlines()))


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_a_pipe_gets_every_itemset(piped_rows, kind):
    rows = piped_rows(f"itemsets baskets.csv --min-support 1% --kind {kind}")
    expected = frequent(example_baskets(), 10, kind=kind)
    assert len(rows) == len(expected)
    assert {tuple(row["items"]): row["count"] for row in rows} == expected


def test_a_percentage_is_the_fraction_with_the_same_digits(piped_rows):
    rows = piped_rows("itemsets - --min-support 0.7% --no-header", stdin="a\n" * 7 + "b\n" * 993)
    assert sorted(row["count"] for row in rows) == [7, 993]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--min-confidence 50% --min-lift 9", {"min_confidence": 0.5, "min_lift": 9}),
        ("--max-consequent none --min-length 3", {"max_consequent": None, "min_length": 3}),
        ("--consequent jam --consequent tea", {"consequent": ["jam", "tea"]}),
        ("--antecedent pasta --algorithm fpgrowth", {"antecedent": ["pasta"]}),
        ("--require beer --exclude chips", {"require": ["beer"], "exclude": ["chips"]}),
        ("--top-k 7 --rank-by leverage", {"top_k": 7, "rank_by": "leverage"}),
        ("--kind closed --max-length 2 --n-threads 1", {"kind": "closed", "max_length": 2}),
    ],
)
def test_rule_options_mirror_python(piped_rows, flags, options):
    expected = fm.association_rules(example_baskets(), min_count=20, **options).to_arrow()
    rows = piped_rows(f"rules baskets.csv --min-count 20 {flags}")
    assert rows
    assert sorted(map(str, rows)) == sorted(map(str, expected.to_pylist()))


def test_rules_are_refined_and_arranged(piped_rows):
    rules = fm.association_rules(example_baskets(), min_count=10).significant(0.01, "bh").prune()
    expected = rules.sort("leverage").head(9).with_measures("leverage", "phi")
    flags = "--prune --alpha 0.01 --adjust bh --sort leverage --head 9 --measures leverage,phi"
    assert (
        piped_rows(f"rules baskets.csv --min-count 10 {flags}") == expected.to_arrow().to_pylist()
    )


def test_rules_are_recounted_on_other_baskets(piped_rows):
    Path("later.csv").write_text("pasta,parmesan\npasta\npasta\npasta,milk\n")
    flags = "--antecedent pasta --consequent parmesan --evaluate later.csv --no-header"
    (row,) = piped_rows(f"rules baskets.csv --min-count 20 {flags}")
    assert (row["count"], row["confidence"]) == (1, 0.25)


def test_groups_are_ranked_apart_and_relabelled(piped_rows):
    rows = piped_rows(f"itemsets {ORDERS} --by store --min-count 5 --head 1 --relabel products.csv")
    lines = list(csv.DictReader(Path("orders.csv").read_text().splitlines()))
    expected = []
    for store in ("north", "south", "station"):
        ((sku, count),) = Counter(x["sku"] for x in lines if x["store"] == store).most_common(1)
        expected.append((store, [product_names()[sku]], count))
    assert [(row["store"], row["items"], row["count"]) for row in rows] == expected


def test_a_wide_product_table_needs_its_columns_named(cli, piped_rows):
    Path("wide.csv").write_text("price,name,sku\n2,Fresh milk,milk\n3,Rye,bread\n")
    line = "itemsets baskets.csv --top-k 1 --relabel wide.csv"
    assert "--relabel-columns" in cli(line, status=2).stderr
    assert piped_rows(f"{line} --relabel-columns sku name")[0]["items"] == ["Fresh milk"]


def test_bins_are_parsed(piped_rows):
    Path("people.csv").write_text("age,kids\n10,0\n20,1\n30,1\n70,1\n")
    line = "itemsets people.csv --layout attributes --min-count 2 --max-length 1"
    rows = piped_rows(f"{line} --bins age=18,65 --bins kids=none")
    assert sorted(row["count"] for row in rows) == [2, 3]


def test_several_files_are_written_from_one_search(cli):
    paths = "-o r.parquet -o r.arrow -o r.csv -o r.jsonl -o r.dat -o r.xlsx -o r.html"
    done = cli(f"rules baskets.csv --min-count 30 --title Pantry {paths}")
    n_rules = len(fm.association_rules(example_baskets(), min_count=30))
    assert done.stdout == ""
    assert f"Wrote {n_rules} rules to r.xlsx" in done.stderr
    assert len(fm.read_rules("r.parquet")) == len(fm.read_rules("r.arrow")) == n_rules
    assert openpyxl.load_workbook("r.xlsx").active.max_row == n_rules + 1
    assert [Path(f"r.{x}").read_text().count("\n") for x in ("jsonl", "dat")] == [n_rules] * 2
    assert "<h1>Pantry</h1>" in Path("r.html").read_text()


def test_a_streamed_file_reopens(cli):
    cli("itemsets baskets.csv --min-count 5 -o sets.parquet")
    assert len(fm.read_itemsets("sets.parquet")) == len(frequent(example_baskets(), 5))


def test_counting_has_no_limit(piped_rows):
    basket = ",".join(f"i{number}" for number in range(80))
    rows = piped_rows("itemsets - --min-count 1 --count --no-header", stdin=basket)
    assert sum(row["itemsets"] for row in rows) == 2**80 - 1


@pytest.mark.parametrize("destination", ["-o out.csv", "--format table", "--sort count", ""])
def test_too_many_results_is_status_3(cli, destination):
    Path("out.csv").write_text("before")
    basket = ",".join(f"i{number}" for number in range(40))
    done = cli(f"itemsets - --no-header --min-count 1 {destination}", stdin=basket, status=3)
    assert "--max-results" in done.stderr
    assert "max_results" not in done.stderr
    assert Path("out.csv").read_text() == "before"


def test_the_limit_can_be_moved(cli, monkeypatch):
    monkeypatch.setattr(itemsets_command, "MAX_RESULTS", 100)
    monkeypatch.setattr(itemsets_command, "_WRITTEN_ON_TRUST", 10)
    line, n = "itemsets baskets.csv --min-count 20 -o out.csv", len(frequent(example_baskets(), 20))
    cli(line, status=3)
    cli(f"{line} --max-results {n - 1}", status=3)
    assert not Path("out.csv").exists()
    for limit in (n, "none"):
        assert f"Wrote {n} itemsets" in cli(f"{line} --max-results {limit}").stderr


def test_groceries(piped_rows, public_data):
    path = str(public_data / "as_saved" / "groceries.csv")
    assert len(piped_rows("rules --min-support 0.001 --min-confidence 0.5", path)) == 5668


def test_without_thresholds_the_planted_rules_come_first(cli, piped_rows):
    rng = random.Random(0)
    baskets = [[f"noise{n}" for n in rng.sample(range(30), 4)] for _ in range(2000)]
    for basket in baskets[:200]:
        basket += ["gin", "tonic"]
    Path("bar.csv").write_text("\n".join(map(",".join, baskets)))
    (row,) = piped_rows("rules bar.csv")
    assert sorted(row["antecedent"] + row["consequent"]) == ["gin", "tonic"]
    assert "No threshold was given" in cli("rules bar.csv").stderr


def test_without_thresholds_a_few_long_baskets_do_not_fill_the_list(cli, piped_rows):
    rng = random.Random(0)
    baskets = [[f"noise{n}" for n in rng.sample(range(300), 3)] for _ in range(500)]
    baskets += [["gin", "tonic"]] * 30 + [["gin", "tonic", *(f"x{n}" for n in range(200))]] * 5
    Path("bar.csv").write_text("\n".join(map(",".join, baskets)))
    (row,) = piped_rows("rules bar.csv")
    assert (row["antecedent"], row["consequent"], row["count"]) == (["gin"], ["tonic"], 35)
    assert "5 baskets of over 60 items" in cli("rules bar.csv").stderr


def test_without_thresholds_few_baskets_get_a_caveat(cli):
    done = cli("rules - --no-header", stdin="a,b\na,b\na\n")
    assert "chance could explain" in done.stderr
    assert done.stdout.count("\n") == 2


@pytest.mark.parametrize(
    ("line", "baskets", "reason"),
    [
        ("itemsets --min-support 0.5", "a b c d", "'a', has a support of 0.25 (1 basket)"),
        ("rules --min-support 0.5", "a b c d", "'a', has a support of 0.25 (1 basket)"),
        ("rules", "a b c d", "no basket holds any pair"),
        ("rules --min-count 2", "a,b a b", "'a' with 'b', has a support of 0.333"),
        ("rules --min-count 1 --min-confidence 0.9", "a,b a,b a b", "options is 0.666."),
        ("rules --min-count 1 --min-lift 3", "a,b c", "highest lift under the other options is 2."),
        ("rules --min-count 1 --significant", "a,b c", "None of the 2 rules found is significant"),
        ("itemsets --min-count 1 --min-length 3", "a,b c", "--min-length"),
    ],
)
def test_an_empty_result_says_why(cli, line, baskets, reason):
    done = cli(f"{line} - --no-header --sep ,", stdin=baskets.replace(" ", "\n"))
    assert reason in done.stderr
    assert done.stdout.count("\n") == 1  # The header


def test_describe(cli):
    facts = json.loads(cli(f"describe {ORDERS} --json --top 2 --seconds 0.1").stdout)
    assert (facts["n_baskets"], facts["n_items"], len(facts["top_items"])) == (1500, 48, 2)
    assert "1,500" in cli(f"describe {ORDERS} --seconds 0").stdout


def test_recommend(cli, piped_rows):
    history = "a,b,c\n" * 6 + "a,b\n" * 3 + "a\n"
    cli("rules - --no-header --min-count 1 --antecedent a -o r.parquet", stdin=history)
    Path("names.csv").write_text("sku,name\na,Ale\nb,Bun\nc,Cod\n")
    line = "recommend r.parquet - --no-header --explain --relabel names.csv"
    rows = piped_rows(line, stdin="a\na,b\nz\n")
    assert [(row["basket"], row["item"], row["score"], row["antecedent"]) for row in rows] == [
        (0, "Bun", 0.9, ["Ale"]),
        (0, "Cod", 0.6, ["Ale"]),
        (1, "Cod", 0.6, ["Ale"]),
    ]
    filled = piped_rows(f"{line} --fallback popular -k 2", stdin="a,b\nz\n")
    assert [row["antecedent"] for row in filled] == [["Ale"], [], []]
    assert "No recommendations" in cli(f"{line} --format table", stdin="z\n").stderr


def test_recommend_reads_the_groups_that_the_rules_have(cli):
    cli(f"rules {ORDERS} --by store --min-count 20 -o r.parquet")
    Path("carts.csv").write_text("order_id,store,sku\n1,north,P036\n2,south,P036\n")
    line = "recommend r.parquet carts.csv --basket order_id --item sku -k 1"
    expected = fm.read_rules("r.parquet").recommend(
        fm.read_transactions("carts.csv", basket="order_id", item="sku", by="store"), k=1
    )
    assert len(expected) == 2
    cli(f"{line} -o a.jsonl -o b.jsonl")
    assert list(map(json.loads, Path("b.jsonl").read_text().splitlines())) == expected.to_pylist()


def test_the_thread_limit_reaches_saved_rules(cli, monkeypatch):
    cli("rules baskets.csv --min-count 20 -o r.parquet")
    monkeypatch.setenv("FASTMINE_NUM_THREADS", "not a number")
    cli("recommend r.parquet baskets.csv --n-threads 1")
    cli("recommend r.parquet baskets.csv", status=2)


def test_a_ranking_that_top_k_cannot_use_gets_a_note(cli):
    line = "rules baskets.csv --top-k 3 --rank-by lift"
    assert "most frequent" in cli(line).stderr
    assert "most frequent" not in cli(f"{line} --min-count 5").stderr
