"""What `Itemsets` and `Rules` have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._checks import one_of, whole_number
from fastmine._extras import import_extra
from fastmine._files import PathOrFile
from fastmine._memory import needing
from fastmine._threads import Pool, even_spans
from fastmine.data.arrow import plain, to_mask
from fastmine.data.label_lists import LabelLists
from fastmine.errors import InputError
from fastmine.results.blocks import BATCH_ROWS, Origin, whole
from fastmine.results.display import PREVIEW_ROWS, as_html, as_text
from fastmine.results.ordering import (
    KEEP_FEWER,
    LazySort,
    Merit,
    Rows,
    best_rows,
    block_bytes,
    expanded_bytes,
    places_in_runs,
    stable_order,
    unsorted,
)
from fastmine.results.schemas import group_columns
from fastmine.results.tabulating import Tabulator
from fastmine.search.best_members import best_members
from fastmine.search.families import Families

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from matplotlib.axes import Axes

ChartKind = Literal["items", "scatter", "matrix", "network"]
ItemForm = Literal["tuple", "text", "arrow"]

_SHORT_OF_WHOLE = 4  # Ranking a larger share of the rows costs as much as sorting them all.


class Result(ABC):
    """An immutable table, kept as item codes and counts until its columns are asked for.

    `rows` and `origin` are those plain values. They serve fastmine's own layers, and may change.
    """

    _numbers_of: ClassVar[Any]  # From some rows, their origin and a name, to that column.

    def __init__(self, rows: Any, origin: Origin) -> None:
        self.rows = rows
        self.origin = origin

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return as_text(self._heading(), self.head(PREVIEW_ROWS).to_arrow(), len(self))

    def _repr_html_(self) -> str:
        return as_html(self._heading(), self.head(PREVIEW_ROWS).to_arrow(), len(self))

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

    def column(self, name: str) -> NDArray[Any]:
        """The count or measure `name`, as a read-only NumPy array.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea", "jam"], ["tea"]], min_count=1)
            >>> itemsets.sort().column("support").tolist()
            [1.0, 0.5, 0.5]
        """
        with self._needing("A column of", 16 * len(self)):
            values = self._numbers(self._tallies(), name).view()
        values.flags.writeable = False
        return values

    def to_arrow(self) -> pa.Table:
        """The whole table, in several chunks if it is large.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea", "jam"], ["tea"]], min_count=1)
            >>> itemsets.to_arrow().column_names
            ['items', 'count', 'support']
        """
        # Enough chunks to share out, but each costs the threads some turns at the GIL.
        n_batches = max(min(2 * (len(self) // BATCH_ROWS), 8), len(self) // (4 * BATCH_ROWS), 1)
        make = self._batch_maker()
        with self._needing_tables("An Arrow table of", 1.2), Pool(self.n_threads) as pool:
            return pa.Table.from_batches(pool.map(make, even_spans(len(self), n_batches)))

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The table a batch at a time, each made when it is asked for.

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
                lists in Arrow memory, which is quickest, though pandas can do little with them.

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
                columns[name] = self._numbers(block, name)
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

    def sort(self, by: str = "count") -> Self:
        """The rows, best first `by` a count or a measure. Ties go by count, group and labels.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea", "jam"], ["tea"]], min_count=1)
            >>> itemsets.sort("count").to_arrow()["items"].to_pylist()
            [['tea'], ['jam'], ['jam', 'tea']]
        """
        merit = Merit(self._checked_column(by), self._numbers_of, self.origin)
        return self._with_order(LazySort(unsorted(self.rows), merit))

    def head(self, n: int = 10, *, per_group: bool = False) -> Self:
        """The first `n` rows, or with `per_group` the first `n` of each group, group by group.

        Example:
            >>> import fastmine as fm
            >>> len(fm.frequent_itemsets([range(5)], min_count=1).head(3))
            3
        """
        n = min(whole_number("n", n, least=0), len(self))
        rows, per_group = self.rows, per_group and bool(self.by)
        if n == len(self) and not per_group:
            return self._with_order(rows)
        if isinstance(rows, LazySort):
            best: Any = best_members if isinstance(rows.unsorted, Families) else best_rows
            with self._needing_part(f"Finding the best {n:,} of", n, copies=4):
                return self._with_rows(best(rows.unsorted, rows.merit, n, per_group=per_group))
        if not per_group:
            with self._needing_part(f"Taking the first {n:,} of", n, copies=1):
                return self._with_rows(rows.block(0, n))
        with self._needing("Grouping", 48 * len(self)):
            order = stable_order(group_of := self._tallies().group_of)
            firsts = self._at(np.sort(order[places_in_runs(group_of[order]) < n])).rows
            return self._with_rows(firsts.take(stable_order(firsts.group_of)))

    def filter(self, mask: Any) -> Self:
        """The rows where `mask`, which has one boolean for each row, is true.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea", "jam"], ["tea"]], min_count=1)
            >>> len(itemsets.filter(itemsets.column("count") > 1))
            1
        """
        return self._at(_true_rows(mask, len(self)))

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

        write_batches(
            self.schema,
            self.batches(),
            target,
            filesystem=filesystem,
            format=format,
            n_threads=self.n_threads,
            n_rows=len(self),
        )

    def plot(
        self,
        kind: ChartKind | None = None,
        *,
        top: int = 20,
        rank_by: str = "lift",
        group: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a chart, and give its Matplotlib axes. The options are those of `plots.plot`.

        Example:
            >>> import fastmine as fm
            >>> axes = fm.frequent_itemsets([["tea", "jam"]], min_count=1).plot("items")
        """
        from fastmine.plots import plot

        return plot(self, kind, top=top, rank_by=rank_by, group=group, ax=ax)

    @cached_property
    def _lists(self) -> LabelLists:
        return LabelLists(self.origin.labels)

    @property
    def _tabulator(self) -> Tabulator:
        return Tabulator(self.schema, self._lists, self._batch)

    def _heading(self) -> str:
        rows = _number_of(len(self), type(self).__name__.lower())
        groups = self.origin.groups
        place = "" if groups is None else f" in {_number_of(len(groups), 'groups')}"
        return f"{rows} from {_number_of(self.n_transactions, 'baskets')}{place}"

    def _batch_maker(self) -> Callable[[tuple[int, int]], pa.RecordBatch]:
        """A function from a span of rows to its batch, which several threads may call."""
        _ = self.schema, getattr(self.rows, "ordered", None)  # Made before threads share them.
        return lambda span: self._batch(self.rows.block(*span))

    def _needing(
        self, step: str, n_bytes: float, closer: Any = None
    ) -> AbstractContextManager[None]:
        """Refuse a `step`, such as "Pruning", that there is no room for."""
        rows = _number_of(len(self), type(self).__name__.lower())
        return needing(n_bytes, f"{step} {rows}", KEEP_FEWER, closer=closer)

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
        most, likely = self._tabulator.most_bytes, self._tabulator.likely_bytes
        return self._needing(step, copies * most(self.rows), lambda: copies * likely(self.rows))

    def _at(self, positions: Rows) -> Self:
        """The rows at these rising positions. A sort need not go past the last of them."""
        rows, reach = self.rows, int(positions[-1]) + 1 if len(positions) else 0
        if isinstance(rows, LazySort) and reach < len(self) // _SHORT_OF_WHOLE:
            rows = self.head(reach).rows
        with self._needing_part(f"Keeping {len(positions):,} of", len(positions), copies=2):
            return self._with_rows(rows.take(positions))

    def _numbers(self, rows: Any, name: str) -> NDArray[Any]:
        return self._numbers_of(rows, self.origin, self._checked_column(name))

    def _checked_column(self, name: str) -> str:
        return one_of("The column", name, self._number_names())

    def _with_rows(self, rows: Any) -> Self:
        return type(self)(rows, self.origin)

    def _with_order(self, rows: LazySort) -> Self:
        return self._with_rows(rows)

    @abstractmethod
    def _make_schema(self) -> pa.Schema: ...

    @abstractmethod
    def _batch(self, block: Any) -> pa.RecordBatch: ...

    @abstractmethod
    def _number_names(self) -> Collection[str]: ...

    @abstractmethod
    def _tallies(self) -> Any:
        """As much of all the rows as `_numbers` needs. No item is written out."""


def _number_of(n: int, plural: str) -> str:
    return f"{n:,} {plural[:-1] if n == 1 else plural}"


def _true_rows(mask: Any, n_rows: int) -> Rows:
    """A null counts as false, as it does in Arrow and SQL."""
    try:
        if not isinstance(mask, np.ndarray | pa.Array | pa.ChunkedArray):
            mask = pa.array(mask, from_pandas=True)
        is_boolean = not isinstance(mask, np.ndarray) and mask.type == pa.bool_()
        flags = to_mask(plain(mask)) if is_boolean else np.asarray(mask)
    except (TypeError, pa.ArrowException):
        flags = np.empty((0, 0))
    if flags.shape != (n_rows,) or (n_rows and flags.dtype != np.bool_):
        raise InputError(
            f"filter takes one boolean for each of the {n_rows:,} rows, "
            'such as result.column("count") > 10.'
        )
    return np.flatnonzero(flags)
