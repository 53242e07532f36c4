"""Association rules of a Spark data frame."""

import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate
from math import ceil
from typing import Any, Literal

import pyarrow as pa

from fastmine._checks import MAX_RESULTS, whole_number
from fastmine.errors import InputError, TooManyResults
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.results.blocks import ItemsetBlock, Origin
from fastmine.results.schemas import RULE_MEASURES, RULE_SIDES, RULE_TYPES
from fastmine.rules.generation import RuleOptions
from fastmine.search.query import Algorithm, Query
from fastmine.spark.distributed import for_tasks
from fastmine.spark.frames import Frame, default_parallelism, map_batches, quiet, task_threads
from fastmine.spark.itemsets import ShardedSearch, check_threshold, itemsets_schema, named_items
from fastmine.spark.planning import Question
from fastmine.spark.rule_splits import ITEMSETS_PER_TURN, RuleQuestion, SharedItemsets, united
from fastmine.spark.shard_rules import TOTAL, candidates, measured, settled, sizes
from fastmine.spark.shards import Shard
from fastmine.spark.source import Names, Source, column, refusing_other_options
from fastmine.spark.types import spark_schema

MAX_BROADCAST = 2_000_000
_TRIES_PER_RESULT = 20  # How many splits a join may try, for each row that the limit allows.
MAX_LIMIT = 2**31 - 1  # Of Spark's `limit`.


@refusing_other_options
def association_rules(
    df: Frame,
    *,
    item: str,
    basket: Names | None = None,
    by: Names | None = None,
    quantity: str | None = None,
    weight: str | None = None,
    min_support: float | None = None,
    min_count: int | None = None,
    min_confidence: float = 0.0,
    min_lift: float | None = None,
    max_consequent: int | None = 1,
    antecedent: Any = None,
    consequent: Any = None,
    kind: Literal["all"] = "all",
    min_length: int = 1,
    max_length: int | None = None,
    require: Any = None,
    exclude: Any = None,
    algorithm: Algorithm = "auto",
    max_results: int | None = MAX_RESULTS,
    max_broadcast: int = MAX_BROADCAST,
    n_shards: int | None = None,
) -> Frame:
    """The association rules, as a data frame of the group columns and those of `Rules`.

    Other options are those of `frequent_itemsets` here and of `fastmine.association_rules`.

    `kind` can only be "all". The item options and `min_length` choose among the rules, and only
    `exclude` makes the search cheaper.

    Args:
        max_broadcast: Up to this many itemsets are sent to every executor. With more, a join finds
            the count of each side that belongs to another shard. That is much slower, and refuses
            over 20 splits for each row of `max_results`, or a billion if that is more.

    Raises:
        InputError: The data or an option is wrong, or the option is only for one machine.
        TooManyResults: There are more than `max_results` rules.

    Example:
        >>> import fastmine.spark as fs
        >>> df = spark.createDataFrame([(["tea", "jam"],), (["tea"],)], "skus array<string>")
        >>> fs.association_rules(df, item="skus", min_count=1, min_confidence=0.9).first()[:3]
        (['jam'], ['tea'], 1)
    """
    check_threshold(min_support, min_count)
    max_broadcast = whole_number("max_broadcast", max_broadcast, least=0)
    options = RuleOptions(
        min_confidence, min_lift, max_consequent, antecedent, consequent, max_results=max_results
    )
    limit = options.working_limit
    query = Query(min_support, min_count, None, kind, min_length, max_length, algorithm, limit)
    if kind != "all":
        raise InputError(f"fastmine.spark does not support kind={kind!r} for rules, only 'all'.")
    source = Source.of(df, ColumnRoles.named(item, basket, by, quantity, weight))
    schemas = itemsets_schema(source), rules_schema(source)
    named = named_items(
        require=require,
        exclude=exclude,
        antecedent=options.antecedent,
        consequent=options.consequent,
    )
    question = RuleQuestion(options, query.min_length, named.get("require"))
    everything = Question(replace(query, min_length=1), exclude=named.get("exclude"))
    search = ShardedSearch.start(source, everything, named, n_shards)
    lengths = search.count()
    n_splits = sum(count * question.n_splits(length) for length, count in lengths.items())
    if not n_splits:
        return df.sparkSession.createDataFrame([], schemas[1])
    if lengths.total() <= max_broadcast:
        return _by_broadcast(search, question, schemas[1], n_splits)
    return _by_join(search, question, schemas, n_splits)


