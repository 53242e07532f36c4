"""Rows of a one-hot matrix or of an order table are lists too, but they are not baskets."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.matrix import occurrences
from fastmine.errors import InputError, warn
from fastmine.ingest.cells import KEYS, family_of, role_of, usual_family
from fastmine.ingest.python_lists import RawBaskets

Codes = NDArray[np.int32]

USE_FROM_TABLE = "For order lines, use Transactions.from_table with basket= and item=."
USE_FROM_ONEHOT = "For a column per item, use Transactions.from_onehot."
USE_SETS = "If they are baskets, give each as a set."

_ORDER_LINES = f"These look like the rows of an order table. {USE_FROM_TABLE} {USE_SETS}"
_ROWS_TO_BE_SURE, _SAMPLED_ROWS, _WIDEST_TABLE = 20, 300, 16
_MOSTLY = 0.8


def check_is_not_a_table(rows: RawBaskets) -> None:
    """Refuse rows that are clearly those of a table, and point out those that may be."""
    offsets, codes, labels = rows
    n_rows, width = len(offsets) - 1, int(offsets[1])
    if width < 2 or offsets[-1] != n_rows * width or (np.diff(offsets) != width).any():
        return
    if len(labels) <= 2 and set(labels.to_pylist()) == {0, 1}:
        if labels.type == pa.bool_():
            raise InputError(f"These are rows of True and False, not baskets. {USE_FROM_ONEHOT}")
        if width > 2 and n_rows > 2:
            warn(f"Every basket is equally long and holds only 0 and 1. {USE_FROM_ONEHOT}")
    elif width <= _WIDEST_TABLE and n_rows > 1:
        _check_is_not_order_lines(codes.reshape(n_rows, width), labels)


def _check_is_not_order_lines(cells: Codes, labels: pa.Array) -> None:
    roles = set(map(role_of, _texts(cells[0], labels)))
    is_header = "item" in roles and not roles.isdisjoint(KEYS)
    if is_header and not np.isin(cells[1:_SAMPLED_ROWS], cells[0]).any():
        raise InputError(_ORDER_LINES)
    keys, *others = cells.T
    items = next((cells for cells in others if _pair_up(keys, cells, len(labels))), None)
    if items is None:
        return
    is_long = len(keys) >= _ROWS_TO_BE_SURE
    n_keys, n_items = (int(_present(cells, len(labels)).sum()) for cells in (keys, items))
    is_grouped = 1 + np.count_nonzero(np.diff(keys)) == n_keys < len(keys)
    are_unlike = _differ_in_kind(_texts(keys, labels), _texts(items, labels))
    if len(others) == 1:
        if are_unlike or (is_long and max(n_keys, n_items) <= _MOSTLY * len(keys)):
            raise InputError(_ORDER_LINES)
        warn(_ORDER_LINES)
    elif are_unlike and is_grouped:
        raise InputError(_ORDER_LINES)
    elif are_unlike or (is_long and is_grouped):
        warn(_ORDER_LINES)


def _pair_up(keys: Codes, items: Codes, n_labels: int) -> bool:
    """In order lines no value is on both sides, values repeat, and whole pairs hardly ever do."""
    left, right = _present(keys, n_labels), _present(items, n_labels)
    fewer, more = sorted((left.sum(), right.sum()))
    most = _MOSTLY * len(keys)
    if (left & right).any() or not 2 <= fewer <= most or fewer * more <= most:
        return False
    pairs = np.sort(keys * np.int64(n_labels + 1) + items)
    return 1 + int(np.count_nonzero(np.diff(pairs))) > most


def _differ_in_kind(left: list[str], right: list[str]) -> bool:
    """Whether one column holds numbers or codes, and the other nothing that looks like them."""
    families = usual_family(left), usual_family(right)
    if families == ("number", "number"):
        short, long = sorted(([len(cell) for cell in cells] for cells in (left, right)), key=min)
        return max(*short, 2) < min(long)
    sides = zip(families, (right, left), strict=True)
    return any(family and family not in map(family_of, others) for family, others in sides)


def _present(codes: Codes, n_labels: int) -> NDArray[np.bool_]:
    return occurrences(codes.copy(), n_labels) > 0


def _texts(codes: Codes, labels: pa.Array) -> list[str]:
    sample = codes[:_SAMPLED_ROWS]
    return list(map(str, arrow.take(labels, sample[sample >= 0]).to_pylist()))
