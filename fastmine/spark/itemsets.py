"""Frequent itemsets of a Spark data frame."""

import operator
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any

import pyarrow as pa

from fastmine._checks import MAX_RESULTS, whole_number
from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.data.label_lists import LabelLists
from fastmine.errors import DataWarning, InputError, TooManyResults, warn
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.results.named_items import listed, warn_of_unknown
from fastmine.results.schemas import ITEMSET_TYPES, itemset_batch, itemset_schema
from fastmine.search.query import Algorithm, Kind, Query
from fastmine.spark.chunks import Survey, Tally, groups_among
from fastmine.spark.distributed import NOTE, Distributed, Tagged, sum_of
from fastmine.spark.frames import Frame, default_parallelism, task_threads
from fastmine.spark.planning import Question, Sharding, plan_shards, shards_for
from fastmine.spark.shards import Shard, ShardPiece, cut, itemset_bound, open_shard
from fastmine.spark.source import ChunkReader, Names, Source, refusing_other_options
from fastmine.spark.types import spark_schema

_CHUNK, _SURVEY = range(2)


@refusing_other_options
def frequent_itemsets(
    df: Frame,
    *,
    item: str,
    basket: Names | None = None,
    by: Names | None = None,
    quantity: str | None = None,
    weight: str | None = None,
    min_support: float | None = None,
    min_count: int | None = None,
    kind: Kind = "all",
    min_length: int = 1,
    max_length: int | None = None,
    require: Any = None,
    exclude: Any = None,
    algorithm: Algorithm = "auto",
    max_results: int | None = MAX_RESULTS,
    n_shards: int | None = None,
) -> Frame:
    """The frequent itemsets, as a data frame of the group columns, `items`, `count` and `support`.

    The call reads `df` and shuffles it. Each action on the result then searches the shards. Columns
    are named as in `Transactions.from_table`, and other options as in `fastmine.frequent_itemsets`.

    Rows are in no order. Labels keep their type and are compared exactly, under any collation.
    Nothing is trimmed or normalised.

    Args:
        df: Order lines, or a column of arrays.
        n_shards: About how many tasks share the search. By default Spark's parallelism, or more, so
            that a shard has about 32 million entries at most.

    Raises:
        InputError: The data or an option is wrong, or the option is only for one machine.
        TooManyResults: There are more than `max_results` itemsets.

    Example:
        >>> import fastmine.spark as fs
        >>> df = spark.createDataFrame([(1, "tea"), (1, "jam"), (2, "tea")], "id int, sku string")
        >>> fs.frequent_itemsets(df, basket="id", item="sku", min_count=2).collect()
        [Row(items=['tea'], count=2, support=1.0)]
    """
    check_threshold(min_support, min_count)
    query = Query(
        min_support, min_count, None, kind, min_length, max_length, algorithm, max_results
    )
    source = Source.of(df, ColumnRoles.named(item, basket, by, quantity, weight))
    schema = itemsets_schema(source)
    named = named_items(require=require, exclude=exclude)
    search = ShardedSearch.start(source, Question(query, **named), named, n_shards)
    if query.max_results is not None and search.most_itemsets > query.max_results:
        search.count()
    return search.itemsets(schema)


def check_threshold(min_support: Any, min_count: Any) -> None:
    if min_support is None and min_count is None:
        raise InputError("Give a threshold: min_support or min_count.")


def named_items(**options: Any) -> dict[str, list[Any]]:
    """The items of each option that is given."""
    named = {name: listed(name, items) for name, items in options.items()}
    return {name: items for name, items in named.items() if items is not None}


def itemsets_schema(source: Source) -> Any:
    return spark_schema(source.keys, {"items": source.list_type, **ITEMSET_TYPES})


