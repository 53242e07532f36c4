"""Reading speed: `python -m benchmarks.reading lines` or `python -m benchmarks.reading orders`.

`lines` reads basket lines, beside `pyarrow.csv.read_csv` on a table of equal size. `orders` goes
from a file of order lines to itemsets in a new process, beside Polars merely loading its two
columns. With `--pyfim`, Polars also groups the lines and pyfim mines them, which checks the answer.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pyarrow.csv

import fastmine
from benchmarks.generate import DENSE, ORDERS, generate
from benchmarks.order_files import ORDER_FILES, write_orders
from benchmarks.table import Table
from benchmarks.timing import race

LINE_FILES = {
    "numbers, spaces": (ORDERS, 1_000_000, {"sep": " "}),
    "names, commas": (ORDERS, 1_000_000, {"sep": ",", "strings": True}),
    "dense, spaces": (DENSE, 500_000, {"sep": " "}),
}

# What each imports off the clock, how it reads `path`, and how it then finds the answer: the number
# and the sum of the counts.
PIPELINES = {
    "fastmine": (
        "from fastmine import frequent_itemsets, read_transactions",
        "baskets = read_transactions(path, basket='order_id', item='sku')",
        "counts = frequent_itemsets(baskets, min_count=min_count).to_arrow()['count']",
    ),
    "polars": (
        "import polars",
        "getattr(polars, f'read_{format}')(path, columns=['order_id', 'sku'])",
        "counts = []",
    ),
    "pyfim": (
        "import fim, polars",
        "lines = getattr(polars, f'scan_{format}')(path).group_by('order_id').agg('sku').collect()",
        "counts = [n for _, n in fim.fpgrowth(lines['sku'].to_list(), supp=-min_count)]",
    ),
}
_PROCESS = """
import json, sys
from time import perf_counter
from fastmine.bench.machine import peak_bytes
{}
path, min_count = sys.argv[1], int(sys.argv[2])
format, start = "parquet" if path.endswith(".parquet") else "csv", perf_counter()
{}
read, read_peak = perf_counter(), peak_bytes()
{}
end, peak = perf_counter(), peak_bytes()
answer = len(counts), sum(int(str(count)) for count in counts)
print(json.dumps([end - start, read - start, peak / 1e6, read_peak / 1e6, answer]))
"""

baskets_of = cache(generate)


def made(path: Path, write: Callable[[Path], None]) -> Path:
    if not path.exists():
        write(draft := path.with_suffix(".part"))
        draft.rename(path)
    return path


def line_rows(folder: Path) -> Iterator[dict]:
    for number, (name, (shape, n_baskets, style)) in enumerate(LINE_FILES.items()):
        baskets = partial(baskets_of, n_baskets, shape)
        lines = made(
            folder / f"lines-{number}.txt",
            lambda path, b=baskets, style=style: b().write_basket_lines(path, **style),
        )
        size = lines.stat().st_size
        strings = style.get("strings", False)
        table = made(folder / f"table-{number}.csv", partial(_write_table, baskets, strings, size))
        fastmine.read_transactions(lines)
        times = race(
            {
                "ours": partial(fastmine.read_transactions, lines),
                "pyarrow": partial(pyarrow.csv.read_csv, table),
            },
            budget=0.5,
        )
        yield {
            "file": name,
            "MB": size / 1e6,
            "read_transactions MB/s": size / 1e6 / times["ours"].seconds,
            "pyarrow read_csv MB/s": table.stat().st_size / 1e6 / times["pyarrow"].seconds,
        }


def _write_table(baskets: Callable, strings: bool, size: int, path: Path) -> None:
    baskets().write_order_lines(path, strings=strings)
    with open(path, "r+b") as file:
        file.seek(size)
        file.readline()
        file.truncate(file.tell())


class Run(NamedTuple):
    seconds: float
    reading_seconds: float
    peak_mb: float
    reading_peak_mb: float
    answer: list[int]


def run_process(name: str, path: Path, min_count: int, checkout: Path | None = None) -> Run:
    command = [sys.executable, "-P", "-c", _PROCESS.format(*PIPELINES[name]), path, str(min_count)]
    variables = os.environ | {"PYTHONPATH": str(checkout or Path(fastmine.__file__).parents[1])}
    process = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=variables)
    return Run(*json.loads(process.stdout))


def order_row(folder: Path, name: str, options: argparse.Namespace) -> dict:
    write = partial(write_orders, name, options.baskets)
    path = made(folder / f"orders-{options.baskets}-{name}", write)
    min_count = max(2, round(options.min_support * options.baskets))
    run = partial(run_process, path=path, min_count=min_count)
    runs = [partial(run, "polars"), partial(run, "fastmine")]
    runs += [partial(run, "fastmine", checkout=options.against)] if options.against else []
    turns = [[one() for one in runs] for _ in range(options.rounds)]
    loading, ours, *others = map(min, zip(*turns, strict=True))
    row = {"file": name, "MB": path.stat().st_size / 1e6, "seconds": ours.seconds}
    row |= {"until read": ours.reading_seconds, "Polars' load": loading.seconds}
    row |= {"times that": ours.seconds / loading.seconds, "peak MB": ours.peak_mb}
    row |= {"MB until read": ours.reading_peak_mb, "Polars MB": loading.peak_mb}
    for other in others:
        _check_answers(name, ours, other)
        row |= {"other": other.seconds, "its read": other.reading_seconds, "its MB": other.peak_mb}
    if not options.pyfim:
        return row
    _check_answers(name, ours, peer := run("pyfim"))
    return row | {"Polars and pyfim": peer.seconds, "ratio": peer.seconds / ours.seconds}


def _check_answers(name: str, ours: Run, theirs: Run) -> None:
    if ours.answer != theirs.answer:
        raise SystemExit(f"The answers for {name} differ: {ours.answer} and {theirs.answer}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["lines", "orders"])
    parser.add_argument("--cases", nargs="+", choices=ORDER_FILES, default=list(ORDER_FILES))
    parser.add_argument("--baskets", type=int, default=3_000_000, help="about 10 lines each")
    parser.add_argument("--min-support", type=float, default=0.0001)
    parser.add_argument("--folder", type=Path, help="keep the generated files here, and reuse them")
    parser.add_argument("--against", type=Path, help="another checkout of fastmine, to run too")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pyfim", action="store_true")
    options = parser.parse_args()
    with nullcontext(options.folder) if options.folder else TemporaryDirectory() as scratch:
        folder = Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if options.job == "lines":
            print(Table("Basket lines", list(line_rows(folder))))
        else:
            rows = [order_row(folder, name, options) for name in options.cases]
            print(Table("Order lines to itemsets", rows))


if __name__ == "__main__":
    main()
