"""Reopening stored itemsets and rules. Nothing in a file is trusted."""

import os
from base64 import b64decode
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._files import PathOrFile
from fastmine._filesystems import resolve
from fastmine._kernels.rules.stored import note_counts
from fastmine._memory import check_memory
from fastmine._threads import Pool
from fastmine.data.arrow import allocate, plain, to_numpy
from fastmine.data.baskets import MAX_TOTAL_WEIGHT
from fastmine.data.groups import Groups
from fastmine.data.labels import is_blank, ranked
from fastmine.data.matrix import ItemMatrix
from fastmine.errors import InputError
from fastmine.ingest.key_columns import Codes, Combiner
from fastmine.io.sources import open_files, reading, require
from fastmine.io.stored_format import check_seal, description_in
from fastmine.io.stored_lists import ItemsetLists, RuleLists
from fastmine.io.targets import name_of, read_back
from fastmine.results.added_columns import as_added
from fastmine.results.blocks import (
    BATCH_ROWS,
    Extras,
    ItemsetBlock,
    Origin,
    Popular,
    RuleBlock,
)
from fastmine.results.from_tables import implied_origin
from fastmine.results.matching import key_positions
from fastmine.results.schemas import ITEMSET_TYPES, RULE_COUNTS, RULE_MEASURES, RULE_SIDES
from fastmine.rules.batches import RULE_NUMBERS

Part = Callable[[list[str]], pa.Table]  # Reads these columns of some rows.

_CHECKING_BYTES = 160  # For each row, beyond the table
_NO_ROOM = "Store fewer rows, or query the file with a tool that streams it, such as DuckDB."
_COLUMNS = {
    "itemsets": ("items", *ITEMSET_TYPES),
    "rules": (*RULE_SIDES, *RULE_COUNTS, *RULE_MEASURES),
}


def reopen_itemsets(source: PathOrFile, filesystem: Any) -> tuple[ItemsetBlock, Origin]:
    """Reopen a Parquet or Arrow file that `Itemsets.write` made, or Spark's folder."""
    with reading(name_of(source)):
        lists = ItemsetLists()
        table, description = _read(source, filesystem, "itemsets", lists.coded)
        items = lists.matrix(table["items"])
        origin, group_of = _origin(table, description, items.labels)
        counts = _counts(table, "count", origin.totals(group_of))
        require(counts.all() or origin.settings.get("evaluated"), "an itemset has the count 0")
        return ItemsetBlock(items, counts, group_of, _columns_after(table, "support")), origin


def reopen_rules(source: PathOrFile, filesystem: Any) -> tuple[RuleBlock, Origin]:
    """Reopen a Parquet or Arrow file that `Rules.write` made, or Spark's folder."""
    with reading(name_of(source)):
        lists = RuleLists()
        table, description = _read(source, filesystem, "rules", lists.coded)
        items, rows = lists.sides([table[name] for name in RULE_SIDES])
        origin, group_of = _origin(table, description, items.labels)
        if "popular" in description:
            origin = _with_popular(origin, _decoded(description["popular"]))
            items = items.over(origin.labels)
        totals = origin.totals(group_of)
        counts, *of_sides = (_counts(table, name, totals) for name in RULE_COUNTS)
        possible = (counts <= np.minimum(*of_sides)) & (np.add(*of_sides) - counts <= totals)
        require(possible.all(), "a rule's counts contradict each other")
        sides = ItemsetBlock(items, allocate(len(items), np.int64))
        if group_of is not None:
            sides, rows = _in_groups(items, rows, group_of)
        sides.counts.fill(-1)
        for of_side, its_counts in zip(rows, of_sides, strict=True):
            is_agreed = note_counts(of_side, its_counts, sides.counts)
            require(is_agreed, "an itemset has two different counts")
        return RuleBlock(sides, rows[0], rows[1], counts, _columns_after(table, "lift")), origin


