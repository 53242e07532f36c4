"""The options of the readers, checked."""

import codecs
from dataclasses import dataclass
from typing import Any, Literal, get_args

from fastmine._checks import one_of, whole_number
from fastmine.errors import InputError
from fastmine.ingest.column_roles import ColumnRoles

LayoutName = Literal["auto", "baskets", "long", "onehot", "attributes"]
LAYOUTS = get_args(LayoutName)


@dataclass(frozen=True)
class TextOptions:
    """How a file is written. `None` leaves a choice to be made from the file."""

    sep: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    skip_rows: int | None = None
    decimal: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        sep = "," if self.sep is None else self.sep
        if not (isinstance(sep, str) and len(sep) == 1 and sep.isascii() and sep not in '"\r\n\0'):
            raise InputError(
                f"sep must be one ASCII character other than a quote or a line break, not {sep!r}. "
                "A space stands for any run of spaces and tabs."
            )
        if not (self.header is None or isinstance(self.header, bool)):
            raise InputError(f"header must be True, False or None, not {self.header!r}.")
        if self.skip_rows is not None:
            whole_number("skip_rows", self.skip_rows, least=0)
        if self.decimal is not None:
            one_of("decimal", self.decimal, (".", ","))
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except (LookupError, TypeError, ValueError):
            raise InputError(f"encoding={self.encoding!r} is not a known text encoding.") from None


@dataclass(frozen=True)
class BasketOptions:
    """Where a file has its baskets."""

    layout: str
    columns: ColumnRoles  # Its `item` is None unless the caller named one.
    skip_columns: int | None = None
    item_sep: str | bool | None = None
    bins: Any = None

    def __post_init__(self) -> None:
        one_of("layout", self.layout, LAYOUTS)
        has_item = self.columns.item is not None
        if self.skip_columns is not None:
            whole_number("skip_columns", self.skip_columns, least=0)
            if has_item:
                raise InputError("skip_columns= is for files with no item column. Leave it out.")
        sep = self.item_sep
        if not (sep is None or sep is False or (isinstance(sep, str) and sep)):
            raise InputError(f"item_sep must be a text, False or None, not {self.item_sep!r}.")
        if self.layout == "long" and not (has_item and self.columns.basket):
            raise InputError("layout='long' needs the names of two columns: basket= and item=.")
        if self.layout in ("onehot", "attributes") and has_item:
            raise InputError(f"layout={self.layout!r} has no column of items. Leave item= out.")
        if self.bins is not None and self.layout != "attributes":
            raise InputError("bins= needs layout='attributes'.")
