"""Giving the items of a result other labels."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine.data.arrow import take
from fastmine.data.labels import as_labels, is_missing, ranked
from fastmine.data.matrix import occurrences
from fastmine.data.spelling import as_python
from fastmine.errors import InputError, warn
from fastmine.ingest.dataframes import whole_table
from fastmine.results.blocks import NONE_POPULAR, ItemsetBlock, Origin, Popular


def relabelled(sets: ItemsetBlock, origin: Origin, mapping: Any) -> tuple[ItemsetBlock, Origin]:
    """The same itemsets under new labels, with their items in the new label order."""
    is_used = occurrences(sets.items.codes, len(origin.labels)) > 0
    popular = origin.popular or NONE_POPULAR
    if not is_used.any():
        is_used[popular.codes] = True  # With no rules, these alone can be recommended.
    if not is_used.any():
        return sets, origin
    old_codes: Any = np.append(
        np.flatnonzero(is_used), np.unique(popular.codes[~is_used[popular.codes]])
    )
    old, n_used = as_python(take(origin.labels, old_codes)), int(is_used.sum())
    found = mapped(old, mapping, "relabel")
    names = _new_labels(old[:n_used], found[:n_used])
    names += _spare_labels(old[n_used:], found[n_used:], names)
    is_named = np.array([name is not None for name in names])
    labels, new_codes = ranked(as_labels(names, "The new labels"), is_named)
    recode = np.full(len(origin.labels), -1, np.int32)
    recode[old_codes] = new_codes
    old_codes = old_codes[is_named][np.argsort(new_codes[is_named])]
    is_kept = recode[popular.codes] >= 0
    origin = replace(
        origin,
        labels=labels,
        labels_in_data=take(_either(origin.labels_in_data, origin.labels), old_codes),
        mined_labels=_either(origin.mined_labels, origin.labels),
        categories=None if origin.categories is None else take(origin.categories, old_codes),
        popular=origin.popular
        and Popular(recode[popular.codes[is_kept]], popular.group_of[is_kept]),
    )
    return replace(sets, items=sets.items.recoded(recode, labels)), origin


def _either(first: pa.Array | None, second: pa.Array) -> pa.Array:
    return second if first is None else first


def _spare_labels(labels: list[Any], found: list[Any], taken: list[Any]) -> list[Any]:
    """For popular items that no row has. They must fit in with the others, or else get None."""
    kind, seen, names = type(taken[0]), set(taken), []
    for label, name in zip(labels, found, strict=True):
        name = label if name is None else name
        if kind is str:
            name = f"{name} ({label})" if str(name) in seen else str(name)
        names.append(name if type(name) is kind and name not in seen else None)
        seen.add(name)
    return names


def _new_labels(labels: list[Any], found: list[Any]) -> list[Any]:
    """A distinct new label for each old one, all of one type."""
    if found.count(None) == len(found):
        warn(f"No item was relabelled: the mapping has none of them, such as {labels[0]!r}.")
    names = [label if name is None else name for label, name in zip(labels, found, strict=True)]
    shared = {name for name, n in Counter(map(str, names)).items() if n > 1}
    if not shared:
        return names if len(set(map(type, names))) <= 1 else list(map(str, names))
    warn(f"Different items got the same label, such as {min(shared)!r}, so theirs are added to it.")
    while shared:
        pairs = zip(map(str, names), labels, strict=True)
        names = [f"{name} ({label})" if name in shared else name for name, label in pairs]
        shared = {name for name, n in Counter(names).items() if n > 1}
    return names


def as_dict(mapping: Any, option: str) -> dict[Any, Any]:
    """The first name that a dict or a table gives for each label."""
    return dict(reversed([*_pairs(mapping, option)]))


def mapped(labels: list[Any], mapping: Any, option: str) -> list[Any]:
    """What a dict, or a table of two columns, gives for each label. None where it gives nothing."""
    texts = list(map(_text, labels))
    return list(map(_names_by_text(_pairs(mapping, option), set(texts)).get, texts))


def _pairs(mapping: Any, option: str) -> Iterable[tuple[Any, Any]]:
    if hasattr(mapping, "items") and not hasattr(mapping, "columns"):
        return mapping.items()
    given = f"a {type(mapping).__name__}"
    if hasattr(mapping, "__arrow_c_stream__") or hasattr(mapping, "columns"):
        table = whole_table(mapping)
        if table.num_columns == 2:
            return zip(*map(as_python, table.columns), strict=True)
        given = f"the columns {table.column_names}"
    raise InputError(
        f"{option} takes a dict, or a table of two columns (old labels, then new), not {given}."
    )


def _names_by_text(pairs: Iterable[tuple[Any, Any]], wanted: set[str]) -> dict[str, Any]:
    name_of: dict[str, Any] = {}
    ambiguous = set()
    for label, name in pairs:
        if (text := _text(label)) not in wanted:
            continue
        if type(name) is not str:
            name = name.item() if isinstance(name, np.generic) else name
            name = "" if is_missing(name) else name
        if str(name).strip() and name_of.setdefault(text, name) != name:
            ambiguous.add(text)
    if ambiguous:
        warn(f"Some items have several new labels, such as {min(ambiguous)!r}. The first is used.")
    return name_of


def _text(label: Any) -> str:
    """Labels match by their text, since a file's "7" is a table's 7, or 7.0 beside a blank."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
