"""Baskets, ready to mine."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._checks import number_between, whole_number
from fastmine._files import FilePath
from fastmine.data.cleaning import Cleaning
from fastmine.data.groups import Groups
from fastmine.data.matrix import ItemMatrix
from fastmine.errors import InputError

if TYPE_CHECKING:
    from fastmine.data.describe import Description

MAX_BASKETS = 2**31 - 2
MAX_TOTAL_WEIGHT = 2**53  # Counts up to here are exact as floats, so supports round correctly.


@dataclass(frozen=True, eq=False, repr=False)
class Transactions:
    """An immutable set of baskets."""

    matrix: ItemMatrix
    weights: NDArray[np.int64] | None = None
    ids: pa.Array | None = None
    groups: Groups | None = None
    group_of: NDArray[np.int32] | None = None  # Each basket's group. It never falls.
    cleaned: dict[str, int] = field(default_factory=dict)  # What loading dropped or merged.

    def __post_init__(self) -> None:
        if len(self) > MAX_BASKETS:
            raise InputError(f"There are more than {MAX_BASKETS:,} baskets, which is the limit.")
        totals = None if self.groups is None else self.groups.totals
        for array in (self.matrix.offsets, self.matrix.codes, self.weights, self.group_of, totals):
            if array is not None:
                array.setflags(write=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, part.name) for part in fields(self))

    def __repr__(self) -> str:
        sizes = [f"{len(self):,} baskets", f"{self.n_items:,} items", f"{self.n_entries:,} entries"]
        if self.weights is not None:
            sizes.append(f"total weight {self.total_weight:,}")
        if self.groups is not None:
            sizes.append(f"{len(self.groups):,} groups")
        return f"<Transactions: {', '.join(sizes)}>"

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def labels(self) -> pa.Array:
        return self.matrix.labels

    @property
    def n_items(self) -> int:
        return len(self.labels)

    @property
    def n_entries(self) -> int:
        return len(self.matrix.codes)

    @cached_property
    def total_weight(self) -> int:
        """The number of baskets, counting weights as repeats: the denominator of support."""
        return len(self) if self.weights is None else int(self.weights.sum())

    @staticmethod
    def from_lists(
        baskets: Any, weights: Any = None, *, merge_case: bool = False, n_threads: int | None = None
    ) -> "Transactions":
        """From any iterable of iterables, or an Arrow, pandas or Polars column of lists.

        A mapping gives its values as baskets and its keys as their ids. So does a pandas column
        whose index has a name.
        """
        from fastmine.data.lists import from_lists

        return from_lists(baskets, weights, Cleaning(merge_case=merge_case, n_threads=n_threads))

    @staticmethod
    def from_onehot(
        matrix: Any, labels: Any = None, *, weights: Any = None, n_threads: int | None = None
    ) -> "Transactions":
        """From a SciPy sparse matrix, a NumPy array or a data frame of zeros and ones.

        `labels` default to the names of the columns, or else to their positions.
        """
        from fastmine.data.onehot import from_onehot

        return from_onehot(matrix, labels, weights, Cleaning(n_threads=n_threads))

    @staticmethod
    def from_table(
        table: Any,
        *,
        item: Any,
        basket: Any = None,
        by: Any = None,
        quantity: Any = None,
        weight: Any = None,
        merge_case: bool = False,
        n_threads: int | None = None,
    ) -> "Transactions":
        """From order lines in any order, in a table with an Arrow stream.

        `basket` and `by` name one column or several. Without `basket`, `item` is a column of
        lists. Lines whose `quantity` is not above zero are left out. `weight` repeats a basket.
        """
        from fastmine.data.columns import Columns
        from fastmine.data.tables import from_table

        columns = Columns.named(item, basket, by, quantity, weight)
        return from_table(table, columns, Cleaning(merge_case=merge_case, n_threads=n_threads))

    @staticmethod
    def from_attributes(
        table: Any, bins: Any = None, *, merge_case: bool = False, n_threads: int | None = None
    ) -> "Transactions":
        """From a table with a basket in each row, where a cell is the item `column=value`.

        Numbers are binned. `bins` is a number of bins with equal counts (5 by default), a list
        of edges, False to keep the values, or a mapping from columns to any of these.
        """
        from fastmine.data.attributes import from_attributes

        return from_attributes(table, bins, Cleaning(merge_case=merge_case, n_threads=n_threads))

    def describe(
        self, *, top: int = 10, seconds: float = 1.0, n_threads: int | None = None
    ) -> "Description":
        """Sizes, basket lengths, the `top` items, and what loading dropped or merged.

        Up to `seconds` are spent on counting the itemsets that falling supports would give.
        """
        from fastmine.data.describe import describe
        from fastmine.mining.ladder import support_ladder

        top, seconds = whole_number("top", top, least=0), number_between("seconds", seconds, 0)
        return describe(self, top, support_ladder(self, seconds, n_threads))

    def to_arrow(self) -> pa.Array:
        """One list of labels for each basket."""
        return self.matrix.to_arrow()

    def to_scipy(self) -> Any:
        """A boolean CSR matrix of baskets by items, whose columns follow `labels`."""
        from scipy.sparse import csr_matrix

        parts = np.ones(self.n_entries, bool), self.matrix.codes.copy(), self.matrix.offsets.copy()
        return csr_matrix(parts, shape=(len(self), self.n_items))

    def write(self, path: FilePath) -> None:
        """Save an Arrow file, which `read_transactions` reopens memory-mapped."""
        from fastmine.io.stored import write_transactions

        write_transactions(self, path)


def as_transactions(data: Any, n_threads: int | None = None) -> Transactions:
    """`data`, read as `from_lists` or `from_onehot` would without options."""
    if isinstance(data, Transactions):
        return data
    if not isinstance(data, list | tuple):
        from fastmine.data.onehot import is_matrix

        if is_matrix(data):
            return Transactions.from_onehot(data, n_threads=n_threads)
    return Transactions.from_lists(data, n_threads=n_threads)
