"""What separates the cells of a row, and the items inside a cell."""

import re
from collections import Counter
from collections.abc import Callable

from fastmine.ingest.cells import kind_of, names_baskets
from fastmine.io.detect.outcome import Given
from fastmine.io.hints import doubt
from fastmine.io.item_cells import BRACKETS, are_lists
from fastmine.io.sample import Row, Sample, row_naming

PUNCTUATION = ("\t", ";", "|", ",")  # Rarest in ordinary text first, which settles a tie.
_ITEM_SEPARATORS = (*PUNCTUATION, "\uff0c", "\u3001")  # With the commas of Chinese and Japanese.
_IMPLIED_BY = {".csv": ",", ".xls": ",", ".tsv": "\t"}


def find_split(split: Callable[[str], Sample], head: bytes, suffix: str, given: Given) -> Sample:
    """The first rows, split as the caller's words or the file before show, or else as they look."""
    if given.options.sep:
        return split(given.options.sep)
    before, names = [given.previous.sample.sep] if given.previous else [], given.names
    head = re.sub(rb"\A(# \D.*\n)+", b"", head) or head  # A comment's punctuation shows nothing.
    marks = [sep for sep in (*PUNCTUATION, "::") if sep.encode() in head]
    for sample in map(split, [*before, *marks] + [" "] * (len(names) > 1) if names else ()):
        if (at := row_naming(names, sample.rows)) is not None and len(sample.rows[at]) > 1:
            return sample
    if given.baskets and "\t" not in marks and any(mark in head for mark in b"[{("):
        lines = split("\t").column(0)  # The text has no tab, so each line is one cell.
        if are_lists(lines[1:] or lines):
            return split("\t")
    implied = _IMPLIED_BY.get(suffix)
    splits = (split(sep) for sep in marks if implied != "\t" or sep == "\t")  # A .csv has any.
    rivals = [one for one in splits if one.share_split > (0.9 if one.sep == "::" else 0)]
    if before and not rivals:
        return split(before[0])
    plain, known = split(implied or ","), given.known_items
    spaced = plain if implied and rivals else split(" ")
    usual = plain if implied or not spaced.share_split else spaced
    best = max(plain, *rivals, usual, key=lambda one: sum(map(len, one.cells.keys() & known)))
    if not known.isdisjoint(best.cells):
        return best
    return _settled(_likeliest(rivals, implied) if rivals else usual, usual, spaced, bool(implied))


def _settled(best: Sample, usual: Sample, spaced: Sample, is_implied: bool) -> Sample:
    """A common mark outweighs the `usual` one, which is the extension's or else spaces."""
    is_one_label = len({tuple(row) for row in best.rows if len(row) > 1}) == 1
    if spaced.sep == " " and spaced.share_split and _are_numbers(spaced, best):
        best = spaced
    elif best.share_split >= 0.5 or _recur_alone(best) or not (is_implied or spaced.share_split):
        return best
    elif is_implied and (usual.share_split or is_one_label or not _separates(best)):
        return usual
    if best.sep == usual.sep:
        return best
    line = best.line(next(at for at, row in enumerate(best.rows) if len(row) > 1))
    hints = ({"sep": best.sep}, "that separates the cells"), ({"sep": usual.sep}, "labels have it")
    raise doubt(f"{best.name} has lines such as {line}.", *hints)


def find_item_sep(cells: list[str], column: str, is_given: bool = False) -> str | None:
    """What separates the items in the `cells` of a `column`, if two signs show several."""
    if are_lists(cells):
        return BRACKETS
    splits = (Sample("", [cell.split(sep) for cell in cells], sep) for sep in _ITEM_SEPARATORS)
    if rivals := [one for one in splits if one.share_split]:
        best = _likeliest(rivals, None)
        signs = _separates(best), are_mixed(best.rows), best.share_split >= 0.5, _recur_alone(best)
        is_shown = sum(signs) >= 2 and (is_given or signs[0])
        return best.sep if is_shown or names_baskets(column) else None
    words = " ".join(cells).split()
    return " " if len(words) > len(cells) and all(map(str.isdecimal, words)) else None


def are_mixed(rows: list[Row]) -> bool:
    """Whether texts move between places in their rows, as the items of baskets do."""
    places = [(cell.strip(), at) for row in rows for at, cell in enumerate(row)]
    n_places = Counter(cell for cell, _ in set(places))
    return 4 * sum(n_places[cell] > 1 for cell, _ in places) >= len(places) > 0


def _likeliest(rivals: list[Sample], implied: str | None) -> Sample:
    """Under a wrong separator, row after row has a new cell with the right one inside."""
    if len(rivals) == 1:
        return rivals[0]
    counts = {}
    for sample in rivals:
        others = "|".join(_unlike_prose(one.sep) for one in rivals if one is not sample)
        strays = {c for c in sample.cells if re.search(others, c) and kind_of(c) != "number"}
        counts[sample.sep] = len({min(strays & {*row}, default="") for row in sample.rows} - {""})
    close = [one for one in rivals if 2 * counts[one.sep] <= 3 * min(counts.values())]
    return min(close, key=lambda one: (one.regularity < 1, counts[one.sep], one.sep != implied))


def _unlike_prose(mark: str) -> str:
    """A pattern for `mark` as a name would not have it: with no space after it, or twice."""
    return "{0}(?! )|{0}.*{0}".format(re.escape(mark))


def _separates(sample: Sample) -> bool:
    return any(re.search(_unlike_prose(sample.sep), sample.sep.join(row)) for row in sample.rows)


def _recur_alone(sample: Sample) -> bool:
    """Whether the cells that a separator gives also fill whole rows."""
    alone = {row[0] for row in sample.rows if len(row) == 1}
    pieces = {cell.strip() for row in sample.rows if len(row) > 1 for cell in row}
    return 3 * len(pieces & alone) >= len(pieces)


def _are_numbers(spaced: Sample, best: Sample) -> bool:
    """Whether spaces divide numbers, and the `best` mark is only in a title or inside them."""
    if spaced.regularity > max(0.9, best.regularity) and best.sep == "," and best.share_split:
        return all(kind_of(cell) == "number" for cell in spaced.cells if "," in cell)
    last = {kind_of(cell) for row in spaced.rows[1:][-3:] or spaced.rows for cell in row}
    return last == {"number"} and best.share_split < 0.5
