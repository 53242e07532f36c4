import bz2
import gzip
import io
import json
import lzma
import os
import random
import subprocess
import sys
import warnings
import zipfile
from contextlib import suppress
from datetime import date

import fsspec
import openpyxl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import fastmine as fm
from fastmine.io.tables import read_table

TEXT, BASKETS = b"a,b\na\nc,a\n", [["a", "b"], ["a"], ["a", "c"]]
ORDERS = pa.table({"order": [1, 1, 2, 3, 3], "item": ["a", "b", "a", "c", "a"]})
NAMES = {"basket": "order", "item": "item"}
LAYOUTS = {
    "long": (ORDERS, NAMES),
    "onehot": (pa.table({"a": [1, 1, 1], "b": [1, 0, 0], "c": [False, False, True]}), {}),
    "onehot, ids": (
        pa.table({"id": [7, 8, 9], "a": [1, 1, 1], "b": [1, 0, 0], "c": [0, 0, 1]}),
        {},
    ),
    "slots": (pa.table({"item1": ["a", "a", "c"], "item2": ["b", None, "a"]}), {}),
    "cell": (pa.table({"id": [1, 2, 3], "items": ["a; b", "a", "c; a"]}), {}),
    "named cell": (pa.table({"n": [1, 1, 1], "what": ["a; b", "a", "c; a"]}), {"item": "what"}),
}


def baskets_in(source, **options):
    return fm.read_transactions(source, **options).to_arrow().to_pylist()


def zipped(content, names=("data.csv",)):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def encoded(table, suffix):
    sink = io.BytesIO()
    if suffix == "xlsx":
        return workbook(data=[table.column_names, *(row.values() for row in table.to_pylist())])
    if suffix == "jsonl":
        return "".join(json.dumps(row) + "\n" for row in table.to_pylist()).encode()
    if suffix == "json":
        return json.dumps(table.to_pylist(), indent=1).encode()
    if suffix == "parquet":
        pq.write_table(table, sink, row_group_size=2)
    elif suffix == "arrow":
        pyarrow.feather.write_feather(table, sink, chunksize=2)
    else:
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
    return sink.getvalue()


