"""Finding how a text file separates its cells, from a sample of its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from fastmine.errors import InputError
from fastmine.ingest.cells import is_number
from fastmine.io.read_options import TextOptions
from fastmine.io.text import EVERY_CELL, MAX_LINE_BYTES, Text, TextBlock, cleaned

Row = list[str]

MAX_TITLE_ROWS = 100

_SAMPLE_BYTES = 1 << 15
_SAMPLE_ROWS = 300
_ENOUGH_ROWS = 12
_PUNCTUATION = "\t;|,"  # Rarest in ordinary text first, which settles a tie.
_IMPLIED_BY = {".csv": ",", ".tsv": "\t"}


@dataclass(frozen=True)
class TextSample:
    """The first rows of a file that are not blank."""

    sep: str
    rows: list[Row]
    lines: list[int]  # Where each row starts, and then the line after the sample.
    is_whole: bool

    def after(self, n_rows: int) -> Self:
        return replace(self, rows=self.rows[n_rows:], lines=self.lines[n_rows:])

    @cached_property
    def cells(self) -> Counter[str]:
        return Counter(cell for row in self.rows for cell in row if cell)


def row_naming(names: Sequence[str], rows: list[Row]) -> int | None:
    """The first row that holds all of `names`, in any letter case."""
    wanted = {cleaned(name).strip().casefold() for name in names}
    top = enumerate(rows[:MAX_TITLE_ROWS] if wanted else ())
    return next((at for at, row in top if wanted <= set(map(str.casefold, row))), None)


def sample_text(
    text: Text, options: TextOptions, suffix: str, names: Sequence[str] = (), usual: str = ""
) -> TextSample:
    """Move past what is not part of the rows, and sample those under the best separator.

    `names` are columns that the caller expects. `usual` is the separator of the file before.
    """
    text.skip_to(1 + int(options.skip_rows or 0))
    sep = options.sep
    head = text.peek(_SAMPLE_BYTES)
    if re.match(rb"(?s)\0?([^\0]\0){4}", head):
        raise InputError(
            f"{text.name} is not {options.encoding} text: every other byte is zero. Name its "
            "encoding with encoding=, such as utf-16-le."
        )
    if head.startswith(b"```"):
        raise InputError(f"{text.name} starts with a Markdown code fence (```). Remove the fences.")
    if declared := re.match(rb'"?sep=([\t -!#-~])"?\r?[\r\n]', head):  # Written for Excel.
        text.skip_to(text.line + 1)
        sep = sep or declared[1].decode()
    if sep:
        return take_sample(text, sep)
    if usual and _has_header_with(names, sample := take_sample(text, usual, 2 * _ENOUGH_ROWS)):
        return sample
    head = _head(text)
    samples = [take_sample(text, sep) for sep in _PUNCTUATION if sep.encode() in head]
    for sample in samples:
        if _has_header_with(names, sample):
            return sample
    best = _best_punctuated([sample for sample in samples if _share_split(sample)])
    if best and _share_split(best) >= 0.2 and suffix in _IMPLIED_BY:
        return best
    spaced = take_sample(text, " ")
    if len(names) > 1 and _has_header_with(names, spaced):
        return spaced
    if best:
        return spaced if _spaces_fit_better(spaced, best) else best
    return take_sample(text, usual) if usual else _unpunctuated(text, spaced, suffix)


def take_sample(text: Text, sep: str, most_rows: int = _SAMPLE_ROWS) -> TextSample:
    size = _SAMPLE_BYTES
    while True:
        head = text.peek(size)
        block = TextBlock.split(head, sep, n_fixed_in_table(sep), text.line)
        is_last = len(head) < size
        if is_last or len(block) >= _ENOUGH_ROWS or size > (1 << 20 if block else MAX_LINE_BYTES):
            break
        size *= 4
    n_rows = min(len(block), most_rows)
    starts = [*block.cells.lines[: min(len(block), n_rows + 1)].tolist(), block.n_lines]
    lines = [text.line + start for start in starts[: n_rows + 1]]
    return TextSample(sep, block.to_lists(0, n_rows), lines, is_last and n_rows == len(block))


def n_fixed_in_table(sep: str) -> int:
    """Spaces align a table, so between two of them there is no cell."""
    return 0 if sep == " " else EVERY_CELL


def _has_header_with(names: Sequence[str], sample: TextSample) -> bool:
    return (row := row_naming(names, sample.rows)) is not None and len(sample.rows[row]) > 1


def _head(text: Text) -> bytes:
    head = text.peek(_SAMPLE_BYTES)
    return head if head.strip() else text.peek(MAX_LINE_BYTES)


def _share_split(sample: TextSample) -> float:
    """The share of rows that the separator splits. A tab at the end of a line splits nothing."""
    rows = [row for row in sample.rows if not row[0].startswith("# ")] or sample.rows
    widths = (sum(map(bool, row)) if sample.sep == "\t" else len(row) for row in rows)
    return sum(width > 1 for width in widths) / max(len(rows), 1)


def _share_regular(sample: TextSample) -> float:
    """The share of rows that have the commonest number of cells above one."""
    widths = Counter(len(row) for row in sample.rows if len(row) > 1)
    return max(widths.values(), default=0) / max(len(sample.rows), 1)


def _best_punctuated(samples: list[TextSample]) -> TextSample | None:
    samples = [one for one in samples if not _cuts_one_label(one, samples)]
    if len(samples) <= 1:
        return samples[0] if samples else None
    regular = max(samples, key=_share_regular)
    most_split = max(map(_share_split, samples))
    if _share_regular(regular) >= 0.7 * most_split >= 0.6:
        return regular
    # Labels recur between the right separators, and make new texts between the wrong ones.
    rivals = [sample for sample in samples if _share_split(sample) > most_split / 2]
    return min(rivals, key=lambda s: (len(s.cells) / max(s.cells.total(), 1), -_share_split(s)))


def _cuts_one_label(sample: TextSample, samples: list[TextSample]) -> bool:
    """Whether this separator is only ever seen inside one cell, which recurs under another."""
    for other in samples:
        holders = [cell for cell in other.cells if sample.sep in cell]
        is_one_label = other is not sample and len(holders) == 1 and other.cells[holders[0]] > 1
        if is_one_label and sum(other.sep in cell for cell in sample.cells) > 1:
            return True
    return False


def _spaces_fit_better(spaced: TextSample, punctuated: TextSample) -> bool:
    if _share_split(punctuated) >= 0.2:
        are_decimals = all(is_number(cell) for cell in spaced.cells if punctuated.sep in cell)
        return are_decimals and _share_regular(spaced) >= max(0.9, _share_regular(punctuated))
    is_split = _share_split(spaced) > 2 * _share_split(punctuated)
    return is_split and (_is_numeric(spaced) or len(spaced.cells) < len(punctuated.cells))


def _is_numeric(sample: TextSample) -> bool:
    rows = sample.rows[1:][-3:] or sample.rows
    return all(is_number(cell.strip("[]") or "0") for row in rows for cell in row)


def _unpunctuated(text: Text, spaced: TextSample, suffix: str) -> TextSample:
    """Spaces separate, unless the file's name says otherwise and its words bear that out."""
    if suffix not in _IMPLIED_BY or not _share_split(spaced):
        return spaced if _share_split(spaced) else take_sample(text, _IMPLIED_BY.get(suffix, ","))
    if _is_numeric(spaced):
        return spaced
    whole = take_sample(text, _IMPLIED_BY[suffix])
    if len(spaced.cells) < len(whole.cells):
        return spaced
    words = Counter(word for line in whole.cells for word in set(line.split()))
    if 4 * sum(count > 1 for count in words.values()) > len(words):
        example = next(" ".join(row) for row in spaced.rows if len(row) > 1)
        raise InputError(
            f"{text.name} has no {whole.sep!r} in its first rows, and lines such as "
            f"{example[:60]!r}. Give sep=' ' if spaces separate, or sep={whole.sep!r} if such a "
            "line is one cell."
        )
    return whole
