"""The public searches for pairs: what goes with every item, and what takes its place."""

from typing import Any

from fastmine._checks import number_between, one_of, whole_number
from fastmine._log import Step
from fastmine._threads import thread_count
from fastmine.api.rules import Rules
from fastmine.data.baskets import Baskets
from fastmine.ingest.dispatch import as_baskets
from fastmine.results.blocks import Origin
from fastmine.results.categories import categories_of, category_codes
from fastmine.rules.batches import RULE_NUMBERS
from fastmine.rules.counting_plan import Codes
from fastmine.rules.pairs import PairFinder
from fastmine.rules.partners import best_partners
from fastmine.rules.substitutes import find_substitutes


def partners(
    data: Any,
    k: int = 10,
    *,
    rank_by: str = "confidence",
    min_count: int = 1,
    across: Any = None,
    n_threads: int | None = None,
) -> Rules:
    """For every item, the `k` best rules `{item} => {another}`: "customers also bought".

    The rules are exact, but not tested against chance. They come item by item (in each group), best
    first, with ties as in `sort`.

    The search is quickest by "confidence", "count" or "lift", with `k` up to 256. It takes the
    memory of the baskets once more, plus `k` for each item.

    Args:
        data: `Transactions`, lists of items, or a one-hot matrix.
        k: The most partners of an item.
        rank_by: A count or a measure.
        min_count: The fewest baskets that a pair must share.
        across: A mapping from items to categories. Only partners of another category are kept.
        n_threads: By default FASTMINE_NUM_THREADS, or else the CPUs that the process may use.

    Raises:
        InputError: The data or an option is wrong.
        TooManyResults: The rules would not fit in memory.

    Example:
        >>> import fastmine as fm
        >>> fm.partners([["tea", "jam"], ["tea", "jam", "rye"], ["tea", "rye"]], k=1).names()
        ['{jam} => {tea}', '{rye} => {tea}', '{tea} => {jam}']
    """
    k, min_count = whole_number("k", k), whole_number("min_count", min_count)
    settings = {"k": k, "rank_by": one_of("rank_by", rank_by, RULE_NUMBERS), "min_count": min_count}
    baskets, step = as_baskets(data, n_threads), Step("mine")
    origin, categories = _origin(baskets, settings, "across", across, n_threads)
    rules = best_partners(PairFinder(baskets), origin, k, rank_by, min_count, categories)
    step.done("%d partners found", len(rules))
    return Rules(rules, origin)


def substitutes(
    data: Any, k: int = 10, *, within: Any = None, alpha: float = 0.05, n_threads: int | None = None
) -> Rules:
    """For every item, up to `k` items that meet it significantly less often than expected.

    The rules come item by item, lowest `adjusted_lift` first, and include pairs that never meet.
    They have that column, `p_value` and `p_adjusted`. The test allows for size and customers.

    Args:
        data: `Transactions`, lists of items, or a one-hot matrix.
        k: The most substitutes of an item.
        within: A mapping from items to categories. Only pairs of one category are tested. Those are
            the likely substitutes, for items of different seasons avoid each other too.
        alpha: The highest p-value, after Bonferroni's correction for every pair (of a group) that
            could be expected three times.
        n_threads: As in `partners`.

    Raises:
        InputError: The data or an option is wrong.

    Example:
        >>> import fastmine as fm
        >>> meals = [[bread, "oil", other] for other in "abcdef" for bread in ("rye", "spelt")]
        >>> fm.substitutes(50 * meals, within={"rye": "bread", "spelt": "bread"}).names()
        ['{rye} => {spelt}', '{spelt} => {rye}']
    """
    k, alpha = whole_number("k", k), number_between("alpha", alpha, 0, 1)
    baskets, step = as_baskets(data, n_threads), Step("mine")
    origin, categories = _origin(baskets, {"k": k, "alpha": alpha}, "within", within, n_threads)
    rules = find_substitutes(PairFinder(baskets), origin, k, categories, alpha)
    step.done("%d substitutes found", len(rules))
    return Rules(rules, origin)


def _origin(
    data: Baskets, settings: dict[str, Any], option: str, mapping: Any, n_threads: int | None
) -> tuple[Origin, Codes | None]:
    """With a number for each label's category, if there is a mapping."""
    categories = None if mapping is None else categories_of(data.labels, mapping, option)
    settings = settings | {option: None if mapping is None else "categories"}
    known = data.labels, data.total_weight, data.groups, settings, data, thread_count(n_threads)
    codes = None if categories is None else category_codes(categories)
    return Origin(*known, categories=categories), codes
