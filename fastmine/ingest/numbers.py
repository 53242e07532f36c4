"""Columns of text as numbers, with a decimal point or comma, and for money a currency."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.data import arrow, compute as pc
from fastmine.errors import InputError
from fastmine.ingest.cells import MISSING_WORDS

_OTHER_MARK = {".": ",", ",": "."}
_GROUPING = "'’ \u00a0\u202f"  # noqa: RUF001 - these are what other countries group digits with
_SPELLING = {
    mark: (
        rf"(?i)^[+-]?((([0-9]+|[1-9][0-9]?[0-9]?([{other}{_GROUPING}][0-9]{{3}})+)([{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)(e[+-]?[0-9]+)?|inf|infinity)$"
    )
    for mark, other in _OTHER_MARK.items()
}
_NUMBER_START = re.compile(r"[-+(\u2212]?[.,]?[0-9](?!x)")
_OTHER_NEGATIVES = r"^(?:\x{2212}(.*)|\(([0-9.,]+)\)|([0-9.,]+)-)$"  # As accounts write them.
_FORMULA_ERROR = r"^#[A-Z/0]+[!?]$"
_CURRENCY = (
    r"[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR"
    r"|kr\.?|zł|Kč|Ft|Rs\.?|Rp|元|円"
)
_GAP = r"[\s\p{Zs}]*"
_PROBE = 100


def marks_in(cells: Collection[str]) -> set[str]:
    """The decimal marks that some of these cells cannot be read without."""
    marked = (islice((cell for cell in cells if mark in cell), _PROBE) for mark in ".,")
    readings = (
        [mark for mark in ".," if re.match(_SPELLING[mark], cell)] for cell in chain(*marked)
    )
    return {marks[0] for marks in readings if len(marks) == 1}


@dataclass(frozen=True)
class NumberReader:
    """Reads the numbers of one file, where `1,234` takes its meaning from the cells around it."""

    given: str | None  # The caller's decimal mark.
    usual: str | None  # The one that the file suggests, or "either" if 1.234 is in doubt too.
    currencies: set[str] | None = None  # For money, the one that all of the batches have shown.
    advice: str = "Give decimal='.' or decimal=','."
    missing_words: tuple[str, ...] = MISSING_WORDS

    @classmethod
    def for_file(cls, given: str | None, cells: Collection[str], sep: str | None) -> "NumberReader":
        marks = {given} if given else marks_in(cells)
        if len(marks) == 1:
            return cls(given, marks.pop())
        return cls(None, "either" if sep == ";" else None)

    def settled(self) -> "NumberReader":
        """For more rows of a file, which must not change the meaning of a `1.234` already read."""
        mark = self.usual or "."
        return self if mark == "either" else NumberReader(mark, mark)

    def judging(self, cells: pa.Array) -> "NumberReader":
        """For money, where three decimals are rare: with no known mark, the cells must show it."""
        if self.usual in _OTHER_MARK:
            return self
        marks = marks_in(cells[:_PROBE].drop_null().to_pylist())
        return replace(self, usual=marks.pop() if len(marks) == 1 else "either")

    def read(self, cells: pa.Array, place: Callable[[int], str], *, must: bool) -> pa.Array | None:
        """The numbers, or None for a column of other text. `place` names a row for an error.

        A stray text among numbers is an error, and so is any text where they `must` be numbers.
        """
        probe = set(cells[:_PROBE].to_pylist()) - {None}
        n_numbers = sum(bool(_NUMBER_START.match(cell)) for cell in probe)
        if not must and not n_numbers and len(probe - {*self.missing_words}) > 1:
            return None
        are_whole = all(cell.lstrip("-").isdecimal() for cell in probe)
        if n_numbers == len(probe) and (numbers := self.plain(cells, are_whole)) is not None:
            return numbers
        if self.currencies is not None and (currency := _first_currency(cells)):
            amounts = _without_currency(cells, currency, self.currencies, place)
            return replace(self.judging(amounts), currencies=None).read(amounts, place, must=must)
        is_missing = arrow.to_mask(pc.is_in(cells, arrow.from_strings(self.missing_words)))
        if is_missing.any():  # The others may be plain.
            return self.read(arrow.with_nulls(cells, is_missing), place, must=must)
        if arrow.to_mask(pc.match_substring_regex(cells, _OTHER_NEGATIVES)).any():
            cells = pc.replace_substring_regex(cells, _OTHER_NEGATIVES, r"-\1\2\3")
        misfits = {mark: _misfits(cells, mark) for mark in self.given or ".,"}
        fitting = [mark for mark, rows in misfits.items() if not len(rows)]
        if fitting:
            return _converted(cells, self._choose(fitting, cells, place))
        wrong = min(misfits.values(), key=len)
        if must or _are_strays(cells, wrong):
            raise InputError(
                f"{place(wrong[0])} holds {cells[wrong[0]].as_py()!r:.60} where numbers are "
                "expected. Correct or empty that cell."
            )
        return None

    def plain(self, cells: pa.Array, are_whole: bool) -> pa.Array | None:
        """The usual cases, in one pass."""
        offsets, data = arrow.to_bytes(cells)
        text = data[offsets[0] : offsets[-1]]
        with suppress(pa.ArrowInvalid):
            if are_whole:  # Arrow would take 0x1F for a number.
                return cells.cast(pa.int64()) if text.max(initial=0) <= ord("9") else None
            if self.usual in (".", None):
                return _without_nan(cells.cast(pa.float64()))
            if self.usual == "," and ord(".") not in text:
                return _without_nan(pc.replace_substring(cells, ",", ".").cast(pa.float64()))
        return None

    def _choose(self, marks: list[str], cells: pa.Array, place: Callable[[int], str]) -> str:
        if len(marks) == 1 or self.usual in marks:
            return self.usual if self.usual in marks else marks[0]
        doubtful = "[.,]" if self.usual else ","
        rows = np.flatnonzero(arrow.to_mask(pc.match_substring_regex(cells, doubtful)))
        if len(rows):
            raise InputError(
                f"{place(rows[0])} holds {cells[rows[0]].as_py()!r}, where the mark could start "
                f"the decimals or group the thousands. {self.advice}"
            )
        return "."


def _first_currency(cells: pa.Array) -> str | None:
    """The first sign or code that stands before or after a number."""
    pattern = (
        rf"^[-+(]?(?P<before>{_CURRENCY}){_GAP}[-(.,0-9]|[0-9]{_GAP}(?P<after>{_CURRENCY})\)?$"
    )
    for some in (cells[:_PROBE], cells[_PROBE:].unique()):
        if len(found := pc.extract_regex(some, pattern).drop_null()):
            return "".join(found[0].as_py().values())
    return None


def _without_currency(
    cells: pa.Array, currency: str, seen: set[str], place: Callable[[int], str]
) -> pa.Array:
    """The bare amounts. A dash after the sign is how accounts write zero."""
    sign = re.escape(currency)
    distinct = cells.dictionary_encode()
    amounts = pc.replace_substring_regex(distinct.dictionary, rf"^{sign}{_GAP}-$", "0")
    pattern = rf"^([-+(]?){sign}{_GAP}|{_GAP}{sign}(\)?)$"
    amounts = pc.replace_substring_regex(amounts, pattern, r"\1\2")
    other = _first_currency(amounts)
    seen.update({currency, other or currency})
    if len(seen) > 1:
        row = int(arrow.to_mask(pc.match_substring(cells, other or currency)).argmax())
        raise InputError(
            f"{place(row)} holds {cells[row].as_py()!r:.60}, but amounts in "
            f"{' and '.join(sorted(seen))} do not add up. Convert them to one currency."
        )
    return amounts.take(distinct.indices)


def _misfits(cells: pa.Array, mark: str) -> NDArray[np.intp]:
    fits = pc.match_substring_regex(cells, _SPELLING[mark])
    return np.flatnonzero(arrow.to_mask(pc.invert(fits)))


def _are_strays(cells: pa.Array, wrong: NDArray[np.intp]) -> bool:
    """Whether the texts at `wrong` are errors, or too few to make a column of categories."""
    texts = arrow.take(cells, wrong).unique()
    if arrow.to_mask(pc.match_substring_regex(texts, _FORMULA_ERROR)).all():
        return len(wrong) < len(cells) - cells.null_count
    n_texts, n_distinct = len(texts), len(cells.unique())
    is_rare = len(wrong) <= max(1, (len(cells) - cells.null_count) // 20)
    return is_rare and n_texts <= 5 and (n_distinct > 4 * n_texts or len(cells) > 20 * len(wrong))


def _converted(cells: pa.Array, mark: str) -> pa.Array:
    cells = pc.replace_substring_regex(cells, rf"^\+|[{_OTHER_MARK[mark]}{_GROUPING}]", "")
    with suppress(pa.ArrowInvalid):
        if not arrow.to_mask(pc.match_substring_regex(cells, "[^-0-9]")).any():
            return cells.cast(pa.int64())
    return pc.replace_substring(cells, ",", ".").cast(pa.float64())


def _without_nan(numbers: pa.Array) -> pa.Array:
    return arrow.with_nulls(numbers, np.isnan(arrow.to_numpy(numbers)))
