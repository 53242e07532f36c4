"""The command as a process: terminals, signals, pipes and start-up."""

import os
import signal
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.platforms import posix_only

resource = pytest.importorskip("resource", reason="These tests need a POSIX system")

ENDLESS = "itemsets long.csv --no-header --min-count 1 --max-results none"


@pytest.fixture(autouse=True)
def long_basket(folder):
    Path("long.csv").write_text(",".join(f"i{number}" for number in range(40)))
    Path("out.csv").write_text("before")


def drafts():
    return list(Path().glob(".out.*"))


def imported(start, line):
    _, log = start(line, env={"PYTHONPROFILEIMPORTTIME": "1"}).communicate()
    return {entry.rpartition("|")[2].strip() for entry in log.splitlines()}


@pytest.mark.parametrize("line", ["--help", "rules --help"])
def test_help_loads_nothing_heavy(start, line):
    modules = imported(start, line)
    assert "click" in modules
    assert not modules & {"numpy", "numba", "pyarrow", "rich", "fsspec"}


@pytest.mark.parametrize("options", ["--min-count 10", "--format table"])
def test_rules_load_neither_numba_nor_pandas_nor_scipy(start, cli, options):
    cli(f"rules baskets.csv {options}")  # Compiling may load anything.
    modules = imported(start, f"rules baskets.csv {options}")
    assert "llvmlite" in modules
    assert not modules & {"numba", "pandas", "scipy", "matplotlib", "rich", "fsspec"}


@pytest.mark.parametrize("output", ["", "-o rules.parquet"])
def test_rules_of_a_plain_file_load_only_what_they_need(start, cli, output):
    """Each of these costs a run some milliseconds, and `pyarrow.compute` over thirty."""
    cli(line := f"rules baskets.csv --min-count 10 {output}")
    modules = imported(start, line)
    assert "fastmine.rules.mining" in modules
    assert not modules & {"pyarrow.compute", "pyarrow.csv", "pyarrow.dataset", "html"}
    assert not modules & {"fastmine.linear", "fastmine.bench", "fastmine.plots"}
    assert "numpy.random" not in modules or version("numpy").startswith("1.")  # Always loaded there


@posix_only
@pytest.mark.parametrize(
    ("name", "status"), [("INT", 130), ("TERM", 143), ("HUP", 129), ("KILL", -9)]
)
def test_a_stopped_run_leaves_the_previous_file(start, name, status):
    sent = signal.Signals[f"SIG{name}"]

    def heed_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    process = start(f"{ENDLESS} -o out.csv", preexec_fn=heed_signals)
    while not any(draft.stat().st_size for draft in drafts()):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(sent)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    assert Path("out.csv").read_text() == "before"
    for draft in drafts():
        draft.unlink()
        assert sent == signal.SIGKILL


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_full_disk_leaves_the_previous_file(start, name):
    Path(name).write_text("before")
    process = start(
        f"{ENDLESS} -o {name}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
    )
    message = process.communicate()[1]
    assert (process.returncode, drafts(), Path(name).read_text()) == (2, [], "before")
    assert message.splitlines()[-1].startswith(f"Error: Cannot write {name}")


def test_a_closed_pipe_ends_the_run_quietly(start, cli):
    cli("itemsets baskets.csv --min-count 100")  # So that nothing is left to compile.
    process = start(ENDLESS)
    assert process.stdout.readline() == "items,count,support\n"
    process.stdout.close()
    assert process.stderr.readline().startswith("Read 1 basket ")
    assert (process.stderr.read(), process.wait()) == ("", 141)


def test_redirected_input_is_not_overwritten(start):
    with open("out.csv") as source:
        process = start("itemsets - --min-count 1 -o out.csv", stdin=source)
    assert (process.wait(), Path("out.csv").read_text()) == (2, "before")


@posix_only
def test_a_terminal_gets_a_table_with_inert_labels(start):
    Path("odd.csv").write_text("a\x1b]0;title\x07z,b\u202ec,d\x9b2Je\n" * 3, encoding="utf-8")
    screen, terminal = os.openpty()
    process = start("rules odd.csv --no-header --sep , --min-count 1", stdout=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as reader:
        while more := reader.read(4096):
            shown += more
    text = shown.decode().replace("\x1b[1m", "").replace("\x1b[0m", "")
    assert process.wait() == 0
    assert "9 rules from 3 baskets" in text
    assert r"a\x1b]0;title\x07z" in text
    assert not set(text) & set("\x1b\x07\u202e\x9b")


def test_the_first_compile_is_announced_once(start):
    line, cache = "describe long.csv --no-header --seconds 0", {"FASTMINE_CACHE_DIR": "cache"}
    assert [start(line, env=cache).communicate()[1].count("Compiling") for _ in "12"] == [1, 0]


def test_warmup_fills_the_cache(cli, monkeypatch):
    from fastmine._kernels import jit

    smallest = sorted(jit.all_kernels(), key=lambda kernel: len(kernel.py_func.__code__.co_code))[
        :2
    ]
    monkeypatch.setattr(jit, "all_kernels", lambda: smallest)
    monkeypatch.setenv("FASTMINE_CACHE_DIR", "cache")
    assert "2 kernels ready" in cli("warmup --processes 2").stderr
    cached = {name.partition("-")[0] for name in os.listdir("cache")}
    assert cached == {kernel.py_func.__name__ for kernel in smallest}
    assert "nothing to compile" in cli("warmup").stderr


def test_warmup_needs_a_folder_that_it_can_write(cli, monkeypatch):
    monkeypatch.setenv("FASTMINE_CACHE_DIR", "out.csv/cache")
    assert "FASTMINE_CACHE_DIR" in cli("warmup", status=2).stderr


def test_a_narrow_output_encoding_is_no_error(start):
    Path("zh.csv").write_text("牛奶,茶\n" * 3, encoding="utf-8")
    line = "rules zh.csv --no-header --min-count 1 --format table"
    assert r"\u8336" in start(line, env={"PYTHONIOENCODING": "latin-1"}).communicate()[0]


def test_closed_standard_streams_are_no_error(start):
    line = "itemsets baskets.csv --min-count 100 -o out.csv"
    assert start(line, preexec_fn=lambda: os.closerange(0, 3)).wait() == 0
    assert Path("out.csv").read_text().startswith("items,count,support")
