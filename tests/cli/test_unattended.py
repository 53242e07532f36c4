"""What a nightly job relies on: its inputs and its last output survive, and it keeps a log."""

import io
import logging
import os
import re
from pathlib import Path

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmine as fm


@pytest.fixture
def memory():
    filesystem = fsspec.filesystem("memory")
    filesystem.pipe("shop/day/b.csv", b"tea,jam\n" * 3 + b"tea\n")
    yield filesystem
    filesystem.rm("shop", recursive=True)


SPELLINGS = ["d/b.csv", "./d/../d/b.csv", "{here}/d/b.csv", "file://{here}/d/%62.csv", "~/d/b.csv"]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        *((one, "d/b.csv") for one in [*SPELLINGS, "d", "d/*.csv", "file://{here}/d", "link.csv"]),
        *(("d/b.csv", one) for one in [*SPELLINGS[1:], "link.csv", "hard.csv", "no/../d/b.csv"]),
    ],
)
def test_no_spelling_of_an_input_is_overwritten(cli, folder, monkeypatch, source, target):
    monkeypatch.setenv("HOME", str(folder))
    Path("d").mkdir()
    Path("d/b.csv").write_text(before := "tea,jam\ntea\n")
    Path("link.csv").symlink_to("d/b.csv")
    os.link("d/b.csv", "hard.csv")
    done = cli(f"rules {source} --min-count 1 -o {target}".format(here=folder), status=2)
    assert "it is an input" in done.stderr
    assert Path("d/b.csv").read_text() == before


@pytest.mark.parametrize("target", ["baskets.csv/", "baskets.csv/.", "new/", "no/../pipe"])
def test_a_name_that_is_no_files_is_not_written(cli, target):
    os.mkfifo("pipe")
    before = Path("baskets.csv").read_bytes()
    done = cli(f"rules baskets.csv --min-count 50 --format csv -o {target}", status=2)
    assert "not a regular file" in done.stderr
    assert Path("baskets.csv").read_bytes() == before


@pytest.mark.parametrize("source", ["shop/day/b.csv", "shop", "shop/day/", "shop/*/*.csv"])
def test_nor_is_a_remote_input(cli, memory, source):
    done = cli(f"rules memory://{source} --min-count 1 -o memory://shop/day/b.csv", status=2)
    assert "it is an input" in done.stderr
    assert memory.cat("shop/day/b.csv").startswith(b"tea,jam")


@pytest.mark.parametrize(
    "line",
    [
        "rules baskets.csv --min-count 50 --evaluate orders.csv -o orders.csv",
        "rules baskets.csv --min-count 50 --relabel products.csv -o products.csv",
        "recommend r.parquet baskets.csv -o r.parquet",
    ],
)
def test_nor_is_a_second_input(cli, line):
    Path("r.parquet").touch()
    assert "it is an input" in cli(line, status=2).stderr


def test_nor_is_an_input_appended_to(start):
    before = Path("baskets.csv").read_bytes()
    with open("baskets.csv", "ab") as same:
        assert start("rules baskets.csv --min-count 50", stdout=same).wait() == 2
    assert Path("baskets.csv").read_bytes() == before


def test_commands_chain_through_uris(cli, memory):
    for _ in range(2):  # The second run replaces the first one's output.
        cli("rules memory://shop/day --no-header --min-count 1 -o memory://shop/r.parquet")
    cli("recommend memory://shop/r.parquet - -o memory://shop/offers --format jsonl", stdin="jam\n")
    assert b'"item":"tea"' in memory.cat("shop/offers").replace(b" ", b"")
    assert memory.find("shop") == ["/shop/day/b.csv", "/shop/offers", "/shop/r.parquet"]


def test_a_pipe_takes_a_binary_format(cli):
    piped = cli("rules - --no-header --min-count 1 --format parquet", stdin="a,b\n").stdout_bytes
    assert len(fm.read_rules(io.BytesIO(piped))) == 2


