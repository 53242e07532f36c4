"""The first rows of a result, for a console or a notebook."""

from html import escape
from typing import Any

import pyarrow as pa

from fastmine._text import inert, width

PREVIEW_ROWS = 10
_LONGEST_CELL = 60


def as_text(heading: str, table: pa.Table, n_rows: int) -> str:
    columns = []
    for field, cells in zip(table.schema, _cells(table), strict=True):
        widest = max(map(width, cells))
        is_number = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
        gaps = [" " * (widest - width(cell)) for cell in cells]
        columns.append([g + c if is_number else c + g for g, c in zip(gaps, cells, strict=True)])
    lines = [heading, *map("  ".join, zip(*columns, strict=True)), _rest(table, n_rows)]
    return "\n".join(lines).rstrip()


def as_html(heading: str, table: pa.Table, n_rows: int) -> str:
    def row(cells: tuple[str, ...], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    names, *rows = zip(*_cells(table), strict=True)
    body = "".join(row(cells, "td") for cells in rows)
    # The classes stop notebooks from typesetting what lies between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>'
        f"<table><thead>{row(names, 'th')}</thead><tbody>{body}</tbody></table>"
        f"<p>{_rest(table, n_rows)}</p></div>"
    )


def _rest(table: pa.Table, n_rows: int) -> str:
    return f"... and {n_rows - len(table):,} more" if n_rows > len(table) else ""


def _cells(table: pa.Table) -> list[list[str]]:
    """Each column's name and values."""
    return [
        [_cell(value) for value in (name, *values)] for name, values in table.to_pydict().items()
    ]


def _cell(value: Any) -> str:
    if isinstance(value, list):
        text = "{" + ", ".join(map(str, value)) + "}"
    else:
        text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return inert(text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + "...")
