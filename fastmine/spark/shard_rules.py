"""The rules of one shard, where the itemsets are too many to share. Nothing here knows of Spark.

A rule is *settled* if the shard can count both its sides. The rest are *candidates*, for a join.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.label_lists import LabelLists
from fastmine.results.blocks import ItemsetBlock, RuleBlock
from fastmine.results.schemas import RULE_COUNTS, RULE_MEASURES, group_columns
from fastmine.rules.generation import RuleMaker, RuleOptions
from fastmine.rules.measures import as_counts, measure
from fastmine.rules.splitting import split_itemsets
from fastmine.spark.rule_splits import RuleQuestion, rule_batches
from fastmine.spark.shards import Shard

TOTAL = "items"  # A spare column, under a name that no group column may have.
_SPLITS_AT_ONCE = 1 << 18


def settled(question: RuleQuestion, shard: Shard) -> Iterator[pa.RecordBatch]:
    return rule_batches((rules for rules, _ in _split(question, shard)), shard.origin)


def candidates(question: RuleQuestion, shard: Shard) -> Iterator[pa.RecordBatch]:
    """The group, `antecedent`, `consequent`, `count`, `consequent_count` or 0, and the `TOTAL`."""
    origin, lists = shard.origin, LabelLists(shard.origin.labels)
    names = [] if origin.groups is None else origin.groups.keys.column_names
    names += ["antecedent", "consequent", "count", "consequent_count", TOTAL]
    for _, rules in _split(question, shard):
        sides = (rules.sides.items.take(rows) for rows in (rules.antecedents, rules.consequents))
        totals = np.broadcast_to(origin.totals(rules.group_of), len(rules))
        columns = [
            *group_columns(origin.groups, rules.group_of),
            *(lists.build(side.offsets, side.codes) for side in sides),
            *map(arrow.from_numpy, (rules.counts, rules.sides.counts[rules.consequents], totals)),
        ]
        yield pa.record_batch(columns, names)


def sizes(question: RuleQuestion, limit: int, shard: Shard) -> list[NDArray[np.int64]]:
    """The numbers of settled rules and of candidates, as far as the first stay within `limit`."""
    found = np.zeros(2, np.int64)
    for parts in _split(question, shard):
        found += list(map(len, parts))
        if found[0] > limit:
            break
    return [found]


def measured(joined: pa.RecordBatch, options: RuleOptions) -> pa.RecordBatch:
    """Candidates that have all their counts, as the rules that reach `min_lift`."""
    counts = as_counts(*(arrow.to_numpy(joined.column(name)) for name in (*RULE_COUNTS, TOTAL)))
    rules = joined.drop_columns([TOTAL])
    for name in RULE_MEASURES:
        rules = rules.append_column(name, arrow.from_numpy(measure(name, counts)))
    lifts = arrow.to_numpy(rules.column("lift"))
    return rules.filter(arrow.from_mask(lifts >= (options.min_lift or 0)))


def _split(question: RuleQuestion, shard: Shard) -> Iterator[tuple[RuleBlock, RuleBlock]]:
    """Settled rules and candidates. An antecedent whose count is given as 0 is always confident."""
    maker = RuleMaker(question.options, shard.origin)
    splitting = replace(maker.splitting, select=None, max_results=None)
    for wholes in (part for block in shard.blocks() for part in _portions(block, question)):
        rules = split_itemsets(wholes, splitting, shard.count, n_threads=shard.origin.n_threads)
        is_counted = rules.sides.counts > 0
        is_settled = is_counted[rules.antecedents] & is_counted[rules.consequents]
        known, unknown = (rules.take(np.flatnonzero(rows)) for rows in (is_settled, ~is_settled))
        yield maker.admitted(known), unknown


def _portions(block: ItemsetBlock, question: RuleQuestion) -> Iterator[ItemsetBlock]:
    """The itemsets to split, a bounded number of splits at a time."""
    rows = np.flatnonzero(question.is_split(block))
    lengths = block.items.lengths[rows]
    by_length = [float(question.n_splits(length)) for length in range(lengths.max(initial=0) + 1)]
    portion_of = np.cumsum(np.take(by_length, lengths)) // _SPLITS_AT_ONCE
    bounds = np.flatnonzero(np.diff(portion_of, prepend=-1, append=-1)).tolist()
    return (block.take(rows[start:stop]) for start, stop in pairwise(bounds))
