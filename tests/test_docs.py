"""Runs the examples in the docs: each page in a process and a folder of its own."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

import pytest

from tests.type_checking import mypy_errors

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^ *```(python|console)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
ESCAPE = re.compile(r"\x1b\[[\d;?]*\w|\r")
# On these pages, the lines under a command must be in its output. "..." stands for any lines.
QUOTING_PAGES = ("cli.md", "tutorial.md", "page.md")
PIPE_CLOSED = 141  # What `... | head` gives.

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_blocks(page):
    """Run a page's blocks in order. Its Python blocks share their names."""
    text = page.read_text(encoding="utf-8")
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        code = textwrap.dedent(block[2])
        if block[1] == "python":
            lines_above = "\n" * text.count("\n", 0, block.start(2))
            exec(compile(lines_above + code, str(page), "exec"), names)
            continue
        for command, quoted in COMMAND.findall(code):
            status, shown = run_on_terminal(command)
            assert status in (0, PIPE_CLOSED), f"Exit status {status} from: {command}\n{shown}"
            missing = set(quoted.splitlines()) - {"...", *shown.splitlines()}
            assert not missing or page.name not in QUOTING_PAGES, f"{missing} not in:\n{shown}"


def run_on_terminal(command):
    screen, terminal = os.openpty()
    shell = ["bash", "-o", "pipefail", "-c", command]
    process = subprocess.Popen(shell, stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as reader:  # Linux ends with an error.
        while more := reader.read(1 << 16):
            shown += more
    return process.wait(), ESCAPE.sub("", shown.decode(errors="replace"))


def run_page(page, folder):
    """Pages may name an example as `baskets.csv` or as `examples/baskets.csv`."""
    if os.name == "nt" and "```console" in page.read_text(encoding="utf-8"):
        pytest.skip("The commands are written for bash, on a POSIX terminal")
    for place in (folder / "page", folder / "page" / "examples"):
        shutil.copytree(ROOT / "examples", place)
    launcher = folder / "fastmine"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m fastmine "$@"\n')
    launcher.chmod(0o755)
    path = [str(folder), str(Path(sys.executable).parent), os.environ["PATH"]]
    settings = {
        "PATH": os.pathsep.join(path),
        "PYTHONPATH": str(ROOT),
        "COLUMNS": "100",
        "MPLBACKEND": "agg",
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    return subprocess.run(
        [sys.executable, "-P", __file__, page],
        cwd=folder / "page",
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * (page.name == "spark.md"))
        for page in PAGES
        if BLOCK.search(page.read_text(encoding="utf-8"))
    ],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path):
    code = "".join(block[2] for block in BLOCK.finditer(page.read_text(encoding="utf-8")))
    if "pyspark" in code and not shutil.which("java"):
        pytest.skip("Spark needs Java, which is not on PATH")
    done = run_page(page, tmp_path)
    assert done.returncode == 0, done.stderr[-4000:]


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("python\nassert x == 2", "line 5"),
        ("console\n$ fastmine nonsense | cat", "status 2"),
        ("console\n$ echo one\ntwo", "{'two'} not in"),
    ],
)
def test_a_broken_example_is_caught(block, message, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nx = 1\n```\n```{block}\n```\n")
    done = run_page(page, tmp_path)
    assert done.returncode != 0
    assert message in done.stderr


def test_the_examples_pass_mypy(tmp_path):
    """All pages in one run, each as a module in which its Python keeps its line numbers."""
    for page in PAGES:
        text, program = page.read_text(encoding="utf-8"), ""
        for block in BLOCK.finditer(text):
            if block[1] == "python":
                gap = text.count("\n", 0, block.start(2)) - program.count("\n")
                program += "\n" * gap + textwrap.dedent(block[2])
        (tmp_path / f"page_{page.stem}.py").write_text(program, encoding="utf-8")
    assert mypy_errors(tmp_path) == []


def test_every_public_name_is_in_the_index():
    import fastmine

    index = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in fastmine.__all__ if f"`{name}`" not in index] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


if __name__ == "__main__":
    run_blocks(Path(sys.argv[1]))
