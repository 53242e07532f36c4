"""Matching by label: a table's columns by name, and a pandas target's rows by its index."""

import sys
from heapq import merge
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from fastmine.data.names import some_of
from fastmine.errors import InputError

if TYPE_CHECKING:
    from fastmine.data.baskets import Baskets


def is_instance(value: Any, module: str, *names: str) -> bool:
    """Whether it is of one of a library's classes, found without importing that."""
    library = sys.modules.get(module)
    return library is not None and any(isinstance(value, getattr(library, name)) for name in names)


def is_baskets(X: Any) -> TypeGuard["Baskets"]:
    return is_instance(X, "fastmine.data.baskets", "Baskets")


def column_names(table: Any, wanted: list[str] | None = None) -> list[str] | None:
    """A table's labels as text. pandas' default numbers are none, unless they are `wanted`."""
    if is_instance(table, "polars", "DataFrame"):
        return table.columns
    if not is_instance(table, "pandas", "DataFrame"):
        return getattr(table, "column_names", None)
    labels = table.columns.tolist()
    if labels == wanted:
        return labels
    names = list(map(str, labels))
    is_default = labels == list(range(len(labels)))
    return None if is_default and not (wanted and set(wanted) <= set(names)) else names


def column_positions(
    names: list[str] | None, wanted: list[str] | None, what: str = "X"
) -> list[int] | None:
    """Where the wanted columns are, unless the columns are to be taken as they come."""
    if names is None or wanted is None or names == wanted:
        return None
    position_of = {name: at for at, name in enumerate(names)}
    if missing := [name for name in wanted if name not in position_of]:
        raise InputError(f"{what} lacks columns that the model was fitted on: {some_of(missing)}.")
    if len(position_of) < len(names) or len(set(wanted)) < len(wanted):
        raise InputError(
            f"Column names repeat, so {what} must have the fitted columns in their order."
        )
    return [position_of[name] for name in wanted]


def item_names(baskets: "Baskets") -> list[str]:
    return [str(label) for label in baskets.labels.to_pylist()]


def with_new_items(names: list[str], baskets: "Baskets") -> list[str]:
    """The names of the items so far and of these, in the order that sorted labels have."""
    known, is_whole = set(names), "int" in str(baskets.labels.type)
    new = [name for name in item_names(baskets) if name not in known]
    return list(merge(names, new, key=lambda name: (len(name) * is_whole, name)))


def check_not_reordered(names: list[str] | None) -> None:
    """For a model without names, which pandas' default numbers may have stood for."""
    if (
        names
        and names[0].isdecimal()
        and set(names) == set(map(str, range(len(names))))
        and names != sorted(names, key=int)
    ):
        raise InputError(
            f"X has the columns {some_of(names)}, but the model knows its columns only by "
            "position. Put them in order, or give X.to_numpy()."
        )


def in_order_of(rows: Any, values: Any, name: str) -> Any:
    """`values` in the order of `rows`, if it has a pandas index and they have labels.

    `rows` is a pandas frame, `Transactions` or an array of labels. Anything else has none.
    """
    if (
        not is_instance(values, "pandas", "Series", "DataFrame")
        or (ours := _row_labels(rows)) is None
    ):
        return values
    theirs = values.index
    if theirs.equals(ours):
        return values
    found = _positions_in(theirs, ours)
    is_default, is_complete = _is_default(ours) or _is_default(theirs), (found >= 0).all()
    if is_complete and theirs.is_unique and not is_default:
        return values.iloc[found]
    if len(theirs) != len(ours):  # The caller names that fault.
        return values
    if not is_complete and _is_left_over(ours, theirs, found):
        return values
    raise InputError(
        f"The index of {name} ({some_of(theirs[:3].tolist())}...) does not match the rows "
        f"({some_of(ours[:3].tolist())}...). Give both the same labels or, if they are in the same "
        f"order, pass {name}.to_numpy()."
    )


def _row_labels(rows: Any) -> Any:
    pandas = sys.modules["pandas"]
    if isinstance(rows, pandas.DataFrame):
        return rows.index
    if not is_baskets(rows) or rows.ids is None:
        return None
    if not rows.ids.type.num_fields:
        return pandas.Index(rows.ids.to_pandas(), name="id")
    parts = [part.to_pandas() for part in rows.ids.flatten()]
    return pandas.MultiIndex.from_arrays(parts, names=[field.name for field in rows.ids.type])


def _positions_in(theirs: Any, ours: Any) -> Any:
    """Where each of our labels is among theirs, or -1. An id such as 7 is the same as "7"."""
    if theirs.nlevels != ours.nlevels:
        return np.full(len(ours), -1)
    if ours.nlevels > 1 and None not in ours.names and set(ours.names) == set(theirs.names):
        theirs = theirs.reorder_levels(ours.names)
    if (theirs.inferred_type == "string") != (ours.inferred_type == "string"):
        theirs, ours = theirs.map(str), ours.map(str)
    return theirs.unique().get_indexer(ours)


def _is_numbering(index: Any) -> bool:
    return index.name is None and index.dtype.kind in "iu"


def _is_default(index: Any) -> bool:
    return _is_numbering(index) and np.array_equal(index, np.arange(len(index)))


def _is_left_over(ours: Any, theirs: Any, found: Any) -> bool:
    """Whether one index only has row numbers from some earlier table, as a split leaves them."""
    if _is_numbering(ours) or _is_default(theirs):
        return True
    return _is_numbering(theirs) and (
        (found < 0).all() or np.array_equal(ours.argsort(), theirs.argsort())
    )


def by_label(values: Any, labels: Any, name: str) -> Any:
    """One value for each of `labels`: from a pandas Series by its index, and else as they come."""
    if labels is None or not is_instance(values, "pandas", "Series"):
        return values
    wanted, given = list(map(str, labels)), list(map(str, values.index))
    if _is_default(values.index) and set(wanted) != set(given):
        return values
    positions = column_positions(given, wanted, name)
    return values if positions is None else values.iloc[positions]
