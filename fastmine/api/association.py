"""The public search for association rules."""

from typing import Any

from fastmine._checks import MAX_RESULTS
from fastmine._log import Step
from fastmine._progress import Progress, reporting
from fastmine.api.rules import Rules
from fastmine.ingest.dispatch import as_baskets
from fastmine.rules.generation import RuleMaker, RuleOptions
from fastmine.rules.mining import mine_rules
from fastmine.search.job import Job, choose_items
from fastmine.search.query import Algorithm, Kind, Query, count_for_customers


def association_rules(
    data: Any,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    min_customers: int | None = None,
    min_confidence: float = 0.0,
    min_lift: float | None = None,
    max_consequent: int | None = 1,
    antecedent: Any = None,
    consequent: Any = None,
    across: Any = None,
    top_k: int | None = None,
    rank_by: str = "confidence",
    kind: Kind = "all",
    min_length: int = 1,
    max_length: int | None = None,
    require: Any = None,
    exclude: Any = None,
    algorithm: Algorithm = "auto",
    max_results: int | None = MAX_RESULTS,
    n_threads: int | None = None,
    progress: Progress = False,
) -> Rules:
    """The rules `antecedent => consequent` whose items occur together in enough baskets.

    Give `min_support`, `min_count` or `top_k`. Thresholds are inclusive, and apply to the value
    that the column shows. Neither side is ever empty. Each group is mined as if it were alone, with
    a `DataWarning` where `min_support` comes to a count of 1.

    Args:
        data: `Transactions`, lists of items, or a one-hot matrix.
        min_support: The smallest fraction of baskets with both sides, above 0 and at most 1.
        min_count: The smallest number of such baskets. Given both thresholds, both hold.
        min_customers: The smallest number of customers with such a basket. It is a threshold too.
        min_confidence: The smallest share of the antecedent's baskets that have the consequent.
        min_lift: The smallest ratio of the confidence to the consequent's support.
        max_consequent: The most items in a consequent. None gives every split.
        antecedent: The items allowed in an antecedent. Like `consequent`, it narrows the search,
            which costs less than filtering afterwards.
        consequent: The items allowed in a consequent.
        across: A mapping from items to categories, as `relabel` takes it. Only rules whose sides
            have no category in common are kept.
        top_k: Keep only this many (for each group): the best by `rank_by`, or with no threshold the
            most frequent. They are exact and come best first, with ties as in `sort`.
        rank_by: A count or a measure.
        max_results: Raise `TooManyResults` past this many rules. None lifts the limit.

    The other options are those of `frequent_itemsets`, and apply to both sides together.

    Raises:
        InputError: The data or an option is wrong.
        TooManyResults: There are more than `max_results` rules.

    Example:
        >>> import fastmine as fm
        >>> baskets = [["tea", "jam"], ["tea", "jam"], ["tea"], ["rye"]]
        >>> rules = fm.association_rules(baskets, min_support=0.5, min_confidence=0.9)
        >>> rules.to_arrow().select(["antecedent", "consequent", "count"]).to_pylist()
        [{'antecedent': ['jam'], 'consequent': ['tea'], 'count': 2}]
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
        min_customers=min_customers,
        across=across,
    )
    min_count = count_for_customers(min_count, min_customers, kind)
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
    baskets = as_baskets(data, n_threads)
    choice, settings = choose_items(baskets, require, exclude)
    job = Job(baskets, query, choice, n_threads)
    maker = RuleMaker(options, job.origin(**settings))
    step = Step("mine")
    with reporting(progress, "Mining") as report:
        rules = mine_rules(job, maker, report)
    step.done("%d rules found", len(rules))
    return Rules(rules, maker.origin_of_rules)
