"""Results as Arrow schemas and record batches."""

import json
from base64 import b64encode
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data.arrow import allocate, from_numpy, plain
from fastmine.data.groups import Groups
from fastmine.data.label_lists import LabelLists
from fastmine.errors import InputError
from fastmine.results.blocks import ItemsetBlock, Origin, Tallies

FORMAT_VERSION = 2
METADATA_KEY = b"fastmine"

ITEMSET_NUMBERS = {"count": pa.int64(), "support": pa.float64()}
RULE_SIDES = ("antecedent", "consequent")
RULE_COUNTS = ("count", "antecedent_count", "consequent_count")
RULE_MEASURES = ("support", "confidence", "lift")


def itemset_schema(origin: Origin, lists: LabelLists | None = None) -> pa.Schema:
    """The columns of `Itemsets`, with metadata that lets a stored copy be reopened."""
    lists = lists or LabelLists(origin.labels)
    return _schema("itemsets", {"items": lists.type, **ITEMSET_NUMBERS}, origin)


def itemset_batch(
    block: ItemsetBlock, origin: Origin, lists: LabelLists, schema: pa.Schema
) -> pa.RecordBatch:
    """`block` in the given `itemset_schema`. Several threads may share the last three."""
    items = lists.build(block.items.offsets, block.items.codes)
    numbers = [from_numpy(block.counts), from_numpy(supports(block, origin))]
    keys = group_columns(origin.groups, block.group_of)
    return pa.RecordBatch.from_arrays([*keys, items, *numbers], schema=schema)


def rule_schema(origin: Origin, lists: LabelLists, extras: Iterable[str] = ()) -> pa.Schema:
    """The columns of `Rules` with the added measures `extras`, and metadata as for itemsets."""
    columns = dict.fromkeys(RULE_SIDES, lists.type) | dict.fromkeys(RULE_COUNTS, pa.int64())
    return _schema(
        "rules", columns | dict.fromkeys([*RULE_MEASURES, *extras], pa.float64()), origin
    )


def itemset_numbers(sets: ItemsetBlock | Tallies, origin: Origin, name: str) -> NDArray[Any]:
    """One of `ITEMSET_NUMBERS`."""
    return sets.counts if name == "count" else supports(sets, origin)


def supports(block: ItemsetBlock | Tallies, origin: Origin) -> NDArray[np.float64]:
    totals = origin.totals(block.group_of)
    return np.divide(block.counts, totals, out=allocate(len(block), np.float64))


def group_columns(groups: Groups | None, group_of: NDArray[np.int32] | None) -> list[pa.Array]:
    """The key of each row's group, as one array for each name in `by=`."""
    if groups is None or group_of is None:
        return []
    return [plain(keys).take(from_numpy(group_of)) for keys in groups.keys.columns]


def grouped_schema(groups: Groups | None, columns: dict[str, pa.DataType]) -> pa.Schema:
    """The group columns, then `columns`."""
    keys = [] if groups is None else list(groups.keys.schema)
    for key in keys:
        if key.name in columns:
            raise InputError(
                f"The group column {key.name!r} has the name of a result column. Rename it."
            )
    return pa.schema([*keys, *columns.items()])


def _schema(holds: str, columns: dict[str, pa.DataType], origin: Origin) -> pa.Schema:
    description: dict[str, Any] = {
        "format": FORMAT_VERSION,
        "holds": holds,
        "n_transactions": int(origin.n_transactions),
        "settings": origin.settings,
        "groups": None if origin.groups is None else _encoded(origin.groups),
    }
    metadata = {METADATA_KEY: json.dumps(description, default=str)}
    return grouped_schema(origin.groups, columns).with_metadata(metadata)


def _encoded(groups: Groups) -> str:
    """The keys and then the totals, as an Arrow stream in Base64: keys can be of any type."""
    table = groups.keys.append_column("count", from_numpy(groups.totals))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return b64encode(sink.getvalue()).decode()
