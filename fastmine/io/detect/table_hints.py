"""The options that would read a table that was given as baskets, the likeliest first."""

import re

from fastmine.data.names import some_of
from fastmine.errors import InputError
from fastmine.ingest.cells import KEYS, as_flag, flags_in, names_baskets, role_of, usual_family
from fastmine.io.detect.columns import are_distinct, differ_in_kind, has_named_ids, is_index
from fastmine.io.detect.outcome import Reading
from fastmine.io.hints import Hint, advice, doubt
from fastmine.io.sample import Sample

_WIDEST_UNNAMED = 6  # A wider table has order lines only if a name says so.


def table_doubt(table: Reading, lines: Reading) -> InputError:
    """The refusal of what would be these basket `lines`, and looks like this `table`."""
    body = table.body if table.body.rows else lines.body
    hints = _as_table(body)
    if table.is_guess:
        bare = Reading(table.sample, table.n_titles).body
        named = [(given | {"header": True}, case) for given, case in hints]
        given, case = _as_table(bare)[0]
        unnamed = [(given | {"header": False}, f"there is no header and {case}")]
        hints = unnamed + named if re.search(r"\d{3}", body.header[0]) else named + unnamed
    if not (body.header and differ_in_kind(body, lines.n_leading)):
        as_lines = {"skip_columns": lines.n_leading, "header": bool(lines.body.header)}
        hints.append((as_lines, "its rows are baskets after all"))
    seen = "the columns" if body.header else "no header and rows such as"
    return InputError(
        f"{body.name} looks like a table with {seen} {some_of(body.header or body.rows[-1], 8)}"
        f"{_stray_among_flags(body)}. {advice(*hints)} Order lines are read by naming their "
        "columns with basket= and item=."
    )


def item_column_doubt(body: Sample, at: int) -> InputError:
    """The caller named the column of items, and nothing shows where a basket ends."""
    cells, key = [*filter(None, body.column(at))], _key_column(body, at)
    hints: list[Hint] = [({"item_sep": _mark_in(cells) or ","}, "each cell holds a whole basket")]
    if key is not None and not are_distinct(body.column(key)):
        hints.insert(0, ({"basket": _name(body, key)}, "each row is one item of an order"))
    seen = f"{body.name} has cells such as {some_of(cells[:3])} in column {body.names[at]!r}"
    return doubt(f"{seen}, and no basket= names the column of orders.", *hints)


def _as_table(body: Sample) -> list[Hint]:
    hints = _as_matrix(body) or _as_order_lines(body)
    if len(body.names) > 2 or not hints:
        options = {"layout": "attributes"} | ({"skip_columns": 1} if has_named_ids(body) else {})
        hints.append((options, "each cell is to be an item, with its column's name"))
    return hints


def _as_matrix(body: Sample) -> list[Hint]:
    """After a few columns of ids, the others hold flags, or counts of which many are zero."""
    columns = [[*map(as_flag, body.column(at))] for at in range(len(body.names))]

    def is_part(at: int) -> bool:
        are_counts = all(not cell or cell.replace(".", "").isdecimal() for cell in {*columns[at]})
        is_id = are_distinct(columns[at]) and len(body.rows) > 4 and not at
        is_other = is_id or role_of(body.names[at]) in (*KEYS, "item")
        return flags_in([columns[at]]) is not None or (are_counts and not is_other)

    start = max((at + 1 for at in range(len(columns)) if not is_part(at)), default=0)
    are_sparse = [4 * (c.count("") + c.count("0")) >= len(c) for c in columns[start:]]
    are_flags = bool(flags_in(columns[start:]))
    if len(are_sparse) <= max(start, 1) or (
        not are_flags and 2 * sum(are_sparse) < len(are_sparse)
    ):
        return []
    layout, verb = ("onehot", "marks") if are_flags else ("counts", "counts")
    return [({"layout": layout, "skip_columns": start}, f"each column {verb} an item")]


def _as_order_lines(body: Sample) -> list[Hint]:
    roles = [*map(role_of, body.names)]
    key = _key_column(body, roles.index("item") if "item" in roles else None)
    if key is None or len(roles) < 2:
        return []
    keys = body.column(key)
    if len(roles) > _WIDEST_UNNAMED and "item" not in roles and are_distinct(keys):
        return []
    families = [usual_family(body.column(at)) for at in range(len(roles))]

    def unlikeness_to_items(at: int) -> tuple[bool, ...]:
        is_other = bool(roles[at]) or families[at] == "date" or len({*body.column(at)}) < 2
        varies = len({*zip(keys, body.column(at), strict=True)}) > 0.9 * len(keys)  # In an order.
        return at == key, roles[at] != "item", is_other, not varies, families[at] == "number"

    at = min(range(len(roles)), key=unlikeness_to_items)
    basket, item = _name(body, key), _name(body, at)
    case = f"each row is one item of an order, such as {body.column(at)[0][:40]!r}"
    hints: list[Hint] = [({"basket": basket, "item": item}, case)]
    if roles[key] == "customer" and "date" in families:
        visit = [basket, _name(body, families.index("date"))]
        hints.append(({"basket": visit, "item": item}, "an order is a customer's day"))
    if are_distinct(keys) and (mark := _mark_in(body.column(at))):
        whole: Hint = {"item": item, "item_sep": mark}, "each such cell holds a whole basket"
        hints.insert(0 if names_baskets(body.names[at]) else len(hints), whole)
    return hints


def _key_column(body: Sample, item: int | None) -> int | None:
    """The column that tells orders apart, by its name or else by its ids."""
    places = [at for at in range(is_index(body), len(body.names)) if at != item]
    named = [(KEYS.index(role), at) for at in places if (role := role_of(body.names[at])) in KEYS]
    ids = [at for at in places if usual_family(body.column(at)) not in (None, "date")]
    repeated = [at for at in ids if not are_distinct(body.column(at))]
    if named:  # A bare `id` that never repeats numbers the lines, if another key follows it.
        rank, at = min(named)
        is_followed = at + 1 in repeated and at + 2 < len(body.names)
        numbers_lines = KEYS[rank] == "id" and are_distinct(body.column(at))
        return at + (numbers_lines and is_followed and not role_of(body.names[at + 1]))
    if len(places) > _WIDEST_UNNAMED:
        return None
    return next(iter(repeated or ids or (places if len(places) <= 2 else ())), None)


def _name(body: Sample, at: int) -> str | int:
    """The name of a column if it can be typed and means only that one, or else its position."""
    name = body.header[at] if at < len(body.header) else ""
    return name if name and name.isprintable() and body.header.count(name) == 1 else at


def _mark_in(cells: list[str]) -> str | None:
    return next((mark for mark in "\t;|, " if any(mark in cell for cell in cells)), None)


def _stray_among_flags(body: Sample) -> str:
    """A remark on the first cell that keeps a table from being one-hot, if few do."""
    cells = [pair for row in body.rows for pair in [*zip(body.header, row, strict=False)][1:]]
    strays = [pair for pair in cells if flags_in([[pair[1]]]) is None]
    if not strays or 20 * len(strays) > len(cells):
        return ""
    return f" (one-hot, were it not for {strays[0][1]!r:.40} under {strays[0][0]!r})"
