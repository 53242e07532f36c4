"""Finding what the user named, and suggesting what they may have meant."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from unicodedata import normalize

from fastmine.errors import InputError

_MOST_COMPARED = 20_000  # Comparing names is slow, and an error should come at once.


def _folded(name: Any) -> str:
    return normalize("NFC", str(name)).strip().casefold()


def some_of(values: Sequence[Any], most: int = 5) -> str:
    """The first few values, for a message."""
    shown = ", ".join(f"{value!r:.60}" for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def suggestion(wanted: Any, names: Iterable[Any]) -> str:
    """The sentence " Did you mean 'name'?" for the nearest name, or "" if none is near."""
    from difflib import get_close_matches

    folded = _folded(wanted)[:200]
    by_folded = {_folded(name): name for name in names}
    candidates = [folded] if folded in by_folded else list(by_folded)[:_MOST_COMPARED]
    nearest = get_close_matches(folded, candidates, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def find_column(wanted: Any, names: Sequence[Any], *, place: str = "The table") -> int:
    """The position of the column with this name, or else this name but for case and spaces."""
    found = [i for i, name in enumerate(names) if name == wanted]
    found = found or [i for i, name in enumerate(names) if _folded(name) == _folded(wanted)]
    if len(found) > 1:
        twins = some_of([names[i] for i in found])
        raise InputError(f"{place} has several columns that {wanted!r} could mean: {twins}.")
    if not found:
        raise InputError(
            f"{place} has no column {wanted!r}.{suggestion(wanted, names)} "
            f"Its columns are {some_of(names, 20)}."
        )
    return found[0]


def check_is_ordered(values: Any, what: str) -> None:
    """Refuse a set or a mapping where the position of each value has a meaning."""
    if isinstance(values, set | frozenset | Mapping):
        raise InputError(f"{what} must be in order, as in a list, not a {type(values).__name__}.")


def as_names(option: Any) -> list[Any]:
    """An option that takes no name, one name or several, as a list."""
    if option is None:
        return []
    if isinstance(option, str | bytes) or not isinstance(option, Iterable):
        return [option]
    return list(option)
