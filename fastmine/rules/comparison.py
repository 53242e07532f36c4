"""The confidence of the same rules in two sets of baskets."""

import numpy as np

from fastmine._kernels.rules.stratified import Tables
from fastmine._kernels.rules.tallies import Purchases
from fastmine.data.baskets import Baskets
from fastmine.data.matrix import ItemMatrix
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock
from fastmine.rules.counting import SupportCounter
from fastmine.rules.significance import adjusted
from fastmine.rules.strata import Floats, tails


def compared(rules: RuleBlock, origin: Origin, a: Baskets, b: Baskets) -> dict[str, Floats]:
    """The numbers of `Rules.compare`, by column."""
    rules = rules.compacted()
    counters = SupportCounter(origin, a), SupportCounter(origin, b)
    counted = [counter.recounted(rules) for counter in counters]
    hits = np.array([one.counts for one in counted])
    tries = np.array([one.sides.counts.take(one.antecedents) for one in counted])
    design_effects = np.ones(len(rules))
    with np.errstate(divide="ignore", invalid="ignore"):
        confidences = hits / tries
        if a.customers is not None or b.customers is not None:
            bought = [_purchases(counter, rules) for counter in counters]
            design_effects = _design_effects(bought, hits.sum(0) / tries.sum(0), tries)
    p_values = _two_sided(hits, tries, design_effects, origin.n_threads)
    return {
        "count_a": hits[0],
        "count_b": hits[1],
        "confidence_a": confidences[0],
        "confidence_b": confidences[1],
        "p_value": p_values,
        "p_adjusted": adjusted(p_values, rules.group_of, "bh"),
    }


def _purchases(counter: SupportCounter, rules: RuleBlock) -> Purchases:
    sides = rules.sides.items.take(np.column_stack([rules.antecedents, rules.consequents]).ravel())
    joined = ItemMatrix(sides.offsets[::2].copy(), sides.codes, sides.labels)
    wholes = ItemsetBlock(joined, rules.counts, rules.group_of)
    return counter.purchases(wholes, given=rules.sides.items.take(rules.antecedents))


def _design_effects(bought: list[Purchases], pooled: Floats, tries: Floats) -> Floats:
    """The variance of the difference with customers as clusters, over that with baskets alone.

    The smaller set weighs most in it, but has the fewest customers to show it. So it is taken to be
    no less than the design effect of both sets together.
    """
    squares = np.array([one.yy - 2 * pooled * one.xy + pooled**2 * one.xx for one in bought])
    apart = (squares / tries**2).sum(0) / (1 / tries).sum(0)
    together = squares.sum(0) / tries.sum(0)
    effects = np.maximum(apart, together) / (pooled * (1 - pooled))
    return np.where(np.isfinite(effects) & (effects > 1 + 1e-9), effects, 1.0)


def _two_sided(
    hits: Floats, tries: Floats, design_effects: Floats, n_threads: int | None
) -> Floats:
    """Twice the smaller tail of each table, which is Fisher's where the design effect is 1."""
    margins = np.concatenate([tries[0], hits.sum(0), tries.sum(0)], dtype=float)
    tables = Tables(margins[:, None], *np.arange(len(margins), dtype=np.int32).reshape(3, -1))
    upper, lower = (
        tails(tables, hits[0].astype(float), design_effects, n_threads, is_lower=is_lower)
        for is_lower in (False, True)
    )
    return np.minimum(2 * np.minimum(upper, lower), 1)
