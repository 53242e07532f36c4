"""The result of a search for association rules."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._checks import number_between, one_of, whole_number
from fastmine._files import FilePath
from fastmine.data.transactions import as_transactions
from fastmine.mining.columns import RULE_COUNTS, RULE_MEASURES, rule_batch, rule_schema
from fastmine.mining.counting import Counter
from fastmine.mining.matching import warn_if_unrelated
from fastmine.mining.measures import MEASURES, counts_of, measure
from fastmine.mining.pruning import ADJUSTMENTS, adjusted, improving_rows
from fastmine.mining.recommending import Recommender
from fastmine.mining.relabelling import relabelled
from fastmine.mining.result import Result
from fastmine.mining.rows import ItemsetBlock, Origin, RuleBlock, pick_unions, stacked

RULE_NUMBERS = (*RULE_COUNTS, *MEASURES)


class Rules(Result):
    """Rules `antecedent => consequent`, with their counts, support, confidence and lift."""

    def __init__(self, rows: RuleBlock, origin: Origin) -> None:
        super().__init__(rows, origin)
        self._recommenders: dict[str, Recommender] = {}

    def with_measures(self, *names: str | list[str] | tuple[str, ...]) -> Self:
        """The same rules, with a column for each of these measures, or of a list of them."""
        rules = self._whole()
        lists = (one if isinstance(one, list | tuple) else [one] for one in names)
        wanted = [one_of("A measure", name, MEASURES) for some in lists for name in some]
        added = {name: self._numbers(rules, name) for name in wanted if name not in RULE_MEASURES}
        return self._with_rows(replace(rules, extras=rules.extras | added))

    def prune(self) -> Self:
        """Drop a rule if one with its consequent and part of its antecedent is as confident."""
        rules = self._whole()
        kept = rules.take(improving_rows(rules, self._origin.n_threads))
        return type(self)(kept, self._origin.noting(pruned=True))

    def significant(self, alpha: float = 0.05, adjust: str | None = "holm") -> Self:
        """The rules that pass Fisher's one-sided test, with `p_value` and `p_adjusted`.

        `adjust` is "holm", "bonferroni", "bh" (Benjamini-Hochberg) or "none". It corrects for
        the rules in this table, group by group, and not for those that mining passed over.
        """
        alpha = number_between("alpha", alpha, 0, 1)
        adjust = one_of("adjust", "none" if adjust is None else adjust, ADJUSTMENTS)
        rules = self._whole()
        p_values = self._numbers(rules, "p_value")
        p_adjusted = adjusted(p_values, rules.group_of, adjust)
        rules = replace(
            rules, extras=rules.extras | {"p_value": p_values, "p_adjusted": p_adjusted}
        )
        origin = self._origin.noting(alpha=alpha, adjust=adjust)
        return type(self)(rules.take(np.flatnonzero(p_adjusted <= alpha)), origin)

    def evaluate(self, data: Any) -> Self:
        """The same rules in the same order, counted on other baskets."""
        data = as_transactions(data, self.n_threads)
        warn_if_unrelated(self._origin, data)
        origin = replace(self._origin, n_transactions=data.total_weight).noting(evaluated=True)
        counter = Counter(origin, data)
        if origin.groups is not None:
            origin = replace(origin, groups=replace(origin.groups, totals=counter.totals()))
        rules = self._whole().compacted()
        unions = pick_unions(rules.sides.items, rules.antecedents, rules.consequents)
        sets = stacked([rules.sides, ItemsetBlock(unions, rules.counts, rules.group_of)])
        of_sides, counts = np.split(counter.count(sets.items, sets.group_of), [len(rules.sides)])
        sides = replace(rules.sides, counts=of_sides)
        counted = type(self)(RuleBlock(sides, rules.antecedents, rules.consequents, counts), origin)
        return counted.with_measures(*(name for name in rules.extras if name in MEASURES))

    def recommend(self, data: Any, k: int = 5, rank_by: str = "confidence") -> pa.Table:
        """Up to `k` new items for each basket: `basket`, `rank`, `item`, `score` and `rule`.

        An item's score is that of its best matching rule, and `rule` is that rule's row here.
        """
        k = whole_number("k", k)
        if one_of("rank_by", rank_by, [*RULE_NUMBERS, *self._extras]) not in self._recommenders:
            rules = self._whole()
            scores = self._numbers(rules, rank_by)
            self._recommenders[rank_by] = Recommender(rules, self._origin, rank_by, scores)
        data = as_transactions(data, self.n_threads)
        warn_if_unrelated(self._origin, data)
        return self._recommenders[rank_by].recommend(data, k)

    def relabel(self, mapping: Any) -> Self:
        """Rename items by a dict, or by a table of two columns: old labels, then new ones."""
        rules = self._whole().compacted()
        sides, origin = relabelled(rules.sides, self._origin, mapping)
        return type(self)(replace(rules, sides=sides), origin)

    def report(self, path: FilePath, **options: Any) -> None:
        """Write one self-contained HTML page with a summary, charts and the best rules."""
        from fastmine.plots.report import write_report

        write_report(self, path, **options)

    @property
    def _extras(self) -> list[str]:
        return list(getattr(self._rows, "unsorted", self._rows).extras)

    def _make_schema(self) -> pa.Schema:
        return rule_schema(self._origin, self._lists, self._extras)

    def _batch(self, block: RuleBlock) -> pa.RecordBatch:
        return rule_batch(block, self._origin, self._lists, self.schema)

    def _numbers(self, block: RuleBlock, name: str) -> NDArray[Any]:
        one_of("The column", name, dict.fromkeys([*RULE_NUMBERS, *block.extras]))
        return rule_numbers(block, self._origin, name)


def rule_numbers(rules: RuleBlock, origin: Origin, name: str) -> NDArray[Any]:
    """One of `RULE_NUMBERS`, or an added column."""
    if name in rules.extras:
        return rules.extras[name]
    if name in MEASURES:
        return measure(name, counts_of(rules, origin), origin.n_threads)
    if name == "count":
        return rules.counts
    rows = rules.antecedents if name == "antecedent_count" else rules.consequents
    return rules.sides.counts.take(rows)
