"""What the columns below a heading hold: flags, ids and items, or the fields of a table."""

from collections import Counter
from itertools import groupby, pairwise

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
from fastmine.io.detect.headings import first_slot
from fastmine.io.detect.separators import are_mixed
from fastmine.io.sample import COLUMNS_JUDGED, Row, Sample, extent

_MOST_LEADING = 3  # IBM's generator writes a customer, a basket and a count.
_NARROW = 4  # Wider rows whose columns keep apart are items already, as in FIMI's chess.


def are_flags(header: Row, rows: list[Row]) -> bool:
    """Whether these are the rows of a one-hot table."""
    flags, width = flags_in(rows), max(map(len, rows))
    if not flags or width < 2:
        return False
    if header and flags <= {"0", "1", "true", "false"}:
        return not (role_of(header[0]) in KEYS and role_of(header[-1]) == "item")
    is_wide = min(map(len, rows)) == width > 2  # A row of three flags must have a gap or a repeat.
    return any(map(_has_gap_or_repeat, rows)) and bool(header or is_wide)


def has_row_names(body: Sample) -> bool:
    """Whether the first column of a matrix names its rows."""
    cells = body.column(0)
    is_id = is_named_key(body, 0) or kind_of(cells[0]) != "number" or len(cells) > 4
    return is_index(body) or (is_id and flags_in([cells]) is None and are_distinct(cells))


def is_index(body: Sample) -> bool:
    """Whether the first column is the nameless one that pandas and R write."""
    return len(body.header) > 1 and body.header[0] in ("", "Unnamed: 0")


def is_named_key(body: Sample, at: int) -> bool:
    return role_of(body.names[at]) in KEYS


def has_named_ids(body: Sample) -> bool:
    return is_named_key(body, 0) and are_distinct(body.column(0))


def count_leading(body: Sample, least: int) -> int:
    """How many columns of ids, dates and counts come before the items: `least` or more."""
    if (slot := first_slot(body.header)) is not None:
        return max(slot, least)
    if len(body.header) > 1:
        *before, last = body.header
        if "item" not in map(role_of, before) and (role_of(last) == "item" or names_baskets(last)):
            least = max(least, len(before))
        if is_index(body) or has_named_ids(body):
            least = max(least, 1)
    if _rises(body.column(0)) and _rises(body.column(1)) and is_count(body, 2):
        return max(least, _MOST_LEADING)
    while least < _MOST_LEADING and (is_count(body, least) or _is_id(body, least)):
        least += 1
    return least


def is_count(body: Sample, at: int) -> bool:
    """Whether a column says how many items follow it."""
    cells, counts = body.column(at), [str(len(items)) for items in body.items(at + 1)]
    if at == 2 and cells == counts and body.column(0) == body.column(1):
        return True  # IBM's ids agree, as two items would not, so one row is enough.
    if sum(map(str.__eq__, cells, counts)) < 0.9 * len(cells) or set(counts) <= {"1"}:
        return False
    return len(cells) > 1 and (_stands_out(body, at) or (len(cells) >= 5 and len(set(counts)) > 1))


def is_row_number(body: Sample, at: int) -> bool:
    """Whether a column rises as 1, 2, 3 or T100, T200 do, and as years and skus would not."""
    cells = body.column(at)
    return _rises(cells) and (cells[0] in ("0", "1") or usual_family(cells) not in (None, "number"))


def may_be_id(body: Sample, at: int) -> bool:
    """Whether a column is unlike the items after it, without being clearly an id."""
    cells = body.column(at)
    if _stands_out(body, at):
        return len(cells) == 1 or (len(cells) >= 5 and len(set(cells)) > 1)
    after = Counter(item for items in body.items(at + 1) for item in items)
    is_apart = 1 < len(after) < after.total() / 3 and after.keys().isdisjoint(cells)
    return len(cells) >= 20 and are_distinct(cells) and is_apart


def mark_after_ids(body: Sample) -> str | None:
    """What joins an id to the first item of each row, as in `T1: tea, jam`."""
    for mark in ": ":
        parts = [cell.partition(mark) for cell in body.column(0)]
        are_joined = all(kind_of(item.strip()) != "missing" for *_, item in parts)
        if are_joined and len(parts) > 2 and _rises([key.strip() for key, *_ in parts]):
            return mark
    return None


