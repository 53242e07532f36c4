"""The public searches for frequent itemsets."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from fastmine._checks import MAX_RESULTS
from fastmine._progress import Progress, reporting
from fastmine._threads import Pool
from fastmine.data.label_lists import LabelLists
from fastmine.data.transactions import as_transactions
from fastmine.mining.columns import itemset_batch, itemset_schema
from fastmine.mining.itemsets import Itemsets
from fastmine.mining.result import BATCH_ROWS
from fastmine.mining.rows import ItemsetRows, Origin
from fastmine.mining.search.job import Job, choose_items
from fastmine.mining.search.query import Query

_BATCHES_PER_THREAD = 4


def frequent_itemsets(
    data: Any,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    top_k: int | None = None,
    kind: str = "all",
    min_length: int = 1,
    max_length: int | None = None,
    require: Any = None,
    exclude: Any = None,
    algorithm: str = "auto",
    max_results: int | None = MAX_RESULTS,
    n_threads: int | None = None,
    progress: Progress = False,
) -> Itemsets:
    """The sets of items that occur together in enough baskets.

    Args:
        data: `Transactions`, lists of items, or a one-hot matrix.
        min_support: The smallest fraction of baskets, above 0 and at most 1.
        min_count: The smallest number of baskets. Given both thresholds, both hold.
        top_k: Keep only this many (for each group), the most frequent first. Needs no threshold.
        kind: "all"; "closed", with no superset of equal count; or "maximal", with no frequent one.
        min_length: The fewest items in a result.
        max_length: The most items in a result.
        require: Keep only the itemsets with at least one of these items.
        exclude: Remove these items from every basket.
        algorithm: "auto", "apriori", "fpgrowth" or "eclat". All give the same itemsets.
        max_results: Raise `TooManyResults` past this many itemsets. None lifts the limit.
        n_threads: By default FASTMINE_NUM_THREADS, or else the CPUs that the process may use.
        progress: True for a bar on standard error, or a function to call with the fraction done.
    """
    query = Query(
        min_support, min_count, top_k, kind, min_length, max_length, algorithm, max_results
    )
    job, origin = _prepare(data, query, require, exclude, n_threads)
    with reporting(progress, "Mining") as report:
        rows = job.rows(report)
    return Itemsets(rows, origin, downward_closed=job.has_subsets and top_k is None)


def apriori(data: Any, **options: Any) -> Itemsets:
    """`frequent_itemsets`, found level by level with candidates counted over bitsets."""
    return frequent_itemsets(data, algorithm="apriori", **options)


def fpgrowth(data: Any, **options: Any) -> Itemsets:
    """`frequent_itemsets`, found by growing conditional FP-trees."""
    return frequent_itemsets(data, algorithm="fpgrowth", **options)


def eclat(data: Any, **options: Any) -> Itemsets:
    """`frequent_itemsets`, found depth first by projecting baskets and intersecting bitsets."""
    return frequent_itemsets(data, algorithm="eclat", **options)


def count_itemsets(
    data: Any,
    *,
    require: Any = None,
    exclude: Any = None,
    n_threads: int | None = None,
    progress: Progress = False,
    **options: Any,
) -> dict[int, int]:
    """How many itemsets of each length `frequent_itemsets` would give, with the same options.

    Nothing is stored, so `max_results` is None unless it is given.
    """
    job, _ = _prepare(data, Query(**options), require, exclude, n_threads)
    with reporting(progress, "Counting") as report:
        return job.counts(report)


def stream_itemsets(
    data: Any,
    *,
    require: Any = None,
    exclude: Any = None,
    n_threads: int | None = None,
    progress: Progress = False,
    **options: Any,
) -> pa.RecordBatchReader:
    """The rows of `frequent_itemsets`, with the same options, in bounded memory.

    The search runs only while a batch is being read. `max_results` is None unless it is given.
    """
    job, origin = _prepare(data, Query(**options), require, exclude, n_threads)
    lists = LabelLists(origin.labels)
    schema = itemset_schema(origin, lists)

    def batches_of(rows: ItemsetRows) -> Iterator[pa.RecordBatch]:
        def batch(start: int) -> pa.RecordBatch:
            block = rows.block(start, min(start + BATCH_ROWS, len(rows)))
            return itemset_batch(block, origin, lists, schema)

        starts = iter(range(0, len(rows), BATCH_ROWS))
        while some := list(islice(starts, _BATCHES_PER_THREAD * job.n_threads)):
            with Pool(job.n_threads) as pool:
                made = pool.map(batch, some)
            while made:
                yield made.pop(0)

    def batches() -> Iterator[pa.RecordBatch]:
        with reporting(progress, "Mining") as report:
            for rows in job.parts(report):
                yield from batches_of(rows)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _prepare(
    data: Any, query: Query, require: Any, exclude: Any, n_threads: int | None
) -> tuple[Job, Origin]:
    transactions = as_transactions(data, n_threads)
    choice, settings = choose_items(transactions, require, exclude)
    job = Job(transactions, query, choice, n_threads)
    return job, job.origin(**settings)
