"""What the columns below a heading hold: flags, ids and items, or the fields of a table."""

from collections import Counter
from itertools import groupby, pairwise

from fastmine.data.names import some_of
from fastmine.ingest.cells import (
    KEYS,
    as_flag,
    family_of,
    flags_in,
    kind_of,
    names_baskets,
    numbered,
    role_of,
    usual_family,
)
from fastmine.io.detect.outcome import Sign
from fastmine.io.detect.separators import are_mixed
from fastmine.io.hints import doubt
from fastmine.io.sample import COLUMNS_JUDGED, Row, Sample, are_distinct, extent

_MOST_LEADING = 3  # IBM's generator writes a customer, a basket and a count.
_NARROW = 4  # Wider rows whose columns keep apart are items already, as in FIMI's chess.


class Column:
    """The evidence on a column that may stand before the items."""

    def __init__(self, body: Sample, at: int) -> None:
        self.cells = cells = body.column(at)
        self.family, self.is_distinct = usual_family(cells), are_distinct(cells)
        self.is_varied = len(cells) >= 5 and len(set(cells)) > 1
        self.rises = _rises(cells)
        # As 1, 2, 3 or T100, T200 do, and as years and skus would not.
        self.numbers_rows = self.rises and (self.family != "number" or cells[0] in ("0", "1"))
        after = body.items(at + 1) if self.family or self.is_distinct else []
        items = Counter(item for row in after for item in row)
        n_counted = sum(cell == str(len(row)) for cell, row in zip(cells, after, strict=False))
        self.is_count = bool(items) and n_counted >= 0.9 * len(cells)
        # It holds numbers, dates or codes, and the cells after it do not.
        n_alike = sum(family_of(item) == self.family for item in items)
        self.stands_out = bool(self.family) and 10 * n_alike < len(items)
        # The cells after it repeat, as items do, and none of them is among its own.
        self.is_apart = 1 < len(items) < items.total() / 3 and items.keys().isdisjoint(cells)


def signs_of_leading(body: Sample, n_named: int) -> list[Sign]:
    """A sign for each column of ids, dates or counts before the items."""
    if (slot := first_slot(body.header)) is not None:  # Ids under a slot would contradict it.
        at = max(slot, n_named)
        sign = min(_sign_of_ids(body, at, Column(body, at)), Sign.OPEN)
        return [Sign.SURE] * at + [sign] * bool(sign)
    if len(body.header) > 1:
        *before, last = body.header
        is_items = role_of(last) == "item" or names_baskets(last)
        is_only = is_items and "item" not in map(role_of, before)
        n_named = max(n_named, len(before) if is_only else has_named_ids(body))
    signs = [Sign.SURE] * n_named
    columns = [Column(body, at) for at in range(_MOST_LEADING)]
    for at in range(n_named, _MOST_LEADING):
        if columns[at].is_count and (sign := _sign_of_count(columns[at], columns[:at])):
            return signs + [sign] * (at + 1 - n_named)  # No item stands before its count.
    while (at := len(signs)) < _MOST_LEADING and (sign := _sign_of_ids(body, at, columns[at])):
        signs.append(sign)
        if sign is Sign.OPEN:
            break
    return signs


def _sign_of_count(count: Column, ids: list[Column]) -> Sign:
    """Among numbers, a few baskets may look like IBM's lines by chance, unless the ids agree."""
    n_rows, is_ibm = len(count.cells), [one.family for one in ids] == ["number", "number"]
    if count.is_varied or (count.stands_out and n_rows > 1 and {*count.cells} != {"1"}):
        return Sign.SURE
    if is_ibm and ids[0].cells == ids[1].cells:
        return Sign.SURE
    return Sign.NONE if not is_ibm else Sign.OPEN if n_rows > 1 else Sign.FAINT


def _sign_of_ids(body: Sample, at: int, column: Column) -> Sign:
    cells, n_rows = column.cells, len(column.cells)
    if column.stands_out:
        is_id = column.rises or column.family == "date" or (column.is_distinct and n_rows >= 6)
        is_open = n_rows == 1 or column.is_varied
    else:  # Among items of its kind, an id counts up by one, and they do not as in `1 2`, `2 3`.
        following = [*filter(None, body.column(at + 1))]
        is_id = n_rows >= 8 and _rises(cells, most=1) and not _rises(following)
        is_open = n_rows >= 20 and column.is_distinct and column.is_apart
    if is_id and n_rows > 1 and all(cells):
        return Sign.SURE if body.header or column.numbers_rows else Sign.LIKELY
    return Sign.OPEN if is_open else Sign.NONE


def sign_of_row_names(body: Sample, are_counts: bool) -> Sign:
    """Whether the first column of a matrix names its rows."""
    if has_named_ids(body):
        return Sign.SURE
    column = Column(body, 0)
    is_id = column.is_distinct and (column.family != "number" or len(column.cells) > 4)
    if not is_id or flags_in([column.cells]) is not None:
        return Sign.NONE
    return Sign.SURE if column.numbers_rows or (body.header and not are_counts) else Sign.LIKELY


def refuse_joined_ids(body: Sample) -> None:
    """Rows such as `T1: tea, jam` would have their first item hidden in a label of its own."""
    cells = body.column(0)[len(body.rows) > 3 :]  # The first may be such a header.
    for mark in ": ":
        keys, _, items = zip(*(cell.partition(mark) for cell in cells), strict=True)
        are_joined = len(keys) > 2 and all(as_flag(item.strip()) for item in items)
        if are_joined and _rises([key.strip() for key in keys]):
            apart = {"sep": mark, "skip_columns": 1, "item_sep": body.sep}
            raise doubt(
                f"{body.name} has rows that start with {some_of(cells[:3])}.",
                (apart, f"each is an id and an item, and no label has {mark!r}"),
                ({"skip_columns": 0}, "each is one item"),
            )


