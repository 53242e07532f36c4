"""A table that fits the terminal."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

import click

from fastmine._text import GAP, aligned, figure, inert, shortened, width

_READABLE = 20  # The width that a column of text keeps, before numbers go below.
_NUMBER_TYPES = {int, float, type(None)}


def print_table(columns: dict[str, list[Any]], *, labels: Iterable[str] = ()) -> None:
    """Print the rows, if any, and a blank line. The columns `labels` are text, even if numeric."""
    screen = shutil.get_terminal_size((120, 24)).columns
    for name in labels:
        columns[name] = [one if isinstance(one, dict) else [one] for one in columns[name]]
    cells = {name: [_cell(one, screen) for one in (name, *columns[name])] for name in columns}
    numbers = [name for name in columns if set(map(type, columns[name])) <= _NUMBER_TYPES]
    for names in _panels(cells, numbers, screen) if any(columns.values()) else ():
        rows = list(zip(*map(cells.__getitem__, names), strict=True))
        is_number = [name in numbers for name in names]
        header, *lines = aligned(rows, is_number)
        if max(map(width, (header, *lines))) > screen:
            header, *lines = _wrapped(rows, is_number, screen)
        click.echo("\n".join([click.style(header, bold=True), *lines, ""]))


def _cell(value: Any, screen: int) -> str:
    """A number, or as many labels as two lines of the screen hold."""
    if type(value) in _NUMBER_TYPES:
        return "" if value is None else figure(value)
    if not isinstance(value, list):  # A dict is a compound basket key.
        value = list(value.values()) if isinstance(value, dict) else [value]
    labels = [shortened(inert(label), screen) for label in value]
    n_shown = sum(end <= 2 * screen for end in accumulate(width(one) + 2 for one in labels))
    rest = f" +{len(labels) - n_shown:,} more" if n_shown < len(labels) else ""
    return ", ".join(labels[:n_shown]) + rest


def _panels(cells: dict[str, list[str]], numbers: list[str], screen: int) -> Iterator[list[str]]:
    """Each panel has all the columns of text, and as many of numbers as leave them readable."""
    widths = {name: max(map(width, column)) for name, column in cells.items()}
    texts = [name for name in cells if name not in numbers]
    room = screen - sum(min(widths[name], _READABLE) + len(GAP) for name in texts)
    panels: list[list[str]] = [[]]
    for name in numbers:
        if panels[-1] and sum(widths[one] + len(GAP) for one in panels[-1]) + widths[name] > room:
            panels.append([])
        panels[-1].append(name)
    return ([name for name in cells if name in texts + panel] for panel in panels)


def _wrapped(rows: list[tuple[str, ...]], is_number: list[bool], screen: int) -> list[str]:
    """Only for a table that is too wide: rich takes 0.1 s to load, and 0.6 ms for each row."""
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(justify="right", no_wrap=True) if one else Column() for one in is_number)
    table = Table(*columns, box=None, show_header=False, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    lines = Console(width=screen, markup=False, emoji=False).render_lines(table)
    return ["".join(part.text for part in line).rstrip() for line in lines]