def rules_schema(source: Source) -> Any:
    return spark_schema(source.keys, dict.fromkeys(RULE_SIDES, source.list_type) | RULE_TYPES)


def _by_broadcast(
    search: ShardedSearch, question: RuleQuestion, schema: Any, n_splits: int
) -> Frame:
    session, limit = search.pieces.frame.sparkSession, question.options.max_results
    with quiet():
        shared = SharedItemsets.of(*united(search.map(_all_itemsets).collect()), question)
        running = accumulate(map(len, shared.rules(0, 1, 1)))
        if limit is not None and n_splits > limit and any(n_rules > limit for n_rules in running):
            raise _too_many(limit)
    n_turns = max(ceil(shared.n_wholes / ITEMSETS_PER_TURN), 1)
    n_tasks = min(default_parallelism(session), n_turns) if n_turns > 1 else 1
    received = for_tasks(shared)

    def batches(numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for task in [task for batch in numbers for task in batch.column(0).to_pylist()]:
            yield from received().batches(task, n_tasks, task_threads())

    return map_batches(session.range(0, n_tasks, 1, n_tasks), batches, schema)


def _all_itemsets(shard: Shard) -> list[tuple[Origin, list[ItemsetBlock]]]:
    blocks = list(shard.blocks())
    return [(shard.origin, blocks)] if blocks else []


def _by_join(search: ShardedSearch, question: RuleQuestion, schemas: Any, n_splits: int) -> Frame:
    options, limit = question.options, question.options.max_results
    if options.working_limit and n_splits > _TRIES_PER_RESULT * options.working_limit:
        raise TooManyResults(
            f"The join would have to try {n_splits:,} rules. Raise min_support or min_count, "
            "lower max_consequent or max_length, or raise max_broadcast or max_results."
        )
    joined = _joined(search, question, *schemas)
    if limit is not None and n_splits > limit:
        n_settled, n_candidates = search.map(partial(sizes, question, limit)).reduce(operator.add)
        room = limit - int(n_settled)
        if room < 0 or (n_candidates > room and _has_more_rows(joined, room)):
            raise _too_many(limit)
    rules = search.to_frame(partial(settled, question), schemas[1])
    return rules.union(joined) if search.sharding.plans else rules  # Whole groups settle all.


def _has_more_rows(frame: Frame, n_rows: int) -> bool:
    return bool((frame.limit(n_rows + 1) if n_rows < MAX_LIMIT else frame).count() > n_rows)


def _joined(
    search: ShardedSearch, question: RuleQuestion, itemset_schema: Any, schema: Any
) -> Frame:
    options, keys = question.options, itemset_schema.names[:-3]
    counts = dict.fromkeys(("consequent_count", TOTAL), pa.int64())
    fields = spark_schema(schema[: len(keys) + 3], counts)
    rules = search.to_frame(partial(candidates, question), fields)

    def with_count(rules: Frame, side: str, itemsets: Frame) -> Frame:
        sides = itemsets.drop("support").toDF(*keys, side, f"{side}_count")
        # Spark takes a small shard to give few rows, and would broadcast them.
        return rules.join(sides.hint("merge"), [*keys, side])

    rules = with_count(rules, "antecedent", search.itemsets(itemset_schema))
    rules = rules.where(column("count") / column("antecedent_count") >= options.min_confidence)
    if options.max_consequent != 1:  # Every shard knows the counts of single items.
        short = search.up_to(options.max_consequent).itemsets(itemset_schema)
        rules = with_count(rules.drop("consequent_count"), "consequent", short)
    rules = rules.select([*map(column, schema.names[: -len(RULE_MEASURES)]), TOTAL])
    return map_batches(rules, lambda some: (measured(one, options) for one in some), schema)


def _too_many(limit: int) -> TooManyResults:
    return TooManyResults(
        f"There are more than max_results={limit:,} rules. Raise min_support or min_confidence, "
        "or lower max_consequent or max_length. max_results=None lifts the limit."
    )
