"""A table's rows without blanks, for several passes over them."""

from collections.abc import Callable, Generator, Iterator
from functools import cached_property
from math import inf

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow, compute as pc
from fastmine.errors import InputError
from fastmine.ingest.cells import MISSING_WORDS
from fastmine.linear.design.conversion import arrow_floats
from fastmine.linear.design.dates import holds_dates
from fastmine.linear.design.features import as_text
from fastmine.linear.design.sparse_columns import entries_of, is_sparse
from fastmine.linear.kept_batches import KeptBatches

BATCH_BYTES, HELD_BYTES = 1 << 23, 1 << 25


class CompleteRows:
    """`read` gives some of the table's `columns`, in batches of about so many bytes.

    It is called again, and told whether a pass has ended before, only if they cannot be kept.
    """

    def __init__(
        self,
        read: Callable[[list[str], int, bool], Iterator[pa.Table]],
        columns: list[str],
        *,
        drop_missing: bool,
    ) -> None:
        self._read, self._columns, self._drop_missing = read, columns, drop_missing
        self.held: pa.Table | None = None
        self.n_rows = self.n_dropped = 0  # Known once a pass has ended.
        self._kept, self._is_keeping = KeptBatches(), True
        self._unkept = self._complete(columns)  # The batches after those that are kept

    def close(self) -> None:
        self._unkept.close()
        self._kept.close()
        self._is_keeping = False

    @cached_property
    def first(self) -> pa.Table:
        """All of a small table, or else its first batch."""
        return self.hold(HELD_BYTES) or next(self._pass())

    def batches(self, needed: list[str] | None = None) -> Iterator[pa.Table]:
        """One pass, over at least the `needed` columns. It ends any pass before it."""
        return self._pass(needed, stores=True)

    def gathered(self, n_bytes: float) -> Iterator[pa.Table]:
        """One pass, with batches joined until they have so many bytes."""
        waiting, held = [], 0
        for batch in self.batches():
            waiting.append(batch)
            if (held := held + batch.nbytes) >= n_bytes:
                yield joined(waiting)
                waiting, held = [], 0
        if waiting:
            yield joined(waiting)

    def hold(
        self, most_bytes: float = inf, accepts: Callable[[pa.Table], bool] = bool
    ) -> pa.Table | None:
        """Keep the table in memory, unless it proves larger or has a batch that is not accepted."""
        batches, n_bytes = [], 0
        for batch in self._pass():
            batches.append(batch)
            if (n_bytes := n_bytes + batch.nbytes) > most_bytes or not accepts(batch):
                return None
        self.held = joined(batches)
        self.close()
        return self.held

    def _pass(self, needed: list[str] | None = None, *, stores: bool = False) -> Iterator[pa.Table]:
        if self.held is not None:
            yield self.held
            return
        if not self._is_keeping:
            self.close()
            columns = needed if needed and not self._drop_missing else self._columns
            self._unkept = self._complete(columns)
        yield from self._kept
        for batch in self._unkept:
            if self._is_keeping:
                self._kept.append(batch)
                if stores and not self._kept.store():
                    self._kept.close()
                    self._is_keeping = False
            yield batch

    def _complete(self, columns: list[str]) -> Generator[pa.Table, None, None]:
        n_read = n_rows = 0
        for batch in self._read(columns, BATCH_BYTES, self.n_rows > 0):
            is_complete = have_every_cell(batch, n_read + 1, drop_missing=self._drop_missing)
            n_read, n_rows = n_read + len(batch), n_rows + int(is_complete.sum())
            if is_complete.any():
                yield batch if is_complete.all() else filtered(batch, is_complete)
        if not n_rows:
            raise InputError("The table has no complete rows.")
        self.n_rows, self.n_dropped = n_rows, n_read - n_rows

    def sample(self, n_rows: int) -> pa.Table:
        """About so many rows at most, from all over the table."""
        step = self.n_rows // n_rows + 1
        return joined([filtered(one, np.arange(len(one)) % step == 0) for one in self.batches()])


def have_every_cell(
    table: pa.Table, first_row: int = 1, *, drop_missing: bool
) -> NDArray[np.bool_]:
    """A mask of the complete rows. Unless they are to be dropped, others are refused."""
    is_complete, faults = np.ones(len(table), bool), []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_integer(column.type) and not column.null_count:
            continue
        if (is_blank := _blanks(name, arrow.plain(column), first_row)).any():
            is_complete &= ~is_blank
            row = first_row + is_blank.argmax()
            faults.append(f"{is_blank.sum():,} in {name!r}, from row {row:,}")
    if faults and not drop_missing:
        shown = faults[:5] + ["and some in other columns"] * (len(faults) > 5)
        raise InputError(
            f"Up to row {first_row + len(table) - 1:,}, some cells are blank: "
            f"{'; '.join(shown)}. "
            "Fill them in, or pass over their rows with drop_missing=True."
        )
    return is_complete


def _blanks(name: str, column: pa.Array, first_row: int) -> NDArray[np.bool_]:
    if arrow.is_text(column.type):
        cells = as_text(column)
        is_blank = arrow.to_mask(cells.is_null())
        if holds_dates(cells):
            return is_blank | arrow.to_mask(pc.is_in(cells, arrow.from_strings(MISSING_WORDS)))
        return is_blank
    if holds_dates(column):
        return arrow.to_mask(column.is_null())
    if is_sparse(column):
        rows, _, cells = entries_of(column)
        values = np.bincount(rows, np.where(np.isfinite(cells), 0, abs(cells)), len(column))
    else:
        values = arrow_floats(name, column)
    if (is_infinite := np.isinf(values)).any():
        row = first_row + is_infinite.argmax()
        raise InputError(f"Column {name!r} is infinite in row {row:,}.")
    return np.isnan(values)


def filtered(table: pa.Table, mask: NDArray[np.bool_]) -> pa.Table:
    batches = table.to_batches()
    masks = np.split(mask, np.cumsum([len(batch) for batch in batches])[:-1])
    return pa.Table.from_batches(map(arrow.filtered, batches, masks))


def joined(tables: list[pa.Table]) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The files differ in the type of a column: {error}") from error
