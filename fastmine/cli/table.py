"""A table that fits the terminal."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import click

from fastmine._text import figure, inert, shortened, width

_GAP = "  "
_NARROWEST, _READABLE = 8, 20  # For a column of text
_MAX_LINES = 6  # For one cell


def table_lines(columns: dict[str, list[Any]], screen_width: int) -> Iterator[str]:
    """A header and the rows. Lists of items wrap, and numbers that do not fit go below."""
    for number, names in enumerate(_panels(columns, screen_width)):
        if number:
            yield ""
        yield from _panel_lines({name: columns[name] for name in names}, screen_width)


def _panels(columns: dict[str, list[Any]], screen_width: int) -> Iterator[list[str]]:
    """Each panel has all the columns of text, and as many of numbers as leave them readable."""
    texts = [name for name, values in columns.items() if not _is_number(values)]
    room = screen_width + len(_GAP)
    room -= sum(min(_width_of(name, columns[name]), _READABLE) + len(_GAP) for name in texts)
    panels: list[list[str]] = [[]]
    used = 0
    for name in (name for name in columns if name not in texts):
        needed = _width_of(name, columns[name]) + len(_GAP)
        if used and used + needed > room:
            panels, used = [*panels, []], 0
        panels[-1].append(name)
        used += needed
    return ([name for name in columns if name in texts + panel] for panel in panels)


def _is_number(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _width_of(name: str, values: list[Any]) -> int:
    return max(width(" ".join(_pieces(value))) for value in (name, *values))


def _panel_lines(columns: dict[str, list[Any]], screen_width: int) -> Iterator[str]:
    is_number = list(map(_is_number, columns.values()))
    cells = [[[inert(name)], *map(_pieces, values)] for name, values in columns.items()]
    widths = list(map(_width_of, columns, columns.values()))
    widths = _fitted(widths, is_number, screen_width - len(_GAP) * (len(cells) - 1))

    for number, row in enumerate(zip(*cells, strict=True)):
        for parts in zip_longest(*map(_wrapped, row, widths), fillvalue=""):
            line = _GAP.join(map(_padded, parts, widths, is_number)).rstrip()
            yield line if number else click.style(line, bold=True)


def _pieces(value: Any) -> list[str]:
    """The parts of a cell, between which a line may break."""
    if isinstance(value, dict):  # A compound basket key
        value = list(value.values())
    if isinstance(value, list):
        *others, last = (inert(str(item)) for item in value)
        return [*(f"{item}," for item in others), last]
    return [figure(value) if type(value) in (int, float) else inert(str(value))]


def _fitted(widths: list[int], is_number: list[bool], room: int) -> list[int]:
    """The widths, with the widest columns of text narrowed until all fit in `room`."""
    for most in range(min(max(widths), room), _NARROWEST, -1):
        if sum(_capped(widths, is_number, most)) <= room:
            return _capped(widths, is_number, most)
    return _capped(widths, is_number, _NARROWEST)


def _capped(widths: list[int], is_number: list[bool], most: int) -> list[int]:
    return [one if fixed else min(one, most) for one, fixed in zip(widths, is_number, strict=True)]


def _wrapped(pieces: list[str], columns: int) -> list[str]:
    lines = [shortened(pieces[0], columns)]
    for number, piece in enumerate(pieces[1:], 1):
        if width(f"{lines[-1]} {piece}") <= columns:
            lines[-1] += f" {piece}"
        elif len(lines) == _MAX_LINES:
            return [*lines, f" +{len(pieces) - number:,} more"]
        else:
            lines.append(shortened(f" {piece}", columns))
    return lines


def _padded(text: str, columns: int, to_the_right: bool) -> str:
    gap = " " * (columns - width(text))
    return gap + text if to_the_right else text + gap
