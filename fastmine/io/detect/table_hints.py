"""The options that would read a table that was given as baskets, the likeliest first."""

import re

from fastmine.data.names import some_of
from fastmine.errors import InputError
from fastmine.ingest.cells import KEYS, as_flag, flags_in, names_baskets, role_of, usual_family
from fastmine.io.detect.columns import differ_in_kind, has_named_ids, is_index
from fastmine.io.detect.outcome import Reading
from fastmine.io.detect.separators import find_item_sep
from fastmine.io.hints import Hint, advice
from fastmine.io.sample import Sample, are_distinct

_WIDEST_UNNAMED = 6  # A wider table has order lines only if a name says so.


def table_doubt(table: Reading, lines: Reading) -> InputError:
    """The refusal of what would be these basket `lines`, and looks like this `table`."""
    body = table.body if table.body.rows else lines.body
    hints = _as_table(body)
    if table.is_guess:
        given, case = _as_table(Reading(table.sample, table.n_titles).body)[0]
        hints = [(given | {"header": True}, case) for given, case in hints]
        bare = given | {"header": False}, f"there is no header and {case}"
        hints.insert(0 if re.search(r"\d{3}", body.header[0]) else len(hints), bare)
    if not (body.header and differ_in_kind(body, lines.n_leading)):
        for header in [bool(lines.body.header)] + [False] * lines.is_guess:
            case = f"its rows are baskets, with {'a' if header else 'no'} header"
            hints.append(({"skip_columns": lines.n_leading, "header": header}, case))
    seen = "the columns" if body.header else "no header and rows such as"
    return InputError(
        f"{body.name} looks like a table with {seen} {some_of(body.header or body.rows[-1], 8)}. "
        f"{advice(*hints)} Order lines are read by naming their columns with basket= and item=."
    )


def as_order_lines(body: Sample, item: int | None = None) -> list[Hint]:
    """The likeliest columns of orders and of items, by their names or else by their cells."""
    roles, places = [*map(role_of, body.names)], range(is_index(body), len(body.names))
    families = [usual_family(body.column(at)) for at in range(len(roles))]

    def are_ids(at: int) -> bool:
        return roles[at] in KEYS or (not roles[at] and families[at] not in (None, "date"))

    def unlikeness_to_keys(at: int) -> tuple[bool, ...]:
        names = at == item or roles[at] == "item", roles[at] != "order", roles[at] != "customer"
        return *names, not are_ids(at), are_distinct(body.column(at))

    def unlikeness_to_items(at: int) -> tuple[bool, ...]:
        is_other = bool(roles[at]) or families[at] == "date" or len({*body.column(at)}) < 2
        varies = len({*zip(keys, body.column(at), strict=True)}) > 0.9 * len(keys)  # In an order.
        cells = not is_whole(at), is_other, not varies, families[at] == "number"
        return at == key, roles[at] != "item", *cells

    def is_whole(at: int) -> bool:
        """Whether each order has one row, with all its items in this column."""
        return are_distinct(keys) and bool(find_item_sep(body.column(at), body.names[at]))

    keys = body.column(key := min(places, key=unlikeness_to_keys))
    at = min(places, key=unlikeness_to_items) if item is None else item
    is_named = roles[key] in KEYS and (roles[at] == "item" or not are_distinct(keys))
    basket, name = _name(body, key), _name(body, at)
    hints: list[Hint] = []
    if at != key and (is_named or len(places) <= (_WIDEST_UNNAMED if are_ids(key) else 2)):
        case = f"each row is one item of an order, such as {body.column(at)[0][:40]!r}"
        hints.append(({"basket": basket, "item": name}, case))
    if hints and roles[key] == "customer" and "date" in families:
        visit = [basket, _name(body, families.index("date"))]
        hints.append(({"basket": visit, "item": name}, "an order is a customer's day"))
    mark = next((mark for mark in "\t;|, " if mark in "".join(body.column(at))), None)
    if item is not None or (hints and mark and are_distinct(keys)):
        whole = {"item": name, "item_sep": mark or ","}, "each such cell holds a whole basket"
        is_first = are_distinct(keys) and (item is not None or names_baskets(body.names[at]))
        hints.insert(0 if is_first or is_whole(at) else len(hints), whole)
    return hints


def _as_table(body: Sample) -> list[Hint]:
    has_ids = has_named_ids(body) and not is_index(body)
    options = {"layout": "attributes"} | ({"skip_columns": 1} if has_ids else {})
    attributes = options, "each cell is to be an item, with its column's name"
    return [*(_as_matrix(body) or as_order_lines(body)), attributes]


def _as_matrix(body: Sample) -> list[Hint]:
    """After a few columns of ids, the others hold flags, or counts of which many are zero."""
    columns, start = [[*map(as_flag, body.column(at))] for at in range(len(body.names))], 0
    for at, cells in enumerate(columns):
        are_counts = all(re.fullmatch(r"[\d.,]*", cell) for cell in {*cells})
        is_id = not at and len(cells) > 4 and are_distinct(cells)
        is_other = is_id or role_of(body.names[at]) in (*KEYS, "item")
        if (is_other or not are_counts) and flags_in([cells]) is None:
            start = at + 1
    are_sparse = [4 * (c.count("") + c.count("0")) >= len(c) for c in columns[start:]]
    layout, verb = ("onehot", "marks") if flags_in(columns[start:]) else ("counts", "counts")
    is_matrix = layout == "onehot" or 2 * sum(are_sparse) >= len(are_sparse)
    hint = {"layout": layout, "skip_columns": start}, f"each column {verb} an item"
    return [hint] if is_matrix and len(are_sparse) > max(start, 1) else []


def _name(body: Sample, at: int) -> str | int:
    """The name of a column if it can be typed and means only that one, or else its position."""
    name = body.header[at] if at < len(body.header) else ""
    return name if name and name.isprintable() and body.header.count(name) == 1 else at
