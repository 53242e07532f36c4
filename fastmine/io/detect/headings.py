"""Where a file's titles and header end, and its data begins."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile

from fastmine.data.names import some_of
from fastmine.errors import InputError
from fastmine.ingest.cells import (
    as_flag,
    family_of,
    flags_in,
    kind_of,
    names_baskets,
    numbered,
    role_of,
)
from fastmine.io.detect.outcome import Reading
from fastmine.io.detect.separators import are_mixed
from fastmine.io.hints import doubt
from fastmine.io.read_options import TextOptions
from fastmine.io.sample import COLUMNS_JUDGED, MAX_TITLE_ROWS, Row, Sample, extent, row_naming

_MOST_BASKET_TITLES = 10
_UNIT = re.compile(r"-*|[\[(].*[\])]")
_PROSE = re.compile(r"[^\W\d]{3}.*[ :]|\d [^\W\d]{3}|^[#%]")
_TITLE_MARKS = (
    r"(?i)\b(report|export|exported|sales|orders|baskets|transactions|data|dataset)\b",
    r"\b(19|20)\d\d\b|:( |$)",
    r"^[#%]",
    r"[^\W\d]",  # Above numbers, any letter.
)


def table_heading(sample: Sample, given: TextOptions, names: Sequence[str]) -> Reading:
    """A table below its heading, which is known by `names` or else by what its last rows hold."""
    rows, shape, is_guess = sample.rows, _Shape(sample.rows), False
    top = rows[: MAX_TITLE_ROWS if given.skip_rows is None else 1]
    if given.header is False or (at := row_naming(names, top)) is None:
        first = next((at for at, row in enumerate(top) if shape.fits(row)), 0)
        above = [at for at in range(first)[-3:] if shape.is_full(rows[at])]
        if given.header is False:
            return Reading(sample, 0 if above else first)
        at = max(above, key=lambda at: (_n_names(rows[at]), -_gap_below(sample, at)), default=first)
        row, body = rows[at], [other for other in rows[at + 1 :] if other != rows[at]]
        if not (given.header or _has_usual_names(row) or _names_flags(row, body)):
            if not shape.may_be_header(row, body):
                return Reading(sample, at)
            is_guess = shape.fits(row) and not (_is_numbering(row) and _has_fractions(body))
    has_units = len(rows) > at + 2 and shape.is_units(rows[at + 1])
    return Reading(sample, at, shape.unmarked(rows[at]), has_units, is_guess)


class _Shape:
    """A table's width, and the kind of each column that holds no words, from its last rows."""

    def __init__(self, rows: list[Row]) -> None:
        self.width = Counter(map(len, reversed(rows[-5:]))).most_common(1)[0][0]
        last = [row for row in rows[len(rows) // 2 :][-20:] if len(row) == self.width]
        self.extent = max(map(extent, last), default=self.width)
        self.kinds: dict[int, str] = {}
        for at in range(min(self.width, COLUMNS_JUDGED)):
            kinds = Counter(kind_of(row[at]) for row in last if as_flag(row[at]))
            for kind, count in kinds.items():
                if kind != "word" and 2 * count > kinds.total():
                    self.kinds[at] = kind

    def is_full(self, row: Row) -> bool:
        """Whether `row` has enough in it to name the columns."""
        is_filled = 2 * sum(map(bool, row)) > self.extent or (self.extent == 2 and not row[0])
        return is_filled and extent(self.unmarked(row)) <= self.width <= len(row) + 1

    def fits(self, row: Row) -> bool:
        """Whether `row` could be data. Numbers are no title, even too few for a row."""
        if self.kinds and len(row) != self.width:
            return {*map(kind_of, row)} == {"number"}
        are_names = [_is_name(row[at], kind) for at, kind in self.kinds.items() if as_flag(row[at])]
        return 2 * sum(are_names) < len(are_names) if are_names else self.is_full(row)

    def may_be_header(self, row: Row, body: list[Row]) -> bool:
        words = [(at, cell) for at, cell in enumerate(row) if cell and at not in self.kinds]
        if any(other[at : at + 1] == [word] for at, word in words for other in body):
            return False
        has_name = any(_is_name(row[at], kind) for at, kind in self.kinds.items() if at < len(row))
        return has_name or not self.kinds or _is_numbering(row)

    def is_units(self, row: Row) -> bool:
        return any(cell for at, cell in enumerate(row) if at in self.kinds) and all(
            _UNIT.fullmatch(cell)
            or (at in self.kinds and len(cell) <= 8 and kind_of(cell) == "word")
            for at, cell in enumerate(row)
        )

    def unmarked(self, row: Row) -> Row:
        """`row` without the mark that some programs put before a header."""
        is_marked = row[0] in ("#", "Data:") and len(row) > self.width
        return row[1:] if is_marked else [re.sub(r"^# (?!of )", "", row[0]), *row[1:]]


def basket_heading(
    sample: Sample, given: TextOptions, names: Sequence[str], known: Collection[str]
) -> Reading:
    """Basket lines below their heading. A row with an item of later rows is always a basket."""
    rows = sample.rows
    signs: list[int] = []  # Of a title, in each row so far.
    top = rows[: _MOST_BASKET_TITLES if given.skip_rows is None else 1]
    if given.header is not False and (at := row_naming(names, top)) is not None:
        return Reading(sample, at, rows[at])
    for at, row in enumerate(top):
        body = [other for other in rows[at + 1 :] if other != row or len(row) == 1]
        is_new = all(map({*filter(None, row)}.isdisjoint, (known, *body)))
        if given.header is not False and (_are_slots(row, body) or (is_new and _heads(row, body))):
            is_usual = first_slot(row) is not None or any(map(role_of, row))
            if all(signs) or (is_usual and extent(row) > 1):
                return Reading(sample, at, row, is_guess=not (given.header or is_usual))
        signs.append(_title_signs(sample, at, known, given) if given.skip_rows is None else 0)
        if not (signs[-1] or is_new):
            break
    signs = [*takewhile(bool, signs)]
    # Any title may stand above a header, but directly above baskets it needs two signs.
    if 1 in signs and given.header is None:
        raise doubt(
            f"{sample.name} starts with {line_of(sample, 0)}, unlike the other rows.",
            ({"skip_rows": sample.lines[len(signs)] - 1}, "that is a title"),
            ({"skip_rows": sample.lines[0] - 1, "header": False}, "it is a basket"),
        )
    n_titles = 0 if 1 in signs or len(signs) == len(rows) else len(signs)
    return Reading(sample, n_titles, rows[n_titles] if given.header else None)


def has_lone_first_row(sample: Sample, known: Collection[str]) -> bool:
    """Whether only the first row of a regular file has nothing in common with the others."""
    (first, *others), cells = sample.rows, sample.cells
    if len(others) < 5 or sample.regularity < 1 or len({*map(tuple, others)}) < 3:
        return False
    if len(others) < 12 and are_mixed(others):
        return False
    is_new = all(_is_name(cell) and cells[cell] == 1 for cell in first)
    n_linked = sum(any(cells[cell] > 1 for cell in row) for row in others)
    return is_new and {*first}.isdisjoint(known) and n_linked >= 0.95 * len(others)


def header_doubt(name: str, row: Row) -> InputError:
    return doubt(
        f"{name} starts with {some_of(row)}.",
        ({"header": True}, "these name its columns"),
        ({"header": False}, "they are data"),
    )


def line_of(sample: Sample, at: int) -> str:
    return repr(sample.sep.join(filter(None, sample.rows[at]))[:60])


def first_slot(row: Row) -> int | None:
    """Where a run such as `Item 1, Item 2, ...` starts, if it reaches the end of `row`."""
    parts = [numbered(cell) for cell in row[: extent(row)]]
    for at, first in enumerate(parts[:-1][:4]):
        run = first and [(first[0], first[1] + step) for step in range(len(parts) - at)]
        if first and first[1] < 2 and parts[at:] == run:
            return at
    return None


def _are_slots(row: Row, body: list[Row]) -> bool:
    """Whether such a run names columns, and is not a basket of numbered items."""
    if (slot := first_slot(row)) is None:
        return False
    prefix, first = numbered(row[slot]) or ("", 0)
    if not body:
        return first == 1 and role_of(prefix) == "item"
    extents, is_regular = {*map(extent, body)}, {*map(len, body)} == {len(row)}
    others = {*row[:slot], *(cell for other in body for cell in other[slot:])}
    if family_of(row[slot]) in map(family_of, others):
        return _is_numbering(row) and is_regular and len(extents) > 1 and len(body) >= 5
    return is_regular or (len(prefix) > 1 and max(extents) <= len(row) <= 8 * max(extents) + 2)


def _heads(row: Row, body: list[Row]) -> bool:
    """Whether `row` has the usual names of columns, or a name above numbers, dates or codes."""
    is_regular = {*map(len, body)} <= {len(row)}
    if extent(row) == 1:
        return names_baskets(row[0]) or row[0].lower() in ("item", "item(s)", "product")
    if _has_usual_names(row) and (is_regular or "item" in map(role_of, row)):
        return True
    return len(body) >= (2 if is_regular else 5) and any(
        (not cell or _is_name(cell))
        and len(families := {family_of(other[at]) for other in body}) == 1
        and families.isdisjoint(("word", "missing", family_of(cell)))
        for at, cell in enumerate(row[: COLUMNS_JUDGED if is_regular else 1])
    )


def _title_signs(sample: Sample, at: int, known: Collection[str], given: TextOptions) -> int:
    """How many marks of a title a row has that the items lack. A comment has enough."""
    row = [*filter(None, sample.rows[at])]
    line, words = " ".join(row), {cell for cell in row if kind_of(cell) != "number"}
    below = [other for other in sample.rows[at + 1 :] if other[0] != "#"]
    if not all(map(words.isdisjoint, (known, *below))):
        return 0
    if re.match(r"# \D|#$", line):
        return 2
    is_full = len(row) == sample.width > 2  # As a header is.
    if given.header is False or is_full or len(below) < 3 or not _PROSE.search(line):
        return 0
    items = {cell for other in below[len(below) // 3 :] for cell in other}
    marks = [mark for mark in _TITLE_MARKS if re.search(mark, line)]
    n_marks = sum(not any(re.search(mark, item) for item in items) for mark in marks)
    n_words, most_words = (max(len(cell.split()) for cell in cells) for cells in (row, items))
    is_apart = _gap_below(sample, at) and not _gap_below(sample, at + 2)
    return n_marks + (n_words > 2 * most_words) + (is_apart and (sample.sep == " " or not row[1:]))


def _is_name(cell: str, above: str = "") -> bool:
    """Whether `cell` could name a column of the kind `above`. C536379 is an id among numbers."""
    kind = kind_of(cell)
    return kind != above and (kind == "word" or (kind == "code" and not re.search(r"\d{5}", cell)))


def _n_names(row: Row) -> int:
    return len({cell for cell in row if _is_name(cell) and cell[-1] != ":"})


def _gap_below(sample: Sample, at: int) -> bool:
    return at + 1 < len(sample.rows) and sample.lines[at + 1] > sample.lines[at] + 1


def _has_usual_names(row: Row) -> bool:
    return 2 * sum(bool(role_of(cell)) for cell in row[:COLUMNS_JUDGED]) > sum(map(bool, row))


def _has_fractions(rows: list[Row]) -> bool:
    return not all("".join(row).isdecimal() for row in rows)


def _is_numbering(row: Row) -> bool:
    """Whether `row` is the header that pandas writes for unnamed columns."""
    names = row if row[0] else row[1:]
    return len(row) >= 3 and names == [*map(str, range(len(names)))]


def _names_flags(row: Row, body: list[Row]) -> bool:
    """Whether `row` has no repeats, and stands above cells of which nearly all are flags."""
    if len(set(row)) < len(row) or flags_in([row[1:]]) is not None:
        return False
    cells = Counter(cell for other in body[-20:] for cell in other[len(row) > 2 : COLUMNS_JUDGED])
    n_flags = sum(count for cell, count in cells.items() if flags_in([[cell]]) is not None)
    return n_flags > 0.9 * cells.total() and any(flags_in([[cell]]) for cell in cells)
