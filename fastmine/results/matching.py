"""Finding a result's labels and groups in other data."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data.arrow import from_numpy, is_text, plain
from fastmine.data.baskets import Baskets
from fastmine.data.groups import Groups
from fastmine.data.labels import codes_in
from fastmine.errors import InputError, warn
from fastmine.results.blocks import Origin

# With fewer different items than this, it is no surprise when all of them are new.
_MANY_ITEMS = 10


def positions_in(values: pa.Array, known: pa.Array) -> NDArray[np.int32]:
    """Where each value is in `known`, or `len(known)` if it is not.

    Values of different kinds match by their text: a file's "7" is a table's 7.
    """
    if values is known:
        return np.arange(len(known), dtype=np.int32)
    try:
        found = codes_in(known, values)
    except InputError as error:
        try:
            found = codes_in(known.cast(pa.large_string()), values.cast(pa.large_string()))
        except pa.ArrowException:
            raise error from None
    return np.where(found < 0, np.int32(len(known)), found)


def labels_for(origin: Origin, data: Baskets) -> pa.Array:
    """What `data` calls the labels of a result: after `relabel`, it may use the old ones."""
    old, new = origin.labels_in_data, origin.labels
    if old is None:
        return new
    if (data is origin.data and origin.mined is None) or data.labels is origin.mined_labels:
        return old
    as_old, as_new = positions_in(old, data.labels), positions_in(new, data.labels)
    differs = as_old != as_new
    n_old, n_new = (np.count_nonzero(differs & (one < data.n_items)) for one in (as_old, as_new))
    if max(n_old, n_new) < 2 * min(n_old, n_new):
        at = int(np.argmax(differs & (as_old < data.n_items)))
        raise InputError(
            f"relabel turned {old[at].as_py()!r} into {new[at].as_py()!r}, and the baskets fit the "
            "old labels and the new ones alike. Use the result from before relabel on baskets "
            "with the old labels, and relabel last."
        )
    return old if n_old > n_new else new


def warn_if_unrelated(origin: Origin, data: Baskets) -> None:
    """Baskets that share no item with a result most likely name their items in another way."""
    if origin.groups and data.groups:
        _warn_if_spelt_otherwise(origin.groups.keys, data.groups.keys)
    if data.n_items < _MANY_ITEMS or not len(origin.labels):
        return
    if (positions_in(labels_for(origin, data), data.labels) == data.n_items).all():
        warn(
            f"The baskets, with items such as {data.labels[0].as_py()!r}, share no item with "
            f"this result, which has {origin.labels[0].as_py()!r}. "
            "Use the same labels in both."
        )


def _warn_if_spelt_otherwise(keys: pa.Table, in_data: pa.Table) -> None:
    """Text matches other types in one spelling only, which a folder's name need not have."""
    for name in (name for name in keys.column_names if name in in_data.column_names):
        ours, theirs = plain(keys[name]), plain(in_data[name])
        is_mixed = is_text(ours.type) != is_text(theirs.type)
        if is_mixed and (positions_in(ours, theirs) == len(theirs)).all():
            warn(
                f"The baskets share no group with this result. Their {name!r} is of type "
                f"{theirs.type}, such as {theirs[0]}, and the result's of type {ours.type}, such "
                f"as {ours[0]}. Use the same type in both."
            )


def groups_in_data(groups: Groups, data: Baskets) -> NDArray[np.int64]:
    """The number that each group has in `data`, or the number of groups there if it is absent."""
    if data.groups is groups:
        return np.arange(len(groups))
    names = groups.keys.column_names
    if data.groups is None or sorted(data.groups.keys.column_names) != sorted(names):
        raise InputError(f"This result is in groups, so read the baskets with by={names!r} too.")
    return key_positions(groups.keys, data.groups.keys).astype(np.int64)


def key_positions(table: pa.Table, keys: pa.Table) -> NDArray[np.int32]:
    """The row of `keys` that each row of `table` has in those columns, or `len(keys)` if none."""
    ours, theirs = np.zeros(len(table), np.int32), np.zeros(len(keys), np.int32)
    for name in keys.column_names:
        known = plain(keys[name])
        # Each step numbers the key so far by the first row of `keys` that has it.
        wanted = ours * np.int64(len(keys) + 1) + positions_in(plain(table[name]), known)
        present = theirs * np.int64(len(keys) + 1) + _first_equal(known)
        known = from_numpy(present)
        ours, theirs = positions_in(from_numpy(wanted), known), _first_equal(known)
    return ours


def _first_equal(values: pa.Array) -> NDArray[np.int32]:
    return codes_in(values, values)


def group_bounds(data: Baskets) -> NDArray[np.int64]:
    """The first basket of each group, then of an empty group, then the end.

    `data` must be `in_group_order`.
    """
    assert data.groups is not None
    assert data.group_of is not None
    return np.searchsorted(data.group_of, np.arange(len(data.groups) + 2, dtype=np.int32))
