"""Showing users' text."""

import re
from itertools import accumulate, takewhile
from unicodedata import category, east_asian_width

# Controls, line separators, and the marks that reorder the text after them.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def inert(text: str) -> str:
    """`text` with its control characters spelled out, so that a terminal cannot act on them."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)


def width(text: str) -> int:
    """How many columns of a terminal `text` takes."""
    if text.isascii():
        return len(text)
    spacing = (char for char in text if category(char) not in ("Mn", "Me", "Cf"))
    return sum(1 + (east_asian_width(char) in "WF") for char in spacing)


def shortened(text: str, columns: int) -> str:
    """`text`, ending in an ellipsis if it had to be cut to fit."""
    if width(text) <= columns:
        return text
    fitting = takewhile(lambda used: used < columns, accumulate(map(width, text)))
    return text[: len(list(fitting))] + "…"


def figure(number: float) -> str:
    """A count in full, or a measure to three digits."""
    if isinstance(number, int) or 1000 <= abs(number) < 1e15:
        return f"{round(number):,}"
    return f"{number:#.3g}".removesuffix(".")


def percent(share: float) -> str:
    """A share to three digits. Only a whole is ever "100%"."""
    if not 0 < share < 1:
        return f"{share:.0%}" if share == share else "nan"
    return f"{figure(min(100 * share, 99.9))}%"
