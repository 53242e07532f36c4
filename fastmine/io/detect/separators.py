"""What separates the cells of a row, and the items inside a cell."""

import re
from collections import Counter
from collections.abc import Collection

from fastmine.errors import InputError
from fastmine.ingest.cells import kind_of, names_baskets
from fastmine.io.hints import doubt
from fastmine.io.item_cells import BRACKETS, are_lists
from fastmine.io.sample import Row, Sample

PUNCTUATION = ("\t", ";", "|", ",")  # Rarest in ordinary text first, which settles a tie.
SEPARATORS = (*PUNCTUATION, "::")
_ITEM_SEPARATORS = (*PUNCTUATION, "\uff0c", "\u3001")  # With the commas of Chinese and Japanese.


def find_sep(splits: dict[str, Sample], implied: str | None, known: Collection[str]) -> str:
    """Which of `splits` is right. Among them is the `implied` one, or else commas and spaces."""
    plain = splits[implied or ","]
    spaced = splits.get(" ", plain)
    marks = ("\t",) if implied == "\t" else SEPARATORS  # But a .csv is saved with any of them.
    rivals = [one for sep, one in splits.items() if sep in marks and one.share_split]
    rivals = [one for one in rivals if one.sep != "::" or one.share_split > 0.9]

    def n_known(sample: Sample) -> int:
        return sum(len(cell) for cell in sample.cells if cell in known)

    if known and n_known(best := max(plain, *rivals, plain if implied else spaced, key=n_known)):
        return best.sep
    best = _likeliest(rivals, implied) if rivals else plain
    return _under_extension(plain, best, spaced) if implied else _by_content(best, spaced)


def _under_extension(implied: Sample, best: Sample, spaced: Sample) -> str:
    if not best.share_split and _are_numbers(spaced):
        raise _sep_doubt(spaced, implied.sep)
    if best is implied or _is_common(best):
        return best.sep
    is_one_label = len({tuple(row) for row in best.rows if len(row) > 1}) == 1
    if implied.share_split or is_one_label or not _separates(best):
        return implied.sep
    raise _sep_doubt(best, implied.sep)


def _by_content(best: Sample, spaced: Sample) -> str:
    if not spaced.share_split:
        return best.sep
    if not best.share_split or (best.share_split < 0.5 and _are_numbers(spaced)):
        return " "
    are_decimals = all(kind_of(cell) == "number" for cell in spaced.cells if best.sep in cell)
    if are_decimals and spaced.regularity > max(0.9, best.regularity):
        return " "
    if _is_common(best):
        return best.sep
    raise _sep_doubt(best, " ")


def _sep_doubt(sample: Sample, other: str) -> InputError:
    line = sample.sep.join(next(row for row in sample.rows if len(row) > 1))
    return doubt(
        f"{sample.name} has lines such as {line[:60]!r}.",
        ({"sep": sample.sep}, "that is what separates their cells"),
        ({"sep": other}, "it is part of a label"),
    )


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

    def n_strays(sample: Sample) -> int:
        others = "|".join(_unlike_prose(one.sep) for one in rivals if one is not sample)
        strays = {c for c in sample.cells if re.search(others, c) and kind_of(c) != "number"}
        return len({min(strays.intersection(row), default="") for row in sample.rows} - {""})

    if len(rivals) == 1:
        return rivals[0]
    counts = {one.sep: n_strays(one) for one in rivals}
    close = [one for one in rivals if 2 * counts[one.sep] <= 3 * min(counts.values())]
    return min(close, key=lambda one: (one.regularity < 1, counts[one.sep], one.sep != implied))


def _unlike_prose(mark: str) -> str:
    """A pattern for `mark` as a name would not have it: with no space after it, or twice."""
    return "{0}(?! )|{0}.*{0}".format(re.escape(mark))


def _separates(sample: Sample) -> bool:
    return any(re.search(_unlike_prose(sample.sep), sample.sep.join(row)) for row in sample.rows)


def _is_common(sample: Sample) -> bool:
    return sample.share_split >= 0.5 or _recur_alone(sample)


def _recur_alone(sample: Sample) -> bool:
    """Whether the cells that a separator gives also fill whole rows."""
    alone = {row[0] for row in sample.rows if len(row) == 1}
    pieces = {cell.strip() for row in sample.rows if len(row) > 1 for cell in row}
    return 3 * len(pieces & alone) >= len(pieces)


def _are_numbers(spaced: Sample) -> bool:
    """Whether the last rows, which are below any title, are numbers with spaces between them."""
    rows = spaced.rows[1:][-3:] or spaced.rows
    return bool(spaced.share_split) and all(kind_of(c) == "number" for row in rows for c in row)
