"""Where a file's titles and header end, and its data begins."""

import re
from collections import Counter
from itertools import takewhile

from fastmine.ingest.cells import as_flag, family_of, flags_in, kind_of, names_baskets, role_of
from fastmine.io.detect.columns import first_slot, has_gap_or_repeat
from fastmine.io.detect.outcome import Given, Reading, Sign
from fastmine.io.detect.separators import are_mixed
from fastmine.io.item_cells import are_lists
from fastmine.io.sample import (
    COLUMNS_JUDGED,
    MAX_TITLE_ROWS,
    Row,
    Sample,
    are_distinct,
    extent,
    row_naming,
)

_MOST_BASKET_TITLES = 10
_UNIT = re.compile(r"-*|[\[(].*[\])]")
_COMMENT = re.compile(r"# \D|#$")
_PROSE = re.compile(r"[^\W\d]{3}.*[ :]|\d [^\W\d]{3}|^[#%]")
_TITLE_WORDS = r"(?i)\b(report|export|exported|sales|orders|baskets|transactions|data|dataset)\b"
_TITLE_MARKS = (_TITLE_WORDS, r"\b(19|20)\d\d\b|:( |$)", r"^[#%]", r"[^\W\d]")  # Or any letter.


def table_heading(sample: Sample, given: Given) -> Reading:
    """A table below its heading, which is known by its names or else by what its last rows hold."""
    rows, header, shape, is_guess = sample.rows, given.options.header, _Shape(sample.rows), False
    top = rows[: MAX_TITLE_ROWS if given.options.skip_rows is None else 1]
    if header is False or (at := row_naming(given.names, top)) is None:
        first = next((at for at, row in enumerate(top) if shape.fits(row)), 0)
        above = [at for at in range(first)[-3:] if shape.is_full(rows[at])]
        at = max(above, key=lambda at: (_n_names(rows[at]), -sample.gap_below(at)), default=first)
        row, body = rows[at], [other for other in rows[at + 1 :] if other != rows[at]]
        is_sure = header or _has_usual_names(row) or _is_above_other_numbers(row, body)
        if header is False or not (is_sure or shape.may_be_header(row, body)):
            n_titles = 0 if header is False and above else at
            sign = Sign.LIKELY if n_titles else Sign.NONE
            return Reading(sample).weigh(sign, sample.line(0), "a title", n_titles=n_titles)
        is_guess = not is_sure and shape.fits(row)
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
            for kind, count in kinds.most_common(1):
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
        words = {(at, cell) for at, cell in enumerate(row) if cell and at not in self.kinds}
        names = {
            row[at] for at, kind in self.kinds.items() if at < len(row) and _is_name(row[at], kind)
        }
        if len(names) == len(self.kinds) > 1:  # Even if `spam` then heads a column of spam and ham.
            return True
        is_new = all(words.isdisjoint(enumerate(other)) for other in body)
        is_index = not row[0] and [*self.kinds] == [0]  # As pandas writes it before words.
        return is_new and bool(names or is_index or not self.kinds or _is_numbering(row))

    def is_units(self, row: Row) -> bool:
        typed = {cell for at, cell in enumerate(row) if at in self.kinds}
        words = {cell for cell in typed if kind_of(cell) == "word"}
        return any(typed) and all(cell in words or _UNIT.fullmatch(cell) for cell in row)

    def unmarked(self, row: Row) -> Row:
        """`row` without the mark that some programs put before a header."""
        is_marked = row[0] in ("#", "Data:") and len(row) > self.width
        return row[1:] if is_marked else [re.sub(r"^# (?!of )", "", row[0]), *row[1:]]


