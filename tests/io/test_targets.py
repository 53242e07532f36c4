"""Writing to URIs, file systems and file objects, and what a stored file is proof against."""

import io
import json

import duckdb
import fsspec
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import fastmine as fm
from fastmine.io.targets import name_of
from fastmine.io.writers import FORMATS, write_batches
from tests.rule_cases import by_store, spelled


@pytest.fixture(scope="module")
def baskets():
    return by_store({"x": spelled("abc", "ab"), "y": spelled("bc")})


@pytest.fixture(scope="module")
def rules(baskets):
    return fm.association_rules(baskets, min_count=1)


@pytest.fixture
def memory():
    filesystem = fsspec.filesystem("memory")
    filesystem.mkdir("shop")
    yield filesystem
    filesystem.rm("shop", recursive=True)


@pytest.fixture(params=["file URI", "URI", "fsspec", "wrapped fsspec", "subtree"])
def place(request, tmp_path, memory):
    """A folder's path, and the file system that it needs."""
    return {
        "file URI": (tmp_path.as_uri(), None),
        "URI": ("memory://shop", None),
        "fsspec": ("shop", memory),
        "wrapped fsspec": ("/shop", fs.PyFileSystem(fs.FSSpecHandler(memory))),
        "subtree": (
            tmp_path.name,
            fs.SubTreeFileSystem(str(tmp_path.parent), fs.LocalFileSystem()),
        ),
    }[request.param]


def written(result, format):
    result.write(file := io.BytesIO(), format=format)
    return file.getvalue()


def test_everything_reopens_from_everywhere(place, baskets, rules):
    folder, filesystem = place
    itemsets = fm.frequent_itemsets(baskets, min_count=1)
    for name, stored, reopen in [
        ("r.parquet", rules, fm.read_rules),
        ("i.arrow", itemsets, fm.read_itemsets),
        ("b.arrow", baskets, fm.read_transactions),
    ]:
        stored.write(f"{folder}/{name}", filesystem=filesystem)
        assert reopen(f"{folder}/{name}", filesystem=filesystem).to_arrow() == stored.to_arrow()
    model = fm.Ridge().fit([[0], [1], [3]], [1, 2, 5])
    model.save(f"{folder}/m", filesystem=filesystem)
    assert fm.load_model(f"{folder}/m", filesystem=filesystem).coef_ == model.coef_


class Pipe(io.RawIOBase):
    """It cannot seek, and takes only a few bytes at a time, as a socket may."""

    def __init__(self):
        self.received = bytearray()

    def writable(self):
        return True

    def write(self, data):
        self.received += (taken := bytes(data)[:100])
        return len(taken)


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_object_gets_the_same_bytes_and_stays_open(tmp_path, format):
    rules = fm.association_rules(spelled("ab", "a"), min_count=1)
    rules.write(path := tmp_path / f"r.{format}")
    rules.write(pipe := Pipe(), format=format)
    assert not pipe.closed
    if format == "xlsx":  # It records the time.
        assert openpyxl.load_workbook(io.BytesIO(pipe.received)).active.max_row == 3
    else:
        assert pipe.received == path.read_bytes()


def test_file_objects_reopen(tmp_path, baskets, rules):
    with open(tmp_path / "r.parquet", "wb") as file:
        rules.write(file)  # Its name gives the format.
    with open(tmp_path / "r.parquet", "rb") as file:
        assert fm.read_rules(file).to_arrow() == rules.to_arrow()
    assert fm.read_transactions(io.BytesIO(written(baskets, None))).to_arrow() == baskets.to_arrow()
    fm.Ridge(alpha=3).fit([[0], [1]], [1, 2]).save(file := io.BytesIO())
    assert fm.load_model(io.BytesIO(file.getvalue())).alpha == 3


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (io.BytesIO(), {}, "give format="),
        (io.StringIO(), {"format": "csv"}, "binary file object"),
        (io.BytesIO(), {"format": "orc"}, "format must be"),
        (io.BytesIO(), {"format": "csv", "filesystem": fs.LocalFileSystem()}, "is for a path"),
        ("memory://shop", {"format": "csv"}, "it is a folder"),
    ],
)
def test_mistakes_are_named(memory, rules, target, options, message):
    with pytest.raises(fm.InputError, match=message):
        rules.write(target, **options)


def test_a_failed_upload_leaves_the_previous_object(memory, rules):
    def interrupted():
        yield from rules.batches()
        raise KeyboardInterrupt

    memory.pipe("shop/r.csv", b"yesterday")
    with pytest.raises(KeyboardInterrupt):
        write_batches(rules.schema, interrupted(), "memory://shop/r.csv")
    assert memory.cat("shop", recursive=True, on_error="omit") == {"/shop/r.csv": b"yesterday"}


def test_messages_leave_out_the_secrets_of_a_uri():
    assert name_of("s3://key:sec/ret@shop/r.csv?token=1") == "s3://shop/r.csv"


@pytest.mark.parametrize(
    ("what", "format", "reopen"),
    [
        ("rules", "arrow", fm.read_rules),
        ("rules", "parquet", fm.read_rules),
        ("baskets", "arrow", fm.read_transactions),
    ],
)
def test_a_flipped_bit_is_refused(request, what, format, reopen):
    whole = written(request.getfixturevalue(what), format)
    for at in {*range(0, len(whole), 5), *range(8), *range(len(whole) - 12, len(whole))}:
        damaged = io.BytesIO(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        damaged.name = f"x.{format}"
        with pytest.raises(fm.InputError):
            reopen(damaged)


def test_other_programs_read_a_sealed_file(tmp_path, rules):
    rules.write(parquet := tmp_path / "r.parquet")
    rules.write(arrow := tmp_path / "r.arrow")
    rows = rules.to_arrow().to_pylist()
    assert pl.read_parquet(parquet).to_dicts() == pl.read_ipc(arrow).to_dicts() == rows
    assert duckdb.read_parquet(str(parquet))["count"].fetchall() == [(r["count"],) for r in rows]
    assert pa.ipc.open_file(arrow).read_all().to_pylist() == rows


def test_a_file_may_be_filtered_elsewhere_and_gain_fields(rules):
    table = pq.read_table(io.BytesIO(written(rules, "parquet")))[:2].append_column("mine", [[1, 2]])
    about = json.loads(table.schema.metadata[b"fastmine"]) | {"later": 1}
    pq.write_table(
        table.replace_schema_metadata({"fastmine": json.dumps(about)}), f := io.BytesIO()
    )
    wanted = rules.head(2).with_columns(mine=[1, 2])
    assert fm.read_rules(io.BytesIO(f.getvalue())).to_arrow() == wanted.to_arrow()


def test_a_long_setting_is_shortened():
    rules = fm.association_rules([range(1, 10_000)], top_k=1, antecedent=range(1, 10_000))
    settings = openpyxl.load_workbook(io.BytesIO(written(rules, "xlsx"))).worksheets[1]
    shown = dict(settings.values)["antecedent"]
    assert shown == ", ".join(map(str, range(1, 21))) + " and 9,979 more"
    assert shown.encode() in written(rules, "html")


def test_excel_counts_an_emoji_twice():
    with pytest.raises(fm.InputError, match="row 1 needs 40,000"):
        written(fm.frequent_itemsets([["🍵" * 20_000]], min_count=1), "xlsx")
