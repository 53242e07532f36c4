"""Giving the items of a result other labels."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fastmine.data.arrow import take
from fastmine.data.labels import as_labels, is_missing, ranked
from fastmine.data.matrix import ItemMatrix, tidy
from fastmine.data.spelling import as_python
from fastmine.errors import InputError, warn
from fastmine.ingest.dataframes import whole_table
from fastmine.results.blocks import ItemsetBlock, Origin, used_labels


def relabelled(sets: ItemsetBlock, origin: Origin, mapping: Any) -> tuple[ItemsetBlock, Origin]:
    """The same itemsets under new labels, with their items in the new label order."""
    labels, recode = used_labels(origin.labels, sets.items.codes)
    in_data = labels
    if origin.labels_in_data is not None:
        in_data, _ = used_labels(origin.labels_in_data, sets.items.codes)
    names = _new_labels(as_python(labels), mapping)
    if not names:
        return sets, origin
    labels, new_codes = ranked(as_labels(names, "The new labels"), np.ones(len(names), np.bool_))
    offsets, codes, _ = tidy(sets.items.offsets, sets.items.codes.copy(), new_codes[recode])
    items = ItemMatrix(offsets, codes, labels)
    mined = origin.labels if origin.mined_labels is None else origin.mined_labels
    in_data = take(in_data, np.argsort(new_codes))
    origin = replace(origin, labels=labels, labels_in_data=in_data, mined_labels=mined)
    return replace(sets, items=items), origin


def _new_labels(labels: list[Any], mapping: Any) -> list[Any]:
    """A distinct new label for each old one, all of one type."""
    name_of = _names_by_text(_pairs(mapping), set(map(_text, labels)))
    if labels and not name_of:
        warn(f"No item was relabelled: the mapping has none of them, such as {labels[0]!r}.")
    names = [name_of.get(_text(label), label) for label in labels]
    shared = {name for name, n in Counter(map(str, names)).items() if n > 1}
    if not shared:
        return names if len(set(map(type, names))) <= 1 else list(map(str, names))
    warn(f"Different items got the same label, such as {min(shared)!r}, so theirs are added to it.")
    while shared:
        pairs = zip(map(str, names), labels, strict=True)
        names = [f"{name} ({label})" if name in shared else name for name, label in pairs]
        shared = {name for name, n in Counter(names).items() if n > 1}
    return names


def _pairs(mapping: Any) -> Iterable[tuple[Any, Any]]:
    if hasattr(mapping, "items") and not hasattr(mapping, "columns"):
        return mapping.items()
    given = f"a {type(mapping).__name__}"
    if hasattr(mapping, "__arrow_c_stream__"):
        table = whole_table(mapping)
        if table.num_columns == 2:
            return zip(*map(as_python, table.columns), strict=True)
        given = f"the columns {table.column_names}"
    raise InputError(
        f"relabel takes a dict, or a table of two columns (old labels, then new), not {given}."
    )


def _names_by_text(pairs: Iterable[tuple[Any, Any]], wanted: set[str]) -> dict[str, Any]:
    name_of: dict[str, Any] = {}
    ambiguous = set()
    for label, name in pairs:
        name = name.item() if isinstance(name, np.generic) else name
        text, is_blank = _text(label), is_missing(name) or not str(name).strip()
        if text in wanted and not is_blank and name_of.setdefault(text, name) != name:
            ambiguous.add(text)
    if ambiguous:
        warn(f"Some items have several new labels, such as {min(ambiguous)!r}. The first is used.")
    return name_of


def _text(label: Any) -> str:
    """Labels match by their text, since a file's "7" is a table's 7, or 7.0 beside a blank."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
