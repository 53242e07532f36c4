import csv
import datetime
import io
import json
import random
import subprocess
import sys

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st

import fastmine as fm
from fastmine.io import writers
from fastmine.io.writers import excel
from tests.rule_cases import by_store, random_baskets, rows_of, spelled

AWKWARD = ["a,b", "007", "=1+1", "<b>", 'say "hi"', "back\\slash", "two\nlines", "牛奶"]
STORED = [".parquet", ".arrow"]


def as_text(one, extension):
    stream = io.BytesIO()
    writers.write_text(one.schema, one.batches(), stream, extension)
    return stream.getvalue().decode()


def csv_rows(one):
    return list(csv.DictReader(io.StringIO(as_text(one, ".csv"), newline="")))


@pytest.fixture
def rules():
    return fm.association_rules(spelled("ab", "ab", "abc", "a"), min_count=1).sort("lift")


@pytest.mark.parametrize("extension", STORED)
@pytest.mark.parametrize(
    "data",
    [
        lambda: [AWKWARD[:5], AWKWARD[3:], AWKWARD[2:6]],
        lambda: random_baskets(200, 20, 6),
        lambda: [[" a", "a", "e\u0301", "\u00e9"]] * 2,
        lambda: [[1], [2]],
        lambda: by_store(
            {"west": spelled("ab", "ab", "c"), "east": spelled("bc", "bc"), "x": [["a"]]}
        ),
        lambda: by_store({datetime.date(2020, 1, day): spelled("ab", "ab") for day in (1, 2)}),
    ],
)
def test_stored_results_reopen_unchanged(monkeypatch, tmp_path, extension, data):
    monkeypatch.setattr("fastmine.results.tabulating.BATCH_ROWS", 64)
    path = tmp_path / f"result{extension}"
    itemsets = fm.frequent_itemsets(data(), min_count=2)
    rules = itemsets.rules(max_consequent=None).with_measures("conviction").significant(1)
    itemsets.write(path)
    reopened = fm.read_itemsets(path)
    assert reopened.to_arrow() == itemsets.to_arrow()
    assert reopened.n_transactions == itemsets.n_transactions
    assert rows_of(reopened.rules(max_consequent=None)) == rows_of(rules)
    rules.write(path)
    reopened = fm.read_rules(path)
    assert reopened.settings == rules.settings
    assert reopened.to_arrow() == rules.to_arrow()
    assert reopened.prune().sort("lift").to_arrow() == rules.prune().sort("lift").to_arrow()


def test_group_keys_survive_parquet_changing_their_unit(tmp_path):
    table = pa.table({"hour": pa.array([0, 3600], pa.timestamp("s")), "items": [["a"], ["b"]]})
    baskets = fm.Transactions.from_table(table, item="items", by="hour")
    itemsets = fm.frequent_itemsets(baskets, min_count=1)
    itemsets.write(tmp_path / "x.parquet")
    assert fm.read_itemsets(tmp_path / "x.parquet").to_arrow() == itemsets.to_arrow()


def test_reopened_itemsets_ask_for_the_baskets_when_they_must_recount(tmp_path):
    baskets = spelled("ab", "ab", "a")
    itemsets = fm.frequent_itemsets(baskets, min_count=2, kind="maximal")
    itemsets.write(tmp_path / "x.arrow")
    reopened = fm.read_itemsets(tmp_path / "x.arrow")
    assert rows_of(reopened.rules(data=baskets)) == rows_of(itemsets.rules())
    with pytest.raises(fm.InputError, match="data="):
        reopened.rules()
    with pytest.raises(fm.InputError, match="mined from"):
        reopened.rules(data=spelled("ab", "b", "a"))


@pytest.mark.parametrize("extension", STORED)
def test_a_streamed_file_reopens(tmp_path, extension):
    baskets, path = random_baskets(200, 20, 6), tmp_path / f"x{extension}"
    stream = fm.stream_itemsets(baskets, min_count=2)
    itemsets = fm.frequent_itemsets(baskets, min_count=2)
    assert writers.write_batches(stream.schema, stream, path) == len(itemsets)
    assert fm.read_itemsets(path).sort("count").to_arrow() == itemsets.sort("count").to_arrow()


@given(st.lists(st.text(min_size=1).filter(str.strip), min_size=2, max_size=3, unique=True))
def test_text_files_give_back_any_labels(labels):
    rules = fm.association_rules([labels, labels[:2], labels[:1]], min_count=1)
    rows = rules.to_arrow().to_pylist()
    assert list(map(json.loads, as_text(rules, ".jsonl").split("\n")[:-1])) == rows
    assert [{k: json.loads(cell) for k, cell in row.items()} for row in csv_rows(rules)] == rows


