"""The columns of rules and itemsets, as NumPy arrays and as Arrow record batches."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data.arrow import allocate
from fastmine.data.label_lists import LabelLists
from fastmine.data.matrix import ItemMatrix
from fastmine.results.blocks import Origin, RuleBlock
from fastmine.results.schemas import RULE_COUNTS, RULE_MEASURES, as_arrow, group_columns, supports
from fastmine.rules.basket_measures import BASKET_MEASURES, ITEMSET_MEASURES
from fastmine.rules.measures import MEASURES, as_counts, counts_of, measure

RULE_NUMBERS = (*RULE_COUNTS, *MEASURES, *BASKET_MEASURES)

_MEASURED_AT_ONCE = 1 << 18  # A measure takes some ten arrays on its way.


def itemset_numbers(sets: Any, origin: Origin, name: str) -> NDArray[Any]:
    """A count, a measure or an added column. `Tallies` will do for all but `ITEMSET_MEASURES`."""
    if name in sets.extras:
        return sets.extras[name]
    if name in ITEMSET_MEASURES:
        return ITEMSET_MEASURES[name](sets, origin)
    return sets.counts if name == "count" else supports(sets, origin)


def rule_numbers(rules: RuleBlock, origin: Origin, name: str) -> NDArray[Any]:
    """One of `RULE_NUMBERS`, or an added column."""
    if name in rules.extras:
        return rules.extras[name]
    if name in BASKET_MEASURES:
        return BASKET_MEASURES[name](rules, origin)
    if name in MEASURES and len(rules) <= _MEASURED_AT_ONCE:
        return measure(name, counts_of(rules, origin), origin.n_threads)
    if name in MEASURES:
        values = allocate(len(rules), np.float64)
        for start in range(0, len(rules), _MEASURED_AT_ONCE):
            stop = start + _MEASURED_AT_ONCE
            values[start:stop] = rule_numbers(rules.block(start, stop), origin, name)
        return values
    if name == "count":
        return rules.counts
    rows = rules.antecedents if name == "antecedent_count" else rules.consequents
    return rules.sides.counts.take(rows)


def showing(rules: RuleBlock, origin: Origin, rank_by: str) -> RuleBlock:
    """With the column `rank_by`, if it takes the baskets: a stored copy could not compute it."""
    if rank_by not in BASKET_MEASURES:
        return rules
    return replace(rules, extras=rules.extras | {rank_by: rule_numbers(rules, origin, rank_by)})


def rule_batch(
    block: RuleBlock, origin: Origin, lists: LabelLists, schema: pa.Schema
) -> pa.RecordBatch:
    """`block` in the given `rule_schema`."""
    group_of = block.group_of
    columns = group_columns(origin.groups, group_of)
    numbers: list[NDArray[Any]] = [block.counts]
    rows = allocate(len(block), np.int64)
    for side_rows in (block.antecedents, block.consequents):
        rows[:] = side_rows
        side = _sides_at(block.sides.items, rows)
        columns.append(lists.build(side.offsets, side.codes))
        numbers.append(
            block.sides.counts.take(rows, out=allocate(len(rows), np.int64), mode="clip")
        )
    counts = as_counts(*numbers, origin.totals(group_of))
    with np.errstate(divide="ignore", invalid="ignore"):
        numbers += [MEASURES[name](counts) for name in RULE_MEASURES]
    columns += map(as_arrow, [*numbers, *block.extras.values()])
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _sides_at(sides: ItemMatrix, rows: NDArray[np.int64]) -> ItemMatrix:
    """No side is empty, so with as many items as sides all batches can share their offsets."""
    if len(sides.codes) != len(sides) or len(rows) > _MEASURED_AT_ONCE:
        return sides.take(rows)
    codes = sides.codes.take(rows, out=allocate(len(rows), np.int32), mode="clip")
    return ItemMatrix(_counting_up(len(rows).bit_length())[: len(rows) + 1], codes, sides.labels)


@cache
def _counting_up(n_bits: int) -> NDArray[np.int64]:
    numbers = np.arange(1 << n_bits)
    numbers.setflags(write=False)
    return numbers
