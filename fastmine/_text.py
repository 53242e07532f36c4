"""Showing users' text."""

import re

# Controls, line separators, and the marks that reorder the text after them.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def inert(text: str) -> str:
    """`text` with its control characters spelled out, so that a terminal cannot act on them."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)
