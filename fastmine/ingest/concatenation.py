"""Several sets of baskets as one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.errors import InputError
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.ingest.encoder import Encoder
from fastmine.ingest.key_columns import Combiner
from fastmine.ingest.order_lines import BasketBuilder

Duplicates = Literal["error", "merge", "keep"]


def concatenated(parts: Sequence[Baskets], duplicates: str, n_threads: int | None) -> Baskets:
    """The parts are read again as tables of lists, which matches their labels and groups."""
    by, id_names = _shared(parts)
    has_weights = any(part.weights is not None for part in parts)
    has_customers = any(part.customers is not None for part in parts)
    batches = [_as_batch(part, has_weights, has_customers) for part in parts]
    is_merged = bool(id_names) and duplicates != "keep" and _check_ids(parts, batches, duplicates)
    roles = ColumnRoles(
        "the items",
        id_names if is_merged else (),
        by,
        weight="the weights" if has_weights else None,
        value=None if parts[0].values is None else "the values",
        customer="the customers" if has_customers else None,
    )
    builder = BasketBuilder(roles, Cleaning(n_threads=n_threads))
    for batch in batches:
        builder.add(batch)
    joined = builder.finish()
    if is_merged or not id_names:
        return joined if is_merged else replace(joined, ids=None)
    ids = _united([part.ids for part in parts])  # So far the ids are row numbers, if any.
    return replace(joined, ids=ids if joined.ids is None else ids.take(joined.ids))


def _shared(parts: Sequence[Baskets]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of the group columns and of the id columns, which all parts must have."""
    by = {() if part.groups is None else tuple(part.groups.keys.column_names) for part in parts}
    ids = {tuple(_id_columns(part)) for part in parts}
    values = {part.values is None for part in parts}
    for what, found in (("groups", by), ("ids", ids), ("values", values)):
        if len(found) > 1:
            raise InputError(f"Only some of the parts have these {what}. Load them all alike.")
    return by.pop(), ids.pop()


def _id_columns(part: Baskets) -> dict[str, pa.Array]:
    if part.ids is None or not pa.types.is_struct(part.ids.type):
        return {} if part.ids is None else {"the ids": part.ids}
    return dict(zip((field.name for field in part.ids.type), part.ids.flatten(), strict=True))


def _key_columns(part: Baskets) -> dict[str, pa.Array]:
    if part.groups is None or part.group_of is None:
        return _id_columns(part)
    keys = arrow.take(part.groups.keys, part.group_of)
    return {name: arrow.plain(keys[name]) for name in keys.column_names} | _id_columns(part)


def _as_batch(part: Baskets, has_weights: bool, has_customers: bool) -> pa.RecordBatch:
    columns = _key_columns(part) | {"the items": part.matrix.to_coded_arrow()}
    if part.values is not None:
        columns["the values"] = arrow.lists_of(part.matrix.offsets, arrow.from_numpy(part.values))
    if has_weights:
        weights = np.ones(len(part), np.int64) if part.weights is None else part.weights
        columns["the weights"] = arrow.from_numpy(weights)
    if has_customers:
        columns["the customers"] = pa.nulls(len(part)) if part.customers is None else part.customers
    return pa.record_batch(columns)


def _check_ids(parts: Sequence[Baskets], batches: list[pa.RecordBatch], duplicates: str) -> bool:
    """Whether any id is in two parts, which is an error unless they are to be merged."""
    encoders = {name: Encoder(f"Column {name!r}") for name in _key_columns(parts[0])}
    combiner, part_of = Combiner(len(encoders)), np.full(sum(map(len, parts)), -1)
    for number, (part, batch) in enumerate(zip(parts, batches, strict=True)):
        codes = combiner.combine([one.encode(batch.column(name)) for name, one in encoders.items()])
        if (is_seen := part_of[codes] >= 0).any():
            if duplicates == "merge":
                return True
            row, ids = int(is_seen.argmax()), part.ids or []
            raise InputError(
                f"Basket {ids[row].as_py()!r} is in parts {part_of[codes[row]]} and {number}. Give "
                'duplicates="merge" to make one basket of them, or "keep" to count both.'
            )
        part_of[codes] = number
    return False


def _united(ids: list[Any]) -> pa.Array:
    tables = [pa.table({"id": one}) for one in ids]
    try:
        return arrow.plain(pa.concat_tables(tables, promote_options="permissive")["id"])
    except pa.ArrowException as error:
        raise InputError(f"The parts' ids are of different types: {error!s:.200}") from error
