"""Finding where a table's titles and header end, and its data begins."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass

from fastmine.ingest.cells import is_flag, kind_of, names_column, numbered
from fastmine.io.dialect import MAX_TITLE_ROWS, Row, TextSample, row_naming

_UNIT = re.compile(r"-*|[\[(].*[\])]")
_MOST_COLUMNS_JUDGED = 50


@dataclass(frozen=True)
class Heading:
    """The `n_rows` rows above the data. One of them is the header, if there is one."""

    n_rows: int = 0
    header: Row | None = None
    is_guess: bool = False  # Nothing but its place suggests the header.


def find_heading(
    sample: TextSample, header: bool | None, has_titles: bool, names: Sequence[str] = ()
) -> Heading:
    """The heading of a table. `has_titles` allows rows above the header."""
    rows = sample.rows
    if not rows:
        return Heading()
    shape = TableShape(rows)
    at = row_naming(names, rows) if header is not False else None
    if at is not None and (at == 0 or has_titles):
        return _headed_by(at, rows, shape)
    n_above = shape.first_data_row(rows) if has_titles else 0
    if header is False:
        return Heading(0 if any(map(shape.is_full, rows[:n_above])) else n_above)
    above = rows[: n_above + (header is True or not shape.kinds or not has_titles)]
    candidates = [at for at in range(len(above))[-3:] if shape.is_full(rows[at])]
    if not candidates:
        return _headed_by(0, rows, shape) if header else _heading_of_numbers(n_above, rows)
    at = max(candidates, key=lambda at: (_name_count(rows[at]), _is_above_data(sample, at), -at))
    if header or is_header(rows[at], rows[at + 1 :], shape):
        return _headed_by(at, rows, shape)
    is_guess = not shape.kinds and not recurs_in_place(rows[at], rows[at + 1 :])
    return Heading(at + 1, rows[at], is_guess=True) if is_guess else Heading(at)


class TableShape:
    """The width of a table, and the kind of each column that holds no words, from its last rows."""

    def __init__(self, rows: list[Row]) -> None:
        self.width = Counter(len(row) for row in reversed(rows[-5:])).most_common(1)[0][0]
        body = [row for row in rows[len(rows) // 2 :][-20:] if len(row) == self.width]
        self.extent = max(map(extent, body), default=self.width)
        self.kinds: dict[int, str] = {}
        for column in range(min(self.width, _MOST_COLUMNS_JUDGED)):
            kinds = Counter(kind_of(row[column]) for row in body)
            del kinds["missing"]
            for kind, count in kinds.most_common(1):
                if kind != "word" and count > kinds.total() / 2:
                    self.kinds[column] = kind

    def is_full(self, row: Row) -> bool:
        """Whether `row` has enough in it to name the columns."""
        n_filled = sum(map(bool, row))
        is_indexed = self.extent == 2 and not row[0]
        return extent(_names(row)) <= self.width <= len(row) + 1 and (
            2 * n_filled > self.extent or is_indexed
        )

    def fits(self, row: Row) -> bool:
        """Whether `row` holds the kinds of value that the last rows hold."""
        cells = {column: row[column] for column in self.kinds if column < len(row)}
        misfits = sum(not _is_of_kind(cell, self.kinds[at]) for at, cell in cells.items())
        if len(row) != self.width:
            return not misfits and all(kind_of(cell) == "number" for cell in row)
        n_filled = sum(kind_of(cell) != "missing" for cell in cells.values())
        return 2 * misfits < n_filled if n_filled else self.is_full(row)

    def first_data_row(self, rows: list[Row]) -> int:
        """With only words to go by, that is the first full row, which may be the header."""
        test = self.fits if self.kinds else self.is_full
        return next((at for at, row in enumerate(rows[:MAX_TITLE_ROWS]) if test(row)), 0)

    def is_units(self, row: Row) -> bool:
        cells = [(cell, column in self.kinds) for column, cell in enumerate(row)]
        return any(cell and typed for cell, typed in cells) and all(
            _UNIT.fullmatch(cell) or (typed and len(cell) <= 8 and kind_of(cell) == "word")
            for cell, typed in cells
        )


def is_header(row: Row, body: list[Row], shape: TableShape) -> bool:
    """Whether something speaks for `row` as the names of the columns of `body`."""
    if 2 * sum(map(names_column, row)) > sum(map(bool, row)):
        return True
    if shape.kinds and not shape.fits(row):
        return not recurs_in_place(row, body, skipping=shape.kinds)
    return is_numbering(row) or _names_flags(row, body)


def _heading_of_numbers(at: int, rows: list[Row]) -> Heading:
    """Row `at` looks like data, but may number the columns or name one-hot items."""
    row, body = rows[at], rows[at + 1 :]
    if _names_flags(row, body):
        return Heading(at + 1, row)
    if is_numbering(row) and body:
        return Heading(at + 1, row, all(cell.isdecimal() for other in body for cell in other))
    return Heading(at)


def _names_flags(row: Row, body: list[Row]) -> bool:
    is_distinct = len(set(row)) == len(row) and not all(map(is_flag, row[1:]))
    return is_distinct and len(body) > 1 and are_flags(body, start=len(row) > 2)


def is_numbering(row: Row) -> bool:
    """Whether `row` is the header that pandas writes for unnamed columns."""
    row = row[1:] if row[:1] == [""] else row
    return len(row) >= 3 and row == list(map(str, range(len(row))))


def are_flags(rows: list[Row], start: int = 0) -> bool:
    cells = {cell for row in rows for cell in row[start:]}
    return bool(cells) and all(is_flag(cell) or kind_of(cell) == "missing" for cell in cells)


def recurs_in_place(row: Row, body: list[Row], skipping: Container[int] = ()) -> bool:
    """Whether any cell of `row` stands again in its column, other than in a copy of the row."""
    others = [other for other in body if other != row]
    cells = [(column, cell) for column, cell in enumerate(row) if cell and column not in skipping]
    return any(other[at : at + 1] == [cell] for at, cell in cells for other in others)


def extent(row: Row) -> int:
    """The number of cells up to the last one that is not empty."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1]), 0)


