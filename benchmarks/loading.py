"""Turning data in memory into `Transactions`, beside the quickest usual way to reshape it.

    python -m benchmarks.loading [matrices] [lists] [lines] [--baskets N]

The baselines do less: they check nothing, and leave labels unsorted and repeats in.
"""

import argparse
import gc
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy.sparse import csr_matrix

from benchmarks.generate import DENSE, ORDERS, SPARSE, Baskets, generate
from benchmarks.table import Table
from benchmarks.timing import race
from fastmine import Transactions

# A name, the baskets that the input holds, our call, and the baseline's.
Trial = tuple[str, Baskets, Callable[[], Transactions], Callable[[], Any]]


def _shapes(n_baskets: int) -> dict[str, Baskets]:
    return {
        "tiny": generate(100, replace(SPARSE, n_items=50, n_patterns=10)),
        "dense": generate(n_baskets, DENSE),
        "sparse": generate(n_baskets, SPARSE),
        "many items": generate(n_baskets, replace(ORDERS, n_items=1_000_000, skew=0.3)),
    }


def matrices(n_baskets: int = 100_000) -> Iterator[Trial]:
    """The baseline is SciPy's CSR matrix, as a copy."""
    for shape, baskets in _shapes(n_baskets).items():
        csr = baskets.to_scipy()
        forms = {"CSR": csr, "CSR of floats": csr.astype(float)}
        if baskets.n_items < 1000:
            array = csr.toarray()
            forms |= {"NumPy": array, "NumPy int64": array.astype(np.int64)}
            forms |= {"pandas": pd.DataFrame(array), "Polars": pl.DataFrame(array)}
        for form, matrix in forms.items():
            ours = partial(Transactions.from_onehot, matrix)
            yield f"{shape}, {form}", baskets, ours, partial(csr_matrix, matrix, copy=True)


def lists(n_baskets: int = 100_000) -> Iterator[Trial]:
    """The baseline is PyArrow's conversion, and then its dictionary encoding."""
    for shape, baskets in _shapes(n_baskets).items():
        ints, strings = baskets.to_lists(), baskets.to_lists(strings=True)
        forms = {
            "ints": ints,
            "sets of ints": list(map(set, ints)),
            "shared strings": strings,
            "split strings": [",".join(basket).split(",") for basket in strings],
        }
        for form, rows in forms.items():
            ours = partial(Transactions.from_lists, rows)
            yield f"{shape}, {form}", baskets, ours, partial(_encode_with_arrow, rows)


def _encode_with_arrow(rows: list[Any]) -> pa.Array:
    return pa.array(rows).flatten().dictionary_encode()


def lines(n_baskets: int = 300_000) -> Iterator[Trial]:
    """The baseline is Polars' `group_by`, which collects a list of items for each order."""
    baskets = generate(n_baskets, ORDERS)
    for strings in (False, True):
        for shuffled in (False, True):
            table = baskets.to_order_lines(strings=strings, shuffled=shuffled)
            name = f"{'strings' if strings else 'ints'}, {'shuffled' if shuffled else 'grouped'}"
            yield _line_trial(name, baskets, table, basket=["order_id"])
        yield _line_trial(f"{name}, from Polars", baskets, pl.DataFrame(table), basket=["order_id"])
    table = baskets.to_order_lines()
    orders = table["order_id"].to_numpy()
    table = pa.table({"store": orders % 5000, "receipt": orders // 5000, "sku": table["sku"]})
    yield _line_trial("compound key", baskets, table, basket=["store", "receipt"])
    yield _line_trial("5,000 groups", baskets, table, basket=["receipt"], by=["store"])


def _line_trial(name: str, baskets: Baskets, table: Any, **keys: list[str]) -> Trial:
    grouped = pl.DataFrame(table).group_by(*keys["basket"], *keys.get("by", ()))
    ours = partial(Transactions.from_table, table, item="sku", **keys)
    return name, baskets, ours, partial(grouped.agg, "sku")


def measure(title: str, trials: Iterator[Trial]) -> Table:
    table = Table(title)
    for name, baskets, ours, baseline in trials:
        gc.freeze()  # Or collecting before each run walks the input, and empties the caches.
        loaded = ours()
        if (len(loaded), loaded.n_entries) != (len(baskets), len(baskets.items)):
            raise AssertionError(f"{name}: {loaded} is not what was generated")
        times = race({"ours": ours, "baseline": baseline}, rounds=5, budget=0.15)
        seconds = times["ours"].seconds
        table.rows.append(
            {
                "input": name,
                "entries": loaded.n_entries,
                "ms": 1e3 * seconds,
                "ns an entry": 1e9 * seconds / loaded.n_entries,
                "baseline ms": 1e3 * times["baseline"].seconds,
                "ratio": times["baseline"].seconds / seconds,
            }
        )
    return table


def main() -> None:
    suites = {suite.__name__: suite for suite in (matrices, lists, lines)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(suites)}; all by default")
    parser.add_argument("--baskets", type=int, help="the number of baskets in each input")
    options = parser.parse_args()
    for name in options.suites or suites:
        trials = suites[name](options.baskets) if options.baskets else suites[name]()
        print(measure(f"Loading {name}", trials), end="\n\n")


if __name__ == "__main__":
    main()
