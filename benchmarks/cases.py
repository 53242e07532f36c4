"""The named inputs and thresholds. Public data sets are read from the folder `FASTMINE_DATA`."""

import gzip
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import isqrt
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from scipy.sparse import csr_matrix

from benchmarks.generate import DENSE, HEAVY_TAILED, ORDERS, SPARSE, Baskets, Shape, generate


@dataclass(frozen=True)
class Case:
    name: str
    make: Callable[[], Baskets]
    min_count: int
    easy_count: int  # A higher threshold, for work that grows faster: rules and slow libraries.

    @property
    def middling_count(self) -> int:
        return isqrt(self.min_count * self.easy_count)

    @cached_property
    def baskets(self) -> Baskets:
        return self.make()


def _public(*parts: str) -> Path:
    return Path(os.environ["FASTMINE_DATA"], *parts)


def _from_pairs(baskets: np.ndarray, items: np.ndarray) -> Baskets:
    rows, columns = (np.unique(values, return_inverse=True)[1] for values in (baskets, items))
    matrix = csr_matrix((np.ones(len(rows), np.bool_), (rows, columns)))
    return Baskets(matrix.indptr.astype(np.int64), matrix.indices, matrix.shape[1])


def _from_rows(rows: list[list]) -> Baskets:
    baskets = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    return _from_pairs(baskets, np.array([item for row in rows for item in row]))


def _fimi(name: str) -> Baskets:
    with gzip.open(_public("fimi", f"{name}.dat.gz")) as lines:
        return _from_rows([list(map(int, line.split())) for line in lines])


def _groceries() -> Baskets:
    lines = _public("as_saved", "groceries.csv").read_text().splitlines()
    return _from_rows([line.split(",") for line in lines])


def _online_retail() -> Baskets:
    types = {"InvoiceNo": pa.string(), "StockCode": pa.string(), "Quantity": pa.int64()}
    options = pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types))
    files = sorted(_public("as_saved", "online_retail").iterdir())
    table = pa.concat_tables(pyarrow.csv.read_csv(file, convert_options=options) for file in files)
    sold = table.filter(pc.field("Quantity") > 0)
    return _from_pairs(*(sold[name].to_numpy().astype(str) for name in ("InvoiceNo", "StockCode")))


STANDARD = (
    Case("chess", partial(_fimi, "chess"), 1598, 2557),
    Case("mushroom", partial(_fimi, "mushroom"), 407, 2438),
    Case("connect", partial(_fimi, "connect"), 50668, 63504),
    Case("retail", partial(_fimi, "retail"), 9, 88),
    Case("T10I4D100K", partial(_fimi, "T10I4D100K"), 20, 250),
    Case("online-retail", _online_retail, 104, 208),
)
OTHER_PUBLIC = (
    Case("groceries", _groceries, 3, 10),
    Case("BMS-WebView-1", partial(_fimi, "BMS-WebView-1"), 36, 60),
)
GENERATED = (
    Case("tiny", partial(generate, 100, replace(SPARSE, n_items=50, n_patterns=10)), 3, 5),
    Case("sparse", partial(generate, 200_000, SPARSE), 20, 400),
    Case("dense", partial(generate, 20_000, DENSE), 3000, 8000),
    Case("heavy-tailed", partial(generate, 100_000, HEAVY_TAILED), 70, 300),
    Case(
        "few-items",
        partial(generate, 500_000, replace(DENSE, n_items=20, loose_items=5)),
        2500,
        50_000,
    ),
    Case("many-items", partial(generate, 200_000, replace(ORDERS, n_items=1_000_000)), 10, 200),
    Case("large", partial(generate, 1_000_000, ORDERS), 200, 2000),
)

# Shapes that nothing was tuned to, each at a threshold that gives just over 100,000 itemsets.
HELD_OUT = tuple(
    Case(f"held-out-{i}", partial(generate, size, shape, seed=100 + i), count, 3 * count)
    for i, (size, shape, count) in enumerate(
        [
            (1_000, Shape(300, 8, 0.8, 0.5, 60, 4, 1), 2),
            (10_000, Shape(2_000, 25, 0.6, 0.6, 300, 6, 2), 22),
            (50_000, Shape(250, 70, 1.5, 0.1, 40, 10, 3), 22_000),
            (300_000, Shape(30_000, 3, 1.2, 0.9, 3_000, 3, 0.5), 10),
            (3_000, Shape(5_000, 150, 0.7, 0.4, 100, 12, 3), 113),
            (2_000_000, Shape(500, 4, 1.0, 0.5, 200, 3, 1), 213),
        ]
    )
)

# More real data, by the same rule. docs/benchmarks.md has the sources.
_REAL_COUNTS = {
    "tuned": {
        "BMS-WebView-2": 40,
        "msweb": 5,
        "income": 78,
        "letter": 83,
        "store": 2,
        "members": 5,
        "foodmart": 1,
    },
    "unseen": {  # Nothing was tuned to these.
        "plants": 2304,
        "adult": 376,
        "bike": 22,
        "epub": 4,
        "kosarak10k": 15,
        "leviathan": 66,
        "lastfm": 51,
    },
}

STREAMED = Case("streamed", partial(generate, 20_000, DENSE), 600, 3000)

SUITES = {"generated": GENERATED, "held-out": HELD_OUT}
if os.environ.get("FASTMINE_DATA"):
    SUITES = {"standard": STANDARD, "public": (*STANDARD, *OTHER_PUBLIC), **SUITES}
    for suite, counts in _REAL_COUNTS.items():
        found = [name for name in counts if _public("fimi", f"{name}.dat.gz").exists()]
        if cases := [Case(n, partial(_fimi, n), counts[n], 3 * counts[n]) for n in found]:
            SUITES[suite] = tuple(cases)
CASES = {case.name: case for suite in SUITES.values() for case in suite}