def test_text_is_the_same_in_small_pieces(monkeypatch):
    rules = fm.association_rules(random_baskets(100, 12, 5), min_count=2)
    whole = [as_text(rules, extension) for extension in (".csv", ".jsonl", ".dat")]
    monkeypatch.setattr(writers, "_LINES_AT_ONCE", 7)
    assert [as_text(rules, extension) for extension in (".csv", ".jsonl", ".dat")] == whole


def test_numbers_in_text():
    rules = fm.association_rules([[1, 2]], min_count=1, consequent=[2])
    rules = rules.with_measures("conviction", "odds_ratio")
    assert as_text(rules, ".csv").splitlines()[1] == '"[1]","[2]",1,1,1,1.0,1.0,1.0,inf,nan'
    assert as_text(rules, ".jsonl").endswith('"lift":1.0,"conviction":null,"odds_ratio":null}\n')
    assert as_text(rules.head(0), ".csv") == ",".join(rules.schema.names) + "\n"


def test_fimi_lines():
    itemsets = fm.frequent_itemsets([["a", "b c"]] * 12, min_count=1).sort("count")
    assert as_text(itemsets, ".dat") == 'a (12)\na "b c" (12)\n"b c" (12)\n'
    assert as_text(itemsets.rules(antecedent="a"), ".dat") == 'a => "b c" (12)\n'
    with pytest.raises(fm.InputError, match="'store'"):
        as_text(fm.frequent_itemsets(by_store({"x": [["a"]]}), min_count=1), ".dat")


def test_no_csv_cell_is_a_formula():
    keys = ["+cmd", "-5", "=1+1", "@SUM(1,2)", "a;=1", "b;c"]
    table = pa.table({"=store": keys, "items": [["=2;=3"]] * len(keys)})
    baskets = fm.Transactions.from_table(table, item="items", by="=store")
    rows = csv_rows(fm.frequent_itemsets(baskets, min_count=1).sort())
    assert [row["'=store"] for row in rows] == [
        "'+cmd",
        "-5",
        "'=1+1",
        "'@SUM(1,2)",
        "a;'=1",
        "b;c",
    ]
    assert {row["items"] for row in rows} == {r'["=2\u003b=3"]'}
    assert json.loads(rows[0]["items"]) == ["=2;=3"]


def test_any_flat_table_can_be_written():
    table = pa.table(
        {"basket": [{"day": 'a"', "till": 1}] * 2, "item": ["=x", None], "n": [None, 2]}
    )
    stream = io.BytesIO()
    writers.write_text(table.schema, table.to_batches(), stream, ".jsonl")
    assert list(map(json.loads, stream.getvalue().splitlines())) == table.to_pylist()
    stream = io.BytesIO()
    writers.write_text(table.schema, table.to_batches(), stream)
    _, first, second = csv.reader(io.StringIO(stream.getvalue().decode()))
    assert (json.loads(first[0]), first[1:], second[1:]) == (
        {"day": 'a"', "till": 1},
        ["'=x", ""],
        ["", "2"],
    )


def test_a_workbook_has_text_labels_and_numeric_cells(tmp_path):
    labels = ["=1+1", "007", "{=A1}", "http://example.org", "<r><t>x</t></r>", "<b>"]
    baskets = by_store({"=east": [[label, "z"] for label in labels]})
    rules = fm.association_rules(baskets, min_count=1, consequent="z").with_measures("conviction")
    rules.write(tmp_path / "x.XLSX")
    book = openpyxl.load_workbook(tmp_path / "x.XLSX")
    header, *rows = book["Rules"].rows
    assert [cell.value for cell in header] == rules.schema.names
    assert sorted(row[1].value for row in rows) == sorted(labels)
    assert {"".join(cell.data_type for cell in row) for row in rows} == {"sssnnnnnns"}
    assert not any(row[1].hyperlink for row in rows)
    assert (book["Rules"].freeze_panes, book["Rules"].auto_filter.ref) == ("A2", "A1:J7")
    assert {("n_transactions", 6), ("min_count", 1)} <= set(book["Settings"].values)