def is_table(body: Sample, n_leading: int, insists: bool) -> bool:
    """Whether the columns after the leading ones are fields. The caller `insists` on baskets."""
    rows, header, n_fields = body.items(n_leading), body.header, body.width - n_leading
    is_named = len(header) > 1 and first_slot(header) is None
    keys = [at for at in range(min(len(header), COLUMNS_JUDGED)) if is_named_key(body, at)]
    if is_named and keys and not any(are_distinct(body.column(at)) for at in keys):
        return bool(body.width) or len(header) == 2
    if n_fields < 2:  # One item after each id is as likely one line of an order.
        return bool(body.width and n_leading and (is_named or not header))
    if not (insists or header) and (_marks_columns(body) or (not n_leading and _are_ratings(body))):
        return True
    if not is_named and len({*map(tuple, rows)}) < 3:
        return False
    if differ_in_kind(body, n_leading) or (n_fields <= _NARROW and _stands_out(body, n_leading)):
        return True
    if insists:
        return is_named and _are_order_lines(rows)
    if 2 * sum(not are_distinct([*filter(as_flag, row)]) for row in rows) > len(rows):
        return True
    is_padded = len({*map(len, rows)}) > 1 and all(all(row[: extent(row)]) for row in body.rows)
    if is_padded or is_named:
        return is_named and not (is_padded and are_mixed(rows))
    return n_fields <= _NARROW and _are_order_lines(rows)


def differ_in_kind(body: Sample, n_leading: int) -> bool:
    """Whether a column of whole numbers, decimals or dates stands beside one of another kind."""

    def kind(cells: list[str]) -> str | None:
        if (family := usual_family(cells)) == "number":
            return "whole" if 2 * sum(map(str.isdecimal, cells)) > len(cells) else "decimal"
        return family if family == "date" else None if "number" in map(kind_of, cells) else "text"

    places = range(n_leading, min(body.width, COLUMNS_JUDGED))
    columns = ([*filter(as_flag, body.column(at))] for at in places)
    return len({kind(cells) for cells in columns if 2 * len(cells) > len(body.rows)} - {None}) > 1


def are_distinct(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells)


def _has_gap_or_repeat(row: Row) -> bool:
    """A basket seldom has either."""
    return len(set(row) - {""}) < extent(row)


def _marks_columns(body: Sample) -> bool:
    """Whether the first row could name the columns, and the others put marks under some."""
    first, *others = body.rows
    is_full = body.regularity == 1 and all(first[1 : body.width])
    is_new = all(map({*filter(None, first)}.isdisjoint, others))
    return is_full and is_new and any(map(_has_gap_or_repeat, others))


def _are_ratings(body: Sample) -> bool:
    """Whether the rows are written as those of MovieLens are, such as `1::701::2`."""
    return body.sep == "::" and len(body.rows) > 1 and usual_family(body.column(0)) == "number"


def _is_id(body: Sample, at: int) -> bool:
    cells = body.column(at)
    if len(cells) < 2 or not all(cells) or not (family := usual_family(cells)):
        return False
    if _stands_out(body, at):
        return family == "date" or _rises(cells) or (are_distinct(cells) and len(cells) >= 6)
    # Among items of its own kind, an id counts up by one, and they do not as in `1 2`, `2 3`.
    numbers, following = _numbers(cells), [*filter(None, body.column(at + 1))]
    is_counter = len(numbers) >= 8 and _rises(cells) and numbers[-1] - numbers[0] < len(cells)
    return is_counter and not _rises(following)


def _stands_out(body: Sample, at: int) -> bool:
    """Whether a column holds numbers, dates or codes, and the cells after it do not."""
    family = usual_family(body.column(at))
    after = {item for items in body.items(at + 1) for item in items} if family else ()
    return 10 * sum(family_of(item) == family for item in after) < len(after)


def _are_order_lines(rows: list[Row]) -> bool:
    """Whether keys come in runs, or some column has values that repeat there and only there."""
    columns = [*map(list, zip(*rows, strict=False))]
    if len(columns) < 2 or "=" in rows[0][0]:
        return False
    are_numbers = usual_family(columns[0]) == "number"
    runs = [key for key, _ in groupby(columns[0])]
    is_grouped = len(rows) >= 8 and are_distinct(runs) and 2 < len(runs) <= 0.7 * len(rows)
    if are_numbers and is_grouped and not all(map(_rises, rows)):
        return True
    may_collide = are_numbers and len(rows) >= 20  # Only among numbers can a key equal an item.
    for at, cells in enumerate(columns):
        own, others = set(cells), {cell for row in rows for cell in row[:at] + row[at + 1 :]}
        is_apart = 2 * len(own & others) <= len(own) if may_collide else own.isdisjoint(others)
        repeats = 2 < len(own) <= 0.8 * len(rows) and (are_numbers or len(rows) >= 10)
        if is_apart and (repeats or (may_collide and not _rises(cells))):
            return True
    return False


def _numbers(cells: list[str]) -> list[int]:
    return [parts[1] for cell in cells if (parts := numbered(cell))]


def _rises(cells: list[str]) -> bool:
    numbers = _numbers(cells)
    return len(numbers) == len(cells) and all(a < b for a, b in pairwise(numbers))
