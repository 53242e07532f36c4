from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

from fastmine import DataWarning, InputError, Transactions
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.ingest.order_lines import BasketBuilder
from tests.ingest.baskets import as_sets, rows_of

ORDERS = {"Order": [7, 3, 7, 7, 3], "sku": ["b", "c", "a", "a", None], "other": [0.5] * 5}
LINES = st.lists(
    st.fixed_dictionaries(
        {
            "store": st.sampled_from(["north", "east", " east", None]),
            "till": st.integers(0, 1),
            "receipt": st.sampled_from(["1", "2", "2 ", "a long receipt number", "", None]),
            "item": st.sampled_from(["a", "b", "b ", "é", "e\u0301", " ", None]),
            "quantity": st.sampled_from([1, 2, 0, -1, None]),
        }
    ),
    max_size=40,
)
SCHEMA = pa.schema(
    {"store": "string", "till": "int8", "receipt": "string", "item": "string", "quantity": "int64"}
)


def cleaned(value):
    return value.strip().replace("e\u0301", "é") or None if isinstance(value, str) else value


@pytest.mark.filterwarnings("ignore:Dropped")
@given(
    LINES,
    st.sampled_from([["receipt"], ["till", "receipt"]]),
    st.sampled_from([[], ["store"], ["store", "till"]]),
    st.sampled_from([None, "quantity"]),
    st.integers(1, 20),
)
def test_lines_from_text_match_a_dict_of_sets(lines, basket, by, quantity, batch_rows):
    expected = {}
    for line in lines:
        key = tuple(tuple(cleaned(line[name]) for name in names) for names in (by, basket))
        if None not in key[0] + key[1] and (not quantity or (line[quantity] or 0) > 0):
            expected.setdefault(key, []).append(cleaned(line["item"]))
    keys = sorted(expected, key=lambda key: key[0])

    builder = BasketBuilder(ColumnRoles.named("item", basket, by, quantity), Cleaning(text=True))
    batches = pa.Table.from_pylist(lines, SCHEMA).to_batches(batch_rows)
    for part in reversed([builder.encode(batch) for batch in reversed(batches)]):
        builder.append(part)
    loaded = builder.finish()

    assert rows_of(loaded) == as_sets(expected[key] for key in keys)
    ids = [tuple(id.values()) if len(basket) > 1 else (id,) for id in loaded.ids.to_pylist()]
    assert ids == [key[1] for key in keys]
    assert loaded.n_entries + sum(loaded.cleaned.values()) == len(lines)
    if by:
        groups = [tuple(row.values()) for row in loaded.groups.keys.to_pylist()]
        assert groups == sorted({key[0] for key in keys})
        assert [groups[group] for group in loaded.group_of] == [key[0] for key in keys]
        assert loaded.groups.totals.tolist() == np.bincount(loaded.group_of).tolist()


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pa.table,
        pa.record_batch,
        lambda columns: pa.table(columns).to_reader(2),
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns, index=[4, 2, 9, 1, 0]).assign(
            other=[1, "a"] * 2 + [()]
        ),
        lambda columns: pd.DataFrame(columns).astype("category"),
        lambda columns: pd.DataFrame(columns).astype({"sku": object}),
        lambda columns: pd.DataFrame(columns).set_index("Order"),
        pl.DataFrame,
        pl.LazyFrame,
        lambda columns: pl.DataFrame(columns).cast({"sku": pl.Categorical}),
        lambda columns: duckdb.from_arrow(pa.table(columns)),
    ],
)
def test_every_kind_of_table(make):
    loaded = Transactions.from_table(make(ORDERS), basket="order", item=" SKU", quantity="Order")
    assert (loaded.ids.to_pylist(), rows_of(loaded)) == ([7, 3], [["a", "b"], ["c"]])
    assert loaded.labels.type == pa.string()
    assert loaded.cleaned == {"empty cells dropped": 1, "repeated items merged": 1}


