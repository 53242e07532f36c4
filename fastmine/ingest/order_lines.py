"""Baskets from the rows of a table, batch by batch."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._kernels.data.lines import (
    Runs,
    line_up_baskets,
    measure_baskets,
    narrow_codes,
    place_lines,
    widen_codes,
)
from fastmine._memory import Growth, release_unused
from fastmine._threads import Pool, even_spans
from fastmine.data import arrow
from fastmine.data.baskets import MAX_BASKETS, Baskets
from fastmine.data.labels import check_item_count
from fastmine.data.names import some_of
from fastmine.data.sorting import stable_order
from fastmine.errors import InputError, warn
from fastmine.ingest.assemble import as_numbers, assemble, whole_weights
from fastmine.ingest.cleaning import Cleaning, chained
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.ingest.encoder import Encoder, IdEncoder, mark_new_runs
from fastmine.ingest.key_columns import (
    Codes,
    Combiner,
    clean_group_key,
    clean_key,
    sort_groups,
    with_groups,
)
from fastmine.ingest.line_columns import customers_by_basket, line_values, without_gaps

_SINGLE_LINES = np.empty(0, np.int32)
_SAMPLED_LINES = 1 << 10
_RELEASED_BYTES = 1 << 24


class _WaitingCodes:
    """Codes in little over two bytes each. The common ones are seen early, and so are low."""

    def __init__(self, codes: Codes) -> None:
        self._narrow, wide = (arrow.allocate(len(codes), kind) for kind in (np.uint16, np.int32))
        self._wide = wide[: narrow_codes(codes, self._narrow, wide)].copy()
        self.nbytes = self._narrow.nbytes + self._wide.nbytes

    def __len__(self) -> int:
        return len(self._narrow)

    def widened(self) -> Codes:
        widen_codes(self._narrow, self._wide, codes := arrow.allocate(len(self), np.int32))
        return codes


@dataclass
class Part:
    """One batch, as codes."""

    baskets: Codes  # by run
    lengths: NDArray[np.int32]  # by run, as in `Runs`
    items: _WaitingCodes  # by line
    weights: NDArray[np.float64] | None  # by run
    customers: Codes | None  # by run
    values: NDArray[np.float64] | None  # by line
    kept: NDArray[np.bool_] | None  # by row of the batch, where each row is a basket
    columns: ColumnRoles  # As the batch spells them
    n_dropped: int  # Lines, for their quantity
    n_without_quantity: int

    def place(self, cursors: NDArray[np.int64], codes: Codes) -> None:
        place_lines(Runs(self.baskets, self.lengths, self.items.widened()), cursors, codes)


def _census(parts: list[Part]) -> tuple[NDArray[np.int64], Codes]:
    """The lines of each basket by its code plus one, and the codes in order of first sight."""
    n_places = max((int(part.baskets.max(initial=0)) for part in parts), default=0) + 2
    sizes, order, n_seen = np.full(n_places, -1, np.int64), np.empty(n_places, np.int32), 0
    sizes[0] = 0  # Lines with no basket
    for part in parts:
        n_seen = measure_baskets(part.baskets, part.lengths, sizes, order, n_seen)
    return sizes, order[:n_seen]


class BasketBuilder:
    """Takes record batches, and then gives their baskets in order of first sight.

    It keeps about 2 bytes for each line, and 4 more where the lines of a basket are scattered.
    """

    def __init__(self, columns: ColumnRoles, cleaning: Cleaning) -> None:
        self._columns, self._cleaning = columns, cleaning
        self._lock = threading.Lock()
        self._parts: list[Part] = []
        self._n_rows = self._n_lines = self._n_bytes = self._n_without_quantity = 0
        self._growth = Growth("Reading these baskets", "Take fewer rows, or use fastmine.spark.")
        self._items = Encoder(f"Column {columns.item!r}")
        key_encoder = IdEncoder if cleaning.text else Encoder
        self._keys = [key_encoder(f"Column {name!r}") for name in (*columns.by, *columns.basket)]
        self._customers = key_encoder(f"Column {columns.customer!r}")
        self._currencies: set[str] = set()
        self._combiner = Combiner(len(self._keys) + (not columns.basket))
        self._spelt = columns  # As the first batch spells them.

    def add(self, batch: pa.RecordBatch) -> None:
        self.append(self.encode(batch))

    def encode(self, batch: pa.RecordBatch) -> Part:
        """Any number of threads may do this half of `add`, in any order."""
        columns = self._columns.among(batch.schema.names)
        kept, n_unknown = np.ones(len(batch), bool), 0
        if columns.quantity is not None:
            amounts = as_numbers(batch.column(columns.quantity), f"Column {columns.quantity!r}")
            kept, n_unknown = amounts > 0, int(np.count_nonzero(amounts != amounts))
            batch = batch if kept.all() else arrow.filtered(batch, kept)
        items, lengths = self._encode_items(batch.column(columns.item))
        check_item_count(len(self._items))
        n_dropped, weights, customers, values = len(kept) - len(batch), None, None, None
        if columns.value is not None:
            what = f"Column {columns.value!r}"
            values = line_values(batch.column(columns.value), lengths, what, self._currencies)
        if lengths is None:
            keys = {*columns.by, *columns.basket, columns.weight, columns.customer} - {None}
            lengths, batch = _as_runs(batch.select([*keys]))
        elif lengths.max(initial=0) > MAX_BASKETS:
            raise InputError(f"A list has more than {MAX_BASKETS:,} items, which is the limit.")
        baskets = self._encode_baskets(batch, columns)
        if columns.weight is not None:
            weights = as_numbers(batch.column(columns.weight), f"Column {columns.weight!r}")
            weights = weights.astype(np.float64)
        if columns.customer is not None:
            customers = self._customers.encode(batch.column(columns.customer))
        lines = baskets, _narrowed(lengths, np.int32), _WaitingCodes(items)
        rows_kept = None if columns.basket else kept
        return Part(*lines, weights, customers, values, rows_kept, columns, n_dropped, n_unknown)

    def append(self, part: Part) -> None:
        """The half of `add` that one thread does, in the order of the batches."""
        self._spelt = self._spelt if self._parts else part.columns
        self._parts.append(part)
        self._cleaning.note("lines dropped for their quantity", part.n_dropped)
        self._n_without_quantity += part.n_without_quantity
        self._n_lines += len(part.items)
        # The values count twice, as `finish` copies them.
        arrays: list[Any] = [part.baskets, part.lengths, part.items, part.values, part.values]
        self._n_bytes += sum(array.nbytes for array in arrays if array is not None)
        self._growth.check(self._n_bytes, self._n_bytes + 2 * self._n_lines)  # For `finish`

    def _encode_items(self, column: pa.Array) -> tuple[Codes, NDArray[np.int64] | None]:
        if arrow.is_list(column.type):
            lengths, values = arrow.unnested(column)
            return self._items.encode(values), lengths
        if self._columns.basket:
            return self._items.encode(column), None
        if pa.types.is_null(column.type):
            return np.empty(0, np.int32), np.zeros(len(column), np.int64)
        raise InputError(
            f"Column {self._columns.item!r} holds single items, not lists. "
            "Name the column that tells the baskets apart with basket=."
        )

    def _encode_baskets(self, batch: pa.RecordBatch, columns: ColumnRoles) -> Codes:
        named = zip(self._keys, (*columns.by, *columns.basket), strict=True)
        codes = [encoder.encode(batch.column(name)) for encoder, name in named]
        if not columns.basket:  # Each row is a basket, so its number is its key.
            with self._lock:
                start, stop = self._n_rows, self._n_rows + len(batch)
                self._n_rows = stop
            if stop > MAX_BASKETS:
                raise InputError(f"There are more than {MAX_BASKETS:,} baskets, the limit.")
            codes.append(np.arange(start, stop, dtype=np.int32))
        return self._combiner.combine(codes)

    def finish(self) -> Baskets:
        """The baskets of all batches. The builder is spent afterwards."""
        if n_lines := self._n_without_quantity:
            warn(
                f"Dropped the lines with no number in {self._spelt.quantity!r}: {n_lines:,} in all."
            )
        self._release_unused()
        sizes, order = _census(self._parts)
        keys, merged = self._clean_keys(order)
        if merged is not None:
            keys, order, sizes = self._merge(keys, merged, order)
        n_groups = len(self._spelt.by)
        if n_groups:
            groups, group_of = sort_groups(dict(zip(self._spelt.by, keys, strict=False)))
            rows = stable_order(group_of)
            order, group_of = order[rows], group_of[rows]
            keys = [(values, codes[rows]) for values, codes in keys[n_groups:]]
        ids = _as_ids(self._spelt.basket, keys) if keys else self._row_numbers(order, len(sizes))
        del keys
        weights = self._weights(order, len(sizes), ids)
        customers, labels = self._basket_customers(order, len(sizes), ids), self._items.values()
        values = self._placed_values(sizes, order)
        n_lost, (offsets, cursors) = int(sizes[0]), _cursors(sizes, order)
        del sizes, order
        codes = self._place(offsets, cursors, n_lost, labels)
        del cursors
        baskets = assemble(
            offsets, codes, labels, self._cleaning, weights=weights, ids=ids, values=values
        )
        baskets = replace(baskets, customers=customers)
        return with_groups(baskets, groups, group_of) if n_groups else baskets

    def _clean_keys(self, order: Codes) -> tuple[list[tuple[pa.Array, Codes]], Codes | None]:
        """The values and codes of each key column, and new basket codes if cleaning changed any."""
        columns, names = self._combiner.split(order), (*self._spelt.by, *self._spelt.basket)
        raw = [encoder.values() for encoder in self._keys]
        self._keys, self._combiner = [], Combiner(len(columns))
        keys, changed = [], False
        for i, (name, values, codes) in enumerate(zip(names, raw, columns, strict=False)):
            if i < len(self._spelt.by):
                clean, codes = clean_group_key(name, values, codes, self._cleaning)
                changed |= len(clean) < len(values)
            else:
                clean, recode = clean_key(name, values, self._cleaning)
                if recode is not None:
                    codes, changed = recode[codes], True
            keys.append((clean, codes))
            columns[i] = codes
        return keys, self._combiner.combine(columns) if changed else None

    def _merge(
        self, keys: list[tuple[pa.Array, Codes]], merged: Codes, order: Codes
    ) -> tuple[list[tuple[pa.Array, Codes]], Codes, NDArray[np.int64]]:
        """Give the baskets in `order` the codes `merged`, and measure them again."""
        recode = np.full(order.max(initial=0) + 2, -1, np.int32)
        recode[order] = merged
        for part in self._parts:
            part.baskets = recode[part.baskets]
        sizes, order = _census(self._parts)
        member = np.empty(len(sizes), np.int64)
        member[merged] = np.arange(len(merged))
        return [(values, codes[member[order]]) for values, codes in keys], order, sizes

    def _row_numbers(self, order: Codes, n_codes: int) -> pa.Array | None:
        """Each basket's row in the input, as its id, unless that is simply its position."""
        baskets = [part.baskets for part in self._parts]
        kept = np.concatenate([np.empty(0, bool), *(part.kept for part in self._parts)])
        if not self._columns.by and len(order) == len(kept):
            return None
        rows = np.empty(n_codes, np.int64)
        rows[np.concatenate([np.empty(0, np.int32), *baskets])] = kept.nonzero()[0]
        return arrow.from_numpy(rows[order])

    def _weights(self, order: Codes, n_codes: int, ids: pa.Array | None) -> Any:
        if self._columns.weight is None:
            return None
        weights = np.empty(n_codes)
        for part in self._parts:
            weights[part.baskets] = part.weights
        checked = whole_weights(weights[order], f"Column {self._spelt.weight!r}")
        for part in self._parts:
            baskets = part.baskets
            differs = (weights[baskets] != part.weights) & (baskets >= 0)
            if ids is not None and differs.any():
                basket = ids[int((order == baskets[differs.argmax()]).argmax())].as_py()
                raise InputError(
                    f"The lines of basket {basket!r} differ in column {self._spelt.weight!r}. "
                    "A weight is for a whole basket. For amounts on lines, use quantity=."
                )
        return checked

    def _basket_customers(self, order: Codes, n_codes: int, ids: pa.Array | None) -> Any:
        if self._columns.customer is None:
            return None
        labels, recode = clean_key(self._spelt.customer, self._customers.values(), self._cleaning)
        runs = [(part.baskets, part.customers) for part in self._parts]
        return customers_by_basket(runs, labels, recode, order, n_codes, ids, self._spelt.customer)

    def _placed_values(self, sizes: NDArray[np.int64], order: Codes) -> Any:
        """The value of each line, in the order in which `_place` will put the lines."""
        if self._columns.value is None:
            return None
        offsets, cursors = _cursors(sizes.copy(), order)
        values = np.concatenate([np.empty(0), *(part.values for part in self._parts)])
        if len(values) > MAX_BASKETS:
            raise InputError(f"With value=, the limit is {MAX_BASKETS:,} lines.")
        lines, first = np.empty(len(values), np.int32), 0
        for part in self._parts:
            numbers = np.arange(first, first + len(part.items), dtype=np.int32)
            place_lines(Runs(part.baskets, part.lengths, numbers), cursors, lines)
            first, part.values = first + len(numbers), None
        flags = (part.items.widened() >= 0 for part in self._parts)
        is_item = np.concatenate([np.empty(0, bool), *flags])
        return without_gaps(
            values, is_item, lines[: offsets[-1]], self._spelt.value, self._cleaning
        )

    def _place(
        self, offsets: NDArray[np.int64], cursors: NDArray[np.int64], n_lost: int, labels: pa.Array
    ) -> Codes:
        """The items of the baskets. The `n_lost` lines with no basket go last, and are cut off."""
        codes = np.empty(offsets[-1] + n_lost, np.int32)
        if not self._columns.basket:
            self._report_lost(self._n_rows - (len(offsets) - 1))

        def place(span: tuple[int, int]) -> None:
            """Neighbours may share a basket, whose lines stay in order if one thread has both."""
            for part in self._parts[slice(*span)]:
                part.place(cursors, codes)

        n_at_once = 1 + len(self._parts) * _RELEASED_BYTES // max(self._n_bytes, _RELEASED_BYTES)
        # One thread puts the lines in the order that their values have.
        with Pool(self._cleaning.n_threads if self._columns.value is None else 1) as pool:
            while self._parts:
                n_parts = min(n_at_once, len(self._parts))
                pool.map(place, even_spans(n_parts, min(n_parts, pool.n_threads)))
                del self._parts[:n_at_once]
                self._release_unused()  # So that `codes` grows as the parts go.
        if n_lost and self._columns.basket:
            lost = chained(codes[offsets[-1] :], self._cleaning.order(labels)[1])
            self._cleaning.note("blank rows skipped", int((lost < 0).sum()))
            self._report_lost(int((lost >= 0).sum()))
        return codes[: offsets[-1]]

    def _release_unused(self) -> None:
        if self._n_bytes > _RELEASED_BYTES:
            release_unused()

    def _report_lost(self, n_lines: int) -> None:
        if n_lines:
            self._cleaning.note("lines dropped for an empty key", n_lines)
            names = some_of([*self._spelt.basket, *self._spelt.by])
            warn(f"Dropped the lines with an empty cell in {names}: {n_lines:,} in all.")


