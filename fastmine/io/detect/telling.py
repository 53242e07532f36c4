"""Telling what a reading leaves out, and where the rest of a file speaks against it."""

import numpy as np

from fastmine.data import arrow
from fastmine.data.baskets import Baskets
from fastmine.data.matrix import ItemMatrix, occurrences
from fastmine.data.names import some_of
from fastmine.ingest.cells import MISSING_WORDS, names_baskets
from fastmine.io.account import Account
from fastmine.io.detect import Detector, columns
from fastmine.io.detect.headings import line_of
from fastmine.io.detect.outcome import Reading
from fastmine.io.detect.separators import PUNCTUATION, are_mixed, find_item_sep
from fastmine.io.hints import advice, doubt
from fastmine.io.read_options import MATRICES
from fastmine.io.sample import SAMPLE_ROWS, Row


def tell(given: Detector, reading: Reading, account: Account) -> None:
    """Account for the rows above the data, and for the columns before the items."""
    sample, body = reading.sample, reading.body
    if reading.is_empty:
        account.skipped("empty files skipped", 1)
        return
    account.found(sample.name, str(reading))
    account.dropped("title rows skipped", reading.n_titles + reading.has_units)

    def warn(what: str, at: int, options: dict[str, object]) -> None:
        seen = f"{sample.name}, line {sample.lines[at]}: skipped {line_of(sample, at)} as {what}."
        account.warn(f"{seen} {advice((options, 'it is data'))}" if options else seen, what)

    if reading.n_titles and reading.header is None:
        warn("a title", 0, {"skip_rows": sample.lines[0] - 1, "header": False})
    if reading.is_guess and reading.layout == "baskets":
        warn("a header", reading.n_titles, {"header": False})
    if reading.has_units:
        warn("a row of units", reading.n_titles + 1, {})
    if reading.layout == "baskets" and (padding := _padding(body.rows)):
        account.warn(
            f"{body.name}: read {padding!r} as an item, though it seems to pad the rows. Save the "
            "file with empty cells there, or exclude that item.",
            "padding",
        )
    if given.baskets is None or given.baskets.skip_columns is not None or not body.rows:
        return
    for at in set(range(reading.n_leading)) - set(given.positions(body)):
        is_named = body.header and (reading.layout != "counts" or columns.is_named_key(body, at))
        if not (is_named or columns.is_count(body, at) or columns.is_row_number(body, at)):
            hints = ({"skip_columns": reading.n_leading}, "so"), ({"skip_columns": at}, "not")
            seen = f"{body.name}: took the column with {some_of(body.column(at)[:3])} for ids."
            account.warn(f"{seen} {advice(*hints)}", "ids")


def _padding(rows: list[Row]) -> str | None:
    """A word for a missing value that ends a row twice over, as R's NA does."""
    ends = (row[-1] for row in rows if row[-1] in MISSING_WORDS and row[-2:-1] == row[-1:])
    return next(ends, None)


def review(given: Detector, reading: Reading, baskets: Baskets, account: Account) -> None:
    """Check the `reading` of the first file against the baskets of all rows."""
    options, sample, matrix = given.options, reading.sample, baskets.matrix
    if not (given.baskets and arrow.is_text(matrix.labels.type)) or reading.item_sep:
        return
    is_lines = reading.layout == "baskets"
    if is_lines and options.sep is None and sample.sep == " ":
        _check_marks(reading, matrix)
    is_free = given.baskets.item_sep is None and given.baskets.layout in ("auto", "baskets")
    if is_free and not (is_lines and options.sep) and len(matrix.codes) <= len(matrix):
        _check_single_items(given, reading, matrix, account)
    is_open = options.header is None and options.skip_rows is None and not reading.n_above
    if is_lines and is_open and baskets.groups is None:
        _check_first_row(sample.name, matrix, account)


def _check_marks(reading: Reading, matrix: ItemMatrix) -> None:
    """Spaces were taken to separate because the first rows had no other mark."""
    text, seen = arrow.to_bytes(matrix.labels)[1].tobytes(), "".join(reading.sample.cells)
    for mark in PUNCTUATION:
        if mark.encode() in text and mark not in seen:
            raise doubt(
                f"{reading.sample.name} starts with lines that only spaces divide, but later "
                f"lines hold {mark!r}.",
                ({"sep": mark}, "that separates the items"),
                ({"sep": " "}, "spaces do"),
            )


def _check_single_items(
    given: Detector, reading: Reading, matrix: ItemMatrix, account: Account
) -> None:
    """If no basket has two items, each may be a whole basket that nothing has split."""
    if reading.layout in MATRICES or matrix.lengths.max(initial=0) != 1:
        return
    labels = matrix.labels[:: len(matrix.labels) // SAMPLE_ROWS + 1].to_pylist()
    labels = [label for label in labels if label not in given.known_items]
    is_table = reading.layout == "table"
    may_be_several = not is_table or any(map(names_baskets, reading.body.header))
    marks = [mark for mark in " :~^/" if are_mixed([label.split(mark) for label in labels])]
    sep = find_item_sep(labels, "")
    if not (mark := sep or (may_be_several and len(labels) > 1 and next(iter(marks), None))):
        return
    seen = f"Every basket has one item, such as {max(labels, key=len)[:60]!r}."
    is_line = not (is_table or reading.n_leading or sep)
    option = "sep" if is_line else "item_sep"
    hints = ({option: mark}, "that is several"), ({"item_sep": False}, "it is one")
    if sep and not is_table:
        raise doubt(seen, *hints)
    account.warn(f"{seen} {advice(*hints)}")


def _check_first_row(name: str, matrix: ItemMatrix, account: Account) -> None:
    """A title cannot be told from a rare basket, unless no other basket is as rare."""
    is_shared = occurrences(matrix.codes, len(matrix.labels)) > 1
    first = matrix.codes[: matrix.offsets[1]]
    if len(matrix) < 20 or is_shared[first].any():
        return
    n_shared = np.diff(np.append(0, is_shared[matrix.codes].cumsum())[matrix.offsets])
    if np.count_nonzero(n_shared == 0) <= 1 + len(matrix) // 20:
        items = some_of(arrow.take(matrix.labels, first).to_pylist())
        hints = ({"header": True}, "it is a title or a header"), ({"header": False}, "it is not")
        seen = f"{name} starts with {items}, which no other basket holds. It was read as a basket."
        account.warn(f"{seen} {advice(*hints)}")