@dataclass(frozen=True)
class ShardedSearch:
    """Shuffled pieces, with one shard to a partition."""

    pieces: Distributed
    sharding: Sharding
    most_itemsets: float = inf

    @classmethod
    def start(
        cls, source: Source, question: Question, named: dict[str, list[Any]], n_shards: int | None
    ) -> "ShardedSearch":
        n_shards = None if n_shards is None else whole_number("n_shards", n_shards)
        loaded = Distributed.of(source.frame, partial(_load, source.reader, named)).stored()
        survey = loaded.tagged(_SURVEY).reduce(operator.add) or Survey()
        _warn_of(survey, named)
        chunks = loaded.tagged(_CHUNK)
        n_shards = n_shards or shards_for(survey, default_parallelism(source.frame.sparkSession))
        sharding = plan_shards(survey, question, n_shards, partial(_tally_groups, chunks))
        pieces = chunks.map(partial(_cut_all, sharding)).shuffled(max(sharding.n_shards, 1))
        pieces = pieces.stored()
        return cls(pieces.without(NOTE), sharding, sum(pieces.tagged(NOTE).collect()))

    def count(self) -> Counter[int]:
        """The number of itemsets of each length, which must be within `max_results`."""
        limit = self.sharding.question.query.max_results
        try:
            counts = self.map(lambda shard: [Counter(shard.job.counts())]).reduce(operator.add)
        except TooManyResults:  # Its message speaks of one shard's prefixes.
            raise _too_many(limit) from None
        if counts and limit is not None and counts.total() > limit:
            raise _too_many(limit)
        return counts or Counter()

    def itemsets(self, schema: Any) -> Frame:
        return self.to_frame(_itemset_batches, schema)

    def up_to(self, length: int | None) -> "ShardedSearch":
        """The search of the same pieces for the itemsets of at most this length."""
        question = self.sharding.question
        lengths = [one for one in (length, question.query.max_length) if one is not None]
        query = replace(question.query, max_length=min(lengths, default=None))
        return ShardedSearch(
            self.pieces, replace(self.sharding, question=replace(question, query=query))
        )

    def map(self, work: Callable[[Shard], Iterable[Any]]) -> Distributed:
        on_shard = partial(_on_shard, self.sharding, work)
        return self.pieces.map(lambda pieces: ((0, value) for value in on_shard(pieces)))

    def to_frame(self, work: Callable[[Shard], Iterable[pa.RecordBatch]], schema: Any) -> Frame:
        return self.pieces.to_frame(partial(_on_shard, self.sharding, work), schema)


def _load(
    reader: ChunkReader, named: dict[str, list[Any]], batches: Iterator[pa.RecordBatch]
) -> Tagged:
    survey = Survey()
    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
        for chunk in reader(batches):
            survey += Survey.of(chunk, named)
            yield _CHUNK, replace(chunk, ids=None)
    messages = (str(one.message) for one in caught if one.category is DataWarning)
    yield _SURVEY, replace(survey, warnings={message[:16]: message for message in messages})


def _warn_of(survey: Survey, named: dict[str, list[Any]]) -> None:
    for message in survey.warnings.values():
        warn(f"In one of the partitions: {message}")
    labels = None if survey.tally is None else arrow.plain(survey.tally.items["item"])
    for option, items in named.items():
        unknown = [item for at, item in enumerate(items) if (option, at) not in survey.matched]
        warn_of_unknown(option, unknown, labels)


def _tally_groups(chunks: Distributed, keys: pa.Table) -> dict[int, Tally]:
    def add(left: dict[int, Tally], right: dict[int, Tally]) -> dict[int, Tally]:
        return left | {row: left[row] + one if row in left else one for row, one in right.items()}

    def tally(chunk: Baskets) -> dict[int, Tally]:
        return {row: Tally.of(baskets) for row, baskets in groups_among(chunk, keys)}

    return chunks.map(lambda some: sum_of(map(tally, some), add)).reduce(add)


def _cut_all(sharding: Sharding, chunks: Iterator[Baskets]) -> Tagged:
    bound = 0.0
    for chunk in chunks:
        for shard, piece in cut(chunk, sharding, task_threads()):
            bound += itemset_bound(piece, sharding)
            yield shard, piece
    yield NOTE, bound


def _on_shard(
    sharding: Sharding, work: Callable[[Shard], Iterable[Any]], pieces: Iterator[ShardPiece]
) -> Iterator[Any]:
    if shard := open_shard(pieces, sharding, task_threads()):
        yield from work(shard)


def _itemset_batches(shard: Shard) -> Iterator[pa.RecordBatch]:
    lists = LabelLists(shard.origin.labels)
    schema = itemset_schema(shard.origin, lists).remove_metadata()
    return (itemset_batch(block, shard.origin, lists, schema) for block in shard.blocks())


def _too_many(limit: int | None) -> TooManyResults:
    return TooManyResults(
        f"There are more than max_results={limit:,} itemsets. Raise min_support or min_count, set "
        "max_length, or leave out very long baskets. max_results=None lifts the limit."
    )
