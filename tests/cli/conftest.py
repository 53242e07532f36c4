import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from fastmine.cli import main

ROOT = Path(__file__).parents[2]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, with a copy of the example files."""
    for example in (ROOT / "examples").glob("*.csv"):
        shutil.copy(example, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    return tmp_path


@pytest.fixture
def cli(folder):
    """Run a command line in this process, and check its exit status."""

    def run(line, *more, status=0, stdin=None):
        runner = CliRunner()
        runner.mix_stderr = False  # As in every click after 8.1.
        done = runner.invoke(main, [*line.split(), *more], input=stdin, catch_exceptions=False)
        assert done.exit_code == status, done.stderr
        return done

    return run


@pytest.fixture
def piped_rows(cli):
    """The rows that a command line writes to a pipe, with lists and numbers parsed."""

    def value(text):
        try:
            return json.loads(text)
        except ValueError:
            return text

    def run(*line, **options):
        rows = csv.DictReader(io.StringIO(cli(*line, **options).stdout))
        return [{name: value(text) for name, text in row.items()} for row in rows]

    return run


@pytest.fixture
def start(folder):
    """Start a command line as a process of its own. It is ended with the test."""
    started = []

    def run(line, *, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        settings = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
        command = [sys.executable, "-m", "fastmine", *line.split()]
        started.append(subprocess.Popen(command, env=settings, **options))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()
