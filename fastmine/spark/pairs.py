"""The best partners of every item of a Spark data frame."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from fastmine._checks import one_of, whole_number
from fastmine.data.label_lists import LabelLists
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.results.blocks import BATCH_ROWS
from fastmine.results.categories import categories_of
from fastmine.results.relabelling import as_dict
from fastmine.results.schemas import RULE_COUNTS, rule_schema
from fastmine.rules.batches import rule_batch
from fastmine.rules.measures import MEASURES
from fastmine.search.query import Query
from fastmine.spark.frames import Frame
from fastmine.spark.itemsets import ShardedSearch
from fastmine.spark.planning import Question
from fastmine.spark.rules import rules_schema
from fastmine.spark.shards import Shard
from fastmine.spark.source import Names, Source, refusing_other_options


@refusing_other_options
def partners(
    df: Frame,
    *,
    item: str,
    basket: Names | None = None,
    by: Names | None = None,
    quantity: str | None = None,
    weight: str | None = None,
    k: int = 10,
    rank_by: str = "confidence",
    min_count: int = 1,
    across: Any = None,
    n_shards: int | None = None,
) -> Frame:
    """The rows of `fastmine.partners`, as a data frame like that of `association_rules`.

    Columns and `n_shards` are as in `frequent_itemsets`. `rank_by` is any measure that follows from
    a rule's counts.

    Each basket goes whole to every shard that owns one of its items.

    Raises:
        InputError: The data or an option is wrong.

    Example:
        >>> import fastmine.spark as fs
        >>> df = spark.createDataFrame([(["tea", "jam"],), (["tea"],)], "skus array<string>")
        >>> fs.partners(df, item="skus", k=1).orderBy("confidence").first()[:3]
        (['tea'], ['jam'], 1)
    """
    k, rank_by = whole_number("k", k), one_of("rank_by", rank_by, [*RULE_COUNTS, *MEASURES])
    mapping = None if across is None else as_dict(across, "across")
    source = Source.of(df, ColumnRoles.named(item, basket, by, quantity, weight))
    # A shard gets whole baskets for any kind but "all".
    question = Question(Query(min_count=min_count, kind="closed"))
    search = ShardedSearch.start(source, question, {}, n_shards)
    for plan in search.sharding.plans if mapping is not None and not source.keys else ():
        categories_of(plan.origin.labels, mapping, "across")  # Refuses one that matches nothing.

    def batches(shard: Shard) -> Iterator[pa.RecordBatch]:
        origin, lists = shard.origin, LabelLists(shard.origin.labels)
        categories = None if mapping is None else categories_of(origin.labels, mapping, None)
        rules, schema = shard.partners(k, rank_by, categories), rule_schema(origin, lists)
        for start in range(0, len(rules), BATCH_ROWS):
            yield rule_batch(rules.block(start, start + BATCH_ROWS), origin, lists, schema)

    return search.to_frame(batches, rules_schema(source))
