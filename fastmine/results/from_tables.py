"""The origin of a result that comes as a plain table, such as Spark's."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.baskets import MAX_TOTAL_WEIGHT
from fastmine.data.groups import Groups
from fastmine.data.labels import is_blank, ranked
from fastmine.errors import InputError
from fastmine.ingest.key_columns import sort_groups
from fastmine.results.blocks import Origin


def implied_origin(
    table: pa.Table, by: list[str], labels: pa.Array
) -> tuple[Origin, NDArray[np.int32] | None]:
    """With each row's group. A row that occurs tells how many baskets its group has."""
    counts, supports = (arrow.to_numpy(arrow.plain(table[name])) for name in ("count", "support"))
    occurs, keys, group_of = supports > 0, None, np.zeros(len(table), np.int32)
    if by:
        columns = {name: arrow.plain(table[name]) for name in by}
        if blank := [name for name, column in columns.items() if is_blank(column).any()]:
            raise InputError(f"The group column {blank[0]!r} has an empty cell.")
        keys, group_of = sort_groups(
            {
                name: ranked(column, np.ones(len(table), np.bool_))
                for name, column in columns.items()
            }
        )
    told = np.rint(counts[occurs] / supports[occurs]).clip(0, MAX_TOTAL_WEIGHT)
    totals = np.zeros(1 if keys is None else len(keys), np.int64)
    totals[group_of[occurs]] = told
    if not np.allclose(totals[group_of[occurs]], told, rtol=1e-12, atol=0):
        raise InputError(
            "The rows' counts and supports imply different numbers of baskets, as when several "
            "results are put together. Keep them apart, by a column before the items."
        )
    if keys is None:
        return Origin(labels, int(totals[0])), None
    return Origin(labels, int(totals.sum()), Groups(keys, totals)), group_of