def basket_heading(sample: Sample, given: Given) -> Reading:
    """Basket lines below their heading. A row with an item of later rows is seldom part of it."""
    rows, header, is_open = sample.rows, given.options.header, given.options.skip_rows is None
    top = rows[: _MOST_BASKET_TITLES if is_open else 1]
    if header is not False and (at := row_naming(given.names, top)) is not None:
        return Reading(sample, at, rows[at])
    signs: list[int] = []  # The number of signs of a title, in each row so far.
    for at, row in enumerate(top):
        body = [other for other in rows[at + 1 :] if other != row or len(row) == 1]
        is_new = all(map({*filter(None, row)}.isdisjoint, (given.known_items, *body)))
        sign = Sign.NONE if header is False else _sign_of_header(row, body, is_new)
        if sign and (all(signs) or (sign is Sign.SURE and extent(row) > 1)):
            sign = Sign.SURE if header else sign
            return Reading(sample, at).weigh(sign, sample.line(at), "a header", header=row)
        signs.append(_n_title_signs(sample, at, given) if is_open else 0)
        if not (signs[-1] or is_new):
            break
    # Any title may stand above a header, but directly above baskets it needs two signs.
    titles = [*takewhile(bool, signs)][: len(rows) - 1]
    if header:
        n_titles = 0 if 1 in titles else len(titles)
        return Reading(sample, n_titles, rows[n_titles])
    if header is None and not titles and _may_name_columns(sample, given):
        return Reading(sample, header=rows[0], is_guess=True)
    if header is None and is_open and not titles and _lists_all_items(rows):
        return Reading(sample).weigh(Sign.OPEN, sample.line(0), "a heading", n_titles=1)
    sign = Sign.OPEN if 1 in titles else Sign.LIKELY if titles else Sign.NONE
    return Reading(sample).weigh(sign, sample.line(0), "a title", n_titles=len(titles))


def refuse_guess(reading: Reading) -> None:
    """Raise if the header of `reading` could as well be data."""
    if reading.is_guess:
        sample, at = reading.sample, reading.n_titles
        Reading(sample, at).weigh(Sign.OPEN, sample.line(at), "a header", header=reading.header)


def _sign_of_header(row: Row, body: list[Row], is_new: bool) -> Sign:
    """Slots and the usual names of columns are sure. A name above ids or dates is likely."""
    is_regular, roles = {*map(len, body)} <= {len(row)}, {*map(role_of, row)} - {None}
    if (slot := first_slot(row)) is not None and _are_slots(row, slot, body):
        return Sign.SURE
    if not is_new:
        return Sign.NONE
    if extent(row) == 1:
        is_usual = names_baskets(row[0]) or row[0].lower() in ("item", "item(s)", "product")
        is_above_lists = row[0][-1] not in "])}" and are_lists([other[0] for other in body])
        return Sign.SURE if is_usual or is_above_lists else Sign.NONE
    if _has_usual_names(row) and (is_regular or "item" in roles):
        return Sign.SURE
    for at, cell in enumerate(row[: COLUMNS_JUDGED if is_regular else 1]):
        if (not cell or _is_name(cell)) and len(body) >= (2 if is_regular else 5):
            family, *others = {family_of(other[at]) for other in body}
            if not others and family not in ("word", "missing", family_of(cell)):
                return Sign.SURE if roles or slot is not None else Sign.LIKELY
    return Sign.NONE


def _are_slots(row: Row, slot: int, body: list[Row]) -> bool:
    """Whether a run such as `Item 1, Item 2` names columns, and is not a basket of such items."""
    stem, extents = row[slot].rstrip("01"), {*map(extent, body)}
    if not body:
        return role_of(stem) == "item" and row[slot].endswith("1")
    is_regular = {*map(len, body)} == {len(row)}
    others = {*row[:slot], *(cell for other in body for cell in other[slot:])}
    if family_of(row[slot]) in map(family_of, others):
        return _is_numbering(row) and is_regular and len(extents) > 1 and len(body) >= 5
    return is_regular or (len(stem) > 1 and max(extents) <= len(row) <= 8 * max(extents) + 2)


