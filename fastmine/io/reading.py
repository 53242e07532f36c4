"""Reading baskets from files."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

from fastmine.data.baskets import Baskets
from fastmine.errors import InputError
from fastmine.io.load import Load, Piece
from fastmine.io.sources import File, open_files
from fastmine.io.stored_baskets import reopen
from fastmine.io.text_layouts import text_pieces
from fastmine.io.typed import is_typed
from fastmine.io.typed_layouts import attribute_pieces, typed_pieces


def read_baskets(source: Any, load: Load, filesystem: Any) -> Baskets:
    layout, merge_case = load.baskets.layout, load.cleaning.merge_case
    with closing(open_files(source, filesystem)) as files:
        first = next(files)
        is_plain = layout in ("auto", "baskets") and not load.wanted and not merge_case
        if is_plain and first.is_alone and (saved := reopen(first)) is not None:
            return saved
        load.cleaning.text = first.format not in ("parquet", "arrow")
        every_file = chain([first], files)
        is_arff = first.format == "arff" and is_typed(first, load.text)
        if layout == "attributes" or (
            is_arff and layout == "auto" and load.baskets.columns.item is None
        ):
            baskets = load.build(attribute_pieces(first, every_file, load))
        else:
            baskets = load.build(_pieces(every_file, load))
    if baskets is None or not len(baskets):
        others = "" if first.is_alone else ", as are the others"
        is_lines = load.reading is not None and load.reading.layout == "baskets"
        hint = " Give header=False if its first line is data." if is_lines else ""
        raise InputError(f"{first.name} is empty{others}: there is no basket to read.{hint}")
    load.account.close(len(baskets), "basket", baskets.cleaned)
    return baskets


def _pieces(files: Iterable[File], load: Load) -> Iterator[Piece]:
    for file in files:
        yield from (typed_pieces if is_typed(file, load.text) else text_pieces)(file, load)
