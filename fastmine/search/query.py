"""The options of a search, checked."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import is_real, one_of, whole_number
from fastmine.errors import InputError

Kind = Literal["all", "closed", "maximal"]  # In the order of the kernels' constants.
Algorithm = Literal["auto", "apriori", "fpgrowth", "eclat"]
KINDS, ALGORITHMS = get_args(Kind), get_args(Algorithm)
_UNREACHABLE = 2**62


@dataclass
class Query:
    """What to search for, apart from the items to require or exclude."""

    min_support: float | None = None
    min_count: int | None = None
    top_k: int | None = None
    kind: str = "all"
    min_length: int = 1
    max_length: int | None = None
    algorithm: str = "auto"
    max_results: int | None = None

    def __post_init__(self) -> None:
        one_of("kind", self.kind, KINDS)
        one_of("algorithm", self.algorithm, ALGORITHMS)
        given = vars(self)
        for name in ("min_count", "top_k", "min_length", "max_length", "max_results"):
            if given[name] is not None or name == "min_length":
                given[name] = min(whole_number(name, given[name]), _UNREACHABLE)
        if self.min_support is not None:
            self.min_support = _fraction(self.min_support)
        if self.max_length is not None and self.max_length < self.min_length:
            raise InputError(
                f"max_length ({self.max_length}) is below min_length ({self.min_length})."
            )
        if self.min_support is None and self.min_count is None:
            if self.top_k is None:
                raise InputError("Give a threshold (min_support or min_count), or top_k.")
            if self.kind == "maximal":
                raise InputError(
                    "Which itemsets are maximal depends on the threshold: "
                    "give min_support or min_count as well as top_k."
                )

    @property
    def chosen_algorithm(self) -> str:
        """The algorithm that runs. Eclat adapts to each subproblem's density by itself."""
        return "eclat" if self.algorithm == "auto" else self.algorithm

    @property
    def can_raise_threshold(self) -> bool:
        """A higher threshold would make other itemsets maximal."""
        return self.kind != "maximal"

    def min_counts(self, totals: NDArray[np.int64]) -> NDArray[np.int64]:
        """The smallest frequent count, for each of these numbers of baskets."""
        least = self.min_count or 1
        if self.min_support is None:
            return np.array([least] * len(totals), np.int64)
        sizes = totals.tolist()
        count_of = {size: max(count_for(self.min_support, size), least) for size in set(sizes)}
        return np.fromiter(map(count_of.get, sizes), np.int64, len(sizes))

    def settings(self) -> dict[str, Any]:
        return vars(self) | {"algorithm": self.chosen_algorithm}


def count_for_customers(min_count: Any, min_customers: Any, kind: str) -> Any:
    """The `min_count` to search with: every customer has a basket."""
    if min_customers is None:
        return min_count
    if kind == "maximal":
        raise InputError('min_customers does not go with kind="maximal". Use "closed" or "all".')
    least = 1 if min_count is None else whole_number("min_count", min_count)
    return max(whole_number("min_customers", min_customers), least)


def count_for(support: float, total: int) -> int:
    """The smallest count whose reported support, the float `count / total`, reaches `support`."""
    count = max(int(support * total) - 2, 1)
    while count < total and count / total < support:
        count += 1
    return count


def _fraction(value: Any) -> float:
    is_number = is_real(value)
    if is_number and 0 < float(value) <= 1:
        # By its digits, so that float32(0.07), which is a little more, still means 7 in 100.
        return float(str(value) if isinstance(value, np.floating) else value)
    advice = " For a number of baskets, use min_count." if is_number and float(value) > 1 else ""
    raise InputError(f"min_support must be above 0 and at most 1, not {value!r}.{advice}")
