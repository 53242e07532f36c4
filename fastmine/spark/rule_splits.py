"""Making rules from the itemsets of many shards. Nothing here knows of Spark."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import comb
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.groups import Groups
from fastmine.data.label_lists import LabelLists
from fastmine.data.labels import ranked
from fastmine.data.matrix import ItemMatrix
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock, stacked
from fastmine.results.matching import key_positions
from fastmine.results.named_items import label_flags
from fastmine.results.schemas import (
    RULE_COUNTS,
    RULE_MEASURES,
    group_columns,
    rule_schema,
)
from fastmine.rules.batches import rule_batch
from fastmine.rules.generation import RuleMaker, RuleOptions
from fastmine.rules.measures import as_counts, measure
from fastmine.rules.splitting import split_itemsets, stream_splits

ITEMSETS_PER_TURN = 1 << 13
TOTAL = "items"  # A spare column, under a name that no group column may have.
_SPLITS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class RuleQuestion:
    """Every itemset is mined, since any may be a side. The last two choose those to split."""

    options: RuleOptions
    min_length: int = 1
    require: list[Any] | None = None

    def is_split(self, itemsets: ItemsetBlock) -> NDArray[np.bool_]:
        items = itemsets.items
        chosen = items.lengths >= max(self.min_length, 2)
        if (required := label_flags("require", self.require, items.labels)) is not None:
            chosen &= items.has_any(required)
        return chosen

    def n_splits(self, length: int) -> int:
        """The most rules that an itemset of this length can give."""
        longest = min(self.options.max_consequent or length, length - 1)
        sizes = range(1, longest + 1) if length >= self.min_length else []
        return sum(comb(length, size) for size in sizes)


def united(parts: list[tuple[Origin, list[ItemsetBlock]]]) -> tuple[ItemsetBlock, Origin]:
    """The itemsets of several shards, each with at least one, over shared labels and groups."""
    origins = [origin for origin, _ in parts]
    labels = pa.concat_arrays([origin.labels for origin in origins])
    labels, _ = ranked(labels, np.ones(len(labels), bool))
    groups = _united_groups([origin.groups for origin in origins if origin.groups is not None])
    shared = []
    for origin, blocks in parts:
        block, group_of = stacked(blocks), None
        if groups is not None and origin.groups is not None:
            group_of = key_positions(origin.groups.keys, groups.keys)[block.group_of]
        shared.append(ItemsetBlock(block.items.over(labels, 1), block.counts, group_of))
    total = origins[0].n_transactions if groups is None else int(groups.totals.sum())
    return stacked(shared), Origin(labels, total, groups)


def _united_groups(parts: list[Groups]) -> Groups | None:
    """A large group is in several shards. They stay in no order, as these rules are not ranked."""
    if not parts:
        return None
    keys = pa.concat_tables([part.keys for part in parts])
    firsts = np.unique(key_positions(keys, keys))
    return Groups(arrow.take(keys, firsts), np.concatenate([one.totals for one in parts])[firsts])


@dataclass(frozen=True)
class SharedItemsets:
    """All the itemsets, of which each task splits some. The first `n_wholes` are to be split."""

    itemsets: ItemsetBlock
    origin: Origin
    options: RuleOptions
    n_wholes: int

    @classmethod
    def of(cls, itemsets: ItemsetBlock, origin: Origin, question: RuleQuestion) -> "SharedItemsets":
        is_split = question.is_split(itemsets)
        itemsets = itemsets.take(np.argsort(~is_split, kind="stable"))
        return cls(itemsets, origin, question.options, int(is_split.sum()))

    def rules(self, task: int, n_tasks: int, n_threads: int) -> Iterator[RuleBlock]:
        """The tasks take turns, so that each gets long itemsets and short ones."""
        starts = range(0, self.n_wholes, ITEMSETS_PER_TURN)[task::n_tasks]
        turns = (range(start, min(start + ITEMSETS_PER_TURN, self.n_wholes)) for start in starts)
        splitting = replace(RuleMaker(self.options, self.origin).splitting, max_results=None)
        return stream_splits(self.itemsets, turns, splitting, n_threads)

    def batches(self, task: int, n_tasks: int, n_threads: int) -> Iterator[pa.RecordBatch]:
        lists = LabelLists(self.origin.labels)
        schema = rule_schema(self.origin, lists).remove_metadata()
        for rules in self.rules(task, n_tasks, n_threads):
            yield rule_batch(rules, self.origin, lists, schema)


def candidates(
    blocks: Iterator[ItemsetBlock], origin: Origin, question: RuleQuestion
) -> Iterator[pa.RecordBatch]:
    """Every allowed split: the group, `antecedent`, `consequent`, `count` and the group's `TOTAL`.

    The counts of the sides are in other shards, and are for a join to find.
    """
    options = replace(question.options, min_confidence=0, min_lift=None, max_results=None)
    splitting, lists = RuleMaker(options, origin).splitting, LabelLists(origin.labels)
    names = [] if origin.groups is None else origin.groups.keys.column_names
    for wholes in (part for block in blocks for part in _portions(block, question)):
        rules = split_itemsets(wholes, splitting, _no_counts, n_threads=origin.n_threads)
        sides = (rules.sides.items.take(rows) for rows in (rules.antecedents, rules.consequents))
        totals = np.broadcast_to(origin.totals(rules.group_of), len(rules))
        columns = [
            *group_columns(origin.groups, rules.group_of),
            *(lists.build(side.offsets, side.codes) for side in sides),
            *map(arrow.from_numpy, (rules.counts, totals)),
        ]
        yield pa.record_batch(columns, [*names, "antecedent", "consequent", "count", TOTAL])


def measured(joined: pa.RecordBatch, options: RuleOptions) -> pa.RecordBatch:
    """Candidates that have all their counts, as the rules that reach `min_lift`."""
    counts = as_counts(*(arrow.to_numpy(joined.column(name)) for name in (*RULE_COUNTS, TOTAL)))
    rules = joined.drop_columns([TOTAL])
    for name in RULE_MEASURES:
        rules = rules.append_column(name, arrow.from_numpy(measure(name, counts)))
    lifts = arrow.to_numpy(rules.column("lift"))
    return rules.filter(arrow.from_mask(lifts >= (options.min_lift or 0)))


def _portions(block: ItemsetBlock, question: RuleQuestion) -> Iterator[ItemsetBlock]:
    """The itemsets to split, a bounded number of splits at a time."""
    rows = np.flatnonzero(question.is_split(block))
    lengths = block.items.lengths[rows]
    by_length = [float(question.n_splits(length)) for length in range(lengths.max(initial=0) + 1)]
    portion_of = np.cumsum(np.take(by_length, lengths)) // _SPLITS_AT_ONCE
    bounds = np.flatnonzero(np.diff(portion_of, prepend=-1, append=-1)).tolist()
    return (block.take(rows[start:stop]) for start, stop in pairwise(bounds))


def _no_counts(items: ItemMatrix, group_of: Any) -> NDArray[np.int64]:
    return np.zeros(len(items), np.int64)