@pytest.mark.parametrize(
    "pair",
    [
        pa.array([-5, 2**62]),
        pa.array([1, 255], pa.uint8()),
        pa.array([1, 2**64 - 1], pa.uint64()),
        pa.array([-0.0, 1.5], pa.float32()),
        pa.array([False, True]),
        pa.array([date(1960, 1, 1), date(2020, 1, 1)]),
        pa.array([datetime(2020, 1, 1), datetime(2020, 1, 2)], pa.timestamp("us", "UTC")),
        pa.array([Decimal("1.5"), Decimal("2.5")]),
        pa.array([b"\x00", b"\xff" * 9]),
        pa.array([b"abc", b"abd"], pa.binary(3)),
        pa.array([UUID(int=1).bytes, UUID(int=2).bytes], pa.binary(16)),
    ],
    ids=lambda pair: str(pair.type),
)
def test_ids_items_and_groups_keep_their_type(pair):
    low, high = pair.to_pylist()
    table = pa.table({"id": pair.take([0, 1, 0, 1]), "item": pair.take([0, 1, 0, 0])})[1:]
    loaded = Transactions.from_table(table, basket="id", item="item", by="id")
    assert (loaded.ids.to_pylist(), rows_of(loaded)) == ([low, high], [[low], [low, high]])
    assert loaded.labels.type == loaded.groups.keys["id"].type == pair.type


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("spell", [pl.col("id"), pl.col("id") * 10**9, pl.format("order {}", "id")])
def test_many_lines_match_polars(spell, shuffled, n_threads):
    random = np.random.default_rng(0)
    ids = random.integers(0, 90_000, 600_000)
    lines = pl.DataFrame({"id": ids if shuffled else np.sort(ids), "item": ids * ids[::-1] % 50})
    lines = lines.with_columns(id=spell)
    expected = lines.group_by("id", maintain_order=True).agg(pl.col("item").unique().sort())
    loaded = Transactions.from_table(lines, basket="id", item="item", n_threads=n_threads)
    assert pl.Series(loaded.ids).equals(expected["id"])
    assert pl.Series(loaded.to_arrow()).equals(expected["item"])


def test_batches_with_different_dictionaries_and_unused_categories():
    chunks = [
        pa.DictionaryArray.from_arrays([0, 2], ["b", "unused", "a"]),
        pa.DictionaryArray.from_arrays([0, None], ["c"]),
    ]
    table = pa.table({"id": [1, 2, 1, 2], "item": pa.chunked_array(chunks)})
    loaded = Transactions.from_table(table, basket="id", item="item")
    assert (rows_of(loaded), loaded.n_items) == ([["b", "c"], ["a"]], 3)


def test_batches_may_differ_in_integer_width_only():
    builder = BasketBuilder(ColumnRoles.named("item", "id"), Cleaning())
    builder.add(pa.record_batch({"id": pa.array([1], pa.int8()), "item": ["a"]}))
    builder.add(pa.record_batch({"ID": [1, 300], "item": pa.array(["b", None], pa.string_view())}))
    with pytest.raises(InputError, match="'id' is int64 in one part"):
        builder.add(pa.record_batch({"id": ["1"], "item": ["a"]}))
    loaded = builder.finish()
    assert (loaded.ids.to_pylist(), rows_of(loaded)) == ([1, 300], [["a", "b"], []])


@pytest.mark.parametrize("frame", [pa.table, pd.DataFrame, pl.DataFrame])
def test_a_list_column_with_groups_and_weights(frame):
    table = frame({"items": [["b", "a"], None, ["c"]], "g": ["y", "x", "y"], "n": [2, 3, 4]})
    loaded = Transactions.from_table(table, item="items", by="g", weight="n")
    assert rows_of(loaded) == [[], ["a", "b"], ["c"]]
    assert (loaded.ids.to_pylist(), loaded.weights.tolist()) == ([1, 0, 2], [3, 2, 4])
    assert loaded.groups.totals.tolist() == [3, 6]
    assert rows_of(Transactions.from_table(table, item="items", basket="g")) == [list("abc"), []]
    assert Transactions.from_table(table, item="items").ids is None


def test_ids_are_positions_in_the_input_even_when_rows_are_dropped():
    table = {"items": [["a"], [], ["b"], ["c"]], "g": ["y", None, "y", "x"], "q": [0, 1, 1, 1]}
    with pytest.warns(DataWarning, match="1 in all"):
        loaded = Transactions.from_table(table, item="items", by="g", quantity="q")
    assert (loaded.ids.to_pylist(), rows_of(loaded)) == ([3, 2], [["c"], ["b"]])


def test_a_weight_belongs_to_a_basket():
    lines = {"id": [1, 2, 1], "item": list("abc"), "n": [2, 5, 2], "m": [2, 5, 3], "z": [1, 0, 1]}
    loaded = Transactions.from_table(lines, basket="id", item="item", weight="n")
    assert loaded.weights.tolist() == [2, 5]
    with pytest.raises(InputError, match="basket 1 differ in column 'm'"):
        Transactions.from_table(lines, basket="id", item="item", weight="m")
    with pytest.raises(InputError, match="'z' must hold whole numbers"):
        Transactions.from_table(lines, basket="id", item="item", weight="z")


