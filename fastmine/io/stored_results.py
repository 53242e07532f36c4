"""Reopening stored itemsets and rules. Nothing in a file is trusted."""

from base64 import b64decode
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._files import PathOrFile
from fastmine._memory import check_memory
from fastmine._threads import Pool
from fastmine.data.arrow import is_list, plain, to_numpy
from fastmine.data.baskets import MAX_TOTAL_WEIGHT
from fastmine.data.groups import Groups
from fastmine.data.labels import check_label_type
from fastmine.data.matrix import ItemMatrix
from fastmine.errors import InputError
from fastmine.ingest.assemble import assemble
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.lists import read_lists
from fastmine.io.sources import reading, require
from fastmine.io.stored_format import check_seal, description_in
from fastmine.io.targets import name_of, read_back
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock, pick_unions
from fastmine.results.matching import key_positions
from fastmine.results.schemas import RULE_COUNTS, RULE_SIDES
from fastmine.rules.measures import MEASURES
from fastmine.rules.subset_index import first_equal_rows

_CHECKING_BYTES = 256  # For each row, beyond the table
_NO_ROOM = "Store fewer rows, or query the file with a tool that streams it, such as DuckDB."


def reopen_itemsets(source: PathOrFile, filesystem: Any) -> tuple[ItemsetBlock, Origin]:
    """Reopen a Parquet or Arrow file that `Itemsets.write` made."""
    with reading(name_of(source)):
        table, description = _open(source, filesystem, "itemsets")
        items = _item_matrix(table, ["items"])
        origin, group_of = _origin(table, description, items.labels)
        counts = _counts(table, "count", origin.totals(group_of))
        require(counts.all(), "an itemset has the count 0")
        return ItemsetBlock(items, counts, group_of), origin


def reopen_rules(source: PathOrFile, filesystem: Any) -> tuple[RuleBlock, Origin]:
    """Reopen a Parquet or Arrow file that `Rules.write` made."""
    with reading(name_of(source)):
        table, description = _open(source, filesystem, "rules")
        items = _item_matrix(table, RULE_SIDES)
        origin, group_of = _origin(table, description, items.labels)
        totals = origin.totals(group_of)
        counts, *of_sides = (_counts(table, name, totals) for name in RULE_COUNTS)
        possible = (counts <= np.minimum(*of_sides)) & (np.add(*of_sides) - counts <= totals)
        require(possible.all(), "a rule's counts contradict each other")
        group_of = None if group_of is None else np.tile(group_of, 2)
        sides = ItemsetBlock(items, np.concatenate(of_sides), group_of)
        added = table.column_names[table.column_names.index("lift") + 1 :]
        known = [name for name in added if name in (*MEASURES, "p_adjusted")]
        extras = {name: _numbers(table, name, pa.float64()) for name in known}
        return RuleBlock(sides, *_side_rows(sides), counts, extras).compacted(), origin


def _open(source: PathOrFile, filesystem: Any, holds: str) -> tuple[pa.Table, dict[str, Any]]:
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
    if description is None:
        raise InputError(f"{name} has no fastmine metadata, so it does not hold saved {holds}.")
    return table, description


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
    n, settings = description["n_transactions"], description["settings"]
    require(type(n) is int and 0 <= n <= MAX_TOTAL_WEIGHT, "the number of baskets is impossible")
    require(isinstance(settings, dict), "the settings have no names")
    if description["groups"] is None:
        return Origin(labels, n, None, settings), None
    stored = pa.ipc.open_stream(b64decode(description["groups"], validate=True)).read_all()
    stored.validate(full=True)
    groups = Groups(stored.drop_columns("count"), _counts(stored, "count", n))
    require(groups.keys.num_columns, "the groups have no keys")
    group_of = key_positions(table, groups.keys)
    require((group_of < len(groups)).all(), "a row is in an unknown group")
    return Origin(labels, n, groups, settings), group_of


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
