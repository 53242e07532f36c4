"""fastmine against itself: across algorithms, options, threads and sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

import fastmine
from benchmarks.cases import STREAMED, Case
from benchmarks.generate import DENSE, HEAVY_TAILED, SPARSE, generate
from benchmarks.mining.measure import SETTINGS, WrongAnswer, measure, ms
from benchmarks.mining.variants import Streaming
from benchmarks.table import Table
from benchmarks.timing import race
from fastmine._threads import thread_count
from fastmine.bench.miners import Fastmine, Task
from fastmine.search.query import ALGORITHMS

# A shape, a number of baskets to grow from, and a support.
GROWING = {
    "sparse": (SPARSE, 200_000, 0.0002),
    "dense": (DENSE, 50_000, 0.2),
    "heavy-tailed": (HEAVY_TAILED, 200_000, 0.002),
}

# A forked worker is charged only for the pages that it touches, so memory needs a new process.
_NEW_PROCESS = replace(SETTINGS, start_method="spawn")


def choice(cases: Sequence[Case]) -> Iterator[Table]:
    """How close auto comes to the best of the three algorithms."""
    table = Table("Algorithms, milliseconds", ratios=("auto / best",))
    for case in cases:
        outcomes = measure(case.baskets, Task(case.min_count), list(map(Fastmine, ALGORITHMS)))
        times = {outcome.miner.algorithm: ms(outcome) for outcome in outcomes}
        best = min(times[name] for name in ALGORITHMS[1:])
        table.rows.append({"case": case.name, **times, "auto / best": times["auto"] / best})
    yield table


def top_k(cases: Sequence[Case]) -> Iterator[Table]:
    """top_k against a search that is given the threshold that top_k arrives at."""
    rows = [_top_k_row(case, k) for case in cases for k in (100, 10_000)]
    yield Table("top_k", rows, ratios=("cost",))


def _top_k_row(case: Case, k: int) -> dict:
    matrix = case.baskets.to_scipy()

    def search(**options: int) -> np.ndarray:
        return fastmine.frequent_itemsets(matrix, **options).to_arrow()["count"]

    threshold = int(np.min(search(top_k=k)))
    timings = race(
        {"top": lambda: search(top_k=k), "given": lambda: search(min_count=threshold)},
        lambda counts: np.sort(counts)[-k:].tolist(),
    )
    top, given = timings.values()
    if top.answer != given.answer:
        raise WrongAnswer(f"top_k={k} on {case.name} did not give the highest counts.")
    row = {"case": case.name, "k": k, "min count": threshold, "ms": ms(top), "given ms": ms(given)}
    return row | {"cost": top.seconds / given.seconds}


def threads(cases: Sequence[Case]) -> Iterator[Table]:
    """One thread against all, with the serial share that Amdahl's law implies."""
    n = max(thread_count(), 2)
    table = Table(f"One thread against {n}", ratios=("gain",))
    for case in cases:
        for name in ALGORITHMS:
            miners = [Fastmine(name, 1), Fastmine(name, n)]
            one, many = measure(case.baskets, Task(case.min_count), miners)
            gain = one.seconds / many.seconds
            row = {"case": case.name, "algorithm": name, "one ms": ms(one), "all ms": ms(many)}
            table.rows.append(row | {"gain": gain, "serial %": 100 * (n / gain - 1) / (n - 1)})
    yield table


def scaling(cases: Sequence[Case]) -> Iterator[Table]:
    """Time and added memory for ten times the baskets, at the same support."""
    table = Table("Ten times the baskets", ratios=("time", "memory"))
    miners = list(map(Fastmine, ALGORITHMS))
    for name in (case.name for case in cases if case.name in GROWING):
        shape, size, support = GROWING[name]
        runs = [
            measure(generate(n, shape), Task(round(support * n)), miners, _NEW_PROCESS)
            for n in (size, 10 * size)
        ]
        for small, large in zip(*runs, strict=True):
            table.rows.append(
                {
                    "case": name,
                    "algorithm": large.miner.algorithm,
                    "baskets": 10 * size,
                    "ms": ms(large),
                    "added MB": large.added_bytes / 1e6,
                    "time": large.seconds / small.seconds,
                    "memory": large.added_bytes / max(small.added_bytes, 1),
                }
            )
    yield table


def streaming(_cases: Sequence[Case]) -> Iterator[Table]:
    """stream_itemsets against a result held whole, on over 20 million itemsets."""
    table = Table("Streaming", ratios=())
    miners = {"streamed": Streaming("auto"), "in memory": Fastmine("auto")}
    task = Task(STREAMED.min_count)
    outcomes = measure(STREAMED.baskets, task, list(miners.values()), _NEW_PROCESS)
    for name, outcome in zip(miners, outcomes, strict=True):
        rows = outcome.answer.rows
        row = {
            "result": name,
            "rows": rows,
            "ms": ms(outcome),
            "M rows/s": rows / outcome.seconds / 1e6,
        }
        table.rows.append(row | {"peak MB": outcome.peak_bytes / 1e6})
    yield table
