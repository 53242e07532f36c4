"""Results as Arrow schemas and record batches."""

import json
from base64 import b64encode
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.rows import divide_counts
from fastmine.data.arrow import allocate, from_numpy, plain, take
from fastmine.data.groups import Groups
from fastmine.data.label_lists import LabelLists
from fastmine.errors import InputError
from fastmine.results.blocks import Extras, ItemsetBlock, Origin, Tallies

FORMAT_VERSION = 2
METADATA_KEY = b"fastmine"

ITEMSET_TYPES = {"count": pa.int64(), "support": pa.float64()}
RULE_SIDES = ("antecedent", "consequent")
RULE_COUNTS = ("count", "antecedent_count", "consequent_count")
RULE_MEASURES = ("support", "confidence", "lift")

RULE_TYPES = dict.fromkeys(RULE_COUNTS, pa.int64()) | dict.fromkeys(RULE_MEASURES, pa.float64())
_COLUMNS = {"itemsets": (["items"], ITEMSET_TYPES), "rules": (RULE_SIDES, RULE_TYPES)}
_as_json = json.JSONEncoder(default=str, check_circular=False).encode


def itemset_schema(
    origin: Origin, lists: LabelLists | None = None, extras: Extras | None = None
) -> pa.Schema:
    """The columns of `Itemsets`, with metadata that lets a stored copy be reopened."""
    return _schema("itemsets", origin, lists or LabelLists(origin.labels), extras)


def itemset_batch(
    block: ItemsetBlock, origin: Origin, lists: LabelLists, schema: pa.Schema
) -> pa.RecordBatch:
    """`block` in the given `itemset_schema`. Several threads may share the last three."""
    items = lists.build(block.items.offsets, block.items.codes)
    numbers = map(as_arrow, [block.counts, supports(block, origin), *block.extras.values()])
    keys = group_columns(origin.groups, block.group_of)
    return pa.RecordBatch.from_arrays([*keys, items, *numbers], schema=schema)


def rule_schema(origin: Origin, lists: LabelLists, extras: Extras | None = None) -> pa.Schema:
    """The columns of `Rules` with the added ones, and metadata as for itemsets."""
    return _schema("rules", origin, lists, extras)


def as_arrow(column: Any) -> pa.Array:
    return column if isinstance(column, pa.Array) else from_numpy(column)


def supports(block: ItemsetBlock | Tallies, origin: Origin) -> NDArray[np.float64]:
    totals, shares = origin.totals(block.group_of), allocate(len(block), np.float64)
    if origin.groups is not None:
        return np.divide(block.counts, totals, out=shares)
    divide_counts(np.ascontiguousarray(block.counts), int(totals), shares)
    return shares


def group_columns(groups: Groups | None, group_of: NDArray[np.int32] | None) -> list[pa.Array]:
    """The key of each row's group, as one array for each name in `by=`."""
    if groups is None or group_of is None:
        return []
    return [take(plain(keys), group_of) for keys in groups.keys.columns]


def grouped_schema(groups: Groups | None, columns: dict[str, pa.DataType]) -> pa.Schema:
    """The group columns, then `columns`."""
    keys = [] if groups is None else list(groups.keys.schema)
    for key in keys:
        if key.name in columns:
            raise InputError(
                f"The group column {key.name!r} has the name of a result column. Rename it."
            )
    return pa.schema([*keys, *columns.items()])


def _schema(holds: str, origin: Origin, lists: LabelLists, extras: Extras | None) -> pa.Schema:
    description: dict[str, Any] = {
        "format": FORMAT_VERSION,
        "holds": holds,
        "n_transactions": int(origin.n_transactions),
        "settings": origin.settings,
        "groups": None if origin.groups is None else _encoded(_with_totals(origin.groups)),
    }
    if origin.popular is not None:
        items = take(origin.labels, origin.popular.codes)
        popular = pa.table({"item": items, "group": from_numpy(origin.popular.group_of)})
        description["popular"] = _encoded(popular)
    schema = _plain_schema(holds, lists.type)
    if origin.groups is not None or extras:
        added = {name: as_arrow(values[:0]).type for name, values in (extras or {}).items()}
        columns = dict(zip(schema.names, schema.types, strict=True))
        schema = grouped_schema(origin.groups, columns | added)
    return schema.with_metadata({METADATA_KEY: _as_json(description)})


@lru_cache(maxsize=16)
def _plain_schema(holds: str, item_lists: pa.DataType) -> pa.Schema:
    sides, numbers = _COLUMNS[holds]
    return pa.schema(dict.fromkeys(sides, item_lists) | numbers)


def _with_totals(groups: Groups) -> pa.Table:
    return groups.keys.append_column("count", from_numpy(groups.totals))


def _encoded(table: pa.Table) -> str:
    """An Arrow stream in Base64, since keys and labels can be of any type."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return b64encode(sink.getvalue()).decode()
