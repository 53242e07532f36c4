"""Reading baskets and stored results from files."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from fastmine._files import PathOrFile
from fastmine._log import Step
from fastmine.api.itemsets import Itemsets
from fastmine.api.rules import Rules
from fastmine.api.transactions import Transactions
from fastmine.ingest.attributes import Bins
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.column_roles import Column, ColumnRoles
from fastmine.io.load import Load
from fastmine.io.read_options import BasketOptions, LayoutName, TextOptions
from fastmine.io.reading import read_baskets
from fastmine.io.stored_results import reopen_itemsets, reopen_rules
from fastmine.io.targets import name_of

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem


def read_transactions(
    source: Any,
    *,
    layout: LayoutName = "auto",
    item: Column | None = None,
    basket: Column | Sequence[Column] | None = None,
    by: Column | Sequence[Column] | None = None,
    quantity: Column | None = None,
    weight: Column | None = None,
    value: Column | None = None,
    customer: Column | None = None,
    bins: Bins = None,
    sep: str | None = None,
    item_sep: str | Literal[False] | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    skip_rows: int | None = None,
    skip_columns: int | None = None,
    bare_rows: Literal["keep", "skip"] | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    escape: Literal['"', "\\"] | None = None,
    known_items: Iterable[Any] = (),
    filesystem: "FileSystem | None" = None,
    merge_case: bool = False,
    n_threads: int | None = None,
) -> Transactions:
    """The baskets in delimited text, Parquet, Arrow, JSON Lines or workbooks, compressed or not.

    `item`, `basket`, `by`, `quantity`, `weight`, `value`, `customer` and `merge_case` are as in
    `Transactions.from_table`, and `bins` as in `from_attributes`. An option left at None is found
    from the first rows.

    A column is given by its name in any letter case, or by its position from 0.

    Args:
        source: A path, URI, folder, pattern or file object, or a list of them.
        layout: "baskets" (one in each row), "long" (order lines), "onehot", "counts" or
            "attributes".
        sep: The text between cells, of up to 7 bytes. A space means any run of spaces and tabs.
        item_sep: The text between items in a cell that holds a whole basket, or False for none.
        encoding: Any that Python knows. It is never guessed, and bytes that do not fit are an
            error.
        header: Whether there is a row of column names. False also keeps a first basket that looks
            like a title.
        skip_rows: The number of lines above the header or the data. Even 0 turns off the search for
            titles.
        skip_columns: The number of columns before the items. Even 0 turns off the checks for ids
            and for order tables.
        bare_rows: Whether a one-hot table's rows of bare separators are kept as empty baskets.
        decimal: The decimal mark.
        sheet: The name of a workbook's sheet. By default the first that has the named columns, with
            a `DataWarning` if others would do.
        escape: What stands before a quote inside quotes: another quote, or a backslash.
        known_items: Labels that are known to be items, which settle whether a lone "red wine" is
            one or two.
        filesystem: The file system that the paths belong to.
        n_threads: As in `Transactions`. Reading uses up to 12.

    Raises:
        InputError: A file cannot be read, holds no basket, or leaves a doubt. The message names the
            option to give.

    Example:
        >>> import io, fastmine as fm
        >>> fm.read_transactions(io.StringIO("milk,eggs\\ntea\\n"))
        <Transactions: 2 baskets, 3 items, 3 entries>
    """
    columns = ColumnRoles.named(
        "" if item is None else item, basket, by, quantity, weight, value, customer
    )
    columns, known = replace(columns, item=item), frozenset(map(str, known_items))
    load = Load(
        TextOptions(sep, encoding, header, skip_rows, decimal, sheet, escape),
        BasketOptions(layout, columns, skip_columns, item_sep, bins, known, bare_rows),
        Cleaning(merge_case=merge_case, n_threads=n_threads),
    )
    step = Step("read")
    baskets = Transactions(read_baskets(source, load, filesystem))
    step.done("%d baskets of %d different items read", len(baskets), baskets.n_items)
    return baskets


def read_itemsets(path: PathOrFile, *, filesystem: Any = None) -> Itemsets:
    """The itemsets in a Parquet or Arrow file that `Itemsets.write` made, or in Spark's folder.

    Args:
        path: A path, a URI or a binary file object.
        filesystem: The PyArrow or fsspec file system that the path belongs to.

    Raises:
        InputError: The file is missing or damaged, or holds something else.

    Example:
        >>> import fastmine as fm
        >>> fm.frequent_itemsets([["tea", "jam"]], min_count=1).write("itemsets.parquet")
        >>> len(fm.read_itemsets("itemsets.parquet"))
        3
    """
    step = Step("read")
    itemsets = Itemsets(*reopen_itemsets(path, filesystem))
    step.done("%s: %d itemsets read", name_of(path), len(itemsets))
    return itemsets


def read_rules(path: PathOrFile, *, filesystem: Any = None) -> Rules:
    """The rules in a Parquet or Arrow file that `Rules.write` made, or in Spark's folder.

    Args:
        path: A path, a URI or a binary file object.
        filesystem: The PyArrow or fsspec file system that the path belongs to.

    Raises:
        InputError: The file is missing or damaged, or holds something else.

    Example:
        >>> import fastmine as fm
        >>> fm.association_rules([["tea", "jam"]], min_count=1).write("rules.parquet")
        >>> len(fm.read_rules("rules.parquet"))
        2
    """
    step = Step("read")
    rules = Rules(*reopen_rules(path, filesystem))
    step.done("%s: %d rules read", name_of(path), len(rules))
    return rules
