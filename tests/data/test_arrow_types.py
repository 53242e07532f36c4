"""Every Arrow type as label, id and group, from every source, to every output and back."""

import csv
import json
import sqlite3
import subprocess
import sys
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st

import fastmine as fm
from fastmine.data.spelling import as_text

UUIDS = ["00000000-0000-0000-0000-0000000000ff", "6ba7b810-9dad-11d1-80b4-00c04fd430c8"]
LONG = "a label of more than twelve bytes"


def times(kind, numbers=(1, 2)):
    return pa.array(numbers, f"int{kind.bit_width}").view(kind)


def decimals(kind, texts):
    return pa.array(map(Decimal, texts), kind), texts


# Two values in order, and their text.
TYPES = {
    "bool": lambda: (pa.array([False, True]), ["false", "true"]),
    "int8": lambda: (pa.array([-128, 127], "int8"), ["-128", "127"]),
    "uint32": lambda: (pa.array([1, 2**32 - 1], "uint32"), ["1", "4294967295"]),
    "uint64": lambda: (pa.array([1, 2**64 - 1], "uint64"), ["1", "18446744073709551615"]),
    "float16": lambda: (pa.array(np.array([0.5, 2], "f2")), ["0.5", "2.0"]),
    "float32": lambda: (pa.array([0.1, 2], "float32"), ["0.1", "2.0"]),
    "decimal32": lambda: decimals(pa.decimal32(5, 2), ["-1.50", "2.25"]),
    "decimal64": lambda: decimals(pa.decimal64(12, 2), ["-1.50", "2.25"]),
    "decimal128": lambda: decimals(pa.decimal128(30, 0), ["1" * 30, "1" * 29 + "2"]),
    "decimal256": lambda: decimals(pa.decimal256(50, 0), ["1" * 50, "1" * 49 + "2"]),
    "hundreds": lambda: decimals(pa.decimal128(3, -2), ["100", "200"]),
    "large_string": lambda: (pa.array([LONG, "é"], pa.large_string()), [LONG, "é"]),
    "string_view": lambda: (pa.array([LONG, "b"], pa.string_view()), [LONG, "b"]),
    "binary": lambda: (pa.array([b"a", b"\xff"]), ["a", "b'\\xff'"]),
    "binary_view": lambda: (pa.array([b"a", b"b"], pa.binary_view()), ["a", "b"]),
    "binary(4)": lambda: (pa.array([b"abcd", b"bacd"], pa.binary(4)), ["abcd", "bacd"]),
    "binary(3)": lambda: (pa.array([b"abc", b"bac"], pa.binary(3)), ["abc", "bac"]),
    "date32": lambda: (times(pa.date32(), [1, 2932897]), ["1970-01-02", "10000-01-01"]),
    "date64": lambda: (pa.array([date(1, 1, 1), date.max], "date64"), ["0001-01-01", "9999-12-31"]),
    "time32[s]": lambda: (times(pa.time32("s")), ["00:00:01", "00:00:02"]),
    "time64[ns]": lambda: (times(pa.time64("ns")), ["00:00:00.000000001", "00:00:00.000000002"]),
    "timestamp[s]": lambda: (times(pa.timestamp("s")), [f"1970-01-01 00:00:0{n}" for n in "12"]),
    "timestamp[ns]": lambda: (
        times(pa.timestamp("ns", "Europe/Athens")),
        [f"1970-01-01 02:00:00.00000000{n}+0200" for n in "12"],
    ),
    "duration[s]": lambda: (times(pa.duration("s")), ["1s", "2s"]),
    "duration[ns]": lambda: (times(pa.duration("ns")), ["1ns", "2ns"]),
    "uuid": lambda: (pa.array([UUID(text).bytes for text in UUIDS], pa.uuid()), UUIDS),
    "bool8": lambda: (pa.bool8().wrap_array(pa.array([0, 5], "int8")), ["false", "true"]),
    "json": lambda: (pa.array(['"a"', "[1]"], pa.json_()), ['"a"', "[1]"]),
    "month": lambda: (
        pa.array(pd.Series(pd.period_range("2024-01", "2024-02", freq="M"))),
        ["2024-01", "2024-02"],
    ),
    "quarter": lambda: (
        pa.array(pd.Series(pd.period_range("2024Q4", "2025Q1", freq="Q"))),
        ["2024Q4", "2025Q1"],
    ),
    "interval": lambda: (pa.array(pd.Series(pd.interval_range(0, 2))), ["(0, 1]", "(1, 2]"]),
}
ROLES = {"basket": "id", "item": "item", "by": "group", "quantity": "n"}
LINES = {
    "id": [0, 0, 0, 0, 1, 1, 0, 0],
    "item": [1, 0, 1, None, 0, 1, 0, 1],
    "group": [1, 0, 0, 0, 0, 0, 1, 1],
}
QUANTITIES = [1, 1, 1, 1, 1, 0, 1, 1]


@pytest.fixture(params=TYPES)
def sample(request):
    try:
        return TYPES[request.param]()
    except AttributeError:
        pytest.skip("This PyArrow lacks the type")


