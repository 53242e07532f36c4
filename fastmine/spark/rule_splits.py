"""Making rules from the itemsets of many shards. Nothing here knows of Spark."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import comb
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow
from fastmine.data.groups import Groups
from fastmine.data.label_lists import LabelLists
from fastmine.data.labels import ranked
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock, stacked
from fastmine.results.matching import key_positions
from fastmine.results.named_items import label_flags
from fastmine.results.schemas import rule_schema
from fastmine.rules.batches import rule_batch
from fastmine.rules.generation import RuleMaker, RuleOptions
from fastmine.rules.splitting import stream_splits

ITEMSETS_PER_TURN = 1 << 13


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
        return rule_batches(self.rules(task, n_tasks, n_threads), self.origin)


def rule_batches(blocks: Iterable[RuleBlock], origin: Origin) -> Iterator[pa.RecordBatch]:
    lists = LabelLists(origin.labels)
    schema = rule_schema(origin, lists).remove_metadata()
    return (rule_batch(rules, origin, lists, schema) for rules in blocks)
