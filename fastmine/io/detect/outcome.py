"""What detection is given, what it decides, and the one rule by which it weighs a sign."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

from fastmine.io.hints import advice, doubt, spelt
from fastmine.io.read_options import BasketOptions, TextOptions, names_among, position_of
from fastmine.io.sample import Row, Sample

_LAYOUT_WORDS = {"baskets": "basket lines", "onehot": "a one-hot table", "counts": "a count table"}


class Sign(IntEnum):
    """How strongly the sample says that a row or a column is not data."""

    NONE = 0
    FAINT = 1  # It is read as data, with a warning.
    OPEN = 2  # The file is refused.
    LIKELY = 3  # It is left out, with a warning.
    SURE = 4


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
    warnings: dict[str, str] = field(default_factory=dict)  # By what each is about.

    @property
    def n_above(self) -> int:
        """The number of rows above the data."""
        return self.n_titles + (self.header is not None) + self.has_units

    @cached_property
    def body(self) -> Sample:
        rows, lines = self.sample.rows[self.n_above :], self.sample.lines[self.n_above :]
        return replace(self.sample, rows=rows, lines=lines, header=self.header or [])

    @cached_property
    def baskets(self) -> list[Any]:
        """What it makes of each row of the sample, for comparing with another reading."""
        rows, sep = self.body.items(self.n_leading), self.item_sep or "\0"
        return [(self.layout, [cell.split(sep) for cell in row]) for row in rows]

    def weigh(self, sign: Sign, seen: str, what: str, **changes: Any) -> Self:
        """Choose between this reading, which has `seen` as data, and one in which it is `what`."""
        other = replace(self, **changes) if sign else self
        if sign in (Sign.NONE, Sign.SURE):
            return other
        hints = (other.options_unlike(self), "so"), (self.options_unlike(other), "it is data")
        seen = f"{self.sample.name}: {seen} may be {what}"
        if sign is Sign.OPEN:
            raise doubt(f"{seen}.", *hints)
        chosen, done = (self, "read as data") if sign is Sign.FAINT else (other, "skipped")
        warning = f"{seen}, and was {done}. {advice(*hints)}"
        return replace(chosen, warnings=self.warnings | {what: warning})

    def options_unlike(self, other: Self) -> dict[str, Any]:
        """The options that ask for this reading in place of the `other`."""
        mine, theirs = self._options(), other._options()
        unlike = {name: value for name, value in mine.items() if value != theirs[name]}
        return {"layout": self.layout} | unlike if self.layout == "onehot" else unlike

    def _options(self) -> dict[str, Any]:
        return {
            "layout": self.layout,
            "sep": self.sample.sep,
            "skip_rows": self.sample.lines[self.n_titles] - 1,
            "header": self.header is not None,
            "skip_columns": self.n_leading,
            "item_sep": self.item_sep or False,
        }

    def __str__(self) -> str:
        """Such as "basket lines with sep=';', header=True, skip_columns=1"."""
        shown = {name: one for name, one in self._options().items() if one or name == "header"}
        return f"{_LAYOUT_WORDS.get(shown.pop('layout'), 'a table')} with {spelt(shown)}"


@dataclass(frozen=True)
class Given:
    """What is known of a file before it is looked at. Without `baskets`, it is a table."""

    options: TextOptions
    wanted: Sequence[Any]  # The columns that were named, or given by position.
    baskets: BasketOptions | None = None
    previous: Reading | None = None  # Of the file before.

    @property
    def names(self) -> list[str]:
        return names_among(self.wanted)

    @property
    def known_items(self) -> frozenset[str]:
        return self.baskets.known_items if self.baskets else frozenset()

    def positions(self, body: Sample) -> list[int]:
        return [position_of(wanted, body.names, body.name) for wanted in self.wanted]
