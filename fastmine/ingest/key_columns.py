"""Keys of one or more columns, which tell baskets and groups apart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.data.groups import Groups
from fastmine.data.labels import is_blank, normalised
from fastmine.data.matrix import dense_ranks, occurrences
from fastmine.ingest.cleaning import Cleaning, chained, has_case_variants
from fastmine.ingest.dates import warn_of_mixed_spellings
from fastmine.ingest.encoder import Encoder, TagNumbers

Codes = NDArray[np.int32]


class Combiner:
    """One code for each distinct row of several columns of codes. Threads may share one."""

    def __init__(self, n_columns: int) -> None:
        self._pairs = [TagNumbers() for _ in range(n_columns - 1)]

    def combine(self, columns: Sequence[Codes]) -> Codes:
        """The code of each row, or -1 if any of its cells is -1."""
        combined = columns[0]
        for numbers, column in zip(self._pairs, columns[1:], strict=True):
            pairs = np.left_shift(combined, 32, dtype=np.int64)
            pairs |= column
            combined = arrow.allocate(len(pairs), np.int32)
            numbers.number(pairs, combined)
            combined[pairs < 0] = -1
        return combined

    def split(self, codes: Codes) -> list[Codes]:
        """The columns that gave these codes."""
        columns = []
        for numbers in reversed(self._pairs):
            pairs = numbers.tags[codes]
            columns.append(pairs.astype(np.int32))
            codes = (pairs >> 32).astype(np.int32)
        return [codes, *reversed(columns)]


def clean_key(name: str, values: pa.Array, cleaning: Cleaning) -> tuple[pa.Array, Codes | None]:
    """The clean, distinct values of an id column, and the code there of each, if any changed."""
    clean = normalised(values) if cleaning.text else values
    blank, recode = is_blank(clean), None
    if blank.any() or not clean.equals(values):
        encoder = Encoder(name)
        recode = encoder.encode(clean)
        recode[blank] = -1
        clean = encoder.values()
    warn_of_mixed_spellings(name, clean)
    return clean, recode


def clean_group_key(
    name: str, values: pa.Array, codes: Codes, cleaning: Cleaning
) -> tuple[pa.Array, Codes]:
    """The clean values of a `by=` column in order, and the rows' `codes` among those."""
    values, recode = cleaning.order(values, occurrences(codes, len(values)) > 0)
    codes = chained(codes, recode)
    if has_case_variants(values):
        uses = occurrences(codes, len(values))
        values, merged = cleaning.settle_case(values, uses, f"values of {name!r}")
        codes = chained(codes, merged)
    warn_of_mixed_spellings(name, values)
    return values, codes


def sort_groups(keys: dict[str, tuple[pa.Array, Codes]]) -> tuple[pa.Table, Codes]:
    """The distinct rows of ordered `by=` columns, ascending, and each row's position there."""
    (values, group_of), *others = keys.values()
    group_of = dense_ranks(group_of, len(values))
    for values, codes in others:
        pairs = group_of.astype(np.int64) * len(values) + codes
        group_of = dense_ranks(pairs, (int(group_of.max(initial=0)) + 1) * len(values))
    member = np.empty(group_of.max(initial=-1) + 1, np.int64)
    member[group_of] = np.arange(len(group_of))
    columns = [arrow.take(values, codes[member]) for values, codes in keys.values()]
    return pa.Table.from_arrays(columns, list(keys)), group_of


def with_groups(baskets: Baskets, keys: pa.Table, group_of: Codes) -> Baskets:
    sizes = np.bincount(group_of, baskets.weights, len(keys))
    return replace(baskets, groups=Groups(keys, sizes.astype(np.int64)), group_of=group_of)
