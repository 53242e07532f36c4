"""Checks of option values, shared by every public call."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from fastmine.errors import InputError

MAX_RESULTS = 50_000_000  # The default of `max_results`, for itemsets and for rules.


def whole_number(name: str, value: Any, *, least: int = 1) -> int:
    """`value` as an int of at least `least`. A float such as 1e6 counts when it is whole."""
    if type(value) is int and value >= least:
        return value
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not is_whole or isinstance(value, bool) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def is_real(value: Any) -> bool:
    """Whether `value` is a real number, which a boolean is not."""
    return type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))


def number_between(name: str, value: Any, least: float, most: float = float("inf")) -> float:
    """`value` as a float in the closed range from `least` to `most`."""
    if not is_real(value) or not least <= float(value) <= most:
        span = f"of at least {least:g}" if most == float("inf") else f"from {least:g} to {most:g}"
        raise InputError(f"{name} must be a number {span}, not {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """`value`, which must be among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value
