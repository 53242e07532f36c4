"""`python -m benchmarks.memory`: what steps take, and what they expected to. It needs Linux."""

import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any
from unittest import mock

import fastmine as fm
from benchmarks.table import Table
from fastmine.bench.machine import peak_bytes, reset_peak

NAMES = [f"some product name {number:05}" for number in range(50_000)]


def itemsets(n_items: int) -> fm.Itemsets:
    return fm.frequent_itemsets([NAMES[:n_items]], min_count=1)


def rules(n_items: int) -> fm.Rules:
    return fm.association_rules([NAMES[:n_items]], min_count=1)


def baskets(n_items: int) -> fm.Transactions:
    return fm.Transactions([NAMES[:n_items], NAMES[1:3]])


# How to make the input, from one basket of how many items, and the step.
Case = tuple[Callable[[int], Any], int, Callable[[Any], Any]]

CASES: dict[str, Case] = {
    "itemsets: sort().head(10)": (itemsets, 25, lambda one: one.sort().head(10)),
    "itemsets: column": (itemsets, 25, lambda one: one.column("count")),
    "top_k=100": (baskets, 50_000, lambda one: fm.frequent_itemsets(one, top_k=100)),
    "rules: top_k=100": (baskets, 50_000, lambda one: fm.association_rules(one, top_k=100)),
    "describe(seconds=1)": (baskets, 8000, lambda one: one.describe(seconds=1)),
    "first batch on 16 threads": (
        baskets,
        40,
        lambda one: next(iter(fm.stream_itemsets(one, min_count=1, n_threads=16))),
    ),
    "itemsets: to_arrow": (itemsets, 20, lambda one: one.to_arrow()),
    "itemsets: to_pandas": (itemsets, 20, lambda one: one.to_pandas()),
    "rules: to_pandas": (rules, 17, lambda one: one.to_pandas()),
    "rules: to_polars": (rules, 17, lambda one: one.to_polars()),
    "rules: significant": (rules, 17, lambda one: one.significant()),
    "rules: evaluate": (rules, 17, lambda one: one.evaluate([NAMES[:9]])),
    "rules: recommend": (rules, 17, lambda one: one.recommend([NAMES[:3]])),
}


def measure(name: str) -> dict[str, Any]:
    make, n_items, step = CASES[name]
    step(make(10))  # Loads the kernels and the libraries.
    given = make(n_items)
    before, start = reset_peak(), time.perf_counter()
    step(given)
    seconds, added = time.perf_counter() - start, peak_bytes() - before
    estimate = _estimate(step, make(n_items))
    row = {"step": name, "items": n_items, "seconds": seconds, "added MB": added / 1e6}
    return row | {"estimate": estimate}


def _estimate(step: Callable[[Any], Any], given: Any) -> str | None:
    """The size that a refusal names, for a step that is too large for 50 MB."""
    try:
        with mock.patch.dict(os.environ, FASTMINE_MAX_MEMORY="50MB"):
            step(given)
    except fm.TooManyResults as error:
        return re.findall(r"needs \w+ (.*?) of memory", str(error))[0]
    return None


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as children:
        print(Table("Memory, from one long basket", list(children.map(measure, CASES)), ratios=()))
