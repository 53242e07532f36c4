"""The items that an option names, and what a misspelt one may have meant."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine._threads import even_spans
from fastmine.data import arrow, compute as pc
from fastmine.data.labels import as_labels, codes_in
from fastmine.data.names import some_of
from fastmine.data.spelling import as_python
from fastmine.errors import warn

_MOST_EXPLAINED, _MOST_SUGGESTED = 5, 3
_MOST_COMPARED, _LONGEST_COMPARED = 1000, 100  # Comparing two texts is slow.


def listed(name: str, items: Any) -> list[Any] | None:
    """The `items` that the option `name` gives, as Python's own values."""
    return None if items is None else as_python(as_labels(items, f"The items in {name}"))


def label_flags(name: str, items: list[Any] | None, labels: pa.Array) -> NDArray[np.bool_] | None:
    """Which labels are among the `items` that the option `name` gives. Others get a warning."""
    if items is None:
        return None
    codes = codes_in(labels, items, what=f"The items in {name}")
    warn_of_unknown(name, [items[at] for at in np.flatnonzero(codes < 0)], labels)
    flags = np.zeros(len(labels), np.bool_)
    flags[codes[codes >= 0]] = True
    return flags


def warn_of_unknown(name: str, unknown: list[Any], labels: pa.Array | None) -> None:
    if not unknown:
        return
    is_one = len(unknown) == 1
    message = f"In {name}=, {some_of(unknown)} {'is' if is_one else 'are'} not among the items."
    for item in unknown[:_MOST_EXPLAINED]:
        if isinstance(item, str) and labels is not None and (near := _near(item, labels)):
            choices = " or ".join(f"{label!r:.60}" for label in near)
            message += f" {'Did' if is_one else f'By {item!r:.60}, did'} you mean {choices}?"
    warn(message)


def _near(item: str, labels: pa.Array) -> list[str]:
    """The labels that differ only by case, or else are its values (`go=yes`), or else are close."""
    if not arrow.is_text(labels.type) or not (wanted := _folded(item)):
        return []
    from difflib import get_close_matches

    likely = {label: _folded(label) for label in _likeliest(wanted, labels)}
    close = get_close_matches(wanted, likely.values(), _MOST_SUGGESTED)
    near = (
        [label for label, folded in likely.items() if folded == wanted]
        or [label for label, folded in likely.items() if folded.startswith(f"{wanted}=")]
        or [label for one in dict.fromkeys(close) for label in likely if likely[label] == one]
        or [label for label, folded in likely.items() if wanted in folded]
    )
    return near[:_MOST_SUGGESTED]


def _likeliest(wanted: str, labels: pa.Array) -> list[str]:
    """The labels with most pieces of `wanted`. One slip spoils a piece or two, not all four."""
    if len(labels) <= _MOST_COMPARED:
        return labels.to_pylist()
    lengths = arrow.to_numpy(pc.utf8_length(labels))
    scores = 1 / (2 + np.abs(lengths - len(wanted)))
    for start, stop in [(0, len(wanted)), *even_spans(len(wanted), min(len(wanted), 4))]:
        scores += arrow.to_mask(pc.match_substring(labels, wanted[start:stop], ignore_case=True))
    best = np.argpartition(-scores, _MOST_COMPARED)[:_MOST_COMPARED]
    return arrow.take(labels, np.sort(best)).to_pylist()


def _folded(label: str) -> str:
    return label[:_LONGEST_COMPARED].strip().lower()
