"""Measures that a rule's four counts do not give, and that are taken from the baskets."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._threads import Pool
from fastmine.data.matrix import dense_ranks
from fastmine.errors import InputError
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock
from fastmine.results.ordering import Block
from fastmine.rules.counting import SupportCounter
from fastmine.rules.strata import Floats, SizeStrata, counter_of
from fastmine.rules.subset_index import uncounted_index


def adjusted_lift(rules: RuleBlock, origin: Origin) -> Floats:
    """The count over what it would be, were the sides unrelated among baskets of like size."""
    rules = rules.compacted()
    strata = SizeStrata(rules.sides, counter_of(origin, "adjusted_lift"), origin.n_threads)
    with np.errstate(divide="ignore", invalid="ignore"):
        return rules.counts / strata.expected(rules.antecedents, rules.consequents)


def value(rows: Block, origin: Origin) -> Floats:
    """The value of the row's own items, in the baskets that hold them all."""
    counter = _counter_with(origin, "value", "values")
    sets, set_of = distinct_itemsets(rows, origin)
    return counter.values(sets)[set_of]


def customers(rows: Block, origin: Origin) -> NDArray[np.int64]:
    """The distinct customers with a basket that holds all of the row's items."""
    counter = _counter_with(origin, "customer", "customers")
    sets, set_of = distinct_itemsets(rows, origin)
    return counter.buyers(sets)[set_of]


ITEMSET_MEASURES: dict[str, Callable[[Any, Origin], NDArray[Any]]] = {
    "value": value,
    "customers": customers,
}
BASKET_MEASURES = {"adjusted_lift": adjusted_lift, **ITEMSET_MEASURES}


def with_customers(rows: Any, origin: Origin, least: int) -> Any:
    """The itemsets or rules that have at least that many customers, with the column."""
    counts = customers(rows, origin)
    return replace(rows, extras=rows.extras | {"customers": counts}).take(
        np.flatnonzero(counts >= least)
    )


def without_habits(rows: Block, origin: Origin, counter: SupportCounter) -> tuple[Floats, Floats]:
    """Each row's count as evidence, and how many of those baskets are worth one independent one.

    The customer with most of the baskets counts for no more than the next, so one customer's habit
    is no evidence. The second is the design effect of Rao and Scott, "A Simple Method for the
    Analysis of Clustered Binary Data" (1992), at its bound for rare events.
    """
    if counter.data.customers is None:
        return rows.counts.astype(np.float64), np.ones(len(rows))
    sets, set_of = distinct_itemsets(rows, origin)
    bought = counter.purchases(sets)
    counts = sets.counts - bought.highest + bought.second_highest
    squares = bought.yy - bought.highest**2 + bought.second_highest**2
    return counts[set_of], np.maximum(squares / np.maximum(counts, 1), 1)[set_of]


def distinct_itemsets(rows: Block, origin: Origin) -> tuple[ItemsetBlock, Any]:
    """The itemsets that rows are made of, each once, and an index of them by row."""
    if isinstance(rows, ItemsetBlock):
        return rows, slice(None)
    rules = rows.compacted()
    row_of, sides = rules.antecedents.copy(), rules.sides.items
    starts, lengths = sides.offsets.take(rules.consequents), sides.lengths.take(rules.consequents)
    with Pool(origin.n_threads) as pool:
        index = uncounted_index(rules.sides, pool)
    for place in range(lengths.max(initial=0)):
        some = np.flatnonzero(lengths > place) if place else slice(None)
        grown = row_of[some]
        index.toggle(grown, sides.codes.take(starts[some] + place), rules.consequents[some])
        row_of[some] = grown
    set_of = dense_ranks(row_of, len(index.sets))
    used, counts = np.empty((2, set_of.max(initial=-1) + 1), np.int64)
    used[set_of], counts[set_of] = row_of, rules.counts
    return replace(index.sets.take(used), counts=counts), set_of


def _counter_with(origin: Origin, option: str, field: str) -> SupportCounter:
    counter = counter_of(origin, f"Counting {field}")
    if getattr(counter.data, field) is None:
        raise InputError(
            f"The baskets have no {field}. Name their column with {option}= on loading."
        )
    return counter
