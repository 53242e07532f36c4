"""Reading baskets from files."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import Any

from fastmine.data.cleaning import Cleaning
from fastmine.data.columns import Columns
from fastmine.data.transactions import Transactions
from fastmine.errors import InputError
from fastmine.io.load import Load, Piece
from fastmine.io.options import BasketOptions, TextOptions
from fastmine.io.sources import File, open_files
from fastmine.io.stored import reopen
from fastmine.io.text_layouts import text_pieces
from fastmine.io.typed import FORMATS
from fastmine.io.typed_layouts import attribute_pieces, typed_pieces


def read_transactions(
    source: Any,
    *,
    layout: str = "auto",
    item: Any = None,
    basket: Any = None,
    by: Any = None,
    quantity: Any = None,
    weight: Any = None,
    bins: Any = None,
    sep: str | None = None,
    item_sep: str | bool | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    skip_rows: int | None = None,
    skip_columns: int | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    filesystem: Any = None,
    merge_case: bool = False,
    n_threads: int | None = None,
) -> Transactions:
    """The baskets in a path, folder, glob, list of paths or binary file object.

    Files may be delimited text, Parquet, Arrow, JSON Lines or workbooks, and may be compressed.
    `layout` is "baskets" (one per row), "long" (order lines, which need `basket` and `item`),
    "onehot" or "attributes". `item`, `basket`, `by`, `quantity` and `weight` are as in
    `Transactions.from_table`, and `bins` as in `from_attributes`.

    These are found from the first rows unless given: `sep` (a space means any run of spaces and
    tabs), `item_sep` (inside a cell that holds a whole basket; False for none), `header`,
    `skip_rows` (lines of titles), `skip_columns` (ids or counts before the items) and `decimal`.
    Where the rows leave doubt, an `InputError` says which option settles it.
    """
    columns = replace(
        Columns.named("" if item is None else item, basket, by, quantity, weight), item=item
    )
    load = Load(
        TextOptions(sep, encoding, header, skip_rows, decimal, sheet),
        BasketOptions(layout, columns, skip_columns, item_sep, bins),
        Cleaning(merge_case=merge_case, n_threads=n_threads),
    )
    with closing(open_files(source, filesystem)) as files:
        first = next(files)
        is_plain = layout in ("auto", "baskets") and not load.wanted and not merge_case
        if is_plain and first.is_alone and (saved := reopen(first)) is not None:
            return saved
        load.cleaning.text = first.format not in ("parquet", "arrow")
        every_file = chain([first], files)
        if layout == "attributes":
            baskets = load.build(attribute_pieces(first, every_file, load))
        else:
            baskets = load.build(_pieces(every_file, load))
    if baskets is None:
        raise InputError(f"{first.name} is empty{'' if first.is_alone else ', as are the others'}.")
    return baskets


def _pieces(files: Iterable[File], load: Load) -> Iterator[Piece]:
    for file in files:
        for piece in (
            typed_pieces(file, load) if file.format in FORMATS else text_pieces(file, load)
        ):
            load.n_pieces += 1
            yield piece
