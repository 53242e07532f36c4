"""Deciding how a file is read, from its first rows. Four rules hold throughout.

1. An option that was given is obeyed, and nothing is guessed on top of it.
2. A file's signature and extension outrank statistics about its words.
3. Where two readings are plausible, the file is refused with the options for each.
4. Whatever a reading leaves out is told.

The separator is settled first, then the heading, the layout and the leading columns. Evidence
against a row or a column is a `Sign`, to which `Reading.weigh` applies the last two rules.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from fastmine.data.names import some_of
from fastmine.errors import InputError
from fastmine.ingest.cells import flags_in, kind_of
from fastmine.io.detect import columns, headings
from fastmine.io.detect.outcome import Given, Reading, Sign
from fastmine.io.detect.separators import find_item_sep, find_split
from fastmine.io.detect.table_hints import as_order_lines, table_doubt
from fastmine.io.hints import doubt
from fastmine.io.read_options import MATRICES, BasketOptions, position_of
from fastmine.io.sample import SAMPLE_BYTES, Sample, extent, take_sample
from fastmine.io.text import MAX_LINE_BYTES, Text

_CONCLUSIVE_ROWS = 8


def detect(text: Text, suffix: str, given: Given) -> Reading:
    """The one plausible reading of a text."""
    before, baskets = given.previous, given.baskets
    if before and before.header and baskets:
        start = take_sample(text, before.sample.sep, most_rows=_CONCLUSIVE_ROWS)
        if start.rows[:1] == [before.header]:  # More of the same table needs no other evidence.
            if baskets.columns.basket and before.layout == "table":
                return _read(start, given)
            is_matrix = before.layout in MATRICES and before.body.rows and not before.has_units
            if is_matrix or not start.rows[1:]:
                return replace(before, sample=start, n_titles=0, has_units=False, warnings={})
    head, split = text.peek(SAMPLE_BYTES), cache(partial(take_sample, text))
    head = head if b"\n" in head.strip() else text.peek(MAX_LINE_BYTES)
    return _stable_reading(split, head, suffix, given)


def _stable_reading(
    split: Callable[[str], Sample], head: bytes, suffix: str, given: Given
) -> Reading:
    """Refused if the file is read otherwise without its last row, and is not refused then."""
    reading = _read(find_split(split, head, suffix, given), given)
    if not (given.baskets and reading.sample.is_whole and reading.sample.rows[1:]):
        return reading

    def shorter(sep: str) -> Sample:
        return split(sep).but_last

    try:
        other = _read(find_split(shorter, head, suffix, given), given)
        if other.baskets == reading.baskets[: len(other.baskets)]:
            return reading
        _stable_reading(shorter, head, suffix, given)
    except InputError:
        return reading
    pairs = (reading, other), (other, reading)
    hints = ((one.options_unlike(rival), f"it is {one}") for one, rival in pairs)
    raise doubt(f"{reading.sample.name} has too few rows to show how it is to be read.", *hints)


def detect_columns(sample: Sample, given: Given) -> Reading:
    """The reading of a format with columns of its own, whose names are the first row."""
    reading = Reading(sample, header=sample.rows[0])
    if given.baskets and given.baskets.columns.item is None:
        return _as_lines(reading, given, given.baskets)
    return _as_table(reading, given)


def _read(sample: Sample, given: Given) -> Reading:
    if not sample.rows:
        return Reading(sample)
    if given.baskets is None or given.baskets.columns.item is not None:
        return _as_table(headings.table_heading(sample, given), given)
    if matrix := _as_matrix(sample, given, given.baskets):
        return matrix
    heading = headings.basket_heading(sample, given)
    reading = _as_lines(heading, given, given.baskets)  # That it is a table would say more.
    headings.refuse_guess(heading)
    return reading


def _as_table(reading: Reading, given: Given) -> Reading:
    body, baskets = reading.body, given.baskets
    if not given.names and (given.wanted or "number" in map(kind_of, body.header)):
        headings.refuse_guess(reading)
    if baskets is None or not body.rows:
        return reading
    if baskets.item_sep is not None or baskets.columns.basket:
        return replace(reading, item_sep=baskets.item_sep or None)
    at = position_of(baskets.columns.item, body.names, body.name)
    cells = [*filter(None, body.column(at))]
    item_sep = find_item_sep(cells, body.names[at], is_given=True)
    if item_sep := item_sep or (given.previous.item_sep if given.previous else None):
        return replace(reading, item_sep=item_sep)
    seen = f"{body.name} has cells such as {some_of(cells[:3])} in column {body.names[at]!r}"
    raise doubt(f"{seen}, and no basket= names the column of orders.", *as_order_lines(body, at))


def _as_matrix(sample: Sample, given: Given, baskets: BasketOptions) -> Reading | None:
    is_asked, n_skipped = baskets.layout in MATRICES, baskets.skip_columns
    may_be_flags = given.wanted or flags_in([sample.rows[-1][-2:]]) is not None
    if not (is_asked or (baskets.layout == "auto" and n_skipped != 0 and may_be_flags)):
        return None
    layout, table = baskets.layout if is_asked else "onehot", headings.table_heading(sample, given)
    reading, body = replace(table, layout=layout, n_leading=int(n_skipped or 0)), table.body
    named = given.positions(body) if body.header else []
    if n_skipped is None and body.rows and 0 not in named:
        reading = _without(reading, [columns.sign_of_row_names(body, layout == "counts")])
    others = {*range(reading.n_leading), *named}
    is_as_wide = body.rows and len(body.rows[0]) >= extent(body.header)
    return reading if is_asked or (is_as_wide and columns.are_flags(body, others)) else None


def _as_lines(reading: Reading, given: Given, baskets: BasketOptions) -> Reading:
    body, n_skipped, known = reading.body, baskets.skip_columns, given.known_items
    if not body.rows:
        return replace(reading, layout="baskets")
    if n_skipped is None and len(body.rows) < _CONCLUSIVE_ROWS and not body.header:
        is_known = known.issuperset(body.column(0))
        n_skipped = given.previous.n_leading if given.previous else 0 if is_known else None
    n_named = max(given.positions(body), default=-1) + 1
    if n_skipped is None:
        signs = columns.signs_of_leading(body, n_named)
    else:
        signs = [Sign.SURE] * max(n_named, int(n_skipped))
    n_leading = next((at for at, sign in enumerate(signs) if sign < Sign.LIKELY), len(signs))
    item_sep, rows = baskets.item_sep, body.items(n_leading)
    is_one_cell = max(map(len, rows)) == 1 and extent(body.header) <= n_leading + 1
    if item_sep is None and is_one_cell and (body.header or n_leading or not given.options.sep):
        cells = [cell for row in rows for cell in row if cell not in known]
        item_sep = find_item_sep(cells, body.names[n_leading])
    reading = replace(reading, layout="baskets", n_leading=n_leading, item_sep=item_sep or None)
    if n_skipped is None and not (item_sep and is_one_cell):
        if not (n_leading or given.options.sep):
            columns.refuse_joined_ids(body)
        if columns.is_table(body, n_leading, insists=baskets.layout == "baskets"):
            is_text = bool(body.sep)
            table = headings.table_heading(reading.sample, given) if is_text else reading
            raise table_doubt(table, reading)
    return _without(reading, signs) if signs else reading


def _without(reading: Reading, signs: list[Sign]) -> Reading:
    """`reading` without the leading columns that have these signs. The weakest decides."""
    at = signs.index(min(signs))
    seen = f"the column with {some_of(reading.body.column(at)[:3])}"
    return replace(reading, n_leading=at).weigh(signs[at], seen, "ids", n_leading=len(signs))
