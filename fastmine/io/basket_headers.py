"""Finding the titles and header of basket lines, where any row could also be a basket."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from fastmine.data.names import some_of
from fastmine.errors import InputError
from fastmine.ingest.cells import family_of, kind_of, names_column, names_items, numbered
from fastmine.io.dialect import Row, TextSample, row_naming
from fastmine.io.headers import Heading, extent, first_slot

_MOST_TITLE_ROWS = 10
_MOST_BARE_TITLES, _FEWEST_BASKETS = 3, 3  # With no header between the two.
_TITLE_MARKS = (
    re.compile(r"(?i)\b(report|export|exported|sales|orders|baskets|transactions|data|dataset)\b"),
    re.compile(r"\b(19|20)\d\d\b|:( |$)"),
)
_BASKET_COLUMN = re.compile(r"(?i)(item|itemset|product|good|basket|transaction)s?|item\(s\)")


def find_basket_heading(
    name: str, sample: TextSample, header: bool | None, has_titles: bool, names: Sequence[str]
) -> Heading:
    """The rows above the baskets. `has_titles` allows others than the header."""
    n_comments = len(list(takewhile(_is_comment, sample.rows))) if has_titles else 0
    sample = sample.after(n_comments)
    rows = sample.rows
    if header is False or not rows:
        return Heading(n_comments)
    named = row_naming(names, rows)
    for at, row in enumerate(rows[: _MOST_TITLE_ROWS if has_titles else 1]):
        if at == named or _is_header(row, sample.after(at + 1)):
            return Heading(n_comments + at + 1, row)
        if not _is_unique(row, rows[at + 1 :]):
            break
    n_titles, is_sure = _count_titles(sample) if has_titles else (0, False)
    if header:
        return Heading(n_comments + n_titles + 1, rows[n_titles])
    if is_sure:
        return Heading(n_comments + n_titles)
    if n_titles:
        raise InputError(
            f"{name} starts with {sample.sep.join(filter(None, rows[0]))!r:.60}, unlike the other "
            f"rows. Give skip_rows={sample.lines[n_titles] - 1} if that is a title, or skip_rows=0 "
            "if it is a basket."
        )
    if _may_be_header(rows[0], sample.after(1)):
        raise InputError(
            f"{name} starts with {some_of(rows[0])}, which the next rows do not repeat. Give "
            "header=True if these name columns, or header=False if they are items. For a table, "
            "give basket= and item=, or layout='attributes'."
        )
    return Heading(n_comments)


def _is_comment(row: Row) -> bool:
    return row[0].startswith("# ") or (
        row[0] == "#" and kind_of(row[-1]) == "word" and len(row) > 2
    )


def _is_header(row: Row, below: TextSample) -> bool:
    cells = list(filter(None, row))
    body = [other for other in below.rows if other != row]
    if first_slot(row) is not None and _are_slots(row, body, below.is_whole):
        return True
    if not _is_unique(row, body) or (not body and len(below.rows) > 0):
        return False
    if len(cells) == 1 and _BASKET_COLUMN.fullmatch(cells[0]):
        return True
    if len(cells) > 1 and 2 * sum(map(names_column, cells)) > len(cells):
        return any(map(names_items, cells)) or all(len(other) == len(row) for other in body)
    is_regular = all(len(other) == len(row) for other in body)
    return len(body) >= (2 if is_regular else 5) and any(
        _heads_values(cell, [other[at] if at < len(other) else "" for other in body])
        for at, cell in enumerate(row[:50])
        if at == 0 or (cell and len(cells) > 1)
    )


def _are_slots(row: Row, body: list[Row], is_whole: bool) -> bool:
    """Whether `Item 1, Item 2, ...` names columns, and is not a basket of such items."""
    prefix, _ = numbered(row[extent(row) - 1]) or ("", 0)
    family = family_of(row[extent(row) - 1])
    cells = {cell for other in body for cell in other[first_slot(row) :] if cell}
    if not cells or max(map(extent, body)) > len(row):
        return not body and any(map(names_column, row[: first_slot(row)]))
    n_alike = sum(family_of(cell) == family for cell in cells)
    if all(len(other) == len(row) for other in body):
        is_padded = any(extent(other) < extent(row) for other in body)
        from_zero = not prefix and row[first_slot(row) or 0] == "0" and len(row) > 2
        return not n_alike or (from_zero and is_padded and len(body) >= 5)
    is_far_wider = len(row) > (2 if is_whole else 8) * max(map(extent, body)) + 2
    return not n_alike and len(prefix) != 1 and bool(prefix) and not is_far_wider


def _heads_values(cell: str, below: list[str]) -> bool:
    """Whether a word stands above numbers, dates or codes."""
    if kind_of(cell) in ("number", "date") or not all(below):
        return False
    families = set(map(family_of, below))
    if len(families) != 1 or families & {"word", "missing", family_of(cell)}:
        return False
    return kind_of(cell) != "code" or not (re.search(r"\d{3}", cell) or "code" in min(families))


def _is_unique(row: Row, body: list[Row]) -> bool:
    cells = set(row) - {""}
    return all(cells.isdisjoint(other) or other == row for other in body)


def _count_titles(sample: TextSample) -> tuple[int, bool]:
    """How many of the first rows read like a title, and whether each does so in several ways."""
    gaps = [at for at, (a, b) in enumerate(pairwise(sample.lines[:-1]), 1) if b > a + 1]
    n_above_gap = gaps[0] if len(gaps) == 1 and gaps[0] <= _MOST_BARE_TITLES else 0
    signs = []
    for at, row in enumerate(sample.rows[:-_FEWEST_BASKETS][:_MOST_BARE_TITLES]):
        line = sample.sep.join(filter(None, row))
        is_prose = re.search(r"[^\W\d]{3}.*[ :]|\d [^\W\d]{3}", line)
        if not is_prose or any(sample.cells[cell] > 1 for cell in row if cell):
            break
        is_one_text = sample.sep == " " or extent(row) == 1 or ":" in row[0]
        n_signs = _title_signs(row, sample) + (at < n_above_gap and is_one_text)
        if not n_signs:
            break
        signs.append(n_signs)
    return len(signs), min(signs, default=0) > 1


def _title_signs(row: Row, sample: TextSample) -> int:
    """How many marks of a title `row` has that the items below the titles lack."""
    items = {cell for other in sample.rows[_MOST_BARE_TITLES:] for cell in other} - set(row)
    items = items or set(sample.rows[-1])
    marks = (mark for mark in _TITLE_MARKS if any(map(mark.search, row)))
    n_words, most_words = (max(len(cell.split()) for cell in cells) for cells in (row, items))
    is_wordy = n_words >= 2 * most_words + 1
    return is_wordy + sum(not any(map(mark.search, items)) for mark in marks)


def _may_be_header(row: Row, below: TextSample) -> bool:
    """Whether only the first row of a regular file has nothing in common with the others."""
    body = below.rows
    if len(body) < 5 or len(row) < 2 or any(len(other) != len(row) for other in body):
        return False
    if any(kind_of(cell) != "word" or cell in below.cells for cell in row):
        return False
    n_places = len({(at, cell) for other in body for at, cell in enumerate(other) if cell})
    if n_places > len(below.cells) and len(body) < 12:  # Items move about, so these are baskets.
        return False
    n_linked = sum(any(below.cells[cell] > 1 for cell in other) for other in body)
    return n_linked >= 0.95 * len(body) and len({tuple(other) for other in body}) > 2
