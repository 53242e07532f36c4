"""A summary of baskets, to check a load and to choose a threshold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmine._text import GAP, aligned, inert
from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.data.spelling import as_python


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
    """What `Transactions.describe` found. Fields can be read by name or as in a dict.

    Attributes:
        n_baskets, n_items, n_entries, total_weight, cleaned: As in `Transactions`.
        n_groups: The number of groups, or None.
        n_empty: The number of empty baskets.
        density: Entries as a share of baskets times items.
        lengths: The "min", "median", "mean", "p99" and "max" of basket lengths, without weights.
        top_items: The `item`, `n_baskets` and `support` of the most frequent, with weights.
        ladder: The exact `n_itemsets` at each `support` (0.9, 0.7, 0.5, 0.2, 0.1, 0.05...), and its
            `min_count`, which is None with groups. It runs from the first that gives an itemset to
            a count of 1, a billion itemsets, or the end of the time, where `n_itemsets` is None.

    Example:
        >>> import fastmine as fm
        >>> found = fm.Transactions([["tea", "jam"], ["tea"]]).describe(seconds=0)
        >>> found.n_items, found["lengths"]["max"], found.to_dict()["top_items"][0]
        (2, 2, {'item': 'tea', 'n_baskets': 2, 'support': 1.0})
    """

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
        """The fields as plain dicts and lists, ready for JSON."""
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
        return aligned([row for row in rows if row[1]], [False, False])

    def _top_items(self) -> list[str]:
        rows = [(f"{n:,}", f"{share:.3g}", f"{item!s:.60}") for item, n, share in self.top_items]
        return _section("Top items", ("count", "support", "item"), rows)

    def _cleaned(self) -> list[str]:
        counts = aligned([[f"{count:,}"] for count in self.cleaned.values()], [True])
        lines = (f"{GAP}{n} {inert(what)}" for n, what in zip(counts, self.cleaned, strict=True))
        return ["While loading", *lines]

    def _ladder(self) -> list[str]:
        rows = [(f"{share:g}", f"{count or 0:,}", _total(n)) for share, count, n in self.ladder]
        if self.n_groups is None:
            return _section("Itemsets by support", ("support", "count", "itemsets"), rows)
        title = "Itemsets by support, added over the groups"
        return _section(title, ("support", "itemsets"), [row[::2] for row in rows])


def _section(title: str, names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [list(map(inert, row)) for row in (names, *rows)]
    lines = aligned(cells, [name != "item" for name in names])
    return [title, *(GAP + line for line in lines)] if rows else []


def _total(n_itemsets: int | None) -> str:
    if n_itemsets is None:
        return "not counted in time"
    if n_itemsets >= 10**18:
        return f"about 2^{n_itemsets.bit_length()}"
    return f"{n_itemsets:,}"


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
    return {
        "min": int(lengths.min()),
        "median": float(np.median(lengths)),
        "mean": float(lengths.mean()),
        "p99": int(np.quantile(lengths, 0.99, method="inverted_cdf")),
        "max": int(lengths.max()),
    }


def _top_items(baskets: Baskets, n_top: int) -> list[TopItem]:
    counts = baskets.sum_by_item().astype(np.int64)
    top = np.argsort(-counts, kind="stable")[: min(n_top, np.count_nonzero(counts))]
    pairs = zip(as_python(arrow.take(baskets.labels, top)), counts[top].tolist(), strict=True)
    return [TopItem(item, count, count / baskets.total_weight) for item, count in pairs]
