"""The rows of a result that a mask, an expression or some items choose."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine.data.arrow import Mask, from_numpy, plain, to_mask, to_numpy
from fastmine.data.labels import as_labels
from fastmine.errors import InputError
from fastmine.results.blocks import BATCH_ROWS, RuleBlock, whole
from fastmine.results.named_items import label_flags
from fastmine.results.ordering import unsorted

_POSITION = "the position of the row"


def as_mask(mask: Any, n_rows: int) -> Mask:
    """A null counts as false, as it does in Arrow and SQL."""
    try:
        if not isinstance(mask, np.ndarray | pa.Array | pa.ChunkedArray):
            mask = pa.array(mask, from_pandas=True)
        is_boolean = not isinstance(mask, np.ndarray) and mask.type == pa.bool_()
        flags = to_mask(plain(mask)) if is_boolean else np.asarray(mask)
    except (TypeError, pa.ArrowException):
        flags = np.empty((0, 0))
    if flags.shape != (n_rows,) or (n_rows and flags.dtype != np.bool_):
        raise InputError(
            f"filter takes one boolean for each of the {n_rows:,} rows, "
            'such as result["count"] > 10, or a PyArrow expression.'
        )
    return flags.astype(np.bool_, copy=False)


def mentions(expression: Any, name: str) -> bool:
    """An expression tells its columns only in print, where "antecedent_count" is one word."""
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", str(expression)))


def meeting(expression: Any, columns: dict[str, Any], n_rows: int, names: list[str]) -> Mask:
    """Where a PyArrow expression over these columns is true. `names` has all the columns'."""
    table = pa.table(columns | {_POSITION: from_numpy(np.arange(n_rows))})
    try:
        positions = to_numpy(plain(table.filter(expression)[_POSITION]))
    except (pa.ArrowException, TypeError) as error:
        reason = str(error).splitlines()[0].partition(" in ")[0]
        raise InputError(
            f"Cannot filter by {expression!s:.200}: {reason:.200}. The columns are {names}."
        ) from error
    mask = np.zeros(n_rows, np.bool_)
    mask[positions] = True
    return mask


def having(rows: Any, labels: pa.Array, option: str, items: Any) -> Mask:
    """The rows with at least one of `items`: anywhere, or on the side that `option` names."""
    flags: Any = label_flags(option, as_labels(items, f"The items in {option}").to_pylist(), labels)
    if not isinstance(unsorted(rows), RuleBlock):
        starts = range(0, max(len(rows), 1), BATCH_ROWS)
        blocks = (rows.block(start, min(start + BATCH_ROWS, len(rows))) for start in starts)
        return np.concatenate([block.items.has_any(flags) for block in blocks])
    rules = whole(rows)
    has_any = rules.sides.items.has_any(flags)
    before, after = has_any.take(rules.antecedents), has_any.take(rules.consequents)
    return {"antecedent": before, "consequent": after}.get(option, before | after)
