"""Weka's ARFF, dense or sparse.

SciPy's reader takes neither sparse rows nor strings, and liac-arff is no longer kept up. As in
Weka, commas and white space both separate values, and `%` starts a comment.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa

from fastmine.data import arrow
from fastmine.data.names import some_of
from fastmine.errors import InputError
from fastmine.io.formats import Opened, batch_rows
from fastmine.io.text import Text

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"[^\x00- ,{{}}%'\"][^\x00- ,{{}}%]*|{_QUOTED}|[{{}}'\"]|%.*")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_MARKS = frozenset("{}'\"")  # A quote is a token only if it is not closed.
_BATCH_TEXT = 1 << 24
_TYPES = {
    **dict.fromkeys(("numeric", "real", "integer"), pa.float64()),
    **dict.fromkeys(("string", "date"), pa.large_string()),
}
_NOMINAL = pa.dictionary(pa.int32(), pa.large_string())


@dataclass(frozen=True)
class _Attribute:
    name: str
    type: pa.DataType
    omitted: str  # What a sparse row means by leaving it out: 0, or the first nominal value.
    values: tuple[str, ...] = ()

    @cached_property
    def _code_of(self) -> dict[str, int]:
        return {value: code for code, value in enumerate(self.values)}

    def column(self, tokens: tuple[str, ...]) -> pa.Array:
        """Raises `_WrongValue` for the first token that it cannot hold."""
        distinct = [token for token in dict.fromkeys(tokens) if token != "?"]
        position = {token: at for at, token in enumerate(distinct)} | {"?": -1}
        rows = np.fromiter(map(position.__getitem__, tokens), np.int32, len(tokens))
        if self.type == pa.large_string():
            return arrow.take(arrow.from_strings(list(map(_unquoted, distinct))), rows)
        if self.type == pa.float64():
            return arrow.take(arrow.from_numpy(np.fromiter(map(_number, distinct), float)), rows)
        codes = arrow.take(arrow.from_numpy(np.fromiter(map(self._code, distinct), np.int32)), rows)
        return pa.DictionaryArray.from_arrays(codes, arrow.from_strings(self.values))

    def _code(self, token: str) -> int:
        if (code := self._code_of.get(_unquoted(token))) is None:
            raise _WrongValue(token, f"is not among its declared values, {some_of(self.values)}")
        return code


class _WrongValue(Exception):
    """A token, and what is wrong with it."""


def open_arff(text: Text) -> Opened:
    lines = _Lines(text)
    attributes = lines.header()

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        position = {attribute.name: at for at, attribute in enumerate(attributes)}
        while rows := lines.rows(attributes):
            cells, columns = list(zip(*rows.values(), strict=True)), []
            for name in names:
                try:
                    columns.append(attributes[position[name]].column(cells[position[name]]))
                except _WrongValue as error:
                    token, fault = error.args
                    line = list(rows)[cells[position[name]].index(token)]
                    raise lines.fault(f"{token:.60} in {name!r} {fault}.", line) from None
            yield pa.record_batch(columns, names)

    return Opened(pa.schema([(one.name, one.type) for one in attributes]), read)


class _Lines:
    """The tokens of each line that has any."""

    def __init__(self, text: Text) -> None:
        self._name, self._line, self._n_read = text.name, 1, 0
        self._tokens = self._split(text)

    def fault(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self._name}, line {line or self._line}: {message}")

    def header(self) -> list[_Attribute]:
        attributes: list[_Attribute] = []
        for keyword, *tokens in self._tokens:
            if keyword.lower() == "@data" and attributes and not tokens:
                return attributes
            if keyword.lower() == "@attribute":
                attributes.append(self._attribute(tokens))
            elif keyword.lower() != "@relation":
                raise self.fault(
                    f"an ARFF header has @relation, @attribute and @data, not {keyword!r:.60}."
                )
        raise InputError(f"{self._name} has no @data line. Is it cut short, or not ARFF?")

    def rows(self, attributes: list[_Attribute]) -> dict[int, list[str]]:
        """The next batch, by line, with a token for each attribute."""
        rows, omitted = {}, [attribute.omitted for attribute in attributes]
        self._n_read = 0
        for tokens in islice(self._tokens, batch_rows(len(attributes))):
            if tokens[0] == "{" and tokens[-1] == "}":
                tokens = self._filled(self._values(tokens[1:-1]), omitted.copy())
            elif len(self._values(tokens)) != len(attributes):
                raise self.fault(
                    f"the row has {len(tokens):,} values for {len(attributes):,} attributes. "
                    "A missing value is written ?, and one with a space needs quotes."
                )
            rows[self._line] = tokens
            if self._n_read > _BATCH_TEXT:
                break
        return rows

    def _split(self, text: Text) -> Iterator[list[str]]:
        for first, block in text.whole_lines():
            for self._line, line in enumerate(block.decode().split("\n"), first):
                tokens = _TOKEN.findall(line)
                self._n_read += len(line)
                if tokens and tokens[-1][0] == "%":
                    tokens.pop()
                if tokens:
                    yield tokens

    def _attribute(self, tokens: list[str]) -> _Attribute:
        if len(tokens) < 2 or tokens[0] in _MARKS:
            raise self.fault("an attribute needs a name and a type.")
        name, kind = _unquoted(tokens[0]), tokens[1].lower()
        if kind == "{" and tokens[-1] == "}":
            values = self._values(tokens[2:-1])
            return _Attribute(name, _NOMINAL, [*values, "?"][0], tuple(map(_unquoted, values)))
        if kind == "{":
            raise self.fault(f"the values of {name!r} must end with }} on the same line.")
        if kind not in _TYPES:
            raise self.fault(
                f"the attribute {name!r} has the type {kind!r:.60}. Only nominal, numeric, string "
                "and date attributes are read, and a name with a space needs quotes."
            )
        return _Attribute(name, _TYPES[kind], "0" if _TYPES[kind] == pa.float64() else "?")

    def _values(self, tokens: list[str]) -> list[str]:
        if _MARKS.isdisjoint(tokens):
            return tokens
        if "{" in tokens[-3:-1] and len(tokens) > 2 and "'" not in tokens and '"' not in tokens:
            raise self.fault("ARFF's instance weights are not read. Make them an attribute.")
        raise self.fault("a quote or a brace is not closed, or is out of place.")

    def _filled(self, pairs: list[str], row: list[str]) -> list[str]:
        last = -1
        for index, token in zip(pairs[::2], [*pairs[1::2], None], strict=False):
            if not (
                token and index.isdecimal() and len(index) < 10 and last < int(index) < len(row)
            ):
                raise self.fault(
                    f"a sparse row has pairs of an index and a value, with indices that rise from "
                    f"0 to {len(row) - 1:,}. This one has {index!r:.60}."
                )
            last = int(index)
            row[last] = token
        return row


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _number(token: str) -> float:
    try:
        number = float(token.strip("'\""))
    except ValueError:
        raise _WrongValue(token, "is not a number") from None
    if abs(number) >= 2**53 and token.isdecimal() and token != f"{number:.0f}":
        raise _WrongValue(token, "has more digits than a numeric attribute keeps. Make it a string")
    return number
