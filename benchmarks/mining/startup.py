"""Whole processes: the first run ever, later runs, and the commands that load nothing."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import fastmine
from benchmarks.cases import CASES, Case
from benchmarks.mining.measure import WrongAnswer
from benchmarks.table import Table
from benchmarks.timing import race, time_once

_COMMAND = ["-m", "fastmine"]


def startup(_cases: Sequence[Case]) -> Iterator[Table]:
    """The command line from a basket file to rules, with and without compiled kernels."""
    case = CASES.get("groceries", CASES["tiny"])
    with TemporaryDirectory() as folder:
        path = Path(folder, "baskets.csv")
        case.baskets.write_basket_lines(path, sep=",", strings=True)
        run = partial(_run, {**os.environ, "FASTMINE_CACHE_DIR": folder})
        options = ["--min-count", str(case.easy_count), "--min-confidence", "0.5"]
        rules = partial(run, *_COMMAND, "rules", str(path), *options)
        first = time_once(rules, _rows_printed)
        later = {
            "rules, new process": rules,
            "--help": partial(run, *_COMMAND, "--help"),
            "import fastmine": partial(run, "-c", "import fastmine"),
            "Python alone": partial(run, "-c", "pass"),
        }
        timings = {"rules, first ever": first} | race(later, _rows_printed, budget=2)
    expected = fastmine.association_rules(
        case.baskets.to_scipy(), min_count=case.easy_count, min_confidence=0.5
    )
    if not first.answer == timings["rules, new process"].answer == len(expected):
        raise WrongAnswer(f"The command line did not print {len(expected)} rules.")
    rows = [{"run": name, "seconds": timing.seconds} for name, timing in timings.items()]
    yield Table(f"Start-up: {len(expected):,} rules from {case.name}", rows)


def _run(environment: dict[str, str], *arguments: str) -> bytes:
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, check=True, capture_output=True).stdout


def _rows_printed(output: bytes) -> int:
    return output.count(b"\n") - 1
