"""Giving the items of a result other labels."""

import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine.data.arrow import from_numpy, from_strings
from fastmine.data.matrix import ItemMatrix
from fastmine.errors import DataWarning, InputError
from fastmine.mining.rows import ItemsetBlock, Origin, used_labels


def relabelled(sets: ItemsetBlock, origin: Origin, mapping: Any) -> tuple[ItemsetBlock, Origin]:
    """The same itemsets under new labels, with their items in the new label order."""
    labels, recode = used_labels(origin.labels, sets.items.codes)
    in_data = labels
    if origin.labels_in_data is not None:
        in_data, _ = used_labels(origin.labels_in_data, sets.items.codes)
    names = _new_labels(labels.to_pylist(), mapping)
    if not names:
        return sets, origin
    order = np.array(sorted(range(len(names)), key=names.__getitem__))
    labels = _as_array([names[code] for code in order])
    codes = np.argsort(order).astype(np.int32)[recode].take(sets.items.codes)
    keys = np.repeat(np.arange(len(sets)) << 32, sets.items.lengths) | codes
    keys.sort()
    items = ItemMatrix(sets.items.offsets, keys.astype(np.int32), labels)
    origin = replace(origin, labels=labels, labels_in_data=in_data.take(from_numpy(order)))
    return replace(sets, items=items), origin


def _new_labels(labels: list[Any], mapping: Any) -> list[Any]:
    """A distinct new label for each old one, all of one type."""
    name_of = _names_by_text(_pairs(mapping), set(map(_text, labels)))
    if labels and not name_of:
        _warn(f"No item was relabelled: the mapping has none of them, such as {labels[0]!r}.")
    names = [name_of.get(_text(label), label) for label in labels]
    shared = {name for name, n in Counter(map(str, names)).items() if n > 1}
    if not shared:
        return names if len(set(map(type, names))) <= 1 else list(map(str, names))
    _warn(
        f"Different items got the same label, such as {min(shared)!r}, so theirs are added to it."
    )
    while shared:
        pairs = zip(map(str, names), labels, strict=True)
        names = [f"{name} ({label})" if name in shared else name for name, label in pairs]
        shared = {name for name, n in Counter(names).items() if n > 1}
    return names


def _pairs(mapping: Any) -> Iterable[tuple[Any, Any]]:
    is_table = hasattr(mapping, "__arrow_c_stream__") and hasattr(mapping, "columns")
    if not is_table and hasattr(mapping, "items"):
        return mapping.items()
    try:
        table = pa.table(mapping) if hasattr(mapping, "__arrow_c_stream__") else None
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"relabel cannot read the table: {error}") from error
    if table is not None and len(getattr(mapping, "columns", table.columns)) == 2:
        return zip(table.column(0).to_pylist(), table.column(1).to_pylist(), strict=True)
    given = type(mapping).__name__ if table is None else f"the columns {table.column_names}"
    raise InputError(
        f"relabel takes a dict, or a table of two columns (old labels, then new), not {given}."
    )


def _names_by_text(pairs: Iterable[tuple[Any, Any]], wanted: set[str]) -> dict[str, Any]:
    name_of: dict[str, Any] = {}
    ambiguous = set()
    for label, name in pairs:
        name = name.item() if isinstance(name, np.generic) else name
        text = _text(label)
        if text in wanted and not _is_blank(name) and name_of.setdefault(text, name) != name:
            ambiguous.add(text)
    if ambiguous:
        _warn(f"Some items have several new labels, such as {min(ambiguous)!r}. The first is used.")
    return name_of


def _text(label: Any) -> str:
    """Labels match by their text, since a file's "7" is a table's 7, or 7.0 beside a blank."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _is_blank(name: Any) -> bool:
    is_nan = isinstance(name, float) and name != name
    return name is None or is_nan or type(name).__name__ == "NAType" or not str(name).strip()


def _as_array(names: list[Any]) -> pa.Array:
    return from_strings(names) if isinstance(names[0], str) else pa.array(names)


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=5)
