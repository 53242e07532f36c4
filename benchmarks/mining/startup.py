"""Whole processes: building a wheel, its first runs, and those of a checkout."""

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

_CHECKOUT = Path(__file__).parents[2]
_IMPORTS = "import numpy, pyarrow"
_FIT = "from {} import LogisticRegression as M; M().fit([[0], [1], [2], [3]], [0, 1, 0, 1])"
_MLXTEND = """
import pandas
from {0}.frequent_patterns import association_rules, fpgrowth
from {0}.preprocessing import TransactionEncoder
baskets, encoder = [line.rstrip().split(",") for line in open("baskets.csv")], TransactionEncoder()
frame = pandas.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
itemsets = fpgrowth(frame, min_support=({1} - 0.5) / len(frame), use_colnames=True)
print(association_rules(itemsets, min_threshold=0.5).to_csv(columns=["lift"]), end="")
"""


def startup(_cases: Sequence[Case]) -> Iterator[Table]:
    """First runs from a wheel, with no cache and no home folder, and from a checkout."""
    case = CASES.get("groceries", CASES["tiny"])
    options = ["--min-count", str(case.easy_count), "--min-confidence", "0.5"]
    rules = ["-m", "fastmine", "rules", "baskets.csv", *options]
    with TemporaryDirectory() as folder:
        case.baskets.write_basket_lines(Path(folder, "baskets.csv"), sep=",", strings=True)
        install = ["-m", "pip", "install", "--no-deps", "--target", "site", str(_CHECKOUT)]
        timings = {"building and installing": time_once(partial(_run, folder, {}, *install))}
        checkout = {"PYTHONPATH": str(_CHECKOUT), "FASTMINE_CACHE_DIR": "cache"}
        compiling = partial(_run, folder, checkout, *rules)
        timings["rules, editable install"] = time_once(compiling, _rows_printed)
        # With nowhere to store a kernel, every run is a first run.
        wheel = {"PYTHONPATH": "site", "HOME": os.devnull, "FASTMINE_CACHE_DIR": os.devnull}
        programs = {
            _IMPORTS: ["-c", _IMPORTS],
            "rules": rules,
            "rules, fastmine.mlxtend": ["-c", _MLXTEND.format("fastmine.mlxtend", case.easy_count)],
            "rules, mlxtend": ["-c", _MLXTEND.format("mlxtend", case.easy_count)],
            "fit": ["-c", _FIT.format("fastmine")],
            "fit, scikit-learn": ["-c", _FIT.format("sklearn.linear_model")],
            "--help": ["-m", "fastmine", "--help"],
        }
        runs = {name: partial(_run, folder, wheel, *line) for name, line in programs.items()}
        timings |= race(runs, _rows_printed, budget=3)
    expected = fastmine.association_rules(
        case.baskets.to_scipy(), min_count=case.easy_count, min_confidence=0.5
    )
    printed = {name: timing.answer for name, timing in timings.items()}
    if not printed["rules"] == printed["rules, editable install"] == len(expected):
        raise WrongAnswer(f"The command line did not print {len(expected)} rules.")
    if printed["rules, fastmine.mlxtend"] != printed["rules, mlxtend"]:  # These try every split.
        raise WrongAnswer("mlxtend printed other rules.")
    floor = timings[_IMPORTS].seconds
    rows = [
        {"run": name, "seconds": timing.seconds, "times the imports": timing.seconds / floor}
        for name, timing in timings.items()
    ]
    yield Table(f"Start-up: {len(expected):,} rules from {case.name}", rows)


def _run(folder: str, variables: dict[str, str], *arguments: str) -> bytes:
    command, environment = [sys.executable, *arguments], os.environ | variables
    return subprocess.run(
        command, cwd=folder, env=environment, check=True, capture_output=True
    ).stdout


def _rows_printed(output: bytes) -> int:
    return output.count(b"\n") - 1
