"""What `Itemsets` and `Rules` have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._checks import whole_number
from fastmine._extras import import_extra
from fastmine._files import PathOrFile
from fastmine._threads import Pool, even_spans
from fastmine.data.arrow import plain, to_mask
from fastmine.data.label_lists import LabelLists
from fastmine.errors import InputError
from fastmine.results.blocks import BATCH_ROWS, Origin, whole
from fastmine.results.display import PREVIEW_ROWS, as_html, as_text
from fastmine.results.ordering import (
    LazySort,
    Rows,
    merits,
    places_in_runs,
    stable_order,
)

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from matplotlib.axes import Axes

ChartKind = Literal["items", "scatter", "matrix", "network"]


class Result(ABC):
    """An immutable table, kept as item codes and counts until its columns are asked for.

    `rows` and `origin` are those plain values. They serve fastmine's own layers, and may change.
    """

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
        values = self._numbers(whole(self.rows), name).view()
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
        with Pool(self.origin.n_threads) as pool:
            batches = pool.map(self._batch_maker(), even_spans(len(self), n_batches))
        return pa.Table.from_batches(batches)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The table a batch at a time, each made when it is asked for.

        Example:
            >>> import fastmine as fm
            >>> [len(batch) for batch in fm.frequent_itemsets([range(17)], min_count=1).batches()]
            [65536, 65535]
        """
        return map(self._batch_maker(), pairwise([*range(0, len(self), BATCH_ROWS), len(self)]))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        # Not `batches`: consumers read from their own threads, which must not need the GIL.
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> "pd.DataFrame":
        """A pandas frame, or `MissingExtra`. Its item lists stay in Arrow memory.

        Example:
            >>> import fastmine as fm
            >>> fm.frequent_itemsets([["tea", "jam"]], min_count=1).to_pandas().shape
            (3, 3)
        """
        pandas = import_extra("pandas", extra="pandas")
        return self.to_arrow().to_pandas(
            types_mapper={self._lists.type: pandas.ArrowDtype(self._lists.type)}.get
        )

    def to_polars(self) -> "pl.DataFrame":
        """A Polars frame, or `MissingExtra`.

        Example:
            >>> import fastmine as fm
            >>> fm.frequent_itemsets([["tea", "jam"]], min_count=1).to_polars().shape
            (3, 3)
        """
        return import_extra("polars", extra="polars").from_arrow(self.to_arrow(), rechunk=False)

    def sort(self, by: str = "count") -> Self:
        """The rows, best first `by` a count or a measure. Ties go by count, group and labels.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea", "jam"], ["tea"]], min_count=1)
            >>> itemsets.sort("count").to_arrow()["items"].to_pylist()
            [['tea'], ['jam'], ['jam', 'tea']]
        """
        unsorted = self.rows.unsorted if isinstance(self.rows, LazySort) else whole(self.rows)
        return self._with_order(LazySort(unsorted, merits(by, self._numbers(unsorted, by))))

    def head(self, n: int = 10, *, per_group: bool = False) -> Self:
        """The first `n` rows, or with `per_group` the first `n` of each group, group by group.

        Example:
            >>> import fastmine as fm
            >>> len(fm.frequent_itemsets([range(5)], min_count=1).head(3))
            3
        """
        n = min(whole_number("n", n, least=0), len(self))
        if per_group and self.by:
            block = whole(self.rows)
            order = stable_order(block.group_of)
            return self._with_rows(block.take(order[places_in_runs(block.group_of[order]) < n]))
        if isinstance(self.rows, LazySort):
            return self._with_rows(self.rows.best(n))
        return self._with_rows(self.rows.block(0, n))

    def filter(self, mask: Any) -> Self:
        """The rows where `mask`, which has one boolean for each row, is true.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea", "jam"], ["tea"]], min_count=1)
            >>> len(itemsets.filter(itemsets.column("count") > 1))
            1
        """
        return self._with_rows(whole(self.rows).take(_true_rows(mask, len(self))))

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

    def _heading(self) -> str:
        rows = _number_of(len(self), type(self).__name__.lower())
        groups = self.origin.groups
        place = "" if groups is None else f" in {_number_of(len(groups), 'groups')}"
        return f"{rows} from {_number_of(self.n_transactions, 'baskets')}{place}"

    def _batch_maker(self) -> Callable[[tuple[int, int]], pa.RecordBatch]:
        """A function from a span of rows to its batch, which several threads may call."""
        _ = self.schema, getattr(self.rows, "order", None)  # Made once, before threads share them.
        return lambda span: self._batch(self.rows.block(*span))

    def _with_rows(self, rows: Any) -> Self:
        return type(self)(rows, self.origin)

    def _with_order(self, rows: LazySort) -> Self:
        return self._with_rows(rows)

    @abstractmethod
    def _make_schema(self) -> pa.Schema: ...

    @abstractmethod
    def _batch(self, block: Any) -> pa.RecordBatch: ...

    @abstractmethod
    def _numbers(self, block: Any, name: str) -> NDArray[Any]: ...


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
