"""Telling lines of baskets from tables, and their items from whatever else the lines hold.

Each rule here has evidence that an ordinary basket file does not give by chance. With less than
that, a doubtful file is refused with the option that settles it.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise

from fastmine.data.names import some_of
from fastmine.errors import InputError
from fastmine.ingest.cells import (
    as_flag,
    differ_in_kind,
    family_of,
    is_flag,
    kind_of,
    names_items,
    names_key,
    numbered,
    usual_family,
)
from fastmine.io.dialect import Row
from fastmine.io.headers import extent, first_slot
from fastmine.io.item_cells import separator_in

_MOST_LEADING = 3  # IBM's generator writes a customer, a basket and a count.
_NARROW = 4  # With no header, only a table this narrow is known by its repeats.
_NO_FLAG = {"", "na", "nan", "n/a", "null"}
_FLAG_SPELLINGS = (
    {"0", "1", "true", "false"},
    {"t", "f", "?"},
    {"yes", "no"},
    {"y", "n"},
    {"x"},
)


@dataclass(frozen=True)
class Lines:
    """The sample of a file that may hold one basket per line."""

    name: str
    header: Row | None
    rows: list[Row]

    def column(self, position: int) -> list[str]:
        return [row[position] if position < len(row) else "" for row in self.rows]

    def items(self, n_leading: int) -> list[Row]:
        return [list(filter(None, row[n_leading:])) for row in self.rows]

    def item_sep(self, n_leading: int) -> str | None:
        """What separates the items, if each basket is held in one cell."""
        baskets = self.items(n_leading)
        if any(len(basket) > 1 for basket in baskets):
            return None
        name = self.header[-1].lower() if self.header else ""
        is_plural = names_items(name) and name.endswith(("s", "list"))
        sep = separator_in([basket[0] for basket in baskets if basket], are_baskets=is_plural)
        return None if sep == " " and not n_leading and not self.header else sep

    @property
    def width(self) -> int:
        """The number of columns, or 0 if the rows are ragged."""
        width, count = Counter(map(len, self.rows)).most_common(1)[0] if self.rows else (0, 0)
        usual = (row for row in self.rows if len(row) == width)
        return max(map(extent, usual), default=0) if count >= 0.9 * len(self.rows) else 0

    def _stray_among_flags(self) -> str:
        """A remark on the first cell that keeps a table from being one-hot, if few do."""
        rows = [list(zip(self.header or [], row, strict=False))[1:] for row in self.rows]
        strays = [pair for row in rows for pair in row if not is_flag(pair[1])]
        if not strays or 10 * len(strays) > sum(map(len, rows)):
            return ""
        return f" (one-hot, were it not for {strays[0][1]!r:.40} under {strays[0][0]!r})"

    def table_error(self) -> InputError:
        if self.header:
            keys = [name for name in self.header if names_key(name)]
            items = [name for name in self.header if names_items(name)]
            seen = f"a table with the columns {some_of(self.header, 8)}"
            seen += self._stray_among_flags()
            hint = f" (perhaps basket={keys[0]!r}, item={items[0]!r})" if keys and items else ""
        else:
            seen = f"a table with no header and rows such as {some_of(self.rows[-1], 8)}"
            hint = " (by position, as in basket=0, item=1)"
        return InputError(
            f"{self.name} looks like {seen}, not like one basket per line. For order lines, name "
            f"the columns with basket= and item={hint}. For other tables, give layout='onehot' or "
            "layout='attributes'. If every column holds items, give skip_columns=0."
        )


def is_onehot(lines: Lines) -> bool:
    """Whether all cells are flags, apart from the header and a first column of ids."""
    if not lines.rows or len({len(row) for row in lines.rows}) > 1:
        return False
    start = int(has_id_column(lines))
    rows = [row[start:] for row in lines.rows]
    flags = {as_flag(cell) for cell in {cell for row in rows for cell in row}} - _NO_FLAG
    if len(rows[0]) < 2 or not flags or not any(flags <= words for words in _FLAG_SPELLINGS):
        return False
    header = lines.header or []
    is_named = any(kind_of(name) != "number" for name in header[start:])
    if is_named and flags <= _FLAG_SPELLINGS[0]:
        return not (any(map(names_key, header)) and names_items(header[-1]))
    # No basket has a gap or a repeat, yet a row of three flags must.
    has_repeats = any(len(set(row[: extent(row)]) - {""}) < extent(row) for row in rows)
    return has_repeats and (lines.header is not None or len(rows) > 1 < len(rows[0]) - 1)


def has_id_column(lines: Lines) -> bool:
    """Whether the first column of a one-hot table names the rows."""
    cells = lines.column(0)
    if lines.header and (not lines.header[0] or lines.header[0] == "Unnamed: 0"):
        return True
    is_flags = any({*map(as_flag, cells)} - _NO_FLAG <= words for words in _FLAG_SPELLINGS)
    is_named = any(map(names_key, (lines.header or [])[:1]))
    are_ids = is_named or ("-" not in {cell[:1] for cell in cells} and len(cells) > 2)
    return not is_flags and are_ids and _are_distinct(cells)


def count_leading(lines: Lines, least: int, insists: bool) -> int:
    """How many columns come before the items: `least` or more. A table is refused.

    `insists` says that the caller has called these lines baskets.
    """
    header = lines.header or []
    if (slot := first_slot(header)) is not None:
        return max(slot, least)
    is_keyed = len(header) > 1 and names_key(header[0]) and _are_distinct(lines.column(0))
    n_leading = max(least, int(is_keyed or (len(header) > 1 and not header[0])))
    if len(header) > 1 and names_items(header[-1]) and not any(map(names_items, header[:-1])):
        n_leading = max(n_leading, len(header) - 1)
    while n_leading < _MOST_LEADING and _is_leading(lines, n_leading):
        n_leading += 1
    if lines.rows and (
        _is_named_table(lines, n_leading, insists)
        if len(header) > 1
        else _is_unnamed_table(lines, n_leading, insists)
    ):
        raise lines.table_error()
    if not lines.rows and len(header) > 1 and not insists:
        raise lines.table_error()
    if _may_be_id(lines, n_leading):
        raise InputError(
            f"{lines.name} has a column with {some_of(lines.column(n_leading)[:3])} and so on, "
            f"which does not look like the items after it. Give skip_columns={n_leading + 1} if "
            f"it holds ids, or skip_columns={n_leading} if it holds items."
        )
    return n_leading


def id_column(lines: Lines, n_leading: int) -> int | None:
    """The first leading column that tells the lines apart."""
    positions = (at for at in range(n_leading) if not _is_count(lines, at))
    return next((at for at in positions if _are_distinct(lines.column(at))), None)


def _is_leading(lines: Lines, position: int) -> bool:
    cells = lines.column(position)
    if len(cells) < 2 or not all(cells) or not any(lines.items(position + 1)):
        return False
    if _is_count(lines, position):
        return True
    if not usual_family(cells):
        return False
    if _stands_out(lines, position):
        is_scattered = _are_distinct(cells) and len(cells) >= 6
        return usual_family(cells) == "date" or _rises(cells) or is_scattered
    numbers = _numbers(cells)
    is_counter = len(numbers) >= 8 and numbers[-1] - numbers[0] == len(cells) - 1
    return is_counter and _rises_alone(lines, position)


def _rises_alone(lines: Lines, position: int) -> bool:
    """Whether a column rises while the items after it do not, as they would in `1 2`, `2 3`."""
    following = list(filter(None, lines.column(position + 1)))
    is_followed = _rises(following) and not _is_count(lines, position + 2)
    return _rises(lines.column(position)) and not is_followed


def _is_count(lines: Lines, position: int) -> bool:
    cells = lines.column(position)
    if not all(cell.isdecimal() for cell in cells):
        return False
    counts = [str(len(items)) for items in lines.items(position + 1)]
    if sum(map(str.__eq__, cells, counts)) < 0.9 * len(cells) or set(counts) <= {"1"}:
        return False
    return _stands_out(lines, position) or (len(cells) >= 5 and len(set(counts)) > 1)


def _may_be_id(lines: Lines, position: int) -> bool:
    cells = lines.column(position)
    if len(cells) < 5 or len(set(cells)) < 3 or not all(cells):
        return False
    if usual_family(cells) and _stands_out(lines, position):
        return usual_family(cells) == "number" or not lines.width
    if len(cells) < 20 or not _are_distinct(cells):
        return False
    after = Counter(item for items in lines.items(position + 1) for item in items)
    is_apart = 1 < len(after) < after.total() / 3 and after.keys().isdisjoint(cells)
    return is_apart or _rises_alone(lines, position)


def _is_named_table(lines: Lines, n_leading: int, insists: bool) -> bool:
    header = lines.header or []
    keys = [set(lines.column(at)) for at, name in enumerate(header) if names_key(name)]
    is_keyed = any(len(key) == len(lines.rows) for key in keys)
    if lines.item_sep(n_leading):
        return bool(keys) and not is_keyed and len(header) > 2
    if any(extent(row) > len(header) for row in lines.rows):
        return bool(keys) and not is_keyed and len(header) == 2
    if extent(header) - n_leading < 2 or (keys and not is_keyed):
        return True
    if _has_mixed_columns(lines, n_leading):
        return True
    if insists:
        return _is_unnamed_table(lines, n_leading, insists=False)
    baskets = lines.items(n_leading)
    is_padded = len(set(map(len, baskets))) > 1 and all(
        all(row[: extent(row)]) for row in lines.rows
    )
    are_numbers = usual_family([item for basket in baskets for item in basket]) == "number"
    if _repeat_items(baskets) or (are_numbers and not is_padded):
        return True
    return not _share_items(lines, n_leading)


def _is_unnamed_table(lines: Lines, n_leading: int, insists: bool) -> bool:
    width, n_rows = lines.width, len(lines.rows)
    if width < 2 or n_rows < 2 or lines.item_sep(n_leading):
        return False
    if n_leading and width - n_leading == 1:
        return True
    if len(set(map(tuple, lines.rows))) >= 3 and _has_mixed_columns(lines, n_leading):
        return True
    rows = lines.items(n_leading)
    if insists or n_rows < 4:
        return False
    if _repeat_items(rows) and width > 2:
        return True
    if width - n_leading > _NARROW or any(len(row) < width - n_leading for row in rows):
        return False
    if n_leading:
        return n_rows >= 6 and not _share_items(lines, n_leading)
    is_apart = not _share_items(lines, 0)
    columns = [lines.column(at) for at in range(width)]
    if n_rows >= 20 and is_apart and any(map(_is_scattered_key, columns)):
        return True
    if n_rows >= 20 and _differ_in_variety(columns) and len(set(map(tuple, rows))) > 0.9 * n_rows:
        return True
    return _are_order_lines(lines, columns, is_apart)


def _are_order_lines(lines: Lines, columns: list[list[str]], is_apart: bool) -> bool:
    """Whether a first column of keys stands before items, by how the two repeat."""
    keys, items = columns[:2]
    n_rows, n_keys, n_items = len(keys), len(set(keys)), len(set(items))
    family = usual_family(keys)
    is_disjoint = set(keys).isdisjoint(items)
    are_lines = 1 < n_keys < n_rows and len(set(zip(keys, items, strict=True))) > 0.8 * n_rows
    if is_disjoint and are_lines:
        if differ_in_kind(keys, items):
            return True
        # Baskets would put some item on both sides, once both repeat this much.
        if len(columns) == 2 and n_rows >= 10 and n_keys <= 0.6 * n_rows and n_items > 2:
            return True
    if family and family != "number" and family == usual_family(items):
        return False
    # Only among numbers can a key and an item be one text. In sorted baskets each row rises.
    is_sorted = all(map(_rises, lines.rows)) and not (is_apart and n_rows >= 20)
    may_collide = family == "number" and not is_sorted
    if is_sorted and n_rows < 12 and max(_numbers(keys)) > min(_numbers(items)):
        return False
    is_possible = is_disjoint or (may_collide and (is_apart or n_rows >= 12))
    return is_possible and _comes_in_orders(lines, keys, n_rows)


def _repeat_items(baskets: list[Row]) -> bool:
    return 2 * sum(len(set(basket)) < len(basket) for basket in baskets) > len(baskets)


def _differ_in_variety(columns: list[list[str]]) -> bool:
    """Whether one column of numbers has far fewer values than another, as quantities do."""
    sizes = [len(set(cells)) for cells in columns if usual_family(cells) == "number"]
    return len(sizes) > 1 and 4 <= 2 * min(sizes) <= max(sizes)


def _is_scattered_key(cells: list[str]) -> bool:
    """In a large, shuffled table, no key need come twice in the sample."""
    n_keys = len(set(cells))
    return bool(usual_family(cells)) and (
        10 <= n_keys < len(cells) or (n_keys > 200 and not _rises(cells))
    )


def _comes_in_orders(lines: Lines, keys: list[str], n_rows: int) -> bool:
    """Whether each key has one run of rows, and these differ as the lines of an order do."""
    runs = [len({tuple(row) for row in run}) for _, run in groupby(lines.rows, lambda row: row[0])]
    enough = 2 if usual_family(keys) else 3
    is_grouped = len(runs) == len(set(keys)) >= enough
    return is_grouped and sum(run > 1 for run in runs) >= enough - 1 and sum(runs) > 0.8 * n_rows


def _has_mixed_columns(lines: Lines, n_leading: int) -> bool:
    """Whether a column of numbers, dates or ids stands beside one of another kind."""
    width = lines.width
    columns = [list(filter(None, lines.column(at))) for at in range(n_leading, min(width, 50))]
    families = {usual_family(cells) for cells in columns if 2 * len(cells) > len(lines.rows)}
    if len(families) < 2:
        has_decimals = {all("." in cell for cell in cells) for cells in columns if cells}
        return families == {"number"} and len(has_decimals) > 1
    kinds = [set(map(kind_of, set(cells))) for cells in columns]
    if families & {"number", "date"}:
        return "date" in families or any("number" not in kind for kind in kinds if kind)
    return width <= _NARROW and bool(usual_family(columns[0])) and _stands_out(lines, n_leading)


def _share_items(lines: Lines, n_leading: int) -> bool:
    """Whether texts move between columns, as the items of baskets do."""
    places = {(cell, at) for row in lines.items(n_leading) for at, cell in enumerate(row)}
    n_places = Counter(cell for cell, _ in places)
    cells = [cell for row in lines.items(n_leading) for cell in row]
    return 4 * sum(n_places[cell] > 1 for cell in cells) >= len(cells) > 0


def _stands_out(lines: Lines, position: int) -> bool:
    """Whether the cells after a column are of other families than its own."""
    family = usual_family(lines.column(position))
    after = {item for items in lines.items(position + 1) for item in items}
    if family == "date":
        return any(family_of(item) != "date" for item in after)
    return 10 * sum(family_of(item) == family for item in after) < len(after)


def _are_distinct(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells)


def _numbers(cells: list[str]) -> list[int]:
    return [parts[1] for cell in cells if (parts := numbered(cell))]


def _rises(cells: list[str]) -> bool:
    numbers = _numbers(cells)
    return len(numbers) == len(cells) and all(a < b for a, b in pairwise(numbers))