def picked(values, rows):
    if "view" in str(values.type):
        return pa.array([None if at is None else values[at].as_py() for at in rows], values.type)
    return values.take(pa.array(rows, "int8"))


def coded(values, rows):
    return pa.DictionaryArray.from_arrays(pa.array(rows, "uint64"), values)


def in_runs(values, rows):
    ends = list(range(1, len(rows) + 1))
    return pa.RunEndEncodedArray.from_arrays(ends, picked(values, rows))


def order_lines(values, form=picked):
    columns = {name: form(values, rows) for name, rows in LINES.items()}
    whole = pa.table({**columns, "n": QUANTITIES})
    return pa.concat_tables([whole[1:3], whole[3:]])


def texts(column):
    return [text.removesuffix(".000") for text in as_text(column).to_pylist()]


def check(baskets, spelt):
    first, second = spelt
    assert texts(baskets.labels) == spelt
    assert texts(baskets.ids) == [first, second, first]
    found = fm.frequent_itemsets(baskets, min_count=1).sort().to_arrow()
    assert found["count"].to_pylist() == [2, 1, 1, 1, 1, 1]
    assert texts(found["group"]) == 3 * [first] + 3 * [second]


@pytest.mark.parametrize("form", [picked, coded, in_runs])
def test_a_table_in_any_encoding(sample, form):
    values, spelt = sample
    check(fm.Transactions.from_table(order_lines(values, form), **ROLES), spelt)


@pytest.mark.parametrize("suffix", ["arrow", "parquet"])
def test_a_file(sample, suffix, tmp_path):
    values, spelt = sample
    table, path = order_lines(values), tmp_path / f"lines.{suffix}"
    try:
        write(table, path)
    except (OSError, pa.ArrowNotImplementedError):
        pytest.skip("Parquet has no such type")
    baskets = fm.read_transactions(path, **ROLES)
    baskets.write(tmp_path / "saved.arrow")
    check(baskets, spelt)
    check(fm.read_transactions(tmp_path / "saved.arrow"), spelt)


def write(table, path):
    if path.suffix == ".parquet":
        return pq.write_table(table, path)
    with pa.ipc.new_file(path, table.schema) as writer:
        return writer.write_table(table)


def test_every_output(sample, tmp_path):
    values, spelt = sample
    baskets = fm.Transactions.from_table(order_lines(values), **ROLES)
    rules = fm.association_rules(baskets, min_count=1, min_confidence=0).sort("confidence")
    counts = rules.column("antecedent_count").tolist()
    for suffix in ("csv", "jsonl", "xlsx", "parquet", "arrow"):
        rules.write(tmp_path / f"rules.{suffix}")
    for suffix in ("parquet", "arrow"):
        reopened = fm.read_rules(tmp_path / f"rules.{suffix}")
        assert texts(reopened.to_arrow()["group"]) == texts(rules.to_arrow()["group"])
        assert reopened.evaluate(baskets).column("antecedent_count").tolist() == counts
        assert texts(reopened.recommend(baskets)["item"]) == [spelt[1]]
    with open(tmp_path / "rules.csv", encoding="utf-8") as file:
        assert {row["group"] for row in csv.DictReader(file)} == set(spelt)
    for line in (tmp_path / "rules.jsonl").read_text("utf-8").splitlines():
        (label,) = json.loads(line)["antecedent"]
        assert (label if isinstance(label, str) else json.dumps(label)) in spelt
    rows = list(openpyxl.load_workbook(tmp_path / "rules.xlsx").active.values)[1:]
    assert len({row[:2] for row in rows}) == 4
    assert len({line[:130] for line in repr(rules).splitlines()[2:]}) == 4
    for form in ("tuple", "text"):
        assert len(rules.to_pandas(items=form).drop_duplicates(["group", "antecedent"])) == 4
    assert baskets.describe()
    assert len(fm.frequent_itemsets(baskets, min_count=1, exclude=values[1:])) == 2


def test_attributes(sample):
    values, _ = sample
    table = pa.table({"a": picked(values, [0, 1, None, 1])})
    found = fm.Transactions.from_attributes(table, bins=False).to_arrow().to_pylist()
    assert found[0] != found[1] == found[3] != found[2] == []


@pytest.mark.parametrize("lists", [pa.ListArray, pa.LargeListViewArray, pa.FixedSizeListArray])
def test_lists(sample, lists):
    values, spelt = sample
    items = picked(values, [0, 0, 1, 1, 0, 0, 1, 0])
    if lists is pa.FixedSizeListArray:
        column = lists.from_arrays(items, 2)
    elif lists is pa.ListArray:
        column = lists.from_arrays([0, 2, 4, 6, 8], items)
    else:
        column = lists.from_arrays([0, 2, 0, 6], [1, 1, 2, 2], items)
    table = pa.table({"items": column, "n": [1, 1, 0, 1]})[1:]
    baskets = fm.Transactions.from_table(table, item="items", quantity="n")
    assert [texts(basket.values) for basket in baskets.to_arrow()] == [spelt[1:], spelt]


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 4), st.booleans(), st.booleans())),
    st.integers(0, 3),
)
def test_list_views_with_gaps_overlaps_nulls_and_slices(rows, start):
    rows, words = [(0, 1, False, True)] * 4 + rows, [f"{at} {LONG * (at % 2)}" for at in range(9)]
    offsets, sizes, nulls, kept = map(list, zip(*rows, strict=True))
    values = pa.array(["unused", *words], pa.string_view())[1:]
    column = pa.ListViewArray.from_arrays(offsets, sizes, values, mask=pa.array(nulls))
    table = pa.table({"items": column, "n": np.array(kept, int)})[start:]
    baskets = fm.Transactions.from_table(table, item="items", quantity="n")
    wanted = [[] if null else words[at : at + n] for at, n, null, keep in rows[start:] if keep]
    assert baskets.to_arrow().to_pylist() == wanted


