"""Seeded baskets with planted patterns and skewed item popularity.

A basket holds items drawn independently by popularity, and a few patterns from a fixed stock,
each with some of its items left out. A seed fixes the stock, so more baskets of the same shape
and seed have about the same itemsets at the same support.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from fastmine.bench.inputs import CodedBaskets

_CHUNK_BASKETS = 100_000


@dataclass(frozen=True)
class Shape:
    n_items: int
    loose_items: float  # Independent draws in the mean basket, before repeats are merged.
    skew: float  # The item of rank r is drawn in proportion to (r + 10) ** -skew.
    spread: float  # The standard deviation of the logarithm of a basket's size.
    n_patterns: int
    pattern_length: float
    patterns_per_basket: float
    dropout: float = 0.15  # The chance that an item is left out of a pattern.


SPARSE = Shape(10_000, 6, 0.9, 0.4, n_patterns=2_000, pattern_length=4, patterns_per_basket=1.2)
DENSE = Shape(80, 40, 2.0, 0.05, n_patterns=12, pattern_length=8, patterns_per_basket=2)
HEAVY_TAILED = Shape(50_000, 11, 1.1, 1.1, n_patterns=500, pattern_length=4, patterns_per_basket=1)
ORDERS = Shape(60_000, 7, 1.0, 0.6, n_patterns=5_000, pattern_length=3.5, patterns_per_basket=1)


class Baskets(CodedBaskets):
    """Baskets that can also be written as people store them."""

    def to_order_lines(self, *, strings: bool = False, shuffled: bool = False) -> pa.Table:
        """One row of `order_id` and `sku` for each entry."""
        orders = pa.array(np.repeat(np.arange(len(self)) + 1_000_000, np.diff(self.offsets)))
        if strings:
            orders = pc.binary_join_element_wise("order", orders.cast(pa.string()), "-")
        skus = pa.array(self.names).take(self.items) if strings else self.items
        table = pa.table({"order_id": orders, "sku": skus})
        return table.take(np.random.default_rng(0).permutation(len(table))) if shuffled else table

    def write_order_lines(
        self, path: Path, *, strings: bool = False, shuffled: bool = False
    ) -> None:
        """`to_order_lines` as a CSV file with a header."""
        options = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
        table = self.to_order_lines(strings=strings, shuffled=shuffled)
        pyarrow.csv.write_csv(table, path, options)

    def write_basket_lines(self, path: Path, *, sep: str = " ", strings: bool = False) -> None:
        """One basket on each line."""
        labels = pa.array(self.names if strings else map(str, range(self.n_items)))
        with open(path, "w", newline="\n") as file:
            for start in range(0, len(self), _CHUNK_BASKETS):
                offsets = self.offsets[start : start + _CHUNK_BASKETS + 1]
                cells = labels.take(self.items[offsets[0] : offsets[-1]])
                rows = pa.LargeListArray.from_arrays(offsets - offsets[0], cells)
                file.write("\n".join(pc.binary_join(rows, sep).to_pylist()) + "\n")


def generate(n_baskets: int, shape: Shape = SPARSE, *, seed: int = 0) -> Baskets:
    """`n_baskets` baskets, none of them empty."""
    shop = _Shop(shape, np.random.default_rng(seed))
    starts = range(0, n_baskets, _CHUNK_BASKETS)
    chunks = [shop.fill(min(_CHUNK_BASKETS, n_baskets - start)) for start in starts]
    lengths, items = map(np.concatenate, zip(*chunks, strict=True))
    return Baskets(np.concatenate([[0], np.cumsum(lengths)]), items, shape.n_items)


class _Shop:
    """The popularity of items, and the stock of patterns."""

    def __init__(self, shape: Shape, random: np.random.Generator) -> None:
        self.shape, self.random = shape, random
        # Shuffled, so that an item's number says nothing about its frequency.
        self.popularity = random.permutation(_zipf(shape.n_items, shape.skew))
        self.pattern_popularity = _zipf(shape.n_patterns, 0.8)
        self.pattern_lengths = 2 + random.poisson(shape.pattern_length - 2, shape.n_patterns)
        self.pattern_ends = np.cumsum(self.pattern_lengths)
        self.pattern_items = self.draw(self.popularity, self.pattern_ends[-1])

    def draw(self, chances: NDArray[np.float64], size: int) -> NDArray[np.int64]:
        """As `random.choice`, without a binary search for each draw."""
        drawn = np.repeat(np.arange(len(chances)), self.random.multinomial(size, chances))
        self.random.shuffle(drawn)
        return drawn

    def fill(self, n_baskets: int) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """The lengths and the items of new baskets."""
        entries = [self.loose_entries(n_baskets), self.planted_entries(n_baskets)]
        keys = np.sort(np.concatenate([basket << 32 | item for basket, item in entries]))
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return np.bincount(keys >> 32), keys.astype(np.int32)

    def loose_entries(self, n_baskets: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        spread = self.shape.spread
        sizes = self.random.lognormal(-(spread**2) / 2, spread, n_baskets)
        lengths = 1 + self.random.poisson((self.shape.loose_items - 1) * sizes)
        return np.repeat(np.arange(n_baskets), lengths), self.draw(self.popularity, lengths.sum())

    def planted_entries(self, n_baskets: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        size = round(n_baskets * self.shape.patterns_per_basket)
        patterns = self.draw(self.pattern_popularity, size)
        lengths = self.pattern_lengths[patterns]
        baskets = np.repeat(self.random.integers(n_baskets, size=size), lengths)
        shifts = np.repeat(self.pattern_ends[patterns] - np.cumsum(lengths), lengths)
        items = self.pattern_items[shifts + np.arange(len(baskets))]
        kept = self.random.random(len(items)) >= self.shape.dropout
        return baskets[kept], items[kept]


def _zipf(size: int, skew: float) -> NDArray[np.float64]:
    weights = (np.arange(size) + 10.0) ** -skew
    return weights / weights.sum()
