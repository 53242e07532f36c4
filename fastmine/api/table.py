"""A result as a table: its size and settings, and its ways out to Arrow, frames and files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

import pyarrow as pa

from fastmine._checks import one_of
from fastmine._extras import import_extra
from fastmine._files import PathOrFile
from fastmine._memory import needing
from fastmine._threads import Pool, even_spans
from fastmine.data.label_lists import LabelLists
from fastmine.results.blocks import BATCH_ROWS, Origin, whole
from fastmine.results.ordering import (
    KEEP_FEWER,
    block_bytes,
    expanded_bytes,
)
from fastmine.results.schemas import group_columns
from fastmine.results.tabulating import Tabulator

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

ItemForm = Literal["tuple", "text", "arrow"]


class ResultTable(ABC):
    """An immutable table, kept as item codes and counts until its columns are asked for.

    `rows` and `origin` are those plain values. They serve fastmine's own layers, and may change.
    """

    _numbers_of: ClassVar[Any]  # From some rows, their origin and a name, to that column.

    def __init__(self, rows: Any, origin: Origin) -> None:
        self.rows = rows
        self.origin = origin

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_transactions(self) -> int:
        """The number of baskets that were counted, over all groups and with their weights."""
        return self.origin.n_transactions

    @property
    def settings(self) -> dict[str, Any]:
        """The options that gave this result, and the algorithm that ran."""
        return dict(self.origin.settings)

    @property
    def n_threads(self) -> int | None:
        """The thread limit of the search, which further work on the result keeps to."""
        return self.origin.n_threads

    @property
    def by(self) -> list[str]:
        """The names of the group columns."""
        return [] if self.origin.groups is None else self.origin.groups.keys.column_names

    @cached_property
    def schema(self) -> pa.Schema:
        """The schema of `to_arrow()`."""
        return self._make_schema()

    def to_arrow(self) -> pa.Table:
        """The whole table, in several chunks if it is large.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea", "jam"], ["tea"]], min_count=1)
            >>> itemsets.to_arrow().column_names
            ['items', 'count', 'support']
        """
        n_rows, make = len(self.rows), self._batch_maker()
        with self._needing_tables("An Arrow table of", 1.2), Pool(self.n_threads) as pool:
            n_batches = n_rows // BATCH_ROWS or 1
            if n_batches > 1:  # As many for each thread, and few: each takes turns at the GIL.
                n_batches = min(n_batches, pool.n_threads * (n_batches // (8 * pool.n_threads) + 1))
            return pa.Table.from_batches(pool.map(make, even_spans(n_rows, n_batches)))

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The table a batch at a time, each made when it is asked for.

        A batch has 65,536 rows, or about 32 MB if that is fewer.

        Example:
            >>> import fastmine as fm
            >>> [len(batch) for batch in fm.frequent_itemsets([range(17)], min_count=1).batches()]
            [65536, 65535]
        """
        return map(self._batch_maker(), self._tabulator.spans(self.rows)[0])

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        # Not `batches`: consumers read from their own threads, which must not need the GIL.
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def to_pandas(self, *, items: ItemForm = "tuple") -> "pd.DataFrame":
        """A pandas frame, or `MissingExtra`.

        Args:
            items: The form of the item columns. A "tuple" can be merged on, grouped by and written
                to Parquet. "text" joins the labels with commas, for SQL and CSV. "arrow" leaves the
                lists in Arrow memory, which is quickest, though pandas can do little with them. In
                text, a label with a comma and a space in it, or a leading quote, is quoted as in
                CSV.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea", "jam"]], min_count=1, min_length=2)
            >>> itemsets.to_pandas()["items"][0], itemsets.to_pandas(items="text")["items"][0]
            (('jam', 'tea'), 'jam, tea')
        """
        from fastmine.io.writers.frames import as_frame, item_columns, tuple_frame_bytes

        pandas, step = import_extra("pandas", extra="pandas"), "A pandas frame of"
        if one_of("items", items, get_args(ItemForm)) == "arrow":
            lists = {self._lists.type: pandas.ArrowDtype(self._lists.type)}
            with self._needing_tables(step, 1.4):
                return self.to_arrow().to_pandas(types_mapper=lists.get)
        with (
            self._needing(step, tuple_frame_bytes(self.rows, len(self.schema)))
            if items == "tuple"
            else self._needing_tables(step, 2.5)
        ):
            block = whole(self.rows)
            keys = group_columns(self.origin.groups, block.group_of)
            columns = dict(zip(self.by, keys, strict=True)) | item_columns(block, items)
            for name in self.schema.names[len(columns) :]:
                columns[name] = self._numbers_of(block, self.origin, name)
            return as_frame(pandas, columns, block)

    def to_polars(self) -> "pl.DataFrame":
        """A Polars frame, or `MissingExtra`.

        Example:
            >>> import fastmine as fm
            >>> fm.frequent_itemsets([["tea", "jam"]], min_count=1).to_polars().shape
            (3, 3)
        """
        polars = import_extra("polars", extra="polars")
        with self._needing_tables("A Polars frame of", 1.8):
            return polars.from_arrow(self.to_arrow(), rechunk=False)

    def write(
        self, target: PathOrFile, *, filesystem: Any = None, format: str | None = None
    ) -> None:
        """Save the table. If that fails, a file that was at `target` stays as it was.

        Args:
            target: A path, a URI or a binary file object.
            filesystem: The PyArrow or fsspec file system that the path belongs to.
            format: "parquet", "arrow", "csv", "jsonl", "dat" (FIMI) or "xlsx". By default, the
                extension of `target`.

        Raises:
            InputError: The format is unknown, or the file cannot be written.

        Example:
            >>> import fastmine as fm
            >>> fm.frequent_itemsets([["tea", "jam"]], min_count=1).write("itemsets.csv")
        """
        from fastmine.io.writers import write_batches
        from fastmine.io.writers.coded import CodedBatches

        def with_labels(labels: pa.Array) -> Callable[[tuple[int, int]], pa.RecordBatch]:
            return type(self)(self.rows, replace(self.origin, labels=labels))._batch_maker()

        spans = list(self._tabulator.spans(self.rows)[0])
        write_batches(
            self.schema,
            CodedBatches(self.origin.labels, spans, with_labels),
            target,
            filesystem=filesystem,
            format=format,
            n_threads=self.n_threads,
            n_rows=len(self),
        )

    @cached_property
    def _lists(self) -> LabelLists:
        return LabelLists(self.origin.labels)

    @property
    def _tabulator(self) -> Tabulator:
        return Tabulator(self.schema, self._lists, self._batch)

    def _size(self) -> str:
        return _number_of(len(self), type(self).__name__.lower())

    def _heading(self) -> str:
        groups = self.origin.groups
        place = "" if groups is None else f" in {_number_of(len(groups), 'groups')}"
        return f"{self._size()} from {_number_of(self.n_transactions, 'baskets')}{place}"

    def _batch_maker(self) -> Callable[[tuple[int, int]], pa.RecordBatch]:
        """A function from a span of rows to its batch, which several threads may call."""
        _ = self.schema, getattr(self.rows, "ordered", None)  # Made before threads share them.
        return lambda span: self._batch(self.rows.block(*span))

    def _needing(
        self, step: str, n_bytes: float, closer: Any = None
    ) -> AbstractContextManager[None]:
        """Refuse a `step`, such as "Pruning", that there is no room for."""
        return needing(n_bytes, lambda: f"{step} {self._size()}", KEEP_FEWER, closer=closer)

    def _needing_whole(
        self, step: str, per_row: float, per_entry: float = 0
    ) -> AbstractContextManager[None]:
        """For a step that writes all rows out, and adds bytes for each row and each item in one.

        `python -m benchmarks.memory` sets the callers' figures beside the measured peaks.
        """
        n_bytes = expanded_bytes(self.rows) + per_row * len(self) + per_entry * self.rows.n_entries
        return self._needing(step, n_bytes)

    def _needing_part(self, step: str, n_rows: int, copies: int) -> AbstractContextManager[None]:
        return self._needing(step, copies * block_bytes(self.rows) * n_rows / max(len(self), 1))

    def _needing_tables(self, step: str, copies: float) -> AbstractContextManager[None]:
        rows, tables = self.rows, self._tabulator
        n_bytes = copies * tables.most_bytes(rows)
        return self._needing(step, n_bytes, lambda: copies * tables.likely_bytes(rows))

    @abstractmethod
    def _make_schema(self) -> pa.Schema: ...

    @abstractmethod
    def _batch(self, block: Any) -> pa.RecordBatch: ...


def _number_of(n: int, plural: str) -> str:
    return f"{n:,} {plural[:-1] if n == 1 else plural}"