FORMATS = ["parquet", "arrow", "arrows", "jsonl", "json", "xlsx"]
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "lz4": lambda content: pa.compress(content, "lz4", asbytes=True),
}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(("table", "options"), LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_in_every_format(save, table, options, suffix):
    content = encoded(table, suffix)
    assert baskets_in(save(content, f"data.{suffix}"), **options) == BASKETS
    assert baskets_in(io.BytesIO(gzip.compress(content)), **options) == BASKETS


@pytest.mark.parametrize("suffix", FORMATS)
def test_tables_in_every_format(save, suffix):
    path = save(encoded(ORDERS, suffix), f"data.{suffix}")
    assert read_table(path).to_pydict() == ORDERS.to_pydict()
    assert read_table(path, columns=["ORDER"], text=True).to_pydict() == {"order": list("11233")}
    assert baskets_in(path, layout="attributes", bins=False)[0] == ["item=a", "order=1"]
    for layout in ("auto", "baskets", "onehot"):
        with pytest.raises(fm.InputError, match="basket= and item="):
            baskets_in(path, layout=layout)


@pytest.mark.parametrize("suffix", FORMATS[:-1])
def test_a_list_column_keeps_its_type_and_its_empty_baskets(read, suffix):
    table = pa.table({"day": ["x", "y", "z"], "skus": [[10, 9], [], [9]]})
    assert read(encoded(table, suffix), f"data.{suffix}") == [[9, 10], [], [9]]


def test_json_lines(read):
    assert read('["b", "a"]\n\n[" a"]\n', "data.jsonl") == [["a", "b"], ["a"]]
    mixed = '{"order": 1, "item": "2024-01-31", "x": 1}\n{"order": 1, "item": "007", "x": "a"}\n'
    assert read(mixed, "data.jsonl", **NAMES) == [["007", "2024-01-31"]]
    assert read('{"items": ["2024-01-31"]}', "data.jsonl") == [["2024-01-31"]]
    with pytest.raises(fm.InputError, match="line 2"):
        read(mixed[:-9], "data.jsonl", **NAMES)
    with pytest.raises(fm.InputError, match="'x' mix types"):
        read(mixed, "data.jsonl", basket="order", item="x")


def test_workbooks(read):
    rows = [["Sales"], [], ["day", "item"], [date(2024, 1, 31), 71053], [date(2024, 1, 31), "007"]]
    content = workbook(Notes=[["By Ann"]], May=rows, June=[["day", "item"], [1, "x"]])
    with pytest.warns(fm.DataWarning, match="'May'.*not 'June'"):
        assert read(content, "data.xlsx", basket="day", item="item") == [["007", "71053"]]
    assert read(content, "data.xlsx", basket="day", item="item", sheet="june") == [["x"]]
    with pytest.raises(fm.InputError, match="Did you mean 'June'"):
        read(content, "data.xlsx", sheet="Juno")


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compression_is_known_by_its_first_bytes(read, suffix, any_block_size):
    content = COMPRESSORS[suffix](TEXT)
    assert read(content, f"data.csv.{suffix}") == read(content, "data") == BASKETS
    with pytest.raises(fm.InputError, match=f"Cannot read .*data.csv.{suffix}"):
        read(content[:-6], f"data.csv.{suffix}")


def test_joined_gzip_files_and_zip_members_are_all_read(read):
    assert read(gzip.compress(TEXT) * 2) == BASKETS * 2
    assert read(zipped(TEXT, ["a.csv", "b.csv", "__MACOSX/._a.csv"])) == BASKETS * 2


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_file_that_is_cut_short_is_refused(read, suffix):
    content = encoded(ORDERS, suffix)
    with pytest.raises(fm.InputError, match=f"data.{suffix}"):
        read(content[:-20], f"data.{suffix}", **NAMES)


@pytest.mark.parametrize("suffix", [*FORMATS, "csv"])
def test_damage_gives_baskets_or_an_input_error(suffix):
    chance = random.Random(0)
    whole = b"order,item\n1,a\n1,b\n2,a\n" if suffix == "csv" else encoded(ORDERS, suffix)
    for _ in range(40):
        content = bytearray(whole)
        content[chance.randrange(len(content))] = chance.choice(b'\0\1\n ",;[9\x7f\xff')
        with suppress(fm.InputError), warnings.catch_warnings(action="ignore"):
            assert len(baskets_in(io.BytesIO(content), **NAMES)) <= 5


def test_file_objects_stay_open_and_may_give_little_at_a_time():
    class Trickle(io.BytesIO):
        def read(self, size):
            return super().read(min(size, 2))

    for source in (Trickle(gzip.compress(TEXT)), io.BytesIO(TEXT), io.StringIO(TEXT.decode())):
        assert baskets_in(source) == BASKETS
        assert not source.closed


def test_standard_input_loads_neither_pandas_nor_scipy_sparse():
    code = (
        "import sys, fastmine; print(len(fastmine.read_transactions(sys.stdin.buffer)), "
        "sorted({'pandas', 'scipy.sparse', 'scipy.linalg'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", code], input=TEXT, capture_output=True, check=True)
    assert done.stdout.split() == [b"3", b"[]"]


def test_folders_globs_and_lists(save, tmp_path):
    first = save("order,item\n1,a\n1,b\n2,a\n3,c\n", "day [1]/a.csv")
    second = save(gzip.compress(b"ITEM;order\na;3\n"), "day [1]/more/b.csv.gz")
    for name in ("_SUCCESS", ".a.csv.crc", "README.txt", "notes.md"):
        save("not data", f"day [1]/{name}")
    save("", "day [1]/empty.csv")
    for source in (first.parent, [first, second], tmp_path / "**/*.csv*", tmp_path / "d*"):
        assert baskets_in(source, **NAMES) == BASKETS
    save("order,sku\n4,a\n", "day [1]/z.csv")
    with pytest.raises(fm.InputError, match=r"z\.csv has no column 'item'"):
        baskets_in(first.parent, **NAMES)


