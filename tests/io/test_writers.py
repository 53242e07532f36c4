"""Our own spelling of numbers and our own Parquet, against other programs'."""

import datetime
import io
import json

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st

import fastmine as fm
from fastmine.data.spelling import as_text
from fastmine.io.writers import write_text
from tests.rule_cases import by_store, random_baskets


def written(values, extension=".csv"):
    batch, stream = pa.record_batch([pa.array(values)], ["x"]), io.BytesIO()
    write_text(batch.schema, [batch], stream, extension)
    return stream.getvalue().decode().splitlines()[extension == ".csv" :]


def test_floats_have_their_shortest_digits():
    random = np.random.default_rng(0)
    edges = np.array(
        [*(2.0 ** np.arange(-1074, 1024)), *(float(f"1e{e}") for e in range(-323, 309))]
    )
    floats = np.concatenate(
        [
            *(edges, np.nextafter(edges, 0), -np.nextafter(edges, np.inf)),
            [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, np.finfo(float).max],
            random.integers(2**64, size=50_000, dtype=np.uint64).view(np.float64),
            random.integers(10**4, size=20_000) / random.integers(1, 10**4, size=20_000),
            random.integers(10**5, size=20_000) * 10.0 ** random.integers(-14, 14, size=20_000),
            np.arange(200).view(np.float64),
        ]
    )
    texts = written(floats)
    assert texts == as_text(pa.array(floats)).to_pylist()
    np.testing.assert_array_equal(list(map(float, texts)), floats)


@pytest.mark.parametrize("extremes", [[2**63 - 1, 1 - 2**63], [-(2**63)]])
def test_integers_of_every_length(extremes):
    near_powers = [10**power + step for power in range(19) for step in (-1, 0, 1)]
    integers = [*near_powers, *(-one for one in near_powers), 1234567890123456789, *extremes]
    assert written(integers) == list(map(str, integers))


@given(st.lists(st.lists(st.none() | st.text(max_size=70), max_size=3), min_size=1, max_size=4))
def test_any_lists_of_text_are_json(lists):
    batch, stream = pa.record_batch([pa.array([[""], *lists])[1:]], ["x"]), io.BytesIO()
    write_text(batch.schema, [batch], stream, ".jsonl")
    assert [json.loads(line)["x"] for line in stream.getvalue().splitlines()] == lists


def labelled(label, n_items=20):
    return [list(map(label, basket)) for basket in random_baskets(200, n_items, 6)]


RESULTS = {
    "text": lambda: fm.association_rules(labelled('é "{}"'.format), min_count=3),
    "integers": lambda: fm.frequent_itemsets(labelled(lambda item: -(10**12) * item), min_count=2),
    "dates": lambda: fm.frequent_itemsets(
        labelled(lambda item: datetime.date(2020, 1, 1 + item)), min_count=9
    ),
    "groups": lambda: fm.association_rules(
        by_store({"b": labelled(str), "a": labelled(hex)}), min_count=5
    ).sort(),
    "one row of many labels": lambda: fm.frequent_itemsets([[*map(str, range(99))]], top_k=1)[:1],
    "no row": lambda: fm.association_rules([["a"], ["b"]], min_count=1),
}


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
@pytest.mark.parametrize("n_threads", ["1", "3"])
def test_every_reader_gets_the_rows(monkeypatch, tmp_path, make, n_threads):
    monkeypatch.setattr("fastmine.results.tabulating.BATCH_ROWS", 301)
    monkeypatch.setenv("FASTMINE_NUM_THREADS", n_threads)
    result, path = make(), tmp_path / "x.parquet"
    rows = np.arange(len(result))
    note = pa.array([None if row % 3 or row > 250 else f"n{row % 7}" for row in rows], pa.string())
    result = result.with_columns(note=note, root=np.sqrt(rows), odd=np.where(rows % 2, np.inf, 0))
    result.write(path)
    table = result.to_arrow()
    assert pq.ParquetFile(path, page_checksum_verification=True).read() == table
    assert pl.read_parquet(path).to_dicts() == table.to_pylist()
    assert duckdb.read_parquet(str(path)).fetchall() == [
        (*row.values(),) for row in table.to_pylist()
    ]
    for extension in ("csv", "jsonl"):
        result.write(coded := io.BytesIO(), format=extension)
        write_text(table.schema, table.to_batches(), plain := io.BytesIO(), extension)
        assert coded.getvalue() == plain.getvalue()


@pytest.mark.parametrize("n_labels", [256, 257, 65_537])
def test_codes_of_every_width(tmp_path, n_labels):
    pairs = [[f"{item}", "all"] for item in range(n_labels - 1)]
    itemsets = fm.frequent_itemsets(pairs, min_count=1, min_length=2)
    itemsets.write(path := tmp_path / "x.parquet")
    assert pq.ParquetFile(path).read() == itemsets.to_arrow()
    assert pl.read_parquet(path).equals(itemsets.to_polars())


def test_row_groups_have_true_bounds(tmp_path):
    itemsets = fm.frequent_itemsets([["a", "b"], ["a"]], min_count=1)
    itemsets = itemsets.with_columns(zeros=[0.0, -0.0, 0.0], gap=[1.0, np.nan, 2.0])
    itemsets.write(path := tmp_path / "x.parquet")
    group = pq.ParquetFile(path).metadata.row_group(0)
    count, support, zeros, gap = (group.column(at).statistics for at in range(1, 5))
    assert (count.min, count.max, support.min, support.max) == (1, 2, 0.5, 1.0)
    assert (repr(zeros.min), repr(zeros.max), gap.has_min_max) == ("-0.0", "0.0", False)
