"""What `Itemsets` and `Rules` have in common: choosing, ordering and adding to their rows."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, overload

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._checks import one_of, whole_number
from fastmine.api.table import ResultTable
from fastmine.data import compute as pc
from fastmine.data.arrow import from_numpy, plain
from fastmine.data.baskets import Baskets, positions_of
from fastmine.data.names import as_names
from fastmine.data.sorting import stable_order
from fastmine.errors import InputError
from fastmine.ingest.dispatch import as_baskets
from fastmine.results.added_columns import as_added
from fastmine.results.blocks import BATCH_ROWS, Extras, Origin, RuleBlock, whole
from fastmine.results.display import PREVIEW_ROWS, as_html, as_text
from fastmine.results.matching import warn_if_unrelated
from fastmine.results.ordering import (
    LazySort,
    Merit,
    Rows,
    best_rows,
    by_several,
    is_best_highest,
    label_ranks,
    merits,
    merits_of_labels,
    places_in_runs,
    unsorted,
)
from fastmine.results.schemas import RULE_SIDES
from fastmine.results.selection import as_mask, having, meeting, mentions
from fastmine.rules.basket_measures import BASKET_MEASURES
from fastmine.rules.evaluation import evaluated, remeasured, with_source
from fastmine.search.best_members import best_members
from fastmine.search.families import Families

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ChartKind = Literal["items", "scatter", "matrix", "network"]

_SHORT_OF_WHOLE = 4  # Ranking a larger share of the rows costs as much as sorting them all.


class Result(ResultTable):
    """A table whose methods give a new one, so that they chain."""

    _MEASURES: ClassVar[tuple[str, ...]]

    def __repr__(self) -> str:
        return as_text(self._heading(), self.head(PREVIEW_ROWS).to_arrow(), len(self))

    def _repr_html_(self) -> str:
        return as_html(self._heading(), self.head(PREVIEW_ROWS).to_arrow(), len(self))

    __iter__ = None  # Or Python would make one of `__getitem__`.

    @overload
    def __getitem__(self, key: str) -> Any: ...

    @overload
    def __getitem__(self, key: Any) -> Self: ...

    def __getitem__(self, key: Any) -> Any:
        """A column by its name, or the rows at a slice, a mask or positions.

        Columns of items or of groups are Arrow's, and the others are as `column` gives them.
        """
        if isinstance(key, str):
            if key in self.by:
                return self._group_column(key)
            is_labels = key in self.schema.names and key not in self._number_names
            return self.to_arrow()[key] if is_labels else self.column(key)
        if isinstance(key, pc.Expression) or getattr(key, "type", None) == pa.bool_():
            return self.filter(key)
        rows = positions_of(key, len(self))
        if isinstance(rows, slice) and not rows.start and rows.step is None:
            return self.head(rows.indices(len(self))[1])
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        rising, places = np.unique(rows.astype(np.int64), return_inverse=True)
        return self._with_rows(self._at(rising).rows.take(places))

    def column(self, name: str) -> NDArray[Any]:
        """The count, measure or added column `name`, as a read-only NumPy array.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea", "jam"], ["tea"]], min_count=1)
            >>> itemsets.sort().column("support").tolist()
            [1.0, 0.5, 0.5]
        """
        with self._needing("A column of", 16 * len(self)):
            values = self._numbers(self._enough_for(name), name)
        values = values.to_numpy(False) if isinstance(values, pa.Array) else values.view()
        values.flags.writeable = False
        return values

    def names(self) -> list[str]:
        """A line of text for each row, such as the names of the columns of `cover`.

        Example:
            >>> import fastmine as fm
            >>> fm.association_rules([["tea", "jam"]], min_count=1).sort().names()
            ['{jam} => {tea}', '{tea} => {jam}']
        """
        from fastmine.io.writers.frames import row_names

        with self._needing_whole("Naming", 96, 8 + 3 * self._lists.most_bytes):
            return row_names(whole(self.rows), self.origin)

    def with_measures(self, *names: str | list[str] | tuple[str, ...], data: Any = None) -> Self:
        """The same rows, with a column for each of these measures, or of a list of them.

        docs/measures.md defines them. Itemsets have only "value" and "customers".

        Args:
            data: The mined baskets, which a reopened result needs for "adjusted_lift", "value" and
                "customers".

        Example:
            >>> import fastmine as fm
            >>> rules = fm.association_rules([["tea", "jam"], ["tea"], ["rye"]], min_count=1)
            >>> rules.with_measures("jaccard").to_arrow()["jaccard"].to_pylist()
            [0.5, 0.5]
        """
        lists = (one if isinstance(one, list | tuple) else [one] for one in names)
        wanted = [one_of("A measure", name, self._MEASURES) for some in lists for name in some]
        wanted = [name for name in wanted if name not in self.schema.names]
        origin = self._origin_with(data)
        if not wanted:
            return self._with_all(self.rows, origin)
        with self._needing_whole("Measuring", 8 * len(wanted)):
            block = whole(self.rows)
            added = {name: self._numbers_of(block, origin, name) for name in wanted}
        return self._with_all(replace(block, extras=block.extras | added), origin)

    def with_columns(self, /, **columns: Any) -> Self:
        """The same rows with your own columns, which sort, rank, filter, show and reopen.

        Args:
            columns: A value for each row, in their present order: numbers, text, dates or booleans.

        Raises:
            InputError: A column has another length, or the name of a measure or a group column.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea"], ["tea"], ["jam"]], min_count=1)
            >>> itemsets.with_columns(a_year=52 * itemsets["count"]).sort("a_year")["a_year"]
            array([104,  52])
        """
        for name in columns:
            is_fixed = name in self.schema.names and name not in self._extras
            if is_fixed or name in (*self._MEASURES, "p_adjusted"):
                raise InputError(
                    f"{name!r} is the name of one of fastmine's columns. Choose another."
                )
        added = {name: as_added(name, values, len(self)) for name, values in columns.items()}
        with self._needing_whole("Adding columns to", 0):
            block = whole(self.rows)
        return self._with_all(replace(block, extras=block.extras | added), self.origin)

    def evaluate(self, data: Any, *, per_group: bool = False) -> Self:
        """The same rows in the same order, counted and measured on the baskets in `data`.

        Args:
            data: Any baskets. For a result in groups, they must have the same `by=`.
            per_group: Count every distinct row in every group of `data`, group by group.

        Example:
            >>> import fastmine as fm
            >>> rules = fm.association_rules([["tea", "jam"], ["tea"], ["rye"]], min_count=1)
            >>> rules.evaluate(3 * [["tea", "jam"]]).column("count").tolist()
            [3, 3]
        """
        data = self._other_baskets(data)
        copies = len(data.groups or [0]) if per_group else 1
        with self._needing_whole("Evaluating", 96 * copies, 20 * copies):
            block, origin = evaluated(whole(self.rows), self.origin, data, per_group)
            block = remeasured(block, origin, self._extras)
        return type(self)(block, origin)

    def sort(
        self, by: str | Sequence[str] = "count", descending: bool | Sequence[bool] | None = None
    ) -> Self:
        """The rows in order of a column, or of several. Ties go by count, group and labels.

        Args:
            by: Any measure or column. A measure that is taken from the baskets becomes a column.
            descending: For all of them, or for each. None means best first: the highest number,
                but the lowest p-value, and labels in rising order. Empty cells always go last.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea", "jam"], ["tea"]], min_count=1)
            >>> itemsets.sort("count").to_arrow()["items"].to_pylist()
            [['tea'], ['jam'], ['jam', 'tea']]
        """
        names = [one_of("The column", name, self._sortable_names()) for name in as_names(by)]
        directions = (
            list(descending) if isinstance(descending, Sequence) else [descending] * len(names)
        )
        if not names or len(directions) != len(names) or {*directions} - {None, True, False}:
            raise InputError(
                "sort takes one column or more, and True or False for all or for each."
            )
        if unmeasured := set(BASKET_MEASURES).intersection(names).difference(self.schema.names):
            return self.with_measures(sorted(unmeasured, key=names.index)).sort(names, descending)
        if directions == [None] and self._sorts_as_number(names[0]):
            merit = Merit(names[0], self._numbers_of, self.origin)
            return self._with_all(LazySort(unsorted(self.rows), merit), self.origin)
        with self._needing_whole("Sorting", 72 + 8 * len(names), 4):
            block = whole(unsorted(self.rows))
            scores = [self._scores(block, *key) for key in zip(names, directions, strict=True)]
            return self._with_all(
                block.take(by_several(block, scores, self.n_threads)), self.origin
            )

    def head(
        self,
        n: int = 10,
        *,
        per_group: bool = False,
        per: Literal["antecedent", "consequent"] | None = None,
    ) -> Self:
        """The first `n` rows.

        Args:
            per_group: The first `n` of each group, group by group.
            per: For rules, the first `n` with each antecedent or consequent, in their order.

        Example:
            >>> import fastmine as fm
            >>> len(fm.frequent_itemsets([range(5)], min_count=1).head(3))
            3
        """
        n = min(whole_number("n", n, least=0), len(self))
        if per is not None:
            with self._needing_whole("Grouping", 48):
                order = stable_order(sides := self._side(whole(self.rows), "per", per))
                return self._at(np.sort(order[places_in_runs(sides[order]) < n]))
        rows, per_group = self.rows, per_group and bool(self.by)
        if n == len(self) and not per_group:
            return self._with_all(rows, self.origin)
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

    def filter(
        self, mask: Any = None, *, items: Any = None, antecedent: Any = None, consequent: Any = None
    ) -> Self:
        """The rows that meet all of the conditions that are given.

        Args:
            mask: A boolean for each row, or a PyArrow expression such as `pc.field("lift") > 3`.
                Null is false.
            items: The row has at least one of these items.
            antecedent: For rules, the antecedent has at least one of these.
            consequent: For rules, the consequent has at least one of these.

        Example:
            >>> import fastmine as fm
            >>> itemsets = fm.frequent_itemsets([["tea", "jam"], ["tea"]], min_count=1)
            >>> len(itemsets.filter(itemsets["count"] > 1)), len(itemsets.filter(items="jam"))
            (1, 2)
        """
        named = {"items": items, "antecedent": antecedent, "consequent": consequent}
        named = {option: some for option, some in named.items() if some is not None}
        if isinstance(mask, pc.Expression):
            columns = {name: self[name] for name in self.schema.names if mentions(mask, name)}
            mask = meeting(mask, columns, len(self), self.schema.names)
        masks = [] if mask is None and named else [as_mask(mask, len(self))]
        for option, some in named.items():
            if option != "items":
                self._side(self.rows.block(0, 0), "filter", option)
            masks.append(having(self.rows, self.origin.labels, option, some))
        return self._at(np.flatnonzero(reduce(np.logical_and, masks)))

    def plot(
        self,
        kind: ChartKind | None = None,
        *,
        top: int = 20,
        rank_by: str | None = None,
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

    def _at(self, positions: Rows) -> Self:
        """The rows at these rising positions. A sort need not go past the last of them."""
        rows, reach = self.rows, int(positions[-1]) + 1 if len(positions) else 0
        if isinstance(rows, LazySort) and reach < len(self) // _SHORT_OF_WHOLE:
            rows = self.head(reach).rows
        with self._needing_part(f"Keeping {len(positions):,} of", len(positions), copies=2):
            return self._with_rows(rows.take(positions))

    def _group_column(self, name: str) -> pa.ChunkedArray:
        assert self.origin.groups is not None
        keys = plain(self.origin.groups.keys[name])
        with self._needing("A column of", (16 + keys.nbytes / max(len(keys), 1)) * len(self)):
            parts = np.array_split(self._tallies().group_of, 1 + len(self) // BATCH_ROWS)
            return pa.chunked_array([keys.take(from_numpy(part)) for part in parts])

    def _numbers(self, rows: Any, name: str) -> NDArray[Any]:
        return self._numbers_of(rows, self.origin, self._checked_column(name))

    def _checked_column(self, name: str) -> str:
        return one_of("The column", name, self._number_names)

    def _with_rows(self, rows: Any) -> Self:
        return type(self)(rows, self.origin)

    def _with_all(self, rows: Any, origin: Origin) -> Self:
        """The same rows in another form: in another order, or with more columns."""
        return type(self)(rows, origin)

    def _other_baskets(self, data: Any) -> Baskets:
        """Baskets to try the result on."""
        baskets = as_baskets(data, self.n_threads)
        warn_if_unrelated(self.origin, baskets)
        return baskets

    def _origin_with(self, data: Any) -> Origin:
        if data is None:
            return self.origin
        return with_source(unsorted(self.rows), self.origin, as_baskets(data, self.n_threads))

    @property
    def _extras(self) -> Extras:
        return getattr(unsorted(self.rows), "extras", {})

    @cached_property
    def _number_names(self) -> Collection[str]:
        counts = (
            name for name in self.schema.names if name.endswith("count") and name not in self.by
        )
        return dict.fromkeys([*counts, *self._MEASURES, *self._extras])

    def _sortable_names(self) -> Collection[str]:
        return dict.fromkeys([*self._number_names, *self.schema.names])

    def _sorts_as_number(self, name: str) -> bool:
        """A group column goes before a measure of its name, as it does in `result[name]`."""
        return name in self._number_names and name not in self.by

    def _enough_for(self, name: str) -> Any:
        """As much of all the rows as that column needs. Only their labels order some ties."""
        is_tallied = self._checked_column(name) not in (*BASKET_MEASURES, *self._extras)
        return self._tallies() if is_tallied else whole(self.rows)

    def _scores(self, block: Any, name: str, descending: bool | None) -> NDArray[Any]:
        """Numbers that are highest for the rows that go first."""
        if self._sorts_as_number(name):
            values = self._numbers(block, name)
            scores, is_descending = merits(name, values), is_best_highest(name, values)
        else:
            scores, is_descending = -self._label_ranks(block, name), False
        if descending in (None, is_descending):
            return scores
        return -scores if scores.dtype.kind == "f" else ~scores  # Minus would overflow.

    def _label_ranks(self, block: Any, name: str) -> NDArray[Any]:
        if self.origin.groups is not None and name in self.by:
            return -merits_of_labels(plain(self.origin.groups.keys[name])).take(block.group_of)
        if name == "items":
            return label_ranks(block.items)
        return label_ranks(block.sides.items).take(self._side(block, "by", name))

    def _side(self, block: Any, option: str, name: str) -> NDArray[np.int32]:
        """Each rule's row of `block.sides`."""
        if not isinstance(block, RuleBlock):
            raise InputError(f"Itemsets have no {name}. Only rules take that in {option}.")
        is_first = one_of(option, name, RULE_SIDES) == "antecedent"
        return block.antecedents if is_first else block.consequents

    @abstractmethod
    def _tallies(self) -> Any:
        """As much of all the rows as `_numbers` needs. No item is written out."""