def _in_groups(
    items: ItemMatrix, rows: list[Codes], group_of: Codes
) -> tuple[ItemsetBlock, list[Codes]]:
    """A side for each itemset and group that the rules have, and the rules' rows of those."""
    pairs = Combiner(2)
    rows = [pairs.combine([group_of, of_side]) for of_side in rows]
    n_sides = int(max(of_side.max(initial=-1) for of_side in rows)) + 1
    groups, itemsets = pairs.split(np.arange(n_sides, dtype=np.int32))
    return ItemsetBlock(items.take(itemsets), np.empty(n_sides, np.int64), groups), rows


def _read(
    source: PathOrFile, filesystem: Any, holds: str, coded: Callable[[pa.Table], pa.Table]
) -> tuple[pa.Table, dict[str, Any]]:
    """The rows, whose lists are `coded` a part at a time on all threads, and their description."""
    name = name_of(source)
    schema, n_rows, parts = _open(source, filesystem, holds)
    if (description := description_in(name, schema, holds)) is None:
        names, description = _plain(name, schema.names, holds)
    else:
        names = schema.names
    # Measures follow from the counts. Without a description, they tell the number of baskets.
    unused = () if "by" in description else {*RULE_MEASURES} & {*_COLUMNS[holds]}

    def read(part: Part) -> pa.Table:
        table = part([one for one in names if one not in unused])
        table.validate(full=True)
        if part is parts[0]:  # A file can be a thousandth of the size of its rows.
            n_bytes = table.nbytes * len(parts) + _CHECKING_BYTES * n_rows
            check_memory(n_bytes, f"Reading {name}", _NO_ROOM)
        return coded(table)

    with Pool() as pool:
        table = pa.concat_tables(pool.map(read, parts))
    nothing = pa.nulls(len(table))
    columns = [nothing if one in unused else table[one] for one in names]
    return pa.Table.from_arrays(columns, names), description


def _open(source: PathOrFile, filesystem: Any, holds: str) -> tuple[pa.Schema, int, list[Part]]:
    """The schema, the number of rows, and one part or more."""
    if _is_folder(source, filesystem):
        return _cut(_in_parts(source, filesystem).replace_schema_metadata())
    content = pa.py_buffer(read_back(source, filesystem))
    is_sealed = check_seal(file := pa.BufferReader(content))
    if (signature := file.read_at(4, 0)) == b"PAR1":
        return _row_groups(content, has_page_checks=not is_sealed)
    if signature == b"ARRO":
        return _cut(pa.ipc.open_file(file).read_all())
    raise InputError(
        f"{name_of(source)}: only {holds} saved as .parquet or .arrow can be reopened."
    )


def _cut(table: pa.Table) -> tuple[pa.Schema, int, list[Part]]:
    table.validate()
    batches = table.to_batches(BATCH_ROWS)
    parts = [pa.Table.from_batches([batch]) for batch in batches] or [table]
    return table.schema, len(table), [part.select for part in parts]


def _row_groups(content: pa.Buffer, *, has_page_checks: bool) -> tuple[pa.Schema, int, list[Part]]:
    from pyarrow.parquet import ParquetFile

    def read(groups: list[int], names: list[str]) -> pa.Table:
        own = ParquetFile(
            pa.BufferReader(content),
            metadata=file.metadata,
            read_dictionary=labels,
            page_checksum_verification=has_page_checks,
        )
        return own.read_row_groups(groups, names, use_threads=False).select(names)

    file = ParquetFile(pa.BufferReader(content))
    leaves = [leaf for leaf in file.schema if leaf.max_repetition_level]
    labels = [leaf.path for leaf in leaves if leaf.logical_type.type == "STRING"]
    groups = [[number] for number in range(file.num_row_groups)] or [[]]
    return file.schema_arrow, file.metadata.num_rows, [partial(read, one) for one in groups]


