"""Baskets from a table of attributes, where each cell is the item `column=value`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._checks import whole_number
from fastmine._threads import Pool
from fastmine.data import arrow, compute as pc
from fastmine.data.baskets import Baskets
from fastmine.data.names import find_column, some_of
from fastmine.data.spelling import as_python
from fastmine.errors import InputError
from fastmine.ingest.assemble import as_numbers, assemble
from fastmine.ingest.cleaning import Cleaning, chained
from fastmine.ingest.dataframes import whole_table
from fastmine.ingest.encoder import Encoder

Bins = int | Sequence[float] | NDArray[Any] | Mapping[Any, Any] | None

DEFAULT_BINS = 5

_Values = tuple[pa.Array, NDArray[np.int32]]  # Values as text, and each row's code there, or -1.


def from_attributes(table: Any, bins: Any, cleaning: Cleaning) -> Baskets:
    table = whole_table(table)
    names = table.column_names
    bins_of = _bins_by_column(bins, table)

    def encode(position: int) -> _Values:
        return _as_items(names[position], table.column(position), bins_of[position], cleaning)

    # In this order the rows come out sorted already.
    positions = sorted(range(len(names)), key=lambda position: f"{names[position]}=")
    with Pool(cleaning.n_threads) as pool:
        columns = pool.map(encode, positions)
    codes, first = np.empty((len(table), len(names)), np.int32), 0
    for position, (items, column) in enumerate(columns):
        codes[:, position] = np.where(column < 0, -1, column + first)
        first += len(items)
    labels = pa.concat_arrays([arrow.from_strings([]), *(items for items, _ in columns)])
    if len(set(names)) < len(names) or any("=" in name for name in names):
        _check_distinct(labels)
    return assemble(np.arange(len(table) + 1) * len(names), codes.ravel(), labels, cleaning)


def _check_distinct(labels: pa.Array) -> None:
    counted = labels.value_counts()
    shared = arrow.from_mask(arrow.to_numpy(counted.field("counts")) > 1)
    if items := counted.field("values").filter(shared).to_pylist():
        raise InputError(f"Several columns give the item {some_of(items)}. Rename one of them.")


def _bins_by_column(bins: Any, table: pa.Table) -> list[Any]:
    """For each column a number of bins, their edges, or False to keep its values."""
    is_numeric = [arrow.is_number(kind) or pa.types.is_decimal(kind) for kind in table.schema.types]
    common = _checked_bins("bins", None if isinstance(bins, Mapping) else bins)
    chosen = [common if numeric else False for numeric in is_numeric]
    for name, choice in bins.items() if isinstance(bins, Mapping) else ():
        position = find_column(name, table.column_names)
        if not is_numeric[position] and choice is not False:
            kind = table.schema.types[position]
            raise InputError(f"Column {name!r} holds {kind}, not numbers, so it has no bins.")
        chosen[position] = _checked_bins(f"The bins of {name!r}", choice)
    return chosen


def _checked_bins(what: str, bins: Any) -> Any:
    if bins is None or bins is False:
        return DEFAULT_BINS if bins is None else False
    if isinstance(bins, str) or not isinstance(bins, Iterable):
        return whole_number(what, bins)
    edges = as_numbers(bins, what)
    if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise InputError(f"{what} must be two or more edges that rise, not {bins!r:.100}.")
    return edges


def _as_items(name: str, column: pa.ChunkedArray, bins: Any, cleaning: Cleaning) -> _Values:
    if bins is False:
        values, codes = _categories(name, column, cleaning)
    else:
        # Nulls are set aside, because NaN in their place would round large integers.
        present = arrow.to_mask(arrow.plain(column.is_valid()))
        values, found = _binned(as_numbers(column.drop_null(), f"Column {name!r}"), bins)
        codes = np.full(len(column), -1, np.int32)
        codes[present] = found
    prefix, nothing = arrow.from_strings([f"{name}=", ""])
    return pc.binary_join_element_wise(prefix, values, nothing), codes


def _categories(name: str, column: pa.ChunkedArray, cleaning: Cleaning) -> _Values:
    encoder = Encoder(f"Column {name!r}")
    parts = [encoder.encode(chunk) for chunk in column.chunks]
    values, recode = cleaning.order(encoder.values())
    codes = chained(np.concatenate([np.empty(0, np.int32), *parts]), recode)
    if pa.types.is_floating(values.type):
        return arrow.from_strings([*map(_number, arrow.to_numpy(values))]), codes
    if arrow.is_text(values.type) or pa.types.is_integer(values.type):
        return values.cast(pa.large_string()), codes
    return arrow.from_strings([*map(str, as_python(values))]), codes


def _binned(numbers: NDArray[Any], bins: Any) -> tuple[pa.Array, NDArray[np.intp]]:
    missing = np.isnan(numbers)
    if isinstance(bins, int):
        starts, names = _equal_bins(np.sort(numbers[~missing]), bins)
        codes = starts.searchsorted(numbers, "right") - 1
    else:
        if numbers.dtype.kind == "f":  # So that 0.7 is on the edge 0.7 at any precision.
            bins = bins.astype(np.result_type(numbers.dtype, np.float32))
        names = [f"(-inf, {_number(bins[0])})", *_intervals(bins), f"({_number(bins[-1])}, inf)"]
        codes = bins[:-1].searchsorted(numbers, "right") + (numbers > bins[-1])
    codes[missing] = -1
    return arrow.from_strings(names), codes


def _equal_bins(ordered: NDArray[Any], n_bins: int) -> tuple[NDArray[Any], list[str]]:
    """The least value and the name of bins with nearly equal counts. Equal values share one."""
    if not len(ordered):
        return ordered, []
    bounds = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1])))
    if len(bounds) <= n_bins:
        return ordered[bounds], [*map(_number, ordered[bounds])]
    cuts = [0]  # Positions in `bounds`. What one common value leaves over is shared out again.
    while len(cuts) < n_bins and cuts[-1] + 1 < len(bounds):
        start = bounds[cuts[-1]]
        aim = start + (len(ordered) - start) // (n_bins - len(cuts) + 1)
        after = min(bounds.searchsorted(aim), len(bounds) - 1)
        nearest = after - (aim - bounds[after - 1] < bounds[after] - aim)
        cuts.append(max(nearest, cuts[-1] + 1))
    starts = ordered[bounds[cuts]]
    return starts, _intervals([*starts, ordered[-1]])


def _intervals(edges: Any) -> list[str]:
    names = [f"[{_number(low)}, {_number(high)})" for low, high in pairwise(edges)]
    return [*names[:-1], f"{names[-1][:-1]}]"]


def _number(value: Any) -> str:
    return str(value + type(value)(0)).removesuffix(".0")
