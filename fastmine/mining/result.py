"""What `Itemsets` and `Rules` have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._checks import whole_number
from fastmine._extras import import_extra
from fastmine._files import FilePath
from fastmine._threads import Pool, even_spans
from fastmine.data.arrow import plain, to_mask
from fastmine.data.label_lists import LabelLists
from fastmine.errors import InputError
from fastmine.mining.display import PREVIEW_ROWS, as_html, as_text
from fastmine.mining.measures import merits
from fastmine.mining.ordering import Block, Rows, best_first, places_in_runs, stable_order
from fastmine.mining.rows import Origin

BATCH_ROWS = 1 << 16


@dataclass(frozen=True, eq=False)
class Ranking:
    """A sort that has not been carried out, so that `head` can do just its part of it."""

    unsorted: Block
    scores: NDArray[Any]

    def __len__(self) -> int:
        return len(self.unsorted)

    @cached_property
    def order(self) -> Rows:
        return best_first(self.unsorted, self.scores)

    def block(self, start: int, stop: int) -> Block:
        return self.unsorted.take(self.order[start:stop])

    def best(self, n: int) -> Block:
        return self.unsorted.take(best_first(self.unsorted, self.scores, n))


class Result(ABC):
    """An immutable table, kept as item codes and counts until its columns are asked for."""

    def __init__(self, rows: Any, origin: Origin) -> None:
        self._rows = rows
        self._origin = origin

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return as_text(self._heading(), self.head(PREVIEW_ROWS).to_arrow(), len(self))

    def _repr_html_(self) -> str:
        return as_html(self._heading(), self.head(PREVIEW_ROWS).to_arrow(), len(self))

    @property
    def n_transactions(self) -> int:
        """The number of baskets that were counted, over all groups and with their weights."""
        return self._origin.n_transactions

    @property
    def settings(self) -> dict[str, Any]:
        """The options that gave this result, and the algorithm that ran."""
        return dict(self._origin.settings)

    @property
    def n_threads(self) -> int | None:
        """The thread limit of the search, which further work on the result keeps to."""
        return self._origin.n_threads

    @property
    def by(self) -> list[str]:
        """The names of the group columns."""
        return [] if self._origin.groups is None else self._origin.groups.keys.column_names

    @cached_property
    def schema(self) -> pa.Schema:
        """The schema of `to_arrow()`."""
        return self._make_schema()

    def column(self, name: str) -> NDArray[Any]:
        """A count or a measure, as a read-only NumPy array."""
        values = self._numbers(self._whole(), name).view()
        values.flags.writeable = False
        return values

    def to_arrow(self) -> pa.Table:
        """The whole table, in several chunks if it is large."""
        # Enough chunks to share out, but each costs the threads some turns at the GIL.
        n_batches = max(min(2 * (len(self) // BATCH_ROWS), 8), len(self) // (4 * BATCH_ROWS), 1)
        with Pool(self._origin.n_threads) as pool:
            batches = pool.map(self._batch_maker(), even_spans(len(self), n_batches))
        return pa.Table.from_batches(batches)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The table a batch at a time, each made when it is asked for."""
        return map(self._batch_maker(), pairwise([*range(0, len(self), BATCH_ROWS), len(self)]))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        # Not `batches`: consumers read from their own threads, which must not need the GIL.
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> Any:
        """A pandas frame. Its item lists stay in Arrow memory."""
        pandas = import_extra("pandas", extra="pandas")
        return self.to_arrow().to_pandas(
            types_mapper={self._lists.type: pandas.ArrowDtype(self._lists.type)}.get
        )

    def to_polars(self) -> Any:
        """A Polars frame."""
        return import_extra("polars", extra="polars").from_arrow(self.to_arrow(), rechunk=False)

    def sort(self, by: str = "count") -> Self:
        """Best first by a count or a measure. Ties go by count, then by group, then by labels."""
        unsorted = self._rows.unsorted if isinstance(self._rows, Ranking) else self._whole()
        return self._with_order(Ranking(unsorted, merits(by, self._numbers(unsorted, by))))

    def head(self, n: int = 10, *, per_group: bool = False) -> Self:
        """The first `n` rows, or with `per_group` the first `n` of each group, group by group."""
        n = min(whole_number("n", n, least=0), len(self))
        if per_group and self.by:
            whole = self._whole()
            order = stable_order(whole.group_of)
            return self._with_rows(whole.take(order[places_in_runs(whole.group_of[order]) < n]))
        if isinstance(self._rows, Ranking):
            return self._with_rows(self._rows.best(n))
        return self._with_rows(self._rows.block(0, n))

    def filter(self, mask: Any) -> Self:
        """The rows where `mask`, which has one boolean for each row, is true."""
        return self._with_rows(self._whole().take(_true_rows(mask, len(self))))

    def write(self, path: FilePath) -> None:
        """Save as .parquet, .arrow, .csv, .jsonl, .dat (FIMI) or .xlsx, by the extension."""
        from fastmine.io.writers import write_result

        write_result(self, path)

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """Draw a chart, and give its Matplotlib axes."""
        from fastmine.plots import plot

        return plot(self, kind, **options)

    @cached_property
    def _lists(self) -> LabelLists:
        return LabelLists(self._origin.labels)

    def _whole(self) -> Any:
        return self._rows.block(0, len(self))

    def _heading(self) -> str:
        rows = _number_of(len(self), type(self).__name__.lower())
        groups = self._origin.groups
        place = "" if groups is None else f" in {_number_of(len(groups), 'groups')}"
        return f"{rows} from {_number_of(self.n_transactions, 'baskets')}{place}"

    def _batch_maker(self) -> Callable[[tuple[int, int]], pa.RecordBatch]:
        """A function from a span of rows to its batch, which several threads may call."""
        _ = self.schema, getattr(self._rows, "order", None)  # Made once, before threads share them.
        return lambda span: self._batch(self._rows.block(*span))

    def _with_rows(self, rows: Any) -> Self:
        return type(self)(rows, self._origin)

    def _with_order(self, rows: Ranking) -> Self:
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
