"""What a report may claim for its rules: which of them beat chance, and which are worth reading."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine.api.rules import Rules
from fastmine.errors import TooManyResults
from fastmine.plots.selecting import first_rules, kind_of, ranked
from fastmine.results.blocks import whole
from fastmine.rules.shortlist import SHORTLIST_ROWS, shortlisted

ROW = "fastmine row"  # An added column, by which a part of the rules is found in the whole.


@dataclass(frozen=True)
class Standing:
    listed: NDArray[np.int64]  # The rows of the short list
    passed: NDArray[np.int64] | None = None  # The rows that passed the test, if there was one
    alpha: float = 0.05
    adjust: str = "holm"
    test: str = "adjusted"
    is_earlier: bool = False  # Whether they were tested before the report


def standing_of(rules: Rules, rank_by: str) -> Standing:
    """The standing of rules that have the column `ROW`. One that they came with is kept."""
    earlier, every = _earlier_test(rules), rules[ROW]
    if "shortlist" in rules.settings:
        listed = every
    elif kind_of(rules) == "substitutes":
        listed = _each_pair_once(ranked(rules, rank_by))
    else:
        test: dict[str, Any] = {"alpha": 0.05, "adjust": "holm", "test": "adjusted"} | earlier
        if rules.origin.data is None:
            test["test"] = "fisher"
        try:
            passed = every if earlier else rules.significant(**test)[ROW]
            best = shortlisted(
                whole(rules.rows), rules.origin, SHORTLIST_ROWS, rank_by, **test, passed=passed
            )
            listed = best.extras[ROW]
            if not earlier:
                return Standing(listed, passed, **test)
        except TooManyResults:  # The best rules can be shown in less memory than a test takes.
            listed = every[:0]
    return Standing(listed, every if earlier else None, **earlier, is_earlier=True)


def _earlier_test(rules: Rules) -> dict[str, Any]:
    """The options of a test that all of the rules have passed, if there is one."""
    settings = rules.settings
    if settings.get("shortlist_alpha", 1) < 1:
        return {name: settings[f"shortlist_{name}"] for name in ("alpha", "adjust", "test")}
    # `evaluate` drops the column, as the test was not of the new counts.
    if "p_adjusted" not in rules.schema.names or settings.get("alpha", 1) == 1:
        return {}
    return {
        "alpha": settings["alpha"],
        "adjust": settings.get("adjust", "bonferroni"),
        "test": settings.get("test", "adjusted" if kind_of(rules) == "substitutes" else "fisher"),
    }


def _each_pair_once(substitutes: Rules) -> NDArray[np.int64]:
    best = substitutes.head(2 * SHORTLIST_ROWS, per_group=True)
    firsts: dict[Any, int] = {}
    for place, rule in enumerate(first_rules(best, len(best))):
        firsts.setdefault((rule.group, frozenset(rule.antecedent + rule.consequent)), place)
    once = best[np.fromiter(firsts.values(), np.int64)]
    return once.head(SHORTLIST_ROWS, per_group=True)[ROW]
