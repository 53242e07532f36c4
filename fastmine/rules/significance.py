"""Dropping the rules that chance could explain.

Holm, "A Simple Sequentially Rejective Multiple Test Procedure" (1979); Benjamini and Hochberg,
"Controlling the False Discovery Rate" (1995).
"""

from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from fastmine.results.blocks import Origin, RuleBlock
from fastmine.results.ordering import places_in_runs, reorder
from fastmine.rules.batches import rule_numbers

Adjustment = Literal["holm", "bonferroni", "bh", "none"]
ADJUSTMENTS = get_args(Adjustment)


def with_p_values(rules: RuleBlock, origin: Origin, adjust: str) -> RuleBlock:
    """The rules with the columns `p_value` and `p_adjusted`."""
    p_values = rule_numbers(rules, origin, "p_value")
    columns = {"p_value": p_values, "p_adjusted": adjusted(p_values, rules.group_of, adjust)}
    return replace(rules, extras=rules.extras | columns)


def adjusted(
    p_values: NDArray[np.float64], group_of: NDArray[np.int32] | None, method: str
) -> NDArray[np.float64]:
    """The p-values, corrected for the number of tests in their group."""
    if method == "none":
        return p_values
    groups = np.zeros(len(p_values), np.int32) if group_of is None else group_of
    n_tests = np.bincount(groups)
    if method == "bonferroni":
        return np.minimum(p_values * n_tests[groups], 1)
    order = reorder(np.argsort(p_values), groups)
    groups, p_values = groups[order], p_values[order]
    n_smaller = places_in_runs(groups)
    if method == "holm":
        values = _running_maximum(p_values * (n_tests[groups] - n_smaller), groups)
    else:
        scaled = p_values * n_tests[groups] / (n_smaller + 1)
        values = -_running_maximum(-scaled[::-1], -groups[::-1])[::-1]
    unsorted = np.empty(len(order))
    unsorted[order] = np.minimum(values, 1)
    return unsorted


def _running_maximum(values: NDArray[np.float64], groups: NDArray[np.int32]) -> NDArray[np.float64]:
    """It restarts in each of the rising groups: complex numbers compare by real part first."""
    return np.maximum.accumulate(groups + 1j * values).imag
