import io
import shutil

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmine as fm

pytestmark = pytest.mark.filterwarnings("error::fastmine.DataWarning")

NAMES = {"basket": "order", "item": "item"}
TABLES = {
    "Delta Lake": ("_delta_log/00000000000000000000.json", "day=1"),
    "Apache Iceberg": (f"metadata/00001-{'a' * 8}{'-bbbb' * 3}-{'c' * 12}.metadata.json", "data/1"),
    "Apache Hudi": (".hoodie/hoodie.properties", "europe/spain"),
}


def labels_in(source, **options):
    return fm.read_transactions(source, **NAMES, **options).labels.to_pylist()


def parquet_of(item):
    pq.write_table(pa.table({"order": [1], "item": [item]}), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("source", ["d", "d/*.csv", "d/**/*"])
def test_data_is_read_whatever_it_is_called(save, tmp_path, source):
    names = ["license-sales.csv", "licence.csv", "readme.csv", "sales.csv"]
    for name in names:
        save(f"order,item\n1,{name}\n", f"d/{name}")
    for name in (
        "README",
        "LICENSE.txt",
        "notes.md",
        "_SUCCESS",
        ".a.csv.crc",
        ".DS_Store",
        "~$a.csv",
    ):
        save("not data", f"d/{name}")
    assert labels_in(tmp_path / source) == sorted(names)


@pytest.mark.parametrize(
    "name", ["_north.csv", ".south.csv", "_temporary/0.csv", "license-keys.txt"]
)
def test_what_may_be_data_is_named_if_it_is_left_out(save, tmp_path, name):
    path = save("order,item\n1,jam\n", f"d/{name}")
    with pytest.raises(fm.InputError, match=f"No data file.*'{name}'"):
        labels_in(tmp_path / "d")
    save("order,item\n1,tea\n", "d/sales.csv")
    with pytest.warns(fm.DataWarning, match=f"Left out '{name}'.*give its path"):
        assert labels_in(tmp_path / "d") == ["tea"]
    assert labels_in(path) == ["jam"]


@pytest.mark.parametrize("kind", TABLES)
def test_a_lakehouse_table_is_refused_however_it_is_reached(save, tmp_path, monkeypatch, kind):
    log, inner = TABLES[kind]
    files = [save(parquet_of(age), f"lake/t/{inner}/{age}.parquet") for age in ("old", "new")]
    assert labels_in(tmp_path / "lake") == ["new", "old"]
    save("{}", f"lake/t/{log}")
    memory = fsspec.filesystem("memory")
    memory.put(str(tmp_path / "lake"), f"/{tmp_path.name}", recursive=True)
    monkeypatch.chdir(files[0].parent)
    for source in [
        *(tmp_path / "lake" / rest for rest in ("", "t", f"t/{inner}", "**/*.parquet")),
        files,
        ".",
        "*.parquet",
        (tmp_path / "lake").as_uri(),
        f"memory://{tmp_path.name}/t",
        f"memory://{tmp_path.name}/t/{inner}/*.parquet",
        shutil.make_archive(tmp_path / "lake", "zip", tmp_path / "lake" / "t"),
    ]:
        with pytest.raises(fm.InputError, match=f"is an? {kind} table.*from_table"):
            labels_in(source)
    memory.rm(f"/{tmp_path.name}", recursive=True)
    assert labels_in(files[1]) == ["new"]


def test_folders_called_data_and_metadata_are_no_iceberg_table(save, tmp_path):
    save(parquet_of("tea"), "data/a.parquet")
    save("{}", "metadata/shop.metadata.json")
    assert labels_in(tmp_path / "data") == ["tea"]


def test_a_file_that_is_reached_twice_is_named(save, tmp_path):
    (tmp_path / "latest.csv").symlink_to(save("tea,jam\ntea\n", "day-1.csv"))
    with pytest.warns(fm.DataWarning, match=r"latest\.csv was read already, as .*day-1\.csv"):
        assert len(fm.read_transactions(tmp_path)) == 4


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("tea,jam,rye\n1,0,1\n0,1,0\n", "tea,jam,rye\n1,1,0\n"),
        ("Nr,tea,jam,rye\n8,x,,x\n9,,x,\n", "Nr,tea,jam,rye\n1,x,x,\n"),
        ("Item 1,Item 2\ntea,rye\njam,\n", "Item 1,Item 2\ntea,jam\n"),
    ],
)
def test_days_with_a_header_alone_have_no_basket(save, tmp_path, first, last):
    header = first.splitlines(True)[0]
    for day, content in enumerate([first, header, header, last]):
        save(content, f"{day}.csv")
    baskets = fm.read_transactions(tmp_path).to_arrow().to_pylist()
    assert baskets == [["rye", "tea"], ["jam"], ["jam", "tea"]]


@pytest.mark.parametrize("other", ["1,0,1\n0,1,1\n1,1,0\n", "tea,jam\njam\n"])
def test_files_that_are_read_in_different_ways_are_named(save, other):
    files = [save("tea,jam,rye\n1,0,1\n0,1,1\n", "a.csv"), save(other, "b.csv")]
    with pytest.warns(fm.DataWarning, match=r"a\.csv as a one-hot table.*but .*b\.csv as"):
        fm.read_transactions(files)


def test_text_may_follow_a_file_that_has_no_separator(save, tmp_path):
    pq.write_table(pa.table({"Item 1": ["tea"], "Item 2": ["jam"]}), path := tmp_path / "a.parquet")
    baskets = fm.read_transactions([path, save("1 2\n2\n", "b.txt")]).to_arrow().to_pylist()
    assert baskets == [["jam", "tea"], ["1", "2"], ["2"]]
