"""What detection decides."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from fastmine.io.hints import spelt
from fastmine.io.sample import Row, Sample

_LAYOUT_WORDS = {
    "table": "a table",
    "baskets": "basket lines",
    "onehot": "a one-hot table",
    "counts": "a table of counts",
}


@dataclass(frozen=True)
class Reading:
    """How a file is read. `layout` is "table" where the caller picks the columns."""

    sample: Sample
    n_titles: int = 0
    header: Row | None = None
    has_units: bool = False  # In a row below the header.
    is_guess: bool = False  # The header could as well be the first row of data.
    layout: str = "table"
    n_leading: int = 0  # The columns before the items.
    item_sep: str | None = None

    @property
    def n_above(self) -> int:
        """The number of rows above the data."""
        return self.n_titles + (self.header is not None) + self.has_units

    @cached_property
    def body(self) -> Sample:
        rows, lines = self.sample.rows[self.n_above :], self.sample.lines[self.n_above :]
        return replace(self.sample, rows=rows, lines=lines, header=self.header or [])

    @property
    def is_empty(self) -> bool:
        return self.sample.is_whole and not self.sample.rows

    @property
    def baskets(self) -> list[Any]:
        """What it makes of each row of the sample, for comparing with another reading."""
        rows, sep = self.body.items(self.n_leading), self.item_sep or "\0"
        return [(self.layout, [cell.split(sep) for cell in row]) for row in rows]

    @property
    def options(self) -> dict[str, Any]:
        """The options that ask for this reading."""
        return {
            "sep": self.sample.sep,
            "skip_rows": self.sample.lines[self.n_titles] - 1,
            "header": self.header is not None,
            "skip_columns": self.n_leading,
            "item_sep": self.item_sep or False,
        }

    def options_unlike(self, other: Self) -> dict[str, Any]:
        mine, theirs = ({"layout": one.layout} | one.options for one in (self, other))
        unlike = {name: value for name, value in mine.items() if value != theirs[name]}
        return {"layout": self.layout} | unlike if self.layout == "onehot" else unlike

    def __str__(self) -> str:
        """Such as "basket lines with sep=';', header=True, skip_columns=1"."""
        shown = {name: value for name, value in self.options.items() if value or name == "header"}
        return f"{_LAYOUT_WORDS[self.layout]} with {spelt(shown)}"