def are_flags(body: Sample, others: set[int]) -> bool:
    """Whether all columns but the `others` are one-hot. Their reader names a rare stray cell."""
    header = body.header
    rows = [[cell for at, cell in enumerate(row) if at not in others] for row in body.rows]
    cells, width = Counter(cell for row in rows for cell in row), max(map(len, rows))
    strays = {cell for cell in cells if flags_in([[cell]]) is None}
    flags = flags_in([[*cells.keys() - strays]])
    if not flags or width < 2 or 20 * sum(cells[cell] for cell in strays) > len(rows):
        return False
    if header and flags <= {"0", "1", "true", "false", "yes", "no"}:
        return not (role_of(header[0]) in KEYS and role_of(header[-1]) == "item")
    is_wide = min(map(len, rows)) == width > 2  # A row of three flags must have a gap or a repeat.
    return any(map(has_gap_or_repeat, rows)) and bool(header or is_wide)


def is_table(body: Sample, n_leading: int, insists: bool) -> bool:
    """Whether the columns after the leading ones are fields. The caller `insists` on baskets."""
    rows, n_fields = body.items(n_leading), body.width - n_leading
    is_named = len(body.header) > 1 and first_slot(body.header) is None
    keys = [at for at, name in enumerate(body.header[:COLUMNS_JUDGED]) if role_of(name) in KEYS]
    if is_named and keys and not any(are_distinct(body.column(at)) for at in keys):
        return bool(body.width) or len(body.header) == 2
    if n_fields < 2:  # One item after each id is as likely one line of an order.
        return bool(body.width and n_leading and (is_named or not body.header))
    if body.sep == "::" and len(rows) > 1 and usual_family(body.column(n_leading)) and not insists:
        return True  # As MovieLens writes its ratings.
    if not is_named and len({*map(tuple, rows)}) < 3:
        return False
    is_narrow = n_fields <= _NARROW
    if differ_in_kind(body, n_leading) or (is_narrow and Column(body, n_leading).stands_out):
        return True
    if insists:
        return is_named and _are_order_lines(rows)
    if 2 * sum(not are_distinct([*filter(as_flag, row)]) for row in rows) > len(rows):
        return True
    is_padded = len({*map(len, rows)}) > 1 and all(all(row[: extent(row)]) for row in body.rows)
    if is_named:
        return not (is_padded and are_mixed(rows))
    return is_narrow and not is_padded and _are_order_lines(rows)


def differ_in_kind(body: Sample, n_leading: int) -> bool:
    """Whether a column of whole numbers, decimals or dates stands beside one of another kind."""

    def kind(cells: list[str]) -> str | None:
        if (family := usual_family(cells)) == "number":
            return "whole" if 2 * sum(map(str.isdecimal, cells)) > len(cells) else "decimal"
        return family if family == "date" else None if "number" in map(kind_of, cells) else "text"

    places = range(n_leading, min(body.width, COLUMNS_JUDGED))
    columns = ([*filter(as_flag, body.column(at))] for at in places)
    return len({kind(cells) for cells in columns if 2 * len(cells) > len(body.rows)} - {None}) > 1


def _are_order_lines(rows: list[Row]) -> bool:
    """Whether keys come in runs or differ in size from the rest, or a column keeps its values."""
    columns = [*map(list, zip(*rows, strict=False))]
    if len(columns) < 2 or "=" in rows[0][0]:
        return False
    are_numbers = usual_family(columns[0]) == "number"
    runs = [key for key, _ in groupby(columns[0])]
    is_grouped = len(rows) >= 8 and are_distinct(runs) and 2 < len(runs) <= 0.7 * len(rows)
    digits = pairwise(sorted(map(len, cells)) for cells in columns)
    differ_in_size = any(max(a[0] - b[-1], b[0] - a[-1]) > 1 for a, b in digits)
    if are_numbers and (is_grouped or differ_in_size) and not all(map(_rises, rows)):
        return True  # Sorted baskets would have both signs.
    may_collide = are_numbers and len(rows) >= 20  # Only among numbers can a key equal an item.
    for at, cells in enumerate(columns):
        own, others = set(cells), {cell for row in rows for cell in row[:at] + row[at + 1 :]}
        is_apart = 2 * len(own & others) <= len(own) if may_collide else own.isdisjoint(others)
        repeats = 2 < len(own) <= 0.8 * len(rows) and (are_numbers or len(rows) >= 10)
        if is_apart and (repeats or (may_collide and not _rises(cells))):
            return True
    return False


def first_slot(row: Row) -> int | None:
    """Where a run such as `Item 1, Item 2, ...` starts, if it reaches the end of `row`."""
    parts = [numbered(cell) for cell in row[: extent(row)]]
    for at, first in enumerate(parts[:-1][:4]):
        run = first and [(first[0], first[1] + step) for step in range(len(parts) - at)]
        if first and first[1] < 2 and parts[at:] == run:
            return at
    return None


def has_named_ids(body: Sample) -> bool:
    return is_index(body) or (role_of(body.names[0]) in KEYS and are_distinct(body.column(0)))


def is_index(body: Sample) -> bool:
    """Whether the first column is the nameless one that pandas and R write."""
    return len(body.header) > 1 and body.header[0] in ("", "Unnamed: 0")


def has_gap_or_repeat(row: Row) -> bool:
    """A basket seldom has either."""
    return len(set(row) - {""}) < extent(row)


def _rises(cells: list[str], most: float = float("inf")) -> bool:
    """Whether the cells are numbered, each above the one before, and by `most` at most."""
    return all(a and b and 0 < b[1] - a[1] <= most for a, b in pairwise(map(numbered, cells)))