@pytest.mark.parametrize("kind", ["parquet", "csv", "arrow"])
def test_partitioned_datasets(tmp_path, kind):
    table = ORDERS.append_column("store", pa.array(["b/c", "a", "a", "a", "a"]))
    pyarrow.dataset.write_dataset(
        table, tmp_path, format=kind, partitioning=["store"], partitioning_flavor="hive"
    )
    for source in (tmp_path, tmp_path / "*" / "*"):
        baskets = fm.read_transactions(source, **NAMES, by="store")
        assert baskets.groups.keys.to_pydict() == {"store": ["a", "b/c"]}
        assert baskets.to_arrow().to_pylist() == [["b"], ["a"], ["a", "c"], ["a"]]
    assert read_table(tmp_path)["store"].to_pylist() == ["a", "a", "a", "a", "b/c"]


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("a/**.csv", "xy"),
        ("a/*/", "wz"),
        ("a/*/**", "wz"),
        ("a/*", "wxyz"),
        ("a/**/", "wxyz"),
        ("a/**/**/[!x].csv", "wyz"),
        ("**/t/?.csv", "w"),
        ("a//[^x].csv", "x"),
        ("a*[!q]s/*", "v"),
    ],
)
def test_a_pattern_means_the_same_however_it_is_spelt(save, tmp_path, pattern, names):
    memory = fsspec.filesystem("memory")
    for name in ("a/x", "a/y", "a/s/z", "a/s/t/w", "ass/v"):
        memory.pipe(str(save(f"n\n{name[-1]}\n", f"{name}.csv")), f"n\n{name[-1]}\n".encode())
    path = f"{tmp_path}/{pattern}"
    for source, filesystem in [
        *((scheme + path, None) for scheme in ("", "file://", "memory://")),
        *((path, one) for one in (fs.LocalFileSystem(), fsspec.filesystem("file"), memory)),
        (pattern, fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())),
    ]:
        assert sorted(read_table(source, filesystem=filesystem)["n"].to_pylist()) == list(names)


def test_file_systems(save, tmp_path):
    path = save(encoded(ORDERS, "parquet"), "in/data.parquet")
    assert baskets_in(path.as_uri(), **NAMES) == BASKETS
    subtree = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    for source in ("in", "i?", "i*/", "in/*.parquet", "**/data.*", "**", "in/data.parquet"):
        assert baskets_in(source, filesystem=subtree, **NAMES) == BASKETS
    with pytest.raises(fm.InputError, match="No data file"):
        baskets_in("*.parquet", filesystem=subtree)
    mock = fs._MockFileSystem()
    with mock.open_output_stream("a.csv.gz") as sink:
        sink.write(TEXT)
    assert baskets_in("a.csv.gz", filesystem=mock) == BASKETS
    with pytest.raises(fm.InputError, match=r"Cannot read b\.csv"):
        baskets_in("b.csv", filesystem=mock)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("missing.csv", "Cannot read missing.csv: No such file"),
        ("missing/*.csv", "No data file"),
        (".", "No data file"),
        ([], "list of paths is empty"),
        (ORDERS, "from_table"),
        (os.devnull, "is empty"),
    ],
)
def test_sources_that_give_nothing(source, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fm.InputError, match=message):
        fm.read_transactions(source)


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbooks_numbers_keep_their_value_beside_decimal_commas(save, decimal):
    path = save(workbook(one=[["price", "size"], [1.234, "0,5"], [2.125, "1,5"]]), "data.xlsx")
    columns = read_table(path, decimal=decimal).to_pydict()
    assert columns == {"price": [1.234, 2.125], "size": [0.5, 1.5]}