def _is_folder(source: PathOrFile, filesystem: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    filesystem, path = resolve(source, filesystem)
    return (
        filesystem.get_file_info(path).type.name == "Directory"
        if filesystem
        else os.path.isdir(path)
    )


def _in_parts(folder: PathOrFile, filesystem: Any) -> pa.Table:
    """The rows of a folder that Spark wrote. Its `store=north/` folders are groups, so go first."""
    from fastmine.io.tables import read_table

    with closing(open_files(folder, filesystem)) as files:
        keys = list(next(files).partitions)
    table = read_table(folder, filesystem=filesystem)
    return table.select([*keys, *table.drop_columns(keys).column_names])


def _plain(name: str, names: list[str], holds: str) -> tuple[list[str], dict[str, Any]]:
    """The order of the columns of a table that has no description, and what stands in for it."""
    if missing := [column for column in _COLUMNS[holds] if column not in names]:
        raise InputError(f"{name} has no column {missing[0]!r}, so it does not hold {holds}.")
    by = names[: min(map(names.index, _COLUMNS[holds]))]
    others = [column for column in names[len(by) :] if column not in _COLUMNS[holds]]
    return [*by, *_COLUMNS[holds], *others], {"by": by}


def _origin(
    table: pa.Table, description: dict[str, Any], labels: pa.Array
) -> tuple[Origin, NDArray[np.int32] | None]:
    """The origin, and each row's group."""
    if "by" in description:
        for name, kind in ITEMSET_TYPES.items():
            _numbers(table, name, kind)
        return implied_origin(table, description["by"], labels)
    n, settings = description["n_transactions"], description["settings"]
    require(type(n) is int and 0 <= n <= MAX_TOTAL_WEIGHT, "the number of baskets is impossible")
    require(isinstance(settings, dict), "the settings have no names")
    if description["groups"] is None:
        return Origin(labels, n, None, settings), None
    stored = _decoded(description["groups"])
    groups = Groups(stored.drop_columns("count"), _counts(stored, "count", n))
    require(groups.keys.num_columns, "the groups have no keys")
    group_of = key_positions(table, groups.keys)
    require((group_of < len(groups)).all(), "a row is in an unknown group")
    return Origin(labels, n, groups, settings), group_of


def _decoded(text: str) -> pa.Table:
    table = pa.ipc.open_stream(b64decode(text, validate=True)).read_all()
    table.validate(full=True)
    return table


def _with_popular(origin: Origin, popular: pa.Table) -> Origin:
    items, group_of = (
        plain(popular["item"]).cast(origin.labels.type),
        _numbers(popular, "group", pa.int32()),
    )
    is_sound = (np.diff(group_of, prepend=0, append=len(origin.groups or [0]) - 1) >= 0).all()
    require(is_sound and not is_blank(items).any(), "its popular items are out of order")
    together = pa.concat_arrays([items, origin.labels])
    labels, codes = ranked(together, np.ones(len(together), np.bool_))
    return replace(origin, labels=labels, popular=Popular(codes[: len(items)], group_of))


def _columns_after(table: pa.Table, last: str) -> Extras:
    added = table.column_names[table.column_names.index(last) + 1 :]
    extras = {name: as_added(name, table[name], len(table)) for name in added}
    for name in extras.keys() & {*RULE_NUMBERS, "p_adjusted"}:
        require(isinstance(extras[name], np.ndarray), f"{name} is not all numbers")
    return extras


def _numbers(table: pa.Table, name: str, kind: pa.DataType) -> NDArray[Any]:
    column = table[name]
    require(column.type == kind and not column.null_count, f"{name} is not all {kind}")
    return to_numpy(plain(column))


def _counts(table: pa.Table, name: str, totals: Any) -> NDArray[np.int64]:
    counts = _numbers(table, name, pa.int64())
    require(((counts >= 0) & (counts <= totals)).all(), f"{name} is not a number of its baskets")
    return counts