@pytest.mark.parametrize("ids", [[1, None, None], [1.0, np.nan, np.nan], ["1", "", ""]])
def test_lines_without_a_basket_are_counted_and_reported(ids):
    table = pa.table({"id": ids, "item": ["a", "b", None], "n": [2, None, None]})
    with pytest.warns(DataWarning, match="'id': 1 in all"):
        loaded = Transactions.from_table(table, basket="id", item="item", weight="n")
    assert (rows_of(loaded), loaded.n_items) == ([["a"]], 1)
    assert loaded.cleaned == {"blank rows skipped": 1, "lines dropped for an empty key": 1}


def test_groups_that_differ_only_by_case():
    lines = {"store": ["North", "north", "North"], "id": [1, 1, 2], "item": list("abc")}
    options = {"basket": "id", "item": "item", "by": "store"}
    with pytest.warns(DataWarning, match="values of 'store' differ only by case"):
        assert len(Transactions.from_table(lines, **options).groups) == 2
    merged = Transactions.from_table(lines, **options, merge_case=True)
    assert rows_of(merged) == [["a", "b"], ["c"]]
    assert merged.groups.keys.to_pydict() == {"store": ["North"]}


@pytest.mark.parametrize(
    "dates",
    [
        ["2015-01-21", "21/01/2015"],
        ["21-01-2015", "21.01.2015"],
        ["21/01/2015", "21/01/15"],
        ["2/1/2015", "02/01/2015"],
        ["2015-1-2", "2015-01-02"],
        ["21/01/2015", "01/21/2015"],
        ["2015-01-21", "21 Jan 2015"],
        ["2015-01-21", "20150121"],
        ["2015-01-21", "2015-01-21 00:00:00"],
    ],
)
@pytest.mark.parametrize("key", [{"basket": ["member", "day"]}, {"basket": "member", "by": "day"}])
def test_mixed_spellings_of_dates_are_named_and_kept_apart(dates, key):
    with pytest.warns(DataWarning, match="'day' spells dates") as caught:
        loaded = Transactions.from_table(
            {"member": [1, 1], "day": dates, "i": [1, 2]}, item="i", **key
        )
    assert len(loaded) == 2
    assert all(day in str(caught[0].message) for day in dates)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "days",
    [
        ["2/1/2015", "21/11/2015", "3/12/2015"],
        ["02-01-2015", "21-11-2015"],
        ["2/01/2015", "21/01/2015", "2/11/2015"],
        ["12/1/2010 8:26", "12/13/2010 10:03"],
        ["1 May 2015", "21 June 2015"],
        ["20150121", "536365", "C536365"],
    ],
)
def test_one_spelling_of_dates_gives_no_warning(days):
    assert len(Transactions.from_table({"day": days, "i": days}, item="i", basket="day")) == len(
        days
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"basket": "ordr", "item": "sku"}, "no column 'ordr'. Did you mean 'Order'"),
        ({"item": "sku"}, "basket="),
        ({"basket": "sku", "item": "SKU"}, "both name"),
        ({"basket": "order", "item": ["sku"]}, "one column"),
        ({"basket": "order", "item": "sku", "quantity": "sku"}, "'sku' must hold numbers"),
    ],
)
@pytest.mark.parametrize("frame", [pa.table, pd.DataFrame])
def test_bad_options(frame, options, message):
    with pytest.raises(InputError, match=message):
        Transactions.from_table(frame(ORDERS), **options)


def test_bad_tables():
    used = pa.table(ORDERS).to_reader()
    used.read_all()
    cases = [
        (used, "read already"),
        (pa.table({"order": [1], "sku": pa.array([b"\xff"]).view(pa.string())}), "not UTF-8"),
        ("orders.csv", "read_transactions"),
        (pd.DataFrame({"order": [1, 2], "sku": ["a", 1]}), "'sku' must hold values of one type"),
        (pa.table({"order": [{"a": 1}], "sku": ["a"]}), "single values"),
        (pa.table([[1], ["a"], ["b"]], ["order", "sku", "sku"]), "several columns"),
    ]
    for table, message in cases:
        with pytest.raises(InputError, match=message):
            Transactions.from_table(table, basket="order", item="sku")


def test_an_empty_table():
    loaded = Transactions.from_table(pa.table(ORDERS)[:0], basket="Order", item="sku", by="other")
    assert (len(loaded), len(loaded.groups)) == (0, 0)
    assert loaded.groups.keys.schema.types == [pa.float64()]
