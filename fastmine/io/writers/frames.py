"""Itemsets and rules as pandas frames whose item columns can be compared and hashed."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data.arrow import from_numpy
from fastmine.data.containers import tuples
from fastmine.data.matrix import ItemMatrix
from fastmine.data.spelling import as_python, as_series, as_text
from fastmine.io.writers.text_formats import as_phrases
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock, used_labels
from fastmine.results.frames import frame_of
from fastmine.results.ordering import expanded_bytes, unsorted
from fastmine.results.schemas import RULE_SIDES, group_columns

_TUPLE_BYTES, _TUPLE_ITEM_BYTES = 56, 12  # CPython's sizes, and a copy of the item's code
_FEW_LABELS = 256


def tuple_frame_bytes(rows: Any, n_columns: int) -> float:
    """The most that making a frame with tuples takes. Two more columns are at work on the way."""
    n_tuples, n_entries = len(rows), rows.n_entries
    if isinstance(rules := unsorted(rows), RuleBlock):
        n_tuples = min(2 * n_tuples, len(rules.sides))
        n_entries = min(n_entries, rules.sides.n_entries)
    columns = 8 * (n_columns + 2) * len(rows)
    return expanded_bytes(rows) + columns + _TUPLE_BYTES * n_tuples + _TUPLE_ITEM_BYTES * n_entries


def item_columns(block: ItemsetBlock | RuleBlock, form: str) -> dict[str, Any]:
    """Arrow arrays of "text", or NumPy arrays of "tuple". Rules share the sides that repeat."""
    make = _tuples if form == "tuple" else as_phrases
    if isinstance(block, ItemsetBlock):
        return {"items": make(_over_used_labels(block.items))}
    block = block.compacted()
    sides = make(_over_used_labels(block.sides.items))
    return {
        name: sides.take(from_numpy(rows) if isinstance(sides, pa.Array) else rows)
        for name, rows in zip(RULE_SIDES, (block.antecedents, block.consequents), strict=True)
    }


def row_names(block: ItemsetBlock | RuleBlock, origin: Origin) -> list[str]:
    """Such as "north: {jam, rye} => {tea}"."""
    sides = [phrases.to_pylist() for phrases in item_columns(block, "text").values()]
    names = list(map(" => ".join(["{{{}}}"] * len(sides)).format, *sides))
    if keys := [as_text(key).to_pylist() for key in group_columns(origin.groups, block.group_of)]:
        names = list(map(f"{', '.join(['{}'] * len(keys))}: {{}}".format, *keys, names))
    return [" ".join(name.splitlines()) for name in names]


def as_frame(pandas: Any, columns: dict[str, Any], block: ItemsetBlock | RuleBlock) -> Any:
    """A frame that owns its values, so that writing to it leaves `block` alone."""
    stored = [block.counts, *(one for one in block.extras.values() if isinstance(one, np.ndarray))]

    def owned(values: Any) -> Any:
        if isinstance(values, pa.Array):
            return as_series(values)
        return values.copy() if any(np.may_share_memory(values, one) for one in stored) else values

    names = list(columns)
    return frame_of(pandas, names, [owned(columns.pop(name)) for name in names])


def _tuples(items: ItemMatrix) -> NDArray[np.object_]:
    return tuples(items, as_python(items.labels))


def _over_used_labels(items: ItemMatrix) -> ItemMatrix:
    """A few rows should not pay for converting a whole catalogue."""
    if len(items.labels) <= max(len(items.codes) // 16, _FEW_LABELS):
        return items
    labels, recode = used_labels(items.labels, items.codes)
    return ItemMatrix(items.offsets, recode.take(items.codes), labels)
