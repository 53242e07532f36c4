"""The tables for what surrounds a fit: predictions, and files larger than memory."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from pyarrow import csv, parquet
from sklearn import linear_model

import fastmine as fm
from benchmarks.models.problems import Problem, words
from benchmarks.models.tables import race
from benchmarks.table import Table

_CALLS = {
    "ridge": ("Ridge", 9, "predict"),
    "2 classes": ("LogisticRegression", 2, "predict"),
    "their proba": ("LogisticRegression", 2, "predict_proba"),
    "10 classes": ("LogisticRegression", 10, "predict"),
    "and proba": ("LogisticRegression", 10, "predict_proba"),
}
_BLOCK_ROWS, _N_NUMBERS = 200_000, 20
# The peak of the command alone: a child's `ru_maxrss` starts from that of its parent.
_LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def _inputs() -> Iterator[tuple[str, Any]]:
    random = np.random.default_rng(0)
    tall, names = random.normal(size=(200_000, 50)), [f"c{at}" for at in range(50)]
    yield "array", tall
    yield "pandas", pd.DataFrame(tall, columns=names)
    yield "Polars", pl.DataFrame(tall, schema=names)
    yield "float32, 784 columns", random.normal(size=(10_000, 784)).astype(np.float32)
    yield "array, 4 columns", random.normal(size=(1_000_000, 4))
    yield "CSR", words(50_000, 50_000, 40).X


def predict(_problems: list[Problem], rounds: int) -> Table:
    """`predict` and `predict_proba` against scikit-learn's, with the same coefficients."""
    table = Table("Times as fast as scikit-learn", ratios=tuple(_CALLS))
    for form, X in _inputs():
        rows = {n_rows: {"input": form, "rows": n_rows} for n_rows in (1, 3_000, X.shape[0])}
        for title, (name, n_values, method) in _CALLS.items():
            sample = X[:300], np.arange(300) % n_values
            ours = getattr(fm, name)().fit(*sample)
            theirs = getattr(linear_model, name)(max_iter=1).fit(*sample)
            theirs.coef_[:] = ours.coef_
            theirs.intercept_ = theirs.coef_.dtype.type(ours.intercept_)
            for n_rows, row in rows.items():
                calls = {
                    who: partial(getattr(model, method), X[:n_rows])
                    for who, model in (("fastmine", ours), ("peer", theirs))
                }
                fast, slow = race(calls, rounds).values()
                if np.isclose(fast.answer, slow.answer, atol=1e-4).mean() < 0.999:  # Float32 ties.
                    raise click.ClickException(f"{form}, {title}: the predictions differ.")
                row[title] = slow.seconds / fast.seconds
        table.rows.extend(rows.values())
    return table


def _write(path: Path, n_blocks: int) -> None:
    """Numbers, a column of text, a date, a quantity and a class."""
    random = np.random.default_rng(0)
    X = random.normal(size=(_N_NUMBERS, _BLOCK_ROWS)).round(5)
    towns = random.integers(0, 12, _BLOCK_ROWS)
    y = (X.sum(axis=0) + towns + random.normal(size=_BLOCK_ROWS)).round(5)
    days = random.integers(18_000, 20_000, _BLOCK_ROWS).astype("M8[D]")
    others = {"town": np.char.add("town ", towns.astype(str)), "day": days, "y": y}
    block = pa.table(
        {f"x{at}": x for at, x in enumerate(X)} | others | {"kind": np.where(y > 9, "a", "b")}
    )
    kind = csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter
    with kind(path, block.schema) as writer:
        for _ in range(n_blocks):
            writer.write_table(block)


def _fitted(path: Path, n_rows: int, model: str, target: str, unused: str) -> dict[str, float]:
    options = ["--model", model, "--target", target, "--ignore", unused]
    command = [sys.executable, "-m", "fastmine", "fit", str(path), *options]
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _LAUNCHER, *command], capture_output=True)
    if done.returncode or f"on {n_rows:,} rows".encode() not in done.stderr:
        raise click.ClickException(f"The {model} fit has not seen every row: {done.stderr!r}")
    return {f"{model}, s": time.perf_counter() - start, f"{model}, MB": int(done.stdout) / 1e3}


def stream(_problems: list[Problem], _rounds: int) -> Table:
    """The time and peak memory of `fastmine fit` as its file grows. It writes up to 1 GB."""
    table = Table("`fastmine fit` on 22 columns, as a whole process", ratios=())
    for suffix, n_blocks in product((".csv", ".parquet"), (5, 25)):
        with TemporaryDirectory() as folder:
            _write(path := Path(folder, f"table{suffix}"), n_blocks)
            n_rows = n_blocks * _BLOCK_ROWS
            row = {"file": suffix, "rows": n_rows, "MB": path.stat().st_size / 1e6}
            row |= _fitted(path, n_rows, "linear", "y", "kind")
            table.rows.append(row | _fitted(path, n_rows, "lda", "kind", "y"))
    return table
