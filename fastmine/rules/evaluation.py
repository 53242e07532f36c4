"""Counting a result again, in other baskets."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fastmine._threads import Pool
from fastmine.data.baskets import Baskets
from fastmine.errors import InputError
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock
from fastmine.results.ordering import Block
from fastmine.rules.basket_measures import ITEMSET_MEASURES
from fastmine.rules.batches import RULE_NUMBERS, itemset_numbers, rule_numbers
from fastmine.rules.counting import SupportCounter
from fastmine.rules.significance import p_values_of
from fastmine.rules.subset_index import first_equal_rows

_CHECKED_ROWS = 1000


def evaluated(rows: Block, origin: Origin, data: Baskets, per_group: bool) -> tuple[Any, Origin]:
    """The rows with their counts in `data`, and their added columns as they were."""
    try:
        is_held_out = origin.settings.get("held_out") or not _are_counted_in(rows, origin, data)
    except InputError:  # As many baskets in other groups are most likely the same ones.
        is_held_out = False
    if per_group:
        if data.groups is None:
            raise InputError("per_group=True needs baskets in groups. Load them with by=.")
        rows = _in_every_group(_without_groups(rows, origin.n_threads), len(data.groups))
        origin = replace(origin, groups=data.groups, mined=data, popular=None)
    mined = origin.mined or origin.data or data
    origin = replace(origin, n_transactions=data.total_weight, data=data, mined=mined)
    counter = SupportCounter(origin, data)
    if origin.groups is not None and origin.groups is not data.groups:
        origin = replace(origin, groups=replace(origin.groups, totals=counter.totals()[:, 0]))
    origin = origin.noting(evaluated=True, held_out=is_held_out)
    return replace(counter.recounted(rows), extras=rows.extras), origin


def remeasured(rows: Block, origin: Origin, names: Iterable[str]) -> Block:
    """With those of `names` that are measures taken anew, if the baskets have what they need."""
    assert origin.data is not None
    lacks = {"value": origin.data.values is None, "customers": origin.data.customers is None}
    bare, extras = replace(rows, extras={}), {}
    measures = RULE_NUMBERS if isinstance(rows, RuleBlock) else ITEMSET_MEASURES
    for name in names:
        if name == "p_value" and "within" in origin.settings and "test" not in origin.settings:
            continue  # That of substitutes is of the lower tail, and the measure of the upper.
        if name == "p_value" and "test" in origin.settings and isinstance(bare, RuleBlock):
            extras[name] = p_values_of(bare, origin, origin.settings["test"])
        elif name in measures and not lacks.get(name):
            numbers: Any = rule_numbers if isinstance(bare, RuleBlock) else itemset_numbers
            extras[name] = numbers(bare, origin, name)
        elif name in rows.extras and name not in (*measures, "p_adjusted"):
            extras[name] = rows.extras[name]
    return replace(rows, extras=extras)


def with_source(rows: Any, origin: Origin, data: Baskets) -> Origin:
    """The origin with these baskets, if they are those that the rows were counted in."""
    if not _are_counted_in(rows, origin, data):
        raise InputError(
            "data must be the baskets that this result was mined from, but its counts differ. "
            "To count it on other baskets, use evaluate."
        )
    return replace(origin, data=data)


def _are_counted_in(rows: Any, origin: Origin, data: Baskets) -> bool:
    """Whether the baskets are as many, and some of the rows have the same counts in them."""
    if data.total_weight != origin.n_transactions:
        return False
    sample = rows.block(0, min(len(rows), _CHECKED_ROWS))
    counter = SupportCounter(replace(origin, data=data), data)
    return bool((counter.recounted(sample).counts == sample.counts).all())


def _without_groups(rows: Block, n_threads: int | None) -> Block:
    """Each distinct row once, in order of first sight. What a group added to it is dropped."""
    if rows.group_of is None:
        return rows
    rows = rows.compacted() if isinstance(rows, RuleBlock) else rows
    sets = rows.sides if isinstance(rows, RuleBlock) else rows
    sets = ItemsetBlock(sets.items, sets.counts)
    with Pool(n_threads) as pool:
        firsts = first_equal_rows(sets, pool)
    if isinstance(rows, ItemsetBlock):
        return sets.take(np.unique(firsts))
    rules = RuleBlock(sets, firsts[rows.antecedents], firsts[rows.consequents], rows.counts)
    pairs = rules.antecedents.astype(np.int64) << 32 | rules.consequents
    return rules.take(np.sort(np.unique(pairs, return_index=True)[1]))


def _in_every_group(rows: Block, n_groups: int) -> Any:
    group_of = np.arange(n_groups, dtype=np.int32).repeat(len(rows))
    every = np.tile(np.arange(len(rows)), n_groups)
    if isinstance(rows, ItemsetBlock):
        return replace(rows.take(every), group_of=group_of)
    rules = rows.compacted().take(every)
    sides, shifts = _in_every_group(rules.sides, n_groups), group_of * len(rules.sides)
    antecedents, consequents = rules.antecedents + shifts, rules.consequents + shifts
    return replace(rules, sides=sides, antecedents=antecedents, consequents=consequents)
