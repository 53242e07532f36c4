"""Writing, sorting and reopening results, beside Polars: `python -m benchmarks.results [CASE ...]`.

Polars starts from a finished frame of the same rows, and uses its default options. It has no lists
in CSV, so there it gets them as finished text. Only fastmine waits until a file is on the disk.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import fastmine as fm
from benchmarks.generate import DENSE, HEAVY_TAILED, SPARSE, Shape, generate
from benchmarks.table import Table
from benchmarks.timing import race


def _baskets(n_baskets: int, shape: Shape, *, strings: bool) -> fm.Transactions:
    lines = generate(n_baskets, shape).to_order_lines(strings=strings)
    return fm.Transactions.from_table(lines, basket="order_id", item="sku")


def _rules(n_baskets: int, shape: Shape, min_count: int, *, strings: bool) -> fm.Rules:
    baskets = _baskets(n_baskets, shape, strings=strings)
    return fm.association_rules(baskets, min_count=min_count, min_confidence=0.1)


CASES: dict[str, Callable[[], Any]] = {
    "rules-text": partial(_rules, 100_000, SPARSE, 5, strings=True),
    "rules-integers": partial(_rules, 100_000, SPARSE, 5, strings=False),
    "itemsets-text": lambda: fm.frequent_itemsets(
        _baskets(50_000, DENSE, strings=True), min_count=5_000
    ),
    "rules-small": partial(_rules, 10_000, HEAVY_TAILED, 60, strings=True),
}


def _jobs(result: Any, folder: Path) -> Iterator[tuple[str, Callable[[], Any], Callable[[], Any]]]:
    frame, is_rules = result.to_polars().rechunk(), isinstance(result, fm.Rules)
    as_text = pl.col(pl.List(frame.dtypes[0].inner)).cast(pl.List(pl.String)).list.join('","')
    flat = frame.with_columns(as_text.str.replace("(.+)", '["$1"]'))
    writers = {"parquet": frame.write_parquet, "csv": flat.write_csv, "jsonl": frame.write_ndjson}
    for kind, write in writers.items():
        ours, theirs = folder / f"ours.{kind}", folder / f"theirs.{kind}"
        yield f"write {kind}", partial(result.write, ours), partial(write, theirs)
    by = "lift" if is_rules else "count"
    yield "sort", lambda: result.sort(by).to_arrow(), partial(frame.sort, by, descending=True)
    reopen = fm.read_rules if is_rules else fm.read_itemsets
    stored = folder / "ours.parquet"
    yield "read", partial(reopen, stored), partial(pl.read_parquet, stored)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    table = Table("Results, against Polars")
    for case in parser.parse_args().cases or CASES:
        result = CASES[case]()
        with TemporaryDirectory() as folder:
            for job, ours, theirs in _jobs(result, Path(folder)):
                times = race({"ours": ours, "polars": theirs}, budget=0.5)
                seconds, peer = times["ours"].seconds, times["polars"].seconds
                row = {"case": case, "rows": len(result), "job": job, "ms": 1e3 * seconds}
                table.rows.append(row | {"Polars ms": 1e3 * peer, "ratio": peer / seconds})
    print(table)


if __name__ == "__main__":
    main()
