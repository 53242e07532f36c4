"""Reopening stored itemsets and rules. Nothing in a file is trusted."""

import os
from base64 import b64decode
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._files import PathOrFile
from fastmine._filesystems import resolve
from fastmine._memory import check_memory
from fastmine._threads import Pool
from fastmine.data.arrow import is_list, plain, to_numpy
from fastmine.data.baskets import MAX_TOTAL_WEIGHT
from fastmine.data.groups import Groups
from fastmine.data.labels import check_label_type, is_blank, ranked
from fastmine.data.matrix import ItemMatrix
from fastmine.errors import InputError
from fastmine.ingest.assemble import assemble
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.lists import read_lists
from fastmine.io.sources import open_files, reading, require
from fastmine.io.stored_format import check_seal, description_in
from fastmine.io.targets import name_of, read_back
from fastmine.results.added_columns import as_added
from fastmine.results.blocks import Extras, ItemsetBlock, Origin, Popular, RuleBlock, pick_unions
from fastmine.results.from_tables import implied_origin
from fastmine.results.matching import key_positions
from fastmine.results.schemas import ITEMSET_NUMBERS, RULE_COUNTS, RULE_MEASURES, RULE_SIDES
from fastmine.rules.batches import RULE_NUMBERS
from fastmine.rules.subset_index import first_equal_rows

_CHECKING_BYTES = 256  # For each row, beyond the table
_NO_ROOM = "Store fewer rows, or query the file with a tool that streams it, such as DuckDB."
_COLUMNS = {
    "itemsets": ("items", *ITEMSET_NUMBERS),
    "rules": (*RULE_SIDES, *RULE_COUNTS, *RULE_MEASURES),
}


def reopen_itemsets(source: PathOrFile, filesystem: Any) -> tuple[ItemsetBlock, Origin]:
    """Reopen a Parquet or Arrow file that `Itemsets.write` made, or Spark's folder."""
    with reading(name_of(source)):
        table, description = _open(source, filesystem, "itemsets")
        items = _item_matrix(table, ["items"])
        origin, group_of = _origin(table, description, items.labels)
        counts = _counts(table, "count", origin.totals(group_of))
        require(counts.all() or origin.settings.get("evaluated"), "an itemset has the count 0")
        return ItemsetBlock(items, counts, group_of, _columns_after(table, "support")), origin


def reopen_rules(source: PathOrFile, filesystem: Any) -> tuple[RuleBlock, Origin]:
    """Reopen a Parquet or Arrow file that `Rules.write` made, or Spark's folder."""
    with reading(name_of(source)):
        table, description = _open(source, filesystem, "rules")
        items = _item_matrix(table, RULE_SIDES)
        origin, group_of = _origin(table, description, items.labels)
        if "popular" in description:
            origin = _with_popular(origin, _decoded(description["popular"]))
            items = items.over(origin.labels)
        totals = origin.totals(group_of)
        counts, *of_sides = (_counts(table, name, totals) for name in RULE_COUNTS)
        possible = (counts <= np.minimum(*of_sides)) & (np.add(*of_sides) - counts <= totals)
        require(possible.all(), "a rule's counts contradict each other")
        group_of = None if group_of is None else np.tile(group_of, 2)
        sides = ItemsetBlock(items, np.concatenate(of_sides), group_of)
        extras = _columns_after(table, "lift")
        return RuleBlock(sides, *_side_rows(sides), counts, extras).compacted(), origin


def _open(source: PathOrFile, filesystem: Any, holds: str) -> tuple[pa.Table, dict[str, Any]]:
    if _is_folder(source, filesystem):
        return _plain(name_of(source), _in_parts(source, filesystem), holds)
    name, file = name_of(source), pa.BufferReader(read_back(source, filesystem))
    is_sealed = check_seal(file)
    if (signature := file.read_at(4, 0)) == b"PAR1":
        from pyarrow.parquet import ParquetFile

        table = _unpacked(ParquetFile(file, page_checksum_verification=not is_sealed), name)
    elif signature == b"ARRO":
        table = pa.ipc.open_file(file).read_all()
        check_memory(_CHECKING_BYTES * len(table), f"Reading {name}", _NO_ROOM, held=file.size())
    else:
        raise InputError(f"{name}: only {holds} saved as .parquet or .arrow can be reopened.")
    table.validate(full=True)
    description = description_in(name, table.schema, holds)
    return _plain(name, table, holds) if description is None else (table, description)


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


def _plain(name: str, table: pa.Table, holds: str) -> tuple[pa.Table, dict[str, Any]]:
    """A table that has the right columns, but no description."""
    if missing := [column for column in _COLUMNS[holds] if column not in table.column_names]:
        raise InputError(f"{name} has no column {missing[0]!r}, so it does not hold {holds}.")
    by = table.column_names[: min(map(table.column_names.index, _COLUMNS[holds]))]
    others = table.drop_columns([*by, *_COLUMNS[holds]]).column_names
    return table.select([*by, *_COLUMNS[holds], *others]), {"by": by}


def _unpacked(file: Any, name: str) -> pa.Table:
    """The table of a Parquet file, which can be a thousandth of its size. A row group tells."""
    table, n_groups = file.read_row_groups(range(min(file.num_row_groups, 1))), file.num_row_groups
    n_bytes = table.nbytes * n_groups + _CHECKING_BYTES * file.metadata.num_rows
    check_memory(n_bytes, f"Reading {name}", _NO_ROOM)
    return (
        pa.concat_tables([table, file.read_row_groups(range(1, n_groups))])
        if n_groups > 1
        else table
    )


def _origin(
    table: pa.Table, description: dict[str, Any], labels: pa.Array
) -> tuple[Origin, NDArray[np.int32] | None]:
    """The origin, and each row's group."""
    if "by" in description:
        for name, kind in ITEMSET_NUMBERS.items():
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


def _item_matrix(table: pa.Table, names: Any) -> ItemMatrix:
    """The rows of these list columns, one column after another."""
    lists = [chunk for name in names for chunk in table[name].chunks or [plain(table[name])]]
    require(all(is_list(chunk.type) for chunk in lists), "the items are not in lists")
    offsets, codes, labels = read_lists(lists)
    labels = labels if len(codes) else plain(lists[0].flatten())
    check_label_type(labels.type, "A stored list")
    items = assemble(offsets, codes, labels, Cleaning(), keep_unused=True).matrix
    is_whole = len(items.codes) == offsets[-1] and items.lengths.all()
    require(is_whole, "a list of items is empty, or has a null or a repeat")
    return items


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


def _side_rows(sides: ItemsetBlock) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The first half of `sides` and the second, each as the first row with the same items."""
    with Pool() as pool:
        rows = first_equal_rows(sides, pool)
    require((sides.counts[rows] == sides.counts).all(), "an itemset has two different counts")
    antecedents, consequents = np.split(rows, 2)
    wholes = pick_unions(sides.items, antecedents, consequents)
    require(len(wholes.codes) == len(sides.items.codes), "a rule has an item on both sides")
    return antecedents, consequents
