"""Baskets, ready to mine."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np
import pyarrow as pa

from fastmine._checks import number_between, one_of, whole_number
from fastmine._files import PathOrFile
from fastmine.data.arrow import from_numpy, take
from fastmine.data.baskets import Baskets, positions_of
from fastmine.errors import InputError
from fastmine.ingest.attributes import Bins, from_attributes
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.column_roles import Column, ColumnRoles
from fastmine.ingest.concatenation import Duplicates, concatenated
from fastmine.ingest.dataframes import from_table
from fastmine.ingest.dispatch import as_baskets
from fastmine.ingest.lists import from_lists
from fastmine.ingest.onehot import from_onehot

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from fastmine.data.groups import Groups
    from fastmine.results.description import Description


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Transactions(Baskets):
    """An immutable set of baskets. Build it once, and mine it at any number of thresholds.

    `len(t)` counts the baskets, and `t[rows]` takes those at a slice, a mask or positions, with
    their ids, weights, groups, values and customers. It shares no memory with its input. It can be
    pickled for another process; to keep it for a later release, use `write`.

    Every constructor raises `InputError` for data that it cannot take as baskets.

    Args:
        data: Lists of items, or a one-hot matrix. The `from_` methods take options and other forms.
        n_threads: By default FASTMINE_NUM_THREADS, or else the CPUs that the process may use.

    Attributes:
        ids: An Arrow array of basket ids, or None. A key of several columns gives structs, and rows
            of lists that were grouped or dropped have their row numbers.
        weights: A NumPy array, or None.
        groups: With `by`, their `keys` (an Arrow table, ascending) and `totals`.
        group_of: With `by`, each basket's group number.
        cleaned: What loading dropped or merged, such as `{"repeated items merged": 3}`.

    Example:
        >>> import fastmine as fm
        >>> fm.Transactions([["milk", "eggs"], ["milk"]])
        <Transactions: 2 baskets, 2 items, 3 entries>
    """

    if TYPE_CHECKING:
        groups: Groups | Any = None  # Only the caller knows whether `by` was given.

    def __init__(self, data: Any, *, n_threads: int | None = None) -> None:
        vars(self).update(vars(as_baskets(data, n_threads)))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (Baskets(*super().__reduce__()[1]),)

    def __repr__(self) -> str:
        sizes = [f"{len(self):,} baskets", f"{self.n_items:,} items", f"{self.n_entries:,} entries"]
        if self.weights is not None:
            sizes.append(f"total weight {self.total_weight:,}")
        if self.customers is not None:
            sizes.append(f"{len(np.unique(self.customer_of)):,} customers")
        if self.groups is not None:
            sizes.append(f"{len(self.groups):,} groups")
        return f"<Transactions: {', '.join(sizes)}>"

    __iter__ = None  # Or Python would make one of `__getitem__`.

    def __getitem__(self, rows: Any) -> Self:
        """The baskets at a slice, a mask or positions, in that order, with all that they have."""
        if isinstance(rows, tuple) and len(rows) == 2 and rows[1] is Ellipsis:
            rows = rows[0]  # As scikit-learn's splitters write it.
        return type(self)(self.take(positions_of(rows, len(self))))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of baskets and of items."""
        return len(self), self.n_items

    def split(self, test_size: float = 0.2, random_state: int | None = 0) -> tuple[Self, Self]:
        """The baskets divided at random into `(train, test)`. Each part keeps their order.

        A weighted basket goes whole to one part. scikit-learn's splitters and searches work too.

        Args:
            test_size: The share of the baskets to test on or, if it is an int, their number.
            random_state: The seed. `None` differs each time.

        Raises:
            InputError: A part would be empty.

        Example:
            >>> import fastmine as fm
            >>> train, test = fm.Transactions([["tea"], ["jam"]] * 5).split()
            >>> len(train), len(test)
            (8, 2)
        """
        if isinstance(test_size, int | np.integer):
            n_test = whole_number("test_size", test_size)
        else:
            n_test = round(number_between("test_size", test_size, 0, 1) * len(self))
        if not 0 < n_test < len(self):
            raise InputError(f"test_size={test_size} of {len(self):,} baskets leaves a part empty.")
        seed = None if random_state is None else whole_number("random_state", random_state, least=0)
        is_test = np.random.default_rng(seed).permutation(len(self)) < n_test
        return self[~is_test], self[is_test]

    @classmethod
    def from_lists(
        cls,
        baskets: Any,
        weights: Any = None,
        *,
        merge_case: bool = False,
        n_threads: int | None = None,
    ) -> Self:
        """Baskets from lists of items.

        What looks like a mistake is refused with advice: a string as a basket, a table of several
        columns, or the rows of an order table (known by a header, by ids unlike the items, or by 20
        or more pairs of order and item). If the rows really are baskets, give each as a set.

        Args:
            baskets: Any iterable of iterables, or an Arrow, pandas or Polars column of lists. The
                keys of a mapping, or a pandas index that has a name, become the basket ids. A null
                basket is empty. Arrow columns, and lists, tuples and sets of plain int or str, are
                much the quickest.
            weights: A whole number above zero for each basket, which acts as that many repeats.
            merge_case: Merge labels that differ only by case into the spelling that is used most.

        Example:
            >>> import fastmine as fm
            >>> fm.Transactions.from_lists([["tea", "jam"], ["tea"]], weights=[2, 1]).total_weight
            3
        """
        cleaning = Cleaning(merge_case=merge_case, n_threads=n_threads)
        return cls(from_lists(baskets, weights, cleaning))

    @classmethod
    def from_onehot(
        cls, matrix: Any, labels: Any = None, *, weights: Any = None, n_threads: int | None = None
    ) -> Self:
        """Baskets from zeros and ones, with a column for each item.

        Args:
            matrix: A SciPy sparse matrix (never made dense), a NumPy array, or a pandas, Polars,
                Arrow or DuckDB table. A cell is 0, 1, a boolean or missing, so for counts pass
                `matrix > 0`.
            labels: A distinct one for each column, even one of zeros. By default the columns'
                names, or else their positions as int32.
            weights: As in `from_lists`.

        Example:
            >>> import fastmine as fm
            >>> fm.Transactions.from_onehot([[1, 1], [0, 1]], ["tea", "jam"]).n_entries
            3
        """
        return cls(from_onehot(matrix, labels, weights, Cleaning(n_threads=n_threads)))

    @classmethod
    def from_table(
        cls,
        table: Any,
        *,
        item: Column,
        basket: Column | Sequence[Column] | None = None,
        by: Column | Sequence[Column] | None = None,
        quantity: Column | None = None,
        weight: Column | None = None,
        value: Column | None = None,
        customer: Column | None = None,
        merge_case: bool = False,
        n_threads: int | None = None,
    ) -> Self:
        """Baskets from order lines, in any order.

        Baskets are in order of their group, and then of their first row. A row with an empty
        `basket` or `by` cell is dropped with a `DataWarning`, and one with an empty item still
        makes its basket count. Column names match exactly, or else apart from case and surrounding
        spaces. Keys that spell a date in several ways get a `DataWarning` and are never merged,
        since 01/02/2015 has two readings.

        Args:
            table: Anything with an Arrow stream, a Polars `LazyFrame`, or a dict of columns. A
                named pandas index counts as a column. A stream is read batch by batch, and is
                refused if it gives no rows, as one that was read before does.
            item: The column of items, or of lists of items.
            basket: The columns that identify a basket. Without it, each row's list is a basket.
            by: The columns that split the baskets into groups, which are mined separately. A basket
                id may recur in another group.
            quantity: A column of numbers. Rows where it is not above zero are left out. So are
                those where it is missing, with a `DataWarning`.
            weight: A column that says how many times each basket counts. Its rows must agree.
            value: A column with a number for each line, such as revenue (or lists of them, beside
                lists of items). It changes no count. An item's lines add up, and an empty cell adds
                nothing, with a `DataWarning`. Text may be money, such as "$1,234.50", "(2.00)" or
                "3,10 €", but not in two currencies, nor a "1,234" that the other amounts do not
                explain.
            customer: A column that says whose each basket is. A basket with none is its own
                customer, and one with two is refused.
            merge_case: Merge labels, and group keys, that differ only by case.

        Example:
            >>> import fastmine as fm
            >>> lines = {"order": [1, 2, 1], "sku": ["tea", "tea", "jam"]}
            >>> fm.Transactions.from_table(lines, basket="order", item="sku")
            <Transactions: 2 baskets, 2 items, 3 entries>
        """
        columns = ColumnRoles.named(item, basket, by, quantity, weight, value, customer)
        return cls(from_table(table, columns, Cleaning(merge_case=merge_case, n_threads=n_threads)))

    @classmethod
    def from_attributes(
        cls,
        table: Any,
        bins: Bins = None,
        *,
        merge_case: bool = False,
        n_threads: int | None = None,
    ) -> Self:
        """Baskets from the rows of a table, where each cell is the item `column=value`.

        Equal values share a bin. A column with no more distinct values than bins keeps them, as a
        categorical one does. A bin includes its lower edge, and the last one both. Values outside
        the edges go to `(-inf, first)` and `(last, inf)`.

        Args:
            table: As in `from_table`.
            bins: For columns of numbers: how many bins of equal counts (5 by default), a list of
                edges, False to keep the values, or a mapping from columns to any of these.
            merge_case: Merge labels that differ only by case.

        Example:
            >>> import fastmine as fm
            >>> fm.Transactions.from_attributes({"age": [12, 30]}, [0, 18, 65]).labels.to_pylist()
            ['age=[0, 18)', 'age=[18, 65]']
        """
        cleaning = Cleaning(merge_case=merge_case, n_threads=n_threads)
        return cls(from_attributes(table, bins, cleaning))

    def aggregate(self, mapping: Any) -> Self:
        """The baskets with each item replaced by its category. Items with none stay as they are.

        Args:
            mapping: A dict, or a table of two columns: items, then categories.

        Raises:
            InputError: The mapping has none of the items.

        Example:
            >>> import fastmine as fm
            >>> baskets = fm.Transactions([["rye", "spelt", "tea"]])
            >>> baskets.aggregate({"rye": "bread", "spelt": "bread"}).to_arrow().to_pylist()
            [['bread', 'tea']]
        """
        from fastmine.results.categories import aggregated

        return type(self)(aggregated(self, mapping))

    def item_counts(self) -> pa.Table:
        """Each `item` that occurs, most frequent first: its `count`, `support` and any `value`.

        Example:
            >>> import fastmine as fm
            >>> fm.Transactions([["tea", "jam"], ["tea"]]).item_counts().to_pydict()
            {'item': ['tea', 'jam'], 'count': [2, 1], 'support': [1.0, 0.5]}
        """
        counts = self.sum_by_item().astype(np.int64)
        numbers = {"count": counts, "support": counts / max(self.total_weight, 1)}
        if self.values is not None:
            numbers["value"] = self.sum_by_item(self.values)
        columns = {"item": self.labels} | {name: from_numpy(one) for name, one in numbers.items()}
        return take(
            pa.table(columns), np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        )

    def describe(
        self, *, top: int = 10, seconds: float = 1.0, n_threads: int | None = None
    ) -> "Description":
        """Sizes, basket lengths, the most frequent items, and what loading dropped or merged.

        Args:
            top: How many items to list.
            seconds: The time to spend on counting the itemsets that falling supports would give. 0
                leaves that out.

        Example:
            >>> import fastmine as fm
            >>> fm.Transactions([["tea", "jam"], ["tea"]]).describe().top_items[0]
            TopItem(item='tea', n_baskets=2, support=1.0)
        """
        from fastmine.results.description import describe
        from fastmine.search.thresholds import itemsets_by_support

        top, seconds = whole_number("top", top, least=0), number_between("seconds", seconds, 0)
        return describe(self, top, itemsets_by_support(self, seconds, n_threads))

    def to_arrow(self) -> pa.Array:
        """An Arrow array with a list of labels for each basket.

        Example:
            >>> import fastmine as fm
            >>> fm.Transactions([["tea", "jam"], []]).to_arrow().to_pylist()
            [['jam', 'tea'], []]
        """
        return self.matrix.to_arrow()

    def to_scipy(self) -> "csr_matrix":
        """A boolean CSR matrix of baskets by items, whose columns follow `labels`.

        Example:
            >>> import fastmine as fm
            >>> fm.Transactions([["tea", "jam"], ["tea"]]).to_scipy().toarray().tolist()
            [[True, True], [False, True]]
        """
        from scipy.sparse import csr_matrix

        parts = np.ones(self.n_entries, bool), self.matrix.codes.copy(), self.matrix.offsets.copy()
        return csr_matrix(parts, shape=(len(self), self.n_items))

    def write(
        self, target: PathOrFile, *, filesystem: Any = None, format: str | None = None
    ) -> None:
        """Save an Arrow file, which `read_transactions` reopens memory-mapped.

        The arguments and errors are those of `Itemsets.write`, but the only format is "arrow".

        Several such files can be read together if they have no weights, groups, values or
        customers, and then lose their ids.

        Example:
            >>> import fastmine as fm
            >>> fm.Transactions([["tea", "jam"], ["tea"]]).write("baskets.arrow")
        """
        from fastmine.io.stored_baskets import write_baskets

        write_baskets(self, target, filesystem, format)


def concat(
    parts: Iterable[Any], *, duplicates: Duplicates = "error", n_threads: int | None = None
) -> Transactions:
    """Several `Transactions` as one. Items, groups and customers are matched by label.

    Args:
        parts: All must have ids, the same group columns and values, or else none of them.
        duplicates: What to do with an id that is in two parts: "error", "merge" the lines into
            one basket, or "keep" both baskets.
        n_threads: As in `Transactions`.

    Raises:
        InputError: The parts do not match, or share an id.

    Example:
        >>> import fastmine as fm
        >>> fm.concat([fm.Transactions([["tea", "jam"]]), fm.Transactions([["tea"]])])
        <Transactions: 2 baskets, 2 items, 3 entries>
    """
    one_of("duplicates", duplicates, get_args(Duplicates))
    listed = [] if isinstance(parts, Baskets) else list(parts)
    if not listed or not all(isinstance(part, Baskets) for part in listed):
        raise InputError("concat takes a list of one or more Transactions.")
    return Transactions(concatenated(listed, duplicates, n_threads))