def _no_rows():
    pq.write_table(pa.table({"order": [1], "sku": ["tea"]})[:0], file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("command", ["rules", "itemsets --min-count 1", "recommend r.parquet"])
@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (b"", ""),
        (b"\xef\xbb\xbf\r\n\r\n", ""),
        (b"order,sku\n", "--basket order --item sku"),
        (b"order,sku,n\n1,tea,0\n", "--basket order --item sku --quantity n"),
        (b"tea,jam\n0,0\n0,0\n", "--layout onehot"),
        (_no_rows(), "--basket order --item sku"),
    ],
    ids=["no bytes", "blank", "header", "no quantity", "zeros", "parquet"],
)
def test_an_empty_input_leaves_the_previous_output(cli, command, content, flags):
    fm.association_rules([["tea", "jam"]], min_count=1).write("r.parquet")
    Path("today").write_bytes(content)
    Path("out.csv").write_text("yesterday")
    assert "empty" in cli(f"{command} today {flags} -o out.csv", status=2).stderr
    assert Path("out.csv").read_text() == "yesterday"


def test_one_output_that_fails_leaves_all_as_they_were(cli, folder):
    Path("out.csv").write_text("yesterday")
    before = set(folder.iterdir())
    outputs = "-o out.csv -o memory://night/out.arrow -o out.dat"
    done = cli(
        f"rules orders.csv --basket order_id --item sku --by store --top-k 3 {outputs}", status=2
    )
    assert "no place for the column 'store'" in done.stderr
    assert "Wrote" not in done.stderr
    assert (Path("out.csv").read_text(), set(folder.iterdir())) == ("yesterday", before)
    assert fsspec.filesystem("memory").find("night") == []


def test_nor_do_no_rows_replace_predictions(cli):
    cli("fit - --target y -o m.model", stdin="x,y\n1,2\n2,4\n3,7\n4,8\n")
    assert "empty" in cli("predict m.model - -o out.csv", stdin="x,y\n", status=2).stderr
    assert not Path("out.csv").exists()


LINES = "order,sku,n\n1,tea,1\n1,jam,1\n2,tea,1\n2,rye,0\n"
MINE = "rules - --basket order --item sku --quantity n --min-count 1 -o out.csv"


@pytest.mark.parametrize(
    ("more", "flags"), [(",jam,1\n", ""), ("3,Tea,1\n", ""), ("", "--exclude teaa")]
)
def test_strict_turns_a_doubt_into_an_error(cli, more, flags):
    done = cli(f"{MINE} {flags} --strict --quiet", stdin=LINES + more, status=2)
    assert "With --strict" in done.stderr
    assert not Path("out.csv").exists()
    assert "Note" in cli(f"{MINE} {flags}", stdin=LINES + more).stderr


def test_strict_allows_what_a_flag_asked_for(cli):
    cli(f"{MINE} --strict", stdin=LINES)
    assert Path("out.csv").read_text().count("\n") == 3


def test_quiet_prints_errors_only(cli):
    done = cli(f"{MINE} --quiet", stdin=LINES + ",jam,1\n")
    assert done.stdout == done.stderr == ""
    assert cli("rules absent.csv -q", status=2).stderr.startswith("Error")
    assert "not both" in cli("rules baskets.csv -q -v", status=2).stderr


def test_verbose_logs_each_step_with_its_time(cli):
    log = cli(f"{MINE} --verbose", stdin=LINES).stderr
    for step in ("read .*2 baskets", "mine 2 rules found", "write out.csv: 2 rows written"):
        assert re.search(rf"(?m)^\d{{4}}-.* fastmine\.{step}.* in \d+\.\d+ s$", log)
    assert "fastmine." not in cli(MINE, stdin=LINES).stderr
    assert not logging.getLogger("fastmine").handlers


def test_an_attribute_without_its_value_is_named(cli):
    table = "sky,go\nclear,yes\nrain,no\nclear,yes\n"
    notes = cli("rules - --layout attributes --consequent go", stdin=table).stderr
    assert "'go' is not among the items. Did you mean 'go=no' or 'go=yes'?" in notes
    assert "--max-length" not in notes


def test_a_flag_names_a_label_that_is_a_number(cli, piped_rows):
    pq.write_table(pa.table({"items": [[1, 2], [1, 3]]}), "b.parquet")
    rows = piped_rows("itemsets b.parquet --min-count 1 --exclude 1 --strict")
    assert sorted(row["items"] for row in rows) == [[2], [3]]


def test_a_job_past_the_memory_limit_leaves_the_previous_output(cli, monkeypatch):
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "1MB")
    Path("out.csv").write_text("yesterday")
    line = "rules - --no-header --min-count 1 -o out.csv"
    message = cli(line, stdin=",".join("abcdefghijklmnop"), status=3).stderr
    assert re.search(r"needs about [\d.]+ MB of memory.* --top-k", message)
    assert Path("out.csv").read_text() == "yesterday"
