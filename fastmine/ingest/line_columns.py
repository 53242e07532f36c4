"""The columns of order lines that change no count: what a line is worth, and who bought it."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.labels import normalised
from fastmine.errors import InputError, warn
from fastmine.ingest.assemble import as_numbers
from fastmine.ingest.cleaning import Cleaning, chained
from fastmine.ingest.key_columns import Codes
from fastmine.ingest.numbers import NumberReader

Floats = NDArray[np.float64]


def line_values(
    column: pa.Array, lengths: NDArray[np.int64] | None, what: str, currencies: set[str]
) -> Floats:
    """A number for each item, or NaN. `lengths` is given where the items are in lists."""
    if lengths is not None:
        n_values, column = arrow.unnested(column) if arrow.is_list(column.type) else (None, column)
        if n_values is None or not np.array_equal(n_values, lengths):
            raise InputError(f"{what} must hold a list with a number for each item of the basket.")
    if pa.types.is_temporal(column.type) or pa.types.is_boolean(column.type):
        raise InputError(f"{what} must hold numbers, not {column.type}.")
    if arrow.is_text((column := arrow.plain(column)).type):
        cells = normalised(column.cast(pa.large_string()))
        reader = NumberReader(
            None,
            None,
            currencies,
            advice="Convert it to numbers.",
            missing_words=("", "NaN", "nan"),
        )
        column = reader.judging(cells).read(cells, lambda _: what, must=True)
    values = as_numbers(column, what).astype(np.float64)
    if np.isinf(values).any():
        raise InputError(f"{what} must hold finite numbers, not {values[np.isinf(values)][0]}.")
    return values


def without_gaps(
    values: Floats, is_item: NDArray[np.bool_], lines: Codes, name: Any, cleaning: Cleaning
) -> Floats:
    """The values of these lines, with 0 where there is none."""
    is_missing = np.isnan(values)
    if n_missing := int((is_missing & is_item).take(lines).sum()):
        cleaning.note("lines with no value", n_missing)
        warn(
            f"Column {name!r} is empty in {n_missing:,} of the lines. They add nothing to a value."
        )
    values[is_missing] = 0
    return values.take(lines)


def customers_by_basket(
    runs: list[tuple[Codes, Any]],
    labels: pa.Array,
    recode: Codes | None,
    order: Codes,
    n_codes: int,
    ids: pa.Array | None,
    name: Any,
) -> pa.DictionaryArray:
    """The customer of each basket in `order`, from the basket and the customer of each run."""
    customer_of, named = np.full(n_codes, -1, np.int32), []
    for baskets, customers in runs:
        customers = customers if recode is None else chained(customers, recode)
        is_named = (baskets >= 0) & (customers >= 0)
        named.append((baskets[is_named], customers[is_named]))
        customer_of[named[-1][0]] = named[-1][1]
    for baskets, customers in named:
        if ids is not None and (differs := customer_of[baskets] != customers).any():
            basket, customer = baskets[differs.argmax()], customers[differs.argmax()]
            first, second = (labels[int(code)].as_py() for code in (customer, customer_of[basket]))
            raise InputError(
                f"Basket {ids[int((order == basket).argmax())].as_py()!r} has two customers in "
                f"column {name!r}: {first!r} and {second!r}. If customers share basket numbers, "
                "name that column in basket= too."
            )
    codes = customer_of[order]
    return pa.DictionaryArray.from_arrays(arrow.from_numpy(codes.clip(0), codes >= 0), labels)
