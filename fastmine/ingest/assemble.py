"""From rows as they were read to `Baskets`."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.lines import add_values
from fastmine._threads import Pool
from fastmine.data import arrow
from fastmine.data.baskets import MAX_TOTAL_WEIGHT, Baskets, check_total_weight
from fastmine.data.labels import check_item_count, is_blank, is_missing, normalised
from fastmine.data.matrix import ItemMatrix, occurrences, tidy
from fastmine.data.names import check_is_ordered
from fastmine.errors import InputError
from fastmine.ingest.cleaning import Cleaning, chained, has_case_variants

_SHARED_ENTRIES = 1 << 20


def assemble(
    offsets: NDArray[np.int64],
    codes: NDArray[np.int32],
    labels: pa.Array,
    cleaning: Cleaning,
    *,
    weights: Any = None,
    ids: pa.Array | None = None,
    values: NDArray[np.float64] | None = None,
    keep_unused: bool = False,
) -> Baskets:
    """Baskets from raw rows. `codes` is overwritten, and trusted to lie in -1 .. len(labels) - 1.

    Codes may repeat and come in any order, and -1 is an empty cell. Labels may repeat, be blank,
    and come in any order. Those that no row uses are dropped, unless `keep_unused`.
    There is one of `values` for each code, and those of a repeated item add up.
    """
    uses = None if keep_unused else _uses(codes, len(labels), cleaning.n_threads)
    labels, recode = cleaning.order(arrow.plain(labels), None if uses is None else uses > 0)
    check_item_count(len(labels))
    if (uses is not None or cleaning.merge_case) and has_case_variants(labels):
        uses = occurrences(codes, len(recode)) if uses is None else uses
        totals = np.bincount(recode + 1, uses, len(labels) + 1)[1:].astype(np.int64)
        labels, merged = cleaning.settle_case(labels, totals, "labels")
        recode = chained(recode, merged)
    line_codes = None if values is None else chained(codes[: offsets[-1]], recode)
    tidy_offsets, tidy_codes, n_empty = tidy(offsets, codes, recode, cleaning.n_threads)
    cleaning.note("empty cells dropped", n_empty)
    cleaning.note("repeated items merged", offsets[-1] - len(tidy_codes) - n_empty)
    matrix = ItemMatrix(tidy_offsets, tidy_codes, labels)
    weights = None if weights is None else basket_weights(weights, len(matrix))
    if values is not None:
        line_values, values = values, np.zeros(len(tidy_codes))
        add_values(offsets, line_codes, line_values, tidy_offsets, tidy_codes, values)
    return Baskets(matrix, weights, ids, cleaned=dict(cleaning.counts), values=values)


def _uses(codes: NDArray[np.int32], n_labels: int, n_threads: int | None) -> NDArray[np.int64]:
    if (n_shares := len(codes) // max(_SHARED_ENTRIES, 32 * n_labels)) < 2:
        return occurrences(codes, n_labels)
    with Pool(n_threads) as pool:
        shares = np.array_split(codes, min(n_shares, pool.n_threads))
        return np.add.reduce(pool.map(lambda share: occurrences(share, n_labels), shares))


def basket_weights(weights: Any, n_baskets: int) -> NDArray[np.int64]:
    """A checked copy of one weight per basket."""
    checked = whole_weights(weights, "weights")
    if len(checked) != n_baskets:
        raise InputError(f"There are {len(checked):,} weights for {n_baskets:,} baskets.")
    check_total_weight(checked)
    return checked


def whole_weights(weights: Any, what: str) -> NDArray[np.int64]:
    """A copy of the weights, which must be whole numbers above zero."""
    numbers = as_numbers(weights, what)
    valid = (numbers >= 1) & (numbers <= np.uint64(MAX_TOTAL_WEIGHT))
    if numbers.dtype.kind == "f":
        valid &= numbers == np.floor(numbers)
    if not valid.all():
        wrong = numbers[valid.argmin()].item()
        shown = "an empty cell" if is_missing(wrong) else wrong
        raise InputError(f"{what} must hold whole numbers from 1 to 2**53, not {shown}.")
    return numbers.astype(np.int64)


def as_numbers(values: Any, what: str) -> NDArray[Any]:
    """A column or a collection as a flat array of numbers, with NaN for what is missing."""
    check_is_ordered(values, what)
    try:
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return _arrow_numbers(arrow.plain(values))
        numbers = np.asarray(values if hasattr(values, "__array__") else list(values))
        numbers = numbers.astype(float) if numbers.dtype.kind in "Ob" else numbers
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers: {error!s:.200}") from error
    if numbers.ndim != 1 or numbers.dtype.kind not in "iuf":
        raise InputError(f"{what} must be a flat sequence of numbers.")
    return numbers


def _arrow_numbers(column: pa.Array) -> NDArray[Any]:
    if arrow.is_text(column.type):
        column = normalised(column)
        column = arrow.with_nulls(column, is_blank(column))
    if not arrow.is_number(column.type):
        column = column.cast(pa.float64())
    numbers = arrow.to_numpy(column)
    if column.null_count:
        return np.where(arrow.to_mask(column.is_null()), np.nan, numbers)
    return numbers