@pytest.mark.parametrize("role", ["item", "basket", "by"])
@pytest.mark.parametrize(
    "column",
    [
        pa.array([{"a": "x"}] * 2, pa.struct([("a", pa.string_view())])),
        pa.array([[("a", 1)]] * 2, pa.map_(pa.string(), pa.int8())),
        pa.array([[[1]]] * 2),
        pa.array([pa.MonthDayNano([1, 2, 3])] * 2),
        pa.UnionArray.from_sparse(pa.array([0, 0], "int8"), [pa.array([1, 2])]),
    ],
    ids=lambda column: str(column.type)[:6],
)
def test_what_is_no_single_value_is_refused(column, role):
    table = pa.table({"item": [1, 2], "basket": [1, 2], "by": [1, 2], "n": [1, 0]} | {role: column})
    with pytest.raises(fm.InputError, match="must hold single values"):
        fm.Transactions.from_table(table, item="item", basket="basket", by="by", quantity="n")


@pytest.mark.parametrize(
    "labels",
    [
        [np.datetime64(1, "ns"), np.datetime64(2, "ns")],
        [np.timedelta64(1, "ns"), np.timedelta64(2, "ns")],
        [pd.Timestamp(1, tz="UTC"), pd.Timestamp(2, tz="UTC")],
        [pd.Timedelta(1), pd.Timedelta(2)],
        [np.float16(1), np.float16(2)],
        [pd.Period("2024-01"), pd.Period("2024-02")],
        list(map(UUID, UUIDS)),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_python_values_stay_apart_and_are_found_again(labels):
    baskets = fm.Transactions([labels, labels[:1]])
    assert baskets.labels.type != pa.int64()
    assert len(fm.frequent_itemsets(baskets, min_count=1)) == 3
    assert fm.frequent_itemsets(baskets, min_count=1, exclude=labels[1:]).column("count") == [2]


def test_a_time_in_an_unknown_zone_is_spelt_in_utc():
    assert texts(times(pa.timestamp("s", "Nowhere/Else"), [1])) == ["1970-01-01 00:00:01Z"]


def test_periods_are_known_to_a_process_that_has_not_loaded_pandas(tmp_path):
    months, spelt = TYPES["month"]()
    lists = pa.ListArray.from_arrays([0, 1, 2], months)
    pq.write_table(pa.table({"items": lists, "month": months}), tmp_path / "months.parquet")
    line = "-m fastmine itemsets months.parquet --item items --by month --min-count 1"
    out = subprocess.check_output([sys.executable, *line.split(), "--format=jsonl"], cwd=tmp_path)
    rows = [(row["month"], *row["items"]) for row in map(json.loads, out.splitlines())]
    assert sorted(rows) == [(month, month) for month in spelt]


@pytest.mark.parametrize(
    ("frequency", "text"), [("A-DEC", "2024"), ("H", "1970-01-03 06:00"), ("often", None)]
)
def test_periods_of_older_pandas(frequency, text):
    about = {"name": "pandas.period", "metadata": json.dumps({"freq": frequency})}
    field = pa.field("item", "int64", metadata={f"ARROW:extension:{k}": about[k] for k in about})
    table = pa.table([[54], [1]], schema=pa.schema([field, ("id", "int64")]))
    if text is None:
        with pytest.raises(fm.InputError, match="often"):
            fm.Transactions.from_table(table, basket="id", item="item")
    else:
        assert texts(fm.Transactions.from_table(table, basket="id", item="item").labels) == [text]


def test_a_reader_over_a_sqlite_cursor_is_read_by_the_calling_thread():
    cursor = sqlite3.connect(":memory:").execute(
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 399999) "
        "SELECT i / 4, i % 10 FROM n"
    )
    schema = pa.schema({"order": pa.int64(), "item": pa.int64()})
    parts = iter(lambda: cursor.fetchmany(10_000), [])
    batches = (pa.record_batch(list(np.transpose(rows)), schema=schema) for rows in parts)
    reader = pa.RecordBatchReader.from_batches(schema, batches)
    baskets = fm.Transactions.from_table(reader, basket="order", item="item", n_threads=4)
    cursor.connection.close()
    assert (len(baskets), baskets.n_entries) == (100_000, 400_000)
