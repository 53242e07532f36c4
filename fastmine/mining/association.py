"""The public search for association rules."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import MAX_RESULTS
from fastmine._progress import Progress, reporting
from fastmine.data.transactions import Transactions, as_transactions
from fastmine.mining.generation import RuleMaker, RuleOptions
from fastmine.mining.rules import Rules
from fastmine.mining.search.items import Choice
from fastmine.mining.search.job import Job, choose_items
from fastmine.mining.search.query import Query
from fastmine.mining.splitting import Splitting
from fastmine.mining.top_rules import most_frequent_rules

# Requiring items saves searching but leaves subsets to recount. That pays when they are a small
# share of the items, and none is in most baskets.
_FEW_ITEMS, _MOST_BASKETS = 0.05, 0.5
_SAMPLED_BASKETS = 256


def association_rules(
    data: Any,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    min_confidence: float = 0.0,
    min_lift: float | None = None,
    max_consequent: int | None = 1,
    antecedent: Any = None,
    consequent: Any = None,
    top_k: int | None = None,
    rank_by: str = "confidence",
    kind: str = "all",
    min_length: int = 1,
    max_length: int | None = None,
    require: Any = None,
    exclude: Any = None,
    algorithm: str = "auto",
    max_results: int | None = MAX_RESULTS,
    n_threads: int | None = None,
    progress: Progress = False,
) -> Rules:
    """The rules `antecedent => consequent` whose items occur together in enough baskets.

    Args:
        data: `Transactions`, lists of items, or a one-hot matrix.
        min_support: The smallest fraction of baskets with both sides, above 0 and at most 1.
        min_count: The smallest number of such baskets. Given both thresholds, both hold.
        min_confidence: The smallest share of the antecedent's baskets that have the consequent.
        min_lift: The smallest ratio of the confidence to the consequent's support.
        max_consequent: The most items in a consequent. None gives every split.
        antecedent: The items allowed in an antecedent.
        consequent: The items allowed in a consequent.
        top_k: Keep only this many (for each group): the best by `rank_by`, or with no
            `min_support` or `min_count` the most frequent.
        rank_by: A count or a measure.
        max_results: Raise `TooManyResults` past this many rules. None lifts the limit.

    The other options are those of `frequent_itemsets`, and apply to both sides together.
    """
    options = RuleOptions(
        min_confidence=min_confidence,
        min_lift=min_lift,
        max_consequent=max_consequent,
        antecedent=antecedent,
        consequent=consequent,
        top_k=top_k,
        rank_by=rank_by,
        max_results=max_results,
    )
    if finds_threshold := min_support is None and min_count is None:
        options.rank_by = "count"
    query = Query(
        min_support=min_support,
        min_count=min_count,
        top_k=top_k if finds_threshold else None,
        kind=kind,
        min_length=min_length,
        max_length=max_length,
        algorithm=algorithm,
        max_results=options.working_limit,
    )
    transactions = as_transactions(data, n_threads)
    choice, settings = choose_items(transactions, require, exclude)
    job = Job(transactions, query, choice, n_threads)
    maker = RuleMaker(options, job.origin(**settings))
    job.query, job.choice = _shortened(query, maker.splitting), _narrowed(job, maker.splitting)
    with reporting(progress, "Mining") as report:
        if finds_threshold:
            return maker.result(most_frequent_rules(job, maker, report))
        rules = maker.make(job.rows(report), downward_closed=job.has_subsets)
    return maker.result(rules)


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
    if choice.required is None:
        n_usable = job.data.n_items - (0 if choice.excluded is None else int(choice.excluded.sum()))
        few = [flags for flags in sides if flags.sum() <= max(1, _FEW_ITEMS * n_usable)]
        rare = [flags for flags in few if not _has_common_item(job.data, flags)]
        choice = replace(choice, required=min(rare, key=np.count_nonzero, default=None))
    return choice


def _has_common_item(data: Transactions, flags: NDArray[np.bool_]) -> bool:
    sample = data.matrix.take(np.arange(0, len(data), 1 + len(data) // _SAMPLED_BASKETS))
    chosen = sample.codes[flags[sample.codes]]
    return np.bincount(chosen).max(initial=0) > _MOST_BASKETS * len(sample)
