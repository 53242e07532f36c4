"""Showing users' text."""

import re
from collections.abc import Sequence

GAP = "  "  # Between the columns of a table.

# Controls, line separators, and the marks that reorder the text after them.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def inert(value: object) -> str:
    """`value` as text, with its control characters spelled out so that no terminal obeys them."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def width(text: str) -> int:
    """How many columns of a terminal `text` takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def shortened(text: str, columns: int) -> str:
    """`text`, ending in an ellipsis if it had to be cut to fit."""
    if width(text) <= columns:
        return text
    from rich.cells import set_cell_size

    return set_cell_size(text, columns - 1).rstrip() + "…"


def aligned(rows: Sequence[Sequence[str]], is_number: Sequence[bool]) -> list[str]:
    """The lines of a table, with numbers flush right and text flush left."""
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, columns: int, to_the_right: bool) -> str:
        space = " " * (columns - width(cell))
        return space + cell if to_the_right else cell + space

    return [GAP.join(map(padded, row, widths, is_number)).rstrip() for row in rows]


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
