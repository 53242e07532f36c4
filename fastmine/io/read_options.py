"""The options of the readers, checked."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from fastmine._checks import one_of, whole_number
from fastmine._kernels.text.split import MAX_SEP_BYTES
from fastmine.data.names import find_column
from fastmine.errors import InputError
from fastmine.ingest.column_roles import ColumnRoles

LayoutName = Literal["auto", "baskets", "long", "onehot", "counts", "attributes"]
LAYOUTS = get_args(LayoutName)
MATRICES = ("onehot", "counts")  # The layouts with a column for each item.


@dataclass(frozen=True)
class TextOptions:
    """How a file is written. `None` leaves a choice to be made from the file."""

    sep: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    skip_rows: int | None = None
    decimal: str | None = None
    sheet: str | None = None
    escape: str | None = None

    def __post_init__(self) -> None:
        sep = "," if self.sep is None else self.sep
        is_text = isinstance(sep, str) and re.fullmatch('[^"\r\n\0\ud800-\udfff]+', sep)
        if not is_text or len(sep.encode()) > MAX_SEP_BYTES:
            raise InputError(
                f"sep must be a text of 1 to {MAX_SEP_BYTES} bytes with no quote or line break, "
                f"not {sep!r}. A space stands for any run of spaces and tabs."
            )
        if self.escape is not None:
            one_of("escape", self.escape, ('"', "\\"))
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
    item_sep: str | Literal[False] | None = None
    bins: Any = None
    known_items: frozenset[str] = frozenset()
    bare_rows: str | None = None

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
        if self.bare_rows is not None:
            one_of("bare_rows", self.bare_rows, ("keep", "skip"))
        if self.bins is not None and self.layout != "attributes":
            raise InputError("bins= needs layout='attributes'.")
        if self.layout == "long" and not (has_item and self.columns.basket):
            raise InputError("layout='long' needs the names of two columns: basket= and item=.")
        if self.layout in (*MATRICES, "attributes") and has_item:
            raise InputError(f"layout={self.layout!r} has no column of items. Leave item= out.")


def is_position(wanted: Any) -> bool:
    return type(wanted) is int or (isinstance(wanted, str) and wanted.isdecimal())


def position_of(wanted: Any, names: Sequence[str], place: str) -> int:
    """Where a column stands, given by its name or by its position from 0."""
    if is_position(wanted) and wanted not in names and 0 <= int(wanted) < len(names):
        return int(wanted)
    return find_column(wanted, names, place=place)


def names_among(wanted: Sequence[Any]) -> list[str]:
    """The columns that are given by a name that a header could hold."""
    names = (name for name in wanted if isinstance(name, str) and not is_position(name))
    return [name for name in names if not re.fullmatch(r"column_\d+", name)]
