"""A table that fits the terminal."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

import click

from fastmine._text import GAP, aligned, figure, inert, shortened, width

_READABLE = 20  # The width that a column of text keeps, before numbers go below.
_NARROWEST = 8
_MAX_LINES = 6  # For one cell
_NUMBER_TYPES = {int, float, type(None)}


def print_table(columns: dict[str, list[Any]], *, labels: Iterable[str] = ()) -> None:
    """Print the rows, if any, and a blank line. The columns `labels` are text, even if numeric."""
    screen = shutil.get_terminal_size((120, 24)).columns
    for name in labels:
        columns[name] = [one if isinstance(one, dict) else [one] for one in columns[name]]
    cells = {name: list(map(_pieces, (name, *columns[name]))) for name in columns}
    widths = {name: max(width(" ".join(cell)) for cell in cells[name]) for name in columns}
    numbers = [name for name in columns if set(map(type, columns[name])) <= _NUMBER_TYPES]
    for panel in _panels(widths, numbers, screen) if any(columns.values()) else ():
        fitted = _fitted({name: widths[name] for name in panel}, numbers, screen)
        wrapped = ([_wrapped(cell, fitted[name]) for cell in cells[name]] for name in panel)
        rows = zip(*wrapped, strict=True)
        parts = [line for row in rows for line in zip_longest(*row, fillvalue="")]
        header, *lines = aligned(parts, [name in numbers for name in panel])
        click.echo("\n".join([click.style(header, bold=True), *lines, ""]))


def _pieces(value: Any) -> list[str]:
    """The parts of a cell, between which a line may break."""
    if type(value) in _NUMBER_TYPES:
        return ["" if value is None else figure(value)]
    if not isinstance(value, list):  # A dict is a compound basket key.
        value = list(value.values()) if isinstance(value, dict) else [value]
    *others, last = map(inert, value or [""])
    return [*(f"{label}," for label in others), last]


def _panels(widths: dict[str, int], numbers: list[str], screen: int) -> Iterator[list[str]]:
    """Each panel has all the columns of text, and as many of numbers as leave them readable."""
    texts = [name for name in widths if name not in numbers]
    room = screen - sum(min(widths[name], _READABLE) + len(GAP) for name in texts)
    panels: list[list[str]] = [[]]
    for name in numbers:
        if panels[-1] and sum(widths[one] + len(GAP) for one in panels[-1]) + widths[name] > room:
            panels.append([])
        panels[-1].append(name)
    return ([name for name in widths if name in texts + panel] for panel in panels)


def _fitted(widths: dict[str, int], numbers: list[str], screen: int) -> dict[str, int]:
    """The widths, with the widest columns of text narrowed until all fit the screen."""
    for most in range(max(screen, _NARROWEST), _NARROWEST - 1, -1):
        fitted = {name: one if name in numbers else min(one, most) for name, one in widths.items()}
        if sum(fitted.values()) + len(GAP) * (len(fitted) - 1) <= screen:
            break
    return fitted


def _wrapped(pieces: list[str], columns: int) -> list[str]:
    """The lines of a cell, indented after the first. The last may count what is left out."""
    lines = [shortened(pieces[0], columns)]
    for n_shown, piece in enumerate(pieces[1:], 1):
        if width(f"{lines[-1]} {piece}") <= columns:
            lines[-1] += f" {piece}"
        elif len(lines) < _MAX_LINES or n_shown == len(pieces) - 1:
            lines.append(shortened(f" {piece}", columns))
        else:
            return [*lines, shortened(f" +{len(pieces) - n_shown:,} more", columns)]
    return lines
