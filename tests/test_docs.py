"""Checks the manual. Its examples run with each page in a process and a folder of its own."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

import pytest

from tests.type_checking import mypy_errors

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(
    r"^```(?P<language>python|console)\n(?P<code>.*?)^```$(?:\n\n```text\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
ESCAPE = re.compile(r"\x1b\[[\d;?]*\w|\r")
PIPE_CLOSED = 141  # What `... | head` gives.

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def run_blocks(page):
    """Run a page's blocks in order. Its Python blocks share their names."""
    text = page.read_text(encoding="utf-8")
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        if block["language"] == "python":
            lines_above = "\n" * text.count("\n", 0, block.start("code"))
            with redirect_stdout(io.StringIO()) as printed:
                exec(compile(lines_above + block["code"], str(page), "exec"), names)
            check_output(block["output"], printed.getvalue())
            continue
        for command, quoted in COMMAND.findall(block["code"]):
            status, shown = run_on_terminal(command)
            assert status in (0, PIPE_CLOSED), f"Exit status {status} from: {command}\n{shown}"
            check_output(quoted, shown)


def check_output(quoted, shown):
    """What a page quotes must be the output, in which "..." stands for any lines."""
    if quoted:
        lines = [
            r"(?:.*\n)*" if x == "..." else re.escape(x) + r" *\n" for x in quoted.splitlines()
        ]
        assert re.fullmatch("".join(lines), shown), f"The page has:\n{quoted}\nand not:\n{shown}"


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
    ids=name_of,
)
def test_the_examples_run(page, tmp_path):
    if page.name == "spark.md" and not shutil.which("java"):
        pytest.skip("Spark needs Java, which is not on PATH")
    done = run_page(page, tmp_path)
    assert done.returncode == 0, done.stderr[-4000:]


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("python\nassert x == 2", "line 5"),
        ("console\n$ fastmine nonsense | cat", "status 2"),
        ("console\n$ echo one\ntwo", "and not:\none"),
        ("console\n$ seq 3\n3\n...\n1", "and not:\n1"),
        ("python\nprint(x)\n```\n\n```text\n2", "and not:\n1"),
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
            if block["language"] == "python":
                gap = text.count("\n", 0, block.start("code")) - program.count("\n")
                program += "\n" * gap + block["code"]
        (tmp_path / (re.sub(r"\W", "_", name_of(page)) + ".py")).write_text(
            program, encoding="utf-8"
        )
    assert mypy_errors(tmp_path) == []


def test_every_public_name_and_command_is_in_the_index_and_the_reference():
    import fastmine
    from fastmine.cli import main

    index = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    names = [*fastmine.__all__, *fastmine.spark.__all__, *fastmine.mlxtend.__all__, *main.commands]
    names += [name for name in dir(fastmine.Rules) if not name.startswith("_")]
    assert [name for name in names if f"`{name}`" not in index] == []

    generated = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/api/*.rst"))
    listed = re.findall(r"^\.\. auto\w+:: (\w+)", generated, re.MULTILINE)
    assert {*fastmine.__all__, *fastmine.spark.__all__} <= set(listed)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_code_names_only_pages_that_exist():
    sources = [path for top in ("fastmine", "benchmarks") for path in (ROOT / top).rglob("*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    assert [
        page for page in re.findall(r"docs/[\w/-]+\.md", text) if not (ROOT / page).exists()
    ] == []


if __name__ == "__main__":
    run_blocks(Path(sys.argv[1]))