def _n_title_signs(sample: Sample, at: int, given: Given) -> int:
    """How many marks of a title a row has that the items lack. A comment has enough."""
    row = [*filter(None, sample.rows[at])]
    line, words = " ".join(row), {cell for cell in row if kind_of(cell) != "number"}
    rest = sample.rows[at + 1 :]
    below = [other for other in rest if not _COMMENT.match(" ".join(other))] or rest
    if not all(map(words.isdisjoint, (given.known_items, *below))):
        return 0
    if _COMMENT.match(line):
        return 2
    is_full = len(row) == sample.width > 2  # As a header is.
    if given.options.header is False or is_full or len(below) < 3 or not _PROSE.search(line):
        return 0
    items = {cell for other in below[len(below) // 3 :] for cell in other}
    marks = [mark for mark in _TITLE_MARKS if re.search(mark, line)]
    n_marks = sum(not any(re.search(mark, item) for item in items) for mark in marks)
    n_words, most_words = (max(len(cell.split()) for cell in cells) for cells in (row, items))
    is_apart = sample.gap_below(at) and not sample.gap_below(at + 2)
    return n_marks + (n_words > 2 * most_words) + (is_apart and (sample.sep == " " or not row[1:]))


def _may_name_columns(sample: Sample, given: Given) -> bool:
    """Whether a regular file's first row is new, above marks or above rows with much in common."""
    (first, *others), cells = sample.rows, sample.cells
    is_new = all(cells[cell] == 1 and cell not in given.known_items for cell in filter(None, first))
    if not (is_new and sample.regularity == 1 and all(first[1 : sample.width])):
        return False
    are_many = len(others) >= (12 if are_mixed(others) else 5) and len({*map(tuple, others)}) > 2
    n_linked = sum(any(cells[cell] > 1 for cell in row) for row in others)
    is_lone = are_many and n_linked >= 0.95 * len(others) and all(map(_is_name, first))
    is_free = given.baskets and given.baskets.skip_columns is None
    return is_lone or bool(is_free and any(map(has_gap_or_repeat, others)))


def _lists_all_items(rows: list[Row]) -> bool:
    """Whether the others have gaps, and after any ids only copies of the full first row's cells."""
    first, *others = rows
    cells = {(at, cell) for row in others for at, cell in enumerate(row) if at and cell}
    is_full = all(first[1 : extent(first)])
    return is_full and cells <= {*enumerate(first)} and any("" in r[: extent(r)] for r in others)


def _is_name(cell: str, above: str = "") -> bool:
    """Whether `cell` could name a column of the kind `above`. C536379 is an id among numbers."""
    kind = kind_of(cell)
    return kind != above and (kind == "word" or (kind == "code" and not re.search(r"\d{5}", cell)))


def _n_names(row: Row) -> int:
    return len({cell for cell in row if _is_name(cell) and cell[-1] != ":"})


def _has_usual_names(row: Row) -> bool:
    return 2 * sum(bool(role_of(cell)) for cell in row[:COLUMNS_JUDGED]) > sum(map(bool, row))


def _is_numbering(row: Row) -> bool:
    """Whether `row` is the header that pandas writes for unnamed columns."""
    names = row if row[0] else row[1:]
    return len(row) >= 3 and names == [*map(str, range(len(names)))]


def _is_above_other_numbers(row: Row, body: list[Row]) -> bool:
    """Even numbers name columns, if they count up above fractions or differ above flags."""
    if _is_numbering(row) and not all("".join(other).isdecimal() for other in body):
        return True
    cells = Counter(cell for other in body[-20:] for cell in other[len(row) > 2 : COLUMNS_JUDGED])
    flags = [cell for cell in cells if flags_in([[cell]]) is not None]
    are_flags = any(map(as_flag, flags)) and sum(cells[one] for one in flags) > 0.9 * cells.total()
    return are_flags and are_distinct(row) and flags_in([row[1:]]) is None
