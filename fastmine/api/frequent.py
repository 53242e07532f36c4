"""The public searches for frequent itemsets."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from fastmine._checks import MAX_RESULTS
from fastmine._log import Step
from fastmine._progress import Progress, reporting
from fastmine._threads import Pool
from fastmine.api.itemsets import Itemsets
from fastmine.data.label_lists import LabelLists
from fastmine.ingest.dispatch import as_baskets
from fastmine.results.blocks import ItemsetRows, Origin
from fastmine.results.schemas import itemset_batch, itemset_schema
from fastmine.results.tabulating import Tabulator
from fastmine.rules.mining import itemsets_with_customers
from fastmine.search.job import Job, choose_items
from fastmine.search.query import Algorithm, Kind, Query, count_for_customers

_BATCHES_PER_THREAD = 4
_AHEAD_BYTES = 1 << 26  # Of batches that are made before they are asked for


def frequent_itemsets(
    data: Any,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    min_customers: int | None = None,
    top_k: int | None = None,
    kind: Kind = "all",
    min_length: int = 1,
    max_length: int | None = None,
    require: Any = None,
    exclude: Any = None,
    algorithm: Algorithm = "auto",
    max_results: int | None = MAX_RESULTS,
    n_threads: int | None = None,
    progress: Progress = False,
) -> Itemsets:
    """The sets of items that occur together in enough baskets.

    Give a threshold, `top_k`, or both. With groups, each has its own denominator and threshold.
    Closed and maximal are judged after `exclude`, and the lengths and `require` then filter them.
    The empty itemset is never a result, and an item in every basket is an ordinary item.

    Args:
        data: `Transactions`, lists of items, or a one-hot matrix.
        min_support: The smallest fraction of baskets, above 0 and at most 1. It is inclusive: the
            smallest count c for which the float `c / n` reaches it, so 0.07 of 100 is 7.
        min_count: The smallest number of baskets. Given both thresholds, both hold.
        min_customers: The smallest number of distinct customers. It is a threshold too. Maximal
            itemsets do not take it.
        top_k: Keep only this many (for each group), the most frequent first. It needs no threshold,
            except for maximal itemsets.
        kind: "all"; "closed", with no superset of equal count; or "maximal", with no frequent one.
        min_length: The fewest items in a result.
        max_length: The most items in a result.
        require: Keep only the itemsets with this item, or with at least one of these. A label that
            no basket holds gets a `DataWarning`, here and in `exclude`.
        exclude: Remove these items from every basket. The number of baskets stays as it is.
        algorithm: "auto", "apriori", "fpgrowth" or "eclat". All give the same itemsets.
        max_results: Raise `TooManyResults` past this many itemsets. None lifts the limit.
        n_threads: By default FASTMINE_NUM_THREADS, or else the CPUs that the process may use. At
            most 256.
        progress: True for a bar on standard error, or a function to call with the fraction done. It
            is called from one of the search's threads at a time.

    Raises:
        InputError: The data or an option is wrong.
        TooManyResults: There are more than `max_results` itemsets.

    Example:
        >>> import fastmine as fm
        >>> baskets = [["tea", "jam"], ["tea", "jam", "rye"], ["tea"]]
        >>> fm.frequent_itemsets(baskets, min_count=2).sort()
        3 itemsets from 3 baskets
        items       count  support
        {tea}           3        1
        {jam}           2   0.6667
        {jam, tea}      2   0.6667
    """
    job, origin = _prepare(**locals())
    step = Step("mine")
    with reporting(progress, "Mining") as report:
        if min_customers is None:
            rows = job.rows(report)
        else:
            origin = origin.noting(min_customers=int(min_customers))
            rows = itemsets_with_customers(job, origin, min_customers, report)
    step.done("%d itemsets found", len(rows))
    return Itemsets(rows, origin, downward_closed=job.has_subsets and top_k is None)


def apriori(
    data: Any,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    min_customers: int | None = None,
    top_k: int | None = None,
    kind: Kind = "all",
    min_length: int = 1,
    max_length: int | None = None,
    require: Any = None,
    exclude: Any = None,
    max_results: int | None = MAX_RESULTS,
    n_threads: int | None = None,
    progress: Progress = False,
) -> Itemsets:
    """`frequent_itemsets`, with its options and errors, by counting candidates level by level.

    Example:
        >>> import fastmine as fm
        >>> len(fm.apriori([[1, 3, 4], [2, 3, 5], [1, 2, 3, 5], [2, 5]], min_count=2))
        9
    """
    return frequent_itemsets(**locals(), algorithm="apriori")


def fpgrowth(
    data: Any,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    min_customers: int | None = None,
    top_k: int | None = None,
    kind: Kind = "all",
    min_length: int = 1,
    max_length: int | None = None,
    require: Any = None,
    exclude: Any = None,
    max_results: int | None = MAX_RESULTS,
    n_threads: int | None = None,
    progress: Progress = False,
) -> Itemsets:
    """`frequent_itemsets`, with its options and errors, by growing conditional FP-trees.

    Example:
        >>> import fastmine as fm
        >>> len(fm.fpgrowth([[1, 3, 4], [2, 3, 5], [1, 2, 3, 5], [2, 5]], min_count=2))
        9
    """
    return frequent_itemsets(**locals(), algorithm="fpgrowth")


def eclat(
    data: Any,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    min_customers: int | None = None,
    top_k: int | None = None,
    kind: Kind = "all",
    min_length: int = 1,
    max_length: int | None = None,
    require: Any = None,
    exclude: Any = None,
    max_results: int | None = MAX_RESULTS,
    n_threads: int | None = None,
    progress: Progress = False,
) -> Itemsets:
    """`frequent_itemsets`, with its options and errors, by intersecting sets of baskets.

    Example:
        >>> import fastmine as fm
        >>> len(fm.eclat([[1, 3, 4], [2, 3, 5], [1, 2, 3, 5], [2, 5]], min_count=2))
        9
    """
    return frequent_itemsets(**locals(), algorithm="eclat")


def count_itemsets(
    data: Any,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    top_k: int | None = None,
    kind: Kind = "all",
    min_length: int = 1,
    max_length: int | None = None,
    require: Any = None,
    exclude: Any = None,
    algorithm: Algorithm = "auto",
    max_results: int | None = None,
    n_threads: int | None = None,
    progress: Progress = False,
) -> dict[int, int]:
    """How many itemsets of each length `frequent_itemsets` would give. None is stored.

    It has the same errors, and the same options except `min_customers`. `max_results` is None
    unless it is given. With groups, the counts are added up.

    Example:
        >>> import fastmine as fm
        >>> fm.count_itemsets([range(4)], min_count=1)
        {1: 4, 2: 6, 3: 4, 4: 1}
    """
    job, _ = _prepare(**locals())
    step = Step("mine")
    with reporting(progress, "Counting") as report:
        counts = job.counts(report)
    step.done("Itemsets of %d lengths counted", len(counts))
    return counts


def stream_itemsets(
    data: Any,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    top_k: int | None = None,
    kind: Kind = "all",
    min_length: int = 1,
    max_length: int | None = None,
    require: Any = None,
    exclude: Any = None,
    algorithm: Algorithm = "auto",
    max_results: int | None = None,
    n_threads: int | None = None,
    progress: Progress = False,
) -> pa.RecordBatchReader:
    """The rows of `frequent_itemsets` in bounded memory. The search runs while a batch is read.

    It gives a `pyarrow.RecordBatchReader`, with the rows in the same order. A slow reader holds the
    search back, and closing it ends the search. The options and errors are as in `count_itemsets`.

    Example:
        >>> import fastmine as fm
        >>> sum(map(len, fm.stream_itemsets([range(10)], min_count=1)))
        1023
    """
    job, origin = _prepare(**locals())
    return _reader(job, origin, progress)


def _reader(job: Job, origin: Origin, progress: Progress) -> pa.RecordBatchReader:
    lists = LabelLists(origin.labels)
    schema = itemset_schema(origin, lists)
    tabulator = Tabulator(schema, lists, lambda block: itemset_batch(block, origin, lists, schema))

    def batches_of(rows: ItemsetRows) -> Iterator[pa.RecordBatch]:
        spans, batch_bytes = tabulator.spans(rows)
        at_once = min(
            _BATCHES_PER_THREAD * job.n_threads, int(_AHEAD_BYTES / (batch_bytes + 1)) + 1
        )
        while some := list(islice(spans, at_once)):
            with Pool(job.n_threads) as pool:
                made = pool.map(lambda span: tabulator.batch_of(rows.block(*span)), some)
            while made:
                yield made.pop(0)

    def batches() -> Iterator[pa.RecordBatch]:
        step, n_rows = Step("mine"), 0
        with reporting(progress, "Mining") as report:
            for rows in job.parts(report):
                yield from batches_of(rows)
                n_rows += len(rows)
        step.done("%d itemsets found", n_rows)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _prepare(
    data: Any, require: Any, exclude: Any, n_threads: int | None, progress: Progress, **wanted: Any
) -> tuple[Job, Origin]:
    min_customers = wanted.pop("min_customers", None)
    wanted["min_count"] = count_for_customers(wanted["min_count"], min_customers, wanted["kind"])
    query = Query(**wanted)
    baskets = as_baskets(data, n_threads)
    choice, settings = choose_items(baskets, require, exclude)
    job = Job(baskets, query, choice, n_threads)
    return job, job.origin(**settings)
