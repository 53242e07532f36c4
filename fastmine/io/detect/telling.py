"""Telling what a reading leaves out, and where the rest of a file speaks against it."""

import numpy as np

from fastmine.data import arrow, compute as pc
from fastmine.data.baskets import Baskets
from fastmine.data.matrix import ItemMatrix, occurrences
from fastmine.ingest.cells import MISSING_WORDS, names_baskets
from fastmine.io.account import Account
from fastmine.io.detect.outcome import Given, Reading, Sign
from fastmine.io.detect.separators import PUNCTUATION, are_mixed, find_item_sep
from fastmine.io.hints import advice, doubt
from fastmine.io.read_options import MATRICES
from fastmine.io.sample import SAMPLE_ROWS


def tell(reading: Reading, account: Account) -> None:
    """Account for the rows above the data, and for each guess that could be wrong."""
    sample = reading.sample
    if sample.is_empty:
        account.skipped("empty files skipped", 1)
        return
    account.found(sample.name, str(reading))
    account.dropped("title rows skipped", reading.n_titles + reading.has_units)
    for what, warning in reading.warnings.items():
        account.warn(warning, what)
    if reading.has_units:
        units = sample.line(reading.n_titles + 1)
        account.warn(f"{sample.name}: skipped {units} as a row of units.", "units")
    for row in reading.body.rows if reading.layout == "baskets" else ():
        if row[-1] in MISSING_WORDS and row[-2:-1] == row[-1:]:
            seen = f"{sample.name}: read {row[-1]!r} as an item, though it seems to pad the rows."
            account.warn(f"{seen} Save the file with empty cells there, or exclude it.", "padding")


def tell_difference(before: Reading, reading: Reading, account: Account) -> None:
    """Files of one source are seldom laid out in two ways. A matrix's header names its items."""
    forms = {(one.layout, one.layout in MATRICES and not one.header) for one in (before, reading)}
    if len(forms) > 1:
        first, second = (f"{one.sample.name} as {one}" for one in (before, reading))
        way_out = "If they are alike, give layout=, and the same header in each."
        account.warn(f"Read {first}, but {second}. {way_out}", "layouts")


def review(given: Given, reading: Reading, baskets: Baskets, account: Account) -> None:
    """Check the `reading` of the first file against the baskets of all rows."""
    options, sample, matrix = given.options, reading.sample, baskets.matrix
    if not (given.baskets and arrow.is_text(matrix.labels.type)):
        return
    is_lines = reading.layout == "baskets"
    if is_lines and options.sep is None and sample.sep == " " and not reading.item_sep:
        text, seen = arrow.to_bytes(matrix.labels)[1].tobytes(), "".join(sample.cells)
        for mark in (mark for mark in PUNCTUATION if mark.encode() in text and mark not in seen):
            hints = ({"sep": mark}, "that separates the items"), ({"sep": " "}, "spaces do")
            raise doubt(f"{sample.name} has {mark!r} only after its first lines.", *hints)
    if is_lines and given.baskets.skip_columns is None:
        _check_ids(baskets, reading)
    is_free = not options.sep if is_lines else reading.layout == "table"
    is_free &= given.baskets.item_sep is None and given.baskets.layout != "long"
    if (
        is_free
        and not reading.item_sep
        and len(matrix.codes) <= len(matrix)
        and matrix.lengths.max(initial=0) == 1
    ):
        labels = matrix.labels[:: len(matrix.labels) // SAMPLE_ROWS + 1].to_pylist()
        _check_singles([one for one in labels if one not in given.known_items], reading, account)
    is_open = options.header is None and options.skip_rows is None and not reading.n_above
    if is_lines and is_open and baskets.groups is None and _has_rarest_first(matrix):
        row = sample.rows[0]
        told = reading.weigh(Sign.FAINT, sample.line(0), "a title or a header", header=row)
        account.warn(told.warnings["a title or a header"])


def _check_ids(baskets: Baskets, reading: Reading) -> None:
    """A row that has lost its id would lose its first item too."""
    if baskets.ids is None or not arrow.is_text(baskets.ids.type):
        return
    offsets, data = arrow.to_bytes(baskets.ids)
    is_unnumbered = data[offsets[1:] - 1] > ord("9") if len(data) else np.empty(0, bool)
    if not 0 < 2 * np.count_nonzero(is_unnumbered) < len(baskets):
        return
    others = baskets.ids.filter(arrow.from_mask(is_unnumbered))
    for item in others.filter(pc.is_in(others, baskets.labels))[:1].to_pylist():
        seen = f"{reading.sample.name} has a row with the item {item!r} in place of an id."
        hint = {"skip_columns": reading.n_leading}, "that is its id"
        raise doubt(f"{seen} Give the row an id if it has lost its own.", hint)


def _check_singles(labels: list[str], reading: Reading, account: Account) -> None:
    """If no basket has two items, each may be a whole basket that nothing has split."""
    is_lines, sep = reading.layout == "baskets", find_item_sep(labels, "")
    may_be_several = len(labels) > 1 and (is_lines or any(map(names_baskets, reading.body.header)))
    marks = (mark for mark in " :~^/" if are_mixed([label.split(mark) for label in labels]))
    if mark := sep or (may_be_several and next(marks, None)):
        seen = f"Every basket has one item, such as {max(labels, key=len)[:60]!r}."
        option = "sep" if is_lines and not (reading.n_leading or sep) else "item_sep"
        hints = ({option: mark}, "that is several"), ({"item_sep": False}, "it is one")
        if sep and is_lines:
            raise doubt(seen, *hints)
        account.warn(f"{seen} {advice(*hints)}")


def _has_rarest_first(matrix: ItemMatrix) -> bool:
    """Whether the first basket shares no item with another, and few others are like that."""
    is_shared = occurrences(matrix.codes, len(matrix.labels)) > 1
    if len(matrix) < 20 or is_shared[matrix.codes[: matrix.offsets[1]]].any():
        return False
    n_shared = np.diff(np.append(0, is_shared[matrix.codes].cumsum())[matrix.offsets])
    return bool(np.count_nonzero(n_shared == 0) <= 1 + len(matrix) // 20)
