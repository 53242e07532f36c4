"""Rules by brute force, straight from the definitions. Nothing here imports fastmine."""

from fractions import Fraction
from math import comb
from typing import NamedTuple

from tests.oracles import subsets


class Rule(NamedTuple):
    antecedent: tuple
    consequent: tuple
    count: int
    antecedent_count: int
    consequent_count: int
    support: float
    confidence: float
    lift: float


def count(items, baskets):
    return sum(set(items) <= set(basket) for basket in baskets)


def counted(antecedent, consequent, baskets):
    both, a, c = (count(s, baskets) for s in (antecedent + consequent, antecedent, consequent))
    n = len(baskets)
    ratios = (x / y if y else None for x, y in ((both, n), (both, a), (both * n, a * c)))
    return Rule(antecedent, consequent, both, a, c, *ratios)


def rules(
    itemsets,
    baskets,
    min_confidence=0,
    min_lift=0,
    max_consequent=1,
    antecedent=None,
    consequent=None,
):
    """The rules whose sides together are one of `itemsets`, sorted by their labels."""
    found = (
        counted(tuple(item for item in items if item not in moved), moved, baskets)
        for items in itemsets
        for moved in subsets(items)
        if len(moved) < len(items) and len(moved) <= (max_consequent or len(items))
    )
    return sorted(
        rule
        for rule in found
        if rule.confidence >= min_confidence
        and rule.lift >= (min_lift or 0)
        and (antecedent is None or set(rule.antecedent) <= set(antecedent))
        and (consequent is None or set(rule.consequent) <= set(consequent))
    )


def best_first(rules, by):
    return sorted(rules, key=lambda rule: (-getattr(rule, by), -rule.count, rule[:2]))


def pruned(rules):
    return [
        rule
        for rule in rules
        if not any(
            other.consequent == rule.consequent
            and set(other.antecedent) < set(rule.antecedent)
            and other.confidence >= rule.confidence
            for other in rules
        )
    ]


def recommendations(rules, basket, k, by):
    """(item, score, rule) for the best `k` items."""
    found = {}
    for rule in best_first(rules, by):
        if set(rule.antecedent) <= set(basket):
            for item in rule.consequent:
                if item not in basket:
                    found.setdefault(item, (item, getattr(rule, by), rule))
    return list(found.values())[:k]


def fisher(both, a, c, n):
    ways = sum(comb(a, x) * comb(n - a, c - x) for x in range(both, min(a, c) + 1))
    return float(Fraction(ways, comb(n, c)))


def listed(table):
    """The rows of an Arrow table of rules, with None for NaN."""
    columns = (table[name].to_pylist() for name in Rule._fields)
    return [
        Rule(tuple(left), tuple(right), *(x if x == x else None for x in numbers))
        for left, right, *numbers in zip(*columns, strict=True)
    ]