def _cursors(sizes: NDArray[np.int64], order: Codes) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The offsets of the baskets in `order`, and `sizes` turned into where each one starts."""
    line_up_baskets(order, sizes, offsets := np.empty(len(order) + 1, np.int64))
    return offsets, sizes


def _as_runs(keys: pa.RecordBatch) -> tuple[NDArray[Any], pa.RecordBatch]:
    """The lengths of the runs of lines that agree, and a line of each, if that saves memory."""
    if len(keys) <= _SAMPLED_LINES:
        return _SINGLE_LINES, keys
    for lines in (keys[:_SAMPLED_LINES], keys):
        is_first = np.zeros(len(lines), bool)
        is_first[0] = True
        for column in lines.columns:
            mark_new_runs(column, is_first)
        if 3 * np.count_nonzero(is_first) > len(lines):
            return _SINGLE_LINES, keys
    starts = is_first.nonzero()[0]
    return np.diff(starts, append=len(keys)), arrow.rows_at(keys, starts)


def _narrowed(numbers: NDArray[Any], dtype: Any) -> NDArray[Any]:
    narrow = arrow.allocate(len(numbers), dtype)
    narrow[:] = numbers
    return narrow


def _as_ids(names: Sequence[str], keys: list[tuple[pa.Array, Codes]]) -> pa.Array:
    columns = [arrow.take(values, codes) for values, codes in keys]
    return columns[0] if len(columns) == 1 else pa.StructArray.from_arrays(columns, list(names))
