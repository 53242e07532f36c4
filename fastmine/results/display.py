"""The first rows of a result, for a console or a notebook."""

from typing import Any

import pyarrow as pa

from fastmine._text import aligned, inert
from fastmine.data.arrow import is_number
from fastmine.data.spelling import rows_of

PREVIEW_ROWS = 10
_LONGEST_CELL = 60
_LONGEST_LIST = 20


def as_text(heading: str, table: pa.Table, n_rows: int) -> str:
    lines = aligned(_rows(table), list(map(is_number, table.schema.types)))
    return "\n".join([heading, *lines, _rest(table, n_rows)]).rstrip()


def as_html(heading: str, table: pa.Table, n_rows: int) -> str:
    from html import escape

    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    names, *rows = _rows(table)
    body = "".join(row(cells, "td") for cells in rows)
    # The classes stop notebooks from typesetting what lies between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>'
        f"<table><thead>{row(names, 'th')}</thead><tbody>{body}</tbody></table>"
        f"<p>{_rest(table, n_rows)}</p></div>"
    )


def brief(labels: list[Any]) -> str:
    """The labels that a setting names, as far as anyone would read them."""
    n_more = len(labels) - _LONGEST_LIST
    shown = ", ".join(map(_cell, map(str, labels[:_LONGEST_LIST])))
    return f"{shown} and {n_more:,} more" if n_more > 0 else shown


def _rest(table: pa.Table, n_rows: int) -> str:
    return f"... and {n_rows - len(table):,} more" if n_rows > len(table) else ""


def _rows(table: pa.Table) -> list[list[str]]:
    rows = [table.column_names, *(row.values() for row in rows_of(table))]
    return [list(map(_cell, row)) for row in rows]


def _cell(value: Any) -> str:
    if isinstance(value, list):
        text = "{" + ", ".join(map(str, value)) + "}"
    else:
        text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return inert(text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + "...")
