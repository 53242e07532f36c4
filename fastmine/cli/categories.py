"""The options that name a table of the items' categories."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from fastmine.cli.options import Decorator, bundle, read_baskets, read_mapping

if TYPE_CHECKING:
    from fastmine.api.rules import Rules
    from fastmine.api.transactions import Transactions

_PURPOSES = {
    "aggregate": "Replace each item by its category.",
    "across": "Keep only rules whose sides have no category in common.",
    "within": "Test only pairs of one category.",
    "categories": "Add the categories of each side as columns.",
}


def category_options(*names: str) -> Decorator:
    """The command gets `hierarchy`, the fields of a `Hierarchy`."""
    return bundle(
        "hierarchy",
        *(click.option(f"--{name}", metavar="FILE", help=_PURPOSES[name]) for name in names),
        click.option(
            "--category-columns",
            nargs=2,
            metavar="ITEM CATEGORY",
            help="Those two columns of the file, if it has more.",
        ),
        section="Categories",
    )


@dataclass(frozen=True)
class Hierarchy:
    reading: dict[str, Any]
    aggregate: str | None = None
    across: str | None = None
    within: str | None = None
    categories: str | None = None
    category_columns: tuple[str, str] | None = None

    @property
    def files(self) -> list[str]:
        return [path for name in _PURPOSES if (path := getattr(self, name))]

    @property
    def search(self) -> dict[str, Any]:
        """The options that go to the library's search."""
        paths = {"across": self.across, "within": self.within}
        return {name: self._read(path) for name, path in paths.items() if path}

    def baskets(self, files: tuple[str, ...], n_threads: int | None) -> "Transactions":
        baskets = read_baskets(files, self.reading, n_threads)
        return baskets.aggregate(self._read(self.aggregate)) if self.aggregate else baskets

    def shown(self, rules: "Rules") -> "Rules":
        return rules.with_categories(self._read(self.categories)) if self.categories else rules

    def _read(self, path: str) -> Any:
        return read_mapping(path, self.category_columns, self.reading, "--category-columns")
