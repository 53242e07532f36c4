"""Baskets that are held in one cell, as `milk;bread` or `["milk", "bread"]`."""

import json
import re

import numpy as np
import pyarrow as pa

from fastmine.data import arrow, compute as pc
from fastmine.data.matrix import offsets_of

BRACKETS = "[]"  # As a separator: each cell is a list, as JSON, Python, R or SQL writes one.

_LIST = re.compile(r"(?s)(?:frozenset\(|c(?=\(.*,))?(?:\[(.*)\]|\{(.*)\}\)?|\((.*)\))")
_ELEMENT = re.compile(r"""\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^,]+))""")
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\x[0-9a-f]{2}|\\.")
_NOTHING = ("nan", "NaN", "None", "null", "NULL")
_EMPTY = ("set()", "frozenset()", "character(0)")


def are_lists(cells: list[str]) -> bool:
    """Whether each cell is one list, and they are not merely names in brackets."""
    vectors = [cell for cell in cells if cell.startswith('c("')]  # R writes a lone item bare.
    cells = vectors or [cell for cell in cells if cell not in _EMPTY]
    are_all = all(
        _LIST.fullmatch(cell) and not re.search(r"[])}]\W*[\[({]", cell) for cell in cells
    )
    return are_all and any(re.search(r"[,'\"]|\d \d|^.\d*.$", cell) for cell in cells)


def split_items(column: pa.Array, sep: str) -> pa.Array:
    """A column of texts, or of lists of texts, as lists of the items in them."""
    if arrow.is_list(column.type):
        lengths, cells = arrow.unnested(column)
        counts, items = arrow.unnested(split_items(cells, sep))
        return arrow.lists_of(offsets_of(counts)[offsets_of(lengths)], items)
    column = arrow.plain(column).cast(pa.large_string())
    if sep == " ":
        return pc.utf8_split_whitespace(pc.utf8_trim_whitespace(column))
    if sep != BRACKETS:
        return pc.split_pattern(column, sep)
    baskets = [_elements(cell or "") for cell in column.to_pylist()]
    items = arrow.from_strings([item for basket in baskets for item in basket])
    return arrow.lists_of(offsets_of(np.array(list(map(len, baskets)), np.int64)), items)


def _elements(cell: str) -> list[str]:
    match = _LIST.fullmatch(cell.strip())
    if not match:
        return [] if cell in _EMPTY else [cell]
    inside = match[match.lastindex or 0]
    if re.fullmatch(r"[\d\s]*", inside):  # NumPy writes no commas.
        return inside.split()
    return [
        bare or _ESCAPE.sub(_unescaped, double or single)
        for double, single, bare in _ELEMENT.findall(inside)
        if not bare or bare.strip() not in ("", *_NOTHING)
    ]


def _unescaped(escape: re.Match[str]) -> str:
    text = escape[0].replace("\\x", "\\u00")
    if len(text) == 2 and text[1] not in "bfnrt":
        return text[1]
    return json.loads(f'"{text}"').encode(errors="replace").decode()
