"""A search for the itemsets that rules need, and no more, and then their rules."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastmine.data.baskets import Baskets
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock, whole
from fastmine.results.ordering import best_of_groups
from fastmine.rules.basket_measures import customers, with_customers
from fastmine.rules.counting import item_totals
from fastmine.rules.generation import RuleMaker
from fastmine.rules.most_frequent import most_frequent_rules
from fastmine.rules.splitting import Splitting
from fastmine.search.items import Choice
from fastmine.search.job import Job
from fastmine.search.query import Query

# Requiring items saves searching but leaves subsets to recount. That pays when they are a small
# share of the items, and none is in most baskets.
_FEW_ITEMS, _MOST_BASKETS = 0.05, 0.5
_SAMPLED_BASKETS = 256


def mine_rules(job: Job, maker: RuleMaker, progress: Callable[[float], None] | None) -> RuleBlock:
    """The rules of `job`'s itemsets. If it has no threshold, its `top_k` most frequent rules."""
    query, choice = _shortened(job.query, maker.splitting), _narrowed(job, maker.splitting)
    if query is not job.query or choice is not job.choice:
        job = Job(job.data, query, choice, job.n_threads)
    if query.top_k:
        return most_frequent_rules(job, maker, progress)
    return maker.make(job.rows(progress), downward_closed=job.has_subsets)


def itemsets_with_customers(
    job: Job, origin: Origin, least: int, progress: Callable[[float], None] | None
) -> ItemsetBlock:
    """`job`'s itemsets that have that many customers. `top_k` mines more until enough do."""
    k, asked = job.query.top_k, job.query.top_k or 0
    while True:
        found = whole(job.rows(progress))
        kept = with_customers(found, origin, least)
        if k is None:
            return kept
        if not ((_by_group(found, origin) == asked) & (_by_group(kept, origin) < k)).any():
            return kept.take(best_of_groups(kept, kept.counts, k))
        data = _widely_bought(job.data, origin, least) if asked == k else job.data
        asked *= 4
        job = Job(data, replace(job.query, top_k=asked), job.choice, job.n_threads)


def _widely_bought(data: Baskets, origin: Origin, least: int) -> Baskets:
    """The baskets without the items that have too few customers in their group.

    One customer's habits can hide billions of itemsets ahead of the first that counts. Closures are
    kept, as an itemset's closure has the same customers.
    """
    items, row_of_entry = item_totals(data, by_group=True)
    is_kept = (customers(items, origin) >= least).take(row_of_entry)
    matrix = data.matrix.with_entries(is_kept)
    return Baskets(matrix, data.weights, groups=data.groups, group_of=data.group_of)


def _by_group(sets: ItemsetBlock, origin: Origin) -> NDArray[np.int64]:
    if origin.groups is None or sets.group_of is None:
        return np.array([len(sets)])
    return np.bincount(sets.group_of, minlength=len(origin.groups))


def _shortened(query: Query, splitting: Splitting) -> Query:
    """The query, without the itemsets that are too long to split as allowed."""
    if query.kind == "all" and query.min_length == 2:
        query = replace(query, min_length=1)  # No rule comes of a single item, but sides do.
    if splitting.in_antecedent is None or splitting.max_consequent is None:
        return query
    longest = int(splitting.in_antecedent.sum()) + splitting.max_consequent
    return replace(
        query, max_length=max(min(query.max_length or longest, longest), query.min_length)
    )


def _narrowed(job: Job, splitting: Splitting) -> Choice:
    """The job's items, without those that fit neither side, and requiring those of one side."""
    choice = job.choice
    sides = [one for one in (splitting.in_antecedent, splitting.in_consequent) if one is not None]
    if len(sides) == 2 and job.query.kind == "all":  # Removing items changes what is closed.
        unused = ~(sides[0] | sides[1])
        choice = replace(
            choice, excluded=unused if choice.excluded is None else unused | choice.excluded
        )
    if sides and choice.required is None:
        n_usable = job.data.n_items - (0 if choice.excluded is None else int(choice.excluded.sum()))
        few = [flags for flags in sides if flags.sum() <= max(1, _FEW_ITEMS * n_usable)]
        rare = [flags for flags in few if not _has_common_item(job.data, flags)]
        choice = replace(choice, required=min(rare, key=np.count_nonzero, default=None))
    return choice


def _has_common_item(data: Baskets, flags: NDArray[np.bool_]) -> bool:
    sample = data.matrix.take(np.arange(0, len(data), 1 + len(data) // _SAMPLED_BASKETS))
    chosen = sample.codes[flags[sample.codes]]
    return np.bincount(chosen).max(initial=0) > _MOST_BASKETS * len(sample)