def test_what_excel_cannot_hold_is_refused(monkeypatch, tmp_path, rules):
    with pytest.raises(fm.InputError, match="32,767"):
        fm.frequent_itemsets([["x" * 40_000]], min_count=1).write(tmp_path / "x.xlsx")
    monkeypatch.setattr(excel, "MAX_ROWS", len(rules) - 1)
    with pytest.raises(fm.InputError, match="top_k"):
        rules.write(tmp_path / "x.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("extension", [f".{one}" for one in writers.FORMATS])
def test_a_failed_write_leaves_the_previous_file(tmp_path, rules, extension):
    def interrupted():
        yield from rules.batches()
        raise KeyboardInterrupt

    path = tmp_path / f"x{extension}"
    path.write_text("before")
    with pytest.raises(KeyboardInterrupt):
        writers.write_batches(rules.schema, interrupted(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["before"]


def test_wrong_paths_are_explained(tmp_path, rules):
    rules.write(tmp_path / "x.csv")
    rules.write(tmp_path / "x.arrow")
    pq.write_table(pa.table({"items": [["a"]]}), tmp_path / "x.parquet")
    for name, message in [
        ("x.csv", "only itemsets saved as"),
        ("x.arrow", "read_rules"),
        ("x.parquet", "no column 'count'"),
        ("absent.arrow", "No such file"),
    ]:
        with pytest.raises(fm.InputError, match=message):
            fm.read_itemsets(tmp_path / name)
    with pytest.raises(fm.InputError, match=r"\.parquet"):
        rules.write(tmp_path / "x.txt")
    with pytest.raises(fm.InputError, match="No such file"):
        rules.write(tmp_path / "absent" / "x.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"antecedent": []}, "empty"),
        ({"antecedent": None}, "x.parquet"),
        ({"antecedent": ["z", "z"]}, "repeat"),
        ({"antecedent": ["c", None]}, "null"),
        ({"antecedent": ["y", "z"], "consequent": ["z"]}, "both sides"),
        ({"count": -1}, "count"),
        ({"count": None}, "count"),
        ({"count": 4}, "contradict"),
        ({"antecedent": ["a"], "antecedent_count": 1}, "two different counts"),
        ({"format": 3}, "Upgrade"),
        ({"n_transactions": "4"}, "baskets"),
        ({"groups": "???"}, "damaged"),
    ],
)
def test_an_edited_file_is_refused(tmp_path, rules, change, message):
    rows = rules.to_arrow().to_pylist()
    rows[0] |= change
    description = json.loads(rules.schema.metadata[b"fastmine"]) | change
    schema = rules.schema.with_metadata({"fastmine": json.dumps(description)})
    pq.write_table(pa.Table.from_pylist(rows, schema), tmp_path / "x.parquet")
    with pytest.raises(fm.InputError, match=message):
        fm.read_rules(tmp_path / "x.parquet")


@pytest.mark.parametrize("extension", STORED)
def test_damage_gives_an_input_error_or_usable_rules(tmp_path, extension):
    path = tmp_path / f"x{extension}"
    fm.association_rules(by_store({"x": spelled("abc", "ab")}), min_count=1).write(path)
    whole, rng, n_refused = path.read_bytes(), random.Random(0), 0
    for trial in range(300):
        damaged = bytearray(whole if trial % 10 else whole[: rng.randrange(1, len(whole))])
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        path.write_bytes(damaged)
        try:
            fm.read_rules(path).prune().sort("lift").to_arrow().validate(full=True)
        except fm.InputError:
            n_refused += 1
    assert n_refused > 30


def test_writing_imports_neither_pandas_nor_scipy(tmp_path):
    script = """
import sys, fastmine as fm
baskets = [["a b", "c", "=d"], ["a b", "c"]]
rules = fm.association_rules(baskets, top_k=5)
rules = rules.prune().significant(1).relabel({"c": "x"}).sort("lift")
repr(rules)
for extension in ("csv", "jsonl", "dat", "xlsx", "arrow", "parquet"):
    rules.write(f"x.{extension}")
fm.read_rules("x.parquet").recommend(baskets)
assert not {"pandas", "scipy.sparse", "scipy.special"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_table_with_no_description_reopens_unless_it_mixes_results(tmp_path):
    parts = [fm.eclat(n * [["a", "b"]] + [["a"]], min_count=1).to_arrow() for n in (1, 2)]
    for day, part in enumerate(parts):
        (folder := tmp_path / "runs" / f"day=d{day}").mkdir(parents=True)
        pq.write_table(part.replace_schema_metadata(), folder / "part-0.parquet")
    assert fm.read_itemsets(folder / "part-0.parquet").to_arrow().equals(parts[1])
    by_day = fm.read_itemsets(tmp_path / "runs")
    assert (by_day.by, by_day.n_transactions, len(by_day.rules())) == (["day"], 5, 4)
    pq.write_table(pa.concat_tables(parts).replace_schema_metadata(), tmp_path / "both.parquet")
    with pytest.raises(fm.InputError, match="different numbers of baskets"):
        fm.read_itemsets(tmp_path / "both.parquet")


def test_sides_whose_items_come_in_any_order_are_one_itemset(tmp_path):
    rules = fm.association_rules(random_baskets(100, 8, 5), min_count=2)
    rows = rules.to_arrow().to_pylist()
    for row in rows[::2]:
        row["antecedent"].reverse()
    pq.write_table(pa.Table.from_pylist(rows, rules.schema), tmp_path / "x.parquet", 50)
    reopened = fm.read_rules(tmp_path / "x.parquet")
    assert reopened.to_arrow() == rules.to_arrow()
    assert (
        reopened.head(1, per="antecedent").to_arrow() == rules.head(1, per="antecedent").to_arrow()
    )
