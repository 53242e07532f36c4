"""Reopening stored itemsets and rules. Nothing in a file is trusted."""

import json
import os
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._files import FilePath
from fastmine._threads import Pool
from fastmine.data.arrow import is_list, plain, to_numpy, unnested
from fastmine.data.baskets import MAX_TOTAL_WEIGHT
from fastmine.data.groups import Groups
from fastmine.data.labels import check_label_type
from fastmine.data.matrix import ItemMatrix, offsets_of
from fastmine.errors import InputError
from fastmine.ingest.assemble import assemble
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.encoder import Encoder
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock, pick_unions
from fastmine.results.matching import key_positions
from fastmine.results.schemas import (
    FORMAT_VERSION,
    METADATA_KEY,
    RULE_COUNTS,
    RULE_SIDES,
)
from fastmine.rules.measures import MEASURES
from fastmine.rules.subset_index import first_equal_rows


def reopen_itemsets(path: FilePath) -> tuple[ItemsetBlock, Origin]:
    """Reopen a Parquet or Arrow file that `Itemsets.write` made."""
    with _reading(path):
        table, description = _open(path, "itemsets")
        items = _item_matrix(table, ["items"])
        origin, group_of = _origin(table, description, items.labels)
        counts = _counts(table, "count", origin.totals(group_of))
        _require(counts.all(), "an itemset has the count 0")
        return ItemsetBlock(items, counts, group_of), origin


def reopen_rules(path: FilePath) -> tuple[RuleBlock, Origin]:
    """Reopen a Parquet or Arrow file that `Rules.write` made."""
    with _reading(path):
        table, description = _open(path, "rules")
        items = _item_matrix(table, RULE_SIDES)
        origin, group_of = _origin(table, description, items.labels)
        totals = origin.totals(group_of)
        counts, *of_sides = (_counts(table, name, totals) for name in RULE_COUNTS)
        possible = (counts <= np.minimum(*of_sides)) & (np.add(*of_sides) - counts <= totals)
        _require(possible.all(), "a rule's counts contradict each other")
        group_of = None if group_of is None else np.tile(group_of, 2)
        sides = ItemsetBlock(items, np.concatenate(of_sides), group_of)
        added = table.column_names[table.column_names.index("lift") + 1 :]
        known = [name for name in added if name in (*MEASURES, "p_adjusted")]
        extras = {name: _numbers(table, name, pa.float64()) for name in known}
        return RuleBlock(sides, *_side_rows(sides), counts, extras).compacted(), origin


@contextmanager
def _reading(path: FilePath) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise InputError(f"Cannot read {path}: {reason.rstrip('.')}.") from error
    except (pa.ArrowException, KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read {path}: it is damaged ({error}).") from error


def _require(is_sound: Any, fault: str) -> None:
    if not is_sound:
        raise ValueError(fault)


def _open(path: FilePath, holds: str) -> tuple[pa.Table, dict[str, Any]]:
    if not isinstance(path, str | os.PathLike):
        raise InputError("give the path of a file")
    path = os.path.expanduser(path)
    with open(path, "rb") as file:
        magic = file.read(4)
    with pa.OSFile(path) as source:
        if magic == b"PAR1":
            from pyarrow.parquet import ParquetFile

            table = ParquetFile(source, page_checksum_verification=True).read()
        elif magic == b"ARRO":
            table = pa.ipc.open_file(source).read_all()
        else:
            raise InputError(f"only {holds} saved as .parquet or .arrow can be reopened")
    table.validate(full=True)
    if METADATA_KEY not in (table.schema.metadata or {}):
        raise InputError(f"it has no fastmine metadata, so it does not hold saved {holds}")
    description = json.loads(table.schema.metadata[METADATA_KEY])
    if description["format"] != FORMAT_VERSION:
        raise InputError(
            f"it has format version {description['format']}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade fastmine"
        )
    if description["holds"] != holds:
        raise InputError(f"it holds {description['holds']}. Use read_{description['holds']}")
    return table, description


def _origin(
    table: pa.Table, description: dict[str, Any], labels: pa.Array
) -> tuple[Origin, NDArray[np.int32] | None]:
    """The origin, and each row's group."""
    n, settings = description["n_transactions"], description["settings"]
    _require(type(n) is int and 0 <= n <= MAX_TOTAL_WEIGHT, "the number of baskets is impossible")
    _require(isinstance(settings, dict), "the settings have no names")
    if description["groups"] is None:
        return Origin(labels, n, None, settings), None
    stored = pa.ipc.open_stream(b64decode(description["groups"], validate=True)).read_all()
    stored.validate(full=True)
    groups = Groups(stored.drop_columns("count"), _counts(stored, "count", n))
    _require(groups.keys.num_columns, "the groups have no keys")
    group_of = key_positions(table, groups.keys)
    _require((group_of < len(groups)).all(), "a row is in an unknown group")
    return Origin(labels, n, groups, settings), group_of


def _item_matrix(table: pa.Table, names: Any) -> ItemMatrix:
    """The rows of these list columns, one column after another."""
    lists = [chunk for name in names for chunk in table[name].chunks or [plain(table[name])]]
    _require(all(is_list(chunk.type) for chunk in lists), "the items are not in lists")
    check_label_type(lists[0].type.value_type, "its lists")
    lengths, values = zip(*map(unnested, lists), strict=True)
    encoder = Encoder("its lists")
    codes = np.concatenate([encoder.encode(part) for part in values])
    labels = encoder.values() if len(codes) else plain(values[0])
    offsets = offsets_of(np.concatenate(lengths))
    items = assemble(offsets, codes, labels, Cleaning(), keep_unused=True).matrix
    is_whole = len(items.codes) == offsets[-1] and items.lengths.all()
    _require(is_whole, "a list of items is empty, or has a null or a repeat")
    return items


def _numbers(table: pa.Table, name: str, kind: pa.DataType) -> NDArray[Any]:
    column = table[name]
    _require(column.type == kind and not column.null_count, f"{name} is not all {kind}")
    return to_numpy(plain(column))


def _counts(table: pa.Table, name: str, totals: Any) -> NDArray[np.int64]:
    counts = _numbers(table, name, pa.int64())
    _require(((counts >= 0) & (counts <= totals)).all(), f"{name} is not a number of its baskets")
    return counts


def _side_rows(sides: ItemsetBlock) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The first half of `sides` and the second, each as the first row with the same items."""
    with Pool() as pool:
        rows = first_equal_rows(sides, pool)
    _require((sides.counts[rows] == sides.counts).all(), "an itemset has two different counts")
    antecedents, consequents = np.split(rows, 2)
    wholes = pick_unions(sides.items, antecedents, consequents)
    _require(len(wholes.codes) == len(sides.items.codes), "a rule has an item on both sides")
    return antecedents, consequents
