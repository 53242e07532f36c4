"""Writing, sorting and reopening results, beside Polars: `python -m benchmarks.results [CASE ...]`.

Polars starts from a finished frame of the same rows, and uses its default options. It has no lists
in CSV, so there it gets them as finished text. Only fastmine waits until a file is on the disk.
"""

import argparse
import gc
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import fastmine as fm
from benchmarks.generate import DENSE, HEAVY_TAILED, SPARSE, Shape, generate
from benchmarks.table import Table
from benchmarks.timing import Timing, race, take_turns, time_once


def _baskets(n_baskets: int, shape: Shape, *, strings: bool) -> fm.Transactions:
    lines = generate(n_baskets, shape).to_order_lines(strings=strings)
    return fm.Transactions.from_table(lines, basket="order_id", item="sku")


def _rules(n_baskets: int, shape: Shape, min_count: int, *, strings: bool) -> fm.Rules:
    baskets = _baskets(n_baskets, shape, strings=strings)
    return fm.association_rules(baskets, min_count=min_count, min_confidence=0.1)


def _itemsets(n_baskets: int, shape: Shape, min_count: int, *, strings: bool) -> fm.Itemsets:
    return fm.frequent_itemsets(_baskets(n_baskets, shape, strings=strings), min_count=min_count)


_RESULTS = {
    "rules-small": partial(_rules, 10_000, HEAVY_TAILED, 40),
    "rules-medium": partial(_rules, 100_000, SPARSE, 20),
    "rules-large": partial(_rules, 100_000, SPARSE, 5),
    "itemsets-small": partial(_itemsets, 10_000, SPARSE, 8),
    "itemsets-medium": partial(_itemsets, 100_000, HEAVY_TAILED, 180),
    "itemsets-large": partial(_itemsets, 50_000, DENSE, 3_300),
}
CASES: dict[str, Callable[[], Any]] = {
    f"{name}-{labels}": partial(make, strings=labels == "text")
    for name, make in _RESULTS.items()
    for labels in ("text", "integers")
}


def _write(write: Callable[[Path], None], path: Path, *, sync: bool = False) -> Timing:
    """Each run makes a new file, since freeing an old one can take as long as writing it."""

    def run() -> None:
        write(path)
        if sync:
            with path.open("ab") as file:
                os.fsync(file)

    path.unlink(missing_ok=True)
    return time_once(run)


def _races(result: Any, folder: Path) -> Iterator[tuple[str, dict[str, Timing]]]:
    frame, is_rules = result.to_polars().rechunk(), isinstance(result, fm.Rules)
    as_text = pl.col(pl.List(frame.dtypes[0].inner)).cast(pl.List(pl.String)).list.join('","')
    flat = frame.with_columns(as_text.str.replace("(.+)", '["$1"]'))
    gc.freeze()  # Or collecting before each run empties the caches.
    writers = {"parquet": frame.write_parquet, "csv": flat.write_csv, "jsonl": frame.write_ndjson}
    for kind, write in writers.items():
        trials = {
            "ours": partial(_write, result.write, folder / f"ours.{kind}"),
            "polars": partial(_write, write, folder / f"theirs.{kind}"),
            "synced": partial(_write, write, folder / f"theirs.{kind}", sync=True),
        }
        yield kind, take_turns(trials, budget=0.3)
    by = "lift" if is_rules else "count"
    theirs = partial(frame.sort, by, descending=True)
    sorts = {"ours": lambda: result.sort(by).to_arrow(), "polars": theirs}
    yield "sort", race(sorts, budget=0.5)
    reopen, path = fm.read_rules if is_rules else fm.read_itemsets, folder / "ours.parquet"
    readers = {"ours": partial(reopen, path), "polars": partial(pl.read_parquet, path)}
    yield "reopen", race(readers, budget=0.3)
    agreed = (
        pl.read_parquet(path).equals(frame),
        reopen(path).to_polars().equals(frame),
        pl.read_csv(folder / "ours.csv", columns=[by])[by].equals(frame[by]),
        pl.scan_ndjson(folder / "ours.jsonl").select(by).collect()[by].equals(frame[by]),
        pl.Series(result.sort(by).to_arrow()[by]).equals(frame[by].sort(descending=True)),
    )
    if not all(agreed):
        raise SystemExit(f"The answers differ: {agreed}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    jobs = ("parquet", "csv", "jsonl", "sort", "reopen")
    ratios = Table("Results: times as fast as Polars", ratios=jobs)
    synced = Table("If Polars waits for the disk too", ratios=jobs[:3])
    ours = Table("Our milliseconds", ratios=())
    for case in parser.parse_args().cases or CASES:
        result = CASES[case]()
        with TemporaryDirectory() as folder:
            times = dict(_races(result, Path(folder)))
        row = {"case": case, "rows": len(result)}
        ours.rows.append(row | {job: 1e3 * times[job]["ours"].seconds for job in jobs})
        for table, peer in ((ratios, "polars"), (synced, "synced")):
            raced = {job: one for job, one in times.items() if peer in one}
            table.rows.append(
                row | {job: one[peer].seconds / one["ours"].seconds for job, one in raced.items()}
            )
    print(ratios, synced, ours, sep="\n\n")


if __name__ == "__main__":
    main()
