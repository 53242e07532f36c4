import gzip
import io
import zipfile
from datetime import datetime
from types import SimpleNamespace
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmine as fm
from fastmine.io.formats import batch_rows
from fastmine.io.tables import read_batches, read_table

FAR = [datetime(1, 1, 1), datetime(2024, 1, 31, 1, 2, 3, 4), datetime(9999, 12, 31)]


def as_parquet(table, **options):
    pq.write_table(table, file := io.BytesIO(), store_schema=False, **options)
    return file.getvalue()


def as_int96(**columns):
    return io.BytesIO(as_parquet(pa.table(columns), use_deprecated_int96_timestamps=True))


def test_int96_times_keep_their_year_in_a_unit_that_spark_reads(tmp_path):
    baskets = fm.read_transactions(as_int96(items=[FAR] * 3, day=FAR), item="items", by="day")
    fm.frequent_itemsets(baskets, min_count=1, max_length=1).write(tmp_path / "out.parquet")
    written = pq.read_table(tmp_path / "out.parquet")
    assert written["day"].type == pa.timestamp("us")
    assert sorted(set(written["day"].to_pylist())) == baskets.labels.to_pylist() == FAR


def test_int96_times_keep_their_nanoseconds():
    fine = pa.array([1, None, 2], pa.timestamp("ns"))
    assert read_table(as_int96(fine=fine))["fine"].chunk(0) == fine
    assert read_table(as_int96(fine=fine, far=FAR), columns=["far"])["far"].to_pylist() == FAR
    with pytest.raises(fm.InputError, match="No Arrow type holds both"):
        read_table(as_int96(fine=fine, far=FAR))


def test_uuids_from_another_writer_are_text(tmp_path):
    text, path = str(UUID(int=2**127 + 5)), str(tmp_path / "data.parquet")
    duckdb.sql(f"SELECT '{text}'::UUID AS id, [id] AS items").write_parquet(path)
    baskets = fm.read_transactions(path, basket="id", item="items")
    assert baskets.ids.to_pylist() == baskets.labels.to_pylist() == [text]


def test_a_wide_one_hot_file_of_mixed_types(read):
    ones = np.random.default_rng(0).random((50, 8000)) < 0.01
    kinds = ["bool", "int8", "float64"]
    columns = {f"{at:04}": ones[:, at].astype(kinds[at // 1000 % 3]) for at in range(8000)}
    baskets = read(as_parquet(pa.table(columns)), "wide.parquet")
    assert baskets == [[f"{at:04}" for at in np.flatnonzero(row)] for row in ones]
    with pytest.raises(fm.InputError, match="Column '1500' holds 2"):
        fm.Transactions.from_onehot(pa.table(columns | {"1500": np.full(50, 2, "int8")}))


def test_wider_files_are_not_cut_into_ever_more_batches():
    assert batch_rows(8000) == batch_rows(50_000) >= 1000


def test_long_rows_come_in_short_batches(monkeypatch):
    monkeypatch.setattr("fastmine.io.formats.parquet._BATCH_BYTES", 10_000)
    file = io.BytesIO(as_parquet(pa.table({"a": ["x" * 1000] * 100}), use_dictionary=False))
    sizes = list(map(len, read_batches(file, 1)))
    assert (sum(sizes), max(sizes) <= 11) == (100, True)


def test_a_large_compressed_file_waits_on_disk_if_there_is_room(read, monkeypatch):
    monkeypatch.setattr("fastmine.io.spool.HELD_BYTES", 100)
    content = gzip.compress(as_parquet(pa.table({"items": [["tea", "jam"]]})))
    assert read(content, "data.parquet.gz") == [["jam", "tea"]]
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=400))
    with pytest.raises(fm.InputError, match=r"unpacks to over 200 B.*TMPDIR"):
        read(content, "data.parquet.gz")


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.parquet", content)
    return file.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, zipped, lambda raw: gzip.compress(zipped(raw))])
def test_only_a_vast_expansion_is_refused(read, monkeypatch, pack):
    repetitive = as_parquet(pa.table({"items": [["a" * 10**6]]}), compression="none")
    assert read(pack(repetitive), "data") == [["a" * 10**6]]
    monkeypatch.setattr("fastmine.io.spool.TRUSTED_BYTES", 100)
    assert read(pack(as_parquet(pa.table({"items": [["tea"]]}))), "data") == [["tea"]]
    with pytest.raises(fm.InputError, match=r"100 times its size.*unpack it first"):
        read(pack(repetitive), "data")


def test_a_table_that_cannot_be_held_is_refused(monkeypatch):
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "2MB")
    with pytest.raises(fm.TooManyResults, match="Holding the file"):
        read_table(io.BytesIO(as_parquet(pa.table({"a": np.zeros(10**6)}))))


@pytest.mark.parametrize("layout", ["auto", "onehot", "counts"])
@pytest.mark.parametrize("ids", [["A7", "B2"], [501, 502]])
def test_the_named_index_of_a_frame_is_no_item(tmp_path, layout, ids):
    frame = pd.DataFrame({"tea": [1, 0], "jam": [1, 1]}, pd.Index(ids, name="Invoice"))
    frame.to_parquet(path := tmp_path / "frame.parquet")
    baskets = fm.read_transactions(path, layout=layout)
    assert baskets.to_arrow().to_pylist() == [["jam", "tea"], ["jam"]]
