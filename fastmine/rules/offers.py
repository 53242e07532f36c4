"""Rules as offers, best first. An offer is a rule with one item of its consequent."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data.arrow import take
from fastmine.data.labels import as_labels
from fastmine.data.matrix import ItemMatrix
from fastmine.data.sorting import stable_order
from fastmine.errors import InputError
from fastmine.results.blocks import NONE_POPULAR, Origin, Popular, RuleBlock, groups_of, used_labels
from fastmine.results.matching import positions_in
from fastmine.results.named_items import warn_of_unknown
from fastmine.results.ordering import Rows, best_first, merits
from fastmine.rules.counting_plan import Codes

NO_RULE = -1


@dataclass(frozen=True)
class RankedOffers:
    """Group by group. A popular item is offered last, by no rule and for an empty antecedent."""

    origin: Origin
    used: Rows  # The codes in `origin` of `antecedents.labels`
    antecedents: ItemMatrix  # Each once, and last the empty one
    antecedent_of: Codes
    items: Codes
    group_of: Codes
    rule_of: Rows
    scores: NDArray[np.float64]  # By rule
    has_fallback: bool

    @classmethod
    def of(
        cls,
        rules: RuleBlock,
        origin: Origin,
        rank_by: str,
        scores: Any,
        popular: Popular | None = None,
    ) -> "RankedOffers":
        if isinstance(scores, pa.Array):
            raise InputError(f"rank_by must name a column of numbers, and {rank_by!r} is not one.")
        rules, popular = rules.compacted(), popular or NONE_POPULAR
        sides, n_popular = rules.sides.items, len(popular.codes)
        ranked = best_first(rules, merits(rank_by, scores))[: np.count_nonzero(~np.isnan(scores))]
        consequents = sides.take(rules.consequents[ranked])
        rule_of = ranked.repeat(consequents.lengths)
        labels, recode = used_labels(origin.labels, sides.codes, popular.codes)
        columns = [
            np.append(rules.antecedents[rule_of], np.full(n_popular, len(sides), np.int32)),
            recode.take(np.append(consequents.codes, popular.codes)),
            np.append(groups_of(rules)[rule_of], popular.group_of),
            np.append(rule_of, np.full(n_popular, NO_RULE)),
        ]
        if origin.groups is not None:
            order = stable_order(columns[2])
            columns = [column.take(order) for column in columns]
        offsets = np.append(sides.offsets, sides.offsets[-1])
        antecedents = ItemMatrix(offsets, recode.take(sides.codes), labels)
        used = np.flatnonzero(np.diff(recode, prepend=-1))
        antecedent_of, items, group_of, rule_of = columns
        scores = np.append(scores, np.nan)
        return cls(
            origin,
            used,
            antecedents,
            antecedent_of,
            items,
            group_of,
            rule_of,
            scores,
            n_popular > 0,
        )

    @property
    def labels(self) -> pa.Array:
        return self.antecedents.labels

    def excluding(self, items: Any) -> NDArray[np.bool_]:
        """A flag for each label. After `relabel`, the items may have their old labels."""
        flags = np.zeros(len(self.labels) + 1, np.bool_)
        if items is not None:
            names, old = as_labels(items, "The items in exclude"), self.origin.labels_in_data
            codes = positions_in(names, self.labels)
            if old is not None:
                is_new = codes < len(self.labels)
                codes = np.where(is_new, codes, positions_in(names, take(old, self.used)))
            flags[codes] = True
            if self.origin.data is not None:  # Without them, it may be an item that no rule has.
                is_unknown = codes == len(self.labels)
                is_unknown &= (
                    positions_in(names, self.origin.data.labels) == self.origin.data.n_items
                )
                unknown = take(names, np.flatnonzero(is_unknown)).to_pylist()
                warn_of_unknown("exclude", unknown, self.labels)
        return flags[:-1]
