"""The result of a search for association rules."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np
import pyarrow as pa

from fastmine._checks import number_between, one_of, whole_number
from fastmine._files import PathOrFile
from fastmine._log import Step
from fastmine.api.result import Result
from fastmine.data.arrow import from_numpy, take
from fastmine.results.blocks import Origin, RuleBlock, whole
from fastmine.results.categories import (
    CATEGORY_COLUMNS,
    as_categories,
    beside_their_sides,
    categories_of,
)
from fastmine.results.ordering import unsorted
from fastmine.results.relabelling import relabelled
from fastmine.results.schemas import RULE_SIDES, rule_schema
from fastmine.rules.basket_measures import BASKET_MEASURES
from fastmine.rules.batches import rule_batch, rule_numbers
from fastmine.rules.counting import SupportCounter
from fastmine.rules.measures import MEASURES
from fastmine.rules.popular import most_popular, popular_items
from fastmine.rules.shortlist import SHORTLIST_ROWS, shortlisted
from fastmine.rules.significance import ADJUSTMENTS, Adjustment, Test, with_p_values

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    # The methods import these, so that a short job does not wait for what it never calls.
    from fastmine.rules.hit_rate import HitRate
    from fastmine.rules.one_basket import OneBasket
    from fastmine.rules.recommending import Recommender


class Rules(Result):
    """Rules `antecedent => consequent`, with their counts, support, confidence and lift.

    `association_rules` makes this table, which is indexed and read as `Itemsets` is. A method
    raises `InputError` for an option or a name that it does not know.

    Example:
        >>> import fastmine as fm
        >>> rules = fm.association_rules([["tea", "jam"], ["tea"], ["rye"]], min_count=1)
        >>> rules.sort("confidence").column("confidence").tolist()
        [1.0, 0.5]
    """

    _numbers_of = staticmethod(rule_numbers)
    _MEASURES = (*MEASURES, *BASKET_MEASURES)

    def __init__(self, rows: RuleBlock, origin: Origin) -> None:
        super().__init__(rows, origin)
        self._recommenders: dict[tuple[str, str | None], Recommender] = {}
        self._for_one_basket: dict[Recommender, OneBasket] = {}

    def prune(self) -> Self:
        """The rules, less those as confident with only a part of their antecedent.

        A rule is dropped if the table has one with the same consequent, a proper subset of its
        antecedent, and at least its confidence. The rest keep their order.

        Example:
            >>> import fastmine as fm
            >>> rules = fm.association_rules([["tea", "jam", "rye"]], min_count=1)
            >>> len(rules), len(rules.prune())
            (9, 6)
        """
        from fastmine.rules.pruning import improving_rows

        with self._needing_whole("Pruning", 48):
            rules = whole(self.rows)
            kept = rules.take(improving_rows(rules, self.origin.n_threads))
        return type(self)(kept, self.origin.noting(pruned=True))

    def significant(
        self,
        alpha: float = 0.05,
        adjust: Adjustment | None = "holm",
        *,
        test: Test = "adjusted",
        data: Any = None,
    ) -> Self:
        """The rules that chance does not explain, with `p_value` and `p_adjusted`.

        Args:
            alpha: The highest corrected p-value.
            adjust: The correction, within each group. "holm" and "bonferroni" bound the chance of
                keeping any false rule, and Holm keeps at least as many. "bh" (Benjamini-Hochberg)
                bounds the expected share of false rules, for independent or positively dependent
                tests. "none" makes none.
            test: "adjusted" allows for basket size, for customers where they are known, and for the
                rules that mining passed over. "fisher" takes the four counts at face value.
            data: The mined baskets, which reopened rules need for the adjusted test.

        Example:
            >>> import fastmine as fm
            >>> baskets = 20 * [["tea", "jam"], ["rye", "oil"]]
            >>> len(fm.association_rules(baskets, min_count=1).significant())
            4
        """
        settings, origin = _checked_test(alpha, adjust, test), self._origin_with(data)
        with self._needing_whole("Testing", 128):
            rules = with_p_values(whole(self.rows), origin, test, settings["adjust"])
            kept = rules.take(np.flatnonzero(rules.extras["p_adjusted"] <= alpha))
        return type(self)(kept, origin.noting(**settings))

    def shortlist(
        self,
        n: int = SHORTLIST_ROWS,
        *,
        rank_by: str = "lift",
        alpha: float = 0.05,
        adjust: Adjustment | None = "holm",
        test: Test = "adjusted",
        data: Any = None,
    ) -> Self:
        """The few rules worth reading: significant, better than their shorter forms, and varied.

        Args:
            n: The most rules for each group.
            rank_by: The count, measure or added column that orders them, best first.
            alpha: As in `significant`, and also for the test against the shorter rules in this
                table. 1 leaves both tests out.

        The other options are those of `significant`.

        Example:
            >>> import fastmine as fm
            >>> baskets = 20 * [["tea", "jam"], ["rye", "oil"]]
            >>> fm.association_rules(baskets, min_count=1).shortlist().names()
            ['{jam} => {tea}', '{oil} => {rye}']
        """
        n, settings = whole_number("n", n, least=0), _checked_test(alpha, adjust, test)
        one_of("rank_by", rank_by, self._number_names)
        origin = self._origin_with(data)
        with self._needing_whole("A short list from", 128):
            kept = shortlisted(whole(self.rows), origin, n, rank_by, **settings)
        passed = {f"shortlist_{name}": one for name, one in settings.items() if alpha < 1}
        return type(self)(kept, origin.noting(shortlist=f"best by {rank_by}", **passed))

    def compare(self, a: Any, b: Any) -> pa.Table:
        """How each rule's confidence differs between two sets of baskets, such as two periods.

        The table is in the rules' order: `antecedent`, `consequent`, `count_a`, `count_b`,
        `confidence_a`, `confidence_b`, and a two-sided `p_value` that allows for customers.
        `p_adjusted` is Benjamini and Hochberg's.

        Example:
            >>> import fastmine as fm
            >>> june, july = 30 * [["tea", "jam"]], 15 * [["tea", "jam"], ["tea"]]
            >>> rules = fm.association_rules(june, min_count=1).sort()
            >>> rules.compare(june, july)["confidence_b"].to_pylist()
            [1.0, 0.5]
        """
        from fastmine.rules.comparison import compared

        a, b = self._other_baskets(a), self._other_baskets(b)
        with self._needing_whole("Comparing", 320, 24):
            table = self.to_arrow().select([*self.by, *RULE_SIDES]).replace_schema_metadata()
            for name, values in compared(whole(self.rows), self.origin, a, b).items():
                table = table.append_column(name, from_numpy(values))
        return table

    def cover(self, data: Any) -> "csr_matrix":
        """A CSR matrix of `data`'s baskets by rules, with a 1 where the basket has the antecedent.

        Example:
            >>> import fastmine as fm
            >>> rules = fm.association_rules([["tea", "jam"]], min_count=1).sort()
            >>> rules.cover([["tea", "rye"]]).toarray().tolist()
            [[0.0, 1.0]]
        """
        data = self._other_baskets(data)
        with self._needing_whole("The cover of", 64, 12):
            rules = whole(self.rows)
            sets = rules.sides.take(rules.antecedents)
            return SupportCounter(self.origin, data).cover(sets.items, sets.group_of)

    def with_categories(self, mapping: Any = None) -> Self:
        """The same rules, with the columns `antecedent_category` and `consequent_category`.

        Args:
            mapping: From items to their categories, as `relabel` takes it. By default, the one that
                was given as `across` or `within`. An item with none adds nothing to its side's
                cell, and a mapping with none of the items is refused.

        Example:
            >>> import fastmine as fm
            >>> rules = fm.association_rules([["tea", "jam"]], min_count=1).sort()
            >>> rules.with_categories({"tea": "drinks", "jam": "spreads"})["consequent_category"]
            array(['drinks', 'spreads'], dtype=object)
        """
        from fastmine.io.writers.text_formats import as_phrases

        origin = self.origin
        if mapping is not None or origin.categories is None:
            origin = replace(
                origin, categories=categories_of(origin.labels, mapping, "with_categories")
            )
        rules = whole(self.rows).compacted()
        phrases = as_phrases(as_categories(rules.sides.items, origin))
        sides = (rules.antecedents, rules.consequents)
        added = {
            name: take(phrases, rows) for name, rows in zip(CATEGORY_COLUMNS, sides, strict=True)
        }
        return type(self)(replace(rules, extras=rules.extras | added), origin)

    def recommend(
        self,
        data: Any,
        k: int = 5,
        rank_by: str = "confidence",
        *,
        fallback: Literal["popular"] | None = None,
        exclude: Any = None,
    ) -> pa.Table:
        """A table of new items for each basket: `basket`, `rank`, `item`, `score` and `rule`.

        `basket` is the id, or else the position, and group columns come before it. `rank` counts
        from 1. Equal scores go by the order of their rules in `sort(rank_by)`, then by label, and a
        rule whose score is NaN is not used. The first call ranks the rules, and later ones reuse
        that. Time grows with rules times baskets, until the baskets have their `k` items.

        Args:
            data: The baskets. A list of one list visits only the antecedents that it holds, for
                rules without groups and `k` up to 64.
            k: The most items for each.
            rank_by: The measure of an item's best matching rule that is its score. `rule` is that
                rule's row here.
            fallback: "popular" fills up to `k` with the most frequent items of the mined baskets
                (of that group), which have no score and no rule. Stored or relabelled rules know
                the first 200, or fewer with over 500 groups.
            exclude: Items that are never offered.

        Example:
            >>> import fastmine as fm
            >>> rules = fm.association_rules([["tea", "jam"], ["tea"], ["rye"]], min_count=1)
            >>> rules.recommend([["jam"]], fallback="popular").select(["item", "score"]).to_pydict()
            {'item': ['tea', 'rye'], 'score': [1.0, None]}
        """
        k, recommender = whole_number("k", k), self._recommender(rank_by, fallback)
        if isinstance(data, list) and len(data) == 1 and not self.by:
            if recommender not in self._for_one_basket:
                from fastmine.rules.one_basket import OneBasket

                self._for_one_basket[recommender] = OneBasket(recommender)
            offers = self._for_one_basket[recommender].recommend(data[0], k, exclude)
            if offers is not None:
                return offers
        step, data = Step("mine"), self._other_baskets(data)
        offers = recommender.recommend(data, k, exclude=exclude)
        step.done("%d recommendations found for %d baskets", len(offers), len(data))
        return offers

    def hit_rate(
        self,
        data: Any,
        k: int = 5,
        random_state: int | None = 0,
        *,
        rank_by: str = "confidence",
        fallback: Literal["popular"] | None = None,
    ) -> "HitRate":
        """Hide one item of each basket of two or more, and see how often `recommend` finds it.

        Gives a named tuple: `hit_rate`; `popular`, the same for the `k` most frequent items that a
        basket lacks; `coverage`, the share of baskets that got any item; and `n_baskets`.

        Args:
            data: Baskets that the rules were not mined from.
            random_state: The seed that picks the hidden items. None differs each time.

        The other options are those of `recommend`.

        Example:
            >>> import fastmine as fm
            >>> rules = fm.association_rules([["tea", "jam"], ["rye"], ["rye"]], min_count=1)
            >>> rules.hit_rate([["tea", "jam"]], k=1)
            HitRate(hit_rate=1.0, popular=0.0, coverage=1.0, n_baskets=1)
        """
        from fastmine.rules.hit_rate import hit_rate_of
        from fastmine.rules.offers import RankedOffers
        from fastmine.rules.recommending import Recommender

        k, data = whole_number("k", k), self._other_baskets(data)
        seed = None if random_state is None else whole_number("random_state", random_state, least=0)
        no_rules, popular = self.rows.block(0, 0), popular_items(unsorted(self.rows), self.origin)
        baseline = Recommender(
            RankedOffers.of(no_rules, self.origin, "count", no_rules.counts, popular)
        )
        return hit_rate_of(self._recommender(rank_by, fallback), baseline, data, k, seed)

    def relabel(self, mapping: Any) -> Self:
        """The same rules, renamed by a dict or a table of two columns: old labels, then new.

        A pandas Series indexed by the old labels does too. Ids of another type match by their text.
        An item with no new label, or a blank one, keeps the old; if types then differ, all become
        text. Two items with one new label stay apart, as "mug (P001)" and "mug (P002)", and an item
        with several takes the first. Both get a `DataWarning`.

        Example:
            >>> import fastmine as fm
            >>> rules = fm.association_rules([[7, 8]], min_count=1).relabel({7: "tea", 8: "jam"})
            >>> rules.sort().to_arrow()["antecedent"].to_pylist()
            [['jam'], ['tea']]
        """
        with self._needing_whole("Relabelling", 24, 2):
            rules = whole(self.rows).compacted()
            sides, origin = relabelled(rules.sides, self._with_popular(), mapping)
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
        from fastmine.io.writers import FORMATS, write_batches

        format = format_of(target, (*FORMATS, "html"), format)
        if format == "html":
            self.report(target, filesystem=filesystem)
        elif format == "xlsx":
            shown = self._for_people()
            names = beside_their_sides(shown.schema.names)
            schema = pa.schema(map(shown.schema.field, names), shown.schema.metadata)
            batches = (batch.select(names) for batch in shown.batches())
            write_batches(
                schema, batches, target, filesystem=filesystem, format=format, n_rows=len(self)
            )
        else:
            is_reopened = format in ("parquet", "arrow")
            stored = type(self)(self.rows, self._with_popular()) if is_reopened else self
            Result.write(stored, target, filesystem=filesystem, format=format)

    def report(
        self,
        path: PathOrFile,
        *,
        filesystem: Any = None,
        title: str = "Association rules",
        rank_by: str | None = None,
        max_rows: int = 2000,
    ) -> None:
        """Write one offline HTML page on which to explore the rules. It opens on the short list.

        The page is about 5 MB, needs JavaScript and loads nothing. Labels are never taken for
        markup, and its Content-Security-Policy lets only its own scripts run.

        Args:
            path: A path, a URI or a binary file object.
            filesystem: As in `write`.
            title: The heading.
            rank_by: The count or measure that picks and orders the rules. By default, lift, or
                what a short list, partners or substitutes were chosen by.
            max_rows: The most rules in the page: the short list, then the best of those that beat
                chance, then of the others. Groups have equal shares.

        Raises:
            MissingExtra: The extra `plot` is not installed.

        Example:
            >>> import fastmine as fm
            >>> fm.association_rules([["tea", "jam"]], min_count=1).report("rules.html")
        """
        from fastmine.plots.report import write_report

        write_report(
            self._for_people(), path, filesystem, title=title, rank_by=rank_by, max_rows=max_rows
        )

    def _recommender(self, rank_by: str, fallback: str | None) -> "Recommender":
        with suppress(KeyError, TypeError):
            return self._recommenders[rank_by, fallback]
        from fastmine.rules.offers import RankedOffers
        from fastmine.rules.recommending import Recommender

        one_of("rank_by", rank_by, self._number_names)
        has_fallback = fallback is not None and one_of("fallback", fallback, ["popular"])
        with self._needing_whole("Recommending from", 120, 8):
            rules = whole(self.rows)
            popular = popular_items(rules, self.origin) if has_fallback else None
            offers = RankedOffers.of(
                rules, self.origin, rank_by, self._numbers(rules, rank_by), popular
            )
        return self._recommenders.setdefault((rank_by, fallback), Recommender(offers))

    def _with_popular(self) -> Origin:
        """The origin, with what `fallback` needs once the baskets or their labels are gone."""
        return replace(self.origin, popular=most_popular(unsorted(self.rows), self.origin))

    def _for_people(self) -> Self:
        return self if self.origin.categories is None else self.with_categories()

    def _make_schema(self) -> pa.Schema:
        return rule_schema(self.origin, self._lists, self._extras)

    def _batch(self, block: RuleBlock) -> pa.RecordBatch:
        return rule_batch(block, self.origin, self._lists, self.schema)

    def _tallies(self) -> RuleBlock:
        return whole(self.rows)


def _checked_test(alpha: float, adjust: str | None, test: str) -> dict[str, Any]:
    return {
        "alpha": number_between("alpha", alpha, 0, 1),
        "adjust": one_of("adjust", "none" if adjust is None else adjust, ADJUSTMENTS),
        "test": one_of("test", test, get_args(Test)),
    }
