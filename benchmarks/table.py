"""Measurements as a table that reads well on a terminal and as Markdown."""

from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Any

from fastmine._text import figure


@dataclass
class Table:
    """Rows keyed by column name. The columns named in `ratios` get a geometric mean."""

    title: str
    rows: list[dict[str, Any]] = field(default_factory=list)
    ratios: tuple[str, ...] = ("ratio",)

    @property
    def means(self) -> dict[str, float]:
        found = {name: list(filter(_is_number, self._column(name))) for name in self.ratios}
        return {name: geometric_mean(values) for name, values in found.items() if values}

    def to_dict(self) -> dict[str, Any]:
        return {"title": self.title, "rows": self.rows, "geometric_means": self.means}

    def __str__(self) -> str:
        names = list(dict.fromkeys(name for row in self.rows for name in row))
        footer = [{names[0]: "geometric mean", **self.means}] if self.means else []
        columns = [self._drawn(name, footer) for name in names]
        lines = [f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True)]
        return "\n".join([self.title, "", *lines])

    def _column(self, name: str) -> list[Any]:
        return [row.get(name) for row in self.rows]

    def _drawn(self, name: str, footer: list[dict[str, Any]]) -> list[str]:
        """A column's heading, rule and cells, all of one width."""
        suffix = "x" if name in self.ratios else ""
        cells = [_text(row.get(name), suffix) for row in self.rows + footer]
        width = max(3, len(name), *map(len, cells))
        if any(map(_is_number, self._column(name))):
            return [text.rjust(width) for text in (name, "-" * (width - 1) + ":", *cells)]
        return [text.ljust(width) for text in (name, "-" * width, *cells)]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _text(value: Any, suffix: str) -> str:
    if not _is_number(value):
        return "" if value is None else str(value)
    return figure(value) + suffix
