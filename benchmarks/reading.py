"""Reading speed: `python -m benchmarks.reading lines` or `python -m benchmarks.reading orders`.

`lines` reads basket lines, beside `pyarrow.csv.read_csv` on a table of equal size. `orders` goes
from a CSV file of order lines to itemsets, in a whole new process, beside Polars with pyfim.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.csv

import fastmine
from benchmarks.generate import DENSE, ORDERS, generate
from benchmarks.table import Table
from benchmarks.timing import race, time_once

LINE_FILES = {
    "numbers, spaces": (ORDERS, 1_000_000, {"sep": " "}),
    "names, commas": (ORDERS, 1_000_000, {"sep": ",", "strings": True}),
    "dense, spaces": (DENSE, 500_000, {"sep": " "}),
}
ORDER_FILES = {
    "grouped": {},
    "shuffled": {"shuffled": True},
    "strings": {"strings": True},
    "shuffled-strings": {"strings": True, "shuffled": True},
}

# Each takes the path and the minimum count, and answers with the number and sum of the counts.
PIPELINES = {
    "fastmine": """
import fastmine, pyarrow.compute
baskets = fastmine.read_transactions(path, basket="order_id", item="sku")
read = perf_counter()
found = fastmine.frequent_itemsets(baskets, min_count=min_count).to_arrow()
answer = len(found), pyarrow.compute.sum(found["count"]).as_py()
""",
    "polars + pyfim": """
import fim, polars
baskets = polars.scan_csv(path).group_by("order_id").agg("sku").collect()["sku"].to_list()
read = perf_counter()
found = fim.fpgrowth(baskets, supp=-min_count, report="a")
answer = len(found), sum(count for _, count in found)
""",
}
_PROCESS = """
import json, sys
from time import perf_counter
path, min_count, start = sys.argv[1], int(sys.argv[2]), perf_counter()
{pipeline}
from fastmine.bench.machine import peak_bytes
print(json.dumps([answer, read - start, peak_bytes()]))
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


def run_process(pipeline: str, path: Path, min_count: int) -> tuple[list[int], float, int]:
    """The answer, the seconds until the baskets were read, and the peak memory in bytes."""
    command = [sys.executable, "-c", _PROCESS.format(pipeline=pipeline), path, str(min_count)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def order_row(folder: Path, case: str, options: argparse.Namespace) -> dict:
    path = made(
        folder / f"orders-{options.baskets}-{case}.csv",
        lambda path: baskets_of(options.baskets, ORDERS).write_order_lines(
            path, **ORDER_FILES[case]
        ),
    )
    min_count = max(2, round(options.min_support * options.baskets))

    def best(name: str, rounds: int):
        run = partial(run_process, PIPELINES[name], path, min_count)
        return min((time_once(run, tuple) for _ in range(rounds)), key=lambda run: run.seconds)

    ours = best("fastmine", rounds=2)
    answer, reading, peak = ours.answer
    row = {"file": case, "MB": path.stat().st_size / 1e6, "itemsets": answer[0]}
    row |= {"seconds": ours.seconds, "until read": reading, "peak MB": peak / 1e6}
    if options.no_peer:
        return row
    peer = best("polars + pyfim", rounds=1)
    if peer.answer[0] != answer:
        raise SystemExit(f"The answers for {case} differ: {answer} and {peer.answer[0]}.")
    row |= {"polars + pyfim": peer.seconds, "its peak MB": peer.answer[2] / 1e6}
    return row | {"ratio": peer.seconds / ours.seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["lines", "orders"])
    parser.add_argument("--cases", nargs="+", choices=ORDER_FILES, default=list(ORDER_FILES))
    parser.add_argument("--baskets", type=int, default=3_000_000, help="about 10 lines each")
    parser.add_argument("--min-support", type=float, default=0.0001)
    parser.add_argument("--folder", type=Path, help="keep the generated files here, and reuse them")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    with nullcontext(options.folder) if options.folder else TemporaryDirectory() as scratch:
        folder = Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if options.job == "lines":
            print(Table("Basket lines", list(line_rows(folder))))
        else:
            rows = [order_row(folder, case, options) for case in options.cases]
            print(Table("Order lines to itemsets, whole process", rows))


if __name__ == "__main__":
    main()
