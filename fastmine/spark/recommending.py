"""Recommendations for the baskets of a Spark data frame."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine._checks import one_of, whole_number
from fastmine._threads import Pool
from fastmine.api.rules import Rules
from fastmine.data import arrow
from fastmine.data.names import find_column
from fastmine.errors import InputError
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.ingest.dispatch import as_baskets
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock
from fastmine.results.from_tables import implied_origin
from fastmine.results.schemas import RULE_COUNTS, RULE_SIDES
from fastmine.rules.batches import RULE_NUMBERS, rule_numbers
from fastmine.rules.offers import RankedOffers
from fastmine.rules.recommending import Recommender
from fastmine.rules.subset_index import first_equal_rows
from fastmine.spark.distributed import collected, for_tasks
from fastmine.spark.frames import Frame, map_batches, task_threads
from fastmine.spark.rules import MAX_BROADCAST, MAX_LIMIT
from fastmine.spark.source import (
    Names,
    Source,
    check_frame,
    column,
    refusing_other_options,
)
from fastmine.spark.types import spark_schema

_ID = "rule"
_WHOLE = pa.int64()


@refusing_other_options
def recommend(
    rules: "Rules | Frame",
    df: Frame,
    *,
    item: str,
    basket: Names | None = None,
    by: Names | None = None,
    quantity: str | None = None,
    k: int = 5,
    rank_by: str = "confidence",
    max_broadcast: int = MAX_BROADCAST,
) -> Frame:
    """A data frame of new items for each basket: group, `basket`, `rank`, `item`, `score`, `rule`.

    `df` and its columns are as in `frequent_itemsets`, and `k` and `rank_by` as in
    `Rules.recommend`. `by` defaults to the rules' group columns.

    `basket` is the id, a struct for several columns, or else the row's position. `rank_by` may be
    any numeric column of the rules.

    Args:
        rules: `Rules`, or a data frame of them. `rule` is a row's position there, or its value in a
            column `rule` if the frame has one. A frame has no lasting order, so to join back, use
            `rules.withColumn("rule", monotonically_increasing_id()).localCheckpoint()`. Its group
            columns stand before `antecedent`.
        max_broadcast: The most rules to send to every executor.

    Raises:
        InputError: The data or an option is wrong, or there are more than `max_broadcast` rules.

    Example:
        >>> import fastmine as fm, fastmine.spark as fs
        >>> rules = fm.association_rules([["tea", "jam"], ["tea"]], min_count=1)
        >>> df = spark.createDataFrame([(["jam"],)], "skus array<string>")
        >>> fs.recommend(rules, df, item="skus").select("item", "score").collect()
        [Row(item='tea', score=1.0)]
    """
    k, most = whole_number("k", k), whole_number("max_broadcast", max_broadcast, least=0)
    check_frame(df)
    table, groups = _rules_table(rules, rank_by, most)
    source = Source.of(df, ColumnRoles.named(item, basket, by or groups, quantity)).numbered()
    reader, keys = source.reader, source.columns.by
    named = [keys[find_column(one, keys, place="by=")] for one in groups]
    if groups and len(groups) != len(keys):
        raise InputError(f"The rules are in groups, so by= must be {groups!r}.")
    spelt = dict(zip(groups, named, strict=True))
    table = table.rename_columns([spelt.get(name, name) for name in table.column_names])
    _check_times(source, table)
    schema = _schema(source, table)
    if not len(table):
        return df.sparkSession.createDataFrame([], schema)
    block, origin = _as_rules(table, named)
    ids = _numbers(table, _ID) if _ID in table.column_names else np.arange(len(table))
    if rank_by in table.column_names:
        scores = _numbers(table, rank_by, pa.float64())
    else:
        scores = rule_numbers(block, origin, one_of("rank_by", rank_by, RULE_NUMBERS))
    received = for_tasks((RankedOffers.of(block, origin, rank_by, scores), ids))

    def batches(rows: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        offers, ids = received()
        recommender = Recommender(offers)
        for chunk in reader(rows):
            for batch in recommender.recommend(chunk, k, task_threads()).to_batches():
                chosen = arrow.from_numpy(ids.take(arrow.to_numpy(batch.column(_ID))))
                yield batch.set_column(batch.num_columns - 1, _ID, chosen)

    return map_batches(source.frame, batches, schema)


def _rules_table(rules: Any, rank_by: str, most: int) -> tuple[pa.Table, list[str]]:
    """The rules on the driver, and their group columns: those before `antecedent`."""
    if not isinstance(rules, Rules):
        check_frame(rules, "rules, unless they are Rules,")
    names = rules.schema.names
    needed = [*RULE_SIDES, *RULE_COUNTS, "support"]
    if missing := [name for name in needed if name not in names]:
        raise InputError(f"The rules have no column {missing[0]!r}.")
    groups = [name for name in names[: names.index("antecedent")] if name not in [*needed, _ID]]
    wanted = [name for name in names if name in (*groups, *needed, _ID, rank_by)]
    if isinstance(rules, Rules):
        table = rules.head(most + 1).to_arrow().select(wanted)
    else:
        table = collected(rules.select(list(map(column, wanted))).limit(min(most + 1, MAX_LIMIT)))
    if len(table) > most:
        raise InputError(
            f"There are more than max_broadcast={most:,} rules to send to every executor. "
            "Keep only the better ones, or raise max_broadcast."
        )
    return table, groups


def _check_times(source: Source, rules: pa.Table) -> None:
    """A partition's folder spells a time in the writer's zone, and does not say which that was."""
    for key in source.keys:
        is_time = key.dataType.typeName().startswith("timestamp")
        if is_time and key.name in rules.column_names and arrow.is_text(rules[key.name].type):
            raise InputError(
                f"The group column {key.name!r} holds text in the rules, but timestamps in the "
                "data frame. Cast one to the other's type."
            )


def _as_rules(table: pa.Table, by: list[str]) -> tuple[RuleBlock, Origin]:
    counts, *of_sides = (_numbers(table, name) for name in RULE_COUNTS)
    lists = [chunk for name in RULE_SIDES for chunk in table[name].chunks]
    items = as_baskets(pa.chunked_array(lists)).matrix
    if not items.lengths.all():
        raise InputError("A rule has an empty antecedent or consequent.")
    _numbers(table, "support", pa.float64())
    origin, group_of = implied_origin(table, by, items.labels)
    group_of = None if group_of is None else np.tile(group_of, 2)
    sides = ItemsetBlock(items, np.concatenate(of_sides), group_of)
    with Pool() as pool:
        antecedents, consequents = np.split(first_equal_rows(sides, pool), 2)
    block = RuleBlock(sides, antecedents, consequents, counts).compacted()
    return block, origin


def _numbers(table: pa.Table, name: str, kind: pa.DataType = _WHOLE) -> Any:
    values = table[name]
    is_number = pa.types.is_integer(values.type) or values.type == kind
    if not is_number or values.null_count:
        raise InputError(f"The rules' column {name!r} must hold {kind} values, with no nulls.")
    return arrow.to_numpy(arrow.plain(values).cast(kind))


def _schema(source: Source, rules: pa.Table) -> Any:
    ids = spark_schema([source.frame.schema[name] for name in source.columns.basket], {})
    for field in ids:
        field.nullable = True  # Older PyArrow cannot cast the fields of a struct otherwise.
    columns = {
        "basket": ids if len(ids) > 1 else ids[0].dataType,
        "rank": _WHOLE,
        "item": rules["consequent"].type.value_type,
        "score": pa.float64(),
        _ID: _WHOLE,
    }
    return spark_schema(source.keys, columns)
