"""Files of order lines, from two bare columns to what a chain's tills export."""

import gzip
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from pyarrow.parquet import write_table

from benchmarks.generate import ORDERS, generate

CHAIN = replace(ORDERS, n_items=68_000)


@cache
def bare(n_baskets: int) -> pl.DataFrame:
    """Consecutive order numbers, and items of up to five digits."""
    return pl.DataFrame(generate(n_baskets, ORDERS).to_order_lines())


@cache
def chain(n_baskets: int) -> pl.DataFrame:
    """Receipt numbers of 18 digits, bar codes, and four columns that are not wanted."""
    baskets, random = generate(n_baskets, CHAIN, seed=1), np.random.default_rng(1)
    orders = np.repeat(np.arange(n_baskets), np.diff(baskets.offsets))
    items = baskets.items[np.argsort(orders + random.random(len(orders)), kind="stable")]
    stores, days = random.integers(100, 1000, n_baskets)[orders], orders * 365 // n_baskets
    bar_codes = 4 * 10**12 + random.choice(10**12, CHAIN.n_items, replace=False)
    return pl.DataFrame(
        {
            "date": pl.Series(20_000 + days).cast(pl.Date),
            "store": stores,
            "order_id": stores * 10**15 + days * 10**12 + orders,
            "sku": bar_codes[items],
            "quantity": random.geometric(0.7, len(items)),
            "price": random.integers(19, 2000, CHAIN.n_items)[items] / 100,
        }
    )


def named(n_baskets: int) -> pl.DataFrame:
    """The same with order ids in text, and items by name."""
    return chain(n_baskets).with_columns(
        order_id=pl.format("R-{}", "order_id"), sku=pl.format("Article {}, 500 g", "sku")
    )


def shuffled(lines: Callable[[int], pl.DataFrame]) -> Callable[[int], pl.DataFrame]:
    return lambda n_baskets: lines(n_baskets).sample(fraction=1, shuffle=True, seed=0)


# The lines of each file, and its options as CSV.
ORDER_FILES: dict[str, tuple[Callable[[int], pl.DataFrame], dict[str, str]]] = {
    "bare.csv": (bare, {}),
    "bare-shuffled.csv": (shuffled(bare), {}),
    "bare.csv.gz": (bare, {}),
    "chain.csv": (chain, {"line_terminator": "\r\n"}),
    "chain-shuffled.csv": (shuffled(chain), {"line_terminator": "\r\n"}),
    "named.csv": (named, {"line_terminator": "\r\n", "quote_style": "non_numeric"}),
    "bare.parquet": (bare, {}),
    "chain.parquet": (chain, {}),
    "chain-shuffled.parquet": (shuffled(chain), {}),
    "named.parquet": (named, {}),
}


def write_orders(name: str, n_baskets: int, path: Path) -> None:
    lines, options = ORDER_FILES[name]
    if name.endswith(".parquet"):
        write_table(lines(n_baskets).to_arrow(), path)
    elif name.endswith(".gz"):
        with gzip.open(path, "wb", compresslevel=3) as file:
            file.write(lines(n_baskets).write_csv(**options).encode())
    else:
        lines(n_baskets).write_csv(path, **options)
