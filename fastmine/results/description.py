"""A summary of baskets, to check a load and to choose a threshold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmine._text import inert
from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.data.matrix import occurrences, row_spans


class TopItem(NamedTuple):
    item: Any
    n_baskets: int
    support: float


class SupportLevel(NamedTuple):
    """How many itemsets a support gives. None if they could not be counted in time."""

    support: float
    min_count: int | None  # None with groups, where each has its own.
    n_itemsets: int | None


@dataclass(frozen=True, repr=False)
class Description(Mapping[str, Any]):
    """What `Transactions.describe` found. Fields can be read by name or as in a dict."""

    n_baskets: int
    n_items: int
    n_entries: int
    total_weight: int
    n_groups: int | None
    n_empty: int
    density: float
    lengths: dict[str, float]
    top_items: list[TopItem]
    cleaned: dict[str, int]
    ladder: list[SupportLevel]

    def __iter__(self) -> Iterator[str]:
        return (field.name for field in fields(self))

    def __len__(self) -> int:
        return len(fields(self))

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain dicts and lists."""
        rows = {name: [row._asdict() for row in self[name]] for name in ("top_items", "ladder")}
        return {**self, **rows}

    def __repr__(self) -> str:
        sections = (self._sizes(), self._top_items(), self._cleaned(), self._ladder())
        return "\n\n".join("\n".join(lines) for lines in sections if len(lines) > 1)

    def _sizes(self) -> list[str]:
        rows = [("Baskets", f"{self.n_baskets:,}")]
        if self.n_empty:
            rows.append(("Empty baskets", f"{self.n_empty:,}"))
        if self.total_weight != self.n_baskets:
            rows.append(("Total weight", f"{self.total_weight:,}"))
        if self.n_groups is not None:
            rows.append(("Groups", f"{self.n_groups:,}"))
        lengths = (f"{name} {round(value, 1):,.10g}" for name, value in self.lengths.items())
        rows += [
            ("Items", f"{self.n_items:,}"),
            ("Entries", f"{self.n_entries:,}"),
            ("Density", f"{100 * self.density:.3g}%"),
            ("Basket length", ", ".join(lengths)),
        ]
        return [f"{name:<15}{value}" for name, value in rows if value]

    def _top_items(self) -> list[str]:
        rows = [(f"{count:,}", f"{share:.3g}") for _, count, share in self.top_items]
        items = ["item", *(f"{inert(str(top.item)):.60}" for top in self.top_items)]
        lines = map("  ".join, zip(_aligned([("count", "support"), *rows]), items, strict=True))
        return ["Top items", *lines] if rows else []

    def _cleaned(self) -> list[str]:
        counts = _aligned([(f"{count:,}",) for count in self.cleaned.values()])
        return ["While loading", *map(" ".join, zip(counts, map(inert, self.cleaned), strict=True))]

    def _ladder(self) -> list[str]:
        rows = [("support", "count", "itemsets")]
        rows += [
            (f"{support:g}", f"{count or 0:,}", _total(n)) for support, count, n in self.ladder
        ]
        if not self.ladder:
            return []
        if self.n_groups is None:
            return ["Itemsets by support", *_aligned(rows)]
        return ["Itemsets by support, added over the groups", *_aligned([row[::2] for row in rows])]


def _total(n_itemsets: int | None) -> str:
    if n_itemsets is None:
        return "not counted in time"
    if n_itemsets >= 10**18:
        return f"about 2^{n_itemsets.bit_length()}"
    return f"{n_itemsets:,}"


def _aligned(rows: Sequence[tuple[str, ...]]) -> list[str]:
    widths = [2 + max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["".join(map(str.rjust, row, widths)) for row in rows]


def describe(baskets: Baskets, n_top: int, ladder: list[SupportLevel]) -> Description:
    lengths = baskets.matrix.lengths
    return Description(
        n_baskets=len(baskets),
        n_items=baskets.n_items,
        n_entries=baskets.n_entries,
        total_weight=baskets.total_weight,
        n_groups=None if baskets.groups is None else len(baskets.groups),
        n_empty=len(lengths) - int(np.count_nonzero(lengths)),
        density=baskets.n_entries / max(len(baskets) * baskets.n_items, 1),
        lengths=_length_quantiles(lengths),
        top_items=_top_items(baskets, n_top),
        cleaned=dict(baskets.cleaned),
        ladder=ladder,
    )


def _length_quantiles(lengths: NDArray[np.int64]) -> dict[str, float]:
    if not len(lengths):
        return {}
    at_most = np.bincount(lengths).cumsum()
    n = len(lengths)
    low, high, p99 = at_most.searchsorted([(n + 1) // 2, n // 2 + 1, -(-99 * n // 100)]).tolist()
    return {
        "min": int(lengths.min()),
        "median": (low + high) / 2,
        "mean": float(lengths.mean()),
        "p99": p99,
        "max": len(at_most) - 1,
    }


def _item_counts(baskets: Baskets) -> NDArray[np.int64]:
    """The number of baskets that hold each item, counting weights."""
    matrix, weights = baskets.matrix, baskets.weights
    if weights is None:
        return occurrences(matrix.codes, baskets.n_items)
    counts = np.zeros(baskets.n_items, np.int64)
    for start, stop in row_spans(matrix.offsets):
        rows = matrix.slice(start, stop)
        np.add.at(counts, rows.codes, weights[start:stop].repeat(rows.lengths))
    return counts


def _top_items(baskets: Baskets, n_top: int) -> list[TopItem]:
    counts = _item_counts(baskets)
    top = np.argsort(-counts, kind="stable")[: min(n_top, np.count_nonzero(counts))]
    pairs = zip(arrow.take(baskets.labels, top).to_pylist(), counts[top].tolist(), strict=True)
    return [TopItem(item, count, count / baskets.total_weight) for item, count in pairs]