def _is_of_kind(cell: str, kind: str) -> bool:
    is_long_code = bool(re.search(r"\d{4}", cell)) and " " not in cell  # C536379 among numbers.
    return kind_of(cell) in (kind, "missing") or (is_long_code and kind != "date")


def _name_count(row: Row) -> int:
    return len({cell for cell in row if kind_of(cell) in ("word", "code") and cell[-1] != ":"})


def _is_above_data(sample: TextSample, at: int) -> bool:
    return sample.lines[at + 1] == sample.lines[at] + 1


def _names(row: Row) -> Row:
    """`row` without the mark that some programs put before a header."""
    if row[0] in ("#", "Data:") and len(row) > 1:
        return row[1:]
    return [re.sub(r"^# (?!of )", "", row[0]), *row[1:]]


def _headed_by(at: int, rows: list[Row], shape: TableShape) -> Heading:
    header = _names(rows[at]) if len(rows[at]) != shape.width or rows[at][0] != "#" else rows[at]
    has_units = len(rows) > at + 3 and shape.is_units(rows[at + 1])
    return Heading(at + 1 + has_units, header)


def first_slot(row: Row) -> int | None:
    """Where a run such as `Item 1, Item 2, ...` starts, if it reaches the end of `row`."""
    parts = [numbered(cell) for cell in row[: extent(row)]]
    if len(parts) < 2 or parts[-1] is None:
        return None
    prefix, number = parts[-1]
    start = len(parts) - 1
    while start and parts[start - 1] == (prefix, number - (len(parts) - start)):
        start -= 1
    is_run = len(parts) - start >= 2 and number - (len(parts) - 1 - start) in (0, 1)
    return start if is_run and start <= 3 else None
