"""The result of a search for association rules."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fastmine._checks import number_between, one_of, whole_number
from fastmine._files import PathOrFile
from fastmine._log import Step
from fastmine.api.result import Result
from fastmine.ingest.dispatch import as_baskets
from fastmine.results.blocks import ItemsetBlock, Origin, RuleBlock, pick_unions, stacked, whole
from fastmine.results.matching import warn_if_unrelated
from fastmine.results.ordering import unsorted
from fastmine.results.relabelling import relabelled
from fastmine.results.schemas import RULE_MEASURES, rule_schema
from fastmine.rules.batches import RULE_NUMBERS, rule_batch, rule_numbers
from fastmine.rules.counting import SupportCounter
from fastmine.rules.measures import MEASURES
from fastmine.rules.pruning import improving_rows
from fastmine.rules.recommending import Recommender
from fastmine.rules.shortlist import SHORTLIST_ROWS, shortlisted
from fastmine.rules.significance import ADJUSTMENTS, Adjustment, with_p_values


class Rules(Result):
    """Rules `antecedent => consequent`, with their counts, support, confidence and lift.

    A method raises `InputError` for an option or a name that it does not know.

    Example:
        >>> import fastmine as fm
        >>> rules = fm.association_rules([["tea", "jam"], ["tea"], ["rye"]], min_count=1)
        >>> rules.sort("confidence").column("confidence").tolist()
        [1.0, 0.5]
    """

    _numbers_of = staticmethod(rule_numbers)

    def __init__(self, rows: RuleBlock, origin: Origin) -> None:
        super().__init__(rows, origin)
        self._recommenders: dict[str, Recommender] = {}

    def with_measures(self, *names: str | list[str] | tuple[str, ...]) -> Self:
        """The same rules, with a column for each of these measures, or of a list of them.

        Example:
            >>> import fastmine as fm
            >>> rules = fm.association_rules([["tea", "jam"], ["tea"], ["rye"]], min_count=1)
            >>> rules.with_measures("jaccard").to_arrow()["jaccard"].to_pylist()
            [0.5, 0.5]
        """
        lists = (one if isinstance(one, list | tuple) else [one] for one in names)
        wanted = [one_of("A measure", name, MEASURES) for some in lists for name in some]
        wanted = [name for name in wanted if name not in RULE_MEASURES]
        with self._needing_whole("Measuring", 8 * len(wanted)):
            rules = whole(self.rows)
            added = {name: self._numbers(rules, name) for name in wanted}
        return self._with_rows(replace(rules, extras=rules.extras | added))

    def prune(self) -> Self:
        """The rules, less those as confident with only a part of their antecedent.

        Example:
            >>> import fastmine as fm
            >>> rules = fm.association_rules([["tea", "jam", "rye"]], min_count=1)
            >>> len(rules), len(rules.prune())
            (9, 6)
        """
        with self._needing_whole("Pruning", 48):
            rules = whole(self.rows)
            kept = rules.take(improving_rows(rules, self.origin.n_threads))
        return type(self)(kept, self.origin.noting(pruned=True))

    def significant(self, alpha: float = 0.05, adjust: Adjustment | None = "holm") -> Self:
        """The rules that pass Fisher's one-sided test, with `p_value` and `p_adjusted`.

        Args:
            alpha: The highest corrected p-value.
            adjust: The correction ("bh" is Benjamini-Hochberg). It covers the rules in this table,
                group by group, and not those that mining passed over.

        Example:
            >>> import fastmine as fm
            >>> baskets = 20 * [["tea", "jam"], ["rye"]]
            >>> len(fm.association_rules(baskets, min_count=1).significant())
            2
        """
        alpha, method = _checked_test(alpha, adjust)
        with self._needing_whole("Testing", 96):
            rules = with_p_values(whole(self.rows), self.origin, method)
            kept = rules.take(np.flatnonzero(rules.extras["p_adjusted"] <= alpha))
        return type(self)(kept, self.origin.noting(alpha=alpha, adjust=method))

    def shortlist(
        self,
        n: int = SHORTLIST_ROWS,
        *,
        rank_by: str = "lift",
        alpha: float = 0.05,
        adjust: Adjustment | None = "holm",
    ) -> Self:
        """The few rules worth reading: significant, better than their shorter forms, and varied.

        Args:
            n: The most rules for each group.
            rank_by: The count or measure that orders them, best first.
            alpha: As in `significant`, and also for the test against the shorter rules in this
                table. 1 leaves both tests out.
            adjust: As in `significant`.

        Example:
            >>> import fastmine as fm
            >>> baskets = 20 * [["tea", "jam"], ["rye"]]
            >>> len(fm.association_rules(baskets, min_count=1).shortlist())
            1
        """
        n, test = whole_number("n", n, least=0), _checked_test(alpha, adjust)
        one_of("rank_by", rank_by, self._number_names())
        with self._needing_whole("A short list from", 104):
            kept = shortlisted(whole(self.rows), self.origin, n, rank_by, *test)
        return type(self)(kept, self.origin.noting(shortlist=f"best by {rank_by}"))

    def evaluate(self, data: Any) -> Self:
        """The same rules in the same order, counted on the baskets in `data`.

        Example:
            >>> import fastmine as fm
            >>> rules = fm.association_rules([["tea", "jam"], ["tea"], ["rye"]], min_count=1)
            >>> rules.evaluate(3 * [["tea", "jam"]]).column("count").tolist()
            [3, 3]
        """
        data = as_baskets(data, self.n_threads)
        warn_if_unrelated(self.origin, data)
        origin = replace(self.origin, n_transactions=data.total_weight).noting(evaluated=True)
        counter = SupportCounter(origin, data)
        if origin.groups is not None:
            origin = replace(origin, groups=replace(origin.groups, totals=counter.totals()))
        with self._needing_whole("Evaluating", 96, 20):
            rules = whole(self.rows).compacted()
            unions = pick_unions(rules.sides.items, rules.antecedents, rules.consequents)
            sets = stacked([rules.sides, ItemsetBlock(unions, rules.counts, rules.group_of)])
            recounted = counter.count(sets.items, sets.group_of)
        of_sides, counts = np.split(recounted, [len(rules.sides)])
        sides = replace(rules.sides, counts=of_sides)
        counted = type(self)(RuleBlock(sides, rules.antecedents, rules.consequents, counts), origin)
        return counted.with_measures(*(name for name in rules.extras if name in MEASURES))

    def recommend(self, data: Any, k: int = 5, rank_by: str = "confidence") -> pa.Table:
        """A table of new items for each basket: `basket`, `rank`, `item`, `score` and `rule`.

        Args:
            data: The baskets.
            k: The most items for each.
            rank_by: The measure of an item's best matching rule that is its score. `rule` is that
                rule's row here.

        Example:
            >>> import fastmine as fm
            >>> rules = fm.association_rules([["tea", "jam"], ["tea"], ["rye"]], min_count=1)
            >>> rules.recommend([["jam"]]).select(["item", "score"]).to_pylist()
            [{'item': 'tea', 'score': 1.0}]
        """
        step, k = Step("mine"), whole_number("k", k)
        if one_of("rank_by", rank_by, self._number_names()) not in self._recommenders:
            with self._needing_whole("Recommending from", 120, 8):
                rules = whole(self.rows)
                scores = self._numbers(rules, rank_by)
                self._recommenders[rank_by] = Recommender(rules, self.origin, rank_by, scores)
        data = as_baskets(data, self.n_threads)
        warn_if_unrelated(self.origin, data)
        offers = self._recommenders[rank_by].recommend(data, k)
        step.done("%d recommendations found for %d baskets", len(offers), len(data))
        return offers

    def relabel(self, mapping: Any) -> Self:
        """The same rules, renamed by a dict or a table of two columns: old labels, then new.

        Example:
            >>> import fastmine as fm
            >>> rules = fm.association_rules([[7, 8]], min_count=1).relabel({7: "tea", 8: "jam"})
            >>> rules.sort().to_arrow()["antecedent"].to_pylist()
            [['jam'], ['tea']]
        """
        with self._needing_whole("Relabelling", 24, 2):
            rules = whole(self.rows).compacted()
            sides, origin = relabelled(rules.sides, self.origin, mapping)
        return type(self)(replace(rules, sides=sides), origin)

    def write(
        self, target: PathOrFile, *, filesystem: Any = None, format: str | None = None
    ) -> None:
        """Save as `Itemsets.write` does, or in the format "html" as the page of `report`.

        Example:
            >>> import fastmine as fm
            >>> fm.association_rules([["tea", "jam"]], min_count=1).write("rules.csv")
        """
        from fastmine.io.targets import format_of
        from fastmine.io.writers import FORMATS

        if format_of(target, (*FORMATS, "html"), format) == "html":
            self.report(target, filesystem=filesystem)
        else:
            super().write(target, filesystem=filesystem, format=format)

    def report(
        self,
        path: PathOrFile,
        *,
        filesystem: Any = None,
        title: str = "Association rules",
        rank_by: str = "lift",
        max_rows: int = 2000,
    ) -> None:
        """Write one offline HTML page with a summary, charts and the best rules.

        Args:
            path: A path, a URI or a binary file object.
            filesystem: As in `write`.
            title: The heading.
            rank_by: The count or measure that picks and orders the rules.
            max_rows: The most rules in the page's table.

        Raises:
            MissingExtra: The extra `plot` is not installed.

        Example:
            >>> import fastmine as fm
            >>> fm.association_rules([["tea", "jam"]], min_count=1).report("rules.html")
        """
        from fastmine.plots.report import write_report

        write_report(self, path, filesystem, title=title, rank_by=rank_by, max_rows=max_rows)

    @property
    def _extras(self) -> list[str]:
        return list(unsorted(self.rows).extras)

    def _make_schema(self) -> pa.Schema:
        return rule_schema(self.origin, self._lists, self._extras)

    def _batch(self, block: RuleBlock) -> pa.RecordBatch:
        return rule_batch(block, self.origin, self._lists, self.schema)

    def _number_names(self) -> Collection[str]:
        return dict.fromkeys([*RULE_NUMBERS, *self._extras])

    def _tallies(self) -> RuleBlock:
        return whole(self.rows)


def _checked_test(alpha: float, adjust: str | None) -> tuple[float, str]:
    adjust = "none" if adjust is None else adjust
    return number_between("alpha", alpha, 0, 1), one_of("adjust", adjust, ADJUSTMENTS)
