"""Noticing that a key column spells its dates in more than one way."""

import re

import numpy as np
import pyarrow as pa

from fastmine.data import arrow, compute as pc
from fastmine.errors import warn

_SAMPLE = 32
_MOST_SHAPES = 1000

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"\d\d(?:\d\d)?"
_DATE = (
    rf"(?i)(\d{{4}}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]{_YEAR}|(?:19|20)\d{{6}}"
    rf"|\d\d?[-/. ]{_MONTH}[-/. ,]+{_YEAR}|{_MONTH} \d\d?,? \d{{4}})([ T]\d\d?:\d\d.*)?"
)
# Two spellings that have the same separators, and yet cannot both be in use.
_RIVALS = (
    (r"^(\d{4}\D)?(0\d\D|\d\d?\D0\d)", r"^(\d{4}\D)?(\d\D|\d\d?\D\d(\D|$))"),  # 01/02 and 1/2
    (r"^(1[3-9]|[23]\d)\D\d\d?\D\d{4}", r"^\d\d?\D(1[3-9]|[23]\d)\D\d{4}"),  # 13/01 and 01/13
)


def warn_of_mixed_spellings(name: str, values: pa.Array) -> None:
    """Warn if these distinct values are dates in several spellings, which are never merged."""
    if not arrow.is_text(values.type) or len(values) < 2:
        return
    sample = arrow.take(values, np.arange(0, len(values), len(values) // _SAMPLE + 1)).to_pylist()
    dated = [value for value in sample if value and _spelling(value)]
    if all(value.isdecimal() for value in dated):  # Plain numbers are more likely ids.
        return
    examples = _one_of_each_spelling(values)
    if len(examples) > 1:
        warn(
            f"Column {name!r} spells dates in several ways, such as "
            f"{' and '.join(map(repr, examples[:3]))}. Different spellings of one date stay apart, "
            "so convert the column to dates first."
        )


def _spelling(value: str) -> tuple[str, bool] | None:
    """The pattern of a date and whether it has a time, or None if the value is no date."""
    match = re.fullmatch(_DATE, value.strip())
    if not match:
        return None
    pattern = re.sub(r"\d\d?", "9", re.sub(r"\d{4}", "#", match[1]))
    return re.sub("[A-Za-z]+", "a", pattern), match[2] is not None


def _one_of_each_spelling(values: pa.Array) -> list[str]:
    offsets, data = arrow.to_bytes(values)
    masked = np.where(data - np.uint8(ord("0")) < 10, np.uint8(ord("9")), data)
    shapes = arrow.from_bytes(offsets, masked, pa.large_binary()).dictionary_encode()
    firsts = np.unique(arrow.to_numpy(shapes.indices), return_index=True)[1][:_MOST_SHAPES]
    by_spelling = {
        _spelling(value or ""): value for value in arrow.take(values, firsts).to_pylist()
    }
    by_spelling.pop(None, None)
    if len(by_spelling) > 1:
        return list(by_spelling.values())
    for rivals in _RIVALS:
        matches = [values.filter(pc.match_substring_regex(values, rival)) for rival in rivals]
        examples = {found[0].as_py(): None for found in matches if len(found)}
        if len(examples) > 1 and not _both_match(rivals, list(examples)):
            return list(examples)
    return []


def _both_match(rivals: tuple[str, str], examples: list[str]) -> bool:
    """Whether one value fits both, as 1/02/2020 does: then only one field is padded, always."""
    return any(all(re.search(rival, value) for rival in rivals) for value in examples)
